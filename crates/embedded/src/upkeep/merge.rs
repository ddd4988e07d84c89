//! Merges neighbouring files, and rewrites segments to free what was deleted or has expired.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tidemark_model::Result;

use super::policy::{MAX_SEGMENT_BYTES, Pace, choose};
use super::rewrite::Rewrite;
use crate::engine::Engine;
use crate::file::PageFile;
use crate::index::{Cursor, IndexFile, IndexWriter};
use crate::retention::Horizons;
use crate::version::{StoredSegment, Version};

/// A segment is rewritten for retention once this share of it is due.
const DUE_SHARE: f64 = 0.25;

impl Engine {
    /// Makes one merge of at most `max_bytes` if one is worthwhile, and says whether it did.
    pub fn merge_once(&self, pace: Pace, max_bytes: u64) -> Result<bool> {
        let _merging = self.merging.lock();
        Ok(self.merge_index_once(pace, max_bytes)? || self.merge_segments_once(pace, max_bytes)?)
    }

    fn merge_index_once(&self, pace: Pace, max_bytes: u64) -> Result<bool> {
        let sizes: Vec<_> = self.version().stored.index.iter().map(|index| size(&index.file)).collect();
        choose(&sizes, pace, max_bytes).map_or(Ok(false), |inputs| self.merge_index(inputs).map(|()| true))
    }

    fn merge_segments_once(&self, pace: Pace, max_bytes: u64) -> Result<bool> {
        let sizes: Vec<_> = self.version().stored.segments.iter().map(|stored| size(&stored.segment.file)).collect();
        let Some(inputs) = choose(&sizes, pace, max_bytes.min(MAX_SEGMENT_BYTES)) else { return Ok(false) };
        self.merge_segments(inputs, &self.horizons()?, pace == Pace::Thorough).map(|()| true)
    }

    fn merge_index(&self, inputs: Range<usize>) -> Result<()> {
        let stored = self.version().stored.clone();
        let files = &stored.index[inputs.clone()];
        let mut writer = IndexWriter::create(&self.files, files.iter().map(|index| index.entries).sum())?;
        let mut cursor = Cursor::new(files.iter(), &[], &[]);
        while let Some((key, value)) = cursor.next_or_removed()? {
            self.check_stopping()?;
            // A mark of removal matters only while an older file may have the key.
            if value.is_some() || inputs.start > 0 {
                writer.add(key, value)?;
            }
        }
        let highest_value = files.iter().map(|index| index.highest_value).max().unwrap_or_default();
        let merged = writer.finish()?.map(|index| Arc::new(IndexFile { highest_value, ..index }));
        self.merges.fetch_add(1, Relaxed);
        self.publish(|stored| drop(stored.index.splice(inputs, merged)))
    }

    fn merge_segments(&self, inputs: Range<usize>, horizons: &Horizons, is_urgent: bool) -> Result<()> {
        let version = self.version();
        // A crash must not undo the reason for dropping points once they are gone.
        if version.deletes > version.stored.checkpoint.deletes || horizons.rests_on_summaries() {
            self.drain_log(true)?;
        }
        let (segments, mut families) = (&version.stored.segments[inputs.clone()], BTreeSet::new());
        for stored in segments {
            stored.segment.each_holding(|holding| families.extend([holding.family]))?;
        }
        let merged =
            self.rewrite(&Rewrite { version: &version, from: (segments, &[]), families, horizons, is_urgent })?;
        let merged = merged.map(|segment| StoredSegment { segment: Arc::new(segment), deletes: version.deletes });
        self.merges.fetch_add(1, Relaxed);
        self.publish(|stored| drop(stored.segments.splice(inputs, merged)))
    }

    /// Applies deletes and retention rules to the files. When `thorough`, however little there is to gain.
    pub fn reclaim(&self, thorough: bool) -> Result<()> {
        let _merging = self.merging.lock();
        // First, and with no need of the log, since a full disk leaves room for nothing else.
        let mut outcome = self.drop_expired_segments().and(self.summarise_due());
        let (version, horizons) = (self.version(), self.horizons()?);
        let mut untouched = Vec::new();
        // From the end, since a rewrite may leave nothing.
        for (place, stored) in version.stored.segments.iter().enumerate().rev() {
            let mut reclaim = || {
                let due = horizons.due_share(&stored.segment)?;
                if due >= DUE_SHARE || (thorough && due > 0.0) || has_deleted(&version, stored)? {
                    self.merge_segments(place..place + 1, &horizons, thorough)?;
                } else if version.tombstones.iter().any(|tombstone| stored.may_need(tombstone)) {
                    untouched.push(stored.segment.file.info.id);
                }
                Ok(())
            };
            self.check_stopping()?;
            if thorough || !stored.segment.file.is_damaged() {
                outcome = outcome.and(reclaim());
            }
        }
        if !untouched.is_empty() {
            self.drain_log(true)?;
            self.publish(|stored| {
                let segments = stored.segments.iter_mut();
                segments
                    .filter(|stored| untouched.contains(&stored.segment.file.info.id))
                    .for_each(|stored| stored.deletes = version.deletes);
            })?;
        }
        outcome.and(self.forget_if_due(&horizons, thorough))
    }

    fn drop_expired_segments(&self) -> Result<()> {
        let (horizons, version) = (self.horizons()?, self.version());
        let mut kept = version.stored.segments.clone();
        kept.retain(|stored| !horizons.has_expired(&stored.segment));
        let known = version.stored.segments.len();
        if kept.len() == known { Ok(()) } else { self.publish(|stored| drop(stored.segments.splice(..known, kept))) }
    }

    /// Leaves the store as small and as quick to read as it can be.
    pub fn compact(&self) -> Result<()> {
        self.check_stopping()?;
        self.flush()?;
        self.reclaim(true)?;
        self.flush()?;
        // Flushes go on meanwhile, so this counts its merges instead of waiting for none to be left.
        for _ in 0..self.version().stored.files().count() {
            let _merging = self.merging.lock();
            let (of_index, of_segments) = self.side_by_side(
                || self.merge_index_once(Pace::Thorough, u64::MAX),
                || self.merge_segments_once(Pace::Thorough, u64::MAX),
            )?;
            if (of_index?, of_segments?) == (false, false) {
                break;
            }
        }
        Ok(())
    }
}

/// A damaged file waits for `fsck`, and the others are merged around it.
fn size(file: &PageFile) -> u64 {
    if file.is_damaged() { u64::MAX } else { file.info.size }
}

/// Whether a segment may hold points that a tombstone hides.
fn has_deleted(version: &Version, stored: &StoredSegment) -> Result<bool> {
    for tombstone in version.tombstones.iter().filter(|tombstone| stored.may_need(tombstone)) {
        for family in tombstone.family.parts() {
            let holding = stored.segment.holding(family, tombstone.window)?;
            if holding.is_some_and(|holding| !holding.ordinals.is_disjoint(&tombstone.ordinals)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
