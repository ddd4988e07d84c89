use std::sync::atomic::{AtomicU64, Ordering};

use tidemark_model::Statistic;

use crate::store::Shared;

/// A count that only rises.
#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: impl TryInto<u64>) {
        self.0.fetch_add(amount.try_into().unwrap_or_default(), Ordering::Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// What the store has done since it was opened.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    /// Points that HBase has acknowledged.
    pub(crate) points_stored: Counter,
    /// Points that HBase has refused for good.
    pub(crate) points_failed: Counter,
    pub(crate) rows_compacted: Counter,
    pub(crate) cells_compacted: Counter,
    pub(crate) compaction_errors: Counter,
    /// Rows that found the compaction queue full.
    pub(crate) compactions_skipped: Counter,
}

/// Everything that the store and its client count.
pub(crate) fn statistics(shared: &Shared) -> Vec<Statistic> {
    let (counters, client) = (&shared.counters, shared.client.statistics());
    let typed = |name, kind, value| Statistic::new(name, value).tag("type", kind);
    let mut statistics = vec![
        typed("hbase.points", "stored", counters.points_stored.get()),
        typed("hbase.points", "failed", counters.points_failed.get()),
        typed("hbase.rpcs", "put", client.rows_written),
        typed("hbase.rpcs", "get", client.gets),
        typed("hbase.rpcs", "atomic", client.atomic_changes),
        typed("hbase.rpcs", "openScanner", client.scans),
        typed("hbase.rpcs", "scan", client.scanned.calls),
        Statistic::new("hbase.rpcs.batched", client.write_requests),
        typed("hbase.cells", "written", client.cells_written),
        typed("hbase.cells", "retried", client.cells_retried),
        Statistic::new("hbase.write_buffer.bytes", client.buffered_bytes),
        Statistic::new("hbase.write_buffer.blocked", client.writers_blocked),
        typed("hbase.scan.rows", "examined", client.scanned.rows_scanned),
        typed("hbase.scan.rows", "received", client.scanned.rows),
        Statistic::new("hbase.scan.bytes", client.scanned.bytes),
        Statistic::new("hbase.meta_lookups", client.meta_lookups),
        Statistic::new("hbase.nsre", client.relocations),
        Statistic::new("compaction.count", counters.rows_compacted.get()),
        Statistic::new("compaction.deletes", counters.cells_compacted.get()),
        Statistic::new("compaction.errors", counters.compaction_errors.get()),
        Statistic::new("compaction.skipped", counters.compactions_skipped.get()),
        Statistic::new("compaction.queue.size", shared.compaction_queue.len() as u64),
    ];
    statistics.extend(shared.names.statistics());
    for (class, count) in shared.client.exceptions() {
        statistics.push(Statistic::new("hbase.exceptions", count).tag("type", class));
    }
    for server in shared.client.server_statistics() {
        // The last words are the members of OpenTSDB's `/api/stats/region_clients`.
        let readings = [
            ("hbase.region_client.rpcsSent", server.calls_sent),
            ("hbase.region_client.rpcsInFlight", server.calls_in_flight),
            ("hbase.region_client.rpcsTimedout", server.calls_timed_out),
            ("hbase.region_client.rpcResponsesTimedout", server.replies_abandoned),
            ("hbase.region_client.rpcResponsesUnknown", server.replies_unknown),
            ("hbase.region_client.dead", (!server.connected).into()),
        ];
        statistics.extend(readings.map(|(name, value)| Statistic::new(name, value).tag("endpoint", &server.address)));
    }
    statistics
}
