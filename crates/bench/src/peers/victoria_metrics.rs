use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::{Launch, Peer};
use crate::dataset::Dataset;
use crate::http::Request;
use crate::queries::Dialect;
use crate::server::{Server, free_ports, wait_until};

/// `/metrics` is cached for this long.
const METRICS_MAX_AGE: Duration = Duration::from_secs(1);
const QUIET_SPELL: Duration = Duration::from_millis(40);

/// The path of a `victoria-metrics` binary.
pub struct VictoriaMetrics(pub PathBuf);

impl Peer for VictoriaMetrics {
    fn name(&self) -> String {
        "VictoriaMetrics".to_owned()
    }

    fn launch(&self, data_dir: &Path, _: &Dataset) -> Result<Launch> {
        let [telnet_port, put_port, query_port] = free_ports()?;
        let mut command = Command::new(&self.0);
        command.arg("-storageDataPath").arg(data_dir).args([
            &format!("-httpListenAddr=127.0.0.1:{query_port}"),
            &format!("-opentsdbListenAddr=127.0.0.1:{telnet_port}"),
            &format!("-opentsdbHTTPListenAddr=127.0.0.1:{put_port}"),
            "-retentionPeriod=100y",
            "-search.disableCache",
            "-search.maxUniqueTimeseries=10000000",
            "-search.maxSeries=10000000",
        ]);
        Ok(Launch { command, telnet_port, put_port, query_port })
    }

    fn dialect(&self) -> Dialect {
        Dialect::PromQl
    }

    fn answers_telnet(&self) -> bool {
        false
    }

    fn cache_dir(&self) -> Option<&str> {
        Some("cache")
    }

    fn await_visible(&self, server: &Server<'_>) -> Result<()> {
        server.http.send(&Request::new("/internal/force_flush")).map(drop)
    }

    /// Making points visible compresses them. What remains are the merges that it has chosen to start, whose end
    /// its CPU time shows sooner than its cached `/metrics` would.
    fn settle(&self, server: &Server<'_>) -> Result<()> {
        wait_until("its merges end", || {
            let before = server.cpu_time()?;
            thread::sleep(QUIET_SPELL);
            Ok(server.cpu_time()? - before < QUIET_SPELL / 2)
        })
    }

    fn merge(&self, server: &Server<'_>) -> Result<()> {
        server.http.send(&Request::new("/internal/force_merge"))?;
        thread::sleep(METRICS_MAX_AGE);
        wait_until("its forced merge ends", || is_idle(server, "vm_active_force_merges"))?;
        wait_until("its merges end", || is_idle(server, "vm_active_merges"))
    }
}

fn is_idle(server: &Server<'_>, gauge: &str) -> Result<bool> {
    let metrics = String::from_utf8(server.http.send(&Request::new("/metrics"))?)?;
    Ok(metrics.lines().filter(|line| line.starts_with(gauge)).all(|line| line.ends_with(" 0")))
}
