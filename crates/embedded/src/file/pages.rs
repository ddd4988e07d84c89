//! A file as a sequence of pages, each followed by its checksum, and the cache that all such files share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tidemark_model::{Error, Result};

use crate::cache::{self, Cache};
use crate::disk::{Disk, ReadFile, WriteFile};
use crate::wire::{Decoded, Malformed, Put, Reader};

const CHECKSUM_BYTES: usize = 4;
const WRITE_BUFFER_BYTES: usize = 256 << 10;
/// The operating system caches files too, so a miss costs only a system call and a checksum.
const CACHE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Index,
    Segment,
}

impl FileKind {
    pub const ALL: [Self; 2] = [Self::Index, Self::Segment];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Index => ".index",
            Self::Segment => ".segment",
        }
    }

    fn magic(self) -> &'static [u8; 8] {
        match self {
            Self::Index => b"TIDEIDX1",
            Self::Segment => b"TIDESEG1",
        }
    }
}

/// What the manifest records of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileInfo {
    pub kind: FileKind,
    /// Random, so that a name means the same bytes in every copy of a store.
    pub id: u64,
    pub size: u64,
    /// Of the whole file, for checking a copy.
    pub checksum: u32,
    /// The page that says where everything else is.
    pub footer: PageRef,
}

impl FileInfo {
    pub fn name(&self) -> String {
        format!("{:016x}{}", self.id, self.kind.extension())
    }
}

/// Where a page is. Its checksum follows its `length` bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PageRef {
    pub offset: u64,
    pub length: u32,
}

impl PageRef {
    pub fn encode(self, out: &mut Vec<u8>) {
        out.put_varint(self.offset);
        out.put_varint(self.length.into());
    }

    pub fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        Ok(Self { offset: reader.varint()?, length: reader.narrow()? })
    }

    /// The page so many after this one, if they are all of one length.
    pub fn nth(self, pages: u64) -> Self {
        let stride = u64::from(self.length) + CHECKSUM_BYTES as u64;
        Self { offset: self.offset.saturating_add(pages.saturating_mul(stride)), ..self }
    }
}

/// Covers the offset too, so that a page in the wrong place is found out.
fn checksum(offset: u64, page: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new_with_initial(offset as u32);
    hasher.update(page);
    hasher.finalize().to_le_bytes()
}

/// By file id and offset.
type PageCache = Cache<(u64, u64), Arc<[u8]>>;

/// A store's directory, with the cache of its pages.
#[derive(Clone)]
pub struct Files {
    pub disk: Arc<dyn Disk>,
    cache: Arc<PageCache>,
}

impl Files {
    pub fn new(disk: Arc<dyn Disk>) -> Self {
        Self { disk, cache: Arc::new(cache::new(CACHE_BYTES, 4096, |_, page| page.len() + 100)) }
    }

    pub fn create(&self, kind: FileKind) -> Result<PageWriter> {
        let info = FileInfo { kind, id: crate::random_id(), size: 0, checksum: 0, footer: PageRef::default() };
        let file = self.disk.create(&info.name()).map_err(|error| self.disk.failure("create", &info.name(), &error))?;
        Ok(PageWriter { files: self.clone(), file, info, buffer: kind.magic().to_vec(), finished: false })
    }

    pub fn open(&self, info: FileInfo) -> Result<PageFile> {
        match self.disk.open(&info.name()) {
            Ok(file) => Ok(PageFile { files: self.clone(), file, info, is_damaged: AtomicBool::default() }),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                Err(self.disk.damage(&info.name(), 0, Malformed("the file is missing")))
            }
            Err(error) => Err(self.disk.failure("open", &info.name(), &error)),
        }
    }
}

/// A file being written. Dropped unfinished, it is removed.
pub struct PageWriter {
    files: Files,
    file: Box<dyn WriteFile>,
    /// Its size and checksum leave out the buffer.
    info: FileInfo,
    buffer: Vec<u8>,
    finished: bool,
}

impl PageWriter {
    pub fn size(&self) -> u64 {
        self.info.size + self.buffer.len() as u64
    }

