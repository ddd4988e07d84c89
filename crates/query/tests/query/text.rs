//! Runs every file in `cases`. `cases/README.md` describes them.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use futures::TryStreamExt;
use serde_json::Value;
use tidemark_model::{Annotation, Bucket, Histogram, Kind, Point, Result, RollupConfig, Store, Timestamp};
use tidemark_query::{Body, Engine, ExpressionQuery, FunctionQuery, Options, Query, Rollups};
use tidemark_testkit::{MemoryStore, point, put, put_histogram, series_key};

use crate::{SHAPES, T};

const ROLLUPS: &str = r#"{"aggregationIds": {"sum": 0, "count": 1, "min": 2, "max": 3}, "intervals": [
    {"table": "t", "preAggregationTable": "tp", "interval": "1m", "rowSpan": "1h", "defaultInterval": true},
    {"table": "h", "preAggregationTable": "hp", "interval": "1h", "rowSpan": "1d", "delaySla": "1d"},
    {"table": "d", "preAggregationTable": "dp", "interval": "1d", "rowSpan": "1n"}]}"#;

#[tokio::test]
async fn every_case_has_its_answer() {
    let (mut failures, mut requests) = (String::new(), 0);
    for entry in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/query/cases")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "txt") {
            requests += run_file(&path, &mut failures).await;
        }
    }
    assert!(failures.is_empty() && requests > 0, "\n{failures}");
}

/// Runs a file once in each shape, up to the first shape in which something fails, and counts the requests.
async fn run_file(path: &Path, failures: &mut String) -> usize {
    let (text, mut requests) = (std::fs::read_to_string(path).unwrap(), 0);
    let known_failures = failures.len();
    for (layout, summaries) in SHAPES {
        let fresh = || Script { store: MemoryStore::new().view(layout, summaries), options: options() };
        let mut script = fresh();
        let mut lines =
            text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#')).peekable();
        while let Some((line, number)) = lines.next() {
            let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
            let answer = std::iter::from_fn(|| lines.next_if(|(line, _)| line.starts_with(' ')));
            let expected: Vec<&str> = answer.map(|(line, _)| line.trim()).collect();
            match command {
                "clear" => script = fresh(),
                "get" | "post" | "delete" | "exp" | "gexp" => {
                    requests += 1;
                    let got = script.ask(command, &with_times(rest)).await;
                    if let Some(got) = mismatch(got, &expected) {
                        let (file, expected) = (path.file_name().unwrap().display(), expected.join("\n    "));
                        writeln!(
                            failures,
                            "{file}:{number} ({layout:?}): {line}\n  expected:\n    {expected}\n  got:\n    {got}"
                        )
                        .unwrap();
                    }
                }
                _ => script.set_up(command, rest).await,
            }
        }
        if failures.len() > known_failures {
            break;
        }
    }
    requests
}

fn options() -> Options {
    Options { timezone: jiff::tz::TimeZone::UTC, ..Options::default() }
}

struct Script {
    store: MemoryStore,
    options: Options,
}

impl Script {
    async fn set_up(&mut self, command: &str, rest: &str) {
        let (words, data) = rest.split_once(" | ").unwrap_or((rest, ""));
        let points = || -> Vec<Point> {
            let pairs = data.split_whitespace().map(|pair| pair.split_once(':').unwrap());
            pairs.map(|(offset, value)| point(time(offset).as_written(), value)).collect()
        };
        match (command, words) {
            ("set", "allow_delete") => self.options.allow_delete = true,
            ("set", "skip_unresolved_tagvs") => self.options.skip_unknown_values = true,
            ("set", "rollups" | "split_rollups") => {
                let (config, split_queries) = (RollupConfig::parse(ROLLUPS).unwrap(), words == "split_rollups");
                let (tag_key, raw_tag_value) = ("_aggregate".into(), "RAW".into());
                self.options.rollups = Some(Rollups { config, tag_key, raw_tag_value, split_queries });
            }
            ("series", _) => drop(put(&self.store, Kind::Number, words, &points()).await),
            ("pre-aggregate", _) => drop(put(&self.store, Kind::PreAggregate, words, &points()).await),
            ("rollup", _) => {
                let (config, (spec, series)) = (RollupConfig::parse(ROLLUPS).unwrap(), words.split_once(' ').unwrap());
                let (interval, function) = spec.split_once('-').unwrap();
                let aggregator = config.aggregator_id(function).unwrap();
                let kind = config.interval_named(interval).unwrap().kind(aggregator, series.contains("_aggregate"));
                put(&self.store, kind, series, &points()).await;
            }
            ("histogram", _) => {
                let (offset, counts) = data.split_once(' ').unwrap();
                put_histogram(&self.store, words, time(offset), histogram(counts)).await;
            }
            ("annotation", _) => {
                let (offset, description) = data.split_once(' ').unwrap();
                let series = if words == "global" { None } else { Some(series_key(&self.store, words).await) };
                let (start, description) = (time(offset), description.to_owned());
                let annotation =
                    Annotation { series, start, end_time: 0, description, notes: String::new(), custom: None };
                self.store.put_annotations(&[annotation]).await.unwrap();
            }
            _ => panic!("unknown line: {command} {rest}"),
        }
    }

