//! What a query returns.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tidemark_model::{Annotation, Name, Result, Store, Tag, Uid, UidKind, UidWidths, Window};

use crate::group::Members;
use crate::number::Scalar;
use crate::read::{Reading, WORK_PER_SERIES};
use crate::run::Run;
use crate::{Number, invalid};

/// The results of a [`Query`](crate::Query). They count against the engine's memory until this is dropped.
#[derive(Debug)]
pub struct Answer {
    /// The query's start, in milliseconds since 1970.
    pub start_ms: i64,
    /// The query's end, which is included.
    pub end_ms: i64,
    /// The results of each sub-query in turn.
    pub series: Vec<AnswerSeries>,
    /// The annotations that belong to no series, if the query asked for them.
    pub global_annotations: Vec<Annotation>,
    /// What each sub-query took.
    pub statistics: Vec<Statistics>,
    /// Whether OpenTSDB would list global annotations, even if none is in the range.
    pub(crate) is_annotated: bool,
    pub(crate) uid_widths: UidWidths,
    pub(crate) run: Arc<Run>,
}

/// One result: a group of series, aggregated.
#[derive(Clone, Debug, Default)]
pub struct AnswerSeries {
    /// The position of its sub-query.
    pub query_index: usize,
    /// The metric's name. Empty if the group has annotations and no points.
    pub metric: Name,
    /// The keys and values that all the series share.
    pub tags: Vec<(Name, Name)>,
    /// The keys that have more than one value among them.
    pub aggregate_tags: Vec<Name>,
    /// The series, in order, if the query asked for them.
    pub tsuids: Vec<String>,
    /// The series' annotations that start in the range, in order.
    pub annotations: Vec<Annotation>,
    /// The points in the range.
    pub points: Points,
    /// Whether the hours read held any annotation, which makes OpenTSDB list them even if none is in the range.
    pub(crate) is_annotated: bool,
    /// The UIDs of `tags` and of `aggregate_tags`, if an expression will join on them.
    pub(crate) uids: (Vec<Tag>, Vec<Uid>),
}

/// What one sub-query took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    /// The position of the sub-query.
    pub query_index: usize,
    /// Stored points read.
    pub points_read: u64,
    /// Points in the results.
    pub points_emitted: u64,
    /// From the first name looked up to the last result named.
    pub elapsed: Duration,
}

/// Ascending times, each with a number.
#[derive(Clone, Debug, Default)]
pub struct Points {
    times: Arc<[i64]>,
    numbers: Numbers,
    peak: f64,
}

/// A column of numbers, in the cheapest form that tells integers from floats.
#[derive(Clone, Debug)]
pub(crate) enum Numbers {
    Floats(Vec<f64>),
    /// Computed from integers, so that those that are whole are integers.
    FromIntegers(Vec<f64>),
    Each(Vec<Number>),
}

impl Default for Numbers {
    fn default() -> Self {
        Self::Floats(Vec::new())
    }
}

impl Numbers {
    #[inline]
    pub(crate) fn get(&self, position: usize) -> Number {
        match self {
            Self::Floats(floats) => Number::Float(floats[position]),
            Self::FromIntegers(floats) => Number::integer_if_whole(floats[position]),
            Self::Each(numbers) => numbers[position],
        }
    }

    #[inline]
    pub(crate) fn float(&self, position: usize) -> f64 {
        match self {
            Self::Floats(floats) | Self::FromIntegers(floats) => floats[position],
            Self::Each(numbers) => numbers[position].to_f64(),
        }
    }
}

impl Points {
    pub(crate) fn new(times: Arc<[i64]>, numbers: Numbers) -> Self {
        let peak = match &numbers {
            Numbers::Floats(floats) | Numbers::FromIntegers(floats) => {
                crate::reduce::fold(floats, 0.0, |peak: f64, value| peak.greater(value.abs()))
            }
            Numbers::Each(numbers) => numbers.iter().fold(0.0, |peak: f64, number| peak.greater(number.to_f64().abs())),
        };
        Self { times, numbers, peak }
    }

    /// Moves each point to the start of its second, unless two would meet there.
    pub(crate) fn floor_to_seconds(&mut self) {
        let floored = || self.times.iter().map(|ms| ms - ms.rem_euclid(1000));
        if self.times.iter().any(|ms| ms % 1000 != 0) && floored().is_sorted_by(|earlier, later| earlier < later) {
            self.times = floored().collect();
        }
    }

    /// Milliseconds since 1970.
    pub fn times(&self) -> &[i64] {
        &self.times
    }

