//! One object of a write's body, in any of the shapes that OpenTSDB takes.

use jiter::{Jiter, JiterError, Peek};
use serde_json::{Map, Value};
use tidemark_model::{Histogram, Kind, Point, Timestamp};
use tidemark_schema::histogram::MAX_BUCKETS;

use super::Form;
use super::batch::{Adder, Datum};
use super::histogram;
use super::number::{parse_time, parse_value};
use super::refusal::{Reason, quote};
use super::rules::RollupSpec;

/// The most that `tsd.storage.max_tags` can be.
const MAX_TAGS: usize = 255;
const MAX_ECHOED_BYTES: usize = 1 << 20;

/// Each member is kept as its text, since a number's spelling decides its type. A null one counts as absent.
#[derive(Default)]
pub(super) struct JsonPoint {
    metric: Option<String>,
    timestamp: Option<String>,
    value: Option<String>,
    tags: Vec<(String, String)>,
    interval: Option<String>,
    aggregator: Option<String>,
    group_by: Option<String>,
    codec: Option<String>,
    underflow: Option<String>,
    overflow: Option<String>,
    buckets: Vec<(String, String)>,
    /// What is wrong with the shape of a member.
    misshapen: Option<String>,
}

/// The refused point at `position` of a body, as OpenTSDB echoes it: known members only, and the value as a string.
/// A point of more than a mebibyte is echoed as null.
pub fn echo_json_point(body: &[u8], position: usize) -> Value {
    let text = body.get(position..body.len().min(position + MAX_ECHOED_BYTES)).unwrap_or_default();
    let read = JsonPoint::read(&mut Jiter::new(text).with_allow_inf_nan());
    let Ok(Ok(point)) = read else { return Value::Null };
    let object = |pairs: Vec<(String, String)>| (!pairs.is_empty()).then(|| pairs.into_iter().collect::<Value>());
    let members = [
        ("metric", point.metric.map(Value::from)),
        ("timestamp", Some(point.timestamp.and_then(|text| text.parse::<i64>().ok()).unwrap_or(0).into())),
        ("value", point.value.map(Value::from)),
        ("tags", object(point.tags)),
        ("interval", point.interval.map(Value::from)),
        ("aggregator", point.aggregator.map(Value::from)),
        ("groupByAggregator", point.group_by.map(Value::from)),
    ];
    members.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect::<Map<_, _>>().into()
}

/// The text of a string, or the literal text of anything else but null.
fn text(json: &mut Jiter<'_>) -> Result<Option<String>, JiterError> {
    let peek = json.peek()?;
    if peek == Peek::String {
        return json.known_str().map(|text| Some(text.to_owned()));
    }
    let start = json.current_index();
    json.known_skip(peek)?;
    Ok((peek != Peek::Null).then(|| String::from_utf8_lossy(json.slice_to_current(start)).into_owned()))
}

impl JsonPoint {
    /// The outer error is of syntax, and fails the whole body. The inner one fails this point alone.
    pub fn read(json: &mut Jiter<'_>) -> Result<Result<Self, Reason>, JiterError> {
        if json.peek()? != Peek::Object {
            return Ok(Err(Reason::illegal(match text(json)? {
                None => "Unexpected null datapoint encountered in set.".to_owned(),
                Some(text) => format!("A data point must be an object, not {}", quote(text)),
            })));
        }
        let mut point = Self::default();
        let mut next = json.known_object()?.map(str::to_owned);
        while let Some(name) = next {
            match name.as_str() {
                "metric" => point.metric = text(json)?,
                "timestamp" => point.timestamp = timestamp(json)?,
                "value" => point.value = text(json)?,
                "interval" => point.interval = text(json)?,
                "aggregator" => point.aggregator = text(json)?,
                "groupByAggregator" => point.group_by = text(json)?,
                "id" => point.codec = text(json)?,
                "underflow" => point.underflow = text(json)?,
                "overflow" => point.overflow = text(json)?,
                "tags" => point.tags = point.pairs(json, "tags", MAX_TAGS)?,
                "buckets" => point.buckets = point.pairs(json, "buckets", MAX_BUCKETS)?,
                _ => json.next_skip()?,
            }
            next = json.next_key()?.map(str::to_owned);
        }
        Ok(Ok(point))
    }

