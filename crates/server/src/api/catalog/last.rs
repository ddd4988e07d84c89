//! `/api/query/last`: the newest point of series.

use std::collections::BTreeMap;

use serde::Deserialize;
use tidemark::catalog::{Catalog, SeriesPattern, TagPattern};
use tidemark_model::{Error, Point, SeriesKey, SeriesRef, Value, java};

use super::listing::{self, Rows};
use super::{in_time, parse_tsuid, parse_tsuids};
use crate::http::{ApiError, Method, Reply, Request, Result};

/// Sub-queries may overlap, so without a limit a short request could ask for any amount of memory.
const MAX_POINTS: usize = 10_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Body {
    queries: Option<Vec<BodyQuery>>,
    resolve_names: Option<bool>,
    back_scan: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BodyQuery {
    metric: Option<String>,
    tags: Option<BTreeMap<String, String>>,
    tsuids: Option<Vec<String>>,
}

enum Wanted {
    Matching(SeriesPattern),
    These(Vec<SeriesKey>),
}

struct LastQuery {
    wanted: Vec<Wanted>,
    with_names: bool,
    back_scan: Option<i64>,
}

impl LastQuery {
    fn from_params(request: &Request) -> Result<Self> {
        let patterns = request.params("timeseries").map(|text| Ok(Wanted::Matching(text.parse()?)));
        let keys =
            |list: &str| list.split_terminator(',').map(|text| parse_tsuid(request, text)).collect::<Result<_>>();
        let wanted = patterns.chain(request.params("tsuids").map(|list| keys(list).map(Wanted::These)));
        Ok(Self {
            wanted: wanted.collect::<Result<_>>()?,
            with_names: request.flag("resolve"),
            back_scan: request.parsed("back_scan")?,
        })
    }

    fn from_body(request: &Request) -> Result<Self> {
        let body: Body = request.json()?;
        let wanted = |query: BodyQuery| match query.tsuids.filter(|tsuids| !tsuids.is_empty()) {
            Some(tsuids) => parse_tsuids(request, &tsuids).map(Wanted::These),
            None => {
                let tags = query.tags.into_iter().flatten();
                let tags = tags.map(|(key, value)| TagPattern { key: Some(key), value: Some(value) }).collect();
                Ok(Wanted::Matching(SeriesPattern { metric: query.metric, tags }))
            }
        };
        Ok(Self {
            wanted: body.queries.into_iter().flatten().map(wanted).collect::<Result<_>>()?,
            with_names: body.resolve_names.unwrap_or(false),
            back_scan: body.back_scan,
        })
    }
}

pub async fn handle(mut request: Request) -> Result<Reply> {
    let read = if request.method() == Method::POST { LastQuery::from_body } else { LastQuery::from_params };
    let query = read(&request)?;
    request.release_body();
    if query.wanted.is_empty() {
        return Err(ApiError::bad_request("Missing sub queries"));
    }
    let points = in_time(&request, find(request.db().catalog(), &query)).await?;
    listing::reply(request.db(), b"[".to_vec(), points, query.with_names).await
}

async fn find(catalog: &Catalog, query: &LastQuery) -> Result<LastPoints> {
    let hours_back = query.back_scan.filter(|&hours| hours > 0).map(|hours| u32::try_from(hours).unwrap_or(u32::MAX));
    let mut points = Vec::new();
    for wanted in &query.wanted {
        points.append(&mut match wanted {
            Wanted::These(series) => catalog.last_of(series, hours_back).await?,
            Wanted::Matching(pattern) if hours_back.is_none() => catalog.last(pattern).await?,
            Wanted::Matching(pattern) => catalog.last_of(&[catalog.series_key(pattern).await?], hours_back).await?,
        });
        tokio::task::consume_budget().await;
        if points.len() > MAX_POINTS {
            return Err(Error::Limit(format!("The request matches more than {MAX_POINTS} series")).into());
        }
    }
    Ok(LastPoints(points))
}

struct LastPoints(Vec<(SeriesKey, Point)>);

impl Rows for LastPoints {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn series(&self, position: usize) -> SeriesRef<'_> {
        self.0[position].0.as_ref()
    }

    fn write_members(&self, position: usize, out: &mut Vec<u8>) {
        let (point, mut digits) = (self.0[position].1, itoa::Buffer::new());
        out.extend_from_slice(b"\"timestamp\":");
        out.extend_from_slice(digits.format(point.time.ms()).as_bytes());
        out.extend_from_slice(b",\"value\":\"");
        match point.value {
            Value::Integer(integer) => out.extend_from_slice(digits.format(integer).as_bytes()),
            Value::Float(float) => java::write_double(out, float),
        }
        out.extend_from_slice(b"\",");
    }

    fn write_end(&self, _: usize, out: &mut Vec<u8>) {
        out.push(b']');
    }
}
