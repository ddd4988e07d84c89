//! Aggregators that need all of a time's values at once.

use super::place::Target;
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

    pub(super) fn finish(mut self, function: Function) -> Vec<V> {
        let rows = self.ends.iter().enumerate();
        rows.map(|(row, &end)| reduce(function, &mut self.values[row * self.stride..end])).collect()
    }
}

impl<V: Scalar> Target<V> for Matrix<V> {
    #[inline]
    fn points(&mut self, position: usize, values: &[V]) {
        for (end, &value) in self.ends[position..].iter_mut().zip(values) {
            self.values[*end] = value;
            *end += 1;
        }
    }

    #[inline]
    fn stand_in(&mut self, position: usize, value: V) {
        self.points(position, &[value]);
    }
}
