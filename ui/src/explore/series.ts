// Query results as lines, each with a name, a colour and its summary figures.
import type { QueryResult } from "../api.ts";
import { colorAt, type Line } from "../chart/data.ts";
import { compareNames } from "../format.ts";
import type { Query } from "./query.ts";
import type { Outcome } from "./results.ts";

export const FIGURES = ["min", "max", "avg", "last"] as const;
export type Figure = (typeof FIGURES)[number];

export interface Series extends Line {
  /** The position of its query. */
  query: number;
  /** `metric{key=value}`, after its query's letter if there are several. */
  id: string;
  /** Its metric, after its query's letter if there are several. */
  name: string;
  /** The tags that tell it from its query's other series. */
  tags: [string, string][];
  /** NaN if it has no values. */
  figures: Record<Figure, number>;
  points: number;
}

export function queryLetter(position: number): string {
  return position < 26 ? String.fromCharCode(65 + position) : String(position + 1);
}

function measure(dps: QueryResult["dps"]) {
  const times: number[] = [];
  const values: (number | null)[] = [];
  let [min, max, sum, last, points] = [Infinity, -Infinity, 0, Number.NaN, 0];
  for (const [time, value] of dps) {
    times.push(time);
    values.push(typeof value === "number" ? value : null);
    if (typeof value !== "number") continue;
    if (value < min) min = value;
    if (value > max) max = value;
    sum += value;
    last = value;
    points++;
  }
  const figures = points > 0 ? { min, max, avg: sum / points, last } : { min: last, max: last, avg: last, last };
  return { times, values, figures, points };
}

export function distinguishingTags(result: QueryResult, query: Query): [string, string][] {
  const tags = Object.entries(result.tags);
  if (query.aggregator === "none") return tags.sort(([a], [b]) => compareNames(a, b));
  const grouped = query.filters.filter((filter) => filter.group).map((filter) => filter.key);
  return tags.filter(([key]) => grouped.includes(key)).sort(([a], [b]) => grouped.indexOf(a) - grouped.indexOf(b));
}

export function toSeries(outcomes: Outcome[]): Series[] {
  const several = outcomes.filter(({ resolved }) => resolved).length > 1;
  const series = outcomes.flatMap(({ resolved, results }, query) => {
    if (!resolved) return [];
    const named = (result: QueryResult) => {
      const name = several ? `${queryLetter(query)}: ${result.metric}` : result.metric;
      const tags = distinguishingTags(result, resolved);
      const pairs = tags.map((tag) => tag.join("="));
      const id = pairs.length > 0 ? `${name}{${pairs.join(",")}}` : name;
      const label = several || pairs.length === 0 || result.metric !== resolved.metric ? id : pairs.join(" ");
      return { query, id, name, label, tags, ...measure(result.dps) };
    };
    const withPoints = results.filter((result) => result.dps.length > 0);
    return withPoints.map(named).sort((a, b) => compareNames(a.id, b.id));
  });
  return series.map((one, position) => ({ ...one, color: colorAt(position) }));
}
