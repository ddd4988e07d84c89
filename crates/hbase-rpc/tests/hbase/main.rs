//! The client against a real HBase.

mod admin;
mod limits;
mod reads;
mod writes;

use std::time::Duration;

use tidemark_hbase_rpc::{Client, Family, LATEST, Mutations, Row, Scan, Table};
use tidemark_testcluster::{Cluster, unique_name};

const F: &[u8] = b"f";

fn client() -> Client {
    Client::new(Cluster::shared().config())
}

/// Waits for something that a working cluster does in seconds, however busy the machine.
async fn in_time<T>(what: &str, waiting: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(Duration::from_secs(300), waiting).await;
    outcome.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// A table with the one family [`F`], and a region beginning at each key.
async fn new_table(client: &Client, split_keys: &[&str]) -> Table {
    let name = unique_name();
    let split_keys: Vec<_> = split_keys.iter().map(|key| key.as_bytes().to_vec()).collect();
    let families = [Family { name: "f".into(), attributes: Vec::new() }];
    client.admin().create_table(&name, &families, &split_keys).await.expect("a table");
    client.table(&name)
}

fn put(row: &str, value: &str) -> Mutations {
    let mut mutations = Mutations::default();
    mutations.put(row.as_bytes(), F, b"q", LATEST, value.as_bytes());
    mutations
}

/// Rows `0000` and up, with so many columns of 100 bytes.
fn grid(rows: usize, columns: usize) -> Mutations {
    let mut mutations = Mutations::default();
    for row in numbered(0..rows) {
        for column in numbered(0..columns) {
            mutations.put(row.as_bytes(), F, column.as_bytes(), LATEST, &[7; 100]);
        }
    }
    mutations
}

fn numbered(numbers: impl IntoIterator<Item = usize>) -> Vec<String> {
    numbers.into_iter().map(|number| format!("{number:04}")).collect()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn keys(rows: &[Row]) -> Vec<String> {
    rows.iter().map(|row| text(row.key())).collect()
}

async fn all_rows(table: &Table) -> Vec<Row> {
    table.scan(Scan::new("", "")).collect().await.expect("a scan")
}

/// Every cell, as `row/qualifier=value`.
async fn contents(table: &Table) -> Vec<String> {
    let rows = all_rows(table).await;
    let cells = rows.iter().flat_map(Row::cells);
    cells.map(|cell| format!("{}/{}={}", text(cell.row), text(cell.qualifier), text(cell.value))).collect()
}

/// Moves the region that has a row to the shared cluster's other server. It uses a client of its own, so that the
/// one under test has to find out for itself.
async fn move_region(table: &Table, row: &str) {
    let client = client();
    let regions = client.table(table.name()).regions().await.expect("regions");
    let region = regions.iter().find(|region| region.contains(row.as_bytes())).expect("a region");
    let servers = client.admin().servers().await.expect("servers");
    let other = servers.iter().find(|server| **server != *region.server).expect("two servers");
    client.admin().move_region(region, other).await.expect("a move");
}
