//! Entries as cells.

use tidemark_hbase_rpc::{LATEST, Mutations};
use tidemark_model::Point;
use tidemark_schema::{APPEND_QUALIFIER, FloatWidth, OwnedCell, StoredPoint, histogram, pack, rollup};

use super::{Content, Entry};
use crate::rows::DATA_FAMILY;
use crate::space::{Form, Space};
use crate::{CellFormat, Options};

/// The mutations that store entries of one space. The entries may be left in another order.
pub(super) fn encode(options: &Options, space: &Space, entries: &mut [Entry<'_>], floats: FloatWidth) -> Mutations {
    let shares_cells = matches!(space.form, Form::Points) && options.cells != CellFormat::Single;
    if shares_cells {
        entries.sort_by_key(|entry| (entry.series, entry.time.ms()));
    }
    let in_one_cell = |earlier: &Entry<'_>, later: &Entry<'_>| {
        shares_cells
            && earlier.key == later.key
            && earlier.time.ms() < later.time.ms()
            && later.time.ms() < space.row(earlier.time.ms()).end_ms
    };

    let mut mutations = Mutations::with_capacity(if shares_cells { 0 } else { entries.len() });
    let (mut key, mut cell, mut points) = (Vec::new(), OwnedCell::default(), Vec::new());
    for group in entries.chunk_by(in_one_cell) {
        let last = &group[group.len() - 1];
        let base_secs = space.base_secs(last.time.ms());
        last.key.clone_into(&mut key);
        options.layout.set_base(&mut key, base_secs);
        match (&space.form, last.content) {
            (_, Content::Histogram(value)) => {
                mutations.put(&key, DATA_FAMILY, &histogram::qualifier(last.time), LATEST, &histogram::encode(value));
            }
            (Form::Rollups { interval, aggregator, .. }, Content::Number(value)) => {
                let slot = ((last.time.ms() / 1000) as u32 - base_secs) / interval.interval_secs;
                rollup::encode(*aggregator, slot as u16, value, floats, &mut cell);
                mutations.put(&key, DATA_FAMILY, &cell.qualifier, LATEST, &cell.value);
            }
            (Form::Points | Form::Histograms, Content::Number(_)) => {
                points.clear();
                points.extend(group.iter().filter_map(|entry| match entry.content {
                    Content::Number(value) => {
                        Some(StoredPoint::new(Point { time: entry.time, value }, base_secs, floats))
                    }
                    Content::Histogram(_) => None,
                }));
                if options.cells == CellFormat::Appended {
                    cell.value.clear();
                    for point in &points {
                        point.write_qualifier(&mut cell.value);
                        point.write_value(&mut cell.value);
                    }
                    mutations.append(&key, DATA_FAMILY, &APPEND_QUALIFIER, &cell.value);
                } else {
                    pack(&points, &mut cell);
                    let timestamp = if options.stamp_with_point_time { last.time.ms() } else { LATEST };
                    mutations.put(&key, DATA_FAMILY, &cell.qualifier, timestamp, &cell.value);
                }
            }
        }
    }
    mutations
}
