//! Checksums that do not depend on the order in which a store gives its data.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use tidemark_model::{
    Batch, Columns, Histogram, Kind, Resolution, Result, ScanRequest, Selector, SeriesRef, Sink, Store, Timestamp, Uid,
    UidWidths, Value, Window,
};
use tidemark_schema::histogram;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub const DAY_MS: i64 = 86_400_000;

/// How many items there are, and the sum of their hashes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub count: u64,
    sum: u64,
}

impl Digest {
    /// The digest of one item.
    pub fn of(fields: &[&[u8]]) -> Self {
        Self { count: 1, sum: fields.iter().fold(0, |seed, field| xxh3_64_with_seed(field, seed)) }
    }
}

impl AddAssign for Digest {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.sum = self.sum.wrapping_add(other.sum);
    }
}

/// One kind of one metric's data.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    pub metric: Uid,
    pub kind: Kind,
}

impl Family {
    pub fn selector(self) -> Selector {
        Selector::metric(self.metric, self.kind)
    }

    pub fn request(self, window: Window) -> ScanRequest {
        ScanRequest { selector: self.selector(), window, resolution: Resolution::Exact, annotations: false }
    }

    /// Reads every point in the window.
    pub async fn digest(self, store: &dyn Store, window: Window) -> Result<Days> {
        let mut days = Days::default();
        let mut scan = store.scan(self.request(window)).await?;
        while let Some(batch) = scan.next().await? {
            batch.read(0..batch.series().len(), &mut days.sink(&*batch))?;
        }
        Ok(days)
    }
}

/// The digest of each day that has data, by its number since 1970.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Days(pub BTreeMap<i64, Digest>);

impl Days {
    pub fn get(&self, day: i64) -> Digest {
        self.0.get(&day).copied().unwrap_or_default()
    }

    /// Adds what is read from a batch.
    pub fn sink<'a>(&'a mut self, batch: &'a dyn Batch) -> impl Sink + 'a {
        Digester { days: self, batch }
    }
}

struct Digester<'a> {
    days: &'a mut Days,
    batch: &'a dyn Batch,
}

fn series_hash(series: SeriesRef<'_>) -> u64 {
    Digest::of(&[&series.tsuid_bytes(UidWidths { metric: 8, tag_key: 8, tag_value: 8 })]).sum
}

fn time_bits(time: Timestamp) -> u64 {
    (time.ms() as u64) << 1 | u64::from(time.in_millis())
}

impl Sink for Digester<'_> {
    fn points(&mut self, position: usize, mut columns: Columns<'_>) -> Result<()> {
        let seed = series_hash(self.batch.series().get(position));
        while let Some(day) = columns.times.first().map(|ms| ms / DAY_MS) {
            let today = columns.within(Window::new(day * DAY_MS, (day + 1) * DAY_MS));
            let digest = self.days.0.entry(day).or_default();
            for point in today.points() {
                let (is_float, bits) = match point.value {
                    Value::Integer(integer) => (0, integer as u64),
                    Value::Float(float) => (1, float.to_bits()),
                };
                let fields = u128::from(time_bits(point.time) << 1 | is_float) << 64 | u128::from(bits);
                *digest += Digest { count: 1, sum: xxh3_64_with_seed(&fields.to_le_bytes(), seed) };
            }
            columns = columns.slice(today.times.len()..columns.times.len());
        }
        Ok(())
    }

    fn histogram(&mut self, position: usize, time: Timestamp, content: &Histogram) -> Result<()> {
        let series = series_hash(self.batch.series().get(position)).to_le_bytes();
        *self.days.0.entry(time.ms() / DAY_MS).or_default() +=
            Digest::of(&[&series, &time_bits(time).to_le_bytes(), &histogram::encode(content)]);
        Ok(())
    }
}
