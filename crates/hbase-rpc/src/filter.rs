use std::ops::Range;

use crate::proto::{self, EQUAL};

/// A test that a server applies, so that what fails it is never sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    /// Rows in whose key, read as Latin-1, this Java regular expression finds a match. The server visits every row.
    RowRegex(String),
    /// Rows whose key begins like one of these patterns, in which `None` is any byte. The server seeks past the rest.
    FuzzyRows(Vec<Vec<Option<u8>>>),
    /// Rows in one of these ranges, of which there must be at least one. The server seeks from each to the next.
    RowRanges(Vec<Range<Vec<u8>>>),
    /// Cells whose qualifier begins with one of these.
    ColumnPrefixes(Vec<Vec<u8>>),
    /// Every cell, without its value.
    KeyOnly,
    /// The first cell of each row.
    FirstKeyOnly,
    /// What passes all of these.
    All(Vec<Filter>),
    /// What passes any of these.
    Any(Vec<Filter>),
}

impl Filter {
    pub(crate) fn to_proto(&self) -> proto::Filter {
        let list = |operator, filters: &[Self]| {
            let filters = filters.iter().map(Self::to_proto).collect();
            proto::Filter::new("FilterList", &proto::FilterList { operator, filters })
        };
        match self {
            Self::RowRegex(pattern) => {
                let regex =
                    proto::RegexStringComparator { pattern: pattern.clone(), flags: 0, charset: "ISO-8859-1".into() };
                let comparator = proto::Filter::new("RegexStringComparator", &regex);
                let compare = proto::CompareFilter { operator: EQUAL, comparator };
                proto::Filter::new("RowFilter", &proto::RowFilter { compare })
            }
            Self::FuzzyRows(patterns) => {
                let keys_and_masks = patterns.iter().map(|pattern| key_and_mask(pattern)).collect();
                proto::Filter::new("FuzzyRowFilter", &proto::FuzzyRowFilter { keys_and_masks })
            }
            Self::RowRanges(ranges) => {
                let ranges = ranges.iter().cloned().map(|Range { start, end }| proto::RowRange {
                    start,
                    start_inclusive: true,
                    stop: end,
                    stop_inclusive: false,
                });
                proto::Filter::new("MultiRowRangeFilter", &proto::MultiRowRangeFilter { ranges: ranges.collect() })
            }
            Self::ColumnPrefixes(prefixes) => proto::Filter::new(
                "MultipleColumnPrefixFilter",
                &proto::MultipleColumnPrefixFilter { prefixes: prefixes.clone() },
            ),
            Self::KeyOnly => proto::Filter::new("KeyOnlyFilter", &proto::KeyOnlyFilter { length_as_value: false }),
            Self::FirstKeyOnly => proto::Filter::new("FirstKeyOnlyFilter", &proto::Empty {}),
            Self::All(filters) => list(1, filters),
            Self::Any(filters) => list(2, filters),
        }
    }
}

fn key_and_mask(pattern: &[Option<u8>]) -> proto::BytesPair {
    // HBase takes a mask with no free byte for one in its internal form, where it means the opposite. Its internal
    // form for a fixed byte says what is meant.
    let fixed = if pattern.contains(&None) { 0 } else { 0xFF };
    let (first, second) = pattern.iter().map(|byte| byte.map_or((0, 1), |byte| (byte, fixed))).unzip();
    proto::BytesPair { first, second }
}

/// Adds a whole family to those that a read asks for, or one column of it.
pub(crate) fn select(columns: &mut Vec<proto::Column>, family: &[u8], qualifier: Option<&[u8]>) {
    let qualifier = qualifier.map(<[u8]>::to_vec);
    match columns.iter_mut().find(|column| column.family == family) {
        None => columns.push(proto::Column { family: family.to_vec(), qualifiers: qualifier.into_iter().collect() }),
        Some(column) if qualifier.is_none() || column.qualifiers.is_empty() => column.qualifiers.clear(),
        Some(column) => column.qualifiers.extend(qualifier),
    }
}
