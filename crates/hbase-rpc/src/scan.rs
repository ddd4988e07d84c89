//! Scans, which go from region to region and resume after the last whole row when a scanner is lost.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::failure::{Attempt, Reaction};
use crate::filter::select;
use crate::locator::Locator;
use crate::region::is_before;
use crate::region_scan::RegionScan;
use crate::retry::Retry;
use crate::{Error, Filter, Region, Result, Row, ScanMetrics, Table, proto};

/// Positional reads spare the server opening a stream of its own on every store file.
const POSITIONAL_READS: i32 = 2;

/// A range of rows to read.
#[derive(Clone, Debug)]
pub struct Scan {
    request: proto::Scan,
    limit: usize,
}

impl Scan {
    /// The newest version of every cell from the row `start` up to, but not including, the row `stop`. An empty key
    /// leaves that end open.
    pub fn new(start: impl Into<Vec<u8>>, stop: impl Into<Vec<u8>>) -> Self {
        let request = proto::Scan {
            start_row: start.into(),
            stop_row: stop.into(),
            cache_blocks: true,
            read_type: POSITIONAL_READS,
            ..Default::default()
        };
        Self { request, limit: usize::MAX }
    }

    /// Reads this family. If no family or column is named, all are read.
    #[must_use]
    pub fn family(mut self, family: impl AsRef<[u8]>) -> Self {
        select(&mut self.request.columns, family.as_ref(), None);
        self
    }

    /// Reads this column.
    #[must_use]
    pub fn column(mut self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>) -> Self {
        select(&mut self.request.columns, family.as_ref(), Some(qualifier.as_ref()));
        self
    }

    /// Reads only what passes the filter.
    #[must_use]
    pub fn filter(mut self, filter: Filter) -> Self {
        self.request.filter = Some(filter.to_proto());
        self
    }

    /// Reads only cells with these timestamps.
    #[must_use]
    pub fn time_range(mut self, range: Range<i64>) -> Self {
        let from = range.start.max(0);
        self.request.time_range = Some(proto::TimeRange { from: from as u64, to: range.end.max(from) as u64 });
        self
    }

    /// Reads downwards: from the row `start`, which is now the higher, down to but not including the row `stop`.
    #[must_use]
    pub fn reversed(mut self) -> Self {
        // From here on, the start is the lowest key that is above every wanted row.
        if !self.request.reversed && !self.start().is_empty() {
            self.request.start_row.push(0);
        }
        self.request.reversed = true;
        self
    }

    /// Stops after this many rows.
    #[must_use]
    pub fn limit(mut self, rows: usize) -> Self {
        self.limit = rows;
        self
    }

    /// Whether the servers should keep what they read in their caches. By default they do.
    #[must_use]
    pub fn cache_blocks(mut self, cache: bool) -> Self {
        self.request.cache_blocks = cache;
        self
    }

    fn start(&self) -> &[u8] {
        &self.request.start_row
    }

    fn stop(&self) -> &[u8] {
        &self.request.stop_row
    }

    fn is_empty(&self) -> bool {
        let (low, high) = if self.request.reversed { (self.stop(), self.start()) } else { (self.start(), self.stop()) };
        self.limit == 0 || !is_before(low, high)
    }

    /// Leaves out a row that has been read, and those before it.
    fn pass_row(&mut self, row: &[u8]) {
        self.request.start_row = if self.request.reversed { row.to_vec() } else { [row, &[0]].concat() };
    }

    /// Leaves out a region that has been read.
    fn pass_region(&mut self, region: &Region) {
        let next = if self.request.reversed { &region.start } else { &region.end };
        if next.is_empty() {
            self.limit = 0;
        }
        self.request.start_row.clone_from(next);
    }

    async fn first_region(&self, locator: &Locator) -> Attempt<Arc<Region>> {
        if !self.request.reversed {
            return locator.locate(self.start()).await;
        }
        let regions = locator.locate_range(self.stop(), self.start()).await?;
        Ok(regions[regions.len() - 1].clone())
    }
}

impl Table {
    /// Starts a scan. Any number may run at once: they take turns at each server.
    pub fn scan(&self, mut scan: Scan) -> Scanner {
        let cluster = &self.locator.cluster;
        cluster.statistics.lock().scans += 1;
        scan.request.max_result_size = cluster.config.scan_reply_bytes;
        let (sender, batches) = mpsc::channel(1);
        let metrics = Arc::<Mutex<ScanMetrics>>::default();
        let cursor = Cursor { locator: self.locator.clone(), rest: scan, open: None, metrics: metrics.clone() };
        tokio::spawn(cursor.feed(sender));
        Scanner { batches, metrics, ended: None }
    }

