//! `[salt] metric base_time (tag_key tag_value)*`

use tidemark_model::{SeriesKey, SeriesRef, Tag, Uid, UidWidths};

use crate::Malformed;

/// Time covered by one row. Existing tables depend on this value.
pub const ROW_SPAN_SECS: u32 = 3600;
/// [`ROW_SPAN_SECS`] in milliseconds.
pub const ROW_SPAN_MS: i64 = ROW_SPAN_SECS as i64 * 1000;
// A qualifier has 12 bits for an offset in seconds, and the four highest must not all be set.
const _: () = assert!(ROW_SPAN_SECS <= 0xF00);

const TIME_BYTES: usize = size_of::<u32>();

/// The base time of the row that a storable time is written to.
#[inline]
pub fn row_base_secs(ms: i64) -> u32 {
    (ms / ROW_SPAN_MS) as u32 * ROW_SPAN_SECS
}

/// A prefix of row keys that spreads the series of one metric over several regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Salt {
    /// Its bytes, from 1 to 8.
    pub width: usize,
    /// How many values it takes: at least one, and no more than fit its width.
    pub buckets: u32,
}

/// The settings that shape row keys. No table records them, so all of its users must agree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// How wide UIDs are.
    pub widths: UidWidths,
    /// How keys are salted, if they are.
    pub salt: Option<Salt>,
}

/// A row key in its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowKey<'a> {
    /// The value of its salt, or 0.
    pub bucket: u64,
    /// The UID of its metric, which is 0 in a row of global annotations.
    pub metric: Uid,
    /// The time that the row's offsets count from. It is a whole hour, but for the 10-minute rows of 2010.
    pub base_secs: u32,
    /// Its tags, still encoded.
    pub tag_bytes: &'a [u8],
    widths: UidWidths,
}

impl Layout {
    /// The bytes of salt in a key.
    pub fn salt_width(&self) -> usize {
        self.salt.map_or(0, |salt| salt.width)
    }

    /// How many key ranges a metric is spread over.
    pub fn buckets(&self) -> u32 {
        self.salt.map_or(1, |salt| salt.buckets)
    }

    /// Where a key's tags begin.
    pub fn tags_offset(&self) -> usize {
        self.salt_width() + self.widths.metric + TIME_BYTES
    }

    /// The bytes of one tag in a key.
    pub fn tag_width(&self) -> usize {
        self.widths.tag_key + self.widths.tag_value
    }

    /// The bucket of a series: Java's hash of its TSUID, taken as signed bytes, with the remainder's sign dropped.
    pub fn bucket_of(&self, series: SeriesRef<'_>) -> u32 {
        self.salt.map_or(0, |salt| {
            let step = |hash: i32, &byte: &u8| hash.wrapping_mul(31).wrapping_add(i32::from(byte as i8));
            series.tsuid_bytes(self.widths).iter().fold(1, step).unsigned_abs() % salt.buckets
        })
    }

    /// What every key in a bucket begins with.
    pub fn bucket_prefix(&self, bucket: u32) -> Vec<u8> {
        let mut key = Vec::with_capacity(self.tags_offset() + 5 * self.tag_width());
        Uid(bucket.into()).write(self.salt_width(), &mut key);
        key
    }

    /// What the keys of one metric and base time in a bucket begin with.
    pub fn row_prefix(&self, bucket: u32, metric: Uid, base_secs: u32) -> Vec<u8> {
        let mut key = self.bucket_prefix(bucket);
        metric.write(self.widths.metric, &mut key);
        key.extend_from_slice(&base_secs.to_be_bytes());
        key
    }

    /// The key of one row of a series.
    pub fn row_key(&self, series: SeriesRef<'_>, base_secs: u32) -> Vec<u8> {
        let mut key = self.row_prefix(self.bucket_of(series), series.metric, base_secs);
        self.write_tags(series.tags, &mut key);
        key
    }

    /// The key of a row of global annotations.
    pub fn global_row_key(&self, base_secs: u32) -> Vec<u8> {
        self.row_prefix(0, Uid(0), base_secs)
    }

    /// Appends tags as a key holds them.
    pub fn write_tags(&self, tags: &[Tag], out: &mut Vec<u8>) {
        for tag in tags {
            tag.key.write(self.widths.tag_key, out);
            tag.value.write(self.widths.tag_value, out);
        }
    }

    /// Turns the key of one row into that of another row of its series. Time plays no part in the salt.
    #[inline]
    pub fn set_base(&self, key: &mut [u8], base_secs: u32) {
        let end = self.tags_offset();
        key[end - TIME_BYTES..end].copy_from_slice(&base_secs.to_be_bytes());
    }

