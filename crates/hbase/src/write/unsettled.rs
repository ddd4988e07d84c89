//! Makes the later of two points for one series and millisecond win.
//!
//! Points of different widths or units go to different columns, and readers choose between them by HBase's
//! timestamps, which count whole milliseconds. So two such points must never get the same timestamp. Within a batch
//! the earlier one is dropped. Across batches the later one waits until the earlier has *settled*: HBase has stored
//! it, and a millisecond has passed. A commit waits for the same, which orders writes to different daemons too.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use parking_lot::Mutex;
use tidemark_model::{Error, Result};
use tokio::sync::{OwnedRwLockReadGuard, RwLock, watch};

use super::Entry;
use crate::store::Shared;

/// The points of all writers that have not settled. The client's write buffer bounds their number.
#[derive(Default)]
pub(crate) struct Unsettled {
    hasher: RandomState,
    state: Mutex<State>,
    /// Shared by every writer that holds points back to pack them.
    held_back: Arc<RwLock<()>>,
}

#[derive(Default)]
struct State {
    /// For a hash of series and time, the latest batch with such a point and the point's position in it. Those of
    /// settled batches are swept out together, which costs far less than finding each again.
    moments: HashMap<u64, (BatchId, u32)>,
    /// How many points the batches have.
    points: usize,
    batches: HashMap<BatchId, Ticket>,
    next_batch: BatchId,
}

type BatchId = u32;

/// At most, so that no mention of a batch lasts until its id comes round again.
const BATCHES_PER_SWEEP: BatchId = 1 << 20;

/// Tells the outcome of a batch once it has settled.
#[derive(Clone)]
pub(super) struct Ticket(watch::Receiver<Option<Result<()>>>);

/// A batch's hold on the series and times of its points, which ends when this is dropped.
pub(super) struct Claim {
    shared: Arc<Shared>,
    batch: BatchId,
    points: usize,
    earlier: Vec<Ticket>,
    outcome: watch::Sender<Option<Result<()>>>,
}

impl Unsettled {
    pub(super) fn hasher(&self) -> &RandomState {
        &self.hasher
    }

    /// Makes [`Self::wait_for_all`] wait until the guard is dropped.
    pub(super) async fn hold_back(&self) -> OwnedRwLockReadGuard<()> {
        self.held_back.clone().read_owned().await
    }

    pub(super) async fn wait_for_all(&self) {
        drop(self.held_back.write().await);
        self.wait_for_submitted().await;
    }

    /// Waits for the points that have been handed to the client so far.
    pub(crate) async fn wait_for_submitted(&self) {
        let tickets: Vec<Ticket> = self.state.lock().batches.values().cloned().collect();
        for mut ticket in tickets {
            ticket.wait().await;
        }
    }
}

impl Claim {
    /// Also drops each entry that a later one of the batch replaces.
    pub(super) fn new(shared: Arc<Shared>, entries: &mut Vec<Entry<'_>>) -> Self {
        let Unsettled { hasher, state, .. } = &shared.unsettled;
        // Cells that carry their point's time have no order of writing.
        let ordered = if shared.options.stamp_with_point_time { &[] } else { &entries[..] };
        let moments: Vec<u64> = ordered.iter().map(|entry| hasher.hash_one((entry.series, entry.time.ms()))).collect();
        let (outcome, ticket) = watch::channel(None);
        let (mut earlier, mut replaced) = (Vec::new(), Vec::new());

        let mut state = state.lock();
        let batch = state.next_batch;
        state.next_batch = batch.wrapping_add(1);
        state.batches.insert(batch, Ticket(ticket));
        state.points += moments.len();
        for (position, &moment) in moments.iter().enumerate() {
            match state.moments.insert(moment, (batch, position as u32)) {
                Some((other, _)) if other != batch => earlier.push(other),
                Some((_, previous)) => {
                    let (previous_entry, entry) = (&entries[previous as usize], &entries[position]);
                    if (previous_entry.key, previous_entry.time.ms()) == (entry.key, entry.time.ms()) {
                        replaced.push(previous as usize);
                    }
                }
                None => {}
            }
        }
        earlier.sort_unstable();
        earlier.dedup();
        let earlier = earlier.iter().filter_map(|other| state.batches.get(other).cloned()).collect();
        drop(state);

        if !replaced.is_empty() {
            replaced.sort_unstable();
            let mut positions = 0..;
            entries.retain(|_| positions.next().is_some_and(|position| replaced.binary_search(&position).is_err()));
        }
        Self { shared, batch, points: moments.len(), earlier, outcome }
    }

    pub(super) async fn wait_for_earlier_writes(&mut self) {
        for mut ticket in self.earlier.drain(..) {
            ticket.wait().await;
        }
    }

    pub(super) fn ticket(&self) -> Ticket {
        Ticket(self.outcome.subscribe())
    }

    pub(super) fn settle(self, outcome: Result<()>) {
        self.outcome.send_replace(Some(outcome));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.outcome.borrow().is_none() {
            self.outcome.send_replace(Some(Err(Error::Cancelled("The write was abandoned".into()))));
        }
        let State { moments, points, batches, .. } = &mut *self.shared.unsettled.state.lock();
        batches.remove(&self.batch);
        *points -= self.points;
        // A sweep visits the whole table, however little of it is in use.
        let is_worthwhile = moments.len().saturating_sub(*points) > (*points).max(moments.capacity() / 2);
        if is_worthwhile || self.batch.is_multiple_of(BATCHES_PER_SWEEP) {
            moments.retain(|_, (batch, _)| batches.contains_key(batch));
        }
    }
}

impl Ticket {
    pub(super) fn outcome(&self) -> Option<Result<()>> {
        self.0.borrow().clone()
    }

    pub(super) async fn wait(&mut self) {
        // A claim sets an outcome before it goes, so this cannot fail without one.
        let _ = self.0.wait_for(Option::is_some).await;
    }
}
