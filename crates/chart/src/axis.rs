//! Scales and their ticks.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use tidemark_model::Window;

use crate::canvas::TEXT_SIZE;
use crate::options::AxisOptions;
use crate::{font, number_format};

const PIXELS_PER_VALUE_TICK: f64 = 56.0;
/// Values beyond this are drawn as if they were this, so that no difference of two overflows.
const LARGEST: f64 = 1e300;

/// A labelled place on an axis.
pub struct Tick {
    /// From 0, at the axis' low end, to 1.
    pub share: f64,
    pub label: String,
}

/// A vertical axis. On a logarithmic one, `low` and `high` are exponents.
pub struct ValueAxis {
    low: f64,
    high: f64,
    log: bool,
    pub ticks: Vec<Tick>,
}

impl ValueAxis {
    /// An axis that holds the values, within the bounds that the options set, on about `pixels` of height.
    pub fn fit(values: impl Iterator<Item = f64>, options: &AxisOptions, pixels: f64) -> Self {
        let log = options.log;
        let (least, most) = values
            .filter_map(|value| place(value, log))
            .fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), value| (least.min(value), most.max(value)));
        let (least, most) = if least <= most { (least, most) } else { (0.0, 1.0) };
        let [min, max] = [options.min, options.max].map(|bound| place(bound?, log));
        let (mut low, mut high) = (min.unwrap_or(least), max.unwrap_or(most));
        if high - low <= (high.abs() * 1e-10).max(1e-300) {
            let margin = |bound: f64| if bound.abs() < 1e-290 { 1.0 } else { bound.abs() / 10.0 };
            (low, high) = match (min, max) {
                (Some(min), _) => (min, min + margin(min)),
                (None, Some(max)) => (max - margin(max), max),
                (None, None) => (low - margin(low), high + margin(high)),
            };
        }

        let step = round_step((high - low) / (pixels / PIXELS_PER_VALUE_TICK).max(2.0));
        let step = if log { step.max(1.0) } else { step };
        let multiples: &[f64] = if log && high - low <= 3.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let steps = ((low / step).floor() as i64..=(high / step).ceil() as i64).map(|count| count as f64 * step);
        let round: Vec<_> = steps.flat_map(|at| multiples.iter().map(move |by| at + by.log10())).collect();
        let low = min.or(round.iter().copied().rfind(|&at| at <= low)).unwrap_or(low);
        let high = max.or(round.iter().copied().find(|&at| at >= high)).unwrap_or(high);
        let mut axis = Self { low, high, log, ticks: Vec::new() };

        let values = round.into_iter().map(|at| if log { 10f64.powf(at) } else { at });
        let tick = |value: f64| {
            let share = axis.share(value).filter(|share| (-1e-6..=1.0 + 1e-6).contains(share))?;
            let label = options.format.as_ref().map_or_else(|| number_format::short(value), |f| f.format(value));
            Some(Tick { share, label })
        };
        axis.ticks = values.filter(|value| value.is_finite()).filter_map(tick).collect();
        axis
    }

    /// How far up the axis a value lies, unless it has no place on it.
    pub fn share(&self, value: f64) -> Option<f64> {
        place(value, self.log).map(|place| (place - self.low) / (self.high - self.low))
    }

    pub fn label_width(&self) -> f64 {
        self.ticks.iter().map(|tick| font::width(&tick.label, TEXT_SIZE)).fold(0.0, f64::max)
    }
}

fn place(value: f64, log: bool) -> Option<f64> {
    let value = value.clamp(-LARGEST, LARGEST);
    Some(if log { value.log10() } else { value }).filter(|place| place.is_finite())
}

/// The least of 1, 2, 5, 10, 20 and so on that reaches `rough`.
fn round_step(rough: f64) -> f64 {
    let tens = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * tens).find(|&step| step >= rough).unwrap_or(10.0 * tens)
}

/// How far along the window a time lies.
pub fn time_share(window: Window, ms: i64) -> f64 {
    (ms - window.start_ms) as f64 / (window.end_ms - window.start_ms).max(1) as f64
}

#[derive(Clone, Copy)]
enum Step {
    Seconds(i64),
    Days(i64),
    Months(i64),
}

impl Step {
    fn ladder() -> impl Iterator<Item = Self> {
        let seconds = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
        let months = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600];
        seconds.map(Self::Seconds).into_iter().chain([1, 2, 4, 7, 14].map(Self::Days)).chain(months.map(Self::Months))
    }

    fn rough_seconds(self) -> i64 {
        match self {
            Self::Seconds(count) => count,
            Self::Days(count) => count * 86_400,
            Self::Months(count) => count * 30 * 86_400,
        }
    }

    /// A round time on the wall clock at or before `start`, and the stride from there.
    fn origin(self, start: civil::DateTime) -> (civil::DateTime, Span) {
        match self {
            Self::Seconds(count) => {
                let since_midnight = start.duration_since(start.start_of_day()).as_secs();
                let rounded = Span::new().seconds(since_midnight / count * count);
                (start.start_of_day().saturating_add(rounded), Span::new().seconds(count))
            }
            Self::Days(count) => (start.start_of_day(), Span::new().days(count)),
            Self::Months(count) => (start.first_of_year().start_of_day(), Span::new().months(count)),
        }
    }

    fn format(self, time: &ZonedDateTime) -> &'static str {
        match self {
            Self::Seconds(..60) => "%H:%M:%S",
            Self::Seconds(_) if time.time() != civil::Time::midnight() => "%H:%M",
            Self::Seconds(_) | Self::Days(_) => "%b %-d",
            Self::Months(..12) => "%b %Y",
            Self::Months(_) => "%Y",
        }
    }
}

/// The finest ticks on round wall-clock times whose labels do not touch on `pixels` of width.
pub fn time_ticks(window: Window, zone: &TimeZone, format: Option<&str>, pixels: f64) -> Vec<Tick> {
    let Ok(start) = Timestamp::from_millisecond(window.start_ms).map(|start| zone.to_datetime(start)) else {
        return Vec::new();
    };
    let spacing = |step: Step| pixels * time_share(window, window.start_ms + step.rough_seconds() * 1000);
    let ticks = |step: Step| -> Vec<Tick> {
        let (origin, stride) = step.origin(start);
        let tick = |time: ZonedDateTime| Tick {
            share: time_share(window, time.timestamp().as_millisecond()),
            label: time.strftime(format.unwrap_or(step.format(&time))).to_string(),
        };
        // A time that the clocks skipped has no tick.
        let times = origin
            .series(stride)
            .filter_map(|time| zone.to_zoned_datetime(time).ok().filter(|at| at.datetime() == time));
        times.map(tick).skip_while(|tick| tick.share < 0.0).take_while(|tick| tick.share <= 1.0).collect()
    };
    let has_room = |(step, ticks): &(Step, Vec<Tick>)| {
        ticks.iter().all(|tick| font::width(&tick.label, TEXT_SIZE) + 16.0 <= spacing(*step))
    };
    let mut candidates = Step::ladder().filter(|&step| spacing(step) >= 64.0).map(|step| (step, ticks(step)));
    candidates.find(has_room).map(|(_, ticks)| ticks).unwrap_or_default()
}
