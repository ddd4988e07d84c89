//! The places that hold a family's points, and a cursor on each.

use std::sync::Arc;

use roaring::RoaringBitmap;
use tidemark_model::{Result, Window};

use crate::file::Root;
use crate::generation::Generation;
use crate::head::{NO_TIME, widen};
use crate::ids::{Family, SeriesId};
use crate::run::Run;
use crate::segment::{ChunkCursor, ChunkDecoder, Segment};
use crate::tombstone::Tombstone;
use crate::version::{StoredSegment, Version};

/// How much of each point, and of each series, a reader needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Exact,
    /// Integers among floats may come as floats.
    Numbers,
    /// As `Exact`, but points before a series' last in the window may be left out.
    Last,
}

pub(super) enum Place {
    Segment {
        segment: Arc<Segment>,
        root: Root,
    },
    /// `records` is how many records each series had when the read began, for a buffer that is still growing.
    Head {
        generation: Arc<Generation>,
        records: Option<Vec<u32>>,
    },
}

/// Where one family's points in some window are.
pub struct Places {
    pub family: Family,
    /// From oldest to newest, each with how many deletes it reflects.
    pub(super) places: Vec<(Place, u64)>,
    pub(super) tombstones: Vec<Arc<Tombstone>>,
    /// The series that any of those names.
    pub(super) deleted: RoaringBitmap,
    /// The series that may have points there.
    pub present: RoaringBitmap,
    /// Covers those points.
    pub window: Window,
}

impl Places {
    /// Finds a family in some of a version's segments and generations.
    pub fn find(
        version: &Version,
        (segments, generations): (&[StoredSegment], &[Arc<Generation>]),
        family: Family,
        window: Window,
    ) -> Result<Self> {
        let (places, tombstones, deleted, present) = Default::default();
        let mut found = Self { family, places, tombstones, deleted, present, window: NO_TIME };
        for StoredSegment { segment, deletes } in segments {
            if let Some(holding) = segment.holding(family, window)? {
                let place = Place::Segment { segment: segment.clone(), root: holding.root };
                found.add(place, *deletes, &holding.ordinals, holding.window);
            }
        }
        for generation in generations {
            let head = generation.head.read();
            if let Some(ordinals) = head.present(family, window) {
                let place = Place::Head { generation: generation.clone(), records: None };
                found.add(place, version.deletes_in(generation), ordinals, head.window);
            }
        }
        let reflected = found.places.iter().map(|&(_, deletes)| deletes).min().unwrap_or(u64::MAX);
        let newer = version.tombstones.iter().rev().take_while(|tombstone| tombstone.sequence > reflected);
        for tombstone in
            newer.filter(|tombstone| tombstone.family == family.part(0) && tombstone.window.overlaps(window))
        {
            found.deleted |= &tombstone.ordinals;
            found.tombstones.push(tombstone.clone());
        }
        Ok(found)
    }

    fn add(&mut self, place: Place, deletes: u64, ordinals: &RoaringBitmap, window: Window) {
        self.places.push((place, deletes));
        self.present |= ordinals;
        widen(&mut self.window, window.start_ms, window.end_ms - 1);
    }

    /// Keeps later writes to these series out of sight.
    pub fn pin(&mut self, ordinals: &[u32]) {
        if let Some((Place::Head { generation, records }, _)) = self.places.last_mut() {
            let (head, family) = (generation.head.read(), self.family);
            let count = |&ordinal| head.buffer(SeriesId { family, ordinal }).map_or(0, |buffer| buffer.records());
            *records = Some(ordinals.iter().map(count).collect());
        }
    }
}

/// The series that a reader is at.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub series: SeriesId,
    /// Among those given to [`Places::pin`].
    pub position: usize,
    pub end_ms: i64,
    pub detail: Detail,
    /// The sequence and window of each tombstone that names the series.
    pub deleted: &'a [(u64, Window)],
}

/// The first and last times that a piece may hold, from some time on.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub first_ms: i64,
    pub last_ms: i64,
}

enum Cursor<'a> {
    Chunks(Box<ChunkCursor<'a>>),
    Buffers { generation: &'a Generation, records: Option<&'a [u32]>, run: Run },
}

/// A cursor on one place, which offers a series a piece at a time: a chunk, or a whole buffer.
pub(super) struct Source<'a> {
    cursor: Cursor<'a>,
    deletes: u64,
    /// The ordinal and last time of the piece whose points are decoded.
    decoded: Option<(u32, i64)>,
    /// What [`Self::seek`] last found.
    pub span: Option<Span>,
}

