//! The cells that wait to be written, filed by range and lane. There is no I/O here.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;

use slab::Slab;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::Instant;

use super::Neighbourhood;
use crate::cell::first_row_key;
use crate::proto::MutationKind;
use crate::region::is_before;
use crate::{Cell, Error, Mutations, Region, Result};

/// A set of lanes, a bit for each.
pub(super) type Lanes = u16;
pub(super) const LANES: usize = Lanes::BITS as usize;

/// One writer's changes, kept until the last of them is settled.
pub(super) struct Submission {
    mutations: Mutations,
    /// Its place among all submissions.
    number: u64,
    unsettled: usize,
    outcome: Result<()>,
    reply: oneshot::Sender<Result<()>>,
    /// Whether to drop it once nobody waits for the reply.
    needs_waiter: bool,
    _room: OwnedSemaphorePermit,
}

impl Submission {
    pub fn new(
        mutations: Mutations,
        reply: oneshot::Sender<Result<()>>,
        needs_waiter: bool,
        room: OwnedSemaphorePermit,
    ) -> Self {
        Self { unsettled: mutations.len(), mutations, number: 0, outcome: Ok(()), reply, needs_waiter, _room: room }
    }
}

/// One cell of a submission.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    submission: u32,
    offset: u32,
    length: u32,
    pub row_hash: u32,
    pub kind: MutationKind,
    lane: u8,
}

/// The submissions that entries refer to.
#[derive(Default)]
pub(super) struct Ledger {
    submissions: Slab<Submission>,
    admitted: u64,
}

impl Ledger {
    #[inline]
    pub fn cell(&self, entry: Entry) -> &[u8] {
        &self.submissions[entry.submission as usize].mutations.block[entry.offset as usize..][..entry.length as usize]
    }

    #[inline]
    pub fn row(&self, entry: Entry) -> &[u8] {
        first_row_key(self.cell(entry))
    }

    #[inline]
    pub fn family(&self, entry: Entry) -> &[u8] {
        Cell::decode(self.cell(entry)).map_or(&[], |(cell, _)| cell.family)
    }

    /// Lower for an entry that came earlier.
    pub fn age_rank(&self, entry: Entry) -> u64 {
        self.submissions[entry.submission as usize].number
    }

    pub fn needs_waiter(&self, entry: Entry) -> bool {
        self.submissions[entry.submission as usize].needs_waiter
    }

    #[inline]
    pub fn is_abandoned(&self, entry: Entry) -> bool {
        let submission = &self.submissions[entry.submission as usize];
        submission.needs_waiter && submission.reply.is_closed()
    }

