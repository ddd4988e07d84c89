//! [`Table`] on one column family of the UID, meta or tree table.

use std::sync::Arc;

use async_trait::async_trait;
use tidemark_hbase_rpc::{self as rpc, CheckAndPut, Get, Increment, LATEST, Mutations, Row, Scan};
use tidemark_model::{Cell, Mutation, Result, Table, TableId};

use crate::rows::{DATA_FAMILY, NAME_FAMILY, next_millisecond, storage};
use crate::store::Shared;

/// The columns of metadata in the UID table, whose family also holds the names of UIDs.
pub(crate) const UID_META_COLUMNS: [&[u8]; 3] = [b"metric_meta", b"tagk_meta", b"tagv_meta"];

pub(crate) struct MetadataTable {
    shared: Arc<Shared>,
    table: rpc::Table,
    family: &'static [u8],
    /// Empty if the whole family is meant.
    columns: &'static [&'static [u8]],
}

impl MetadataTable {
    pub(crate) fn new(shared: Arc<Shared>, id: TableId) -> Self {
        let names = &shared.options.tables;
        let (name, family, columns) = match id {
            TableId::UidMeta => (&names.uid, NAME_FAMILY, &UID_META_COLUMNS[..]),
            TableId::SeriesMeta => (&names.meta, NAME_FAMILY, &[][..]),
            TableId::Tree => (&names.tree, DATA_FAMILY, &[][..]),
        };
        Self { table: shared.client.table(name), family, columns, shared }
    }
}

fn owned_cells(row: &Row) -> impl Iterator<Item = Cell> {
    row.cells().filter(|cell| !cell.value.is_empty()).map(|cell| Cell {
        row: cell.row.to_vec(),
        column: cell.qualifier.to_vec(),
        value: cell.value.to_vec(),
        written_ms: cell.timestamp,
    })
}

/// Many sites never create the meta and tree tables, which then hold nothing.
fn empty_if_missing(rows: Result<Vec<Row>, rpc::Error>) -> Result<Vec<Row>> {
    match rows {
        Err(rpc::Error::NoSuchTable(_)) => Ok(Vec::new()),
        rows => rows.map_err(storage),
    }
}

#[async_trait]
impl Table for MetadataTable {
    async fn get(&self, rows: &[&[u8]]) -> Result<Vec<Vec<Cell>>> {
        let get = |&row: &&[u8]| match self.columns {
            [] => Get::new(row).family(self.family),
            columns => columns.iter().fold(Get::new(row), |get, &column| get.column(self.family, column)),
        };
        let found = empty_if_missing(self.table.get(&rows.iter().map(get).collect::<Vec<_>>()).await)?;
        let mut cells: Vec<Vec<Cell>> = found.iter().map(|row| owned_cells(row).collect()).collect();
        cells.resize_with(rows.len(), Vec::new);
        Ok(cells)
    }

    async fn scan(&self, start: &[u8], end: Option<&[u8]>, max_rows: usize) -> Result<Vec<Cell>> {
        if max_rows == 0 || end.is_some_and(|end| end <= start) {
            return Ok(Vec::new());
        }
        let scan = Scan::new(start, end.unwrap_or_default()).limit(max_rows);
        let scan = match self.columns {
            [] => scan.family(self.family),
            columns => columns.iter().fold(scan, |scan, &column| scan.column(self.family, column)),
        };
        Ok(empty_if_missing(self.table.scan(scan).collect().await)?.iter().flat_map(owned_cells).collect())
    }

    async fn apply(&self, changes: &[Mutation]) -> Result<()> {
        self.shared.check_writable()?;
        let mut mutations = Mutations::default();
        for Mutation { row, column, value } in changes {
            match value {
                Some(value) => mutations.put(row, self.family, column, LATEST, value),
                None => mutations.delete_column(row, self.family, column, LATEST),
            }
        }
        self.table.apply(mutations).await.map_err(storage)?;
        if changes.iter().any(|change| change.value.is_none()) {
            next_millisecond().await;
        }
        Ok(())
    }

    async fn compare_and_set(&self, row: &[u8], column: &[u8], expected: Option<&[u8]>, value: &[u8]) -> Result<bool> {
        self.shared.check_writable()?;
        let change = CheckAndPut { row, family: self.family, qualifier: column, expected, value };
        Ok(self.table.check_and_put(&[change]).await.map_err(storage)? == [true])
    }

    async fn increment(&self, column: &[u8], amounts: &[(&[u8], i64)]) -> Result<Vec<i64>> {
        self.shared.check_writable()?;
        let increments: Vec<_> = amounts
            .iter()
            .map(|&(row, amount)| Increment { row, family: self.family, qualifier: column, amount })
            .collect();
        self.table.increment(&increments).await.map_err(storage)
    }
}
