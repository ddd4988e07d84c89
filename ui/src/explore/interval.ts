// The downsampling interval of a query that names none.
import { apiPath, get, type MetricTags } from "../api.ts";
import { parseDuration } from "../time.ts";
import { printSeries, type Query } from "./query.ts";

const INTERVALS = "1ms 10ms 100ms 1s 5s 10s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 7d 30d".split(" ");
const PIXELS_PER_POINT = 1.5;
/** Lines in a crowd hide each other's detail, so they share this many points and the chart stays quick. */
const POINTS_PER_QUERY = 125_000;
const LEAST_POINTS_PER_LINE = 60;

/** The finest round interval that gives no more points than the chart can show. */
export function automaticInterval(spanMs: number, pixels: number, lines: number): string {
  const points = Math.min(pixels / PIXELS_PER_POINT, Math.max(POINTS_PER_QUERY / lines, LEAST_POINTS_PER_LINE));
  return INTERVALS.find((interval) => (parseDuration(interval) ?? 0) >= spanMs / points) ?? "30d";
}

/** By the text of the series and their grouping, so that zooming and refreshing do not ask again. */
const knownTags = new Map<string, MetricTags>();

/** At most how many lines the query gives. */
export async function estimateLines(query: Query, signal: AbortSignal): Promise<number> {
  const grouped = query.filters.filter((filter) => filter.group).map((filter) => filter.key);
  if (query.interval !== "auto" || (grouped.length === 0 && query.aggregator !== "none")) return 1;
  const m = printSeries(query.metric, query.filters);
  const path = apiPath("cardinality/tags", ["m", m], ["limit", 0]);
  // If this fails, so will the query, and it is the one to say why.
  const found = knownTags.get(m) ?? (await get<MetricTags>(path, signal).catch(() => undefined));
  if (!found) return 1;
  knownTags.set(m, found);
  const combinations = found.tags.reduce(
    (product, { key, values }) => product * (grouped.includes(key) ? values : 1),
    1,
  );
  return query.aggregator === "none" ? found.series : Math.min(found.series, combinations);
}