    /// Records that a cell is stored, or never will be. Its submission's last cell answers the writer.
    #[inline]
    pub fn settle(&mut self, entry: Entry, refusal: Option<&Error>) {
        let submission = &mut self.submissions[entry.submission as usize];
        if let (Some(error), Ok(())) = (refusal, &submission.outcome) {
            submission.outcome = Err(error.clone());
        }
        submission.unsettled -= 1;
        if submission.unsettled == 0 {
            let Submission { reply, outcome, needs_waiter, .. } = self.submissions.remove(entry.submission as usize);
            if let Err(Err(error)) = reply.send(outcome)
                && !needs_waiter
            {
                tracing::error!(%error, "queued changes were not stored");
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.submissions.is_empty()
    }
}

/// The rows from one key up to the next range's, all in one region as far as is known.
#[derive(Default)]
pub(super) struct KeyRange {
    pub start: Vec<u8>,
    /// `None` until it has been looked up, and again when it is in doubt.
    pub region: Option<Arc<Region>>,
    pub lanes: [VecDeque<Entry>; LANES],
    /// The lanes that hold entries.
    pub waiting: Lanes,
    /// The lanes that are in a request.
    pub busy: Lanes,
    pub looking_up: bool,
    /// Failures since the last success.
    pub failures: u32,
    pub paused_until: Option<Instant>,
}

impl KeyRange {
    #[inline]
    pub fn push_back(&mut self, entry: Entry) {
        let lane = usize::from(entry.lane);
        self.lanes[lane].push_back(entry);
        self.waiting |= 1 << lane;
    }

    pub fn push_front(&mut self, entry: Entry) {
        let lane = usize::from(entry.lane);
        self.lanes[lane].push_front(entry);
        self.waiting |= 1 << lane;
    }

    /// Removes every entry. Those of one row stay in order.
    pub fn take_all(&mut self) -> impl Iterator<Item = Entry> + use<> {
        self.waiting = 0;
        std::mem::take(&mut self.lanes).into_iter().flatten()
    }
}

pub(super) struct Backlog {
    pub ledger: Ledger,
    /// In order. The first begins at the empty key, so every row has one.
    pub ranges: Vec<KeyRange>,
    hasher: foldhash::quality::RandomState,
    neighbourhood: Option<Neighbourhood>,
}

impl Backlog {
    pub fn new(neighbourhood: Option<Neighbourhood>) -> Self {
        Self { ledger: Ledger::default(), ranges: vec![KeyRange::default()], hasher: Default::default(), neighbourhood }
    }

    pub fn admit(&mut self, mut submission: Submission) {
        if submission.unsettled == 0 {
            let _ = submission.reply.send(Ok(()));
            return;
        }
        self.ledger.admitted += 1;
        submission.number = self.ledger.admitted;
        let key = self.ledger.submissions.insert(submission);
        let Mutations { block, kinds, .. } = &self.ledger.submissions[key].mutations;
        let mut offset = 0;
        for &kind in kinds {
            let length = Cell::encoded_length(&block[offset..]);
            let row = first_row_key(&block[offset..]);
            let row_hash = self.hasher.hash_one(row) as u32;
            let lane_hash = self.neighbourhood.as_ref().map_or(row_hash, |of| self.hasher.hash_one(of(row)) as u32);
            let lane = (lane_hash as usize % LANES) as u8;
            let entry =
                Entry { submission: key as u32, offset: offset as u32, length: length as u32, row_hash, kind, lane };
            let position = position(&self.ranges, row);
            self.ranges[position].push_back(entry);
            offset += length;
        }
    }

    /// The position of the range that has the row.
    pub fn position(&self, row: &[u8]) -> usize {
        position(&self.ranges, row)
    }

    /// Where a range ends: nothing for the last.
    pub fn end(&self, position: usize) -> &[u8] {
        self.ranges.get(position + 1).map_or(&[], |next| &next.start)
    }

    /// Cuts an idle range at the boundaries of the regions that it overlaps, which are in order, and gives each piece
    /// its region. Pieces that fall between those regions are left without one.
    pub fn assign(&mut self, position: usize, regions: &[Arc<Region>]) {
        let old = &mut self.ranges[position];
        let (start, failures, entries) = (old.start.clone(), old.failures, old.take_all());
        let boundaries = regions.iter().flat_map(|region| [&region.start, &region.end]);
        let inner = boundaries.filter(|&key| *key > start && is_before(key, self.end(position)));
        let mut starts: Vec<_> = std::iter::once(&start).chain(inner).cloned().collect();
        starts.dedup();
        let pieces = starts.into_iter().map(|start| {
            let begun = &regions[..regions.partition_point(|region| region.start <= start)];
            let region = begun.last().filter(|region| region.contains(&start)).cloned();
            KeyRange { start, region, failures, ..KeyRange::default() }
        });
        self.ranges.splice(position..=position, pieces);
        for entry in entries {
            let position = self.position(self.ledger.row(entry));
            self.ranges[position].push_back(entry);
        }
    }
}

#[inline]
fn position(ranges: &[KeyRange], row: &[u8]) -> usize {
    ranges[1..].partition_point(|range| *range.start <= *row)
}
