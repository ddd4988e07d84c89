//! Seeded data. Each metric has one trait, so that a test knows which differences its queries may show.

use fastrand::Rng;
use serde_json::{Value, json};

/// Three hours before clocks went forward in New York, on 10 March 2024.
pub const START: i64 = 1_710_043_200;
pub const LENGTH: i64 = 6 * 3600;
pub const DAY: i64 = 86_400;

pub const HOSTS: [&str; 6] = ["web01", "web02", "WEB10", "db01", "db02", "cache-1"];
pub const DCS: [&str; 3] = ["nyc", "ams", "sin"];

fn point(metric: &str, host: usize, time: i64, value: impl Into<Value>) -> Value {
    json!({"metric": metric, "timestamp": time, "value": value.into(), "tags": {"host": HOSTS[host], "dc": DCS[host % 3]}})
}

fn gauge(random: &mut Rng) -> f64 {
    random.i64(-20_000..100_000) as f64 / 1000.0
}

/// Times in a range, with random steps.
fn times(random: &mut Rng, range: std::ops::Range<i64>, steps: std::ops::Range<i64>) -> Vec<i64> {
    std::iter::successors(Some(range.start), |time| Some(time + random.i64(steps.clone())))
        .take_while(|time| *time < range.end)
        .collect()
}

pub fn points(random: &mut Rng) -> Vec<Value> {
    let (whole, mut points) = (START..START + LENGTH, Vec::new());
    for host in 0..HOSTS.len() {
        // More series than the engine adds up one by one, on one clock or on many.
        for core in 0..4 {
            let (begin, end) = (START + random.i64(0..600), START + LENGTH - random.i64(0..600));
            let aligned = whole.clone().step_by(240).map(|time| ("aligned", time));
            for (metric, time) in
                aligned.chain(times(random, begin..end, 200..700).into_iter().map(|time| ("many", time)))
            {
                let mut point = point(metric, host, time, gauge(random));
                point["tags"]["core"] = core.to_string().into();
                points.push(point);
            }
        }

        let lifetime = START + random.i64(0..5000)..START + LENGTH - random.i64(0..5000);
        for time in times(random, lifetime.clone(), 1..500) {
            points.push(point("uneven", host, time, gauge(random)));
        }
        for time in times(random, lifetime.clone(), 30..600) {
            points.push(point("integers", host, time, random.i64(-50..1000)));
        }
        for time in times(random, lifetime, 100..900) {
            let mut point = point("ragged", host, time, gauge(random));
            if host % 2 == 0 {
                point["tags"]["disk"] = if host == 0 { "sda" } else { "sdb" }.into();
            }
            points.push(point);
        }
        let mut count = 0;
        for time in whole.clone().step_by(120) {
            count = if random.u8(..25) == 0 { random.i64(0..100) } else { count + random.i64(0..3000) };
            points.push(point("counter", host, time, count));
        }
        for time in times(random, START * 1000..(START + LENGTH) * 1000, 1..400_000) {
            points.push(point("millis", host, time, gauge(random)));
        }
        for time in times(random, START - 200 * DAY..START + 100 * DAY, 3600..2 * DAY).into_iter().filter(|_| host < 3)
        {
            points.push(point("year", host, time, gauge(random)));
        }
    }
    points
}

pub fn histograms(random: &mut Rng) -> Vec<Value> {
    let mut histograms = Vec::new();
    for (host, time) in
        (0..HOSTS.len()).flat_map(|host| (START..START + LENGTH).step_by(300).map(move |time| (host, time)))
    {
        let mut histogram = point("latency", host, time + host as i64 / 4, Value::Null);
        histogram.as_object_mut().expect("an object").remove("value");
        histogram["buckets"] =
            ["0,0.1", "0.1,5", "5,250.5", "250.5,2e7"].map(|bounds| (bounds, random.u32(..300))).into_iter().collect();
        (histogram["underflow"], histogram["overflow"]) = (random.u8(..3).into(), random.u8(..3).into());
        histograms.extend((random.u8(..10) > 0).then_some(histogram));
    }
    histograms
}

/// Half belong to a series, and half are global.
pub fn annotations(random: &mut Rng, tsuids: &[String]) -> Vec<Value> {
    let annotation = |number: i64| {
        let start = START + 1801 + number * 1500;
        let tsuid = if number % 2 == 0 { random.choice(tsuids).expect("a series") } else { "" };
        let end = if random.bool() { start + random.i64(1..4000) } else { 0 };
        json!({"startTime": start, "endTime": end, "tsuid": tsuid, "description": format!("event \"{number}\""),
               "custom": random.bool().then(|| json!({"owner": "ops"}))})
    };
    (0..12).map(annotation).collect()
}

/// Raw points and rollups over ten days. `hourly` has no daily rollups, and `raw` has none at all.
pub fn rollups(random: &mut Rng) -> (Vec<Value>, Vec<Value>) {
    let (first, mut points, mut rollups) = (START / DAY * DAY, Vec::new(), Vec::new());
    for host in 0..3 {
        for time in times(random, first..first + 10 * DAY, 600..9000) {
            points.extend(["raw", "hourly", "daily"].map(|metric| point(metric, host, time, gauge(random))));
        }
        for (metric, interval, step) in [("hourly", "1h", 3600), ("daily", "1h", 3600), ("daily", "1d", DAY)] {
            for time in (first..first + 10 * DAY).step_by(step as usize) {
                let is_missing = random.u8(..8) == 0;
                for function in ["sum", "count", "min", "max"].into_iter().filter(|_| !is_missing) {
                    let value = if function == "count" { json!(random.u8(1..60)) } else { json!(gauge(random)) };
                    let mut rollup = point(metric, host, time, value);
                    (rollup["interval"], rollup["aggregator"]) = (interval.into(), function.into());
                    rollups.push(rollup.clone());
                    if host == 0 {
                        rollup["groupByAggregator"] = "sum".into();
                        rollups.push(rollup);
                    }
                }
            }
        }
    }
    (points, rollups)
}
