//! Everything that one log file holds, in a form that can be queried.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use bytes::Bytes;
use parking_lot::RwLock;

use crate::head::Head;
use crate::index::NewSeries;

/// Index entries in memory. `None` hides a key's older values.
pub type Entries = BTreeMap<Bytes, Option<Bytes>>;

/// When a generation is full. Memory follows the series that are active, not the points that are stored.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// For points and index entries, however few the series.
    pub least_bytes: usize,
    /// Enough for a few dozen points, below which a chunk's overheads would cost more than its data.
    pub bytes_per_series: usize,
    pub most_bytes: usize,
    /// A buffer is decoded whole.
    pub bytes_in_one_series: usize,
    /// Bounds the time that recovery takes.
    pub logged_bytes: u64,
    /// Each takes about 130 bytes until it is flushed.
    pub new_series: usize,
    /// Whether a flush or a merge may share its work among threads. A simulation cannot replay that.
    pub has_more_threads: bool,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            least_bytes: 16 << 20,
            bytes_per_series: 128,
            most_bytes: 1 << 30,
            bytes_in_one_series: 512 << 10,
            logged_bytes: 256 << 20,
            new_series: 1 << 17,
            has_more_threads: true,
        }
    }
}

/// The newest generation takes all changes. Once full it is frozen, written out as files, and dropped with its log.
pub struct Generation {
    pub number: u64,
    /// How many deletes there had been when it began.
    pub deletes_before: u64,
    pub began: Instant,
    pub head: RwLock<Head>,
    pub entries: RwLock<Entries>,
    pub series: RwLock<NewSeries>,
    pub entry_bytes: AtomicU64,
    pub logged_bytes: AtomicU64,
}

impl Generation {
    pub fn new(number: u64, deletes_before: u64) -> Self {
        let (head, entries, series, entry_bytes, logged_bytes) = Default::default();
        Self { number, deletes_before, began: Instant::now(), head, entries, series, entry_bytes, logged_bytes }
    }

    pub fn is_empty(&self) -> bool {
        self.logged_bytes.load(Relaxed) == 0
    }

    pub fn is_full(&self, budget: &Budget) -> bool {
        let head = self.head.read();
        let for_points = (head.series() * budget.bytes_per_series).clamp(budget.least_bytes, budget.most_bytes);
        head.bytes > for_points
            || head.largest_bytes > budget.bytes_in_one_series
            || self.entry_bytes.load(Relaxed) > budget.least_bytes as u64
            || self.logged_bytes.load(Relaxed) > budget.logged_bytes
            || self.series.read().count() > budget.new_series
    }
}
