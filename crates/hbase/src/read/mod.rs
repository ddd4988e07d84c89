//! Reading series. HBase has no index: a metric's rows are sorted by bucket, then hour, then tags.
//!
//! A `plan` cuts a selector and a window into scans, by bucket and by hours, with the server-side filters that
//! `pushdown` derives. A `stream` runs them in parallel, and a [`Selection`] tests each row that comes back once more,
//! since the filters only save work. What is left is decoded by `batch`, or searched for series by `recent`.

mod batch;
mod cuts;
mod hints;
mod plan;
mod pushdown;
mod recent;
mod selection;
mod stream;

use std::sync::Arc;

use tidemark_model::{Result, Selector, Window};

pub(crate) use self::batch::BatchScan;
pub(crate) use self::cuts::KnownCuts;
pub(crate) use self::hints::PrefixHints;
pub(crate) use self::plan::Wanted;
pub(crate) use self::recent::{last, series};
pub(crate) use self::selection::Selection;
pub(crate) use self::stream::Order;
use crate::rows::cells;
use crate::store::Shared;

/// Rows exactly as they are stored, from [`HBaseStore::rows`](crate::HBaseStore::rows).
pub struct RawRows(Selection);

impl RawRows {
    pub(crate) async fn open(shared: &Arc<Shared>, selector: &Selector, window: Window) -> Result<Self> {
        Selection::open(shared, selector, window, Wanted::Everything, Order::Keys).await.map(Self)
    }

    /// Some more rows, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<tidemark_schema::Row>>> {
        let copy = |(row, _): (&tidemark_hbase_rpc::Row, _)| tidemark_schema::Row {
            key: row.key().to_vec(),
            cells: cells(row).map(|cell| cell.to_owned()).collect(),
        };
        Ok(self.0.next().await?.map(|selected| selected.rows().map(copy).collect()))
    }
}
