//! A Bloom filter of a file's keys. It is cut into pages, so that only the cache's share of it is in memory.

use tidemark_model::Result;

use super::pages::{PageFile, PageRef, PageWriter};
use crate::wire::{Decoded, Put, Reader};

/// With four probes, this lets through about one absent key in forty.
const BITS_PER_KEY: u64 = 8;
const PROBES: u32 = 4;
const MAX_PAGE_BYTES: u64 = 4096;
/// Each key misses the processor's cache. Setting the bits of many in one loop lets those misses overlap.
const KEYS_AT_ONCE: usize = 256;

/// The page that a key's hash falls on, and the byte and bit of each probe there.
fn probes(hash: u128, pages: u64, page_bytes: usize) -> (u64, impl Iterator<Item = (usize, u8)>) {
    let probe = move |probe: u32| {
        let bit = (usize::from((hash >> (16 * probe)) as u16) * 8 * page_bytes) >> 16;
        (bit / 8, 1 << (bit % 8))
    };
    ((hash >> 64) as u64 % pages, (0..PROBES).map(probe))
}

pub struct FilterWriter {
    bits: Vec<u8>,
    page_bytes: usize,
    /// Hashes whose bits are not set yet.
    pending: Vec<u128>,
}

impl FilterWriter {
    pub fn new(expected_keys: u64) -> Self {
        let bytes = expected_keys * BITS_PER_KEY / 8 + 1;
        let pages = bytes.div_ceil(MAX_PAGE_BYTES);
        let page_bytes = bytes.div_ceil(pages) as usize;
        Self { bits: vec![0; pages as usize * page_bytes], page_bytes, pending: Vec::new() }
    }

    fn pages(&self) -> u64 {
        (self.bits.len() / self.page_bytes) as u64
    }

    pub fn add(&mut self, key: &[u8]) {
        self.pending.push(Filter::hash(key));
        if self.pending.len() == KEYS_AT_ONCE {
            self.set_bits();
        }
    }

    fn set_bits(&mut self) {
        let pages = self.pages();
        for (page, probes) in self.pending.drain(..).map(|hash| probes(hash, pages, self.page_bytes)) {
            probes.for_each(|(byte, bit)| self.bits[page as usize * self.page_bytes + byte] |= bit);
        }
    }

    pub fn finish(mut self, file: &mut PageWriter) -> Result<Filter> {
        self.set_bits();
        let pages = self.bits.chunks(self.page_bytes).map(|page| file.write(page)).collect::<Result<Vec<_>>>()?;
        Ok(Filter { first: pages[0], pages: self.pages() })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Filter {
    first: PageRef,
    pages: u64,
}

impl Filter {
    pub fn hash(key: &[u8]) -> u128 {
        xxhash_rust::xxh3::xxh3_128(key)
    }

    pub fn encode(self, out: &mut Vec<u8>) {
        self.first.encode(out);
        out.put_varint(self.pages);
    }

    pub fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        Ok(Self { first: PageRef::decode(reader)?, pages: reader.varint()?.max(1) })
    }

    pub fn pages(self) -> impl Iterator<Item = PageRef> {
        (0..self.pages).map(move |page| self.first.nth(page))
    }

    pub fn may_hold(self, file: &PageFile, hash: u128) -> Result<bool> {
        let (page, mut probes) = probes(hash, self.pages, self.first.length as usize);
        let bits = file.cached(self.first.nth(page))?;
        Ok(probes.all(|(byte, bit)| bits.get(byte).is_none_or(|byte| byte & bit != 0)))
    }
}
