//! Two daemons on an HBase whose regions and servers come and go.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};
use tidemark::hbase::rpc::{Client, Table};
use tidemark_testcluster::{Cluster, Server};
use tokio::runtime::Runtime;

use crate::harness::{DEADLINE, Tsd, eventually, exchange};

/// 2024-01-01, in seconds.
const T: usize = 1_704_067_200;
const SALT: [&str; 2] = ["tsd.storage.salt.width=1", "tsd.storage.salt.buckets=4"];
const HOSTS: usize = 16;
const MIB: u64 = 1 << 20;

#[test]
fn no_acknowledged_point_is_lost_whatever_fails() {
    let (cluster, region_servers) = Cluster::distributed(2, &[]);
    let [first, second]: [Server; 2] = region_servers.try_into().ok().unwrap();
    let site = Site::new(&cluster);
    let (mut doomed, survivor) = (site.daemon(&[]), site.daemon(&[]));
    let doomed_address = Arc::new(Mutex::new(doomed.address));
    let survivor_address = Arc::new(Mutex::new(survivor.address));
    let senders = [
        Sender::start("doomed.http", put_by_http, &doomed_address),
        Sender::start("doomed.telnet", put_by_telnet, &doomed_address),
        Sender::start("survivor.http", put_by_http, &survivor_address),
        Sender::start("survivor.telnet", put_by_telnet, &survivor_address),
    ];
    let writing_goes_on = |when| senders.iter().for_each(|sender| sender.wait_for_progress(when));

    writing_goes_on("at first");
    site.split(2);
    writing_goes_on("after a split");
    site.place(0, &first);
    site.place(2, &second);
    writing_goes_on("after a move");
    first.stop();
    writing_goes_on("after a region server has stopped");
    let servers = survivor.get("/api/stats/region_clients").ok();
    let endpoint = format!("localhost:{}", second.port());
    let remaining = servers.as_array().unwrap().iter().find(|server| server["endpoint"] == *endpoint).unwrap();
    assert!(remaining["dead"] == false && remaining["rpcsSent"].as_u64() > Some(0), "{servers}");

    // The second server now has the meta table and the UIDs, and half of the points only in its log.
    let third = cluster.start_region_server();
    site.place(0, &third);
    writing_goes_on("on a new region server");
    second.kill();
    writing_goes_on("after a region server was killed");
    doomed.restart();
    *doomed_address.lock().unwrap() = doomed.address;
    writing_goes_on("after a daemon was killed");
    assert!(survivor.statistic("hbase.cells type=retried") > 0);
    assert!(survivor.statistic("hbase.exceptions type=NotServingRegionException") > 0);

    let histories = senders.map(Sender::stop);
    let _fourth = a_daemon_outlasts_hbase(&site, third);
    for history in histories {
        history.assert_stored(&survivor);
    }
}

/// Kills the last region server, and returns its successor.
fn a_daemon_outlasts_hbase(site: &Site<'_>, last_server: Server) -> Server {
    let daemon = site.daemon(&["tsd.storage.hbase.timeout=5000", "tsd.storage.hbase.write_buffer=1MiB"]);
    let put =
        |metric| daemon.post("/api/put", json!({"metric": metric, "timestamp": T, "value": 1, "tags": {"a": "b"}}));
    eventually("the daemon writes", || put("flood").status == 204);
    let memory_before = resident_bytes(&daemon);
    last_server.kill();
    thread::scope(|scope| {
        scope.spawn(|| put("flood").assert_error(503, "HBase"));
        scope.spawn(|| put("new.name").assert_error(503, "HBase"));
        daemon.get(&format!("/api/query?start={T}&end={}&m=sum:flood", T + 1)).assert_error(503, "HBase");
    });

    let (sent, enough) = (AtomicUsize::new(0), AtomicBool::new(false));
    let mut stream = daemon.connect();
    stream.set_write_timeout(Some(3 * DEADLINE)).expect("a timeout");
    let successor = thread::scope(|scope| {
        scope.spawn(|| {
            // The limit, far more than any buffer holds, ends the test if nothing pushes back.
            while !enough.load(SeqCst) && sent.load(SeqCst) < 3_000_000 {
                let times = (1..=1000).map(|step| T * 1000 + sent.load(SeqCst) + step);
                let lines: String = times.map(|ms| format!("put flood {ms} 1 a=b\n")).collect();
                stream.write_all(lines.as_bytes()).expect("the daemon keeps the connection");
                sent.fetch_add(1000, SeqCst);
            }
            assert!(enough.load(SeqCst), "the sender was never held back");
        });
        eventually("the sender is held back for a whole timeout", || {
            let before = sent.load(SeqCst);
            put("new.name").assert_error(503, "HBase");
            sent.load(SeqCst) == before && daemon.statistic("hbase.write_buffer.blocked") > 0
        });
        let growth = resident_bytes(&daemon).saturating_sub(memory_before);
        assert!(growth < 64 * MIB, "the daemon grew by {} MiB", growth / MIB);
        enough.store(true, SeqCst);
        site.cluster.start_region_server()
    });

    eventually("the daemon writes again", || put("new.name").status == 204);
    let count = format!("/api/query?start={T}&end={}&m=sum:0all-count:flood&arrays", T + 3600);
    eventually("every point of the flood is stored", || {
        let response = daemon.get(&count);
        response.status == 200 && response.json()[0]["dps"][0][1].as_f64() == Some((sent.load(SeqCst) + 1) as f64)
    });
    successor
}

fn resident_bytes(daemon: &Tsd) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.pid())).expect("its status");
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    kib.expect("its resident size") << 10
}

