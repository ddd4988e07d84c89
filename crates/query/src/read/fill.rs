//! A fill makes points from nothing, so one that cannot fit is refused before it has taken the memory.

use tidemark_model::{Result, SeriesRef, out_of_the_way};

use super::Reading;
use crate::group::Groups;
use crate::merge::{self, Gathered};

/// Fails only if a query that found data in all of these series would run out of memory.
pub(super) fn check_room<'a>(
    Reading { plan, run, .. }: &Reading,
    series: impl Iterator<Item = SeriesRef<'a>>,
) -> Result<()> {
    let bytes_each = plan.least_filled_points() * size_of::<f64>();
    let has_room_for = |kept: usize| run.check_room(kept.saturating_mul(bytes_each));
    if has_room_for(series.size_hint().1.unwrap_or(usize::MAX)).is_ok() {
        return Ok(());
    }
    let count = || if merge::folds(plan) { Groups::<Gathered<f64>>::count(plan, series) } else { series.count() };
    has_room_for(out_of_the_way(count))
}
