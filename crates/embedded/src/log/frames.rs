//! A log file: a sequence of checksummed frames.
//!
//! After a crash, anything written since the last sync may be missing or garbled, and that is no fault. To tell it from
//! damage, each frame says how much of the file had been synced when it was written.

use tidemark_model::{Error, Result};

use crate::disk::{Disk, WriteFile};
use crate::wire::{Decoded, Malformed, Reader};

pub const HEADER_BYTES: usize = 20;
const EXTENSION: &str = ".log";

pub fn file_name(generation: u64) -> String {
    format!("{generation:016x}{EXTENSION}")
}

pub fn generation_of(file_name: &str) -> Option<u64> {
    crate::file_number(file_name, EXTENSION)
}

struct Header {
    length: u32,
    synced: u64,
    checksum: u32,
}

impl Header {
    /// Its own checksum also covers the generation and offset, so that no stale or misplaced frame passes for it.
    fn encode(&self, generation: u64, offset: u64) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..4].copy_from_slice(&self.length.to_le_bytes());
        bytes[4..12].copy_from_slice(&self.synced.to_le_bytes());
        bytes[12..16].copy_from_slice(&self.checksum.to_le_bytes());
        let checksum = crc32fast::hash(&[&generation.to_le_bytes(), &offset.to_le_bytes(), &bytes[..16]].concat());
        bytes[16..].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8], generation: u64, offset: u64) -> Option<Self> {
        let mut reader = Reader(bytes);
        let header = Self {
            length: u32::from_le_bytes(reader.array().ok()?),
            synced: u64::from_le_bytes(reader.array().ok()?),
            checksum: u32::from_le_bytes(reader.array().ok()?),
        };
        (header.synced <= offset && bytes.starts_with(&header.encode(generation, offset))).then_some(header)
    }
}

pub struct LogFile {
    pub generation: u64,
    file: Box<dyn WriteFile>,
    written: u64,
    synced: u64,
}

impl LogFile {
    pub fn create(disk: &dyn Disk, generation: u64) -> Result<Self> {
        let name = file_name(generation);
        let file = disk.create(&name).and_then(|file| disk.sync_directory().map(|()| file));
        Ok(Self {
            generation,
            file: file.map_err(|error| disk.failure("create", &name, &error))?,
            written: 0,
            synced: 0,
        })
    }

    pub fn unsynced_bytes(&self) -> u64 {
        self.written - self.synced
    }

    /// Fills in the header at the start of a frame, and appends the frame.
    pub fn write(&mut self, disk: &dyn Disk, frame: &mut [u8]) -> Result<()> {
        let (room, records) = frame.split_at_mut(HEADER_BYTES);
        let header = Header { length: records.len() as u32, synced: self.synced, checksum: crc32fast::hash(records) };
        room.copy_from_slice(&header.encode(self.generation, self.written));
        self.written += frame.len() as u64;
        self.file.append(frame).map_err(|error| disk.failure("write", &file_name(self.generation), &error))
    }

    pub fn sync(&mut self, disk: &dyn Disk) -> Result<()> {
        self.file.sync().map_err(|error| disk.failure("sync", &file_name(self.generation), &error))?;
        self.synced = self.written;
        Ok(())
    }
}

/// Passes on each record of a log file. `is_last` allows an unsynced tail. Damage goes to `on_damage`, and unless that
/// fails, reading goes on at the next sound frame.
pub fn replay(
    disk: &dyn Disk,
    generation: u64,
    is_last: bool,
    mut take: impl FnMut(&[u8]) -> Decoded<()>,
    mut on_damage: impl FnMut(Error) -> Result<()>,
) -> Result<()> {
    let name = file_name(generation);
    let unreadable = |error| disk.failure("read", &name, &error);
    let file = disk.open(&name).map_err(unreadable)?;
    let read = |offset: u64, length: u64, buffer: &mut Vec<u8>| {
        buffer.resize(length.min(file.size() - offset) as usize, 0);
        file.read_at(offset, buffer).map_err(unreadable)
    };
    let (mut offset, mut bytes) = (0, Vec::new());
    while offset < file.size() {
        read(offset, HEADER_BYTES as u64, &mut bytes)?;
        if let Some(header) = Header::decode(&bytes, generation, offset) {
            read(offset + HEADER_BYTES as u64, header.length.into(), &mut bytes)?;
            if bytes.len() == header.length as usize && crc32fast::hash(&bytes) == header.checksum {
                let mut records = Reader(&bytes);
                while !records.is_empty() {
                    if let Err(malformed) = records.bytes().and_then(&mut take) {
                        on_damage(disk.damage(&name, offset, malformed))?;
                        break;
                    }
                }
                offset += (HEADER_BYTES + bytes.len()) as u64;
                continue;
            }
        }
        read(offset, u64::MAX, &mut bytes)?;
        let header_at =
            |at: usize| Some((offset + at as u64, Header::decode(&bytes[at..], generation, offset + at as u64)?));
        let later: Vec<_> = (1..bytes.len()).filter_map(header_at).collect();
        // Only an empty frame can follow a finished file's last sync.
        let may_be_unsynced = is_last || bytes.len() <= HEADER_BYTES;
        if may_be_unsynced && later.iter().all(|(_, header)| header.synced <= offset) {
            tracing::info!("{} ends in a write that was cut short, at byte {offset}", disk.path(&name).display());
            break;
        }
        on_damage(disk.damage(&name, offset, Malformed("a frame does not match its checksum")))?;
        offset = later.first().map_or(file.size(), |(next, _)| *next);
    }
    Ok(())
}
