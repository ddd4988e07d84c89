//! Finds the series that a selector means. Postings narrow the field, and each candidate's own tags decide.

use hashbrown::HashMap;
use roaring::RoaringBitmap;
use tidemark_model::{Error, Result, Selector, SeriesKeys, SeriesRef, Tag, TagFilter, Uid, UidKind, ValueFilter};

use super::names::Namer;
use super::series_entries::{each_in_block, each_in_posting};
use super::{Key, Space};
use crate::blocking::in_place;
use crate::engine::Engine;
use crate::ids::Family;
use crate::version::Version;
use crate::wire::Reader;

/// Testing a candidate's tags costs about as much as reading this many bytes of postings.
const POSTING_BYTES_PER_CANDIDATE: u64 = 16;
/// What a posting's key and lookup count as.
const POSTING_OVERHEAD_BYTES: u64 = 8;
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
    verdicts: HashMap<(usize, Uid), bool>,
    failure: Option<Error>,
}

impl<'a> Matcher<'a> {
    pub fn new(engine: &'a Engine, selector: &'a Selector) -> Self {
        Self { selector, namer: engine.namer(UidKind::TagValue), verdicts: HashMap::new(), failure: None }
    }

    fn passes(&mut self, filter: usize, value: Uid) -> bool {
        let ValueFilter::Named(accepts) = &self.selector.filters[filter].values else { return true };
        *self.verdicts.entry((filter, value)).or_insert_with(|| match self.namer.name(value) {
            Ok(name) => name.is_some_and(|name| accepts(name)),
            Err(error) => {
                self.failure = Some(error);
                false
            }
        })
    }

    #[inline]
    pub fn matches(&mut self, tags: &[Tag]) -> bool {
        let selector = self.selector;
        selector.matches(SeriesRef { metric: selector.metric, tags }, |filter, value| self.passes(filter, value))
    }

    /// Fails if a name could not be read, which leaves the verdicts unsound.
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
        let mut candidates = among.cloned().unwrap_or_default();
        if among.is_none() {
            candidates.insert_range(0..version.ordinal_count(family)?);
        }
        if let Some(only) = &selector.only {
            let ordinals = only.iter().filter_map(|key| version.ordinal(family, &key.tags).transpose());
            candidates &= ordinals.collect::<Result<RoaringBitmap>>()?;
        }
        let (mut matcher, mut selection) = (Matcher::new(self, selector), Selection::default());
        let mut indexed = candidates.clone();
        indexed.remove_range(version.indexed_count(family)?..);
        let indexed = narrow(version, family, indexed, &mut matcher)?;

        let mut consider = |ordinal, tags: &[Tag]| {
            if matcher.matches(tags) {
                selection.push(ordinal, SeriesRef { metric: selector.metric, tags });
            }
        };
        in_place(indexed.len() as usize, || each_key(version, family, &indexed, &mut consider))?;
        // Reading a name waits for writers of series, who may be waiting for the lock held here. So names come after.
        let mut recent = Selection::default();
        for generation in &version.generations {
            for (ordinal, tags) in generation.series.read().in_family(family).into_iter().flat_map(|new| new.iter()) {
                let key = SeriesRef { metric: selector.metric, tags };
                if selector.matches(key, |_, _| true) && candidates.contains(ordinal) {
                    recent.push(ordinal, key);
                }
            }
        }
        recent.ordinals.iter().zip(recent.keys.iter()).for_each(|(&ordinal, key)| consider(ordinal, key.tags));
        matcher.finish().map(|()| selection)
    }
}

/// Leaves out candidates by those filters whose postings are cheaper to read than the candidates are to test.
fn narrow(
    version: &Version,
    family: Family,
    mut candidates: RoaringBitmap,
    matcher: &mut Matcher<'_>,
) -> Result<RoaringBitmap> {
    let mut filters: Vec<_> = matcher.selector.filters.iter().enumerate().collect();
    filters.retain(|(_, filter)| matches!(filter.values, ValueFilter::OneOf(_) | ValueFilter::Named(_)));
    // Small allowances first, so that one host's posting is found before a whole data centre's is read.
    let mut allowance = 256;
    while !filters.is_empty() {
        let worthwhile = candidates.len() * POSTING_BYTES_PER_CANDIDATE;
        let mut waiting = Vec::new();
        for (place, filter) in filters {
            let bytes = allowance.min(candidates.len() * POSTING_BYTES_PER_CANDIDATE);
            let postings = (bytes / POSTING_OVERHEAD_BYTES) as usize;
            match in_place(postings, || passing(version, family, filter, bytes, |value| matcher.passes(place, value)))?
            {
                Some(passing) => candidates &= passing,
                None => waiting.push((place, filter)),
            }
        }
        if allowance >= worthwhile {
            break;
        }
        (filters, allowance) = (waiting, 16 * allowance);
    }
    Ok(candidates)
}

/// The series that pass a filter, unless finding them means reading more than so many bytes of postings.
fn passing(
    version: &Version,
    family: Family,
    filter: &TagFilter,
    mut bytes_left: u64,
    mut passes: impl FnMut(Uid) -> bool,
) -> Result<Option<RoaringBitmap>> {
    let prefix = Key::of_family(Space::Posting, family).number(filter.key.0);
    let mut cursor = version.cursor(prefix.clone());
    let wanted: Vec<Option<Uid>> = match &filter.values {
        ValueFilter::OneOf(values) if values.len() as u64 * POSTING_OVERHEAD_BYTES > bytes_left => return Ok(None),
        ValueFilter::OneOf(values) => values.iter().copied().map(Some).collect(),
        _ => vec![None],
    };
    let mut ordinals = Vec::new();
    for wanted in wanted {
        cursor.seek(&prefix.clone().number(wanted.unwrap_or_default().0))?;
        while let Some((key, posting)) = cursor.next_entry()? {
            let mut key = Reader(key);
            let (value, base) = (Uid(key.ordered()?), key.ordered()?);
            if wanted.is_some_and(|wanted| wanted != value) {
                break;
            }
            let passes = passes(value);
            let cost = POSTING_OVERHEAD_BYTES + if passes { posting.len() as u64 } else { 0 };
            let Some(left) = bytes_left.checked_sub(cost) else { return Ok(None) };
            bytes_left = left;
            if passes {
                each_in_posting(base, posting, |ordinal| ordinals.push(ordinal))?;
            }
        }
    }
    ordinals.sort_unstable();
    Ok(Some(ordinals.into_iter().collect()))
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
            cursor.seek(&prefix.clone().number(next))?;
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
