use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::tz::Offset;
use serde::Deserialize;

use crate::{Error, Kind, Period, Result, TimeUnit, Window};

/// An HBase qualifier has 12 bits for the slot, and OpenTSDB reads a slot from 3840 up as a millisecond offset.
const SLOTS_IN_ROW: std::ops::RangeInclusive<i64> = 12..=3840;
/// The high bit of a qualifier's first byte is not part of the id.
const MAX_AGGREGATOR_ID: u8 = 127;

/// The setting `tsd.rollups.config`: which rollups exist, and where HBase keeps them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RollupConfig {
    /// Lower-case function names, with their ids.
    aggregators: Vec<(String, u8)>,
    /// Finest first.
    intervals: Vec<RollupInterval>,
}

/// One resolution of rollups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RollupInterval {
    /// As configured, such as `1h`. Writers name the interval by this text.
    pub name: String,
    /// The time that each point stands for.
    pub interval_secs: u32,
    /// The HBase table of its rollups.
    pub table: String,
    /// The HBase table of its pre-aggregates.
    pub pre_aggregate_table: String,
    /// The time that one HBase row covers: some hours, or one day, month or year of UTC.
    pub row_span: Period,
    /// Whether this entry stands for raw data, and so has no rollups.
    pub is_default: bool,
    /// How long the job that writes these rollups may lag.
    pub delay_sla_ms: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConfigJson {
    aggregation_ids: BTreeMap<String, u8>,
    intervals: Vec<IntervalJson>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct IntervalJson {
    table: String,
    pre_aggregation_table: String,
    interval: String,
    row_span: String,
    #[serde(default)]
    default_interval: bool,
    delay_sla: Option<String>,
}

fn invalid(reason: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("Invalid rollup configuration: {reason}"))
}

impl RollupConfig {
    /// Reads and checks the setting's JSON.
    pub fn parse(json: &str) -> Result<Self> {
        let config: ConfigJson = serde_json::from_str(json).map_err(invalid)?;
        let mut aggregators: Vec<(String, u8)> = Vec::new();
        for (name, id) in config.aggregation_ids {
            if id > MAX_AGGREGATOR_ID || aggregators.iter().any(|&(_, taken)| taken == id) {
                return Err(invalid(format!("'{name}' needs an id of its own, from 0 to {MAX_AGGREGATOR_ID}")));
            }
            aggregators.push((name.to_lowercase(), id));
        }
        if aggregators.is_empty() {
            return Err(invalid("aggregationIds is empty"));
        }
        let mut intervals = config.intervals.into_iter().map(RollupInterval::check).collect::<Result<Vec<_>>>()?;
        intervals.sort_by_key(|interval| interval.interval_secs);
        if let Some(pair) = intervals.windows(2).find(|pair| pair[0].interval_secs == pair[1].interval_secs) {
            return Err(invalid(format!("the interval {} is given twice", pair[1].name)));
        }
        if intervals.iter().filter(|interval| interval.is_default).count() != 1 {
            return Err(invalid("exactly one interval must have \"defaultInterval\": true"));
        }
        Ok(Self { aggregators, intervals })
    }

    /// Every interval, the default one included, finest first.
    pub fn intervals(&self) -> &[RollupInterval] {
        &self.intervals
    }

    /// The entry that stands for raw data. Its pre-aggregate table holds [`Kind::PreAggregate`].
    pub fn default_interval(&self) -> &RollupInterval {
        self.intervals.iter().find(|interval| interval.is_default).expect("parsing found one")
    }

    /// The interval that a writer names.
    pub fn interval_named(&self, name: &str) -> Option<&RollupInterval> {
        self.intervals.iter().find(|interval| interval.name == name)
    }

    /// The interval of a [`Kind::Rollup`].
    pub fn interval_of(&self, interval_secs: u32) -> Option<&RollupInterval> {
        self.intervals.iter().find(|interval| interval.interval_secs == interval_secs)
    }

    /// Every function's lower-case name and id.
    pub fn aggregators(&self) -> impl Iterator<Item = (&str, u8)> {
        self.aggregators.iter().map(|(name, id)| (name.as_str(), *id))
    }

    /// The id of a function, named in any case.
    pub fn aggregator_id(&self, name: &str) -> Option<u8> {
        self.aggregators().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, id)| id)
    }

    /// The lower-case name of a function.
    pub fn aggregator_name(&self, id: u8) -> Option<&str> {
        self.aggregators().find(|&(_, known)| known == id).map(|(name, _)| name)
    }
}

