//! Queries on a [`Database`].

use std::sync::Arc;
use std::time::Duration;

use tidemark_model::{Error, Result, Store};
use tidemark_query::{Answer, Engine, LimitOverride, Limits, Options, Query, ReadLimit, Rollups};

use crate::{Database, Settings};

/// The memory that is assumed where the system does not say.
const ASSUMED_MEMORY_BYTES: u64 = 4 << 30;

impl Database {
    /// Answers a query. Dropping the future stops the work.
    pub async fn query(&self, query: &Query) -> Result<Answer> {
        self.engine().run(query).await
    }

    /// The query engine, which also evaluates expressions.
    pub fn engine(&self) -> &Engine {
        &self.shared.engine
    }
}

pub(crate) fn engine(settings: &Settings, store: Arc<dyn Store>) -> Result<Engine> {
    let defaults = Options::default();
    let rollups = settings.rollup_config()?.map(|config| Rollups {
        config,
        tag_key: settings.rollups_tag_key.clone(),
        raw_tag_value: settings.rollups_raw_tag_value.clone(),
        split_queries: settings.rollups_split_query,
    });
    let options = Options {
        threads: settings.query_threads.unwrap_or(defaults.threads),
        timezone: settings.time_zone(),
        skip_unknown_values: settings.skip_unresolved_tag_values,
        allow_delete: settings.allow_delete,
        rollups,
        limits: limits(settings)?,
    };
    Ok(Engine::new(store, options))
}

fn limits(settings: &Settings) -> Result<Limits> {
    let overrides = settings.query_limit_overrides.as_ref().map(|path| {
        let json = std::fs::read_to_string(path)
            .map_err(|error| Error::Invalid(format!("Cannot read the query limits in {}: {error}", path.display())))?;
        LimitOverride::parse_list(&json)
    });
    let total_memory_bytes =
        settings.query_total_memory.map_or_else(|| memory_bytes() / 3, |size| size.0 as u64) as usize;
    Ok(Limits {
        timeout: (settings.query_timeout_ms > 0).then(|| Duration::from_millis(settings.query_timeout_ms)),
        series: settings.query_max_series,
        memory_bytes: settings.query_memory.map_or(total_memory_bytes / 2, |size| size.0).min(total_memory_bytes),
        total_memory_bytes,
        read: ReadLimit { points: settings.query_max_points, bytes: settings.query_max_bytes },
        overrides: overrides.transpose()?.unwrap_or_default(),
        may_lift_points: settings.query_may_lift_points,
        may_lift_bytes: settings.query_may_lift_bytes,
    })
}

/// The memory that this process may use: the least of the machine's and the limits of its control groups.
fn memory_bytes() -> u64 {
    let read = |path: &std::path::Path| std::fs::read_to_string(path).unwrap_or_default();
    let machine = read("/proc/meminfo".as_ref()).split_whitespace().nth(1).and_then(|kib| kib.parse::<u64>().ok());
    let groups = read("/proc/self/cgroup".as_ref());
    let group = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let root = std::path::Path::new("/sys/fs/cgroup");
    let files = std::path::Path::new(group).ancestors().map(|group| root.join(group).join("memory.max"));
    let caps =
        files.chain([root.join("memory/memory.limit_in_bytes")]).filter_map(|file| read(&file).trim().parse().ok());
    caps.fold(machine.map_or(ASSUMED_MEMORY_BYTES, |kib| kib * 1024), u64::min)
}
