//! What happens to one series before it meets the others: downsampling, filling and rates.

mod downsample;
mod rate;

use tidemark_model::{Columns, Result, Summary, Value, Values};

use downsample::Downsampler;

use crate::merge::{Typing, View};
use crate::number::{Sample, Scalar};
use crate::plan::Plan;
use crate::run::Meter;

/// Ascending times, each with a value.
pub(crate) struct Column<V> {
    pub times: Vec<i64>,
    pub values: Vec<V>,
}

impl<V> Default for Column<V> {
    fn default() -> Self {
        Self { times: Vec::new(), values: Vec::new() }
    }
}

impl<V> Column<V> {
    #[inline(always)]
    fn push(&mut self, time: i64, value: V) {
        self.times.push(time);
        self.values.push(value);
    }

    fn clear(&mut self) {
        self.times.clear();
        self.values.clear();
    }

    fn capacity_bytes(&self) -> usize {
        self.times.capacity() * size_of::<i64>() + self.values.capacity() * size_of::<V>()
    }
}

/// Takes one series' points in order, in any number of pieces.
pub(crate) struct Builder<V> {
    column: Column<V>,
    downsampler: Downsampler<V>,
    /// The last point seen, which the next rate is taken against.
    previous: Option<(i64, Value)>,
    pub seen: Seen,
    /// Which values are integers. Kept only for raw points of both types.
    is_integer: Vec<bool>,
    charged_bytes: usize,
}

/// What kinds of numbers have been read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seen {
    pub integers: bool,
    pub floats: bool,
    /// An integer so far below zero that it could hide, in a small sum, the rounding of a large one.
    pub large_negatives: bool,
}

impl Seen {
    const LARGE: i64 = 1 << 43;

    pub(crate) fn any(self) -> bool {
        self.integers || self.floats
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.integers |= other.integers;
        self.floats |= other.floats;
        self.large_negatives |= other.large_negatives;
    }

    fn note(&mut self, value: Value) {
        match value {
            Value::Integer(integer) => {
                (self.integers, self.large_negatives) = (true, self.large_negatives | (integer < -Self::LARGE))
            }
            Value::Float(_) => self.floats = true,
        }
    }
}

impl<V> Default for Builder<V> {
    fn default() -> Self {
        Self {
            column: Column::default(),
            downsampler: Downsampler::default(),
            previous: None,
            seen: Seen::default(),
            is_integer: Vec::new(),
            charged_bytes: 0,
        }
    }
}

impl<V: Scalar> Builder<V> {
    /// Makes ready for another series, and keeps the buffers.
    pub(crate) fn clear(&mut self) {
        self.column.clear();
        self.downsampler.clear();
        self.is_integer.clear();
        (self.previous, self.seen) = Default::default();
    }

    pub(crate) fn push(&mut self, plan: &Plan, columns: Columns<'_>) {
        let before = self.seen;
        match columns.values {
            Values::Floats(floats) => {
                self.seen.floats = true;
                self.push_samples(plan, columns.times, floats);
            }
            Values::Integers(integers) => {
                self.seen.integers = true;
                if plan.promises_exact_integers() {
                    let signs = integers.iter().fold(0, |signs, integer| signs | integer.wrapping_add(Seen::LARGE));
                    self.seen.large_negatives |= signs < 0;
                }
                self.push_samples(plan, columns.times, integers);
            }
            Values::Mixed(values) => {
                values.iter().for_each(|&value| self.seen.note(value));
                self.push_samples(plan, columns.times, values);
            }
        }
        if self.seen.integers && self.seen.floats && plan.is_raw() {
            let count = columns.times.len();
            self.is_integer.resize(self.column.times.len() - count, before.integers);
            self.is_integer
                .extend((0..count).map(|position| matches!(columns.values.get(position), Value::Integer(_))));
        }
    }

    fn push_samples<T: Sample>(&mut self, plan: &Plan, times: &[i64], samples: &[T]) {
        match (&plan.buckets, &plan.rate) {
            (Some(buckets), _) => self.downsampler.push(buckets, times, samples, &mut self.column),
            (None, Some(rate)) => rate::append(rate, &mut self.previous, times, samples, &mut self.column),
            (None, None) => {
                self.column.times.extend_from_slice(times);
                self.column.values.extend(samples.iter().map(|sample| sample.scalar::<V>()));
            }
        }
    }

    #[inline]
    pub(crate) fn push_summary(&mut self, plan: &Plan, summary: &Summary) {
        self.seen.note(summary.min);
        if let Some(buckets) = &plan.buckets {
            self.downsampler.push_summary(buckets, summary, &mut self.column);
        }
    }

    /// The points so far, under a plan with no buckets.
    pub(crate) fn points(&self) -> impl Iterator<Item = (i64, V)> {
        self.column.times.iter().copied().zip(self.column.values.iter().copied())
    }

    /// Counts any growth of the buffers.
    #[inline]
    pub(crate) fn charge(&mut self, meter: &mut Meter) -> Result<()> {
        let bytes = self.column.capacity_bytes() + self.downsampler.capacity_bytes();
        let growth = bytes.saturating_sub(self.charged_bytes);
        self.charged_bytes += growth;
        meter.hold(growth)
    }

    /// The series as the aggregator takes it: its points in the range, and their neighbours on either side.
    pub(crate) fn finish(&mut self, plan: &Plan, spare: &mut Column<V>, meter: &mut Meter) -> Result<View<'_, V>> {
        if let Some(buckets) = &plan.buckets {
            self.downsampler.finish(buckets.function, &mut self.column);
            if let Some((value, numbers)) = &buckets.fill {
                meter.hold(buckets.filled_count().saturating_sub(spare.times.capacity()) * size_of::<(i64, V)>())?;
                downsample::fill(&buckets.grid, numbers.clone(), V::from_f64(*value), &self.column, spare);
                std::mem::swap(&mut self.column, spare);
            }
            if let Some(rate) = &plan.rate {
                spare.clear();
                rate::append(rate, &mut None, &self.column.times, &self.column.values, spare);
                std::mem::swap(&mut self.column, spare);
            }
        }
        let Column { times, values } = &self.column;
        let inside = crate::merge::positions_within(times, plan.range);
        let kept = inside.start.saturating_sub(1)..times.len().min(inside.end + 1);
        let typing = match self.seen {
            Seen { floats: false, .. } if plan.is_raw() => Typing::Integers,
            Seen { integers: true, .. } if plan.is_raw() => Typing::Mixed(&self.is_integer[kept.clone()]),
            _ => Typing::Floats,
        };
        Ok(View { times: &times[kept.clone()], values: &values[kept], typing })
    }
}
