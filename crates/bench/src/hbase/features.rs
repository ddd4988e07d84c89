//! The features on HBase. Each side has tables of its own, with names of its own.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::cluster::Cluster;
use super::daemon::Daemon;
use super::{JAVA, TIDEMARK};
use crate::features::{self, Input, LargeTimes, SIZES, Sheet, commands};
use crate::options::Options;
use crate::peers::{Peer, Tidemark};
use crate::report::Report;
use crate::server::{Server, run_to_end};

pub fn race(cluster: &Cluster, options: &Options, report: &mut Report) -> Result<()> {
    let (embedded, mut large_times) = (Tidemark(cluster.tsdb.clone()), [TIDEMARK, JAVA].map(|_| LargeTimes::default()));
    for size in SIZES {
        let home = tempfile::tempdir_in(&options.dir)?;
        let (source, input) = (Server::data_dir(home.path()), &Input::new(options, size, home.path())?);
        run_to_end(embedded.command("import", &source).arg(&input.file))?;
        if size == SIZES[0] && options.wants_row("import") {
            // HBase's compiler would otherwise be at work during the first import that counts.
            import(&new_tables(cluster, TIDEMARK, "warm-up".into())?, input)?;
        }
        for (side, large_times) in large_times.iter_mut().enumerate() {
            let mut sheet = Sheet { options, input, column: &mut report.column(side), large_times };
            let tables = |purpose| new_tables(cluster, side, format!("{purpose}-{size:?}-{side}"));
            let daemon = tables("served")?;
            eprintln!("{}: features, {size:?}", daemon.name());

            // This leaves one cell a row, which is Java's best case.
            let migrate = commands::time(daemon.tsdb("migrate").args(["--to=hbase", "--data-dir"]).arg(&source))?;
            check_table(&daemon, input)?;
            sheet.row("import", || import(&tables("imported")?, input));
            sheet.row("export", || commands::export(|| daemon.own_tool("scan", "DumpSeries"), input));
            if side == TIDEMARK {
                sheet.row("migrate to HBase", || Ok(migrate));
                sheet.row("migrate from HBase", || migrate_back(&daemon, &embedded, input, home.path()));
            }
            sheet.daemon_rows(&daemon.start(&input.dataset)?)?;
        }
    }
    Ok(())
}

fn new_tables(cluster: &Cluster, side: usize, table: String) -> Result<Daemon<'_>> {
    let mut settings = features::SETTINGS.map(String::from).to_vec();
    settings.push(format!("tsd.storage.hbase.uid_table={table}-uid"));
    Daemon::create(cluster, side, table, settings)
}

fn check_table(daemon: &Daemon<'_>, input: &Input) -> Result<()> {
    let stored = daemon.cluster.count_points(&daemon.table, 0)?;
    ensure!(stored == input.dataset.points, "it stored {stored} of {} points", input.dataset.points);
    daemon.cluster.flush(&daemon.table)
}

fn import(daemon: &Daemon<'_>, input: &Input) -> Result<Duration> {
    let time = commands::time(daemon.own_tool("import", "TextImporter").arg(&input.file))?;
    check_table(daemon, input).map(|()| time)
}

fn migrate_back(daemon: &Daemon<'_>, embedded: &Tidemark, input: &Input, parent: &Path) -> Result<Duration> {
    let home = tempfile::tempdir_in(parent)?;
    let target = Server::data_dir(home.path());
    let time = commands::time(daemon.tsdb("migrate").args(["--to=embedded", "--data-dir"]).arg(target))?;
    commands::check_store(embedded, home.path(), &input.dataset).map(|()| time)
}
