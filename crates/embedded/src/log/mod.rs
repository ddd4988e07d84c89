//! The log: every change, in order, one file for each generation. `docs/formats/log.md` has the bytes.
//!
//! Writers only add to a queue. Whoever drains it writes all that is waiting as one frame and syncs once for all.

pub mod frames;
pub mod record;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tidemark_model::{Error, Result};

use self::frames::{HEADER_BYTES, LogFile};
use crate::disk::Disk;
use crate::wire::Put;

/// Writers wait while this much is queued.
const MAX_QUEUED_BYTES: usize = 4 << 20;
/// How long changes that nobody waits for gather before they go to the operating system.
const LINGER: Duration = Duration::from_millis(2);
/// How long they then wait for a sync.
const SYNC_INTERVAL: Duration = Duration::from_millis(500);
/// A sync comes early once it has this much to do, so that the queue can take what arrives during it.
const MAX_UNSYNCED_BYTES: u64 = 4 << 20;

/// The longest that a sync waits for the last one's writers to come back.
const MAX_GATHERING: Duration = Duration::from_millis(3);

/// Stands for a change and all before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

#[derive(Default)]
struct Queue {
    /// Records by generation, each lot after room for a frame's header.
    frames: Vec<(u64, Vec<u8>)>,
    /// A frame that has been written, kept for its memory.
    spare: Vec<u8>,
    queued_bytes: usize,
    appended: Ticket,
    awaited: Ticket,
    synced: Ticket,
    /// How many writers wait for the next sync.
    waiters: usize,
    /// How many there were during the last, and until when to hold the next for as many. Most writers send again at
    /// once. Without this they would split into two groups that take turns, at twice the syncs and half the rate.
    gathering: Option<(usize, Instant)>,
    /// When the oldest change that no sync has set out to cover arrived.
    unsynced_since: Option<Instant>,
    /// Why changes are refused. What a failed write or sync left in the file is unknown, so nothing may follow it
    /// until every generation so far has been flushed from memory.
    failure: Option<Error>,
    closed: bool,
}

pub struct Log {
    disk: Arc<dyn Disk>,
    queue: Mutex<Queue>,
    work: Condvar,
    file: Mutex<Option<LogFile>>,
    pub syncs: AtomicU64,
}

impl Log {
    pub fn new(disk: Arc<dyn Disk>) -> Self {
        let (queue, work, file, syncs) = Default::default();
        Self { disk, queue, work, file, syncs }
    }

    pub fn has_room(&self) -> bool {
        self.queue.lock().queued_bytes < MAX_QUEUED_BYTES
    }

    pub fn append(&self, generation: u64, record: &[u8]) -> Result<Ticket> {
        let mut queue = self.queue.lock();
        if queue.closed {
            return Err(Error::Unavailable("The store is closed".into()));
        }
        queue.failure.clone().map_or(Ok(()), Err)?;
        if record.len() > i32::MAX as usize {
            return Err(Error::Limit("One write is larger than 2 GiB".into()));
        }
        let fits = |(last, frame): &(u64, Vec<u8>)| *last == generation && frame.len() < i32::MAX as usize / 2;
        if !queue.frames.last().is_some_and(fits) {
            let mut frame = std::mem::take(&mut queue.spare);
            frame.resize(HEADER_BYTES, 0);
            queue.frames.push((generation, frame));
            self.work.notify_one();
        }
        let last = queue.frames.len() - 1;
        queue.frames[last].1.put_bytes(record);
        queue.queued_bytes += record.len();
        queue.unsynced_since.get_or_insert_with(Instant::now);
        queue.appended.0 += 1;
        Ok(queue.appended)
    }

    /// Stands for every change so far.
    pub fn latest(&self) -> Ticket {
        self.queue.lock().appended
    }

    /// Whether a change is durable. If not, it will be made so at once.
    pub fn is_durable(&self, ticket: Ticket) -> Result<bool> {
        let mut queue = self.queue.lock();
        if ticket <= queue.synced {
            return Ok(true);
        }
        if ticket > queue.awaited {
            let is_first = queue.awaited <= queue.synced;
            (queue.awaited, queue.waiters) = (ticket, queue.waiters + 1);
            if is_first || queue.gathering.is_none_or(|(expected, _)| queue.waiters >= expected) {
                self.work.notify_one();
            }
        }
        queue.failure.clone().map_or(Ok(false), Err)
    }

