import { useMemo, useState } from "preact/hooks";
import { align } from "../chart/data.ts";
import { count } from "../format.ts";
import { formatTime } from "../time.ts";
import type { Series } from "./series.ts";

const MAX_COLUMNS = 50;
const PAGE_ROWS = 100;

/** Without the long fractions that averaging leaves. The CSV has every digit. */
function readable(value: number): number {
  return Number(Math.abs(value) < 10_000 ? value.toPrecision(7) : value.toFixed(3));
}

/** The points, newest first, in a column for each series. */
export function PointTable({ series, zone }: { series: Series[]; zone: string }) {
  const [rows, setRows] = useState(PAGE_ROWS);
  const listed = useMemo(() => series.slice(0, MAX_COLUMNS), [series]);
  const { times = [], columns = [] } = useMemo(() => align(listed), [listed]) ?? {};
  const newest = times.slice(-rows).reverse();
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and holds nothing else that takes the focus
    <div class="points scroller" tabIndex={0}>
      <table aria-label="Points">
        {series.length > listed.length && (
          <caption>
            The first {MAX_COLUMNS} of {count(series.length)} series. The CSV has them all.
          </caption>
        )}
        <thead>
          <tr>
            <th>Time ({zone})</th>
            {listed.map(({ id, label, color }) => (
              <th key={id} class="number">
                <i class="swatch" style={{ background: color }} /> {label}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {newest.map((time, age) => (
            <tr key={time}>
              <td>{formatTime(time, zone)}</td>
              {columns.map((column, position) => {
                const value = column[times.length - 1 - age];
                return (
                  <td key={position} class="number">
                    {value == null ? "" : readable(value)}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
      {times.length > rows && (
        <button type="button" class="quiet more" onClick={() => setRows(rows * 4)}>
          Show more of {count(times.length)}
        </button>
      )}
    </div>
  );
}
