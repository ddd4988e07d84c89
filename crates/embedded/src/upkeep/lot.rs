//! A stretch of a segment's content, on its way from the thread that reads it to the one that writes it.

use std::ops::Range;

use tidemark_model::Result;

use crate::ids::Family;
use crate::run::Run;
use crate::segment::SegmentWriter;

/// Few enough to stay in the processor's cache.
const MAX_ITEMS: usize = 8192;

/// Calls of a [`SegmentWriter`], kept for later.
#[derive(Clone, Default)]
pub struct Lot {
    steps: Vec<Step>,
    points: Run,
    times: Vec<i64>,
    in_millis: Vec<bool>,
    values: Vec<u8>,
}

#[derive(Clone)]
enum Step {
    Points { ordinal: u32, positions: Range<usize> },
    Encoded { ordinal: u32, clock: Range<usize>, values: Range<usize> },
    EndSeries { ordinal: u32 },
    EndFamily { family: Family, rounded_before_ms: i64 },
}

fn append<T: Copy>(list: &mut Vec<T>, more: &[T]) -> Range<usize> {
    list.extend_from_slice(more);
    list.len() - more.len()..list.len()
}

impl Lot {
    pub fn is_full(&self) -> bool {
        self.steps.len() + self.points.len() + self.times.len() >= MAX_ITEMS
    }

    pub fn clear(&mut self) {
        self.steps.clear();
        self.points.resize(0);
        self.times.clear();
        self.in_millis.clear();
        self.values.clear();
    }

    pub fn add_points(&mut self, ordinal: u32, run: &Run, positions: Range<usize>) {
        let start = self.points.len();
        self.points.extend(run, positions);
        match self.steps.last_mut() {
            // Another series would have come after an end.
            Some(Step::Points { positions, .. }) => positions.end = self.points.len(),
            _ => self.steps.push(Step::Points { ordinal, positions: start..self.points.len() }),
        }
    }

    /// Only the times and units of `clock` are read.
    pub fn add_encoded(&mut self, ordinal: u32, clock: &Run, values: &[u8]) {
        self.in_millis.extend_from_slice(&clock.in_millis);
        let (clock, values) = (append(&mut self.times, &clock.times), append(&mut self.values, values));
        self.steps.push(Step::Encoded { ordinal, clock, values });
    }

    pub fn end_series(&mut self, ordinal: u32) {
        self.steps.push(Step::EndSeries { ordinal });
    }

    pub fn end_family(&mut self, family: Family, rounded_before_ms: i64) {
        self.steps.push(Step::EndFamily { family, rounded_before_ms });
    }

    pub fn write_to(&self, writer: &mut SegmentWriter) -> Result<()> {
        self.steps.iter().try_for_each(|step| match step.clone() {
            Step::Points { ordinal, positions } => writer.add_points(ordinal, &self.points, positions),
            Step::Encoded { ordinal, clock, values } => {
                writer.add_encoded(ordinal, &self.times[clock.clone()], &self.in_millis[clock], &self.values[values])
            }
            Step::EndSeries { ordinal } => writer.end_series(ordinal),
            Step::EndFamily { family, rounded_before_ms } => writer.end_family(family, rounded_before_ms),
        })
    }
}
