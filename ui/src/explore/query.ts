// One query, and its text form: OpenTSDB's `m=`, in which no downsampling means one that follows the chart's width.

export interface Filter {
  key: string;
  /** A filter type such as `regexp`, or "" for the short form: `web01|web02`, `web*`. */
  type: string;
  value: string;
  /** Whether each value gets a line of its own. */
  group: boolean;
}

export interface Query {
  aggregator: string;
  /** `auto`, `raw`, or an interval such as `5m`. */
  interval: string;
  /** The downsampling function, or "" for the usual one. */
  reducer: string;
  fill: string;
  /** "" for none, or the modifier as written, such as `rate{counter}`. */
  rate: string;
  /** Modifiers that have no control, such as `explicit_tags`. */
  others: string[];
  metric: string;
  filters: Filter[];
}

/** Splits at the separators that no brackets enclose. */
function splitOutside(text: string, separator: string): string[] {
  const parts: string[] = [];
  let [start, depth] = [0, 0];
  for (let position = 0; position < text.length; position++) {
    const letter = text.charAt(position);
    if (letter === "\\") position++;
    else if ("({".includes(letter)) depth++;
    else if (")}".includes(letter)) depth--;
    else if (letter === separator && depth === 0) {
      parts.push(text.slice(start, position));
      start = position + 1;
    }
  }
  return [...parts, text.slice(start)];
}

function parseFilter(text: string, group: boolean): Filter {
  const [, key, expression] = /^([^=]+)=(.+)$/.exec(text.trim()) ?? [];
  if (!key || !expression) throw new Error(`Write the filter “${text}” as key=value.`);
  const [, type = "", value = expression] = /^(\w+)\((.*)\)$/.exec(expression) ?? [];
  return { key, type, value, group };
}

/** Throws if the text does not have a query's shape. Whether its names exist is for the server to say. */
export function parseQuery(text: string): Query {
  const [aggregator = "", ...modifiers] = splitOutside(text, ":");
  const series = modifiers.pop();
  if (series === undefined) throw new Error("Write a query as aggregator:metric{key=value}.");
  const [, metric, grouping = "", plain = ""] = /^([^{}]*)(?:\{(.*?)\}(?:\{(.*)\})?)?$/.exec(series) ?? [];
  if (metric === undefined) throw new Error("The braces after the metric do not match.");
  const filters = (list: string, group: boolean) =>
    list === "" ? [] : splitOutside(list, ",").map((filter) => parseFilter(filter, group));

  const query: Query = {
    aggregator,
    interval: "auto",
    reducer: "",
    fill: "none",
    rate: "",
    others: [],
    metric,
    filters: [...filters(grouping, true), ...filters(plain, false)],
  };
  for (const modifier of modifiers) {
    if (/^(\d|auto(-|$)|raw$)/.test(modifier)) {
      const [interval = "", reducer = "", ...fill] = modifier.split("-");
      // OpenTSDB's page once wrote `lerp` for no fill.
      Object.assign(query, { interval, reducer, fill: fill.join("-").replace(/^(lerp)?$/, "none") });
    } else if (modifier.startsWith("rate")) query.rate = modifier;
    else query.others.push(modifier);
  }
  return query;
}

/** A counter's first value in each bucket gives its true rate; an average would dip in the unfinished last one. */
export function reducerOf(query: Query): string {
  return query.reducer || (query.rate && query.interval === "auto" ? "first" : "avg");
}

export function printSeries(metric: string, filters: Filter[]): string {
  const list = (group: boolean) =>
    filters
      .filter((filter) => filter.group === group)
      .map(({ key, type, value }) => `${key}=${type ? `${type}(${value})` : value}`)
      .join(",");
  const [grouping, plain] = [list(true), list(false)];
  return metric + (grouping || plain ? `{${grouping}}` : "") + (plain ? `{${plain}}` : "");
}

function printDownsampling(query: Query): string {
  if (query.interval === "raw") return "raw";
  if (query.interval === "auto" && !query.reducer && query.fill === "none") return "";
  return `${query.interval}-${reducerOf(query)}${query.fill === "none" ? "" : `-${query.fill}`}`;
}

export function printQuery(query: Query): string {
  const modifiers = [printDownsampling(query), query.rate, ...query.others].filter(Boolean);
  return [query.aggregator, ...modifiers, printSeries(query.metric, query.filters)].join(":");
}

/** The query as the API is to run it, given the automatic interval. */
export function resolveQuery(query: Query, automatic: string): Query {
  if (query.interval !== "auto") return query;
  // A bucket shifts its point's time, which distorts a rate unless buckets are a whole number of samples long.
  const interval = query.rate && ["5s", "10s"].includes(automatic) ? "1s" : automatic;
  const readsHistograms = query.others.some((modifier) => /^(percentiles|show-histogram)/.test(modifier));
  return { ...query, interval, reducer: readsHistograms ? "sum" : reducerOf(query) };
}

export function printForApi(resolved: Query): string {
  return printQuery(
    resolved.interval === "raw" ? { ...resolved, interval: "auto", reducer: "", fill: "none" } : resolved,
  );
}

/** Gives each value of the key a line of its own, among the values that the query selects. */
export function splitBy(query: Query, key: string): Query {
  const filters = query.filters.map((filter) => (filter.key === key ? { ...filter, group: true } : filter));
  if (!filters.some((filter) => filter.key === key)) filters.push({ key, type: "", value: "*", group: true });
  return { ...query, filters };
}

/** Selects only the series with these tags. */
export function narrowTo(query: Query, tags: [string, string][]): Query {
  const exact = tags.map(([key, value]) => ({
    key,
    type: /[*(]/.test(value) ? "literal_or" : "",
    value,
    group: false,
  }));
  return { ...query, filters: [...query.filters.filter(({ key }) => !exact.some((tag) => tag.key === key)), ...exact] };
}
