//! The daemon's statistics, in OpenTSDB's forms and in Prometheus's.

use std::fmt::Write;

use serde_json::{Value, json};
use tidemark_model::Statistic;

use super::admin::lines_reply;
use crate::http::{Reply, Request, Result};
use crate::observe::now_ms;
use crate::observe::statistics::{self, process_status};

pub async fn all(request: Request) -> Result<Reply> {
    let (all, seconds) = statistics::collect_tagged(request.daemon()).await;
    let point = |Statistic { name, tags, value }| {
        let tags: Value = tags.into_iter().collect();
        json!({ "metric": format!("tsd.{name}"), "timestamp": seconds, "value": value.to_string(), "tags": tags })
    };
    Reply::json(&all.into_iter().map(point).collect::<Value>())
}

pub async fn plain(request: Request) -> Result<Reply> {
    lines_reply(&request, statistics::lines(request.daemon()).await)
}

pub async fn prometheus(request: Request) -> Result<Reply> {
    let mut text = String::new();
    for Statistic { name, tags, value } in statistics::collect(request.daemon()).await {
        let labels: Vec<_> = tags.iter().map(|(key, value)| format!("{key}={value:?}")).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let _ = writeln!(text, "tsd_{}{labels} {value}", name.replace(['.', '-'], "_"));
    }
    Ok(Reply::bytes("text/plain; version=0.0.4; charset=utf-8", text))
}

pub async fn queries(request: Request) -> Result<Reply> {
    let queries = &request.daemon().queries;
    Reply::json(&json!({ "running": queries.running(), "completed": queries.completed(), "slow": queries.slow() }))
}

pub async fn refusals(request: Request) -> Result<Reply> {
    Reply::json(&request.daemon().refusals.recent())
}

/// The members of OpenTSDB's account of its JVM that a native process has too.
pub async fn process(request: Request) -> Result<Reply> {
    let uptime_ms = request.daemon().started.elapsed().as_millis() as i64;
    let load =
        std::fs::read_to_string("/proc/loadavg").ok().and_then(|text| text.split(' ').next()?.parse::<f64>().ok());
    let bytes = |field| process_status(field).map(|kib| kib << 10);
    Reply::json(&json!({
        "os": { "systemLoadAverage": load },
        "runtime": { "startTime": now_ms() - uptime_ms, "uptime": uptime_ms, "vmName": "Tidemark", "vmVersion": env!("CARGO_PKG_VERSION") },
        "memory": { "heapMemoryUsage": { "used": bytes("RssAnon") }, "nonHeapMemoryUsage": { "used": bytes("RssFile") } },
    }))
}

pub async fn threads(_: Request) -> Result<Reply> {
    let describe = |task: std::fs::DirEntry| {
        let status = std::fs::read_to_string(task.path().join("status")).ok()?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let state = if field("State:")?.starts_with('R') { "RUNNABLE" } else { "WAITING" };
        Some(json!({ "threadID": field("Pid:")?.parse::<u64>().ok()?, "name": field("Name:")?, "state": state }))
    };
    Reply::json(
        &std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(describe).collect::<Value>(),
    )
}

/// The statistics of each region server, which are those tagged `endpoint`. The embedded store has none.
pub async fn region_clients(request: Request) -> Result<Reply> {
    let mut servers = std::collections::BTreeMap::new();
    for Statistic { name, tags, value } in request.db().statistics() {
        if let Some((_, endpoint)) = tags.into_iter().find(|(key, _)| *key == "endpoint") {
            let server = servers.entry(endpoint.clone()).or_insert_with(|| json!({ "endpoint": endpoint }));
            let member = name.rsplit('.').next().unwrap_or(name);
            server[member] = if member == "dead" { (value > 0).into() } else { value.into() };
        }
    }
    Reply::json(&servers.into_values().collect::<Value>())
}
