//! Writes a segment from points that arrive by family, then series, then time.

use std::ops::Range;

use hashbrown::HashTable;
use roaring::RoaringBitmap;
use tidemark_model::{Result, Window};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::cutting::{MAX_CHUNK_POINTS, next_cut};
use super::{Chunk, ChunkPage, Holding, Segment, Unit, number_key};
use crate::codec::{integers, values};
use crate::file::{FileKind, Files, PageWriter, SortedWriter, TreeWriter};
use crate::head::{NO_TIME, widen};
use crate::ids::Family;
use crate::run::{Run, uniform};
use crate::wire::Put;

const PAGE_BYTES: usize = 8192;
/// Finding a series means stepping over the headers before it in its page.
const PAGE_CHUNKS: usize = 256;
/// Past this many, the writer forgets the clocks that it has seen, and stores them again if they recur.
const REMEMBERED_CLOCKS: usize = 200_000;

pub struct SegmentWriter {
    file: PageWriter,
    window: Window,
    directory: SortedWriter,
    clocks: Clocks,
    family: FamilyWriter,
    /// The current series' points that are in no chunk yet.
    pending: Run,
    /// Whether the current series has a chunk.
    is_cut: bool,
    encoder: values::Encoder,
    encoded: Vec<u8>,
}

struct FamilyWriter {
    tree: TreeWriter,
    page: ChunkPage,
    chunks_in_page: usize,
    window: Window,
    bytes: u64,
    ordinals: RoaringBitmap,
}

impl SegmentWriter {
    pub fn create(files: &Files) -> Result<Self> {
        let (tree, page, ordinals) = Default::default();
        Ok(Self {
            file: files.create(FileKind::Segment)?,
            window: NO_TIME,
            directory: SortedWriter::default(),
            clocks: Clocks::default(),
            family: FamilyWriter { tree, page, chunks_in_page: 0, window: NO_TIME, bytes: 0, ordinals },
            pending: Run::default(),
            is_cut: false,
            encoder: values::Encoder::default(),
            encoded: Vec::new(),
        })
    }

    pub fn add_points(&mut self, ordinal: u32, run: &Run, positions: Range<usize>) -> Result<()> {
        self.pending.extend(run, positions);
        self.cut(ordinal, MAX_CHUNK_POINTS)
    }

    /// Adds a chunk whose values are encoded already.
    pub fn add_encoded(&mut self, ordinal: u32, times: &[i64], in_millis: &[bool], values: &[u8]) -> Result<()> {
        self.is_cut = true;
        self.cut(ordinal, 0)?;
        let chunk = self.clocks.header(&mut self.file, ordinal, times, in_millis)?;
        self.family.push(&mut self.file, chunk, values)
    }

    pub fn end_series(&mut self, ordinal: u32) -> Result<()> {
        self.cut(ordinal, 0)?;
        self.is_cut = false;
        Ok(())
    }

    /// Writes chunks until no more than `keep` points are pending. A series that fits one chunk is left whole.
    fn cut(&mut self, ordinal: u32, keep: usize) -> Result<()> {
        let (run, mut start) = (&self.pending, 0);
        self.is_cut |= run.len() > MAX_CHUNK_POINTS;
        while run.len() - start > keep {
            let end = if self.is_cut { start + next_cut(&run.times[start..]) } else { run.len() };
            let chunk =
                self.clocks.header(&mut self.file, ordinal, &run.times[start..end], &run.in_millis[start..end])?;
            self.encoded.clear();
            self.encoder.encode(&run.words[start..end], &run.is_float[start..end], &mut self.encoded);
            self.family.push(&mut self.file, chunk, &self.encoded)?;
            start = end;
        }
        self.pending.remove(0..start);
        Ok(())
    }

    pub fn end_family(&mut self, family: Family, rounded_before_ms: i64) -> Result<()> {
        let written = &mut self.family;
        if written.ordinals.is_empty() {
            return Ok(());
        }
        written.close_page(&mut self.file)?;
        let holding = Holding {
            family,
            window: std::mem::replace(&mut written.window, NO_TIME),
            bytes: std::mem::take(&mut written.bytes),
            rounded_before_ms,
            root: written.tree.finish(&mut self.file)?,
            ordinals: std::mem::take(&mut written.ordinals),
        };
        widen(&mut self.window, holding.window.start_ms, holding.window.end_ms - 1);
        self.directory.add(&mut self.file, &number_key(family.0.into()), Some(&holding.encode()))
    }

