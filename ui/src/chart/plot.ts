// Turns lines and display options into uPlot's data and options.
import uPlot from "uplot";
import { type Axis, type Display, parseBounds } from "../explore/view.ts";
import { isNumberFormat, printf, short } from "../format.ts";
import type { Range } from "../time.ts";
import {
  align,
  breakAtSilences,
  type Column,
  type Frame,
  type Line,
  lonePoints,
  type Note,
  stackOnto,
} from "./data.ts";

export const FONT_FAMILY = '"Inter Variable", system-ui, sans-serif';
const FONT = `12px ${FONT_FAMILY}`;
const GRID = { stroke: "#8795a826", width: 1 };
/** Beyond this many, lines are one device pixel wide: easier to read, and many times faster to paint. */
const MAX_BOLD_LINES = 24;
const MIN_MARK_SPACING = 14;

/** The values as they are, and as they are plotted. */
export interface Plotted extends Frame {
  heights: Column[];
}

export function prepare(lines: Line[], display: Display): Plotted | undefined {
  const frame = align(lines.map(breakAtSilences));
  if (!frame) return undefined;
  let totals: Column = frame.times.map(() => null);
  const heights = frame.columns.map((column, position) => {
    const side = lines[position]?.right ? 1 : 0;
    const stacked = display.stack && side === 0;
    if (stacked) totals = stackOnto(totals, column, frame.times);
    const plotted = stacked ? totals : column;
    return display.axes[side].log ? plotted.map((value) => (value != null && value <= 0 ? null : value)) : plotted;
  });
  return { ...frame, heights };
}

export function scaleOf(line: Line): string {
  return line.right ? "y2" : "y";
}

export function formatValue(value: number, axis: Axis, digits?: number): string {
  return axis.format && isNumberFormat(axis.format) ? printf(axis.format, value) : short(value, digits);
}

/** 1, 2, 5, 10, 20 and so on, from at or below `low` to above `high`. */
function roundNumbers(low: number, high: number): number[] {
  const [first, last] = [Math.floor(Math.log10(low)), Math.floor(Math.log10(high)) + 1];
  const powers = Array.from({ length: last - first + 1 }, (_, position) => first + position);
  return powers.flatMap((power) => [1, 2, 5].map((digit) => Number(`${digit}e${power}`)));
}

function logBounds(low: number, high: number): uPlot.Range.MinMax {
  const round = roundNumbers(low, high);
  return [round.findLast((value) => value <= low) ?? low, round.find((value) => value > high) ?? high];
}

const MAX_LOG_TICKS = 10;

function logTicks(low: number, high: number): number[] {
  const round = roundNumbers(low, high);
  const inside = (value: number) => low <= value && value <= high;
  const count = round.filter(inside).length;
  const stride = count <= MAX_LOG_TICKS ? 1 : 3 * Math.ceil(count / 3 / MAX_LOG_TICKS);
  return round.filter((value, position) => inside(value) && position % stride === 0);
}

function valueScale(axis: Axis, fromZero: boolean): uPlot.Scale {
  const [min, max] = (parseBounds(axis.range) ?? []).map((bound) => (axis.log && (bound ?? 0) <= 0 ? null : bound));
  const range = (_: uPlot, least: number | null, most: number | null): uPlot.Range.MinMax => {
    const lowest = min ?? Math.min(least ?? 1, max ?? Infinity, fromZero && !axis.log ? 0 : Infinity);
    const highest = Math.max(max ?? most ?? 1, lowest);
    const [low, high] = axis.log ? logBounds(lowest, highest) : uPlot.rangeNum(lowest, highest, 0.1, true);
    return [min ?? low, max ?? high];
  };
  return { distr: axis.log ? 3 : 1, range };
}

function valueAxis(axis: Axis, right: boolean, ink: string, grid: boolean): uPlot.Axis {
  return {
    scale: right ? "y2" : "y",
    side: right ? 1 : 3,
    stroke: ink,
    font: FONT,
    label: axis.label || undefined,
    labelFont: FONT,
    labelSize: 20,
    space: 44,
    gap: 8,
    ticks: { show: false },
    grid: { ...GRID, show: grid },
    ...(axis.log && { splits: (_plot, _axis, low, high) => logTicks(low, high), filter: (_, splits) => splits }),
    values: (_, splits) => splits.map((value) => (value == null ? "" : formatValue(value, axis, 12))),
    size: (plot, labels: string[] | null) => {
      plot.ctx.font = FONT;
      return Math.max(16, ...(labels ?? []).map((label) => plot.ctx.measureText(label).width)) + 14;
    },
  };
}

function timeAxis(ink: string): uPlot.Axis {
  const [day, year] = ["\n{MMM} {D}", "\n{YYYY}"];
  // Each row: the least step, its format, then what to add when the year, month, day, hour, minute or second changes.
  const values = [
    [365 * 864e5, "{YYYY}", null, null, null, null, null, null, 1],
    [28 * 864e5, "{MMM}", year, null, null, null, null, null, 1],
    [864e5, "{MMM} {D}", year, null, null, null, null, null, 1],
    [6e4, "{HH}:{mm}", day, null, day, null, null, null, 1],
    [1e3, "{HH}:{mm}:{ss}", day, null, day, null, null, null, 1],
    [1, "{mm}:{ss}.{fff}", "\n{MMM} {D} {HH}h", null, null, "\n{HH}h", null, null, 1],
  ];
  return {
    stroke: ink,
    font: FONT,
    space: 76,
    size: 44,
    gap: 8,
    lineGap: 1.3,
    ticks: { show: false },
    grid: GRID,
    values,
  };
}

