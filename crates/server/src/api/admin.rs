//! Routes that act on the daemon itself.

use serde_json::json;

use crate::http::{Reply, Request, Result};

pub async fn drop_caches(request: Request) -> Result<Reply> {
    request.db().drop_caches();
    Reply::json(&json!({ "message": "Caches dropped", "status": "200" }))
}
