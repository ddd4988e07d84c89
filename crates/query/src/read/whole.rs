//! A batch that holds every series from start to end.

use std::sync::Arc;

use tidemark_model::{Batch, Columns, Error, Result, Sink, Summary};

use super::{Consumer, Gatherer, Reading, WORK_PER_SERIES, decode};
use crate::number::Scalar;
use crate::run::INLINE_WORK;
use crate::series::Builder;

/// The work of taking a summary, in points.
const WORK_PER_SUMMARY: usize = 8;

pub(super) async fn read<V: Scalar>(reading: &Reading, batch: Arc<dyn Batch>) -> Result<Vec<Gatherer<V>>> {
    reading.allowance.check_series(batch.series().len())?;
    let mut gatherers = match read_here(reading, &batch)? {
        Some(gatherer) => vec![gatherer],
        None => {
            let sinks = decode(reading, &batch, |_| Streaming::new(reading, &batch, usize::MAX)).await?;
            sinks.into_iter().map(|sink| sink.gatherer).collect()
        }
    };
    gatherers[0].groups.annotate(&reading.plan, batch.annotations());
    Ok(gatherers)
}

/// Reads the batch on this thread, unless it proves too large. Nothing tells its size beforehand, so this gives up as
/// soon as the series so far have had more than their share of the work allowed.
fn read_here<V: Scalar>(reading: &Reading, batch: &Arc<dyn Batch>) -> Result<Option<Gatherer<V>>> {
    let count = batch.series().len();
    let filled = reading.plan.buckets.as_ref().map_or(0, |buckets| buckets.filled_count());
    let Some(share) = (INLINE_WORK / count.max(1)).checked_sub(WORK_PER_SERIES + filled) else { return Ok(None) };
    let mut sink = Streaming::new(reading, batch, share);
    match batch.read(0..count, &mut sink).and_then(|()| sink.pause()) {
        Err(_) if sink.credit.is_none() => {
            reading.allowance.forget_points();
            Ok(None)
        }
        outcome => outcome.map(|()| Some(sink.gatherer)),
    }
}

/// Finishes each series when the next begins.
struct Streaming<V> {
    batch: Arc<dyn Batch>,
    gatherer: Gatherer<V>,
    builder: Builder<V>,
    position: Option<usize>,
    /// The work allowed for each series.
    share: usize,
    /// The work still allowed, or `None` once there has been too much.
    credit: Option<usize>,
}

impl<V: Scalar> Streaming<V> {
    fn new(reading: &Reading, batch: &Arc<dyn Batch>, share: usize) -> Self {
        let (gatherer, builder) = (Gatherer::new(reading), Builder::default());
        Self { batch: batch.clone(), gatherer, builder, position: None, share, credit: Some(0) }
    }

    #[inline]
    fn begin(&mut self, position: usize, points: u64, work: usize) -> Result<()> {
        if self.position != Some(position) {
            self.pause()?;
            self.position = Some(position);
            self.credit = self.credit.map(|credit| credit.saturating_add(self.share));
        }
        self.credit = self.credit.and_then(|credit| credit.checked_sub(work));
        if self.credit.is_none() {
            return Err(Error::Cancelled("The reading continues on the pool".to_owned()));
        }
        self.gatherer.meter.read(points)
    }
}

impl<V: Scalar> Sink for Streaming<V> {
    fn points(&mut self, position: usize, columns: Columns<'_>) -> Result<()> {
        self.begin(position, columns.times.len() as u64, columns.times.len())?;
        self.builder.push(&self.gatherer.plan, columns);
        self.builder.charge(&mut self.gatherer.meter)
    }

    fn summary(&mut self, position: usize, summary: &Summary) -> Result<()> {
        self.begin(position, summary.count, WORK_PER_SUMMARY)?;
        self.builder.push_summary(&self.gatherer.plan, summary);
        Ok(())
    }
}

impl<V: Scalar> Consumer for Streaming<V> {
    fn pause(&mut self) -> Result<()> {
        if let Some(position) = self.position.take() {
            self.gatherer.take(self.batch.series().get(position), &mut self.builder)?;
            self.builder.clear();
        }
        Ok(())
    }
}
