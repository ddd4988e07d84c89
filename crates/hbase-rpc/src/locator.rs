//! Which region has a row: a cache of one table's part of the meta table.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use parking_lot::RwLock;

use crate::cluster::Cluster;
use crate::connection::Service;
use crate::failure::{Attempt, Failure, Reaction};
use crate::proto::{self, RegionSpecifier};
use crate::region_scan::RegionScan;
use crate::registry::{self, Role};
use crate::server::Server;
use crate::{Error, Region, Row};

const META_REGION: &[u8] = b"hbase:meta,,1";
const META_PRIORITY: u32 = 200;

pub(crate) struct Locator {
    pub cluster: Arc<Cluster>,
    /// As the meta table spells it, without the default namespace.
    pub table: String,
    /// By first row. No two overlap.
    regions: RwLock<BTreeMap<Vec<u8>, Arc<Region>>>,
    /// Held during a lookup, so that a crowd that misses one region asks for it once.
    looking_up: tokio::sync::Mutex<()>,
}

impl Locator {
    pub fn new(cluster: Arc<Cluster>, table: &str) -> Self {
        let table = table.strip_prefix("default:").unwrap_or(table).to_owned();
        Self { cluster, table, regions: RwLock::default(), looking_up: tokio::sync::Mutex::default() }
    }

    pub fn server(&self, region: &Region) -> Arc<Server> {
        self.cluster.server(&region.server, Service::Client)
    }

    pub async fn locate(&self, row: &[u8]) -> Attempt<Arc<Region>> {
        match self.cached(row) {
            Some(region) => Ok(region),
            None => Box::pin(self.look_up(row)).await,
        }
    }

    /// The regions that a range of rows lies in, in order.
    pub async fn locate_range(&self, start: &[u8], end: &[u8]) -> Attempt<Vec<Arc<Region>>> {
        let mut regions = vec![self.locate(start).await?];
        while let Some(next) = regions.last().and_then(|region| region.next_start(end)) {
            let region = self.locate(next).await?;
            regions.push(region);
        }
        Ok(regions)
    }

    /// What is known of the regions that a range of rows lies in, in order.
    pub fn cached_range(&self, start: &[u8], end: &[u8]) -> Vec<Arc<Region>> {
        self.regions.read().values().filter(|region| region.overlaps(start, end)).cloned().collect()
    }

    /// Forgets whatever a failed call to a region has put in doubt.
    pub fn doubt(&self, region: &Arc<Region>, failure: &Failure) {
        let mut regions = self.regions.write();
        match failure.reaction {
            // Many calls fail together, and only the first has news.
            _ if regions.get(&region.start) != Some(region) => return,
            Reaction::LeaveServer => regions.retain(|_, cached| cached.server != region.server),
            Reaction::Relocate => drop(regions.remove(&region.start)),
            _ => return,
        }
        self.cluster.statistics.lock().relocations += 1;
    }

    pub fn forget_all(&self) {
        self.regions.write().clear();
    }

    fn cached(&self, row: &[u8]) -> Option<Arc<Region>> {
        let regions = self.regions.read();
        let (_, region) = regions.range::<[u8], _>((Bound::Unbounded, Bound::Included(row))).next_back()?;
        region.contains(row).then(|| region.clone())
    }

    async fn look_up(&self, row: &[u8]) -> Attempt<Arc<Region>> {
        let _turn = self.looking_up.lock().await;
        if let Some(region) = self.cached(row) {
            return Ok(region);
        }
        let table = self.table.as_bytes();
        let columns = vec![proto::Column { family: b"info".into(), qualifiers: Vec::new() }];
        let scan = proto::Scan { columns, cache_blocks: true, ..Default::default() };
        let rows = if self.regions.read().is_empty() {
            let (start_row, stop_row) = ([table, b",,"].concat(), [table, b" ,,"].concat());
            self.scan_meta(proto::Scan { start_row, stop_row, ..scan }, usize::MAX).await?
        } else {
            // A region's name is `table,first row,id`, and `:` sorts after every digit.
            let (start_row, stop_row) = ([table, b",", row, b",:"].concat(), table.to_vec());
            self.scan_meta(proto::Scan { start_row, stop_row, reversed: true, ..scan }, 1).await?
        };
        if rows.is_empty() {
            return Err(Error::NoSuchTable(self.table.clone()).into());
        }
        rows.iter().filter_map(Region::from_meta).for_each(|region| self.remember(region));
        self.cached(row).ok_or_else(|| {
            Failure::new(Reaction::Relocate, format_args!("a region of table '{}' has no server", self.table))
        })
    }

    fn remember(&self, region: Region) {
        let mut regions = self.regions.write();
        let end = if region.end.is_empty() { Bound::Unbounded } else { Bound::Excluded(&region.end[..]) };
        let before_end = regions.range::<[u8], _>((Bound::Unbounded, end)).rev();
        let replaced = before_end.take_while(|(_, cached)| cached.overlaps(&region.start, &region.end));
        for start in replaced.map(|(start, _)| start.clone()).collect::<Vec<_>>() {
            regions.remove(&start);
        }
        regions.insert(region.start.clone(), Arc::new(region));
    }

    async fn scan_meta(&self, scan: proto::Scan, limit: usize) -> Attempt<Vec<Row>> {
        self.cluster.statistics.lock().meta_lookups += 1;
        let known = self.cluster.meta_server.lock().clone();
        let address = match known {
            Some(address) => address,
            None => registry::find(&self.cluster, Role::MetaServer).await?,
        };
        let server = self.cluster.server(&address, Service::Client);
        let mut scan = RegionScan::new(server, RegionSpecifier::by_name(META_REGION), scan, META_PRIORITY);
        let mut rows = Vec::new();
        // Until the scan has succeeded, so that a server that is slow to fail is not believed by the next caller.
        *self.cluster.meta_server.lock() = None;
        while !scan.is_finished() && rows.len() < limit {
            rows.extend(scan.next(limit - rows.len()).await?.0);
        }
        *self.cluster.meta_server.lock() = Some(address);
        Ok(rows)
    }
}
