//! The routes about series, as opposed to their points: names, lookups, annotations, metadata and trees.

pub mod annotation;
mod fields;
pub mod last;
mod listing;
pub mod meta;
pub mod names;
pub mod search;
pub mod tree;

use std::time::Duration;

use tidemark_model::{Error, SeriesKey};

use crate::http::{ApiError, Request, Result};

/// Holds a lookup or a search to the time that a query has.
async fn in_time<T>(request: &Request, work: impl Future<Output = Result<T>>) -> Result<T> {
    match request.db().settings().query_timeout_ms {
        0 => work.await,
        ms => tokio::time::timeout(Duration::from_millis(ms), work).await.unwrap_or_else(|_| {
            Err(Error::Cancelled(format!("The request ran for more than {ms} ms (tsd.query.timeout)")).into())
        }),
    }
}

fn parse_tsuid(request: &Request, text: &str) -> Result<SeriesKey> {
    Ok(SeriesKey::from_tsuid(text.trim(), request.db().store().uid_widths())?)
}

fn parse_tsuids(request: &Request, texts: &[String]) -> Result<Vec<SeriesKey>> {
    texts.iter().map(|text| parse_tsuid(request, text)).collect()
}

/// Lookups and metadata answer 404 to an unknown name, where queries answer 400.
fn unknown_name_is_not_found(error: Error) -> ApiError {
    match error {
        Error::NoSuchName { .. } => ApiError::not_found(error.to_string()),
        _ => error.into(),
    }
}
