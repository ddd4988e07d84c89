use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tidemark_model::{Error, Result, long_running};
use tokio::sync::oneshot;

use super::{Run, TURN, Task};

/// The threads and the memory that all queries share.
///
/// A thread always takes a task of the query that has had the least time so far, reckoned in powers of four, and of
/// those the oldest. So a light query waits at most one turn however many heavy ones are running, while equally heavy
/// ones finish one after another and do not all hold their memory at once.
pub(crate) struct Pool {
    shared: Arc<Shared>,
    threads: usize,
    serials: AtomicU64,
    memory_bytes: AtomicUsize,
    max_memory_bytes: usize,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    wake: Condvar,
}

#[derive(Default)]
struct Queue {
    /// By the weight of the query, its serial number, and the order of arrival.
    jobs: BTreeMap<(u32, u64, u64), Job>,
    arrivals: u64,
    started_threads: usize,
    closed: bool,
}

struct Job {
    run: Arc<Run>,
    /// Takes one turn, and says whether the task is over.
    turn: Box<dyn FnMut(&Run) -> bool + Send>,
}

impl Pool {
    pub(crate) fn new(threads: usize, max_memory_bytes: usize) -> Self {
        let (serials, memory_bytes) = Default::default();
        Self { shared: Arc::default(), threads: threads.max(1), serials, memory_bytes, max_memory_bytes }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.memory_bytes.load(Relaxed)
    }

    pub(super) fn next_serial(&self) -> u64 {
        self.serials.fetch_add(1, Relaxed)
    }

    pub(super) fn reserve_memory(&self, bytes: usize) -> Result<()> {
        if self.memory_bytes.fetch_add(bytes, Relaxed) + bytes <= self.max_memory_bytes {
            return Ok(());
        }
        self.release_memory(bytes);
        Err(Error::Unavailable(format!(
            "Running queries have taken their {} bytes of memory (tsd.query.limits.total_memory). Try again shortly",
            self.max_memory_bytes
        )))
    }

    pub(super) fn release_memory(&self, bytes: usize) {
        self.memory_bytes.fetch_sub(bytes, Relaxed);
    }

    /// Queues a task at once, and gives it back when it is finished.
    pub(super) fn submit<T: Task>(&self, run: &Arc<Run>, task: T) -> impl Future<Output = Result<T>> + use<T> {
        let (sender, receiver) = oneshot::channel();
        let mut pending = Some((task, sender));
        let turn = move |run: &Run| {
            let Some((mut task, sender)) = pending.take() else { return true };
            match run.check().and_then(|()| task.step()) {
                Ok(false) => pending = Some((task, sender)),
                outcome => drop(sender.send(outcome.map(|_| task))),
            }
            pending.is_none()
        };
        let queued = self.enqueue(Job { run: run.clone(), turn: Box::new(turn) });
        async move {
            queued?;
            receiver.await.unwrap_or_else(|_| Err(Error::Unavailable("The query failed unexpectedly".to_owned())))
        }
    }

    fn enqueue(&self, job: Job) -> Result<()> {
        let mut queue = self.shared.queue.lock();
        // Threads start with the first heavy query, so a program that runs none pays nothing.
        while queue.started_threads < self.threads {
            let shared = self.shared.clone();
            std::thread::Builder::new()
                .name("query".to_owned())
                .spawn(move || long_running(|| shared.work()))
                .map_err(|error| Error::Unavailable(format!("Cannot start a query thread: {error}")))?;
            queue.started_threads += 1;
        }
        queue.push(job);
        drop(queue);
        self.shared.wake.notify_one();
        Ok(())
    }
}

impl Queue {
    fn push(&mut self, job: Job) {
        let turns = job.run.busy_us.load(Relaxed) / TURN.as_micros() as u64;
        self.arrivals += 1;
        self.jobs.insert(((turns / 4).checked_ilog(4).map_or(0, |log| log + 1), job.run.serial, self.arrivals), job);
    }
}

impl Shared {
    fn work(&self) {
        let mut queue = self.queue.lock();
        while !queue.closed {
            let Some((_, job)) = queue.jobs.pop_first() else {
                self.wake.wait(&mut queue);
                continue;
            };
            if let Some(unfinished) = MutexGuard::unlocked(&mut queue, || job.take_turn()) {
                queue.push(unfinished);
            }
        }
    }
}

impl Job {
    fn take_turn(mut self) -> Option<Self> {
        let began = Instant::now();
        // A panic drops the task's sender, which fails its query and no other.
        let over = catch_unwind(AssertUnwindSafe(|| (self.turn)(&self.run))).unwrap_or(true);
        self.run.busy_us.fetch_add(began.elapsed().as_micros() as u64, Relaxed);
        (!over).then_some(self)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.queue.lock().closed = true;
        self.shared.wake.notify_all();
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Pool").field("threads", &self.threads).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Limits;
    use crate::run::StopOnDrop;

    struct Endless;

    impl Task for Endless {
        fn step(&mut self) -> Result<bool> {
            std::thread::sleep(TURN);
            Ok(false)
        }
    }

    #[tokio::test]
    async fn endless_queries_let_a_light_one_through_and_stop_when_dropped() {
        let pool = Arc::new(Pool::new(1, usize::MAX));
        let heavy = Run::new(&pool, &Limits::default());
        let endless = [pool.submit(&heavy, Endless), pool.submit(&heavy, Endless)];
        assert_eq!(Run::new(&pool, &Limits::default()).call(usize::MAX, || Ok(7)).await, Ok(7));
        drop(StopOnDrop::new(&heavy));
        for task in endless {
            assert!(matches!(task.await, Err(Error::Cancelled(_))));
        }
    }
}
