// Autocompletion, which offers only what exists.
import { apiPath, get, type MetricTags } from "../api.ts";
import { compareNames, counted } from "../format.ts";
import { matching, type Suggestion } from "../widgets/text-input.tsx";
import { type Filter, printSeries } from "./query.ts";

export const MAX_METRICS = 10_000;
const FRESH_MS = 10_000;

export function metricsPath(prefix = ""): string {
  return apiPath("suggest", ["type", "metrics"], ["q", prefix], ["max", MAX_METRICS]);
}

let known: { names: Promise<string[]>; at: number } | undefined;

/** The API finds names only by their beginning, so the page holds the list and searches all of each name. */
export async function suggestMetrics(typed: string, signal: AbortSignal): Promise<Suggestion[]> {
  if (!known || Date.now() - known.at > FRESH_MS) known = { names: get(metricsPath()), at: Date.now() };
  const names = await known.names;
  const beyond = names.length === MAX_METRICS && typed ? await get<string[]>(metricsPath(typed), signal) : [];
  return matching([...new Set([...beyond, ...names])], typed).map((value) => ({ value }));
}

export async function suggestKeys(metric: string, typed: string, signal: AbortSignal): Promise<Suggestion[]> {
  const { tags } = await get<MetricTags>(apiPath("cardinality/tags", ["m", metric], ["limit", 0]), signal);
  const values = new Map(tags.map((tag) => [tag.key, tag.values]));
  return matching([...values.keys()], typed).map((key) => ({
    value: key,
    detail: counted(values.get(key) ?? 0, "value"),
  }));
}

/** The values that the key has among the series that pass the filters on other keys. Completes the last of `a|b`. */
export async function suggestValues(
  metric: string,
  filters: Filter[],
  key: string,
  typed: string,
  signal: AbortSignal,
) {
  const before = typed.slice(0, typed.lastIndexOf("|") + 1);
  const others = printSeries(
    metric,
    filters.filter((filter) => filter.key !== key),
  );
  const search = typed.slice(before.length).replaceAll("*", "");
  const path = apiPath("cardinality/tags", ["m", others], ["key", key], ["q", search], ["limit", 100]);
  const values = (await get<MetricTags>(path, signal)).tags[0]?.top ?? [];
  const found = values
    .sort((a, b) => compareNames(a.value, b.value))
    .map(({ value, series }): Suggestion => ({ value: before + value, detail: counted(series, "series") }));
  return typed === "" ? [{ value: "*", detail: "any value" }, ...found] : found;
}
