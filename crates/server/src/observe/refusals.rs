//! Points that were refused. Most collectors never read their errors, so this is where an operator finds them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;
use tidemark::{Cause, Outcome};

use super::{Recent, Throttle, now_ms};
use crate::access::Peer;

/// So that one sender's flood does not push out all the others.
const KEPT_PER_BATCH: usize = 5;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RefusedPoint {
    pub time_ms: i64,
    pub sender: String,
    pub reason: String,
    /// The start of the point as it was sent.
    pub point: String,
}

#[derive(Default)]
pub struct Refusals {
    counts: [AtomicU64; Cause::ALL.len()],
    recent: Recent<RefusedPoint, 200>,
    throttle: Throttle,
}

impl Refusals {
    /// Counts, keeps and logs the refusals of one flush. `point_at` gives the text at a refusal's position.
    pub fn record(&self, sender: Peer, outcome: &Outcome, point_at: impl Fn(usize) -> String) {
        let Some(first) = outcome.refusals.first() else { return };
        for cause in Cause::ALL {
            self.counts[cause as usize].fetch_add(outcome.refused_for(cause) as u64, Relaxed);
        }
        for refusal in outcome.refusals.iter().take(KEPT_PER_BATCH) {
            let (reason, point) = (refusal.reason.to_string(), point_at(refusal.position));
            self.recent.push(RefusedPoint { time_ms: now_ms(), sender: sender.to_string(), reason, point });
        }
        if let Some(unlogged) = self.throttle.admit(outcome.refused()) {
            tracing::warn!(%sender, reason = first.reason.to_string(), point = point_at(first.position), unlogged, "Refused a point");
        }
    }

    pub fn count(&self, cause: Cause) -> u64 {
        self.counts[cause as usize].load(Relaxed)
    }

    /// Newest first.
    pub fn recent(&self) -> Vec<RefusedPoint> {
        self.recent.newest_first()
    }
}
