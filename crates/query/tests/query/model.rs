//! The engine against a model that follows `docs/queries.md` word for word, on seeded data and requests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use tidemark_model::{Kind, Point, Timestamp, Value};
use tidemark_query::{Aggregator, Engine, Options, Query};
use tidemark_testkit::{MemoryStore, put};

use crate::text::bytes;
use crate::{SHAPES, T};

const HOUR_MS: i64 = 3_600_000;

type Points = BTreeMap<i64, f64>;

#[derive(Debug)]
struct Request {
    start_ms: i64,
    end_ms: i64,
    aggregator: &'static str,
    /// The interval in milliseconds, the function and the fill.
    downsample: Option<(i64, &'static str, Option<f64>)>,
    rate: Option<&'static str>,
    grouped: bool,
}

#[tokio::test]
async fn the_engine_agrees_with_a_plain_model() {
    let seeds = std::env::var("TIDEMARK_QUERY_SEEDS").map_or(40, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (mut random, store) = (Rng::with_seed(seed), MemoryStore::new());
        let all = write_series(&mut random, &store).await;
        let engine = |(layout, summaries)| {
            Engine::new(Arc::new(store.view(layout, summaries)), Options { threads: 2, ..Options::default() })
        };
        let engines = SHAPES.map(engine);
        for _ in 0..12 {
            let request = Request::random(&mut random);
            let (expected, query) = (request.model(&all), request.query());
            for (engine, shape) in engines.iter().zip(SHAPES) {
                let json = bytes(engine.run(&query).await.unwrap().into_body(&query)).await;
                check(&json, &expected, &format!("seed {seed}, {shape:?}, {request:?}"));
            }
        }
    }
}

/// Series in three groups, on shared or separate clocks, with gaps, over four hours.
async fn write_series(random: &mut Rng, store: &MemoryStore) -> Vec<Points> {
    let (count, step_ms) =
        random.choice([(1, 20_000), (4, 45_000), (7, 600_000), (24, 240_000), (70, 900_000)]).unwrap();
    let (jitter_ms, loss, types) =
        (random.choice([0, 0, step_ms / 2]).unwrap(), random.choice([0.0, 0.3]).unwrap(), random.u8(..3));
    let mut all = Vec::new();
    for number in 0..count {
        let steps = 4 * HOUR_MS / step_ms;
        let (first, last) = if random.u8(..4) == 0 { (random.i64(0..steps), random.i64(0..steps)) } else { (0, steps) };
        let mut points = Vec::new();
        for step in first.min(last)..=first.max(last) {
            let time = Timestamp::from_millis(T * 1000 + step * step_ms + random.i64(0..=jitter_ms)).unwrap();
            let integer = step + random.i64(-3..20);
            let is_integer = types == 0 || (types == 1 && random.bool());
            let value = if is_integer { Value::Integer(integer) } else { Value::Float(integer as f64 / 8.0) };
            points.extend((points.is_empty() || random.f64() >= loss).then_some(Point { time, value }));
        }
        put(store, Kind::Number, &format!("m host=h{number} dc=d{}", number % 3), &points).await;
        all.push(points.iter().map(|point| (point.time.ms(), point.value.to_f64())).collect());
    }
    all
}

impl Request {
    fn random(random: &mut Rng) -> Self {
        // Half are of the few that have kernels of their own. A product of many would overflow.
        let names = Aggregator::ALL.map(Aggregator::name).into_iter().filter(|name| *name != "mult");
        let names: Vec<_> = names.collect();
        let name = |random: &mut Rng| {
            let among = if random.bool() { 13 } else { names.len() };
            names[random.usize(..among)]
        };
        let start_ms = T * 1000 + random.i64(0..180) * 60_000 + random.choice([0, 1, 30_500]).unwrap();
        let function = Some(name(random)).filter(|&name| name != "none" && random.u8(..3) > 0);
        let interval_ms = random.choice([60_000, 420_000, 900_000, HOUR_MS, 5_400_000]).unwrap();
        let fill = random.choice([None, None, Some(0.0), Some(f64::NAN)]).unwrap();
        Self {
            start_ms,
            end_ms: start_ms + random.i64(1..150) * 60_000 - random.i64(0..2) * 1000,
            aggregator: name(random),
            downsample: function.map(|function| (interval_ms, function, fill)),
            rate: random.choice([None, None, None, Some(""), Some("{counter,500,2}"), Some("{dropcounter}")]).unwrap(),
            grouped: random.u8(..3) == 0,
        }
    }

    fn query(&self) -> Query {
        let mut text = format!("{}:", self.aggregator);
        if let Some((interval_ms, function, fill)) = self.downsample {
            let fill = fill.map_or("none", |value| if value.is_nan() { "nan" } else { "zero" });
            text += &format!("{interval_ms}ms-{function}-{fill}:");
        }
        text.extend(self.rate.map(|options| format!("rate{options}:")));
        text += if self.grouped { "m{dc=*}" } else { "m" };
        Query { ms_resolution: true, ..Query::new(self.start_ms).end(self.end_ms).with(text.parse().unwrap()) }
    }

