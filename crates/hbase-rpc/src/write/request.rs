//! One write request: how it is filled from lanes, and how its reply is read.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use hashbrown::HashTable;
use prost::Message;

use super::backlog::{Entry, KeyRange, Ledger};
use crate::batch::{multi, region_results, unanswered_action};
use crate::failure::{Attempt, Failure};
use crate::proto::{BlockActions, EncodedMultiRequest, MutationKind, RegionAction, RegionActionResult};
use crate::server::Server;
use crate::{Error, Region};

/// Servers warn of more than 5,000, and may be set to refuse them.
const MAX_ACTIONS: usize = 4_000;
const TYPICAL_ACTION_BYTES: usize = 12;

/// What one lane has put into a request.
pub(super) struct Load {
    /// The first row of the lane's range, by which to find it again.
    pub range_start: Vec<u8>,
    pub lane: usize,
    pub region: Arc<Region>,
    /// Its part of [`Request::cells`].
    pub cells: Range<usize>,
    actions: Range<usize>,
}

/// A cell in a request.
pub(super) struct Taken {
    pub entry: Entry,
    pub action: u32,
    /// The next cell of the same action. The last has zero.
    next: u32,
}

/// Consecutive changes of one kind to one row, which HBase takes as one `Put`, `Delete` or `Append`.
struct Action {
    first: u32,
    last: u32,
    cells: i32,
}

#[derive(Default)]
pub(super) struct Request {
    pub loads: Vec<Load>,
    /// In the order in which they left their lanes.
    pub cells: Vec<Taken>,
    actions: Vec<Action>,
    pub bytes: usize,
}

/// The actions of the lane that is being taken, by row. Kept from one request to the next for its memory.
pub(super) type RowIndex = HashTable<u32>;

impl Request {
    pub fn actions(&self) -> usize {
        self.actions.len()
    }

    /// Takes cells off the front of a lane, and returns whether there is room for more. The first always fits.
    pub fn fill(
        &mut self,
        (range, lane): (&mut KeyRange, usize),
        region: Arc<Region>,
        ledger: &mut Ledger,
        max_bytes: usize,
        rows: &mut RowIndex,
    ) -> bool {
        let (first_cell, first_action) = (self.cells.len(), self.actions.len());
        let queue = &mut range.lanes[lane];
        let mut has_room = true;
        rows.clear();
        self.cells.reserve(queue.len().min(MAX_ACTIONS));
        self.actions.reserve(queue.len().min(MAX_ACTIONS));
        while let Some(&entry) = queue.front() {
            if ledger.is_abandoned(entry) {
                ledger.settle(entry, Some(&Error::Closed));
            } else {
                let bytes = self.bytes + ledger.cell(entry).len();
                has_room = self.cells.is_empty() || (bytes <= max_bytes && self.actions.len() < MAX_ACTIONS);
                if !has_room || !self.add(entry, ledger, rows) {
                    break;
                }
                self.bytes = bytes;
            }
            queue.pop_front();
        }
        if queue.is_empty() {
            // A backlog that has passed must not leave its memory behind in every lane.
            queue.shrink_to(256);
            range.waiting &= !(1 << lane);
        }
        if self.cells.len() > first_cell {
            range.busy |= 1 << lane;
            let (cells, actions) = (first_cell..self.cells.len(), first_action..self.actions.len());
            self.loads.push(Load { range_start: range.start.clone(), lane, region, cells, actions });
        }
        has_room
    }

