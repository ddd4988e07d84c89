//! The daemon on a real HBase, alone and beside Java OpenTSDB.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Command, Output};

use serde_json::{Value, json};
use tidemark::hbase::rpc::{Client, Get, Scan};
use tidemark_testcluster::{Cluster, Server, Tables};

use crate::harness::{DEADLINE, Response, Tsd, eventually, exchange, tsdb};

const CONFORMANCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/conformance");
const SALTED: &[&str] = &["tsd.storage.salt.width=1", "tsd.storage.salt.buckets=5"];
const NO_COMPACTION: &str = "tsd.storage.enable_compaction=false";
const QUICK_COMPACTION: &str = "tsd.storage.compaction.flush_interval=1";
/// 2024-01-01, in seconds.
const T: i64 = 1_704_067_200;
/// One hour of points of every width and unit, each as its offset in the unit written and its value.
const POINTS: [(i64, &str); 9] = [
    (0, "42"),
    (1, "-300"),
    (2, "70000"),
    (3, "5000000000"),
    (4, "1.5"),
    (5, "15.2"),
    (3599, "0"),
    (T * 999 + 4500, "7"),
    (T * 999 + 6000, "-0.25"),
];

/// Tables made by `tsdb init-tables`, and the settings that every daemon on them needs.
struct Site {
    tables: Tables,
    settings: Vec<String>,
}

impl Site {
    fn new(settings: &[&str]) -> Self {
        let tables = Tables::unique();
        let placement = Cluster::shared().settings(&tables).into_iter().map(|(key, value)| format!("{key}={value}"));
        let common = ["tsd.core.auto_create_metrics=true", "tsd.storage.hbase.timeout=120000"];
        let own = settings.iter().chain(&common).map(|setting| setting.replace('~', &tables.data));
        let site = Self { settings: placement.chain(own).collect(), tables };
        let created = site.run(&["init-tables", "--compression=gz"]);
        assert!(created.status.success(), "{created:?}");
        site
    }

    fn with<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        self.settings.iter().map(String::as_str).chain(more.iter().copied()).collect()
    }

    fn run(&self, arguments: &[&str]) -> Output {
        let settings = self.settings.iter().map(|setting| format!("--set={setting}"));
        let (command, arguments) = arguments.split_first().expect("a command");
        tsdb().arg(command).args(settings).args(arguments).output().expect("tsdb runs")
    }

    fn tidemark(&self, more: &[&str]) -> Tsd {
        Tsd::start(&self.with(more))
    }

    fn java(&self, more: &[&str]) -> Server {
        let prompt = ["hbase.rpcs.buffered_flush_interval=10"];
        Cluster::shared().opentsdb(&self.tables, &self.with(&[more, &prompt].concat()))
    }

    /// The qualifiers and values in each row of a metric, in the order of the rows' tags.
    fn cells(&self, metric: &str) -> Vec<Vec<(Vec<u8>, Vec<u8>)>> {
        let salt_width = usize::from(self.settings.iter().any(|setting| setting == SALTED[0]));
        let read = async {
            let client = Client::new(Cluster::shared().config());
            let name = client.table(&self.tables.uid).get(&[Get::new(metric)]).await?.remove(0);
            let mut rows = client.table(&self.tables.data).scan(Scan::new([], [])).collect().await?;
            rows.retain(|row| {
                name.value(b"id", b"metrics").is_some_and(|uid| row.key()[salt_width..].starts_with(uid))
            });
            rows.sort_by_key(|row| row.key()[salt_width..].to_vec());
            anyhow::Ok(rows)
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        let rows = runtime.block_on(read).expect("the rows");
        rows.iter().map(|row| row.cells().map(|cell| (cell.qualifier.into(), cell.value.into())).collect()).collect()
    }

    fn wait_for_cells(&self, metric: &str, rows: usize, cells_each: usize) {
        let counts = || self.cells(metric).iter().map(Vec::len).collect::<Vec<_>>();
        eventually(&format!("{metric} has {cells_each} cells a row"), || counts() == vec![cells_each; rows]);
    }
}

/// A daemon of either kind.
#[derive(Clone, Copy)]
struct Port(u16);

