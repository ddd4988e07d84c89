//! Which deliberate differences apply to a request, and how each would show.

use super::json::Json;
use super::{Difference, Request};
use crate::aggregator::{Function, Rank};
use crate::number::EXACT_FLOATS_END;
use crate::{Aggregator, Filter, FilterType, FunctionQuery, Interval, Query, RollupUsage, SubQuery};

/// A way in which two replies disagree.
#[derive(Clone, Copy)]
pub(super) enum Symptom<'a> {
    /// With OpenTSDB's status and message.
    TheyRefuse(u16, &'a str),
    /// With Tidemark's.
    WeRefuse(u16, &'a str),
    /// Other series were selected, or they were grouped in another way.
    Results,
    Order,
    /// A result has another metric's name.
    Name,
    /// OpenTSDB lists tags that Tidemark does not.
    MoreTags,
    /// OpenTSDB has several points for one second.
    RepeatedTime,
    /// The points of a result of this metric have other times.
    Times(&'a str),
    Value {
        metric: &'a str,
        /// Whether the result comes from more than one series.
        is_merged: bool,
        theirs: &'a Json,
        ours: &'a Json,
    },
    /// OpenTSDB's and Tidemark's outputs of `/api/query/exp`, or their replies on another route.
    Outputs(&'a Json, &'a Json),
}

/// What is known of a request.
pub(super) struct Causes {
    route: Route,
    /// Its sub-queries and options, if Tidemark can read it.
    query: Query,
    /// The parameters or the body, in lower case.
    text: String,
    body: Json,
    is_get: bool,
}

#[derive(PartialEq)]
enum Route {
    Query,
    Functions,
    Expressions,
    Other,
}

impl Causes {
    pub(super) fn of(request: Request<'_>) -> Self {
        let path = request.path.to_ascii_lowercase().replace("/api/v1/", "/api/");
        let params = request.params.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let is_get = request.body.is_empty();
        let (route, query) = match (path.trim_end_matches('/'), is_get) {
            ("/api/query", true) => (Route::Query, Query::from_params(params.clone())),
            ("/api/query", false) => (Route::Query, Query::from_json(request.body)),
            ("/api/query/gexp", _) => (Route::Functions, FunctionQuery::from_params(params.clone()).map(|it| it.query)),
            ("/api/query/exp", _) => {
                (Route::Expressions, crate::ExpressionQuery::from_json(request.body).map(|it| it.query))
            }
            _ => (Route::Other, Ok(Query::default())),
        };
        let text: String = params.map(|(name, value)| format!("&{name}={value}")).collect();
        let text = (text + &String::from_utf8_lossy(request.body)).to_lowercase();
        Self { route, query: query.unwrap_or_default(), text, body: Json::parse(request.body), is_get }
    }

    pub(super) fn returns_series(&self) -> bool {
        matches!(self.route, Route::Query | Route::Functions)
    }

    pub(super) fn returns_outputs(&self) -> bool {
        self.route == Route::Expressions
    }

    /// The difference that would show in this way, the most particular first.
    pub(super) fn explain(&self, symptom: Symptom<'_>) -> Option<Difference> {
        let when = |holds: bool, difference| holds.then_some(difference);
        let particular = match symptom {
            Symptom::TheyRefuse(status, message) => return self.of_their_refusal(status, message),
            Symptom::WeRefuse(status, message) => {
                let is_about_time = ["Invalid duration", "Invalid time"].iter().any(|words| message.contains(words));
                let is_unsafe = ["Deleting data is not enabled", "No such fill policy: 'scalar'"]
                    .iter()
                    .any(|words| message.contains(words));
                let of_joins = if self.returns_outputs() { Difference::Expressions } else { Difference::Functions };
                return when(is_about_time, Difference::Times)
                    .or(when(message.contains("Ambiguous join"), of_joins))
                    .or(when(is_unsafe || matches!(status, 401 | 403 | 408 | 413), Difference::Refusals));
            }
            Symptom::MoreTags => Some(Difference::CommonTags),
            Symptom::RepeatedTime => Some(Difference::SubSecondPoints),
            Symptom::Order => when(self.any("", |each| each.aggregator == Aggregator::NONE), Difference::SaltedOrder),
            Symptom::Name => when(self.calls(&["sum", "diff", "multiply", "divide"]), Difference::Functions),
            Symptom::Results => {
                self.of_buckets("").or(when(self.any("", |each| each.explicit_tags), Difference::ExplicitTags))
            }
            Symptom::Times(metric) => {
                // OpenTSDB's made-up first rate may be the one that is dropped, and then the first real one is hidden.
                let drops_resets = |each: &SubQuery| each.rate.is_some_and(|rate| rate.counter && rate.drop_resets);
                when(self.any(metric, drops_resets), Difference::FirstRate).or_else(|| self.of_buckets(metric))
            }
            Symptom::Value { metric, is_merged, theirs, ours } => {
                let is_raw = |each: &SubQuery| each.downsample.is_none() && each.rate.is_none();
                let picks = |each: &SubQuery| matches!(each.aggregator.function, Function::First | Function::Last);
                let multiplies = |each: &SubQuery| is_raw(each) && each.aggregator.function == Function::Product;
                let is_truncated = (looks_truncated(theirs, ours, is_merged) && self.any(metric, is_raw))
                    || (is_merged && matches!(theirs, Json::Integer(_)) && self.any(metric, multiplies));
                let is_invented = is_merged && theirs.number() == Some(0.0) && self.any(metric, picks);
                when(is_invented, Difference::FirstAndLast)
                    .or(when(is_truncated, Difference::Integers))
                    .or_else(|| self.of_values(metric, is_merged))
            }
            Symptom::Outputs(theirs, ours) if self.returns_outputs() => {
                when(self.expression_differs(theirs, ours), Difference::Expressions)
                    .or_else(|| self.of_values("", true))
            }
            Symptom::Outputs(..) => None,
        };
        particular.or_else(|| self.of_anything())
    }

    /// Whether a sub-query that may have given a result of this metric meets a condition.
    fn any(&self, metric: &str, condition: impl Fn(&SubQuery) -> bool) -> bool {
        let any_metric = metric.is_empty() || self.route != Route::Query;
        self.query.queries.iter().any(|each| (any_metric || metric.starts_with(&each.metric)) && condition(each))
    }

    fn calls(&self, functions: &[&str]) -> bool {
        let names = self.text.split('(').rev().skip(1).filter_map(|before| before.rsplit(['=', ',', ' ']).next());
        self.route == Route::Functions
            && names.into_iter().any(|name| functions.iter().any(|each| name.starts_with(each)))
    }

    fn of_their_refusal(&self, status: u16, message: &str) -> Option<Difference> {
        let has_punctuation = |filter: &Filter| filter.expression.contains([':', ',', '=', '{', '}']);
        if message.contains("Duplicate timestamp") {
            Some(Difference::RewrittenPoints)
        } else if self.route == Route::Functions {
            Some(Difference::Functions)
        } else if self.route == Route::Expressions {
            Some(Difference::Expressions)
        } else if status >= 500 || (self.is_get && self.any("", |each| each.filters.iter().any(has_punctuation))) {
            Some(Difference::ValidRequests)
        } else if message.contains("Got Infinity") {
            self.of_values("", true)
        } else {
            self.has_odd_time().then_some(Difference::Times)
        }
    }

    fn of_buckets(&self, metric: &str) -> Option<Difference> {
        let follows_calendar = |each: &SubQuery| match each.downsample.map(|downsample| downsample.interval) {
            Some(Interval::Calendar(_)) => true,
            Some(Interval::Fixed(_)) => self.query.use_calendar,
            _ => false,
        };
        let falls_back =
            |each: &SubQuery| matches!(each.rollup_usage, RollupUsage::Fallback | RollupUsage::FallbackRaw);
        first_of([
            (self.any(metric, follows_calendar), Difference::CalendarBuckets),
            (self.any(metric, falls_back), Difference::RollupFallback),
        ])
    }

    fn of_values(&self, metric: &str, is_merged: bool) -> Option<Difference> {
        let is_estimate =
            |function: Aggregator| matches!(function.function, Function::Percentile(_, Rank::R3 | Rank::R7));
        let estimates = |each: &SubQuery| {
            (is_merged && is_estimate(each.aggregator)) || each.downsample.is_some_and(|it| is_estimate(it.function))
        };
        first_of([
            (self.any(metric, estimates), Difference::EstimatedPercentiles),
            (is_merged && self.any(metric, |each| each.rate.is_some()), Difference::FirstRate),
        ])
        .or_else(|| self.of_buckets(metric))
    }

    /// The differences that change which points are read, and so may change anything.
    fn of_anything(&self) -> Option<Difference> {
        let has_inner_star = |filter: &Filter| {
            matches!(filter.kind, FilterType::Wildcard | FilterType::CaselessWildcard | FilterType::ShortWildcard)
                && filter.expression.trim_matches('*').contains('*')
        };
        let queries = &self.query.queries;
        let has_twins = queries.iter().enumerate().any(|(position, each)| {
            queries[..position]
                .iter()
                .any(|other| other != each && as_opentsdb_compares(other) == as_opentsdb_compares(each))
        });
        let has_both_lists =
            self.body.get("queries").items().iter().any(|each| each.has("tags") && each.has("filters"));
        first_of([
            (self.any("", |each| each.filters.iter().any(has_inner_star)), Difference::Globs),
            (self.any("", loses_a_filter) || has_both_lists, Difference::SeveralFilters),
            (has_twins, Difference::DistinctSubQueries),
            (self.has_odd_time(), Difference::Times),
            (self.calls(&["alias", "sum", "diff", "multiply", "divide", "highest", "moving"]), Difference::Functions),
        ])
    }

    /// A zone in a URL, which OpenTSDB does not read, or a time with decimals that it reads wrongly.
    fn has_odd_time(&self) -> bool {
        let is_odd =
            |time: &String| time.split_once('.').is_some_and(|(seconds, rest)| seconds.len() != 10 || rest.len() != 3);
        (self.is_get && self.query.timezone.is_some())
            || [&self.query.start].into_iter().chain(&self.query.end).any(is_odd)
    }

    fn expression_differs(&self, theirs: &Json, ours: &Json) -> bool {
        let expressions = self.body.get("expressions").items();
        let is_expression = |output: &Json| expressions.iter().any(|each| each.get("id") == output.get("id"));
        let has_one_row = |output: &Json| output.get("dps").items().len() == 1;
        let lacks_tags = |output: &Json| {
            output.get("meta").items().iter().skip(1).any(|it| it.get("commonTags").members().is_empty())
        };
        self.text.contains("timeoffset")
            || self.body.get("time").get("downsampler").has("fillPolicy")
            || expressions.iter().any(|each| each.has("fillPolicy") || each.get("expr").text().contains(['/', '%']))
            || ours.items().iter().any(|output| !is_expression(output) || has_one_row(output))
            || theirs.items().iter().any(|output| output.get("meta").items().len() > 2 && lacks_tags(output))
    }
}

/// Whether OpenTSDB's value could be Tidemark's, had it been computed in 64-bit integers.
fn looks_truncated(theirs: &Json, ours: &Json, is_merged: bool) -> bool {
    let (Json::Integer(theirs), Some(ours)) = (theirs, ours.number()) else { return false };
    // The fractions that were cut from several stand-ins can add up to a small whole number.
    let is_near = (*theirs as f64 - ours).abs() <= 1.0 + ours.abs() / 1000.0;
    ours.abs() >= EXACT_FLOATS_END || (is_merged && (ours.fract() != 0.0 || is_near))
}

fn first_of<const N: usize>(candidates: [(bool, Difference); N]) -> Option<Difference> {
    candidates.into_iter().find_map(|(applies, difference)| applies.then_some(difference))
}

/// OpenTSDB mishandles a list beside another filter on its key, and two lists under `explicitTags`.
fn loses_a_filter(sub_query: &SubQuery) -> bool {
    let lists = || sub_query.filters.iter().filter(|filter| filter.kind == FilterType::LiteralOr);
    lists().any(|list| sub_query.filters.iter().filter(|filter| filter.key == list.key).count() > 1)
        || (sub_query.explicit_tags && lists().filter(|list| list.expression.contains('|')).count() > 1)
}

/// Without what OpenTSDB overlooks when it merges equal sub-queries.
fn as_opentsdb_compares(sub_query: &SubQuery) -> SubQuery {
    let plain = |filter: &Filter| Filter {
        expression: filter.expression.trim_matches('*').to_owned(),
        group_by: false,
        ..filter.clone()
    };
    SubQuery {
        filters: sub_query.filters.iter().map(plain).collect(),
        rollup_usage: RollupUsage::default(),
        ..sub_query.clone()
    }
}
