use std::fmt;
use std::sync::Arc;

use crate::{Kind, Result, SeriesKey, SeriesRef, Uid};

/// Which series of one metric are meant. A series must meet every condition.
#[derive(Clone, Debug)]
pub struct Selector {
    /// The UID of the metric.
    pub metric: Uid,
    /// Which of their data.
    pub kind: Kind,
    /// A series must have each filter's key, with a value that passes. A key may have several filters.
    pub filters: Vec<TagFilter>,
    /// Whether a series must have no keys but the filtered ones.
    pub explicit_tags: bool,
    /// If given, a series must be one of these. In ascending order.
    pub only: Option<Vec<SeriesKey>>,
}

/// A condition on one tag.
#[derive(Clone, Debug)]
pub struct TagFilter {
    /// The UID of the key, which a series must have.
    pub key: Uid,
    /// Which values pass.
    pub values: ValueFilter,
}

/// Which values of a tag pass.
#[derive(Clone, Debug)]
pub enum ValueFilter {
    /// All of them.
    Any,
    /// These, in ascending order.
    OneOf(Vec<Uid>),
    /// All but these, in ascending order.
    NoneOf(Vec<Uid>),
    /// Those whose name passes a test. A store applies it to each distinct value, not to each series.
    Named(NameTest),
}

type Accepts = dyn Fn(&str) -> Result<bool> + Send + Sync;

/// A test of a tag value's name. If it fails, so does the call that applied it.
#[derive(Clone)]
pub struct NameTest {
    text: Arc<str>,
    accepts: Arc<Accepts>,
}

impl NameTest {
    /// Tests with the same `text` must accept the same names, so that a store may remember their verdicts.
    pub fn new(text: &str, accepts: impl Fn(&str) -> Result<bool> + Send + Sync + 'static) -> Self {
        Self { text: text.into(), accepts: Arc::new(accepts) }
    }

    /// What tells it from other tests.
    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    /// A value whose name was deleted passes no test.
    #[inline]
    pub fn accepts(&self, name: Option<&str>) -> Result<bool> {
        name.map_or(Ok(false), &*self.accepts)
    }
}

impl Selector {
    /// Every series of a metric.
    pub fn metric(metric: Uid, kind: Kind) -> Self {
        Self { metric, kind, filters: Vec::new(), explicit_tags: false, only: None }
    }

    /// One series.
    pub fn series(key: SeriesKey, kind: Kind) -> Self {
        Self { metric: key.metric, kind, filters: Vec::new(), explicit_tags: false, only: Some(vec![key]) }
    }

    /// Whether a series is selected. For a [`ValueFilter::Named`], `passes` is asked instead, with the filter's
    /// position and the series' value, since only a store knows the names.
    pub fn matches(&self, series: SeriesRef<'_>, mut passes: impl FnMut(usize, Uid) -> bool) -> bool {
        let filtered = |key| self.filters.iter().any(|filter| filter.key == key);
        series.metric == self.metric
            && (!self.explicit_tags || series.tags.iter().all(|tag| filtered(tag.key)))
            && self.only.as_ref().is_none_or(|keys| keys.binary_search_by(|key| key.as_ref().cmp(&series)).is_ok())
            && self.filters.iter().enumerate().all(|(position, filter)| {
                series.value_of(filter.key).is_some_and(|value| match &filter.values {
                    ValueFilter::Any => true,
                    ValueFilter::OneOf(values) => values.binary_search(&value).is_ok(),
                    ValueFilter::NoneOf(values) => values.binary_search(&value).is_err(),
                    ValueFilter::Named(_) => passes(position, value),
                })
            })
    }
}

impl fmt::Debug for NameTest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}
