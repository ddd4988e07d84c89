//! A side's running process.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::dataset::Dataset;
use crate::http::Client;
use crate::machine;
use crate::peers::{Launch, Peer};

/// How long a side may take over any one step.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Server<'a> {
    pub peer: &'a dyn Peer,
    pub data_dir: PathBuf,
    pub telnet_port: u16,
    pub put_port: u16,
    pub http: Client,
    /// From the start of the process to its first answer.
    pub start_up: Duration,
    child: Child,
}

impl<'a> Server<'a> {
    /// Starts a side on the data under `home`, and waits until it answers.
    pub fn start(peer: &'a dyn Peer, home: &Path, dataset: &Dataset) -> Result<Self> {
        let data_dir = Self::data_dir(home);
        let Launch { mut command, telnet_port, put_port, query_port } = peer.launch(&data_dir, dataset)?;
        let log_path = home.join("output.log");
        let log = File::create(&log_path)?;
        let started = Instant::now();
        let child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn();
        let child = child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let http = Client::new(query_port);
        let mut server = Self { peer, data_dir, telnet_port, put_port, http, start_up: Duration::ZERO, child };
        wait_until("it answers", || {
            if let Some(status) = server.child.try_wait()? {
                bail!("it ended with {status}: {}", fs::read_to_string(&log_path)?.lines().last().unwrap_or_default());
            }
            let is_listening = |port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
            Ok(server.http.send(&peer.dialect().ping()).is_ok() && is_listening(telnet_port) && is_listening(put_port))
        })?;
        server.start_up = started.elapsed();
        Ok(server)
    }

    pub fn data_dir(home: &Path) -> PathBuf {
        home.join("data")
    }

    /// How many points of a metric it holds in the data set's time.
    pub fn count_points(&self, dataset: &Dataset, metric: &str) -> Result<u64> {
        self.peer.dialect().count_points(&self.http, dataset, metric)
    }

    /// Checks that it holds exactly this many points of each metric.
    pub fn check_stored<'m>(&self, dataset: &Dataset, sent: impl Iterator<Item = (&'m str, u64)>) -> Result<()> {
        for (metric, points) in sent {
            let stored = self.count_points(dataset, metric)?;
            ensure!(stored == points, "it holds {stored} of the {points} points of {metric}");
        }
        Ok(())
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        self.peer.other_processes().into_iter().chain([self.child.id()]).map(machine::cpu_time).sum()
    }

    pub fn peak_memory_bytes(&self) -> Result<u64> {
        machine::peak_memory_bytes(self.child.id())
    }

    /// Stops it as Ctrl-C would. Dropping it is `kill -9`.
    pub fn stop(mut self) -> Result<()> {
        kill_process(Pid::from_child(&self.child), Signal::INT)?;
        wait_until("it stops", || Ok(self.child.try_wait()?.is_some()))
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Runs a command, which must succeed.
pub fn run_to_end(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let (name, remarks) = (command.get_args().next().unwrap_or_default(), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{}: {}", name.display(), remarks.trim());
    Ok(())
}

/// Distinct ports that nothing listens on.
pub fn free_ports<const COUNT: usize>() -> Result<[u16; COUNT]> {
    let mut ports = [0; COUNT];
    let mut held = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}

/// Asks ever less often, so that the wait is overstated by a tenth at most and the asking costs the side little.
pub fn wait_until(event: &str, mut has_happened: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !has_happened()? {
        ensure!(started.elapsed() < PATIENCE, "gave up waiting until {event}");
        thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
    Ok(())
}
