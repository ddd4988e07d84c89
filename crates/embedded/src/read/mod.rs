//! Reading points. Queries, flushes and merges all go through the one [`SeriesReader`].

mod last;
mod scan;
mod series_reader;
mod source;

pub use scan::Snapshot;
pub use series_reader::{SeriesReader, Visitor};
pub use source::{Detail, Places};
