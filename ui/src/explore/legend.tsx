import { useState } from "preact/hooks";
import { formatValue } from "../chart/plot.ts";
import { count } from "../format.ts";
import { IconButton } from "../widgets/icon.tsx";
import { FIGURES, type Series } from "./series.ts";
import type { Change, View } from "./view.ts";

const PAGE_ROWS = 50;
const SEARCH_FROM_ROWS = 9;

interface Props {
  series: Series[];
  shown: Series[];
  view: View;
  change: Change;
  onPoint: (id?: string) => void;
  onNarrow: (series: Series) => void;
}

export function Legend({ series, shown, view, change, onPoint, onNarrow }: Props) {
  const [search, setSearch] = useState("");
  const [rows, setRows] = useState(PAGE_ROWS);
  const visible = new Set(shown);
  const figure = FIGURES.find((name) => name === view.sort);
  const found = series.filter(({ id }) => id.toLowerCase().includes(search.toLowerCase()));
  if (figure) found.sort((a, b) => b.figures[figure] - a.figures[figure]);

  const pick = ({ id }: Series, event: MouseEvent) => {
    const toggled = (ids: string[]) => (ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id]);
    if (event.shiftKey || event.ctrlKey || event.metaKey) {
      change(view.only.length > 0 ? { only: toggled(view.only) } : { hidden: toggled(view.hidden) });
    } else {
      change({ only: view.only.length === 1 && view.only[0] === id ? [] : [id], hidden: [] });
    }
  };

  return (
    <div class="legend scroller">
      <table aria-label="Legend">
        <thead>
          <tr>
            <th class="wide">
              {series.length >= SEARCH_FROM_ROWS || search ? (
                <input
                  type="search"
                  aria-label="Find a series"
                  placeholder="Find a series"
                  value={search}
                  onInput={(event) => setSearch(event.currentTarget.value)}
                />
              ) : (
                "Series"
              )}
            </th>
            {FIGURES.map((name) => (
              <th key={name} class={`number ${name}`} aria-sort={name === figure ? "descending" : undefined}>
                <button
                  type="button"
                  title={`Sort by ${name}`}
                  onClick={() => change({ sort: name === figure ? "" : name })}
                >
                  {name}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody onMouseLeave={() => onPoint()}>
          {found.slice(0, rows).map((one) => (
            <tr key={one.id} class={visible.has(one) ? undefined : "off"} onMouseEnter={() => onPoint(one.id)}>
              <td class="wide">
                <div class="entry">
                  <button
                    type="button"
                    aria-label={one.id}
                    aria-pressed={visible.has(one)}
                    title="Click to show only this series. Shift-click to add or hide it."
                    onClick={(event) => pick(one, event)}
                  >
                    <i class="swatch" style={{ background: one.color }} />
                    <span class={one.label === one.id ? "name" : "name implied"}>{one.name}</span>
                    {one.tags.map(([key, value]) => (
                      <span key={key} class="tag">
                        {key}=<b>{value}</b>
                      </span>
                    ))}
                    {one.right && <small>right axis</small>}
                  </button>
                  {one.tags.length > 0 && (
                    <IconButton
                      icon="filter"
                      label={`Filter to ${one.tags.map((tag) => tag.join("=")).join(", ")}`}
                      onClick={() => onNarrow(one)}
                    />
                  )}
                </div>
              </td>
              {FIGURES.map((name) => (
                <td key={name} class={`number ${name}`} title={String(one.figures[name])}>
                  {one.points > 0 ? formatValue(one.figures[name], view.display.axes[one.right ? 1 : 0]) : "–"}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {found.length > rows && (
        <button type="button" class="quiet more" onClick={() => setRows(rows * 4)}>
          Show more of {count(found.length)}
        </button>
      )}
    </div>
  );
}
