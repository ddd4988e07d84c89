// The ways to take an answer out of the page.
import { align } from "../chart/data.ts";
import { FONT_FAMILY, type Scene } from "../chart/plot.ts";
import { encodeParameters } from "../location.ts";
import { formatTime } from "../time.ts";
import { printForApi } from "./query.ts";
import type { Answer } from "./results.ts";
import type { Series } from "./series.ts";
import { plotParameters, type View } from "./view.ts";

function download(blob: Blob, name: string) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Quoted, and behind an apostrophe if a spreadsheet would otherwise run it as a formula. */
function csvText(text: string): string {
  return `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
}

/** A column for each series; or a row for each point, if their times are too diverse for that. */
export function downloadCsv(series: Series[]) {
  const iso = (time: number) => new Date(time).toISOString();
  const frame = align(series);
  const header = frame ? series.map(({ id }) => csvText(id)) : ["series", "value"];
  const rows = frame
    ? frame.times.map((time, position) => [iso(time), ...frame.columns.map((column) => column[position])])
    : series.flatMap(({ id, times, values }) =>
        times.map((time, position) => [iso(time), csvText(id), values[position]]),
      );
  const lines = [["time", ...header], ...rows].map((cells) => `${cells.join(",")}\r\n`);
  // The byte order mark tells Excel that names are in UTF-8.
  download(new Blob(["\ufeff", ...lines], { type: "text/csv" }), "tidemark.csv");
}

const MARGIN = 16;
const ROW_HEIGHT = 20;
const MAX_LEGEND_ROWS = 12;

/** The graph as it is on the screen, under a heading and over its legend. */
export function downloadPng(panel: HTMLElement | null, { lines, display, range, zone }: Scene<Series>) {
  const graph = panel?.querySelector("canvas");
  const canvas = document.createElement("canvas");
  const context = canvas.getContext("2d");
  if (!panel || !graph || !context) return;
  const { color, backgroundColor } = getComputedStyle(panel);
  const [width, height] = [graph.clientWidth, graph.clientHeight];
  const font = `12px ${FONT_FAMILY}`;

  context.font = font;
  const columnWidth = Math.min(Math.max(...lines.map(({ id }) => context.measureText(id).width)) + 40, width);
  const columns = Math.floor(width / columnWidth);
  const room = columns * MAX_LEGEND_ROWS;
  const entries =
    lines.length > room
      ? [...lines.slice(0, room - 1), { id: `and ${lines.length - room + 1} more`, color: backgroundColor }]
      : lines;
  const legendTop = 2 * ROW_HEIGHT + height;

  canvas.width = (width + 2 * MARGIN) * devicePixelRatio;
  canvas.height = (legendTop + Math.ceil(entries.length / columns) * ROW_HEIGHT + 2 * MARGIN) * devicePixelRatio;
  Object.assign(context, { fillStyle: backgroundColor, textBaseline: "middle" }).fillRect(
    0,
    0,
    canvas.width,
    canvas.height,
  );
  context.scale(devicePixelRatio, devicePixelRatio);
  context.translate(MARGIN, MARGIN);
  context.drawImage(graph, 0, 2 * ROW_HEIGHT, width, height);

  const time = (ms: number) => formatTime(ms, zone).slice(0, "YYYY-MM-DD hh:mm".length);
  Object.assign(context, { fillStyle: color, font: `600 15px ${FONT_FAMILY}` });
  context.fillText(display.title || [...new Set(lines.map(({ name }) => name))].join(", "), 0, 8, width);
  Object.assign(context, { font }).fillText(`${time(range.start)} – ${time(range.end)} ${zone}`, 0, 28, width);
  entries.forEach((entry, position) => {
    const [x, y] = [
      (position % columns) * columnWidth,
      legendTop + (Math.floor(position / columns) + 0.5) * ROW_HEIGHT,
    ];
    Object.assign(context, { fillStyle: entry.color }).fillRect(x, y - 2, 14, 4);
    Object.assign(context, { fillStyle: color }).fillText(entry.id, x + 20, y, columnWidth - 20);
  });
  canvas.toBlob((blob) => blob && download(blob, "tidemark.png"));
}

export function shellWord(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

export function absoluteUrl(path: string): string {
  return new URL(path, location.origin + location.pathname).href;
}

export function curlCommand({ times, outcomes }: Answer, zone: string): string {
  const queries = outcomes.flatMap(({ resolved }) => (resolved ? [`m=${printForApi(resolved)}`] : []));
  const parameters = [
    `start=${times.start}`,
    ...(times.end ? [`end=${times.end}`] : []),
    `tz=${zone}`,
    "ms=true",
    ...queries,
  ];
  const flags = parameters.map((parameter) => `--data-urlencode ${shellWord(parameter)}`);
  return [`curl -sSG ${shellWord(absoluteUrl("api/query"))}`, ...flags].join(" \\\n  ");
}

/** A link to the same graph as an image that the server draws, for a wiki or an alert. */
export function imageLink(view: View, { times, outcomes }: Answer, zone: string): string {
  const queries = outcomes.flatMap(({ resolved }, position) =>
    resolved ? [{ text: printForApi(resolved), right: view.queries[position]?.right ?? false }] : [],
  );
  const parameters = plotParameters({ ...view, ...times, zone, queries });
  parameters.push(["global_annotations", view.display.annotations], ["wxh", "1200x600"], ["png", true]);
  return absoluteUrl(`q?${encodeParameters(parameters)}`);
}
