//! The types that settings have, and how each is written.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use ipnet::IpNet;
use jiff::tz::TimeZone;

pub(super) trait SettingValue: Sized {
    /// Reads trimmed text, or says what was expected.
    fn parse(text: &str) -> Result<Self, String>;

    fn text(&self) -> String;

    /// The value as a number, for checking a range.
    fn magnitude(&self) -> Option<u64> {
        None
    }
}

macro_rules! whole_numbers {
    ($($type:ty),*) => {$(
        impl SettingValue for $type {
            fn parse(text: &str) -> Result<Self, String> {
                text.parse().map_err(|_| format!("a whole number from 0 to {}", Self::MAX))
            }

            fn text(&self) -> String {
                self.to_string()
            }

            fn magnitude(&self) -> Option<u64> {
                u64::try_from(*self).ok()
            }
        }
    )*};
}
whole_numbers!(u16, u32, u64, usize);

/// Reads a type from a list of words, in any case. The first word for a value is the one shown.
macro_rules! words {
    ($type:ty, $expected:literal, $($word:literal => $value:expr),*) => {
        impl SettingValue for $type {
            fn parse(text: &str) -> Result<Self, String> {
                let found = [$(($word, $value)),*].into_iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
                found.map(|(_, value)| value).ok_or_else(|| $expected.to_owned())
            }

            fn text(&self) -> String {
                let found = [$(($word, $value)),*].into_iter().find(|(_, value)| value == self);
                found.map_or("", |(word, _)| word).to_owned()
            }
        }
    };
}
words!(bool, "true or false", "true" => true, "yes" => true, "1" => true, "false" => false, "no" => false, "0" => false);
words!(Backend, "embedded or hbase", "embedded" => Backend::Embedded, "hbase" => Backend::HBase);
words!(Mode, "rw, ro or wo", "rw" => Mode::ReadWrite, "ro" => Mode::ReadOnly, "wo" => Mode::WriteOnly);
words!(LogFormat, "text or json", "text" => LogFormat::Text, "json" => LogFormat::Json);
words!(
    tracing::Level, "error, warn, info, debug or trace",
    "error" => Self::ERROR, "warn" => Self::WARN, "info" => Self::INFO, "debug" => Self::DEBUG, "trace" => Self::TRACE
);

/// Where data is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// In a directory of this machine.
    Embedded,
    /// In OpenTSDB's tables.
    HBase,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Embedded => "the embedded store",
            Self::HBase => "HBase",
        })
    }
}

/// What a daemon serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Everything.
    ReadWrite,
    /// No writes.
    ReadOnly,
    /// No queries.
    WriteOnly,
}

/// How log lines are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    /// For people.
    Text,
    /// One JSON object a line.
    Json,
}

/// A number of bytes, written as `65536`, `64k`, `64KB` or `64KiB`. Every unit is a power of 1,024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub usize);

impl ByteSize {
    const UNITS: [(&str, u32); 5] = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10), ("B", 0)];
}

impl fmt::Display for ByteSize {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = |&(_, bits): &(_, u32)| self.0 != 0 && self.0.trailing_zeros() >= bits;
        let (unit, bits) = Self::UNITS.into_iter().find(whole).unwrap_or(("B", 0));
        write!(formatter, "{}{unit}", self.0 >> bits)
    }
}

impl SettingValue for ByteSize {
    fn parse(text: &str) -> Result<Self, String> {
        let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let unit = unit.trim().to_ascii_uppercase();
        let bits = match unit.trim_end_matches('B').trim_end_matches('I') {
            "" => Some(0),
            letter => Self::UNITS.into_iter().find(|(name, _)| &name[..1] == letter).map(|(_, bits)| bits),
        };
        let size = digits.parse::<usize>().ok().zip(bits).and_then(|(number, bits)| number.checked_mul(1 << bits));
        size.map(Self).ok_or_else(|| "a size such as 65536, 512KiB or 2GiB".to_owned())
    }

    fn text(&self) -> String {
        self.to_string()
    }

    fn magnitude(&self) -> Option<u64> {
        self.0.magnitude()
    }
}

impl SettingValue for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }

    fn text(&self) -> String {
        self.clone()
    }
}

impl SettingValue for PathBuf {
    /// What a shell would strip or expand is refused, since it would name a new, empty data directory.
    fn parse(text: &str) -> Result<Self, String> {
        let is_for_a_shell = text.starts_with(['"', '\'', '~']) || text.contains(" #") || text.contains("\t#");
        if is_for_a_shell { Err("a path with no quotes, no ~ and no comment after it".into()) } else { Ok(text.into()) }
    }

    fn text(&self) -> String {
        self.display().to_string()
    }
}

impl SettingValue for IpNet {
    fn parse(text: &str) -> Result<Self, String> {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(Self::from));
        network.map_err(|_| "an address, or a network such as 10.0.0.0/8".to_owned())
    }

    fn text(&self) -> String {
        self.to_string()
    }
}

impl SettingValue for TimeZone {
    fn parse(text: &str) -> Result<Self, String> {
        Self::get(text).map_err(|_| "a time zone such as UTC or Europe/Paris".to_owned())
    }

    fn text(&self) -> String {
        self.iana_name().unwrap_or_default().to_owned()
    }
}

/// Empty text leaves the setting unset.
impl<T: SettingValue> SettingValue for Option<T> {
    fn parse(text: &str) -> Result<Self, String> {
        (!text.is_empty()).then(|| T::parse(text)).transpose()
    }

    fn text(&self) -> String {
        self.as_ref().map(T::text).unwrap_or_default()
    }

    fn magnitude(&self) -> Option<u64> {
        self.as_ref()?.magnitude()
    }
}

/// Items have commas between them.
impl<T: SettingValue> SettingValue for Vec<T> {
    fn parse(text: &str) -> Result<Self, String> {
        text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(T::parse).collect()
    }

    fn text(&self) -> String {
        self.iter().map(T::text).collect::<Vec<_>>().join(",")
    }
}
