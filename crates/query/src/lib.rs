//! OpenTSDB's query language, over any [`Store`](tidemark_model::Store).
//!
//! A [`Query`] is parsed from a query string or a JSON body, and an [`Engine`] turns it into an [`Answer`]. Each
//! sub-query goes through these modules in order:
//!
//! 1. `select` turns names and filters into a selector, and `plan` fixes the times to read and the buckets.
//! 2. `read` shares the store's batches out among threads.
//! 3. `series` downsamples one series and takes its rate, in buffers that the next series reuses.
//! 4. `group` finds its group, and `merge` folds it into that group's result.
//! 5. `answer` gives the results their names, and `reply` writes them as JSON.
//!
//! `run` decides where the work happens and enforces the limits. `histogram`, `rollup` and `expression` build on the
//! same steps.

mod aggregator;
mod answer;
pub mod compare;
mod engine;
mod expression;
mod grid;
mod group;
mod histogram;
mod merge;
mod number;
mod pattern;
mod plan;
mod read;
mod reduce;
mod reply;
mod request;
mod rollup;
mod run;
mod select;
mod series;

pub use aggregator::Aggregator;
pub use answer::{Answer, AnswerSeries, Points, Statistics};
pub use engine::{Engine, Options};
pub use expression::{ExpressionQuery, FunctionQuery};
pub use number::Number;
pub use reply::{Body, annotation_json};
pub use request::{
    Downsample, Fill, Filter, FilterType, Interval, Query, Rate, RollupUsage, SubQuery, now_ms, parse_series,
    parse_time, time_zone,
};
pub use rollup::Rollups;
pub use run::{LimitOverride, Limits, ReadLimit};
pub use select::resolve_selector;

use tidemark_model::Error;

/// Gives bytes to every parser of this crate, for a fuzzer. It must never panic.
pub fn fuzz(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let params = [("start", "1"), ("exp", &*text)];
    let _ = (Query::from_json(bytes), ExpressionQuery::from_json(bytes), FunctionQuery::from_json(bytes));
    let _ = (text.parse::<SubQuery>(), SubQuery::from_tsuid_param(&text), FunctionQuery::from_params(params));
    let _ = (parse_time(&text, &jiff::tz::TimeZone::UTC, 0), expression::parse_formula(&text));
}

/// The error for a request that can never succeed.
fn invalid(message: impl Into<String>) -> Error {
    Error::Invalid(message.into())
}
