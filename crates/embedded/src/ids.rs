//! How the store numbers series.

use std::ops::RangeInclusive;

use roaring::RoaringBitmap;
use tidemark_model::{Error, Result, SeriesToken};

use crate::wire::{Decoded, Malformed, Put, Reader};

/// One metric's data of one kind. A query reads one family, so each file keeps a family's series together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Family(pub u32);

impl Family {
    /// Numbers from here on are parts of the families below.
    pub const LIMIT: u32 = 1 << 28;
    pub const PARTS: u32 = 8;

    /// Part 0 is the family itself. The others share its ordinals, and each holds one field of its aged summaries.
    pub fn part(self, part: u32) -> Self {
        Self(self.0 % Self::LIMIT + part * Self::LIMIT)
    }

    pub fn parts(self) -> impl Iterator<Item = Self> {
        (0..Self::PARTS).map(move |part| self.part(part))
    }
}

/// A series, for good: neither number is ever given out again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesId {
    pub family: Family,
    /// Counts a family's series in the order of their first appearance, so sets of them are mostly ranges.
    pub ordinal: u32,
}

impl SeriesId {
    pub fn token(self) -> SeriesToken {
        (u64::from(self.family.0) << 32 | u64::from(self.ordinal)).to_le_bytes().to_vec()
    }

    #[inline]
    pub fn from_token(token: &[u8]) -> Result<Self> {
        let foreign = |_| Error::Invalid("A series token comes from another store".into());
        let number = u64::from_le_bytes(token.try_into().map_err(foreign)?);
        Ok(Self { family: Family((number >> 32) as u32), ordinal: number as u32 })
    }
}

/// Appends ascending ordinals as ranges. A lone one takes a byte or two, where a bitmap's header alone takes fifteen.
pub fn encode_ordinals(ordinals: impl IntoIterator<Item = u32>, out: &mut Vec<u8>) {
    let mut ordinals = ordinals.into_iter().map(u64::from).peekable();
    let mut next = 0;
    while let Some(first) = ordinals.next() {
        let mut last = first;
        while ordinals.next_if_eq(&(last + 1)).is_some() {
            last += 1;
        }
        out.put_varint((first - next) << 1 | u64::from(last > first));
        if last > first {
            out.put_varint(last - first);
        }
        next = last + 1;
    }
}

/// Passes on each range that [`encode_ordinals`] wrote.
#[inline]
pub fn each_range(bytes: &[u8], mut take: impl FnMut(RangeInclusive<u32>)) -> Decoded<()> {
    let (mut reader, mut next) = (Reader(bytes), 0u64);
    while !reader.is_empty() {
        let code = reader.varint()?;
        let first = next + (code >> 1);
        let last = first.saturating_add(if code & 1 == 1 { reader.varint()? } else { 0 });
        take(first as u32..=u32::try_from(last).map_err(|_| Malformed("an ordinal is out of range"))?);
        next = last + 1;
    }
    Ok(())
}

pub fn decode_ordinals(bytes: &[u8]) -> Decoded<RoaringBitmap> {
    let mut ordinals = RoaringBitmap::new();
    each_range(bytes, |range| {
        if range.start() == range.end() {
            ordinals.insert(*range.start());
        } else {
            ordinals.insert_range(range);
        }
    })?;
    Ok(ordinals)
}
