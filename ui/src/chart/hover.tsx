// What the pointer is on. None of this repaints the chart, so it costs the same with one line or a thousand.
import type uPlot from "uplot";
import { formatTime } from "../time.ts";
import type { Column, Line, Note } from "./data.ts";
import { formatValue, type Plotted, type Scene, scaleOf } from "./plot.ts";

const REACH_PIXELS = 40;
const NOTE_REACH_PIXELS = 6;
const TOOLTIP_ROWS = 8;

/** A line's point near the pointer. `x` and `y` are pixels within the plotting area. */
interface Reading {
  position: number;
  line: Line;
  time: number;
  value: number;
  x: number;
  y: number;
}

export interface Hover {
  x: number;
  y: number;
  /** From top to bottom. */
  readings: Reading[];
  nearest?: Reading;
  notes: Note[];
}

function nearestPoint(column: Column, middle: number, first: number, last: number): number | undefined {
  for (let distance = 0; middle - distance >= first || middle + distance <= last; distance++) {
    if (middle - distance >= first && column[middle - distance] != null) return middle - distance;
    if (middle + distance <= last && column[middle + distance] != null) return middle + distance;
  }
  return undefined;
}

export function readHover(plot: uPlot, plotted: Plotted, scene: Scene): Hover | undefined {
  const { left: x = -1, top: y = -1 } = plot.cursor;
  if (x < 0) return undefined;
  const [middle, first, last] = [plot.posToIdx(x), plot.posToIdx(x - REACH_PIXELS), plot.posToIdx(x + REACH_PIXELS)];
  const readings = scene.lines.flatMap((line, position): Reading[] => {
    const column = plotted.columns[position] ?? [];
    const at = nearestPoint(column, middle, first, last) ?? -1;
    const [time, value, height] = [plotted.times[at], column[at], plotted.heights[position]?.[at]];
    if (time === undefined || value == null || height == null) return [];
    return [{ position, line, time, value, x: plot.valToPos(time, "x"), y: plot.valToPos(height, scaleOf(line)) }];
  });
  readings.sort((a, b) => a.y - b.y);

  const distance = (reading: Reading) => Math.hypot(reading.x - x, reading.y - y);
  const nearest = scene.display.stack
    ? (readings.findLast((reading) => reading.y <= y) ?? readings[0])
    : readings.toSorted((a, b) => distance(a) - distance(b))[0];
  const [from, to] = [plot.posToVal(x - NOTE_REACH_PIXELS, "x"), plot.posToVal(x + NOTE_REACH_PIXELS, "x")];
  const notes = scene.notes.filter((note) => note.start <= to && note.end >= from);
  return nearest || notes.length > 0 ? { x, y, readings, nearest, notes } : undefined;
}

/** Paints one line, and a point of it, on a canvas that lies over the plotting area. */
export function highlight(canvas: HTMLCanvasElement, plot: uPlot, scene: Scene, position?: number, point?: Reading) {
  const { left, top, width, height } = plot.bbox;
  const context = canvas.getContext("2d");
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  context?.reset();
  const line = scene.lines[position ?? -1];
  if (!context || !line || position === undefined) return;

  Object.assign(context, { strokeStyle: line.color, fillStyle: line.color, lineJoin: "round" });
  if (point) {
    context.arc(point.x * devicePixelRatio, point.y * devicePixelRatio, 4.5 * devicePixelRatio, 0, 2 * Math.PI);
    context.fill();
  }
  const paths = plot.series[position + 1]?.paths?.(plot, position + 1, 0, plot.data[0].length - 1);
  if (scene.lines.length === 1 || !(paths?.stroke instanceof Path2D)) return;
  context.translate(-left, -top);
  if (paths.clip) context.clip(paths.clip);
  context.lineWidth = 2.25 * devicePixelRatio;
  context.stroke(paths.stroke);
}

export function Tooltip({ hover, scene, plot }: { hover: Hover; scene: Scene; plot: uPlot }) {
  const { readings, nearest, notes } = hover;
  const rank = nearest ? readings.indexOf(nearest) : 0;
  const first = Math.max(Math.min(rank - TOOLTIP_ROWS / 2, readings.length - TOOLTIP_ROWS), 0);
  const rows = readings.slice(first, first + TOOLTIP_ROWS);
  const { offsetLeft, offsetTop, offsetWidth, offsetHeight } = plot.over;
  // It moves across its own height as the pointer moves down the chart, and so never leaves it.
  const across = hover.x > offsetWidth / 2 ? "calc(-100% - 16px)" : "16px";
  const style = {
    left: `${offsetLeft + hover.x}px`,
    top: `${offsetTop + hover.y}px`,
    translate: `${across} ${(-100 * hover.y) / offsetHeight}%`,
  };
  return (
    <div class="tooltip" role="tooltip" style={style}>
      {nearest && <time>{formatTime(nearest.time, scene.zone)}</time>}
      {rows.map(({ position, line, value }) => (
        <div key={position} class={position === nearest?.position ? "reading nearest" : "reading"}>
          <i class="swatch" style={{ background: line.color }} />
          <span>{line.label}</span>
          <b>{formatValue(value, scene.display.axes[line.right ? 1 : 0], 5)}</b>
        </div>
      ))}
      {readings.length > rows.length && <small>and {readings.length - rows.length} more</small>}
      {notes.slice(0, TOOLTIP_ROWS).map((note) => (
        <div key={note} class="note">
          <time>{formatTime(note.start, scene.zone)}</time>
          <b>{note.title}</b>
          {note.text && <p>{note.text}</p>}
        </div>
      ))}
    </div>
  );
}
