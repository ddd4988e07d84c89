use std::fmt;
use std::str::FromStr;

use tidemark_model::{Error, Result};

use crate::invalid;

/// A way to combine numbers: across series as an aggregator, or over time as a downsampling function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aggregator {
    name: &'static str,
    pub(crate) function: Function,
    pub(crate) stand_in: StandIn,
}

/// What is computed from the numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    Sum,
    SquareSum,
    Average,
    Count,
    Min,
    Max,
    First,
    Last,
    Difference,
    Product,
    Deviation,
    Median,
    Percentile(f64, Rank),
    /// Series are not combined at all.
    None,
}

/// How a percentile `p` of `n` numbers becomes a rank, counted from 1. The names are Hyndman and Fan's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rank {
    /// `np`, rounded half to even.
    R3,
    /// `p(n + 1)`.
    R6,
    /// `1 + p(n - 1)`.
    R7,
}

/// What a series supplies between two of its points, when another series has a point there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StandIn {
    Linear,
    Previous,
    Nothing,
}

const fn aggregator(name: &'static str, function: Function, stand_in: StandIn) -> Aggregator {
    Aggregator { name, function, stand_in }
}

const fn percentile(name: &'static str, percent: f64, rank: Rank) -> Aggregator {
    aggregator(name, Function::Percentile(percent, rank), StandIn::Linear)
}

impl Aggregator {
    /// `sum`
    pub const SUM: Self = aggregator("sum", Function::Sum, StandIn::Linear);
    /// `avg`
    pub const AVG: Self = aggregator("avg", Function::Average, StandIn::Linear);
    /// `none`, which returns each series on its own.
    pub const NONE: Self = aggregator("none", Function::None, StandIn::Nothing);

    /// Every aggregator.
    pub const ALL: [Self; 35] = [
        Self::SUM,
        Self::AVG,
        aggregator("min", Function::Min, StandIn::Linear),
        aggregator("max", Function::Max, StandIn::Linear),
        aggregator("count", Function::Count, StandIn::Previous),
        Self::NONE,
        aggregator("zimsum", Function::Sum, StandIn::Nothing),
        aggregator("mimmin", Function::Min, StandIn::Nothing),
        aggregator("mimmax", Function::Max, StandIn::Nothing),
        aggregator("pfsum", Function::Sum, StandIn::Previous),
        aggregator("squareSum", Function::SquareSum, StandIn::Nothing),
        aggregator("first", Function::First, StandIn::Nothing),
        aggregator("last", Function::Last, StandIn::Nothing),
        aggregator("diff", Function::Difference, StandIn::Linear),
        aggregator("mult", Function::Product, StandIn::Linear),
        aggregator("dev", Function::Deviation, StandIn::Linear),
        aggregator("median", Function::Median, StandIn::Linear),
        percentile("p50", 50.0, Rank::R6),
        percentile("p75", 75.0, Rank::R6),
        percentile("p90", 90.0, Rank::R6),
        percentile("p95", 95.0, Rank::R6),
        percentile("p99", 99.0, Rank::R6),
        percentile("p999", 99.9, Rank::R6),
        percentile("ep50r3", 50.0, Rank::R3),
        percentile("ep75r3", 75.0, Rank::R3),
        percentile("ep90r3", 90.0, Rank::R3),
        percentile("ep95r3", 95.0, Rank::R3),
        percentile("ep99r3", 99.0, Rank::R3),
        percentile("ep999r3", 99.9, Rank::R3),
        percentile("ep50r7", 50.0, Rank::R7),
        percentile("ep75r7", 75.0, Rank::R7),
        percentile("ep90r7", 90.0, Rank::R7),
        percentile("ep95r7", 95.0, Rank::R7),
        percentile("ep99r7", 99.0, Rank::R7),
        percentile("ep999r7", 99.9, Rank::R7),
    ];

    /// Its name in a query.
    pub fn name(self) -> &'static str {
        self.name
    }
}

impl Function {
    /// Whether the result for one number is that number.
    pub(crate) fn keeps_a_lone_value(self) -> bool {
        !matches!(self, Self::SquareSum | Self::Count | Self::Difference | Self::Deviation)
    }

    /// Whether the result depends on the order of the numbers.
    pub(crate) fn is_ordered(self) -> bool {
        matches!(self, Self::First | Self::Last | Self::Difference)
    }

    /// Whether integers of any size give an exact integer.
    pub(crate) fn is_exact(self) -> bool {
        matches!(self, Self::Sum | Self::Min | Self::Max | Self::First | Self::Last | Self::Median | Self::None)
    }

    /// Whether the result follows from the results for parts of the numbers, and their counts.
    pub(crate) fn works_on_summaries(self) -> bool {
        matches!(self, Self::Sum | Self::Average | Self::Count | Self::Min | Self::Max | Self::First | Self::Last)
    }
}

impl FromStr for Aggregator {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|aggregator| aggregator.name == name);
        known.ok_or_else(|| invalid(format!("No such aggregation function: {name}")))
    }
}

impl fmt::Display for Aggregator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}
