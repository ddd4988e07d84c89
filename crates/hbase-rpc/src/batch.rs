//! Gets, increments and check-and-puts: actions that each have an answer, sent in one request for each server.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::join_all;
use prost::Message;

use crate::cluster::nonce;
use crate::connection::Call;
use crate::failure::{Attempt, Failure, Reaction};
use crate::filter::select;
use crate::locator::Locator;
use crate::proto::{self, Action, MultiRequest, MultiResponse, MutationKind, RegionAction, RegionActionResult};
use crate::server::Server;
use crate::write::check_row_key;
use crate::{Error, Filter, Region, Result, Row, Table};

/// A server runs a request on one thread, so a large batch is quicker in several.
const GETS_PER_REQUEST: usize = 512;
/// Each of these waits for a log sync of its own, which requests that run side by side can share.
const CHANGES_PER_REQUEST: usize = 128;

/// A row to read.
#[derive(Clone, Debug)]
pub struct Get(proto::Get);

impl Get {
    /// The newest version of every cell of the row.
    pub fn new(row: impl Into<Vec<u8>>) -> Self {
        Self(proto::Get { row: row.into(), ..Default::default() })
    }

    /// Reads this family. If no family or column is named, all are read.
    #[must_use]
    pub fn family(mut self, family: impl AsRef<[u8]>) -> Self {
        select(&mut self.0.columns, family.as_ref(), None);
        self
    }

    /// Reads this column.
    #[must_use]
    pub fn column(mut self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>) -> Self {
        select(&mut self.0.columns, family.as_ref(), Some(qualifier.as_ref()));
        self
    }

    /// Reads only what passes the filter.
    #[must_use]
    pub fn filter(mut self, filter: Filter) -> Self {
        self.0.filter = Some(filter.to_proto());
        self
    }
}

/// An addition to the big-endian `i64` in a cell. An absent cell counts as zero.
#[derive(Clone, Copy, Debug)]
pub struct Increment<'a> {
    /// The cell's row.
    pub row: &'a [u8],
    /// Its family.
    pub family: &'a [u8],
    /// Its qualifier.
    pub qualifier: &'a [u8],
    /// What to add.
    pub amount: i64,
}

/// A put that is made only if its cell holds what is expected.
#[derive(Clone, Copy, Debug)]
pub struct CheckAndPut<'a> {
    /// The cell's row.
    pub row: &'a [u8],
    /// Its family.
    pub family: &'a [u8],
    /// Its qualifier.
    pub qualifier: &'a [u8],
    /// What it must hold, or `None` if it must be absent.
    pub expected: Option<&'a [u8]>,
    /// What to put there.
    pub value: &'a [u8],
}

impl Table {
    /// Reads each row. One that does not exist comes back empty.
    pub async fn get(&self, gets: &[Get]) -> Result<Vec<Row>> {
        self.locator.cluster.statistics.lock().gets += gets.len() as u64;
        let steps: Vec<_> = gets.iter().map(|get| Step::Get(&get.0)).collect();
        Ok(run(&self.locator, &steps, GETS_PER_REQUEST).await?.into_iter().map(|answer| answer.row).collect())
    }

