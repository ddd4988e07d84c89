//! Copies points, histograms and rollups, some days of one metric at a time.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, ensure};
use tidemark_model::{Columns, Error, Histogram, Kind, SeriesToken, Sink, Store, Timestamp, Uid, Window, WriteBatch};

use super::digest::{DAY_MS, Days, Family};
use super::ledger::Ledger;

/// Days are copied together up to about this many points, which is also what a killed run loses for each thread.
const STRETCH_POINTS: u64 = if cfg!(test) { 10 } else { 2_000_000 };
const WRITE_POINTS: usize = 32_768;

/// Consecutive days in which the target differs from the source.
pub struct Stretch {
    pub family: Family,
    pub days: Range<i64>,
    /// How many the source had when it was surveyed.
    pub points: u64,
    target_has_data: bool,
}

/// The ledger's name for one day of a family.
pub fn part(Family { metric, kind }: Family, day: i64) -> String {
    let kind = match kind {
        Kind::Number => "points".to_owned(),
        Kind::PreAggregate => "pre-aggregates".to_owned(),
        Kind::Histogram => "histograms".to_owned(),
        Kind::Rollup { interval_secs, aggregator, pre_aggregated } => {
            format!("rollups-{interval_secs}s-{aggregator}{}", if pre_aggregated { "-pre" } else { "" })
        }
    };
    format!("{} {day} {kind}", metric.0)
}

/// The metric and the day in a name that [`part`] gave.
pub fn metric_and_day(part: &str) -> Option<(Uid, i64)> {
    let mut words = part.split(' ');
    Some((Uid(words.next()?.parse().ok()?), words.next()?.parse().ok()?))
}

/// What to copy to make the target's days the source's.
pub fn stretches(family: Family, source: &Days, target: &Days, unfinished: &BTreeSet<i64>) -> Vec<Stretch> {
    let mut stretches = Vec::<Stretch>::new();
    let days: BTreeSet<i64> = source.0.keys().chain(target.0.keys()).chain(unfinished).copied().collect();
    for day in days.into_iter().filter(|&day| source.get(day) != target.get(day) || unfinished.contains(&day)) {
        let (points, target_has_data) = (source.get(day).count, target.get(day).count > 0);
        match stretches.last_mut() {
            Some(last) if last.days.end == day && last.points + points <= STRETCH_POINTS => {
                last.days.end = day + 1;
                last.points += points;
                last.target_has_data |= target_has_data;
            }
            _ => stretches.push(Stretch { family, days: day..day + 1, points, target_has_data }),
        }
    }
    stretches
}

impl Stretch {
    /// Replaces the target's days with the source's and reads them back. `on_copied` is told of each lot of points.
    pub async fn copy(
        &self,
        (source, target): (&dyn Store, &dyn Store),
        ledger: &Ledger,
        on_copied: impl Fn(u64) -> Result<()>,
    ) -> Result<()> {
        let Self { family, ref days, .. } = *self;
        let window = Window::new(days.start * DAY_MS, days.end * DAY_MS).intersect(Window::ALL);
        ledger.record(days.clone().map(|day| (part(family, day), None)))?;
        if self.target_has_data {
            target.delete(&family.selector(), window).await?;
        }

        // The source may have changed since the survey, so the digests are of what is copied now.
        let (mut copied, mut pending, mut writer) = (Days::default(), WriteBatch::default(), target.writer());
        let mut scan = source.scan(family.request(window)).await?;
        while let Some(batch) = scan.next().await? {
            let tokens = target.tokens(family.kind, batch.series()).await?;
            for position in 0..tokens.len() {
                let digester = copied.sink(&*batch);
                batch.read(position..position + 1, &mut Copier { tokens: &tokens, pending: &mut pending, digester })?;
                if pending.len() >= WRITE_POINTS || position + 1 == tokens.len() {
                    writer.write(&pending).await?;
                    on_copied(pending.len() as u64)?;
                    pending.clear();
                }
            }
        }
        writer.commit().await?;

        ensure!(
            family.digest(target, window).await? == copied,
            "the target does not hold what was copied to it. Its retention may be shorter, or something else is \
             writing to it"
        );
        ledger.record(days.clone().map(|day| (part(family, day), Some(copied.get(day)))))
    }
}

struct Copier<'a, Digester> {
    tokens: &'a [SeriesToken],
    pending: &'a mut WriteBatch,
    digester: Digester,
}

impl<Digester: Sink> Sink for Copier<'_, Digester> {
    fn points(&mut self, position: usize, columns: Columns<'_>) -> Result<(), Error> {
        columns.points().for_each(|point| self.pending.push(&self.tokens[position], point));
        self.digester.points(position, columns)
    }

    fn histogram(&mut self, position: usize, time: Timestamp, histogram: &Histogram) -> Result<(), Error> {
        self.pending.push_histogram(&self.tokens[position], time, histogram.clone());
        self.digester.histogram(position, time, histogram)
    }
}
