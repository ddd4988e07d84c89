use fastrand::Rng;

use crate::Fleet;

const SERVICES: [&str; 8] = ["web", "api", "db", "cache", "queue", "search", "batch", "edge"];
const DATA_CENTRES: [&str; 5] = ["ams", "fra", "iad", "sfo", "sin"];
const HOSTS_PER_RACK: usize = 20;

/// One machine of the fleet.
#[derive(Clone, Debug)]
pub struct Host {
    tags: [(&'static str, String); 5],
    /// The tags as they end a `put` line.
    pub(crate) line_end: String,
    /// How far into each interval its collector wakes.
    pub(crate) phase_ms: i64,
}

impl Host {
    pub(crate) fn new(number: usize, fleet: &Fleet, rng: &mut Rng) -> Self {
        let service = SERVICES[number % SERVICES.len()];
        let rack = number / HOSTS_PER_RACK;
        let tags = [
            ("host", fleet.padded(&format!("{service}-{number:06}"))),
            ("dc", DATA_CENTRES[number % DATA_CENTRES.len()].to_owned()),
            ("rack", format!("r{rack:02}")),
            ("service", service.to_owned()),
            ("env", if rng.u8(..10) == 0 { "staging" } else { "prod" }.to_owned()),
        ];
        let line_end = tags.iter().map(|(key, value)| format!(" {key}={value}")).collect::<String>() + "\n";
        // Jitter takes up the rest of the interval, so that no report spills into the next one.
        let phase_ms = rng.i64(0..=i64::from(fleet.interval_secs.min(60)) * 900);
        Self { tags, line_end, phase_ms }
    }

    /// The keys and values of the tags on each of its series.
    pub fn tags(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.tags.iter().map(|(key, value)| (*key, value.as_str()))
    }
}
