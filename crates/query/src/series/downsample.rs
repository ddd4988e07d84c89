use std::ops::Range;

use tidemark_model::{Summary, Window};

use super::Column;
use crate::aggregator::Function;
use crate::grid::Grid;
use crate::merge::positions_within;
use crate::number::{Sample, Scalar};
use crate::plan::Buckets;
use crate::reduce::{fold, reduce, sum};

/// Appends one value for each bucket to a column. The last bucket stays open, since the next piece may add to it.
pub(super) struct Downsampler<V> {
    open: Option<Part<V>>,
    /// For a function that needs all of a bucket's points at once, those of the open bucket.
    pending: Vec<V>,
}

/// Some consecutive points of one bucket, reduced. For an average, `value` is their sum.
#[derive(Clone, Copy)]
struct Part<V> {
    bucket: Window,
    value: V,
    count: f64,
}

impl<V> Default for Downsampler<V> {
    fn default() -> Self {
        Self { open: None, pending: Vec::new() }
    }
}

impl<V: Scalar> Downsampler<V> {
    pub(super) fn clear(&mut self) {
        self.open = None;
        self.pending.clear();
    }

    pub(super) fn capacity_bytes(&self) -> usize {
        self.pending.capacity() * size_of::<V>()
    }

    pub(super) fn push<T: Sample>(&mut self, buckets: &Buckets, times: &[i64], samples: &[T], column: &mut Column<V>) {
        let wanted = worth_reading(times, buckets);
        let guess_ms = self.open.map(|open| open.bucket.end_ms);
        let runs =
            Runs { grid: &buckets.grid, times: &times[wanted.clone()], samples: &samples[wanted], guess_ms, length: 1 };
        // Each arm is a loop of its own, with the function compiled in.
        match buckets.function {
            Function::Sum => self.fold_runs(Function::Sum, runs, column, sum),
            Function::Average => self.fold_runs(Function::Average, runs, column, sum),
            Function::Count => self.fold_runs(Function::Count, runs, column, |run| V::from_f64(run.len() as f64)),
            Function::Min => self.fold_runs(Function::Min, runs, column, |run| fold(run, run[0].scalar(), V::lesser)),
            Function::Max => self.fold_runs(Function::Max, runs, column, |run| fold(run, run[0].scalar(), V::greater)),
            Function::First => self.fold_runs(Function::First, runs, column, |run| run[0].scalar()),
            Function::Last => self.fold_runs(Function::Last, runs, column, |run| run[run.len() - 1].scalar()),
            function => {
                for (bucket, run) in runs {
                    if self.open.is_none_or(|open| open.bucket != bucket) {
                        self.finish(function, column);
                        self.open = Some(Part { bucket, value: V::ZERO, count: 0.0 });
                    }
                    self.pending.extend(run.iter().map(|sample| sample.scalar::<V>()));
                }
            }
        }
    }

    #[inline(always)]
    fn fold_runs<T: Sample>(
        &mut self,
        function: Function,
        runs: Runs<'_, T>,
        column: &mut Column<V>,
        reduce: impl Fn(&[T]) -> V,
    ) {
        let mut open = self.open;
        for (bucket, run) in runs {
            open = Some(Part { bucket, value: reduce(run), count: run.len() as f64 }.after(open, function, column));
        }
        self.open = open;
    }

    #[inline]
    pub(super) fn push_summary(&mut self, buckets: &Buckets, summary: &Summary, column: &mut Column<V>) {
        if !buckets.formed.contains(summary.first_ms) {
            return;
        }
        let count = summary.count as f64;
        let value = match buckets.function {
            Function::Count => V::from_f64(count),
            Function::Min => summary.min.scalar(),
            Function::Max => summary.max.scalar(),
            Function::First => summary.first.scalar(),
            Function::Last => summary.last.scalar(),
            _ => summary.sum.scalar(),
        };
        let bucket = match self.open {
            Some(open) if summary.first_ms < open.bucket.end_ms => open.bucket,
            open => buckets.grid.bucket(summary.first_ms, open.map(|open| open.bucket.end_ms)),
        };
        self.open = Some(Part { bucket, value, count }.after(self.open, buckets.function, column));
    }

