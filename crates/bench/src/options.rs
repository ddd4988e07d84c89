//! The command line.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use clap::{ArgGroup, Parser, ValueEnum};
use tidemark_fleet::{Fleet, METRICS_PER_HOST};

use crate::dataset::{BUSY_SHARE, Dataset};
use crate::peers::{Peer, TickTock, Tidemark, VictoriaMetrics};

const EXAMPLES: &str = "Examples:
  bench --tsdb target/release/tsdb --victoria-metrics /usr/bin/victoria-metrics --data fleet,million,year
  bench --tsdb target/release/tsdb --race telnet --quirks shuffled,millis
  bench --tsdb target/release/tsdb --race queries --phase merged --rows percentile,regexp
  bench --tsdb target/release/tsdb --hbase scripts/local-hbase
  bench --tsdb target/release/tsdb --race features,billion
  bench --print --points 50000000 > fleet.put";

/// Races time series stores on loopback. Each side is named by the path to its binary.
#[derive(Debug, Parser)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("work").required(true).multiple(true))]
pub struct Options {
    /// Tidemark
    #[arg(long, value_name = "PATH", group = "work")]
    pub tsdb: Vec<PathBuf>,
    /// VictoriaMetrics
    #[arg(long, value_name = "PATH", group = "work")]
    pub victoria_metrics: Vec<PathBuf>,
    /// TickTockDB. It listens on every interface, so the race moves into a network namespace of its own
    #[arg(long, value_name = "PATH", group = "work")]
    pub ticktock: Option<PathBuf>,
    /// The path of scripts/local-hbase. It starts an HBase, and the race is on that, against Java OpenTSDB
    #[arg(long, value_name = "PATH", requires = "tsdb", conflicts_with_all = ["victoria_metrics", "ticktock", "file"])]
    pub hbase: Option<PathBuf>,
    /// Print the fleet's put lines instead of racing
    #[arg(long, group = "work")]
    pub print: bool,

    /// The data sets
    #[arg(long, value_delimiter = ',', default_value = "fleet")]
    pub data: Vec<Data>,
    /// Use this file of put lines, plain or gzip, as the data set
    #[arg(long, conflicts_with_all = ["data", "series", "points", "quirks", "print"])]
    pub file: Option<PathBuf>,
    /// Another number of series
    #[arg(long, value_parser = clap::value_parser!(u64).range(10..))]
    pub series: Option<u64>,
    /// Another number of points
    #[arg(long)]
    pub points: Option<u64>,
    /// What makes the fleet less tidy
    #[arg(long, value_delimiter = ',')]
    pub quirks: Vec<Quirk>,
    /// Decides the fleet's random choices
    #[arg(long, default_value_t = 1)]
    pub seed: u64,

