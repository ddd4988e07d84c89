//! The queries of a race, each in OpenTSDB's language and in its nearest PromQL.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::dataset::{Dataset, pairs};
use crate::http::{Client, Request};
use crate::report::grouped;

/// Raw aggregation costs series times distinct timestamps, which no side can afford beyond this.
const MAX_RAW_SERIES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    OpenTsdb,
    PromQl,
}

impl Dialect {
    pub fn ping(self) -> Request {
        Request::new(match self {
            Self::OpenTsdb => "/api/version",
            Self::PromQl => "/health",
        })
    }

    /// How many points of a metric a side holds in the data set's time.
    pub fn count_points(self, client: &Client, dataset: &Dataset, metric: &str) -> Result<u64> {
        let span = Span::of(dataset);
        let count = match self {
            Self::OpenTsdb => {
                let whole_days = Span { start: span.start / 86_400 * 86_400, ..span };
                let reply = client.json(&whole_days.opentsdb([format!("sum:1d-count-zero:{metric}")]))?;
                reply[0]["dps"].as_object().map(|days| days.values().filter_map(Value::as_f64).sum())
            }
            Self::PromQl => {
                let query = format!("sum(count_over_time({}[{}s]))", selector(metric, ""), span.secs());
                let reply = client.json(&span.instant(query))?;
                reply["data"]["result"][0]["value"][1].as_str().and_then(|count| count.parse::<f64>().ok())
            }
        };
        Ok(count.unwrap_or(0.0) as u64)
    }
}

pub struct Query {
    pub name: String,
    opentsdb: Request,
    promql: Option<Request>,
}

impl Query {
    pub fn request(&self, dialect: Dialect) -> Option<&Request> {
        match dialect {
            Dialect::OpenTsdb => Some(&self.opentsdb),
            Dialect::PromQl => self.promql.as_ref(),
        }
    }
}

/// How much an answer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub results: usize,
    pub points: usize,
}

impl Shape {
    pub fn of(reply: &Value) -> Result<Self> {
        let places = [reply, &reply["results"], &reply["data"], &reply["data"]["result"]];
        let results = places.into_iter().find_map(Value::as_array).context("the reply holds no list")?;
        let points = |result: &Value| {
            let opentsdb = result["dps"].as_object().map(serde_json::Map::len);
            opentsdb.or(result["values"].as_array().map(Vec::len)).unwrap_or(0)
        };
        Ok(Self { results: results.len(), points: results.iter().map(points).sum() })
    }

    /// The languages put the ends of a range in different buckets, so a series may differ by a point at each.
    pub fn agrees_with(self, other: Self) -> bool {
        self.results == other.results && self.points.abs_diff(other.points) <= 2 * self.results
    }

    pub fn is_empty(self) -> bool {
        self.results == 0
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} results with {} points", self.results, self.points)
    }
}

/// The data set's time, and the buckets that a dashboard would cut it into.
#[derive(Clone, Copy)]
struct Span {
    start: i64,
    end: i64,
    step: i64,
    interval: &'static str,
}

impl Span {
    fn of(dataset: &Dataset) -> Self {
        let (step, interval) = match (dataset.end_secs - dataset.start_secs) / 86_400 {
            0 => (60, "1m"),
            1..60 => (3600, "1h"),
            _ => (86_400, "1d"),
        };
        Self { start: dataset.start_secs / step * step, end: dataset.end_secs, step, interval }
    }

    fn secs(self) -> i64 {
        self.end - self.start + 1
    }

    fn opentsdb(self, queries: impl IntoIterator<Item = String>) -> Request {
        let request = Request::new("/api/query").with("start", self.start).with("end", self.end);
        queries.into_iter().fold(request, |request, query| request.with("m", query))
    }

    /// PromQL stamps a bucket with its end.
    fn range(self, query: String) -> Request {
        let request = Request::new("/api/v1/query_range").with("query", query).with("step", self.step);
        request.with("start", self.start + self.step).with("end", self.end + self.step - 1)
    }

    fn instant(self, query: String) -> Request {
        Request::new("/api/v1/query").with("query", query).with("time", self.end)
    }

    fn matching(self, path: String, selector: String) -> Request {
        Request::new(path).with("match[]", selector).with("start", self.start).with("end", self.end)
    }
}

fn selector(metric: &str, conditions: &str) -> String {
    format!(r#"{{__name__="{metric}",{conditions}}}"#)
}

/// Names in the data set for the queries to ask about.
struct Subjects<'a> {
    /// The tags of one series of the gauge.
    series: &'a str,
    /// The gauge's key with the most values, and its value in that series.
    host: (&'a str, &'a str),
    /// The gauge's key with the number of values nearest to five, and its value in that series.
    group: (&'a str, &'a str),
}

impl<'a> Subjects<'a> {
    fn of(dataset: &'a Dataset) -> Result<Self> {
        let all: BTreeSet<&str> = dataset.metrics[&dataset.gauge].series.iter().map(String::as_str).collect();
        let mut values = BTreeMap::<_, BTreeSet<_>>::new();
        for (key, value) in all.iter().flat_map(|tags| pairs(tags)) {
            values.entry(key).or_default().insert(value);
        }
        let series = all.first().context("the gauge has no series")?;
        let host = pairs(series).max_by_key(|(key, _)| values[key].len());
        let group = pairs(series).min_by_key(|(key, _)| values[key].len().abs_diff(5));
        host.zip(group).map(|(host, group)| Self { series, host, group }).context("the gauge has no tags")
    }
}

