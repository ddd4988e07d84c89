//! Names and what is known about them.

use tidemark_catalog::{Catalog, Options};

use crate::{Backend, Database, Settings};

impl Settings {
    pub(crate) fn catalog_options(&self) -> Options {
        Options {
            realtime_uid_meta: self.realtime_uid_meta,
            realtime_series_meta: self.realtime_series_meta,
            series_tracking: self.series_tracking,
            series_counting: self.series_counting,
            tree_processing: self.tree_processing,
            find_series_in_meta: self.backend == Backend::HBase,
            histograms: self.histograms_config.is_some(),
        }
    }
}

impl Database {
    /// Lookups, last values, metadata, annotations, trees and search.
    pub fn catalog(&self) -> &Catalog {
        &self.shared.catalog
    }
}
