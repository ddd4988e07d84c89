//! The commands on tables that Java OpenTSDB has filled, against what its own tools and daemon say.

use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::process::Stdio;

use serde_json::{Value, json};
use tidemark_testcluster::{Cluster, Server, Tables};

use super::Place;
use crate::harness::{Tsd, eventually, exchange};

/// 2013-01-01, in seconds.
const T: i64 = 1_356_998_400;
const ROLLUPS: &str = r#"tsd.rollups.config={"aggregationIds":{"sum":0,"count":1},"intervals":[{"table":"~","preAggregationTable":"~-pre","interval":"1m","rowSpan":"1h","defaultInterval":true},{"table":"~-1h","preAggregationTable":"~-pre-1h","interval":"1h","rowSpan":"1d"}]}"#;
const FEATURES: [&str; 6] = [
    ROLLUPS,
    "tsd.rollups.enable=true",
    r#"tsd.core.histograms.config={"net.opentsdb.core.SimpleHistogramDecoder":0}"#,
    "tsd.storage.enable_compaction=false",
    "tsd.storage.hbase.timeout=120000",
    "tsd.http.request.enable_chunked=true",
];

/// New tables, and our commands on them.
struct Site {
    tables: Tables,
    features: Vec<String>,
    place: Place,
}

impl Site {
    fn new() -> Self {
        let tables = Tables::unique();
        let features: Vec<_> = FEATURES.iter().map(|setting| setting.replace('~', &tables.data)).collect();
        let placement = Cluster::shared().settings(&tables).into_iter().map(|(key, value)| format!("{key}={value}"));
        let place = Place::with(placement.chain(features.clone()).map(|setting| format!("--set={setting}")));
        place.ok("init-tables --compression=none");
        Self { tables, features, place }
    }

    fn features(&self) -> Vec<&str> {
        self.features.iter().map(String::as_str).collect()
    }

    fn java(&self) -> Server {
        let prompt = ["hbase.rpcs.buffered_flush_interval=10", "tsd.http.request.max_chunk=10000000"];
        Cluster::shared().opentsdb(&self.tables, &[&self.features()[..], &prompt].concat())
    }

    fn java_tool(&self, class: &str, words: &str) -> String {
        Cluster::shared().opentsdb_tool(&self.tables, class, &words.split(' ').collect::<Vec<_>>()) + "\n"
    }
}

fn connect(java: &Server) -> TcpStream {
    TcpStream::connect((Ipv4Addr::LOCALHOST, java.port())).expect("a connection")
}

#[track_caller]
fn post(java: &Server, target: &str, body: Value) {
    let response = exchange(connect(java), "POST", target, &[], body.to_string().as_bytes()).expect("a response");
    assert!(response.status < 300, "{target}: {}", response.text());
}

#[test]
fn output_is_that_of_opentsdbs_tools_on_both_back_ends() {
    let site = Site::new();
    let (hbase, embedded) = (&site.place, Place::alone());
    let values = ["42", "-300", "70000", "5000000000", "1.5", "15.2", "1e10"];
    let mut lines = String::new();
    for (tags, unit) in [("host=web1 dc=x rack=r1 env=p", 1), ("host=web2 dc=x", 1000)] {
        lines.extend(
            (0..).zip(values).map(|(step, value)| format!("put cpu {} {value} {tags}\n", (T + step * 900) * unit)),
        );
    }
    lines += &format!("put mem {T} 1 host=web1\nput mem {} 5 host=web1\n", T + 10);
    let java = site.java();
    let mut telnet = connect(&java);
    // One at a time, since UIDs that are asked for together come in any order.
    for name in ["metrics cpu mem", "tagk host dc rack env", "tagv web1 x r1 p web2"] {
        assert_eq!(embedded.ok(&format!("uid assign {name}")), site.java_tool("UidManager", &format!("assign {name}")));
    }
    telnet.write_all(lines.as_bytes()).unwrap();
    eventually("Java has stored the points", || hbase.export().lines().count() == lines.lines().count());
    drop(java);
    embedded.import(&lines);

    let rows = format!("{T} {} sum cpu sum mem", T + 7000);
    assert_eq!(hbase.ok(&format!("scan {rows}")), site.java_tool("DumpSeries", &rows));
    assert!(hbase.ok("fsck --full-scan --fix --compact").contains("Valid Datapoints: 16\n"));
    for (ours, class, words) in [
        ("scan", "DumpSeries", rows.clone()),
        ("scan", "DumpSeries", format!("--import {} {} sum cpu dc=x", T + 1000, T + 3599)),
        (
            "query",
            "CliQuery",
            format!("{} {} max downsample 1800000 sum cpu host=* sum mem sum rate mem", T + 1, T + 20),
        ),
        ("uid", "UidManager", "grep e".to_owned()),
        ("uid", "UidManager", "2".to_owned()),
        ("uid", "UidManager", "tagv web2".to_owned()),
        ("uid", "UidManager", "rename metrics mem memory".to_owned()),
    ] {
        let expected = site.java_tool(class, &words);
        assert_eq!(embedded.ok(&format!("{ours} {words}")), expected, "{ours} {words}");
        if !words.starts_with("rename") {
            assert_eq!(hbase.ok(&format!("{ours} {words}")), expected, "{ours} {words}");
        }
    }
    assert_eq!(hbase.ok("search --use-data-table lookup =web1"), embedded.ok("search lookup =web1"));
    assert_eq!(hbase.ok("uid fsck").lines().last(), Some("No errors found."));
    let delete = format!("scan --delete {} {} sum cpu host=*2", T + 900, T + 3600);
    assert_eq!(hbase.ok(&delete), embedded.ok(&delete));
    assert_eq!(hbase.export(), embedded.export());
}

