// What the daemon is doing now, and what has gone wrong lately.
import { useMemo } from "preact/hooks";
import { useApi } from "../api.ts";
import { Chart } from "../chart/chart.tsx";
import { colorAt } from "../chart/data.ts";
import type { Scene } from "../chart/plot.ts";
import { decodeView } from "../explore/view.ts";
import { bytes, count, duration, short } from "../format.ts";
import { decodeParameters, useTitle } from "../location.ts";
import { BROWSER_ZONE, formatTime } from "../time.ts";
import { ErrorText } from "../widgets/controls.tsx";
import { Figure, Listing } from "./parts.tsx";

interface QueryRecord {
  queryStart: number;
  elapsed: number;
  remote: string;
  query: string;
  exception: string | null;
}

interface Report {
  version: string;
  uptimeMs: number;
  storageBytes: number | null;
  accepted: number;
  refused: number;
  /** Points a second, oldest first. */
  rates: { timeMs: number; accepted: number; refused: number }[];
  refusals: { timeMs: number; sender: string; reason: string; point: string }[];
  running: QueryRecord[];
  slow: QueryRecord[];
}

const REFRESH_MS = 2000;
const LEAST_SPAN_MS = 60_000;
const RECENT_SAMPLES = 6;

function rateScene(rates: Report["rates"]): Scene {
  const times = rates.map(({ timeMs }) => timeMs);
  const line = (label: "accepted" | "refused", color: string) => ({
    label,
    color,
    times,
    values: rates.map((rate) => rate[label]),
  });
  const end = times.at(-1) ?? Date.now();
  return {
    lines: [
      line("accepted", colorAt(0)),
      ...(rates.some(({ refused }) => refused > 0) ? [line("refused", colorAt(3))] : []),
    ],
    range: { start: Math.min(times[0] ?? end, end - LEAST_SPAN_MS), end },
    zone: BROWSER_ZONE,
    display: decodeView("yrange=[0:]&style=lines").display,
    notes: [],
  };
}

function time(ms: number) {
  return <time>{formatTime(ms - (ms % 1000), BROWSER_ZONE)}</time>;
}

function Queries({ title, records, empty }: { title: string; records: QueryRecord[]; empty: string }) {
  const rows = records.map(({ queryStart, elapsed, remote, query, exception }) => [
    time(queryStart),
    <samp>{remote}</samp>,
    <>
      {exception}
      <code>{[...decodeParameters(query)].map((pair) => pair.filter(Boolean).join("=")).join("&")}</code>
    </>,
    duration(elapsed),
  ]);
  return <Listing title={title} columns={["Started", "From", "Query", "#Time taken"]} rows={rows} empty={empty} />;
}

export function Status() {
  useTitle("Status");
  const { data: report, error } = useApi<Report>("api/status", REFRESH_MS);
  const scene = useMemo(() => rateScene(report?.rates ?? []), [report]);
  const recent = report?.rates.slice(-RECENT_SAMPLES) ?? [];
  const rate = recent.reduce((sum, { accepted }) => sum + accepted / recent.length, 0);
  return (
    <div class="page">
      <header>
        <h1>Status</h1>
      </header>
      <ErrorText message={error} />
      {report && (
        <>
          <dl class="figures">
            <Figure label="Points a second" value={short(rate, 3)}>
              {count(report.accepted)} since the start
            </Figure>
            <Figure label="Points refused" value={count(report.refused)}>
              since the start
            </Figure>
            <Figure label="Storage" value={report.storageBytes === null ? "HBase" : bytes(report.storageBytes)}>
              {report.storageBytes === null ? "whose own pages give its size" : "on disk, in the embedded store"}
            </Figure>
            <Figure label="Up for" value={duration(report.uptimeMs)}>
              Tidemark {report.version}
            </Figure>
          </dl>
          <section class="card listing ingest">
            <header>
              <h2>Points a second</h2>
              <p class="hint key">
                {scene.lines.map(({ label, color }) => (
                  <span key={label}>
                    <i class="swatch" style={{ background: color }} /> {label}
                  </span>
                ))}
              </p>
            </header>
            <Chart scene={scene} label="Graph of the points received each second" />
          </section>
          <Listing
            title="Refused points"
            columns={["Time", "From", "Reason"]}
            rows={report.refusals.map((refusal) => [
              time(refusal.timeMs),
              <samp>{refusal.sender}</samp>,
              <>
                {refusal.reason}
                <code>{refusal.point}</code>
              </>,
            ])}
            empty="No point has been refused."
          />
          <Queries title="Running queries" records={report.running} empty="No query is running." />
          <Queries title="Slow and stopped queries" records={report.slow} empty="No query has been slow." />
        </>
      )}
    </div>
  );
}
