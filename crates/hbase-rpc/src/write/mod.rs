//! The write queue of a table.
//!
//! Every writer hands its [`Mutations`] to one task, the `dispatcher`, which files each cell in a `backlog` by the
//! range of its row and, within the range, in one of several lanes by a hash. Whenever a server can take a
//! request, the dispatcher fills one from that server's lanes, oldest first. There is no timer: an idle server gets a
//! lone cell at once, and a busy one gets everything that came while it worked, with each row's cells joined.
//!
//! **Order.** A row always belongs to one lane, a lane is in at most one request at a time, a request has at most one
//! action for a row, and what fails goes back to the front of its lane. So no change overtakes an earlier one to the
//! same row. A range is cut up to follow a split only while none of its lanes is in a request.
//!
//! One case is beyond a client's reach: a request that was given up for want of an answer may still be carried out.
//! Its connection is closed, which makes a server drop it unless a handler has already begun.

mod backlog;
mod dispatcher;
mod mutations;
mod request;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use self::backlog::{Entry, Submission};
use self::dispatcher::Dispatcher;
pub use self::mutations::Mutations;
pub(crate) use self::mutations::check_row_key;
use crate::locator::Locator;
use crate::retry::gave_up;
use crate::{Error, Result, Table};

/// Why the queue is not moving, if it is not.
type Trouble = Arc<Mutex<Option<String>>>;

/// Gives the same number to rows whose keys are near each other.
type Neighbourhood = Arc<dyn Fn(&[u8]) -> u64 + Send + Sync>;

impl Table {
    /// Has rows for which `neighbourhood` gives the same number travel in the same request. Most of a put's cost is
    /// the search of the server's sorted memory, and that halves when the row before it was close by. The numbers
    /// should still be many, since each has one request at a time. Only a call before the first write counts.
    pub fn keep_together(&self, neighbourhood: impl Fn(&[u8]) -> u64 + Send + Sync + 'static) {
        self.writes.neighbourhood.get_or_init(|| Arc::new(neighbourhood));
    }

    /// Queues changes, and waits only for room. They are retried until they are stored, however long that takes and
    /// whatever becomes of the receipt, unless HBase finds fault with the changes themselves. A missing table or
    /// permission only holds them up.
    pub async fn enqueue(&self, mutations: Mutations) -> Result<Receipt> {
        self.writes.submit(mutations, false).await
    }

    /// Makes changes and waits until they are stored. Those that are unsent when the wait ends are never sent.
    pub async fn apply(&self, mutations: Mutations) -> Result<()> {
        self.writes.submit(mutations, true).await?.wait().await
    }
}

/// Tells what became of queued changes.
#[derive(Debug)]
pub struct Receipt {
    reply: oneshot::Receiver<Result<()>>,
    outcome: Option<Result<()>>,
    patience: Duration,
    trouble: Trouble,
}

impl Receipt {
    /// Waits until every change is stored. After [`Error::Unavailable`] they are still queued, and it may be called
    /// again. After any other error, the changes that were not refused have been stored.
    pub async fn wait(&mut self) -> Result<()> {
        if let Some(outcome) = &self.outcome {
            return outcome.clone();
        }
        let reply = timeout(self.patience, &mut self.reply).await;
        let reply = reply.map_err(|_| gave_up(self.patience, self.trouble.lock().as_deref()))?;
        self.outcome.insert(reply.unwrap_or(Err(Error::Closed))).clone()
    }

    /// The final outcome, if there is one yet.
    pub fn outcome(&mut self) -> Option<Result<()>> {
        if self.outcome.is_none() {
            self.outcome = match self.reply.try_recv() {
                Ok(outcome) => Some(outcome),
                Err(TryRecvError::Empty) => None,
                Err(TryRecvError::Closed) => Some(Err(Error::Closed)),
            };
        }
        self.outcome.clone()
    }
}

pub(crate) struct WriteQueue {
    locator: Arc<Locator>,
    /// A permit for each free byte. It is fair, so a large write is not starved by small ones.
    room: Arc<Semaphore>,
    capacity: u32,
    trouble: Trouble,
    neighbourhood: OnceLock<Neighbourhood>,
    /// Started by the first write. The channel is bounded by `room`.
    dispatcher: OnceLock<(mpsc::UnboundedSender<Submission>, AbortHandle)>,
}

impl WriteQueue {
    pub fn new(locator: Arc<Locator>) -> Self {
        let capacity = locator.cluster.config.write_buffer_bytes.clamp(1, u32::MAX as usize >> 3);
        let room = Arc::new(Semaphore::new(capacity));
        Self {
            locator,
            room,
            capacity: capacity as u32,
            trouble: Trouble::default(),
            neighbourhood: OnceLock::new(),
            dispatcher: OnceLock::new(),
        }
    }

    pub fn trouble(&self) -> Option<String> {
        self.trouble.lock().clone()
    }

    pub fn buffered_bytes(&self) -> usize {
        self.capacity as usize - self.room.available_permits()
    }

    async fn submit(&self, mut mutations: Mutations, needs_waiter: bool) -> Result<Receipt> {
        let cluster = &self.locator.cluster;
        mutations.check(cluster.config.max_cell_bytes)?;
        if mutations.block.capacity() > 2 * mutations.block.len() {
            mutations.block.shrink_to_fit();
        }
        let bytes = size_of::<Submission>() + mutations.bytes() + mutations.len() * size_of::<Entry>();
        // One that is larger than the whole buffer has it to itself.
        let bytes = bytes.min(self.capacity as usize);
        if self.room.available_permits() < bytes {
            cluster.statistics.lock().writers_blocked += 1;
        }
        let room =
            self.wait_for(self.room.clone().acquire_many_owned(bytes as u32)).await?.map_err(|_| Error::Closed)?;

        let (sender, reply) = oneshot::channel();
        let (submissions, _) = self.dispatcher.get_or_init(|| {
            let (submissions, receiver) = mpsc::unbounded_channel();
            let dispatcher =
                Dispatcher::new(self.locator.clone(), self.trouble.clone(), self.neighbourhood.get().cloned());
            (submissions, tokio::spawn(dispatcher.run(receiver)).abort_handle())
        });
        submissions.send(Submission::new(mutations, sender, needs_waiter, room)).map_err(|_| Error::Closed)?;
        Ok(Receipt { reply, outcome: None, patience: cluster.config.operation_timeout, trouble: self.trouble.clone() })
    }

    pub async fn close(&self) -> Result<()> {
        let drained = self.wait_for(self.room.acquire_many(self.capacity)).await;
        self.room.close();
        if let Some((_, task)) = self.dispatcher.get() {
            task.abort();
        }
        drained.map(drop)
    }

    async fn wait_for<T>(&self, room: impl Future<Output = T>) -> Result<T> {
        let patience = self.locator.cluster.config.operation_timeout;
        timeout(patience, room).await.map_err(|_| gave_up(patience, self.trouble.lock().as_deref()))
    }
}
