// One query's controls and its text. The text is the state: a control edits it, and shows what it says.
import { messageOf } from "../api.ts";
import { ErrorText, Field, Select } from "../widgets/controls.tsx";
import { IconButton } from "../widgets/icon.tsx";
import { matching, TextInput } from "../widgets/text-input.tsx";
import { Filters } from "./filters.tsx";
import { parseQuery, printQuery, type Query, reducerOf } from "./query.ts";
import type { Outcome } from "./results.ts";
import { queryLetter } from "./series.ts";
import { suggestMetrics } from "./suggest.ts";
import type { QueryText } from "./view.ts";

const PERCENTILES = ["p50", "p75", "p90", "p95", "p99", "p999"];
const REDUCERS = ["avg", "sum", "min", "max", "count", "first", "last", "median", "dev", ...PERCENTILES];
const AGGREGATORS = [
  "sum",
  "avg",
  "min",
  "max",
  "count",
  "none",
  "zimsum",
  "mimmin",
  "mimmax",
  "median",
  "dev",
  ...PERCENTILES,
];
const INTERVALS = ["auto", "raw", "10s", "1m", "5m", "15m", "1h", "6h", "1d", "1dc"];
const INTERVAL_HINTS = new Map([
  ["auto", "follows the chart's width"],
  ["raw", "every point"],
  ["1dc", "calendar days"],
]);
const FILLS = ["none", "null", "nan", "zero"];
const RATES: [string, string][] = [
  ["", "off"],
  ["rate", "per second"],
  ["rate{dropcounter}", "counter"],
  ["rate{counter}", "wrapping counter"],
];

/** A control's name, or the position of a filter. */
type Culprit = "metric" | "aggregator" | "downsample" | "rate" | "text" | number;

/** Which control an error of the server's is about. */
function culpritOf(error: string, query: Query): Culprit {
  const [, kind, name = ""] = /^No such name for '(\w+)': '(.*)'/.exec(error) ?? [];
  if (kind === "metrics") return "metric";
  const filter = query.filters.findIndex(({ key, value }) => {
    if (kind) return kind === "tagk" ? key === name : value.split("|").includes(name);
    return /filter|regex|wildcard/i.test(error) && error.includes(value);
  });
  if (filter >= 0) return filter;
  if (/downsampl|interval|duration|fill/i.test(error)) return "downsample";
  if (/aggregat/i.test(error)) return "aggregator";
  return /\brate\b|counter/i.test(error) ? "rate" : "text";
}

function read(text: string): { query?: Query; unreadable?: string } {
  try {
    return { query: parseQuery(text) };
  } catch (error) {
    return { unreadable: messageOf(error) };
  }
}

interface Props {
  position: number;
  query: QueryText;
  outcome?: Outcome;
  onChange: (changes: Partial<QueryText>) => void;
  onRemove: () => void;
}

export function QueryEditor({ position, query: { text, right }, outcome, onChange, onRemove }: Props) {
  const letter = queryLetter(position);
  const { query, unreadable } = read(text);
  const current = outcome?.text === text ? outcome : undefined;
  const error = unreadable ?? current?.error;
  const culprit = error && query ? culpritOf(error, query) : "text";
  const errorOf = (control: Culprit) => (control === culprit ? error : undefined);
  const edit = (changes: Partial<Query>) => query && onChange({ text: printQuery({ ...query, ...changes }) });

  return (
    <fieldset class="query" aria-label={`Query ${letter}`}>
      <span class="letter" aria-hidden="true">
        {letter}
      </span>
      {query && (
        <div class="controls">
          <Field label="Metric" kind="metric" error={errorOf("metric")}>
            <TextInput
              label="Metric"
              value={query.metric}
              placeholder="Search metrics"
              invalid={!!errorOf("metric")}
              focused={position > 0 && query.metric === ""}
              suggest={suggestMetrics}
              onCommit={(metric) => edit({ metric })}
            />
          </Field>
          <Field label="Aggregator" error={errorOf("aggregator")}>
            <Select
              label="Aggregator"
              value={query.aggregator}
              options={AGGREGATORS}
              invalid={!!errorOf("aggregator")}
              onChange={(aggregator) => edit({ aggregator })}
            />
          </Field>
          <Field label="Downsample" kind="downsample" error={errorOf("downsample")}>
            <TextInput
              label="Downsampling interval"
              value={query.interval === "auto" ? "" : query.interval}
              placeholder={
                outcome?.resolved && query.interval === "auto" ? `auto (${outcome.resolved.interval})` : "auto"
              }
              invalid={!!errorOf("downsample")}
              suggest={(typed) =>
                matching(INTERVALS, typed).map((value) => ({ value, detail: INTERVAL_HINTS.get(value) }))
              }
              onCommit={(interval) => edit({ interval: interval || "auto" })}
            />
            {query.interval !== "raw" && (
              <Select
                label="Downsampling function"
                value={reducerOf(query)}
                options={REDUCERS}
                onChange={(reducer) => edit({ reducer })}
              />
            )}
          </Field>
          {query.interval !== "raw" && (
            <Field label="Fill">
              <Select label="Fill" value={query.fill} options={FILLS} onChange={(fill) => edit({ fill })} />
            </Field>
          )}
          <Field label="Rate" error={errorOf("rate")}>
            <Select
              label="Rate"
              value={query.rate}
              options={RATES}
              invalid={!!errorOf("rate")}
              onChange={(rate) => edit({ rate })}
            />
          </Field>
          <Field label="Axis">
            <Select
              label="Axis"
              value={right ? "right" : "left"}
              options={["left", "right"]}
              onChange={(side) => onChange({ right: side === "right" })}
            />
          </Field>
        </div>
      )}
      <div class="details">
        {query?.metric && <Filters query={query} results={current?.results ?? []} errorOf={errorOf} onChange={edit} />}
        {query?.metric !== "" && (
          <div class="query-text">
            <div class="joined">
              <span aria-hidden="true">m=</span>
              <TextInput
                label="Query text"
                value={text}
                invalid={!!errorOf("text")}
                onCommit={(typed) => onChange({ text: typed.replace(/^m=/, "") || "sum:" })}
              />
            </div>
            <ErrorText message={errorOf("text")} />
          </div>
        )}
      </div>
      <IconButton icon="close" label={`Remove query ${letter}`} onClick={onRemove} />
    </fieldset>
  );
}
