//! The buckets of a downsampler.

use jiff::ToSpan;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use tidemark_model::{Period, Result, TimeUnit, Window};

use crate::invalid;
use crate::request::time::{instant, local};

/// Time, cut into numbered buckets.
#[derive(Clone, Debug)]
pub(crate) enum Grid {
    /// Buckets of one length, one of which starts at `origin_ms`.
    Even { origin_ms: i64, step_ms: i64 },
    /// A bucket between each two of these times.
    Listed(Vec<i64>),
}

impl Grid {
    /// Buckets that follow a zone's calendar, anchored at the start of `range` and reaching well past both its ends.
    pub(crate) fn calendar(period: Period, zone: &TimeZone, range: Window) -> Result<Self> {
        let grid = local(range.start_ms, zone).and_then(|start| {
            if period.unit >= TimeUnit::Day {
                Self::of_dates(period, zone, start.date(), range)
            } else {
                Some(Self::Even { origin_ms: clock_anchor(period, zone, start, range.start_ms)?, step_ms: period.ms() })
            }
        });
        grid.ok_or_else(|| invalid(format!("The calendar interval {period} reaches beyond the year 9999")))
    }

    fn of_dates(period: Period, zone: &TimeZone, start: Date, range: Window) -> Option<Self> {
        let (anchor, step) = match period.unit {
            TimeUnit::Day if period.count == 1 => (start, 1.day()),
            TimeUnit::Day => (start.first_of_year(), period.count.days()),
            TimeUnit::Week => (start - start.weekday().to_sunday_zero_offset().days(), period.count.weeks()),
            TimeUnit::Month => (start.first_of_year(), period.count.months()),
            _ => (start.first_of_year(), period.count.years()),
        };
        let bound = |number| instant(anchor.checked_add(step.checked_mul(number).ok()?).ok()?.into(), zone);
        let mut bounds = vec![bound(-1)?, bound(0)?];
        while bounds[bounds.len() - 2] <= range.end_ms + 1000 {
            bounds.push(bound(bounds.len() as i64 - 1)?);
        }
        // A zone that moves across the date line skips a whole day.
        bounds.dedup();
        Some(Self::Listed(bounds))
    }

    /// The number of the bucket that holds a time.
    #[inline]
    pub(crate) fn number(&self, ms: i64) -> i64 {
        match self {
            Self::Even { origin_ms, step_ms } => (ms - origin_ms).div_euclid(*step_ms),
            Self::Listed(bounds) => bounds.partition_point(|&bound| bound <= ms) as i64 - 1,
        }
    }

    /// The number of the first bucket that starts at or after a time.
    pub(crate) fn number_from(&self, ms: i64) -> i64 {
        self.number(ms - 1) + 1
    }

    /// When a bucket starts. A list answers for numbers beyond it with its nearest end.
    #[inline]
    pub(crate) fn start(&self, number: i64) -> i64 {
        match self {
            Self::Even { origin_ms, step_ms } => origin_ms + number * step_ms,
            Self::Listed(bounds) => bounds[number.clamp(0, bounds.len() as i64 - 1) as usize],
        }
    }

    /// The bucket that holds a time, found faster if it is the one that starts at `guess_ms`.
    #[inline(always)]
    pub(crate) fn bucket(&self, ms: i64, guess_ms: Option<i64>) -> Window {
        match (self, guess_ms) {
            (Self::Even { step_ms, .. }, Some(start)) if start <= ms && ms < start + step_ms => {
                Window::new(start, start + step_ms)
            }
            _ => self.search(ms),
        }
    }

    fn search(&self, ms: i64) -> Window {
        let number = self.number(ms);
        Window::new(self.start(number), self.start(number + 1))
    }

    /// The longest epoch-aligned stretch that never spans two buckets.
    pub(crate) fn grain_ms(&self) -> i64 {
        fn gcd(left: i64, right: i64) -> i64 {
            if right == 0 { left.abs() } else { gcd(right, left % right) }
        }
        match self {
            Self::Even { origin_ms, step_ms } => gcd(*step_ms, *origin_ms),
            Self::Listed(bounds) => bounds.iter().copied().fold(0, gcd),
        }
    }
}

/// Where buckets shorter than a day are counted from: the start of the next larger unit if they divide it evenly,
/// and otherwise of the unit above that.
fn clock_anchor(period: Period, zone: &TimeZone, start: DateTime, start_ms: i64) -> Option<i64> {
    const LADDER: [TimeUnit; 6] =
        [TimeUnit::Millisecond, TimeUnit::Second, TimeUnit::Minute, TimeUnit::Hour, TimeUnit::Day, TimeUnit::Month];
    let larger = LADDER.iter().position(|&unit| unit == period.unit)? + 1;
    match LADDER[if LADDER[larger].ms() % period.ms() == 0 { larger } else { larger + 1 }] {
        TimeUnit::Month => instant(start.date().first_of_month().into(), zone),
        TimeUnit::Day => instant(start.date().into(), zone),
        unit => Some(start_ms - start.time().duration_since(Time::midnight()).as_millis() as i64 % unit.ms()),
    }
}
