//! JSON records in table cells, and walks over tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tidemark_model::{Cell, Error, Mutation, Result, Table, java};

/// Rows or names that one call to the store reads or writes.
pub(crate) const PAGE: usize = 2000;

/// How often a change is tried while others keep changing the same record.
const EDIT_ATTEMPTS: usize = 20;

/// A record's free fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Custom(pub BTreeMap<String, String>);

impl Serialize for Custom {
    /// In the order of Java's `HashMap`, which is how a Java daemon expects to find the stored bytes.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let slots = (self.0.len() * 4 / 3 + 1).next_power_of_two() as u32;
        let mut fields: Vec<_> = self.0.iter().collect();
        fields.sort_by_cached_key(|(key, _)| {
            let hash = java::string_hash(key) as u32;
            (hash ^ hash >> 16) % slots
        });
        serializer.collect_map(fields)
    }
}

impl<'de> Deserialize<'de> for Custom {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = BTreeMap::<String, Option<String>>::deserialize(deserializer)?;
        Ok(Self(fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()))
    }
}

/// The record in a cell. A damaged one counts as absent, so that it spoils no listing and can be written anew.
pub(crate) fn decode<T: DeserializeOwned>(cell: &Cell) -> Option<T> {
    let warn = |error: &serde_json::Error| {
        let (row, column) = (hex::encode_upper(&cell.row), cell.column.escape_ascii());
        tracing::warn!("Skipping the damaged record in row {row}, column {column}: {error}");
    };
    serde_json::from_slice(&cell.value).inspect_err(warn).ok()
}

pub(crate) fn find<'a>(row: &'a [Cell], column: &[u8]) -> Option<&'a Cell> {
    row.iter().find(|cell| cell.column == column)
}

pub(crate) fn set(row: &[u8], column: &[u8], value: Vec<u8>) -> Mutation {
    Mutation { row: row.to_vec(), column: column.to_vec(), value: Some(value) }
}

pub(crate) fn remove(row: &[u8], column: &[u8]) -> Mutation {
    Mutation { row: row.to_vec(), column: column.to_vec(), value: None }
}

pub(crate) async fn get_row(table: &dyn Table, row: &[u8]) -> Result<Vec<Cell>> {
    Ok(table.get(&[row]).await?.pop().unwrap_or_default())
}

pub(crate) async fn get_rows(table: &dyn Table, rows: &[Vec<u8>]) -> Result<Vec<Vec<Cell>>> {
    let rows: Vec<&[u8]> = rows.iter().map(Vec::as_slice).collect();
    table.get(&rows).await
}

/// Spares the store a durable write when there is nothing to change.
pub(crate) async fn apply(table: &dyn Table, mutations: &[Mutation]) -> Result<()> {
    if mutations.is_empty() { Ok(()) } else { table.apply(mutations).await }
}

/// Replaces a record with what `change` makes of it, unless that is `None`, without losing a concurrent change.
pub(crate) async fn edit<T: Serialize + DeserializeOwned>(
    table: &dyn Table,
    row: &[u8],
    column: &[u8],
    change: impl Fn(Option<T>) -> Result<Option<T>>,
) -> Result<Option<T>> {
    for _ in 0..EDIT_ATTEMPTS {
        let cells = get_row(table, row).await?;
        let old = find(&cells, column);
        let Some(new) = change(old.and_then(decode))? else { return Ok(None) };
        if table.compare_and_set(row, column, old.map(|cell| &cell.value[..]), &java::to_json(&new)).await? {
            return Ok(Some(new));
        }
    }
    Err(Error::Unavailable("Others keep changing this record; try again".to_owned()))
}

/// The first key beyond all that begin with a prefix, if there is one.
pub(crate) fn beyond(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte != u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}

/// The rows that begin with a prefix, a page at a time.
pub(crate) struct Pages {
    table: Arc<dyn Table>,
    /// Where the next page starts, or `None` after the last.
    start: Option<Vec<u8>>,
    end: Option<Vec<u8>>,
    rows: usize,
}

impl Pages {
    pub(crate) fn new(table: Arc<dyn Table>, prefix: &[u8]) -> Self {
        Self { table, start: Some(prefix.to_vec()), end: beyond(prefix), rows: PAGE }
    }

    /// Makes the pages shorter, for a reader that will skip much.
    pub(crate) fn of(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    /// Passes over the remaining rows that begin with a prefix.
    pub(crate) fn skip(&mut self, prefix: &[u8]) {
        let within = |start: &Vec<u8>| self.end.as_ref().is_none_or(|end| start < end);
        self.start = self.start.take().and(beyond(prefix)).filter(within);
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Cell>>> {
        let Some(start) = self.start.take() else { return Ok(None) };
        let cells = self.table.scan(&start, self.end.as_deref(), self.rows).await?;
        let Some(last) = cells.last() else { return Ok(None) };
        self.start = (rows_of(&cells).count() == self.rows).then(|| [&last.row[..], &[0]].concat());
        Ok(Some(cells))
    }

    /// Removes the cells that `doomed` picks, and counts them.
    pub(crate) async fn purge(mut self, doomed: impl Fn(&Cell) -> bool) -> Result<u64> {
        let mut removed = 0;
        while let Some(cells) = self.next().await? {
            let removals: Vec<_> =
                cells.iter().filter(|cell| doomed(cell)).map(|cell| remove(&cell.row, &cell.column)).collect();
            apply(&*self.table, &removals).await?;
            removed += removals.len() as u64;
        }
        Ok(removed)
    }
}

/// Groups scanned cells by row.
pub(crate) fn rows_of(cells: &[Cell]) -> impl Iterator<Item = &[Cell]> {
    cells.chunk_by(|a, b| a.row == b.row)
}
