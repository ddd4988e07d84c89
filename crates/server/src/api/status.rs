//! `/api/status`: all that the status page shows, in one reply that never waits for storage.

use serde_json::json;

use crate::http::{Reply, Request, Result};
use crate::observe::rates;

pub async fn handle(request: Request) -> Result<Reply> {
    let daemon = request.daemon();
    let (accepted, refused) = rates::totals(daemon);
    let storage = request.db().store().statistics().into_iter().find(|statistic| statistic.name == "storage.bytes");
    Reply::json(&json!({
        "version": env!("CARGO_PKG_VERSION"),
        "uptimeMs": daemon.started.elapsed().as_millis() as u64,
        "storageBytes": storage.map(|statistic| statistic.value),
        "accepted": accepted,
        "refused": refused,
        "rates": daemon.rates.newest_first().iter().rev().collect::<Vec<_>>(),
        "refusals": daemon.refusals.recent(),
        "running": daemon.queries.running(),
        "slow": daemon.queries.slow(),
    }))
}
