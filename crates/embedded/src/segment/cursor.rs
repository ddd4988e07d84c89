//! Reads one family's chunks from a segment.

use tidemark_model::{Error, Result};

use super::{Chunk, ChunkPage, Segment, Unit, number_key};
use crate::codec::integers;
use crate::codec::values::Column;
use crate::file::{PageRef, Root, SortedCursor, TreeCursor};
use crate::run::{Run, fill};
use crate::wire::{Malformed, Reader};

/// Steps through one page of chunks, and decodes those that are wanted.
pub struct ChunkDecoder<'a> {
    segment: &'a Segment,
    at: PageRef,
    pub page: ChunkPage,
    clocks: SortedCursor<'a>,
    /// The number that `clocks` is at, or 0.
    clock_at: u64,
    pub run: Run,
    /// The chunk, less its ordinal, whose times `run` holds. Neighbouring series mostly have the same.
    clock_in_run: Option<Chunk>,
}

impl<'a> ChunkDecoder<'a> {
    pub fn new(segment: &'a Segment) -> Self {
        let (at, page, clock_at, run) = Default::default();
        Self {
            segment,
            at,
            page,
            clocks: SortedCursor::new(&segment.file, segment.clocks),
            clock_at,
            run,
            clock_in_run: None,
        }
    }

    fn damage(&self, malformed: Malformed) -> Error {
        self.segment.file.damage(self.at, malformed)
    }

    /// Moves to before the first chunk of a page.
    pub fn load(&mut self, page: PageRef) -> Result<()> {
        self.at = page;
        self.page.rewind();
        self.segment.file.read(page, &mut self.page.bytes).inspect_err(|_| self.page.bytes.clear())
    }

    /// The same, through the cache.
    fn load_cached(&mut self, page: PageRef) -> Result<()> {
        self.at = page;
        self.page.rewind();
        self.segment.file.cached(page).map(|bytes| bytes[..].clone_into(&mut self.page.bytes))
    }

    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        self.page.advance().map_err(|malformed| self.damage(malformed))
    }

    #[inline]
    pub fn column(&self) -> Result<Column<'_>> {
        Column::open(self.page.padded_values()).map_err(|malformed| self.damage(malformed))
    }

    /// Fills the times and units of the run.
    pub fn decode_clock(&mut self) -> Result<()> {
        let chunk = Chunk { ordinal: 0, ..self.page.chunk };
        if self.clock_in_run == Some(chunk) {
            return Ok(());
        }
        self.clock_in_run = None;
        let Run { times, in_millis, .. } = &mut self.run;
        times.resize(chunk.count, 0);
        fill(in_millis, chunk.count, chunk.unit == Unit::Millis);
        if chunk.clock == 0 {
            let step_ms = (chunk.last_ms - chunk.first_ms) / (chunk.count as i64 - 1).max(1);
            let mut next_ms = chunk.first_ms;
            for ms in times {
                (*ms, next_ms) = (next_ms, next_ms + step_ms);
            }
        } else {
            // Clocks are numbered as they first appear, so the one wanted is mostly the next.
            match chunk.clock.wrapping_sub(std::mem::take(&mut self.clock_at)) {
                1 if chunk.clock > 1 => self.clocks.advance()?,
                _ => self.clocks.seek(&number_key(chunk.clock))?,
            }
            self.clock_at = chunk.clock;
            let entry = self.clocks.entry().filter(|(key, _)| Reader(key).ordered() == Ok(chunk.clock));
            let mut reader = Reader(entry.and_then(|(_, clock)| clock).unwrap_or_default());
            let mut decoded = integers::decode(&mut reader, times);
            if chunk.unit == Unit::Mixed {
                let mut flags = vec![0; chunk.count];
                decoded = decoded.and_then(|()| integers::decode(&mut reader, &mut flags));
                in_millis.iter_mut().zip(flags).for_each(|(in_millis, flag)| *in_millis = flag != 0);
            }
            decoded.map_err(|malformed| self.damage(malformed))?;
        }
        self.clock_in_run = Some(chunk);
        Ok(())
    }

    /// Fills the whole run. `exact` is as for [`Column::decode`].
    pub fn decode(&mut self, exact: bool) -> Result<()> {
        self.decode_clock()?;
        let Run { words, is_float, .. } = &mut self.run;
        words.resize(self.page.chunk.count, 0);
        let decoded = Column::open(self.page.padded_values()).and_then(|column| column.decode(exact, words, is_float));
        decoded.map_err(|malformed| self.damage(malformed))
    }

    /// The run, for changing.
    pub fn run_mut(&mut self) -> &mut Run {
        self.clock_in_run = None;
        &mut self.run
    }
}

/// Moves forwards through a family's chunks, and reads only the pages that it lands on.
pub struct ChunkCursor<'a> {
    tree: TreeCursor<'a>,
    pub decoder: ChunkDecoder<'a>,
    state: State,
}

#[derive(PartialEq, Eq)]
enum State {
    Unplaced,
    AtChunk,
    Finished,
}

impl<'a> ChunkCursor<'a> {
    pub fn new(segment: &'a Segment, root: Root) -> Self {
        Self { tree: TreeCursor::new(&segment.file, root), decoder: ChunkDecoder::new(segment), state: State::Unplaced }
    }

    /// Moves to the series' first chunk that reaches `from_ms`, if it has one. Targets must ascend.
    #[inline]
    pub fn seek(&mut self, ordinal: u32, from_ms: i64) -> Result<Option<&Chunk>> {
        while self.state != State::Finished {
            let chunk = &self.decoder.page.chunk;
            if self.state == State::AtChunk && (chunk.ordinal, chunk.last_ms) >= (ordinal, from_ms) {
                return Ok(Some(&self.decoder.page.chunk).filter(|chunk| chunk.ordinal == ordinal));
            }
            self.state = if self.decoder.advance()? { State::AtChunk } else { self.turn_page(ordinal, from_ms)? };
        }
        Ok(None)
    }

    fn turn_page(&mut self, ordinal: u32, from_ms: i64) -> Result<State> {
        match self.tree.seek(&Chunk::key(ordinal, from_ms))? {
            // A query of one series mostly needs one page. The later pages of a long scan would only churn the cache.
            Some(page) if self.decoder.at == PageRef::default() => {
                self.decoder.load_cached(page).map(|()| State::Unplaced)
            }
            Some(page) if page != self.decoder.at => self.decoder.load(page).map(|()| State::Unplaced),
            _ => Ok(State::Finished),
        }
    }
}
