//! How fast points have been arriving.

use std::time::Duration;

use serde::Serialize;
use tidemark::Cause;
use tokio::time::{Instant, sleep};

use super::statistics::Event;
use super::{Recent, now_ms};
use crate::daemon::Daemon;

const INTERVAL: Duration = Duration::from_secs(5);

/// The last half hour.
pub type Rates = Recent<Rate, 360>;

/// Points a second, over the interval that ended at a time.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rate {
    time_ms: i64,
    accepted: f64,
    refused: f64,
}

/// The points accepted and refused since the daemon started.
pub fn totals(daemon: &Daemon) -> (u64, u64) {
    (daemon.counters.total(Event::PointAdded), Cause::ALL.into_iter().map(|cause| daemon.refusals.count(cause)).sum())
}

/// Keeps the daemon's rates up to date. It never returns.
pub async fn record(daemon: &Daemon) {
    loop {
        let (began, before) = (Instant::now(), totals(daemon));
        sleep(INTERVAL).await;
        let (seconds, after) = (began.elapsed().as_secs_f64(), totals(daemon));
        let (accepted, refused) = ((after.0 - before.0) as f64 / seconds, (after.1 - before.1) as f64 / seconds);
        daemon.rates.push(Rate { time_ms: now_ms(), accepted, refused });
    }
}