    pub fn add_to(
        &self,
        adder: &mut Adder<'_>,
        position: usize,
        form: Form,
        extra_tag: Option<(&[u8], &[u8])>,
    ) -> Result<(), Reason> {
        if let Some(problem) = &self.misshapen {
            return Err(Reason::illegal(problem));
        }
        let metric = filled(&self.metric).ok_or_else(|| Reason::illegal("Metric name was empty"))?.as_bytes();
        let time = self.time()?;
        if form != Form::Histogram && filled(&self.value).is_none() {
            return Err(Reason::illegal("Empty value"));
        }
        let own_tags = self.tags.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes()));
        let tags: Vec<_> =
            own_tags.filter(|(key, _)| extra_tag.is_none_or(|(extra, _)| extra != *key)).chain(extra_tag).collect();
        if tags.is_empty() {
            return Err(Reason::illegal("Missing tags"));
        }
        let point =
            || parse_value(filled(&self.value).unwrap_or_default().as_bytes()).map(|value| Point { time, value });
        match form {
            Form::Put => adder.add_named(position, Kind::Number, Datum::Point(point()?), metric, &tags),
            Form::Rollup => {
                let [interval, aggregator, group_by] = [&self.interval, &self.aggregator, &self.group_by].map(filled);
                adder.add_rollup(position, &RollupSpec { interval, aggregator, group_by }, metric, point()?, tags)
            }
            Form::Histogram => {
                let histogram = self.histogram(adder.rules.histogram_codec()?)?;
                adder.add_named(position, Kind::Histogram, Datum::Histogram(time, histogram.into()), metric, &tags)
            }
        }
    }

    /// The members of an object, up to `most` of them, so that one huge point cannot fill memory.
    fn pairs(&mut self, json: &mut Jiter<'_>, name: &str, most: usize) -> Result<Vec<(String, String)>, JiterError> {
        let mut pairs = Vec::new();
        if json.peek()? != Peek::Object {
            self.misshapen = text(json)?.map(|_| format!("'{name}' must be an object")).or(self.misshapen.take());
            return Ok(pairs);
        }
        let mut next = json.known_object()?.map(str::to_owned);
        while let Some(key) = next {
            pairs.push((key, text(json)?.unwrap_or_default()));
            if pairs.len() > most {
                self.misshapen = Some(format!("Too many {name}: over {most}"));
                while json.next_key_bytes()?.is_some() {
                    json.next_skip()?;
                }
                break;
            }
            next = json.next_key()?.map(str::to_owned);
        }
        Ok(pairs)
    }

    fn time(&self) -> Result<Timestamp, Reason> {
        let text = filled(&self.timestamp).filter(|text| *text != "0" && !text.starts_with('-'));
        let time = parse_time(text.ok_or_else(|| Reason::illegal("Invalid timestamp"))?.as_bytes());
        time.map_err(|reason| Reason::illegal(format!("Invalid timestamp: {}", reason.message)))
    }

    fn histogram(&self, codec: u8) -> Result<Histogram, Reason> {
        match filled(&self.value) {
            Some(encoded) => {
                histogram::from_base64(codec, filled(&self.codec).unwrap_or("0").as_bytes(), encoded.as_bytes())
            }
            None if self.buckets.is_empty() && self.underflow.is_none() && self.overflow.is_none() => {
                Err(Reason::illegal("Histogram buckets cannot be null or empty if 'value' is empty."))
            }
            None => {
                let beyond = [("u", &self.underflow), ("o", &self.overflow)]
                    .map(|(side, count)| filled(count).map(|count| (side, count)));
                let buckets = self.buckets.iter().map(|(bounds, count)| (bounds.as_str(), count.as_str()));
                histogram::from_counts(codec, buckets.chain(beyond.into_iter().flatten()))
            }
        }
    }
}

fn filled(member: &Option<String>) -> Option<&str> {
    member.as_deref().filter(|text| !text.is_empty())
}

/// As in OpenTSDB, a timestamp that is a JSON number loses its fraction.
fn timestamp(json: &mut Jiter<'_>) -> Result<Option<String>, JiterError> {
    let is_number = json.peek()?.is_num();
    let whole = |text: &str| text.parse::<f64>().ok().filter(|_| is_number && text.contains(['.', 'e', 'E']));
    Ok(text(json)?.map(|text| whole(&text).map_or(text, |number| (number as i64).to_string())))
}
