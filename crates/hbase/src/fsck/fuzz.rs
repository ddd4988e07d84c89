//! The check of a damaged row behind one function, for fuzzers.

use std::collections::BTreeMap;

use tidemark_hbase_rpc::Cell;
use tidemark_schema::Duplicates;

use super::row::RowCheck;
use super::{FsckReport, Repairs};
use crate::rows::DATA_FAMILY;

/// Checks and repairs `input` as a row. It must never panic.
///
/// Each cell is the lengths of its qualifier and value, a timestamp, and then those two.
pub fn fuzz(mut input: &[u8]) {
    let mut columns = BTreeMap::new();
    while let [qualifier_length, value_length, timestamp, rest @ ..] = input
        && let Some((qualifier, rest)) = rest.split_at_checked(usize::from(qualifier_length % 16))
        && let Some((value, rest)) = rest.split_at_checked(usize::from(value_length % 32))
    {
        let cell = Cell { row: b"key", family: DATA_FAMILY, qualifier, timestamp: i64::from(*timestamp), value };
        columns.insert(qualifier, cell);
        input = rest;
    }
    let row = columns.into_values().collect();
    let in_place = Repairs { compact: false, delete_bad_values: false, ..Repairs::all() };
    for repairs in [Repairs::default(), Repairs { fix: true, ..Repairs::default() }, in_place, Repairs::all()] {
        for duplicates in [Duplicates::FirstWritten, Duplicates::LastWritten] {
            RowCheck { repairs, duplicates, report: &mut FsckReport::default(), tell: &mut drop }.cells(&row);
        }
    }
}
