//! Everything that is not a point: names, series, postings, annotations, histograms and metadata.
//!
//! All are entries of one sorted map, kept as a small log-structured merge tree. Nothing of it is loaded at start-up,
//! and only the page cache's share is ever in memory. `docs/formats/index.md` lists the entries.

pub mod annotations;
mod cursor;
mod file;
pub mod histograms;
mod keys;
mod names;
mod new_series;
mod postings;
mod select;
mod series;
pub mod series_entries;
pub mod table;
mod widths;

pub use cursor::Cursor;
pub use file::{IndexFile, IndexWriter};
pub use keys::{Key, Space, decode_kind, decode_tags};
pub use names::Caches;
pub use new_series::NewSeries;
pub use select::Selection;
