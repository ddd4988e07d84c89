//! What people say about a series, and how much it has received.

use foldhash::HashMap;
use serde::{Deserialize, Serialize, Serializer};
use tidemark_model::{Cell, Error, Mutation, Result, SeriesKey, SeriesKeys, TableId, UidKind, java};

use crate::names::parts;
use crate::pattern::Resolved;
use crate::record::{self, Custom, Pages};
use crate::{Catalog, MAX_RECORDS, SeriesPattern, UidMeta, now_secs};

pub(crate) const RECORD: &[u8] = b"ts_meta";
pub(crate) const COUNTER: &[u8] = b"ts_ctr";

/// The stored part of a series' metadata. The order of the fields is part of the format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SeriesRecord {
    /// What to show in place of the series' name.
    pub display_name: String,
    /// One line.
    pub description: String,
    /// Any further text.
    pub notes: String,
    /// When the series was first seen, in seconds since 1970, or 0.
    pub created: i64,
    /// Free fields.
    pub custom: Option<Custom>,
    /// The unit of its values.
    pub units: String,
    /// Such as `gauge` or `counter`.
    pub data_type: String,
    /// Days for which its points are wanted, or 0. Only a note: nothing acts on it.
    pub retention: i32,
    /// The largest value to expect.
    #[serde(with = "bound")]
    pub max: Option<f64>,
    /// The smallest value to expect.
    #[serde(with = "bound")]
    pub min: Option<f64>,
}

/// A series with its metadata and that of its names, as the HTTP API shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SeriesMeta {
    /// The series.
    #[serde(skip)]
    pub key: SeriesKey,
    /// Its TSUID in hex.
    pub tsuid: String,
    /// Its metric.
    pub metric: UidMeta,
    /// Each tag's key and then its value.
    pub tags: Vec<UidMeta>,
    /// What is stored.
    #[serde(flatten, serialize_with = "without_nulls")]
    pub record: SeriesRecord,
    /// When a write was last recorded, in seconds since 1970, or 0.
    pub last_received: i64,
    /// How many points were counted.
    pub total_datapoints: i64,
}

impl SeriesMeta {
    /// Each tag's key and value.
    pub fn tag_pairs(&self) -> impl Iterator<Item = (&UidMeta, &UidMeta)> {
        self.tags.chunks_exact(2).map(|pair| (&pair[0], &pair[1]))
    }
}

/// OpenTSDB stores a null `custom`, but leaves it out of a reply.
fn without_nulls<S: Serializer>(record: &SeriesRecord, serializer: S) -> Result<S::Ok, S::Error> {
    let json = serde_json::json!(record);
    serializer.collect_map(json.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()))
}

/// A [`SeriesRecord`] as its cell holds it. The row already tells the TSUID.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(skip_deserializing)]
    tsuid: String,
    #[serde(flatten)]
    record: SeriesRecord,
}

/// A bound that is not set is the text `NaN`.
mod bound {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};
    use serde_json::Value;

    pub(super) fn serialize<S: Serializer>(bound: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
        match bound {
            Some(number) if number.is_finite() => serializer.serialize_f64(*number),
            _ => serializer.serialize_str("NaN"),
        }
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        let number = number.ok_or_else(|| D::Error::custom(format!("{value} is not a number")))?;
        Ok(number.is_finite().then_some(number))
    }
}

pub(crate) fn put_series_record(row: &[u8], record: SeriesRecord) -> Mutation {
    record::set(row, RECORD, java::to_json(&Stored { tsuid: hex::encode_upper(row), record }))
}

pub(crate) fn put_counter(row: &[u8], count: i64) -> Mutation {
    record::set(row, COUNTER, count.to_be_bytes().to_vec())
}

impl Catalog {
    /// The metadata of those of these series that have a record, and all their names.
    pub async fn series_metas(&self, series: &[SeriesKey]) -> Result<Vec<SeriesMeta>> {
        self.describe(&self.series_rows(series).await?.concat()).await
    }

    /// The metadata of the series that match a pattern and have a record.
    pub async fn find_series_metas(&self, pattern: &SeriesPattern) -> Result<Vec<SeriesMeta>> {
        let resolved = self.resolve(pattern).await?;
        let (mut matches, widths) = (resolved.matcher(), self.store.uid_widths());
        let mut found = Vec::new();
        let mut pages = self.series_pages(&resolved);
        while let Some(mut cells) = pages.next().await? {
            cells
                .retain(|cell| SeriesKey::from_tsuid_bytes(&cell.row, widths).is_some_and(|key| matches(key.as_ref())));
            found.extend(self.describe(&cells).await?);
            if found.len() > MAX_RECORDS {
                return Err(Error::Limit(format!("More than {MAX_RECORDS} series match; name more of their tags")));
            }
        }
        Ok(found)
    }