    /// Makes each addition, and returns the sums. A retry adds twice only if the region has moved meanwhile.
    pub async fn increment(&self, increments: &[Increment<'_>]) -> Result<Vec<i64>> {
        self.locator.cluster.statistics.lock().atomic_changes += increments.len() as u64;
        let steps: Vec<_> = increments.iter().map(|&increment| Step::Increment(increment, nonce())).collect();
        let sum = |answer: &Answer| {
            let bytes = answer.row.cells().next().and_then(|cell| cell.value.try_into().ok());
            bytes.map(i64::from_be_bytes).ok_or_else(|| Error::Protocol("an increment has no sum".into()))
        };
        run(&self.locator, &steps, CHANGES_PER_REQUEST).await?.iter().map(sum).collect()
    }

    /// Tries each put, and says whether it was made. After a retry, a cell that holds the value counts as put, since
    /// the first attempt may have put it.
    pub async fn check_and_put(&self, puts: &[CheckAndPut<'_>]) -> Result<Vec<bool>> {
        self.locator.cluster.statistics.lock().atomic_changes += puts.len() as u64;
        let steps: Vec<_> = puts.iter().copied().map(Step::CheckAndPut).collect();
        let answers = run(&self.locator, &steps, CHANGES_PER_REQUEST).await?;
        let mut made: Vec<_> = answers.iter().map(|answer| answer.condition_held).collect();

        let doubtful: Vec<_> = (0..puts.len()).filter(|&at| !made[at] && answers[at].retried).collect();
        let read_back = |&at: &usize| Get::new(puts[at].row).column(puts[at].family, puts[at].qualifier);
        let rows = self.get(&doubtful.iter().map(read_back).collect::<Vec<_>>()).await?;
        for (at, row) in doubtful.into_iter().zip(rows) {
            made[at] = row.value(puts[at].family, puts[at].qualifier) == Some(puts[at].value);
        }
        Ok(made)
    }
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Get(&'a proto::Get),
    /// With its nonce.
    Increment(Increment<'a>, u64),
    CheckAndPut(CheckAndPut<'a>),
}

impl Step<'_> {
    fn row(&self) -> &[u8] {
        match self {
            Self::Get(get) => &get.row,
            Self::Increment(Increment { row, .. }, _) | Self::CheckAndPut(CheckAndPut { row, .. }) => row,
        }
    }

    fn action(&self, index: usize) -> Action {
        let mutation = |kind: MutationKind, family: &[u8], qualifier: &[u8], value: &[u8], nonce| {
            let values = vec![proto::QualifierValue { qualifier: qualifier.into(), value: value.into() }];
            let columns = vec![proto::ColumnValue { family: family.into(), values }];
            Some(proto::Mutation { row: self.row().into(), kind: kind as i32, columns, nonce, ..Default::default() })
        };
        let (mutation, get) = match *self {
            Self::Get(get) => (None, Some(Box::new(get.clone()))),
            Self::Increment(Increment { family, qualifier, amount, .. }, nonce) => {
                (mutation(MutationKind::Increment, family, qualifier, &amount.to_be_bytes(), nonce), None)
            }
            Self::CheckAndPut(CheckAndPut { family, qualifier, value, .. }) => {
                (mutation(MutationKind::Put, family, qualifier, value, 0), None)
            }
        };
        Action { index: index as u32, mutation, get }
    }

    fn condition(&self) -> Option<proto::Condition> {
        let Self::CheckAndPut(put) = self else { return None };
        let comparable = proto::Comparable { value: put.expected.unwrap_or_default().into() };
        Some(proto::Condition {
            row: put.row.into(),
            family: put.family.into(),
            qualifier: put.qualifier.into(),
            operator: proto::EQUAL,
            comparator: proto::Filter::new("BinaryComparator", &proto::BinaryComparator { comparable }),
        })
    }
}

#[derive(Clone, Default)]
struct Answer {
    row: Row,
    condition_held: bool,
    retried: bool,
}

/// A step's place in its batch, and its region.
type Routed = (usize, Arc<Region>);

/// Sends the steps, and again those that fail, until each has its answer.
async fn run(locator: &Locator, steps: &[Step<'_>], mut per_request: usize) -> Result<Vec<Answer>> {
    steps.iter().try_for_each(|step| check_row_key(step.row()))?;
    let mut answers = vec![Answer::default(); steps.len()];
    let mut unanswered: Vec<usize> = (0..steps.len()).collect();
    let mut retry = locator.cluster.retry();
    let nonce_group = nonce();
    while !unanswered.is_empty() {
        let servers = match retry.limit(route(locator, steps, &unanswered)).await? {
            Ok(servers) => servers,
            Err(failure) => {
                retry.pause_after(failure).await?;
                continue;
            }
        };
        let requests: Vec<&[Routed]> = servers.values().flat_map(|routed| routed.chunks(per_request)).collect();
        let sending: Vec<_> = requests.iter().map(|request| send(locator, steps, request, nonce_group)).collect();
        let replies = retry.limit(join_all(sending)).await?;

        unanswered.clear();
        let mut gravest: Option<Failure> = None;
        for (request, reply) in requests.into_iter().zip(replies) {
            let outcomes = reply.unwrap_or_else(|failure| vec![Err(failure); request.len()]);
            for ((at, region), outcome) in request.iter().zip(outcomes) {
                let failure = match outcome {
                    Ok(answer) => {
                        answers[*at] = Answer { retried: answers[*at].retried, ..answer };
                        retry.note_progress();
                        continue;
                    }
                    Err(failure) => failure,
                };
                match failure.reaction {
                    Reaction::Shrink if request.len() > 1 => per_request = per_request.min(request.len() / 2),
                    Reaction::Shrink | Reaction::Fail => return Err(failure.error),
                    _ => locator.doubt(region, &failure),
                }
                answers[*at].retried = true;
                unanswered.push(*at);
                if gravest.as_ref().is_none_or(|gravest| gravest.reaction == Reaction::Resend) {
                    gravest = Some(failure);
                }
            }
        }
        if let Some(failure) = gravest {
            unanswered.sort_unstable();
            retry.pause_after(failure).await?;
        }
    }
    Ok(answers)
}

/// Groups steps by server, and within a server by region.
async fn route(locator: &Locator, steps: &[Step<'_>], places: &[usize]) -> Attempt<HashMap<Arc<str>, Vec<Routed>>> {
    let mut servers = HashMap::<_, Vec<_>>::new();
    for &at in places {
        let region = locator.locate(steps[at].row()).await?;
        servers.entry(region.server.clone()).or_default().push((at, region));
    }
    servers.values_mut().for_each(|routed| routed.sort_by(|(_, a), (_, b)| a.start.cmp(&b.start)));
    Ok(servers)
}

/// Sends steps that share a server.
async fn send(
    locator: &Locator,
    steps: &[Step<'_>],
    request: &[Routed],
    nonce_group: u64,
) -> Attempt<Vec<Attempt<Answer>>> {
    let (first, first_region) = &request[0];
    let server = locator.server(first_region);
    let _turn = server.batch_calls.acquire().await;
    let conditional = matches!(steps[*first], Step::CheckAndPut(_));
    if conditional && (request.len() == 1 || !batches_conditions(&server, first_region, steps[*first]).await?) {
        let mut outcomes = Vec::new();
        for (at, region) in request {
            outcomes.push(Ok(check_and_put_alone(&server, region, steps[*at]).await?));
        }
        return Ok(outcomes);
    }

    // A condition governs a whole region action, so each conditional step has its own.
    let groups: Vec<_> = request.chunk_by(|(_, a), (_, b)| !conditional && a.name == b.name).collect();
    let regions = groups.iter().map(|group| RegionAction {
        region: group[0].1.specifier(),
        actions: group.iter().enumerate().map(|(index, (at, _))| steps[*at].action(index)).collect(),
        condition: steps[group[0].0].condition(),
    });
    let (response, mut block) =
        multi(&server, &MultiRequest { regions: regions.collect(), nonce_group }, groups.len(), Bytes::new()).await?;
    let mut outcomes = Vec::with_capacity(request.len());
    for (group, region) in groups.iter().zip(&response.regions) {
        let condition_held = region.processed == Some(true);
        for result in region_results(region, 0..group.len(), &mut block)? {
            let row = result.unwrap_or_else(|| if conditional { Ok(Row::default()) } else { Err(unanswered_action()) });
            outcomes.push(row.map(|row| Answer { row, condition_held, retried: false }));
        }
    }
    Ok(outcomes)
}

/// A server before HBase 2.4 would ignore a condition in a batch and write anyway. A condition with nothing to write
/// tells the two kinds apart, since only one reports on it.
async fn batches_conditions(server: &Server, region: &Region, step: Step<'_>) -> Attempt<bool> {
    let probe = || async {
        let action = RegionAction { region: region.specifier(), actions: Vec::new(), condition: step.condition() };
        let (response, _) =
            multi(server, &MultiRequest { regions: vec![action], nonce_group: 0 }, 1, Bytes::new()).await?;
        let result = &response.regions[0];
        result.exception.as_ref().map_or(Ok(result.processed.is_some()), |exception| Err(Failure::of_action(exception)))
    };
    server.batches_conditions.get_or_try_init(probe).await.copied()
}

async fn check_and_put_alone(server: &Server, region: &Region, step: Step<'_>) -> Attempt<Answer> {
    let request = proto::MutateRequest {
        region: region.specifier(),
        mutation: step.action(0).mutation,
        condition: step.condition(),
    };
    let (response, _): (proto::MutateResponse, _) = server.call(Call::new("Mutate", &request)).await?;
    Ok(Answer { condition_held: response.processed, ..Answer::default() })
}

/// Sends a batch. The response has one result for each of its regions.
pub(crate) async fn multi(
    server: &Server,
    request: &impl Message,
    regions: usize,
    cells: Bytes,
) -> Attempt<(MultiResponse, Bytes)> {
    let (response, block): (MultiResponse, _) = server.call(Call { cells, ..Call::new("Multi", request) }).await?;
    if response.regions.len() != regions {
        return Err(Failure::protocol("a batch was answered for the wrong number of regions"));
    }
    for region in &response.regions {
        let of_actions = region.actions.iter().filter_map(|action| action.exception.as_deref());
        region.exception.iter().chain(of_actions).for_each(|exception| server.counters.exceptions.add(&exception.name));
    }
    Ok((response, block))
}

/// What became of each of a region's actions, which bear these indexes: `None` where the server does not say.
pub(crate) fn region_results(
    region: &RegionActionResult,
    indexes: Range<usize>,
    block: &mut Bytes,
) -> Attempt<Vec<Option<Attempt<Row>>>> {
    let whole_region = region.exception.as_ref().map(|exception| Err(Failure::of_action(exception)));
    let mut results = vec![whole_region; indexes.len()];
    for action in &region.actions {
        let slot = (action.index as usize).checked_sub(indexes.start).and_then(|offset| results.get_mut(offset));
        let slot = slot.ok_or_else(|| Failure::protocol("a batch was answered for an action that it did not have"))?;
        *slot = Some(match (&action.exception, &action.result) {
            (Some(exception), _) => Err(Failure::of_action(exception)),
            (None, Some(result)) => Ok(Row::of_result(result, block)?),
            (None, None) => Ok(Row::default()),
        });
    }
    Ok(results)
}

pub(crate) fn unanswered_action() -> Failure {
    Failure::new(Reaction::Relocate, "a server left part of a batch unanswered")
}
