//! Percentiles and bucket counts of histograms.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use tidemark_model::{Batch, Bucket, Columns, Histogram, Name, Result, Selector, Sink, Timestamp, java::write_double};

use crate::SubQuery;
use crate::answer::{Numbers, Points, Unnamed};
use crate::group::{Absorb, Group, Groups};
use crate::number::Number;
use crate::plan::Plan;
use crate::read::{Consumer, Reading, decode};
use crate::run::Meter;

/// A group's histograms, added up at each time, and whether that time is in the range.
#[derive(Default)]
struct Sums(BTreeMap<(i64, bool), Histogram>);

impl Absorb for Sums {
    fn absorb(&mut self, other: Self) {
        for (time, histogram) in other.0 {
            add(self.0.entry(time).or_default(), &histogram);
        }
    }
}

/// Each group's percentiles and then its buckets, each as a series.
pub(crate) async fn read(
    reading: &Reading,
    selector: &Selector,
    sub_query: &SubQuery,
    metric: &Name,
) -> Result<Vec<Unnamed>> {
    let mut scan = reading.scan(selector, reading.plan.window).await?;
    let mut parts: Vec<Groups<Sums>> = Vec::new();
    while let Some(batch) = scan.next().await? {
        let batch: Arc<dyn Batch> = batch.into();
        reading.allowance.check_series(batch.series().len())?;
        let adding = |_| {
            let groups = parts.pop().unwrap_or_default();
            Adding { batch: batch.clone(), plan: reading.plan.clone(), meter: reading.meter(), groups }
        };
        let sinks = decode(reading, &batch, adding).await?;
        parts.extend(sinks.into_iter().map(|sink| sink.groups));
        parts[0].annotate(&reading.plan, batch.annotations());
    }

    let (run, sub_query, metric) = (reading.run.clone(), sub_query.clone(), metric.clone());
    let expand = move |Group { mut members, data: Sums(mut sums), .. }| {
        members.keys.sort_unstable();
        members.keys.dedup();
        // The first histogram of the hours read names the buckets, even if it is outside the range.
        let first = sums.values().next().filter(|_| sub_query.show_histogram_buckets).cloned();
        sums.retain(|&(_, is_in_range), _| is_in_range);
        let times: Arc<[i64]> = sums.keys().map(|&(time, _)| time).collect();
        let mut results = Vec::new();
        let mut push = |suffix: String, numbers: &dyn Fn() -> Numbers| {
            run.charge(1024 + 128 * members.keys.len() + times.len() * size_of::<Number>())?;
            let points = Points::new(times.clone(), numbers());
            results.push(Unnamed {
                members: Clone::clone(&members),
                metric: format!("{metric}_{suffix}").into(),
                points,
            });
            Ok::<_, tidemark_model::Error>(())
        };
        for &percent in &sub_query.percentiles {
            let values = || Numbers::Floats(sums.values().map(|sum| percentile(sum, percent.into())).collect());
            push(format!("pct_{}", java_float(percent)), &values)?;
        }
        if let Some(first) = first {
            let counts = |count: &dyn Fn(&Histogram) -> u64| {
                Numbers::Each(sums.values().map(|sum| Number::Integer(count(sum).into())).collect())
            };
            push("UNDERFLOW".to_owned(), &|| counts(&|sum| sum.underflow))?;
            for bucket in &first.buckets {
                let count = |sum: &Histogram| find(sum, bucket).map_or(0, |position| sum.buckets[position].count);
                push(format!("{}_{}", java_float(bucket.low), java_float(bucket.high)), &|| counts(&count))?;
            }
            push("OVERFLOW".to_owned(), &|| counts(&|sum| sum.overflow))?;
        }
        Ok(results)
    };
    let work = reading.allowance.points_read() as usize;
    let groups = reading.run.call(work, || Ok(Groups::merge(parts))).await?;
    Ok(reading.run.map(work, groups, expand).await?.into_iter().flatten().collect())
}

struct Adding {
    batch: Arc<dyn Batch>,
    plan: Arc<Plan>,
    meter: Meter,
    groups: Groups<Sums>,
}

impl Sink for Adding {
    fn points(&mut self, _: usize, _: Columns<'_>) -> Result<()> {
        Ok(())
    }

    fn histogram(&mut self, position: usize, time: Timestamp, histogram: &Histogram) -> Result<()> {
        self.meter.read(1 + histogram.buckets.len() as u64)?;
        let Sums(sums) = self.groups.join(&self.plan, self.batch.series().get(position), &mut self.meter)?;
        let ms = match &self.plan.buckets {
            Some(buckets) if !buckets.formed.contains(time.ms()) => return Ok(()),
            Some(buckets) => buckets.grid.bucket(time.ms(), None).start_ms,
            None => time.ms(),
        };
        let shown_ms = if self.plan.ms_resolution { ms } else { ms - ms % 1000 };
        let entry = sums.entry((shown_ms, self.plan.range.contains(ms)));
        let fixed_bytes = if matches!(entry, Entry::Vacant(_)) { 2 * size_of::<Histogram>() } else { 0 };
        let sum = entry.or_default();
        let known = sum.buckets.len();
        add(sum, histogram);
        self.meter.hold(fixed_bytes + (sum.buckets.len() - known) * size_of::<Bucket>())
    }
}

impl Consumer for Adding {
    fn pause(&mut self) -> Result<()> {
        self.meter.settle()
    }
}

fn by_bounds(left: &Bucket, right: &Bucket) -> std::cmp::Ordering {
    left.low.total_cmp(&right.low).then(left.high.total_cmp(&right.high))
}

fn find(histogram: &Histogram, like: &Bucket) -> Option<usize> {
    histogram.buckets.binary_search_by(|bucket| by_bounds(bucket, like)).ok()
}

fn add(sum: &mut Histogram, other: &Histogram) {
    sum.underflow = sum.underflow.saturating_add(other.underflow);
    sum.overflow = sum.overflow.saturating_add(other.overflow);
    let bounds = |bucket: &Bucket| (bucket.low, bucket.high);
    if sum.buckets.iter().map(bounds).eq(other.buckets.iter().map(bounds)) {
        for (ours, theirs) in sum.buckets.iter_mut().zip(&other.buckets) {
            ours.count = ours.count.saturating_add(theirs.count);
        }
        return;
    }
    sum.buckets.extend_from_slice(&other.buckets);
    sum.buckets.sort_by(by_bounds);
    sum.buckets.dedup_by(|later, first| {
        let same = by_bounds(later, first).is_eq();
        first.count = first.count.saturating_add(if same { later.count } else { 0 });
        same
    });
}

/// The middle of the first bucket at which the running share of the counts reaches `percent`. As in OpenTSDB, under-
/// and overflow are not counted, a percent below 1 gives -1, and an empty histogram gives 0.
fn percentile(histogram: &Histogram, percent: f64) -> f64 {
    if percent < 1.0 {
        return -1.0;
    }
    let total: u128 = histogram.buckets.iter().map(|bucket| u128::from(bucket.count)).sum();
    let mut running = 0;
    let reached = histogram.buckets.iter().find(|bucket| {
        running += u128::from(bucket.count);
        total > 0 && (running == total || running as f64 * 100.0 / total as f64 >= percent)
    });
    reached.map_or(0.0, |bucket| f64::from(bucket.low.midpoint(bucket.high)))
}

/// A 32-bit float as Java prints it: with only the digits that it needs.
fn java_float(float: f32) -> String {
    let mut text = Vec::new();
    write_double(&mut text, float.to_string().parse().unwrap_or(float.into()));
    String::from_utf8_lossy(&text).into_owned()
}
