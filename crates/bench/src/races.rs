//! What each race does to a side, and what it measures.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use foldhash::HashMap;

use crate::dataset::Dataset;
use crate::machine::disk_bytes;
use crate::options::{Options, Phase, Race};
use crate::peers::{Peer, Tidemark};
use crate::queries::{self, Query, Shape};
use crate::report::{Column, Figure, Report, grouped};
use crate::send::{self, BUSY_POINTS_PER_SECOND, PUT_CONNECTIONS, Puts};
use crate::server::Server;
use crate::timing;

/// Points a request, and the most points to send so.
const PUT_SIZES: [(usize, usize); 2] = [(50, 2_000_000), (5000, 10_000_000)];
const QUERY_BUDGET: Duration = Duration::from_millis(250);
/// Long enough for a side's threads to stop polling and sleep, as they do between a dashboard's requests.
const PAUSE: Duration = Duration::from_millis(1);

pub struct Track<'a> {
    pub options: &'a Options,
    pub dataset: &'a Dataset,
    pub peers: &'a [Box<dyn Peer>],
}

impl Track<'_> {
    /// Runs a race of the data set on every side and prints its tables. Says whether the first side finished every row.
    pub fn run(&self, race: Race) -> Result<bool> {
        let mut report = Report::new(self.peers.iter().map(|peer| peer.name()).collect());
        match race {
            Race::Telnet => {
                self.on_every_side(&mut report, "telnet", |peer, home, column| self.telnet(peer, home, column))?
            }
            Race::Put => self.put(&mut report)?,
            Race::Queries => {
                let mut queries = queries::all(self.dataset)?;
                queries.retain(|query| self.options.wants_row(&query.name));
                let mut quiz = Quiz { queries, shapes: HashMap::default() };
                self.on_every_side(&mut report, "queries", |peer, home, column| {
                    self.queries(&mut quiz, peer, home, column)
                })?;
            }
            Race::Features | Race::Billion => return Ok(true),
        }
        print!("{report}");
        Ok(report.first_side_finished())
    }

    fn on_every_side(
        &self,
        report: &mut Report,
        race: &str,
        mut run: impl FnMut(&dyn Peer, &Path, &mut Column<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut sides = self.peers.iter().map(Box::as_ref).enumerate();
        sides.try_for_each(|(side, peer)| {
            on_one_side(self.options, peer, race, report.column(side), |home, column| run(peer, home, column))
        })
    }

    fn telnet(&self, peer: &dyn Peer, home: &Path, column: &mut Column<'_>) -> Result<()> {
        let server = Server::start(peer, home, self.dataset)?;
        let ingest = Ingest::time(&server, || send::telnet(&server, &self.dataset.streams))?;
        let peak_memory = server.peak_memory_bytes()?;
        server.check_stored(self.dataset, self.dataset.points_by_metric())?;
        column.table(&format!("Telnet ingest over {} connections", self.dataset.streams.len()));
        ingest.report("", self.dataset.points, column);
        column.record("peak memory", Figure::Memory(peak_memory));

        peer.merge(&server)?;
        let data_dir = server.data_dir.clone();
        server.stop()?;
        let bytes = disk_bytes(&data_dir) - peer.cache_dir().map_or(0, |name| disk_bytes(&data_dir.join(name)));
        column.record("bytes a point on disk, merged", Figure::Ratio(bytes as f64 / self.dataset.points as f64));
        Ok(())
    }

    fn put(&self, report: &mut Report) -> Result<()> {
        for (points_each, max_points) in PUT_SIZES {
            for (encoding, is_gzip) in [("plain", false), ("gzip", true)] {
                let name = format!("{} a request {encoding}", grouped(points_each as u64));
                if !self.options.wants_row(&name) {
                    continue;
                }
                let puts = Puts::prepare(self.dataset, max_points, points_each, is_gzip)?;
                let sent = || puts.points_by_metric.iter().map(|(metric, &points)| (metric.as_str(), points));
                self.on_every_side(report, &name, |peer, home, column| {
                    let server = Server::start(peer, home, self.dataset)?;
                    let ingest = Ingest::time(&server, || puts.send(&server))?;
                    server.check_stored(self.dataset, sent())?;
                    column.table(&format!("/api/put over {PUT_CONNECTIONS} connections"));
                    ingest.report(&format!("{name}: "), sent().map(|(_, points)| points).sum(), column);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    fn queries(&self, quiz: &mut Quiz, peer: &dyn Peer, home: &Path, column: &mut Column<'_>) -> Result<()> {
        let wanted = |phase| self.options.phase.contains(&phase);
        let mut server = Server::start(peer, home, self.dataset)?;
        send::telnet(&server, &self.dataset.streams)?;
        peer.await_visible(&server)?;
        server.check_stored(self.dataset, self.dataset.points_by_metric())?;
        if wanted(Phase::Fresh) {
            quiz.ask(&server, "Queries on fresh data", Runs::Repeated, column);
        }
        if wanted(Phase::Merged) || wanted(Phase::Paced) {
            peer.merge(&server)?;
        }
        if wanted(Phase::Merged) {
            quiz.ask(&server, "Queries on merged data", Runs::Repeated, column);
        }
        if wanted(Phase::Paced) {
            quiz.ask(&server, "Queries on merged data, each after a pause", Runs::Paced, column);
        }
        let mut process = vec![("peak memory", Figure::Memory(server.peak_memory_bytes()?))];
        if wanted(Phase::Restarted) {
            server.stop()?;
            server = Server::start(peer, home, self.dataset)?;
            process.push(("start-up after a clean stop", Figure::Time(server.start_up)));
            quiz.ask(&server, "Queries just after a restart, first run", Runs::First, column);
        }
        if wanted(Phase::Busy) {
            let title = format!("Queries while {} points a second arrive", grouped(BUSY_POINTS_PER_SECOND.into()));
            send::while_sending(&server, &self.dataset.sequel(), || quiz.ask(&server, &title, Runs::Repeated, column))?;
            drop(server);
            process.push(("start-up after kill -9", Figure::Time(Server::start(peer, home, self.dataset)?.start_up)));
        }
        column.table("The process that answered them");
        process.into_iter().for_each(|(name, figure)| column.record(name, figure));
        Ok(())
    }
}

/// Runs a race that makes its own data and that only Tidemark can run, and prints its tables. Says whether the first
/// side finished every row.
pub fn run_on_tidemark(
    options: &Options,
    race: &str,
    run: fn(&Options, &Tidemark, &Path, &mut Column<'_>) -> Result<()>,
) -> Result<bool> {
    let sides: Vec<_> = options.tsdb.iter().cloned().map(Tidemark).collect();
    ensure!(!sides.is_empty(), "--race {race} needs --tsdb");
    let mut report = Report::new(sides.iter().map(Peer::name).collect());
    for (side, peer) in sides.iter().enumerate() {
        on_one_side(options, peer, race, report.column(side), |home, column| run(options, peer, home, column))?;
    }
    print!("{report}");
    Ok(report.first_side_finished())
}

/// Gives `run` a new directory, and notes its failure in the column.
fn on_one_side(
    options: &Options,
    peer: &dyn Peer,
    race: &str,
    mut column: Column<'_>,
    run: impl FnOnce(&Path, &mut Column<'_>) -> Result<()>,
) -> Result<()> {
    eprintln!("{}: {race}", peer.name());
    let home = tempfile::tempdir_in(&options.dir)?;
    if let Err(error) = run(home.path(), &mut column) {
        column.fail(race, &error);
    }
    Ok(())
}

/// What taking points cost a side.
struct Ingest {
    until_visible: Duration,
    until_compressed: Duration,
    until_merged: Duration,
    cpu: Duration,
}

impl Ingest {
    fn time(server: &Server<'_>, send: impl FnOnce() -> Result<()>) -> Result<Self> {
        // So that no side waits for the disk to finish the work of the one before.
        rustix::fs::sync();
        let (started, cpu_before) = (Instant::now(), server.cpu_time()?);
        send()?;
        server.peer.await_visible(server)?;
        let until_visible = started.elapsed();
        server.peer.compress(server)?;
        let until_compressed = started.elapsed();
        server.peer.settle(server)?;
        Ok(Self {
            until_visible,
            until_compressed,
            until_merged: started.elapsed(),
            cpu: server.cpu_time()? - cpu_before,
        })
    }

    fn report(&self, prefix: &str, points: u64, column: &mut Column<'_>) {
        let rate = |time: Duration| Figure::Rate(points as f64 / time.as_secs_f64());
        column.record(&format!("{prefix}points a second, until visible"), rate(self.until_visible));
        column.record(&format!("{prefix}points a second, until compressed"), rate(self.until_compressed));
        column.record(&format!("{prefix}points a second, until merged"), rate(self.until_merged));
        column.record(&format!("{prefix}CPU a point, merging included"), Figure::Time(self.cpu.div_f64(points as f64)));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Runs {
    First,
    /// The median of the runs after the first.
    Repeated,
    /// The same, each after a pause.
    Paced,
}

/// The queries, and the shape of the first answer that each got.
struct Quiz {
    queries: Vec<Query>,
    shapes: HashMap<String, Shape>,
}

impl Quiz {
    fn ask(&mut self, server: &Server<'_>, title: &str, runs: Runs, column: &mut Column<'_>) {
        column.table(title);
        column.show_mean();
        for query in &self.queries {
            let Some(request) = query.request(server.peer.dialect()) else { continue };
            let mut time = || {
                let started = Instant::now();
                let reply = server.http.send(request)?;
                let first_time = started.elapsed();
                let shape = Shape::of(&serde_json::from_slice(&reply)?)?;
                ensure!(!shape.is_empty(), "the answer is empty");
                let expected = *self.shapes.entry(query.name.clone()).or_insert(shape);
                ensure!(shape.agrees_with(expected), "the answer has {shape}, but the first had {expected}");
                match runs {
                    Runs::First => Ok(first_time),
                    Runs::Repeated => timing::repeated(QUERY_BUDGET, || server.http.send(request)),
                    Runs::Paced => timing::paced(QUERY_BUDGET, PAUSE, || server.http.send(request)),
                }
            };
            match time() {
                Ok(time) => column.record(&query.name, Figure::Time(time)),
                Err(error) => column.fail(&query.name, &error),
            }
        }
    }
}
