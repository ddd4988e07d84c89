//! Writes one segment from other places' points, less what is overwritten, deleted or expired.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use tidemark_model::{Result, Window};

use crate::engine::Engine;
use crate::generation::Generation;
use crate::ids::Family;
use crate::read::{Detail, Places, SeriesReader, Visitor};
use crate::retention::{Horizons, Rounding};
use crate::run::Run;
use crate::segment::{ChunkDecoder, Segment, SegmentWriter, is_final};
use crate::version::{StoredSegment, Version};

impl Engine {
    pub(super) fn rewrite(
        &self,
        version: &Version,
        from: (&[StoredSegment], &[Arc<Generation>]),
        families: BTreeSet<Family>,
        horizons: &Horizons,
    ) -> Result<Option<Segment>> {
        if families.is_empty() {
            return Ok(None);
        }
        self.check_stopping()?;
        let writer = SegmentWriter::create(&self.files)?;
        let mut copier = Copier { writer, ordinal: 0, rounding: Rounding::default(), rounded: Run::default() };
        for family in families {
            let horizon = horizons.of(family);
            let window = Window { start_ms: horizon.dropped_before_ms, ..Window::ALL };
            let places = Places::find(version, from, family, window)?;
            let mut reader = SeriesReader::new(&places, window, Detail::Exact);
            copier.rounding = horizon.rounding;
            for ordinal in &places.present {
                self.check_stopping()?;
                copier.ordinal = ordinal;
                reader.read(ordinal, 0, &mut copier)?;
                copier.writer.end_series(ordinal)?;
            }
            copier.writer.end_family(family, horizon.rounding.before_ms)?;
        }
        copier.writer.finish()
    }
}

struct Copier {
    writer: SegmentWriter,
    ordinal: u32,
    rounding: Rounding,
    rounded: Run,
}

impl Visitor for Copier {
    fn chunk(&mut self, decoder: &mut ChunkDecoder<'_>) -> Result<bool> {
        let chunk = &decoder.page.chunk;
        if chunk.first_ms < self.rounding.before_ms || !is_final(chunk) {
            return Ok(false);
        }
        decoder.decode_clock()?;
        self.writer.add_encoded(self.ordinal, &decoder.run, decoder.page.values()).map(|()| true)
    }

    fn points(&mut self, run: &Run, positions: Range<usize>) -> Result<()> {
        if run.times[positions.start] >= self.rounding.before_ms {
            return self.writer.add_points(self.ordinal, run, positions);
        }
        self.rounded.resize(0);
        self.rounded.extend(run, positions);
        self.rounding.apply(&mut self.rounded);
        self.writer.add_points(self.ordinal, &self.rounded, 0..self.rounded.len())
    }
}
