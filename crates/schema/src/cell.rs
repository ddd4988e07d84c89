//! Cells, and the three ways in which they hold points.

use crate::point::Qualifier;
use crate::{Malformed, StoredPoint, annotation, histogram};

/// The column to which points are appended, each as its qualifier and then its value.
pub const APPEND_QUALIFIER: [u8; 3] = [0x05, 0, 0];

/// One cell of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    /// Its column.
    pub qualifier: &'a [u8],
    /// Its content.
    pub value: &'a [u8],
    /// Its HBase timestamp, which decides between two points of one time.
    pub written_ms: i64,
}

/// A [`Cell`] that owns its bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnedCell {
    /// Its column.
    pub qualifier: Vec<u8>,
    /// Its content.
    pub value: Vec<u8>,
    /// Its HBase timestamp.
    pub written_ms: i64,
}

/// A row that owns its bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// Its key.
    pub key: Vec<u8>,
    /// Its cells, in the order of their qualifiers.
    pub cells: Vec<OwnedCell>,
}

/// What a cell of a table of raw data holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    /// One point.
    Point,
    /// Several points: all their qualifiers, and all their values followed by one byte.
    Compacted,
    /// Points in arrival order.
    Append,
    /// An [`annotation`].
    Annotation,
    /// A [`histogram`].
    Histogram,
    /// Nothing that OpenTSDB reads.
    Unknown,
}

impl CellKind {
    /// The kind that a qualifier announces.
    #[inline]
    pub fn of(qualifier: &[u8]) -> Self {
        match (qualifier, qualifier.len()) {
            (_, 2) | ([0xF0..=0xFF, ..], 4) => Self::Point,
            (_, length) if length > 0 && length % 2 == 0 => Self::Compacted,
            ([annotation::PREFIX, ..], 3 | 5) => Self::Annotation,
            ([histogram::PREFIX, ..], 3 | 5) => Self::Histogram,
            _ if qualifier == APPEND_QUALIFIER => Self::Append,
            _ => Self::Unknown,
        }
    }

    /// Whether such a cell holds points.
    #[inline]
    pub fn holds_points(self) -> bool {
        matches!(self, Self::Point | Self::Compacted | Self::Append)
    }
}

impl Cell<'_> {
    /// What the cell holds. OpenTSDB can be made to put a rollup among raw data, where its qualifier may pass for
    /// another kind's; that is [`CellKind::Unknown`].
    #[inline]
    pub fn kind(self) -> CellKind {
        let kind = CellKind::of(self.qualifier);
        let is_rollup = match *self.qualifier {
            [_, _, flags] if Qualifier::of_flags(flags).value_length() == self.value.len() => {
                kind != CellKind::Histogram || histogram::decode(self.value).is_err()
            }
            _ => false,
        };
        if is_rollup { CellKind::Unknown } else { kind }
    }

    /// Appends the cell's points, if it is of a kind that holds any, in the order in which it holds them.
    #[inline]
    pub fn read_points(self, out: &mut Vec<StoredPoint>) -> Result<(), Malformed> {
        let Self { mut qualifier, mut value, .. } = self;
        match self.kind() {
            CellKind::Point if qualifier.len() == 2 => {
                out.push(Qualifier::take(&mut qualifier)?.with_legacy_value(value)?);
            }
            CellKind::Point | CellKind::Compacted => {
                while !qualifier.is_empty() {
                    out.push(Qualifier::take(&mut qualifier)?.take_value(&mut value)?);
                }
                if value.len() > 1 {
                    return Err(Malformed("a cell has more values than qualifiers"));
                }
            }
            CellKind::Append => {
                while !value.is_empty() {
                    out.push(Qualifier::take(&mut value)?.take_value(&mut value)?);
                }
            }
            CellKind::Annotation | CellKind::Histogram | CellKind::Unknown => {}
        }
        Ok(())
    }

    /// Copies the cell.
    pub fn to_owned(self) -> OwnedCell {
        OwnedCell { qualifier: self.qualifier.to_vec(), value: self.value.to_vec(), written_ms: self.written_ms }
    }
}

