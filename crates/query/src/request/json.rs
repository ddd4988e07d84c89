//! Queries as JSON bodies.
//!
//! Clients rely on OpenTSDB's leniency: numbers and booleans arrive as strings and the other way round, `null` means
//! absent, and members that nobody asked for ride along.

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use tidemark_model::{Error, Result};

use super::{Filter, Query, Rate, RollupUsage, SubQuery, parse_counter_limit};
use crate::invalid;

/// Parses a request's body.
pub(crate) fn parse_body(body: &[u8]) -> Result<Value> {
    if body.trim_ascii().is_empty() {
        return Err(invalid("Missing message content"));
    }
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    serde_json::from_slice(body).map_err(|error| invalid(format!("Unable to parse the given JSON: {error}")))
}

/// A JSON object, read member by member.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a>(&'a Map<String, Value>);

fn wrong_type(name: &str, expected: &str) -> Error {
    invalid(format!("Unable to parse the given JSON: '{name}' must be {expected}"))
}

fn text<'a>(value: &'a Value, name: &str) -> Result<Cow<'a, str>> {
    match value {
        Value::String(text) => Ok(Cow::Borrowed(text)),
        Value::Number(_) | Value::Bool(_) => Ok(Cow::Owned(value.to_string())),
        _ => Err(wrong_type(name, "a string or a number")),
    }
}

impl<'a> Object<'a> {
    pub(crate) fn new(value: &'a Value, name: &str) -> Result<Self> {
        value.as_object().map(Self).ok_or_else(|| wrong_type(name, "an object"))
    }

    fn get(self, name: &str) -> Option<&'a Value> {
        self.0.get(name).filter(|value| !value.is_null() && value.as_str() != Some(""))
    }

    pub(crate) fn text(self, name: &str) -> Result<Option<Cow<'a, str>>> {
        self.get(name).map(|value| text(value, name)).transpose()
    }

    pub(crate) fn string(self, name: &str) -> Result<Option<String>> {
        Ok(self.text(name)?.map(Cow::into_owned))
    }

    pub(crate) fn parsed<T: std::str::FromStr<Err = Error>>(self, name: &str) -> Result<Option<T>> {
        self.text(name)?.map(|text| text.parse()).transpose()
    }

    pub(crate) fn optional_flag(self, name: &str) -> Result<Option<bool>> {
        let flag = |value: &Value| match value {
            Value::Bool(flag) => Some(*flag),
            Value::Number(number) => number.as_i64().map(|number| number != 0),
            _ => value.as_str()?.to_ascii_lowercase().parse().ok(),
        };
        self.get(name).map(|value| flag(value).ok_or_else(|| wrong_type(name, "true or false"))).transpose()
    }

    pub(crate) fn flag(self, name: &str) -> Result<bool> {
        Ok(self.optional_flag(name)?.unwrap_or(false))
    }

    pub(crate) fn object(self, name: &str) -> Result<Option<Self>> {
        self.get(name).map(|value| Self::new(value, name)).transpose()
    }

    fn list<T>(self, name: &str, read: impl Fn(&'a Value) -> Result<T>) -> Result<Vec<T>> {
        let Some(value) = self.get(name) else { return Ok(Vec::new()) };
        value.as_array().ok_or_else(|| wrong_type(name, "an array"))?.iter().map(read).collect()
    }

    pub(crate) fn strings(self, name: &str) -> Result<Vec<String>> {
        self.list(name, |value| Ok(text(value, name)?.into_owned()))
    }

    pub(crate) fn objects<T>(self, name: &str, read: impl Fn(Self) -> Result<T>) -> Result<Vec<T>> {
        self.list(name, |value| read(Self(value.as_object().ok_or_else(|| wrong_type(name, "an array of objects"))?)))
    }
}

impl Query {
    /// Reads the body of a `POST /api/query`.
    pub fn from_json(body: &[u8]) -> Result<Self> {
        Self::from_object(Object::new(&parse_body(body)?, "the body")?)
    }

    pub(crate) fn from_object(body: Object<'_>) -> Result<Self> {
        Ok(Self {
            start: body.string("start")?.unwrap_or_default(),
            end: body.string("end")?,
            timezone: body.string("timezone")?,
            queries: body.objects("queries", sub_query)?,
            ms_resolution: body.flag("msResolution")?,
            use_calendar: body.flag("useCalendar")?,
            no_annotations: body.flag("noAnnotations")?,
            global_annotations: body.flag("globalAnnotations")?,
            show_tsuids: body.flag("showTSUIDs")?,
            show_query: body.flag("showQuery")?,
            show_stats: body.flag("showStats")?,
            show_summary: body.flag("showSummary")?,
            arrays: false,
            whole_window: false,
            delete: body.flag("delete")?,
            override_byte_limit: body.flag("overrideByteLimit")?,
            override_point_limit: body.flag("overrideDataPointLimit")?,
        })
    }
}