    /// Blocks until there is something to drain, and says whether to sync it. `None` means that the log is closed.
    pub fn wait_for_work(&self) -> Option<bool> {
        let mut queue = self.queue.lock();
        let mut write_at = None;
        while !queue.closed {
            let Some(since) = queue.unsynced_since.filter(|_| queue.failure.is_none()) else {
                self.work.wait(&mut queue);
                continue;
            };
            let (now, is_awaited) = (Instant::now(), queue.awaited > queue.synced);
            let gathering = queue.gathering.filter(|&(expected, _)| queue.waiters < expected);
            let sync_at = if is_awaited { gathering.map_or(now, |(_, until)| until) } else { since + SYNC_INTERVAL };
            if now >= sync_at {
                return Some(true);
            }
            let has_to_write = !is_awaited && !queue.frames.is_empty();
            let wake_at = if has_to_write { *write_at.get_or_insert(now + LINGER) } else { sync_at };
            if now >= wake_at || queue.queued_bytes >= MAX_QUEUED_BYTES / 4 {
                return Some(false);
            }
            self.work.wait_until(&mut queue, wake_at);
        }
        None
    }

    /// Writes what is queued. `on_progress` is called once writers may have something to learn.
    pub fn drain(&self, sync: bool, on_progress: impl Fn()) -> Result<()> {
        let mut file = self.file.lock();
        let mut queue = self.queue.lock();
        queue.failure.clone().map_or(Ok(()), Err)?;
        let unsynced_bytes = file.as_ref().map_or(0, LogFile::unsynced_bytes) + queue.queued_bytes as u64;
        let sync = (sync || unsynced_bytes >= MAX_UNSYNCED_BYTES) && queue.appended > queue.synced;
        let (mut frames, ticket) = (std::mem::take(&mut queue.frames), queue.appended);
        let was_full = std::mem::take(&mut queue.queued_bytes) >= MAX_QUEUED_BYTES;
        queue.unsynced_since.take_if(|_| sync);
        let (waiters, began) = (if sync { std::mem::take(&mut queue.waiters) } else { 0 }, Instant::now());
        drop(queue);
        if was_full {
            on_progress();
        }

        let mut written = self.write(&mut file, &mut frames, sync);
        if written.is_ok() {
            let mut queue = self.queue.lock();
            if let Some((_, frame)) = frames.pop().filter(|(_, frame)| frame.capacity() <= 2 * MAX_QUEUED_BYTES) {
                queue.spare = frame;
            }
            if sync {
                queue.synced = ticket;
                queue.gathering =
                    Some((waiters + queue.waiters, Instant::now() + MAX_GATHERING.min(2 * began.elapsed())));
                let is_last = queue.frames.is_empty();
                drop(queue);
                on_progress();
                // Each frame vouches for what was synced before it. With none to come, an empty one does.
                if let Some(file) = file.as_mut().filter(|_| is_last) {
                    written = file.write(&*self.disk, &mut [0; HEADER_BYTES]);
                }
            }
        }
        written.inspect_err(|error| {
            self.fail(error.clone());
            on_progress();
        })
    }

    fn write(&self, current: &mut Option<LogFile>, frames: &mut [(u64, Vec<u8>)], sync: bool) -> Result<()> {
        for (generation, frame) in frames {
            if let Some(mut finished) = current.take_if(|file| file.generation != *generation) {
                finished.sync(&*self.disk)?;
            }
            let file = match current {
                Some(file) => file,
                None => current.insert(LogFile::create(&*self.disk, *generation)?),
            };
            file.write(&*self.disk, frame)?;
        }
        if let Some(file) = current.as_mut().filter(|_| sync) {
            self.syncs.fetch_add(1, Relaxed);
            file.sync(&*self.disk)?;
        }
        Ok(())
    }

    pub fn fail(&self, error: Error) {
        tracing::error!("Refusing writes until the disk takes them again: {error}");
        let mut queue = self.queue.lock();
        (queue.frames, queue.queued_bytes, queue.failure) = (Vec::new(), 0, Some(error));
        // What recovery has replayed has no ticket, and is not durable either.
        queue.appended.0 += 1;
    }

    pub fn failure(&self) -> Option<Error> {
        self.queue.lock().failure.clone()
    }

    /// Lets go of a generation's file, so that removing it frees its space.
    pub fn release(&self, generation: u64) {
        self.file.lock().take_if(|file| file.generation <= generation);
    }

    /// Takes changes again after a failure. Every change so far must have been flushed.
    pub fn resume(&self) {
        let (mut file, mut queue) = (self.file.lock(), self.queue.lock());
        (*file, queue.failure, queue.unsynced_since, queue.synced) = (None, None, None, queue.appended);
        tracing::info!("The disk takes writes again");
    }

    /// Refuses later changes. Earlier ones still need draining.
    pub fn close(&self) {
        self.queue.lock().closed = true;
        self.work.notify_all();
    }
}