impl<'a> Source<'a> {
    pub fn new((place, deletes): &'a (Place, u64)) -> Self {
        let cursor = match place {
            Place::Segment { segment, root } => Cursor::Chunks(Box::new(ChunkCursor::new(segment, *root))),
            Place::Head { generation, records } => {
                Cursor::Buffers { generation, records: records.as_deref(), run: Run::default() }
            }
        };
        Self { cursor, deletes: *deletes, decoded: None, span: None }
    }

    fn deleted(deletes: u64, target: Target<'_>) -> impl Iterator<Item = Window> {
        target.deleted.iter().filter(move |(sequence, _)| *sequence > deletes).map(|(_, window)| *window)
    }

    /// Moves to the target's first piece that reaches `from_ms`.
    #[inline]
    pub fn seek(&mut self, target: Target<'_>, from_ms: i64) -> Result<Option<Span>> {
        let ordinal = target.series.ordinal;
        let (span, run) = match &mut self.cursor {
            Cursor::Chunks(cursor) => {
                let chunk = cursor.seek(ordinal, from_ms)?;
                (chunk.map(|chunk| Span { first_ms: chunk.first_ms, last_ms: chunk.last_ms }), &cursor.decoder.run)
            }
            Cursor::Buffers { generation, records, run } => {
                if self.decoded.is_none_or(|(decoded, _)| decoded != ordinal) {
                    let last_only = target.detail == Detail::Last && Self::deleted(self.deletes, target).count() == 0;
                    read_buffer(generation, *records, target, from_ms, last_only, run);
                    Self::deleted(self.deletes, target).for_each(|window| remove(run, window));
                    self.decoded = Some((ordinal, run.times.last().copied().unwrap_or(-1)));
                }
                (run.times.last().map(|&last_ms| Span { first_ms: run.times[0], last_ms }), &*run)
            }
        };
        let from_on = |span: Span| {
            let first_ms = if span.first_ms >= from_ms || self.decoded != Some((ordinal, span.last_ms)) {
                span.first_ms.max(from_ms)
            } else {
                run.times.get(run.times.partition_point(|&ms| ms < from_ms)).copied().unwrap_or(span.last_ms)
            };
            Span { first_ms, ..span }
        };
        self.span =
            span.filter(|span| span.last_ms >= from_ms).map(from_on).filter(|span| span.first_ms < target.end_ms);
        Ok(self.span)
    }

    /// The current piece, if it is a chunk with nothing deleted, and none of it that matters is before `from_ms`.
    #[inline]
    pub fn intact_chunk(&mut self, target: Target<'_>, from_ms: i64) -> Option<&mut ChunkDecoder<'a>> {
        let Cursor::Chunks(cursor) = &mut self.cursor else { return None };
        let chunk = &cursor.decoder.page.chunk;
        let covered = Window::new(chunk.first_ms, chunk.last_ms + 1);
        let intact = (chunk.first_ms >= from_ms || target.detail == Detail::Last)
            && !Self::deleted(self.deletes, target).any(|gone| gone.overlaps(covered));
        intact.then_some(&mut cursor.decoder)
    }

    /// The points of the current piece, less the deleted ones.
    #[inline]
    pub fn run(&mut self, target: Target<'_>) -> Result<&Run> {
        match &mut self.cursor {
            Cursor::Buffers { run, .. } => Ok(run),
            Cursor::Chunks(cursor) => {
                let decoder = &mut cursor.decoder;
                let piece = Some((target.series.ordinal, decoder.page.chunk.last_ms));
                if self.decoded != piece {
                    decoder.decode(target.detail != Detail::Numbers)?;
                    Self::deleted(self.deletes, target).for_each(|window| remove(decoder.run_mut(), window));
                    self.decoded = piece;
                }
                Ok(&decoder.run)
            }
        }
    }
}

fn remove(run: &mut Run, window: Window) {
    run.remove(run.between(window.start_ms, window.end_ms - 1));
}

fn read_buffer(
    generation: &Generation,
    pinned: Option<&[u32]>,
    target: Target<'_>,
    from_ms: i64,
    last_only: bool,
    run: &mut Run,
) {
    let head = generation.head.read();
    let Some(buffer) = head.buffer(target.series) else { return run.resize(0) };
    let records = pinned.map_or(buffer.records(), |records| records[target.position]);
    match buffer.latest_ms() {
        Some(latest_ms) if latest_ms < from_ms || records == 0 => run.resize(0),
        Some(latest_ms) if last_only && latest_ms < target.end_ms && records == buffer.records() => {
            buffer.read_last(run)
        }
        _ => buffer.read(records, run),
    }
    drop(head);
    if target.detail == Detail::Numbers {
        run.widen_integers();
    }
}
