//! The race against Java OpenTSDB, with both daemons on one HBase that shares their cores.
//!
//! The sides take turns, so that each meets an equally warm HBase, and only after both JVMs have been warmed up.
//! Neither compacts, since that would change the rows under the race.

mod cluster;
mod daemon;
mod ingest;
mod queries;

use std::path::Path;

use anyhow::{Context, Result};

use self::cluster::Cluster;
use crate::options::{Options, Race};
use crate::report::Report;

/// The columns of the report.
const TIDEMARK: usize = 0;
const JAVA: usize = 1;

/// Runs the races and prints their tables. Says whether Tidemark finished every row.
pub fn run(options: &Options, local_hbase: &Path) -> Result<bool> {
    let tsdb = options.tsdb.first().context("--hbase needs --tsdb")?;
    let cluster = Cluster::start(local_hbase, tsdb, &options.dir)?;
    // Row keys have their tags in the order of these UIDs.
    cluster.create("tsdb")?;
    cluster.tool("tsdb", &["uid", "assign", "tagk", "site", "host", "dc", "rack", "service", "env"])?;
    let wants = |race| options.race.is_empty() || options.race.contains(&race);
    let mut report = Report::new(vec!["Tidemark".into(), "Java OpenTSDB".into()]);
    if wants(Race::Telnet) || wants(Race::Put) {
        ingest::race(&cluster, options, wants, &mut report)?;
    }
    if wants(Race::Queries) {
        queries::race(&cluster, options, &mut report)?;
    }
    print!("{report}");
    Ok(report.first_side_finished())
}
