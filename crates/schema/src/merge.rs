//! All the cells of a row as one list of points.

use crate::{Cell, Malformed, StoredPoint};

/// Which of a row's points for one millisecond counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Duplicates {
    /// The one written last.
    #[default]
    LastWritten,
    /// The one written first, which OpenTSDB's `fsck` keeps by default.
    FirstWritten,
    /// The largest, for tables whose cells do not tell when they were written.
    Largest,
    /// The smallest, likewise.
    Smallest,
}

/// Replaces the content of `out` with the points of a row's cells, in strictly ascending time.
pub fn merge<'a>(
    cells: impl Iterator<Item = Cell<'a>> + Clone,
    rule: Duplicates,
    out: &mut Vec<StoredPoint>,
) -> Result<(), Malformed> {
    out.clear();
    cells.clone().try_for_each(|cell| cell.read_points(out))?;
    if out.is_sorted_by(|earlier, later| earlier.offset_ms() < later.offset_ms()) {
        return Ok(());
    }

    // A merged cell has the timestamp of its newest source, and must outrank it.
    let mut oldest_first: Vec<Cell<'_>> = cells.collect();
    oldest_first.sort_by_key(|cell| (cell.written_ms, cell.qualifier.len()));
    out.clear();
    oldest_first.iter().try_for_each(|cell| cell.read_points(out))?;
    out.sort_by_key(|point| point.offset_ms());
    out.dedup_by(|newer, kept| {
        let clash = newer.offset_ms() == kept.offset_ms();
        if clash && rule.prefers(*newer, *kept) {
            *kept = *newer;
        }
        clash
    });
    Ok(())
}

impl Duplicates {
    /// Whether a point replaces one that was written before it.
    pub fn prefers(self, newer: StoredPoint, older: StoredPoint) -> bool {
        match self {
            Self::LastWritten => true,
            Self::FirstWritten => false,
            Self::Largest => newer.value().to_f64() > older.value().to_f64(),
            Self::Smallest => newer.value().to_f64() < older.value().to_f64(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A compacted cell of 1, 2 and 3 at those seconds, 9 at the second one, and two appends at the fourth.
    fn merged(correction_written_ms: i64, rule: Duplicates) -> Vec<f64> {
        let cells = [
            Cell { qualifier: &[0x00, 0x10, 0x00, 0x20, 0x00, 0x30], value: &[1, 2, 3, 0], written_ms: 10 },
            Cell { qualifier: &[0x01, 0x00, 0x01], value: b"{}", written_ms: 10 },
            Cell { qualifier: &[0x05, 0, 0], value: &[0x00, 0x40, 5, 0x00, 0x40, 4], written_ms: 10 },
            Cell { qualifier: &[0xF0, 0x01, 0xF4, 0x00], value: &[9], written_ms: correction_written_ms },
        ];
        let mut points = Vec::new();
        merge(cells.into_iter(), rule, &mut points).unwrap();
        points.iter().map(|point| point.value().to_f64()).collect()
    }

    #[test]
    fn the_later_write_wins_whatever_its_unit() {
        assert_eq!(merged(11, Duplicates::LastWritten), [1.0, 9.0, 3.0, 4.0]);
        assert_eq!(merged(9, Duplicates::LastWritten), [1.0, 2.0, 3.0, 4.0]);
    }

    #[test]
    fn a_merged_cell_outranks_a_source_of_its_own_age() {
        assert_eq!(merged(10, Duplicates::LastWritten), [1.0, 2.0, 3.0, 4.0]);
    }

    #[test]
    fn other_rules_choose_by_age_or_size() {
        assert_eq!(merged(11, Duplicates::FirstWritten), [1.0, 2.0, 3.0, 5.0]);
        assert_eq!(merged(9, Duplicates::Largest), [1.0, 9.0, 3.0, 5.0]);
        assert_eq!(merged(11, Duplicates::Smallest), [1.0, 2.0, 3.0, 4.0]);
    }
}
