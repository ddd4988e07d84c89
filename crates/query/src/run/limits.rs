use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::Deserialize;
use tidemark_model::java::{self, Regex};
use tidemark_model::{Error, Result};

use super::Run;
use crate::{Query, invalid};

/// What a point costs in OpenTSDB's tables: a qualifier of two bytes and a value of eight. The limit on bytes read
/// reckons with this on every store, so that a query passes or fails however well its data is compressed.
const BYTES_PER_POINT: u64 = 10;

/// What queries may use.
#[derive(Clone, Debug)]
pub struct Limits {
    /// How long a query may take.
    pub timeout: Option<Duration>,
    /// The series that a sub-query may read.
    pub series: usize,
    /// The memory that a query may hold.
    pub memory_bytes: usize,
    /// The memory that all queries together may hold.
    pub total_memory_bytes: usize,
    /// What a sub-query may read, unless an override matches its metric.
    pub read: ReadLimit,
    /// Limits for particular metrics. The first that matches counts.
    pub overrides: Vec<LimitOverride>,
    /// Whether a request may lift the limit on points.
    pub may_lift_points: bool,
    /// Whether a request may lift the limit on bytes.
    pub may_lift_bytes: bool,
}

/// How much a sub-query may read. Zero means any amount.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ReadLimit {
    /// Stored points.
    #[serde(rename = "dataPointsLimit")]
    pub points: u64,
    /// Bytes, at ten to a point.
    #[serde(rename = "byteLimit")]
    pub bytes: u64,
}

/// A [`ReadLimit`] for the metrics that match a regular expression.
#[derive(Clone, Debug)]
pub struct LimitOverride {
    metrics: Regex,
    limit: ReadLimit,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Some(Duration::from_secs(120)),
            series: 5_000_000,
            memory_bytes: 1 << 30,
            total_memory_bytes: 2 << 30,
            read: ReadLimit::default(),
            overrides: Vec::new(),
            may_lift_points: false,
            may_lift_bytes: false,
        }
    }
}

impl LimitOverride {
    /// Reads the file that `tsd.query.limits.overrides.config` names: `[{"regex", "byteLimit", "dataPointsLimit"}]`.
    pub fn parse_list(json: &str) -> Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct Entry {
            regex: String,
            #[serde(flatten)]
            limit: ReadLimit,
        }
        let entries: Vec<Entry> = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| invalid(format!("Invalid query limit overrides: {error}")))?;
        entries.into_iter().map(|entry| Ok(Self { metrics: java::regex(&entry.regex)?, limit: entry.limit })).collect()
    }
}

/// What one sub-query may read, and what it has read.
#[derive(Debug)]
pub(crate) struct Allowance {
    limit: ReadLimit,
    max_series: usize,
    points: AtomicU64,
}

impl Allowance {
    pub(crate) fn new(limits: &Limits, query: &Query, metric: &str) -> Self {
        let matching = limits.overrides.iter().find(|each| each.metrics.is_match(metric).unwrap_or(false));
        let mut limit = matching.map_or(limits.read, |each| each.limit);
        if limits.may_lift_points && query.override_point_limit {
            limit.points = 0;
        }
        if limits.may_lift_bytes && query.override_byte_limit {
            limit.bytes = 0;
        }
        Self { limit, max_series: limits.series, points: AtomicU64::new(0) }
    }

    pub(crate) fn points_read(&self) -> u64 {
        self.points.load(Relaxed)
    }

    /// Starts the count again, for a second reading of the same points.
    pub(crate) fn forget_points(&self) {
        self.points.store(0, Relaxed);
    }

    pub(crate) fn check_series(&self, count: usize) -> Result<()> {
        if count > self.max_series {
            return Err(too_much(self.max_series as u64, "series (tsd.query.limits.series)"));
        }
        Ok(())
    }

    fn add_points(&self, count: u64) -> Result<()> {
        let points = self.points.fetch_add(count, Relaxed) + count;
        match self.limit {
            ReadLimit { points: most @ 1.., .. } if points > most => {
                Err(too_much(most, "data points (tsd.query.limits.data_points.default)"))
            }
            ReadLimit { bytes: most @ 1.., .. } if points * BYTES_PER_POINT > most => {
                Err(too_much(most, "bytes (tsd.query.limits.bytes.default)"))
            }
            _ => Ok(()),
        }
    }
}

fn too_much(limit: u64, what: &str) -> Error {
    Error::Limit(format!(
        "The query reads more than the limit of {limit} {what}. Filter by more tags, or ask for less time"
    ))
}

/// One thread's tally of points and memory, passed on in lumps so that threads do not contend for the counters.
pub(crate) struct Meter {
    run: Arc<Run>,
    allowance: Arc<Allowance>,
    points: u64,
    bytes: usize,
}

impl Meter {
    const LUMP: usize = 1 << 16;

    pub(crate) fn new(run: &Arc<Run>, allowance: &Arc<Allowance>) -> Self {
        Self { run: run.clone(), allowance: allowance.clone(), points: 0, bytes: 0 }
    }

    #[inline]
    pub(crate) fn read(&mut self, points: u64) -> Result<()> {
        self.points += points;
        if self.points < Self::LUMP as u64 { Ok(()) } else { self.settle() }
    }

    #[inline]
    pub(crate) fn hold(&mut self, bytes: usize) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes < Self::LUMP { Ok(()) } else { self.settle() }
    }

    /// Passes the tally on, and fails if the query is over a limit or has been stopped.
    pub(crate) fn settle(&mut self) -> Result<()> {
        self.run.check()?;
        self.allowance.add_points(std::mem::take(&mut self.points))?;
        self.run.charge(std::mem::take(&mut self.bytes))
    }
}
