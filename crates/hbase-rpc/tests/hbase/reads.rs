use tidemark_hbase_rpc::{Client, Config, Filter, Get, Mutations, Row, Scan, Table};
use tidemark_testcluster::Cluster;

use crate::{F, client, grid, keys, move_region, new_table, numbered, text};

async fn scanned(table: &Table, scan: Scan) -> Vec<String> {
    keys(&table.scan(scan).collect().await.expect("a scan"))
}

#[tokio::test]
async fn a_scan_gives_exactly_its_range_in_either_direction() {
    let table = new_table(&client(), &["0010", "0010x", "0011", "0020"]).await;
    table.apply(grid(30, 2)).await.unwrap();
    let rows = numbered(0..30);
    let edges = ["", "0", "0000", "0009", "0010", "0010x", "0011", "0020", "0029", "1"];
    for (start, stop) in edges.into_iter().flat_map(|start| edges.map(|stop| (start, stop))) {
        let is_upwards = |row: &&String| start <= row.as_str() && (stop.is_empty() || row.as_str() < stop);
        let is_downwards = |row: &&String| stop < row.as_str() && (start.is_empty() || row.as_str() <= start);
        let upwards: Vec<_> = rows.iter().filter(is_upwards).cloned().collect();
        let downwards: Vec<_> = rows.iter().rev().filter(is_downwards).cloned().collect();
        for (scan, expected) in [(Scan::new(start, stop), upwards), (Scan::new(start, stop).reversed(), downwards)] {
            for limit in [1, 12] {
                let first = &expected[..limit.min(expected.len())];
                assert_eq!(scanned(&table, scan.clone().limit(limit)).await, first, "{scan:?}, limit {limit}");
            }
            let mut in_parts = Vec::new();
            for part in table.split_scan(&scan).await.unwrap() {
                in_parts.extend(scanned(&table, part).await);
            }
            assert_eq!(in_parts, expected, "{scan:?} in parts");
            assert_eq!(scanned(&table, scan.clone()).await, expected, "{scan:?}");
        }
    }
}

#[tokio::test]
async fn rows_come_whole_and_once_while_their_region_splits_and_moves() {
    // Each row needs several replies.
    let client = Client::new(Config { scan_reply_bytes: 4_000, ..Cluster::shared().config() });
    let table = new_table(&client, &[]).await;
    table.apply(grid(40, 50)).await.unwrap();

    let mut scanner = table.scan(Scan::new("", ""));
    let mut rows = scanner.next().await.unwrap().unwrap();
    move_region(&table, "0000").await;
    while rows.len() < 10 {
        rows.extend(scanner.next().await.unwrap().unwrap());
    }
    crate::client().admin().split(table.name(), b"0030").await.unwrap();
    rows.extend(scanner.collect().await.unwrap());

    assert_eq!(keys(&rows), numbered(0..40));
    assert!(rows.iter().all(|row| row.cells().map(|cell| text(cell.qualifier)).eq(numbered(0..50))));
    assert!(scanner.metrics().calls > 40);
    assert!(client.statistics().relocations >= 2);
}

#[tokio::test]
async fn filters_run_on_the_server() {
    let client = client();
    let table = new_table(&client, &["0050"]).await;
    table.apply(grid(100, 3)).await.unwrap();
    client.admin().flush(table.name()).await.unwrap();
    let fuzzy = |pattern: &str| pattern.bytes().map(|byte| (byte != b'?').then_some(byte)).collect();
    let regex = |pattern: &str| Filter::RowRegex(pattern.into());
    let ranges = Filter::RowRanges(vec!["0070".into().."0072".into(), "0003".into().."0004".into()]);
    let cases = [
        (regex(r"^00[27]\x35$"), vec![25, 75]),
        (Filter::FuzzyRows(vec![fuzzy("00?7")]), (0..10).map(|tens| tens * 10 + 7).collect()),
        (Filter::FuzzyRows(vec![fuzzy("0042"), fuzzy("0061")]), vec![42, 61]),
        (ranges.clone(), vec![3, 70, 71]),
        (Filter::All(vec![ranges, regex("1$")]), vec![71]),
        (Filter::Any(vec![regex("11$"), regex("99$")]), vec![11, 99]),
    ];
    for (filter, expected) in cases {
        let mut scanner = table.scan(Scan::new("", "").filter(filter.clone()));
        assert_eq!(keys(&scanner.collect().await.unwrap()), numbered(expected.clone()), "{filter:?}");
        let metrics = scanner.metrics();
        assert_eq!(metrics.rows, expected.len() as u64);
        match filter {
            Filter::RowRegex(_) => assert_eq!((metrics.rows_scanned, metrics.rows_filtered), (100, 98)),
            Filter::RowRanges(_) => assert!(metrics.rows_scanned < 10, "{metrics:?}"),
            _ => {}
        }
    }

    let first_row = async |filter| table.scan(Scan::new("", "").filter(filter).limit(1)).collect().await.unwrap();
    let shape =
        |rows: Vec<Row>| rows[0].cells().map(|cell| (text(cell.qualifier), cell.value.len())).collect::<Vec<_>>();
    assert_eq!(shape(first_row(Filter::ColumnPrefixes(vec!["0001".into()])).await), [("0001".into(), 100)]);
    assert_eq!(shape(first_row(Filter::All(vec![Filter::FirstKeyOnly, Filter::KeyOnly])).await), [("0000".into(), 0)]);
}

#[tokio::test]
async fn reads_select_columns_and_times() {
    let table = new_table(&client(), &[]).await;
    let mut mutations = Mutations::default();
    for (qualifier, timestamp) in [(b"a", 10), (b"b", 20), (b"c", 30)] {
        mutations.put(b"row", F, qualifier, timestamp, b"v");
    }
    table.apply(mutations).await.unwrap();
    let times = |rows: Vec<Row>| rows[0].cells().map(|cell| cell.timestamp).collect::<Vec<_>>();
    let get = async |get| times(table.get(&[get]).await.unwrap());

    assert_eq!(get(Get::new("row").column(F, "a").column(F, "c")).await, [10, 30]);
    assert_eq!(get(Get::new("row").column(F, "a").family(F)).await, [10, 20, 30]);
    assert_eq!(get(Get::new("row").filter(Filter::FirstKeyOnly)).await, [10]);
    assert_eq!(times(table.scan(Scan::new("", "").time_range(20..30)).collect().await.unwrap()), [20]);
    assert_eq!(times(table.scan(Scan::new("", "").column(F, "c")).collect().await.unwrap()), [30]);
    let error = table.get(&[Get::new("row").family("nope")]).await.unwrap_err();
    assert!(error.to_string().contains("NoSuchColumnFamilyException"), "{error}");
}

#[tokio::test]
async fn gets_answer_in_the_order_asked_across_servers() {
    let table = new_table(&client(), &["0500", "1000", "1500"]).await;
    table.apply(grid(2_000, 1)).await.unwrap();
    move_region(&table, "0500").await;
    let mut wanted: Vec<_> = (0..2_500).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut wanted);

    let rows = table.get(&numbered(wanted.clone()).into_iter().map(Get::new).collect::<Vec<_>>()).await.unwrap();
    let expected = wanted.iter().map(|&row| if row < 2_000 { format!("{row:04}") } else { String::new() });
    assert_eq!(keys(&rows), expected.collect::<Vec<_>>());
}
