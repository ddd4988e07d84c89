//! The same writes and queries at a usual size, and with ten times the series, points, range or tags.
//!
//! The default size takes seconds. `docs/operations.md` gives the command for the full one. Only counts are asserted;
//! the daemon's CPU time and peak memory are printed.

use std::io::Write;
use std::net::Shutdown;
use std::time::Duration;

use crate::harness::{Tsd, exchange, size_from_env, tsdb};

const START: u64 = 1_704_067_200;
const BATCH_BYTES: usize = 500 << 10;

#[derive(Clone, Copy)]
struct Shape {
    series: u64,
    step_secs: u64,
    range_secs: u64,
    tags: u64,
}

impl Shape {
    fn times(self) -> u64 {
        self.range_secs / self.step_secs
    }

    /// There are ten zones, and a rack for every ten hosts.
    fn tags_of(self, host: u64) -> impl Iterator<Item = (String, String)> {
        let usual =
            [("host", format!("h{host}")), ("rack", format!("r{}", host / 10)), ("zone", format!("z{}", host % 10))];
        let more = (3..self.tags).map(move |key| (format!("k{key}"), format!("v{}", host % key)));
        usual.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(more)
    }

    /// Gives every point in time order, in batches. A point is `pieces` around its time and value, and then its tags.
    fn send(self, pieces: [&str; 2], tags: impl Fn(u64) -> String, mut deliver: impl FnMut(&[u8])) {
        let tags: Vec<_> = (0..self.series).map(tags).collect();
        let (mut batch, mut random) = (String::new(), fastrand::Rng::with_seed(1));
        for time in (START..).step_by(self.step_secs as usize).take(self.times() as usize) {
            let heads: Vec<_> = (0..64).map(|value| format!("{}{time}{}{value}.5", pieces[0], pieces[1])).collect();
            for tags in &tags {
                if batch.len() >= BATCH_BYTES {
                    deliver(batch.as_bytes());
                    batch.clear();
                }
                batch += &heads[usize::from(random.u8(..64))];
                batch += tags;
            }
        }
        deliver(batch.as_bytes());
    }

    fn send_by_telnet(self, tsd: &Tsd) {
        let tags = |host| self.tags_of(host).map(|(key, value)| format!(" {key}={value}")).collect::<String>() + "\n";
        let mut stream = tsd.connect();
        self.send(["put m ", " "], tags, |batch| stream.write_all(batch).expect("sending"));
        stream.write_all(b"sync\n").and(stream.shutdown(Shutdown::Write)).expect("sending");
        assert_eq!(std::io::read_to_string(stream).expect("a reply"), "ok\n");
    }

    fn send_by_http(self, tsd: &Tsd) {
        let tags = |host| format!(r#","tags":{}}}"#, self.tags_of(host).collect::<serde_json::Value>());
        let stream = tsd.connect();
        self.send([r#"{"metric":"m","timestamp":"#, r#","value":"#], tags, |batch| {
            assert_eq!(exchange(&stream, "POST", "/api/put", &[], batch).expect("a response").status, 204);
        });
    }

    /// Each request's name and target, and a text that its reply must hold so many times.
    fn requests(self) -> Vec<(&'static str, String, &'static str, u64)> {
        let (Self { series, range_secs, .. }, times) = (self, self.times());
        let (minutes, end) = (range_secs / 60, START + range_secs - 1);
        let query = |name, m, points| (name, format!("/api/query?start={START}&end={end}&m={m}"), "\"1704", points);
        vec![
            query("Raw sum", "sum:m", times),
            query("Rate", "sum:rate:m", times - 1),
            query("Raw p99", "p99:m", times),
            query("Downsampled", "sum:1m-avg:m", minutes),
            query("Filled", "sum:5s-avg-zero:m", range_secs / 5),
            query("Filtered", "sum:1m-avg:m{}{host=regexp(7$)}", minutes),
            query("Group of 10 hosts", "sum:10m-avg:m{rack=*}", series / 10 * minutes / 10),
            query("Group of each host", "sum:10m-avg:m{host=*}", series * minutes / 10),
            ("Lookup", "/api/search/lookup?m=m{zone=z1}&limit=0".into(), "tsuid", series / 10),
            ("Last", "/api/query/last?timeseries=m{zone=z1}".into(), "tsuid", series / 10),
            ("Suggest", format!("/api/suggest?type=tagv&q=h&max={series}"), "\"h", series),
        ]
    }

    /// What each job costs a daemon that has just started.
    fn costs(self) -> Vec<(&'static str, String)> {
        let cost =
            |tsd: &Tsd, cpu: Duration| format!("{:.1} ms, {} MiB", cpu.as_secs_f64() * 1e3, tsd.memory_mib("VmHWM"));
        let write = |send: fn(Self, &Tsd)| {
            let mut tsd = Tsd::start(&[]);
            send(self, &tsd);
            assert_eq!(tsd.statistic("datapoints.added"), self.series * self.times());
            // Otherwise only the larger sizes would pay for compression, and merges would run beside the queries.
            let compacted = tsdb().arg("compact").arg("--data-dir").arg(tsd.data_dir()).output();
            assert!(compacted.expect("tsdb runs").status.success());
            let cost = cost(&tsd, tsd.cpu_time());
            assert!(tsd.stop().success());
            (tsd, cost)
        };
        let ((_, by_http), (mut tsd, by_telnet)) = (write(Self::send_by_http), write(Self::send_by_telnet));

        let mut costs = vec![("Telnet", by_telnet), ("/api/put", by_http)];
        for (name, target, text, count) in self.requests() {
            tsd.restart();
            // Not timed at any size, since it alone fills the caches and has the kernel clear the daemon's memory.
            assert_eq!(tsd.get(&target).text().matches(text).count() as u64, count, "{target}");
            let (before, mut rounds) = (tsd.cpu_time(), 0);
            // CPU time is counted in hundredths of a second.
            while u64::from(rounds) <= self.series / 100 && tsd.cpu_time() - before < Duration::from_millis(300) {
                assert_eq!(tsd.get(&target).status, 200);
                rounds += 1;
            }
            costs.push((name, cost(&tsd, (tsd.cpu_time() - before) / rounds)));
        }
        costs
    }
}

#[test]
fn ten_times_the_work_gives_whole_answers() {
    let series = size_from_env("TIDEMARK_SCALING_SERIES", 10).next_multiple_of(10);
    let usual = Shape { series, step_secs: 10, range_secs: 3600, tags: 3 };
    let shapes = [
        usual,
        Shape { series: 10 * series, ..usual },
        Shape { step_secs: 1, ..usual },
        Shape { range_secs: 36_000, ..usual },
        Shape { tags: 30, ..usual },
    ];
    let columns = shapes.map(Shape::costs);
    println!("| | Usual | Series | Points | Range | Tags |");
    for (row, (name, _)) in columns[0].iter().enumerate() {
        println!("| {name} | {} |", columns.each_ref().map(|column| column[row].1.as_str()).join(" | "));
    }
}
