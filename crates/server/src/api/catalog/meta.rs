//! `/api/uid/uidmeta` and `/api/uid/tsmeta`.

use tidemark::catalog::{SeriesPattern, SeriesRecord, UidRecord};
use tidemark_model::{SeriesKey, Uid, UidKind};

use super::fields::Fields;
use super::{names, parse_tsuid, unknown_name_is_not_found};
use crate::http::{ApiError, Method, Reply, Request, Result, StatusCode};

fn uid(request: &Request, fields: &Fields, kind: UidKind) -> Result<Uid> {
    let text: String = fields.required("uid")?;
    let uid = u64::from_str_radix(&text, 16).ok().map(Uid);
    let widths = request.db().store().uid_widths();
    let invalid = || format!("Invalid UID '{text}': expected {} hex digits", 2 * widths.of(kind));
    uid.filter(|&uid| uid <= widths.max_uid(kind)).ok_or_else(|| ApiError::bad_request(invalid()))
}

pub async fn uid_meta(request: Request) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let kind = names::kind(&fields)?;
    let uid = uid(&request, &fields, kind)?;
    let catalog = request.db().catalog();
    let meta = match *request.method() {
        Method::GET => catalog.uid_meta(kind, uid).await?,
        Method::DELETE => {
            catalog.delete_uid_meta(kind, uid).await?;
            return Ok(Reply::empty(StatusCode::NO_CONTENT));
        }
        _ => {
            let edit = fields.edit::<UidRecord>(&request)?;
            if edit.is_empty() {
                return Ok(Reply::empty(StatusCode::NOT_MODIFIED));
            }
            catalog.edit_uid_meta(kind, uid, |record| edit.apply(record)).await?
        }
    };
    Reply::json(&meta.ok_or_else(|| ApiError::not_found("Could not find the requested UID"))?)
}

/// The series that `tsuid`, or else `m`, names.
async fn series(request: &Request, fields: &Fields) -> Result<SeriesKey> {
    match fields.text("tsuid")? {
        Some(text) => parse_tsuid(request, &text),
        None => request.db().catalog().series_key(&pattern(fields)?).await.map_err(unknown_name_is_not_found),
    }
}

fn pattern(fields: &Fields) -> Result<SeriesPattern> {
    fields.parsed("m")?.ok_or_else(|| ApiError::bad_request("Missing parameter <code>tsuid</code> or <code>m</code>"))
}

pub async fn series_meta(request: Request) -> Result<Reply> {
    let fields = Fields::of(&request)?;
    let catalog = request.db().catalog();
    if request.method() == Method::GET && fields.get("tsuid").is_none() {
        return Reply::json(&catalog.find_series_metas(&pattern(&fields)?).await.map_err(unknown_name_is_not_found)?);
    }
    let series = series(&request, &fields).await?;
    let meta = match *request.method() {
        Method::GET => catalog.series_metas(&[series]).await?.pop(),
        Method::DELETE => {
            catalog.delete_series_meta(&series).await?;
            return Ok(Reply::empty(StatusCode::NO_CONTENT));
        }
        _ => {
            let (edit, create) = (fields.edit::<SeriesRecord>(&request)?, fields.is_true("create")?);
            if edit.is_empty() && !create {
                return Ok(Reply::empty(StatusCode::NOT_MODIFIED));
            }
            let meta = catalog.edit_series_meta(&series, create, |record| edit.apply(record)).await?;
            if meta.is_none() && !create {
                return Err(ApiError::bad_request(
                    r#"Could not find TSMeta, specify "create=true" to create a new one."#,
                ));
            }
            meta
        }
    };
    Reply::json(&meta.ok_or_else(|| ApiError::not_found("Could not find Timeseries meta data"))?)
}
