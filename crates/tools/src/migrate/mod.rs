//! `tsdb migrate`: makes one store a copy of the other.
//!
//! Every run does the same. It takes a checksum of each metric's every day on both sides, refuses a target that holds
//! anything the `ledger` does not account for, and copies the days that differ. So a first copy, a resumed one and a
//! catch-up are one piece of code.

mod digest;
mod ledger;
mod points;
mod records;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tidemark::{Database, Settings};
use tidemark_model::{Kind, RollupConfig, Uid, UidKind, Window};
use tokio::runtime::Handle;

use self::digest::{DAY_MS, Days, Family};
use self::ledger::Ledger;
use self::points::{Stretch, metric_and_day, part, stretches};
use self::records::Records;
use crate::console::{Console, Unit, counted};
use crate::{ConfigFlags, SUCCESS, Status};

const BACKEND: &str = "tsd.storage.backend";
const LEDGER_FOLDER: &str = "migrations";

const EXAMPLES: &str = "Examples:
  tsdb migrate --to embedded --config /etc/opentsdb/opentsdb.conf --data-dir /var/lib/tidemark
  tsdb migrate --to hbase --zkquorum zk1,zk2 --data-dir /var/lib/tidemark

The settings describe both stores. Run it again to resume, or to catch up with the source.";

/// The arguments of `tsdb migrate`.
#[derive(Debug, clap::Args, Serialize, Deserialize)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The store to fill. It must hold nothing but what earlier runs put there
    #[arg(long, value_name = "STORE")]
    to: Side,
    /// How many metrics or days to work on at once
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
enum Side {
    Embedded,
    Hbase,
}

/// A migration, for whoever holds the embedded store.
#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    args: Args,
    flags: ConfigFlags,
}

impl Plan {
    /// Also gives the embedded side's settings.
    pub fn new(args: Args, flags: ConfigFlags) -> Result<(Self, Settings)> {
        let settings = flags.load(&[(BACKEND, Some("embedded".into()))])?;
        // A daemon in another working directory must read the same file.
        let file = settings.file().map(std::path::absolute).transpose()?;
        let plan = Self { args, flags: file.into_iter().fold(flags, ConfigFlags::with_file) };
        let hbase = plan.hbase_settings()?;
        ensure!(
            hbase.file().is_some() || hbase.was_given("tsd.storage.hbase.zk_quorum") || hbase.hbase_registry.is_some(),
            "say where HBase is, with --config or --zkquorum"
        );
        Ok((plan, settings))
    }

    pub(crate) fn fills_embedded_store(&self) -> bool {
        self.args.to == Side::Embedded
    }

    fn hbase_settings(&self) -> Result<Settings> {
        let mut settings =
            self.flags.load(&[(BACKEND, Some("hbase".into())), ("tsd.storage.data_dir", Some(String::new()))])?;
        settings.compaction = false;
        // A packed cell is what OpenTSDB's own compaction would leave, at a fraction of the cost.
        settings.pack_cells = !settings.appends && !settings.use_point_timestamp;
        Ok(settings)
    }
}

pub(crate) async fn run(plan: &Plan, embedded: &Database, console: &dyn Console) -> Result<Status> {
    let settings = plan.hbase_settings()?;
    let rollups = settings.rollup_config()?;
    let direction = if plan.fills_embedded_store() { "from" } else { "to" };
    // Nearly every cluster's table is `tsdb`, and one cluster's ledger must not excuse replacing its copy with another's.
    let cluster = format!("{:?} {} {}", settings.hbase_registry, settings.zookeeper_quorum, settings.zookeeper_base);
    let cluster = xxhash_rust::xxh3::xxh3_64(cluster.as_bytes());
    let name = format!("{direction}-{}-{cluster:016x}.jsonl", settings.data_table.replace('/', "_"));
    let ledger =
        embedded.settings().data_directory().context("there is no data directory")?.join(LEDGER_FOLDER).join(name);
    let hbase = Database::open(settings).await.context("cannot open the tables in HBase")?;
    let (source, target) = if plan.fills_embedded_store() { (&hbase, embedded) } else { (embedded, &hbase) };
    if rollups.is_none() {
        console.note("The settings have no rollups, so none are looked for")?;
    }
    let migration =
        Migration { source, target, kinds: kinds(rollups.as_ref()), threads: plan.args.threads.into(), console };
    let outcome = migration.run(&ledger).await;
    let closed = hbase.close().await;
    outcome.and_then(|()| Ok(closed.map(|()| SUCCESS)?))
}

