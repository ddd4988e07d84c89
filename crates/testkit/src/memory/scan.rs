//! Hands out a copy of the selected data in each of the ways that a store may.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use async_trait::async_trait;
use tidemark_model::{
    Annotation, Batch, Columns, Point, Resolution, Result, Scan, SeriesKey, SeriesKeys, Sink, Summary, Units, Value,
    Values,
};

use super::{Datum, Entry, Layout, MemoryOptions};

const HOUR_MS: i64 = 3_600_000;

pub(super) struct MemoryScan(VecDeque<MemoryBatch>);

#[derive(Default)]
struct MemoryBatch {
    keys: SeriesKeys,
    entries: Vec<Vec<Entry>>,
    annotations: Vec<Annotation>,
    whole: bool,
    summary_interval_ms: Option<i64>,
}

impl MemoryScan {
    pub(super) fn new(
        series: Vec<(SeriesKey, Vec<Entry>)>,
        annotations: Vec<Annotation>,
        resolution: Resolution,
        options: MemoryOptions,
    ) -> Self {
        let whole = options.layout == Layout::Whole;
        let period = |ms: i64| if whole { 0 } else { ms / HOUR_MS };
        let mut batches = BTreeMap::<i64, MemoryBatch>::new();
        // In descending order, to catch a reader that counts on sorted keys.
        for (key, entries) in series.iter().rev() {
            for run in entries.chunk_by(|a, b| period(a.time.ms()) == period(b.time.ms())) {
                let batch = batches.entry(period(run[0].time.ms())).or_default();
                batch.keys.push(key.as_ref());
                batch.entries.push(run.to_vec());
            }
        }
        for note in annotations {
            batches.entry(period(note.start.ms())).or_default().annotations.push(note);
        }
        let summary_interval_ms = match resolution {
            Resolution::Summaries { interval_ms } if options.summaries => Some(interval_ms),
            _ => None,
        };
        Self(batches.into_values().map(|batch| MemoryBatch { whole, summary_interval_ms, ..batch }).collect())
    }
}

#[async_trait]
impl Scan for MemoryScan {
    async fn next(&mut self) -> Result<Option<Box<dyn Batch>>> {
        Ok(self.0.pop_front().map(|batch| Box::new(batch) as _))
    }
}

impl Batch for MemoryBatch {
    fn series(&self) -> &SeriesKeys {
        &self.keys
    }

    fn is_whole(&self) -> bool {
        self.whole
    }

    fn annotations(&self) -> &[Annotation] {
        &self.annotations
    }

    fn read(&self, positions: Range<usize>, sink: &mut dyn Sink) -> Result<()> {
        for position in positions {
            for entry in &self.entries[position] {
                if let Datum::Histogram(histogram) = &entry.datum {
                    sink.histogram(position, entry.time, histogram)?;
                }
            }
            let points: Vec<Point> = self.entries[position].iter().filter_map(Entry::point).collect();
            let Some(interval_ms) = self.summary_interval_ms else {
                give_points(position, &points, sink)?;
                continue;
            };
            // Runs also end with the hour, so that a long bucket arrives as several summaries and loose points.
            let place = |point: &Point| (point.time.ms() / interval_ms, point.time.ms() / HOUR_MS);
            for run in points.chunk_by(|a, b| place(a) == place(b)) {
                match summarize(run) {
                    Some(summary) if run.len() > 1 => sink.summary(position, &summary)?,
                    _ => give_points(position, run, sink)?,
                }
            }
        }
        Ok(())
    }
}

fn integers(points: &[Point]) -> Option<Vec<i64>> {
    points.iter().map(|point| if let Value::Integer(integer) = point.value { Some(integer) } else { None }).collect()
}

fn floats(points: &[Point]) -> Option<Vec<f64>> {
    points.iter().map(|point| if let Value::Float(float) = point.value { Some(float) } else { None }).collect()
}

fn give_points(position: usize, points: &[Point], sink: &mut dyn Sink) -> Result<()> {
    if points.is_empty() {
        return Ok(());
    }
    let times: Vec<i64> = points.iter().map(|point| point.time.ms()).collect();
    let in_millis: Vec<bool> = points.iter().map(|point| point.time.in_millis()).collect();
    let units = match (in_millis.contains(&true), in_millis.contains(&false)) {
        (true, true) => Units::Mixed(&in_millis),
        (true, false) => Units::Millis,
        (false, _) => Units::Seconds,
    };
    let mixed: Vec<Value> = points.iter().map(|point| point.value).collect();
    let (integers, floats) = (integers(points), floats(points));
    let values = match (&integers, &floats) {
        (Some(integers), _) => Values::Integers(integers),
        (_, Some(floats)) => Values::Floats(floats),
        _ => Values::Mixed(&mixed),
    };
    sink.points(position, Columns { times: &times, values, units })
}

/// The summary of points, unless their types differ or their sum overflows.
fn summarize(points: &[Point]) -> Option<Summary> {
    let [sum, min, max] = if let Some(integers) = integers(points) {
        let sum = integers.iter().try_fold(0_i64, |sum, &integer| sum.checked_add(integer))?;
        [sum, *integers.iter().min()?, *integers.iter().max()?].map(Value::Integer)
    } else {
        let floats = floats(points)?.into_iter();
        let sum = Some(floats.clone().sum::<f64>()).filter(|sum| sum.is_finite())?;
        [sum, floats.clone().reduce(f64::min)?, floats.reduce(f64::max)?].map(Value::Float)
    };
    let (first, last) = (points.first()?, points.last()?);
    Some(Summary {
        first_ms: first.time.ms(),
        last_ms: last.time.ms(),
        count: points.len() as u64,
        sum,
        min,
        max,
        first: first.value,
        last: last.value,
    })
}
