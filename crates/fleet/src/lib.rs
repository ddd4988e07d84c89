//! The metrics of an imaginary fleet of hosts: gauges with decimals, counters and constants, on jittered clocks.
//! The same [`Fleet`] always gives the same points.
//!
//! ```
//! use tidemark_fleet::Fleet;
//!
//! let mut collectors = Fleet { hosts: 2, ..Fleet::default() }.start();
//! let mut lines = Vec::new();
//! collectors.step(|sample| sample.write_put_line(&mut lines));
//! assert!(lines.starts_with(b"put sys.cpu.user "));
//! ```

mod collectors;
mod host;
mod metric;

pub use collectors::{Collectors, Sample};
pub use host::Host;
pub use metric::{COUNTER, GAUGE, METRICS_PER_HOST};

/// What a fleet looks like. It has [`METRICS_PER_HOST`] series for each host.
#[derive(Clone, Debug)]
pub struct Fleet {
    /// Decides every random choice.
    pub seed: u64,
    /// How many hosts report at any one time.
    pub hosts: usize,
    /// When the first interval begins, in seconds since 1970.
    pub start_secs: u32,
    /// The time between a host's reports.
    pub interval_secs: u32,
    /// Series come in a new order in every interval, instead of host by host.
    pub shuffled: bool,
    /// Times are in milliseconds.
    pub millis: bool,
    /// Gauges use all 53 bits, instead of a few decimals.
    pub full_precision: bool,
    /// A series skips about half of its reports.
    pub sparse: bool,
    /// A host is replaced by one with a new name after about a hundred reports.
    pub churn: bool,
    /// About one report in fifty arrives after some that follow it.
    pub late: bool,
    /// How many characters to add to each metric and host name.
    pub name_padding: usize,
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            seed: 1,
            hosts: 1000,
            start_secs: 1_767_225_600,
            interval_secs: 10,
            shuffled: false,
            millis: false,
            full_precision: false,
            sparse: false,
            churn: false,
            late: false,
            name_padding: 0,
        }
    }
}

impl Fleet {
    /// Starts the fleet's collectors.
    pub fn start(self) -> Collectors {
        Collectors::new(self)
    }

    /// A metric's or host's name as this fleet sends it.
    pub fn padded(&self, name: &str) -> String {
        name.chars().chain(".internal.example.net".chars().cycle().take(self.name_padding)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, HashSet};

    use super::*;

    fn lines(fleet: Fleet, steps: usize) -> Vec<String> {
        let mut collectors = fleet.start();
        let mut text = Vec::new();
        (0..steps).for_each(|_| collectors.step(|sample| sample.write_put_line(&mut text)));
        String::from_utf8(text).unwrap().lines().map(String::from).collect()
    }

    fn times_by_series(fleet: Fleet) -> HashMap<String, Vec<i64>> {
        let mut times = HashMap::<_, Vec<_>>::new();
        for line in lines(fleet, 200) {
            let words: Vec<_> = line.splitn(5, ' ').collect();
            times.entry(format!("{} {}", words[1], words[4])).or_default().push(words[2].parse().unwrap());
        }
        times
    }

    fn small() -> Fleet {
        Fleet { hosts: 5, ..Fleet::default() }
    }

    #[test]
    fn the_seed_decides_the_points() {
        assert_eq!(lines(small(), 5), lines(small(), 5));
        assert_ne!(lines(small(), 5), lines(Fleet { seed: 2, ..small() }, 5));
    }

    #[test]
    fn by_default_every_series_reports_once_an_interval_in_order() {
        let times = times_by_series(small());
        assert_eq!(times.len(), 5 * METRICS_PER_HOST);
        assert!(times.values().all(|times| times.len() == 200 && times.is_sorted()));
    }

    #[test]
    fn an_unruly_fleet_churns_skips_and_is_late_but_never_repeats_a_time() {
        let times = times_by_series(Fleet { shuffled: true, sparse: true, churn: true, late: true, ..small() });
        assert!(times.len() > 5 * METRICS_PER_HOST);
        assert!(times.values().map(Vec::len).sum::<usize>() < 150 * 5 * METRICS_PER_HOST);
        assert!(times.values().any(|times| !times.is_sorted()));
        assert!(times.values().all(|times| times.iter().collect::<HashSet<_>>().len() == times.len()));
    }
}