/// Every query that suits the data set.
pub fn all(dataset: &Dataset) -> Result<Vec<Query>> {
    let span = Span::of(dataset);
    let Span { interval, .. } = span;
    let Subjects { series, host: (host_key, host), group: (group_key, group) } = Subjects::of(dataset)?;
    let Dataset { gauge, counter, .. } = dataset;
    let series_count = dataset.metrics[gauge].series.len();
    let all = format!("{} series", grouped(series_count as u64));

    let exact = series.replace(' ', ",");
    let promql_exact: String = pairs(series).map(|(key, value)| format!(r#"{key}="{value}","#)).collect();
    let prefix: String = host.chars().take(host.chars().count().saturating_sub(2).max(1)).collect();
    let last_character = host.chars().next_back().unwrap_or_default();
    let has_host = |tags: &String| pairs(tags).any(|tag| tag == (host_key, host));
    let host_metrics = dataset.metrics.iter().filter(|(_, metric)| metric.series.iter().any(has_host));

    let averages = |conditions: &str| format!("avg_over_time({}[{interval}])", selector(gauge, conditions));
    let latest = |conditions: &str| format!("last_over_time({}[{}s])", selector(gauge, conditions), span.secs());
    let last =
        |tags: &str| Request::new("/api/query/last").with("timeseries", format!("{gauge}{tags}")).with("resolve", true);
    let pair = |name: &str, opentsdb, promql| Query { name: name.to_owned(), opentsdb, promql: Some(promql) };
    let graph =
        |name: &str, opentsdb: String, promql: String| pair(name, span.opentsdb([opentsdb]), span.range(promql));
    let sum = |name: &str, filters: &str, conditions: &str, by: &str| {
        graph(name, format!("sum:{interval}-avg:{gauge}{filters}"), format!("sum({}) by ({by})", averages(conditions)))
    };

    let mut queries = vec![
        pair(
            "one series, raw",
            span.opentsdb([format!("sum:{gauge}{{{exact}}}")]),
            span.instant(format!("{}[{}s]", selector(gauge, &promql_exact), span.secs())),
        ),
        graph(
            &format!("one series, {interval}-avg"),
            format!("sum:{interval}-avg:{gauge}{{{exact}}}"),
            averages(&promql_exact),
        ),
        sum("one host", &format!("{{{host_key}={host}}}"), &format!(r#"{host_key}="{host}""#), ""),
        pair(
            "one host, every metric",
            span.opentsdb(host_metrics.map(|(metric, _)| format!("sum:{interval}-avg:{metric}{{{host_key}={host}}}"))),
            span.range(format!(r#"sum(avg_over_time({{{host_key}="{host}"}}[{interval}])) by (__name__)"#)),
        ),
        sum(&format!("sum of {all}"), "", "", ""),
        graph(
            &format!("percentile of {all}"),
            format!("p95:{interval}-avg:{gauge}"),
            format!("quantile(0.95, {})", averages("")),
        ),
        graph(
            &format!("rate of {all}"),
            format!("sum:{interval}-max:rate{{counter}}:{counter}"),
            format!("sum(rate({}[{interval}]))", selector(counter, "")),
        ),
        sum("group by, small reply", &format!("{{{group_key}=*}}"), "", group_key),
        sum("group by, large reply", &format!("{{{host_key}=*}}"), "", host_key),
        sum(
            "regexp",
            &format!("{{}}{{{host_key}=regexp(^.*{last_character}$)}}"),
            &format!(r#"{host_key}=~".*{last_character}""#),
            "",
        ),
        sum(
            "wildcard",
            &format!("{{}}{{{host_key}=wildcard({prefix}*)}}"),
            &format!(r#"{host_key}=~"{prefix}.*""#),
            "",
        ),
        pair("last value of one series", last(&format!("{{{exact}}}")), span.instant(latest(&promql_exact))),
        pair(&format!("last value of {all}"), last(""), span.instant(latest(""))),
        pair(
            "suggest",
            Request::new("/api/suggest").with("type", "tagv").with("q", &prefix).with("max", 25),
            span.matching(format!("/api/v1/label/{host_key}/values"), format!(r#"{{{host_key}=~"{prefix}.*"}}"#))
                .with("limit", 25),
        ),
        pair(
            "lookup",
            Request::new("/api/search/lookup")
                .with("m", format!("{gauge}{{{group_key}={group}}}"))
                .with("limit", series_count),
            span.matching("/api/v1/series".to_owned(), selector(gauge, &format!(r#"{group_key}="{group}""#))),
        ),
    ];
    if series_count <= MAX_RAW_SERIES && !dataset.in_millis {
        let name = format!("interpolated raw sum of {all}");
        queries.push(Query { name, opentsdb: span.opentsdb([format!("sum:{gauge}")]), promql: None });
    }
    Ok(queries)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn answers_in_both_dialects_agree_only_if_they_hold_as_much() {
        let opentsdb = Shape::of(&json!([{"dps": {"1": 1, "2": 1, "3": 1, "4": 1}}])).unwrap();
        let promql = |points, results| {
            Shape::of(&json!({"data": {"result": vec![json!({"values": vec![0; points]}); results]}})).unwrap()
        };
        assert!(opentsdb.agrees_with(promql(5, 1)));
        assert!(!opentsdb.agrees_with(promql(1, 1)));
        assert!(!opentsdb.agrees_with(promql(2, 2)));
    }
}