    /// How many points there are.
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// The number at a position.
    #[inline]
    pub fn value(&self, position: usize) -> Number {
        self.numbers.get(position)
    }

    /// Each number as the nearest float.
    pub fn floats(&self) -> impl ExactSizeIterator<Item = f64> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|position| self.numbers.float(position))
    }

    /// Each time with its number.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (i64, Number)> + DoubleEndedIterator + Clone {
        self.times.iter().enumerate().map(|(position, &time)| (time, self.value(position)))
    }

    /// The largest magnitude, passing over NaN.
    pub(crate) fn peak(&self) -> f64 {
        self.peak
    }

    pub(crate) fn has_only_floats(&self) -> bool {
        matches!(self.numbers, Numbers::Floats(_))
    }

    /// Moves every point later.
    pub(crate) fn shift(&mut self, offset_ms: i64) {
        self.times = self.times.iter().map(|time| time + offset_ms).collect();
    }

    pub(crate) fn shared_times(&self) -> &Arc<[i64]> {
        &self.times
    }
}

/// A result that has yet to be given its names.
pub(crate) struct Unnamed {
    pub members: Members,
    pub metric: Name,
    pub points: Points,
}

/// Gives results their names, looking each kind up in one batch.
pub(crate) async fn name(
    reading: &Reading,
    query_index: usize,
    keeps_uids: bool,
    results: Vec<Unnamed>,
) -> Result<Vec<AnswerSeries>> {
    let work = results.iter().map(|result| (1 + result.members.keys.len()) * WORK_PER_SERIES).sum();
    let list_uids = || {
        let (mut keys, mut values) = (Dictionary::default(), Dictionary::default());
        for Unnamed { members, .. } in &results {
            members.varying_keys().for_each(|key| keys.want(key));
            for tag in members.common_tags() {
                keys.want(tag.key);
                values.want(tag.value);
            }
        }
        Ok((keys, values, results))
    };
    let (mut keys, mut values, results) = reading.run.call(work, list_uids).await?;
    keys.look_up(&*reading.store, UidKind::TagKey).await?;
    values.look_up(&*reading.store, UidKind::TagValue).await?;

    let (range, widths) = (reading.plan.range, reading.store.uid_widths());
    let name_one = move |Unnamed { mut members, metric, points }| {
        members.keys.sort_unstable();
        members.keys.dedup();
        let uids = keeps_uids.then(|| (members.common_tags().collect(), members.varying_keys().collect()));
        Ok(AnswerSeries {
            query_index,
            metric: if members.has_series() { metric } else { Name::default() },
            tags: members.common_tags().map(|tag| (keys.name(tag.key), values.name(tag.value))).collect(),
            aggregate_tags: members.varying_keys().map(|key| keys.name(key)).collect(),
            tsuids: members.keys.iter().map(|key| key.as_ref().tsuid(widths)).collect(),
            is_annotated: !members.annotations.is_empty(),
            annotations: starting_within(members.annotations, range),
            points,
            uids: uids.unwrap_or_default(),
        })
    };
    // One thread does it all: several would only contend for the counts of the names that every result shares.
    reading.run.call(work, move || results.into_iter().map(name_one).collect()).await
}

pub(crate) fn starting_within(mut annotations: Vec<Annotation>, range: Window) -> Vec<Annotation> {
    annotations.retain(|annotation| range.contains(annotation.start.ms()));
    annotations.sort_by(|left, right| (left.start.ms(), &left.series).cmp(&(right.start.ms(), &right.series)));
    annotations
}

/// Some UIDs of one kind, and then their names.
#[derive(Default)]
struct Dictionary {
    positions: HashMap<Uid, usize>,
    uids: Vec<Uid>,
    names: Vec<Name>,
}

impl Dictionary {
    fn want(&mut self, uid: Uid) {
        if *self.positions.entry(uid).or_insert(self.uids.len()) == self.uids.len() {
            self.uids.push(uid);
        }
    }

    async fn look_up(&mut self, store: &dyn Store, kind: UidKind) -> Result<()> {
        if self.uids.is_empty() {
            return Ok(());
        }
        for (name, uid) in store.names(kind, &self.uids).await?.into_iter().zip(&self.uids) {
            self.names.push(name.ok_or_else(|| {
                let hex = uid.to_hex(store.uid_widths().of(kind));
                invalid(format!("No such unique ID for '{kind}': {hex}. A selected series has a name that was deleted"))
            })?);
        }
        Ok(())
    }

    fn name(&self, uid: Uid) -> Name {
        self.names[self.positions[&uid]].clone()
    }
}
