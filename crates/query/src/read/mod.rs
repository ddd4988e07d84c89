//! Reads a sub-query's numbers from a store, and turns them into one result for each group.
//!
//! A store may give everything in one batch. Each series is then finished as soon as it has been read, in buffers
//! that the next one reuses. Or it may interleave series over many batches, and then each keeps its own buffers until
//! the last batch.

mod fill;
mod interleaved;
mod whole;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use tidemark_model::{Batch, Error, Kind, Result, Scan, ScanRequest, Selector, SeriesRef, Sink, Store, Window};

pub(crate) use interleaved::Collected;

use crate::answer::Points;
use crate::group::{Group, Groups, Members};
use crate::merge::{Gathered, Prepared};
use crate::number::{EXACT_FLOATS_END, Scalar};
use crate::plan::Plan;
use crate::run::{Allowance, INLINE_WORK, Meter, Run, TURN, Task};
use crate::series::{Builder, Column, Seen};

/// The work of handling one series or group, apart from its points, in points.
pub(crate) const WORK_PER_SERIES: usize = 100;

/// One reading of one sub-query's data.
#[derive(Clone)]
pub(crate) struct Reading {
    pub store: Arc<dyn Store>,
    pub run: Arc<Run>,
    pub allowance: Arc<Allowance>,
    pub plan: Arc<Plan>,
}

/// The results of a sub-query, in the order of the reply.
pub(crate) struct Results {
    pub groups: Vec<(Members, Points)>,
    /// Whether floats may have rounded what must be exact integers.
    pub needs_exact_integers: bool,
}

impl Reading {
    pub(crate) fn meter(&self) -> Meter {
        Meter::new(&self.run, &self.allowance)
    }

    pub(crate) async fn scan(&self, selector: &Selector, window: Window) -> Result<Box<dyn Scan>> {
        // OpenTSDB keeps annotations beside raw data, so rollups and pre-aggregates come without them.
        let annotations = self.plan.reads_annotations && matches!(selector.kind, Kind::Number | Kind::Histogram);
        let resolution = self.plan.resolution();
        let window = window.intersect(Window::ALL);
        self.store.scan(ScanRequest { selector: selector.clone(), window, resolution, annotations }).await
    }

    /// Reads the plan's window.
    pub(crate) async fn read<V: Scalar>(&self, selector: &Selector) -> Result<Results> {
        let mut scan = self.scan(selector, self.plan.window).await?;
        let mut collected = Collected::<V>::default();
        while let Some(batch) = scan.next().await? {
            // If a fill seems too large, collecting the series shows how many of them have data.
            if batch.is_whole() && fill::check_room(self, batch.series().iter()).is_ok() {
                return self.aggregate(whole::read::<V>(self, batch.into()).await?).await;
            }
            collected.read(self, batch.into()).await?;
        }
        collected.aggregate(self).await
    }

    /// Joins what each thread has gathered, and works out each group's result.
    async fn aggregate<V: Scalar>(&self, gatherers: Vec<Gatherer<V>>) -> Result<Results> {
        let (mut seen, mut parts) = (Seen::default(), Vec::new());
        for mut gatherer in gatherers {
            gatherer.meter.settle()?;
            seen.add(gatherer.seen);
            parts.push(gatherer.groups);
        }
        let work = parts.iter().map(Groups::len).sum::<usize>() * WORK_PER_SERIES / 4;
        let groups = self.run.call(work, || Ok(Groups::merge(parts))).await?;

        // Small groups are done whole, side by side. A large one is shared out by tiles.
        let work = groups.iter().map(|group| group.data.work() + WORK_PER_SERIES / 4).sum();
        let (plan, run) = (self.plan.clone(), self.run.clone());
        let prepare = move |Group { members, data, .. }: Group<Gathered<V>>| {
            let prepared = match data.prepare(&plan, &run)? {
                Prepared::Tiles(merge) if merge.work() <= INLINE_WORK => {
                    run.charge(merge.result_bytes())?;
                    Prepared::Done(
                        merge.points(&Vec::from_iter(merge.tiles().into_iter().map(|tile| merge.tile(tile)))),
                    )
                }
                prepared => prepared,
            };
            Ok((members, prepared))
        };
        let mut results = Vec::with_capacity(groups.len());
        let mut peak = 0.0f64;
        for (members, prepared) in self.run.map(work, groups, prepare).await? {
            let points = match prepared {
                Prepared::Done(points) => points,
                Prepared::Tiles(merge) => {
                    self.run.charge(merge.result_bytes())?;
                    let merge = Arc::new(merge);
                    let shared = merge.clone();
                    merge.points(&self.run.map(usize::MAX, merge.tiles(), move |tile| Ok(shared.tile(tile))).await?)
                }
            };
            peak = peak.max(points.peak());
            results.push((members, points));
        }
        if peak.is_infinite() {
            return Err(Error::Invalid("Got Infinity: a result is too large for a 64-bit float".to_owned()));
        }
        let may_be_rounded = seen.large_negatives || peak >= EXACT_FLOATS_END / 2.0;
        let needs_exact_integers =
            !V::IS_EXACT && seen.integers && may_be_rounded && self.plan.promises_exact_integers();
        Ok(Results { groups: results, needs_exact_integers })
    }
}

