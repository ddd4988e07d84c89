//! Matches the series of several results by their tags, and their points by time.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidemark_model::{Result, Uid, Window};

use crate::merge::union;
use crate::{AnswerSeries, Points, invalid};

/// Which tags say that two series belong together.
#[derive(Clone, Copy)]
pub(super) struct JoinKey<'a> {
    /// If given, only tags with these keys count.
    pub only: Option<&'a [String]>,
    /// Whether the keys that were aggregated away must be the same too.
    pub aggregated_keys: bool,
}

impl JoinKey<'_> {
    fn of(self, series: &AnswerSeries) -> Vec<Uid> {
        let (tags, aggregated) = &series.uids;
        let counts = |position: usize| {
            self.only
                .is_none_or(|keys| keys.iter().any(|key| series.tags.get(position).is_some_and(|tag| **key == *tag.0)))
        };
        let counted = tags.iter().enumerate().filter(|(position, _)| counts(*position));
        let mut key: Vec<Uid> = counted.flat_map(|(_, tag)| [tag.key, tag.value]).collect();
        // OpenTSDB lets totals of everything meet, whatever went into them.
        if self.aggregated_keys && !tags.is_empty() {
            key.extend(aggregated);
        }
        key
    }
}

/// For each distinct key, in order, the series that each input has for it. Two series of one input may share a key only
/// if there is no other input, since nothing says which of them a partner belongs to.
pub(super) fn join<'a>(inputs: &[(&'a [AnswerSeries], JoinKey<'_>)]) -> Result<Vec<Vec<Option<&'a AnswerSeries>>>> {
    let mut matches = BTreeMap::new();
    for (position, (all, key)) in inputs.iter().enumerate() {
        for (ordinal, series) in all.iter().enumerate() {
            let key = (key.of(series), if inputs.len() == 1 { ordinal } else { 0 });
            let matched = matches.entry(key).or_insert_with(|| vec![None; inputs.len()]);
            if let Some(twin) = matched[position].replace(series) {
                return Err(invalid(format!(
                    "Ambiguous join: {} and {} are in one input and agree in every tag that it is joined on. \
                     Aggregate them, or join on a tag that tells them apart",
                    name(twin),
                    name(series)
                )));
            }
        }
    }
    Ok(matches.into_values().collect())
}

fn name(series: &AnswerSeries) -> String {
    let tags: Vec<_> = series.tags.iter().map(|(key, value)| format!("{key}={value}")).collect();
    format!("{}{{{}}}", series.metric, tags.join(","))
}

/// Every time at which one of the series has a point.
pub(super) fn all_times<'a>(series: impl Iterator<Item = &'a AnswerSeries>) -> Arc<[i64]> {
    union(series.map(|series| series.points.shared_times()), Window::new(i64::MIN, i64::MAX))
}

/// The series' value at each of `times`, which include its own. A gap or a NaN becomes `fill`.
pub(super) fn align(series: &AnswerSeries, times: &[i64], fill: f64) -> Vec<f64> {
    let values = series.points.floats().map(|value| if value.is_nan() { fill } else { value });
    if series.points.len() == times.len() {
        return values.collect();
    }
    let mut points = series.points.times().iter().zip(values).peekable();
    times.iter().map(|time| points.next_if(|(own, _)| *own == time).map_or(fill, |(_, value)| value)).collect()
}

/// A result with the name and tags of the first of the matched series, and the aggregated keys of them all.
pub(super) fn combined(matched: &[Option<&AnswerSeries>], points: Points) -> AnswerSeries {
    let present = || matched.iter().flatten();
    let first = present().next().expect("every key comes from some series");
    let aggregated: BTreeMap<_, _> =
        present().flat_map(|series| series.uids.1.iter().copied().zip(series.aggregate_tags.iter().cloned())).collect();
    AnswerSeries {
        query_index: first.query_index,
        metric: first.metric.clone(),
        tags: first.tags.clone(),
        uids: (first.uids.0.clone(), aggregated.keys().copied().collect()),
        aggregate_tags: aggregated.into_values().collect(),
        tsuids: present()
            .flat_map(|series| series.tsuids.iter().cloned())
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect(),
        points,
        ..AnswerSeries::default()
    }
}
