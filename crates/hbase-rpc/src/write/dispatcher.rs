//! The task that moves a table's backlog to its servers.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::backlog::{Backlog, LANES, Submission};
use super::request::{Failures, Request, RowIndex};
use super::{Neighbourhood, Trouble};
use crate::connection::Service;
use crate::failure::{Attempt, Failure, Reaction};
use crate::locator::Locator;
use crate::retry::pause;
use crate::{Error, Region};

const MAX_REQUEST_BYTES: usize = 2 << 20;
/// From here on a larger request is hardly cheaper for the server, and a second one can use another of its cores.
const EFFICIENT_ACTIONS: usize = 1_000;
/// A region that moves is back within about this many attempts, which is not worth a warning.
const QUIET_FAILURES: u32 = 8;

enum Event {
    /// The lookup for the range that begins at this key has ended.
    LookedUp(Vec<u8>, Attempt<Arc<Region>>),
    Answered(Arc<str>, Request, Attempt<Failures>),
}

/// The requests that one server has, and may have.
struct Window {
    open: usize,
    size: usize,
}

pub(super) struct Dispatcher {
    locator: Arc<Locator>,
    trouble: Trouble,
    backlog: Backlog,
    windows: HashMap<Arc<str>, Window>,
    /// Lowered if the servers turn out to have a lower limit.
    max_request_bytes: usize,
    tasks: JoinSet<Event>,
    rows: RowIndex,
}

impl Dispatcher {
    pub fn new(locator: Arc<Locator>, trouble: Trouble, neighbourhood: Option<Neighbourhood>) -> Self {
        Self {
            locator,
            trouble,
            backlog: Backlog::new(neighbourhood),
            windows: HashMap::new(),
            max_request_bytes: MAX_REQUEST_BYTES,
            tasks: JoinSet::new(),
            rows: RowIndex::new(),
        }
    }

    /// Runs until the table's handles are gone and its backlog is empty.
    pub async fn run(mut self, mut submissions: mpsc::UnboundedReceiver<Submission>) {
        let mut arrived = Vec::new();
        let mut has_writers = true;
        let mut wake = None;
        while has_writers || !self.backlog.ledger.is_empty() {
            tokio::select! {
                count = submissions.recv_many(&mut arrived, usize::MAX), if has_writers => {
                    has_writers = count > 0;
                    arrived.drain(..).for_each(|submission| self.backlog.admit(submission));
                }
                Some(event) = self.tasks.join_next() => match event {
                    Ok(Event::LookedUp(start, outcome)) => self.looked_up(&start, outcome),
                    Ok(Event::Answered(server, request, outcome)) => self.answered(&server, &request, &outcome),
                    // The runtime is shutting down. Writers find the queue closed.
                    Err(_) => return,
                },
                () = sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
                else => return,
            }
            wake = self.dispatch();
        }
    }

    /// Starts every lookup and request that can start, and returns when the next pause ends.
    fn dispatch(&mut self) -> Option<Instant> {
        let now = Instant::now();
        let mut wake: Option<Instant> = None;
        let mut ready = HashMap::<Arc<str>, Vec<_>>::new();
        let Backlog { ranges, ledger, .. } = &mut self.backlog;
        for (position, range) in ranges.iter_mut().enumerate().filter(|(_, range)| range.waiting & !range.busy != 0) {
            if let Some(until) = range.paused_until.filter(|&until| until > now) {
                wake = Some(wake.map_or(until, |wake| wake.min(until)));
                continue;
            }
            let free = range.waiting & !range.busy;
            let lanes = (0..LANES).filter(|lane| free & (1 << lane) != 0);
            let mut fronts = lanes.map(|lane| (lane, range.lanes[lane][0]));
            if let Some(region) = &range.region {
                if self.windows.get(&region.server).is_none_or(|window| window.open < window.size) {
                    let lanes = fronts.map(|(lane, front)| (ledger.age_rank(front), position, lane));
                    ready.entry(region.server.clone()).or_default().extend(lanes);
                }
            } else if range.busy == 0
                && !range.looking_up
                && let Some((_, front)) = fronts.next()
            {
                let (locator, start, row) = (self.locator.clone(), range.start.clone(), ledger.row(front).to_vec());
                self.tasks.spawn(async move { Event::LookedUp(start, locator.locate(&row).await) });
                range.looking_up = true;
            }
        }
        for (server, mut lanes) in ready {
            lanes.sort_unstable();
            self.send_to(&server, lanes.into_iter().map(|(_, position, lane)| (position, lane)));
        }
        wake
    }

    /// Fills a server's window from these lanes, each given by its range's position and its number.
    fn send_to(&mut self, address: &Arc<str>, mut lanes: impl ExactSizeIterator<Item = (usize, usize)>) {
        let cluster = &self.locator.cluster;
        let size = cluster.config.writes_per_server.max(1);
        let window = self.windows.entry(address.clone()).or_insert(Window { open: 0, size });
        let Backlog { ranges, ledger, .. } = &mut self.backlog;
        // Requests shrink as the backlog does, so that its last cells keep all of the server's cores busy too.
        let share = lanes.len().div_ceil(window.size);
        while window.open < window.size && lanes.len() > 0 {
            let mut request = Request::default();
            for (position, lane) in lanes.by_ref() {
                let range = &mut ranges[position];
                let Some(region) = range.region.clone() else { continue };
                let has_room = request.fill((range, lane), region, ledger, self.max_request_bytes, &mut self.rows);
                if !has_room || (request.loads.len() >= share && request.actions() >= EFFICIENT_ACTIONS) {
                    break;
                }
            }
            if request.cells.is_empty() {
                continue;
            }
            let mut statistics = cluster.statistics.lock();
            statistics.write_requests += 1;
            statistics.rows_written += request.actions() as u64;
            statistics.cells_written += request.cells.len() as u64;
            drop(statistics);
            window.open += 1;
            let encoded = request.encode(ledger);
            let (server, address) = (cluster.server(address, Service::Client), address.clone());
            self.tasks.spawn(async move { Event::Answered(address, request, encoded.send(&server).await) });
        }
    }

