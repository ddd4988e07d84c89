//! Finds out where a metric's rows of one hour can be cut into equal parts, so that several scans share a short read.
//!
//! A scan keeps one of a server's cores busy, and HBase cannot say where the middle of a range is. So a read of a whole
//! metric notes which series it saw, for the benefit of later ones. Any cut is right, however old; it may be uneven.

use std::sync::Arc;

use quick_cache::sync::Cache;
use tidemark_model::Uid;

use crate::space::SpaceId;

const MAX_PARTS: usize = 4;
/// A scan of fewer rows is over before a second one has begun.
const MIN_SERIES_IN_PART: usize = 64;
const MAX_SAMPLES: usize = 256;
const MAX_METRICS_KEPT: usize = 10_000;

/// Tag bytes, in ascending order.
pub(super) type Cuts = Arc<[Vec<u8>]>;

pub(crate) struct KnownCuts(Cache<(SpaceId, Uid), Cuts>);

impl Default for KnownCuts {
    fn default() -> Self {
        Self(Cache::new(MAX_METRICS_KEPT))
    }
}

impl KnownCuts {
    pub(super) fn of(&self, space: SpaceId, metric: Uid) -> Cuts {
        self.0.get(&(space, metric)).unwrap_or_default()
    }

    pub(super) fn learn(&self, space: SpaceId, metric: Uid, Sample { mut tags, rows, hours, .. }: Sample) {
        let Some(series) = rows.checked_div(hours) else { return };
        tags.sort_unstable();
        let parts = (series / MIN_SERIES_IN_PART).min(MAX_PARTS);
        let mut cuts: Vec<_> = (1..parts).map(|part| tags[tags.len() * part / parts].clone()).collect();
        cuts.dedup();
        // A filter on a rare tag sees few series, which says nothing of the rest.
        if !cuts.is_empty() {
            self.0.insert((space, metric), cuts.into());
        }
    }
}

/// The tag bytes of evenly spaced rows of one read.
#[derive(Default)]
pub(super) struct Sample {
    tags: Vec<Vec<u8>>,
    /// One row in two to the power of this is kept.
    sparseness: u32,
    rows: usize,
    hours: usize,
    base_secs: Option<u32>,
}

impl Sample {
    pub(super) fn add(&mut self, base_secs: u32, tag_bytes: &[u8]) {
        self.hours += usize::from(self.base_secs.replace(base_secs) != Some(base_secs));
        if self.rows.is_multiple_of(1 << self.sparseness) {
            self.tags.push(tag_bytes.to_vec());
        }
        self.rows += 1;
        if self.tags.len() == MAX_SAMPLES {
            self.tags = self.tags.drain(..).step_by(2).collect();
            self.sparseness += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cuts(series: u16, hours: u32) -> Vec<u16> {
        let (known, mut sample) = (KnownCuts::default(), Sample::default());
        (0..hours).for_each(|hour| (0..series).for_each(|series| sample.add(hour * 3600, &series.to_be_bytes())));
        known.learn(0, Uid(1), sample);
        known.of(0, Uid(1)).iter().map(|cut| u16::from_be_bytes([cut[0], cut[1]])).collect()
    }

    #[test]
    fn many_series_are_cut_evenly_and_few_are_left_whole() {
        assert!([cuts(0, 1), cuts(100, 1), cuts(100, 50)].iter().all(Vec::is_empty));
        for hours in [1, 7] {
            let cuts = cuts(10_000, hours);
            assert_eq!(cuts.len(), 3);
            assert!(cuts.iter().zip([2500, 5000, 7500]).all(|(cut, even)| cut.abs_diff(even) < 200), "{cuts:?}");
        }
    }
}
