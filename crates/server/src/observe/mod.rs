//! What the daemon can tell of itself: counters, refused points, queries and the log.

pub mod logging;
mod queries;
pub mod rates;
mod refusals;
pub mod statistics;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
pub use queries::Queries;
pub use refusals::Refusals;

/// The last `N` of something.
pub struct Recent<T, const N: usize>(Mutex<VecDeque<T>>);

impl<T: Clone, const N: usize> Recent<T, N> {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    pub fn push(&self, item: T) {
        let mut items = self.0.lock();
        items.truncate(N - 1);
        items.push_front(item);
    }

    pub fn newest_first(&self) -> Vec<T> {
        self.0.lock().iter().cloned().collect()
    }
}

impl<T: Clone, const N: usize> Default for Recent<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

/// Keeps a flood of like messages out of the log.
#[derive(Default)]
pub struct Throttle(Mutex<Window>);

#[derive(Default)]
struct Window {
    began: Option<Instant>,
    logged: usize,
    skipped: usize,
}

impl Throttle {
    const WINDOW: Duration = Duration::from_secs(10);
    const MESSAGES_PER_WINDOW: usize = 10;

    /// Whether to log one message for `events` events, and if so how many have gone unlogged since the last.
    pub fn admit(&self, events: usize) -> Option<usize> {
        let mut window = self.0.lock();
        if window.began.is_none_or(|began| began.elapsed() >= Self::WINDOW) {
            (window.began, window.logged) = (Some(Instant::now()), 0);
        }
        window.skipped += events;
        window.logged += 1;
        (window.logged <= Self::MESSAGES_PER_WINDOW).then(|| std::mem::take(&mut window.skipped) - 1)
    }
}

pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
