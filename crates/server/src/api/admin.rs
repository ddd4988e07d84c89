//! Routes that act on the daemon itself.

use serde_json::json;
use tracing::level_filters::LevelFilter;

use crate::http::{ApiError, Reply, Request, Result, StatusCode};
use crate::observe::logging::{self, LogLine};

pub async fn drop_caches(request: Request) -> Result<Reply> {
    request.db().drop_caches();
    Reply::json(&json!({ "message": "Caches dropped", "status": "200" }))
}

pub async fn stop(request: Request) -> Result<Reply> {
    if request.db().settings().no_diediedie {
        return Err(ApiError::not_found("Endpoint not found"));
    }
    request.daemon().stopping.cancel();
    Ok(Reply::text("Cleaning up and exiting now.\n"))
}

/// `DELETE /api/stats/query/<id>`.
pub async fn cancel_query(request: Request) -> Result<Reply> {
    let id = request.rest().parse().map_err(|_| ApiError::bad_request("Add the id of a running query to the path"))?;
    match request.daemon().queries.cancel(id) {
        true => Ok(Reply::empty(StatusCode::NO_CONTENT)),
        false => Err(ApiError::not_found(format!("No query with id {id} is running"))),
    }
}

/// The last lines of the log, newest first. With `level`, it sets the level instead.
pub async fn logs(request: Request) -> Result<Reply> {
    if let Some(level) = request.parsed::<LevelFilter>("level")? {
        let logger = request.param("logger").filter(|logger| !logger.is_empty());
        logging::set_level(logger, level);
        return Ok(Reply::text(format!(
            "Set the log level to {} on {}.\n",
            level.to_string().to_uppercase(),
            logger.unwrap_or("all loggers")
        )));
    }
    let line = |LogLine { seconds, level, thread, logger, message }| {
        format!("{seconds}\t{level}\t{thread}\t{logger}\t{message}")
    };
    lines_reply(&request, logging::recent_lines().into_iter().map(line).collect())
}

/// The older routes answer with text, or with an array of its lines if `json` is given.
pub(super) fn lines_reply(request: &Request, lines: Vec<String>) -> Result<Reply> {
    if request.flag("json") {
        Reply::json(&lines)
    } else {
        Ok(Reply::text(lines.into_iter().map(|line| line + "\n").collect::<String>()))
    }
}
