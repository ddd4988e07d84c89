//! Series by name, as lookups, last values and metadata requests ask for them.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tidemark_model::{Error, Kind, Result, Selector, SeriesKey, SeriesRef, Tag, TagFilter, Uid, UidKind, ValueFilter};

use crate::Catalog;

/// Some series, written `metric{key=value,key=*,*=value}`. An absent part, or `*`, matches anything. A series must
/// meet the conditions of every key, and of one key any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SeriesPattern {
    /// The metric's name.
    pub metric: Option<String>,
    /// Conditions on tags. A series may have other tags too.
    pub tags: Vec<TagPattern>,
}

/// One condition of a [`SeriesPattern`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TagPattern {
    /// The key's name.
    pub key: Option<String>,
    /// The value's name.
    pub value: Option<String>,
}

impl FromStr for TagPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (key, value) = text
            .split_once('=')
            .filter(|&pair| pair != ("", ""))
            .ok_or_else(|| Error::Invalid(format!("Invalid tag '{text}': expected key=value")))?;
        Ok(Self { key: given(key), value: given(value) })
    }
}

impl FromStr for SeriesPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (metric, rest) = text.split_once('{').unwrap_or((text, "}"));
        let tags =
            rest.strip_suffix('}').ok_or_else(|| Error::Invalid(format!("Missing '}}' at the end of: {text}")))?;
        let tags: Vec<_> = tags.split_terminator(',').map(str::parse).collect::<Result<_>>()?;
        if metric.is_empty() && tags.is_empty() {
            return Err(Error::Invalid("Missing metric and tags. Please supply at least one value.".to_owned()));
        }
        Ok(Self { metric: given(metric), tags })
    }
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// The name, unless it stands for any.
fn literal(name: &Option<String>) -> Option<&str> {
    name.as_deref().filter(|name| !matches!(*name, "" | "*"))
}

/// A pattern as UIDs.
pub(crate) struct Resolved {
    pub(crate) metric: Option<Uid>,
    /// One for each key that was named.
    pub(crate) filters: Vec<TagFilter>,
    /// Unless it is empty, a series must have one of these values under some key. In ascending order.
    loose_values: Vec<Uid>,
}

impl Resolved {
    /// All that a store can check. [`Self::has_loose_value`] is the rest.
    pub(crate) fn selector(&self, metric: Uid, kind: Kind) -> Selector {
        Selector { filters: self.filters.clone(), ..Selector::metric(metric, kind) }
    }

    pub(crate) fn has_loose_values(&self) -> bool {
        !self.loose_values.is_empty()
    }

    pub(crate) fn has_loose_value(&self, series: SeriesRef<'_>) -> bool {
        !self.has_loose_values() || series.tags.iter().any(|tag| self.loose_values.binary_search(&tag.value).is_ok())
    }

    /// A test of the whole pattern, for series that did not come through a selector.
    pub(crate) fn matcher(&self) -> impl FnMut(SeriesRef<'_>) -> bool + '_ {
        let mut selector = self.selector(Uid::default(), Kind::Number);
        move |series| {
            selector.metric = self.metric.unwrap_or(series.metric);
            selector.matches(series, |_, _| true) && self.has_loose_value(series)
        }
    }
}

impl Catalog {
    pub(crate) async fn resolve(&self, pattern: &SeriesPattern) -> Result<Resolved> {
        let metric = self.existing_uids(UidKind::Metric, literal(&pattern.metric).as_slice()).await?.pop();
        let keys: Vec<&str> = pattern.tags.iter().filter_map(|tag| literal(&tag.key)).collect();
        let values: Vec<&str> = pattern.tags.iter().filter_map(|tag| literal(&tag.value)).collect();
        let mut keys = self.existing_uids(UidKind::TagKey, &keys).await?.into_iter();
        let mut values = self.existing_uids(UidKind::TagValue, &values).await?.into_iter();
        let mut by_key = BTreeMap::<Option<Uid>, Vec<Option<Uid>>>::new();
        for tag in &pattern.tags {
            let key = literal(&tag.key).and_then(|_| keys.next());
            by_key.entry(key).or_default().push(literal(&tag.value).and_then(|_| values.next()));
        }
        let mut resolved = Resolved { metric, filters: Vec::new(), loose_values: Vec::new() };
        for (key, mut values) in by_key {
            values.sort_unstable();
            values.dedup();
            // One `*` among the values lets all of them pass.
            let values: Option<Vec<Uid>> = values.into_iter().collect();
            match key {
                Some(key) => resolved
                    .filters
                    .push(TagFilter { key, values: values.map_or(ValueFilter::Any, ValueFilter::OneOf) }),
                None => resolved.loose_values = values.unwrap_or_default(),
            }
        }
        Ok(resolved)
    }

    /// The key of the one series that a pattern spells out in full. It need not have any points.
    pub async fn series_key(&self, pattern: &SeriesPattern) -> Result<SeriesKey> {
        let resolved = self.resolve(pattern).await?;
        let tag = |filter: &TagFilter| match &filter.values {
            ValueFilter::OneOf(values) if values.len() == 1 => Some(Tag { key: filter.key, value: values[0] }),
            _ => None,
        };
        match (resolved.metric, resolved.filters.iter().map(tag).collect::<Option<Vec<Tag>>>()) {
            (Some(metric), Some(tags)) if !tags.is_empty() && !resolved.has_loose_values() => {
                Ok(SeriesKey::new(metric, tags))
            }
            _ => {
                Err(Error::Invalid("Name one series in full: a metric, and one value for each of its tags".to_owned()))
            }
        }
    }
}