    fn looked_up(&mut self, start: &[u8], outcome: Attempt<Arc<Region>>) {
        let position = self.backlog.position(start);
        self.backlog.ranges[position].looking_up = false;
        match outcome {
            Ok(_) => {
                let regions = self.locator.cached_range(start, self.backlog.end(position));
                self.backlog.assign(position, &regions);
            }
            Err(failure) => {
                let Backlog { ranges, ledger, .. } = &mut self.backlog;
                if failure.reaction == Reaction::Fail {
                    for entry in ranges[position].take_all() {
                        if ledger.needs_waiter(entry) {
                            ledger.settle(entry, Some(&failure.error));
                        } else {
                            ranges[position].push_back(entry);
                        }
                    }
                }
                if ranges[position].waiting != 0 {
                    self.back_off(position, &failure);
                }
            }
        }
    }

    fn answered(&mut self, server: &Arc<str>, request: &Request, outcome: &Attempt<Failures>) {
        let mut overloaded = false;
        let mut retried = 0;
        for load in &request.loads {
            let position = self.backlog.position(&load.range_start);
            let range = &mut self.backlog.ranges[position];
            range.busy &= !(1 << load.lane);
            let mut setback = None;
            for cell in request.cells[load.cells.clone()].iter().rev() {
                match outcome.as_ref().map_or_else(Some, |failures| failures.get(&cell.action)) {
                    None => self.backlog.ledger.settle(cell.entry, None),
                    Some(failure) if is_final(failure, request, self.backlog.ledger.needs_waiter(cell.entry)) => {
                        self.backlog.ledger.settle(cell.entry, Some(&failure.error));
                    }
                    Some(failure) => {
                        range.push_front(cell.entry);
                        setback = Some(failure);
                        retried += 1;
                    }
                }
            }
            let Some(failure) = setback else {
                let failures = std::mem::take(&mut range.failures);
                if failures > 0 {
                    *self.trouble.lock() = None;
                }
                if failures > QUIET_FAILURES {
                    tracing::info!(table = self.locator.table, "writes to HBase have resumed");
                }
                continue;
            };
            match failure.reaction {
                Reaction::Shrink => self.max_request_bytes = self.max_request_bytes.min(request.bytes / 2),
                Reaction::Wait(_) => overloaded = true,
                Reaction::Resend => {}
                Reaction::LeaveServer if range.region.is_none() => {}
                Reaction::Relocate | Reaction::Fail => range.region = None,
                Reaction::LeaveServer => self.leave(server),
            }
            self.locator.doubt(&load.region, failure);
            self.back_off(position, failure);
        }
        self.locator.cluster.statistics.lock().cells_retried += retried;
        if let Some(window) = self.windows.get_mut(server) {
            let full_size = self.locator.cluster.config.writes_per_server.max(1);
            window.open -= 1;
            window.size = if overloaded { 1 } else { full_size.min(window.size + 1) };
            if window.open == 0 && window.size == full_size {
                self.windows.remove(server);
            }
        }
    }

    fn leave(&mut self, server: &Arc<str>) {
        for range in &mut self.backlog.ranges {
            range.region.take_if(|region| region.server == *server);
        }
    }

    fn back_off(&mut self, position: usize, failure: &Failure) {
        let range = &mut self.backlog.ranges[position];
        let now = Instant::now();
        // Lanes that fail together count as one failure.
        if range.paused_until.is_some_and(|until| until > now) {
            return;
        }
        range.paused_until = Some(now + pause(failure.reaction, range.failures));
        range.failures = range.failures.saturating_add(1);
        if range.failures > QUIET_FAILURES && (range.failures - QUIET_FAILURES).is_power_of_two() {
            tracing::warn!(table = self.locator.table, cause = failure.cause(), "writes to HBase are waiting");
        }
        *self.trouble.lock() = Some(failure.cause());
    }
}

/// Whether a cell's failure is its end. One that nobody need wait for is given up only if it is itself at fault, and
/// outlasts whatever an operator can put right: a lapsed login, a missing permission, a full quota.
fn is_final(failure: &Failure, request: &Request, needs_waiter: bool) -> bool {
    const NOT_THE_CELLS_FAULT: [&str; 3] =
        ["AccessDeniedException", "QuotaExceededException", "SpaceLimitingException"];
    match (failure.reaction, &failure.error) {
        (Reaction::Shrink, _) => request.cells.len() == 1,
        (Reaction::Fail, _) if needs_waiter => true,
        (Reaction::Fail, Error::Refused { class, .. }) => !NOT_THE_CELLS_FAULT.contains(&class.as_str()),
        _ => false,
    }
}
