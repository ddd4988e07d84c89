use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::failure::simple_name;

/// HBase has fewer classes of exception than this. The bound is for a peer that makes them up.
const MAX_EXCEPTION_CLASSES: usize = 200;

/// What a client has done, over all its tables and servers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Reads of the meta table.
    pub meta_lookups: u64,
    /// Times that a region, or its server, was not where it had been.
    pub relocations: u64,
    /// Requests sent by the write queues.
    pub write_requests: u64,
    /// The rows that those requests changed. Each is one `Put`, `Delete` or `Append` to HBase.
    pub rows_written: u64,
    /// The cells that those requests carried.
    pub cells_written: u64,
    /// Of those, the cells that had to be sent again.
    pub cells_retried: u64,
    /// The bytes now waiting in the write queues.
    pub buffered_bytes: u64,
    /// Times that a writer had to wait for room.
    pub writers_blocked: u64,
    /// Rows asked for by key.
    pub gets: u64,
    /// Increments and check-and-puts.
    pub atomic_changes: u64,
    /// Scans started.
    pub scans: u64,
    /// The sum of those scans' metrics.
    pub scanned: ScanMetrics,
}

/// What a scan has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanMetrics {
    /// Round trips.
    pub calls: u64,
    /// Rows received.
    pub rows: u64,
    /// Bytes of cells received.
    pub bytes: u64,
    /// Rows that the servers say they visited.
    pub rows_scanned: u64,
    /// Of those, the rows that a filter held back.
    pub rows_filtered: u64,
}

impl std::ops::AddAssign for ScanMetrics {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.rows += other.rows;
        self.bytes += other.bytes;
        self.rows_scanned += other.rows_scanned;
        self.rows_filtered += other.rows_filtered;
    }
}

/// A client's dealings with one region server.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServerStatistics {
    /// Its host and port.
    pub address: String,
    /// Whether there is a connection now.
    pub connected: bool,
    /// Connections made.
    pub connections: u64,
    /// Calls sent.
    pub calls_sent: u64,
    /// Calls that await their reply.
    pub calls_in_flight: u64,
    /// Calls that were given up for want of a reply.
    pub calls_timed_out: u64,
    /// Replies that came when their caller had left.
    pub replies_abandoned: u64,
    /// Replies to no known call.
    pub replies_unknown: u64,
    /// Bytes of requests.
    pub bytes_sent: u64,
    /// Bytes of replies.
    pub bytes_received: u64,
}

/// How often servers have thrown each class of exception. Clones share their counts.
#[derive(Clone, Default)]
pub(crate) struct ExceptionCounts(Arc<Mutex<BTreeMap<String, u64>>>);

impl ExceptionCounts {
    pub fn add(&self, class_name: &str) {
        let (mut counts, class) = (self.0.lock(), simple_name(class_name));
        if let Some(count) = counts.get_mut(class) {
            *count += 1;
        } else if counts.len() < MAX_EXCEPTION_CLASSES {
            counts.insert(class.into(), 1);
        }
    }

    pub fn get(&self) -> BTreeMap<String, u64> {
        self.0.lock().clone()
    }
}

#[derive(Default)]
pub(crate) struct ServerCounters {
    /// Those of the whole cluster.
    pub exceptions: ExceptionCounts,
    pub connections: Counter,
    pub sent: Counter,
    pub timed_out: Counter,
    pub abandoned: Counter,
    pub unknown: Counter,
    pub bytes_sent: Counter,
    pub bytes_received: Counter,
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
