//! Runs the scans of a plan side by side, and yields each lane's rows in order.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use tidemark_hbase_rpc::{Row, Scanner, Table};
use tidemark_model::Result;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::plan::Plan;
use crate::counters::Counter;
use crate::rows::storage;

/// How many replies, of up to 2 MB, a scan may run ahead of an earlier one of its lane.
const REPLIES_AHEAD: usize = 8;

/// How the rows of different buckets are ordered. A series keeps to one bucket, so its rows are always in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// As they arrive.
    Any,
    /// One bucket after another.
    Keys,
}

pub(super) type RowStream = BoxStream<'static, Result<Vec<Row>>>;

/// `examined` counts the rows that servers have looked at.
pub(super) fn run(table: &Table, plan: Plan, order: Order, examined: &Arc<Counter>) -> RowStream {
    let reading = Arc::new(Reading { table: table.clone(), plan, examined: examined.clone() });
    let lane = |lane| {
        let lane = LaneReader { reading: reading.clone(), lane, next_slice: 0, running: VecDeque::new() };
        stream::unfold(lane, async |mut lane| Some((lane.next().await?, lane))).boxed()
    };
    let lanes: Vec<RowStream> = (0..reading.plan.lanes.len()).map(lane).collect();
    match order {
        Order::Any => stream::select_all(lanes).boxed(),
        Order::Keys => stream::iter(lanes).flatten().boxed(),
    }
}

struct Reading {
    table: Table,
    plan: Plan,
    examined: Arc<Counter>,
}

struct LaneReader {
    reading: Arc<Reading>,
    lane: usize,
    next_slice: usize,
    /// Earliest first.
    running: VecDeque<RunningScan>,
}

struct RunningScan {
    replies: mpsc::Receiver<Result<Vec<Row>>>,
    task: AbortHandle,
}

impl Drop for RunningScan {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl LaneReader {
    async fn next(&mut self) -> Option<Result<Vec<Row>>> {
        loop {
            let Reading { plan, table, .. } = &*self.reading;
            while self.running.len() < plan.scans_at_once && self.next_slice < plan.slices() {
                if let Some(scan) = plan.scan(&plan.lanes[self.lane], self.next_slice) {
                    let (sender, replies) = mpsc::channel(if plan.scans_at_once > 1 { REPLIES_AHEAD } else { 1 });
                    let task = tokio::spawn(pump(self.reading.clone(), table.scan(scan), sender)).abort_handle();
                    self.running.push_back(RunningScan { replies, task });
                }
                self.next_slice += 1;
            }
            match self.running.front_mut()?.replies.recv().await {
                None => drop(self.running.pop_front()),
                reply => return reply,
            }
        }
    }
}

async fn pump(reading: Arc<Reading>, mut scanner: Scanner, replies: mpsc::Sender<Result<Vec<Row>>>) {
    while let Some(reply) = scanner.next().await.map_err(storage).transpose() {
        let failed = reply.is_err();
        if replies.send(reply).await.is_err() || failed {
            break;
        }
    }
    reading.examined.add(scanner.metrics().rows_scanned);
}
