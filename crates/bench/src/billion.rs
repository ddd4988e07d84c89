//! How soon Tidemark answers once it is started on a very large store.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tidemark_fleet::{Fleet, GAUGE, Sample};

use crate::dataset::Dataset;
use crate::feed::Feed;
use crate::http::Request;
use crate::machine::{disk_bytes, evict_from_page_cache};
use crate::options::Options;
use crate::peers::Tidemark;
use crate::report::{Column, Figure, grouped};
use crate::server::Server;
use crate::timing;

const SERIES: u64 = 10_000;
const POINTS: u64 = 1_000_000_000;
/// Before the kill, one in this many points is sent on top and acknowledged, and then as many again are not.
const SEQUEL_SHARE: u64 = 100;

pub fn race(options: &Options, tidemark: &Tidemark, home: &Path, column: &mut Column<'_>) -> Result<()> {
    let (fleet, steps) = options.tidy_fleet(SERIES, POINTS);
    let outline = Dataset::outline(fleet.clone(), steps)?;
    column.table(&format!("{} points in {} series", grouped(outline.points), grouped(outline.series() as u64)));

    let server = Server::start(tidemark, home, &outline)?;
    let (mut feed, mut sums) = (Feed::new(&server, fleet.clone(), options.connections)?, MinuteSums::default());
    let ingest = timing::once(|| feed.send(steps, |sample| sums.add(sample)).and_then(|()| feed.sync()))?;
    let (peak_memory, data_dir) = (server.peak_memory_bytes()?, server.data_dir.clone());
    drop(feed);
    let stop = timing::once(|| server.stop())?;
    let bytes = disk_bytes(&data_dir);

    evict_from_page_cache(&data_dir)?;
    let (server, cold) = restart(tidemark, home, &outline, &sums)?;
    server.stop()?;
    let (server, warm) = restart(tidemark, home, &outline, &sums)?;
    let count = timing::once(|| server.check_stored(&outline, outline.points_by_metric()))?;
    column.record("points a second, generated as sent", Figure::Rate(outline.points as f64 / ingest.as_secs_f64()));
    column.record("peak memory during ingest", Figure::Memory(peak_memory));
    column.record("bytes a point on disk, as ingest left them", Figure::Ratio(bytes as f64 / outline.points as f64));
    column.record("a clean stop", Figure::Time(stop));
    column.record("first answer after a clean stop", Figure::Time(warm));
    column.record("the same, with no file in the page cache", Figure::Time(cold));
    column.record("counting every point", Figure::Time(count));

    let sequel_steps = steps.div_ceil(SEQUEL_SHARE);
    let sequel = Fleet { start_secs: outline.end_secs as u32, ..fleet.clone() };
    let mut feed = Feed::new(&server, sequel, options.connections)?;
    feed.send(sequel_steps, |sample| sums.add(sample))?;
    feed.sync()?;
    feed.send(sequel_steps, |_| {})?;
    drop(server);
    let acknowledged = Dataset::outline(fleet, steps + sequel_steps)?;
    let (server, killed) = restart(tidemark, home, &acknowledged, &sums)?;
    let peak_memory = server.peak_memory_bytes()?;
    for (metric, points) in acknowledged.points_by_metric() {
        let stored = server.count_points(&acknowledged, metric)?;
        ensure!(stored >= points, "after kill -9 it holds {stored} of the {points} acknowledged points of {metric}");
    }
    column.record("first answer after kill -9 during ingest", Figure::Time(killed));
    column.record("peak memory until then", Figure::Memory(peak_memory));
    Ok(())
}

/// Also gives the time from the start of the process to a right answer about all hosts' latest hour.
fn restart<'a>(
    tidemark: &'a Tidemark,
    home: &Path,
    outline: &Dataset,
    sums: &MinuteSums,
) -> Result<(Server<'a>, Duration)> {
    let end_secs = outline.end_secs / 60 * 60;
    let query = Request::new("/api/query").with("start", end_secs - 3600).with("end", end_secs - 1);
    let started = Instant::now();
    let server = Server::start(tidemark, home, outline)?;
    let reply = server.http.json(&query.with("m", format!("sum:1m-sum:{GAUGE}")))?;
    let time = started.elapsed();

    let answers = reply[0]["dps"].as_object().context("the first answer is empty")?;
    for (minute, &sent) in sums.0.range(end_secs - 3600..end_secs) {
        let answer = answers.get(&minute.to_string()).and_then(serde_json::Value::as_f64).unwrap_or(f64::NAN);
        ensure!((answer - sent).abs() <= sent * 1e-9, "the sum at {minute} is {answer}, but {sent} was sent");
    }
    Ok((server, time))
}

/// What was sent of the gauge, by the second at which each minute begins.
#[derive(Default)]
struct MinuteSums(BTreeMap<i64, f64>);

impl MinuteSums {
    fn add(&mut self, Sample { metric, point, .. }: Sample<'_>) {
        if metric == GAUGE {
            *self.0.entry(point.time.ms() / 60_000 * 60).or_default() += point.value.to_f64();
        }
    }
}
