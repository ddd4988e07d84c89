use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Launch, Peer};
use crate::dataset::Dataset;
use crate::server::{Server, free_ports};

/// The path of a `tsdb` binary.
pub struct Tidemark(pub PathBuf);

impl Peer for Tidemark {
    fn name(&self) -> String {
        "Tidemark".to_owned()
    }

    fn launch(&self, data_dir: &Path, _: &Dataset) -> Result<Launch> {
        let [port] = free_ports()?;
        let mut command = Command::new(&self.0);
        command.args(["tsd", &format!("--port={port}"), "--data-dir"]).arg(data_dir);
        Ok(Launch { command, telnet_port: port, put_port: port, query_port: port })
    }

    /// This is the full merge, which the other sides' ingest is not charged for.
    fn compress(&self, server: &Server<'_>) -> Result<()> {
        let output = Command::new(&self.0).args(["compact", "--data-dir"]).arg(&server.data_dir).output()?;
        ensure!(output.status.success(), "tsdb compact: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    }
}
