use async_trait::async_trait;

use crate::Result;

/// The tables of metadata. Each is one column family of one of OpenTSDB's tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TableId {
    /// Rows by UID, with the columns `metric_meta`, `tagk_meta` and `tagv_meta`.
    UidMeta,
    /// Rows by TSUID.
    SeriesMeta,
    /// Trees, their rules, branches and leaves.
    Tree,
}

impl TableId {
    /// Every table.
    pub const ALL: [Self; 3] = [Self::UidMeta, Self::SeriesMeta, Self::Tree];
}

/// A value, with its address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    /// Its row, never empty.
    pub row: Vec<u8>,
    /// Its column.
    pub column: Vec<u8>,
    /// Its content, never empty.
    pub value: Vec<u8>,
    /// When it was last written, in milliseconds since 1970.
    pub written_ms: i64,
}

/// Sets or removes one cell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutation {
    /// The cell's row.
    pub row: Vec<u8>,
    /// The cell's column.
    pub column: Vec<u8>,
    /// The new content, or `None` to remove the cell.
    pub value: Option<Vec<u8>>,
}

/// Rows of columns of bytes, sorted by both: the little that metadata and trees need. A change is durable when its
/// call returns.
#[async_trait]
pub trait Table: Send + Sync {
    /// The cells of each row, in column order.
    async fn get(&self, rows: &[&[u8]]) -> Result<Vec<Vec<Cell>>>;

    /// The cells of up to `max_rows` rows from `start` up to, but not including, `end`, in order.
    async fn scan(&self, start: &[u8], end: Option<&[u8]>, max_rows: usize) -> Result<Vec<Cell>>;

    /// Makes the changes. They need not take effect together, so no two may concern one cell.
    async fn apply(&self, mutations: &[Mutation]) -> Result<()>;

    /// Sets a cell if it holds `expected` (or, for `None`, is absent), and says whether it did.
    async fn compare_and_set(&self, row: &[u8], column: &[u8], expected: Option<&[u8]>, value: &[u8]) -> Result<bool>;

    /// Adds to the big-endian `i64` in one column of each row, taking an absent one as 0, and returns the sums.
    async fn increment(&self, column: &[u8], amounts: &[(&[u8], i64)]) -> Result<Vec<i64>>;
}
