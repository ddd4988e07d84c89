//! Aggregators that need only a running value and a count for each time.

use std::ops::Range;

use super::place::{Bridge, Target};
use super::ramps::Ramps;
use crate::aggregator::Function;
use crate::number::Scalar;

/// How a running value takes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Min,
    Max,
}

impl Operation {
    pub(super) fn of(function: Function) -> Option<Self> {
        match function {
            Function::Sum | Function::Average | Function::Count => Some(Self::Add),
            Function::Min => Some(Self::Min),
            Function::Max => Some(Self::Max),
            _ => None,
        }
    }

    /// Folds each value into the running one beside it, passing over NaN.
    #[inline]
    pub(super) fn apply<V: Scalar>(self, running: &mut [V], values: &[V]) {
        self.apply_to_pairs(running.iter_mut().zip(values.iter().copied()));
    }

    #[inline(always)]
    fn apply_to_pairs<'a, V: Scalar>(self, pairs: impl Iterator<Item = (&'a mut V, V)>) {
        match self {
            Self::Add => pairs.for_each(|(sum, value)| *sum = *sum + if value.is_nan() { V::ZERO } else { value }),
            Self::Min => pairs.for_each(|(least, value)| *least = least.lesser(value)),
            Self::Max => pairs.for_each(|(most, value)| *most = most.greater(value)),
        }
    }
}

/// The running state of a group at each position.
pub(super) struct Fold<V> {
    operation: Operation,
    values: Vec<V>,
    /// How many series have had a value other than NaN.
    counts: Vec<f64>,
    /// Whether some series has a point here, and not just a stand-in.
    pub has_point: Vec<bool>,
    /// How many series the one being placed stands for.
    pub weight: f64,
    /// If present, takes the gaps, each at a constant cost.
    pub ramps: Option<Ramps>,
}

impl<V: Scalar> Fold<V> {
    pub(super) const BYTES_PER_POSITION: usize = size_of::<V>() + size_of::<f64>() + size_of::<bool>();

    pub(super) fn new(operation: Operation, length: usize) -> Self {
        let start = match operation {
            Operation::Add => V::ZERO,
            Operation::Min => V::from_f64(f64::INFINITY),
            Operation::Max => V::from_f64(f64::NEG_INFINITY),
        };
        let (values, counts, has_point) = (vec![start; length], vec![0.0; length], vec![false; length]);
        Self { operation, values, counts, has_point, weight: 1.0, ramps: None }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        self.operation.apply(&mut self.values, &other.values);
        Operation::Add.apply(&mut self.counts, &other.counts);
        self.has_point.iter_mut().zip(&other.has_point).for_each(|(ours, theirs)| *ours |= theirs);
    }

    /// The result at each of `times`.
    pub(super) fn finish(mut self, function: Function, times: &[i64]) -> Vec<V> {
        if let Some(ramps) = self.ramps {
            let (sums, counts) = ramps.finish(times);
            self.values.iter_mut().zip(sums).for_each(|(value, sum)| *value = *value + V::from_f64(sum));
            Operation::Add.apply(&mut self.counts, &counts);
        }
        for (value, count) in self.values.iter_mut().zip(self.counts) {
            match function {
                Function::Count => *value = V::from_f64(count),
                _ if count == 0.0 => *value = V::from_f64(f64::NAN),
                Function::Average => *value = V::from_f64(value.float() / count),
                _ => {}
            }
        }
        self.values
    }

    /// Folds in a value for each of some positions.
    #[inline(always)]
    fn take(&mut self, positions: Range<usize>, values: impl Iterator<Item = V>) {
        let running = self.values[positions.clone()].iter_mut().zip(&mut self.counts[positions]).zip(values);
        let weight = self.weight;
        let counted = running.map(|((running, count), value)| {
            *count += if value.is_nan() { 0.0 } else { weight };
            (running, value)
        });
        self.operation.apply_to_pairs(counted);
    }
}

impl<V: Scalar> Target<V> for Fold<V> {
    #[inline]
    fn points(&mut self, position: usize, values: &[V]) {
        self.take(position..position + values.len(), values.iter().copied());
        self.has_point[position..position + values.len()].fill(true);
    }

    #[inline(always)]
    fn point(&mut self, position: usize, value: V) {
        self.operation.apply_to_pairs(std::iter::once((&mut self.values[position], value)));
        self.counts[position] += if value.is_nan() { 0.0 } else { self.weight };
        self.has_point[position] = true;
    }

    #[inline(always)]
    fn gap(&mut self, positions: Range<usize>, times: &[i64], bridge: &Bridge<V>) {
        match &mut self.ramps {
            Some(ramps) if positions.len() > 1 => ramps.add(positions, times, bridge, self.weight),
            _ => self.take(positions.clone(), times[positions].iter().map(|&time| bridge.at(time))),
        }
    }
}
