//! The features that change what is stored, and the queries that read those changes.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Input, Sheet, expect, expect_series};
use crate::http::Request;
use crate::send;
use crate::server::{Server, wait_until};
use crate::timing;

/// A change cannot be repeated, so each is made this often to different data. The first round warms up.
const ROUNDS: usize = 4;
const HISTOGRAM: &str = "app.latency.histogram";
const BUCKETS: u64 = 20;
/// A round has a histogram from each host for one in this many of the input's intervals.
const HISTOGRAM_SHARE: u64 = 12;
const ANNOTATIONS_PER_HOST: usize = 10;

/// The median time until a round's change is stored.
fn in_rounds<Change>(
    server: &Server<'_>,
    prepare: impl Fn(usize) -> Change,
    make: impl Fn(&Change) -> Result<()>,
) -> Result<Duration> {
    let times = (0..ROUNDS)
        .map(prepare)
        .map(|change| timing::once(|| make(&change).and_then(|()| server.peer.await_visible(server))));
    Ok(timing::median(times.collect::<Result<Vec<_>>>()?.split_off(1)))
}

pub fn histograms(sheet: &mut Sheet<'_, '_>, server: &Server<'_>) -> Result<()> {
    let (input, [write, query]) = (sheet.input, ["histograms, telnet", "histograms, percentiles"]);
    if !sheet.options.wants_row(write) && !sheet.options.wants_row(query) {
        return Ok(());
    }
    server.http.send(&Request::new("/api/uid/assign").with("metric", HISTOGRAM))?;
    let (steps_each, connections) = (input.steps / HISTOGRAM_SHARE, sheet.options.connections.into());
    let steps = steps_each * ROUNDS as u64;
    let lines = |round| histogram_lines(input, round as u64 * steps_each..(round as u64 + 1) * steps_each, connections);
    let time = in_rounds(server, lines, |streams| send::telnet(server, streams)).and_then(|time| {
        let each = input.request("/api/query").with("m", format!("sum:percentiles[50]:{HISTOGRAM}{{host=*}}"));
        expect_series(&server.http.send(&each)?, input.fleet.hosts, steps as usize).map(|()| time)
    });
    sheet.row(write, || time);
    let request = input.request("/api/query").with("m", format!("sum:1m-sum:percentiles[50,99]:{HISTOGRAM}"));
    sheet.ask(server, query, &request, |reply| expect_series(reply, 2, input.minutes(steps)));
    Ok(())
}

fn histogram_lines(input: &Input, steps: std::ops::Range<u64>, connections: usize) -> Vec<String> {
    let mut streams = vec![String::new(); connections];
    for step in steps {
        let time = u64::from(input.fleet.start_secs) + step * u64::from(input.fleet.interval_secs);
        for (host, tags) in input.dataset.metrics[&input.dataset.gauge].series.iter().enumerate() {
            let out = &mut streams[host % connections];
            let _ = write!(out, "histogram {HISTOGRAM} {time} u=0:o=1");
            for bucket in 0..BUCKETS {
                let count = (time + host as u64 * 31) * (bucket + 7) % 200;
                let _ = write!(out, ":{},{}={count}", bucket * 10, bucket * 10 + 10);
            }
            let _ = writeln!(out, " {tags}");
        }
    }
    streams
}

pub fn annotations(sheet: &mut Sheet<'_, '_>, server: &Server<'_>) -> Result<()> {
    let (input, [write, query]) = (sheet.input, ["annotations, bulk write", "annotations, in a query"]);
    if !sheet.options.wants_row(write) && !sheet.options.wants_row(query) {
        return Ok(());
    }
    let request = input.request("/api/query").with("m", format!("sum:1h-avg:{}", input.dataset.gauge));
    let reply = server.http.json(&request.clone().with("show_tsuids", true))?;
    let tsuids = reply[0]["tsuids"].as_array().context("it gave no TSUIDs")?;
    let bulk = |round| {
        let starts = (0..ANNOTATIONS_PER_HOST).map(|note| input.fleet.start_secs as usize + note * 50 + round);
        let notes = starts.flat_map(|start| {
            tsuids.iter().map(move |tsuid| json!({"startTime": start, "tsuid": tsuid, "description": "Deployed"}))
        });
        Request::post("/api/annotation/bulk", &notes.collect())
    };
    let check = |reply: &[u8]| {
        let found = serde_json::from_slice::<Value>(reply)?[0]["annotations"].as_array().map_or(0, Vec::len);
        expect("annotations", found, input.fleet.hosts * ANNOTATIONS_PER_HOST * ROUNDS)
    };
    let time = in_rounds(server, bulk, |bulk| server.http.send(bulk).map(drop));
    sheet.row(write, || check(&server.http.send(&request)?).and(time));
    sheet.ask(server, query, &request, check);
    Ok(())
}

/// Each round deletes another metric.
pub fn deletes(sheet: &mut Sheet<'_, '_>, server: &Server<'_>) {
    let (input, dataset) = (sheet.input, &sheet.input.dataset);
    let metrics: Vec<_> = dataset.points_by_metric().collect();
    let (doomed, spared) = metrics.split_at(ROUNDS);
    sheet.row("delete a metric", || {
        let request = |round: usize| input.request("/api/query").with("m", format!("sum:1h-count:{}", doomed[round].0));
        let time = in_rounds(server, request, |request| server.http.send(&request.clone().deleting()).map(drop))?;
        // Java can be idle before its last deletes have gone out. That is not held against it.
        for (metric, _) in doomed {
            wait_until("the points are gone", || Ok(server.count_points(dataset, metric)? == 0))?;
        }
        server.check_stored(dataset, spared.iter().copied()).map(|()| time)
    });
}
