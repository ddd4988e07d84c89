//! What is known about series, apart from their points: which exist, their metadata, annotations, trees and search.
//!
//! A [`Catalog`] works on any [`Store`]. It keeps its records in OpenTSDB's formats, so Java daemons on the same HBase
//! tables can read and change them.

mod annotations;
mod last;
mod lookup;
mod maintenance;
mod names;
mod pattern;
mod record;
mod search;
mod series_meta;
mod tracking;
mod tree;
mod uid_meta;

use std::sync::Arc;

use tidemark_model::Store;
use tokio::sync::Mutex;

pub use annotations::AnnotationId;
pub use maintenance::MetaCounts;
pub use names::{NamePages, Names};
pub use pattern::{SeriesPattern, TagPattern};
pub use record::Custom;
pub use search::{Found, Page, SearchQuery};
pub use series_meta::{SeriesMeta, SeriesRecord};
pub use tree::{Branch, Failure, Leaf, Rule, RuleKind, Tree, TreeCounts, TreeId, TreeRecord, Trial};
pub use uid_meta::{UidMeta, UidRecord};

/// The most metadata records that one answer may hold.
pub const MAX_RECORDS: usize = 100_000;

/// What a catalog records as points arrive, and where it looks for series. Everything is off by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether a new name gets a metadata record.
    pub realtime_uid_meta: bool,
    /// Whether a new series gets a metadata record.
    pub realtime_series_meta: bool,
    /// Whether written series are marked in the metadata table.
    pub series_tracking: bool,
    /// Whether each series' points are counted in the metadata table.
    pub series_counting: bool,
    /// Whether a new series record is placed in the enabled trees.
    pub tree_processing: bool,
    /// Whether lookups and last values also consult the metadata table, for a store that finds only recent series.
    pub find_series_in_meta: bool,
    /// Whether lookups also find series that hold only histograms.
    pub histograms: bool,
}

/// The catalog of one store. Cheap to clone.
#[derive(Clone)]
pub struct Catalog {
    store: Arc<dyn Store>,
    options: Options,
    /// Held while annotations are read, changed and written back, since a store cannot do that in one step.
    annotating: Arc<Mutex<()>>,
    /// Held while leaves are placed, so that two series cannot both take one.
    placing: Arc<Mutex<()>>,
}

impl Catalog {
    /// A catalog on a store.
    pub fn new(store: Arc<dyn Store>, options: Options) -> Self {
        Self { store, options, annotating: Arc::default(), placing: Arc::default() }
    }
}

fn now_secs() -> i64 {
    jiff::Timestamp::now().as_second()
}
