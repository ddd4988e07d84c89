//! Holds a writer's points back for a moment, so that more of them share a cell.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tidemark_model::{Result, WriteBatch, Writer};
use tokio::sync::{Mutex, OwnedRwLockReadGuard};

use super::{DirectWriter, in_time};
use crate::store::Shared;

/// Leaves time to store the points within the second that [`Writer::write`] promises.
const MAX_HOLD: Duration = Duration::from_millis(500);
/// About 20 MB.
const MAX_HELD_POINTS: usize = 1 << 18;

pub(super) struct PackingWriter {
    shared: Arc<Shared>,
    /// Also reached by the timer, which is how points leave a writer that is idle or dropped.
    held: Arc<Mutex<Held>>,
}

struct Held {
    batch: WriteBatch,
    /// Present while the batch has points, and so while a timer runs.
    hold: Option<OwnedRwLockReadGuard<()>>,
    /// How often the batch has been let go.
    releases: u64,
    writer: DirectWriter,
    /// What went wrong when the timer let it go.
    unreported: Result<()>,
}

impl PackingWriter {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let writer = DirectWriter::new(shared.clone());
        let held = Held { batch: WriteBatch::default(), hold: None, releases: 0, writer, unreported: Ok(()) };
        Self { shared, held: Arc::new(Mutex::new(held)) }
    }
}

impl Held {
    async fn release(&mut self) -> Result<()> {
        let submitted = self.writer.submit(&self.batch).await;
        self.batch.clear();
        self.hold = None;
        self.releases += 1;
        std::mem::replace(&mut self.unreported, Ok(())).and(submitted)
    }
}

#[async_trait]
impl Writer for PackingWriter {
    async fn write(&mut self, batch: &WriteBatch) -> Result<()> {
        self.shared.check_writable()?;
        let mut held = self.held.lock().await;
        if held.hold.is_none() {
            held.hold = Some(self.shared.unsettled.hold_back().await);
            tokio::spawn(release_later(self.held.clone(), held.releases));
        }
        held.batch.keep_doubles(batch.keeps_doubles());
        batch.points().for_each(|(token, point)| held.batch.push(token, point));
        for (token, time, histogram) in batch.histograms() {
            held.batch.push_histogram(token, *time, histogram.clone());
        }
        if held.batch.len() >= MAX_HELD_POINTS {
            held.release().await?;
        }
        held.writer.collect_outcomes()
    }

    async fn commit(&mut self) -> Result<()> {
        in_time(&self.shared, async {
            let mut held = self.held.lock().await;
            held.release().await?;
            held.writer.settle().await
        })
        .await
    }
}

async fn release_later(held: Arc<Mutex<Held>>, releases: u64) {
    tokio::time::sleep(MAX_HOLD).await;
    let mut held = held.lock().await;
    if held.releases == releases {
        held.unreported = held.release().await;
        held.batch = WriteBatch::default();
    }
}