impl Port {
    fn connect(self) -> TcpStream {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.0)).expect("a connection");
        stream.set_read_timeout(Some(DEADLINE)).expect("a timeout");
        stream
    }

    fn request(self, method: &str, target: &str, body: &Value) -> Response {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        exchange(self.connect(), method, target, &[], body.as_bytes()).expect("a response")
    }

    #[track_caller]
    fn post(self, target: &str, body: &Value) {
        let response = self.request("POST", target, body);
        assert!(response.status < 300, "{target}: {}", response.text());
    }

    /// Writes [`POINTS`] to two series of a metric: one by telnet, which may take a while to land, and one by HTTP.
    fn write(self, metric: &str) {
        let point = |(offset, value)| json!({"metric": metric, "timestamp": T + offset, "value": value, "tags": {"by": "http"}});
        self.post("/api/put?sync", &POINTS.map(point).into());
        let lines = POINTS.map(|(offset, value)| format!("put {metric} {} {value} by=telnet\n", T + offset));
        self.telnet(&lines.concat());
    }

    fn telnet(self, lines: &str) {
        let mut stream = self.connect();
        stream.write_all(format!("{lines}version\n").as_bytes()).expect("sending");
        stream.peek(&mut [0]).expect("the version");
    }

    #[track_caller]
    fn query(self, query: &str) -> Vec<Value> {
        let target =
            format!("/api/query?start={T}&end={}&ms&arrays&show_tsuids&global_annotations&m={query}", T + 7200);
        serde_json::from_value(self.request("GET", &target, &Value::Null).ok()).expect("a list of results")
    }

    /// Each series' points, with every value as a float.
    #[track_caller]
    fn points(self, query: &str) -> Vec<Vec<(i64, f64)>> {
        self.query(query).iter().map(|result| serde_json::from_value(result["dps"].clone()).expect("points")).collect()
    }

    #[track_caller]
    fn assert_reads(self, metric: &str) {
        let in_millis = |time: i64| if time > u32::MAX.into() { time } else { time * 1000 };
        let mut expected =
            POINTS.map(|(offset, value)| (in_millis(T + offset), value.parse::<f64>().expect("a number")));
        expected.sort_by_key(|&(ms, _)| ms);
        assert_eq!(self.points(&format!("none:{metric}")), [expected; 2], "{metric}");
        assert_eq!(self.points(&format!("sum:{metric}{{by=telnet}}")), [expected], "{metric}");
    }
}

fn beside_java(layout: &[&str]) {
    let rollups = concat!(
        r#"tsd.rollups.config={"aggregationIds":{"sum":0,"count":1},"intervals":["#,
        r#"{"table":"~","preAggregationTable":"~-1h","interval":"1m","rowSpan":"1h","defaultInterval":true},"#,
        r#"{"table":"~-1h","preAggregationTable":"~-1h","interval":"1h","rowSpan":"1n"}]}"#
    );
    let histograms = r#"tsd.core.histograms.config={"net.opentsdb.core.SimpleHistogramDecoder":3}"#;
    let site = Site::new(&[layout, &["tsd.rollups.enable=true", rollups, histograms]].concat());
    let (java_daemon, tidemark_daemon) = (site.java(&[]), site.tidemark(&[NO_COMPACTION]));
    let (java, tidemark) = (Port(java_daemon.port()), Port(tidemark_daemon.address.port()));

    each_reads_the_others_points(&site, java, tidemark);
    both_assign_the_same_new_names_at_once(java, tidemark);
    for (writer, reader, metric) in [(java, tidemark, "other.of.java"), (tidemark, java, "other.of.tidemark")] {
        reads_annotations_histograms_and_rollups(writer, reader, metric);
    }
    assert_eq!(site.cells("other.of.java.histogram"), site.cells("other.of.tidemark.histogram"));
}

fn each_reads_the_others_points(site: &Site, java: Port, tidemark: Port) {
    for (writer, metric) in [(java, "java.a"), (java, "java.b"), (tidemark, "tidemark.a"), (tidemark, "tidemark.b")] {
        writer.write(metric);
        site.wait_for_cells(metric, 2, POINTS.len());
    }
    assert_eq!(site.cells("tidemark.a"), site.cells("java.a"));

    // A query makes either daemon compact the rows that it has read.
    let compacting = site.tidemark(&[QUICK_COMPACTION]);
    let compactors = [(java, ["java.a", "tidemark.a"]), (Port(compacting.address.port()), ["java.b", "tidemark.b"])];
    for (compactor, metrics) in compactors {
        for metric in metrics {
            tidemark.assert_reads(metric);
            compactor.assert_reads(metric);
        }
    }
    for metric in ["java.a", "tidemark.a", "java.b", "tidemark.b"] {
        site.wait_for_cells(metric, 2, 1);
        assert_eq!(site.cells(metric), site.cells("java.a"), "{metric}");
        java.assert_reads(metric);
        tidemark.assert_reads(metric);
    }

    let packing = site.tidemark(&["tsd.storage.hbase.pack_cells=true", NO_COMPACTION]);
    Port(packing.address.port()).write("packed");
    assert_eq!(site.cells("packed"), site.cells("java.a"));
    java.assert_reads("packed");
}