    /// Takes a key apart.
    #[inline]
    pub fn parse<'a>(&self, key: &'a [u8]) -> Result<RowKey<'a>, Malformed> {
        let (prefix, tag_bytes) = key
            .split_at_checked(self.tags_offset())
            .filter(|(_, tag_bytes)| tag_bytes.len() % self.tag_width() == 0)
            .ok_or(Malformed("the length of the row key fits no number of tags"))?;
        let (salt, rest) = prefix.split_at(self.salt_width());
        let (metric, base) = rest.split_at(self.widths.metric);
        Ok(RowKey {
            bucket: Uid::from_bytes(salt).0,
            metric: Uid::from_bytes(metric),
            base_secs: Uid::from_bytes(base).0 as u32,
            tag_bytes,
            widths: self.widths,
        })
    }
}

impl RowKey<'_> {
    /// Its tags, in the order of the key.
    #[inline]
    pub fn tags(&self) -> impl ExactSizeIterator<Item = Tag> {
        self.tag_bytes.chunks_exact(self.widths.tag_key + self.widths.tag_value).map(|pair| {
            let (key, value) = pair.split_at(self.widths.tag_key);
            Tag { key: Uid::from_bytes(key), value: Uid::from_bytes(value) }
        })
    }

    /// The series that the row belongs to.
    pub fn series(&self) -> SeriesKey {
        SeriesKey::new(self.metric, self.tags().collect())
    }

    /// Whether this is a row of global annotations, which belongs to no series.
    pub fn is_global(&self) -> bool {
        self.metric == Uid(0) && self.tag_bytes.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use tidemark_model::{Point, Timestamp, Value};

    use super::*;
    use crate::{Cell, Duplicates, FloatWidth, StoredPoint, merge};

    fn unsigned(bytes: &[i8]) -> Vec<u8> {
        bytes.iter().map(|&byte| byte as u8).collect()
    }

    #[test]
    fn the_point_of_opentsdbs_schema_page_gets_its_key_and_offset() {
        let uid = |bytes: [i8; 3]| Uid::from_bytes(&unsigned(&bytes));
        let request_type = Tag { key: uid([0, 0, 1]), value: uid([0, 1, 11]) };
        let host = Tag { key: uid([0, 0, 2]), value: uid([0, -7, 42]) };
        let series = SeriesKey::new(uid([0, 0, -69]), vec![host, request_type]);
        let point = Point { time: Timestamp::from_seconds(1_292_148_123), value: Value::Integer(42) };

        let base_secs = row_base_secs(point.time.ms());
        let key = Layout::default().row_key(series.as_ref(), base_secs);
        assert_eq!(key, unsigned(&[0, 0, -69, 77, 4, -99, 32, 0, 0, 1, 0, 1, 11, 0, 0, 2, 0, -7, 42]));
        assert_eq!(StoredPoint::new(point, base_secs, FloatWidth::Shortest).offset_ms(), 123_000);
        assert_eq!(Layout::default().parse(&key).unwrap().series(), series);
    }

    #[test]
    fn a_ten_minute_row_with_an_eight_byte_integer_is_read() {
        let key = unsigned(&[0, 0, -69, 76, -41, -94, 72, 0, 0, 1, 0, 0, -15]);
        let base_secs = Layout::default().parse(&key).unwrap().base_secs;
        assert_eq!(base_secs, 1_289_200_200);

        let cell = Cell { qualifier: &unsigned(&[3, -89]), value: &[0, 0, 0, 0, 0, 0, 108, 61], written_ms: 0 };
        let mut points = Vec::new();
        merge([cell].into_iter(), Duplicates::LastWritten, &mut points).unwrap();
        let expected = Point { time: Timestamp::from_seconds(1_289_200_258), value: Value::Integer(27_709) };
        assert_eq!(points.iter().map(|point| point.at(base_secs)).collect::<Vec<_>>(), [expected]);
    }

    #[test]
    fn salt_hashes_signed_bytes_and_ignores_time() {
        let layout = Layout { salt: Some(Salt { width: 2, buckets: 20 }), ..Layout::default() };
        let key = |tsuid, base| layout.row_key(SeriesKey::from_tsuid(tsuid, layout.widths).unwrap().as_ref(), base);
        assert_eq!(key("000001000001000001", 0)[..2], [0, 8]);
        let mut moved = key("0000010000010000C8", 0);
        layout.set_base(&mut moved, 7200);
        assert_eq!(moved, key("0000010000010000C8", 7200));
        assert_eq!(layout.parse(&moved).map(|key| (key.bucket, key.base_secs)), Ok((11, 7200)));
    }

    #[test]
    fn a_key_of_the_wrong_length_is_refused() {
        let layout = Layout::default();
        assert!(layout.parse(&[1; 6]).is_err() && layout.parse(&[1; 14]).is_err());
        assert!(layout.parse(&layout.global_row_key(3600)).unwrap().is_global());
    }
}
