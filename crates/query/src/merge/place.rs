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

    /// Takes one point.
    fn point(&mut self, position: usize, value: V);

    /// Takes what the series supplies between two of its points. `times` are those of the whole tile.
    fn gap(&mut self, positions: Range<usize>, times: &[i64], bridge: &Bridge<V>);
}

/// What a series supplies between two of its points.
pub(super) struct Bridge<V> {
    pub from_ms: i64,
    pub from: V,
    /// How much it changes until the next point, and in how many milliseconds, unless it holds its value.
    pub ramp: Option<(f64, f64)>,
}

impl<V: Scalar> Bridge<V> {
    /// The stand-in between a series' point and the one before it, if there are both and the aggregator wants one.
    #[inline(always)]
    fn before(point: usize, (times, values): (&[i64], &[V]), stand_in: StandIn) -> Option<Self> {
        if stand_in == StandIn::Nothing || point == 0 || point >= times.len() {
            return None;
        }
        let (from_ms, from) = (times[point - 1], values[point - 1]);
        let ramp = (values[point].float() - from.float(), (times[point] - from_ms) as f64);
        Some(Self { from_ms, from, ramp: (stand_in == StandIn::Linear).then_some(ramp) })
    }

    #[inline(always)]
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

    // One turn for each stretch of points at consecutive positions, and a last one for the gap after them.
    let is_one_stretch = inside.len() > 1 && position(inside.end - 1) - position(inside.start) + 1 == inside.len();
    let (mut point, mut covered) = (inside.start, 0);
    loop {
        let at = if point < inside.end { position(point) } else { tile_times.len() };
        if covered < at
            && let Some(bridge) = Bridge::before(point, (times, values), stand_in)
        {
            target.gap(covered..at, tile_times, &bridge);
        }
        if point == inside.end {
            return;
        } else if is_one_stretch {
            target.points(at, &values[inside.clone()]);
            (point, covered) = (inside.end, at + inside.len());
        } else {
            target.point(at, values[point]);
            (point, covered) = (point + 1, at + 1);
        }
    }
}
