//! One page of keys and values, in order of key. A key leaves out what it shares with the one before, except at the
//! restarts, which a search bisects.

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
            key.iter().zip(&self.last_key).take_while(|(a, b)| a == b).count()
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
        if self.next >= self.end {
            return Ok(false);
        }
        let mut reader = Reader(&self.page[self.next..self.end]);
        self.key.truncate(reader.narrow()?);
        self.key.extend_from_slice(reader.bytes()?);
        let length = reader.narrow::<usize>()?.checked_sub(1);
        reader.take(length.unwrap_or(0))?;
        self.next = self.end - reader.0.len();
        self.value = length.map(|length| self.next - length..self.next);
        Ok(true)
    }

    /// Moves to the first entry at or after a key, and says whether there is one.
    pub fn seek(&mut self, target: &[u8]) -> Decoded<bool> {
        let (restarts, _) = self.page[self.end..].as_chunks::<2>();
        let offset = |restart: &[u8; 2]| usize::from(u16::from_le_bytes(*restart));
        let after = restarts.partition_point(|restart| {
            let key = self.page.get(offset(restart) + 1..).and_then(|entry| Reader(entry).bytes().ok());
            key.is_some_and(|key| key <= target)
        });
        self.next = restarts[..after].last().map_or(0, offset);
        while self.advance()? {
            if self.key() >= target {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
