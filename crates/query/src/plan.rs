//! What a sub-query will read, and how each series will be treated.

use std::ops::Range;
use std::sync::OnceLock;

use jiff::tz::TimeZone;
use tidemark_model::{Error, Resolution, Result, Selector, TimeUnit, Uid, Window};

use crate::aggregator::{Function, StandIn};
use crate::grid::Grid;
use crate::merge::Axis;
use crate::{Aggregator, Interval, Query, Rate, SubQuery};

const HOUR_MS: i64 = TimeUnit::Hour.ms();
/// A fill makes points from nothing, and one series' work cannot be paused. This is a month at one a second, with room.
const MAX_FILLED_BUCKETS: usize = 4_000_000;

/// The times of a request, resolved once for all its sub-queries.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    /// The times to answer for. The request's end is its last millisecond.
    pub range: Window,
    /// The zone of calendar buckets.
    pub zone: TimeZone,
    pub now_ms: i64,
}

/// Everything that the kernels need to know of a sub-query.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The times to answer for.
    pub range: Window,
    /// The times to read. Points outside `range` feed interpolation, rates and the last bucket, and any point puts its
    /// series in a group, so this must be the whole hours that OpenTSDB reads.
    pub window: Window,
    pub buckets: Option<Buckets>,
    pub rate: Option<Rate>,
    pub function: Function,
    pub stand_in: StandIn,
    /// The keys whose values tell groups apart, ascending, or `None` if each series is its own group.
    pub group_keys: Option<Vec<Uid>>,
    pub ms_resolution: bool,
    pub lists_series: bool,
    pub reads_annotations: bool,
}

/// The downsampling part of a [`Plan`].
#[derive(Clone, Debug)]
pub(crate) struct Buckets {
    pub grid: Grid,
    pub function: Function,
    /// Points outside this fall into no bucket.
    pub formed: Window,
    /// Whole buckets. Of those outside, only the two before it and the one after it can affect the answer.
    pub needed: Window,
    /// The value of an empty bucket, and the numbers of the buckets that must have a value.
    pub fill: Option<(f64, Range<i64>)>,
    /// The numbers of the buckets that start in the range.
    pub shown: Range<i64>,
    axis: OnceLock<Axis>,
}

impl Plan {
    /// `rows` replaces the hours to read, for data that is not kept by the hour.
    pub(crate) fn new(
        query: &Query,
        sub_query: &SubQuery,
        selector: &Selector,
        frame: &Frame,
        rows: Option<Window>,
    ) -> Result<Self> {
        let (grid, window) = grid_and_window(query, sub_query, frame, rows)?;
        let is_all = sub_query.downsample.is_some_and(|downsample| downsample.interval == Interval::All);
        let range = if query.whole_window && !is_all { window } else { frame.range };
        let buckets = grid.zip(sub_query.downsample).map(|(grid, downsample)| {
            let shown = match downsample.interval {
                Interval::All => 0..1,
                _ => grid.number_from(range.start_ms)..grid.number_from(range.end_ms),
            };
            let formed = match downsample.interval {
                Interval::All => Window::new(range.start_ms, range.end_ms - 1),
                _ => Window::new(grid.start(grid.number_from(window.start_ms)), window.end_ms),
            };
            // After a dropped reset, the nearest rate may be any number of buckets away.
            let needed =
                if sub_query.rate.is_some_and(|rate| rate.counter && rate.drop_resets) { window } else { range };
            let filled = grid.number_from(formed.start_ms).max(grid.number_from(needed.start_ms) - 2)
                ..grid.number(formed.end_ms).min(grid.number_from(needed.end_ms) + 1);
            let first_start_from = |ms| grid.start(grid.number_from(ms));
            let needed = Window::new(first_start_from(needed.start_ms), first_start_from(needed.end_ms));
            let fill = downsample.fill.value().filter(|_| downsample.interval != Interval::All);
            let (function, fill) = (downsample.function.function, fill.map(|value| (value, filled)));
            Buckets { grid, function, formed, needed, fill, shown, axis: OnceLock::new() }
        });

        if buckets.as_ref().is_some_and(|buckets| buckets.filled_count() > MAX_FILLED_BUCKETS) {
            return Err(Error::Limit(format!(
                "A fill policy may give a series at most {MAX_FILLED_BUCKETS} buckets. Use a longer interval"
            )));
        }

        let grouping = sub_query.filters.iter().zip(&selector.filters).filter(|(filter, _)| filter.group_by);
        let mut group_keys: Vec<Uid> = grouping.filter(|_| selector.only.is_none()).map(|(_, tag)| tag.key).collect();
        group_keys.sort_unstable();
        group_keys.dedup();

        Ok(Self {
            range,
            window,
            buckets,
            rate: sub_query.rate,
            function: sub_query.aggregator.function,
            stand_in: if sub_query.rate.is_some() { StandIn::Previous } else { sub_query.aggregator.stand_in },
            group_keys: (sub_query.aggregator != Aggregator::NONE).then_some(group_keys),
            ms_resolution: query.ms_resolution,
            lists_series: query.show_tsuids,
            reads_annotations: !query.no_annotations,
        })
    }

