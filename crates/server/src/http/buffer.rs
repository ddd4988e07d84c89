//! Memory for a body whose size is not yet known.
//!
//! A vector that grows to many megabytes leaves as much again behind, which the allocator keeps for a while. A mapping
//! is never moved, takes memory only where it is written, and goes back to the system as soon as it is dropped.

use std::io;

use bytes::Bytes;
use memmap2::{MmapMut, MmapOptions};

/// Up to this size, memory that the allocator reuses is quicker than fresh pages.
const MAX_HEAP_BYTES: usize = 4 << 20;

pub(super) struct Buffer {
    /// The latest bytes. Append to it, and then call [`Self::settle`].
    pub tail: Vec<u8>,
    mapping: Option<MmapMut>,
    mapped_bytes: usize,
    max_bytes: usize,
}

impl Buffer {
    pub fn new(max_bytes: usize) -> Self {
        Self { tail: Vec::new(), mapping: None, mapped_bytes: 0, max_bytes }
    }

    pub fn len(&self) -> usize {
        self.mapped_bytes + self.tail.len()
    }

    /// Moves the tail of a large body to its mapping. It fails if the system has no room, or the body is too long.
    pub fn settle(&mut self) -> io::Result<()> {
        let length = self.len();
        let mapping = match &mut self.mapping {
            Some(mapping) => mapping,
            None if length < MAX_HEAP_BYTES => return Ok(()),
            none => none.insert(MmapOptions::new().len(self.max_bytes).no_reserve_swap().map_anon()?),
        };
        mapping.get_mut(self.mapped_bytes..length).ok_or(io::ErrorKind::OutOfMemory)?.copy_from_slice(&self.tail);
        self.mapped_bytes = length;
        self.tail.clear();
        Ok(())
    }

    /// All that has been settled.
    pub fn into_bytes(self) -> Bytes {
        self.mapping.map_or(self.tail.into(), |mapping| Bytes::from_owner(mapping).slice(..self.mapped_bytes))
    }
}
