//! Narrows a selection by the postings of its filters, as far as that is cheaper than testing each series.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use roaring::RoaringBitmap;
use tidemark_model::{Result, Selector, TagFilter, Uid, UidKind, ValueFilter};

use super::series_entries::each_in_posting;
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
/// Testing this many candidates costs no more than finding one posting.
const FEW_CANDIDATES: u64 = 4;
const MATCH_CACHE_BYTES: u64 = 8 << 20;

/// The indexed series that passed tests of names. Such a test reads every value of its key, and dashboards repeat it.
pub struct MatchCache(Cache<Question, Arc<RoaringBitmap>, MatchWeight>);

/// Holds all that its answer depends on, so that no entry ever needs to be dropped.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    family: Family,
    key: Uid,
    test: Arc<str>,
    indexed_count: u32,
    renamings: u64,
}

#[derive(Clone)]
struct MatchWeight;

impl Weighter<Question, Arc<RoaringBitmap>> for MatchWeight {
    fn weight(&self, question: &Question, passing: &Arc<RoaringBitmap>) -> u64 {
        (200 + question.test.len() + passing.serialized_size()) as u64
    }
}

impl Default for MatchCache {
    fn default() -> Self {
        Self(Cache::with_weighter((MATCH_CACHE_BYTES >> 12) as usize, MATCH_CACHE_BYTES, MatchWeight))
    }
}

/// The postings of one family at one moment.
pub(super) struct Postings<'a> {
    pub engine: &'a Engine,
    pub version: &'a Version,
    pub family: Family,
    pub indexed_count: u32,
}

impl Postings<'_> {
    /// Leaves out candidates, and says of each filter whether all that are left are known to pass it.
    pub fn narrow(&self, selector: &Selector, candidates: &mut RoaringBitmap) -> Result<Vec<bool>> {
        let mut is_passed = vec![false; selector.filters.len()];
        let mut waiting: Vec<_> = selector.filters.iter().zip(&mut is_passed).collect();
        waiting.retain(|(filter, _)| matches!(filter.values, ValueFilter::OneOf(_) | ValueFilter::Named(_)));
        // Small allowances first, so that one host's posting is found before a whole data centre's is read.
        let mut allowance = 256;
        while !waiting.is_empty() {
            let worthwhile = candidates.len() * POSTING_BYTES_PER_CANDIDATE;
            for (filter, is_passed) in &mut waiting {
                let bytes = allowance.min(candidates.len() * POSTING_BYTES_PER_CANDIDATE);
                if candidates.len() > FEW_CANDIDATES
                    && let Some(passing) = self.passing(filter, bytes)?
                {
                    *candidates &= &*passing;
                    **is_passed = true;
                }
            }
            if allowance >= worthwhile {
                break;
            }
            waiting.retain(|(_, is_passed)| !**is_passed);
            allowance *= 16;
        }
        Ok(is_passed)
    }

    /// The series that pass a filter, unless finding them means reading more than so many bytes of postings.
    fn passing(&self, filter: &TagFilter, bytes: u64) -> Result<Option<Arc<RoaringBitmap>>> {
        let read =
            || Ok(in_place((bytes / POSTING_OVERHEAD_BYTES) as usize, || self.read(filter, bytes))?.map(Arc::new));
        let ValueFilter::Named(test) = &filter.values else { return read() };
        let (&Self { family, indexed_count, .. }, caches) = (self, &self.engine.caches);
        let renamings = caches.renamings.load(SeqCst);
        let question = Question { family, key: filter.key, test: test.text().clone(), indexed_count, renamings };
        if let Some(passing) = caches.matches.0.get(&question) {
            return Ok(Some(passing));
        }
        Ok(read()?.inspect(|passing| caches.matches.0.insert(question, passing.clone())))
    }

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
