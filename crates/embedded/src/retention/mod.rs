//! What happens to data as it grows old: nothing, unless a rule says so.

mod forget;
mod horizons;
mod rounding;
mod summaries;
mod summarise;

use std::time::Duration;

pub use forget::Issued;
pub use horizons::Horizons;
pub use rounding::Rounding;
pub use summaries::Aged;
pub use summarise::Closed;
use wildmatch::WildMatch;

/// Rules for old data. In a pattern, `*` stands for any text and `?` for one character. Of the rules of one sort whose
/// patterns match a metric's name, the one added first applies.
///
/// Annotations, names and metadata never expire.
#[derive(Clone, Debug, Default)]
pub struct Retention {
    drop: Vec<Rule<()>>,
    summarise: Vec<Rule<i64>>,
    round: Vec<Rule<f64>>,
}

#[derive(Clone, Debug)]
struct Rule<T> {
    metrics: WildMatch,
    age_ms: i64,
    how: T,
}

impl<T> Rule<T> {
    fn new(pattern: &str, age: Duration, how: T) -> Self {
        Self { metrics: WildMatch::new(pattern), age_ms: age.as_millis().try_into().unwrap_or(i64::MAX), how }
    }
}

/// The time before which a metric's rule applies now, and how.
fn applying<T: Copy>(rules: &[Rule<T>], metric: &str) -> Option<(i64, T)> {
    let rule = rules.iter().find(|rule| rule.metrics.matches(metric))?;
    Some(((crate::now_ms() - rule.age_ms).max(0), rule.how))
}

impl Retention {
    /// Drops points and histograms past an age. Queries stop seeing them at once, and their space is freed in the
    /// background. [`Duration::MAX`] exempts metrics from a later rule.
    #[must_use]
    pub fn drop_after(mut self, pattern: &str, age: Duration) -> Self {
        self.drop.push(Rule::new(pattern, age, ()));
        self
    }

    /// Past an age, keeps only the count, sum, least, greatest, first and last value of each `interval`, which is taken
    /// in whole seconds. Later writes into that time are refused.
    #[must_use]
    pub fn summarise_after(mut self, pattern: &str, age: Duration, interval: Duration) -> Self {
        self.summarise.push(Rule::new(pattern, age, 1000 * interval.as_secs().clamp(1, u32::MAX.into()) as i64));
        self
    }

    /// Past an age, keeps floats to as few significant digits as stay within a relative error, such as 0.001.
    #[must_use]
    pub fn round_after(mut self, pattern: &str, age: Duration, relative_error: f64) -> Self {
        self.round.push(Rule::new(pattern, age, relative_error));
        self
    }

    fn is_empty(&self) -> bool {
        self.drop.is_empty() && self.summarise.is_empty() && self.round.is_empty()
    }
}
