//! Starts `tsdb tsd` on a free port with a fresh data directory, and talks to it in plain bytes.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// How long anything may take before a test gives up on it.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// The binary under test: the one just built, unless `TSDB` names another.
pub fn tsdb() -> Command {
    Command::new(std::env::var_os("TSDB").unwrap_or_else(|| env!("CARGO_BIN_EXE_tsdb").into()))
}

/// The size of a test that can be run for longer.
pub fn size_from_env(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("a whole number"))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory")
}

/// A body for `/api/put`: one point of `m{host=a}` at each of these seconds.
pub fn json_points(seconds: impl IntoIterator<Item = u64>) -> String {
    let point = |time| format!(r#"{{"metric":"m","timestamp":{time},"value":{time},"tags":{{"host":"a"}}}}"#);
    format!("[{}]", seconds.into_iter().map(point).collect::<Vec<_>>().join(","))
}

/// Asks until the answer is yes.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn send_signal(pid: u32, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().expect("a shell").success());
}

/// A running daemon, killed when it is dropped.
pub struct Tsd {
    pub address: SocketAddr,
    /// Holds `data` and `log`, and whatever a test adds.
    pub folder: TempDir,
    settings: Vec<String>,
    process: Child,
}

impl Tsd {
    /// Each setting is `key=value`, a flag that begins with `--`, or `VARIABLE=value` for its environment.
    pub fn start(settings: &[&str]) -> Self {
        Self::start_in(TempDir::new().expect("a temporary folder"), settings)
    }

    /// Starts with `folder` as the working directory, and `data` in it as the data directory unless HBase is set.
    pub fn start_in(folder: TempDir, settings: &[&str]) -> Self {
        let settings: Vec<_> = settings.iter().map(|&setting| setting.to_owned()).collect();
        let (process, address) = spawn(&folder, &settings);
        Self { address, folder, settings, process }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// What it has logged so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).expect("the log")
    }

    /// Sends SIGKILL, and waits.
    pub fn kill(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).expect("the daemon dies");
    }

    /// Sends SIGTERM, and waits.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal("TERM");
        self.wait()
    }

    pub fn signal(&self, name: &str) {
        send_signal(self.pid(), name);
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the daemon exits", || self.process.try_wait().expect("its status").is_some());
        self.process.wait().expect("its status")
    }

    /// Kills it if it is running, and starts it again on the same data.
    pub fn restart(&mut self) {
        self.kill();
        (self.process, self.address) = spawn(&self.folder, &self.settings);
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).expect("a connection");
        stream.set_read_timeout(Some(DEADLINE)).and(stream.set_write_timeout(Some(DEADLINE))).expect("timeouts");
        stream
    }

    /// Sends text, ends the input, and returns all that comes back.
    pub fn telnet(&self, text: impl AsRef<[u8]>) -> String {
        let mut stream = self.connect();
        stream.write_all(text.as_ref()).and_then(|()| stream.shutdown(Shutdown::Write)).expect("sending");
        std::io::read_to_string(stream).expect("the replies")
    }

    /// Stores `metric time value tags` lines, with or without `put`, and waits until they are durable and visible.
    #[track_caller]
    pub fn put(&self, lines: &str) {
        let lines = lines.lines().map(str::trim).filter(|line| !line.is_empty());
        let text: String = lines.map(|line| format!("put {}\n", line.trim_start_matches("put "))).collect();
        assert_eq!(self.telnet(text + "sync\n"), "ok\n");
    }

    /// The sum of the statistics that match `name` or `name key=value`, named without `tsd.`.
    pub fn statistic(&self, wanted: &str) -> u64 {
        let (name, tag) = wanted.split_once(' ').unwrap_or((wanted, ""));
        let socket = tidemark_server::admin_socket::connect(&self.data_dir()).ok();
        let response = socket.map_or_else(
            || self.get("/stats"),
            |socket| exchange(socket, "GET", "/stats", &[], b"").expect("a response"),
        );
        let value = |line: &str| {
            line.strip_prefix(&format!("tsd.{name} "))
                .filter(|rest| rest.contains(tag))?
                .split(' ')
                .nth(1)?
                .parse::<u64>()
                .ok()
        };
        response.text().lines().filter_map(value).reduce(|sum, value| sum + value).expect("the statistic exists")
    }

    /// The target is sent as it stands, unescaped.
    pub fn get(&self, target: &str) -> Response {
        self.request("GET", target, &[], b"")
    }

    pub fn post(&self, target: &str, body: impl ToString) -> Response {
        self.request("POST", target, &[], body.to_string().as_bytes())
    }

    pub fn request(&self, method: &str, target: &str, headers: &[(&str, &str)], body: &[u8]) -> Response {
        exchange(self.connect(), method, target, headers, body).expect("a response")
    }
}

