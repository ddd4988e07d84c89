//! Calls that change tables and regions. Each returns when the change is complete.

use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use tokio::time::sleep;

use crate::cluster::nonce;
use crate::connection::{Call, Service};
use crate::failure::{Failure, Reaction};
use crate::proto::{self, Empty, Procedure, RegionSpecifier, ServerName, TableName, TableRequest};
use crate::registry::{self, Role};
use crate::{Client, Error, Region, Result, Table};

const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// A column family.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Family {
    /// Its name.
    pub name: String,
    /// Its settings as the HBase shell spells them, such as `BLOOMFILTER` and `ROW`.
    pub attributes: Vec<(String, String)>,
}

/// Changes tables and regions.
#[derive(Clone)]
pub struct Admin {
    pub(crate) client: Client,
}

impl Admin {
    /// Creates a table, with a region beginning at each of the keys.
    pub async fn create_table(&self, name: &str, families: &[Family], split_keys: &[Vec<u8>]) -> Result<()> {
        // The master does not check for these, and would never finish.
        let mut split_keys: Vec<_> = split_keys.iter().filter(|key| !key.is_empty()).cloned().collect();
        split_keys.sort();
        split_keys.dedup();
        let attribute = |(name, value): &(String, String)| proto::BytesPair {
            first: name.clone().into(),
            second: value.clone().into(),
        };
        // HBase 1 has no default for this. Of two values, the later counts.
        let one_version = [("VERSIONS".into(), "1".into())];
        let families = families.iter().map(|family| proto::FamilySchema {
            name: family.name.clone().into(),
            attributes: one_version.iter().chain(&family.attributes).map(attribute).collect(),
        });
        let schema = proto::TableSchema { name: Some(TableName::parse(name)), families: families.collect() };
        let request = proto::CreateTableRequest { schema, split_keys, nonce_group: nonce(), nonce: nonce() };
        self.run_procedure("CreateTable", &request).await.map_err(|error| about_table(error, name))
    }

    /// A table's column families.
    pub async fn families(&self, name: &str) -> Result<Vec<Family>> {
        let request = TableRequest { name: TableName::parse(name) };
        let response: proto::TableSchemas =
            self.ask_master("GetTableDescriptors", &request).await.map_err(|error| about_table(error, name))?;
        let schema = response.schemas.first().ok_or_else(|| Error::NoSuchTable(name.into()))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let families = schema.families.iter().map(|family| Family {
            name: text(&family.name),
            attributes: family.attributes.iter().map(|pair| (text(&pair.first), text(&pair.second))).collect(),
        });
        Ok(families.collect())
    }

    /// Takes a table out of service. Calls to it wait as they do for a server that is away.
    pub async fn disable_table(&self, name: &str) -> Result<()> {
        self.change_table("DisableTable", name, "TableNotEnabledException").await
    }

    /// Puts a disabled table back in service.
    pub async fn enable_table(&self, name: &str) -> Result<()> {
        self.change_table("EnableTable", name, "TableNotDisabledException").await
    }

    /// Removes a table and everything in it.
    pub async fn delete_table(&self, name: &str) -> Result<()> {
        self.disable_table(name).await?;
        let request = TableRequest { name: TableName::parse(name) };
        self.run_procedure("DeleteTable", &request).await.map_err(|error| about_table(error, name))
    }

    /// Limits the requests that each server takes for a table. The cluster needs `hbase.quota.enabled`.
    pub async fn throttle(&self, name: &str, requests_per_second: u64) -> Result<()> {
        const REQUEST_NUMBER: i32 = 1;
        const SECONDS: i32 = 4;
        let quota = Some(proto::TimedQuota { time_unit: SECONDS, limit: requests_per_second });
        let throttle = Some(proto::Throttle { kind: REQUEST_NUMBER, quota });
        let request = proto::SetQuotaRequest { table: Some(TableName::parse(name)), throttle };
        self.ask_master::<Empty>("SetQuota", &request).await.map(drop)
    }

    /// Writes what the servers hold of a table in memory to files.
    pub async fn flush(&self, name: &str) -> Result<()> {
        let table = self.client.table(name);
        for region in table.regions().await? {
            let request = |region| proto::FlushRegionRequest { region };
            ask_region::<Empty, _>(&table, &region.start, "FlushRegion", request).await?;
        }
        Ok(())
    }

    /// Rewrites each region's files as one, without deleted and overwritten cells.
    pub async fn major_compact(&self, name: &str) -> Result<()> {
        let table = self.client.table(name);
        for region in table.regions().await? {
            // Files that another compaction is reading would be left out.
            wait_for_compactions(&table, &region).await?;
            let request = |region| proto::CompactRegionRequest { region, major: true };
            ask_region::<Empty, _>(&table, &region.start, "CompactRegion", request).await?;
            wait_for_compactions(&table, &region).await?;
        }
        Ok(())
    }