    /// How many series to read before it is known how long they take.
    pub(crate) fn first_stride(&self) -> usize {
        let span_secs = (self.window.end_ms - self.window.start_ms) as usize / 1000;
        let filled = self.buckets.as_ref().map_or(0, Buckets::filled_count);
        (1_000_000 / span_secs.max(filled).max(1)).clamp(1, 64)
    }

    /// How many points in the range a fill is sure to give each series.
    pub(crate) fn least_filled_points(&self) -> usize {
        let Some(Buckets { fill: Some((_, filled)), shown, .. }) = &self.buckets else { return 0 };
        match self.rate {
            Some(Rate { counter: true, drop_resets: true, .. }) => 0,
            // A rate has nothing for the first bucket.
            _ => (filled.end.min(shown.end) - filled.start.max(shown.start) - 1).max(0) as usize,
        }
    }

    /// Whether the series are aggregated as they were stored.
    pub(crate) fn is_raw(&self) -> bool {
        self.buckets.is_none() && self.rate.is_none()
    }

    /// Whether stored integers of any size must give exact results.
    pub(crate) fn promises_exact_integers(&self) -> bool {
        let downsampler_is_exact = self.buckets.as_ref().is_none_or(|buckets| buckets.function.is_exact());
        self.rate.is_none() && self.function.is_exact() && downsampler_is_exact
    }

    /// The least detail that gives the right answer.
    pub(crate) fn resolution(&self) -> Resolution {
        match &self.buckets {
            Some(buckets) if buckets.function.works_on_summaries() => {
                Resolution::Summaries { interval_ms: buckets.grid.grain_ms() }
            }
            _ if self.is_raw() => Resolution::Exact,
            _ => Resolution::Numbers,
        }
    }
}

impl Buckets {
    /// How many buckets start in the range.
    pub(crate) fn shown_count(&self) -> usize {
        (self.shown.end - self.shown.start) as usize
    }

    /// How many buckets each series is filled to.
    pub(crate) fn filled_count(&self) -> usize {
        self.fill.as_ref().map_or(0, |(_, numbers)| (numbers.end - numbers.start).max(0) as usize)
    }

    /// The starts of the buckets in the range.
    pub(crate) fn axis(&self) -> &Axis {
        self.axis.get_or_init(|| Axis::new(self.shown.clone().map(|number| self.grid.start(number)).collect()))
    }
}

/// A sub-query's buckets, if it has any, and the times that it reads.
pub(crate) fn grid_and_window(
    query: &Query,
    sub_query: &SubQuery,
    frame: &Frame,
    rows: Option<Window>,
) -> Result<(Option<Grid>, Window)> {
    let range = frame.range;
    let interval = sub_query.downsample.map(|downsample| downsample.interval);
    let grid = match interval {
        None => None,
        Some(Interval::All) => Some(Grid::Listed(vec![range.start_ms, range.end_ms - 1])),
        Some(Interval::Fixed(period)) if !query.use_calendar => Some(Grid::Even { origin_ms: 0, step_ms: period.ms() }),
        Some(Interval::Fixed(period) | Interval::Calendar(period)) => Some(Grid::calendar(period, &frame.zone, range)?),
    };
    let repeating = grid.as_ref().filter(|_| interval != Some(Interval::All));
    let window = match (rows, repeating) {
        (Some(rows), _) if !query.use_calendar && matches!(interval, Some(Interval::Fixed(_))) => rows,
        (Some(rows), Some(grid)) => {
            let last_bucket = grid.bucket(range.end_ms - 1, None);
            Window::new(rows.start_ms, rows.end_ms.max(last_bucket.end_ms))
        }
        _ => hours_to_read(range, repeating),
    };
    Ok((grid, window))
}

/// The hours that hold the range and its first and last buckets. OpenTSDB reckons this in whole seconds, and counts
/// the second after the end.
fn hours_to_read(range: Window, grid: Option<&Grid>) -> Window {
    let (start_ms, end_ms) = (range.start_ms / 1000 * 1000, (range.end_ms - 1) / 1000 * 1000 + 1000);
    let (start_ms, end_ms) = match grid {
        None => (start_ms, end_ms + 1),
        Some(grid) => (
            start_ms - (start_ms - grid.bucket(start_ms, None).start_ms) / 1000 * 1000,
            end_ms + (grid.bucket(end_ms, None).end_ms - end_ms) / 1000 * 1000,
        ),
    };
    Window::new(start_ms.max(0) / HOUR_MS * HOUR_MS, (end_ms + HOUR_MS - 1) / HOUR_MS * HOUR_MS)
}
