//! Annotations, which live among the points of the data table.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidemark_hbase_rpc::{Filter, Get, LATEST, Mutations, Row, Scan};
use tidemark_model::{Annotation, AnnotationScope, Kind, Result, Selector, SeriesKey, Timestamp, Window};
use tidemark_schema::{Cell, CellKind, Layout, annotation, row_base_secs};

use crate::read::{Order, Selection, Wanted};
use crate::rows::{DATA_FAMILY, after_prefix, cells, damaged, next_millisecond, storage};
use crate::store::Shared;

/// A series (`None` for global), a start, and what is to be stored there, if anything.
pub(crate) type Change<'a> = (Option<&'a SeriesKey>, Timestamp, Option<&'a Annotation>);

fn only_annotations() -> Filter {
    Filter::ColumnPrefixes(vec![vec![annotation::PREFIX]])
}

fn annotation_cells(row: &Row) -> impl Iterator<Item = Cell<'_>> {
    let early = cells(row).take_while(|cell| cell.qualifier.first().is_none_or(|&first| first <= annotation::PREFIX));
    early.filter(|cell| cell.kind() == CellKind::Annotation)
}

/// Appends the annotations of a row that start in the window.
pub(crate) fn decode(layout: &Layout, row: &Row, window: Window, out: &mut Vec<Annotation>) -> Result<()> {
    for cell in annotation_cells(row) {
        let located = |reason| damaged(row.key(), reason);
        let key = layout.parse(row.key()).map_err(located)?;
        let annotation = annotation::decode((!key.is_global()).then(|| key.series()), cell.value).map_err(located)?;
        if window.contains(annotation.start.ms()) {
            out.push(annotation);
        }
    }
    Ok(())
}

pub(crate) async fn read(shared: &Arc<Shared>, scope: AnnotationScope<'_>, window: Window) -> Result<Vec<Annotation>> {
    let (layout, window) = (shared.layout(), window.intersect(Window::ALL));
    let mut found = Vec::new();
    let keys = match scope {
        _ if window.is_empty() => None,
        AnnotationScope::All => Some((Vec::new(), Vec::new())),
        AnnotationScope::Global => {
            let [first, last] = [window.start_ms, window.end_ms - 1].map(|ms| layout.global_row_key(row_base_secs(ms)));
            Some((first, after_prefix(last)))
        }
        AnnotationScope::Series(series) => {
            let selector = Selector::series(series.clone(), Kind::Number);
            let mut selection = Selection::open(shared, &selector, window, Wanted::Annotations, Order::Any).await?;
            while let Some(selected) = selection.next().await? {
                selected.rows().try_for_each(|(row, _)| decode(layout, row, window, &mut found))?;
            }
            None
        }
    };
    if let Some((start, stop)) = keys {
        let scan = Scan::new(start, stop).family(DATA_FAMILY).filter(only_annotations());
        let mut scanner = shared.spaces.numbers().table.scan(scan);
        while let Some(rows) = scanner.next().await.map_err(storage)? {
            rows.iter().try_for_each(|row| decode(layout, row, window, &mut found))?;
        }
    }
    found.sort_by(|left, right| (&left.series, left.start.ms()).cmp(&(&right.series, right.start.ms())));
    Ok(found)
}

/// Stores and removes annotations. A qualifier does not tell an annotation's start, so their rows are read first.
pub(crate) async fn change(shared: &Shared, changes: Vec<Change<'_>>) -> Result<()> {
    shared.check_writable()?;
    let (layout, table) = (shared.layout(), &shared.spaces.numbers().table);
    let mut by_row: BTreeMap<Vec<u8>, BTreeMap<i64, Option<&Annotation>>> = BTreeMap::new();
    for (series, start, content) in changes {
        by_row.entry(annotation::row_key(layout, series, start)).or_default().insert(start.ms(), content);
    }
    let gets: Vec<Get> =
        by_row.keys().map(|key| Get::new(key.clone()).family(DATA_FAMILY).filter(only_annotations())).collect();
    let rows = table.get(&gets).await.map_err(storage)?;

    let (mut puts, mut deletes) = (Mutations::default(), Mutations::default());
    for ((key, changes), row) in by_row.iter().zip(&rows) {
        let (obsolete, kept): (Vec<_>, Vec<_>) = annotation_cells(row).partition(|cell| {
            annotation::decode(None, cell.value).is_ok_and(|stored| changes.contains_key(&stored.start.ms()))
        });
        let mut taken: Vec<Vec<u8>> = kept.iter().map(|cell| cell.qualifier.to_vec()).collect();
        for content in changes.values().flatten() {
            let usual = annotation::qualifier(content.start);
            let is_free = taken.iter().all(|qualifier| **qualifier != *usual);
            let qualifier = if is_free { usual } else { annotation::spare_qualifier(content.start) };
            let timestamp = if shared.options.stamp_with_point_time { content.start.ms() } else { LATEST };
            puts.put(key, DATA_FAMILY, &qualifier, timestamp, &annotation::encode(content, layout.widths));
            taken.push(qualifier.to_vec());
        }
        for cell in obsolete.iter().filter(|cell| taken.iter().all(|qualifier| qualifier != cell.qualifier)) {
            deletes.delete_column(key, DATA_FAMILY, cell.qualifier, cell.written_ms);
        }
    }
    table.apply(puts).await.map_err(storage)?;
    table.apply(deletes).await.map_err(storage)?;
    next_millisecond().await;
    Ok(())
}
