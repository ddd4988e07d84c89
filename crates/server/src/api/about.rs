//! What the daemon is, how it is set up, and whether it is well.

use serde_json::json;
use tidemark_model::UidKind;

use crate::http::{ApiError, JSON, Reply, Request, Result};
use crate::observe::statistics::STORE_PATIENCE;

/// The release of OpenTSDB whose interface this is. Clients choose features by it.
const OPENTSDB_VERSION: &str = "2.4.1";
const REVISION: &str = concat!("tidemark-", env!("CARGO_PKG_VERSION"));

/// The two lines of telnet's `version`. They begin as OpenTSDB's do, which load balancers' checks look for.
pub fn version_text() -> String {
    let (system, processor) = (std::env::consts::OS, std::env::consts::ARCH);
    format!(
        "net.opentsdb.tools {OPENTSDB_VERSION} built at revision {REVISION} (MINT)\nBuilt on {system}-{processor} as Tidemark {}\n",
        env!("CARGO_PKG_VERSION")
    )
}

/// Every member is a string, and all of OpenTSDB's are there, because typed clients insist.
pub async fn version(_: Request) -> Result<Reply> {
    Reply::json(&json!({
        "version": OPENTSDB_VERSION,
        "tidemark_version": env!("CARGO_PKG_VERSION"),
        "short_revision": REVISION,
        "full_revision": REVISION,
        "timestamp": "0",
        "repo_status": "MINT",
        "user": "",
        "host": "",
        "repo": "tidemark",
        "branch": "",
    }))
}

pub async fn plain_version(request: Request) -> Result<Reply> {
    if request.flag("json") { version(request).await } else { Ok(Reply::text(version_text())) }
}

pub async fn config(request: Request) -> Result<Reply> {
    Reply::json(&request.db().settings().shown())
}

pub async fn serializers(request: Request) -> Result<Reply> {
    let served = request.daemon().routes.iter().filter(|route| route.is_public(request.db().settings()));
    let mut endpoints: Vec<_> = served.filter_map(|route| route.path.strip_prefix("/api/")).collect();
    endpoints.sort_unstable();
    endpoints.dedup();
    Reply::json(&json!([{
        "serializer": "json",
        "class": "net.opentsdb.tsd.HttpJsonSerializer",
        "version": "2.0.0",
        "request_content_type": "application/json",
        "response_content_type": JSON,
        "parsers": endpoints,
        "formatters": endpoints,
    }]))
}

/// The process is serving.
pub async fn health(_: Request) -> Result<Reply> {
    Ok(Reply::text("ok\n"))
}

/// Storage answers and takes writes. Anyone may ask, so the cause of a failure goes only to the log.
pub async fn ready(request: Request) -> Result<Reply> {
    let (daemon, store) = (request.daemon(), request.db().store());
    let probe = async { store.highest_uid(UidKind::Metric).await.and(store.sync().await) };
    let is_full =
        || store.statistics().iter().any(|statistic| statistic.name == "storage.writable" && statistic.value == 0);
    let problem = match tokio::time::timeout(STORE_PATIENCE, probe).await {
        Ok(Ok(())) if is_full() => "storage is not taking writes".to_owned(),
        Ok(Ok(())) => return Ok(Reply::text("ready\n")),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "storage does not answer".to_owned(),
    };
    if let Some(unlogged) = daemon.complaints.admit(1) {
        tracing::warn!(problem, unlogged, "Not ready");
    }
    Err(ApiError::unavailable("Storage is not ready; see the log"))
}
