//! The queries that are running, and the last that finished.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;
use tidemark::Settings;
use tidemark_model::out_of_the_way;
use tokio_util::sync::CancellationToken;

use super::{Recent, Throttle, now_ms};
use crate::access::Caller;
use crate::http::{ApiError, Result, StatusCode};

/// Moving a thread's other tasks elsewhere takes some tens of microseconds, which a query this old does not notice.
const LONG_QUERY: Duration = Duration::from_millis(20);

/// A query as `/api/stats/query` shows it, under OpenTSDB's names.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QueryRecord {
    /// What cancels it.
    pub id: u64,
    /// The start of its target and body.
    pub query: String,
    pub remote: String,
    pub user: Option<Arc<str>>,
    /// Milliseconds since 1970.
    pub query_start: i64,
    /// Milliseconds.
    pub elapsed: f64,
    /// The HTTP status, once it has finished.
    pub status: Option<u16>,
    pub exception: Option<String>,
}

struct Running {
    record: QueryRecord,
    began: Instant,
    cancel: CancellationToken,
}

impl Running {
    fn record(&self) -> QueryRecord {
        QueryRecord { elapsed: self.began.elapsed().as_micros() as f64 / 1000.0, ..self.record.clone() }
    }
}

#[derive(Default)]
pub struct Queries {
    last_id: AtomicU64,
    running: Mutex<BTreeMap<u64, Running>>,
    completed: Recent<QueryRecord, 256>,
    slow: Recent<QueryRecord, 64>,
    throttle: Throttle,
    pub(super) succeeded: AtomicU64,
    pub(super) invalid: AtomicU64,
    pub(super) failed: AtomicU64,
}

/// Takes a query off the list however its future ends.
struct Listed<'a>(&'a Queries, u64);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.running.lock().remove(&self.1);
    }
}

/// What a long query does between its turns on the pool adds up to milliseconds, which other clients must not wait for.
async fn making_way<T>(work: impl Future<Output = T>) -> T {
    let (mut work, began) = (pin!(work), Instant::now());
    std::future::poll_fn(|context| {
        let mut poll = || work.as_mut().poll(context);
        if began.elapsed() < LONG_QUERY { poll() } else { out_of_the_way(poll) }
    })
    .await
}

impl Queries {
    /// Runs `work`, listed under `text`, unless too many queries are running. Cancelling it drops it.
    pub async fn run<T>(
        &self,
        settings: &Settings,
        caller: &Caller,
        text: String,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let cancel = CancellationToken::new();
        let listed = self.list(settings, caller, text, cancel.clone())?;
        let cancelled = || Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "An administrator cancelled the query"));
        let answer = cancel.run_until_cancelled(making_way(work)).await.unwrap_or_else(cancelled);
        let finished = self.running.lock().remove(&listed.1);
        if let Some(finished) = finished {
            self.finish(settings, finished.record(), answer.as_ref().err());
        }
        answer
    }

    fn list(
        &self,
        settings: &Settings,
        caller: &Caller,
        query: String,
        cancel: CancellationToken,
    ) -> Result<Listed<'_>> {
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        let (remote, user) = (caller.peer.to_string(), caller.user.clone());
        let record =
            QueryRecord { id, query, remote, user, query_start: now_ms(), elapsed: 0.0, status: None, exception: None };
        let mut running = self.running.lock();
        if running.len() >= settings.max_running_queries {
            self.failed.fetch_add(1, Relaxed);
            let message =
                format!("{} queries are running already (tsd.limits.running_queries); try again", running.len());
            return Err(ApiError::unavailable(message));
        }
        running.insert(id, Running { record, began: Instant::now(), cancel });
        Ok(Listed(self, id))
    }

    fn finish(&self, settings: &Settings, record: QueryRecord, error: Option<&ApiError>) {
        let status = error.map_or(StatusCode::OK, |error| error.status);
        let counter = match status {
            StatusCode::OK => &self.succeeded,
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND => &self.invalid,
            _ => &self.failed,
        };
        counter.fetch_add(1, Relaxed);
        let record = QueryRecord { status: Some(status.as_u16()), exception: error.map(ToString::to_string), ..record };
        let is_slow = record.elapsed >= settings.slow_query_ms as f64;
        if is_slow || std::ptr::eq(counter, &self.failed) {
            if let Some(unlogged) = self.throttle.admit(1) {
                let QueryRecord { query, remote, user, elapsed, exception, .. } = &record;
                let message = if error.is_some() { "A query was stopped" } else { "A query was slow" };
                tracing::warn!(
                    query,
                    remote,
                    user = user.as_deref(),
                    ms = elapsed,
                    reason = exception,
                    unlogged,
                    "{message}"
                );
            }
            self.slow.push(record.clone());
        }
        self.completed.push(record);
    }

    /// Says whether a query of that id was running.
    pub fn cancel(&self, id: u64) -> bool {
        self.running.lock().get(&id).map(|running| running.cancel.cancel()).is_some()
    }

    /// Oldest first.
    pub fn running(&self) -> Vec<QueryRecord> {
        self.running.lock().values().map(Running::record).collect()
    }

    /// Newest first.
    pub fn completed(&self) -> Vec<QueryRecord> {
        self.completed.newest_first()
    }

    /// Those that were slow or were stopped, newest first.
    pub fn slow(&self) -> Vec<QueryRecord> {
        self.slow.newest_first()
    }
}