    /// The JSON of the reply.
    async fn ask(&self, command: &str, text: &str) -> Result<String> {
        let engine = Engine::new(Arc::new(self.store.clone()), self.options.clone());
        let range = [("start", T), ("end", T + 3599)].map(|(name, seconds)| (name, seconds.to_string()));
        let given = text.split('&').map(|param| param.split_once('=').unwrap_or((param, "")));
        let params = range.iter().map(|(name, seconds)| (*name, seconds.as_str())).chain(given);
        let body = match command {
            "exp" => engine.evaluate(&ExpressionQuery::from_json(text.as_bytes())?).await?,
            "gexp" => {
                let request = FunctionQuery::from_params(params)?;
                engine.call(&request).await?.into_body(&request.query)
            }
            _ => {
                let mut query =
                    if command == "post" { Query::from_json(text.as_bytes()) } else { Query::from_params(params) }?;
                query.delete |= command == "delete";
                engine.run(&query).await?.into_body(&query)
            }
        };
        Ok(String::from_utf8(bytes(body).await).unwrap())
    }
}

pub async fn bytes(body: Body) -> Vec<u8> {
    match body {
        Body::Whole(bytes) => bytes,
        Body::Pieces(pieces) => pieces.try_concat().await.unwrap(),
    }
}

/// The time that is some seconds after `T`. With decimals, it is written in milliseconds.
fn time(offset: &str) -> Timestamp {
    let ms = T * 1000 + (offset.parse::<f64>().unwrap() * 1000.0).round() as i64;
    Timestamp::from_stored(ms, offset.contains('.'))
}

/// Replaces `T` and `T+60` with the times that they stand for.
fn with_times(text: &str) -> String {
    let (mut replaced, mut end) = (String::new(), 0);
    for found in tidemark_model::java::regex(r"\bT([+-][0-9.]+)?\b").unwrap().find_iter(text) {
        let found = found.unwrap();
        let offset = if found.as_str() == "T" { "0" } else { &found.as_str()[1..] };
        write!(replaced, "{}{}", &text[end..found.start()], time(offset).as_written()).unwrap();
        end = found.end();
    }
    replaced + &text[end..]
}

fn histogram(counts: &str) -> Histogram {
    let mut histogram = Histogram::default();
    for (bounds, count) in counts.split(' ').map(|bucket| bucket.split_once('=').unwrap()) {
        let count = count.parse().unwrap();
        match bounds.split_once(',') {
            Some((low, high)) => {
                histogram.buckets.push(Bucket { low: low.parse().unwrap(), high: high.parse().unwrap(), count })
            }
            None if bounds == "under" => histogram.underflow = count,
            None => histogram.overflow = count,
        }
    }
    histogram
}

/// What came, if it is not what was expected.
fn mismatch(got: Result<String>, expected: &[&str]) -> Option<String> {
    let only = |prefix| if let [line] = expected { line.strip_prefix(prefix) } else { None };
    match got {
        Err(error) => {
            only("error ").is_none_or(|words| !error.to_string().contains(words)).then(|| format!("error {error}"))
        }
        Ok(json) if let Some(part) = only("has ") => (!json.contains(&with_times(part))).then_some(json),
        Ok(json) => Some(lines(&serde_json::from_str(&json).unwrap()))
            .filter(|lines| lines != expected)
            .map(|lines| lines.join("\n    ")),
    }
}

/// A reply in the short form of the files.
fn lines(reply: &Value) -> Vec<String> {
    let items = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let offset = |time: i64| (if time > u32::MAX.into() { time - T * 1000 } else { (time - T) * 1000 }) as f64 / 1000.0;
    let labels = |tags: &Value, keys: &Value| {
        let tags: Vec<_> =
            tags.as_object().unwrap().iter().map(|(key, value)| format!("{key}={}", text(value))).collect();
        let keys: Vec<_> = items(keys).iter().map(text).collect();
        format!("{{{}}}[{}]", tags.join(","), keys.join(",")).replace("{}", "").replace("[]", "")
    };
    let mut lines = Vec::new();
    for result in items(reply) {
        let dps = result["dps"].as_object().unwrap().iter();
        let points: String =
            dps.map(|(time, value)| format!(" {}:{}", offset(time.parse().unwrap()), text(value))).collect();
        lines.push(text(&result["metric"]) + &labels(&result["tags"], &result["aggregateTags"]) + &points);
    }
    for output in items(&reply["outputs"]) {
        for (column, meta) in items(&output["meta"]).iter().enumerate().skip(1) {
            let point = |row: &Value| format!(" {}:{}", offset(row[0].as_i64().unwrap()), text(&row[column]));
            let points: String = items(&output["dps"]).iter().map(point).collect();
            lines.push(text(&output["id"]) + &labels(&meta["commonTags"], &meta["aggregatedTags"]) + &points);
        }
    }
    lines
}
