//! `/api/suggest`, `/api/uid/assign` and `/api/uid/rename`.

use std::collections::BTreeMap;

use serde_json::json;
use tidemark_model::{Error, UidKind};

use super::fields::Fields;
use crate::http::{ApiError, Reply, Request, Result, StatusCode};

const DEFAULT_SUGGESTIONS: usize = 25;

/// What `assign` and `rename` call each kind.
const KINDS: [(&str, UidKind); 3] =
    [("metric", UidKind::Metric), ("tagk", UidKind::TagKey), ("tagv", UidKind::TagValue)];

pub(super) fn kind(fields: &Fields) -> Result<UidKind> {
    let word: String = fields.required("type")?;
    let invalid =
        || ApiError::bad_request(format!("Invalid 'type' parameter:{word}")).details("Use metrics, tagk or tagv");
    UidKind::parse(&word).ok_or_else(invalid)
}

pub async fn suggest(request: Request) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let max = fields.parsed::<i64>("max")?.and_then(|max| usize::try_from(max).ok()).filter(|&max| max > 0);
    let prefix = fields.text("q")?.unwrap_or_default();
    let names =
        request.db().store().list_names(kind(&fields)?, &prefix, None, max.unwrap_or(DEFAULT_SUGGESTIONS)).await?;
    Reply::json(&names.iter().map(|(name, _)| &**name).collect::<Vec<_>>())
}

pub async fn assign(request: Request) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let lists = KINDS.iter().map(|(word, _)| fields.list(word)).collect::<Result<Vec<_>>>()?;
    let mut reply = BTreeMap::<String, BTreeMap<&str, String>>::new();
    let mut status = StatusCode::OK;
    for ((word, kind), names) in KINDS.into_iter().zip(&lists).filter(|(_, names)| !names.is_empty()) {
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        reply.entry(word.to_owned()).or_default();
        for (name, answer) in names.iter().zip(request.db().assign_names(kind, &names).await?) {
            let (member, text) = match answer {
                Ok(uid) => (word.to_owned(), uid.to_hex(request.db().store().uid_widths().of(kind))),
                Err(error) => {
                    status = StatusCode::BAD_REQUEST;
                    (format!("{word}_errors"), error.to_string())
                }
            };
            reply.entry(member).or_default().insert(name, text);
        }
    }
    if reply.is_empty() {
        return Err(ApiError::bad_request("Missing values to assign UIDs"));
    }
    Ok(Reply::json(&reply)?.with_status(status))
}

pub async fn rename(request: Request) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let given: Vec<_> = KINDS.into_iter().filter(|(word, _)| fields.get(word).is_some()).collect();
    let (&[(word, kind)], Some(new)) = (&given[..], fields.text("name")?) else {
        let needed = "Give one of metric, tagk and tagv, and the new name";
        return Err(ApiError::bad_request("Missing necessary values to rename UID").details(needed));
    };
    match request.db().rename(kind, &fields.required::<String>(word)?, &new).await {
        Ok(()) => Reply::json(&json!({ "result": "true" })),
        Err(error @ (Error::Invalid(_) | Error::NoSuchName { .. })) => {
            Ok(Reply::json(&json!({ "result": "false", "error": error.to_string() }))?
                .with_status(StatusCode::BAD_REQUEST))
        }
        Err(error) => Err(error.into()),
    }
}
