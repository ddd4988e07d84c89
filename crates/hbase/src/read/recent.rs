//! Lists series and finds their last points from the data table alone, mostly by row keys.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tidemark_hbase_rpc::{Filter, Get, Row};
use tidemark_model::{Point, Result, Selector, SeriesKey, SeriesKeys, Window};
use tidemark_schema::ROW_SPAN_MS;

use super::plan::{Edge, edge_row};
use super::{Order, Selection, Wanted};
use crate::rows::{DATA_FAMILY, now_ms, storage};
use crate::space::Space;
use crate::store::Shared;

/// The rows of each series that a search reads first. The newest may have only just begun.
const FIRST_STEP_ROWS: u64 = 2;
/// Each further step reads this many times as much, up to a limit that bounds the keys held.
const STEP_GROWTH: u64 = 4;
const MAX_STEP_ROWS: u64 = 512;
/// Whole rows that are fetched together.
const ROWS_AT_ONCE: usize = 256;

pub(crate) async fn series(shared: &Arc<Shared>, selector: &Selector, window: Option<Window>) -> Result<SeriesKeys> {
    let mut found = BTreeSet::new();
    if let Some(window) = window {
        add_series(shared, selector, window, &mut found).await?;
    } else {
        let mut retreat = Retreat::new(shared, selector, None)?;
        while let Some(step) = retreat.next(found.len()).await? {
            retreat.rows_examined += add_series(shared, selector, step, &mut found).await?;
        }
    }
    Ok(found.iter().map(SeriesKey::as_ref).collect())
}

/// Adds the series that have data of the selector's kind in rows that overlap the window. Returns the rows examined.
async fn add_series(
    shared: &Arc<Shared>,
    selector: &Selector,
    window: Window,
    found: &mut BTreeSet<SeriesKey>,
) -> Result<u64> {
    let space = shared.spaces.of(selector.kind)?;
    let has_data = |row: &Row| row.cells().any(|cell| space.owns(cell.qualifier));
    let mut selection = Selection::open(shared, selector, window, Wanted::FirstQualifier, Order::Any).await?;
    while let Some(selected) = selection.next().await? {
        let key = |position| selected.series.get(position).to_key();
        let (sure, mut unsure): (Vec<_>, Vec<_>) = selected.rows.iter().partition(|selected| has_data(&selected.row));
        found.extend(sure.iter().map(|selected| key(selected.series)));
        // A row that begins with a cell of another kind must be looked into.
        loop {
            unsure.retain(|selected| !found.contains(&key(selected.series)));
            if unsure.is_empty() {
                break;
            }
            let some = unsure.split_off(unsure.len().saturating_sub(ROWS_AT_ONCE));
            let rows = fetch(space, some.iter().map(|selected| selected.row.key())).await?;
            found.extend(
                some.iter().zip(&rows).filter(|(_, row)| has_data(row)).map(|(selected, _)| key(selected.series)),
            );
        }
    }
    Ok(selection.rows_examined())
}

pub(crate) async fn last(
    shared: &Arc<Shared>,
    selector: &Selector,
    window: Option<Window>,
) -> Result<Vec<(SeriesKey, Point)>> {
    let mut found = BTreeMap::new();
    let mut retreat = Retreat::new(shared, selector, window)?;
    while let Some(step) = retreat.next(found.len()).await? {
        let mut rows_of: BTreeMap<SeriesKey, Vec<(Row, u32)>> = BTreeMap::new();
        let mut selection = Selection::open(shared, selector, step, Wanted::FirstQualifier, Order::Any).await?;
        while let Some(selected) = selection.next().await? {
            for row in selected.rows {
                let series = selected.series.get(row.series).to_key();
                if !found.contains_key(&series) {
                    rows_of.entry(series).or_default().push((row.row, row.base_secs));
                }
            }
        }
        retreat.rows_examined += selection.rows_examined();
        add_last_points(shared, retreat.space, step, rows_of.into_iter().collect(), &mut found).await?;
    }
    Ok(found.into_iter().collect())
}

