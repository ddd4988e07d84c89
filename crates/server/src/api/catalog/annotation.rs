//! `/api/annotation`, `/api/annotation/bulk` and `/api/annotations`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tidemark::catalog::AnnotationId;
use tidemark::query::{annotation_json, now_ms, parse_time};
use tidemark_model::{Annotation, AnnotationScope, Timestamp, Window};

use super::fields::{Edit, Fields};
use super::{parse_tsuid, parse_tsuids};
use crate::http::{ApiError, Method, Reply, Request, Result, StatusCode};

/// The part of an annotation that can be changed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    end_time: i64,
    description: String,
    notes: String,
    custom: Option<BTreeMap<String, String>>,
}

pub(super) fn to_json<'a>(request: &Request, note: &'a Annotation) -> impl Serialize + use<'a> {
    annotation_json(note, request.db().store().uid_widths())
}

fn list_reply(request: &Request, notes: &[Annotation]) -> Result<Reply> {
    Reply::json(&notes.iter().map(|note| to_json(request, note)).collect::<Vec<_>>())
}

/// A time, unless it is absent or 0. A JSON number keeps its unit. Text may be any date that a query takes, and counts
/// in seconds unless it spells out a fraction of one.
fn time(request: &Request, fields: &Fields, name: &str) -> Result<Option<Timestamp>> {
    let Some(text) = fields.text(name)?.filter(|text| text != "0") else { return Ok(None) };
    let time = match fields.get(name).and_then(Value::as_i64) {
        Some(number) => Timestamp::from_written(number),
        None => match parse_time(&text, &request.db().settings().time_zone(), now_ms())? {
            ms if ms % 1000 != 0 && !text.ends_with("ago") && text != "now" => Timestamp::from_written(ms),
            ms => u32::try_from(ms / 1000).ok().filter(|&seconds| seconds > 0).map(Timestamp::from_seconds),
        },
    };
    time.map(Some)
        .ok_or_else(|| ApiError::bad_request(format!("'{name}' must lie between 1970 and 2106, but is {text}")))
}

fn start(request: &Request, fields: &Fields) -> Result<Timestamp> {
    time(request, fields, "start_time")?.ok_or_else(|| ApiError::bad_request("Missing start time"))
}

/// From the start to the end, both included.
fn window(request: &Request, fields: &Fields, default_end_ms: i64) -> Result<Window> {
    let start_ms = start(request, fields)?.ms();
    let end_ms = time(request, fields, "end_time")?.map_or(default_end_ms, Timestamp::ms);
    if end_ms < start_ms {
        return Err(ApiError::bad_request("The end timestamp cannot be less than the start timestamp"));
    }
    Ok(Window::new(start_ms, end_ms + 1))
}

fn identity(request: &Request, fields: &Fields) -> Result<AnnotationId> {
    Ok((fields.text("tsuid")?.map(|text| parse_tsuid(request, &text)).transpose()?, start(request, fields)?))
}

/// Stores those of the annotations that say anything, and returns them.
async fn store(request: &Request, all: Vec<Fields>) -> Result<Vec<Annotation>> {
    let (mut ids, mut edits): (Vec<AnnotationId>, Vec<Edit>) = Default::default();
    for mut fields in all {
        let id = identity(request, &fields)?;
        fields.set("end_time", time(request, &fields, "end_time")?.map_or(0, Timestamp::as_written));
        let edit = fields.edit::<Content>(request)?;
        if !edit.is_empty() {
            ids.push(id);
            edits.push(edit);
        }
    }
    let change = |position: usize, Annotation { series, start, end_time, description, notes, custom }| {
        let Content { end_time, description, notes, custom } =
            edits[position].apply(Content { end_time, description, notes, custom })?;
        Ok(Annotation { series, start, end_time, description, notes, custom })
    };
    Ok(request.db().catalog().edit_annotations(&ids, change).await?)
}

pub async fn single(request: Request) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let id = identity(&request, &fields)?;
    match *request.method() {
        Method::GET => match request.db().catalog().annotation(&id).await? {
            Some(note) => Reply::json(&to_json(&request, &note)),
            None => Err(ApiError::not_found("Unable to locate annotation in storage")),
        },
        Method::DELETE => {
            request.db().store().delete_annotations(&[id]).await?;
            Ok(Reply::empty(StatusCode::NO_CONTENT))
        }
        _ => match store(&request, vec![fields]).await?.pop() {
            Some(note) => Reply::json(&to_json(&request, &note)),
            None => Ok(Reply::empty(StatusCode::NOT_MODIFIED)),
        },
    }
}

/// The global annotations that begin and end in a stretch of time.
pub async fn global(request: Request) -> Result<Reply> {
    let window = window(&request, &Fields::of(&request)?, Timestamp::MAX_MS)?;
    let mut notes = request.db().store().annotations(AnnotationScope::Global, window).await?;
    notes.retain(|note| Timestamp::from_written(note.end_time).is_none_or(|end| end.ms() < window.end_ms));
    list_reply(&request, &notes)
}

pub async fn bulk_store(request: Request) -> Result<Reply> {
    list_reply(&request, &store(&request, Fields::of_each(&request)?).await?)
}

pub async fn bulk_delete(request: Request) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let window = window(&request, &fields, now_ms())?;
    let tsuids = fields.list("tsuids")?;
    let global = request.param("global") == Some("") || fields.is_true("global")?;
    let series: Vec<_> = parse_tsuids(&request, &tsuids)?.into_iter().map(Some).chain(global.then_some(None)).collect();
    if series.is_empty() {
        return Err(ApiError::bad_request("Missing the TSUIDs or global annotations flag"));
    }
    let deleted = request.db().catalog().delete_annotations(&series, window).await?;
    Reply::json(&json!({
        "tsuids": fields.get("tsuids").map(|_| tsuids),
        "global": global,
        "startTime": window.start_ms,
        "endTime": window.end_ms - 1,
        "totalDeleted": deleted,
    }))
}
