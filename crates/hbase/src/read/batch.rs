//! Selected rows as the model's batches of columns.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use tidemark_model::{
    Annotation, Batch, Columns, Kind, Point, Resolution, Result, Scan, ScanRequest, SeriesKeys, Sink, Units, Value,
    Values, Window,
};

use super::selection::{Selected, SelectedRow};
use super::{Order, Selection, Wanted};
use crate::space::{Form, SpaceId};
use crate::store::Shared;
use crate::{annotations, compaction};

/// Replies are gathered up to this size, so that most queries have a single batch and large ones few.
const BATCH_BYTES: usize = 8 << 20;
/// Every integer up to this size equals a float.
const MAX_EXACT_INTEGER: u64 = 1 << f64::MANTISSA_DIGITS;

pub(crate) struct BatchScan {
    selection: Selection,
    request: Request,
    with_annotations: bool,
    is_first: bool,
}

/// What decoding needs to know.
#[derive(Clone)]
struct Request {
    shared: Arc<Shared>,
    space: SpaceId,
    window: Window,
    resolution: Resolution,
}

struct RowBatch {
    request: Request,
    series: SeriesKeys,
    /// By series, and then by time.
    rows: Vec<SelectedRow>,
    annotations: Vec<Annotation>,
    is_whole: bool,
}

impl BatchScan {
    pub(crate) async fn open(shared: &Arc<Shared>, request: ScanRequest) -> Result<Self> {
        let ScanRequest { selector, window, resolution, annotations } = request;
        // Rollups have tables of their own. To look for annotations among the raw points would undo what they save.
        let with_annotations = annotations && matches!(selector.kind, Kind::Number | Kind::Histogram);
        let wanted = if with_annotations { Wanted::DataAndAnnotations } else { Wanted::Data };
        let selection = Selection::open(shared, &selector, window, wanted, Order::Any).await?;
        let request =
            Request { shared: shared.clone(), space: shared.spaces.of(selector.kind)?.id, window, resolution };
        Ok(Self { selection, request, with_annotations, is_first: true })
    }
}

#[async_trait]
impl Scan for BatchScan {
    async fn next(&mut self) -> Result<Option<Box<dyn Batch>>> {
        let Some(Selected { series, mut rows }) = self.selection.gather(BATCH_BYTES).await? else { return Ok(None) };
        let is_whole = std::mem::take(&mut self.is_first) && self.selection.has_ended();
        rows.sort_by_key(|row| row.series);
        let mut annotations = Vec::new();
        for SelectedRow { row, .. } in rows.iter().filter(|_| self.with_annotations) {
            annotations::decode(self.request.shared.layout(), row, self.request.window, &mut annotations)?;
        }
        Ok(Some(Box::new(RowBatch { request: self.request.clone(), series, rows, annotations, is_whole })))
    }
}

impl Batch for RowBatch {
    fn series(&self) -> &SeriesKeys {
        &self.series
    }

    fn is_whole(&self) -> bool {
        self.is_whole
    }

    fn annotations(&self) -> &[Annotation] {
        &self.annotations
    }

    fn read(&self, positions: Range<usize>, sink: &mut dyn Sink) -> Result<()> {
        let Request { shared, space, window, resolution } = &self.request;
        let space = shared.spaces.get(*space);
        let first_of = |position| self.rows.partition_point(|row| row.series < position);
        let rows = &self.rows[first_of(positions.start)..first_of(positions.end)];
        if matches!(space.form, Form::Histograms) {
            for SelectedRow { row, base_secs, series } in rows {
                let histograms = space.read_histograms(row, *base_secs)?;
                let mut inside = histograms.iter().filter(|(time, _)| window.contains(time.ms()));
                inside.try_for_each(|(time, histogram)| sink.histogram(*series, *time, histogram))?;
            }
            return Ok(());
        }

        let (mut merged, mut points, mut buffers) = (Vec::new(), Vec::new(), ColumnBuffers::default());
        for rows in rows.chunk_by(|earlier, later| earlier.series == later.series) {
            points.clear();
            for SelectedRow { row, base_secs, .. } in rows {
                let earlier = points.len();
                space.read_numbers(row, *base_secs, shared.options.duplicates, &mut merged, |point| {
                    points.push(point)
                })?;
                untangle(&mut points, earlier);
            }
            let columns = buffers.fill(&points, *resolution).within(*window);
            if !columns.times.is_empty() {
                sink.points(rows[0].series, columns)?;
            }
        }
        let unmerged =
            rows.iter().filter(|row| compaction::is_past(row.base_secs) && compaction::sources(&row.row).is_some());
        shared.compaction_queue.add(shared, space, unmerged.map(|row| (row.row.key(), row.base_secs)));
        Ok(())
    }
}

/// Restores the order if the points from `first_new` on begin before the others end, as when an hour row overlaps a
/// ten-minute row of an early release.
fn untangle(points: &mut Vec<Point>, first_new: usize) {
    let (earlier, new) = points.split_at(first_new);
    if earlier.last().zip(new.first()).is_some_and(|(last, first)| last.time.ms() >= first.time.ms()) {
        points.sort_by_key(|point| point.time.ms());
        points.dedup_by_key(|point| point.time.ms());
    }
}

#[derive(Default)]
struct ColumnBuffers {
    times: Vec<i64>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    values: Vec<Value>,
    in_millis: Vec<bool>,
}

impl ColumnBuffers {
    /// The points in the narrowest columns that the resolution allows.
    fn fill(&mut self, points: &[Point], resolution: Resolution) -> Columns<'_> {
        fn column<'a, T>(buffer: &'a mut Vec<T>, points: &[Point], field: impl Fn(&Point) -> T) -> &'a [T] {
            buffer.clear();
            buffer.extend(points.iter().map(field));
            buffer
        }
        let is_exact = resolution == Resolution::Exact;
        let as_integer = |point: &Point| if let Value::Integer(integer) = point.value { Some(integer) } else { None };
        let may_be_float =
            |point| as_integer(point).is_none_or(|integer| !is_exact && integer.unsigned_abs() <= MAX_EXACT_INTEGER);
        let values = if points.iter().all(|point| as_integer(point).is_some()) {
            Values::Integers(column(&mut self.integers, points, |point| as_integer(point).unwrap_or_default()))
        } else if points.iter().all(may_be_float) {
            Values::Floats(column(&mut self.floats, points, |point| point.value.to_f64()))
        } else {
            Values::Mixed(column(&mut self.values, points, |point| point.value))
        };
        let units = if is_exact {
            Units::Mixed(column(&mut self.in_millis, points, |point| point.time.in_millis()))
        } else {
            Units::Millis
        };
        Columns { times: column(&mut self.times, points, |point| point.time.ms()), values, units }
    }
}
