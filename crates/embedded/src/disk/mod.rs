//! The one seam for file I/O, so that tests can fail it and cut its power.
//!
//! The store assumes no more of a disk than this: written bytes are safe only once their file is
//! synced, and a created, renamed or removed name only once the directory is; a rename is atomic; bytes that were
//! synced are not harmed by later writes to the same file; and after a failed sync, what it covered may be lost even if
//! a later sync succeeds.

mod local;

use std::io;
use std::path::PathBuf;

pub use local::LocalDisk;
use tidemark_model::{Error, Result};

use crate::wire::Malformed;

/// A flat directory of files.
pub trait Disk: Send + Sync {
    /// Where a file is, for messages.
    fn path(&self, name: &str) -> PathBuf;
    fn list(&self) -> io::Result<Vec<String>>;
    /// Starts an empty file, in place of any of that name.
    fn create(&self, name: &str) -> io::Result<Box<dyn WriteFile>>;
    /// The file stays readable after it is removed.
    fn open(&self, name: &str) -> io::Result<Box<dyn ReadFile>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync_directory(&self) -> io::Result<()>;
}

pub trait WriteFile: Send {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn sync(&mut self) -> io::Result<()>;
}

pub trait ReadFile: Send + Sync {
    fn size(&self) -> u64;
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
}

impl dyn Disk + '_ {
    /// The error for an operation that failed, where `verb` is what could not be done.
    pub fn failure(&self, verb: &str, name: &str, error: &io::Error) -> Error {
        Error::Unavailable(format!("Cannot {verb} {}: {error}", self.path(name).display()))
    }

    pub fn damage(&self, name: &str, offset: u64, Malformed(reason): Malformed) -> Error {
        Error::Corrupt(format!("{} is damaged at byte {offset}: {reason}", self.path(name).display()))
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let read = || {
            let file = self.open(name)?;
            let mut bytes = vec![0; file.size() as usize];
            file.read_at(0, &mut bytes).map(|()| bytes)
        };
        read().map_err(|error| self.failure("read", name, &error))
    }

    /// Removes a file that nothing needs. If that fails, the next start tries again.
    pub fn discard(&self, name: &str) {
        match self.remove(name) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!("{}", self.failure("remove", name, &error));
            }
            _ => {}
        }
    }
}
