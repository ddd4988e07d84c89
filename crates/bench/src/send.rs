//! Sends prepared points.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;

use crate::dataset::{Dataset, Line, pairs};
use crate::http::{put_request, read_acknowledgement};
use crate::server::{PATIENCE, Server};

pub const PUT_CONNECTIONS: usize = 32;
pub const BUSY_POINTS_PER_SECOND: u32 = 100_000;
const VERSION_LINES: usize = 2;
const BUSY_BURSTS_PER_SECOND: u32 = 100;

pub fn connect(port: u16) -> Result<TcpStream> {
    let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    Ok(socket)
}

/// Sends each stream on a connection of its own, and waits until the side has read them all.
pub fn telnet(server: &Server<'_>, streams: &[String]) -> Result<()> {
    let (port, answers) = (server.telnet_port, server.peer.answers_telnet());
    in_parallel(streams, |stream| {
        let mut socket = connect(port)?;
        socket.write_all(stream.as_bytes())?;
        let mut reply = String::new();
        if answers {
            // TickTockDB answers only a command that it reads on its own, so ask until it does.
            socket.set_read_timeout(Some(Duration::from_millis(10)))?;
            let started = Instant::now();
            while socket
                .write_all(b"version\n")
                .and_then(|()| socket.peek(&mut [0]))
                .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
            {
                ensure!(started.elapsed() < PATIENCE, "it never answered on telnet");
            }
            let mut start = [0; 200];
            let length = socket.read(&mut start)?;
            ensure!(length > 0, "it closed the connection");
            reply = String::from_utf8_lossy(&start[..length]).into_owned();
        } else {
            socket.shutdown(Shutdown::Write)?;
            socket.read_to_string(&mut reply)?;
        }
        ensure!(!reply.starts_with("put:"), "{}", reply.trim());
        Ok(())
    })
}

/// Sends each stream in equal parts, and after each part waits for the side's answer to `version`.
pub fn telnet_in_steps(server: &Server<'_>, streams: &[String], steps: usize) -> Result<()> {
    let port = server.telnet_port;
    in_parallel(streams, |stream| {
        let mut socket = BufReader::new(connect(port)?);
        for part in bursts(stream, (stream.lines().count() / steps).max(1)) {
            socket.get_mut().write_all(part.as_bytes())?;
            socket.get_mut().write_all(b"version\n")?;
            let reply = socket.by_ref().lines().take(VERSION_LINES).collect::<Result<String, _>>()?;
            ensure!(!reply.is_empty() && !reply.contains("put:"), "it answered `{reply}`");
        }
        Ok(())
    })
}

/// Sends the streams at a steady rate, over and over, while `work` runs.
pub fn while_sending<T>(server: &Server<'_>, streams: &[String], work: impl FnOnce() -> T) -> Result<T> {
    let lines_per_burst = (BUSY_POINTS_PER_SECOND / BUSY_BURSTS_PER_SECOND) as usize;
    let mut bursts: Vec<_> = streams.iter().flat_map(|stream| bursts(stream, lines_per_burst).enumerate()).collect();
    bursts.sort_by_key(|&(position, _)| position);
    let mut socket = connect(server.telnet_port)?;
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let sender = scope.spawn(|| {
            let mut due = Instant::now();
            for (_, burst) in bursts.iter().cycle().take_while(|_| !is_done.load(Ordering::Relaxed)) {
                socket.write_all(burst.as_bytes())?;
                due += Duration::from_secs(1) / BUSY_BURSTS_PER_SECOND;
                thread::sleep(due.saturating_duration_since(Instant::now()));
            }
            anyhow::Ok(())
        });
        let outcome = work();
        is_done.store(true, Ordering::Relaxed);
        sender.join().map_err(|_| anyhow!("the sender panicked"))?.map(|()| outcome)
    })
}

fn bursts(mut stream: &str, lines_each: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let burst;
        (burst, stream) = stream.split_at(stream.split_inclusive('\n').take(lines_each).map(str::len).sum());
        (!burst.is_empty()).then_some(burst)
    })
}

/// The requests of an `/api/put` race.
pub struct Puts {
    by_connection: Vec<Vec<Vec<u8>>>,
    pub points_by_metric: HashMap<String, u64>,
}

impl Puts {
    /// Takes the first `max_points` of the data set, or all of it. A host's points stay on one connection.
    pub fn prepare(dataset: &Dataset, max_points: usize, points_each: usize, is_gzip: bool) -> Result<Self> {
        let mut lines = vec![Vec::new(); PUT_CONNECTIONS];
        let mut connection_of = HashMap::default();
        let mut counts = HashMap::<&str, u64>::default();
        let streams = dataset.streams.iter().map(|stream| stream.lines().take(max_points / dataset.streams.len()));
        for line in streams.flatten().filter_map(Line::parse) {
            let next_connection = connection_of.len() % PUT_CONNECTIONS;
            lines[*connection_of.entry(line.tags).or_insert(next_connection)].push(line);
            *counts.entry(line.metric).or_default() += 1;
        }
        let encode = |lines: &[Line<'_>]| {
            let json = json_array(lines).into_bytes();
            if !is_gzip {
                return Ok(put_request(&json, false));
            }
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&json)?;
            encoder.finish().map(|gzip| put_request(&gzip, true))
        };
        let by_connection =
            in_parallel(&lines, |lines| Ok(lines.chunks(points_each).map(encode).collect::<Result<_, _>>()?))?;
        let points_by_metric = counts.into_iter().map(|(metric, points)| (metric.to_owned(), points)).collect();
        Ok(Self { by_connection, points_by_metric })
    }

    pub fn send(&self, server: &Server<'_>) -> Result<()> {
        let port = server.put_port;
        in_parallel(&self.by_connection, |requests| {
            let mut socket = &connect(port)?;
            let mut replies = BufReader::new(socket);
            requests.iter().try_for_each(|request| {
                socket.write_all(request)?;
                read_acknowledgement(&mut replies)
            })
        })
    }
}

/// No legal name needs escaping.
fn json_array(lines: &[Line<'_>]) -> String {
    let mut json = String::new();
    for Line { metric, time, value, tags } in lines {
        json.push(if json.is_empty() { '[' } else { ',' });
        json.extend([r#"{"metric":""#, metric, r#"","timestamp":"#, &time.to_string(), r#","value":"#, value]);
        for (position, (key, value)) in pairs(tags).enumerate() {
            json.extend([if position == 0 { r#","tags":{""# } else { r#",""# }, key, r#"":""#, value, "\""]);
        }
        json.push_str("}}");
    }
    json + "]"
}

fn in_parallel<Input: Sync, Output: Send, Outputs: FromIterator<Output>>(
    inputs: &[Input],
    work: impl Fn(&Input) -> Result<Output> + Sync,
) -> Result<Outputs> {
    thread::scope(|scope| {
        let threads: Vec<_> = inputs.iter().map(|input| scope.spawn(|| work(input))).collect();
        threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("a sender panicked"))?).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_become_the_json_of_a_put() {
        let lines = ["put a 1 2.50 x=y z=w", "put b 3 4 x=y"].map(|line| Line::parse(line).unwrap());
        let expected = serde_json::json!([
            {"metric": "a", "timestamp": 1, "value": 2.5, "tags": {"x": "y", "z": "w"}},
            {"metric": "b", "timestamp": 3, "value": 4, "tags": {"x": "y"}},
        ]);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json_array(&lines)).unwrap(), expected);
    }
}
