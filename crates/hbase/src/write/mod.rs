//! Points on their way to HBase. The client batches and retries them; this decides what cells they become.

mod encode;
mod packing;
mod unsettled;

use std::hash::BuildHasher;
use std::sync::Arc;

use async_trait::async_trait;
use tidemark_hbase_rpc::{self as rpc, Receipt};
use tidemark_model::{Error, Histogram, Result, Timestamp, Value, WriteBatch, Writer};
use tidemark_schema::{FloatWidth, histogram};

use self::packing::PackingWriter;
pub(crate) use self::unsettled::Unsettled;
use self::unsettled::{Claim, Ticket};
use crate::CellFormat;
use crate::rows::{next_millisecond, storage};
use crate::space::{Form, Space, SpaceId, Spaces};
use crate::store::Shared;

/// One point or histogram of a batch.
#[derive(Clone, Copy)]
struct Entry<'a> {
    space: SpaceId,
    /// Its row key, but for the base time.
    key: &'a [u8],
    /// A hash of the space and the key.
    series: u64,
    time: Timestamp,
    content: Content<'a>,
}

#[derive(Clone, Copy)]
enum Content<'a> {
    Number(Value),
    Histogram(&'a Histogram),
}

pub(crate) fn writer(shared: Arc<Shared>) -> Box<dyn Writer> {
    match shared.options.cells {
        CellFormat::Packed => Box::new(PackingWriter::new(shared)),
        CellFormat::Single | CellFormat::Appended => Box::new(DirectWriter::new(shared)),
    }
}

/// Waits for everything that any writer has been given.
pub(crate) async fn sync(shared: &Shared) -> Result<()> {
    in_time(shared, async {
        shared.unsettled.wait_for_all().await;
        Ok(())
    })
    .await
}

async fn in_time(shared: &Shared, storing: impl Future<Output = Result<()>>) -> Result<()> {
    let limit = shared.options.client.operation_timeout;
    tokio::time::timeout(limit, storing).await.unwrap_or_else(|_| {
        let cause = shared.client.write_trouble().map(|cause| format!(" ({cause})")).unwrap_or_default();
        Err(Error::Unavailable(format!(
            "HBase has not stored the points within {limit:?}{cause}; they stay queued for it"
        )))
    })
}

/// Hands each batch to the client as it comes.
struct DirectWriter {
    shared: Arc<Shared>,
    /// One for each of its batches whose outcome it has not yet reported.
    tickets: Vec<Ticket>,
}

impl DirectWriter {
    fn new(shared: Arc<Shared>) -> Self {
        Self { shared, tickets: Vec::new() }
    }

    async fn submit(&mut self, batch: &WriteBatch) -> Result<()> {
        let mut entries = self.entries(batch)?;
        let floats = if batch.keeps_doubles() { FloatWidth::Double } else { FloatWidth::Shortest };
        while let Some(&Entry { space, .. }) = entries.first() {
            let others = entries.extract_if(.., |entry| entry.space != space).collect();
            let ticket = submit(&self.shared, self.shared.spaces.get(space), entries, floats).await?;
            self.tickets.push(ticket);
            entries = others;
        }
        Ok(())
    }

    fn entries<'a>(&self, batch: &'a WriteBatch) -> Result<Vec<Entry<'a>>> {
        let entry = |token: &'a [u8], time, content| {
            let (space, key) = Spaces::read_token(token);
            Entry { space, key, series: self.shared.unsettled.hasher().hash_one(token), time, content }
        };
        let mut entries = Vec::with_capacity(batch.len());
        entries.extend(batch.points().map(|(token, point)| entry(token, point.time, Content::Number(point.value))));
        for (token, time, histogram) in batch.histograms() {
            if histogram.buckets.len() > histogram::MAX_BUCKETS {
                return Err(Error::Limit(format!("A histogram may have {} buckets", histogram::MAX_BUCKETS)));
            }
            entries.push(entry(token, *time, Content::Histogram(histogram)));
        }
        Ok(entries)
    }

    /// Forgets the batches that have settled, and reports the first of them that failed.
    fn collect_outcomes(&mut self) -> Result<()> {
        let mut first_failure = Ok(());
        self.tickets.retain(|ticket| {
            let Some(outcome) = ticket.outcome() else { return true };
            first_failure = first_failure.clone().and(outcome);
            false
        });
        first_failure
    }

    async fn settle(&mut self) -> Result<()> {
        for ticket in &mut self.tickets {
            ticket.wait().await;
        }
        self.collect_outcomes()
    }
}

#[async_trait]
impl Writer for DirectWriter {
    async fn write(&mut self, batch: &WriteBatch) -> Result<()> {
        self.shared.check_writable()?;
        self.submit(batch).await?;
        self.collect_outcomes()
    }

    async fn commit(&mut self) -> Result<()> {
        in_time(&self.shared.clone(), self.settle()).await
    }
}

/// Queues entries of one space. While HBase is behind or away this waits, which holds the sender back.
async fn submit(
    shared: &Arc<Shared>,
    space: &Space,
    mut entries: Vec<Entry<'_>>,
    floats: FloatWidth,
) -> Result<Ticket> {
    let count = entries.len();
    if let Form::Rollups { interval, .. } = &space.form {
        let slot_start = |time: Timestamp| Timestamp::from_stored(interval.slot_start_ms(time.ms()), false);
        entries.iter_mut().for_each(|entry| entry.time = slot_start(entry.time));
    }
    let mut claim = Claim::new(shared.clone(), &mut entries);
    claim.wait_for_earlier_writes().await;
    let receipt = loop {
        match space.table.enqueue(encode::encode(&shared.options, space, &mut entries, floats)).await {
            Err(rpc::Error::Unavailable(reason)) => {
                shared.check_writable()?;
                tracing::warn!("Writes are held back: {reason}");
            }
            queued => break queued.map_err(storage)?,
        }
    };
    let rows = entries.iter().map(|entry| (entry.key, space.base_secs(entry.time.ms())));
    shared.compaction_queue.add(shared, space, rows);
    let ticket = claim.ticket();
    tokio::spawn(settle(shared.clone(), receipt, claim, count));
    Ok(ticket)
}

async fn settle(shared: Arc<Shared>, mut receipt: Receipt, claim: Claim, count: usize) {
    let outcome = loop {
        // A wait that runs out of time leaves the write queued.
        let _ = receipt.wait().await;
        if let Some(outcome) = receipt.outcome() {
            break outcome.map_err(storage);
        }
    };
    match &outcome {
        Ok(()) => shared.counters.points_stored.add(count),
        Err(error) => {
            shared.counters.points_failed.add(count);
            tracing::error!("HBase refused a batch of {count} points: {error}");
        }
    }
    next_millisecond().await;
    claim.settle(outcome);
}
