use std::time::Duration;

use futures::future::join_all;
use tidemark_hbase_rpc::{CheckAndPut, Client, Config, Error, Increment, LATEST, Mutations, Receipt, Row};
use tidemark_testcluster::Cluster;

use crate::{F, all_rows, client, contents, grid, in_time, keys, move_region, new_table, numbered, put};

/// Waits for queued changes, through any number of the client's own timeouts.
async fn written(receipt: &mut Receipt) {
    in_time("the queued changes", async {
        while let Err(error) = receipt.wait().await {
            assert!(matches!(error, Error::Unavailable(_)), "{error}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_rows_changes_take_effect_in_order() {
    let client = client();
    let table = new_table(&client, &[]).await;
    let mut mutations = Mutations::default();
    for value in ["3", "1", "2"] {
        mutations.put(b"rewritten", F, b"q", LATEST, value.as_bytes());
        mutations.append(b"appended", F, b"q", value.as_bytes());
    }
    for row in [&b"column"[..], b"family", b"version"] {
        mutations.put(row, F, b"new", 20, b"v");
        mutations.put(row, F, b"old", 10, b"v");
    }
    mutations.delete_column(b"column", F, b"new", 19);
    mutations.delete_column(b"column", F, b"old", 19);
    mutations.delete_family(b"family", F, 19);
    mutations.delete_version(b"version", F, b"new", 20);
    mutations.delete_version(b"version", F, b"old", 20);
    table.apply(mutations).await.unwrap();

    let expected = ["appended/q=312", "column/new=v", "family/new=v", "rewritten/q=2", "version/old=v"];
    assert_eq!(contents(&table).await, expected);
    client.admin().flush(table.name()).await.unwrap();
    client.admin().major_compact(table.name()).await.unwrap();
    assert_eq!(contents(&table).await, expected);

    // Only a major compaction drops the tombstone that would hide this.
    let mut older = Mutations::default();
    older.put(b"family", F, b"old", 10, b"back");
    table.apply(older).await.unwrap();
    assert!(contents(&table).await.contains(&"family/old=back".into()));
}

#[tokio::test]
async fn writers_share_requests_and_a_rows_cells_share_a_put() {
    let client = client();
    let table = new_table(&client, &[]).await;
    // Nothing is sent before this task first yields, since the runtime has one thread.
    let mut receipts = Vec::new();
    for column in numbered(0..20) {
        let mut mutations = Mutations::default();
        numbered(0..10).iter().for_each(|row| mutations.put(row.as_bytes(), F, column.as_bytes(), LATEST, b"v"));
        receipts.push(table.enqueue(mutations).await.unwrap());
    }
    for receipt in &mut receipts {
        receipt.wait().await.unwrap();
        assert_eq!(receipt.outcome(), Some(Ok(())));
    }
    let statistics = client.statistics();
    assert_eq!((statistics.write_requests, statistics.rows_written, statistics.cells_written), (1, 10, 200));
    assert_eq!(contents(&table).await.len(), 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn pipelined_writes_keep_their_order_through_splits_and_moves() {
    let client = Client::new(Config { write_buffer_bytes: 200_000, ..Cluster::shared().config() });
    let table = new_table(&client, &[]).await;
    let upheaval = tokio::spawn({
        let table = table.clone();
        async move {
            move_region(&table, "0000").await;
            crate::client().admin().split(table.name(), b"0025").await.unwrap();
            move_region(&table, "0025").await;
            move_region(&table, "0000").await;
        }
    });
    // An append records the order in which its row's changes arrived, and whether any arrived twice or never.
    let mut rounds = 0_u32;
    in_time("the moves and the split", async {
        while !upheaval.is_finished() {
            let mut mutations = Mutations::default();
            numbered(0..50).iter().for_each(|row| mutations.append(row.as_bytes(), F, b"q", &rounds.to_be_bytes()));
            table.enqueue(mutations).await.unwrap();
            rounds += 1;
        }
    })
    .await;
    upheaval.await.unwrap();
    client.close().await.unwrap();

    assert!(client.statistics().cells_retried > 0);
    let rows = all_rows(&table).await;
    assert_eq!(keys(&rows), numbered(0..50));
    let expected: Vec<u8> = (0..rounds).flat_map(u32::to_be_bytes).collect();
    assert!(rows.iter().all(|row| row.value(F, b"q") == Some(&expected)));
    assert_eq!(table.apply(put("late", "1")).await, Err(Error::Closed));
}

#[tokio::test]
async fn a_bad_change_fails_only_its_own_writer() {
    let table = new_table(&client(), &[]).await;
    let with = |row: &[u8], family: &[u8], timestamp, value: &[u8]| {
        let mut mutations = Mutations::default();
        mutations.put(row, family, b"q", timestamp, value);
        mutations
    };
    for (invalid, cause) in [
        (with(b"", F, 1, b""), "row key"),
        (with(&[1; 40_000], F, 1, b""), "row key"),
        (with(b"a", b"", 1, b""), "family"),
        (with(b"a", F, -1, b""), "negative"),
        (with(b"a", F, 1, &vec![0; 10 << 20]), "over HBase's limit"),
    ] {
        assert!(matches!(table.apply(invalid).await, Err(Error::Invalid(why)) if why.contains(cause)), "{cause}");
    }

    let (before, refused, after) =
        tokio::join!(table.apply(put("a", "1")), table.apply(with(b"a", b"nope", 1, b"")), table.apply(put("b", "2")));
    assert_eq!((before, after), (Ok(()), Ok(())));
    assert!(matches!(refused, Err(Error::Refused { class, .. }) if class == "NoSuchColumnFamilyException"));
    assert_eq!(contents(&table).await, ["a/q=1", "b/q=2"]);
}

#[tokio::test]
async fn while_a_table_is_away_its_queue_fills_and_then_pushes_back() {
    let patient = client();
    let name = new_table(&patient, &[]).await.name().to_owned();
    patient.admin().disable_table(&name).await.unwrap();
    let operation_timeout = Duration::from_millis(300);
    let client = Client::new(Config { operation_timeout, write_buffer_bytes: 50_000, ..Cluster::shared().config() });
    let table = client.table(&name);

    assert!(matches!(table.apply(put("abandoned", "1")).await, Err(Error::Unavailable(_))));
    let mut receipt = table.enqueue(grid(200, 1)).await.unwrap();
    assert!(matches!(receipt.wait().await, Err(Error::Unavailable(_))));
    assert!(matches!(table.enqueue(grid(200, 1)).await, Err(Error::Unavailable(_))));
    assert_eq!(receipt.outcome(), None);
    in_time("the trouble to be reported", async {
        while client.write_trouble().is_none() {
            assert!(receipt.wait().await.is_err());
        }
    })
    .await;
    assert!((25_000..=50_000).contains(&client.statistics().buffered_bytes));

    patient.admin().enable_table(&name).await.unwrap();
    written(&mut receipt).await;
    assert_eq!(keys(&all_rows(&patient.table(&name)).await), numbered(0..200));
}

#[tokio::test]
async fn queued_writes_outlast_a_table_that_is_dropped_and_made_again() {
    let (client, admin) = (client(), client().admin());
    let table = new_table(&client, &[]).await;
    let families = admin.families(table.name()).await.unwrap();
    table.apply(put("dropped", "1")).await.unwrap();
    admin.delete_table(table.name()).await.unwrap();

    let mut receipt = table.enqueue(put("queued", "2")).await.unwrap();
    assert_eq!(table.apply(put("refused", "3")).await, Err(Error::NoSuchTable(table.name().into())));
    assert_eq!(receipt.outcome(), None);
    admin.create_table(table.name(), &families, &[]).await.unwrap();
    written(&mut receipt).await;
    assert_eq!(contents(&table).await, ["queued/q=2"]);
    assert_eq!(client.write_trouble(), None);
}

#[tokio::test]
async fn of_racing_clients_each_increment_counts_and_one_put_wins() {
    let name = new_table(&client(), &["0100"]).await.name().to_owned();
    let rows = numbered(0..200);
    let race = async |racer: u8| {
        let table = client().table(&name);
        let rows = rows.iter().map(String::as_bytes);
        let increments: Vec<_> =
            rows.clone().map(|row| Increment { row, family: F, qualifier: b"n", amount: 5 }).collect();
        let value = &[racer];
        let puts: Vec<_> =
            rows.map(|row| CheckAndPut { row, family: F, qualifier: b"q", expected: None, value }).collect();
        (table.increment(&increments).await.unwrap(), table.check_and_put(&puts).await.unwrap())
    };
    let outcomes = join_all((0..3).map(race)).await;

    let table = client().table(&name);
    let stored: Vec<Row> = all_rows(&table).await;
    assert_eq!(stored.len(), 200);
    for (at, row) in stored.iter().enumerate() {
        let mut sums: Vec<_> = outcomes.iter().map(|(sums, _)| sums[at]).collect();
        sums.sort_unstable();
        assert_eq!(sums, [5, 10, 15]);
        let winners: Vec<u8> = (0..3).filter(|&racer| outcomes[usize::from(racer)].1[at]).collect();
        assert_eq!(row.value(F, b"q"), Some(&winners[..]));
    }

    let swap = |expected| CheckAndPut { row: b"0000", family: F, qualifier: b"q", expected, value: b"next" };
    assert_eq!(table.check_and_put(&[swap(Some(b"wrong"))]).await.unwrap(), [false]);
    assert_eq!(table.check_and_put(&[swap(stored[0].value(F, b"q"))]).await.unwrap(), [true]);
    let not_a_number = Increment { row: b"0000", family: F, qualifier: b"q", amount: 1 };
    assert!(matches!(table.increment(&[not_a_number]).await, Err(Error::Refused { .. })));
}
