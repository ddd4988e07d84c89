//! Writes one segment from other places' points, less what is overwritten, deleted or expired.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use tidemark_model::{Error, Result, Window};

use super::lot::Lot;
use crate::engine::Engine;
use crate::generation::Generation;
use crate::ids::Family;
use crate::read::{Detail, Places, SeriesReader, Visitor};
use crate::retention::{Horizons, Rounding};
use crate::run::Run;
use crate::segment::{ChunkDecoder, Segment, SegmentWriter, is_final};
use crate::threads;
use crate::version::{StoredSegment, Version};

/// How far the reading may run ahead of the writing.
const LOTS_AHEAD: usize = 4;

pub(super) struct Rewrite<'a> {
    pub version: &'a Version,
    pub from: (&'a [StoredSegment], &'a [Arc<Generation>]),
    pub families: BTreeSet<Family>,
    pub horizons: &'a Horizons,
    /// Whether someone may be waiting for it. Reading and writing, which take about as long, then get a thread each.
    pub is_urgent: bool,
}

type Deliver<'a> = &'a mut dyn FnMut(&Lot) -> Result<()>;

impl Engine {
    pub(super) fn rewrite(&self, rewrite: &Rewrite<'_>) -> Result<Option<Segment>> {
        if rewrite.families.is_empty() {
            return Ok(None);
        }
        self.check_stopping()?;
        let mut writer = SegmentWriter::create(&self.files)?;
        if rewrite.is_urgent && self.budget.has_more_threads {
            let (sender, lots) = sync_channel(LOTS_AHEAD);
            let writer_gone = |_| Error::Cancelled("The segment was abandoned".into());
            let read = move || self.read_lots(rewrite, &mut |lot| sender.send(lot.clone()).map_err(writer_gone));
            let write = || lots.into_iter().try_for_each(|lot: Lot| lot.write_to(&mut writer));
            let (read, written) = threads::side_by_side("store-read", read, write)?;
            written.and(read)?;
        } else {
            self.read_lots(rewrite, &mut |lot| lot.write_to(&mut writer))?;
        }
        writer.finish()
    }

    fn read_lots(&self, rewrite: &Rewrite<'_>, deliver: Deliver<'_>) -> Result<()> {
        let (lot, rounding, rounded) = Default::default();
        let mut copier = Copier { lot, deliver, ordinal: 0, rounding, rounded };
        for &family in &rewrite.families {
            let horizon = rewrite.horizons.of(family);
            let window = Window { start_ms: horizon.dropped_before_ms, ..Window::ALL };
            let places = Places::find(rewrite.version, rewrite.from, family, window)?;
            let mut reader = SeriesReader::new(&places, window, Detail::Exact);
            copier.rounding = horizon.rounding;
            for ordinal in &places.present {
                self.check_stopping()?;
                copier.ordinal = ordinal;
                reader.read(ordinal, 0, &mut copier)?;
                copier.lot_with_room()?.end_series(ordinal);
            }
            copier.lot.end_family(family, horizon.rounding.before_ms);
        }
        (copier.deliver)(&copier.lot)
    }
}

struct Copier<'a> {
    lot: Lot,
    deliver: Deliver<'a>,
    ordinal: u32,
    rounding: Rounding,
    rounded: Run,
}

impl Copier<'_> {
    fn lot_with_room(&mut self) -> Result<&mut Lot> {
        if self.lot.is_full() {
            (self.deliver)(&self.lot)?;
            self.lot.clear();
        }
        Ok(&mut self.lot)
    }
}

impl Visitor for Copier<'_> {
    fn chunk(&mut self, decoder: &mut ChunkDecoder<'_>) -> Result<bool> {
        let (chunk, ordinal) = (&decoder.page.chunk, self.ordinal);
        if chunk.first_ms < self.rounding.before_ms || !is_final(chunk) {
            return Ok(false);
        }
        decoder.decode_clock()?;
        self.lot_with_room()?.add_encoded(ordinal, &decoder.run, decoder.page.values());
        Ok(true)
    }

    fn points(&mut self, run: &Run, positions: Range<usize>) -> Result<()> {
        self.lot_with_room()?;
        if run.times[positions.start] >= self.rounding.before_ms {
            self.lot.add_points(self.ordinal, run, positions);
        } else {
            self.rounded.resize(0);
            self.rounded.extend(run, positions);
            self.rounding.apply(&mut self.rounded);
            self.lot.add_points(self.ordinal, &self.rounded, 0..self.rounded.len());
        }
        Ok(())
    }
}