    /// Splits a region so that another begins at the key, unless one does already. It needs HBase 2.
    pub async fn split(&self, name: &str, key: &[u8]) -> Result<()> {
        let regions = self.client.table(name).regions().await?;
        let Some(region) = regions.iter().find(|region| region.contains(key) && region.start != key) else {
            return Ok(());
        };
        let region = proto::RegionInfo {
            id: region.id,
            table: TableName::parse(name),
            start_key: region.start.clone(),
            end_key: region.end.clone(),
            ..Default::default()
        };
        let request = proto::SplitRegionRequest { region, split_row: key.into(), nonce_group: nonce(), nonce: nonce() };
        self.run_procedure("SplitRegion", &request).await
    }

    /// Moves a region to one of [`Self::servers`].
    pub async fn move_region(&self, region: &Region, server: &str) -> Result<()> {
        let destination = self.live_servers().await?.into_iter().find(|live| live.address() == server);
        let destination = destination.ok_or_else(|| Error::Invalid(format!("no region server is at {server}")))?;
        // A region's name ends in its hash, between dots.
        let hash = region.name.rsplit(|&byte| byte == b'.').nth(1).unwrap_or_default();
        let request =
            proto::MoveRegionRequest { region: RegionSpecifier::by_hash(hash), destination: Some(destination) };
        self.ask_master::<Empty>("MoveRegion", &request).await.map(drop)
    }

    /// The addresses of the region servers that the master takes to be alive.
    pub async fn servers(&self) -> Result<Vec<String>> {
        let mut addresses: Vec<_> = self.live_servers().await?.iter().map(ServerName::address).collect();
        addresses.sort();
        Ok(addresses)
    }

    async fn live_servers(&self) -> Result<Vec<ServerName>> {
        const LIVE_SERVERS: i32 = 2;
        let request = proto::ClusterStatusRequest { options: vec![LIVE_SERVERS] };
        let response: proto::ClusterStatusResponse = self.ask_master("GetClusterStatus", &request).await?;
        Ok(response.status.into_iter().flat_map(|status| status.live_servers).filter_map(|live| live.server).collect())
    }

    /// `needless` is the exception which says that the table is in that state already.
    async fn change_table(&self, method: &'static str, name: &str, needless: &str) -> Result<()> {
        match self.run_procedure(method, &TableRequest { name: TableName::parse(name) }).await {
            Err(error) if !error.is_refusal(needless) => Err(about_table(error, name)),
            _ => Ok(()),
        }
    }

    /// Starts a change, and waits for as long as the master says that it is working on it.
    async fn run_procedure(&self, method: &'static str, request: &impl Message) -> Result<()> {
        const RUNNING: i32 = 1;
        let procedure: Procedure = self.ask_master(method, request).await?;
        while procedure.id.is_some() {
            let result: proto::ProcedureResult = self.ask_master("getProcedureResult", &procedure).await?;
            if let Some(exception) = result.exception.and_then(|exception| exception.generic) {
                return Err(Failure::of_exception(&exception.class_name, &exception.message, Reaction::Fail).error);
            }
            if result.state != RUNNING {
                break;
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    async fn ask_master<R: Message + Default>(&self, method: &'static str, request: &impl Message) -> Result<R> {
        let cluster = &self.client.cluster;
        let attempt = || async {
            let known = cluster.master.lock().take();
            let address = match known {
                Some(address) => address,
                None => registry::find(cluster, Role::Master).await?,
            };
            let (response, _) = cluster.server(&address, Service::Master).call(Call::new(method, request)).await?;
            *cluster.master.lock() = Some(address);
            Ok(response)
        };
        cluster.retry().run(attempt).await
    }
}

/// Calls the server of whichever region has the row.
async fn ask_region<R: Message + Default, M: Message>(
    table: &Table,
    row: &[u8],
    method: &'static str,
    request: impl Fn(RegionSpecifier) -> M,
) -> Result<R> {
    let locator = &table.locator;
    let attempt = || async {
        let region = locator.locate(row).await?;
        let server = locator.cluster.server(&region.server, Service::RegionAdmin);
        let reply = server.call(Call::new(method, &request(region.specifier()))).await;
        Ok(reply.inspect_err(|failure| locator.doubt(&region, failure))?.0)
    };
    locator.cluster.retry().run(attempt).await
}

async fn wait_for_compactions(table: &Table, region: &Arc<Region>) -> Result<()> {
    loop {
        let request = |region| proto::RegionInfoRequest { region, with_compaction_state: true };
        let info: proto::RegionInfoResponse = ask_region(table, &region.start, "GetRegionInfo", request).await?;
        if info.compaction_state == 0 {
            return Ok(());
        }
        sleep(POLL_INTERVAL).await;
    }
}

fn about_table(error: Error, name: &str) -> Error {
    if error.is_refusal("TableExistsException") {
        Error::TableExists(name.into())
    } else if error.is_refusal("TableNotFoundException") {
        Error::NoSuchTable(name.into())
    } else {
        error
    }
}
