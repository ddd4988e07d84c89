//! Aggregators that need all of a time's values at once.

use std::ops::Range;

use super::place::{Bridge, Target};
use crate::aggregator::Function;
use crate::number::Scalar;
use crate::reduce::reduce;

/// For each position of a tile, the values of the series placed so far.
pub(super) struct Matrix<V> {
    values: Vec<V>,
    /// Where the next value of each position goes.
    ends: Vec<usize>,
    stride: usize,
}

impl<V: Scalar> Matrix<V> {
    pub(super) fn new(positions: usize, series: usize) -> Self {
        // An odd number of cache lines keeps the rows, which are written in turn, from evicting one another.
        let stride = (series.div_ceil(8) | 1) * 8;
        Self {
            values: vec![V::ZERO; positions * stride],
            ends: (0..positions).map(|row| row * stride).collect(),
            stride,
        }
    }

    #[inline(always)]
    fn take(&mut self, position: usize, values: impl Iterator<Item = V>) {
        let cells = &mut self.values[..];
        for (end, value) in self.ends[position..].iter_mut().zip(values) {
            cells[*end] = value;
            *end += 1;
        }
    }

    pub(super) fn finish(mut self, function: Function) -> Vec<V> {
        let rows = self.ends.iter().enumerate();
        rows.map(|(row, &end)| reduce(function, &mut self.values[row * self.stride..end])).collect()
    }
}

impl<V: Scalar> Target<V> for Matrix<V> {
    #[inline]
    fn points(&mut self, position: usize, values: &[V]) {
        self.take(position, values.iter().copied());
    }

    #[inline(always)]
    fn point(&mut self, position: usize, value: V) {
        self.take(position, std::iter::once(value));
    }

    #[inline(always)]
    fn gap(&mut self, positions: Range<usize>, times: &[i64], bridge: &Bridge<V>) {
        self.take(positions.start, times[positions].iter().map(|&time| bridge.at(time)));
    }
}
