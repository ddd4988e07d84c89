//! One scanner on one region, from its opening to its end or first failure.

use std::sync::Arc;

use bytes::Bytes;

use crate::cell::first_row_key;
use crate::connection::Call;
use crate::failure::{Attempt, Failure};
use crate::proto::{self, RegionSpecifier, ScanRequest, ScanResponse};
use crate::server::Server;
use crate::{Row, ScanMetrics};

pub(crate) struct RegionScan {
    server: Arc<Server>,
    priority: u32,
    /// The next request. Only the first names the region and the scan.
    request: ScanRequest,
    joiner: RowJoiner,
    finished: bool,
}

impl RegionScan {
    pub fn new(server: Arc<Server>, region: RegionSpecifier, scan: proto::Scan, priority: u32) -> Self {
        let request = ScanRequest {
            region: Some(region),
            scan: Some(scan),
            next_call_seq: Some(0),
            handles_partials: true,
            handles_heartbeats: true,
            track_metrics: true,
            ..Default::default()
        };
        Self { server, priority, request, joiner: RowJoiner::default(), finished: false }
    }

    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// Makes one call, for up to `limit` rows. It may bring none even though more follow.
    pub async fn next(&mut self, limit: usize) -> Attempt<(Vec<Row>, ScanMetrics)> {
        let limit = i32::try_from(limit).ok().map(i32::unsigned_abs);
        self.request.number_of_rows = limit.unwrap_or(i32::MAX as u32);
        self.request.limit_of_rows = limit.unwrap_or(0);
        let call = Call { priority: self.priority, ..Call::new("Scan", &self.request) };
        let (response, block): (ScanResponse, _) = self.server.call(call).await?;

        (self.request.region, self.request.scan) = (None, None);
        self.request.scanner_id = self.request.scanner_id.or(response.scanner_id);
        self.request.next_call_seq = self.request.next_call_seq.map(|sequence| sequence + 1);
        let is_empty = response.cells_per_result.is_empty() && response.results.is_empty();
        self.finished = response.more_results == Some(false) || !response.more_results_in_region.unwrap_or(!is_empty);

        let mut rows = self.joiner.join(&response, block)?;
        if self.finished {
            rows.extend(self.joiner.finish());
        } else if self.request.scanner_id.is_none() {
            return Err(Failure::protocol("a scanner has no id"));
        }
        let counter = |name| {
            let mut counters = response.metrics.iter().flat_map(|metrics| &metrics.counters);
            counters.find(|counter| counter.name == name).map_or(0, |counter| counter.value.max(0) as u64)
        };
        let metrics = ScanMetrics {
            calls: 1,
            rows: rows.len() as u64,
            bytes: rows.iter().map(Row::bytes).sum::<usize>() as u64,
            rows_scanned: counter("ROWS_SCANNED"),
            rows_filtered: counter("ROWS_FILTERED"),
        };
        Ok((rows, metrics))
    }
}

impl Drop for RegionScan {
    /// Frees the server's scanner now, and not when its lease runs out. A server closes a finished one by itself.
    fn drop(&mut self) {
        if !self.finished
            && let scanner_id @ Some(_) = self.request.scanner_id
            && let Some(connection) = self.server.open_connection()
        {
            let request = ScanRequest { scanner_id, close_scanner: true, ..Default::default() };
            let _ = connection.send(Call::new("Scan", &request));
        }
    }
}

/// Makes whole rows of the pieces in which a server sends large ones.
#[derive(Default)]
pub(crate) struct RowJoiner {
    unfinished: Vec<u8>,
}

impl RowJoiner {
    /// The rows that a reply completes.
    pub fn join(&mut self, response: &ScanResponse, mut block: Bytes) -> Attempt<Vec<Row>> {
        let mut rows = Vec::with_capacity(response.cells_per_result.len());
        for (position, &cells) in response.cells_per_result.iter().enumerate() {
            let is_partial = response.partial_per_result.get(position) == Some(&true);
            self.add(Row::take(&mut block, cells as usize)?, is_partial, &mut rows);
        }
        for result in &response.results {
            self.add(Row::of_result(result, &mut block)?, result.partial, &mut rows);
        }
        Ok(rows)
    }

    fn add(&mut self, piece: Row, is_partial: bool, rows: &mut Vec<Row>) {
        if piece.is_empty() {
            return;
        }
        // A piece may be marked partial and yet turn out to have been the last of its row.
        if !self.unfinished.is_empty() && first_row_key(&self.unfinished) != piece.key() {
            rows.extend(self.finish());
        }
        if !is_partial && self.unfinished.is_empty() {
            return rows.push(piece);
        }
        self.unfinished.extend_from_slice(&piece.0);
        if !is_partial {
            rows.extend(self.finish());
        }
    }

    fn finish(&mut self) -> Option<Row> {
        (!self.unfinished.is_empty()).then(|| Row(std::mem::take(&mut self.unfinished).into()))
    }
}