/// Reads each series' rows, which are given oldest first, from the newest back until one has a point in the window.
async fn add_last_points(
    shared: &Shared,
    space: &Space,
    window: Window,
    mut pending: Vec<(SeriesKey, Vec<(Row, u32)>)>,
    found: &mut BTreeMap<SeriesKey, Point>,
) -> Result<()> {
    let mut merged = Vec::new();
    while !pending.is_empty() {
        let some = pending.split_off(pending.len().saturating_sub(ROWS_AT_ONCE));
        let some: Vec<_> =
            some.into_iter().filter_map(|(series, mut rows)| Some((series, rows.pop()?, rows))).collect();
        let rows = fetch(space, some.iter().map(|(_, (newest, _), _)| newest.key())).await?;
        for ((series, (_, base_secs), older), row) in some.into_iter().zip(&rows) {
            let mut last = None;
            space.read_numbers(row, base_secs, shared.options.duplicates, &mut merged, |point| {
                last = Some(point).filter(|point| window.contains(point.time.ms())).or(last);
            })?;
            match last {
                Some(point) => drop(found.insert(series, point)),
                None => pending.push((series, older)),
            }
        }
    }
    Ok(())
}

async fn fetch(space: &Space, keys: impl Iterator<Item = &[u8]>) -> Result<Vec<Row>> {
    let get = |key| match space.column_prefixes() {
        Some(prefixes) => Get::new(key).family(DATA_FAMILY).filter(Filter::ColumnPrefixes(prefixes)),
        None => Get::new(key).family(DATA_FAMILY),
    };
    let gets: Vec<Get> = keys.map(get).collect();
    space.table.get(&gets).await.map_err(storage)
}

/// Steps back through time from a metric's newest row, in growing windows, and skips what is empty.
struct Retreat<'a> {
    shared: &'a Shared,
    space: &'a Space,
    selector: &'a Selector,
    /// What has not been stepped over yet.
    left: Window,
    /// Whether the options' lookback ends the search, rather than the start of a window.
    is_bounded: bool,
    /// How many rows of a series the steps have covered.
    rows_covered: u64,
    rows_examined: u64,
}

impl<'a> Retreat<'a> {
    fn new(shared: &'a Shared, selector: &'a Selector, window: Option<Window>) -> Result<Self> {
        let (space, left) = (shared.spaces.of(selector.kind)?, window.unwrap_or(Window::ALL).intersect(Window::ALL));
        Ok(Self { shared, space, selector, left, is_bounded: window.is_none(), rows_covered: 0, rows_examined: 0 })
    }

    async fn next(&mut self, series_found: usize) -> Result<Option<Window>> {
        let rows = self.next_step_rows();
        if rows == 0 || self.selector.only.as_ref().is_some_and(|only| only.len() == series_found) {
            return Ok(None);
        }
        let Some(newest) = edge_row(self.shared, self.space, self.selector, self.left, Edge::Newest).await? else {
            return Ok(None);
        };
        let start_ms = (1..rows).fold(newest.start_ms, |start_ms, _| self.space.row((start_ms - 1).max(0)).start_ms);
        let step = self.left.intersect(Window::new(start_ms, newest.end_ms));
        self.left.end_ms = start_ms;
        self.rows_covered += rows;
        Ok(Some(step))
    }

    fn next_step_rows(&self) -> u64 {
        let grown = (self.rows_covered * (STEP_GROWTH - 1)).clamp(FIRST_STEP_ROWS, MAX_STEP_ROWS);
        if !self.is_bounded {
            return grown;
        }
        let lookback = self.shared.options.lookback;
        let affordable = lookback.rows.saturating_sub(self.rows_examined).saturating_mul(self.rows_covered);
        let allowed = u64::from(lookback.hours).saturating_sub(self.rows_covered);
        // A stray point in the future must not use up the search before it reaches the present.
        let owed = if self.left.end_ms > now_ms() - ROW_SPAN_MS { FIRST_STEP_ROWS } else { 0 };
        grown.min(allowed).min(affordable / self.rows_examined.max(1)).max(owed)
    }
}
