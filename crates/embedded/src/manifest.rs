//! The one file that says which other files make up the store. Replacing it is how every change to them takes effect.
//! `docs/formats/manifest.md` has the bytes.

use std::sync::Arc;

use tidemark_model::Result;

use crate::OpenError;
use crate::disk::Disk;
use crate::file::{FileInfo, FileKind, PageRef};
use crate::tombstone::Tombstone;
use crate::version::{Checkpoint, Stored};
use crate::wire::{Decoded, Malformed, Put, Reader};

pub const NAME: &str = "manifest";
pub const STAGED_NAME: &str = "manifest.new";
const MAGIC: &[u8; 8] = b"TIDEMARK";
/// Covers every file of the store.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, PartialEq)]
pub struct Manifest {
    pub checkpoint: Checkpoint,
    pub index: Vec<FileInfo>,
    /// Each with how many deletes it reflects.
    pub segments: Vec<(FileInfo, u64)>,
    pub tombstones: Vec<Arc<Tombstone>>,
}

impl Manifest {
    /// Takes the tombstones that the files need and that the log will not bring back.
    pub fn of(stored: &Stored, tombstones: &[Arc<Tombstone>]) -> Self {
        let kept =
            |tombstone: &&Arc<Tombstone>| tombstone.sequence <= stored.checkpoint.deletes && stored.needs(tombstone);
        Self {
            checkpoint: stored.checkpoint,
            index: stored.index.iter().map(|index| index.file.info).collect(),
            segments: stored.segments.iter().map(|stored| (stored.segment.file.info, stored.deletes)).collect(),
            tombstones: tombstones.iter().filter(kept).cloned().collect(),
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &FileInfo> {
        self.index.iter().chain(self.segments.iter().map(|(info, _)| info))
    }

    /// Writes the manifest beside the current one. Nothing has changed until [`Self::install`].
    pub fn stage(&self, disk: &dyn Disk) -> Result<()> {
        // Nothing else says what the files are, so it is written twice over and either copy will do.
        let bytes = self.encode().repeat(2);
        let write = || {
            let mut file = disk.create(STAGED_NAME)?;
            file.append(&bytes)?;
            file.sync()?;
            // The files that it names must be there before it is.
            disk.sync_directory()
        };
        write().map_err(|error| disk.failure("write", STAGED_NAME, &error))
    }

    /// If this fails, either manifest may be the one that a restart finds.
    pub fn install(disk: &dyn Disk) -> Result<()> {
        let installed = disk.rename(STAGED_NAME, NAME).and_then(|()| disk.sync_directory());
        installed.map_err(|error| disk.failure("replace", NAME, &error))
    }

    pub fn write(&self, disk: &dyn Disk) -> Result<()> {
        self.stage(disk).and_then(|()| Self::install(disk))
    }

    pub fn read(disk: &dyn Disk) -> Result<Self, OpenError> {
        let bytes = disk.read(NAME)?;
        let (first, second) = bytes.split_at(bytes.len() / 2);
        let newer = |copy| Self::format_version(copy).filter(|&version| version > FORMAT_VERSION);
        Self::decode(first).or_else(|_| Self::decode(second)).map_err(|malformed| match newer(first) {
            Some(version) => OpenError::NewerFormat { path: disk.path(NAME), version },
            None => disk.damage(NAME, 0, malformed).into(),
        })
    }

    /// Checks both copies.
    pub fn verify(disk: &dyn Disk) -> Result<()> {
        let bytes = disk.read(NAME)?;
        let half = bytes.len() / 2;
        [(0, &bytes[..half]), (half, &bytes[half..])].into_iter().try_for_each(|(offset, copy)| {
            Self::decode(copy).map(drop).map_err(|malformed| disk.damage(NAME, offset as u64, malformed))
        })
    }

    fn format_version(bytes: &[u8]) -> Option<u32> {
        bytes.strip_prefix(MAGIC)?.first_chunk().copied().map(u32::from_le_bytes)
    }

    fn encode(&self) -> Vec<u8> {
        let Checkpoint { store_id, is_backup, generation, deletes } = self.checkpoint;
        let mut out =
            [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &store_id.to_le_bytes(), &[is_backup.into()]].concat();
        out.put_varint(generation);
        out.put_varint(deletes);
        out.put_varint(self.index.len() as u64);
        self.index.iter().for_each(|info| encode_file(info, &mut out));
        out.put_varint(self.segments.len() as u64);
        for (info, deletes) in &self.segments {
            encode_file(info, &mut out);
            out.put_varint(*deletes);
        }
        out.put_varint(self.tombstones.len() as u64);
        self.tombstones.iter().for_each(|tombstone| tombstone.encode(&mut out));
        out.extend(crc32fast::hash(&out).to_le_bytes());
        out
    }

    fn decode(bytes: &[u8]) -> Decoded<Self> {
        match bytes.split_last_chunk() {
            _ if Self::format_version(bytes) != Some(FORMAT_VERSION) => Err(Malformed("this is no manifest")),
            Some((body, &checksum)) if crc32fast::hash(body).to_le_bytes() == checksum => Self::decode_body(body),
            _ => Err(Malformed("the manifest does not match its checksum")),
        }
    }

    pub fn decode_body(bytes: &[u8]) -> Decoded<Self> {
        let mut reader = Reader(bytes);
        reader.take(MAGIC.len() + size_of_val(&FORMAT_VERSION))?;
        let (store_id, is_backup) = (u64::from_le_bytes(reader.array()?), reader.byte()? != 0);
        let (generation, deletes) = (reader.varint()?, reader.varint()?);
        Ok(Self {
            checkpoint: Checkpoint { store_id, is_backup, generation, deletes },
            index: reader.list(|reader| decode_file(FileKind::Index, reader))?,
            segments: reader.list(|reader| Ok((decode_file(FileKind::Segment, reader)?, reader.varint()?)))?,
            tombstones: reader.list(|reader| Tombstone::decode(reader).map(Arc::new))?,
        })
    }
}

fn encode_file(info: &FileInfo, out: &mut Vec<u8>) {
    out.extend(info.id.to_le_bytes());
    out.put_varint(info.size);
    out.extend(info.checksum.to_le_bytes());
    info.footer.encode(out);
}

fn decode_file(kind: FileKind, reader: &mut Reader<'_>) -> Decoded<FileInfo> {
    Ok(FileInfo {
        kind,
        id: u64::from_le_bytes(reader.array()?),
        size: reader.varint()?,
        checksum: u32::from_le_bytes(reader.array()?),
        footer: PageRef::decode(reader)?,
    })
}
