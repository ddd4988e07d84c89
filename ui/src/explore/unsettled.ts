// The newest points of an aggregate lack the series that have yet to report, so a live sum would end in a cliff.
import { apiPath, get, type QueryResult } from "../api.ts";
import { parseDuration } from "../time.ts";
import { printForApi, type Query } from "./query.ts";
import { distinguishingTags } from "./series.ts";

/** A series that has been silent for longer than this is gone, not late, and the drop that it causes is real. */
const GRACE_MS = 60_000;

/** The results, less their points of the last minute that fewer series make up than just before. */
export async function withoutUnsettled(results: QueryResult[], query: Query, signal: AbortSignal) {
  const settledBefore = Date.now() - GRACE_MS;
  const isAtRisk = ({ aggregateTags, dps }: QueryResult) =>
    aggregateTags.length > 0 && (dps.at(-1)?.[0] ?? 0) > settledBefore;
  if (!results.some(isAtRisk)) return results;

  const lookBackMs = 3 * Math.max(GRACE_MS, parseDuration(query.interval) ?? 0);
  const m = printForApi({ ...query, aggregator: "count" });
  const path = apiPath(
    "query",
    ["m", m],
    ["start", `${lookBackMs}ms-ago`],
    ["ms", true],
    ["arrays", true],
    ["no_annotations", true],
  );
  // Histograms cannot be counted. They are shown as they are.
  const counted = await get<QueryResult[]>(path, signal).catch(() => []);
  const group = (result: QueryResult) => JSON.stringify(distinguishingTags(result, query));
  const counts = new Map(counted.map((result) => [group(result), result.dps]));

  return results.map((result) => {
    const members = counts.get(group(result)) ?? [];
    const [, usual] = members.findLast(([time]) => time <= settledBefore) ?? [];
    const [lastWhole = Infinity] = members.findLast(([, count]) => Number(count) >= Number(usual)) ?? [];
    return isAtRisk(result) ? { ...result, dps: result.dps.filter(([time]) => time <= lastWhole) } : result;
  });
}