    /// Adds a cell, unless its row has an action already that it cannot join.
    #[inline]
    fn add(&mut self, entry: Entry, ledger: &Ledger, rows: &mut RowIndex) -> bool {
        // The table wants all 64 bits well mixed.
        let spread = |entry: Entry| u64::from(entry.row_hash).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let first_of = |&action: &u32| self.cells[self.actions[action as usize].first as usize].entry;
        let same_row = |other: Entry| other.row_hash == entry.row_hash && ledger.row(other) == ledger.row(entry);
        let cell = self.cells.len() as u32;
        let action =
            match rows.entry(spread(entry), |action| same_row(first_of(action)), |action| spread(first_of(action))) {
                hashbrown::hash_table::Entry::Vacant(vacant) => {
                    self.actions.push(Action { first: cell, last: cell, cells: 1 });
                    *vacant.insert(self.actions.len() as u32 - 1).get()
                }
                hashbrown::hash_table::Entry::Occupied(occupied) => {
                    // Families are kept apart because one that does not exist fails the whole action.
                    let first = first_of(occupied.get());
                    if entry.kind == MutationKind::Append
                        || entry.kind != first.kind
                        || ledger.family(entry) != ledger.family(first)
                    {
                        return false;
                    }
                    let action = &mut self.actions[*occupied.get() as usize];
                    self.cells[action.last as usize].next = cell;
                    (action.last, action.cells) = (cell, action.cells + 1);
                    *occupied.get()
                }
            };
        self.cells.push(Taken { entry, action, next: 0 });
        true
    }

    pub fn encode(&mut self, ledger: &Ledger) -> Encoded {
        // A server syncs its log once for each region action, so a region's lanes must be together.
        self.loads.sort_by(|a, b| a.range_start.cmp(&b.range_start));
        let mut block = Vec::with_capacity(self.bytes);
        let (mut regions, mut ends, mut actions) = (Vec::new(), Vec::new(), BlockActions::default());
        let mut order = Vec::with_capacity(self.actions.len());
        for loads in self.loads.chunk_by(|a, b| a.region.name == b.region.name) {
            let mut region = RegionAction { region: loads[0].region.specifier(), ..Default::default() }.encode_to_vec();
            region.reserve(TYPICAL_ACTION_BYTES * loads.iter().map(|load| load.actions.len()).sum::<usize>());
            for number in loads.iter().flat_map(|load| load.actions.clone()) {
                let action = &self.actions[number];
                let mut cell = &self.cells[action.first as usize];
                actions.append(&mut region, order.len() as u32, cell.entry.kind, action.cells);
                order.push((number as u32, cell.entry.kind));
                for _ in 0..action.cells {
                    block.extend_from_slice(ledger.cell(cell.entry));
                    cell = &self.cells[cell.next as usize];
                }
            }
            regions.push(region);
            ends.push(order.len());
        }
        Encoded { message: EncodedMultiRequest { regions }, block: block.into(), order, ends }
    }
}

/// A request as it is sent.
pub(super) struct Encoded {
    message: EncodedMultiRequest,
    block: Bytes,
    /// The request's number for each action of the message, and its kind.
    order: Vec<(u32, MutationKind)>,
    /// Where in that each region's actions end.
    ends: Vec<usize>,
}

/// The actions of a request that failed, by their number.
pub(super) type Failures = foldhash::HashMap<u32, Failure>;

impl Encoded {
    pub async fn send(self, server: &Server) -> Attempt<Failures> {
        let (response, mut block) = multi(server, &self.message, self.ends.len(), self.block).await?;
        let (mut failures, mut start) = (Failures::default(), 0);
        for (end, answered) in self.ends.into_iter().zip(&response.regions) {
            let indexes = std::mem::replace(&mut start, end)..end;
            if all_succeeded(answered, indexes.clone()) {
                continue;
            }
            let results = region_results(answered, indexes.clone(), &mut block)?;
            for (&(number, kind), result) in self.order[indexes].iter().zip(results) {
                let failure = match result {
                    Some(Ok(_)) => continue,
                    // An append has no result to report, and old releases then leave it out of the reply.
                    None if kind == MutationKind::Append => continue,
                    None => unanswered_action(),
                    Some(Err(failure)) => failure,
                };
                failures.insert(number, failure);
            }
        }
        Ok(failures)
    }
}

/// A server answers in the order of the rows.
fn all_succeeded(region: &RegionActionResult, indexes: Range<usize>) -> bool {
    let mut is_done = vec![false; indexes.len()];
    for action in region.actions.iter().filter(|action| action.exception.is_none()) {
        if let Some(is_done) = is_done.get_mut((action.index as usize).wrapping_sub(indexes.start)) {
            *is_done = true;
        }
    }
    region.exception.is_none() && !is_done.contains(&false)
}
