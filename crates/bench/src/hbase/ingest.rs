//! Live traffic and backfills. Each side has a table of its own, and both tables get the same points in the same order.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use tidemark_fleet::{Fleet, METRICS_PER_HOST};

use super::cluster::Cluster;
use super::daemon::Daemon;
use super::{JAVA, TIDEMARK};
use crate::dataset::Dataset;
use crate::options::{Options, Race};
use crate::report::{Figure, Report, grouped};
use crate::send::{self, PUT_CONNECTIONS, Puts};
use crate::server::Server;
use crate::timing::median;

const PACKS: &str = "tsd.storage.hbase.pack_cells";
const LIVE_SERIES: u64 = 20_000;
const POINTS_IN_HEAT: u64 = 800_000;
/// A backfill replays this share of the series, for that much longer.
const BACKFILL_SHARE: u64 = 10;
/// Each figure is the median of this many heats.
const HEATS: usize = 5;
/// HBase's compiler is busy for its first eight million cells or so. A later kind of traffic needs one heat.
const FIRST_WARM_UP_HEATS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Traffic {
    /// Each connection waits for an answer after each interval, so that no batch holds two points of a row.
    LiveTelnet,
    /// Likewise, since no request holds more than one interval of its hosts.
    LivePut,
    /// Telnet at full speed.
    Backfill,
}

/// A daemon and what its heats have cost.
struct Runner<'a> {
    daemon: &'a Daemon<'a>,
    server: Server<'a>,
    heats: Vec<Heat>,
}

#[derive(Clone, Copy)]
struct Heat {
    time: Duration,
    daemon_cpu: Duration,
    hbase_cpu: Duration,
}

pub fn race(cluster: &Cluster, options: &Options, wants: impl Fn(Race) -> bool, report: &mut Report) -> Result<()> {
    let (series, points) = (options.series.unwrap_or(LIVE_SERIES), options.points.unwrap_or(POINTS_IN_HEAT));
    let mut start_secs = Fleet::default().start_secs;
    let mut next_dataset = |series: u64, streams: usize| {
        let fleet =
            Fleet { seed: options.seed, hosts: series as usize / METRICS_PER_HOST, start_secs, ..Fleet::default() };
        let dataset = Dataset::generate(fleet, points.div_ceil(series), streams)?;
        start_secs = (dataset.end_secs as u32).next_multiple_of(10);
        anyhow::Ok(dataset)
    };
    let daemons = [(TIDEMARK, "single", false), (JAVA, "java", false), (TIDEMARK, "packed", true)]
        .map(|(side, table, packs)| Daemon::create(cluster, side, table.into(), vec![format!("{PACKS}={packs}")]));
    let daemons = daemons.into_iter().collect::<Result<Vec<_>>>()?;
    let (any_dataset, mut runners) = (next_dataset(series, 1)?, Vec::new());
    for daemon in &daemons {
        runners.push(Runner { daemon, server: daemon.start(&any_dataset)?, heats: Vec::new() });
    }

    let mut warm_up_heats = FIRST_WARM_UP_HEATS;
    for (traffic, race, name, series) in [
        (Traffic::LiveTelnet, Race::Telnet, "Live telnet", series),
        (Traffic::LivePut, Race::Put, "Live /api/put", series),
        (Traffic::Backfill, Race::Telnet, "Backfill", (series / BACKFILL_SHARE).max(10)),
    ] {
        if !wants(race) || !options.wants_row(name) {
            continue;
        }
        let runners = if traffic == Traffic::Backfill { &mut runners[..] } else { &mut runners[..=JAVA] };
        // Requests are cut from the streams in turn, so only a single stream keeps them in time order.
        let streams = if traffic == Traffic::LivePut { 1 } else { options.connections.into() };
        let mut points = 0;
        let heats = std::mem::replace(&mut warm_up_heats, 1) + HEATS;
        for heat in 1..=heats {
            eprintln!("{name}: heat {heat} of {heats}");
            let dataset = next_dataset(series, streams)?;
            points = dataset.points;
            runners.iter_mut().try_for_each(|runner| runner.run(traffic, &dataset))?;
        }
        let title = format!("{name}, {} series", grouped(series));
        let [single, java, packed @ ..] = runners else { continue };
        single.report(&title, points, report)?;
        java.report(&title, points, report)?;
        if let [packed] = packed {
            packed.report(&format!("{title}, packed"), points, report)?;
            java.report(&format!("{title}, packed"), points, report)?;
        }
        runners.iter_mut().for_each(|runner| runner.heats.clear());
    }
    Ok(())
}

impl Runner<'_> {
    fn run(&mut self, traffic: Traffic, dataset: &Dataset) -> Result<()> {
        let (Daemon { cluster, table, .. }, server) = (self.daemon, &self.server);
        let points_each = (dataset.series() / PUT_CONNECTIONS / METRICS_PER_HOST).max(1) * METRICS_PER_HOST;
        let puts = (traffic == Traffic::LivePut).then(|| Puts::prepare(dataset, usize::MAX, points_each, false));
        let puts = puts.transpose()?;
        let since_ms = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;

        let (started, daemon_cpu, hbase_cpu) = (Instant::now(), server.cpu_time()?, cluster.cpu_time()?);
        match &puts {
            Some(puts) => puts.send(server)?,
            None if traffic == Traffic::Backfill => send::telnet(server, &dataset.streams)?,
            None => send::telnet_in_steps(server, &dataset.streams, dataset.points as usize / dataset.series())?,
        }
        server.peer.await_visible(server)?;
        let time = started.elapsed();
        self.heats.push(Heat {
            time,
            daemon_cpu: server.cpu_time()? - daemon_cpu,
            hbase_cpu: cluster.cpu_time()? - hbase_cpu,
        });

        let mut stored = cluster.count_points(table, since_ms)?;
        // Java can report a point as stored while its last batch is still on the way. That is not held against it.
        if stored < dataset.points && self.daemon.side == JAVA {
            std::thread::sleep(Duration::from_secs(2));
            stored = cluster.count_points(table, since_ms)?;
        }
        ensure!(stored == dataset.points, "{} stored {stored} of {} points", server.peer.name(), dataset.points);
        // So that every heat begins with nothing in HBase's memory.
        cluster.flush(table)
    }

    fn report(&self, title: &str, points: u64, report: &mut Report) -> Result<()> {
        let typical = |figure: fn(&Heat) -> Duration| median(self.heats.iter().rev().take(HEATS).map(figure).collect());
        let mut column = report.column(self.daemon.side);
        column.table(title);
        column.record("points stored a second", Figure::Rate(points as f64 / typical(|heat| heat.time).as_secs_f64()));
        column.record("daemon CPU a point", Figure::Time(typical(|heat| heat.daemon_cpu).div_f64(points as f64)));
        column.record("HBase CPU a point", Figure::Time(typical(|heat| heat.hbase_cpu).div_f64(points as f64)));
        column.record("daemon's peak memory so far", Figure::Memory(self.server.peak_memory_bytes()?));
        Ok(())
    }
}
