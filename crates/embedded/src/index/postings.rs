//! Narrows a selection by the postings of its filters, as far as that is cheaper than testing each series.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use roaring::RoaringBitmap;
use tidemark_model::{Result, Selector, TagFilter, Uid, UidKind, ValueFilter};

use super::series_entries::each_in_posting;
use super::{Key, Space};
use crate::blocking::in_place;
use crate::cache::{self, Cache};
use crate::engine::Engine;
use crate::ids::Family;
use crate::version::Version;
use crate::wire::Reader;

/// Testing a candidate's tags costs about as much as reading this many bytes of postings.
const POSTING_BYTES_PER_CANDIDATE: u64 = 16;
/// What a posting's key and lookup count as.
const POSTING_OVERHEAD_BYTES: u64 = 8;
/// Testing this many candidates costs no more than finding one posting.
const FEW_CANDIDATES: u64 = 4;
const MATCH_CACHE_BYTES: usize = 8 << 20;

/// The indexed series that pass each filter. Dashboards repeat their filters, and a test of names reads every value of
/// its key.
pub struct MatchCache(Cache<Question, Arc<Passing>>);

/// Its answer stays true of the series that it covers, so no entry ever needs to be dropped.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    family: Family,
    key: Uid,
    values: Values,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Values {
    Listed(Vec<Uid>),
    Named { test: Arc<str>, renamings: u64 },
}

struct Passing {
    ordinals: RoaringBitmap,
    /// It says nothing of the series from this one on.
    indexed_count: u32,
}

impl Default for MatchCache {
    fn default() -> Self {
        Self(cache::new(MATCH_CACHE_BYTES, 1024, |question, passing| {
            let values = match &question.values {
                Values::Listed(values) => size_of_val(&values[..]),
                Values::Named { test, .. } => test.len(),
            };
            300 + values + passing.ordinals.serialized_size()
        }))
    }
}

/// The postings of one family at one moment.
pub(super) struct Postings<'a> {
    pub engine: &'a Engine,
    pub version: &'a Version,
    pub family: Family,
}

impl Postings<'_> {
    /// Leaves out candidates, and says of each filter whether all that are left are known to pass it.
    pub fn narrow(&self, selector: &Selector, candidates: &mut Cow<'_, RoaringBitmap>) -> Result<Vec<bool>> {
        let (cache, mut is_passed) = (&self.engine.caches.matches.0, vec![false; selector.filters.len()]);
        let mut apply = |candidates: &mut Cow<'_, RoaringBitmap>, position: usize, passing: &Passing| {
            (*candidates, is_passed[position]) = (Cow::Owned(&**candidates & &passing.ordinals), true);
        };
        let mut waiting = Vec::new();
        for (position, filter) in selector.filters.iter().enumerate() {
            let Some(question) = self.question(filter).filter(|_| candidates.len() > FEW_CANDIDATES) else { continue };
            match cache.get(&question).filter(|passing| candidates.max() < Some(passing.indexed_count)) {
                Some(passing) => apply(candidates, position, &passing),
                None => waiting.push((position, question)),
            }
        }
        // Small allowances first, so that one host's posting is found before a whole data centre's is read.
        let mut allowance = 256;
        while !waiting.is_empty() {
            let worthwhile = candidates.len() * POSTING_BYTES_PER_CANDIDATE;
            for (position, question) in std::mem::take(&mut waiting) {
                if candidates.len() <= FEW_CANDIDATES {
                    break;
                }
                let bytes = allowance.min(candidates.len() * POSTING_BYTES_PER_CANDIDATE);
                let read = || self.read(&selector.filters[position], bytes);
                match in_place((bytes / POSTING_OVERHEAD_BYTES) as usize, read)? {
                    Some(ordinals) => {
                        let passing = Passing { ordinals, indexed_count: self.version.indexed_count(self.family)? };
                        apply(candidates, position, &passing);
                        cache.insert(question, Arc::new(passing));
                    }
                    None if allowance < worthwhile => waiting.push((position, question)),
                    None => {}
                }
            }
            allowance *= 16;
        }
        Ok(is_passed)
    }

    /// What to ask the cache, for a filter that postings can answer.
    fn question(&self, filter: &TagFilter) -> Option<Question> {
        let values = match &filter.values {
            ValueFilter::OneOf(values) => Values::Listed(values.clone()),
            ValueFilter::Named(test) => {
                Values::Named { test: test.text().clone(), renamings: self.engine.caches.renamings.load(SeqCst) }
            }
            ValueFilter::Any | ValueFilter::NoneOf(_) => return None,
        };
        Some(Question { family: self.family, key: filter.key, values })
    }

    /// The series that pass a filter, unless finding them means reading more than so many bytes of postings.
    fn read(&self, filter: &TagFilter, mut bytes_left: u64) -> Result<Option<RoaringBitmap>> {
        let wanted: Vec<Option<Uid>> = match &filter.values {
            ValueFilter::OneOf(values) if values.len() as u64 * POSTING_OVERHEAD_BYTES > bytes_left => return Ok(None),
            ValueFilter::OneOf(values) => values.iter().copied().map(Some).collect(),
            _ => vec![None],
        };
        let prefix = Key::of_family(Space::Posting, self.family).number(filter.key.0);
        let (mut cursor, mut namer) = (self.version.cursor(prefix.clone()), self.engine.namer(UidKind::TagValue));
        let (mut ordinals, mut verdict) = (Vec::new(), None);
        for wanted in wanted {
            cursor.skip_to(&prefix.clone().number(wanted.unwrap_or_default().0))?;
            while let Some((key, posting)) = cursor.next_entry()? {
                let mut key = Reader(key);
                let (value, base) = (Uid(key.ordered()?), key.ordered()?);
                if wanted.is_some_and(|wanted| wanted != value) {
                    break;
                }
                // A value has one posting from each flush, and they lie together.
                let passes = match (&filter.values, verdict) {
                    (_, Some((judged, passes))) if judged == value => passes,
                    (ValueFilter::Named(test), _) => test.accepts(namer.name(value)?.map(|name| &**name))?,
                    _ => true,
                };
                verdict = Some((value, passes));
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
}
