//! Real HBase and Java OpenTSDB for tests, started by `scripts/local-hbase` on free loopback ports.
//!
//! Starting HBase is slow, so tests share [`Cluster::shared`] and keep apart by using [`Tables`] of their own. Only a
//! test that breaks or reconfigures HBase starts another.
//!
//! Every call blocks, may be made inside an async test, and panics on failure. No server outlives its test run, even
//! if that is killed.

mod cluster;
mod process;
mod tables;

pub use cluster::Cluster;
pub use process::Server;
pub use tables::{Tables, unique_name};
