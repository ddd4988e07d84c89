//! Tidemark as a library: a time series database with OpenTSDB's data model, queries and settings.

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
pub use settings::{Backend, ByteSize, Declaration, LogFormat, Mode, Settings, SettingsError};
pub use tidemark_catalog as catalog;
pub use tidemark_model as model;
pub use tidemark_model::{Error, Result};
pub use tidemark_query as query;
pub use tidemark_query::{Answer, Query, SubQuery};
