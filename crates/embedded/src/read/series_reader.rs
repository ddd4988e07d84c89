//! Joins what several places hold of a series into one ascending stream, in which the last write wins.

use std::ops::Range;

use tidemark_model::{Result, Window};

use super::source::{Detail, Places, Source, Target};
use crate::ids::SeriesId;
use crate::run::Run;
use crate::segment::ChunkDecoder;

/// Where two places take turns more often than this many points, sorting beats passing on each turn.
const SHORTEST_TURN: usize = 32;

/// Takes a series' points, in ascending time.
pub trait Visitor {
    /// May take a whole chunk without its points being decoded, and says whether it did. It is offered only chunks
    /// that lie inside the window and that nothing else overlaps, or, under [`Detail::Last`], whose ends do.
    fn chunk(&mut self, _decoder: &mut ChunkDecoder<'_>) -> Result<bool> {
        Ok(false)
    }

    /// Takes at least one point.
    fn points(&mut self, run: &Run, positions: Range<usize>) -> Result<()>;
}

/// Collects the points.
impl Visitor for Run {
    fn points(&mut self, run: &Run, positions: Range<usize>) -> Result<()> {
        self.extend(run, positions);
        Ok(())
    }
}

pub struct SeriesReader<'a> {
    places: &'a Places,
    sources: Vec<Source<'a>>,
    window: Window,
    detail: Detail,
    deleted: Vec<(u64, Window)>,
    merged: Run,
}

impl<'a> SeriesReader<'a> {
    pub fn new(places: &'a Places, window: Window, detail: Detail) -> Self {
        let sources = places.places.iter().map(Source::new).collect();
        let window = window.intersect(places.window);
        Self { places, sources, window, detail, deleted: Vec::new(), merged: Run::default() }
    }

    /// Reads one series. Ordinals must ascend from call to call. `position` matters only after [`Places::pin`].
    pub fn read(&mut self, ordinal: u32, position: usize, visitor: &mut impl Visitor) -> Result<()> {
        self.deleted.clear();
        if self.places.deleted.contains(ordinal) {
            let tombstones = self.places.tombstones.iter().filter(|tombstone| tombstone.ordinals.contains(ordinal));
            self.deleted.extend(tombstones.map(|tombstone| (tombstone.sequence, tombstone.window)));
        }
        let (series, end_ms) = (SeriesId { family: self.places.family, ordinal }, self.window.end_ms);
        let target = Target { series, position, end_ms, detail: self.detail, deleted: &self.deleted };

        let mut from_ms = self.window.start_ms;
        while from_ms < end_ms {
            // The place with the earliest point leads, until the time at which another may have one.
            let (mut lead, mut lead_ms, mut rival_ms) = (None, end_ms, end_ms);
            for source in &mut self.sources {
                let Some(span) = source.seek(target, from_ms)? else { continue };
                rival_ms = rival_ms.min(span.first_ms.max(lead_ms));
                if span.first_ms < lead_ms {
                    (lead, lead_ms) = (Some(source), span.first_ms);
                }
            }
            let Some(lead) = lead else { break };
            if !follow(lead, target, &mut from_ms, rival_ms, visitor)? {
                from_ms = merge(&mut self.sources, target, from_ms, &mut self.merged)?;
                if !self.merged.is_empty() {
                    visitor.points(&self.merged, 0..self.merged.len())?;
                }
            }
        }
        Ok(())
    }
}

/// Passes on what one place has before `rival_ms`, moving `from_ms` along. Gives up, with false, where the two mingle.
#[inline]
fn follow(
    lead: &mut Source<'_>,
    target: Target<'_>,
    from_ms: &mut i64,
    rival_ms: i64,
    visitor: &mut impl Visitor,
) -> Result<bool> {
    while let Some(span) = lead.span {
        let is_clear = span.last_ms < rival_ms;
        let until_ms = span.last_ms.min(rival_ms - 1);
        let taken = match lead.intact_chunk(target, *from_ms) {
            Some(decoder) if is_clear => visitor.chunk(decoder)?,
            _ => false,
        };
        if !taken {
            let run = lead.run(target)?;
            let positions = run.between(*from_ms, until_ms);
            if !is_clear && rival_ms < target.end_ms && positions.len() < SHORTEST_TURN {
                return Ok(false);
            }
            if !positions.is_empty() {
                visitor.points(run, positions)?;
            }
        }
        *from_ms = until_ms + 1;
        if *from_ms == rival_ms || lead.seek(target, *from_ms)?.is_none_or(|span| span.first_ms >= rival_ms) {
            break;
        }
    }
    *from_ms = rival_ms;
    Ok(true)
}

/// Merges all places' points from `from_ms` until the first of their current pieces ends, and returns the time after.
fn merge(sources: &mut [Source<'_>], target: Target<'_>, from_ms: i64, merged: &mut Run) -> Result<i64> {
    let last_ms =
        sources.iter().filter_map(|source| source.span).fold(target.end_ms - 1, |ms, span| ms.min(span.last_ms));
    merged.resize(0);
    for source in sources.iter_mut().filter(|source| source.span.is_some_and(|span| span.first_ms <= last_ms)) {
        let run = source.run(target)?;
        merged.extend(run, run.between(from_ms, last_ms));
    }
    merged.sort();
    if target.detail == Detail::Numbers {
        merged.widen_integers();
    }
    Ok(last_ms + 1)
}
