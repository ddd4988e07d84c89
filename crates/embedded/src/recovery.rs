//! Opens a directory: reads the manifest, replays the logs after it, and flushes them before anything new is logged.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashSet;
use tidemark_model::{Error, Result};

use crate::disk::Disk;
use crate::engine::Engine;
use crate::file::{FileInfo, FileKind, Files, PageFile};
use crate::generation::{Budget, Generation};
use crate::index::IndexFile;
use crate::log::frames;
use crate::log::record::Record;
use crate::manifest::{self, Manifest};
use crate::retention::Closed;
use crate::segment::Segment;
use crate::verify::{mark_salvage, refuse_half_salvaged, tolerate};
use crate::version::{Checkpoint, Stored, StoredSegment, Version};
use crate::wire::Malformed;
use crate::{OpenError, Options};

/// Whether a name is one that the store gives to a segment or index file.
pub fn is_data_file(name: &str) -> bool {
    FileKind::ALL.iter().any(|kind| crate::file_number(name, kind.extension()).is_some())
}

pub fn list(disk: &dyn Disk) -> Result<Vec<String>> {
    disk.list().map_err(|error| disk.failure("list", "", &error))
}

impl Engine {
    /// With `salvage`, damage is added to that list and stepped over, where otherwise it fails.
    pub fn open(
        disk: Arc<dyn Disk>,
        options: Options,
        budget: Budget,
        mut salvage: Option<&mut Vec<Error>>,
    ) -> Result<Self, OpenError> {
        let names = list(&*disk)?;
        if salvage.is_none() {
            refuse_half_salvaged(&*disk, &names)?;
        }
        let mut check = |outcome: Result<()>| match &mut salvage {
            Some(damage) if outcome.is_err() => tolerate(outcome, damage).and_then(|_| mark_salvage(&*disk, damage)),
            _ => outcome,
        };
        let manifest = read_or_create_manifest(&*disk, &names)?;
        let checkpoint = manifest.checkpoint;
        let mut logs: Vec<u64> = names.iter().filter_map(|name| frames::generation_of(name)).collect();
        logs.retain(|&generation| generation > checkpoint.generation);
        logs.sort_unstable();

        let files = Files::new(disk.clone());
        let index = open_all(&files, &manifest.index, IndexFile::open, &mut check)?;
        let infos: Vec<_> = manifest.segments.iter().map(|&(info, _)| info).collect();
        let segments = open_all(&files, &infos, Segment::open, &mut check)?.into_iter().zip(&manifest.segments);
        let segments =
            segments.filter_map(|(segment, &(_, deletes))| Some(StoredSegment { segment: segment?, deletes }));
        let stored = Stored { checkpoint, index: index.into_iter().flatten().collect(), segments: segments.collect() };

        // All the logs become one generation, under the last one's number.
        let number = logs.last().copied().unwrap_or(checkpoint.generation + 1);
        let generation = Arc::new(Generation::new(number, checkpoint.deletes));
        let (generations, tombstones) = (vec![generation.clone()], manifest.tombstones.clone());
        let version = Version { stored: Arc::new(stored), generations, tombstones, deletes: checkpoint.deletes };
        let engine = Self::new(files, version, options.retention, budget);
        for (expected, &log) in (checkpoint.generation + 1..).zip(&logs) {
            if log != expected {
                check(Err(disk.damage(&frames::file_name(expected), 0, Malformed("the file is missing"))))?;
            }
            let apply =
                |record: &[u8]| Record::decode(record).map(|decoded| engine.apply(&generation, decoded, record.len()));
            frames::replay(&*disk, log, log == number, apply, |damage| check(Err(damage)))?;
            // Even a log with no records must be flushed away.
            generation.logged_bytes.fetch_add(1, Relaxed);
        }
        engine.update(|version| {
            // Where a damaged log has lost deletes, their numbers must not be used again.
            version.deletes =
                version.stored.segments.iter().fold(version.deletes, |most, stored| most.max(stored.deletes));
        });
        drop(generation);

        remove_strays(&*disk, &names, &manifest)?;
        // The old logs may end in garbage, or hold what the operating system has yet to write.
        if let Err(error) = engine.flush() {
            engine.log.fail(error);
        }
        check(Closed::load(&engine.version()).map(|closed| *engine.closed.write() = closed))?;
        check(engine.load_uid_widths(options.uid_widths))?;
        Ok(engine)
    }
}

fn read_or_create_manifest(disk: &dyn Disk, names: &[String]) -> Result<Manifest, OpenError> {
    if names.iter().any(|name| name == manifest::NAME) {
        return Manifest::read(disk);
    }
    if names.iter().any(|name| is_data_file(name) || frames::generation_of(name).is_some()) {
        return Err(disk.damage(manifest::NAME, 0, Malformed("the file is missing, but data files are there")).into());
    }
    let checkpoint = Checkpoint { store_id: crate::random_id(), is_backup: false, generation: 0, deletes: 0 };
    let manifest = Manifest { checkpoint, index: Vec::new(), segments: Vec::new(), tombstones: Vec::new() };
    manifest.write(disk)?;
    Ok(manifest)
}

fn open_all<T>(
    files: &Files,
    infos: &[FileInfo],
    open: fn(PageFile) -> Result<T>,
    check: &mut impl FnMut(Result<()>) -> Result<()>,
) -> Result<Vec<Option<Arc<T>>>> {
    let open = |&info| {
        files
            .open(info)
            .and_then(open)
            .map_or_else(|error| check(Err(error)).map(|()| None), |file| Ok(Some(Arc::new(file))))
    };
    infos.iter().map(open).collect()
}

/// Makes the manifest durable, and removes what an interrupted flush, merge or backup left behind.
pub fn remove_strays(disk: &dyn Disk, names: &[String], manifest: &Manifest) -> Result<()> {
    let needed: HashSet<String> = manifest.files().map(FileInfo::name).collect();
    let is_flushed = |generation| generation <= manifest.checkpoint.generation;
    let is_stray = |name: &&String| {
        (is_data_file(name) && !needed.contains(*name))
            || frames::generation_of(name).is_some_and(is_flushed)
            || *name == manifest::STAGED_NAME
    };
    // After a killed process, the manifest that was read may not have reached the disk. A power cut would then bring
    // back its predecessor, which lacks what queries have seen since and needs the strays.
    match disk.sync_directory() {
        Ok(()) => names.iter().filter(is_stray).for_each(|name| disk.discard(name)),
        // A read-only file system, such as an archive's, has nothing to sync.
        Err(error) if matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::InvalidInput) => {}
        Err(error) => return Err(disk.failure("sync", "", &error)),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::LocalDisk;

    #[test]
    fn a_directory_that_cannot_be_synced_can_still_be_opened() {
        // It answers a sync as squashfs does, and needs no mount.
        let disk = LocalDisk::existing("/proc".as_ref()).unwrap();
        assert_eq!(disk.sync_directory().unwrap_err().kind(), ErrorKind::InvalidInput);
        let fixture = LocalDisk::existing(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1").as_ref()).unwrap();
        remove_strays(&disk, &[], &Manifest::read(&fixture).unwrap()).unwrap();
    }
}
