use std::ops::Range;

use tidemark_model::Summary;

use super::Column;
use super::cuts::Cuts;
use crate::aggregator::Function;
use crate::grid::Grid;
use crate::number::{Sample, Scalar};
use crate::plan::Buckets;
use crate::reduce::{fold, reduce, sum};

/// Appends one value for each bucket to a column. The last bucket stays open, since the next piece may add to it.
pub(super) struct Downsampler<V> {
    /// For an average, the points in each bucket. The column holds their sums until the end.
    counts: Vec<f64>,
    /// For a function that needs all of a bucket's points at once, those of the last bucket.
    pending: Vec<V>,
    /// When the last bucket ends.
    end_ms: Option<i64>,
}

impl<V> Default for Downsampler<V> {
    fn default() -> Self {
        Self { counts: Vec::new(), pending: Vec::new(), end_ms: None }
    }
}

impl<V: Scalar> Downsampler<V> {
    pub(super) fn clear(&mut self) {
        self.counts.clear();
        self.pending.clear();
        self.end_ms = None;
    }

    pub(super) fn capacity_bytes(&self) -> usize {
        self.counts.capacity() * size_of::<f64>() + self.pending.capacity() * size_of::<V>()
    }

    pub(super) fn push<T: Sample>(&mut self, buckets: &Buckets, cuts: &Cuts, samples: &[T], column: &mut Column<V>) {
        let Some(&first_start) = cuts.starts.first() else { return };
        self.end_ms = Some(cuts.end_ms);
        let function = buckets.function;
        let runs = cuts.runs().map(|run| &samples[run]);
        if !function.works_on_summaries() {
            for (&start, run) in cuts.starts.iter().zip(runs) {
                if column.times.last() != Some(&start) {
                    self.close(function, column);
                    column.times.push(start);
                }
                self.pending.extend(run.iter().map(|sample| sample.scalar::<V>()));
            }
            return;
        }

        // An open bucket is taken off, and joined to the first of the new ones.
        let open = column.times.pop_if(|start| *start == first_start).and_then(|_| column.values.pop());
        let open_count = open.and_then(|_| self.counts.pop());
        let first = column.values.len();
        let values = &mut column.values;
        match function {
            Function::Count => values.extend(cuts.lengths.iter().map(|&length| V::from_f64(length))),
            Function::Min => values.extend(runs.map(|run| fold(run, run[0].scalar(), V::lesser))),
            Function::Max => values.extend(runs.map(|run| fold(run, run[0].scalar(), V::greater))),
            Function::First => values.extend(runs.map(|run| run[0].scalar::<V>())),
            Function::Last => values.extend(runs.map(|run| run[run.len() - 1].scalar::<V>())),
            _ => values.extend(runs.map(sum::<V, T>)),
        }
        column.times.extend_from_slice(&cuts.starts);
        if function == Function::Average {
            self.counts.extend_from_slice(&cuts.lengths);
            self.counts[first] += open_count.unwrap_or(0.0);
        }
        if let Some(earlier) = open {
            values[first] = join(function, earlier, values[first]);
        }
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
        match column.values.last_mut().filter(|_| self.end_ms.is_some_and(|end_ms| summary.first_ms < end_ms)) {
            Some(open) => {
                *open = join(buckets.function, *open, value);
                self.counts.last_mut().into_iter().for_each(|open_count| *open_count += count);
            }
            None => {
                let bucket = buckets.grid.bucket(summary.first_ms, self.end_ms);
                self.end_ms = Some(bucket.end_ms);
                column.push(bucket.start_ms, value);
                self.counts.extend((buckets.function == Function::Average).then_some(count));
            }
        }
    }

    pub(super) fn finish(&mut self, buckets: &Buckets, column: &mut Column<V>) {
        self.close(buckets.function, column);
        for (value, count) in column.values.iter_mut().zip(&self.counts) {
            *value = V::from_f64(value.float() / count);
        }
    }

    fn close(&mut self, function: Function, column: &mut Column<V>) {
        if !self.pending.is_empty() {
            column.values.push(reduce(function, &mut self.pending));
            self.pending.clear();
        }
    }
}

/// The value of a bucket from those of its earlier and later parts.
#[inline]
fn join<V: Scalar>(function: Function, earlier: V, later: V) -> V {
    match function {
        Function::Min => earlier.lesser(later),
        Function::Max => earlier.greater(later),
        Function::First => earlier,
        Function::Last => later,
        _ => earlier + later,
    }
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
