//! `/api/cardinality`: which metrics and tags the series come from.
//!
//! Everything is counted on request through the [`Store`], a few metrics at a time, so the write path pays nothing.

use std::cmp::Reverse;
use std::time::Duration;

use foldhash::{HashMap, HashMapExt};
use futures::stream::{self, StreamExt};
use serde_json::json;
use tidemark::query::{parse_series, resolve_selector};
use tidemark_model::{Error, Kind, Name, Period, Selector, SeriesKeys, Store, Tag, Uid, UidKind, Window};
use tokio::time::{Instant, timeout_at};

use crate::http::{ApiError, Reply, Request, Result};
use crate::observe::now_ms;

/// A walk over the metrics stops after this long, and its reply says that it is not complete.
const TIME_BUDGET: Duration = Duration::from_secs(10);
const METRICS_AT_ONCE: usize = 8;
const NAMES_AT_ONCE: usize = 10_000;
const DEFAULT_LIMIT: usize = 25;
const MAX_LIMIT: usize = 10_000;

/// Series per metric, values per tag key, and the use of each UID space.
pub async fn summary(request: Request) -> Result<Reply> {
    let (store, limit) = (request.db().store().as_ref(), limit(&request)?);
    let (mut by_metric, mut tally) = (Vec::new(), Tally::new());
    let count = async |selector: Selector| count_tags(store.series(&selector, None).await?).await;
    let complete = each_metric(&request, count, |metric, (series, tags)| {
        by_metric.push((metric, series));
        tags.into_iter().for_each(|(tag, series)| *tally.entry(tag).or_default() += series);
    })
    .await?;

    let (metrics, series) = (by_metric.len(), by_metric.iter().map(|(_, series)| series).sum::<usize>());
    by_metric.sort_by_key(|&(_, series)| Reverse(series));
    let by_metric = by_metric.iter().take(limit).map(|(metric, series)| json!({ "metric": metric, "series": series }));
    let keys = by_key(store, tally).await?;
    let mut uids = Vec::new();
    for kind in UidKind::ALL {
        let (used, capacity) = (store.highest_uid(kind).await?.0, store.uid_widths().max_uid(kind).0);
        uids.push(json!({ "kind": kind.as_str(), "used": used, "capacity": capacity }));
    }
    Reply::json(&json!({
        "complete": complete,
        "metrics": metrics,
        "series": series,
        "byMetric": by_metric.collect::<Vec<_>>(),
        "byTagKey": keys.iter().take(limit).map(KeyUse::to_json).collect::<Vec<_>>(),
        "uids": uids,
    }))
}

/// The metrics that have series with a point in the last `window`, and none in the one before.
pub async fn growth(request: Request) -> Result<Reply> {
    let (store, limit) = (request.db().store().as_ref(), limit(&request)?);
    let window_ms = request.parsed::<Period>("window")?.map_or(3_600_000, Period::ms);
    let end_ms = now_ms() + 1;
    let ago = |windows: i64| end_ms.saturating_sub(window_ms.saturating_mul(windows)).max(0);
    // `Store::series` would be cheaper, but may include series that only have points near a window.
    let compare = async |selector: Selector| {
        let now = store.last(&selector, Some(Window::new(ago(1), end_ms))).await?;
        if now.is_empty() {
            return Ok((0, 0, 0));
        }
        let before = store.last(&selector, Some(Window::new(ago(2), ago(1)))).await?;
        off_runtime(move || {
            let earlier: foldhash::HashSet<_> = before.iter().map(|(series, _)| series).collect();
            let kept = now.iter().filter(|(series, _)| earlier.contains(series)).count();
            (now.len(), now.len() - kept, before.len() - kept)
        })
        .await
    };
    let mut grown = Vec::new();
    let complete = each_metric(&request, compare, |metric, (active, added, ended)| {
        grown.extend((added > 0).then_some((metric, active, added, ended)));
    })
    .await?;

    grown.sort_by_key(|&(_, _, added, _)| Reverse(added));
    let rows = grown.iter().take(limit).map(
        |(metric, active, added, ended)| json!({ "metric": metric, "active": active, "added": added, "ended": ended }),
    );
    Reply::json(&json!({ "complete": complete, "byMetric": rows.collect::<Vec<_>>() }))
}

