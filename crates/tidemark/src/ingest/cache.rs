//! The cache from a series' text, as sent, to the store's token for it.
//!
//! It keeps a keyed 128-bit fingerprint in place of the text, so an entry takes about 30 bytes however long the names
//! are. Entries lie in order of arrival. Collectors send their series in the same order every time, so the entry after
//! the last hit is tried first, and a million series are then read from memory in sequence and not at random.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// Stands for a series' text. Among a billion texts, the chance that any two share one is below 2^-68.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint(u128);

impl Fingerprint {
    fn bucket(self) -> u64 {
        self.0 as u64
    }
}

/// The grammar that a text was read by. The same bytes may be a series in one and an error in another.
#[derive(Clone, Copy)]
pub(super) enum Spelling {
    Line,
    Json,
    Names,
}

/// Makes fingerprints, under seeds that no sender knows.
pub(super) struct Fingerprinter([[u64; 2]; 3]);

impl Fingerprinter {
    pub fn new() -> Self {
        Self([[(); 2]; 3].map(|pair| pair.map(|()| RandomState::new().hash_one(0))))
    }

    #[inline(always)]
    pub fn of(&self, spelling: Spelling, metric: &[u8], tags: &[u8]) -> Fingerprint {
        let [metric_seed, tags_seed] = self.0[spelling as usize];
        Fingerprint(xxh3_128_with_seed(metric, metric_seed) ^ xxh3_128_with_seed(tags, tags_seed))
    }
}

#[derive(Default)]
pub(super) struct SeriesCache {
    /// For each entry: the fingerprint, the token's length in two bytes, and the token.
    entries: Vec<u8>,
    /// Where each entry begins.
    index: HashTable<u32>,
    /// Counts clearings, so that a token found before one is not added after it.
    pub epoch: u64,
}

/// Where the entry after a sender's last hit begins.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor(usize);

const HEADER_BYTES: usize = 18;

#[inline(always)]
fn entry(entries: &[u8], start: usize) -> Option<(Fingerprint, &[u8])> {
    let (fingerprint, rest) = entries.get(start..)?.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    Some((Fingerprint(u128::from_le_bytes(*fingerprint)), rest.get(..usize::from(u16::from_le_bytes(*length)))?))
}

impl SeriesCache {
    #[inline(always)]
    pub fn get(&self, wanted: Fingerprint, cursor: &mut Cursor) -> Option<&[u8]> {
        let token_at =
            |start| entry(&self.entries, start).filter(|(found, _)| *found == wanted).map(|(_, token)| token);
        let token = token_at(cursor.0).or_else(|| {
            cursor.0 = *self.index.find(wanted.bucket(), |&start| token_at(start as usize).is_some())? as usize;
            token_at(cursor.0)
        })?;
        cursor.0 += HEADER_BYTES + token.len();
        Some(token)
    }

    /// Adds an entry, first dropping all others if they fill `max_bytes`, which must be under 4 GiB.
    pub fn insert(&mut self, fingerprint: Fingerprint, token: &[u8], max_bytes: usize) {
        let Ok(length) = u16::try_from(token.len()) else { return };
        if self.get(fingerprint, &mut Cursor::default()).is_some() {
            return;
        }
        if self.bytes() >= max_bytes {
            *self = Self { epoch: self.epoch, ..Self::default() };
        }
        let start = self.entries.len() as u32;
        self.entries.extend_from_slice(&fingerprint.0.to_le_bytes());
        self.entries.extend_from_slice(&length.to_le_bytes());
        self.entries.extend_from_slice(token);
        let bucket = |&start: &u32| entry(&self.entries, start as usize).map_or(0, |(found, _)| found.bucket());
        self.index.insert_unique(fingerprint.bucket(), start, bucket);
    }

    pub fn clear(&mut self) {
        *self = Self { epoch: self.epoch + 1, ..Self::default() };
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn bytes(&self) -> usize {
        self.entries.len() + self.index.allocation_size()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hit_in_any_order_gives_its_own_token_and_the_size_stays_bounded() {
        let (fingerprints, mut cache, mut cursor) = (Fingerprinter::new(), SeriesCache::default(), Cursor::default());
        let mut random = fastrand::Rng::with_seed(1);
        let mut hits = 0;
        for step in 0..50_000_u32 {
            let series = if step / 5000 % 2 == 0 { step % 500 } else { random.u32(..3000) };
            let token = series.to_string();
            let fingerprint = fingerprints.of(Spelling::Line, b"m", &series.to_le_bytes());
            match cache.get(fingerprint, &mut cursor) {
                Some(found) => {
                    assert_eq!(found, token.as_bytes());
                    hits += 1;
                }
                None => cache.insert(fingerprint, token.as_bytes(), 32 << 10),
            }
            assert!(cache.bytes() < 48 << 10);
        }
        assert!(hits > 20_000);
    }
}
