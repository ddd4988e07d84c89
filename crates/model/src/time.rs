/// A point's time: milliseconds since 1970, and whether its writer gave seconds or milliseconds.
///
/// The unit is kept so that an export writes what was put. Two points clash when their milliseconds are equal,
/// whatever their units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The last storable millisecond. An HBase row key holds 32 bits of seconds, which end in 2106.
    pub const MAX_MS: i64 = u32::MAX as i64 * 1000 + 999;

    /// A time given in seconds.
    #[inline]
    pub fn from_seconds(seconds: u32) -> Self {
        Self((u64::from(seconds) * 1000) << 1)
    }

    /// A time given in milliseconds, unless it is before 1970 or after [`Self::MAX_MS`].
    #[inline]
    pub fn from_millis(ms: i64) -> Option<Self> {
        (0..=Self::MAX_MS).contains(&ms).then_some(Self((ms as u64) << 1 | 1))
    }

    /// Reads a written time by OpenTSDB's rule: what fits 32 bits is seconds, anything larger is milliseconds.
    #[inline]
    pub fn from_written(number: i64) -> Option<Self> {
        match u32::try_from(number) {
            Ok(0) => None,
            Ok(seconds) => Some(Self::from_seconds(seconds)),
            Err(_) => Self::from_millis(number),
        }
    }

    /// Joins the two halves of a time that a store has kept, and so has already checked.
    #[inline]
    pub fn from_stored(ms: i64, in_millis: bool) -> Self {
        Self((ms as u64) << 1 | u64::from(in_millis))
    }

    /// Milliseconds since 1970.
    #[inline]
    pub fn ms(self) -> i64 {
        (self.0 >> 1) as i64
    }

    /// Whether the writer gave milliseconds.
    #[inline]
    pub fn in_millis(self) -> bool {
        self.0 & 1 == 1
    }

    /// The number that the writer gave, in its own unit.
    #[inline]
    pub fn as_written(self) -> i64 {
        if self.in_millis() { self.ms() } else { self.ms() / 1000 }
    }
}

/// A stretch of time in milliseconds since 1970, with its start and without its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// The first millisecond inside.
    pub start_ms: i64,
    /// The first millisecond beyond.
    pub end_ms: i64,
}

impl Window {
    /// Every storable time.
    pub const ALL: Self = Self { start_ms: 0, end_ms: Timestamp::MAX_MS + 1 };

    /// From `start_ms` up to, but not including, `end_ms`.
    pub fn new(start_ms: i64, end_ms: i64) -> Self {
        Self { start_ms, end_ms }
    }

    /// Whether the time lies inside.
    #[inline]
    pub fn contains(self, ms: i64) -> bool {
        self.start_ms <= ms && ms < self.end_ms
    }

    /// Whether no time lies inside.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start_ms >= self.end_ms
    }

    /// The times that lie in both.
    #[inline]
    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.start_ms.max(other.start_ms), self.end_ms.min(other.end_ms))
    }

    /// Whether some time lies in both.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        !self.intersect(other).is_empty()
    }

    /// Whether all of `other` lies inside.
    #[inline]
    pub fn covers(self, other: Self) -> bool {
        self.start_ms <= other.start_ms && other.end_ms <= self.end_ms
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn magnitude_decides_the_unit() {
        let read = |number| Timestamp::from_written(number).map(|time| (time.ms(), time.in_millis()));
        assert_eq!(read(4_294_967_295), Some((4_294_967_295_000, false)));
        assert_eq!(read(4_294_967_296), Some((4_294_967_296, true)));
        assert_eq!([read(0), read(-5), read(Timestamp::MAX_MS + 1)], [None; 3]);
    }
}
