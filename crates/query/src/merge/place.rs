//! Lays one series along the times of a result.

use std::ops::Range;

use tidemark_model::Window;

use super::axis::{Axis, positions_within};
use crate::aggregator::StandIn;
use crate::number::Scalar;

/// Takes what one series has, or supplies, at the positions of a tile.
pub(super) trait Target<V: Scalar> {
    /// Takes points of the series at consecutive positions.
    fn points(&mut self, position: usize, values: &[V]);

    /// Takes a value that the series supplies where it has no point.
    fn stand_in(&mut self, position: usize, value: V);

    /// Takes what the series supplies between two of its points. `times` are those of the whole tile.
    #[inline]
    fn gap(&mut self, positions: Range<usize>, times: &[i64], bridge: &Bridge<V>) {
        positions.for_each(|position| self.stand_in(position, bridge.at(times[position])));
    }
}

/// What a series supplies between two of its points.
pub(super) struct Bridge<V> {
    pub from_ms: i64,
    pub from: V,
    /// How much it changes until the next point, and in how many milliseconds, unless it holds its value.
    pub ramp: Option<(f64, f64)>,
}

impl<V: Scalar> Bridge<V> {
    #[inline]
    pub(super) fn at(&self, time: i64) -> V {
        match self.ramp {
            None => self.from,
            Some((rise, run_ms)) => V::from_f64(self.from.float() + (time - self.from_ms) as f64 * rise / run_ms),
        }
    }
}

/// Gives the target a series' values at each position of a tile that lies between the series' first and last points.
/// Each of its times within the tile must be on the axis.
pub(super) fn place<V: Scalar>(
    (times, values): (&[i64], &[V]),
    stand_in: StandIn,
    (axis, tile): (&Axis, Range<usize>),
    target: &mut impl Target<V>,
) {
    let tile_times = &axis.times[tile.clone()];
    let (Some(&first_ms), Some(&last_ms)) = (tile_times.first(), tile_times.last()) else { return };
    let inside = positions_within(times, Window::new(first_ms, last_ms + 1));
    let position = |point: usize| axis.position(times[point]) - tile.start;
    let bridge_to = |point: usize, positions: Range<usize>, target: &mut _| {
        if stand_in != StandIn::Nothing && !positions.is_empty() && 0 < point && point < times.len() {
            let (from_ms, from) = (times[point - 1], values[point - 1]);
            let rise = values[point].float() - from.float();
            let ramp = (stand_in == StandIn::Linear).then_some((rise, (times[point] - from_ms) as f64));
            Target::gap(target, positions, tile_times, &Bridge { from_ms, from, ramp });
        }
    };

    let mut covered = 0;
    if !inside.is_empty() {
        let (first, last) = (position(inside.start), position(inside.end - 1));
        if last - first + 1 == inside.len() {
            bridge_to(inside.start, 0..first, target);
            target.points(first, &values[inside.clone()]);
        } else {
            for point in inside.clone() {
                let at = position(point);
                bridge_to(point, covered..at, target);
                target.points(at, &values[point..=point]);
                covered = at + 1;
            }
        }
        covered = last + 1;
    }
    bridge_to(inside.end, covered..tile_times.len(), target);
}
