use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tidemark_model::{Error, Result};

/// Whether a query may go on. The first reason to stop it is kept.
#[derive(Debug, Default)]
pub(crate) struct Fate {
    failure: OnceLock<Error>,
    /// When the query began, and how long it may take.
    time_limit: Option<(Instant, Duration)>,
}

impl Fate {
    pub(crate) fn new(timeout: Option<Duration>) -> Self {
        Self { failure: OnceLock::new(), time_limit: timeout.map(|timeout| (Instant::now(), timeout)) }
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    pub(crate) fn fail(&self, error: Error) {
        self.failure.get_or_init(|| error);
    }

    /// Looks at the clock. That is for work that a store does on the query's own thread, where no timer can end it.
    pub(crate) fn mind_the_time(&self) {
        if let Some((_, timeout)) = self.time_limit.filter(|(began, timeout)| began.elapsed() > *timeout) {
            self.fail(timed_out(timeout));
        }
    }
}

pub(crate) fn timed_out(timeout: Duration) -> Error {
    Error::Cancelled(format!("The query timed out after {} ms (tsd.query.timeout)", timeout.as_millis()))
}
