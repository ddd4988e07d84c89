//! What a client asks for, parsed and checked for everything that needs no store.

mod downsample;
mod filter;
pub(crate) mod json;
pub(crate) mod time;
pub(crate) mod uri;

use tidemark_model::Result;

pub use downsample::{Downsample, Fill, Interval};
pub use filter::{Filter, FilterType};
pub use time::{now_ms, parse_time, time_zone};
pub use uri::parse_series;

use crate::{Aggregator, invalid};

/// The most sub-queries in one request.
pub(crate) const MAX_SUB_QUERIES: usize = 1000;

/// A request to `/api/query`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// The first time wanted, in any form that [`parse_time`] reads.
    pub start: String,
    /// The last time wanted, or `None` for now.
    pub end: Option<String>,
    /// The zone of dates and calendar buckets.
    pub timezone: Option<String>,
    /// What to read.
    pub queries: Vec<SubQuery>,
    /// Whether times come in milliseconds. Otherwise points that share a second are combined.
    pub ms_resolution: bool,
    /// Whether every downsampler follows the calendar.
    pub use_calendar: bool,
    /// Whether to leave out all annotations.
    pub no_annotations: bool,
    /// Whether to add the annotations that belong to no series.
    pub global_annotations: bool,
    /// Whether each result lists its series.
    pub show_tsuids: bool,
    /// Whether each result repeats its sub-query.
    pub show_query: bool,
    /// Whether each result has its sub-query's statistics.
    pub show_stats: bool,
    /// Whether the reply ends with statistics of the whole query.
    pub show_summary: bool,
    /// Whether points are written as `[time, value]` pairs.
    pub arrays: bool,
    /// Whether to return all the hours that are read, and not just start to end, as `tsdb query` does.
    pub whole_window: bool,
    /// Whether to delete the points that the sub-queries select, from start to end.
    pub delete: bool,
    /// Asks to lift the limit on bytes read, where the daemon allows that.
    pub override_byte_limit: bool,
    /// Asks to lift the limit on points read, where the daemon allows that.
    pub override_point_limit: bool,
}

/// One metric of a [`Query`], and what to do with it. Parses from the text of an `m` parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct SubQuery {
    /// Combines the series of each group.
    pub aggregator: Aggregator,
    /// The metric's name. Not used if there are TSUIDs.
    pub metric: String,
    /// Exact series of one metric, in hex.
    pub tsuids: Vec<String>,
    /// Conditions on tags, which also say how to group.
    pub filters: Vec<Filter>,
    /// Whether a series must have no keys but the filtered ones.
    pub explicit_tags: bool,
    /// Applied to each series first.
    pub downsample: Option<Downsample>,
    /// Applied to each series after downsampling.
    pub rate: Option<Rate>,
    /// Percentiles of histograms, ascending.
    pub percentiles: Vec<f32>,
    /// Whether to return each bucket of histograms as a series.
    pub show_histogram_buckets: bool,
    /// When to read rollups.
    pub rollup_usage: RollupUsage,
    /// Whether to read pre-aggregates.
    pub pre_aggregate: bool,
}

/// How to take a rate of change per second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// Whether the series only rises, so that a fall is a wrap or a reset.
    pub counter: bool,
    /// Where the counter wraps.
    pub counter_max: i64,
    /// If positive, a wrap that gives a higher rate than this counts as a reset, with the rate 0.
    pub reset_value: i64,
    /// Whether a fall of the counter gives no point at all.
    pub drop_resets: bool,
}

/// Whether a downsampled sub-query reads rollups, and what it does when it finds none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RollupUsage {
    /// Only raw data.
    Raw,
    /// Only the coarsest rollup that fits.
    #[default]
    NoFallback,
    /// Each finer rollup in turn, then raw data.
    Fallback,
    /// The coarsest rollup that fits, then raw data.
    FallbackRaw,
}

impl Query {
    /// A query from `start` until now, with no sub-queries yet.
    pub fn new(start: impl ToString) -> Self {
        Self { start: start.to_string(), ..Self::default() }
    }

    /// Sets the last time wanted.
    #[must_use]
    pub fn end(mut self, end: impl ToString) -> Self {
        self.end = Some(end.to_string());
        self
    }

    /// Adds a sub-query.
    #[must_use]
    pub fn with(mut self, sub_query: SubQuery) -> Self {
        self.queries.push(sub_query);
        self
    }
}

impl SubQuery {
    /// Every series of a metric, combined.
    pub fn new(aggregator: Aggregator, metric: impl Into<String>) -> Self {
        Self {
            aggregator,
            metric: metric.into(),
            tsuids: Vec::new(),
            filters: Vec::new(),
            explicit_tags: false,
            downsample: None,
            rate: None,
            percentiles: Vec::new(),
            show_histogram_buckets: false,
            rollup_usage: RollupUsage::default(),
            pre_aggregate: false,
        }
    }

    /// Whether it reads histograms, and not numbers.
    pub fn reads_histograms(&self) -> bool {
        self.show_histogram_buckets || !self.percentiles.is_empty()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.metric.is_empty() && self.tsuids.is_empty() {
            return Err(invalid("Missing the metric or tsuids, provide at least one"));
        }
        if !self.reads_histograms() {
            return Ok(());
        }
        if ![Aggregator::SUM, Aggregator::NONE].contains(&self.aggregator) {
            return Err(invalid(format!("Histograms are aggregated with sum or none, not {}", self.aggregator)));
        }
        if let Some(downsample) = self.downsample.filter(|downsample| downsample.function != Aggregator::SUM) {
            return Err(invalid(format!("Histograms are downsampled with sum, not {}", downsample.function)));
        }
        match self.percentiles.iter().find(|percent| !(0.0..=100.0).contains(*percent)) {
            Some(percent) => Err(invalid(format!("Invalid percentile {percent}: it must be from 0 to 100"))),
            None => Ok(()),
        }
    }
}

impl Default for Rate {
    fn default() -> Self {
        Self { counter: false, counter_max: i64::MAX, reset_value: 0, drop_resets: false }
    }
}

impl RollupUsage {
    const ALL: [Self; 4] = [Self::Raw, Self::NoFallback, Self::Fallback, Self::FallbackRaw];

    /// Reads a name in any case. As in OpenTSDB, an unknown one means the default.
    pub fn parse(name: &str) -> Self {
        Self::ALL.into_iter().find(|usage| usage.name().eq_ignore_ascii_case(name)).unwrap_or_default()
    }

    /// Its name in a query.
    pub fn name(self) -> &'static str {
        match self {
            Self::Raw => "ROLLUP_RAW",
            Self::NoFallback => "ROLLUP_NOFALLBACK",
            Self::Fallback => "ROLLUP_FALLBACK",
            Self::FallbackRaw => "ROLLUP_FALLBACK_RAW",
        }
    }
}

/// Reads a limit of a counter. Clients pass the largest `i64` through a float, so larger numbers mean that one.
fn parse_counter_limit(text: &str, what: &str) -> Result<i64> {
    let text = text.trim();
    let rounded = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(|float| float as i64);
    let limit = text.parse().ok().or_else(rounded);
    limit.ok_or_else(|| invalid(format!("{what} of counter was not a number, received '{text}'")))
}