    pub fn write(&mut self, page: &[u8]) -> Result<PageRef> {
        let length = page.len().try_into().map_err(|_| Error::Limit("A stored item is larger than 4 GiB".into()))?;
        let offset = self.size();
        self.buffer.extend_from_slice(page);
        self.buffer.extend(checksum(offset, page));
        if self.buffer.len() >= WRITE_BUFFER_BYTES {
            self.drain()?;
        }
        Ok(PageRef { offset, length })
    }

    fn drain(&mut self) -> Result<()> {
        self.file.append(&self.buffer).map_err(|error| self.files.disk.failure("write", &self.info.name(), &error))?;
        let mut hasher = crc32fast::Hasher::new_with_initial(self.info.checksum);
        hasher.update(&self.buffer);
        (self.info.size, self.info.checksum) = (self.size(), hasher.finalize());
        self.buffer.clear();
        Ok(())
    }

    /// Writes the last page, syncs the file and opens it as `open` sees fit.
    pub fn finish<T>(mut self, footer: &[u8], open: impl FnOnce(PageFile) -> Result<T>) -> Result<T> {
        self.info.footer = self.write(footer)?;
        self.drain()?;
        self.file.sync().map_err(|error| self.files.disk.failure("sync", &self.info.name(), &error))?;
        let opened = open(self.files.open(self.info)?)?;
        self.finished = true;
        Ok(opened)
    }
}

impl Drop for PageWriter {
    fn drop(&mut self) {
        if !self.finished {
            self.files.disk.discard(&self.info.name());
        }
    }
}

/// A finished file.
pub struct PageFile {
    files: Files,
    file: Box<dyn ReadFile>,
    pub info: FileInfo,
    is_damaged: AtomicBool,
}

impl PageFile {
    /// Whether a read has found damage.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Relaxed)
    }

    pub fn damage(&self, page: PageRef, malformed: Malformed) -> Error {
        self.is_damaged.store(true, Relaxed);
        self.files.disk.damage(&self.info.name(), page.offset, malformed)
    }

    fn read_at(&self, offset: u64, length: usize, buffer: &mut Vec<u8>) -> Result<()> {
        if offset.saturating_add(length as u64) > self.file.size() {
            return Err(
                self.damage(PageRef { offset: self.file.size(), length: 0 }, Malformed("the file is cut short"))
            );
        }
        buffer.resize(length, 0);
        self.file.read_at(offset, buffer).map_err(|error| self.files.disk.failure("read", &self.info.name(), &error))
    }

    /// Reads and checks a page.
    pub fn read(&self, page: PageRef, buffer: &mut Vec<u8>) -> Result<()> {
        let length = page.length as usize;
        self.read_at(page.offset, length + CHECKSUM_BYTES, buffer)?;
        if buffer[length..] != checksum(page.offset, &buffer[..length]) {
            return Err(self.damage(page, Malformed("a page does not match its checksum")));
        }
        buffer.truncate(length);
        Ok(())
    }

    /// Reads a page that is likely to be wanted again.
    pub fn cached(&self, page: PageRef) -> Result<Arc<[u8]>> {
        let key = (self.info.id, page.offset);
        if let Some(bytes) = self.files.cache.get(&key) {
            return Ok(bytes);
        }
        let mut buffer = Vec::new();
        self.read(page, &mut buffer)?;
        let bytes = Arc::<[u8]>::from(buffer);
        self.files.cache.insert(key, bytes.clone());
        Ok(bytes)
    }

    pub fn footer<T>(&self, decode: impl FnOnce(&mut Reader<'_>) -> Decoded<T>) -> Result<T> {
        let mut footer = Vec::new();
        self.read(self.info.footer, &mut footer)?;
        decode(&mut Reader(&footer)).map_err(|malformed| self.damage(self.info.footer, malformed))
    }

    /// Passes every byte of the file to `take`, then checks them against the manifest's checksum.
    pub fn stream(&self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), Vec::new());
        for offset in (0..self.info.size).step_by(WRITE_BUFFER_BYTES) {
            self.read_at(offset, WRITE_BUFFER_BYTES.min((self.info.size - offset) as usize), &mut buffer)?;
            hasher.update(&buffer);
            take(&buffer)?;
        }
        if hasher.finalize() == self.info.checksum {
            Ok(())
        } else {
            Err(self.damage(PageRef::default(), Malformed("the file as a whole does not match its checksum")))
        }
    }
}