/// One thread's groups, and the buffers that it finishes series in.
struct Gatherer<V> {
    plan: Arc<Plan>,
    meter: Meter,
    groups: Groups<Gathered<V>>,
    seen: Seen,
    spare: Column<V>,
    last_times: Arc<[i64]>,
}

impl<V: Scalar> Gatherer<V> {
    fn new(reading: &Reading) -> Self {
        Self {
            plan: reading.plan.clone(),
            meter: reading.meter(),
            groups: Groups::default(),
            seen: Seen::default(),
            spare: Column::default(),
            last_times: Arc::default(),
        }
    }

    /// Adds a series that has been read to its end.
    fn take(&mut self, series: SeriesRef<'_>, builder: &mut Builder<V>) -> Result<()> {
        if !builder.seen.any() {
            return Ok(());
        }
        self.seen.add(builder.seen);
        let view = builder.finish(&self.plan, &mut self.spare, &mut self.meter)?;
        let gathered = self.groups.join(&self.plan, series, &mut self.meter)?;
        gathered.add(&self.plan, series, view, &mut self.last_times, &mut self.meter)
    }
}

/// A sink that can be sent to the pool.
pub(crate) trait Consumer: Sink + Send + 'static {
    /// Called between series, before the thread is offered to others.
    fn pause(&mut self) -> Result<()>;
}

/// Decodes a batch on the pool, with a consumer for each share of its positions.
pub(crate) async fn decode<C: Consumer>(
    Reading { run, plan, .. }: &Reading,
    batch: &Arc<dyn Batch>,
    mut consumer: impl FnMut(Range<usize>) -> C,
) -> Result<Vec<C>> {
    let count = batch.series().len();
    let lanes = run.lanes(count);
    let tasks = (0..lanes).map(|lane| {
        let positions = count * lane / lanes..count * (lane + 1) / lanes;
        Decoding { batch: batch.clone(), consumer: consumer(positions.clone()), positions, stride: plan.first_stride() }
    });
    let tasks: Vec<_> = tasks.collect();
    Ok(run.finish(tasks).await?.into_iter().map(|task| task.consumer).collect())
}

struct Decoding<C> {
    batch: Arc<dyn Batch>,
    positions: Range<usize>,
    /// How many series take about one turn.
    stride: usize,
    consumer: C,
}

impl<C: Consumer> Task for Decoding<C> {
    fn step(&mut self) -> Result<bool> {
        let (began, end) = (Instant::now(), self.positions.end.min(self.positions.start + self.stride));
        self.batch.read(self.positions.start..end, &mut self.consumer)?;
        self.consumer.pause()?;
        self.positions.start = end;
        let share_of_turn = began.elapsed().div_duration_f64(TURN).max(1.0 / 16.0);
        self.stride = ((self.stride as f64 / share_of_turn) as usize).max(1);
        Ok(self.positions.is_empty())
    }
}
