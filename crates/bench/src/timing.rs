//! Times work.

use std::time::{Duration, Instant};

use anyhow::Result;

pub const MIN_RUNS: usize = 3;

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

pub fn once<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed())
}

/// The median of as many runs as fit the budget, and of three at least.
pub fn repeated<T>(budget: Duration, work: impl FnMut() -> Result<T>) -> Result<Duration> {
    paced(budget, Duration::ZERO, work)
}

/// The same, with a pause before each run.
pub fn paced<T>(budget: Duration, pause: Duration, mut work: impl FnMut() -> Result<T>) -> Result<Duration> {
    let (mut times, started) = (Vec::new(), Instant::now());
    while times.len() < MIN_RUNS || started.elapsed() < budget {
        std::thread::sleep(pause);
        times.push(once(&mut work)?);
    }
    Ok(median(times))
}
