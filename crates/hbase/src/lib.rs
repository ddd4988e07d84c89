//! Tidemark's store on HBase: OpenTSDB's own tables, byte for byte, so that Java and Rust daemons serve them together.
//!
//! Daemons share nothing but the tables. Whatever one of them remembers is either something that never changes, such
//! as a name's UID, or a hint that can make a read faster but never different.
//!
//! - `names` assigns UIDs in the order of steps that OpenTSDB takes, so that all daemons agree on them.
//! - `write` turns points into the cells that OpenTSDB would have written, and sees that the later of two wins.
//! - `read` plans parallel scans that skip unwanted rows on the server, and decodes what they return.
//! - `rewrite` replaces a row's cells without losing a write that arrives meanwhile. Compaction, deletion and
//!   `fsck` all go through it.

mod annotations;
mod compaction;
mod counters;
mod delete;
mod fsck;
mod layout_check;
mod metadata;
mod names;
mod options;
mod read;
mod rewrite;
mod rows;
mod setup;
mod space;
mod store;
mod write;

#[doc(hidden)]
pub use fsck::fuzz;
pub use fsck::{FsckReport, FsckScope, Repairs};
pub use options::{CellFormat, Compaction, Lookback, Options, TableNames};
pub use read::RawRows;
pub use setup::{NewTables, TableState, create_tables};
pub use store::HBaseStore;
pub use tidemark_hbase_rpc as rpc;