/// The tag keys of the series that `m` selects, and each key's most used values.
pub async fn tags(request: Request) -> Result<Reply> {
    let (store, limit) = (request.db().store().as_ref(), limit(&request)?);
    let (metric, filters) = parse_series(request.required("m")?)?;
    let selector = resolve_selector(store, &metric, &filters, false, false).await?;
    let (series, tally) = count_tags(store.series(&selector, None).await?).await?;

    let search = request.param("q").unwrap_or_default().to_lowercase();
    let mut tags = Vec::new();
    for mut key in by_key(store, tally).await? {
        if request.param("key").is_none_or(|wanted| wanted == &*key.name) {
            let mut json = key.to_json();
            json["top"] = key.top_values(store, &search, limit).await?.into();
            tags.push(json);
        }
    }
    Reply::json(&json!({ "metric": metric, "series": series, "tags": tags }))
}

fn limit(request: &Request) -> Result<usize> {
    match request.parsed("limit")?.unwrap_or(DEFAULT_LIMIT) {
        limit @ ..=MAX_LIMIT => Ok(limit),
        limit => Err(ApiError::bad_request(format!("The limit {limit} is above {MAX_LIMIT}"))),
    }
}

/// Measures each metric whose name begins with the `prefix` parameter, in order. Says whether there was time for all.
async fn each_metric<T, F: Future<Output = Result<T, Error>>>(
    request: &Request,
    measure: impl Fn(Selector) -> F,
    mut take: impl FnMut(Name, T),
) -> Result<bool> {
    let (store, prefix) = (request.db().store(), request.param("prefix").unwrap_or_default());
    let deadline = Instant::now() + TIME_BUDGET;
    let mut after: Option<Name> = None;
    loop {
        let page = store.list_names(UidKind::Metric, prefix, after.as_deref(), NAMES_AT_ONCE).await?;
        let Some((last, _)) = page.last() else { return Ok(true) };
        after = Some(last.clone());
        let (names, uids): (Vec<_>, Vec<_>) = page.into_iter().unzip();
        let mut results =
            stream::iter(uids).map(|uid| measure(Selector::metric(uid, Kind::Number))).buffered(METRICS_AT_ONCE);
        for name in names {
            let Ok(Some(result)) = timeout_at(deadline, results.next()).await else { return Ok(false) };
            take(name, result?);
        }
    }
}

/// How many series have each tag.
type Tally = HashMap<Tag, usize>;

/// How many series there are, and their tags.
async fn count_tags(series: SeriesKeys) -> Result<(usize, Tally), Error> {
    off_runtime(move || {
        let mut tally = Tally::new();
        series.iter().flat_map(|series| series.tags).for_each(|&tag| *tally.entry(tag).or_default() += 1);
        (series.len(), tally)
    })
    .await
}

async fn off_runtime<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Cancelled(error.to_string()))
}

/// One tag key, and how many series have each of its values.
struct KeyUse {
    name: Name,
    values: Vec<(Uid, usize)>,
}

/// Those with the most values first. A key whose name was deleted is left out.
async fn by_key(store: &dyn Store, tally: Tally) -> Result<Vec<KeyUse>> {
    let mut grouped = HashMap::<Uid, Vec<_>>::new();
    tally.into_iter().for_each(|(tag, series)| grouped.entry(tag.key).or_default().push((tag.value, series)));
    let (uids, values): (Vec<_>, Vec<_>) = grouped.into_iter().unzip();
    let named = store.names(UidKind::TagKey, &uids).await?.into_iter().zip(values);
    let mut keys: Vec<_> = named.filter_map(|(name, values)| Some(KeyUse { name: name?, values })).collect();
    keys.sort_by(|a, b| b.values.len().cmp(&a.values.len()).then_with(|| a.name.cmp(&b.name)));
    Ok(keys)
}

impl KeyUse {
    fn to_json(&self) -> serde_json::Value {
        let series: usize = self.values.iter().map(|(_, series)| series).sum();
        json!({ "key": self.name, "values": self.values.len(), "series": series })
    }

    /// The most used of the values that contain `search`, which is in lower case. Names are fetched only as needed.
    async fn top_values(&mut self, store: &dyn Store, search: &str, limit: usize) -> Result<Vec<serde_json::Value>> {
        let mut top = Vec::new();
        self.values.sort_unstable_by_key(|&(uid, series)| (Reverse(series), uid));
        for batch in self.values.chunks(if search.is_empty() { limit.max(1) } else { NAMES_AT_ONCE }) {
            if top.len() == limit {
                break;
            }
            let uids: Vec<_> = batch.iter().map(|&(uid, _)| uid).collect();
            let named = store.names(UidKind::TagValue, &uids).await?.into_iter().zip(batch);
            let found = named.filter_map(|(name, (_, series))| {
                name.filter(|name| name.to_lowercase().contains(search))
                    .map(|name| json!({ "value": name, "series": series }))
            });
            top.extend(found.take(limit - top.len()));
        }
        Ok(top)
    }
}
