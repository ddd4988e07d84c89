//! The HBase of a race.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tidemark_hbase_rpc::{Client, Config, Scan};
use tidemark_schema::Cell;
use tokio::runtime::Runtime;

use crate::machine;
use crate::server::{PATIENCE, free_ports, wait_until};

/// Otherwise HBase would merge one side's files during the other side's turn.
const NO_MERGING: [&str; 2] = ["hbase.hstore.compaction.min=1000", "hbase.hstore.blockingStoreFiles=1000"];

pub struct Cluster {
    pub script: PathBuf,
    pub tsdb: PathBuf,
    pub home: TempDir,
    quorum: String,
    process: Child,
    client: Client,
    runtime: Runtime,
}

impl Cluster {
    pub fn start(script: &Path, tsdb: &Path, parent: &Path) -> Result<Self> {
        let (home, [port]) = (tempfile::tempdir_in(parent)?, free_ports()?);
        let log = File::create(home.path().join("hbase.log"))?;
        let mut command = Command::new(script);
        command.arg("hbase").arg(home.path()).arg(port.to_string()).args(NO_MERGING).env_remove("TIDEMARK_TEST_RUN");
        let process = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn();
        let process = process.with_context(|| format!("cannot run {}", script.display()))?;

        let (quorum, runtime) = (format!("127.0.0.1:{port}"), Runtime::new()?);
        let client = Client::new(Config { operation_timeout: PATIENCE, ..Config::zookeeper(&quorum) });
        let mut cluster = Self { script: script.into(), tsdb: tsdb.into(), home, quorum, process, client, runtime };
        wait_until("HBase is ready", || {
            let log = std::fs::read_to_string(cluster.home.path().join("hbase.log"))?;
            ensure!(cluster.process.try_wait()?.is_none(), "HBase ended: {}", log.lines().last().unwrap_or_default());
            Ok(log.contains("Master has completed initialization"))
        })?;
        Ok(cluster)
    }

    /// What a daemon of either kind needs to write to a data table, or to read it. By default all share their names.
    pub fn settings(&self, table: &str) -> Vec<String> {
        vec![
            format!("tsd.storage.hbase.zk_quorum={}", self.quorum),
            format!("tsd.storage.hbase.data_table={table}"),
            "tsd.core.auto_create_metrics=true".into(),
            "tsd.storage.enable_compaction=false".into(),
        ]
    }

    pub fn flush(&self, table: &str) -> Result<()> {
        Ok(self.runtime.block_on(self.client.admin().flush(table))?)
    }

    pub fn major_compact(&self, table: &str) -> Result<()> {
        Ok(self.runtime.block_on(self.client.admin().major_compact(table))?)
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        machine::cpu_time(self.process.id())
    }

    /// How many points a table holds in cells that were written since a time.
    pub fn count_points(&self, table: &str, since_ms: i64) -> Result<u64> {
        self.runtime.block_on(async {
            let scan = Scan::new([], []).time_range(since_ms..i64::MAX).cache_blocks(false);
            let (mut scanner, mut points, mut count) = (self.client.table(table).scan(scan), Vec::new(), 0);
            while let Some(rows) = scanner.next().await? {
                for cell in rows.iter().flat_map(|row| row.cells()) {
                    Cell { qualifier: cell.qualifier, value: cell.value, written_ms: 0 }.read_points(&mut points)?;
                }
                count += points.drain(..).count() as u64;
            }
            Ok(count)
        })
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