fn kinds(rollups: Option<&RollupConfig>) -> Vec<Kind> {
    let mut kinds = vec![Kind::Number, Kind::Histogram];
    if let Some(rollups) = rollups {
        kinds.push(Kind::PreAggregate);
        for interval in rollups.intervals().iter().filter(|interval| !interval.is_default) {
            kinds.extend(rollups.aggregators().flat_map(|(_, id)| [interval.kind(id, false), interval.kind(id, true)]));
        }
    }
    kinds
}

struct Migration<'a> {
    source: &'a Database,
    target: &'a Database,
    kinds: Vec<Kind>,
    threads: usize,
    console: &'a dyn Console,
}

/// A metric, and the days of it that earlier runs wrote.
struct Metric {
    name: String,
    recorded_days: BTreeSet<i64>,
}

impl Migration<'_> {
    async fn run(&self, ledger: &Path) -> Result<()> {
        let (from, to) = (self.source.store().uid_widths(), self.target.store().uid_widths());
        ensure!(
            from == to,
            "the source has {from:?} and the target {to:?}. Give both the same tsd.storage.uid.width.*"
        );
        let mut ledger = Ledger::open(ledger)?;
        self.console.begin_long_work()?;
        self.check_records(&mut ledger).await?;
        let metrics = self.metrics(&ledger).await?;
        let (stretches, unchanged_points) = self.survey(&metrics, &ledger)?;

        // Names go first so that points can be queried as they arrive, and again for series that began meanwhile.
        self.copy_records(Records::names(), &ledger).await?;
        let (done, total) = (AtomicU64::new(0), stretches.iter().map(|stretch| stretch.points).sum());
        self.in_parallel(&stretches, async |stretch| {
            let on_copied =
                |points| self.console.progress(Unit::Points.of(done.fetch_add(points, Relaxed) + points, total));
            let copied = stretch.copy((&**self.source.store(), &**self.target.store()), &ledger, on_copied).await;
            copied.with_context(|| {
                format!("cannot copy {}", describe(&metrics[&stretch.family.metric], stretch.days.start))
            })
        })?;
        let records = self.copy_records(Records::all(), &ledger).await?;

        let (copied, unchanged) = (counted(done.into_inner(), "point"), indicatif::HumanCount(unchanged_points));
        self.console.print_line(&format!("Copied and verified {copied}; {unchanged} more were there already"))?;
        self.console.print_line(&format!("Both stores have {}", records.join(", ")))
    }

    async fn check_records(&self, ledger: &mut Ledger) -> Result<()> {
        let mut found = Vec::new();
        for records in Records::all() {
            found.push((records, records.digest(self.target).await?));
        }
        if found.iter().all(|(_, digest)| digest.count == 0) {
            return ledger.clear();
        }
        match found.into_iter().find(|(records, digest)| !ledger.explains(&records.to_string(), *digest)) {
            Some((records, _)) => Err(written_by_others(&format!("its {records}"))),
            None => Ok(()),
        }
    }

    async fn copy_records(&self, all: impl Iterator<Item = Records>, ledger: &Ledger) -> Result<Vec<String>> {
        let mut counts = Vec::new();
        for records in all {
            ledger.record([(records.to_string(), None)])?;
            let digest =
                records.copy(self.source, self.target).await.with_context(|| format!("cannot copy the {records}"))?;
            ledger.record([(records.to_string(), Some(digest))])?;
            counts.push(format!("{} {records}", digest.count));
        }
        Ok(counts)
    }

    /// Those of either store, and those that were copied before and have since lost their names.
    async fn metrics(&self, ledger: &Ledger) -> Result<BTreeMap<Uid, Metric>> {
        let named = |name| Metric { name, recorded_days: BTreeSet::new() };
        let mut metrics = BTreeMap::new();
        for db in [self.target, self.source] {
            let names = db.catalog().name_pages(UidKind::Metric).collect().await?;
            metrics.extend(names.into_iter().map(|(name, uid)| (uid, named(name.to_string()))));
        }
        for (uid, day) in ledger.parts().filter_map(metric_and_day) {
            metrics.entry(uid).or_insert_with(|| named(format!("the metric {}", uid.0))).recorded_days.insert(day);
        }
        Ok(metrics)
    }

    /// Reads both stores. Returns what to copy, and how many points need no copying.
    fn survey(&self, metrics: &BTreeMap<Uid, Metric>, ledger: &Ledger) -> Result<(Vec<Stretch>, u64)> {
        let (all, source_points, done) = (Mutex::new(Vec::new()), AtomicU64::new(0), AtomicU64::new(0));
        self.in_parallel(&Vec::from_iter(metrics), async |&(&uid, metric)| {
            for &kind in &self.kinds {
                let family = Family { metric: uid, kind };
                let target = family.digest(&**self.target.store(), Window::ALL).await?;
                check_days(family, metric, &target, ledger)?;
                let source = family.digest(&**self.source.store(), Window::ALL).await;
                let source = source.with_context(|| format!("cannot read {}", metric.name))?;
                let unfinished =
                    metric.recorded_days.iter().copied().filter(|&day| ledger.is_unfinished(&part(family, day)));
                all.lock().extend(stretches(family, &source, &target, &unfinished.collect()));
                source_points.fetch_add(source.0.values().map(|digest| digest.count).sum(), Relaxed);
            }
            self.console.progress(Unit::Metrics.of(done.fetch_add(1, Relaxed) + 1, metrics.len() as u64))
        })?;
        let mut all = all.into_inner();
        // Stores take data best in the order of time.
        all.sort_by_key(|stretch| (stretch.days.start, stretch.family.metric));
        let unchanged = source_points.into_inner() - all.iter().map(|stretch| stretch.points).sum::<u64>();
        Ok((all, unchanged))
    }

    /// The work decodes and hashes between its waits, so each worker is a thread. The first failure stops them all.
    fn in_parallel<Item: Sync>(&self, items: &[Item], work: impl AsyncFn(&Item) -> Result<()> + Sync) -> Result<()> {
        let (runtime, queue, has_failed) = (Handle::current(), Mutex::new(items.iter()), AtomicBool::new(false));
        let next = || queue.lock().next().filter(|_| !has_failed.load(Relaxed));
        let worker = || {
            let outcome = std::iter::from_fn(next).try_for_each(|item| runtime.block_on(work(item)));
            outcome.inspect_err(|_| has_failed.store(true, Relaxed))
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.threads).map(|_| scope.spawn(worker)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().unwrap_or_else(|_| bail!("a worker panicked")))
        })
    }
}

fn check_days(family: Family, metric: &Metric, target: &Days, ledger: &Ledger) -> Result<()> {
    let mut days = target.0.keys().chain(&metric.recorded_days);
    match days.find(|&&day| !ledger.explains(&part(family, day), target.get(day))) {
        Some(&day) => Err(written_by_others(&describe(metric, day))),
        None => Ok(()),
    }
}

fn describe(metric: &Metric, day: i64) -> String {
    let date = jiff::Timestamp::from_millisecond(day * DAY_MS).unwrap_or_default().strftime("%Y/%m/%d");
    format!("{} on {date}", metric.name)
}

fn written_by_others(what: &str) -> anyhow::Error {
    anyhow!(
        "something other than this migration has written to the target: see {what}. Nothing was changed. Migrate \
         into an empty store"
    )
}
