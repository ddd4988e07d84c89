//! The faults of one row.

use std::fmt::Display;

use hex::encode_upper;
use tidemark_hbase_rpc::Row;
use tidemark_model::{Uid, UidKind, Value};
use tidemark_schema::{Cell, CellKind, Duplicates, Malformed, StoredPoint, annotation, histogram, merge};

use super::{FsckReport, Repairs};
use crate::rewrite::Rewrite;
use crate::rows::cells;

/// Counts and tells faults, and decides what to do about them.
pub(super) struct RowCheck<'a> {
    pub(super) repairs: Repairs,
    pub(super) duplicates: Duplicates,
    pub(super) report: &'a mut FsckReport,
    pub(super) tell: &'a mut (dyn FnMut(String) + Send),
}

/// What the checks of single cells leave to be done for the row.
#[derive(Default)]
struct Readable<'a> {
    /// Cells of points, but for an append cell, in which duplicates and disorder are normal.
    cells: Vec<Cell<'a>>,
    points: Vec<StoredPoint>,
    badly_padded: Vec<Cell<'a>>,
    unsorted: usize,
    /// Whether a cell of points that cannot be read stays, which forbids merging the others.
    keeps_damage: bool,
}

impl RowCheck<'_> {
    /// Returns whether the row is to be removed.
    pub(super) fn bad_key(&mut self, row: &Row, reason: Malformed) -> bool {
        self.tell_of(row, reason);
        self.report.bad_keys.add(1, self.repairs.delete_bad_rows)
    }

    /// Returns whether the row is to be removed.
    pub(super) fn orphan(&mut self, row: &Row, kind: UidKind, uid: Uid) -> bool {
        self.tell_of(row, format_args!("the {kind} UID {} has no name", uid.0));
        self.report.orphans.add(1, self.repairs.delete_orphans)
    }

    /// Checks every cell, and returns the repairs.
    pub(super) fn cells(&mut self, row: &Row) -> Rewrite {
        let (mut rewrite, mut readable) = (Rewrite::new(row.key()), Readable::default());
        for cell in cells(row) {
            self.report.cells += 1;
            if self.cell(row, cell, &mut readable) {
                rewrite.remove(cell);
            }
        }
        self.points(row, &readable, &mut rewrite);
        rewrite
    }

    /// Returns whether the cell is to be removed.
    fn cell<'a>(&mut self, row: &Row, cell: Cell<'a>, readable: &mut Readable<'a>) -> bool {
        let (kind, before) = (cell.kind(), readable.points.len());
        let outcome = match kind {
            CellKind::Point | CellKind::Compacted | CellKind::Append => cell.read_points(&mut readable.points),
            CellKind::Annotation => annotation::decode(None, cell.value).map(|_| self.report.annotations += 1),
            CellKind::Histogram => histogram::decode(cell.value).map(|_| self.report.points += 1),
            CellKind::Unknown if matches!(cell.qualifier.len(), 3 | 5) => {
                self.report.future_objects += 1;
                Ok(())
            }
            CellKind::Unknown => Err(Malformed("no cell has a qualifier of that length")),
        };
        let points = &readable.points[before..];
        match (outcome, kind) {
            (Err(reason), _) => {
                readable.points.truncate(before);
                self.tell_of(row, format_args!("column {}: {reason}", encode_upper(cell.qualifier)));
                let (report, repairs) = (&mut *self.report, self.repairs);
                let is_removed = match kind {
                    CellKind::Compacted | CellKind::Append => {
                        report.bad_compacted_cells.add(1, repairs.delete_bad_compacts)
                    }
                    CellKind::Unknown => report.unknown_columns.add(1, repairs.delete_unknown_columns),
                    _ => report.bad_values.add(1, repairs.delete_bad_values),
                };
                readable.keeps_damage |= kind.holds_points() && !is_removed;
                return is_removed;
            }
            (Ok(()), CellKind::Point) => {
                if is_badly_padded(cell, points[0]) {
                    self.tell_of(
                        row,
                        format_args!("column {}: a float is padded with FF", encode_upper(cell.qualifier)),
                    );
                    readable.badly_padded.push(cell);
                }
                readable.cells.push(cell);
            }
            (Ok(()), CellKind::Compacted) => {
                if !points.is_sorted_by_key(|point| point.offset_ms()) {
                    self.tell_of(row, "a compacted cell is out of order");
                    readable.unsorted += 1;
                }
                readable.cells.push(cell);
            }
            (Ok(()), _) => {
                self.report.points += points.len() as u64;
                readable.points.truncate(before);
            }
        }
        false
    }

    /// Checks the row's points against each other, and adds the repairs of all that can be read.
    fn points(&mut self, row: &Row, readable: &Readable<'_>, rewrite: &mut Rewrite) {
        let mut kept = Vec::new();
        merge(readable.cells.iter().copied(), self.duplicates, &mut kept).expect("each of these cells has been read");
        let duplicates = readable.points.len() - kept.len();
        if duplicates > 0 {
            self.tell_of(row, format_args!("{duplicates} of its points share their time with another"));
        }

        let repairs = self.repairs;
        let resolves = duplicates > 0 && repairs.resolve_duplicates;
        let has_compacted = readable.cells.iter().any(|cell| cell.kind() == CellKind::Compacted);
        let must_merge = repairs.compact || (has_compacted && (resolves || (repairs.fix && readable.unsorted > 0)));
        let merges = must_merge && !readable.keeps_damage && (duplicates == 0 || resolves);
        let surplus = |point: &StoredPoint| point.value_length() - point.shortened().value_length();
        let long_integers = kept.iter().filter(|point| surplus(point) > 0).count();

        let report = &mut *self.report;
        report.points += kept.len() as u64;
        report.surplus_integer_bytes += kept.iter().map(surplus).sum::<usize>() as u64;
        report.long_integers.add(long_integers, merges);
        report.unsorted_compacted_cells.add(readable.unsorted, merges);
        report.badly_padded_floats.add(readable.badly_padded.len(), repairs.fix);
        let drops_cells = report.duplicates.add(duplicates, resolves && (merges || !has_compacted));

        let is_tidy = duplicates + long_integers + readable.unsorted + readable.badly_padded.len() == 0;
        if merges && (readable.cells.len() > 1 || !is_tidy) {
            let newest_ms = readable.cells.iter().map(|cell| cell.written_ms).max().unwrap_or_default();
            rewrite.put(&kept.iter().map(|point| point.shortened()).collect::<Vec<_>>(), newest_ms);
            readable.cells.iter().for_each(|&cell| rewrite.remove(cell));
        } else if repairs.fix {
            mend_single_cells(readable, drops_cells.then_some(&kept), rewrite);
        }
    }

    fn tell_of(&mut self, row: &Row, fault: impl Display) {
        (self.tell)(format!("Row {}: {fault}", encode_upper(row.key())));
    }
}

/// Repairs cells of one point where they stand. With `kept`, cells of any other point are removed.
fn mend_single_cells(readable: &Readable<'_>, kept: Option<&Vec<StoredPoint>>, rewrite: &mut Rewrite) {
    let (mut point, mut is_taken) = (Vec::new(), vec![false; kept.map_or(0, Vec::len)]);
    for &cell in readable.cells.iter().filter(|cell| cell.kind() == CellKind::Point) {
        point.clear();
        cell.read_points(&mut point).expect("each of these cells has been read");
        let stays = kept.is_none_or(|kept| {
            let position = kept.partition_point(|other| other.offset_ms() < point[0].offset_ms());
            kept[position] == point[0] && !std::mem::replace(&mut is_taken[position], true)
        });
        if !stays {
            rewrite.remove(cell);
        } else if is_badly_padded(cell, point[0]) {
            rewrite.put(&point, cell.written_ms);
        }
    }
}

/// A few revisions of 2010 extended a float's sign into its padding, which OpenTSDB now refuses to read.
fn is_badly_padded(cell: Cell<'_>, point: StoredPoint) -> bool {
    matches!(point.value(), Value::Float(_)) && cell.value.len() > point.value_length() + 1 && cell.value[0] != 0
}
