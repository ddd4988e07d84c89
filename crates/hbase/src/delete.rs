//! Removes exactly the points of a window, where OpenTSDB removes whole rows.

use std::sync::Arc;

use tidemark_hbase_rpc::Row;
use tidemark_model::{Result, Selector, Window};
use tidemark_schema::{Cell, Malformed, OwnedCell, StoredPoint, merge, pack};

use crate::compaction;
use crate::read::{Order, Selection, Wanted};
use crate::rewrite::{self, IfHidden, Rewrite};
use crate::rows::{cells, damaged, next_millisecond};
use crate::space::Form;
use crate::store::Shared;

pub(crate) async fn delete(shared: &Arc<Shared>, selector: &Selector, window: Window) -> Result<()> {
    let space = shared.spaces.of(selector.kind)?;
    let mut selection = Selection::open(shared, selector, window, Wanted::Data, Order::Any).await?;
    while let Some(selected) = selection.next().await? {
        let mut rewrites = Vec::new();
        for (row, base_secs) in selected.rows() {
            let mut rewrite = Rewrite::new(row.key());
            if matches!(space.form, Form::Points) {
                cut_points(shared, row, base_secs, window, &mut rewrite)
                    .map_err(|reason| damaged(row.key(), reason))?;
            } else {
                let inside = |cell: &Cell<'_>| {
                    space.time_of(base_secs, cell.qualifier).is_some_and(|time| window.contains(time.ms()))
                };
                cells(row).filter(inside).for_each(|cell| rewrite.remove(cell));
            }
            rewrites.push(rewrite);
        }
        rewrite::apply(&space.table, rewrites, IfHidden::Restamp).await?;
    }
    // What is left of a row is stamped one millisecond ahead, and a later write must outrank that too.
    next_millisecond().await;
    next_millisecond().await;
    Ok(())
}

fn cut_points(
    shared: &Shared,
    row: &Row,
    base_secs: u32,
    window: Window,
    rewrite: &mut Rewrite,
) -> Result<(), Malformed> {
    let is_doomed = |point: &StoredPoint| window.contains(point.at(base_secs).time.ms());
    let sources = cells(row).filter(|cell| cell.kind().holds_points());
    let (mut points, mut doomed_cells, mut cuts_a_cell) = (Vec::new(), Vec::new(), false);
    for cell in sources.clone() {
        points.clear();
        cell.read_points(&mut points)?;
        if points.iter().any(is_doomed) {
            doomed_cells.push(cell);
            cuts_a_cell |= !points.iter().all(is_doomed);
        }
    }
    let may_be_compacting = shared.compaction_queue.pace().is_some()
        && compaction::is_past(base_secs)
        && compaction::sources(row).is_some();
    if doomed_cells.is_empty() || !(cuts_a_cell || may_be_compacting) {
        doomed_cells.into_iter().for_each(|cell| rewrite.remove(cell));
        return Ok(());
    }

    // A daemon that has just read the row to compact it would bring the points back. So the cell that it would write
    // gets a tombstone too.
    let newest_ms = sources.clone().map(|cell| cell.written_ms).max().unwrap_or_default();
    merge(sources.clone(), shared.options.duplicates, &mut points)?;
    let mut compacted = OwnedCell { written_ms: newest_ms, ..OwnedCell::default() };
    pack(&points, &mut compacted);
    rewrite.remove(compacted.as_ref());
    sources.for_each(|cell| rewrite.remove(cell));
    points.retain(|point| !is_doomed(point));
    rewrite.put(&points, newest_ms);
    rewrite.outlast_compaction();
    Ok(())
}
