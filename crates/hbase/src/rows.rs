//! Where the client's rows and errors meet the schema's and the model's.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tidemark_hbase_rpc::{self as rpc, Row};
use tidemark_model::Error;
use tidemark_schema::{Cell, Malformed};

/// The column family of the data, rollup and tree tables.
pub(crate) const DATA_FAMILY: &[u8] = b"t";
/// The UID table's family of names' UIDs.
pub(crate) const ID_FAMILY: &[u8] = b"id";
/// The UID table's family of UIDs' names and metadata, and the meta table's only one.
pub(crate) const NAME_FAMILY: &[u8] = b"name";

/// The cells of a row of one family.
pub(crate) fn cells(row: &Row) -> impl Iterator<Item = Cell<'_>> + Clone {
    row.cells().map(|cell| Cell { qualifier: cell.qualifier, value: cell.value, written_ms: cell.timestamp })
}

/// The first key after all that begin with `prefix`. Empty, as for the end of a table, if there is none.
pub(crate) fn after_prefix(mut prefix: Vec<u8>) -> Vec<u8> {
    while let Some(last) = prefix.pop() {
        if last < u8::MAX {
            prefix.push(last + 1);
            break;
        }
    }
    prefix
}

/// Waits until every clock has left the current millisecond. HBase stamps cells and tombstones in whole
/// milliseconds, so only then is a further write sure to count as later.
pub(crate) async fn next_millisecond() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

pub(crate) fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// Says whose fault a failure of the client is.
pub(crate) fn storage(error: rpc::Error) -> Error {
    match error {
        rpc::Error::Invalid(reason) => Error::Invalid(reason),
        rpc::Error::NoSuchTable(table) => {
            Error::Unavailable(format!("HBase has no table '{table}'; `tsdb init-tables` creates it"))
        }
        other => Error::Unavailable(other.to_string()),
    }
}

/// Says where damage is, and what to do about it.
pub(crate) fn damaged(key: &[u8], reason: Malformed) -> Error {
    Error::Corrupt(format!("The HBase row {} is damaged: {reason}. `tsdb fsck` can repair it", hex::encode_upper(key)))
}
