//! Which stored data answers a sub-query: raw points, pre-aggregates or rollups.

use std::sync::Arc;

use tidemark_model::{Kind, Result, RollupConfig, RollupInterval, Selector, Summary, Value, Window};

use crate::aggregator::Function;
use crate::number::Scalar;
use crate::plan::Frame;
use crate::read::{Collected, Reading, Results};
use crate::{FilterType, Interval, RollupUsage, SubQuery, invalid};

/// The rollups that queries may read.
#[derive(Clone, Debug)]
pub struct Rollups {
    /// The intervals and functions.
    pub config: RollupConfig,
    /// The tag that names a pre-aggregate's function.
    pub tag_key: String,
    /// That tag's value for data that is not pre-aggregated.
    pub raw_tag_value: String,
    /// Whether the newest part of a range, an interval's `delaySla`, is read from raw points.
    pub split_queries: bool,
}

/// Somewhere to read from.
pub(crate) struct Source<'a> {
    pre_aggregated: bool,
    rollup: Option<Rollup<'a>>,
}

struct Rollup<'a> {
    config: &'a RollupConfig,
    interval: &'a RollupInterval,
    /// The function whose cells are read.
    aggregator: u8,
    /// For an average, the function that those are divided by.
    counts: Option<u8>,
    /// From when raw points are read instead.
    raw_from_ms: i64,
}

/// The sources to try in turn, until one has a series. There is at least one.
pub(crate) fn sources<'a>(
    rollups: Option<&'a Rollups>,
    sub_query: &SubQuery,
    frame: &Frame,
) -> Result<Vec<Source<'a>>> {
    let Some(rollups) = rollups else {
        if sub_query.pre_aggregate {
            return Err(invalid("Pre-aggregates are not enabled (tsd.rollups.enable=false)"));
        }
        return Ok(vec![Source { pre_aggregated: false, rollup: None }]);
    };
    let pre_aggregated = sub_query.pre_aggregate
        || sub_query.filters.iter().any(|filter| {
            matches!(filter.kind, FilterType::LiteralOr | FilterType::CaselessLiteralOr)
                && filter.key == rollups.tag_key
                && filter.expression != rollups.raw_tag_value
        });
    let raw = Source { pre_aggregated, rollup: None };
    let Some((Interval::Fixed(period) | Interval::Calendar(period), function)) =
        sub_query.downsample.map(|downsample| (downsample.interval, downsample.function))
    else {
        return Ok(vec![raw]);
    };

    let config = &rollups.config;
    let id = |name: &str| {
        config.aggregator_id(name).ok_or_else(|| invalid(format!("No ID found mapping to aggregator: {name}")))
    };
    let interval_ms = |interval: &RollupInterval| i64::from(interval.interval_secs) * 1000;
    let fitting = config.intervals().iter().rev().filter(|interval| period.ms() % interval_ms(interval) == 0);
    let tries = match sub_query.rollup_usage {
        RollupUsage::Raw => 0,
        RollupUsage::NoFallback | RollupUsage::FallbackRaw => 1,
        RollupUsage::Fallback => usize::MAX,
    };
    let mut sources = Vec::new();
    for interval in fitting.take_while(|interval| !interval.is_default).take(tries) {
        let (aggregator, counts) = match function.name() {
            "avg" => (id("sum")?, Some(id("count")?)),
            "dev" => return Err(invalid("Standard deviation cannot be computed from rollups; add rollup_raw")),
            "zimsum" => (id("sum")?, None),
            "mimmin" => (id("min")?, None),
            "mimmax" => (id("max")?, None),
            name => (id(name)?, None),
        };
        let delay_ms = interval.delay_sla_ms.filter(|_| rollups.split_queries);
        let overdue_ms = delay_ms.map(|delay_ms| frame.now_ms - delay_ms).filter(|&ms| ms < frame.range.end_ms);
        let raw_from_ms = overdue_ms.map_or(i64::MAX, |ms| interval.slot_start_ms(ms.max(0)));
        sources.push(Source {
            pre_aggregated,
            rollup: Some(Rollup { config, interval, aggregator, counts, raw_from_ms }),
        });
    }
    if sources.is_empty() || sub_query.rollup_usage != RollupUsage::NoFallback {
        sources.push(raw);
    }
    Ok(sources)
}

