//! The features that are commands. Their times include the start of the process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use tidemark_fleet::Fleet;

use super::{Input, expect};
use crate::dataset::Dataset;
use crate::feed::Feed;
use crate::peers::{Peer, Tidemark};
use crate::server::{Server, run_to_end};
use crate::timing;

/// The input's own store is copied in less time than a process takes to start. So the store that is backed up covers
/// this many times as long, and has floats that hardly compress.
const BACKUP_LENGTH: u64 = 10;

pub fn time(command: &mut Command) -> Result<Duration> {
    // So that it does not wait for the disk to finish earlier work.
    rustix::fs::sync();
    timing::once(|| run_to_end(command))
}

/// Checks that the embedded store under `home` holds the data set.
pub fn check_store(tidemark: &Tidemark, home: &Path, dataset: &Dataset) -> Result<()> {
    let server = Server::start(tidemark, home, dataset)?;
    server.check_stored(dataset, dataset.points_by_metric())?;
    server.stop()
}

/// Writes every point to a file, with a side's `scan` command.
pub fn export(scan: impl Fn() -> Command, input: &Input) -> Result<Duration> {
    let path = input.file.with_file_name("exported.txt");
    let times = (0..timing::MIN_RUNS).map(|_| {
        let mut command = scan();
        command.args(["--import".to_owned(), input.fleet.start_secs.to_string(), input.end_secs().to_string()]);
        command.args(input.dataset.metrics.keys().flat_map(|metric| ["sum", metric]));
        let time = time(command.stdout(File::create(&path)?))?;
        expect("lines", BufReader::new(File::open(&path)?).split(b'\n').count(), input.dataset.points as usize)?;
        fs::remove_file(&path)?;
        Ok(time)
    });
    times.collect::<Result<_>>().map(timing::median)
}

/// Makes full backups through a daemon, and checks one by restoring it.
pub fn backup(tidemark: &Tidemark, input: &Input, parent: &Path, connections: u16) -> Result<Duration> {
    let (home, restored) = (tempfile::tempdir_in(parent)?, tempfile::tempdir_in(parent)?);
    let (fleet, steps) = (Fleet { full_precision: true, ..input.fleet.clone() }, input.steps * BACKUP_LENGTH);
    let start_secs = fleet.start_secs - steps as u32 * fleet.interval_secs;
    let fleet = Fleet { start_secs, ..fleet };
    let outline = Dataset::outline(fleet.clone(), steps)?;
    let server = Server::start(tidemark, home.path(), &outline)?;
    let mut feed = Feed::new(&server, fleet, connections)?;
    feed.send(steps, |_| {})?;
    feed.sync()?;
    tidemark.merge(&server)?;

    let backup = |run| home.path().join(format!("backup-{run}"));
    let times = (0..timing::MIN_RUNS).map(|run| time(tidemark.command("backup", &server.data_dir).arg(backup(run))));
    let times = times.collect::<Result<_>>()?;
    run_to_end(tidemark.command("restore", &Server::data_dir(restored.path())).arg(backup(0)))?;
    check_store(tidemark, restored.path(), &outline).map(|()| timing::median(times))
}
