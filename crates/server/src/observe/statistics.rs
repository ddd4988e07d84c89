//! The daemon's counters, and the one list of statistics behind `stats`, `/api/stats` and `/metrics`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tidemark::Cause;
use tidemark_model::{Statistic, UidKind};

use super::{Recent, now_ms};
use crate::daemon::Daemon;

/// Statistics are wanted most when storage is away, so they wait no longer than this for it.
pub const STORE_PATIENCE: Duration = Duration::from_secs(2);

macro_rules! events {
    ($($event:ident = $name:literal $($type:literal)?,)*) => {
        /// Something that is counted.
        #[derive(Clone, Copy)]
        pub enum Event { $($event),* }

        /// The name and `type` tag of each event's statistic, in the order of `event as usize`.
        const EVENTS: &[(&str, &[&str])] = &[$(($name, &[$($type)?])),*];
    };
}

events! {
    Connected = "connectionmgr.connections" "total",
    ConnectionRefused = "connectionmgr.connections" "rejected",
    ConnectionReset = "connectionmgr.exceptions" "reset",
    ConnectionTimedOut = "connectionmgr.exceptions" "timeout",
    ConnectionFailed = "connectionmgr.exceptions" "unknown",
    TelnetCommand = "rpc.received" "telnet",
    HttpRequest = "rpc.received" "http",
    HttpPut = "rpc.received" "put",
    TelnetUnauthorized = "rpc.unauthorized" "telnet",
    HttpUnauthorized = "rpc.unauthorized" "http",
    TelnetForbidden = "rpc.forbidden" "telnet",
    HttpForbidden = "rpc.forbidden" "http",
    HttpOverloaded = "rpc.unavailable" "http",
    HandlerFailed = "rpc.exceptions",
    StorageFailed = "rpc.errors" "hbase_errors",
    ReplyDropped = "rpc.errors" "socket_writes_blocked",
    PointAdded = "datapoints.added" "all",
}

#[derive(Default)]
pub struct Counters {
    events: [AtomicU64; EVENTS.len()],
    pub http_latencies_ms: Recent<u64, 1024>,
}

impl Counters {
    pub fn count(&self, event: Event) {
        self.add(event, 1);
    }

    pub fn total(&self, event: Event) -> u64 {
        self.events[event as usize].load(Relaxed)
    }

    pub fn add(&self, event: Event, times: usize) {
        self.events[event as usize].fetch_add(times as u64, Relaxed);
    }
}

/// Every statistic, by name.
pub async fn collect(daemon: &Daemon) -> Vec<Statistic> {
    let typed = |name, kind: &str, value| Statistic::new(name, value).tag("type", kind);
    let events = EVENTS.iter().zip(&daemon.counters.events).map(|(&(name, kind), count)| match kind {
        [kind] => typed(name, kind, count.load(Relaxed)),
        _ => Statistic::new(name, count.load(Relaxed)),
    });
    let mut all: Vec<_> = events.collect();
    all.extend(Cause::ALL.map(|cause| {
        let kind = match cause {
            Cause::IllegalArgument => "illegal_arguments",
            Cause::InvalidValue => "invalid_values",
            Cause::UnknownName => "unknown_metrics",
            Cause::NoSuchRollup => "unknown_rollups",
            Cause::Limit => "over_limit",
        };
        typed("rpc.errors", kind, daemon.refusals.count(cause))
    }));
    all.extend([
        typed("connectionmgr.connections", "open", daemon.connections.len() as u64),
        typed("query.count", "running", daemon.queries.running().len() as u64),
        Statistic::new("http.query.success", daemon.queries.succeeded.load(Relaxed)),
        Statistic::new("http.query.invalid_requests", daemon.queries.invalid.load(Relaxed)),
        Statistic::new("http.query.exceptions", daemon.queries.failed.load(Relaxed)),
        Statistic::new("http.bodies.bytes", daemon.body_memory.used_bytes() as u64),
        Statistic::new("http.bodies.full", daemon.body_memory.is_overdrawn().into()),
        Statistic::new("process.uptime_seconds", daemon.started.elapsed().as_secs()),
    ]);
    let mut latencies = daemon.counters.http_latencies_ms.newest_first();
    latencies.sort_unstable();
    let percentiles = [
        ("http.latency_50pct", 50),
        ("http.latency_75pct", 75),
        ("http.latency_90pct", 90),
        ("http.latency_95pct", 95),
    ];
    all.extend(
        percentiles
            .map(|(name, rank)| typed(name, "all", latencies.get(latencies.len() * rank / 100).copied().unwrap_or(0))),
    );
    // OpenTSDB's dashboards chart its memory under this name.
    all.extend(process_status("VmRSS").map(|kib| Statistic::new("jvm.ramused", kib << 10)));
    all.extend(process_status("Threads").map(|threads| Statistic::new("jvm.thread.count", threads)));
    all.extend(daemon.db.statistics());
    all.extend(tokio::time::timeout(STORE_PATIENCE, uid_use(daemon)).await.ok().flatten().into_iter().flatten());
    all.sort_by_key(|statistic| statistic.name);
    all
}

async fn uid_use(daemon: &Daemon) -> Option<Vec<Statistic>> {
    let store = daemon.db.store();
    let mut statistics = Vec::new();
    for kind in UidKind::ALL {
        let used = store.highest_uid(kind).await.ok()?.0;
        let available = store.uid_widths().max_uid(kind).0.min(i64::MAX as u64).saturating_sub(used);
        let readings = [("uid.ids-used", used), ("uid.ids-available", available)];
        statistics.extend(readings.map(|(name, value)| Statistic::new(name, value).tag("kind", kind.as_str())));
    }
    Some(statistics)
}

/// A number from the kernel's account of this process, where it gives one.
pub fn process_status(field: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok())
}

/// Every statistic with the tags that say which daemon it is of, and the time in seconds.
pub async fn collect_tagged(daemon: &Daemon) -> (Vec<Statistic>, i64) {
    let settings = daemon.settings();
    let host =
        if settings.stats_canonical { ("fqdn", daemon.full_host_name().await) } else { ("host", &*daemon.host_name) };
    let port = settings.stats_with_port.then(|| ("port", daemon.address.port().to_string()));
    let mut all = collect(daemon).await;
    for statistic in &mut all {
        statistic.tags.extend([(host.0, host.1.to_owned())].into_iter().chain(port.clone()));
    }
    (all, now_ms() / 1000)
}

/// Every statistic as a line that `put` would take.
pub async fn lines(daemon: &Daemon) -> Vec<String> {
    let (all, seconds) = collect_tagged(daemon).await;
    let line = |Statistic { name, tags, value }| {
        let tags: String = tags.iter().map(|(key, value)| format!(" {key}={value}")).collect();
        format!("tsd.{name} {seconds} {value}{tags}")
    };
    all.into_iter().map(line).collect()
}
