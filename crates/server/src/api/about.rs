//! What the daemon is and how it is set up.

use serde_json::json;

use crate::http::{Reply, Request, Result};

pub async fn version(_: Request) -> Result<Reply> {
    Reply::json(&json!({ "version": env!("CARGO_PKG_VERSION") }))
}

pub async fn config(request: Request) -> Result<Reply> {
    Reply::json(&request.db().settings().shown())
}
