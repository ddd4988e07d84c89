//! A real directory, held against other processes.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use super::{Disk, ReadFile, WriteFile};
use crate::OpenError;

pub struct LocalDisk {
    path: PathBuf,
    directory: File,
}

impl LocalDisk {
    /// Makes the directory if need be, for its owner only.
    pub fn create(path: &Path) -> Result<Self, OpenError> {
        let create = || {
            let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            fs::canonicalize(path)?
                .ancestors()
                .skip(1)
                .take(missing)
                .try_for_each(|parent| File::open(parent)?.sync_all())
        };
        create().map_err(|source| OpenError::Directory { path: path.to_owned(), source })?;
        Self::existing(path)
    }

    pub fn existing(path: &Path) -> Result<Self, OpenError> {
        let directory = File::open(path).map_err(|source| OpenError::Directory { path: path.to_owned(), source })?;
        Ok(Self { path: path.to_owned(), directory })
    }

    /// Keeps other processes out until the result is dropped.
    pub fn lock(&self) -> Result<File, OpenError> {
        let failed = |source| OpenError::Directory { path: self.path.clone(), source };
        let lock = File::open(&self.path).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(OpenError::Locked(self.path.clone())),
            Err(TryLockError::Error(source)) => Err(failed(source)),
        }
    }
}

impl Disk for LocalDisk {
    fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn WriteFile>> {
        Ok(Box::new(File::create(self.path(name))?))
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn ReadFile>> {
        let file = File::open(self.path(name))?;
        Ok(Box::new(SizedFile { size: file.metadata()?.len(), file }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.directory.sync_all()
    }
}

impl WriteFile for File {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}

struct SizedFile {
    file: File,
    size: u64,
}

impl ReadFile for SizedFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }
}