impl RollupInterval {
    fn check(json: IntervalJson) -> Result<Self> {
        let name = json.interval;
        if json.table.is_empty() || json.pre_aggregation_table.is_empty() {
            return Err(invalid(format!("the interval {name} needs a table and a preAggregationTable")));
        }
        let interval_ms = name.parse::<Period>()?.ms();
        let row_span: Period = json.row_span.parse()?;
        let longest_row_ms = match (row_span.count, row_span.unit) {
            (count, TimeUnit::Hour) if count == 1 || count % 2 == 0 => row_span.ms(),
            (1, TimeUnit::Day) => row_span.ms(),
            (1, TimeUnit::Month) => 32 * TimeUnit::Day.ms(),
            (1, TimeUnit::Year) => 366 * TimeUnit::Day.ms(),
            _ => {
                return Err(invalid(format!(
                    "rowSpan is {row_span}; it must be 1h, an even number of hours, 1d, 1n or 1y"
                )));
            }
        };
        let interval_secs = u32::try_from(interval_ms / 1000).ok().filter(|_| interval_ms % 1000 == 0);
        let interval_secs =
            interval_secs.ok_or_else(|| invalid(format!("the interval {name} is not whole seconds")))?;
        let slots = longest_row_ms / interval_ms;
        if !SLOTS_IN_ROW.contains(&slots) {
            let (least, most) = SLOTS_IN_ROW.into_inner();
            return Err(invalid(format!(
                "a row of {row_span} holds {slots} of {name}; it must hold {least} to {most}"
            )));
        }
        let delay_sla = json.delay_sla.filter(|text| !text.is_empty()).map(|text| text.parse()).transpose()?;
        Ok(Self {
            name,
            interval_secs,
            table: json.table,
            pre_aggregate_table: json.pre_aggregation_table,
            row_span,
            is_default: json.default_interval,
            delay_sla_ms: delay_sla.map(Period::ms),
        })
    }

    /// The kind of its points for one function.
    pub fn kind(&self, aggregator: u8, pre_aggregated: bool) -> Kind {
        Kind::Rollup { interval_secs: self.interval_secs, aggregator, pre_aggregated }
    }

    /// The time that the row holding `ms` covers.
    pub fn row(&self, ms: i64) -> Window {
        let ms = ms.clamp(0, Window::ALL.end_ms);
        if self.row_span.unit <= TimeUnit::Day {
            let start_ms = ms - ms % self.row_span.ms();
            return Window::new(start_ms, start_ms + self.row_span.ms());
        }
        let date = jiff::civil::date(1970, 1, 1) + (ms / TimeUnit::Day.ms()).days();
        let (first, next) = match self.row_span.unit {
            TimeUnit::Month => (date.first_of_month(), date.first_of_month() + 1.month()),
            _ => (date.first_of_year(), date.first_of_year() + 1.year()),
        };
        let midnight = |date: jiff::civil::Date| {
            Offset::UTC.to_timestamp(date.into()).expect("a storable date is in range").as_millisecond()
        };
        Window::new(midnight(first), midnight(next))
    }

    /// The start of the slot holding `ms`: the time that a rollup written at `ms` is stored under.
    pub fn slot_start_ms(&self, ms: i64) -> i64 {
        ms - (ms - self.row(ms).start_ms) % (i64::from(self.interval_secs) * 1000)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(interval: &str, row_span: &str) -> Result<RollupConfig> {
        RollupConfig::parse(&format!(
            r#"{{"aggregationIds": {{"SUM": 0, "count": 1}}, "intervals": [
                {{"table": "r", "preAggregationTable": "rp", "interval": "{interval}", "rowSpan": "{row_span}"}},
                {{"table": "t", "preAggregationTable": "tp", "interval": "1m", "rowSpan": "1h", "defaultInterval": true}}
            ]}}"#
        ))
    }

    #[test]
    fn a_monthly_row_follows_the_calendar() {
        let config = config("6h", "1n").unwrap();
        let interval = config.interval_named("6h").unwrap();
        assert_eq!(interval.row(1_709_000_000_000), Window::new(1_706_745_600_000, 1_709_251_200_000));
        assert_eq!(interval.slot_start_ms(1_709_000_000_000), 1_708_992_000_000);
        assert_eq!((config.aggregator_id("Sum"), config.aggregator_name(1)), (Some(0), Some("count")));
        assert_eq!(config.default_interval().table, "t");
    }

    #[test]
    fn a_row_whose_slots_would_not_fit_a_qualifier_is_refused() {
        assert!(config("10m", "1n").unwrap_err().to_string().contains("holds 4608"));
        assert!(config("1h", "2h").is_err() && config("1h", "3d").is_err() && config("60s", "1h").is_err());
    }
}
