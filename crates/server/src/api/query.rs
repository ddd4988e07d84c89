//! `/api/query` and its expression forms.

use futures::TryStreamExt;
use tidemark::query::{Aggregator, Body, ExpressionQuery, FilterType, FunctionQuery, Query};

use crate::Role;
use crate::http::{ApiError, JSON, Method, Reply, Request, Result};

pub async fn query(mut request: Request) -> Result<Reply> {
    // A DELETE has its query in the URL, or else in a body.
    let in_body = request.method() == Method::POST || (!request.body().is_empty() && request.param("start").is_none());
    let mut query = if in_body { Query::from_json(request.body())? } else { Query::from_params(request.pairs())? };
    request.release_body();
    query.arrays = request.flag("arrays");
    query.delete |= request.method() == Method::DELETE;
    if query.delete {
        request.require(Role::Admin)?;
    }
    Ok(reply(request.db().query(&query).await?.into_body(&query)))
}

pub async fn expressions(mut request: Request) -> Result<Reply> {
    let expressions = ExpressionQuery::from_json(request.body())?;
    request.release_body();
    Ok(reply(request.db().engine().evaluate(&expressions).await?))
}

pub async fn functions(mut request: Request) -> Result<Reply> {
    let mut calls = match request.body() {
        [] => FunctionQuery::from_params(request.pairs())?,
        body => FunctionQuery::from_json(body)?,
    };
    request.release_body();
    calls.query.arrays = request.flag("arrays");
    Ok(reply(request.db().engine().call(&calls).await?.into_body(&calls.query)))
}

pub async fn aggregators(_: Request) -> Result<Reply> {
    Reply::json(&Aggregator::ALL.map(Aggregator::name).as_slice())
}

pub async fn filters(_: Request) -> Result<Reply> {
    Reply::json(&FilterType::catalogue())
}

fn reply(body: Body) -> Reply {
    match body {
        Body::Whole(json) => Reply::json_bytes(json),
        Body::Pieces(pieces) => Reply::stream(JSON, pieces.map_ok(Into::into).map_err(ApiError::from)),
    }
}
