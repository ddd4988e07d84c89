//! Finds the two servers that cannot be looked up in the meta table: its own, and the master.

use std::sync::Arc;

use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::connection::{Call, Service, dial};
use crate::failure::{Attempt, Failure};
use crate::proto::{Empty, Located, MetaRegionLocations, ServerName};
use crate::{Error, Registry, zookeeper};

#[derive(Clone, Copy)]
pub(crate) enum Role {
    MetaServer,
    Master,
}

/// Asks the registry's servers, in random order, until one knows.
pub(crate) async fn find(cluster: &Cluster, role: Role) -> Attempt<Arc<str>> {
    let mut addresses = match &cluster.config.registry {
        Registry::ZooKeeper { quorum, .. } => addresses(quorum, 2181),
        Registry::Rpc { servers } => addresses(servers, 16020),
    };
    fastrand::shuffle(&mut addresses);
    let mut last_failure = Error::Invalid("no server is named from which to find HBase".into()).into();
    for address in addresses {
        let answer = match &cluster.config.registry {
            Registry::ZooKeeper { base_path, .. } => ask_zookeeper(cluster, &address, base_path, role).await,
            Registry::Rpc { .. } => ask_hbase(cluster, &address.into(), role).await,
        };
        match answer {
            Ok(server) => return Ok(server.address().into()),
            Err(failure) => last_failure = failure,
        }
    }
    Err(last_failure)
}

async fn ask_zookeeper(cluster: &Cluster, address: &str, base_path: &str, role: Role) -> Attempt<ServerName> {
    let node = match role {
        Role::MetaServer => "meta-region-server",
        Role::Master => "master",
    };
    let path = format!("{}/{node}", base_path.trim_end_matches('/'));
    let patience = cluster.config.connect_timeout;
    let read = async { timeout(patience, zookeeper::read_node(dial(address, patience).await?, &path)).await? };
    let failed = |cause: String| Failure::unreachable(&format!("ZooKeeper at {address}"), cause);
    let content = read.await.map_err(|error| failed(error.to_string()))?;
    let content =
        content.ok_or_else(|| failed(format!("it has no {path}: HBase is down, or has another base path")))?;
    zookeeper::server_in_node(&content).ok_or_else(|| failed(format!("{path} names no server")))
}

async fn ask_hbase(cluster: &Cluster, address: &Arc<str>, role: Role) -> Attempt<ServerName> {
    let registry = cluster.server(address, Service::Registry);
    let server = match role {
        Role::Master => registry.call::<Located>(Call::new("GetActiveMaster", &Empty {})).await?.0.server,
        Role::MetaServer => {
            let (meta, _) =
                registry.call::<MetaRegionLocations>(Call::new("GetMetaRegionLocations", &Empty {})).await?;
            let mut replicas = meta.locations.into_iter();
            let primary = replicas.find(|replica| replica.region.as_ref().is_some_and(|info| info.replica_id == 0));
            primary.and_then(|replica| replica.server)
        }
    };
    server.ok_or_else(|| Failure::unreachable(address, "the cluster is still starting"))
}

fn addresses(list: &str, default_port: u16) -> Vec<String> {
    let with_port = |entry: &str| match entry.rsplit_once(':') {
        Some((_, port)) if !port.ends_with(']') => entry.to_owned(),
        _ => format!("{entry}:{default_port}"),
    };
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(with_port).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quorum_takes_the_default_port_where_it_names_none() {
        let addresses = super::addresses("a, b:2182,[::1],[::1]:7,", 2181);
        assert_eq!(addresses, ["a:2181", "b:2182", "[::1]:2181", "[::1]:7"]);
    }
}
