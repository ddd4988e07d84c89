//! Which series exist.

use std::collections::BTreeSet;

use foldhash::HashSet;
use futures::future::try_join_all;
use tidemark_model::{Kind, Result, SeriesKeys, SeriesRef, Uid, UidKind, Window};

use crate::pattern::Resolved;
use crate::{Catalog, SeriesPattern};

/// How many metrics are searched at once when a pattern names none.
pub(crate) const METRICS_AT_ONCE: usize = 32;

impl Catalog {
    /// Up to `limit` series that match a pattern, in no stated order.
    ///
    /// Dashboards fill their menus from a limited lookup. So where there are too many series, those come first that
    /// bring a new tag key, or a new value of a key that the pattern names.
    pub async fn lookup(&self, pattern: &SeriesPattern, limit: usize) -> Result<SeriesKeys> {
        self.lookup_within(pattern, None, limit).await
    }

    /// As [`Self::lookup`]. With a window, the store looks through all its data of that time, whatever that costs.
    pub async fn lookup_within(
        &self,
        pattern: &SeriesPattern,
        window: Option<Window>,
        limit: usize,
    ) -> Result<SeriesKeys> {
        let resolved = self.resolve(pattern).await?;
        let mut found = match resolved.metric {
            Some(metric) => self.series_of(&resolved, metric, window).await?,
            None => self.series_of_every_metric(&resolved, window, limit).await?,
        };
        if self.options.find_series_in_meta {
            let recorded = self.recorded_series(&resolved).await?;
            add_missing(&mut found, recorded.iter().map(|(key, _)| key.as_ref()));
        }
        Ok(if found.len() > limit { most_varied(&found, &resolved, limit) } else { found })
    }

    async fn series_of(&self, pattern: &Resolved, metric: Uid, window: Option<Window>) -> Result<SeriesKeys> {
        let mut found = self.store.series(&pattern.selector(metric, Kind::Number), window).await?;
        if self.options.histograms {
            add_missing(
                &mut found,
                self.store.series(&pattern.selector(metric, Kind::Histogram), window).await?.iter(),
            );
        }
        if pattern.has_loose_values() {
            found = found.iter().filter(|&series| pattern.has_loose_value(series)).collect();
        }
        Ok(found)
    }

    /// Stops once it has `enough`.
    async fn series_of_every_metric(
        &self,
        pattern: &Resolved,
        window: Option<Window>,
        enough: usize,
    ) -> Result<SeriesKeys> {
        let mut found = SeriesKeys::default();
        let mut pages = self.name_pages(UidKind::Metric);
        while let Some(page) = pages.next().await? {
            for metrics in page.chunks(METRICS_AT_ONCE) {
                let lists =
                    try_join_all(metrics.iter().map(|&(_, metric)| self.series_of(pattern, metric, window))).await?;
                lists.iter().flat_map(SeriesKeys::iter).for_each(|series| found.push(series));
                if found.len() >= enough {
                    return Ok(found);
                }
                tokio::task::consume_budget().await;
            }
        }
        Ok(found)
    }
}

fn add_missing<'a>(list: &mut SeriesKeys, more: impl ExactSizeIterator<Item = SeriesRef<'a>>) {
    if more.len() > 0 {
        let present: HashSet<SeriesRef<'_>> = list.iter().collect();
        let missing: SeriesKeys = more.filter(|series| !present.contains(series)).collect();
        missing.iter().for_each(|series| list.push(series));
    }
}

fn most_varied(all: &SeriesKeys, pattern: &Resolved, limit: usize) -> SeriesKeys {
    let named = |key| pattern.filters.iter().any(|filter| filter.key == key);
    let mut seen = HashSet::default();
    let mut brings_news = |series: SeriesRef<'_>| {
        series.tags.iter().filter(|tag| seen.insert((tag.key, named(tag.key).then_some(tag.value)))).count() > 0
    };
    let mut chosen: BTreeSet<usize> =
        (0..all.len()).filter(|&position| brings_news(all.get(position))).take(limit).collect();
    let mut others = 0..all.len();
    while chosen.len() < limit {
        chosen.extend(others.next());
    }
    chosen.into_iter().map(|position| all.get(position)).collect()
}
