// What the explorer shows, and its form in the URL. Every parameter that OpenTSDB's page had keeps its name.
import { decodeParameters, encodeParameters, type Parameter } from "../location.ts";
import { BROWSER_ZONE, isDate, isZone, parseTime, type Range } from "../time.ts";

export interface Axis {
  label: string;
  format: string;
  /** gnuplot's `[min:max]`, or "". */
  range: string;
  log: boolean;
}

export interface Display {
  title: string;
  /** Left, then right. */
  axes: [Axis, Axis];
  stack: boolean;
  smooth: boolean;
  /** gnuplot's name for it, or "". */
  style: string;
  annotations: boolean;
}

export interface QueryText {
  text: string;
  right: boolean;
}

export interface View {
  start: string;
  /** "" for now. */
  end: string;
  /** "" for the browser's. */
  zone: string;
  refreshSeconds: number;
  queries: QueryText[];
  display: Display;
  table: boolean;
  /** The legend's column to sort by, or "". */
  sort: string;
  /** Ids of series. If there are any, the others are not drawn. */
  only: string[];
  hidden: string[];
}

export type Change = (change: Partial<View>) => void;

export const BLANK_QUERY: QueryText = { text: "sum:", right: false };
const AXIS_NAMES = ["y", "y2"] as const;

/** OpenTSDB's page encoded formats twice. */
function decodedAgain(format: string): string {
  return format.includes("%25") ? (decodeParameters(`format=${format}`).get("format") ?? "") : format;
}

export function decodeView(hash: string): View {
  const parameters = decodeParameters(hash);
  const text = (name: string) => parameters.get(name)?.trim() ?? "";
  const axis = (name: string): Axis => ({
    label: text(`${name}label`),
    format: decodedAgain(text(`${name}format`)),
    range: text(`${name}range`),
    log: parameters.has(`${name}log`),
  });
  const options = parameters.getAll("o");
  const queries = parameters.getAll("m").map((text, at) => ({ text, right: options[at]?.includes("x1y2") ?? false }));
  // OpenTSDB read a bookmark's dates on the server's clock. This page writes Unix times, so a date is such a bookmark.
  const impliedZone = isDate(text("start")) || isDate(text("end")) ? document.documentElement.dataset.serverZone : "";
  return {
    start: text("start") || "1h-ago",
    end: text("end"),
    zone: text("tz") || (impliedZone ?? ""),
    refreshSeconds: Math.max(Number.parseInt(text("autoreload"), 10) || 0, 0),
    queries: queries.length > 0 ? queries : [BLANK_QUERY],
    display: {
      title: text("title"),
      axes: [axis("y"), axis("y2")],
      stack: parameters.has("stack"),
      smooth: parameters.has("smooth"),
      style: text("style"),
      annotations: !parameters.has("no_annotations"),
    },
    table: parameters.has("table"),
    sort: text("sort"),
    only: parameters.getAll("only"),
    hidden: parameters.getAll("hide"),
  };
}

/** The parameters that the page and `/q` have in common. */
export function plotParameters({ start, end, zone, queries, display }: View): Parameter[] {
  const anyRight = queries.some((query) => query.right);
  return [
    ["start", start],
    ["end", end || false],
    ["tz", zone || false],
    ...queries.flatMap(({ text, right }): Parameter[] => [
      ["m", text],
      ["o", anyRight && (right ? "axis x1y2" : "")],
    ]),
    ["title", display.title || false],
    ...display.axes.flatMap((axis, side): Parameter[] => [
      [`${AXIS_NAMES[side]}label`, axis.label || false],
      [`${AXIS_NAMES[side]}format`, axis.format || false],
      [`${AXIS_NAMES[side]}range`, axis.range || false],
      [`${AXIS_NAMES[side]}log`, axis.log],
    ]),
    ["smooth", display.smooth && "csplines"],
    ["style", display.style || false],
    ["no_annotations", !display.annotations],
  ];
}

export function encodeView(view: View): string {
  return encodeParameters([
    ...plotParameters(view),
    ["autoreload", view.refreshSeconds || false],
    ["stack", view.display.stack],
    ["table", view.table],
    ["sort", view.sort || false],
    ...view.only.map((id): Parameter => ["only", id]),
    ...view.hidden.map((id): Parameter => ["hide", id]),
  ]);
}

/** A link that opens one query in the explorer. */
export function graphLink(query: string): string {
  return `#${encodeParameters([
    ["start", "1h-ago"],
    ["m", query],
  ])}`;
}

export interface ResolvedTime {
  zone: string;
  /** Missing if there are errors. */
  range?: Range;
  errors: { start?: string; end?: string; zone?: string };
}

export function resolveTime(view: Pick<View, "start" | "end" | "zone">, now: number): ResolvedTime {
  const zone = view.zone || BROWSER_ZONE;
  if (!isZone(zone)) return { zone: BROWSER_ZONE, errors: { zone: `There is no time zone “${zone}”.` } };
  const [start, end] = [parseTime(view.start, zone, now), parseTime(view.end, zone, now)];
  const unreadable = (text: string) => `“${text}” is not a time. Try 2h-ago or 2024-05-31 14:00.`;
  if (start === undefined) return { zone, errors: { start: unreadable(view.start) } };
  if (end === undefined) return { zone, errors: { end: unreadable(view.end) } };
  if (end <= start) return { zone, errors: { [view.end ? "end" : "start"]: "The start must be before the end." } };
  return { zone, range: { start, end }, errors: {} };
}

/** Reads `[min:max]`, of which either may be left out. */
export function parseBounds(range: string): [number | null, number | null] | undefined {
  const [whole, ...texts] = /^(?:\[(.*):(.*)\])?$/.exec(range.replaceAll('"', "")) ?? [];
  const [min = null, max = null] = texts.map((text = "") => (/^\s*\*?\s*$/.test(text) ? null : Number(text)));
  const valid = Number.isFinite(min ?? 0) && Number.isFinite(max ?? 0) && (min ?? -Infinity) < (max ?? Infinity);
  return whole !== undefined && valid ? [min, max] : undefined;
}
