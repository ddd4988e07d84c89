//! Replaces cells of rows that other daemons may be writing and compacting at the same time.
//!
//! Three rules keep every point:
//!
//! - The new cell is stamped like its newest source, not by the clock, so a correction that arrived after the row was
//!   read still outranks it.
//! - A tombstone reaches only up to the version that was read, so such a correction also survives in a source's column.
//! - No source is removed before the new cell has been read back, since someone else's tombstone may hide it.

use tidemark_hbase_rpc::{Get, LATEST, Mutations, Table};
use tidemark_model::Result;
use tidemark_schema::{Cell, OwnedCell, StoredPoint, pack};

use crate::rows::{DATA_FAMILY, storage};

/// At up to 12 bytes each, these stay below HBase's default limit of 10 MB for a cell.
pub(crate) const MAX_POINTS_IN_CELL: usize = 800_000;

/// A change to one row.
#[derive(Debug, Default)]
pub(crate) struct Rewrite {
    key: Vec<u8>,
    new_cells: Vec<OwnedCell>,
    /// Columns, each with the timestamp up to which it goes.
    tombstones: Vec<(Vec<u8>, i64)>,
    outlasts_compaction: bool,
}

/// What to do about a new cell that a tombstone hides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfHidden {
    /// Leave the row as it is.
    Skip,
    /// Write the cell again with the server's time.
    Restamp,
}

impl Rewrite {
    pub(crate) fn new(key: &[u8]) -> Self {
        Self { key: key.to_vec(), ..Self::default() }
    }

    /// Adds these points in as few cells as HBase allows, which is nearly always one.
    pub(crate) fn put(&mut self, points: &[StoredPoint], written_ms: i64) {
        for points in points.chunks(MAX_POINTS_IN_CELL) {
            let mut cell = OwnedCell { written_ms, ..OwnedCell::default() };
            pack(points, &mut cell);
            self.new_cells.push(cell);
        }
    }

    /// Removes a cell, unless a new one takes its column.
    pub(crate) fn remove(&mut self, cell: Cell<'_>) {
        self.tombstones.push((cell.qualifier.to_vec(), cell.written_ms));
    }

    /// Has the new cells written once more after the tombstones, a millisecond later. That is beyond the reach of
    /// the tombstones of a compaction which has read the row before the change was complete.
    pub(crate) fn outlast_compaction(&mut self) {
        self.outlasts_compaction = true;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.new_cells.is_empty() && self.tombstones.is_empty()
    }

    pub(crate) fn removals(&self) -> usize {
        self.tombstones.len()
    }
}

/// Makes the changes, and returns those that were made.
pub(crate) async fn apply(table: &Table, rewrites: Vec<Rewrite>, if_hidden: IfHidden) -> Result<Vec<Rewrite>> {
    let (mut done, hidden) = put(table, rewrites, None).await?;
    if if_hidden == IfHidden::Restamp {
        done.extend(put(table, hidden, Some(LATEST)).await?.0);
    }
    let mut removals = Mutations::default();
    for Rewrite { key, new_cells, tombstones, outlasts_compaction } in &done {
        for (qualifier, up_to_ms) in tombstones {
            if new_cells.iter().all(|cell| cell.qualifier != *qualifier) {
                removals.delete_column(key, DATA_FAMILY, qualifier, *up_to_ms);
            }
        }
        for cell in new_cells.iter().filter(|_| *outlasts_compaction) {
            removals.put(key, DATA_FAMILY, &cell.qualifier, cell.written_ms + 1, &cell.value);
        }
    }
    table.apply(removals).await.map_err(storage)?;
    Ok(done)
}

/// Writes the new cells, and returns the changes whose cells can all be read back, and the others.
async fn put(table: &Table, rewrites: Vec<Rewrite>, stamp: Option<i64>) -> Result<(Vec<Rewrite>, Vec<Rewrite>)> {
    let (mut puts, mut gets) = (Mutations::default(), Vec::new());
    for Rewrite { key, new_cells, .. } in &rewrites {
        for cell in new_cells {
            puts.put(key, DATA_FAMILY, &cell.qualifier, stamp.unwrap_or(cell.written_ms), &cell.value);
            gets.push(Get::new(key.clone()).column(DATA_FAMILY, &cell.qualifier[..]));
        }
    }
    table.apply(puts).await.map_err(storage)?;
    let mut read_back = table.get(&gets).await.map_err(storage)?.into_iter();
    Ok(rewrites.into_iter().partition(|rewrite| {
        read_back.by_ref().take(rewrite.new_cells.len()).filter(|row| row.is_empty()).count() == 0
    }))
}
