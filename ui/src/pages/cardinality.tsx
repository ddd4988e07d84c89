// Where the series come from: by metric, by tag key, and lately.
import { apiPath, type MetricTags, useApi } from "../api.ts";
import { suggestMetrics } from "../explore/suggest.ts";
import { graphLink } from "../explore/view.ts";
import { count, counted, short } from "../format.ts";
import { decodeParameters, encodeParameters, useTitle } from "../location.ts";
import { ErrorText, Select } from "../widgets/controls.tsx";
import { TextInput } from "../widgets/text-input.tsx";
import { Bar, Figure, Gauge, Listing } from "./parts.tsx";

interface Census {
  complete: boolean;
  metrics: number;
  series: number;
  byMetric: { metric: string; series: number }[];
  byTagKey: { key: string; values: number; series: number }[];
  uids: { kind: string; used: number; capacity: number }[];
}

interface Growth {
  complete: boolean;
  byMetric: { metric: string; active: number; added: number; ended: number }[];
}

const ROWS = 100;
const UID_LABELS: Record<string, string> = { metrics: "Metric UIDs", tagk: "Tag key UIDs", tagv: "Tag value UIDs" };
const WINDOWS: [string, string][] = [
  ["10m", "last 10 minutes"],
  ["1h", "last hour"],
  ["6h", "last 6 hours"],
  ["1d", "last day"],
];

function link(parameters: Record<string, string>): string {
  return `#/cardinality?${encodeParameters(Object.entries(parameters))}`;
}

function metricLink(metric: string) {
  return <a href={link({ metric })}>{metric}</a>;
}

export function Cardinality({ parameters }: { parameters: string }) {
  const decoded = decodeParameters(parameters);
  const metric = decoded.get("metric") ?? "";
  useTitle(metric ? `Cardinality of ${metric}` : "Cardinality");
  return (
    <div class="page">
      <header>
        <h1>
          {metric ? (
            <>
              <a href="#/cardinality">Cardinality</a> / {metric}
            </>
          ) : (
            "Cardinality"
          )}
        </h1>
        <TextInput
          label="Look into a metric"
          value=""
          placeholder="Look into a metric"
          suggest={suggestMetrics}
          onCommit={(metric) => location.assign(link({ metric }))}
        />
      </header>
      {metric ? <OneMetric key={metric} metric={metric} /> : <AllMetrics window={decoded.get("window") ?? "1h"} />}
    </div>
  );
}

function AllMetrics({ window }: { window: string }) {
  const { data: census, error } = useApi<Census>(apiPath("cardinality", ["limit", ROWS]));
  if (!census) return error ? <ErrorText message={error} /> : <p class="notice">Counting…</p>;
  const { byMetric, byTagKey } = census;
  return (
    <>
      <dl class="figures">
        <Figure label="Series" value={count(census.series)}>
          in {counted(census.metrics, "metric")}
          {census.complete ? "" : ", which is all that there was time to count"}
        </Figure>
        {census.uids.map(({ kind, used, capacity }) => (
          <Figure key={kind} label={UID_LABELS[kind] ?? kind} value={count(used)}>
            {used > 0 && used / capacity < 1e-4 ? "under 0.01" : short((100 * used) / capacity, 3)}% of{" "}
            {short(capacity, 3)}
            <Gauge share={used / capacity} alarming={used > capacity * 0.8} />
          </Figure>
        ))}
      </dl>
      <div class="columns">
        <Listing
          title="Series by metric"
          columns={["Metric", "#Series"]}
          rows={byMetric.map(({ metric, series }) => [
            metricLink(metric),
            <Bar value={series} of={byMetric[0]?.series ?? 1} />,
          ])}
          empty="There are no series yet."
        />
        <div class="page">
          <Growing window={window} />
          <Listing
            title="Values by tag key"
            columns={["Tag key", "#Series", "#Values"]}
            rows={byTagKey.map(({ key, values, series }) => [
              key,
              count(series),
              <Bar value={values} of={byTagKey[0]?.values ?? 1} />,
            ])}
            empty="There are no tags yet."
          />
        </div>
      </div>
    </>
  );
}

function Growing({ window }: { window: string }) {
  const { data, error } = useApi<Growth>(apiPath("cardinality/growth", ["window", window], ["limit", ROWS]));
  const rows = data?.byMetric.map(({ metric, active, added, ended }) => [
    metricLink(metric),
    count(active),
    count(ended),
    <b class="rising">+{count(added)}</b>,
  ]);
  return (
    <Listing
      title="Growing"
      columns={["Metric", "#Active", "#Ended", "#New"]}
      rows={error ? [] : rows}
      empty={error ?? "No metric has gained a series."}
      aside={
        <>
          {data?.complete === false && <span class="hint">Not every metric was counted in time.</span>}
          <Select
            label="Period"
            value={window}
            options={WINDOWS}
            onChange={(window) => location.assign(link({ window }))}
          />
        </>
      }
    />
  );
}

function OneMetric({ metric }: { metric: string }) {
  const { data, error } = useApi<MetricTags>(apiPath("cardinality/tags", ["m", metric], ["limit", ROWS]));
  if (!data) return error ? <ErrorText message={error} /> : <p class="notice">Counting…</p>;
  const [widest] = data.tags;
  return (
    <>
      <dl class="figures">
        <Figure label="Series" value={count(data.series)}>
          <a href={graphLink(`sum:${metric}`)}>Graph their sum</a>
        </Figure>
        <Figure label="Tag keys" value={count(data.tags.length)} />
        {widest && (
          <Figure label="Key with the most values" value={widest.key}>
            {counted(widest.values, "value")}
          </Figure>
        )}
      </dl>
      <div class="masonry">
        {data.tags.map(({ key, values, top }) => (
          <Listing
            key={key}
            title={key}
            columns={["Value", "#Series"]}
            rows={top.map(({ value, series }) => [
              <a href={graphLink(`sum:${metric}{}{${key}=${value}}`)}>{value}</a>,
              <Bar value={series} of={top[0]?.series ?? 1} />,
            ])}
            empty=""
            aside={<span class="hint">{counted(values, "value")}</span>}
          />
        ))}
      </div>
    </>
  );
}