impl Drop for Tsd {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("The daemon's log:\n{}", self.log());
        }
    }
}

fn spawn(folder: &TempDir, settings: &[String]) -> (Child, SocketAddr) {
    let log = folder.path().join("log");
    let mut command = tsdb();
    command.current_dir(folder).args(["tsd", "--port=0", "--bind=127.0.0.1"]);
    if !settings.iter().any(|setting| setting.contains("zk_quorum")) {
        command.arg("--data-dir").arg(folder.path().join("data"));
    }
    for setting in settings {
        match setting.split_once('=') {
            _ if setting.starts_with("--") => command.arg(setting),
            Some((name, value)) if name == name.to_uppercase() => command.env(name, value),
            _ => command.arg(format!("--set={setting}")),
        };
    }
    command.stdout(Stdio::piped()).stderr(File::options().create(true).append(true).open(&log).expect("a log file"));
    let mut process = command.spawn().expect("tsdb starts");
    let mut line = String::new();
    BufReader::new(process.stdout.as_mut().expect("a pipe")).read_line(&mut line).expect("the start-up line");
    match line.split_once("://").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok()) {
        Some(address) => (process, address),
        None => panic!("tsdb did not start ({:?}): {:?}", process.wait(), std::fs::read_to_string(log)),
    }
}

/// Sends one request and reads its response. `Host` and `Content-Length` are added unless `headers` replaces them.
pub fn exchange(
    mut stream: impl Read + Write,
    method: &str,
    target: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> std::io::Result<Response> {
    let lacks = |wanted| !headers.iter().any(|(name, _)| *name == wanted);
    let mut head = format!("{method} {target} HTTP/1.1\r\n");
    head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    if lacks("Host") {
        head += "Host: localhost\r\n";
    }
    if lacks("Content-Length") && lacks("Transfer-Encoding") {
        head += &format!("Content-Length: {}\r\n", body.len());
    }
    stream.write_all(&[head.as_bytes(), b"\r\n", body].concat())?;
    Response::read(&mut BufReader::new(stream))
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    /// Reads the next final response.
    pub fn read(input: &mut impl BufRead) -> std::io::Result<Self> {
        let status = read_line(input)?.split(' ').nth(1).and_then(|code| code.parse().ok());
        let mut response =
            Self { status: status.ok_or(std::io::ErrorKind::InvalidData)?, headers: vec![], body: vec![] };
        while let Some((name, value)) = read_line(input)?.split_once(':') {
            response.headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }
        if response.status == 100 {
            return Self::read(input);
        }
        let length = response.header("content-length").map_or(0, |length| length.parse().expect("a length"));
        input.take(length).read_to_end(&mut response.body)?;
        while response.header("transfer-encoding").is_some() {
            let length = u64::from_str_radix(&read_line(input)?, 16).expect("a chunk's length");
            input.take(length).read_to_end(&mut response.body)?;
            read_line(input)?;
            if length == 0 {
                break;
            }
        }
        Ok(response)
    }

    /// A header, named in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {} {}", self.status, self.text()))
    }

    /// The JSON of a 200 response.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        self.json()
    }

    /// Checks that it is an API error with this status, whose message or details hold `words`.
    #[track_caller]
    pub fn assert_error(&self, status: u16, words: &str) {
        let error = &self.json()["error"];
        assert_eq!((self.status, &error["code"]), (status, &status.into()), "{}", self.text());
        let says = |member: &str| error[member].as_str().is_some_and(|text| text.contains(words));
        assert!(says("message") || says("details"), "expected `{words}` in {error}");
    }
}

fn read_line(input: &mut impl BufRead) -> std::io::Result<String> {
    input.lines().next().unwrap_or_else(|| Err(std::io::ErrorKind::UnexpectedEof.into()))
}
