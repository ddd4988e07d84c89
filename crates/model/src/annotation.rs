use std::collections::BTreeMap;

use crate::{SeriesKey, Timestamp};

/// A note on a moment, of one series or of all. Its series and the millisecond of its start identify it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Annotation {
    /// `None` for a global annotation.
    pub series: Option<SeriesKey>,
    /// When the event began.
    pub start: Timestamp,
    /// When it ended, as its writer gave it, or 0.
    pub end_time: i64,
    /// One line.
    pub description: String,
    /// Any further text.
    pub notes: String,
    /// Free fields.
    pub custom: Option<BTreeMap<String, String>>,
}

impl Annotation {
    /// One that says nothing yet.
    pub fn blank(series: Option<SeriesKey>, start: Timestamp) -> Self {
        Self { series, start, end_time: 0, description: String::new(), notes: String::new(), custom: None }
    }
}

/// Whose annotations to read.
#[derive(Clone, Copy, Debug)]
pub enum AnnotationScope<'a> {
    /// Those of no series.
    Global,
    /// Those of one series.
    Series(&'a SeriesKey),
    /// Every one. On HBase this reads the whole data table.
    All,
}
