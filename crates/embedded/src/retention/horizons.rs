//! What the rules mean for each family at this moment.

use hashbrown::HashMap;
use tidemark_model::{Kind, Name, Result, Uid, UidKind, Window};

use super::{Rounding, applying};
use crate::engine::Engine;
use crate::ids::Family;
use crate::segment::Segment;

#[derive(Clone, Copy, Debug, Default)]
pub struct Horizon {
    pub dropped_before_ms: i64,
    pub rounding: Rounding,
}

#[derive(Default)]
pub struct Horizons {
    /// Each with the time before which it has only summaries. Families that no rule touches are left out.
    families: HashMap<Family, (Horizon, i64)>,
}

impl Horizons {
    pub fn of(&self, family: Family) -> Horizon {
        let (horizon, summarised_before_ms) = self.families.get(&family.part(0)).copied().unwrap_or_default();
        if family == family.part(0) {
            Horizon { dropped_before_ms: horizon.dropped_before_ms.max(summarised_before_ms), ..horizon }
        } else {
            Horizon { rounding: Rounding::default(), ..horizon }
        }
    }

    /// Whether some points may be dropped because summaries stand for them.
    pub fn rests_on_summaries(&self) -> bool {
        self.families.values().any(|&(_, summarised_before_ms)| summarised_before_ms > 0)
    }

    /// Whether a rule has dropped all that a segment holds.
    pub fn has_expired(&self, segment: &Segment) -> bool {
        let dropped_before_ms =
            |family: Family| self.families.get(&family.part(0)).map_or(0, |(horizon, _)| horizon.dropped_before_ms);
        if self.families.is_empty() {
            return false;
        }
        let mut all = true;
        let read = segment.each_holding(|holding| all &= holding.window.end_ms <= dropped_before_ms(holding.family));
        read.is_ok() && all
    }

    /// About what share of a segment a rewrite would drop or round, taking points to be evenly spread in time.
    pub fn due_share(&self, segment: &Segment) -> Result<f64> {
        let (mut due, mut all) = (0.0, f64::MIN_POSITIVE);
        if !self.families.is_empty() {
            let now_ms = crate::now_ms();
            segment.each_holding(|holding| {
                // One point dated far ahead must not hide the rest.
                let past = Window { end_ms: holding.window.end_ms.min(now_ms), ..holding.window };
                let share = |start_ms, end_ms| {
                    let common = past.intersect(Window::new(start_ms, end_ms));
                    (common.end_ms - common.start_ms).max(0) as f64 / (past.end_ms - past.start_ms).max(1) as f64
                };
                let Horizon { dropped_before_ms, rounding } = self.of(holding.family);
                let unrounded_ms = holding.rounded_before_ms.max(dropped_before_ms);
                due += holding.bytes as f64 * (share(0, dropped_before_ms) + share(unrounded_ms, rounding.before_ms));
                all += holding.bytes as f64;
            })?;
        }
        Ok(due / all)
    }
}

impl Engine {
    /// A metric whose name was deleted matches only `*`.
    pub(super) fn metric_name(&self, metric: Uid) -> Result<Name> {
        Ok(self.namer(UidKind::Metric).name(metric)?.cloned().unwrap_or_default())
    }

    /// The times at which a metric's data has not expired.
    pub fn retained(&self, metric: Uid) -> Result<Window> {
        if self.retention.drop.is_empty() {
            return Ok(Window::ALL);
        }
        let (start_ms, ()) = applying(&self.retention.drop, &self.metric_name(metric)?).unwrap_or_default();
        Ok(Window { start_ms, ..Window::ALL })
    }

    pub fn horizons(&self) -> Result<Horizons> {
        let mut horizons = Horizons::default();
        if self.retention.is_empty() && self.closed.read().latest_ms == 0 {
            return Ok(horizons);
        }
        let version = self.version();
        for (family, metric, kind) in version.families()? {
            let rounding = applying(&self.retention.round, &self.metric_name(metric)?).filter(|_| is_aged(kind));
            let horizon = Horizon {
                dropped_before_ms: self.retained(metric)?.start_ms,
                rounding: rounding.map_or_else(Rounding::default, |(before_ms, error)| Rounding::new(before_ms, error)),
            };
            let summarised_before_ms = self.summarised_before_ms(&version, family)?;
            if horizon.dropped_before_ms > 0 || horizon.rounding.before_ms > 0 || summarised_before_ms > 0 {
                horizons.families.insert(family, (horizon, summarised_before_ms));
            }
        }
        Ok(horizons)
    }
}

/// Rollups and histograms are coarse already.
pub(super) fn is_aged(kind: Kind) -> bool {
    matches!(kind, Kind::Number | Kind::PreAggregate)
}
