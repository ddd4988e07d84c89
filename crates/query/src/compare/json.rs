//! JSON that keeps repeated keys, as OpenTSDB writes them, and is compared to within float rounding.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

const RELATIVE_TOLERANCE: f64 = 1e-9;
/// Of the largest number nearby.
const CANCELLATION_TOLERANCE: f64 = 1e-12;
const ABSOLUTE_TOLERANCE: f64 = 1e-9;
/// Arrays of names that OpenTSDB lists in the order of a hash table.
const UNORDERED: [&str; 2] = ["aggregateTags", "aggregatedTags"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Json {
    Null,
    Integer(i128),
    Float(f64),
    /// A string, or `true` or `false`.
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    /// What is not JSON is taken as text.
    pub(super) fn parse(bytes: &[u8]) -> Self {
        serde_json::from_slice(bytes).unwrap_or_else(|_| Self::Text(String::from_utf8_lossy(bytes).into_owned()))
    }

    pub(super) fn members(&self) -> &[(String, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub(super) fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    pub(super) fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    pub(super) fn number(&self) -> Option<f64> {
        match *self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Float(float) => Some(float),
            _ => None,
        }
    }

    /// A member, or null.
    pub(super) fn get(&self, name: &str) -> &Self {
        self.members().iter().find(|(key, _)| key == name).map_or(&Self::Null, |(_, value)| value)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        *self.get(name) != Self::Null
    }

    /// The times and values of `dps`, in either of its forms.
    pub(super) fn points(&self) -> Vec<(i64, &Self)> {
        let members = self.members().iter().filter_map(|(time, value)| Some((time.parse().ok()?, value)));
        let pairs =
            self.items().iter().filter_map(|pair| Some((pair.items().first()?.number()? as i64, pair.items().get(1)?)));
        members.chain(pairs).collect()
    }

    /// Whether two values agree. `scale` is the size of the numbers that they may have been computed from.
    pub(super) fn is_close(&self, other: &Self, scale: f64) -> bool {
        match (self.number(), other.number()) {
            (Some(left), Some(right)) if !matches!((self, other), (Self::Integer(_), Self::Integer(_))) => {
                let tolerance = RELATIVE_TOLERANCE * left.abs().max(right.abs()) + CANCELLATION_TOLERANCE * scale;
                (left - right).abs() <= tolerance + ABSOLUTE_TOLERANCE
            }
            _ => self == other,
        }
    }

    /// The first place at which Tidemark's value is not this one, OpenTSDB's. An absent member equals null.
    pub(super) fn first_mismatch(&self, ours: &Self, place: &str) -> Option<String> {
        match (self, ours) {
            (Self::Object(left), Self::Object(right)) => left
                .iter()
                .chain(right)
                .find_map(|(key, _)| self.get(key).first_mismatch(ours.get(key), &format!("{place}.{key}"))),
            (Self::Array(left), Self::Array(right)) if left.len() == right.len() => {
                let [mut left, mut right] = [left, right].map(Vec::from_iter);
                if UNORDERED.iter().any(|name| place.ends_with(name)) {
                    left.sort_by_key(|name| name.text());
                    right.sort_by_key(|name| name.text());
                }
                let mut pairs = left.into_iter().zip(right).enumerate().filter(|(_, (left, right))| left != right);
                pairs.find_map(|(position, (left, right))| left.first_mismatch(right, &format!("{place}[{position}]")))
            }
            _ => (!self.is_close(ours, 0.0)).then(|| format!("{place} is {self} in OpenTSDB and {ours} in Tidemark")),
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => formatter.write_str("null"),
            Self::Integer(integer) => write!(formatter, "{integer}"),
            Self::Float(float) => write!(formatter, "{float:?}"),
            Self::Text(text) => write!(formatter, "{:?}", text.chars().take(100).collect::<String>()),
            Self::Array(items) => write!(formatter, "an array of {}", items.len()),
            Self::Object(members) => write!(formatter, "an object of {}", members.len()),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Json, E> {
        Ok(Json::Text(truth.to_string()))
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Json, E> {
        Ok(Json::Integer(integer.into()))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Json, E> {
        Ok(Json::Integer(integer.into()))
    }

    fn visit_f64<E>(self, float: f64) -> Result<Json, E> {
        Ok(Json::Float(float))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Json::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose()).collect::<Result<_, _>>().map(Json::Object)
    }
}
