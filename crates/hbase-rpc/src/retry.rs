//! Jittered back-off up to a deadline.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use crate::failure::{Attempt, Failure, Reaction};
use crate::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// How long to pause after a failure that followed so many others.
pub(crate) fn pause(reaction: Reaction, earlier_failures: u32) -> Duration {
    let backoff =
        (FIRST_PAUSE * (1 << earlier_failures.min(10))).min(LONGEST_PAUSE).mul_f64(0.5 + fastrand::f64() / 2.0);
    match reaction {
        Reaction::Resend | Reaction::Shrink if earlier_failures == 0 => Duration::ZERO,
        Reaction::Wait(least) => least.max(backoff),
        _ => backoff,
    }
}

/// The attempts of one operation.
pub(crate) struct Retry {
    deadline: Instant,
    timeout: Duration,
    failures: u32,
    last_cause: Option<String>,
}

impl Retry {
    pub fn new(timeout: Duration) -> Self {
        Self { deadline: Instant::now() + timeout, timeout, failures: 0, last_cause: None }
    }

    /// Repeats an attempt until it succeeds, fails for good, or runs out of time.
    pub async fn run<T, F: Future<Output = Attempt<T>>>(mut self, mut attempt: impl FnMut() -> F) -> Result<T> {
        loop {
            match self.limit(attempt()).await? {
                Ok(value) => return Ok(value),
                Err(failure) if failure.reaction == Reaction::Shrink => return Err(failure.error),
                Err(failure) => self.pause_after(failure).await?,
            }
        }
    }

    /// Stops the work at the deadline.
    pub async fn limit<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        timeout_at(self.deadline, work).await.map_err(|_| self.expired())
    }

    /// Returns when it is time for the next attempt, or with an error if there is to be none.
    pub async fn pause_after(&mut self, failure: Failure) -> Result<()> {
        if failure.reaction == Reaction::Fail {
            return Err(failure.error);
        }
        tracing::debug!(cause = failure.cause(), "retrying a call to HBase");
        self.last_cause = Some(failure.cause());
        let next = Instant::now() + pause(failure.reaction, self.failures);
        if next >= self.deadline {
            return Err(self.expired());
        }
        self.failures += 1;
        sleep_until(next).await;
        Ok(())
    }

    /// Starts the back-off afresh, because part of the work has been done.
    pub fn note_progress(&mut self) {
        self.failures = 0;
    }

    fn expired(&self) -> Error {
        gave_up(self.timeout, self.last_cause.as_deref())
    }
}

pub(crate) fn gave_up(timeout: Duration, cause: Option<&str>) -> Error {
    Error::Unavailable(format!("{} (gave up after {timeout:?})", cause.unwrap_or("no answer")))
}
