//! The library for programs without an async runtime. Its calls must not be made from within one.

use tidemark_model::{Error, Result, Value};
use tokio::runtime::Runtime;

use crate::{Answer, OpenError, Outcome, Query, Settings};

/// An open database, with a runtime of its own. It may be shared between threads.
pub struct Database {
    inner: crate::Database,
    runtime: Runtime,
}

/// A stream of writes. See [`crate::Ingest`].
pub struct Ingest<'a> {
    inner: crate::Ingest,
    runtime: &'a Runtime,
}

impl Database {
    /// Opens the store that the settings name.
    pub fn open(settings: Settings) -> Result<Self, OpenError> {
        let runtime = tokio::runtime::Builder::new_multi_thread().thread_name("tidemark").enable_all().build();
        let runtime = runtime.map_err(|error| Error::Unavailable(format!("Cannot start threads: {error}")))?;
        Ok(Self { inner: runtime.block_on(crate::Database::open(settings))?, runtime })
    }

    /// Stores one point, and waits until it is durable. For many points, [`Self::ingest`] is far faster.
    pub fn put(&self, metric: &str, timestamp: i64, value: impl Into<Value>, tags: &[(&str, &str)]) -> Result<()> {
        self.run(|db| db.put(metric, timestamp, value, tags))
    }

    /// Starts a stream of writes.
    pub fn ingest(&self) -> Ingest<'_> {
        Ingest { inner: self.inner.ingest(), runtime: &self.runtime }
    }

    /// Answers a query.
    pub fn query(&self, query: &Query) -> Result<Answer> {
        self.run(|db| db.query(query))
    }

    /// Waits for any call of the async [`crate::Database`], such as those of its catalog.
    pub fn run<'a, F: Future>(&'a self, call: impl FnOnce(&'a crate::Database) -> F) -> F::Output {
        self.runtime.block_on(call(&self.inner))
    }

    /// Makes every write durable and lets go of the store.
    pub fn close(self) -> Result<()> {
        self.run(crate::Database::close)
    }
}

impl Ingest<'_> {
    /// Adds a point, timed in seconds or milliseconds. Its position is the number of earlier calls.
    pub fn put(&mut self, metric: &str, timestamp: i64, value: impl Into<Value>, tags: &[(&str, &str)]) {
        self.inner.put(metric, timestamp, value, tags);
    }

    /// Adds whole lines of `metric time value key=value...`, numbered from `first_line`, and counts them.
    pub fn import_lines(&mut self, text: &[u8], first_line: usize) -> usize {
        self.inner.import_lines(text, first_line)
    }

    /// Hands the points to the store, and reports those that were refused.
    pub fn flush(&mut self) -> Result<Outcome> {
        self.runtime.block_on(self.inner.flush())
    }

    /// Waits until all that was flushed is durable and visible to queries.
    pub fn commit(&mut self) -> Result<()> {
        self.runtime.block_on(self.inner.commit())
    }
}
