use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts");
/// Names the process that servers must not outlive.
pub(crate) const TEST_RUN: &str = "TIDEMARK_TEST_RUN";
/// Long enough to fetch the jars on a busy machine.
const PATIENCE: Duration = Duration::from_secs(600);

pub(crate) fn script(name: &str) -> Command {
    let mut command = Command::new(Path::new(SCRIPTS).join(name));
    command.env(TEST_RUN, std::process::id().to_string()).stdin(Stdio::null());
    command
}

/// What a command prints.
pub(crate) fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

pub(crate) fn free_port() -> u16 {
    output(script("local-hbase").arg("free-port")).parse().expect("a port")
}

/// A server's process. It is killed when dropped.
pub struct Server {
    child: Child,
    port: u16,
    log: PathBuf,
}

impl Server {
    pub(crate) fn spawn(command: &mut Command, port: u16, log: PathBuf) -> Self {
        let file = File::create(&log).expect("a log file");
        let child = command.stdout(file.try_clone().expect("a log file")).stderr(file).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")), port, log }
    }

    /// The loopback port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has logged.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Sends it a signal, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        output(Command::new("bash").args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()]));
    }

    /// Asks it to stop, and waits until it has.
    pub fn stop(mut self) {
        self.signal("TERM");
        let deadline = Instant::now() + PATIENCE;
        while self.is_running() {
            assert!(Instant::now() < deadline, "a server did not stop:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Ends it as `kill -9` does.
    pub fn kill(self) {}

    pub(crate) fn wait_until_listening(&mut self) {
        self.wait_until(|server| TcpStream::connect((Ipv4Addr::LOCALHOST, server.port)).is_ok());
    }

    pub(crate) fn wait_until_logged(&mut self, text: &str) {
        self.wait_until(|server| server.log().contains(text));
    }

    pub(crate) fn wait_until(&mut self, mut is_ready: impl FnMut(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_ready(self) {
            assert!(self.is_running() && Instant::now() < deadline, "a server did not start:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
