//! A daemon of either kind, on one data table of the cluster.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use super::JAVA;
use super::cluster::Cluster;
use crate::dataset::Dataset;
use crate::http::Request;
use crate::peers::{Launch, Peer};
use crate::server::{Server, free_ports, run_to_end, wait_until};

/// By default Java's client holds a batch that is not full for a second, which would count against it at the end.
const JAVA_FLUSHES_PROMPTLY: &str = "hbase.rpcs.buffered_flush_interval=50";

pub struct Daemon<'a> {
    pub cluster: &'a Cluster,
    pub side: usize,
    pub table: String,
    settings: Vec<String>,
    /// The same settings, for Java's tools.
    config_file: PathBuf,
}

impl<'a> Daemon<'a> {
    /// Creates those of its tables that do not exist.
    pub fn create(cluster: &'a Cluster, side: usize, table: String, more_settings: Vec<String>) -> Result<Self> {
        let (home, settings) = (cluster.home.path(), [cluster.settings(&table), more_settings].concat());
        let (config_file, shared) =
            (home.join(format!("{table}.conf")), fs::read_to_string(home.join("opentsdb.conf"))?);
        fs::write(&config_file, format!("{shared}{}\n{JAVA_FLUSHES_PROMPTLY}\n", settings.join("\n")))?;
        let daemon = Self { cluster, side, table, settings, config_file };
        run_to_end(daemon.tsdb("init-tables").arg("--compression=none"))?;
        Ok(daemon)
    }

    pub fn start(&self, dataset: &Dataset) -> Result<Server<'_>> {
        let home = self.cluster.home.path().join(format!("{}-{}", self.table, self.side));
        fs::create_dir_all(&home)?;
        Server::start(self, &home, dataset)
    }

    /// A command of Tidemark on its tables.
    pub fn tsdb(&self, name: &str) -> Command {
        let mut command = Command::new(&self.cluster.tsdb);
        command.arg(name).args(self.settings.iter().map(|setting| format!("--set={setting}")));
        command
    }

    /// The same command, or Java's class for it if that is its side.
    pub fn own_tool(&self, name: &str, class: &str) -> Command {
        if self.side != JAVA {
            return self.tsdb(name);
        }
        let mut command = self.java("tsdb");
        command.args([class, "--config"]).arg(&self.config_file);
        command
    }

    fn java(&self, part: &str) -> Command {
        let mut command = Command::new(&self.cluster.script);
        command.arg(part).arg(self.cluster.home.path()).env_remove("TIDEMARK_TEST_RUN");
        command
    }
}

impl Peer for Daemon<'_> {
    fn name(&self) -> String {
        if self.side == JAVA { "Java OpenTSDB" } else { "Tidemark" }.to_owned()
    }

    fn launch(&self, _: &Path, _: &Dataset) -> Result<Launch> {
        let [port] = free_ports()?;
        let mut command;
        if self.side == JAVA {
            command = self.java("tsd");
            command.arg(port.to_string()).args(&self.settings).arg(JAVA_FLUSHES_PROMPTLY);
        } else {
            command = self.tsdb("tsd");
            command.args(["--bind=127.0.0.1", &format!("--port={port}")]);
        }
        Ok(Launch { command, telnet_port: port, put_port: port, query_port: port })
    }

    /// For the compilers of Java's and HBase's JVMs.
    fn warm_up(&self) -> Duration {
        Duration::from_millis(if self.side == JAVA { 2500 } else { 500 })
    }

    /// Tidemark answers only once the points are stored. Java answers once they are queued.
    fn await_visible(&self, server: &Server<'_>) -> Result<()> {
        wait_until("Java's client is idle", || {
            if self.side != JAVA {
                return Ok(true);
            }
            let clients = server.http.json(&Request::new("/api/stats/region_clients"))?;
            let is_idle = |client: &Value| {
                ["rpcsInFlight", "pendingRPCs", "pendingBatchedRPCs"].iter().all(|queue| client[queue] == 0)
            };
            Ok(clients.as_array().context("no list of region clients")?.iter().all(is_idle))
        })
    }
}
