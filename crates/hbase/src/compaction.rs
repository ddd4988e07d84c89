//! Merges the cells of each past hour into one, which takes a sixth of the space and is read many times faster.
//!
//! A row waits for this once a point is written to it, or once a query finds it unmerged. The queue is only in
//! memory: a row that a restart makes it forget stays right, and the next query brings it back.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;
use tidemark_hbase_rpc::{Get, Row};
use tidemark_model::Result;
use tidemark_schema::{Cell, CellKind, ROW_SPAN_MS, ROW_SPAN_SECS, merge};

use crate::rewrite::{self, IfHidden, MAX_POINTS_IN_CELL, Rewrite};
use crate::rows::{DATA_FAMILY, cells, damaged, now_ms, storage};
use crate::space::{Form, Space, SpaceId};
use crate::store::Shared;
use crate::{CellFormat, Compaction, Options};

/// How much is read, merged and written together.
const BYTES_AT_ONCE: usize = 4 << 20;
const FIRST_ROWS_AT_ONCE: usize = 16;
const MAX_ROWS_AT_ONCE: usize = 256;

type RowKey = Box<[u8]>;

/// The rows that wait to be compacted.
pub(crate) struct CompactionQueue {
    /// `None` if no row ever is.
    pace: Option<Compaction>,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    /// Row keys by base time and space.
    rows: BTreeMap<(u32, SpaceId), HashSet<RowKey>>,
    count: usize,
}

impl CompactionQueue {
    pub(crate) fn new(options: &Options) -> Self {
        let may_compact = !options.read_only && !options.stamp_with_point_time && options.cells != CellFormat::Appended;
        Self { pace: options.compaction.filter(|_| may_compact), waiting: Mutex::default() }
    }

    pub(crate) fn pace(&self) -> Option<Compaction> {
        self.pace
    }

    pub(crate) fn len(&self) -> usize {
        self.waiting.lock().count
    }

    /// Adds rows, each given as any row key of its series and its base time.
    pub(crate) fn add<'a>(&self, shared: &Shared, space: &Space, rows: impl Iterator<Item = (&'a [u8], u32)>) {
        let (Some(pace), Form::Points) = (self.pace, &space.form) else { return };
        let mut key = Vec::new();
        let Waiting { rows: waiting, count } = &mut *self.waiting.lock();
        for (series_key, base_secs) in rows {
            series_key.clone_into(&mut key);
            shared.layout().set_base(&mut key, base_secs);
            if waiting.get(&(base_secs, space.id)).is_some_and(|keys| keys.contains(&key[..])) {
                continue;
            }
            if *count < pace.max_waiting_rows {
                waiting.entry((base_secs, space.id)).or_default().insert(key[..].into());
                *count += 1;
            } else {
                shared.counters.compactions_skipped.add(1);
            }
        }
    }

    /// Takes up to `limit` rows of the oldest hour, if that is over.
    fn take(&self, limit: usize) -> Option<(u32, SpaceId, Vec<RowKey>)> {
        let Waiting { rows, count } = &mut *self.waiting.lock();
        let mut oldest = rows.first_entry().filter(|entry| limit > 0 && is_past(entry.key().0))?;
        let (base_secs, space) = *oldest.key();
        let keys: Vec<_> = oldest.get_mut().extract_if(|_| true).take(limit).collect();
        *count -= keys.len();
        if oldest.get().is_empty() {
            oldest.remove();
        }
        Some((base_secs, space, keys))
    }
}

/// Whether the hour of a row is over.
pub(crate) fn is_past(base_secs: u32) -> bool {
    i64::from(base_secs) * 1000 + ROW_SPAN_MS < now_ms()
}

/// The cells that compaction would merge, if it would merge any. Like OpenTSDB, it leaves appended rows alone.
pub(crate) fn sources(row: &Row) -> Option<impl Iterator<Item = Cell<'_>> + Clone> {
    let sources = cells(row).filter(|cell| cell.kind().holds_points());
    let (mut count, mut most_points) = (0, 0);
    for cell in sources.clone() {
        if cell.kind() == CellKind::Append {
            return None;
        }
        count += 1;
        most_points += cell.qualifier.len() / 2;
    }
    (count > most_points.div_ceil(MAX_POINTS_IN_CELL)).then_some(sources)
}

