use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// A length of time as OpenTSDB writes it: a positive count and a unit, such as `15m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Period {
    /// How many units, at least one.
    pub count: i64,
    /// The unit.
    pub unit: TimeUnit,
}

/// The unit of a [`Period`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TimeUnit {
    /// `ms`
    Millisecond,
    /// `s`
    Second,
    /// `m`
    Minute,
    /// `h`
    Hour,
    /// `d`
    Day,
    /// `w`
    Week,
    /// `n`, reckoned as 30 days where no calendar applies.
    Month,
    /// `y`, reckoned as 365 days where no calendar applies.
    Year,
}

impl TimeUnit {
    const ALL: [(Self, &str, i64); 8] = [
        (Self::Millisecond, "ms", 1),
        (Self::Second, "s", 1000),
        (Self::Minute, "m", 60_000),
        (Self::Hour, "h", 3_600_000),
        (Self::Day, "d", 86_400_000),
        (Self::Week, "w", 7 * 86_400_000),
        (Self::Month, "n", 30 * 86_400_000),
        (Self::Year, "y", 365 * 86_400_000),
    ];

    /// Its nominal length.
    pub const fn ms(self) -> i64 {
        Self::ALL[self as usize].2
    }
}

impl Period {
    /// Longer periods are refused, so that adding a few of them to a time cannot overflow.
    const MAX_MS: i64 = 9000 * TimeUnit::Year.ms();

    /// Its nominal length.
    pub fn ms(self) -> i64 {
        self.count * self.unit.ms()
    }
}

impl FromStr for Period {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |reason: &str| Error::Invalid(format!("Invalid duration '{text}': {reason}"));
        let (digits, suffix) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let unit = TimeUnit::ALL.iter().find(|(_, name, _)| suffix.eq_ignore_ascii_case(name));
        let Some(&(unit, ..)) = unit.filter(|_| !digits.is_empty()) else {
            return Err(invalid("expected a whole number and one of the units ms, s, m, h, d, w, n (months) or y"));
        };
        match digits.parse() {
            Ok(0) => Err(invalid("it must be longer than zero")),
            Ok(count) if count <= Self::MAX_MS / unit.ms() => Ok(Self { count, unit }),
            _ => Err(invalid("it must be at most 9000 years")),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.count, TimeUnit::ALL[self.unit as usize].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_with_a_known_unit_is_a_period() {
        let ms = |text: &str| text.parse().ok().map(Period::ms);
        assert_eq!([ms("250ms"), ms("5M"), ms("1n")], [Some(250), Some(300_000), Some(2_592_000_000)]);
        for text in ["5min", "2hours", "0s", "-1h", "1.5h", "h", "12", "", "99999999999999999999y"] {
            assert_eq!(ms(text), None, "{text}");
        }
    }
}
