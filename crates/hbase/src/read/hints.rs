//! Finds out which tags come before a filtered key in a metric's rows, so that scans can seek to it.
//!
//! With `dc` before `host`, the rows of one host lie in as many places as there are data centres. A survey finds those
//! with one short scan each. Rows under a prefix that it has missed are still read, only without seeking.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use tidemark_hbase_rpc::Scan;
use tidemark_model::{Result, Uid};

use super::plan::first_row;
use crate::rows::after_prefix;
use crate::space::{Space, SpaceId};
use crate::store::Shared;

/// With more prefixes than this, each has too few rows for a seek to pay.
const MAX_PREFIXES: usize = 64;
const SURVEY_AGAIN_AFTER: Duration = Duration::from_secs(600);
const MAX_SURVEYS_KEPT: usize = 10_000;

/// The latest survey of each metric and tag key.
pub(crate) struct PrefixHints(Cache<(SpaceId, Uid, Uid), Survey>);

#[derive(Clone)]
struct Survey {
    prefixes: Arc<[Vec<u8>]>,
    begun: Instant,
}

impl Default for PrefixHints {
    fn default() -> Self {
        Self(Cache::new(MAX_SURVEYS_KEPT))
    }
}

impl PrefixHints {
    pub(crate) fn clear(&self) {
        self.0.clear();
    }
}

/// The tag bytes known to come before `key`. If that knowledge is missing or old, a survey of the first hour from
/// `base_secs` on begins, for the benefit of later queries.
pub(super) fn prefixes(shared: &Arc<Shared>, space: &Space, metric: Uid, key: Uid, base_secs: u32) -> Arc<[Vec<u8>]> {
    let (hints, id) = (&shared.prefix_hints.0, (space.id, metric, key));
    let known = hints.get(&id);
    let prefixes = known.as_ref().map_or_else(|| [Vec::new()].into(), |survey| survey.prefixes.clone());
    if key > Uid(1) && known.is_none_or(|survey| survey.begun.elapsed() > SURVEY_AGAIN_AFTER) {
        let begun = Instant::now();
        hints.insert(id, Survey { prefixes: prefixes.clone(), begun });
        let shared = shared.clone();
        tokio::spawn(async move {
            match survey(&shared, shared.spaces.get(id.0), metric, key, base_secs).await {
                Ok(Some(found)) => shared.prefix_hints.0.insert(id, Survey { prefixes: found.into(), begun }),
                Ok(None) | Err(_) => drop(shared.prefix_hints.0.remove(&id)),
            }
        });
    }
    prefixes
}

/// Hops from prefix to prefix through one hour of each bucket, since the salt can follow a tag. `None` if it finds no
/// row to tell by.
async fn survey(shared: &Shared, space: &Space, metric: Uid, key: Uid, base_secs: u32) -> Result<Option<Vec<Vec<u8>>>> {
    let (layout, mut prefixes) = (shared.layout(), BTreeSet::new());
    for bucket in 0..layout.buckets() {
        let [mut start, mut stop] = [base_secs, u32::MAX].map(|secs| layout.row_prefix(bucket, metric, secs));
        while start < stop
            && let Some(row) = first_row(space, Scan::new(start, stop)).await?
            && let Ok(parts) = layout.parse(row.key())
        {
            let length = parts.tags().take_while(|tag| tag.key < key).count() * layout.tag_width();
            prefixes.insert(parts.tag_bytes[..length].to_vec());
            if prefixes.len() > MAX_PREFIXES {
                return Ok(Some(Vec::new()));
            }
            start = after_prefix(row.key()[..layout.tags_offset() + length].to_vec());
            stop = after_prefix(row.key()[..layout.tags_offset()].to_vec());
        }
    }
    Ok((!prefixes.is_empty()).then(|| prefixes.into_iter().collect()))
}
