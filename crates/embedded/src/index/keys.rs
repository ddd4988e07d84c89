//! The keys of the index. They sort as their fields do, from left to right.

use std::ops::Deref;

use tidemark_model::{Kind, Tag, Uid, UidKind};

use crate::ids::Family;
use crate::wire::{Decoded, Malformed, Put, Reader};

/// A key's first byte.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Space {
    Annotation = b'a',
    /// The highest UID of each kind, and the highest family.
    Counter = b'c',
    Family = b'f',
    Histogram = b'h',
    /// From ordinals to tags.
    KeyBlock = b'k',
    /// From UID to name.
    Name = b'n',
    /// How many ordinals a family has given out.
    OrdinalCount = b'o',
    Posting = b'p',
    /// From tags to ordinal.
    Series = b's',
    Table = b't',
    /// From name to UID.
    Uid = b'u',
    Widths = b'w',
    /// How far a family has been aged into summaries.
    Aged = b'z',
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key(Vec<u8>);

impl Key {
    pub fn new(space: Space) -> Self {
        let mut key = Vec::with_capacity(48);
        key.push(space as u8);
        Self(key)
    }

    pub fn of_family(space: Space, family: Family) -> Self {
        Self::new(space).number(family.0)
    }

    pub fn of_kind(space: Space, kind: UidKind) -> Self {
        Self::new(space).number(kind as u8)
    }

    pub fn family_counter() -> Self {
        Self::new(Space::Counter).number(UidKind::ALL.len() as u8)
    }

    pub fn family(metric: Uid, kind: Kind) -> Self {
        let key = Self::new(Space::Family).number(metric.0);
        match kind {
            Kind::Number => key.number(0u8),
            Kind::PreAggregate => key.number(1u8),
            Kind::Histogram => key.number(2u8),
            Kind::Rollup { interval_secs, aggregator, pre_aggregated } => {
                key.number(3 + u8::from(pre_aggregated)).number(interval_secs).number(aggregator)
            }
        }
    }

    #[must_use]
    #[inline]
    pub fn number(mut self, number: impl Into<u64>) -> Self {
        self.0.put_ordered(number.into());
        self
    }

    /// A time, with any before 1970 taken as 1970.
    #[must_use]
    pub fn time(self, ms: i64) -> Self {
        self.number(ms.max(0) as u64)
    }

    /// Only for the last field, since nothing marks its end.
    #[must_use]
    pub fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    /// Only for the last field.
    #[must_use]
    pub fn tags(mut self, tags: &[Tag]) -> Self {
        tags.iter().flat_map(|tag| [tag.key, tag.value]).for_each(|uid| self.0.put_ordered(uid.0));
        self
    }
}

impl Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// Reads what [`Key::family`] wrote after the metric.
pub fn decode_kind(reader: &mut Reader<'_>) -> Decoded<Kind> {
    match reader.ordered()? {
        0 => Ok(Kind::Number),
        1 => Ok(Kind::PreAggregate),
        2 => Ok(Kind::Histogram),
        code @ (3 | 4) => Ok(Kind::Rollup {
            interval_secs: reader.ordered()? as u32,
            aggregator: reader.ordered()? as u8,
            pre_aggregated: code == 4,
        }),
        _ => Err(Malformed("a family is of an unknown kind")),
    }
}

/// Reads what [`Key::tags`] wrote.
pub fn decode_tags(bytes: &[u8]) -> Decoded<Vec<Tag>> {
    let (mut reader, mut tags) = (Reader(bytes), Vec::new());
    while !reader.is_empty() {
        tags.push(Tag { key: Uid(reader.ordered()?), value: Uid(reader.ordered()?) });
    }
    Ok(tags)
}