fn both_assign_the_same_new_names_at_once(java: Port, tidemark: Port) {
    const ROUNDS: usize = 20;
    const HOSTS: usize = 10;
    for round in 0..ROUNDS {
        let send = |daemon: Port, second: i64| {
            let point = |host| {
                let tags = json!({"host": format!("café-{round}-{host}"), format!("key{round}"): "new"});
                json!({"metric": format!("raced.{round}"), "timestamp": T + second, "value": 1, "tags": tags})
            };
            daemon.post("/api/put?sync", &(0..HOSTS).map(point).collect());
        };
        std::thread::scope(|scope| {
            scope.spawn(|| send(java, 0));
            send(tidemark, 1);
        });
        let identities = |daemon: Port| {
            let results = daemon.query(&format!("none:raced.{round}"));
            let whole = results.iter().filter(|result| result["dps"][1].is_array());
            let identity = |result: &Value| (result["tsuids"].to_string(), result["tags"].clone());
            (results.len(), whole.map(identity).collect::<BTreeMap<_, _>>())
        };
        // On salted tables, Java's answer now and then leaves out points that are there.
        let mut javas = (0, BTreeMap::new());
        eventually("Java reads both points of every raced series", || {
            javas = identities(java);
            (javas.0, javas.1.len()) == (HOSTS, HOSTS)
        });
        assert_eq!(identities(tidemark), javas);
    }
}

fn reads_annotations_histograms_and_rollups(writer: Port, reader: Port, metric: &str) {
    let tags = json!({"host": "a"});
    writer.post("/api/put?sync", &json!({"metric": metric, "timestamp": T, "value": 1, "tags": tags}));
    let tsuid = reader.query(&format!("sum:{metric}"))[0]["tsuids"][0].clone();
    // OpenTSDB gives a start that ends in 000 an odd qualifier, and updates only JSON that it would have written itself.
    let note =
        json!({"tsuid": tsuid, "startTime": T + 800, "description": "déployé \u{1f}", "custom": {"b": "1", "a": "2"}});
    writer.post("/api/annotation", &note);
    reader.post("/api/annotation", &json!({"tsuid": tsuid, "startTime": T + 800, "notes": "checked"}));
    writer.post("/api/annotation", &json!({"startTime": T + 1, "description": metric}));
    for daemon in [writer, reader] {
        let result = &daemon.query(&format!("sum:{metric}"))[0];
        let found = &result["annotations"][0];
        assert_eq!((&found["description"], &found["custom"]), (&note["description"], &note["custom"]), "{result}");
        assert_eq!(
            (&found["notes"], &result["globalAnnotations"][0]["description"]),
            (&json!("checked"), &json!(metric))
        );
    }

    let buckets = json!({"0,10": 1, "10,20": 300});
    let histogram = json!({"metric": format!("{metric}.histogram"), "timestamp": T, "buckets": buckets, "tags": tags});
    writer.post("/api/histogram?sync", &histogram);
    assert_eq!(reader.points(&format!("sum:percentiles[50]:{metric}.histogram")), [[(T * 1000, 15.0)]]);

    let mut lines = String::new();
    for (function, value) in [("SUM", "90.5"), ("COUNT", "2")] {
        writeln!(lines, "rollup 1h-{function} {metric}.rollup {} {value} host=a", T + 3600).expect("text");
    }
    reader.post("/api/uid/assign", &json!({"metric": [format!("{metric}.rollup")]}));
    writer.telnet(&lines);
    let expected = [[((T + 3600) * 1000, 45.25)]];
    eventually("the rollup is read", || reader.points(&format!("avg:1h-avg:{metric}.rollup")) == expected);
}

#[test]
fn shares_unsalted_tables_with_java() {
    beside_java(&[]);
}

#[test]
fn shares_salted_tables_with_java() {
    beside_java(SALTED);
}

