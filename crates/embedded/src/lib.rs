//! Tidemark's one-machine store.
//!
//! Every change is a record in the log, and is applied at once to the newest *generation*, in memory. A full
//! generation is frozen and flushed to two immutable files: a *segment* of compressed points, and an *index* file of
//! everything else. The *manifest* names the files. Background merges keep them few. A reader holds a *version*, which
//! is the files and generations of one moment. `ARCHITECTURE.md` has the reasons, and `docs/formats` the bytes.

mod backup;
mod blocking;
mod cache;
mod codec;
mod disk;
mod engine;
mod file;
mod fuzz;
mod generation;
mod head;
mod ids;
mod index;
mod log;
mod manifest;
mod read;
mod recovery;
mod retention;
mod run;
mod segment;
#[cfg(test)]
mod simulation;
mod store;
mod threads;
mod tombstone;
mod upkeep;
mod verify;
mod version;
mod wire;
mod workers;

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use tidemark_model::{Error, Result, UidWidths};

pub use crate::backup::{Copied, Progress};
use crate::disk::LocalDisk;
use crate::engine::Engine;
#[doc(hidden)]
pub use crate::fuzz::fuzz;
use crate::generation::Budget;
pub use crate::retention::Retention;
pub use crate::verify::Report;
use crate::workers::Workers;

/// How to open a store.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The least widths. `None` keeps the store's own, which begin as OpenTSDB's defaults. They never shrink, and one
    /// grows by itself when its UIDs run out.
    pub uid_widths: Option<UidWidths>,
    /// What happens to old data.
    pub retention: Retention,
}

/// Why a data directory could not be used.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// Another process holds the directory.
    #[error("{} is in use by another process", .0.display())]
    Locked(PathBuf),
    /// The directory cannot be made or read.
    #[error("Cannot use the directory {}: {source}", .path.display())]
    Directory {
        /// The directory.
        path: PathBuf,
        /// What the operating system said.
        source: io::Error,
    },
    /// A later release has written the store.
    #[error(
        "{} has format version {version}, and this release reads only up to {}. Use a newer release",
        .path.display(),
        manifest::FORMAT_VERSION
    )]
    NewerFormat {
        /// The manifest.
        path: PathBuf,
        /// Its format version.
        version: u32,
    },
    /// The directory's content is damaged, unreadable or unsuitable.
    #[error(transparent)]
    Store(#[from] Error),
}

/// A store in one directory, which it holds until it is closed or dropped. Its own methods all block.
pub struct EmbeddedStore {
    engine: Arc<Engine>,
    /// With the lock on the directory.
    running: Mutex<Option<(Workers, File)>>,
}

impl EmbeddedStore {
    /// Opens the store in a directory, making both if need be, and recovers whatever a crash left.
    pub fn open(directory: &Path, options: Options) -> Result<Self, OpenError> {
        let disk = LocalDisk::create(directory)?;
        let lock = disk.lock()?;
        let engine = Arc::new(Engine::open(Arc::new(disk), options, Budget::default(), None)?);
        Ok(Self { running: Mutex::new(Some((Workers::start(&engine)?, lock))), engine })
    }

    /// Compresses every change so far into immutable files, which frees its memory and its log.
    pub fn flush(&self) -> Result<()> {
        self.engine.flush()
    }

    /// Flushes, applies deletes and retention, and merges all that fits together. Writes and queries go on meanwhile.
    pub fn compact(&self) -> Result<()> {
        self.engine.compact()
    }

    /// Checks every checksum, decodes every chunk and cross-checks the index. It changes no data.
    pub fn verify(&self) -> Result<Report> {
        self.verify_with(&mut |_, _| Ok(()))
    }

    /// As [`Self::verify`], telling how far it has come.
    pub fn verify_with(&self, progress: Progress<'_>) -> Result<Report> {
        // Only files are checked. A disk too full to flush must not stop that.
        let _ = self.engine.flush();
        self.engine.verify_with(progress)
    }

    /// Removes whatever is damaged from a store that no process holds, keeps the rest, and reports what it found.
    /// Where a lost point had overwritten another, the older one may show again.
    pub fn salvage(directory: &Path) -> Result<Report, OpenError> {
        let disk = LocalDisk::existing(directory)?;
        let (_lock, mut report) = (disk.lock()?, Report::default());
        let engine = Engine::open(Arc::new(disk), Options::default(), Budget::default(), Some(&mut report.damage))?;
        engine.salvage(&mut report)?;
        Ok(report)
    }

    /// Makes a directory a copy of everything written before the call, while writes go on. If it holds an earlier
    /// backup of this store, only new files are copied. Any other store there is refused.
    pub fn backup(&self, to: &Path, progress: Progress<'_>) -> Result<Copied, OpenError> {
        let to = LocalDisk::create(to)?;
        let _lock = to.lock()?;
        self.engine.backup(&to, progress)
    }

    /// Copies a backup into a directory that holds no store, checking every byte.
    pub fn restore(from: &Path, to: &Path, progress: Progress<'_>) -> Result<Copied, OpenError> {
        let from = LocalDisk::existing(from)?;
        let _source_lock = from.lock()?;
        let to = LocalDisk::create(to)?;
        let _target_lock = to.lock()?;
        backup::restore(Arc::new(from), &to, progress)
    }

    fn stop(&self) -> Result<()> {
        self.running.lock().take().map_or(Ok(()), |(workers, _lock)| workers.stop(&self.engine))
    }
}

impl Drop for EmbeddedStore {
    fn drop(&mut self) {
        if let Err(error) = self.stop() {
            tracing::error!("The store did not close cleanly: {error}");
        }
    }
}

fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// Seeded by the operating system.
fn random_id() -> u64 {
    RandomState::new().hash_one(())
}

/// The number in the name of one of the store's files.
fn file_number(name: &str, extension: &str) -> Option<u64> {
    u64::from_str_radix(name.strip_suffix(extension).filter(|digits| digits.len() == 16)?, 16).ok()
}
