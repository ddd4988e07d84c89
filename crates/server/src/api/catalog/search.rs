//! `/api/search`: lookups of series, and searches of metadata and annotations.

use std::time::Instant;

use futures::TryFutureExt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tidemark::catalog::{Found, MAX_RECORDS, Page, SearchQuery, SeriesMeta, SeriesPattern};
use tidemark_model::{SeriesKeys, SeriesRef};

use super::fields::Fields;
use super::listing::{self, Rows};
use super::{annotation, in_time, unknown_name_is_not_found};
use crate::http::{ApiError, Reply, Request, Result};

const DEFAULT_LIMIT: i64 = 25;

/// The limit as given, and as a count, in which 0 or less means all.
fn limit(fields: &Fields) -> Result<(i64, usize)> {
    let given = fields.parsed("limit")?.unwrap_or(DEFAULT_LIMIT);
    Ok((given, usize::try_from(given).ok().filter(|&limit| limit > 0).unwrap_or(usize::MAX)))
}

fn elapsed_ms(start: Instant) -> f64 {
    start.elapsed().as_millis() as f64
}

pub async fn lookup(request: Request) -> Result<Reply> {
    let start = Instant::now();
    let fields = Fields::of(&request)?;
    let pattern: SeriesPattern = if request.body().trim_ascii().is_empty() {
        fields.required("m")?
    } else {
        let tags = fields.get("tags").map(Vec::deserialize).transpose();
        let tags = tags.map_err(|error| ApiError::bad_request("Unable to parse 'tags'").details(error.to_string()))?;
        SeriesPattern { metric: fields.text("metric")?.or(Some("*".to_owned())), tags: tags.unwrap_or_default() }
    };
    let (given_limit, limit) = limit(&fields)?;
    let series =
        in_time(&request, request.db().catalog().lookup(&pattern, limit).map_err(unknown_name_is_not_found)).await?;
    let metric = pattern.metric.map(|metric| format!(r#""metric":{},"#, json!(metric))).unwrap_or_default();
    let (tags, time) = (json!(pattern.tags), elapsed_ms(start));
    let opening =
        format!(r#"{{"type":"LOOKUP",{metric}"tags":{tags},"limit":{given_limit},"time":{time:?},"results":["#);
    listing::reply(request.db(), opening.into_bytes(), series, true).await
}

impl Rows for SeriesKeys {
    fn count(&self) -> usize {
        self.len()
    }

    fn series(&self, position: usize) -> SeriesRef<'_> {
        self.get(position)
    }

    fn write_members(&self, _: usize, _: &mut Vec<u8>) {}

    fn write_end(&self, rows_written: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(format!(r#"],"startIndex":0,"totalResults":{rows_written}}}"#).as_bytes());
    }
}

pub async fn search(request: Request) -> Result<Reply> {
    let start = Instant::now();
    let kind = request.rest().split('/').next().unwrap_or_default().to_ascii_uppercase();
    if !["UIDMETA", "TSMETA", "TSMETA_SUMMARY", "TSUIDS", "ANNOTATION"].contains(&kind.as_str()) {
        let known = "Use lookup, uidmeta, tsmeta, tsmeta_summary, tsuids or annotation";
        return Err(ApiError::bad_request("Invalid search query type supplied").details(known));
    }
    let fields = Fields::of(&request)?;
    let text: String = fields.required("query")?;
    let query: SearchQuery = text.parse()?;
    let (given_limit, limit) = limit(&fields)?;
    let page = Page { start: fields.parsed("start_index")?.unwrap_or(0), limit: limit.min(MAX_RECORDS) };
    let catalog = request.db().catalog();
    let find = async {
        Ok(match kind.as_str() {
            "UIDMETA" => show(catalog.search_uid_meta(&query, page).await?, |meta| meta),
            "TSMETA" => show(catalog.search_series_meta(&query, page).await?, |meta| meta),
            "TSMETA_SUMMARY" => show(catalog.search_series_meta(&query, page).await?, summary),
            "TSUIDS" => show(catalog.search_series_meta(&query, page).await?, |meta| meta.tsuid),
            _ => show(catalog.search_annotations(&query, page).await?, |note| {
                json!(annotation::to_json(&request, &note))
            }),
        })
    };
    let (results, total) = in_time(&request, find).await?;
    Reply::json(&json!({
        "type": kind,
        "query": text,
        "limit": given_limit,
        "time": elapsed_ms(start),
        "results": results,
        "startIndex": page.start,
        "totalResults": total,
    }))
}

fn show<T, S: Serialize>(found: Found<T>, shape: impl Fn(T) -> S) -> (Vec<Value>, usize) {
    (found.results.into_iter().map(|result| json!(shape(result))).collect(), found.total)
}

fn summary(meta: SeriesMeta) -> Value {
    let tags: Map<String, Value> =
        meta.tag_pairs().map(|(key, value)| (key.name.to_string(), json!(value.name))).collect();
    json!({ "tsuid": meta.tsuid, "metric": meta.metric.name, "tags": tags })
}
