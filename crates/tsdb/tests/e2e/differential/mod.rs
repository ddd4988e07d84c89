//! Seeded data and requests go to Java OpenTSDB and to us, and the answers must agree but for the listed differences.
//!
//! `TIDEMARK_DIFFERENTIAL_REQUESTS` sets how many requests, and `TIDEMARK_DIFFERENTIAL_SEED` which.

mod data;
mod requests;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};

use fastrand::Rng;
use serde_json::{Value, json};
use tidemark::query::compare::{self, Reply, Verdict};
use tidemark_testcluster::{Cluster, Server, Tables};

use crate::harness::{DEADLINE, Response, Tsd, exchange, size_from_env};
use requests::Case;

struct Pair {
    java: Server,
    ours: Tsd,
}

impl Pair {
    fn start(tables: &Tables, shared_settings: &[&str]) -> Self {
        let java_only = [
            "tsd.http.request.enable_chunked=true",
            "tsd.http.request.max_chunk=10000000",
            "tsd.http.show_stack_trace=false",
            "tsd.storage.enable_compaction=false",
            "tsd.query.enable_fuzzy_filter=false",
            "hbase.rpcs.buffered_flush_interval=20",
        ];
        let shared = [shared_settings, &["tsd.core.timezone=UTC"]].concat();
        Self {
            java: Cluster::shared().opentsdb(tables, &[&java_only, &shared[..]].concat()),
            ours: Tsd::start(&shared),
        }
    }

    /// Java's response, and ours.
    fn send(&self, target: &str, body: &str) -> [Response; 2] {
        let method = if body.is_empty() { "GET" } else { "POST" };
        [SocketAddr::from((Ipv4Addr::LOCALHOST, self.java.port())), self.ours.address].map(|address| {
            let stream = TcpStream::connect(address).expect("a connection");
            stream.set_read_timeout(Some(DEADLINE)).expect("a timeout");
            exchange(stream, method, target, &[], body.as_bytes()).expect("a response")
        })
    }

    /// Stores the objects on both. Names are assigned one at a time first, so that both give them the same UIDs.
    fn write(&self, route: &str, objects: &[Value]) {
        let mut names = Vec::new();
        for object in objects {
            let tags = object["tags"].as_object().into_iter().flatten();
            let pairs = tags.flat_map(|(key, value)| [("tagk", key.as_str()), ("tagv", value.as_str().expect("text"))]);
            for name in pairs.chain(object["metric"].as_str().map(|metric| ("metric", metric))) {
                if !names.contains(&name) {
                    self.send(&format!("/api/uid/assign?{}={}", name.0, name.1), "");
                    names.push(name);
                }
            }
        }
        for some in objects.chunks(1000) {
            for response in self.send(&format!("{route}?sync"), &json!(some).to_string()) {
                assert!(response.status < 300, "{route}: {}", response.text());
            }
        }
    }

    /// Sends each case, and fails unless every difference is one that the case may show.
    fn check(&self, cases: impl Iterator<Item = Case>) {
        let (mut tally, mut failures, mut with_points, mut count) = (BTreeMap::new(), Vec::new(), 0, 0);
        for Case { path, params, body, may_differ } in cases {
            let escape = |text: &str| text.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>();
            let target: String = params.iter().map(|(name, value)| format!("&{name}={}", escape(value))).collect();
            let responses = self.send(&format!("{path}{}", target.replacen('&', "?", 1)), &body);
            let [java, ours] = responses.each_ref().map(|each| Reply { status: each.status, body: &each.body });
            let request = compare::Request { path, params: &params, body: body.as_bytes() };
            let mut fail = |what: &str| failures.push(format!("{path} {params:?} {body}\n    {what}"));
            match compare::compare(request, java, ours) {
                Verdict::Same => *tally.entry("Same").or_insert(0) += 1,
                Verdict::Unexplained(detail) => fail(&detail),
                Verdict::Explained(findings) => {
                    for finding in findings {
                        *tally.entry(finding.difference.heading()).or_insert(0) += 1;
                        if !may_differ.contains(&finding.difference) {
                            fail(&format!("{:?} cannot apply to this data: {}", finding.difference, finding.detail));
                        }
                    }
                }
            }
            let text = responses[1].text();
            with_points += usize::from(text.contains(r#""dps":{""#) || text.contains(r#""dps":[["#));
            count += 1;
        }
        println!("{count} requests, {with_points} with points: {tally:#?}");
        assert!(
            failures.is_empty(),
            "{} disagreements:\n{}",
            failures.len(),
            failures[..failures.len().min(25)].join("\n")
        );
        assert!(5 * with_points >= 4 * count && 3 * tally["Same"] >= 2 * count, "the requests prove too little");
    }
}

/// The generator, and how many requests to send.
fn setting() -> (Rng, usize) {
    let seed = size_from_env("TIDEMARK_DIFFERENTIAL_SEED", 1);
    (Rng::with_seed(seed), size_from_env("TIDEMARK_DIFFERENTIAL_REQUESTS", 1000) as usize)
}

#[test]
fn queries_and_expressions_get_opentsdbs_answers() {
    let (mut random, count) = setting();
    let histograms = r#"tsd.core.histograms.config={"net.opentsdb.core.SimpleHistogramDecoder":0}"#;
    let pair = Pair::start(&Cluster::shared().tables(), &[histograms]);
    pair.write("/api/put", &data::points(&mut random));
    pair.write("/api/histogram", &data::histograms(&mut random));
    let listed = pair.ours.get(&format!("/api/query?start={}&m=sum:uneven&show_tsuids", data::START)).ok();
    let tsuids: Vec<String> = serde_json::from_value(listed[0]["tsuids"].clone()).unwrap();
    pair.write("/api/annotation/bulk", &data::annotations(&mut random, &tsuids));
    pair.check((0..count).map(|_| requests::any(&mut random, &tsuids)));
}

#[test]
fn rollups_get_opentsdbs_answers() {
    let (mut random, count) = setting();
    // The tree table has the column family of a data table, so each further set gives two.
    let [tables, hourly, daily] = [(); 3].map(|()| Cluster::shared().tables());
    let config = json!({"aggregationIds": {"sum": 0, "count": 1, "min": 2, "max": 3}, "intervals": [
        {"table": tables.data, "preAggregationTable": tables.tree, "interval": "1m", "rowSpan": "1h", "defaultInterval": true},
        {"table": hourly.data, "preAggregationTable": hourly.tree, "interval": "1h", "rowSpan": "1d"},
        {"table": daily.data, "preAggregationTable": daily.tree, "interval": "1d", "rowSpan": "1n"}]});
    let pair = Pair::start(&tables, &["tsd.rollups.enable=true", &format!("tsd.rollups.config={config}")]);
    let (points, rollups) = data::rollups(&mut random);
    pair.write("/api/put", &points);
    pair.write("/api/rollup", &rollups);
    pair.check((0..count / 5).map(|_| requests::rollup(&mut random)));
}
