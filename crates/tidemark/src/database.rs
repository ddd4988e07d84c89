//! The handle that joins a store to the layers above it.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use tidemark_catalog::Catalog;
use tidemark_model::{Error, Result, Statistic, Store};
use tidemark_query::Engine;

use crate::embedded::{self, EmbeddedStore};
use crate::hbase::HBaseStore;
use crate::ingest::Intake;
use crate::{Backend, Settings};

/// An open database. Clones are cheap and share it.
#[derive(Clone)]
pub struct Database {
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    settings: Settings,
    store: Arc<dyn Store>,
    pub(crate) catalog: Catalog,
    pub(crate) engine: Engine,
    intake: Intake,
}

/// Why a database could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// A setting cannot be used, or the store cannot be reached.
    #[error(transparent)]
    Store(#[from] Error),
    /// Another process, such as a daemon, holds the data directory.
    #[error("{} is in use by another process", .0.display())]
    Locked(PathBuf),
    /// The embedded store's files are damaged.
    #[error("{0}. `tsdb fsck --fix` salvages what is intact")]
    Damaged(String),
    /// The data directory cannot be used.
    #[error(transparent)]
    Directory(embedded::OpenError),
}

impl From<embedded::OpenError> for OpenError {
    fn from(error: embedded::OpenError) -> Self {
        match error {
            embedded::OpenError::Locked(directory) => Self::Locked(directory),
            embedded::OpenError::Store(Error::Corrupt(damage)) => Self::Damaged(damage),
            embedded::OpenError::Store(error) => Self::Store(error),
            other => Self::Directory(other),
        }
    }
}

impl Database {
    /// Opens the store that the settings name.
    pub async fn open(settings: Settings) -> Result<Self, OpenError> {
        match settings.backend {
            Backend::Embedded => {
                let store = embedded::open(&settings).await?;
                Self::with_store(settings, Arc::new(store))
            }
            Backend::HBase => {
                let store = HBaseStore::open(settings.hbase_options()?).await?;
                Self::with_store(settings, Arc::new(store))
            }
        }
    }

    /// Runs on a store that is already open, whichever the settings name.
    pub fn with_store(settings: Settings, store: Arc<dyn Store>) -> Result<Self, OpenError> {
        let catalog = Catalog::new(store.clone(), settings.catalog_options());
        let engine = crate::querying::engine(&settings, store.clone())?;
        let intake = Intake::new(&settings)?;
        Ok(Self { shared: Arc::new(Shared { settings, store, catalog, engine, intake }) })
    }

    /// The settings that it was opened with.
    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// The store underneath.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.shared.store
    }

    /// The store underneath, if it is the embedded one.
    pub fn embedded(&self) -> Option<&EmbeddedStore> {
        (&*self.shared.store as &dyn Any).downcast_ref()
    }

    /// The store underneath, if it is on HBase.
    pub fn hbase(&self) -> Option<&HBaseStore> {
        (&*self.shared.store as &dyn Any).downcast_ref()
    }

    /// Forgets every cached name and series. Call it after renaming or deleting a name.
    pub fn drop_caches(&self) {
        self.store().drop_caches();
        self.intake().drop_cache();
    }

    /// The counters and gauges of the store, the write path and the query engine.
    pub fn statistics(&self) -> Vec<Statistic> {
        let queries = Statistic::new("query.memory_bytes", self.engine().memory_bytes() as u64);
        self.store().statistics().into_iter().chain(self.intake().statistics()).chain([queries]).collect()
    }

    pub(crate) fn intake(&self) -> &Intake {
        &self.shared.intake
    }

    /// Makes every write durable and stops background work. Later writes fail.
    pub async fn close(&self) -> Result<()> {
        self.store().close().await
    }
}