/// Salted tables, so that every request has points for every region.
struct Site<'a> {
    cluster: &'a Cluster,
    settings: Vec<String>,
    runtime: Runtime,
    client: Client,
    data: Table,
}

impl<'a> Site<'a> {
    fn new(cluster: &'a Cluster) -> Self {
        let tables = cluster.tables();
        let client = Client::new(cluster.config());
        let runtime = Runtime::new().expect("a runtime");
        Self { cluster, settings: cluster.assignments(&tables), runtime, data: client.table(&tables.data), client }
    }

    fn daemon(&self, more: &[&str]) -> Tsd {
        let common = self.settings.iter().map(String::as_str).chain(SALT).chain(["tsd.core.auto_create_metrics=true"]);
        Tsd::start(&common.chain(more.iter().copied()).collect::<Vec<_>>())
    }

    fn split(&self, bucket: u8) {
        self.runtime.block_on(self.client.admin().split(self.data.name(), &[bucket])).expect("a split");
    }

    /// Moves the region that has a bucket.
    fn place(&self, bucket: u8, server: &Server) {
        let regions = self.runtime.block_on(self.data.regions()).expect("the regions");
        let region = regions.iter().find(|region| region.contains(&[bucket])).expect("a region");
        let address = format!("localhost:{}", server.port());
        if *region.server != address {
            self.runtime.block_on(self.client.admin().move_region(region, &address)).expect("a move");
        }
    }
}

struct Point {
    host: String,
    time: usize,
    value: f64,
}

/// The points of one request. Each round also corrects the round before, with a value of another width, and one of
/// its hosts has a name that is new.
fn round(number: usize) -> impl Iterator<Item = Point> {
    let points = move |number: usize, correction| {
        let hosts = (0..HOSTS).map(|host| format!("h{host}")).chain([format!("new{}", number / 10)]);
        hosts.map(move |host| Point { host, time: T + number, value: number as f64 + correction })
    };
    points(number, 0.0).chain(points(number - 1, 0.5))
}

/// Sends a round to a metric, and says whether the daemon acknowledged it.
type Protocol = fn(TcpStream, &str, usize) -> io::Result<bool>;

fn put_by_http(stream: TcpStream, metric: &str, number: usize) -> io::Result<bool> {
    let points = round(number).map(|Point { host, time, value }| {
        json!({"metric": metric, "timestamp": time, "value": value.to_string(), "tags": {"host": host}})
    });
    let response = exchange(stream, "POST", "/api/put", &[], Value::from_iter(points).to_string().as_bytes())?;
    assert!([204, 503].contains(&response.status), "{}", response.text());
    Ok(response.status == 204)
}

fn put_by_telnet(mut stream: TcpStream, metric: &str, number: usize) -> io::Result<bool> {
    let lines = round(number).map(|Point { host, time, value }| format!("put {metric} {time} {value} host={host}\n"));
    stream.write_all((lines.collect::<String>() + "sync\n").as_bytes())?;
    Ok(BufReader::new(stream).lines().next().transpose()?.is_some_and(|reply| reply == "ok"))
}

/// Sends round after round, and never repeats one.
struct Sender {
    history: Arc<History>,
    thread: JoinHandle<()>,
}

struct History {
    metric: &'static str,
    acknowledged: Mutex<Vec<usize>>,
    stop: AtomicBool,
}

impl Sender {
    fn start(metric: &'static str, put: Protocol, daemon: &Arc<Mutex<SocketAddr>>) -> Self {
        let history = Arc::new(History { metric, acknowledged: Mutex::default(), stop: AtomicBool::new(false) });
        let (daemon, shared) = (daemon.clone(), history.clone());
        let thread = thread::spawn(move || {
            // The handle is gone if the test has failed.
            for number in (1..).take_while(|_| !shared.stop.load(SeqCst) && Arc::strong_count(&shared) > 1) {
                let address = *daemon.lock().expect("an address");
                if TcpStream::connect(address).and_then(|stream| put(stream, metric, number)).unwrap_or(false) {
                    shared.acknowledged.lock().expect("a history").push(number);
                }
                // Leaves the servers some of a small machine.
                thread::sleep(Duration::from_millis(5));
            }
        });
        Self { history, thread }
    }

    fn wait_for_progress(&self, when: &str) {
        let count = || self.history.acknowledged.lock().expect("a history").len();
        let before = count();
        eventually(&format!("{} is acknowledged {when}", self.history.metric), || count() >= before + 20);
    }

    fn stop(self) -> Arc<History> {
        self.history.stop.store(true, SeqCst);
        self.thread.join().expect("every reply was in order");
        self.history
    }
}

impl History {
    fn assert_stored(&self, daemon: &Tsd) {
        let query = format!("/api/query?start={T}&end={}&m=none:{}", T + 1_000_000, self.metric);
        let mut results = Value::Null;
        eventually("the daemon answers", || {
            let response = daemon.get(&query);
            results = response.json();
            response.status == 200
        });
        let series = results.as_array().expect("results").iter();
        let stored: HashMap<_, _> = series.map(|one| (one["tags"]["host"].as_str(), &one["dps"])).collect();

        let rounds = self.acknowledged.lock().expect("a history");
        let points = rounds.iter().flat_map(|&number| round(number));
        let latest: BTreeMap<_, _> = points.map(|point| ((point.host, point.time), point.value)).collect();
        for ((host, time), value) in latest {
            let found = stored.get(&Some(&host)).and_then(|points| points[time.to_string()].as_f64());
            // A correction that was not acknowledged may have been stored all the same.
            let is_right = found == Some(value) || found == Some(value.floor() + 0.5);
            assert!(is_right, "{} of {host} at {time} is {found:?}, not {value}", self.metric);
        }
    }
}