    /// Changes a series' record, or with `create` makes it. Gives `None` if there is none, or if one of the series'
    /// UIDs has no name. `change` may be called more than once.
    pub async fn edit_series_meta(
        &self,
        series: &SeriesKey,
        create: bool,
        change: impl Fn(SeriesRecord) -> Result<SeriesRecord>,
    ) -> Result<Option<SeriesMeta>> {
        let names = self.names(&[series.as_ref()].into_iter().collect()).await?;
        if names.of(series.as_ref(), &mut Vec::new()).is_none() {
            return Ok(None);
        }
        let (table, row) = (self.store.table(TableId::SeriesMeta), self.series_row(series));
        let existed = record::find(&record::get_row(&*table, &row).await?, RECORD).is_some();
        let change = |old: Option<Stored>| {
            let fresh = || create.then(|| SeriesRecord { created: now_secs(), ..SeriesRecord::default() });
            let old = old.map(|old| old.record).or_else(fresh);
            old.map(|old| Ok(Stored { tsuid: hex::encode_upper(&row), record: change(old)? })).transpose()
        };
        if record::edit(&*table, &row, RECORD, change).await?.is_some() && !existed {
            // Java daemons find series by their counters.
            table.compare_and_set(&row, COUNTER, None, &0_i64.to_be_bytes()).await?;
            self.process_new_records(std::slice::from_ref(series)).await?;
        }
        Ok(self.series_metas(std::slice::from_ref(series)).await?.pop())
    }

    /// Removes a series' record, if it has one. Its counter stays.
    pub async fn delete_series_meta(&self, series: &SeriesKey) -> Result<()> {
        self.store.table(TableId::SeriesMeta).apply(&[record::remove(&self.series_row(series), RECORD)]).await
    }

    /// The series in the table that match, each with the time of its last recorded write.
    pub(crate) async fn recorded_series(&self, pattern: &Resolved) -> Result<Vec<(SeriesKey, Option<i64>)>> {
        let mut matches = pattern.matcher();
        let mut found = Vec::new();
        let mut pages = self.series_pages(pattern);
        while let Some(cells) = pages.next().await? {
            found.extend(self.writes_in(&cells).filter(|(key, _)| matches(key.as_ref())));
        }
        Ok(found)
    }

    /// Those of these series that are in the table, each with the time of its last recorded write.
    pub(crate) async fn last_writes(&self, series: &[SeriesKey]) -> Result<Vec<(SeriesKey, Option<i64>)>> {
        Ok(self.writes_in(&self.series_rows(series).await?.concat()).collect())
    }

    fn writes_in(&self, cells: &[Cell]) -> impl Iterator<Item = (SeriesKey, Option<i64>)> {
        let widths = self.store.uid_widths();
        record::rows_of(cells).filter_map(move |row| {
            Some((
                SeriesKey::from_tsuid_bytes(&row[0].row, widths)?,
                record::find(row, COUNTER).map(|cell| cell.written_ms),
            ))
        })
    }

    /// Joins rows of the table with the metadata of their names. Rows with no record or a deleted name are left out.
    pub(crate) async fn describe(&self, cells: &[Cell]) -> Result<Vec<SeriesMeta>> {
        let widths = self.store.uid_widths();
        let read = |row: &[Cell]| {
            let record: SeriesRecord = record::find(row, RECORD).and_then(record::decode)?;
            let counter = record::find(row, COUNTER)
                .and_then(|cell| Some((cell.written_ms / 1000, i64::from_be_bytes(cell.value[..].try_into().ok()?))));
            Some((SeriesKey::from_tsuid_bytes(&row[0].row, widths)?, record, counter.unwrap_or_default()))
        };
        let rows: Vec<_> = record::rows_of(cells).filter_map(read).collect();
        let keys: SeriesKeys = rows.iter().map(|(key, ..)| key.as_ref()).collect();
        let names = self.names(&keys).await?;
        let mut metas = HashMap::default();
        for kind in UidKind::ALL {
            let names = names.all(kind);
            let found = self.uid_metas(kind, &names).await?;
            metas.extend(names.iter().map(|&(_, uid)| (kind, uid)).zip(found));
        }
        let join = |(key, record, (last_received, total_datapoints)): (SeriesKey, _, _)| {
            let mut tags = parts(key.as_ref()).map(|part| metas.get(&part).cloned()).collect::<Option<Vec<_>>>()?;
            let (metric, tsuid) = (tags.remove(0), key.as_ref().tsuid(widths));
            Some(SeriesMeta { key, tsuid, metric, tags, record, last_received, total_datapoints })
        };
        Ok(rows.into_iter().filter_map(join).collect())
    }

    pub(crate) fn series_row(&self, series: &SeriesKey) -> Vec<u8> {
        series.as_ref().tsuid_bytes(self.store.uid_widths())
    }

    pub(crate) async fn series_rows(&self, series: &[SeriesKey]) -> Result<Vec<Vec<Cell>>> {
        let rows: Vec<_> = series.iter().map(|key| self.series_row(key)).collect();
        record::get_rows(&*self.store.table(TableId::SeriesMeta), &rows).await
    }

    fn series_pages(&self, pattern: &Resolved) -> Pages {
        let prefix = pattern.metric.map(|metric| self.series_row(&SeriesKey::new(metric, Vec::new())));
        Pages::new(self.store.table(TableId::SeriesMeta), &prefix.unwrap_or_default())
    }
}