#[test]
fn a_migration_killed_halfway_resumes_and_answers_as_java_does_and_goes_back() {
    let site = Site::new();
    let java = site.java();
    // Days that are not neighbours are copied one by one, which leaves time for the kill. No point is 80 to 95
    // seconds into its hour, since OpenTSDB's `scan` takes such a qualifier for that of appended points.
    let point = |step: i64| {
        let (time, value) = (T + step / 10 * 2 * 86_400 + step % 10 * 50, (step * 37 % 101) as f64 / 10.0);
        json!({"metric": "cpu", "timestamp": time, "value": value, "tags": {"host": format!("h{}", step % 3)}})
    };
    post(&java, "/api/put?sync", point(0));
    post(&java, "/api/put?sync", (1..1500).map(point).collect());
    let tags = json!({"host": "h0"});
    post(
        &java,
        "/api/rollup?sync",
        json!({"metric": "cpu", "timestamp": T, "value": 7.5, "tags": tags, "interval": "1h", "aggregator": "sum"}),
    );
    post(
        &java,
        "/api/histogram?sync",
        json!({"metric": "cpu", "timestamp": T + 1, "tags": tags, "buckets": {"0,1": 3, "1,5": 9}}),
    );
    post(&java, "/api/annotation", json!({"startTime": T + 5, "description": "deploy"}));
    post(&java, "/api/annotation", json!({"startTime": T + 6, "tsuid": "000001000001000002", "description": "reboot"}));
    post(&java, "/api/uid/uidmeta", json!({"uid": "000001", "type": "metric", "description": "busy"}));
    post(&java, "/api/tree", json!({"name": "all"}));

    let place = &site.place;
    let migrate = "migrate --to=embedded --data-dir=data";
    let ledger = || std::fs::read_to_string(place.path("data/migrations").read_dir().ok()?.next()?.ok()?.path()).ok();
    let mut first =
        place.command(&format!("{migrate} --threads=1")).stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    eventually("a day is copied", || ledger().is_some_and(|text| text.contains("points\",{")));
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(!place.ok(migrate).contains("; 0 more were there already"));

    let folder = tempfile::tempdir().unwrap();
    std::fs::rename(place.path("data"), folder.path().join("data")).unwrap();
    let daemon = Tsd::start_in(folder, &site.features());
    let data_dir = format!("--data-dir={}", daemon.data_dir().display());
    post(&java, "/api/put?sync", json!({"metric": "cpu", "timestamp": T - 5, "value": 0.5, "tags": {"host": "late"}}));
    assert!(
        place.ok(&format!("migrate --to=embedded {data_dir}")).starts_with("Copied and verified 1 point; 1,502 more")
    );

    let client = Place::with([]);
    let queries = [
        "sum:cpu{host=*}",
        "avg:1m-max:cpu",
        "sum:rate:cpu{host=h1}",
        "sum:1h-sum:cpu{host=h0}",
        "sum:percentiles[50]:cpu",
    ];
    client.write("queries", queries.map(|query| format!("/api/query?global_annotations&m={query}\n")).concat());
    let report = client.ok(&format!(
        "compare 127.0.0.1:{} {} queries --start={} --end={}",
        java.port(),
        daemon.address,
        T - 3600,
        T + 400 * 86_400
    ));
    assert!(report.contains(" 0 different") && !report.contains("refused"), "{report}");
    assert_eq!(daemon.get("/api/uid/uidmeta?uid=000001&type=metric").ok()["description"], "busy");
    assert_eq!(daemon.get("/api/tree?treeid=1").ok()["name"], "all");

    let back = Site::new();
    assert!(back.place.ok(&format!("migrate --to=hbase {data_dir}")).starts_with("Copied and verified 1,503 points"));
    let rows = format!("--import {} {} sum cpu", T - 3600, T + 400 * 86_400);
    assert_eq!(back.java_tool("DumpSeries", &rows), site.java_tool("DumpSeries", &rows));
    place.fails(&format!("migrate --to=hbase {data_dir}"), 1, "has written to the target");
}
