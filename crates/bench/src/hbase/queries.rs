//! Dashboard queries, which both sides answer from the same rows, in each state that rows pass through.

use std::time::Duration;

use anyhow::{Result, ensure};
use tidemark_fleet::{Fleet, GAUGE};

use super::cluster::Cluster;
use super::daemon::Daemon;
use super::{JAVA, TIDEMARK};
use crate::dataset::{Dataset, Line, pairs};
use crate::http::Request;
use crate::options::Options;
use crate::queries::Shape;
use crate::report::{Figure, Report};
use crate::server::{Server, run_to_end};
use crate::{send, timing};

const TABLE: &str = "queried";
const HOSTS: u64 = 400;
const HOURS: i64 = 6;
/// The gauge again, with one more tag, whose key sorts before `host`.
const SITED_GAUGE: &str = "sited.cpu.user";
/// Each side answers each query for this long unmeasured, and then for as long measured.
const TURN: Duration = Duration::from_millis(400);
/// How often all queries are gone through before the first figure, for the JVMs' compilers.
const WARM_UP_PASSES: usize = 2;

/// Each query's name, the hours that it covers, and its text. In the rows of `@`, `host` is the first tag; in those of
/// `%`, the second.
const QUERIES: [(&str, i64, &str); 10] = [
    ("one host, 1 h, raw", 1, "sum:@{host=web-000008}"),
    ("one host, 6 h", HOURS, "sum:1m-avg:@{host=web-000008}"),
    ("one host, 6 h, its tag not first", HOURS, "sum:1m-avg:%{host=web-000008}"),
    ("four hosts, 6 h, its tag not first", HOURS, "sum:1m-avg:%{host=web-000008|api-000017|db-000026|edge-000039}"),
    ("one rack of 20, 6 h, its tag not first", HOURS, "avg:1m-avg:@{rack=r03}"),
    ("an eighth of the hosts by wildcard, 1 h", 1, "avg:1m-avg:@{}{host=wildcard(web-*)}"),
    ("sum of all hosts, 1 h", 1, "sum:1m-avg:@"),
    ("rate of all hosts, 1 h", 1, "sum:1m-avg:rate:@"),
    ("p99 of all hosts, 6 h", HOURS, "p99:5m-avg:@"),
    ("all hosts by data centre, 6 h", HOURS, "avg:5m-avg:@{dc=*}"),
];

pub fn race(cluster: &Cluster, options: &Options, report: &mut Report) -> Result<()> {
    let fleet = Fleet { seed: options.seed, hosts: options.series.unwrap_or(HOSTS) as usize, ..Fleet::default() };
    let end_secs = i64::from(fleet.start_secs) + HOURS * 3600;
    let dataset = Dataset::generate(fleet, HOURS as u64 * 360, 1)?;
    let queries = QUERIES.into_iter().filter(|(name, ..)| options.wants_row(name)).map(|(name, hours, text)| {
        let request = Request::new("/api/query").with("start", end_secs - hours * 3600).with("end", end_secs - 2);
        (name, request.with("m", text.replace('@', GAUGE).replace('%', SITED_GAUGE)))
    });
    let queries: Vec<_> = queries.collect();

    let daemon = |side| Daemon::create(cluster, side, TABLE.into(), Vec::new());
    let daemons = [daemon(TIDEMARK)?, daemon(JAVA)?];
    let servers = [daemons[TIDEMARK].start(&dataset)?, daemons[JAVA].start(&dataset)?];
    let (older, latest) = split_lines(&dataset, end_secs - 3600);
    send::telnet(&servers[TIDEMARK], &[older])?;
    cluster.flush(TABLE)?;
    send::telnet(&servers[TIDEMARK], &[latest])?;
    for _ in 0..WARM_UP_PASSES {
        queries.iter().try_for_each(|(_, request)| repeat(&servers[JAVA], request).map(drop))?;
    }

    let mut ask = |state: &str| {
        eprintln!("Queries: {state}");
        for (name, request) in &queries {
            let shapes = servers.iter().map(|server| Shape::of(&server.http.json(request)?));
            let shapes = shapes.collect::<Result<Vec<_>>>()?;
            ensure!(
                !shapes[0].is_empty() && shapes[0].agrees_with(shapes[1]),
                "{name}: {} and {}",
                shapes[0],
                shapes[1]
            );
            for (side, server) in servers.iter().enumerate() {
                repeat(server, request)?;
                let mut column = report.column(side);
                column.table(&format!("Queries, {state}"));
                column.show_mean();
                column.record(name, Figure::Time(repeat(server, request)?));
            }
        }
        anyhow::Ok(())
    };
    ask("uncompacted, the last hour still in HBase's memory")?;
    cluster.flush(TABLE)?;
    run_to_end(daemons[TIDEMARK].tsdb("fsck").args(["--full-scan", "--fix", "--compact"]))?;
    ask("compacted, with the tombstones still there")?;
    cluster.flush(TABLE)?;
    cluster.major_compact(TABLE)?;
    ask("after HBase's major compaction")
}

/// The lines of both gauges before a time, and from then on.
fn split_lines(dataset: &Dataset, boundary_secs: i64) -> (String, String) {
    let (mut older, mut latest) = (String::new(), String::new());
    let lines = dataset.streams.iter().flat_map(|stream| stream.lines()).filter_map(Line::parse);
    for Line { time, value, tags, .. } in lines.filter(|line| line.metric == GAUGE) {
        let (_, site) = pairs(tags).find(|&(key, _)| key == "dc").unwrap_or_default();
        let out = if time < boundary_secs { &mut older } else { &mut latest };
        *out += &format!("put {SITED_GAUGE} {time} {value} site={site} {tags}\nput {GAUGE} {time} {value} {tags}\n");
    }
    (older, latest)
}

/// The median time of one turn's runs.
fn repeat(server: &Server<'_>, request: &Request) -> Result<Duration> {
    timing::repeated(TURN, || server.http.send(request))
}