    /// The segment, unless it has no points.
    pub fn finish(mut self) -> Result<Option<Segment>> {
        if self.window.is_empty() {
            return Ok(None);
        }
        let mut footer = Vec::new();
        footer.put_window(self.window);
        self.directory.finish(&mut self.file)?.encode(&mut footer);
        self.clocks.map.finish(&mut self.file)?.encode(&mut footer);
        self.file.finish(&footer, Segment::open).map(Some)
    }
}

impl FamilyWriter {
    fn push(&mut self, file: &mut PageWriter, chunk: Chunk, values: &[u8]) -> Result<()> {
        if self.page.bytes.len() + values.len() > PAGE_BYTES || self.chunks_in_page == PAGE_CHUNKS {
            self.close_page(file)?;
        }
        widen(&mut self.window, chunk.first_ms, chunk.last_ms);
        self.ordinals.insert(chunk.ordinal);
        self.page.push(chunk, values);
        self.chunks_in_page += 1;
        Ok(())
    }

    fn close_page(&mut self, file: &mut PageWriter) -> Result<()> {
        if std::mem::take(&mut self.chunks_in_page) > 0 {
            self.tree.add_leaf(
                file,
                &self.page.bytes,
                &Chunk::key(self.page.chunk.ordinal, self.page.chunk.last_ms),
            )?;
            self.bytes += self.page.bytes.len() as u64;
            self.page.bytes.clear();
            self.page.rewind();
        }
        Ok(())
    }
}

/// Stores each uneven column of times once, however many series share it.
#[derive(Default)]
struct Clocks {
    map: SortedWriter,
    count: u64,
    /// A 128-bit hash of each of the latest, keyed afresh for each file so that no sender can aim for a collision.
    hashes: Vec<[u64; 2]>,
    /// Places in that list.
    places: HashTable<u32>,
    /// The place after the one last used. Each metric lists its hosts in much the same order.
    expected: usize,
    seed: Option<u64>,
    scratch: Vec<i64>,
}

impl Clocks {
    fn header(&mut self, file: &mut PageWriter, ordinal: u32, times: &[i64], in_millis: &[bool]) -> Result<Chunk> {
        let unit = uniform(in_millis).map_or(Unit::Mixed, |millis| if millis { Unit::Millis } else { Unit::Seconds });
        let (first_ms, last_ms) = (times[0], times[times.len() - 1]);
        let step_ms = times.get(1).map_or(0, |second_ms| second_ms - first_ms);
        let unevenness =
            times.iter().zip(&times[1..]).fold(0, |any, (earlier, later)| any | (later - earlier) ^ step_ms);
        let clock = match unit {
            Unit::Mixed => self.number(file, times, in_millis)?,
            _ if unevenness != 0 => self.number(file, times, &[])?,
            _ => 0,
        };
        Ok(Chunk { ordinal, first_ms, last_ms, count: times.len(), unit, clock })
    }

    fn number(&mut self, file: &mut PageWriter, times: &[i64], in_millis: &[bool]) -> Result<u64> {
        let seed = *self.seed.get_or_insert_with(crate::random_id) ^ xxh3_64(bytemuck::cast_slice(in_millis));
        let hash: [u64; 2] = bytemuck::cast(xxh3_128_with_seed(bytemuck::cast_slice(times), seed));
        let is_at = |&place: &u32| self.hashes.get(place as usize) == Some(&hash);
        if let Some(place) =
            Some(self.expected as u32).filter(is_at).or_else(|| self.places.find(hash[0], is_at).copied())
        {
            self.expected = place as usize + 1;
            return Ok(self.count - (self.hashes.len() - self.expected) as u64);
        }
        let mut encoded = Vec::new();
        self.scratch.clear();
        self.scratch.extend_from_slice(times);
        integers::encode(&mut self.scratch, &mut encoded);
        if !in_millis.is_empty() {
            self.scratch.iter_mut().zip(in_millis).for_each(|(flag, &in_millis)| *flag = in_millis.into());
            integers::encode(&mut self.scratch, &mut encoded);
        }
        if self.hashes.len() == REMEMBERED_CLOCKS {
            self.hashes.clear();
            self.places.clear();
        }
        self.count += 1;
        self.places.insert_unique(hash[0], self.hashes.len() as u32, |&place| self.hashes[place as usize][0]);
        self.hashes.push(hash);
        self.map.add(file, &number_key(self.count), Some(&encoded)).map(|()| self.count)
    }
}