/// Compacts for as long as the store is open. All rows of an hour fall due together, so they are spread over the next.
pub(crate) async fn run(shared: Arc<Shared>, pace: Compaction) {
    let share = pace.interval.as_secs_f64() * f64::from(pace.speed) / f64::from(ROW_SPAN_SECS);
    loop {
        tokio::time::sleep(pace.interval).await;
        let limit = pace.min_rows.max((shared.compaction_queue.len() as f64 * share) as usize).max(1);
        if let Err(error) = compact_waiting(&shared, limit).await {
            shared.counters.compaction_errors.add(1);
            tracing::warn!("Compaction will be tried again: {error}");
        }
    }
}

/// Looks at up to `limit` waiting rows, and returns how many it has compacted.
pub(crate) async fn compact_waiting(shared: &Shared, mut limit: usize) -> Result<u64> {
    let queue = &shared.compaction_queue;
    let (mut round, mut outcome, mut postponed) = (Round::default(), Ok(()), Vec::new());
    while outcome.is_ok()
        && let Some((base_secs, space, mut keys)) = queue.take(limit.min(round.rows_at_once()))
    {
        limit -= keys.len();
        outcome = compact_rows(shared, shared.spaces.get(space), &mut keys, &mut round).await;
        postponed.push((base_secs, space, keys));
    }
    for (base_secs, space, keys) in postponed {
        queue.add(shared, shared.spaces.get(space), keys.iter().map(|key| (&key[..], base_secs)));
    }
    outcome.map(|()| round.rows_compacted)
}

#[derive(Default)]
struct Round {
    rows_compacted: u64,
    largest_row_bytes: Option<usize>,
}

impl Round {
    /// A row may hold two points or three million, so the rows seen so far say how many to read together.
    fn rows_at_once(&self) -> usize {
        self.largest_row_bytes
            .map_or(FIRST_ROWS_AT_ONCE, |bytes| (BYTES_AT_ONCE / bytes.max(1)).clamp(1, MAX_ROWS_AT_ONCE))
    }
}

/// Leaves in `keys` the rows that must wait longer.
async fn compact_rows(shared: &Shared, space: &Space, keys: &mut Vec<RowKey>, round: &mut Round) -> Result<()> {
    // A row joins the queue before its points are stored.
    shared.unsettled.wait_for_submitted().await;
    let quiet_ms = shared.compaction_queue.pace.map_or(0, |pace| pace.quiet.as_millis() as i64);
    let quiet_since_ms = now_ms() - quiet_ms;
    let gets: Vec<Get> = keys.iter().map(|key| Get::new(&key[..]).family(DATA_FAMILY)).collect();
    let rows = space.table.get(&gets).await.map_err(storage)?;
    round.largest_row_bytes = round.largest_row_bytes.max(rows.iter().map(Row::bytes).max());

    let (mut rewrites, mut busy, mut points) = (Vec::new(), Vec::new(), Vec::new());
    for row in &rows {
        let Some(sources) = sources(row) else { continue };
        let newest_ms = sources.clone().map(|cell| cell.written_ms).max().unwrap_or_default();
        if newest_ms >= quiet_since_ms {
            busy.push(row.key().into());
        } else if let Err(reason) = merge(sources.clone(), shared.options.duplicates, &mut points) {
            shared.counters.compaction_errors.add(1);
            tracing::warn!("{}", damaged(row.key(), reason));
        } else {
            let mut rewrite = Rewrite::new(row.key());
            rewrite.put(&points, newest_ms);
            sources.for_each(|cell| rewrite.remove(cell));
            rewrites.push(rewrite);
        }
    }
    let done = rewrite::apply(&space.table, rewrites, IfHidden::Skip).await?;
    shared.counters.rows_compacted.add(done.len());
    shared.counters.cells_compacted.add(done.iter().map(Rewrite::removals).sum::<usize>());
    *keys = busy;
    round.rows_compacted += done.len() as u64;
    Ok(())
}