impl Source<'_> {
    fn raw_kind(&self) -> Kind {
        if self.pre_aggregated { Kind::PreAggregate } else { Kind::Number }
    }

    /// What a delete removes. Every function of a rollup goes, so that no sum is left without its count.
    pub(crate) fn kinds(&self) -> Vec<Kind> {
        let Some(rollup) = &self.rollup else { return vec![self.raw_kind()] };
        let kinds = rollup.config.aggregators().map(|(_, id)| rollup.interval.kind(id, self.pre_aggregated));
        kinds.chain((rollup.raw_from_ms < i64::MAX).then(|| self.raw_kind())).collect()
    }

    /// The rows of rollups that OpenTSDB reads for a range. A rate needs the row before.
    pub(crate) fn rows(&self, range: Window, sub_query: &SubQuery) -> Option<Window> {
        let interval = self.rollup.as_ref()?.interval;
        let first = interval.row(range.start_ms);
        let first = if sub_query.rate.is_some() { interval.row(first.start_ms - 1) } else { first };
        Some(Window::new(first.start_ms, interval.row(range.end_ms + 999).end_ms))
    }

    pub(crate) async fn read<V: Scalar>(&self, reading: &Reading, selector: &Selector) -> Result<Results> {
        let of_kind = |kind| Selector { kind, ..selector.clone() };
        let Some(rollup) = &self.rollup else { return reading.read::<V>(&of_kind(self.raw_kind())).await };
        let cells = |aggregator| of_kind(rollup.interval.kind(aggregator, self.pre_aggregated));
        let window = reading.plan.window;
        let rolled_up = Window::new(window.start_ms, window.end_ms.min(rollup.raw_from_ms));
        let recent = Window::new(window.start_ms.max(rollup.raw_from_ms), window.end_ms);

        // A count of points is the sum of the stored counts.
        let mut plan = (*reading.plan).clone();
        plan.buckets.iter_mut().filter(|it| it.function == Function::Count).for_each(|it| it.function = Function::Sum);
        let of_cells = Reading { plan: Arc::new(plan), ..reading.clone() };
        if rollup.counts.is_none() && recent.is_empty() {
            return of_cells.read::<V>(&cells(rollup.aggregator)).await;
        }

        let mut collected = Collected::<V>::default();
        match rollup.counts {
            _ if rolled_up.is_empty() => {}
            None => collected.scan(&of_cells, &cells(rollup.aggregator), rolled_up).await?,
            Some(counts) => collected = averages(reading, [cells(rollup.aggregator), cells(counts)], rolled_up).await?,
        }
        if !recent.is_empty() {
            collected.scan(reading, &of_kind(self.raw_kind()), recent).await?;
        }
        collected.aggregate(reading).await
    }
}

/// Pairs each stored sum with its count. A sum that has none is passed over.
async fn averages<V: Scalar>(reading: &Reading, [sums, counts]: [Selector; 2], window: Window) -> Result<Collected<V>> {
    let mut plan = (*reading.plan).clone();
    (plan.buckets, plan.rate) = (None, None);
    let raw = Reading { plan: Arc::new(plan), ..reading.clone() };
    let (mut all_sums, mut all_counts) = (Collected::<f64>::default(), Collected::<f64>::default());
    futures::try_join!(all_sums.scan(&raw, &sums, window), all_counts.scan(&raw, &counts, window))?;

    let plan = reading.plan.clone();
    let pair = move || {
        let mut collected = Collected::default();
        for (series, sums) in all_sums.iter() {
            let mut counts = all_counts.builder(series).points().peekable();
            let builder = collected.builder(series);
            for (ms, sum) in sums.points() {
                while counts.next_if(|&(earlier, _)| earlier < ms).is_some() {}
                if let Some((_, count)) = counts.next_if(|&(time, count)| time == ms && count >= 1.0) {
                    let (count, sum) = (count as u64, Value::Float(sum));
                    let slot =
                        Summary { first_ms: ms, last_ms: ms, count, sum, min: sum, max: sum, first: sum, last: sum };
                    builder.push_summary(&plan, &slot);
                }
            }
        }
        Ok(collected)
    };
    reading.run.call(reading.allowance.points_read() as usize, pair).await
}
