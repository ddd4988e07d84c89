//! Points between their parsing and their flush.

use std::ops::Range;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use parking_lot::RwLockReadGuard;
use tidemark_model::{Error, Histogram, Kind, Point, SeriesToken, Timestamp, WriteBatch};

use super::cache::{Cursor, Fingerprint, Fingerprinter, SeriesCache, Spelling};
use super::names::{NamedSeries, TagSink};
use super::refusal::{Outcome, Reason};
use super::rules::Rules;
use crate::Settings;

#[derive(Default)]
pub(super) struct Batch {
    /// Points with their tokens, in order of arrival.
    pub ready: WriteBatch,
    /// What follows them, from the first point that missed the cache.
    pub unresolved: Option<Box<Unresolved>>,
    pub outcome: Outcome,
}

/// Even a point that hits the cache waits here behind a miss: the two may be one series spelled in two ways, and the
/// later must win.
#[derive(Default)]
pub(super) struct Unresolved {
    pub series: NamedSeries,
    places: HashMap<Fingerprint, usize>,
    tokens: Vec<u8>,
    waiting: Vec<(usize, Target, Datum)>,
}

enum Target {
    /// A range of `tokens`.
    Known(Range<usize>),
    /// A place in `series`.
    Missed(usize),
}

pub(super) enum Datum {
    Point(Point),
    Histogram(Timestamp, Box<Histogram>),
}

impl Datum {
    #[inline(always)]
    fn time(&self) -> Timestamp {
        let (Self::Point(Point { time, .. }) | Self::Histogram(time, _)) = self;
        *time
    }

    #[inline(always)]
    fn push_to(self, batch: &mut WriteBatch, token: &[u8]) {
        match self {
            Self::Point(point) => batch.push(token, point),
            Self::Histogram(time, histogram) => batch.push_histogram(token, time, *histogram),
        }
    }
}

impl Batch {
    /// Moves the waiting points on, given what became of each series that missed, and which points are too old.
    pub fn release(
        &mut self,
        resolved: &[Result<SeriesToken, Reason>],
        too_old: impl Fn(&[u8], Timestamp) -> Option<Error>,
    ) {
        let Some(unresolved) = self.unresolved.take() else { return };
        for (position, target, datum) in unresolved.waiting {
            let token = match target {
                Target::Known(token) => Ok(&unresolved.tokens[token]),
                Target::Missed(place) => resolved[place].as_deref().map_err(Reason::clone),
            };
            match token.and_then(|token| too_old(token, datum.time()).map_or(Ok(token), |error| Err(error.into()))) {
                Ok(token) => datum.push_to(&mut self.ready, token),
                Err(reason) => self.outcome.refuse(position, reason),
            }
        }
    }
}

/// Adds points to a batch. It holds the cache's read lock, so it lives for one buffer of input.
pub(super) struct Adder<'a> {
    pub settings: &'a Settings,
    pub rules: &'a Rules,
    pub fingerprints: &'a Fingerprinter,
    /// The store may refuse a point before this time, so such a point waits for the flush to ask.
    pub closed_before_ms: i64,
    pub cache: RwLockReadGuard<'a, SeriesCache>,
    pub cursor: &'a mut Cursor,
    pub batch: &'a mut Batch,
}

impl Adder<'_> {
    /// Adds a point or a histogram. The names are read and checked only if the fingerprint is new.
    #[inline(always)]
    pub fn add(
        &mut self,
        position: usize,
        (fingerprint, kind): (Fingerprint, Kind),
        datum: Datum,
        metric: &[u8],
        give_tags: impl FnOnce(&mut TagSink<'_>) -> Result<(), Reason>,
    ) -> Result<(), Reason> {
        let token = self.cache.get(fingerprint, self.cursor);
        if let (Some(token), None) = (token, &self.batch.unresolved)
            && datum.time().ms() >= self.closed_before_ms
        {
            datum.push_to(&mut self.batch.ready, token);
            return Ok(());
        }
        let unresolved = self.batch.unresolved.get_or_insert_default();
        let target = unresolved.target(self.settings, token, (fingerprint, kind), metric, give_tags)?;
        unresolved.waiting.push((position, target, datum));
        Ok(())
    }

    /// Adds a point or a histogram whose names are already apart.
    pub fn add_named<Text: AsRef<[u8]>>(
        &mut self,
        position: usize,
        kind: Kind,
        datum: Datum,
        metric: &[u8],
        tags: &[(Text, Text)],
    ) -> Result<(), Reason> {
        let kind_code = match kind {
            Kind::Number => 0,
            Kind::PreAggregate => 1,
            Kind::Histogram => 2,
            Kind::Rollup { interval_secs, aggregator, pre_aggregated } => {
                u64::from(interval_secs) << 32 | u64::from(aggregator) << 16 | u64::from(pre_aggregated) << 8 | 3
            }
        };
        let mut text = Vec::with_capacity(256);
        text.extend_from_slice(&kind_code.to_le_bytes());
        for name in tags.iter().flat_map(|(key, value)| [key.as_ref(), value.as_ref()]) {
            text.extend_from_slice(&name.len().to_le_bytes());
            text.extend_from_slice(name);
        }
        let fingerprint = self.fingerprints.of(Spelling::Names, metric, &text);
        let give_tags =
            |sink: &mut TagSink<'_>| tags.iter().try_for_each(|(key, value)| sink.tag(key.as_ref(), value.as_ref()));
        self.add(position, (fingerprint, kind), datum, metric, give_tags)
    }

    /// Records the refusal, if that is what `added` is.
    #[inline(always)]
    pub fn settle(&mut self, position: usize, added: Result<(), Reason>) {
        if let Err(reason) = added {
            self.batch.outcome.refuse(position, reason);
        }
    }
}

impl Unresolved {
    #[cold]
    fn target(
        &mut self,
        settings: &Settings,
        token: Option<&[u8]>,
        series: (Fingerprint, Kind),
        metric: &[u8],
        give_tags: impl FnOnce(&mut TagSink<'_>) -> Result<(), Reason>,
    ) -> Result<Target, Reason> {
        if let Some(token) = token {
            self.tokens.extend_from_slice(token);
            return Ok(Target::Known(self.tokens.len() - token.len()..self.tokens.len()));
        }
        Ok(Target::Missed(match self.places.entry(series.0) {
            Entry::Occupied(place) => *place.get(),
            Entry::Vacant(place) => *place.insert(self.series.push(settings, series, metric, give_tags)?),
        }))
    }
}
