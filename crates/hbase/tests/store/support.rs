//! Tables on the test run's cluster, and a look at their raw cells.

use std::time::Duration;

use tidemark_hbase::rpc::{self, Client, Config, Mutations, Scan};
use tidemark_hbase::{Compaction, HBaseStore, NewTables, Options, TableNames, create_tables};
use tidemark_model::{Kind, Point, Resolution, RollupConfig, ScanRequest, Selector, SeriesKey, Store, Window};
use tidemark_schema::{Layout, Salt, row_base_secs};
use tidemark_testcluster::{Cluster, Tables};
use tokio::sync::OnceCell;

/// 2024-01-01, in seconds.
pub const T: i64 = 1_704_067_200;
pub const DEADLINE: Duration = Duration::from_secs(120);

/// Options for tables that do not exist yet. Rows are compacted only when a test asks, and then at once.
pub fn new_options(layout: Layout) -> Options {
    let Tables { data, uid, tree, meta } = Tables::unique();
    let client =
        Config { operation_timeout: DEADLINE, rpc_timeout: DEADLINE, ..Config::zookeeper(Cluster::shared().quorum()) };
    let compaction =
        Compaction { interval: Duration::from_secs(86_400), quiet: Duration::ZERO, ..Compaction::default() };
    Options {
        tables: TableNames { data, uid, meta, tree },
        layout,
        compaction: Some(compaction),
        ..Options::new(client)
    }
}

pub async fn create(options: Options) -> Options {
    create_tables(&options, &NewTables { compression: "NONE".into(), ttl_secs: None }).await.expect("new tables");
    options
}

/// Tables of the default layout, with hourly rollups, which tests share by using names of their own.
pub async fn unsalted() -> Options {
    static OPTIONS: OnceCell<Options> = OnceCell::const_new();
    OPTIONS.get_or_init(|| create(with_rollups(new_options(Layout::default())))).await.clone()
}

/// Shared tables with four buckets and unusual UID widths.
pub async fn salted() -> Options {
    static OPTIONS: OnceCell<Options> = OnceCell::const_new();
    let widths = tidemark_model::UidWidths { metric: 4, tag_key: 2, tag_value: 5 };
    let layout = Layout { widths, salt: Some(Salt { width: 1, buckets: 4 }) };
    OPTIONS.get_or_init(|| create(with_rollups(new_options(layout)))).await.clone()
}

fn with_rollups(options: Options) -> Options {
    let rollups = r#"{"aggregationIds": {"sum": 0, "count": 1}, "intervals": [
        {"table": "~", "preAggregationTable": "~-groups", "interval": "1m", "rowSpan": "1h", "defaultInterval": true},
        {"table": "~-1h", "preAggregationTable": "~-1h-groups", "interval": "1h", "rowSpan": "1d"}]}"#;
    Options { rollups: RollupConfig::parse(&rollups.replace('~', &options.tables.data)).ok(), ..options }
}

pub async fn open(options: &Options) -> HBaseStore {
    HBaseStore::open(options.clone()).await.expect("the store opens")
}

pub fn hours(start: i64, end: i64) -> Window {
    Window::new((T + start * 3600) * 1000, (T + end * 3600) * 1000)
}

pub async fn scan(store: &dyn Store, selector: &Selector, window: Window) -> Vec<(SeriesKey, Vec<Point>)> {
    let request = ScanRequest { selector: selector.clone(), window, resolution: Resolution::Exact, annotations: false };
    tidemark_testkit::read(store, request).await.points.into_iter().collect()
}

pub async fn points_of(store: &dyn Store, series: &SeriesKey) -> Vec<Point> {
    let found = scan(store, &Selector::series(series.clone(), Kind::Number), Window::ALL).await;
    found.into_iter().flat_map(|(_, points)| points).collect()
}

/// The sum of the statistics with this name and, unless it is empty, this value of a tag.
pub fn statistic(store: &dyn Store, name: &str, tag: &str) -> u64 {
    let mut statistics = store.statistics();
    statistics
        .retain(|found| found.name == name && (tag.is_empty() || found.tags.iter().any(|(_, value)| value == tag)));
    assert!(!statistics.is_empty(), "no statistic {name} {tag}");
    statistics.iter().map(|found| found.value).sum()
}

/// The data table, past the store.
pub struct RawTable {
    pub table: rpc::Table,
    layout: Layout,
}

impl RawTable {
    pub fn new(options: &Options) -> Self {
        Self { table: Client::new(options.client.clone()).table(&options.tables.data), layout: options.layout }
    }

    /// The key of the series' row that holds a time in seconds.
    pub fn key(&self, series: &SeriesKey, seconds: i64) -> Vec<u8> {
        self.layout.row_key(series.as_ref(), row_base_secs(seconds * 1000))
    }

    /// Writes cells given as `qualifier=value` in hex, each a millisecond after the one before.
    pub async fn put(&self, key: &[u8], cells: &[&str]) {
        let mut puts = Mutations::default();
        for (cell, written_ms) in cells.iter().zip(T * 1000..) {
            let (qualifier, value) = cell.split_once('=').expect("qualifier=value");
            let [qualifier, value] = [qualifier, value].map(|text| hex::decode(text).expect("hex"));
            puts.put(key, b"t", &qualifier, written_ms, &value);
        }
        self.table.apply(puts).await.expect("the cells are stored");
    }

    /// A row's cells, as `qualifier=value` in hex.
    pub async fn cells(&self, key: &[u8]) -> Vec<String> {
        let rows = self.table.scan(Scan::new(key, [key, &[0]].concat())).collect().await.expect("the row");
        let show =
            |cell: rpc::Cell<'_>| format!("{}={}", hex::encode_upper(cell.qualifier), hex::encode_upper(cell.value));
        rows.iter().flat_map(|row| row.cells()).map(show).collect()
    }
}

/// Asks until the answer is yes.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    assert!(tokio::time::timeout(DEADLINE, waiting).await.is_ok(), "gave up waiting until {what}");
}
