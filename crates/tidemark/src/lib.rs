//! Tidemark as a library: a time series database with OpenTSDB's data model, queries and settings.
//!
//! ```
//! use tidemark::blocking::Database;
//! use tidemark::{Query, Settings};
//!
//! # let directory = tempfile::tempdir()?;
//! let db = Database::open(Settings::embedded(directory.path()))?;
//! db.put("temperature", 1_767_225_600, 21.5, &[("room", "attic")])?;
//! db.put("temperature", 1_767_225_660, 22.5, &[("room", "attic")])?;
//!
//! let query = Query::new(1_767_225_600).end(1_767_229_200).with("avg:1h-avg:temperature{room=*}".parse()?);
//! let answer = db.query(&query)?;
//! assert_eq!(answer.series[0].points.floats().collect::<Vec<_>>(), [22.0]);
//! db.close()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - [`Settings`] say which store to open: the [`embedded`] one in a directory, or OpenTSDB's tables on [`hbase`].
//! - [`Database`] is the async handle, for Tokio. [`blocking::Database`] is the same with a runtime of its own.
//! - [`Ingest`] takes many points at once, far faster than [`Database::put`].
//! - [`Query`] and [`SubQuery`] are the language of `/api/query`, and [`query`] has expressions too.
//! - [`catalog`] has lookups, last values, annotations, metadata and trees.

pub mod blocking;
mod database;
pub mod embedded;
pub mod hbase;
mod ingest;
mod names;
mod querying;
mod settings;

pub use database::{Database, OpenError};
#[doc(hidden)]
pub use ingest::fuzz;
pub use ingest::{Cause, Form, Ingest, Outcome, Reason, Refusal, echo_json_point, quote};
pub use settings::ageing::{Age, AgeRule, RelativeError};
#[doc(hidden)]
pub use settings::fuzz_settings;
pub use settings::{Backend, ByteSize, Declaration, LogFormat, Mode, Settings, SettingsError};
pub use tidemark_catalog as catalog;
pub use tidemark_model as model;
pub use tidemark_model::{Error, Result};
pub use tidemark_query as query;
pub use tidemark_query::{Answer, Query, SubQuery};