/** Fades from the line's colour at the top to nothing at the axis. */
function wash(color: string): uPlot.Series.Fill {
  return ({ ctx, bbox }) => {
    const gradient = ctx.createLinearGradient(0, bbox.top, 0, bbox.top + bbox.height);
    gradient.addColorStop(0, `${color}38`);
    gradient.addColorStop(1, `${color}05`);
    return gradient;
  };
}

function series(line: Line, lineCount: number, display: Display): uPlot.Series {
  const { smooth, style } = display;
  const stack = display.stack && !line.right;
  const dotSize = new Map([
    ["dots", 2],
    ["points", 4],
    ["circles", 8],
  ]).get(style);
  const width = lineCount > MAX_BOLD_LINES ? 1 / devicePixelRatio : 1.5;
  const sparse = (plot: uPlot) => line.times.length * MIN_MARK_SPACING < plot.bbox.width / devicePixelRatio;
  return {
    scale: scaleOf(line),
    stroke: line.color,
    width,
    pxAlign: false,
    fill: stack ? `${line.color}70` : lineCount === 1 ? wash(line.color) : undefined,
    paths: dotSize ? () => null : uPlot.paths[smooth ? "spline" : "linear"]?.(),
    points: {
      size: dotSize ?? 5,
      width: 0,
      fill: line.color,
      show: (plot) => dotSize !== undefined || (style !== "lines" && !stack && sparse(plot)),
      filter: (plot, position, shown) => (shown ? null : lonePoints(plot.data[position] as Column)),
    },
  };
}

/** A dashed line for each note, its title where there is room, and a tint over a stretch of time. */
function drawNotes(plot: uPlot, notes: Note[], ink: string, paper: string) {
  const { ctx, bbox } = plot;
  const unit = devicePixelRatio;
  ctx.save();
  ctx.clip(new Path2D(`M${bbox.left} ${bbox.top}h${bbox.width}v${bbox.height}h${-bbox.width}z`));
  Object.assign(ctx, { font: `${11 * unit}px ${FONT_FAMILY}`, textAlign: "left", textBaseline: "middle" });
  Object.assign(ctx, { strokeStyle: ink, lineWidth: unit });
  ctx.setLineDash([3 * unit, 3 * unit]);
  const place = (time: number) => Math.round(plot.valToPos(time, "x", true));
  for (const { start, end } of notes) {
    ctx.fillStyle = "#8795a81f";
    ctx.fillRect(place(start), bbox.top, place(end) - place(start), bbox.height);
    ctx.stroke(new Path2D(`M${place(start) + unit / 2} ${bbox.top}v${bbox.height}`));
  }
  ctx.setLineDash([]);
  let taken = -Infinity;
  for (const { start, title } of notes) {
    const text = title.length > 40 ? `${title.slice(0, 39)}…` : title;
    const width = Math.round(ctx.measureText(text).width + 12 * unit);
    const left = Math.min(place(start), bbox.left + bbox.width - width - unit);
    if (text === "" || left < taken) continue;
    taken = left + width + 4 * unit;
    const flag = new Path2D();
    flag.roundRect(left + unit / 2, bbox.top + unit / 2, width, 19 * unit, 4 * unit);
    Object.assign(ctx, { fillStyle: paper, strokeStyle: "#8795a880" }).fill(flag);
    ctx.stroke(flag);
    Object.assign(ctx, { fillStyle: ink }).fillText(text, left + 6 * unit, bbox.top + 10.5 * unit);
  }
  ctx.restore();
}

export interface Scene<L extends Line = Line> {
  lines: L[];
  range: Range;
  zone: string;
  display: Display;
  notes: Note[];
}

/** All the options but the size and the cursor's. Colours are those of `element`. */
export function plotOptions({ lines, range, zone, display, notes }: Scene, element: Element) {
  const { color: ink, backgroundColor: paper } = getComputedStyle(element);
  const [left, right] = display.axes;
  const [anyLeft, anyRight] = [lines.some((line) => !line.right), lines.some((line) => line.right)];
  const bands = lines.flatMap((line, position): uPlot.Band[] => {
    const below = lines.findLastIndex((other, earlier) => earlier < position && !other.right);
    return display.stack && !line.right && below >= 0 ? [{ series: [position + 1, below + 1] }] : [];
  });
  return {
    ms: 1,
    tzDate: (ms) => uPlot.tzDate(new Date(ms), zone),
    legend: { show: false },
    padding: [10, anyRight ? 0 : 20, 0, anyLeft ? 0 : 20],
    scales: {
      x: { range: [range.start, range.end] },
      y: valueScale(left, display.stack),
      y2: valueScale(right, false),
    },
    axes: [
      timeAxis(ink),
      ...(anyLeft || !anyRight ? [valueAxis(left, false, ink, true)] : []),
      ...(anyRight ? [valueAxis(right, true, ink, !anyLeft)] : []),
    ],
    series: [{}, ...lines.map((line) => series(line, lines.length, display))],
    bands,
    hooks: { draw: [(plot) => drawNotes(plot, notes, ink, paper)] },
  } satisfies Partial<uPlot.Options>;
}
