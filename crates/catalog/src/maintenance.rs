//! Builds or removes all metadata at once.

use foldhash::HashMap;
use tidemark_model::{
    Batch, Columns, Error, Kind, Resolution, Result, ScanRequest, Selector, SeriesKey, Sink, Summary, TableId, Uid,
    UidKind, Window,
};

use crate::names::parts;
use crate::record::{self, PAGE, Pages};
use crate::series_meta::{COUNTER, RECORD, put_counter, put_series_record};
use crate::{Catalog, SeriesRecord, UidRecord, uid_meta};

/// OpenTSDB dates a record by the hour of its first point, so a later date within an hour is no mistake.
const DATE_TOLERANCE_SECS: i64 = 3600;

/// How many records were written or removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MetaCounts {
    /// Records of names.
    pub names: u64,
    /// Records of series.
    pub series: u64,
}

/// What a series holds.
#[derive(Clone, Copy)]
struct History {
    first_secs: i64,
    points: i64,
}

/// The history of each series in a batch.
struct Histories(Vec<Option<History>>);

impl Histories {
    fn add(&mut self, position: usize, first_ms: i64, points: u64) -> Result<()> {
        self.0[position].get_or_insert(History { first_secs: first_ms / 1000, points: 0 }).points += points as i64;
        Ok(())
    }

    fn read(batch: &dyn Batch) -> Result<Vec<(SeriesKey, History)>> {
        let mut histories = Self(vec![None; batch.series().len()]);
        batch.read(0..batch.series().len(), &mut histories)?;
        Ok(batch
            .series()
            .iter()
            .zip(histories.0)
            .filter_map(|(series, history)| Some((series.to_key(), history?)))
            .collect())
    }
}

impl Sink for Histories {
    fn points(&mut self, position: usize, columns: Columns<'_>) -> Result<()> {
        self.add(position, columns.times[0], columns.times.len() as u64)
    }

    fn summary(&mut self, position: usize, summary: &Summary) -> Result<()> {
        self.add(position, summary.first_ms, summary.count)
    }
}

fn is_misdated(created: i64, first_secs: i64) -> bool {
    created == 0 || created > first_secs + DATE_TOLERANCE_SECS
}

impl Catalog {
    /// Reads all points, and gives every series and name in use a record that is dated by its first one. What people have
    /// written in records is kept.
    pub async fn sync_meta(&self) -> Result<MetaCounts> {
        let mut counts = MetaCounts::default();
        let mut first_uses = [(); 3].map(|()| HashMap::<Uid, i64>::default());
        let mut metrics = self.name_pages(UidKind::Metric);
        while let Some(page) = metrics.next().await? {
            for (_, metric) in page {
                for series in self.histories(metric).await?.chunks(PAGE) {
                    for (key, history) in series {
                        for (kind, uid) in parts(key.as_ref()) {
                            let first = first_uses[kind as usize].entry(uid).or_insert(i64::MAX);
                            *first = history.first_secs.min(*first);
                        }
                    }
                    counts.series += self.sync_series(series).await?;
                }
            }
        }
        for (kind, first_uses) in UidKind::ALL.into_iter().zip(first_uses) {
            for names in Vec::from_iter(first_uses).chunks(PAGE) {
                counts.names += self.sync_names(kind, names).await?;
            }
        }
        Ok(counts)
    }

    /// Removes every record and counter of names and series. Names, points, annotations and trees stay.
    pub async fn purge_meta(&self) -> Result<MetaCounts> {
        let all = |id| Pages::new(self.store.table(id), &[]);
        let columns = UidKind::ALL.map(uid_meta::column);
        let names = all(TableId::UidMeta).purge(|cell| columns.contains(&&cell.column[..])).await?;
        let series = all(TableId::SeriesMeta).purge(|cell| cell.column == RECORD).await?;
        all(TableId::SeriesMeta).purge(|cell| cell.column == COUNTER).await?;
        Ok(MetaCounts { names, series })
    }

    async fn histories(&self, metric: Uid) -> Result<Vec<(SeriesKey, History)>> {
        let request = ScanRequest {
            selector: Selector::metric(metric, Kind::Number),
            window: Window::ALL,
            resolution: Resolution::Summaries { interval_ms: i64::MAX },
            annotations: false,
        };
        let mut all = std::collections::BTreeMap::<SeriesKey, History>::new();
        let mut scan = self.store.scan(request).await?;
        while let Some(batch) = scan.next().await? {
            let read = tokio::task::spawn_blocking(move || Histories::read(&*batch)).await;
            for (key, history) in read.map_err(|error| Error::Cancelled(error.to_string()))?? {
                all.entry(key).and_modify(|earlier| earlier.points += history.points).or_insert(history);
            }
        }
        Ok(Vec::from_iter(all))
    }

    async fn sync_series(&self, series: &[(SeriesKey, History)]) -> Result<u64> {
        let keys: Vec<SeriesKey> = series.iter().map(|(key, _)| key.clone()).collect();
        let (mut puts, mut written) = (Vec::new(), Vec::new());
        for ((key, history), cells) in series.iter().zip(self.series_rows(&keys).await?) {
            let row = self.series_row(key);
            let old: SeriesRecord = record::find(&cells, RECORD).and_then(record::decode).unwrap_or_default();
            if is_misdated(old.created, history.first_secs) {
                puts.push(put_series_record(&row, SeriesRecord { created: history.first_secs.max(1), ..old }));
                written.push(key.clone());
            }
            if record::find(&cells, COUNTER).is_none() {
                puts.push(put_counter(&row, history.points));
            }
        }
        record::apply(&*self.store.table(TableId::SeriesMeta), &puts).await?;
        self.process_new_records(&written).await?;
        Ok(written.len() as u64)
    }

    async fn sync_names(&self, kind: UidKind, first_uses: &[(Uid, i64)]) -> Result<u64> {
        let uids: Vec<Uid> = first_uses.iter().map(|&(uid, _)| uid).collect();
        let (names, records) = (self.store.names(kind, &uids).await?, self.uid_records(kind, &uids).await?);
        let mut puts = Vec::new();
        for ((&(uid, first_secs), name), old) in first_uses.iter().zip(names).zip(records) {
            let old = old.unwrap_or_default();
            if name.is_some() && is_misdated(old.created, first_secs) {
                puts.push(self.put_uid_record(kind, uid, UidRecord { created: first_secs.max(1), ..old }));
            }
        }
        record::apply(&*self.store.table(TableId::UidMeta), &puts).await?;
        Ok(puts.len() as u64)
    }
}