    /// The races [default: all that suit the data set]
    #[arg(long, value_delimiter = ',')]
    pub race: Vec<Race>,
    /// When to run the queries
    #[arg(long, value_delimiter = ',', default_value = "fresh,merged,paced,restarted,busy")]
    pub phase: Vec<Phase>,
    /// Only the queries, features and /api/put rows whose names hold one of these words
    #[arg(long, value_delimiter = ',')]
    pub rows: Vec<String>,
    /// How many telnet connections carry the points
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    pub connections: u16,
    /// Where the sides keep their data. It must be on a real disk
    #[arg(long, default_value = "target/bench")]
    pub dir: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Data {
    /// 10,000 series, three hours at 10 s
    Fleet,
    /// A million series, twenty minutes at 1 min
    Million,
    /// 100 series, a year at 5 min
    Year,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Quirk {
    /// Series come in a new order in every interval
    Shuffled,
    /// Clocks count milliseconds
    Millis,
    /// Gauges are full-precision floats
    Floats,
    /// Series skip half of their reports
    Sparse,
    /// Hosts come and go
    Churn,
    /// Some points arrive late
    Late,
    /// Metric and host names are 40 characters longer
    LongNames,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Race {
    /// Telnet ingest, then bytes on disk and peak memory
    Telnet,
    /// /api/put over 32 connections
    Put,
    /// Queries, and start-up time
    Queries,
    /// Expressions, histograms, annotations, deletes, /q and the commands, on a tidy fleet of two sizes. Only if named
    Features,
    /// The first answer after a stop and after kill -9, with a tidy fleet's billion points stored. Only if named
    Billion,
}

impl Race {
    /// The others make their own data.
    pub fn uses_data_set(&self) -> bool {
        !matches!(self, Self::Features | Self::Billion)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Phase {
    /// Straight after ingest
    Fresh,
    /// After the side's full merge
    Merged,
    /// The same, with a millisecond's pause before each run, so that it finds the side idle
    Paced,
    /// The first run of each query after a restart
    Restarted,
    /// While more points arrive
    Busy,
}

impl Options {
    /// The sides. The first is the one that the others are compared with.
    pub fn peers(&self) -> Vec<Box<dyn Peer>> {
        let mut peers = Vec::<Box<dyn Peer>>::new();
        peers.extend(self.tsdb.iter().map(|path| Box::new(Tidemark(path.clone())) as _));
        peers.extend(self.victoria_metrics.iter().map(|path| Box::new(VictoriaMetrics(path.clone())) as _));
        peers.extend(self.ticktock.iter().map(|path| Box::new(TickTock(path.clone())) as _));
        peers
    }

    pub fn races(&self, data: Data) -> &[Race] {
        match data {
            _ if !self.race.is_empty() => &self.race,
            Data::Fleet => &[Race::Telnet, Race::Put, Race::Queries],
            Data::Million | Data::Year => &[Race::Telnet, Race::Queries],
        }
    }

    pub fn wants_row(&self, name: &str) -> bool {
        self.rows.is_empty() || self.rows.iter().any(|word| name.contains(word))
    }

    pub fn dataset(&self, data: Data) -> Result<Dataset> {
        match &self.file {
            Some(path) => Dataset::read(path, self.connections.into()),
            None => {
                let (fleet, steps) = self.fleet(data);
                Dataset::generate(fleet, steps, self.connections.into())
            }
        }
    }

    /// The fleet, and for how many intervals it reports.
    pub fn fleet(&self, data: Data) -> (Fleet, u64) {
        let (series, interval_secs, steps) = match data {
            Data::Fleet => (10_000, 10, 1080),
            Data::Million => (1_000_000, 60, 20),
            Data::Year => (100, 300, 365 * 288),
        };
        let series = self.series.unwrap_or(series);
        let steps = self.points.map_or(steps, |points| points.div_ceil(series));
        let alignment_secs = if data == Data::Year { 86_400 } else { 3600 };
        let has = |quirk| self.quirks.contains(&quirk);
        let fleet = Fleet {
            shuffled: has(Quirk::Shuffled),
            millis: has(Quirk::Millis),
            full_precision: has(Quirk::Floats),
            sparse: has(Quirk::Sparse),
            churn: has(Quirk::Churn),
            late: has(Quirk::Late),
            name_padding: if has(Quirk::LongNames) { 40 } else { 0 },
            ..self.recent_fleet(series, interval_secs, steps, alignment_secs)
        };
        (fleet, steps)
    }

    /// A fleet without quirks, of this size unless the options give another, and for how many intervals it reports.
    pub fn tidy_fleet(&self, series: u64, points: u64) -> (Fleet, u64) {
        let series = self.series.unwrap_or(series);
        let steps = self.points.unwrap_or(points).div_ceil(series);
        (self.recent_fleet(series, Fleet::default().interval_secs, steps, 3600), steps)
    }

    /// Recent, as live data is, with room after it for the points of the busy phase.
    fn recent_fleet(&self, series: u64, interval_secs: u32, steps: u64, alignment_secs: u64) -> Fleet {
        let span_secs = steps * u64::from(interval_secs);
        let now_secs = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let start_secs = now_secs.saturating_sub(span_secs + span_secs / BUSY_SHARE as u64 + 120);
        Fleet {
            seed: self.seed,
            hosts: series as usize / METRICS_PER_HOST,
            start_secs: (start_secs / alignment_secs * alignment_secs) as u32,
            interval_secs,
            ..Fleet::default()
        }
    }
}
