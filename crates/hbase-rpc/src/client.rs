use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;

use crate::cluster::Cluster;
use crate::locator::Locator;
use crate::write::WriteQueue;
use crate::{Admin, Config, Region, Result, ServerStatistics, Statistics};

/// A connection to a cluster. Clones share everything.
#[derive(Clone)]
pub struct Client {
    pub(crate) cluster: Arc<Cluster>,
    tables: Arc<Mutex<HashMap<String, Table>>>,
}

impl Client {
    /// Makes a client. It connects when it is first used, and must be used inside a Tokio runtime.
    pub fn new(config: Config) -> Self {
        Self { cluster: Arc::new(Cluster::new(config)), tables: Arc::default() }
    }

    /// The table named `table` or `namespace:table`. Whether it exists shows when it is used.
    pub fn table(&self, name: &str) -> Table {
        let locator = Arc::new(Locator::new(self.cluster.clone(), name));
        let mut tables = self.tables.lock();
        let table = tables.entry(locator.table.clone());
        table.or_insert_with(|| Table { writes: Arc::new(WriteQueue::new(locator.clone())), locator }).clone()
    }

    /// The calls that change tables and regions.
    pub fn admin(&self) -> Admin {
        Admin { client: self.clone() }
    }

    /// What the client has done so far.
    pub fn statistics(&self) -> Statistics {
        let buffered_bytes = self.tables.lock().values().map(|table| table.writes.buffered_bytes() as u64).sum();
        Statistics { buffered_bytes, ..*self.cluster.statistics.lock() }
    }

    /// What has held up queued writes, if anything has since they last moved.
    pub fn write_trouble(&self) -> Option<String> {
        self.tables
            .lock()
            .values()
            .filter(|table| table.writes.buffered_bytes() > 0)
            .find_map(|table| table.writes.trouble())
    }

    /// How often servers have thrown each class of exception at it, whether or not a retry then succeeded.
    pub fn exceptions(&self) -> BTreeMap<String, u64> {
        self.cluster.exceptions.get()
    }

    /// Its dealings with each region server, by address.
    pub fn server_statistics(&self) -> Vec<ServerStatistics> {
        self.cluster.server_statistics()
    }

    /// Waits for the writes that are queued, and refuses more. An error means that some have been lost.
    pub async fn close(&self) -> Result<()> {
        let tables: Vec<_> = self.tables.lock().values().cloned().collect();
        let closing: Vec<_> = tables.iter().map(|table| table.writes.close()).collect();
        let outcomes = join_all(closing).await;
        self.cluster.disconnect();
        outcomes.into_iter().collect()
    }
}

/// One table. Clones share its cache of regions and its write queue.
#[derive(Clone)]
pub struct Table {
    pub(crate) locator: Arc<Locator>,
    pub(crate) writes: Arc<WriteQueue>,
}

impl Table {
    /// Its name, without the default namespace.
    pub fn name(&self) -> &str {
        &self.locator.table
    }

    /// Its regions in order, read afresh from the meta table.
    pub async fn regions(&self) -> Result<Vec<Arc<Region>>> {
        self.locator.forget_all();
        self.locator.cluster.retry().run(|| self.locator.locate_range(b"", b"")).await
    }
}
