use std::fmt;
use std::str::FromStr;

use tidemark_model::{Error, Period, Result};

use crate::{Aggregator, invalid};

/// Turns the points of each bucket of time into one. Parses from text such as `5m-avg` or `1dc-sum-zero`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Downsample {
    /// The buckets.
    pub interval: Interval,
    /// What each bucket's points become.
    pub function: Aggregator,
    /// What an empty bucket becomes.
    pub fill: Fill,
}

/// How time is cut into buckets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interval {
    /// One bucket, from the query's start up to its end.
    All,
    /// Equal buckets, counted from 1970.
    Fixed(Period),
    /// Buckets that follow the calendar of the query's zone.
    Calendar(Period),
}

/// What an empty bucket becomes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fill {
    /// Nothing: the aggregator bridges the gap.
    #[default]
    None,
    /// NaN, which most aggregators pass over.
    NaN,
    /// As `NaN`, but written as `null`.
    Null,
    /// A number. The text of a downsampler can only ask for zero.
    Value(f64),
}

impl Fill {
    /// The value of an empty bucket, if it has one.
    pub(crate) fn value(self) -> Option<f64> {
        match self {
            Self::None => None,
            Self::NaN | Self::Null => Some(f64::NAN),
            Self::Value(value) => Some(value),
        }
    }
}

impl FromStr for Fill {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "nan" => Ok(Self::NaN),
            "null" => Ok(Self::Null),
            "zero" => Ok(Self::Value(0.0)),
            _ => Err(invalid(format!("No such fill policy: '{name}': must be one of none, zero, nan, null"))),
        }
    }
}

impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim_start_matches(|character: char| character.is_ascii_digit()) == "all" {
            return Ok(Self::All);
        }
        match text.strip_suffix('c') {
            Some(period) => period.parse().map(Self::Calendar),
            None => text.parse().map(Self::Fixed),
        }
    }
}

impl FromStr for Downsample {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // Grafana leaves a trailing dash when no fill policy is set.
        let parts: Vec<&str> = text.trim_end_matches('-').splitn(4, '-').collect();
        let (interval, function, fill) = match parts[..] {
            [interval, function] => (interval, function, Fill::None),
            [interval, function, fill] => (interval, function, fill.parse()?),
            _ => {
                return Err(invalid(format!(
                    "Invalid downsampling specifier '{text}': expected an interval, a function and perhaps a fill \
                     policy, such as 5m-avg or 5m-avg-zero"
                )));
            }
        };
        let known = function.parse().ok().filter(|&function| function != Aggregator::NONE);
        let function = known.ok_or_else(|| invalid(format!("No such downsampling function: {function}")))?;
        Ok(Self { interval: interval.parse()?, function, fill })
    }
}

impl fmt::Display for Downsample {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.interval {
            Interval::All => formatter.write_str("0all"),
            Interval::Fixed(period) => write!(formatter, "{period}"),
            Interval::Calendar(period) => write!(formatter, "{period}c"),
        }?;
        let fill = match self.fill {
            Fill::None => "",
            Fill::NaN => "-nan",
            Fill::Null => "-null",
            Fill::Value(0.0) => "-zero",
            Fill::Value(_) => "-scalar",
        };
        write!(formatter, "-{}{fill}", self.function)
    }
}
