// Runs a view's queries: each in a request of its own, so that one that fails leaves the others on the chart.
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { type Annotation, apiPath, get, messageOf, type QueryResult } from "../api.ts";
import type { Note } from "../chart/data.ts";
import type { Parameter } from "../location.ts";
import { epochText, isRelative, type Range } from "../time.ts";
import { automaticInterval, estimateLines } from "./interval.ts";
import { parseQuery, printForApi, type Query, resolveQuery } from "./query.ts";
import { type Series, toSeries } from "./series.ts";
import { withoutUnsettled } from "./unsettled.ts";
import { resolveTime, type View } from "./view.ts";

export interface Outcome {
  /** The query's text when it was run. */
  text: string;
  /** The query as it was run. Missing if it is blank or cannot be read. */
  resolved?: Query;
  results: QueryResult[];
  error?: string;
}

export interface Answer {
  range: Range;
  /** The start and end as the API reads them. */
  times: { start: string; end: string };
  outcomes: Outcome[];
  series: Series[];
  notes: Note[];
  elapsedMs: number;
}

async function runQuery(
  text: string,
  intervalFor: (lines: number) => string,
  common: Parameter[],
  signal: AbortSignal,
): Promise<Outcome> {
  try {
    const query = parseQuery(text);
    if (query.metric === "") return { text, results: [] };
    const resolved = resolveQuery(query, intervalFor(await estimateLines(query, signal)));
    const results = await get<QueryResult[]>(apiPath("query", ["m", printForApi(resolved)], ...common), signal);
    return { text, resolved, results: await withoutUnsettled(results, resolved, signal) };
  } catch (error) {
    return { text, results: [], error: messageOf(error) };
  }
}

function toNotes(annotations: Annotation[]): Note[] {
  const ms = (time: number) => (time < 2 ** 32 ? time * 1000 : time);
  const distinct = new Map(annotations.map((note) => [`${note.tsuid ?? ""} ${note.startTime}`, note]));
  return [...distinct.values()]
    .map(({ startTime, endTime, description = "", notes = "" }) => ({
      start: ms(startTime),
      end: Math.max(ms(endTime ?? 0), ms(startTime)),
      title: description,
      text: notes,
    }))
    .sort((a, b) => a.start - b.start);
}

async function run(view: View, pixels: number, signal: AbortSignal): Promise<Answer | undefined> {
  const { range, zone } = resolveTime(view, Date.now());
  if (!range) return undefined;
  const began = performance.now();
  const times = {
    start: isRelative(view.start) ? view.start : epochText(range.start),
    end: isRelative(view.end) ? view.end : epochText(range.end),
  };
  const common: Parameter[] = [
    ["start", times.start],
    ["end", times.end || false],
    ["tz", zone],
    ["ms", true],
    ["arrays", true],
    [view.display.annotations ? "global_annotations" : "no_annotations", true],
  ];
  const intervalFor = (lines: number) => automaticInterval(range.end - range.start, pixels, lines);
  const outcomes = await Promise.all(view.queries.map(({ text }) => runQuery(text, intervalFor, common, signal)));
  const annotations = outcomes.flatMap(({ results }) => [
    ...(results[0]?.globalAnnotations ?? []),
    ...results.flatMap((result) => result.annotations ?? []),
  ]);
  const elapsedMs = performance.now() - began;
  return { range, times, outcomes, series: toSeries(outcomes), notes: toNotes(annotations), elapsedMs };
}

/** The latest answer for a view. It stays on show while the next is fetched. */
export function useAnswer(view: View, pixels: number) {
  const [answer, setAnswer] = useState<Answer>();
  const [round, setRound] = useState(0);
  const texts = view.queries.map(({ text }) => text);
  const wanted = JSON.stringify([view.start, view.end, view.zone, texts, view.display.annotations, pixels, round]);
  const [answered, setAnswered] = useState("");
  const loading = wanted !== answered;

  // `wanted` stands for all that the requests depend on.
  useLayoutEffect(() => {
    if (pixels === 0) return;
    const request = new AbortController();
    run(view, pixels, request.signal).then((next) => {
      if (request.signal.aborted) return;
      setAnswer(next);
      setAnswered(wanted);
    });
    return () => request.abort();
  }, [wanted]);

  // The wait starts when an answer arrives, so slow queries never pile up; and a hidden tab asks for nothing.
  useEffect(() => {
    if (loading || view.refreshSeconds === 0) return;
    const timer = setInterval(() => document.hidden || setRound((count) => count + 1), view.refreshSeconds * 1000);
    return () => clearInterval(timer);
  }, [loading, view.refreshSeconds]);

  return { answer, loading, refresh: () => setRound(round + 1) };
}
