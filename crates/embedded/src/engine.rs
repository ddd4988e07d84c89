//! The store's state, and the one path by which it changes.
//!
//! Everything here blocks and leaves no thread behind: [`crate::workers`] and the simulations decide when each step runs.
//! Locks are taken in the order of the fields.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::{Mutex, RwLock};
use tidemark_model::{Error, Kind, Point, Result, Selector, UidWidths, Window, WriteBatch};
use tokio::sync::Notify;

use crate::file::Files;
use crate::generation::{Budget, Generation};
use crate::ids::SeriesId;
use crate::index::{Caches, histograms};
use crate::log::record::{Edits, Record, encode_delete, encode_points};
use crate::log::{Log, Ticket};
use crate::retention::{Closed, Issued, Retention};
use crate::threads;
use crate::tombstone::Tombstone;
use crate::version::Version;
use crate::workers::Signal;

/// What an index entry takes in memory beyond its key and value.
const ENTRY_OVERHEAD_BYTES: usize = 100;
/// A longer batch is logged in parts, so that readers and other writers never wait long.
const POINTS_PER_RECORD: usize = 2048;

/// A record's points, and room for its bytes.
type Scratch = (Vec<(SeriesId, Point)>, Vec<u8>);

pub struct Engine {
    pub files: Files,
    pub retention: Retention,
    pub budget: Budget,
    /// Held by whoever replaces files. A flush only adds to the ends of the lists, so positions in them hold.
    pub merging: Mutex<()>,
    /// Held while a delete takes its number, and by whoever writes what it derived from a read.
    pub deleting: Mutex<()>,
    /// Held to give out UIDs and ordinals, and for reading to fill [`Self::caches`].
    pub naming: RwLock<()>,
    pub tables: Mutex<()>,
    pub issued: Mutex<Issued>,
    pub closed: RwLock<Closed>,
    pub flushing: Mutex<()>,
    /// Files that a manifest names which may or may not have reached the disk.
    pub publishing: Mutex<Vec<String>>,
    /// Held from logging a change to applying it, so that both happen in one order.
    ordering: Mutex<()>,
    pub log: Log,
    version: RwLock<Arc<Version>>,
    pub caches: Caches,
    pub uid_widths: Mutex<UidWidths>,
    /// Whether the newest generation is over its budget.
    is_full: AtomicBool,
    pub flush_failure: Mutex<Option<Error>>,
    /// Makes long work give up.
    pub stopping: AtomicBool,
    /// Tells writers that there may be room, or that more is durable.
    pub progress: Notify,
    pub flush_wanted: Signal,
    pub token_epoch: AtomicU64,
    pub logged_bytes: AtomicU64,
    pub flushes: AtomicU64,
    pub merges: AtomicU64,
}

impl Engine {
    pub fn new(files: Files, version: Version, retention: Retention, budget: Budget) -> Self {
        Self {
            log: Log::new(files.disk.clone()),
            files,
            retention,
            budget,
            version: RwLock::new(Arc::new(version)),
            merging: Mutex::default(),
            deleting: Mutex::default(),
            naming: RwLock::default(),
            tables: Mutex::default(),
            issued: Mutex::default(),
            closed: RwLock::default(),
            flushing: Mutex::default(),
            publishing: Mutex::default(),
            ordering: Mutex::default(),
            caches: Caches::default(),
            uid_widths: Mutex::default(),
            is_full: AtomicBool::default(),
            flush_failure: Mutex::default(),
            stopping: AtomicBool::default(),
            progress: Notify::default(),
            flush_wanted: Signal::default(),
            token_epoch: AtomicU64::default(),
            logged_bytes: AtomicU64::default(),
            flushes: AtomicU64::default(),
            merges: AtomicU64::default(),
        }
    }

