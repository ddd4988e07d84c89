//! A page of chunks. Each chunk's header gives only what differs from the one before, so series that were collected
//! together pay two bytes each.

use std::ops::Range;

use tidemark_model::Window;

use super::cutting::MAX_CHUNK_POINTS;
use crate::wire::{Decoded, Malformed, Put, Reader};

/// The low two bits of a header's first byte: 0 for the same series, 1 for the next, and this if a varint follows.
const SERIES_GAP: u8 = 2;
const NEW_START: u8 = 1 << 2;
const NEW_COUNT: u8 = 1 << 3;
const NEW_SPAN: u8 = 1 << 4;
const UNIT_SHIFT: u8 = 5;
const SHARED_CLOCK: u8 = 1 << 7;

/// The unit that a chunk's times were given in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Seconds,
    Millis,
    Mixed,
}

/// The header of consecutive points of one series.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Chunk {
    pub ordinal: u32,
    pub first_ms: i64,
    pub last_ms: i64,
    pub count: usize,
    pub unit: Unit,
    /// The number of its column of times, from 1, or 0 if they are evenly spaced.
    pub clock: u64,
}

impl Chunk {
    fn span_ms(&self) -> i64 {
        self.last_ms - self.first_ms
    }

    /// What a tree of pages is searched by.
    pub fn key(ordinal: u32, last_ms: i64) -> Vec<u8> {
        let mut key = Vec::with_capacity(14);
        key.put_ordered(ordinal.into());
        key.put_ordered(last_ms as u64);
        key
    }
}

/// A page being written or read.
#[derive(Default)]
pub struct ChunkPage {
    pub bytes: Vec<u8>,
    /// The last one written or read.
    pub chunk: Chunk,
    last_clock: u64,
    /// Where its values are.
    values: Range<usize>,
}

impl ChunkPage {
    /// Moves to before the first chunk.
    pub fn rewind(&mut self) {
        (self.chunk, self.last_clock, self.values) = Default::default();
    }

    pub fn push(&mut self, chunk: Chunk, values: &[u8]) {
        let (previous, out) = (std::mem::replace(&mut self.chunk, chunk), &mut self.bytes);
        let gap = chunk.ordinal - previous.ordinal;
        let start = out.len();
        out.push(gap.min(SERIES_GAP.into()) as u8 | (chunk.unit as u8) << UNIT_SHIFT);
        if gap >= SERIES_GAP.into() {
            out.put_varint(gap.into());
        }
        let changes = [
            (NEW_START, chunk.first_ms - previous.first_ms),
            (NEW_COUNT, chunk.count as i64 - previous.count as i64),
            (NEW_SPAN, chunk.span_ms() - previous.span_ms()),
        ];
        for (flag, change) in changes.into_iter().filter(|&(_, change)| change != 0) {
            out[start] |= flag;
            out.put_signed(change);
        }
        if chunk.clock != 0 {
            out[start] |= SHARED_CLOCK;
            out.put_signed(chunk.clock.wrapping_sub(std::mem::replace(&mut self.last_clock, chunk.clock)) as i64);
        }
        out.put_bytes(values);
    }

    /// Moves to the next chunk, and says whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Decoded<bool> {
        let mut reader = Reader(&self.bytes[self.values.end..]);
        let Ok(flags) = reader.byte() else { return Ok(false) };
        let gap = if flags & SERIES_GAP == 0 { u32::from(flags & 1) } else { reader.narrow()? };
        let mut changed =
            |flag, base: i64| Ok(if flags & flag == 0 { base } else { base.wrapping_add(reader.signed()?) });
        let first_ms = changed(NEW_START, self.chunk.first_ms)?;
        let count = changed(NEW_COUNT, self.chunk.count as i64)? as usize;
        let last_ms = first_ms.wrapping_add(changed(NEW_SPAN, self.chunk.span_ms())?);
        self.last_clock = changed(SHARED_CLOCK, self.last_clock as i64)? as u64;
        if !(1..=MAX_CHUNK_POINTS).contains(&count)
            || !(0..=last_ms).contains(&first_ms)
            || !Window::ALL.contains(last_ms)
        {
            return Err(Malformed("a chunk's header is out of range"));
        }
        let unit = [Unit::Seconds, Unit::Millis, Unit::Mixed, Unit::Mixed][usize::from(flags >> UNIT_SHIFT & 3)];
        let clock = if flags & SHARED_CLOCK == 0 { 0 } else { self.last_clock };
        self.chunk = Chunk { ordinal: self.chunk.ordinal.wrapping_add(gap), first_ms, last_ms, count, unit, clock };
        let length = reader.bytes()?.len();
        let end = self.bytes.len() - reader.0.len();
        self.values = end - length..end;
        Ok(true)
    }

    /// The encoded values of the chunk last read.
    pub fn values(&self) -> &[u8] {
        &self.bytes[self.values.clone()]
    }

    /// The same, with the rest of the page after them, which lets a decoder load whole words to the very end.
    pub fn padded_values(&self) -> &[u8] {
        &self.bytes[self.values.start..]
    }
}
