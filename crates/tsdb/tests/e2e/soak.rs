//! A fleet that churns and misbehaves, with queries that are abandoned or too large, for as long as is asked.
//!
//! The default size takes seconds. `docs/operations.md` gives the command for the full one. Only counts are asserted;
//! rates, latencies and memory are printed.

use std::fmt::Write as _;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::harness::{Tsd, eventually, exchange, size_from_env};

const START: u64 = 1_704_067_200;
const METRICS: u64 = 100;
const LIGHT_QUERY: &str = "/api/query?start=1704067200&end=1704070800&m=sum:1m-avg:soak.m0{host=h0.0}";

/// The hosts, each of which reports every metric once a round.
struct Fleet {
    connections: Vec<TcpStream>,
    /// How many times each host has been replaced by one of another name.
    generations: Vec<u64>,
    random: fastrand::Rng,
    good_points: u64,
    bad_lines: u64,
}

impl Fleet {
    fn report(&mut self, host: usize, round: u64) {
        if host > 0 && self.random.u32(..500) == 0 {
            self.generations[host] += 1;
        }
        let tags = format!("host=h{host}.{} rack=r{} dc=d{}", self.generations[host], host / 40, host % 4);
        let mut lines = String::new();
        for metric in 0..METRICS {
            // One point in a hundred arrives an hour late, at a second that is its own.
            let time = START + 10 * round - if self.random.u32(..100) == 0 { 3595 } else { 0 };
            let _ = writeln!(
                lines,
                "put soak.m{metric} {time} {}.{} {tags}",
                40 + self.random.u32(..20),
                self.random.u32(..10)
            );
        }
        if self.random.u32(..10) == 0 {
            let _ = writeln!(lines, "put soak.m0 {START} nan {tags}");
            self.bad_lines += 1;
        }
        self.good_points += METRICS;
        (&self.connections[host % self.connections.len()])
            .write_all(lines.as_bytes())
            .expect("the daemon keeps reading");
    }
}

fn light_query(stream: &TcpStream) -> Duration {
    let began = Instant::now();
    exchange(stream, "GET", LIGHT_QUERY, &[], b"").expect("a response").ok();
    let took = began.elapsed();
    std::thread::sleep(Duration::from_millis(10));
    took
}

fn median_and_p99(mut times: Vec<Duration>) -> [Duration; 2] {
    times.sort_unstable();
    [50, 99].map(|percent| times[times.len() * percent / 100])
}

fn misbehave(tsd: &Tsd) {
    let mut abandoned = tsd.connect();
    let every_series: String = (0..METRICS).map(|metric| format!("&m=p99:soak.m{metric}{{rack=*}}")).collect();
    write!(abandoned, "GET /api/query?start={START}{every_series} HTTP/1.1\r\n\r\n").expect("sending");
    std::thread::sleep(Duration::from_millis(100));
    drop(abandoned);
    assert_eq!(tsd.get(&format!("/api/query?start={START}&ms&m=sum:1ms-avg-zero:soak.m1{{host=*}}")).status, 413);
    assert_eq!(tsd.request("POST", "/api/put", &[("Content-Length", "9999999999")], b"[").status, 413);
}

fn footprint(tsd: &Tsd) -> String {
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", tsd.pid())).map_or(0, Iterator::count);
    let [heap, mapped, peak] = ["RssAnon", "RssFile", "VmHWM"].map(|field| tsd.memory_mib(field));
    format!("{heap} MiB of heap, {mapped} mapped, {peak} at the peak, {descriptors} descriptors")
}

#[test]
fn every_good_point_of_a_misbehaving_fleet_is_stored() {
    let length = Duration::from_secs(size_from_env("TIDEMARK_SOAK_SECONDS", 3));
    let hosts = (size_from_env("TIDEMARK_SOAK_SERIES", 4000) / METRICS) as usize;
    let points_per_second = size_from_env("TIDEMARK_SOAK_RATE", 10_000);
    rlimit::increase_nofile_limit(1 << 20).unwrap();
    let tsd = Tsd::start(&[]);
    let connections = (0..size_from_env("TIDEMARK_SOAK_CONNECTIONS", 20)).map(|_| tsd.connect()).collect();
    let mut fleet = Fleet {
        connections,
        generations: vec![0; hosts],
        random: fastrand::Rng::with_seed(1),
        good_points: 0,
        bad_lines: 0,
    };
    tsd.put(&format!("soak.m0 {} 1 host=h0.0\nsoak.m1 {} 1 host=h0.0", START + 1, START + 1));

    let is_over = AtomicBool::new(false);
    let busy = std::thread::scope(|scope| {
        let light = scope.spawn(|| {
            let stream = tsd.connect();
            std::iter::successors(Some(light_query(&stream)), |_| (!is_over.load(SeqCst)).then(|| light_query(&stream)))
                .collect()
        });
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                misbehave(&tsd);
                std::thread::sleep(length.min(Duration::from_secs(50)) / 10);
            }
        });
        let writer = scope.spawn(|| {
            let (began, mut last) = (Instant::now(), (Duration::ZERO, 0));
            for step in (0..).take_while(|_| began.elapsed() < length) {
                fleet.report(step % hosts, (step / hosts) as u64);
                let (now, due) =
                    (began.elapsed(), Duration::from_secs_f64(fleet.good_points as f64 / points_per_second as f64));
                std::thread::sleep(due.saturating_sub(now));
                if now - last.0 >= length / 20 {
                    let stored = tsd.statistic("datapoints.added");
                    let rate = (stored - last.1) as f64 / (now - last.0).as_secs_f64();
                    println!("{:5} s: {rate:7.0} points/s, {}", now.as_secs(), footprint(&tsd));
                    last = (now, stored);
                }
            }
        });
        let written = writer.join();
        is_over.store(true, SeqCst);
        written.and(light.join()).unwrap()
    });

    fleet
        .connections
        .iter()
        .for_each(|mut stream| stream.write_all(b"sync\n").and(stream.shutdown(Shutdown::Write)).unwrap());
    for mut stream in &fleet.connections {
        let mut replies = String::new();
        stream.read_to_string(&mut replies).unwrap();
        assert!(replies.ends_with("ok\n"));
    }
    let count = |metric| {
        let reply =
            tsd.get(&format!("/api/query?start={}&arrays&m=zimsum:0all-count:soak.m{metric}", START - 3600)).ok();
        reply[0]["dps"][0][1].as_f64().expect("a count") as u64
    };
    assert_eq!((0..METRICS).map(count).sum::<u64>(), fleet.good_points + 2);
    assert_eq!(tsd.statistic("rpc.errors type=invalid_values"), fleet.bad_lines);
    // The first pause in writing sets off a flush and merges, and the daemon is idle only after those.
    eventually("the daemon is idle", || {
        let before = tsd.cpu_time();
        std::thread::sleep(length.min(Duration::from_secs(50)) / 10);
        tsd.cpu_time() - before <= Duration::from_millis(10)
    });
    let stream = tsd.connect();
    let idle = (0..length.as_secs().clamp(20, 2000)).map(|_| light_query(&stream)).collect();
    println!("{} points; {}", fleet.good_points, footprint(&tsd));
    println!("Light queries' median and p99: {:?} under load, {:?} idle", median_and_p99(busy), median_and_p99(idle));
}