impl OwnedCell {
    /// Borrows the cell.
    #[inline]
    pub fn as_ref(&self) -> Cell<'_> {
        Cell { qualifier: &self.qualifier, value: &self.value, written_ms: self.written_ms }
    }
}

/// Makes `cell` the one cell that holds these points, which are in ascending time: a plain cell for one point, and a
/// compacted cell for more.
#[inline]
pub fn pack(points: &[StoredPoint], cell: &mut OwnedCell) {
    cell.qualifier.clear();
    cell.value.clear();
    for point in points {
        point.write_qualifier(&mut cell.qualifier);
        point.write_value(&mut cell.value);
    }
    if let [first, _, ..] = points {
        let units_are_mixed = points.iter().any(|point| point.in_millis() != first.in_millis());
        cell.value.push(units_are_mixed.into());
    }
}

#[cfg(test)]
mod tests {
    use tidemark_model::Value::{self, Float, Integer};

    use super::*;

    fn stored(qualifier: &str, value: &str) -> Result<Vec<StoredPoint>, Malformed> {
        let (qualifier, value) = (hex::decode(qualifier).unwrap(), hex::decode(value).unwrap());
        let mut points = Vec::new();
        Cell { qualifier: &qualifier, value: &value, written_ms: 0 }.read_points(&mut points)?;
        Ok(points)
    }

    fn read(qualifier: &str, value: &str) -> Result<Vec<(u32, Value)>, Malformed> {
        Ok(stored(qualifier, value)?.iter().map(|point| (point.offset_ms(), point.value())).collect())
    }

    #[test]
    fn the_encodings_of_early_releases_are_read() {
        assert_eq!(read("001B", "000000003FC00000"), Ok(vec![(1000, Float(1.5))]));
        assert_eq!(read("001B", "FFFFFFFFBFC00000"), Ok(vec![(1000, Float(-1.5))]));
        assert_eq!(read("0017", "2A"), Ok(vec![(1000, Integer(42))]));
        assert_eq!(read("0010", "000000000000002A"), Ok(vec![(1000, Integer(42))]));
    }

    #[test]
    fn a_compacted_cell_is_packed_as_it_was_read() {
        for (qualifier, value) in [("00100021", "01012C00"), ("0010F001770B", "013FC0000001"), ("F0000040", "07")] {
            let mut cell = OwnedCell::default();
            pack(&stored(qualifier, value).unwrap(), &mut cell);
            assert_eq!((&*hex::encode_upper(cell.qualifier), &*hex::encode_upper(cell.value)), (qualifier, value));
        }
        assert_eq!(read("0010F001770B", "013FC0000001"), Ok(vec![(1000, Integer(1)), (1500, Float(1.5))]));
    }

    #[test]
    fn an_append_cell_is_read_in_arrival_order() {
        assert_eq!(read("050000", "002002F000004001"), Ok(vec![(2000, Integer(2)), (1, Integer(1))]));
    }

    #[test]
    fn damaged_cells_are_refused() {
        let damaged = [
            ("001B", "000000013FC00000"),
            ("001B", "7FC00000"),
            ("0012", "000001"),
            ("0018", "01"),
            ("00100020", "01"),
            ("00100020", "01020000"),
            ("0010F000", "010200"),
            ("050000", "001001F0"),
        ];
        for (qualifier, value) in damaged {
            assert!(read(qualifier, value).is_err(), "{qualifier}={value}");
        }
    }

    #[test]
    fn a_stray_rollup_passes_for_nothing_else() {
        for aggregator in [1, 5, 6] {
            assert_eq!(Cell { qualifier: &[aggregator, 0, 0], value: &[9], written_ms: 0 }.kind(), CellKind::Unknown);
        }
    }
}
