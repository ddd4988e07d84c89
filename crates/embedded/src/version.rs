//! What the store consists of at one moment. Whoever holds a version can read it, whatever is merged meanwhile.

use std::sync::Arc;

use crate::file::PageFile;
use crate::generation::Generation;
use crate::ids::Family;
use crate::index::IndexFile;
use crate::segment::Segment;
use crate::tombstone::Tombstone;

#[derive(Clone)]
pub struct StoredSegment {
    pub segment: Arc<Segment>,
    /// How many deletes it reflects.
    pub deletes: u64,
}

impl StoredSegment {
    pub fn may_need(&self, tombstone: &Tombstone) -> bool {
        tombstone.sequence > self.deletes && self.segment.window.overlaps(tombstone.window)
    }
}

/// What a manifest says of the store as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// Random, and the same in every backup of the store.
    pub store_id: u64,
    /// Whether this is a backup that has taken no writes of its own, and so may be brought up to date.
    pub is_backup: bool,
    /// The last generation that the files hold.
    pub generation: u64,
    /// How many deletes there had been at its end.
    pub deletes: u64,
}

/// The part of a version that is in immutable files. Both lists run from oldest to newest.
#[derive(Clone)]
pub struct Stored {
    pub checkpoint: Checkpoint,
    pub index: Vec<Arc<IndexFile>>,
    pub segments: Vec<StoredSegment>,
}

impl Stored {
    pub fn files(&self) -> impl Iterator<Item = &PageFile> {
        self.index.iter().map(|index| &index.file).chain(self.segments.iter().map(|stored| &stored.segment.file))
    }

    pub fn bytes(&self) -> u64 {
        self.files().map(|file| file.info.size).sum()
    }

    /// Whether a tombstone may still hide something, here or in a later generation.
    pub fn needs(&self, tombstone: &Tombstone) -> bool {
        tombstone.sequence > self.checkpoint.deletes || self.segments.iter().any(|segment| segment.may_need(tombstone))
    }
}

#[derive(Clone)]
pub struct Version {
    pub stored: Arc<Stored>,
    /// From oldest to newest, and never empty. All but the last are frozen.
    pub generations: Vec<Arc<Generation>>,
    /// In order of sequence.
    pub tombstones: Vec<Arc<Tombstone>>,
    /// How many deletes there have been.
    pub deletes: u64,
}

impl Version {
    pub fn active(&self) -> &Arc<Generation> {
        &self.generations[self.generations.len() - 1]
    }

    pub fn frozen(&self) -> &[Arc<Generation>] {
        &self.generations[..self.generations.len() - 1]
    }

    pub fn all_places(&self) -> (&[StoredSegment], &[Arc<Generation>]) {
        (&self.stored.segments, &self.generations)
    }

    /// How many deletes a generation's buffers reflect: all that came before the next one began.
    pub fn deletes_in(&self, generation: &Generation) -> u64 {
        let next = self.generations.iter().find(|other| other.number > generation.number);
        next.map_or(self.deletes, |next| next.deletes_before)
    }

    /// Whether some of a family may have been deleted since an earlier version.
    pub fn deleted_since(&self, earlier: &Self, family: Family) -> bool {
        let newer = self.tombstones.iter().rev().take_while(|tombstone| tombstone.sequence > earlier.deletes);
        let in_other_families = newer.filter(|tombstone| tombstone.family != family).count();
        self.deletes - earlier.deletes > in_other_families as u64
    }
}
