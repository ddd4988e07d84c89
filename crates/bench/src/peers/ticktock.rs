use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Launch, Peer};
use crate::dataset::Dataset;
use crate::server::free_ports;

/// The path of a `tt` binary. It compresses each point as it arrives, and merges nothing.
pub struct TickTock(pub PathBuf);

impl Peer for TickTock {
    fn name(&self) -> String {
        "TickTockDB".to_owned()
    }

    fn launch(&self, data_dir: &Path, dataset: &Dataset) -> Result<Launch> {
        let [telnet_port, http_port] = free_ports()?;
        let data_dir = std::path::absolute(data_dir)?;
        let config = data_dir.with_file_name("tt.conf");
        let settings = [
            format!("tsdb.data.dir = {}", data_dir.display()),
            format!("log.file = {}", data_dir.with_file_name("tt.log").display()),
            format!("tcp.server.port = {telnet_port}"),
            format!("http.server.port = {http_port}"),
            format!("tsdb.timestamp.resolution = {}", if dataset.in_millis { "millisecond" } else { "second" }),
            // Every request and reply must fit this buffer.
            "tcp.buffer.size = 8mb".to_owned(),
        ];
        fs::write(&config, settings.join("\n") + "\n")?;
        let mut command = Command::new(&self.0);
        command.arg("-c").arg(config).arg("-p").arg(data_dir.with_file_name("tt.pid"));
        Ok(Launch { command, telnet_port, put_port: http_port, query_port: http_port })
    }
}
