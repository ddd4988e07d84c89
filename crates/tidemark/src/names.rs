//! Names and what is known about them.

use tidemark_catalog::{Catalog, Options};
use tidemark_model::{Error, Result, Uid, UidKind};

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

    /// Gives UIDs to new names, durably. A name that is not allowed, or has a UID already, fails alone.
    pub async fn assign_names(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Result<Uid>>> {
        let width = self.store().uid_widths().of(kind);
        let check = |(name, known): (&&str, Option<Uid>)| match known {
            Some(uid) => Err(Error::Invalid(format!("Name already exists with UID: {}", uid.to_hex(width)))),
            None => self.settings().check_name(kind, name),
        };
        let checks: Vec<Result<()>> = names.iter().zip(self.store().uids(kind, names).await?).map(check).collect();
        let new: Vec<&str> =
            names.iter().zip(&checks).filter_map(|(&name, check)| check.is_ok().then_some(name)).collect();
        let mut assigned = self.catalog().assign(kind, &new).await?.into_iter();
        self.store().sync().await?;
        Ok(checks
            .into_iter()
            .filter_map(|check| check.map_or_else(|error| Some(Err(error)), |()| assigned.next()))
            .collect())
    }

    /// Gives the UID of `old`, and so its points and metadata, to `new`, which must have none.
    pub async fn rename(&self, kind: UidKind, old: &str, new: &str) -> Result<()> {
        self.settings().check_name(kind, new)?;
        let outcome = self.store().rename(kind, old, new).await;
        self.drop_caches();
        outcome
    }

    /// Forgets a name and its metadata. Its points stay, but no query can name them.
    pub async fn delete_name(&self, kind: UidKind, name: &str) -> Result<()> {
        if let [Some(uid)] = self.store().uids(kind, &[name]).await?[..] {
            self.catalog().delete_uid_meta(kind, uid).await?;
        }
        let outcome = self.store().delete_name(kind, name).await;
        self.drop_caches();
        outcome
    }
}
