//! What the settings allow of rollups, pre-aggregates and histograms.

use tidemark_model::{Kind, Point, Result, RollupConfig, Timestamp};
use tidemark_query::Aggregator;

use super::batch::{Adder, Datum};
use super::refusal::{Cause, Reason, quote};
use crate::Settings;

pub(super) struct Rules {
    rollups: Option<RollupConfig>,
    histogram_codec: Option<u8>,
}

/// How a writer has aggregated a point: over time, across series, or both.
#[derive(Default)]
pub(super) struct RollupSpec<'a> {
    pub interval: Option<&'a str>,
    pub aggregator: Option<&'a str>,
    pub group_by: Option<&'a str>,
}

impl<'a> RollupSpec<'a> {
    /// Reads `1h-SUM`, `SUM` or `1h-SUM:SUM`.
    pub fn parse(text: &'a str) -> Self {
        let (over_time, group_by) = text.split_once(':').map_or((text, None), |(over_time, by)| (over_time, Some(by)));
        match over_time.split_once('-') {
            Some((interval, aggregator)) => Self { interval: Some(interval), aggregator: Some(aggregator), group_by },
            None => Self { group_by: group_by.or(Some(over_time)), ..Self::default() },
        }
    }
}

impl Rules {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { rollups: settings.rollup_config()?, histogram_codec: settings.histogram_codec()? })
    }

    pub fn histogram_codec(&self) -> Result<u8, Reason> {
        let message = "Histogram storage has not been enabled. Check the 'tsd.core.histograms.config' configuration.";
        self.histogram_codec.ok_or_else(|| Reason::illegal(message))
    }

    /// The kind of data, and the time at which to store it.
    fn place(&self, spec: &RollupSpec<'_>, time: Timestamp) -> Result<(Kind, Timestamp), Reason> {
        let config =
            self.rollups.as_ref().ok_or_else(|| Reason::illegal("No rollup or aggregations were configured"))?;
        if time.in_millis() {
            return Err(Reason::illegal(format!("bad timestamp={}: rollups take seconds", time.ms())));
        }
        let (name, aggregator) = match *spec {
            RollupSpec { interval: None, group_by: Some(_), .. } => return Ok((Kind::PreAggregate, time)),
            RollupSpec { interval: None, .. } => return Err(Reason::illegal("Missing interval")),
            RollupSpec { aggregator: None, .. } => return Err(Reason::illegal("Missing aggregator")),
            RollupSpec { interval: Some(name), aggregator: Some(aggregator), .. } => (name, aggregator),
        };
        let interval = config.interval_named(name).ok_or_else(|| Reason {
            cause: Cause::NoSuchRollup,
            message: format!("No rollups configured for the interval: {}", quote(name)),
        })?;
        if interval.is_default {
            return Err(Reason::illegal(format!(
                "{name} is the default interval, which stands for raw points; use put"
            )));
        }
        let id = config.aggregator_id(aggregator);
        let id =
            id.ok_or_else(|| Reason::illegal(format!("No ID found mapping to aggregator: {}", quote(aggregator))))?;
        Ok((
            interval.kind(id, spec.group_by.is_some()),
            Timestamp::from_stored(interval.slot_start_ms(time.ms()), false),
        ))
    }
}

impl Adder<'_> {
    pub fn add_rollup(
        &mut self,
        position: usize,
        spec: &RollupSpec<'_>,
        metric: &[u8],
        point: Point,
        tags: Vec<(&[u8], &[u8])>,
    ) -> Result<(), Reason> {
        let settings = self.settings;
        let (kind, time) = self.rules.place(spec, point.time)?;
        let is_derived = |name: &&str| ["avg", "dev"].iter().any(|derived| name.eq_ignore_ascii_case(derived));
        if let Some(name) = [spec.aggregator, spec.group_by]
            .into_iter()
            .flatten()
            .find(is_derived)
            .filter(|_| settings.rollups_block_derived)
        {
            return Err(Reason::illegal(format!(
                "Derived rollup aggregations are not allowed {name} (tsd.rollups.block_derived)"
            )));
        }

        let is_aggregator = |name: &str| Aggregator::ALL.iter().any(|known| known.name().eq_ignore_ascii_case(name));
        let marker = match spec.group_by {
            Some(function) if !is_aggregator(function) => {
                return Err(Reason::illegal(format!("Invalid group by aggregator {}", quote(function))));
            }
            Some(function) => function.to_uppercase(),
            None => settings.rollups_raw_tag_value.clone(),
        };
        let key = settings.rollups_tag_key.as_bytes();
        let (given, mut tags): (Vec<_>, Vec<_>) = tags.into_iter().partition(|(given, _)| *given == key);
        if let Some((_, value)) = given.iter().find(|(_, value)| !value.eq_ignore_ascii_case(marker.as_bytes())) {
            let [key, value, marker] = [key, value, marker.as_bytes()].map(quote);
            return Err(Reason::illegal(format!(
                "Given tag value for {key} of {value} did not match the group by aggregator of {marker}"
            )));
        }
        if spec.group_by.is_some() || settings.rollups_tag_raw || !given.is_empty() {
            tags.push((key, marker.as_bytes()));
        }
        self.add_named(position, kind, Datum::Point(Point { time, ..point }), metric, &tags)
    }
}
