//! Writes a frozen generation out as a segment and an index file, which frees its memory and its log.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tidemark_model::{Result, Uid};

use super::rewrite::Rewrite;
use crate::engine::Engine;
use crate::generation::Generation;
use crate::index::{IndexFile, IndexWriter, Space, series_entries};
use crate::retention::Horizons;
use crate::version::{StoredSegment, Version};

impl Engine {
    /// Puts every change so far into immutable files.
    pub fn flush(&self) -> Result<()> {
        self.freeze();
        self.flush_frozen()
    }

    /// Flushes the generations that are frozen now. If the log has failed, that is all of them, and it then resumes.
    pub fn flush_frozen(&self) -> Result<()> {
        let _flushing = self.flushing.lock();
        let mut frozen = self.version().frozen().len();
        // The log must have finished with a generation's file before that is removed.
        let log_failed = self.log.failure().is_some() || (frozen > 0 && self.drain_log(true).is_err());
        if log_failed {
            self.freeze();
            frozen = self.version().frozen().len();
        }
        let flushed = (0..frozen).try_for_each(|_| self.flush_oldest());
        *self.flush_failure.lock() = flushed.clone().err();
        if log_failed && flushed.is_ok() {
            self.log.resume();
        }
        self.progress.notify_waiters();
        flushed
    }

    fn flush_oldest(&self) -> Result<()> {
        // Later deletes may not be durable yet, so they stay tombstones.
        let version = Version { tombstones: Vec::new(), ..Version::clone(&self.version()) };
        let generation = &version.generations[0];
        let deletes = version.deletes_in(generation);
        let families = generation.head.read().families().collect();
        let (from, horizons) = ((&[][..], &version.generations[..1]), &Horizons::default());
        let rewrite = Rewrite { version: &version, from, families, horizons, is_urgent: true };
        let (index, segment) = self.side_by_side(|| self.write_index(generation), || self.rewrite(&rewrite))?;
        if index.is_err() || segment.is_err() {
            let index = index.iter().flatten().map(|index| &index.file);
            let written = index.chain(segment.iter().flatten().map(|segment| &segment.file));
            written.for_each(|file| self.files.disk.discard(&file.info.name()));
        }
        let (segment, index) = (segment?, index?);
        self.publish(|stored| {
            stored.segments.extend(segment.map(|segment| StoredSegment { segment: Arc::new(segment), deletes }));
            stored.index.extend(index.map(Arc::new));
            let checkpoint = &mut stored.checkpoint;
            (checkpoint.generation, checkpoint.deletes, checkpoint.is_backup) = (generation.number, deletes, false);
        })?;
        self.flushes.fetch_add(1, Relaxed);
        Ok(())
    }

    fn write_index(&self, generation: &Generation) -> Result<Option<IndexFile>> {
        let (entries, series) = (generation.entries.read(), generation.series.read());
        if entries.is_empty() && series.count() == 0 {
            return Ok(None);
        }
        let members: Vec<(_, Vec<_>)> =
            series.families().iter().map(|(family, new)| (*family, new.iter().collect())).collect();
        let families: Vec<_> = members.iter().map(|(family, members)| (*family, &members[..])).collect();
        // A series brings its own entry, and mostly one posting.
        let mut writer =
            IndexWriter::create(&self.files, (entries.len() + 2 * (series.count() + families.len())) as u64)?;
        // The mark that a series was forgotten must not be passed over.
        let has_marks = entries.keys().any(|key| key.first() == Some(&(Space::Series as u8)));
        let highest_value = if has_marks { Uid(u64::MAX) } else { series.highest_value };
        let mut entries = entries.iter().peekable();
        series_entries::derive(&families, |derived_key, derived| {
            while let Some((key, value)) = entries.next_if(|(key, _)| **key <= *derived_key) {
                // A series that was forgotten and has come back has both.
                if key != derived_key {
                    writer.add(key, value.as_deref())?;
                }
            }
            writer.add(derived_key, Some(derived))
        })?;
        entries.try_for_each(|(key, value)| writer.add(key, value.as_deref()))?;
        Ok(writer.finish()?.map(|index| IndexFile { highest_value, ..index }))
    }
}
