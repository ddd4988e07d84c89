//! The three background threads, and when each does its work.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tidemark_model::{Error, Result, long_running};

use crate::engine::Engine;
use crate::threads::not_started;
use crate::upkeep::Pace;

const TICK: Duration = Duration::from_millis(500);
/// Below this rate of logging, about 100,000 points a second, there is time to spare for tidying.
const CALM_BYTES_PER_SECOND: f64 = 1e6;
/// Series that stopped reporting leave memory within this time.
const MAX_GENERATION_AGE: Duration = Duration::from_secs(3600);
/// A log that is a notable share of the store is flushed once writes have paused for this long.
const PAUSE: Duration = Duration::from_secs(2);
const NOTABLE_LOG_BYTES: u64 = 64 << 10;
const NOTABLE_LOG_SHARE: u64 = 20;
/// A query that lists no values tests new series one by one. So more than this many are flushed once the generation
/// has reached this age, which still lets a whole fleet that starts at once fill a few large index files.
const MANY_NEW_SERIES: (usize, Duration) = (1 << 15, Duration::from_secs(30));
/// Reclaiming rests for this long at least, and for ten times as long as it last took.
const RECLAIM_REST: Duration = Duration::from_secs(10);
/// A merge that fills the disk takes room from writes, so it does not try again soon.
const FAILURE_REST: Duration = Duration::from_secs(60);
/// On closing, merges up to this size are made first, so that short-lived processes leave few files.
const CLOSING_MERGE_BYTES: u64 = 32 << 20;

/// Wakes one thread, now or when it next waits.
#[derive(Default)]
pub struct Signal {
    is_raised: Mutex<bool>,
    raised: Condvar,
}

impl Signal {
    pub fn raise(&self) {
        *self.is_raised.lock() = true;
        self.raised.notify_one();
    }

    fn wait(&self, timeout: Duration) {
        let mut is_raised = self.is_raised.lock();
        self.raised.wait_while_for(&mut is_raised, |is_raised| !*is_raised, timeout);
        *is_raised = false;
    }
}

pub struct Workers {
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    pub fn start(engine: &Arc<Engine>) -> Result<Self> {
        let mut workers = Self { threads: Vec::new() };
        for (name, work) in [
            ("log", write_log as fn(&Engine)),
            ("flush", |engine| long_running(|| flush(engine))),
            ("merge", |engine| long_running(|| merge(engine))),
        ] {
            let engine = engine.clone();
            let thread = thread::Builder::new().name(format!("store-{name}")).spawn(move || work(&engine));
            workers.threads.push(thread.map_err(not_started)?);
        }
        Ok(workers)
    }

    /// Refuses further changes, and leaves all earlier ones in immutable files.
    pub fn stop(self, engine: &Engine) -> Result<()> {
        engine.log.close();
        let synced = engine.drain_log(true);
        engine.stopping.store(true, Relaxed);
        engine.flush_wanted.raise();
        for thread in self.threads {
            thread.thread().unpark();
            if thread.join().is_err() {
                tracing::error!("A background thread of the store had failed");
            }
        }
        // A compaction on a caller's thread has to give up too.
        drop(engine.merging.lock());
        engine.stopping.store(false, Relaxed);
        let flushed = engine.flush();
        while flushed.is_ok() && engine.merge_once(Pace::Calm, CLOSING_MERGE_BYTES).unwrap_or(false) {}
        // From here on the directory may be another process's.
        let _publishing = engine.publishing.lock();
        engine.stopping.store(true, Relaxed);
        flushed.or(synced)
    }
}

fn write_log(engine: &Engine) {
    while let Some(sync) = engine.log.wait_for_work() {
        // The log reports its own failure, and the flush thread ends it.
        let _ = engine.drain_log(sync);
    }
}

fn flush(engine: &Engine) {
    let (mut seen, mut seen_at) = (engine.log.latest(), Instant::now());
    let mut was_failing = false;
    while engine.check_stopping().is_ok() {
        if std::mem::replace(&mut seen, engine.log.latest()) != seen {
            seen_at = Instant::now();
        }
        if is_due(engine, seen_at.elapsed()) {
            engine.freeze();
        }
        match engine.flush_frozen() {
            Err(Error::Cancelled(_)) => {}
            Err(error) => {
                if !std::mem::replace(&mut was_failing, true) {
                    tracing::error!("Cannot flush, and will keep trying: {error}");
                }
                thread::park_timeout(2 * TICK);
            }
            Ok(()) => {
                was_failing = false;
                engine.flush_wanted.wait(TICK);
            }
        }
    }
}

/// Whether to flush the newest generation although it is not full.
fn is_due(engine: &Engine, paused_for: Duration) -> bool {
    let version = engine.version();
    let active = version.active();
    let notable_bytes = || NOTABLE_LOG_BYTES.max(version.stored.bytes() / NOTABLE_LOG_SHARE);
    version.frozen().is_empty()
        && !active.is_empty()
        && (active.began.elapsed() >= MAX_GENERATION_AGE
            || (active.began.elapsed() >= MANY_NEW_SERIES.1 && active.series.read().count() > MANY_NEW_SERIES.0)
            || (paused_for >= PAUSE
                && (active.logged_bytes.load(Relaxed) >= notable_bytes() || active.is_full(&engine.budget))))
}

fn merge(engine: &Engine) {
    let (mut logged, mut measured_at) = (engine.logged_bytes.load(Relaxed), Instant::now());
    let (mut pace, mut reclaim_at) = (Pace::Busy, Instant::now() + RECLAIM_REST);
    while engine.check_stopping().is_ok() {
        if measured_at.elapsed() >= TICK {
            let before = std::mem::replace(&mut logged, engine.logged_bytes.load(Relaxed));
            let rate = (logged - before) as f64 / measured_at.elapsed().as_secs_f64();
            (pace, measured_at) = (if rate < CALM_BYTES_PER_SECOND { Pace::Calm } else { Pace::Busy }, Instant::now());
        }
        let began = Instant::now();
        if began >= reclaim_at {
            let rest = engine.reclaim(false).map_or_else(|error| report("free space", &error), |()| RECLAIM_REST);
            reclaim_at = Instant::now() + rest.max(10 * began.elapsed());
        }
        match engine.merge_once(pace, u64::MAX) {
            Ok(true) => {}
            Ok(false) => thread::park_timeout(TICK),
            Err(error) => thread::park_timeout(report("merge", &error)),
        }
    }
}

/// Logs why some work failed, and says how long to leave it.
fn report(work: &str, error: &Error) -> Duration {
    if let Error::Cancelled(_) = error {
        return Duration::ZERO;
    }
    tracing::error!("Cannot {work}, and will try again later: {error}");
    FAILURE_REST
}
