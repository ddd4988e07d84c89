//! A daemon of either kind, on one data table of the cluster.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::JAVA;
use super::cluster::Cluster;
use crate::dataset::Dataset;
use crate::http::Request;
use crate::peers::{Launch, Peer};
use crate::server::{Server, free_ports, wait_until};

/// By default Java's client holds a batch that is not full for a second, which would count against it at the end.
const JAVA_FLUSHES_PROMPTLY: &str = "hbase.rpcs.buffered_flush_interval=50";

pub struct Daemon<'a> {
    pub cluster: &'a Cluster,
    pub side: usize,
    pub table: &'static str,
    pub packs: bool,
}

impl Daemon<'_> {
    pub fn start(&self, dataset: &Dataset) -> Result<Server<'_>> {
        let home = self.cluster.home.path().join(format!("{}-{}", self.table, self.side));
        std::fs::create_dir_all(&home)?;
        Server::start(self, &home, dataset)
    }
}

impl Peer for Daemon<'_> {
    fn name(&self) -> String {
        if self.side == JAVA { "Java OpenTSDB" } else { "Tidemark" }.to_owned()
    }

    fn launch(&self, _: &Path, _: &Dataset) -> Result<Launch> {
        let ([port], settings) = (free_ports()?, self.cluster.settings(self.table));
        let mut command;
        if self.side == JAVA {
            command = Command::new(&self.cluster.script);
            command.arg("tsd").arg(self.cluster.home.path()).arg(port.to_string()).env_remove("TIDEMARK_TEST_RUN");
            command.args(settings).arg(JAVA_FLUSHES_PROMPTLY);
        } else {
            command = Command::new(&self.cluster.tsdb);
            command.args(["tsd", "--bind=127.0.0.1", &format!("--port={port}")]);
            command.args(settings.iter().map(|setting| format!("--set={setting}")));
            command.arg(format!("--set=tsd.storage.hbase.pack_cells={}", self.packs));
        }
        Ok(Launch { command, telnet_port: port, put_port: port, query_port: port })
    }

    /// Tidemark answers only once the points are stored. Java answers once they are queued.
    fn await_visible(&self, server: &Server<'_>) -> Result<()> {
        wait_until("Java's client is idle", || {
            if self.side != JAVA {
                return Ok(true);
            }
            let clients = server.http.get_json(&Request::new("/api/stats/region_clients"))?;
            let is_idle = |client: &Value| {
                ["rpcsInFlight", "pendingRPCs", "pendingBatchedRPCs"].iter().all(|queue| client[queue] == 0)
            };
            Ok(clients.as_array().context("no list of region clients")?.iter().all(is_idle))
        })
    }

    fn compress(&self, _: &Server<'_>) -> Result<()> {
        Ok(())
    }
}
