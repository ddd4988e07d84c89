//! One page of keys and values, in order of key. A key leaves out what it shares with the one before, except at the
//! restarts, which a search bisects.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use crate::wire::{Decoded, Malformed, Put, Reader};

const PAGE_BYTES: usize = 4096;
const RESTART_INTERVAL: usize = 16;
const MALFORMED: Malformed = Malformed("a page of entries is malformed");

#[derive(Default)]
pub struct EntriesWriter {
    bytes: Vec<u8>,
    restarts: Vec<u16>,
    count: usize,
    last_key: Vec<u8>,
}

impl EntriesWriter {
    pub fn count(&self) -> usize {
        self.count
    }

    /// A page takes two entries however large, or a tree of huge keys would never narrow to a root.
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= PAGE_BYTES && self.count >= 2
    }

    /// Adds to a page that is not full. `None` marks the key as removed.
    pub fn add(&mut self, key: &[u8], value: Option<&[u8]>) {
        debug_assert!(self.count == 0 || self.last_key.as_slice() < key);
        let shared = if self.count.is_multiple_of(RESTART_INTERVAL) {
            self.restarts.push(self.bytes.len() as u16);
            0
        } else {
            compare(key, &self.last_key).0
        };
        self.bytes.put_varint(shared as u64);
        self.bytes.put_bytes(&key[shared..]);
        self.bytes.put_varint(value.map_or(0, |value| value.len() as u64 + 1));
        self.bytes.extend_from_slice(value.unwrap_or_default());
        self.last_key.truncate(shared);
        self.last_key.extend_from_slice(&key[shared..]);
        self.count += 1;
    }

    /// The page and its last key. The writer starts afresh.
    pub fn take(&mut self) -> (Vec<u8>, Vec<u8>) {
        let Self { mut bytes, restarts, last_key, .. } = std::mem::take(self);
        bytes.extend(restarts.iter().flat_map(|offset| offset.to_le_bytes()));
        bytes.push(restarts.len() as u8);
        (bytes, last_key)
    }
}

/// A position in a page.
#[derive(Default)]
pub struct EntriesCursor {
    page: Arc<[u8]>,
    /// Where the entries end and the restarts begin.
    end: usize,
    next: usize,
    key: Vec<u8>,
    value: Option<Range<usize>>,
}

impl EntriesCursor {
    /// Moves to before the first entry of a page.
    pub fn load(&mut self, page: Arc<[u8]>) -> Decoded<()> {
        let restarts = usize::from(*page.last().ok_or(MALFORMED)?);
        self.end = page.len().checked_sub(1 + 2 * restarts).ok_or(MALFORMED)?;
        (self.page, self.next, self.value) = (page, 0, None);
        Ok(())
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    #[inline]
    pub fn value(&self) -> Option<&[u8]> {
        self.value.clone().map(|range| &self.page[range])
    }

    /// Moves to the next entry, and says whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Decoded<bool> {
        let Some((shared, rest)) = self.step()? else { return Ok(false) };
        self.key.truncate(shared);
        self.key.extend_from_slice(&self.page[rest]);
        Ok(true)
    }

    /// Moves on but for the key, and says how much of that is shared with the one before and where its rest is.
    #[inline(always)]
    fn step(&mut self) -> Decoded<Option<(usize, Range<usize>)>> {
        if self.next >= self.end {
            return Ok(None);
        }
        let mut reader = Reader(&self.page[self.next..self.end]);
        let (shared, rest) = (reader.narrow()?, reader.bytes()?.len());
        let key_end = self.end - reader.0.len();
        let length = reader.narrow::<usize>()?.checked_sub(1);
        reader.take(length.unwrap_or(0))?;
        self.next = self.end - reader.0.len();
        self.value = length.map(|length| self.next - length..self.next);
        Ok(Some((shared, key_end - rest..key_end)))
    }

    /// Moves to the first entry at or after a key, and says whether there is one. If not, [`Self::key`] means nothing.
    pub fn seek(&mut self, target: &[u8]) -> Decoded<bool> {
        let (restarts, _) = self.page[self.end..].as_chunks::<2>();
        let offset = |restart: &[u8; 2]| usize::from(u16::from_le_bytes(*restart));
        let after = restarts.partition_point(|restart| {
            let key = self.page.get(offset(restart) + 1..).and_then(|entry| Reader(entry).bytes().ok());
            key.is_some_and(|key| compare(key, target).1.is_le())
        });
        self.next = restarts[..after].last().map_or(0, offset);
        // How much the last key has in common with the target. One that shares more of that key is as far behind, so
        // no key need be put together but the one that is found.
        let mut matched = 0;
        while let Some((shared, rest)) = self.step()? {
            if shared <= matched {
                let (common, order) = compare(&self.page[rest.clone()], &target[shared..]);
                matched = shared + common;
                if order.is_ge() {
                    self.key.clear();
                    self.key.reserve(shared + rest.len());
                    self.key.extend_from_slice(&target[..shared]);
                    self.key.extend_from_slice(&self.page[rest]);
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// How many bytes two keys begin with in common, and their order. Keys differ too soon for `memcmp` to pay.
#[inline(always)]
fn compare(left: &[u8], right: &[u8]) -> (usize, Ordering) {
    let common = left.iter().zip(right).take_while(|(left, right)| left == right).count();
    (common, left.get(common).cmp(&right.get(common)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_search_lands_where_it_would_in_a_sorted_set() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut key = || (0..rng.u8(..7)).map(|_| rng.u8(..3)).collect::<Vec<_>>();
        for count in 0..200 {
            let (keys, mut writer): (BTreeSet<_>, _) = ((0..count).map(|_| key()).collect(), EntriesWriter::default());
            keys.iter().for_each(|key| writer.add(key, Some(key)));
            let mut cursor = EntriesCursor::default();
            cursor.load(writer.take().0.into()).unwrap();
            for target in (0..50).map(|_| key()) {
                let (mut found, mut is_at_entry) = (Vec::new(), cursor.seek(&target).unwrap());
                while is_at_entry {
                    assert_eq!(cursor.value(), Some(cursor.key()));
                    found.push(cursor.key().to_vec());
                    is_at_entry = cursor.advance().unwrap();
                }
                assert!(found.iter().eq(keys.range(target..)));
            }
        }
    }
}
