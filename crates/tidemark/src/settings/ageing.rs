//! The values of the `tsd.retention` settings.

use std::time::Duration;

use tidemark_model::{Period, TimeUnit};

use super::value::SettingValue;

/// How old data must be for a rule to apply: a period such as `90d`, or `forever`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Age(pub Option<Period>);

impl Age {
    pub(crate) fn duration(self) -> Duration {
        self.0.map_or(Duration::MAX, duration)
    }
}

pub(crate) fn duration(period: Period) -> Duration {
    Duration::from_millis(period.ms() as u64)
}

impl SettingValue for Age {
    /// `m` is refused, because someone who writes `6m` for six months would lose all but six minutes of data.
    fn parse(text: &str) -> Result<Self, String> {
        match text.parse::<Period>() {
            _ if text.eq_ignore_ascii_case("forever") => Ok(Self(None)),
            Ok(period) if !matches!(period.unit, TimeUnit::Minute | TimeUnit::Millisecond) => Ok(Self(Some(period))),
            _ => Err("an age in s, h, d, w, n (months) or y, such as 90d, or forever".to_owned()),
        }
    }

    fn text(&self) -> String {
        self.0.map_or("forever".to_owned(), |period| period.to_string())
    }
}

/// What happens to the metrics that match a pattern, past an age. It is written as its fields, with spaces between.
#[derive(Clone, Debug, PartialEq)]
pub struct AgeRule<How> {
    /// `*` stands for any text.
    pub metrics: String,
    /// When it applies.
    pub age: Age,
    /// The interval to summarise by, or the error to allow.
    pub how: How,
}

impl<How: SettingValue> SettingValue for AgeRule<How> {
    fn parse(text: &str) -> Result<Self, String> {
        let mut words = text.split_whitespace();
        let [metrics, age] = [(); 2].map(|()| words.next().unwrap_or_default());
        let in_rule =
            |expected| format!("rules, with commas between, that begin with a metric pattern and have {expected}");
        let (age, how) =
            (Age::parse(age).map_err(in_rule)?, How::parse(&words.collect::<Vec<_>>().join(" ")).map_err(in_rule)?);
        Ok(Self { metrics: metrics.to_owned(), age, how })
    }

    fn text(&self) -> String {
        format!("{} {} {}", self.metrics, self.age.text(), self.how.text()).trim_end().to_owned()
    }
}

impl SettingValue for () {
    fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() { Ok(()) } else { Err("nothing after the age".to_owned()) }
    }

    fn text(&self) -> String {
        String::new()
    }
}

impl SettingValue for Period {
    fn parse(text: &str) -> Result<Self, String> {
        let period = text.parse::<Self>().ok().filter(|period| period.ms() % 1000 == 0);
        period.ok_or_else(|| "an interval of whole seconds, such as 5m or 1h".to_owned())
    }

    fn text(&self) -> String {
        self.to_string()
    }
}

/// How far a float may be moved, as a fraction of itself. It is written as `0.001` or `0.1%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RelativeError(pub f64);

impl SettingValue for RelativeError {
    fn parse(text: &str) -> Result<Self, String> {
        let (number, scale) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 0.01));
        let error = number.parse::<f64>().ok().map(|number| number * scale).filter(|&error| 0.0 < error && error < 1.0);
        error.map(Self).ok_or_else(|| "a relative error between 0 and 1, such as 0.001 or 0.1%".to_owned())
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}
