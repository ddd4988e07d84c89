//! The race against Java OpenTSDB, with both daemons on one HBase that shares their cores.
//!
//! The sides take turns, so that each meets an equally warm HBase, and only after both JVMs have been warmed up.
//! Neither compacts, since that would change the rows under the race.

mod cluster;
mod daemon;
mod features;
mod ingest;
mod queries;

use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::cluster::Cluster;
use self::daemon::Daemon;
use crate::options::{Options, Race};
use crate::report::Report;
use crate::server::run_to_end;

/// The columns of the report.
const TIDEMARK: usize = 0;
const JAVA: usize = 1;

/// Runs the races and prints their tables. Says whether Tidemark finished every row.
pub fn run(options: &Options, local_hbase: &Path) -> Result<bool> {
    let tsdb = options.tsdb.first().context("--hbase needs --tsdb")?;
    ensure!(!options.race.contains(&Race::Billion), "--race billion is for the embedded store");
    let cluster = Cluster::start(local_hbase, tsdb, &options.dir)?;
    // Row keys have their tags in the order of these UIDs.
    let mut uid = Daemon::create(&cluster, TIDEMARK, "tsdb".into(), Vec::new())?.tsdb("uid");
    run_to_end(uid.args(["assign", "tagk", "site", "host", "dc", "rack", "service", "env"]))?;
    let wants = |race| options.race.is_empty() || options.race.contains(&race);
    let mut report = Report::new(vec!["Tidemark".into(), "Java OpenTSDB".into()]);
    if wants(Race::Telnet) || wants(Race::Put) {
        ingest::race(&cluster, options, wants, &mut report)?;
    }
    if wants(Race::Queries) {
        queries::race(&cluster, options, &mut report)?;
    }
    if options.race.contains(&Race::Features) {
        features::race(&cluster, options, &mut report)?;
    }
    print!("{report}");
    Ok(report.first_side_finished())
}
