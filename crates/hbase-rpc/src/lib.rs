//! An asynchronous HBase client that speaks the native RPC protocol, with no gateway and no JVM.
//!
//! A [`Client`] stands for a cluster and a [`Table`] for one of its tables. Both are cheap to clone, connect when
//! first used, and follow regions as they split and move.
//!
//! - **Writes** are [`Mutations`], which are encoded as they are built. Each table has one queue for all its writers.
//!   It gathers what is waiting into large requests, keeps the order of each row's changes through every retry, and
//!   makes writers wait when it is full.
//! - **Reads** give [`Row`]s, which point into the bytes that the server sent. A [`Scanner`] reads ahead of its caller.
//! - **Failures** are sorted by exception class into those that can pass and those that cannot. The first are retried
//!   until [`Config::operation_timeout`], and then reported as [`Error::Unavailable`].
//!
//! From the bottom up: `connection` carries calls to one server, `cluster` holds the servers, `registry` and `locator`
//! find which one has a row, and `batch`, `scan`, `write` and `admin` make the calls.

mod admin;
mod batch;
mod cell;
mod client;
mod cluster;
mod config;
mod connection;
mod error;
mod failure;
mod filter;
mod frame;
#[cfg(feature = "kerberos")]
mod kerberos;
mod locator;
mod proto;
mod region;
mod region_scan;
mod registry;
mod retry;
mod scan;
mod server;
mod statistics;
mod write;
mod zookeeper;

pub use admin::{Admin, Family};
pub use batch::{CheckAndPut, Get, Increment};
pub use cell::{Cell, Cells, LATEST, Row};
pub use client::{Client, Table};
pub use config::{Authentication, Config, Kerberos, Protection, Registry};
pub use error::{Error, Result};
pub use filter::Filter;
pub use frame::decode_untrusted;
pub use region::Region;
pub use scan::{Scan, Scanner};
pub use statistics::{ScanMetrics, ServerStatistics, Statistics};
pub use write::{Mutations, Receipt};
