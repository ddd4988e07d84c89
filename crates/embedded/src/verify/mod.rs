//! Checks every byte and every index of a store, and salvages what damage has spared.

mod consistency;
mod files;

use std::io::ErrorKind;
use std::sync::Arc;

use tidemark_model::{Error, Result};

use crate::disk::Disk;
use crate::engine::Engine;
use crate::generation::Generation;
use crate::manifest::Manifest;
use crate::version::{Stored, Version};

/// This empty file is there from the first loss that a salvage makes good until it has mended the index. In between, the
/// store looks sound but could give out numbers that are still in use.
pub const SALVAGE_MARK: &str = "salvaging";

/// What a check of a store found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The segment and index files that were read.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// The series in the index.
    pub series: u64,
    /// The points that could be read, with those that are overwritten or deleted but not yet merged away.
    pub points: u64,
    /// Each fault. Damaged bytes are named by file and offset.
    pub damage: Vec<Error>,
}

/// Adds damage to the list and goes on. Any other failure still fails.
pub fn tolerate<T>(outcome: Result<T>, damage: &mut Vec<Error>) -> Result<Option<T>> {
    match outcome {
        Err(error @ Error::Corrupt(_)) => {
            if damage.last() != Some(&error) {
                damage.push(error);
            }
            Ok(None)
        }
        other => other.map(Some),
    }
}

pub fn mark_salvage(disk: &dyn Disk, damage: &[Error]) -> Result<()> {
    if damage.is_empty() {
        return Ok(());
    }
    let marked = disk.create(SALVAGE_MARK).and_then(|_| disk.sync_directory());
    marked.map_err(|error| disk.failure("create", SALVAGE_MARK, &error))
}

fn unmark_salvage(disk: &dyn Disk) -> Result<()> {
    match disk.remove(SALVAGE_MARK).and_then(|()| disk.sync_directory()) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(disk.failure("remove", SALVAGE_MARK, &error)),
        _ => Ok(()),
    }
}

pub fn refuse_half_salvaged(disk: &dyn Disk, names: &[String]) -> Result<()> {
    if names.iter().any(|name| name == SALVAGE_MARK) {
        let path = disk.path("");
        return Err(Error::Corrupt(format!("A repair of {} was cut short. Run `tsdb fsck --fix`", path.display())));
    }
    Ok(())
}

impl Engine {
    /// The files alone, which unlike the generations stand still.
    fn version_of_files(&self) -> Version {
        Version { generations: vec![Arc::new(Generation::new(0, 0))], ..Version::clone(&self.version()) }
    }

    #[cfg(test)]
    pub fn verify(&self) -> Result<Report> {
        self.verify_with(&mut |_, _| Ok(()))
    }

    pub fn verify_with(&self, progress: crate::Progress<'_>) -> Result<Report> {
        let (version, mut report) = (self.version_of_files(), Report::default());
        let total_bytes = version.stored.files().map(|file| file.info.size).sum();
        tolerate(Manifest::verify(&*self.files.disk), &mut report.damage)?;
        for index in &version.stored.index {
            files::check_index(index, None, &mut report)?;
        }
        for stored in &version.stored.segments {
            progress(report.bytes, total_bytes)?;
            files::check_segment(&stored.segment, None, &mut report)?;
        }
        if report.damage.is_empty() {
            consistency::check(&version, &mut report)?;
        }
        Ok(report)
    }

    /// Rewrites damaged files without their damage, and mends the index. Nothing else may be using the store.
    pub fn salvage(&self, report: &mut Report) -> Result<()> {
        self.log.failure().map_or(Ok(()), Err)?;
        tolerate(Manifest::verify(&*self.files.disk), &mut report.damage)?;
        let mut stored = Stored::clone(&self.version().stored);
        for index in std::mem::take(&mut stored.index) {
            let is_sound = files::check_index(&index, None, report)?;
            stored.index.extend(if is_sound {
                Some(index)
            } else {
                files::salvage_index(&self.files, &index)?.map(Arc::new)
            });
        }
        for mut kept in std::mem::take(&mut stored.segments) {
            if !files::check_segment(&kept.segment, None, report)? {
                let Some(segment) = files::salvage_segment(&self.files, &kept.segment)? else { continue };
                kept.segment = Arc::new(segment);
            }
            stored.segments.push(kept);
        }
        mark_salvage(&*self.files.disk, &report.damage)?;
        self.publish(|current| *current = stored)?;
        let repairs = consistency::check(&self.version_of_files(), report)?;
        self.edit(&repairs)?;
        self.flush()?;
        unmark_salvage(&*self.files.disk)
    }
}
