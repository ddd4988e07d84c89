//! The newest point of series.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use futures::future::try_join_all;
use tidemark_model::{Error, Kind, Point, Result, Selector, SeriesKey, Uid, Window};

use crate::lookup::METRICS_AT_ONCE;
use crate::{Catalog, SeriesPattern, now_secs};

const HOUR_MS: i64 = 3_600_000;

impl Catalog {
    /// The newest point of each series that matches a pattern, which must name a metric.
    pub async fn last(&self, pattern: &SeriesPattern) -> Result<Vec<(SeriesKey, Point)>> {
        let resolved = self.resolve(pattern).await?;
        let metric = resolved.metric.ok_or_else(|| Error::Invalid("Missing the metric".to_owned()))?;
        let mut found = self.store.last(&resolved.selector(metric, Kind::Number), None).await?;
        found.retain(|(key, _)| resolved.has_loose_value(key.as_ref()));
        if self.options.find_series_in_meta {
            self.add_quiet_series(&mut found, self.recorded_series(&resolved).await?).await?;
        }
        Ok(found)
    }

    /// The newest point of each of these series, in their order. With `hours_back`, only the current hour and that many
    /// before it count.
    pub async fn last_of(&self, series: &[SeriesKey], hours_back: Option<u32>) -> Result<Vec<(SeriesKey, Point)>> {
        let hour = now_secs() * 1000 / HOUR_MS;
        let window = hours_back.map(|back| hours(hour - i64::from(back), hour));
        let mut found = self.last_in(series.iter().map(|key| (key.clone(), window)).collect()).await?;
        if self.options.find_series_in_meta && window.is_none() {
            self.add_quiet_series(&mut found, self.last_writes(series).await?).await?;
        }
        let positions: HashMap<&SeriesKey, usize> = series.iter().zip(0..).collect();
        found.sort_by_cached_key(|(key, _)| positions.get(key).copied());
        Ok(found)
    }

    /// Looks for the series that the store no longer finds by itself around the time of their last recorded write.
    async fn add_quiet_series(
        &self,
        found: &mut Vec<(SeriesKey, Point)>,
        recorded: Vec<(SeriesKey, Option<i64>)>,
    ) -> Result<()> {
        if recorded.is_empty() {
            return Ok(());
        }
        let present: HashSet<&SeriesKey> = found.iter().map(|(key, _)| key).collect();
        let around = |written_ms: i64| Some(hours(written_ms / HOUR_MS - 1, written_ms / HOUR_MS));
        let quiet = recorded.into_iter().filter(|(key, _)| !present.contains(key));
        let quiet = quiet.filter_map(|(key, written_ms)| Some((key, around(written_ms?)))).collect();
        found.extend(self.last_in(quiet).await?);
        Ok(())
    }

    /// Asks the store once for each metric and window.
    async fn last_in(&self, series: Vec<(SeriesKey, Option<Window>)>) -> Result<Vec<(SeriesKey, Point)>> {
        let mut groups = BTreeMap::<(Uid, Option<(i64, i64)>), Vec<SeriesKey>>::new();
        for (key, window) in series {
            groups.entry((key.metric, window.map(|window| (window.start_ms, window.end_ms)))).or_default().push(key);
        }
        let mut requests = Vec::new();
        for ((metric, bounds), mut keys) in groups {
            keys.sort_unstable();
            keys.dedup();
            let selector = Selector { only: Some(keys), ..Selector::metric(metric, Kind::Number) };
            requests.push((selector, bounds.map(|(start_ms, end_ms)| Window::new(start_ms, end_ms))));
        }
        let mut found = Vec::new();
        for requests in requests.chunks(METRICS_AT_ONCE) {
            let lists =
                try_join_all(requests.iter().map(|(selector, window)| self.store.last(selector, *window))).await?;
            found.extend(lists.into_iter().flatten());
        }
        Ok(found)
    }
}

/// Whole hours since 1970, the last one included.
fn hours(first: i64, last: i64) -> Window {
    Window::new(first.max(0) * HOUR_MS, (last + 1) * HOUR_MS)
}
