//! Finds the series that a selector means. Postings narrow the field, and each candidate's own tags decide.

use std::borrow::Cow;

use hashbrown::HashMap;
use roaring::RoaringBitmap;
use tidemark_model::{Error, Result, Selector, SeriesKeys, SeriesRef, Tag, Uid, UidKind, ValueFilter};

use super::names::Namer;
use super::postings::Postings;
use super::series_entries::each_in_block;
use super::{Key, Space};
use crate::blocking::in_place;
use crate::engine::Engine;
use crate::ids::Family;
use crate::version::Version;
use crate::wire::Reader;

/// A cursor steps to a key block this many ordinals ahead, and searches for one further off.
const NEAR_ORDINALS: u32 = 128;

#[derive(Default)]
pub struct Selection {
    /// Ascending.
    pub ordinals: Vec<u32>,
    pub keys: SeriesKeys,
}

impl Selection {
    #[inline]
    fn push(&mut self, ordinal: u32, key: SeriesRef<'_>) {
        self.ordinals.push(ordinal);
        self.keys.push(key);
    }
}

/// Tests series against a selector, asking about each tag value's name only once.
pub(super) struct Matcher<'a> {
    selector: &'a Selector,
    namer: Namer<'a>,
    /// The filters that every series to come is known to pass.
    is_passed: Vec<bool>,
    verdicts: HashMap<(usize, Uid), bool>,
    failure: Option<Error>,
}

impl<'a> Matcher<'a> {
    pub fn new(engine: &'a Engine, selector: &'a Selector) -> Self {
        let (is_passed, verdicts, failure) = Default::default();
        Self { selector, namer: engine.namer(UidKind::TagValue), is_passed, verdicts, failure }
    }

    fn passes(&mut self, filter: usize, value: Uid) -> bool {
        let ValueFilter::Named(test) = &self.selector.filters[filter].values else { return true };
        let mut judge = || test.accepts(self.namer.name(value)?.map(|name| &**name));
        self.is_passed.get(filter) == Some(&true)
            || (self.failure.is_none()
                && *self.verdicts.entry((filter, value)).or_insert_with(|| {
                    judge().unwrap_or_else(|error| {
                        self.failure = Some(error);
                        false
                    })
                }))
    }

    #[inline]
    pub fn matches(&mut self, tags: &[Tag]) -> bool {
        let selector = self.selector;
        selector.matches(SeriesRef { metric: selector.metric, tags }, |filter, value| self.passes(filter, value))
    }

    /// Fails if a name could not be read or tested, which leaves the verdicts unsound.
    pub fn finish(self) -> Result<()> {
        self.failure.map_or(Ok(()), Err)
    }
}

impl Engine {
    /// The selected series of a family, out of `among` if that is given.
    pub fn select(
        &self,
        version: &Version,
        family: Family,
        selector: &Selector,
        among: Option<&RoaringBitmap>,
    ) -> Result<Selection> {
        let mut candidates = among.map(Cow::Borrowed).unwrap_or_default();
        if among.is_none() {
            candidates.to_mut().insert_range(0..version.ordinal_count(family)?);
        }
        if let Some(only) = &selector.only {
            let ordinals = only.iter().filter_map(|key| version.ordinal(family, &key.tags).transpose());
            candidates = Cow::Owned(ordinals.collect::<Result<RoaringBitmap>>()? & &*candidates);
        }
        let mut indexed = Cow::Borrowed(&*candidates);
        if let Some(first_new) = version.first_new_ordinal(family) {
            indexed.to_mut().remove_range(first_new..);
        }
        let is_passed = Postings { engine: self, version, family }.narrow(selector, &mut indexed)?;
        let (mut matcher, mut selection) =
            (Matcher { is_passed, ..Matcher::new(self, selector) }, Selection::default());
        let mut consider = |matcher: &mut Matcher<'_>, ordinal, tags: &[Tag]| {
            if matcher.matches(tags) {
                selection.push(ordinal, SeriesRef { metric: selector.metric, tags });
            }
        };
        let count = indexed.len() as usize;
        in_place(count, || each_key(version, family, &indexed, |ordinal, tags| consider(&mut matcher, ordinal, tags)))?;

        // Reading a name waits for writers of series, who may be waiting for the lock held here. So names come after.
        let mut recent = Selection::default();
        for generation in &version.generations {
            if let Some(new) = generation.series.read().in_family(family) {
                new.each_likely(&selector.filters, |ordinal, tags| {
                    let key = SeriesRef { metric: selector.metric, tags };
                    if selector.matches(key, |_, _| true) && candidates.contains(ordinal) {
                        recent.push(ordinal, key);
                    }
                });
            }
        }
        matcher.is_passed.clear();
        let recent_keys = recent.ordinals.iter().zip(recent.keys.iter());
        in_place(recent_keys.len(), || {
            recent_keys.for_each(|(&ordinal, key)| consider(&mut matcher, ordinal, key.tags))
        });
        matcher.finish().map(|()| selection)
    }
}

/// Passes on the tags of those of some series that are in the key blocks, in order.
fn each_key(
    version: &Version,
    family: Family,
    ordinals: &RoaringBitmap,
    mut take: impl FnMut(u32, &[Tag]),
) -> Result<()> {
    let prefix = Key::of_family(Space::KeyBlock, family);
    let (mut cursor, mut wanted) = (version.cursor(prefix.clone()), ordinals.iter().peekable());
    let mut reached = None;
    while let Some(&next) = wanted.peek() {
        if reached.is_none_or(|reached| next - reached > NEAR_ORDINALS) {
            cursor.skip_to(&prefix.clone().number(next))?;
        }
        let Some((last, block)) = cursor.next_entry()? else { break };
        let last = Reader(last).ordered()? as u32;
        if last >= next {
            each_in_block(block, |ordinal, tags| {
                while let Some(candidate) = wanted.next_if(|&candidate| candidate <= ordinal) {
                    if candidate == ordinal {
                        take(ordinal, tags);
                    }
                }
            })?;
            while wanted.next_if(|&candidate| candidate <= last).is_some() {}
        }
        reached = Some(last);
    }
    Ok(())
}
