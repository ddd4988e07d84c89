//! Series that arrive in pieces, over many batches.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Instant;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tidemark_model::{Annotation, Batch, Columns, Result, Selector, SeriesKeys, SeriesRef, Sink, Summary, Window};

use super::{Consumer, Gatherer, Reading, Results, WORK_PER_SERIES, decode, fill};
use crate::number::Scalar;
use crate::plan::Plan;
use crate::run::{Meter, TURN, Task};
use crate::series::Builder;

/// Each series read so far, downsampled as far as it goes.
pub(crate) struct Collected<V> {
    keys: SeriesKeys,
    builders: Vec<Builder<V>>,
    slots: HashTable<usize>,
    hasher: RandomState,
    annotations: Vec<Annotation>,
}

impl<V> Default for Collected<V> {
    fn default() -> Self {
        let (keys, builders, slots, hasher, annotations) = Default::default();
        Self { keys, builders, slots, hasher, annotations }
    }
}

impl<V: Scalar> Collected<V> {
    /// Reads a window, which must be later than those read before.
    pub(crate) async fn scan(&mut self, reading: &Reading, selector: &Selector, window: Window) -> Result<()> {
        let mut scan = reading.scan(selector, window).await?;
        while let Some(batch) = scan.next().await? {
            self.read(reading, batch.into()).await?;
        }
        Ok(())
    }

    pub(super) async fn read(&mut self, reading: &Reading, batch: Arc<dyn Batch>) -> Result<()> {
        self.annotations.extend_from_slice(batch.annotations());
        let (known, shared) = (self.keys.len(), batch.clone());
        let mut this = std::mem::take(self);
        let find_slots = move || Ok((Vec::from_iter(shared.series().iter().map(|series| this.slot(series))), this));
        let (slots, this) = reading.run.call(batch.series().len() * WORK_PER_SERIES / 8, find_slots).await?;
        *self = this;
        reading.allowance.check_series(self.keys.len())?;
        reading.run.charge((self.keys.len() - known) * 2 * size_of::<Builder<V>>())?;

        let lend = |positions: std::ops::Range<usize>| Resuming {
            plan: reading.plan.clone(),
            meter: reading.meter(),
            first: positions.start,
            builders: slots[positions].iter().map(|&slot| std::mem::take(&mut self.builders[slot])).collect(),
        };
        let sinks = decode(reading, &batch, lend).await?;
        for (builder, slot) in sinks.into_iter().flat_map(|sink| sink.builders).zip(slots) {
            self.builders[slot] = builder;
        }
        Ok(())
    }

    /// The builder of a series, which is new if the series is.
    pub(crate) fn builder(&mut self, series: SeriesRef<'_>) -> &mut Builder<V> {
        let slot = self.slot(series);
        &mut self.builders[slot]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (SeriesRef<'_>, &Builder<V>)> {
        self.keys.iter().zip(&self.builders)
    }

    fn slot(&mut self, series: SeriesRef<'_>) -> usize {
        let Self { keys, builders, slots, hasher, .. } = self;
        let hash = |series: SeriesRef<'_>| hasher.hash_one(series.tags);
        let entry = slots.entry(hash(series), |&slot| keys.get(slot) == series, |&slot| hash(keys.get(slot)));
        let slot = *entry.or_insert(keys.len()).get();
        if slot == keys.len() {
            keys.push(series);
            builders.push(Builder::default());
        }
        slot
    }

    /// Finishes every series.
    pub(crate) async fn aggregate(mut self, reading: &Reading) -> Result<Results> {
        fill::check_room(reading, self.iter().filter(|(_, builder)| builder.seen.any()).map(|(series, _)| series))?;
        let (count, keys) = (self.builders.len(), Arc::new(self.keys));
        let lanes = reading.run.lanes(count / 64);
        let tasks = (0..lanes).rev().map(|lane| {
            let slot = count * lane / lanes;
            let builders = self.builders.split_off(slot).into_iter();
            Finishing { keys: keys.clone(), slot, builders, gatherer: Gatherer::new(reading) }
        });
        let tasks: Vec<_> = tasks.collect();
        let mut gatherers: Vec<_> =
            reading.run.finish(tasks).await?.into_iter().rev().map(|task| task.gatherer).collect();
        gatherers[0].groups.annotate(&reading.plan, &self.annotations);
        reading.aggregate(gatherers).await
    }
}

/// Adds one batch's points to the builders of some of its series.
struct Resuming<V> {
    plan: Arc<Plan>,
    meter: Meter,
    /// The position of the first builder's series.
    first: usize,
    builders: Vec<Builder<V>>,
}

impl<V: Scalar> Sink for Resuming<V> {
    fn points(&mut self, position: usize, columns: Columns<'_>) -> Result<()> {
        self.meter.read(columns.times.len() as u64)?;
        let builder = &mut self.builders[position - self.first];
        builder.push(&self.plan, columns);
        builder.charge(&mut self.meter)
    }

    fn summary(&mut self, position: usize, summary: &Summary) -> Result<()> {
        self.meter.read(summary.count)?;
        let builder = &mut self.builders[position - self.first];
        builder.push_summary(&self.plan, summary);
        builder.charge(&mut self.meter)
    }
}

impl<V: Scalar> Consumer for Resuming<V> {
    fn pause(&mut self) -> Result<()> {
        self.meter.settle()
    }
}

struct Finishing<V> {
    keys: Arc<SeriesKeys>,
    /// The slot of the next builder.
    slot: usize,
    builders: std::vec::IntoIter<Builder<V>>,
    gatherer: Gatherer<V>,
}

impl<V: Scalar> Task for Finishing<V> {
    fn step(&mut self) -> Result<bool> {
        let began = Instant::now();
        for mut builder in self.builders.by_ref() {
            self.gatherer.take(self.keys.get(self.slot), &mut builder)?;
            self.slot += 1;
            if began.elapsed() > TURN {
                break;
            }
        }
        Ok(self.builders.len() == 0)
    }
}
