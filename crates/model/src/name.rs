use std::fmt;
use std::sync::Arc;

/// A metric name, tag key or tag value, cheap to clone.
pub type Name = Arc<str>;

/// The number that stands for a name. Each [`UidKind`] counts on its own, from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uid(pub u64);

impl Uid {
    /// Reads up to eight big-endian bytes.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(0, |id, &byte| id << 8 | u64::from(byte)))
    }

    /// Appends the low `width` bytes, big-endian.
    pub fn write(self, width: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0.to_be_bytes()[8 - width..]);
    }

    /// Upper-case hex of `width` bytes, as the HTTP API shows a UID.
    pub fn to_hex(self, width: usize) -> String {
        format!("{:0digits$X}", self.0, digits = 2 * width)
    }
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum UidKind {
    /// A metric name.
    Metric,
    /// A tag's key.
    TagKey,
    /// A tag's value.
    TagValue,
}

impl UidKind {
    /// Every kind, in the order of `kind as usize`.
    pub const ALL: [Self; 3] = [Self::Metric, Self::TagKey, Self::TagValue];

    /// OpenTSDB's word for the kind, in its messages and its UID table.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Metric => "metrics",
            Self::TagKey => "tagk",
            Self::TagValue => "tagv",
        }
    }

    /// Reads OpenTSDB's word for a kind, in any case. Its API uses both `metrics` and `metric`.
    pub fn parse(word: &str) -> Option<Self> {
        let singular = word.eq_ignore_ascii_case("metric").then_some(Self::Metric);
        singular.or_else(|| Self::ALL.into_iter().find(|kind| word.eq_ignore_ascii_case(kind.as_str())))
    }
}

impl fmt::Display for UidKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// How many bytes, from 1 to 8, each kind of UID takes in a TSUID or a row key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UidWidths {
    /// Bytes of a metric's UID.
    pub metric: usize,
    /// Bytes of a tag key's UID.
    pub tag_key: usize,
    /// Bytes of a tag value's UID.
    pub tag_value: usize,
}

impl Default for UidWidths {
    fn default() -> Self {
        Self { metric: 3, tag_key: 3, tag_value: 3 }
    }
}

impl UidWidths {
    /// The width of one kind.
    pub fn of(self, kind: UidKind) -> usize {
        match kind {
            UidKind::Metric => self.metric,
            UidKind::TagKey => self.tag_key,
            UidKind::TagValue => self.tag_value,
        }
    }

    /// The highest UID of a kind that fits its width.
    pub fn max_uid(self, kind: UidKind) -> Uid {
        Uid(u64::MAX >> (64 - 8 * self.of(kind)))
    }
}
