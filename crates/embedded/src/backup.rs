//! A backup is a store's immutable files and a manifest, so it is itself a store, and a later one copies only new files.

use std::io::ErrorKind;
use std::sync::Arc;

use tidemark_model::{Error, Result};

use crate::OpenError;
use crate::disk::Disk;
use crate::engine::Engine;
use crate::file::{FileInfo, Files, PageFile};
use crate::log::frames;
use crate::manifest::{self, Manifest};
use crate::recovery::{list, remove_strays};
use crate::verify::refuse_half_salvaged;

/// What a backup or a restore did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copied {
    /// The files that were copied.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// The size of those that an earlier backup had copied already.
    pub reused_bytes: u64,
}

/// Is told the bytes done and the bytes in all. An error ends the work.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64) -> Result<()>;

fn has_logs(names: &[String]) -> bool {
    names.iter().any(|name| frames::generation_of(name).is_some())
}

fn has_manifest(names: &[String]) -> bool {
    names.iter().any(|name| name == manifest::NAME)
}

fn refusal(disk: &dyn Disk, why: &str) -> OpenError {
    Error::Invalid(format!("{} {why}", disk.path("").display())).into()
}

impl Engine {
    pub fn backup(&self, to: &dyn Disk, progress: Progress<'_>) -> Result<Copied, OpenError> {
        let names = list(to)?;
        let earlier = has_manifest(&names).then(|| Manifest::read(to)).transpose()?;
        let store_id = self.version().stored.checkpoint.store_id;
        match earlier.as_ref().map(|earlier| earlier.checkpoint) {
            _ if has_logs(&names) => return Err(refusal(to, "holds a store that has taken writes of its own")),
            Some(other) if !other.is_backup => return Err(refusal(to, "holds a store that is no backup")),
            Some(other) if other.store_id != store_id => return Err(refusal(to, "holds a backup of another store")),
            _ => {}
        }
        // A merge in between could reflect deletes or summaries that came after the flush.
        let version = {
            let _merging = self.merging.lock();
            self.flush().map(|()| self.version())?
        };
        let mut manifest = Manifest::of(&version.stored, &version.tombstones);
        manifest.checkpoint.is_backup = true;
        Ok(copy(version.stored.files().collect(), &manifest, earlier.as_ref(), to, progress)?)
    }
}

pub fn restore(from: Arc<dyn Disk>, to: &dyn Disk, progress: Progress<'_>) -> Result<Copied, OpenError> {
    let (source_names, target_names) = (list(&*from)?, list(to)?);
    if has_manifest(&target_names) || has_logs(&target_names) {
        return Err(refusal(to, "already holds a store. Restore into an empty directory"));
    }
    if !has_manifest(&source_names) {
        return Err(refusal(&*from, "holds no finished backup"));
    }
    if has_logs(&source_names) {
        return Err(refusal(&*from, "holds a store that was not closed. Back that up instead"));
    }
    refuse_half_salvaged(&*from, &source_names)?;
    let mut manifest = Manifest::read(&*from)?;
    manifest.checkpoint.is_backup = false;
    let source = Files::new(from);
    let files = manifest.files().map(|&info| source.open(info)).collect::<Result<Vec<_>>>()?;
    Ok(copy(files.iter().collect(), &manifest, None, to, progress)?)
}

/// A passing failure must not count as absence: a new copy would overwrite what the earlier backup needs.
fn is_whole(disk: &dyn Disk, info: FileInfo) -> Result<bool> {
    match disk.open(&info.name()) {
        Ok(copy) => Ok(copy.size() == info.size),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(disk.failure("open", &info.name(), &error)),
    }
}

/// The manifest goes last, so a copy that is cut short leaves what was there before.
fn copy(
    files: Vec<&PageFile>,
    manifest: &Manifest,
    earlier: Option<&Manifest>,
    to: &dyn Disk,
    progress: Progress<'_>,
) -> Result<Copied> {
    let (mut reused, mut wanted) = (Vec::new(), Vec::new());
    for file in files {
        let is_listed = earlier.is_some_and(|earlier| earlier.files().any(|info| *info == file.info));
        if is_listed && is_whole(to, file.info)? { &mut reused } else { &mut wanted }.push(file);
    }
    let size = |files: &[&PageFile]| files.iter().map(|file| file.info.size).sum();
    let copied = Copied { files: wanted.len() as u64, bytes: size(&wanted), reused_bytes: size(&reused) };
    let mut done = 0;
    for file in wanted {
        let name = file.info.name();
        let failed = |error| to.failure("write", &name, &error);
        let mut copy = to.create(&name).map_err(failed)?;
        file.stream(|bytes| {
            done += bytes.len() as u64;
            copy.append(bytes).map_err(failed).and_then(|()| progress(done, copied.bytes))
        })?;
        copy.sync().map_err(failed)?;
    }
    manifest.write(to)?;
    remove_strays(to, &list(to)?, manifest).map(|()| copied)
}