    /// Cuts a scan at the regions' boundaries, into scans that can run side by side. A limit applies to each. A
    /// reversed scan stays whole.
    pub async fn split_scan(&self, scan: &Scan) -> Result<Vec<Scan>> {
        if scan.is_empty() || scan.request.reversed {
            return Ok(vec![scan.clone()]);
        }
        let regions = self.locator.cluster.retry().run(|| self.locator.locate_range(scan.start(), scan.stop())).await?;
        let mut start = scan.start();
        let parts = regions.iter().map(|region| {
            let stop = region.next_start(scan.stop()).unwrap_or(scan.stop());
            let mut part = scan.clone();
            (part.request.start_row, part.request.stop_row) = (start.to_vec(), stop.to_vec());
            start = stop;
            part
        });
        Ok(parts.collect())
    }
}

/// A scan in progress. It reads one reply ahead of its caller, and stops when it is dropped.
pub struct Scanner {
    batches: mpsc::Receiver<Result<Option<Vec<Row>>>>,
    metrics: Arc<Mutex<ScanMetrics>>,
    ended: Option<Result<()>>,
}

impl Scanner {
    /// One or more whole rows, in order, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<Row>>> {
        let ended = match &self.ended {
            Some(ended) => ended,
            None => match self.batches.recv().await.unwrap_or(Err(Error::Closed)) {
                Ok(Some(rows)) => return Ok(Some(rows)),
                end => self.ended.insert(end.map(drop)),
            },
        };
        ended.clone().map(|()| None)
    }

    /// All the remaining rows.
    pub async fn collect(&mut self) -> Result<Vec<Row>> {
        let mut all = Vec::new();
        while let Some(rows) = self.next().await? {
            all.extend(rows);
        }
        Ok(all)
    }

    /// What the scan has cost so far.
    pub fn metrics(&self) -> ScanMetrics {
        *self.metrics.lock()
    }
}

/// The task behind a [`Scanner`].
struct Cursor {
    locator: Arc<Locator>,
    /// What is yet to be read.
    rest: Scan,
    open: Option<(Arc<Region>, RegionScan)>,
    metrics: Arc<Mutex<ScanMetrics>>,
}

impl Cursor {
    async fn feed(mut self, sender: mpsc::Sender<Result<Option<Vec<Row>>>>) {
        // Its clock starts at the first failure since the scan last moved on, so a scan may be as long as it likes.
        let mut retry: Option<Retry> = None;
        while let Ok(room) = sender.reserve().await {
            if self.rest.is_empty() {
                return room.send(Ok(None));
            }
            match self.step().await {
                Ok(rows) if rows.is_empty() && self.open.is_some() => {}
                Ok(rows) => {
                    retry = None;
                    if !rows.is_empty() {
                        room.send(Ok(Some(rows)));
                    }
                }
                Err(failure) if failure.reaction == Reaction::Shrink => return room.send(Err(failure.error)),
                Err(failure) => {
                    let retry = retry.get_or_insert_with(|| self.locator.cluster.retry());
                    if let Err(error) = retry.pause_after(failure).await {
                        return room.send(Err(error));
                    }
                }
            }
        }
    }

    /// Makes one call. A failure closes the scanner, so the next step opens another at the first unfinished row.
    async fn step(&mut self) -> Attempt<Vec<Row>> {
        let (region, mut scan) = match self.open.take() {
            Some(open) => open,
            None => {
                // Lookups take turns, so while the meta table is away the wait for one has no other bound.
                let region = self.locator.cluster.retry().limit(self.rest.first_region(&self.locator)).await??;
                let scan =
                    RegionScan::new(self.locator.server(&region), region.specifier(), self.rest.request.clone(), 0);
                (region, scan)
            }
        };
        let server = self.locator.server(&region);
        let turn = server.scan_calls.acquire().await;
        // Old servers cannot be told to leave out the start of a reversed scan, so it is dropped here.
        let reversed = self.rest.request.reversed;
        let reply = scan.next(self.rest.limit.saturating_add(reversed.into())).await;
        drop(turn);
        let (mut rows, metrics) = reply.inspect_err(|failure| self.locator.doubt(&region, failure))?;
        *self.metrics.lock() += metrics;
        self.locator.cluster.statistics.lock().scanned += metrics;

        if reversed {
            rows.retain(|row| is_before(row.key(), self.rest.start()));
        }
        rows.truncate(self.rest.limit);
        self.rest.limit -= rows.len();
        if let Some(last) = rows.last() {
            self.rest.pass_row(last.key());
        }
        if scan.is_finished() {
            self.rest.pass_region(&region);
        } else {
            self.open = Some((region, scan));
        }
        Ok(rows)
    }
}