    /// Closes the open bucket.
    pub(super) fn finish(&mut self, function: Function, column: &mut Column<V>) {
        let Some(mut open) = self.open.take() else { return };
        if !self.pending.is_empty() {
            open.value = reduce(function, &mut self.pending);
            self.pending.clear();
        }
        open.close(function, column);
    }
}

impl<V: Scalar> Part<V> {
    /// Joins this to the part before it if they share a bucket, and otherwise closes that one.
    #[inline(always)]
    fn after(self, earlier: Option<Self>, function: Function, column: &mut Column<V>) -> Self {
        let Some(earlier) = earlier else { return self };
        if earlier.bucket.start_ms != self.bucket.start_ms {
            earlier.close(function, column);
            return self;
        }
        let value = match function {
            Function::Min => earlier.value.lesser(self.value),
            Function::Max => earlier.value.greater(self.value),
            Function::First => earlier.value,
            Function::Last => self.value,
            _ => earlier.value + self.value,
        };
        Self { value, count: earlier.count + self.count, ..self }
    }

    #[inline(always)]
    fn close(self, function: Function, column: &mut Column<V>) {
        let is_average = matches!(function, Function::Average);
        column.push(
            self.bucket.start_ms,
            if is_average { V::from_f64(self.value.float() / self.count) } else { self.value },
        );
    }
}

/// Cuts a column into runs that each lie in one bucket.
///
/// On a steady clock each run is in the next bucket and as long as the one before. Checking those guesses costs two
/// comparisons for each bucket, and nothing for each point.
struct Runs<'a, T> {
    grid: &'a Grid,
    times: &'a [i64],
    samples: &'a [T],
    guess_ms: Option<i64>,
    length: usize,
}

impl<'a, T> Iterator for Runs<'a, T> {
    type Item = (Window, &'a [T]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let bucket = self.grid.bucket(*self.times.first()?, self.guess_ms);
        let mut length = self.length.min(self.times.len());
        while self.times[length - 1] >= bucket.end_ms {
            length -= 1;
        }
        while length < self.times.len() && self.times[length] < bucket.end_ms {
            length += 1;
        }
        let (run, rest) = self.samples.split_at(length);
        (self.times, self.samples, self.guess_ms, self.length) =
            (&self.times[length..], rest, Some(bucket.end_ms), length);
        Some((bucket, run))
    }
}

/// The positions in the buckets that are needed, in the two with points before them, and in the one after.
#[inline]
fn worth_reading(times: &[i64], buckets: &Buckets) -> Range<usize> {
    let formed = positions_within(times, buckets.formed);
    let times = &times[formed.clone()];
    let Range { mut start, mut end } = positions_within(times, buckets.needed);
    let bucket_of = |position: usize| positions_within(times, buckets.grid.bucket(times[position], None));
    for _ in 0..2 {
        start = if start > 1 { bucket_of(start - 1).start } else { 0 };
    }
    if end < times.len() {
        end = bucket_of(end).end;
    }
    formed.start + start..formed.start + end
}

/// Sets `filled` to exactly the numbered buckets, with `empty` in those that `sparse` lacks.
pub(super) fn fill<V: Scalar>(grid: &Grid, numbers: Range<i64>, empty: V, sparse: &Column<V>, filled: &mut Column<V>) {
    filled.clear();
    filled.times.extend(numbers.map(|number| grid.start(number)));
    let mut next = filled.times.first().map_or(0, |first| sparse.times.partition_point(|time| time < first));
    filled.values.extend(filled.times.iter().map(|start| {
        let present = sparse.times.get(next) == Some(start);
        next += usize::from(present);
        if present { sparse.values[next - 1] } else { empty }
    }));
}