    fn model(&self, all: &[Points]) -> Vec<Points> {
        let (first_ms, last_ms) = (self.start_ms / 1000 * 1000, self.end_ms / 1000 * 1000 + 1000);
        let step_ms = self.downsample.map_or(1000, |(interval_ms, ..)| interval_ms);
        let (first_ms, last_ms) = (first_ms - first_ms % step_ms, last_ms - last_ms % step_ms + step_ms);
        let window = first_ms / HOUR_MS * HOUR_MS..(last_ms + HOUR_MS - 1) / HOUR_MS * HOUR_MS;

        let mut groups: BTreeMap<usize, Vec<Points>> = BTreeMap::new();
        for (number, series) in all.iter().enumerate() {
            let mut points: Points = series.range(window.clone()).map(|(&time, &value)| (time, value)).collect();
            if points.is_empty() {
                continue;
            }
            if let Some((interval_ms, function, fill)) = self.downsample {
                let starts = (window.start + interval_ms - 1) / interval_ms * interval_ms..window.end;
                let bucket = |start: i64| {
                    let values: Vec<f64> = points.range(start..start + interval_ms).map(|(_, &value)| value).collect();
                    let value = if values.is_empty() { fill } else { Some(combine(function, &values)) };
                    value.filter(|_| fill.is_none() || start + interval_ms <= window.end).map(|value| (start, value))
                };
                points = starts.step_by(interval_ms as usize).filter_map(bucket).collect();
            }
            if let Some(options) = self.rate {
                points = rates(&points, options);
            }
            let group = if self.aggregator == "none" {
                number
            } else if self.grouped {
                number % 3
            } else {
                0
            };
            groups.entry(group).or_default().push(points);
        }
        groups.values().map(|group| self.aggregate(group)).collect()
    }

    fn aggregate(&self, group: &[Points]) -> Points {
        let times: BTreeSet<i64> =
            group.iter().flat_map(|series| series.range(self.start_ms..=self.end_ms)).map(|(&time, _)| time).collect();
        let value_at = |series: &Points, time: i64| {
            let ((&t0, &y0), (&t1, &y1)) = (series.range(..=time).next_back()?, series.range(time..).next()?);
            match self.aggregator {
                _ if t0 == time || self.rate.is_some() => Some(y0),
                "pfsum" | "count" => Some(y0),
                "zimsum" | "mimmin" | "mimmax" | "squareSum" | "first" | "last" => None,
                _ => Some(y0 + (time - t0) as f64 * (y1 - y0) / (t1 - t0) as f64),
            }
        };
        let at =
            |time| combine(self.aggregator, &Vec::from_iter(group.iter().filter_map(|series| value_at(series, time))));
        times.into_iter().map(|time| (time, at(time))).collect()
    }
}

fn rates(points: &Points, options: &str) -> Points {
    let rate = |((t0, v0), (t1, v1)): ((&i64, &f64), (&i64, &f64))| {
        let seconds = (t1 - t0) as f64 / 1000.0;
        let wrapped = (500.0 - v0 + v1) / seconds;
        match options {
            "{dropcounter}" if v1 < v0 => None,
            "{counter,500,2}" if v1 < v0 => Some((*t1, if wrapped > 2.0 { 0.0 } else { wrapped })),
            _ => Some((*t1, (v1 - v0) / seconds)),
        }
    };
    points.iter().zip(points.iter().skip(1)).filter_map(rate).collect()
}

fn combine(name: &str, all: &[f64]) -> f64 {
    let mut sorted: Vec<f64> = all.iter().copied().filter(|value| !value.is_nan()).collect();
    let (first, last, count, sum) =
        (sorted.first().copied(), all[all.len() - 1], sorted.len() as f64, sorted.iter().sum::<f64>());
    sorted.sort_by(f64::total_cmp);
    match name {
        "count" => count,
        "first" | "none" => all[0],
        "last" => last,
        _ if sorted.is_empty() => f64::NAN,
        "sum" | "zimsum" | "pfsum" => sum,
        "avg" => sum / count,
        "min" | "mimmin" => sorted[0],
        "max" | "mimmax" => sorted[sorted.len() - 1],
        "squareSum" => sorted.iter().map(|value| value * value).sum(),
        "diff" => last - first.unwrap(),
        "dev" => (sorted.iter().map(|value| (value - sum / count).powi(2)).sum::<f64>() / count).sqrt(),
        "median" => sorted[sorted.len() / 2],
        _ => {
            let digits = name.trim_start_matches(['e', 'p']).split('r').next().unwrap();
            let share = if digits == "999" { 99.9 } else { digits.parse().unwrap() } / 100.0;
            let rank = match name.split_once('r') {
                Some((_, "3")) => (count * share).round_ties_even(),
                Some(_) => 1.0 + share * (count - 1.0),
                None => share * (count + 1.0),
            };
            let at = |rank: f64| sorted[rank.clamp(1.0, count) as usize - 1];
            at(rank.floor()) + rank.fract() * (at(rank.floor() + 1.0) - at(rank.floor()))
        }
    }
}

fn check(json: &[u8], expected: &[Points], context: &str) {
    let results: Vec<serde_json::Value> = serde_json::from_slice(json).unwrap();
    assert_eq!(results.len(), expected.len(), "{context}");
    for (result, expected) in results.iter().zip(expected) {
        let points = result["dps"].as_object().unwrap();
        let times: Vec<i64> = points.keys().map(|time| time.parse().unwrap()).collect();
        assert_eq!(times, Vec::from_iter(expected.keys().copied()), "{context}");
        for (got, (time, &wanted)) in points.values().zip(expected) {
            let got = got.as_f64().unwrap_or(f64::NAN);
            let is_close = (got - wanted).abs() <= 1e-9 * (1.0 + wanted.abs()) || (got.is_nan() && wanted.is_nan());
            assert!(is_close, "{got} is not {wanted} at {time}: {context}");
        }
    }
}
