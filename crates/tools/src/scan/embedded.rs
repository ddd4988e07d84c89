//! Turns the embedded store's order, series by series, into OpenTSDB's, hour by hour, in bounded memory.

use std::collections::{BTreeMap, BTreeSet};

use tidemark_model::{
    Columns, Histogram, Kind, Point, Resolution, Result, ScanRequest, Selector, SeriesKey, Sink, Store, Summary,
    Timestamp, Window,
};
use tidemark_schema::{
    FloatWidth, Layout, OwnedCell, ROW_SPAN_MS, Row, StoredPoint, annotation, histogram, pack, row_base_secs,
};

use super::{Content, HourRow};

/// About the most points that are in memory at once.
const PART_POINTS: u64 = if cfg!(test) { 50 } else { 2_000_000 };

/// Consecutive rows: some hours of all the series, or one hour of some.
pub struct Part {
    selector: Selector,
    window: Window,
    pub points: u64,
}

fn hour_of(ms: i64) -> Window {
    let start_ms = ms / ROW_SPAN_MS * ROW_SPAN_MS;
    Window::new(start_ms, start_ms + ROW_SPAN_MS)
}

/// The points in each hour, by the hour's start.
#[derive(Default)]
struct Census(BTreeMap<i64, u64>);

impl Census {
    fn add(&mut self, ms: i64, points: u64) -> Result<()> {
        *self.0.entry(hour_of(ms).start_ms).or_default() += points;
        Ok(())
    }
}

impl Sink for Census {
    fn points(&mut self, _: usize, columns: Columns<'_>) -> Result<()> {
        by_hour(columns).try_for_each(|hour| self.add(hour.times[0], hour.times.len() as u64))
    }

    fn summary(&mut self, _: usize, summary: &Summary) -> Result<()> {
        self.add(summary.first_ms, summary.count)
    }

    fn histogram(&mut self, _: usize, time: Timestamp, histogram: &Histogram) -> Result<()> {
        self.add(time.ms(), 1 + histogram.buckets.len() as u64)
    }
}

fn by_hour(mut columns: Columns<'_>) -> impl Iterator<Item = Columns<'_>> {
    std::iter::from_fn(move || {
        let hour = columns.within(hour_of(*columns.times.first()?));
        columns = columns.slice(hour.times.len()..columns.times.len());
        Some(hour)
    })
}

fn kinds(with_objects: bool) -> &'static [Kind] {
    if with_objects { &[Kind::Number, Kind::Histogram] } else { &[Kind::Number] }
}

/// Counts the points, and cuts them into parts. `with_objects` includes histograms and annotations.
pub async fn plan(store: &dyn Store, selector: &Selector, window: Window, with_objects: bool) -> Result<Vec<Part>> {
    let mut census = Census::default();
    for &kind in kinds(with_objects) {
        let selector = Selector { kind, ..selector.clone() };
        let resolution = Resolution::Summaries { interval_ms: ROW_SPAN_MS };
        let mut scan = store.scan(ScanRequest { selector, window, resolution, annotations: with_objects }).await?;
        while let Some(batch) = scan.next().await? {
            batch.read(0..batch.series().len(), &mut census)?;
            batch.annotations().iter().try_for_each(|annotation| census.add(annotation.start.ms(), 1))?;
        }
    }
    let mut parts = Vec::<Part>::new();
    for (start_ms, points) in census.0 {
        let window = hour_of(start_ms).intersect(window);
        match parts.last_mut() {
            Some(last) if last.points + points <= PART_POINTS && last.selector.only == selector.only => {
                last.window.end_ms = window.end_ms;
                last.points += points;
            }
            _ if points <= PART_POINTS => parts.push(Part { selector: selector.clone(), window, points }),
            _ => {
                let mut keys = BTreeSet::new();
                for &kind in kinds(with_objects) {
                    let found = store.series(&Selector { kind, ..selector.clone() }, Some(window)).await?;
                    keys.extend(found.iter().map(|series| series.to_key()));
                }
                let (keys, count) = (Vec::from_iter(keys), points.div_ceil(PART_POINTS));
                parts.extend(keys.chunks(keys.len().div_ceil(count as usize).max(1)).map(|keys| Part {
                    selector: Selector { only: Some(keys.to_vec()), ..selector.clone() },
                    window,
                    points: points / count,
                }));
            }
        }
    }
    Ok(parts)
}

#[derive(Default)]
struct Gathered {
    points: Vec<Point>,
    objects: Vec<OwnedCell>,
}

