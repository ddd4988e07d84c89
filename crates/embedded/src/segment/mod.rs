//! A segment: an immutable file of compressed points, by family, then series, then time.
//! `docs/formats/segments.md` has the bytes.

mod chunk;
mod cursor;
mod cutting;
mod writer;

use roaring::RoaringBitmap;
use tidemark_model::{Result, Window};

pub use self::chunk::{Chunk, ChunkPage, Unit};
pub use self::cursor::{ChunkCursor, ChunkDecoder};
pub use self::cutting::is_final;
pub use self::writer::SegmentWriter;
use crate::file::{PageFile, Root, SortedCursor};
use crate::ids::{Family, decode_ordinals, encode_ordinals};
use crate::wire::{Decoded, Put, Reader};

pub struct Segment {
    pub file: PageFile,
    /// Covers every point.
    pub window: Window,
    /// From family to [`Holding`].
    pub directory: Root,
    /// From number to column of times, for those that are no plain sequence.
    pub clocks: Root,
}

/// What a segment holds of one family.
#[derive(Clone, Debug)]
pub struct Holding {
    pub family: Family,
    /// Covers every point.
    pub window: Window,
    pub bytes: u64,
    /// Floats before this time have been rounded by a retention rule.
    pub rounded_before_ms: i64,
    /// The tree of its pages of chunks.
    pub root: Root,
    pub ordinals: RoaringBitmap,
}

impl Holding {
    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_window(self.window);
        out.put_varint(self.bytes);
        out.put_signed(self.rounded_before_ms);
        self.root.encode(&mut out);
        encode_ordinals(&self.ordinals, &mut out);
        out
    }

    pub fn decode(key: &[u8], value: Option<&[u8]>) -> Decoded<Self> {
        let mut reader = Reader(value.unwrap_or_default());
        Ok(Self {
            family: Family(Reader(key).ordered()? as u32),
            window: reader.window()?,
            bytes: reader.varint()?,
            rounded_before_ms: reader.signed()?,
            root: Root::decode(&mut reader)?,
            ordinals: decode_ordinals(reader.0)?,
        })
    }
}

/// The key of a family in the directory, or of a clock.
fn number_key(number: u64) -> Vec<u8> {
    let mut key = Vec::with_capacity(9);
    key.put_ordered(number);
    key
}

impl Segment {
    pub fn open(file: PageFile) -> Result<Self> {
        let footer = |reader: &mut Reader<'_>| Ok((reader.window()?, Root::decode(reader)?, Root::decode(reader)?));
        let (window, directory, clocks) = file.footer(footer)?;
        Ok(Self { file, window, directory, clocks })
    }

    /// What it holds of a family, if some of that may be in the window.
    pub fn holding(&self, family: Family, window: Window) -> Result<Option<Holding>> {
        if !self.window.overlaps(window) {
            return Ok(None);
        }
        let (mut directory, key) = (SortedCursor::new(&self.file, self.directory), number_key(family.0.into()));
        let holding = directory.get(&key)?.map(|value| Holding::decode(&key, value)).transpose();
        Ok(holding.map_err(|malformed| directory.damage(malformed))?.filter(|holding| holding.window.overlaps(window)))
    }

    /// Passes on what it holds of each family, in order.
    pub fn each_holding(&self, mut take: impl FnMut(Holding)) -> Result<()> {
        let mut directory = SortedCursor::new(&self.file, self.directory);
        directory.seek(&[])?;
        while let Some((key, value)) = directory.entry() {
            take(Holding::decode(key, value).map_err(|malformed| directory.damage(malformed))?);
            directory.advance()?;
        }
        Ok(())
    }
}