fn sub_query(object: Object<'_>) -> Result<SubQuery> {
    let options = object.object("rateOptions")?.map(rate).transpose()?;
    let percent = |value| text(value, "percentiles")?.parse().map_err(|_| wrong_type("percentiles", "numbers"));
    let mut percentiles: Vec<f32> = object.list("percentiles", percent)?;
    percentiles.sort_by(f32::total_cmp);
    Ok(SubQuery {
        aggregator: object.parsed("aggregator")?.ok_or_else(|| invalid("Missing the aggregation function"))?,
        metric: object.string("metric")?.unwrap_or_default(),
        tsuids: object.strings("tsuids")?,
        filters: filters(object)?,
        explicit_tags: object.flag("explicitTags")?,
        downsample: object.parsed("downsample")?,
        rate: object.flag("rate")?.then(|| options.unwrap_or_default()),
        percentiles,
        show_histogram_buckets: object.flag("showHistogramBuckets")?,
        rollup_usage: RollupUsage::parse(&object.text("rollupUsage")?.unwrap_or_default()),
        pre_aggregate: object.flag("preAggregate")?,
    })
}

/// Of `tags` and `filters`, the later in the text counts, unless it is empty.
fn filters(object: Object<'_>) -> Result<Vec<Filter>> {
    let mut chosen = Vec::new();
    for name in object.0.keys() {
        let filters = match name.as_str() {
            "filters" => object.objects(name, filter)?,
            "tags" => {
                let tags = object.object(name)?.into_iter().flat_map(|tags| tags.0);
                tags.map(|(key, value)| Filter::shorthand(key, &text(value, key)?, true)).collect::<Result<_>>()?
            }
            _ => continue,
        };
        if !filters.is_empty() {
            chosen = filters;
        }
    }
    Ok(chosen)
}

pub(crate) fn filter(object: Object<'_>) -> Result<Filter> {
    let kind = object.parsed("type")?.ok_or_else(|| invalid("The filter type cannot be null or empty"))?;
    let (key, expression) = (object.text("tagk")?.unwrap_or_default(), object.text("filter")?.unwrap_or_default());
    Filter::new(kind, &key, &expression, object.flag("groupBy")? || object.flag("group_by")?)
}

pub(crate) fn rate(object: Object<'_>) -> Result<Rate> {
    const MEMBERS: [&str; 5] = ["counter", "isCounter", "counterMax", "resetValue", "dropResets"];
    if let Some(unknown) = object.0.keys().find(|name| !MEMBERS.contains(&name.as_str())) {
        return Err(invalid(format!("Unable to parse the given JSON: rateOptions has no member '{unknown}'")));
    }
    let limit = |name, what| object.text(name)?.map(|text| parse_counter_limit(&text, what)).transpose();
    Ok(Rate {
        counter: object.flag("counter")? || object.flag("isCounter")?,
        counter_max: limit("counterMax", "Max value")?.unwrap_or(i64::MAX),
        reset_value: limit("resetValue", "Reset value")?.unwrap_or(0),
        drop_resets: object.flag("dropResets")?,
    })
}

impl SubQuery {
    /// The sub-query as `showQuery` repeats it, which is also a valid member of `queries`.
    pub fn to_json(&self) -> Value {
        let grouping = self.filters.iter().filter(|filter| filter.group_by);
        let tags =
            grouping.map(|filter| (filter.key.clone(), format!("{}({})", filter.kind.name(), filter.expression)));
        let filters = self.filters.iter().map(|filter| {
            json!({"tagk": filter.key, "filter": filter.expression, "group_by": filter.group_by, "type": filter.kind.name()})
        });
        let rate_options = self.rate.filter(|rate| *rate != Rate::default()).map(|rate| {
            json!({"counter": rate.counter, "dropResets": rate.drop_resets, "counterMax": rate.counter_max,
                   "resetValue": rate.reset_value})
        });
        json!({
            "aggregator": self.aggregator.name(),
            "metric": (!self.metric.is_empty()).then_some(&self.metric),
            "tsuids": (!self.tsuids.is_empty()).then_some(&self.tsuids),
            "downsample": self.downsample.map(|downsample| downsample.to_string()),
            "rate": self.rate.is_some(),
            "tags": tags.collect::<Value>(),
            "filters": filters.collect::<Value>(),
            "percentiles": (!self.percentiles.is_empty()).then_some(&self.percentiles),
            "rateOptions": rate_options,
            "explicitTags": self.explicit_tags,
            "preAggregate": self.pre_aggregate,
            "rollupUsage": (self.rollup_usage != RollupUsage::default()).then(|| self.rollup_usage.name()),
            "showHistogramBuckets": self.show_histogram_buckets,
        })
    }
}
