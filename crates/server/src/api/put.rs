//! Writes: `/api/put`, `/api/rollup` and `/api/histogram`. A 2xx reply means that every point is durable and visible,
//! so `sync` changes nothing.

use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use tidemark::{Cause, Error, Form, Outcome, Refusal, echo_json_point, quote};
use tokio::time::{Instant, timeout_at};

use crate::http::{ApiError, Reply, Request, Result, StatusCode};
use crate::observe::statistics::Event;

/// The room in a reply for refused points. Any more are only counted.
const MAX_DETAIL_BYTES: usize = 8 << 20;

pub async fn points(request: Request) -> Result<Reply> {
    write(&request, Form::Put).await
}

pub async fn rollups(request: Request) -> Result<Reply> {
    write(&request, Form::Rollup).await
}

pub async fn histograms(request: Request) -> Result<Reply> {
    if request.db().settings().histograms_config.is_none() {
        return Err(ApiError::unavailable(
            "Histogram storage has not been enabled. Check the 'tsd.core.histograms.config' configuration.",
        ));
    }
    write(&request, Form::Histogram).await
}

async fn write(request: &Request, form: Form) -> Result<Reply> {
    let (daemon, body) = (request.daemon(), request.body());
    daemon.counters.count(Event::HttpPut);
    if body.trim_ascii().is_empty() {
        return Err(ApiError::bad_request("Missing request content"));
    }
    let sync_timeout_ms = request.parsed::<u64>("sync_timeout")?.filter(|&ms| ms > 0 && request.flag("sync"));
    let mut ingest = daemon.db.ingest();
    let extra_tag = daemon.settings().header_tag.as_deref().and_then(|name| request.header(name));
    let patience_ms = daemon.settings().write_timeout_ms.min(sync_timeout_ms.unwrap_or(u64::MAX));
    let deadline = Instant::now() + Duration::from_millis(patience_ms);
    let timed_out =
        || Error::Unavailable(format!("Storage did not confirm the points within {patience_ms} ms; send them again"));
    let failed = |error| {
        daemon.counters.count(Event::StorageFailed);
        ApiError::from(error)
    };
    match timeout_at(deadline, ingest.json(form, body, extra_tag)).await.unwrap_or_else(|_| Err(timed_out())) {
        Err(Error::Invalid(problem)) => Err(ApiError::bad_request("Unable to parse the given JSON").details(problem)),
        read => read.map_err(failed),
    }?;
    let outcome = timeout_at(deadline, ingest.flush()).await.unwrap_or_else(|_| Err(timed_out())).map_err(failed)?;
    daemon.refusals.record(request.peer(), &outcome, |position| quote(echo_json_point(body, position).to_string()));
    if outcome.accepted > 0 {
        timeout_at(deadline, ingest.commit()).await.unwrap_or_else(|_| Err(timed_out())).map_err(failed)?;
        daemon.counters.add(Event::PointAdded, outcome.accepted);
    } else if outcome.refused() == 0 {
        return Err(ApiError::bad_request("No datapoints found in content"));
    }
    reply(request, &outcome, sync_timeout_ms.is_some())
}

fn reply(request: &Request, outcome: &Outcome, has_timeout: bool) -> Result<Reply> {
    if !request.flag("details") && !request.flag("summary") {
        return match outcome.refusals.first() {
            None => Ok(Reply::empty(StatusCode::NO_CONTENT)),
            Some(first) => Err(ApiError::bad_request("One or more data points had errors").details(format!(
                "Please see the TSD logs or append \"details\" to the put request. The first of {}: {}",
                outcome.refused(),
                first.reason.message
            ))),
        };
    }
    let summary = Summary {
        success: outcome.accepted,
        failed: outcome.refused(),
        timeouts: has_timeout.then_some(0),
        errors: request.flag("details").then(|| Details { body: request.body(), refusals: &outcome.refusals }),
    };
    let status = if outcome.refused() == 0 { StatusCode::OK } else { StatusCode::BAD_REQUEST };
    Ok(Reply::json(&summary)?.with_status(status))
}

#[derive(Serialize)]
struct Summary<'a> {
    success: usize,
    failed: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeouts: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    errors: Option<Details<'a>>,
}

/// Written one at a time, since as trees of values they would take many times the body's memory.
struct Details<'a> {
    body: &'a [u8],
    refusals: &'a [Refusal],
}

impl Serialize for Details<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let details = self.refusals.iter().map(|refusal| detail(self.body, refusal));
        serializer.collect_seq(details.scan(0, |bytes, detail| {
            *bytes += detail.to_string().len();
            (*bytes <= MAX_DETAIL_BYTES).then_some(detail)
        }))
    }
}

fn detail(body: &[u8], Refusal { position, reason }: &Refusal) -> Value {
    let error = match reason.cause {
        Cause::InvalidValue => "Unable to parse value to a number",
        Cause::UnknownName => "Unknown metric",
        _ => &reason.message,
    };
    json!({ "datapoint": echo_json_point(body, *position), "error": error })
}
