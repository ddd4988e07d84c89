use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Launch, Peer};
use crate::dataset::Dataset;
use crate::features;
use crate::server::{Server, free_ports, run_to_end};

/// The path of a `tsdb` binary.
pub struct Tidemark(pub PathBuf);

impl Tidemark {
    pub fn command(&self, name: &str, data_dir: &Path) -> Command {
        let mut command = Command::new(&self.0);
        command.args([name, "--data-dir"]).arg(data_dir);
        command
    }
}

impl Peer for Tidemark {
    fn name(&self) -> String {
        "Tidemark".to_owned()
    }

    fn launch(&self, data_dir: &Path, _: &Dataset) -> Result<Launch> {
        let [port] = free_ports()?;
        let mut command = self.command("tsd", data_dir);
        command.arg(format!("--port={port}")).args(features::SETTINGS.map(|setting| format!("--set={setting}")));
        Ok(Launch { command, telnet_port: port, put_port: port, query_port: port })
    }

    fn compress(&self, server: &Server<'_>) -> Result<()> {
        run_to_end(self.command("compact", &server.data_dir).arg("--flush-only"))
    }

    /// This is the full merge, which the other sides' ingest is not charged for.
    fn settle(&self, server: &Server<'_>) -> Result<()> {
        run_to_end(&mut self.command("compact", &server.data_dir))
    }
}
