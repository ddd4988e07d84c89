// The answer: a graph with its legend, or a table, and what can be done with them.
import { useMemo, useRef, useState } from "preact/hooks";
import { apiPath, get, messageOf } from "../api.ts";
import { Chart } from "../chart/chart.tsx";
import { count, counted, duration } from "../format.ts";
import { CopyButton, ErrorText, Popover, Toggle } from "../widgets/controls.tsx";
import { Icon } from "../widgets/icon.tsx";
import { DisplayOptions } from "./display-options.tsx";
import { curlCommand, downloadCsv, downloadPng, imageLink } from "./export.ts";
import { Legend } from "./legend.tsx";
import { narrowTo, parseQuery, printQuery } from "./query.ts";
import type { Answer } from "./results.ts";
import type { Series } from "./series.ts";
import { PointTable } from "./table.tsx";
import { fixedRange } from "./time-bar.tsx";
import type { Change, Display, QueryText, View } from "./view.ts";

const MAX_DRAWN = 1000;

interface Props {
  view: View;
  zone: string;
  answer?: Answer;
  loading: boolean;
  change: Change;
  changeQuery: (position: number, changes: Partial<QueryText>) => void;
}

/** All of them, or those with the highest peaks if they are too many to draw. */
function drawable(series: Series[]): Series[] {
  const highest = new Set(series.toSorted((a, b) => b.figures.max - a.figures.max).slice(0, MAX_DRAWN));
  return series.filter((one) => highest.has(one));
}

export function Panel({ view, zone, answer, loading, change, changeQuery }: Props) {
  const { display } = view;
  const element = useRef<HTMLElement>(null);
  const [pointedAt, setPointedAt] = useState<string>();

  // A view is a new object after any change, but most changes must not repaint the chart.
  const looks = JSON.stringify([display, view.only, view.hidden, view.queries.map(({ right }) => right)]);
  // `looks` stands for the parts of the view that are read.
  const { all, shown, scene } = useMemo(() => {
    const all = (answer?.series ?? []).map((one) => ({ ...one, right: view.queries[one.query]?.right ?? false }));
    const isolated = all.filter(({ id }) => view.only.includes(id));
    const shown = isolated.length > 0 ? isolated : all.filter(({ id }) => !view.hidden.includes(id));
    const scene = answer && { lines: drawable(shown), range: answer.range, notes: answer.notes, zone, display };
    return { all, shown, scene };
  }, [answer, zone, looks]);

  const changeDisplay = (changes: Partial<Display>) => change({ display: { ...display, ...changes } });
  const [left, right] = display.axes;
  const log = left.log || right.log;
  const narrow = ({ query, tags }: Series) =>
    changeQuery(query, { text: printQuery(narrowTo(parseQuery(answer?.outcomes[query]?.text ?? ""), tags)) });
  const points = all.reduce((sum, one) => sum + one.points, 0);
  const spotlight = scene?.lines.findIndex(({ id }) => id === pointedAt) ?? -1;

  return (
    <section class="card panel" ref={element} aria-label="Results">
      <header>
        <div class="joined">
          <Toggle pressed={!view.table} onClick={() => change({ table: false })}>
            Graph
          </Toggle>
          <Toggle pressed={view.table} onClick={() => change({ table: true })}>
            Table
          </Toggle>
        </div>
        {display.title && <h2>{display.title}</h2>}
        <p class="summary" role="status">
          {answer &&
            all.length > 0 &&
            `${counted(all.length, "series")} · ${counted(points, "point")} · ${duration(answer.elapsedMs)}`}
          {shown.length > MAX_DRAWN && !view.table && ` · the ${count(MAX_DRAWN)} with the highest peaks are drawn`}
        </p>
        <div class="actions">
          <div class="joined">
            <Toggle pressed={display.stack} onClick={() => changeDisplay({ stack: !display.stack })}>
              Stack
            </Toggle>
            <Toggle
              pressed={log}
              title="Logarithmic scale"
              onClick={() =>
                changeDisplay({
                  axes: [
                    { ...left, log: !log },
                    { ...right, log: !log },
                  ],
                })
              }
            >
              Log
            </Toggle>
          </div>
          <Popover icon="options" label="Display">
            <DisplayOptions display={display} onChange={changeDisplay} />
          </Popover>
          <Popover icon="download" label="Export">
            {answer && scene && (
              <div class="menu">
                <button type="button" disabled={shown.length === 0} onClick={() => downloadCsv(shown)}>
                  <Icon name="download" />
                  Download CSV
                </button>
                <button
                  type="button"
                  disabled={shown.length === 0 || view.table}
                  onClick={() => downloadPng(element.current, scene)}
                >
                  <Icon name="download" />
                  Download PNG
                </button>
                <CopyButton label="Copy as curl" text={() => curlCommand(answer, zone)} />
                <CopyButton label="Copy image link" text={() => imageLink(view, answer, zone)} />
              </div>
            )}
          </Popover>
        </div>
      </header>
      {!answer || !scene || all.length === 0 ? (
        <Nothing answer={answer} loading={loading} change={change} />
      ) : view.table ? (
        <PointTable series={shown} zone={zone} />
      ) : (
        <Chart
          scene={scene}
          label={`Graph of ${counted(shown.length, "series")}`}
          spotlight={spotlight < 0 ? undefined : spotlight}
          onZoom={(range) => change(fixedRange(range))}
        />
      )}
      {all.length > 0 && (
        <Legend series={all} shown={shown} view={view} change={change} onPoint={setPointedAt} onNarrow={narrow} />
      )}
    </section>
  );
}

/** Says why there is no graph, and offers to go to where the data is. */
function Nothing({ answer, loading, change }: Pick<Props, "answer" | "loading" | "change">) {
  const [failure, setFailure] = useState<string>();
  const metric = answer?.outcomes.find(({ resolved }) => resolved)?.resolved?.metric;
  if (loading) return <p class="notice">Loading…</p>;
  if (!answer || !metric) return <p class="notice">Correct the marked field to see a graph.</p>;

  const goToLatest = async () => {
    const lasts = await get<{ timestamp: number }[]>(apiPath("query/last", ["timeseries", metric]));
    if (lasts.length === 0) throw new Error(`No point of ${metric} was found.`);
    const latest = lasts.reduce((most, { timestamp }) => Math.max(most, timestamp), 0);
    const span = answer.range.end - answer.range.start;
    change(fixedRange({ start: latest - span * 0.95, end: latest + span * 0.05 }));
  };
  return (
    <div class="notice">
      <p>No points in this time range.</p>
      <button type="button" onClick={() => goToLatest().catch((error) => setFailure(messageOf(error)))}>
        Go to the latest point
      </button>
      <ErrorText message={failure} />
    </div>
  );
}
