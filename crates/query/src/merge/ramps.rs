//! Sums of many interpolated series, in time that grows with their points and not with series × times.
//!
//! Between two of its points a series is a straight line, and a sum of lines is a line. The usual way to use that is
//! a running sum that adds each line where it starts and subtracts it where it ends, but then one huge value leaves
//! its rounding error in every later result. This way never subtracts.
//!
//! A range of positions crosses exactly one *pivot*: the position in it with the most trailing zero bits. So it is
//! the end of the aligned block before that pivot and the start of the block after it. The line is recorded at both
//! ends of its range, in the table for that size of block. Running sums towards each pivot, from both sides, then
//! give every position the lines that cover it.

use std::ops::Range;

use super::place::Bridge;
use crate::number::Scalar;

/// A value at a pivot, and its change per millisecond.
#[derive(Clone, Copy, Default)]
struct Line {
    value: f64,
    slope: f64,
}

impl Line {
    #[inline]
    fn add(&mut self, other: Self) {
        self.value += other.value;
        self.slope += other.slope;
    }
}

pub(super) struct Ramps {
    /// The table for blocks of `1 << level` positions, which is empty until it is needed.
    levels: Vec<Vec<Line>>,
    /// How the number of series changes at each position. Whole numbers are safe to subtract.
    count_changes: Vec<f64>,
}

impl Ramps {
    pub(super) fn new(length: usize) -> Self {
        Self { levels: vec![Vec::new(); length.ilog2() as usize + 1], count_changes: vec![0.0; length + 1] }
    }

    /// Adds a line over two or more positions.
    #[inline(always)]
    pub(super) fn add<V: Scalar>(&mut self, positions: Range<usize>, times: &[i64], bridge: &Bridge<V>, weight: f64) {
        let (first, last) = (positions.start, positions.end - 1);
        let level = (first ^ last).ilog2();
        let slope = bridge.ramp.map_or(0.0, |(rise, run_ms)| rise / run_ms);
        let value = bridge.from.float() + slope * (times[last >> level << level] - bridge.from_ms) as f64;
        if value.is_nan() {
            return;
        }
        let table = &mut self.levels[level as usize];
        if table.is_empty() {
            table.resize(times.len(), Line::default());
        }
        table[first].add(Line { value, slope });
        table[last].add(Line { value, slope });
        self.count_changes[first] += weight;
        self.count_changes[last + 1] -= weight;
    }

    /// The sum of the lines at each position, and how many series they stand for.
    pub(super) fn finish(mut self, times: &[i64]) -> (Vec<f64>, Vec<f64>) {
        let mut sums = vec![0.0; times.len()];
        for (level, table) in self.levels.iter().enumerate() {
            let block = 1 << level;
            for pivot in (block..table.len()).step_by(2 * block) {
                let mut sweep = |mut line: Line, position: usize| {
                    line.add(table[position]);
                    sums[position] += line.value + line.slope * (times[position] - times[pivot]) as f64;
                    line
                };
                (pivot - block..pivot).fold(Line::default(), &mut sweep);
                (pivot..table.len().min(pivot + block)).rev().fold(Line::default(), &mut sweep);
            }
        }
        for position in 1..times.len() {
            self.count_changes[position] += self.count_changes[position - 1];
        }
        (sums, self.count_changes)
    }
}
