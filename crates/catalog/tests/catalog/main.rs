//! The catalog on a store in memory.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod finding;
mod metadata;
mod search;
mod trees;

use std::sync::Arc;

use tidemark_catalog::{Catalog, Options, SeriesRecord};
use tidemark_model::{SeriesKey, Store, TableId};
use tidemark_testkit::{MemoryStore, put_lines, series_key};

struct Fixture {
    store: MemoryStore,
    catalog: Catalog,
}

impl Fixture {
    async fn new(options: Options, lines: &str) -> Self {
        let store = MemoryStore::new();
        put_lines(&store, lines).await;
        Self { catalog: Catalog::new(Arc::new(store.clone()), options), store }
    }

    async fn key(&self, series: &str) -> SeriesKey {
        series_key(&self.store, series).await
    }

    /// Gives a series a record.
    async fn record(&self, series: &str, record: SeriesRecord) -> SeriesKey {
        let key = self.key(series).await;
        self.catalog.edit_series_meta(&key, true, |_| Ok(record.clone())).await.unwrap().unwrap();
        key
    }

    /// Every cell as `ROW column value`.
    async fn cells(&self, id: TableId) -> Vec<String> {
        let cells = self.store.table(id).scan(&[], None, usize::MAX).await.unwrap();
        let show = |cell: &tidemark_model::Cell| {
            let (row, column) = (hex::encode_upper(&cell.row), cell.column.escape_ascii());
            format!("{row} {column} {}", String::from_utf8_lossy(&cell.value))
        };
        cells.iter().map(show).collect()
    }
}
