//! Tidemark's vocabulary, shared by every other crate. Nothing here does I/O.
//!
//! A *name* (a metric, a tag key or a tag value) has a [`Uid`]. A metric and a set of tags make a [`SeriesKey`], and
//! a series holds [`Point`]s. A [`Store`] keeps them: writers hand it [`WriteBatch`]es, and readers get
//! [`Columns`] back from a [`Scan`]. Metadata and trees live in a [`Table`].

mod annotation;
mod duration;
mod error;
mod histogram;
pub mod java;
mod name;
mod point;
mod rollup;
mod scan;
mod scheduling;
mod selector;
mod series;
mod store;
mod table;
mod time;
mod write;

pub use annotation::{Annotation, AnnotationScope};
pub use duration::{Period, TimeUnit};
pub use error::{Error, Result};
pub use histogram::{Bucket, Histogram};
pub use name::{Name, Uid, UidKind, UidWidths};
pub use point::{Point, Value};
pub use rollup::{RollupConfig, RollupInterval};
pub use scan::{Batch, Columns, Resolution, Scan, ScanRequest, Sink, Summary, Units, Values};
pub use scheduling::{long_running, out_of_the_way};
pub use selector::{NameTest, Selector, TagFilter, ValueFilter};
pub use series::{Kind, SeriesKey, SeriesKeys, SeriesRef, Tag};
pub use store::{Statistic, Store};
pub use table::{Cell, Mutation, Table, TableId};
pub use time::{Timestamp, Window};
pub use write::{SeriesToken, WriteBatch, Writer};
