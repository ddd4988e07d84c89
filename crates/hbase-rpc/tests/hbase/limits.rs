//! A cluster whose limits are set so low that every one of them is met.

use std::time::Duration;

use futures::future::try_join_all;
use tidemark_hbase_rpc::{CheckAndPut, Client, Config, Error, Filter, Get, Increment, LATEST, Mutations, Scan};
use tidemark_testcluster::Cluster;

use crate::{F, all_rows, contents, grid, in_time, keys, new_table, numbered, put};

#[tokio::test(flavor = "multi_thread")]
async fn the_client_works_within_a_servers_limits() {
    let cluster = Cluster::start(&[
        "hbase.server.scanner.max.result.size=100000",
        "hbase.client.scanner.timeout.period=2000",
        "hbase.server.thread.wakefrequency=200",
        "hbase.regionserver.handler.count=1",
        "hbase.ipc.max.request.size=400000",
        "hbase.rpc.rows.warning.threshold=200",
        "hbase.rpc.rows.size.threshold.reject=true",
        "hbase.table.max.rowsize=300000",
        "hbase.quota.enabled=true",
        "hbase.hregion.memstore.flush.size=1048576",
        "hbase.hregion.memstore.block.multiplier=1",
    ]);
    large_batches_are_cut_down(&cluster).await;
    a_full_call_queue_only_slows_callers(&cluster).await;
    a_full_memstore_only_slows_writers(&cluster).await;
    an_expired_scanner_is_reopened(&cluster).await;
    a_throttled_table_takes_every_write(&cluster).await;
    calls_to_a_frozen_server_take_effect_once(&cluster).await;
}

fn has_met(client: &Client, exception: &str) -> bool {
    client.exceptions().contains_key(exception)
}

/// Repeats something until it has made the server throw an exception, which depends on the server's timing.
async fn provoke(client: &Client, exception: &str, mut attempt: impl AsyncFnMut()) {
    in_time(exception, async {
        while !has_met(client, exception) {
            attempt().await;
        }
    })
    .await;
}

async fn large_batches_are_cut_down(cluster: &Cluster) {
    let client = Client::new(cluster.config());
    let table = new_table(&client, &[]).await;
    table.apply(grid(3_000, 3)).await.expect("too many bytes and too many rows for one request");
    assert!(has_met(&client, "IOException"), "{:?}", client.exceptions());
    client.admin().flush(table.name()).await.expect("a flush");

    let gets: Vec<_> = numbered(0..3_000).into_iter().map(Get::new).collect();
    assert_eq!(keys(&table.get(&gets).await.expect("too many rows for one reply")), numbered(0..3_000));
    assert!(has_met(&client, "MultiActionResultTooLarge"), "{:?}", client.exceptions());

    let mut scanner = table.scan(Scan::new("", "").filter(Filter::RowRegex("2999".into())));
    assert_eq!(keys(&scanner.collect().await.expect("a scan with empty replies")), ["2999"]);
    assert!(scanner.metrics().calls > 2, "{:?}", scanner.metrics());

    let table = new_table(&client, &[]).await;
    table.apply(grid(1, 5_000)).await.expect("a row that is too large for one request");
    assert_eq!(all_rows(&table).await[0].cells().count(), 5_000);
    let refusal = |error| match error {
        Error::Refused { class, .. } => class,
        other => panic!("{other}"),
    };
    assert_eq!(refusal(table.get(&[Get::new("0000")]).await.expect_err("a large row")), "RowTooBigException");
    let mut huge = Mutations::default();
    huge.put(b"huge", F, b"q", LATEST, &vec![0; 500_000]);
    assert_eq!(refusal(table.apply(huge).await.expect_err("a large cell")), "RequestTooBigException");
}

async fn a_full_call_queue_only_slows_callers(cluster: &Cluster) {
    let client = Client::new(Config { reads_per_server: 100, ..cluster.config() });
    let table = new_table(&client, &[]).await;
    let write_and_read = async |row: String| {
        table.apply(put(&row, "v")).await?;
        table.get(&vec![Get::new(row); 100]).await
    };
    provoke(&client, "CallQueueTooBigException", async || {
        let answers = try_join_all(numbered(0..100).into_iter().map(write_and_read)).await.expect("every call");
        assert!(answers.iter().flatten().all(|row| row.value(F, b"q") == Some(b"v")));
    })
    .await;
}

async fn a_full_memstore_only_slows_writers(cluster: &Cluster) {
    let client = Client::new(cluster.config());
    let table = new_table(&client, &[]).await;
    provoke(&client, "RegionTooBusyException", async || table.apply(grid(200, 60)).await.expect("a write")).await;
    assert_eq!(contents(&table).await.len(), 200 * 60);
}

async fn an_expired_scanner_is_reopened(cluster: &Cluster) {
    let client = Client::new(Config { scan_reply_bytes: 2_000, ..cluster.config() });
    let table = new_table(&client, &[]).await;
    table.apply(grid(100, 3)).await.expect("a write");
    provoke(&client, "UnknownScannerException", async || {
        let mut scanner = table.scan(Scan::new("", ""));
        let mut rows = scanner.next().await.expect("a scan").expect("rows");
        // A reader that is slower than the scanner's lease.
        tokio::time::sleep(Duration::from_secs(3)).await;
        rows.extend(scanner.collect().await.expect("the rest"));
        assert_eq!(keys(&rows), numbered(0..100));
        assert!(rows.iter().all(|row| row.cells().count() == 3));
    })
    .await;
}

async fn a_throttled_table_takes_every_write(cluster: &Cluster) {
    let client = Client::new(cluster.config());
    let table = new_table(&client, &[]).await;
    client.admin().throttle(table.name(), 5).await.expect("a quota");
    let mut written = 0;
    provoke(&client, "RpcThrottlingException", async || {
        table.apply(put(&written.to_string(), "v")).await.expect("a throttled write");
        written += 1;
    })
    .await;
    assert_eq!(contents(&table).await.len(), written);
}

async fn calls_to_a_frozen_server_take_effect_once(cluster: &Cluster) {
    let name = new_table(&Client::new(cluster.config()), &[]).await.name().to_owned();
    let client = Client::new(Config { rpc_timeout: Duration::from_secs(2), ..cluster.config() });
    let table = client.table(&name);
    table.apply(put("row", "before")).await.expect("a write");

    // The requests reach the server's socket, so when it thaws it finds both them and their retries.
    let timeouts = || client.server_statistics().iter().map(|server| server.calls_timed_out).sum::<u64>();
    let before = timeouts();
    cluster.signal("STOP");
    let thaw = in_time("a call to time out", async {
        while timeouts() == before {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        cluster.signal("CONT");
    });
    let increment = [Increment { row: b"counter", family: F, qualifier: b"q", amount: 65 }];
    let claim = [CheckAndPut { row: b"claim", family: F, qualifier: b"q", expected: None, value: b"mine" }];
    let (written, sums, claimed, ()) =
        tokio::join!(table.apply(put("row", "after")), table.increment(&increment), table.check_and_put(&claim), thaw);
    assert_eq!((written, sums, claimed), (Ok(()), Ok(vec![65]), Ok(vec![true])));
    assert_eq!(contents(&table).await, ["claim/q=mine", "counter/q=\0\0\0\0\0\0\0A", "row/q=after"]);
}
