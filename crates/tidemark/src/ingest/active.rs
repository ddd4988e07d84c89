//! Counts the series that are being written to, for `tsd.limits.active_series`.

use hashbrown::HashSet;

/// The series seen in this period and the one before, each by 32 bits of a hash of its names. At ten million series,
/// one in 400 shares its hash with another and is not counted.
#[derive(Default)]
pub(super) struct ActiveSeries {
    current: HashSet<u32>,
    /// Those of the last period that have not been seen in this one.
    previous: HashSet<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    AlreadyActive,
    Added,
    NoRoom,
}

impl ActiveSeries {
    /// A `limit` of 0 is none.
    pub fn admit(&mut self, series: u32, limit: usize) -> Admission {
        if self.previous.remove(&series) || self.current.contains(&series) {
            self.current.insert(series);
            Admission::AlreadyActive
        } else if limit != 0 && self.len() >= limit {
            Admission::NoRoom
        } else {
            self.current.insert(series);
            Admission::Added
        }
    }

    /// Frees the place of a series that was added and then refused for another reason.
    pub fn withdraw(&mut self, series: u32) {
        self.current.remove(&series);
    }

    /// Forgets the series that were silent for the whole of the period that is ending.
    pub fn begin_period(&mut self) {
        self.previous = std::mem::take(&mut self.current);
    }

    pub fn len(&self) -> usize {
        self.current.len() + self.previous.len()
    }
}

#[cfg(test)]
mod tests {
    use super::Admission::{Added, AlreadyActive, NoRoom};
    use super::*;

    #[test]
    fn a_series_keeps_its_place_until_it_is_silent_for_a_whole_period() {
        let mut active = ActiveSeries::default();
        assert_eq!([1, 2, 3, 1].map(|series| active.admit(series, 2)), [Added, Added, NoRoom, AlreadyActive]);
        active.begin_period();
        assert_eq!([3, 1].map(|series| active.admit(series, 2)), [NoRoom, AlreadyActive]);
        active.begin_period();
        assert_eq!([3, 2, 1].map(|series| active.admit(series, 2)), [Added, NoRoom, AlreadyActive]);
    }
}