impl Gathered {
    fn add_object(&mut self, qualifier: &[u8], value: Vec<u8>) {
        self.objects.push(OwnedCell { qualifier: qualifier.to_vec(), value, written_ms: 0 });
    }

    /// The row as HBase would hold it once compacted.
    fn into_row(self, layout: Layout, series: &SeriesKey, base_secs: u32) -> Row {
        let mut cells = self.objects;
        if !self.points.is_empty() {
            let stored = |&point| StoredPoint::new(point, base_secs, FloatWidth::Shortest);
            let mut cell = OwnedCell::default();
            pack(&self.points.iter().map(stored).collect::<Vec<_>>(), &mut cell);
            cells.push(cell);
        }
        cells.sort_by(|left, right| left.qualifier.cmp(&right.qualifier));
        Row { key: layout.row_key(series.as_ref(), base_secs), cells }
    }
}

/// Gathers the rows of one batch.
struct Gatherer<'a> {
    series: &'a tidemark_model::SeriesKeys,
    rows: &'a mut BTreeMap<(u32, SeriesKey), Gathered>,
}

impl Gatherer<'_> {
    fn row(&mut self, position: usize, ms: i64) -> &mut Gathered {
        self.rows.entry((row_base_secs(ms), self.series.get(position).to_key())).or_default()
    }
}

impl Sink for Gatherer<'_> {
    fn points(&mut self, position: usize, columns: Columns<'_>) -> Result<()> {
        by_hour(columns).for_each(|hour| self.row(position, hour.times[0]).points.extend(hour.points()));
        Ok(())
    }

    fn histogram(&mut self, position: usize, time: Timestamp, content: &Histogram) -> Result<()> {
        self.row(position, time.ms()).add_object(&histogram::qualifier(time), histogram::encode(content));
        Ok(())
    }
}

/// The rows of a part, in order: as cells if there is a layout, and otherwise as points.
pub async fn read(store: &dyn Store, part: &Part, layout: Option<Layout>) -> Result<Vec<HourRow>> {
    let mut rows = BTreeMap::new();
    for &kind in kinds(layout.is_some()) {
        let request = ScanRequest {
            selector: Selector { kind, ..part.selector.clone() },
            window: part.window,
            resolution: Resolution::Exact,
            annotations: layout.is_some() && kind == Kind::Number,
        };
        let mut scan = store.scan(request).await?;
        while let Some(batch) = scan.next().await? {
            batch.read(0..batch.series().len(), &mut Gatherer { series: batch.series(), rows: &mut rows })?;
            for note in batch.annotations() {
                let Some(series) = note.series.clone() else { continue };
                let row = rows.entry((row_base_secs(note.start.ms()), series)).or_default();
                row.add_object(&annotation::qualifier(note.start), annotation::encode(note, store.uid_widths()));
            }
        }
    }
    let finish = |((base_secs, series), gathered): ((u32, SeriesKey), Gathered)| {
        let content = match layout {
            Some(layout) => Content::Cells(gathered.into_row(layout, &series, base_secs)),
            None => Content::Points(gathered.points),
        };
        HourRow { series, base_secs, content }
    };
    Ok(rows.into_iter().map(finish).collect())
}

#[cfg(test)]
mod tests {
    use tidemark_model::Uid;
    use tidemark_testkit::{MemoryStore, put_lines};

    use super::*;

    #[tokio::test]
    async fn parts_stay_small_and_give_every_point_once_in_row_order() {
        let store = MemoryStore::new();
        let mut expected = Vec::new();
        for (hour, points_each) in [(1, 1), (2, 2), (3, 20), (4, 1), (900, 4)] {
            for host in 0..10 {
                expected.extend((0..points_each).map(|second| (hour * 3600 + second, host)));
            }
        }
        put_lines(
            &store,
            &expected.iter().map(|(time, host)| format!("m {time} {host} h={host}\n")).collect::<String>(),
        )
        .await;

        let mut found = Vec::new();
        for part in plan(&store, &Selector::metric(Uid(1), Kind::Number), Window::ALL, false).await.unwrap() {
            let before = found.len();
            for row in read(&store, &part, None).await.unwrap() {
                let Content::Points(points) = row.content else { panic!("cells were not asked for") };
                found.extend(points.iter().map(|point| (point.time.as_written(), point.value.to_f64() as i64)));
            }
            assert!(found.len() - before <= 2 * PART_POINTS as usize);
        }
        assert_eq!(found, expected);
    }
}
