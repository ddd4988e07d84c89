//! Where a query's work happens, and what it may use.
//!
//! Small steps run on the caller's thread, since handing them over would cost more than doing them. Anything larger
//! becomes [`Task`]s on the [`Pool`], which take turns with those of other queries.

mod fate;
mod limits;
mod pool;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tidemark_model::{Error, Result};

pub(crate) use fate::{Fate, timed_out};
pub(crate) use limits::{Allowance, Meter};
pub use limits::{LimitOverride, Limits, ReadLimit};
pub(crate) use pool::Pool;

/// The most work that is done on the caller's thread, in units of about one point read: some 200 µs.
pub(crate) const INLINE_WORK: usize = 60_000;
/// How long a task should keep a thread before it offers it to others.
pub(crate) const TURN: Duration = Duration::from_millis(1);

/// Work that can pause.
pub(crate) trait Task: Send + 'static {
    /// Works for about one [`TURN`], and says whether that finished the task.
    fn step(&mut self) -> Result<bool>;
}

/// One running query. It stops at its first failure, and its memory counts against the engine until it is dropped.
#[derive(Debug)]
pub(crate) struct Run {
    pool: Arc<Pool>,
    /// Orders the queries by age.
    serial: u64,
    /// Time spent on the pool, in microseconds.
    busy_us: AtomicU64,
    pub fate: Arc<Fate>,
    memory_bytes: AtomicUsize,
    max_memory_bytes: usize,
}

/// Stops a query's tasks when the future that waits for them is dropped.
pub(crate) struct StopOnDrop(Option<Arc<Run>>);

impl StopOnDrop {
    pub(crate) fn new(run: &Arc<Run>) -> Self {
        Self(Some(run.clone()))
    }

    pub(crate) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        if let Some(run) = &self.0 {
            run.fate.fail(Error::Cancelled("The query was cancelled".to_owned()));
        }
    }
}

impl Run {
    pub(crate) fn new(pool: &Arc<Pool>, limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            pool: pool.clone(),
            serial: pool.next_serial(),
            busy_us: AtomicU64::new(0),
            fate: Arc::new(Fate::new(limits.timeout)),
            memory_bytes: AtomicUsize::new(0),
            max_memory_bytes: limits.memory_bytes,
        })
    }

    /// Fails once the query has failed or been dropped.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.fate.check()
    }

    /// Counts memory that the query is about to take, or has just taken.
    pub(crate) fn charge(&self, bytes: usize) -> Result<()> {
        let bytes = bytes.min(self.max_memory_bytes.saturating_add(1)).min(usize::MAX >> 16);
        self.check_room(bytes)?;
        self.pool.reserve_memory(bytes)?;
        self.memory_bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// Fails if this much more would take the query past its own limit.
    pub(crate) fn check_room(&self, bytes: usize) -> Result<()> {
        if self.memory_bytes.load(Relaxed).saturating_add(bytes) > self.max_memory_bytes {
            return Err(Error::Limit(format!(
                "The query needs more than its {} bytes of memory (tsd.query.limits.memory). Downsample more, or ask \
                 for fewer series or less time",
                self.max_memory_bytes
            )));
        }
        Ok(())
    }

    /// How many tasks to cut work of this many parts into. More tasks than threads even out their lengths.
    pub(crate) fn lanes(&self, parts: usize) -> usize {
        parts.clamp(1, 2 * self.pool.threads())
    }

    /// Runs tasks on the pool until all are finished.
    pub(crate) async fn finish<T: Task>(self: &Arc<Self>, tasks: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
        let waiting: Vec<_> = tasks.into_iter().map(|task| self.pool.submit(self, task)).collect();
        futures::future::try_join_all(waiting).await
    }

    /// Applies a function to each item: here if `work` is small, and otherwise in parallel on the pool.
    pub(crate) async fn map<I: Send + 'static, O: Send + 'static>(
        self: &Arc<Self>,
        work: usize,
        mut items: Vec<I>,
        function: impl Fn(I) -> Result<O> + Send + Sync + 'static,
    ) -> Result<Vec<O>> {
        if work <= INLINE_WORK {
            return items.into_iter().map(function).collect();
        }
        let (count, lanes, function) = (items.len(), self.lanes(items.len()), Arc::new(function));
        let tasks = (0..lanes).rev().map(|lane| Mapping {
            items: items.split_off(count * lane / lanes).into_iter(),
            results: Vec::with_capacity(count.div_ceil(lanes)),
            function: function.clone(),
        });
        let tasks: Vec<_> = tasks.collect();
        let mut results = Vec::with_capacity(count);
        self.finish(tasks).await?.into_iter().rev().for_each(|task| results.extend(task.results));
        Ok(results)
    }

    /// Calls a function: here if `work` is small, and otherwise on the pool.
    pub(crate) async fn call<O: Send + 'static>(
        self: &Arc<Self>,
        work: usize,
        function: impl FnOnce() -> Result<O> + Send + 'static,
    ) -> Result<O> {
        Ok(self.map(work, vec![function], |function| function()).await?.remove(0))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.pool.release_memory(*self.memory_bytes.get_mut());
    }
}

struct Mapping<I, O, F> {
    items: std::vec::IntoIter<I>,
    results: Vec<O>,
    function: Arc<F>,
}

impl<I: Send + 'static, O: Send + 'static, F: Fn(I) -> Result<O> + Send + Sync + 'static> Task for Mapping<I, O, F> {
    fn step(&mut self) -> Result<bool> {
        let began = Instant::now();
        for item in self.items.by_ref() {
            self.results.push((self.function)(item)?);
            if began.elapsed() > TURN {
                break;
            }
        }
        Ok(self.items.len() == 0)
    }
}
