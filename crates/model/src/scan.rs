use std::ops::Range;

use async_trait::async_trait;

use crate::{Annotation, Histogram, Point, Result, Selector, SeriesKeys, Timestamp, Value, Window};

/// What to read.
#[derive(Clone, Debug)]
pub struct ScanRequest {
    /// Which series.
    pub selector: Selector,
    /// Which times. A store yields nothing outside it.
    pub window: Window,
    /// How much detail the reader needs.
    pub resolution: Resolution,
    /// Whether to yield the selected series' annotations that start in the window.
    pub annotations: bool,
}

/// How much detail a reader needs. A store may always give more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// Every point, with its type and unit.
    Exact,
    /// Every point's number. An integer among floats may come as the float that equals it, and units may be wrong.
    Numbers,
    /// As `Numbers`, but points that share an epoch-aligned bucket of this length may come as a [`Summary`].
    Summaries {
        /// The length of a bucket. `i64::MAX` puts every point into one.
        interval_ms: i64,
    },
}

/// A read in progress. Dropping it stops the store's work.
#[async_trait]
pub trait Scan: Send {
    /// The next batch, or `None` at the end. A series' data in one batch is later than its data in those before.
    async fn next(&mut self) -> Result<Option<Box<dyn Batch>>>;
}

/// Data of some series, fetched or located but not yet decoded.
pub trait Batch: Send + Sync {
    /// The series of this batch, each once, in no stated order. Some may turn out to have no data in the window.
    fn series(&self) -> &SeriesKeys;

    /// Whether this is the scan's only batch, so that a reader may finish each series as soon as it has read it.
    fn is_whole(&self) -> bool;

    /// The annotations that were asked for. Their series need not be among [`Self::series`].
    fn annotations(&self) -> &[Annotation];

    /// Decodes the series at these positions into the sink, one series after another, each in strictly ascending
    /// time. This blocks, and may run on several threads at once.
    fn read(&self, positions: Range<usize>, sink: &mut dyn Sink) -> Result<()>;
}

/// Takes what a [`Batch`] decodes. `position` is the series' place in the batch. An error ends the read.
pub trait Sink {
    /// Takes one or more points.
    fn points(&mut self, position: usize, columns: Columns<'_>) -> Result<()>;

    /// Takes a summary in place of points. Called only under [`Resolution::Summaries`].
    fn summary(&mut self, position: usize, summary: &Summary) -> Result<()> {
        let _ = (position, summary);
        Ok(())
    }

    /// Takes a histogram. Called only for [`Kind::Histogram`](crate::Kind::Histogram).
    fn histogram(&mut self, position: usize, time: Timestamp, histogram: &Histogram) -> Result<()> {
        let _ = (position, time, histogram);
        Ok(())
    }
}

impl<F: FnMut(usize, Columns<'_>) -> Result<()>> Sink for F {
    fn points(&mut self, position: usize, columns: Columns<'_>) -> Result<()> {
        self(position, columns)
    }
}

/// Consecutive points of one series, as columns of equal length.
#[derive(Clone, Copy, Debug)]
pub struct Columns<'a> {
    /// Milliseconds since 1970, strictly ascending.
    pub times: &'a [i64],
    /// The numbers.
    pub values: Values<'a>,
    /// The units that the times were given in.
    pub units: Units<'a>,
}

/// A column of numbers.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// All are integers.
    Integers(&'a [i64]),
    /// All are floats.
    Floats(&'a [f64]),
    /// Each has its own type.
    Mixed(&'a [Value]),
}

/// The units that a column's times were given in.
#[derive(Clone, Copy, Debug)]
pub enum Units<'a> {
    /// All in seconds.
    Seconds,
    /// All in milliseconds.
    Millis,
    /// True where in milliseconds.
    Mixed(&'a [bool]),
}

impl<'a> Columns<'a> {
    /// The point at a position.
    #[inline]
    pub fn point(self, position: usize) -> Point {
        let in_millis = match self.units {
            Units::Seconds => false,
            Units::Millis => true,
            Units::Mixed(flags) => flags[position],
        };
        Point { time: Timestamp::from_stored(self.times[position], in_millis), value: self.values.get(position) }
    }

    /// Every point, in order.
    pub fn points(self) -> impl ExactSizeIterator<Item = Point> + DoubleEndedIterator + 'a {
        (0..self.times.len()).map(move |position| self.point(position))
    }

    /// The points at some positions.
    #[inline]
    pub fn slice(self, positions: Range<usize>) -> Self {
        let values = match self.values {
            Values::Integers(values) => Values::Integers(&values[positions.clone()]),
            Values::Floats(values) => Values::Floats(&values[positions.clone()]),
            Values::Mixed(values) => Values::Mixed(&values[positions.clone()]),
        };
        let units = match self.units {
            Units::Mixed(flags) => Units::Mixed(&flags[positions.clone()]),
            uniform => uniform,
        };
        Self { times: &self.times[positions], values, units }
    }

    /// The points inside a window, which may be none.
    #[inline]
    pub fn within(self, window: Window) -> Self {
        let start = self.times.partition_point(|&ms| ms < window.start_ms);
        self.slice(start..start + self.times[start..].partition_point(|&ms| ms < window.end_ms))
    }
}

impl Values<'_> {
    /// The value at a position.
    #[inline]
    pub fn get(self, position: usize) -> Value {
        match self {
            Self::Integers(values) => Value::Integer(values[position]),
            Self::Floats(values) => Value::Float(values[position]),
            Self::Mixed(values) => values[position],
        }
    }
}

/// Stands for consecutive points of one series. Its values are all integers or all floats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The time of the first point.
    pub first_ms: i64,
    /// The time of the last point.
    pub last_ms: i64,
    /// How many points, at least one.
    pub count: u64,
    /// Their sum: exact for integers, to within rounding for floats.
    pub sum: Value,
    /// The smallest.
    pub min: Value,
    /// The largest.
    pub max: Value,
    /// The earliest.
    pub first: Value,
    /// The latest.
    pub last: Value,
}
