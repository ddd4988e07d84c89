use std::time::Duration;

use tidemark_hbase_rpc::Config;
use tidemark_model::RollupConfig;
use tidemark_schema::{Duplicates, Layout};

/// How to reach OpenTSDB's tables, and how to use them.
#[derive(Clone, Debug)]
pub struct Options {
    /// How to reach HBase.
    pub client: Config,
    /// What the tables are called.
    pub tables: TableNames,
    /// The shape of row keys, which must be that of the rows already there.
    pub layout: Layout,
    /// Which rollups exist, and in which tables.
    pub rollups: Option<RollupConfig>,
    /// Whether every change is refused, compaction included.
    pub read_only: bool,
    /// How new points are laid into cells.
    pub cells: CellFormat,
    /// Whether cells carry their point's time in place of the time of writing, as with OpenTSDB's
    /// `use_otsdb_timestamp`. Such rows are not compacted, since the tombstones would hide every later correction.
    pub stamp_with_point_time: bool,
    /// Which of two stored points for one millisecond is read.
    pub duplicates: Duplicates,
    /// Whether new metrics get random UIDs, which spreads them over regions.
    pub random_metric_uids: bool,
    /// How the rows of past hours are merged into one cell each, if they are.
    pub compaction: Option<Compaction>,
    /// How many names of each kind are kept in memory.
    pub cached_names: usize,
    /// How many scans one query keeps running. A salted table always gets one for each bucket.
    pub parallel_scans: usize,
    /// How far to look for series when no time range is given.
    pub lookback: Lookback,
}

/// The names of OpenTSDB's four tables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableNames {
    /// Points, histograms and annotations.
    pub data: String,
    /// Names, their UIDs and their metadata.
    pub uid: String,
    /// The metadata of series.
    pub meta: String,
    /// Trees.
    pub tree: String,
}

/// How new points are laid into cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CellFormat {
    /// One cell for each point, as OpenTSDB writes them.
    #[default]
    Single,
    /// Appended to one cell for each row, as OpenTSDB writes them with `enable_appends`.
    Appended,
    /// One cell for the points of a row that arrive together. This is many times cheaper for HBase, but a Java daemon
    /// without `fix_duplicates` fails on a row in which such a point was later rewritten.
    Packed,
}

/// The pace of background compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compaction {
    /// The time between rounds.
    pub interval: Duration,
    /// A round takes at least this many rows, if so many are waiting.
    pub min_rows: usize,
    /// A round takes the share of the waiting rows that would clear them this many times in an hour.
    pub speed: u32,
    /// A row is left for later while its newest cell is younger than this, since a write that HBase has stamped
    /// earlier may not be visible yet.
    pub quiet: Duration,
    /// The most rows that wait. Any more stay as they are until a query reads them.
    pub max_waiting_rows: usize,
}

/// Bounds a search for series that goes back from a metric's newest row. Hours without rows are skipped, and the two
/// latest hours are always read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lookback {
    /// The search ends after this many hours.
    pub hours: u32,
    /// It also ends once HBase has examined about this many rows.
    pub rows: u64,
}

impl Options {
    /// OpenTSDB's default tables and layout.
    pub fn new(client: Config) -> Self {
        Self {
            client,
            tables: TableNames::default(),
            layout: Layout::default(),
            rollups: None,
            read_only: false,
            cells: CellFormat::default(),
            stamp_with_point_time: false,
            duplicates: Duplicates::default(),
            random_metric_uids: false,
            compaction: Some(Compaction::default()),
            cached_names: 1_000_000,
            parallel_scans: 4,
            lookback: Lookback { hours: 168, rows: 100_000 },
        }
    }
}

impl Default for TableNames {
    fn default() -> Self {
        Self { data: "tsdb".into(), uid: "tsdb-uid".into(), meta: "tsdb-meta".into(), tree: "tsdb-tree".into() }
    }
}

impl Default for Compaction {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(10),
            min_rows: 100,
            speed: 2,
            quiet: Duration::from_secs(2),
            max_waiting_rows: 2_000_000,
        }
    }
}
