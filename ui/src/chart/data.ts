// Lines as the chart library wants them: columns over one shared list of times.
import uPlot from "uplot";

export interface Line {
  label: string;
  color: string;
  /** Whether it is measured on the right axis. */
  right?: boolean;
  /** Milliseconds since 1970, ascending. */
  times: number[];
  /** A null breaks the line. */
  values: (number | null)[];
}

/** An annotation. Its end equals its start unless it marks a stretch of time. */
export interface Note {
  start: number;
  end: number;
  title: string;
  text: string;
}

/** Undefined where only other lines have a point. */
export type Column = (number | null | undefined)[];

export interface Frame {
  times: number[];
  columns: Column[];
}

/** These stand out on light and dark backgrounds alike. `/q` uses the same. */
const PALETTE = "2f7fe8 f08c1a 1fa97a e5484d 9466e8 18aec9 e056a7 8aab1f b5783c 6672c9 d4b012 7d8b9c".split(" ");

export function colorAt(position: number): string {
  return `#${PALETTE[position % PALETTE.length]}`;
}

/** Unaligned lines need memory for their number times all of their distinct times. */
const MAX_CELLS = 20_000_000;
const EXPAND_NULLS = 2;

/** The lines over their shared times, unless that would take more memory than a page should. */
export function align(lines: Pick<Line, "times" | "values">[]): Frame | undefined {
  if (lines.length === 0) return { times: [], columns: [] };
  const distinct = new Set<number>();
  for (const line of lines) for (const time of line.times) distinct.add(time);
  if (distinct.size * lines.length > MAX_CELLS) return undefined;
  const [times, ...columns] = uPlot.join(
    lines.map((line) => [line.times, line.values]),
    lines.map(() => [EXPAND_NULLS, EXPAND_NULLS]),
  );
  return { times: times as number[], columns: columns as Column[] };
}

const SILENT_STEPS = 8;

/** Breaks a line where it is silent for many times its usual step, so that an outage does not look like a trend. */
export function breakAtSilences(line: Line): Line {
  const steps = line.times.slice(1).map((time, position) => time - (line.times[position] ?? time));
  const usual = Float64Array.from(steps).sort()[Math.floor(steps.length * 0.75)] ?? Infinity;
  if (steps.every((step) => step <= usual * SILENT_STEPS)) return line;
  const broken: Line = { ...line, times: [], values: [] };
  line.times.forEach((time, position) => {
    broken.times.push(time);
    broken.values.push(line.values[position] ?? null);
    if ((steps[position] ?? 0) <= usual * SILENT_STEPS) return;
    broken.times.push(time + usual);
    broken.values.push(null);
  });
  return broken;
}

/** Adds a column onto running totals. Between two of its points, it counts as the straight line that joins them. */
export function stackOnto(totals: Column, column: Column, times: number[]): Column {
  const stacked = totals.slice();
  let previous: { position: number; time: number; value: number } | undefined;
  times.forEach((time, position) => {
    const value = column[position];
    if (value === null) previous = undefined;
    if (value == null) return;
    for (let between = (previous?.position ?? position) + 1; previous && between < position; between++) {
      const share = ((times[between] ?? time) - previous.time) / (time - previous.time);
      stacked[between] = (stacked[between] ?? 0) + previous.value + (value - previous.value) * share;
    }
    stacked[position] = (stacked[position] ?? 0) + value;
    previous = { position, time, value };
  });
  return stacked;
}

/** The positions of the points that no line leads to or from, and which would otherwise be invisible. */
export function lonePoints(column: Column): number[] {
  const lone: number[] = [];
  let [stretch, last] = [0, 0];
  for (let position = 0; position <= column.length; position++) {
    if (typeof column[position] === "number") {
      stretch++;
      last = position;
    } else if (column[position] === null || position === column.length) {
      if (stretch === 1) lone.push(last);
      stretch = 0;
    }
  }
  return lone;
}