#[test]
fn shares_appended_rows_with_java() {
    let site = Site::new(&["tsd.storage.enable_appends=true"]);
    let (java_daemon, tidemark_daemon) = (site.java(&[]), site.tidemark(&[]));
    let (java, tidemark) = (Port(java_daemon.port()), Port(tidemark_daemon.address.port()));
    tidemark.write("tidemark");
    java.write("java");
    let lengths = |metric| site.cells(metric).concat().into_iter().map(|(qualifier, value)| (qualifier, value.len()));
    eventually("Java has appended as much", || lengths("java").eq(lengths("tidemark")));
    java.assert_reads("tidemark");
    tidemark.assert_reads("java");
}

fn assert_conforms(settings: &[&str], suites: &[&str]) {
    let daemon = Site::new(settings).tidemark(&[QUICK_COMPACTION]);
    let mut check = Command::new("python3");
    check.arg(format!("{CONFORMANCE}/check.py")).arg(format!("--url=http://{}", daemon.address)).args(suites);
    let outcome = check.output().expect("python3 runs");
    let [out, errors] = [outcome.stdout, outcome.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
    assert!(outcome.status.success(), "{out}{errors}");
}

#[test]
fn gives_opentsdbs_recorded_answers_unsalted() {
    assert_conforms(&[], &["query", "differences", "expressions", "metadata"]);
}

#[test]
fn gives_opentsdbs_recorded_answers_salted() {
    assert_conforms(SALTED, &["query", "differences", "expressions", "metadata"]);
}

#[test]
fn gives_opentsdbs_recorded_answers_for_histograms_and_rollups() {
    let file = std::fs::read_to_string(format!("{CONFORMANCE}/rollups.conf")).unwrap();
    let settings = file.lines().filter(|line| !line.starts_with('#')).map(|line| line.replacen(" = ", "=", 1));
    let settings: Vec<String> = settings.map(|setting| setting.replace("\"tsdb", "\"~")).collect();
    assert_conforms(&settings.iter().map(String::as_str).collect::<Vec<_>>(), &["histograms", "rollups"]);
}

#[test]
fn init_tables_makes_what_is_missing_and_a_daemon_with_another_salt_does_not_start() {
    let site = Site::new(SALTED);
    let meta = format!("{}-kept", site.tables.data);
    let again = site.run(&["init-tables", "--table", &meta, "--ttl=30d"]);
    let report = String::from_utf8(again.stdout).unwrap();
    assert!(report.starts_with(&format!("Created {meta}, in 5 regions\n{} exists", site.tables.uid)), "{report}");
    let families = async { Client::new(Cluster::shared().config()).admin().families(&meta).await };
    let attributes = tokio::runtime::Runtime::new().unwrap().block_on(families).unwrap().remove(0).attributes;
    for (key, value) in [("BLOOMFILTER", "ROW"), ("COMPRESSION", "SNAPPY"), ("TTL", "2592000"), ("VERSIONS", "1")] {
        assert!(attributes.contains(&(key.into(), value.into())), "{attributes:?}");
    }

    site.tidemark(&[]).put(&(0..20).map(|host| format!("m {T} 1 host=h{host}\n")).collect::<String>());
    let refused = site.run(&["tsd", "--port=0", "--bind=127.0.0.1", "--set=tsd.storage.salt.width=0"]);
    let reason = String::from_utf8(refused.stderr).unwrap();
    assert!(!refused.status.success() && reason.contains("tsd.storage.salt.buckets=5, but the settings"), "{reason}");
}

#[test]
fn a_writing_daemon_and_a_reading_one_divide_the_work() {
    let site = Site::new(&[QUICK_COMPACTION]);
    let (writing, reading) =
        (site.tidemark(&["tsd.mode=wo", "tsd.feature.compactions=false"]), site.tidemark(&["tsd.mode=ro"]));
    Port(writing.address.port()).write("divided");
    Port(reading.address.port()).assert_reads("divided");
    assert_eq!(writing.get("/api/query?start=1&m=sum:divided").status, 404);
    assert_eq!(reading.post("/api/put", "[]").status, 404);

    let lookup = reading.get("/api/search/lookup?m=divided{by=*}").ok();
    let last = reading.get("/api/query/last?timeseries=divided{by=http}").ok();
    assert_eq!((&lookup["totalResults"], &last[0]["timestamp"]), (&json!(2), &json!((T + 3599) * 1000)));
    for daemon in [&writing, &reading] {
        assert!(
            daemon
                .get("/stats")
                .text()
                .lines()
                .any(|line| { line.starts_with("tsd.compaction.queue.size ") && line.split(' ').nth(2) == Some("0") })
        );
    }
    site.wait_for_cells("divided", 2, POINTS.len());
}
