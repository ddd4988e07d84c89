use std::time::Duration;

use tidemark_hbase_rpc::{Client, Config, Error, Family, Get, Registry, Scan};
use tidemark_testcluster::{Cluster, unique_name};

use crate::{client, contents, in_time, new_table, put, text};

#[tokio::test]
async fn a_table_is_created_described_and_deleted() {
    let client = client();
    let (admin, name) = (client.admin(), unique_name());
    let bloom = ("BLOOMFILTER".to_owned(), "ROWCOL".to_owned());
    let families = [Family { name: "f".into(), attributes: vec![bloom.clone()] }];
    let untidy_keys = ["m", "", "c", "m"].map(Vec::from);
    admin.create_table(&name, &families, &untidy_keys).await.unwrap();

    assert!(admin.families(&name).await.unwrap()[0].attributes.contains(&bloom));
    let regions = client.table(&format!("default:{name}")).regions().await.unwrap();
    assert_eq!(regions.iter().map(|region| text(&region.start)).collect::<Vec<_>>(), ["", "c", "m"]);
    assert_eq!(admin.create_table(&name, &families, &[]).await, Err(Error::TableExists(name.clone())));

    admin.delete_table(&name).await.unwrap();
    let (table, missing) = (client.table(&name), Error::NoSuchTable(name.clone()));
    assert_eq!(table.apply(put("a", "1")).await.unwrap_err(), missing);
    assert_eq!(table.get(&[Get::new("d")]).await.unwrap_err(), missing);
    assert_eq!(table.scan(Scan::new("", "")).next().await.unwrap_err(), missing);
    assert_eq!(admin.families(&name).await.unwrap_err(), missing);
    assert_eq!(admin.delete_table(&name).await.unwrap_err(), missing);
}

#[tokio::test]
async fn a_table_that_cannot_be_created_says_why() {
    let families = [Family { name: "f".into(), attributes: Vec::new() }];
    let error = client().admin().create_table("nowhere:t", &families, &[]).await.unwrap_err();
    assert!(error.to_string().contains("NamespaceNotFoundException"), "{error}");
}

#[tokio::test]
async fn the_connection_registry_replaces_zookeeper() {
    let servers = client().admin().servers().await.unwrap().join(",");
    let client = Client::new(Config { registry: Registry::Rpc { servers }, ..Cluster::shared().config() });
    let table = new_table(&client, &[]).await;
    table.apply(put("a", "1")).await.unwrap();
    assert_eq!(contents(&table).await, ["a/q=1"]);

    let statistics = client.server_statistics();
    assert!(!statistics.is_empty());
    assert!(statistics.iter().all(|server| server.connected && server.calls_sent > 0 && server.bytes_received > 0));
}

#[tokio::test]
async fn a_wrong_base_path_is_named() {
    let registry = Registry::ZooKeeper { quorum: Cluster::shared().quorum().into(), base_path: "/elsewhere".into() };
    let client = Client::new(Config { operation_timeout: Duration::from_secs(1), ..Config::new(registry) });
    // On a busy machine, a call may time out before ZooKeeper has answered.
    in_time("an error that names the node", async {
        loop {
            match client.table("t").get(&[Get::new("a")]).await {
                Err(Error::Unavailable(why)) if why.contains("/elsewhere/meta-region-server") => break,
                outcome => assert!(matches!(outcome, Err(Error::Unavailable(_))), "{:?}", outcome.err()),
            }
        }
    })
    .await;
}
