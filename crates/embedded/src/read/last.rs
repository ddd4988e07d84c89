//! The newest point of each series.

use std::ops::Range;

use tidemark_model::{Point, Result, Selector, SeriesKey, Timestamp, Window};

use super::{Detail, Places, SeriesReader, Snapshot, Visitor};
use crate::blocking::in_place;
use crate::engine::Engine;
use crate::run::Run;
use crate::segment::{ChunkDecoder, Unit};

const FIRST_LOOK_BACK_MS: i64 = 60_000;
/// Reading a series is this much more work than selecting it.
const ITEMS_PER_SERIES: usize = 16;

impl Engine {
    pub fn last(&self, selector: &Selector, window: Window) -> Result<Vec<(SeriesKey, Point)>> {
        let Some(Snapshot { selection, places, window, aged, .. }) = self.snapshot(selector, window)? else {
            return Ok(Vec::new());
        };
        in_place(selection.ordinals.len() * ITEMS_PER_SERIES, || {
            let mut found = vec![Latest(None); selection.ordinals.len()];
            look_back(&places, window, &selection.ordinals, &mut found)?;
            if let Some(aged) = aged {
                look_back(aged.lasts(), aged.window, &selection.ordinals, &mut found)?;
            }
            Ok(selection.keys.iter().zip(found).filter_map(|(key, latest)| Some((key.to_key(), latest.0?))).collect())
        })
    }
}

/// Chunks are read forwards, so this looks back over ever longer stretches until every series has been found.
fn look_back(places: &Places, window: Window, ordinals: &[u32], found: &mut [Latest]) -> Result<()> {
    let window = window.intersect(places.window);
    // One point dated far ahead must not make every other series look old.
    let latest_ms = window.end_ms.min(crate::now_ms());
    let (mut end_ms, mut look_back_ms) = (window.end_ms, FIRST_LOOK_BACK_MS);
    while end_ms > window.start_ms && found.iter().any(|latest| latest.0.is_none()) {
        let stretch = Window::new(window.start_ms.max(latest_ms - look_back_ms), end_ms);
        let mut reader = SeriesReader::new(places, stretch, Detail::Last);
        for (position, latest) in found.iter_mut().enumerate().filter(|(_, latest)| latest.0.is_none()) {
            reader.read(ordinals[position], position, latest)?;
        }
        (end_ms, look_back_ms) = (stretch.start_ms, 4 * look_back_ms);
    }
    Ok(())
}

#[derive(Clone)]
struct Latest(Option<Point>);

impl Visitor for Latest {
    fn chunk(&mut self, decoder: &mut ChunkDecoder<'_>) -> Result<bool> {
        let (chunk, column) = (decoder.page.chunk, decoder.column()?);
        let is_exact = chunk.unit != Unit::Mixed && !column.is_mixed();
        let Some(summary) = column.summary(chunk.first_ms, chunk.last_ms, chunk.count).filter(|_| is_exact) else {
            return Ok(false);
        };
        let time = Timestamp::from_stored(chunk.last_ms, chunk.unit == Unit::Millis);
        self.0 = Some(Point { time, value: summary.last });
        Ok(true)
    }

    fn points(&mut self, run: &Run, positions: Range<usize>) -> Result<()> {
        self.0 = Some(run.point(positions.end - 1));
        Ok(())
    }
}
