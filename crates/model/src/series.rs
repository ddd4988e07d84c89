use crate::{Error, Result, Uid, UidWidths};

/// A tag, as UIDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag {
    /// The UID of its key.
    pub key: Uid,
    /// The UID of its value.
    pub value: Uid,
}

/// Which of a series' data is meant. One key may hold data of several kinds, each on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Ordinary points.
    Number,
    /// Ordinary points that a writer has aggregated across series.
    PreAggregate,
    /// [`Histogram`](crate::Histogram)s.
    Histogram,
    /// Points that a writer has aggregated over time.
    Rollup {
        /// The stretch of time that each point stands for.
        interval_secs: u32,
        /// The function's id in `tsd.rollups.config`.
        aggregator: u8,
        /// Whether the points are also aggregated across series.
        pre_aggregated: bool,
    },
}

/// The identity of a series. Keys sort as OpenTSDB's unsalted row keys do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesKey {
    /// The UID of its metric.
    pub metric: Uid,
    /// In ascending order of key, with no key twice.
    pub tags: Vec<Tag>,
}

impl SeriesKey {
    /// Puts the tags in order.
    pub fn new(metric: Uid, mut tags: Vec<Tag>) -> Self {
        tags.sort_unstable();
        Self { metric, tags }
    }

    /// Borrows the key.
    pub fn as_ref(&self) -> SeriesRef<'_> {
        SeriesRef { metric: self.metric, tags: &self.tags }
    }

    /// Reads a TSUID's bytes, unless their length fits no number of tags.
    pub fn from_tsuid_bytes(bytes: &[u8], widths: UidWidths) -> Option<Self> {
        let (metric, pairs) = bytes.split_at_checked(widths.metric)?;
        let pairs = pairs.chunks_exact(widths.tag_key + widths.tag_value);
        let tag = |pair: &[u8]| {
            let (key, value) = pair.split_at(widths.tag_key);
            Tag { key: Uid::from_bytes(key), value: Uid::from_bytes(value) }
        };
        pairs.remainder().is_empty().then(|| Self::new(Uid::from_bytes(metric), pairs.map(tag).collect()))
    }

    /// Reads a TSUID in hex, of either case.
    pub fn from_tsuid(text: &str, widths: UidWidths) -> Result<Self> {
        let key = hex::decode(text).ok().and_then(|bytes| Self::from_tsuid_bytes(&bytes, widths));
        key.ok_or_else(|| {
            let (metric, tag) = (2 * widths.metric, 2 * (widths.tag_key + widths.tag_value));
            Error::Invalid(format!("Invalid TSUID '{text}': expected {metric} hex digits, then {tag} for each tag"))
        })
    }
}

/// A borrowed [`SeriesKey`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesRef<'a> {
    /// The UID of its metric.
    pub metric: Uid,
    /// In ascending order of key, with no key twice.
    pub tags: &'a [Tag],
}

impl SeriesRef<'_> {
    /// Copies the key.
    pub fn to_key(self) -> SeriesKey {
        SeriesKey { metric: self.metric, tags: self.tags.to_vec() }
    }

    /// The value of one tag, if the series has it.
    #[inline]
    pub fn value_of(self, key: Uid) -> Option<Uid> {
        self.tags.iter().find(|tag| tag.key == key).map(|tag| tag.value)
    }

    /// The TSUID's bytes: the metric, then each tag's key and value.
    pub fn tsuid_bytes(self, widths: UidWidths) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(widths.metric + self.tags.len() * (widths.tag_key + widths.tag_value));
        self.metric.write(widths.metric, &mut bytes);
        for tag in self.tags {
            tag.key.write(widths.tag_key, &mut bytes);
            tag.value.write(widths.tag_value, &mut bytes);
        }
        bytes
    }

    /// Appends the TSUID in upper-case hex, without allocating.
    #[inline]
    pub fn write_tsuid(self, widths: UidWidths, out: &mut Vec<u8>) {
        let mut write = |uid: Uid, width: usize| {
            out.extend((0..2 * width).rev().map(|digit| b"0123456789ABCDEF"[(uid.0 >> (4 * digit)) as usize & 15]));
        };
        write(self.metric, widths.metric);
        for tag in self.tags {
            write(tag.key, widths.tag_key);
            write(tag.value, widths.tag_value);
        }
    }

    /// The TSUID in upper-case hex.
    pub fn tsuid(self, widths: UidWidths) -> String {
        hex::encode_upper(self.tsuid_bytes(widths))
    }
}

/// A list of series keys in two allocations, however many there are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SeriesKeys {
    /// Each series' metric, and where its tags end.
    series: Vec<(Uid, usize)>,
    tags: Vec<Tag>,
}

impl SeriesKeys {
    /// Adds a key to the end.
    #[inline]
    pub fn push(&mut self, key: SeriesRef<'_>) {
        self.tags.extend_from_slice(key.tags);
        self.series.push((key.metric, self.tags.len()));
    }

    /// The key at a position below [`Self::len`].
    #[inline]
    pub fn get(&self, position: usize) -> SeriesRef<'_> {
        let start = position.checked_sub(1).map_or(0, |previous| self.series[previous].1);
        let (metric, end) = self.series[position];
        SeriesRef { metric, tags: &self.tags[start..end] }
    }

    /// Every key, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = SeriesRef<'_>> + Clone {
        (0..self.len()).map(|position| self.get(position))
    }

    /// How many keys there are.
    pub fn len(&self) -> usize {
        self.series.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.series.is_empty()
    }

    /// Empties the list and keeps its memory.
    pub fn clear(&mut self) {
        self.series.clear();
        self.tags.clear();
    }
}

impl<'a> FromIterator<SeriesRef<'a>> for SeriesKeys {
    fn from_iter<I: IntoIterator<Item = SeriesRef<'a>>>(keys: I) -> Self {
        let mut list = Self::default();
        keys.into_iter().for_each(|key| list.push(key));
        list
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tsuid_round_trips_and_a_short_one_is_refused() {
        let widths = UidWidths { metric: 3, tag_key: 1, tag_value: 4 };
        let key = SeriesKey::new(Uid(187), vec![Tag { key: Uid(2), value: Uid(0xF92A) }]);
        assert_eq!(key.as_ref().tsuid(widths), "0000BB020000F92A");
        assert_eq!(SeriesKey::from_tsuid("0000bb020000f92a", widths), Ok(key));
        assert!(SeriesKey::from_tsuid("0000BB020000F9", widths).is_err());
    }
}
