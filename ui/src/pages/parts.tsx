// Pieces that the cardinality and status pages share.
import type { ComponentChildren } from "preact";
import { count } from "../format.ts";

export function Figure({ label, value, children }: { label: string; value: string; children?: ComponentChildren }) {
  return (
    <div class="card figure">
      <dt>{label}</dt>
      <dd class="value">{value}</dd>
      <dd class="hint">{children}</dd>
    </div>
  );
}

interface ListingProps {
  title: string;
  /** A heading that begins with `#` is of a column of numbers. */
  columns: string[];
  /** Missing while they load. */
  rows?: ComponentChildren[][];
  /** Stands in for no rows. */
  empty: string;
  aside?: ComponentChildren;
}

export function Listing({ title, columns, rows, empty, aside }: ListingProps) {
  const kinds = columns.map((heading) => (heading.startsWith("#") ? "number" : "text"));
  return (
    <section class="card listing" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {rows?.length ? (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and may hold nothing else that takes the focus
        <div class="scroller" tabIndex={0}>
          <table>
            <thead>
              <tr>
                {columns.map((heading, column) => (
                  <th key={heading} class={kinds[column]}>
                    {heading.replace("#", "")}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.map((cells, row) => (
                <tr key={row}>
                  {cells.map((cell, column) => (
                    <td key={column} class={kinds[column]}>
                      {cell}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      ) : (
        <p class="notice">{rows ? empty : "Loading…"}</p>
      )}
    </section>
  );
}

export function Gauge({ share, alarming }: { share: number; alarming?: boolean }) {
  return <span class={alarming ? "gauge alarming" : "gauge"} style={{ backgroundSize: `${100 * share}%` }} />;
}

/** A count, and a bar for its share of the largest. */
export function Bar({ value, of }: { value: number; of: number }) {
  return (
    <span class="bar">
      {count(value)}
      <Gauge share={value / of} />
    </span>
  );
}