    pub fn version(&self) -> Arc<Version> {
        self.version.read().clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut Version)) {
        // Dropping a generation takes a while, so the old version outlives the lock.
        let _old = {
            let mut version = self.version.write();
            let old = version.clone();
            change(Arc::make_mut(&mut version));
            old
        };
    }

    pub fn check_stopping(&self) -> Result<()> {
        if self.stopping.load(Relaxed) { Err(Error::Cancelled("The store is closing".into())) } else { Ok(()) }
    }

    /// Does one job on the index and another on the segments, at the same time if it may.
    pub fn side_by_side<A: Send, B>(
        &self,
        index: impl FnOnce() -> A + Send,
        segments: impl FnOnce() -> B,
    ) -> Result<(A, B)> {
        if self.budget.has_more_threads {
            threads::side_by_side("store-index", index, segments)
        } else {
            Ok((index(), segments()))
        }
    }

    /// Whether a change may be made now. If not, [`Self::progress`] says when to ask again.
    pub fn has_room(&self) -> Result<bool> {
        if self.is_full.load(Relaxed) && !self.freeze_if_full(&self.ordering.lock()) {
            return self.flush_failure.lock().clone().map_or(Ok(false), Err);
        }
        Ok(self.log.has_room())
    }

    /// Says whether the newest generation has room afterwards. One frozen generation at a time bounds memory.
    fn freeze_if_full(&self, ordering: &()) -> bool {
        if self.is_full.load(Relaxed) && self.version.read().frozen().is_empty() {
            self.freeze_in_order(ordering);
        }
        !self.is_full.load(Relaxed)
    }

    /// Starts a new generation, unless the newest is empty.
    pub fn freeze(&self) {
        self.freeze_in_order(&self.ordering.lock());
    }

    fn freeze_in_order(&self, _ordering: &()) {
        self.update(|version| {
            if !version.active().is_empty() {
                version.generations.push(Arc::new(Generation::new(version.active().number + 1, version.deletes)));
            }
        });
        self.is_full.store(false, Relaxed);
        self.flush_wanted.raise();
    }

    /// Logs a record and makes it visible.
    pub fn append(&self, record: &[u8]) -> Result<Ticket> {
        self.append_decoded(record, Record::decode(record)?)
    }

    fn append_decoded(&self, record: &[u8], decoded: Record<'_>) -> Result<Ticket> {
        let ordering = self.ordering.lock();
        let generation = self.version.read().active().clone();
        let ticket = self.log.append(generation.number, record)?;
        self.apply(&generation, decoded, record.len());
        self.is_full.store(generation.is_full(&self.budget), Relaxed);
        self.freeze_if_full(&ordering);
        Ok(ticket)
    }

    /// For background work, which does not wait for other threads to do this.
    pub fn make_room(&self) -> Result<()> {
        while !self.has_room()? {
            self.drain_log(false)?;
            self.flush_frozen()?;
        }
        Ok(())
    }

    pub fn edit(&self, edits: &Edits) -> Result<Ticket> {
        if edits.is_empty() { Ok(self.log.latest()) } else { self.append(edits.record()) }
    }

    pub fn apply(&self, generation: &Generation, record: Record<'_>, bytes: usize) {
        generation.logged_bytes.fetch_add(bytes as u64, Relaxed);
        self.logged_bytes.fetch_add(bytes as u64, Relaxed);
        match record {
            Record::Points(points) => generation.head.write().push(&points),
            Record::Entries(entries) => {
                generation.entry_bytes.fetch_add((bytes + entries.len() * ENTRY_OVERHEAD_BYTES) as u64, Relaxed);
                generation.entries.write().extend(entries);
            }
            Record::Series(series) => {
                let mut new = generation.series.write();
                series.iter().for_each(|(id, tags)| new.add(*id, tags));
            }
            Record::Delete(tombstone) => {
                let tombstone = Arc::new(tombstone);
                self.update(|version| {
                    version.deletes = tombstone.sequence;
                    version.tombstones.push(tombstone.clone());
                });
                generation.head.write().delete(&tombstone);
            }
        }
    }

    /// Writes out the log's queue, and with `sync` makes every change so far durable.
    pub fn drain_log(&self, sync: bool) -> Result<()> {
        self.log.drain(sync, || self.progress.notify_waiters()).inspect_err(|_| self.flush_wanted.raise())
    }

    /// `ticket` moves on even if a part of the batch is refused.
    pub fn write(&self, batch: &WriteBatch, ticket: &mut Ticket) -> Result<()> {
        thread_local! {
            /// One for each thread, since there may be thousands of writers.
            static SCRATCH: RefCell<Scratch> = RefCell::default();
        }
        let (closed, mut refusal, mut remaining) = (self.closed.read(), None, batch.points());
        while remaining.len() > 0 {
            *ticket = SCRATCH.with_borrow_mut(|(points, room)| {
                points.clear();
                for (token, point) in remaining.by_ref().take(POINTS_PER_RECORD) {
                    let series = SeriesId::from_token(token)?;
                    match (point.time.ms() < closed.latest_ms).then(|| closed.refusal(series.family, point.time)) {
                        Some(Some(error)) => refusal = Some(error),
                        _ => points.push((series, point)),
                    }
                }
                self.append_decoded(encode_points(points, room), Record::Points(Cow::Borrowed(points)))
            })?;
        }
        if !batch.histograms().is_empty() {
            let mut edits = Edits::default();
            for (token, time, histogram) in batch.histograms() {
                histograms::put(&mut edits, SeriesId::from_token(token)?, *time, histogram);
            }
            *ticket = self.edit(&edits)?;
        }
        refusal.map_or(Ok(()), Err)
    }

    pub fn delete(&self, selector: &Selector, window: Window) -> Result<Ticket> {
        let _deleting = self.deleting.lock();
        let window = window.intersect(Window::ALL);
        let Some(family) = self.family(selector.metric, selector.kind)?.filter(|_| !window.is_empty()) else {
            return Ok(self.log.latest());
        };
        let version = self.version();
        let ordinals = self.select(&version, family, selector, None)?.ordinals;
        if selector.kind == Kind::Histogram {
            let mut edits = Edits::default();
            for ordinal in ordinals {
                histograms::remove(&version, SeriesId { family, ordinal }, window, &mut edits)?;
            }
            return self.edit(&edits);
        }
        self.check_whole_summaries(&version, family, &ordinals, window)?;
        let ordinals = ordinals.into_iter().collect();
        self.append(&encode_delete(&Tombstone { sequence: version.deletes + 1, family, window, ordinals }))
    }
}
