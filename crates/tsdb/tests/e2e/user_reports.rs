//! Faults that operators have reported of OpenTSDB, or of a store that they moved to. Each test links to a report, and
//! tries its case along with others of the same kind. The inputs are invented.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};
use tidemark_testcluster::Cluster;

use crate::harness::{Response, Tsd, eventually, gzip, tsdb};

const T: i64 = 1_704_067_200;

fn point(metric: &str, offset: i64, value: impl Into<Value>) -> Value {
    json!({"metric": metric, "timestamp": T + offset, "value": value.into(), "tags": {"host": "a"}})
}

fn query(tsd: &Tsd, m: &str) -> Response {
    tsd.get(&format!("/api/query?start={T}&end={}&m={m}", T + 7200))
}

/// The only result's points, as `[seconds after T, value]`.
#[track_caller]
fn points(tsd: &Tsd, m: &str) -> Value {
    let results = query(tsd, m).ok();
    assert_eq!(results.as_array().map(Vec::len), Some(1), "{results}");
    let offset = |time: &str| time.parse::<i64>().expect("a time") - T;
    results[0]["dps"].as_object().expect("points").iter().map(|(time, value)| json!([offset(time), value])).collect()
}

fn count(list: &Value) -> usize {
    list.as_array().expect("a list").len()
}

/// Stores lines of `metric offset value tags`.
#[track_caller]
fn put(tsd: &Tsd, lines: &[&str]) {
    let absolute = |line: &&str| {
        let [metric, offset, rest] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        format!("{metric} {} {rest}\n", T + offset.parse::<i64>().expect("an offset"))
    };
    tsd.put(&lines.iter().map(absolute).collect::<String>());
}

fn import(tsd: &Tsd, text: &str) {
    let file = tsd.folder.path().join("import.txt");
    std::fs::write(&file, text).expect("a file");
    let output = tsdb().arg("import").arg("--data-dir").arg(tsd.data_dir()).arg(file).output().expect("tsdb runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// <https://github.com/OpenTSDB/tcollector/issues/365>
#[test]
fn large_batches_are_taken_however_they_are_sent() {
    let tsd = Tsd::start(&[]);
    let chunked = |body: &[u8]| {
        let chunks = body.chunks(999).chain([&b""[..]]);
        chunks.flat_map(|chunk| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()).collect()
    };
    let ways = [("Content-Encoding", "gzip"), ("Transfer-Encoding", "chunked"), ("Expect", "100-continue")];
    for combination in 0..8 {
        let metric = format!("t.m{combination}");
        let headers: Vec<_> = (0..3).filter(|way| combination >> way & 1 == 1).map(|way| ways[way]).collect();
        let mut body = (0..5000).map(|step| point(&metric, step, step)).collect::<Value>().to_string().into_bytes();
        if headers.contains(&ways[0]) {
            body = gzip(&body);
        }
        if headers.contains(&ways[1]) {
            body = chunked(&body);
        }
        assert_eq!(tsd.request("POST", "/api/put", &headers, &body).status, 204, "{headers:?}");
        assert_eq!(count(&points(&tsd, &format!("sum:{metric}"))), 5000, "{headers:?}");
    }
}

/// <https://github.com/VictoriaMetrics/VictoriaMetrics/issues/2507>
#[test]
fn version_is_answered_between_puts_on_an_open_socket() {
    let tsd = Tsd::start(&[]);
    let mut socket = BufReader::new(tsd.connect());
    for burst in ["version\n".to_owned(), format!("put t.a {T} 1 host=a\nversion\n"), "version\r\n".to_owned()] {
        socket.get_mut().write_all(burst.as_bytes()).expect("sending");
        let lines: Vec<String> = (&mut socket).lines().take(2).map(|line| line.expect("a reply")).collect();
        assert!(lines[0].contains("built at revision"), "{lines:?}");
    }
    assert_eq!(points(&tsd, "sum:t.a"), json!([[0, 1]]));
}

/// <https://github.com/VictoriaMetrics/VictoriaMetrics/issues/1574>
#[test]
fn spare_spaces_and_carriage_returns_change_nothing() {
    let tsd = Tsd::start(&[]);
    let tails = ["3  host=a  dc=x  \r", "3 dc=x   host=a ", "3 host=a dc=x\r"];
    let lines: String = tails.iter().zip(0..).map(|(tail, step)| format!("put t.a {} {tail}\n", T + step)).collect();
    assert_eq!(tsd.telnet(lines + "sync\n"), "ok\n");
    assert_eq!(points(&tsd, "none:t.a"), json!([[0, 3], [1, 3], [2, 3]]));
    assert_eq!(query(&tsd, "none:t.a").ok()[0]["tags"], json!({"host": "a", "dc": "x"}));
}

/// <https://github.com/VictoriaMetrics/VictoriaMetrics/issues/266>
#[test]
fn one_port_takes_telnet_and_http() {
    let tsd = Tsd::start(&[]);
    let _silent = tsd.connect();
    put(&tsd, &["t.a 0 1 host=a"]);
    assert_eq!(tsd.post("/api/put", point("t.a", 1, 2)).status, 204);
    assert_eq!(points(&tsd, "sum:t.a"), json!([[0, 1], [1, 2]]));
}

/// <https://github.com/VictoriaMetrics/VictoriaMetrics/issues/3290>
#[test]
fn a_point_without_tags_is_refused_however_its_line_ends() {
    let tsd = Tsd::start(&[]);
    let replies = ["\n", " \n", "\r\n", "  \r\n"].map(|end| tsd.telnet(format!("put t.a {T} 1{end}")));
    assert!(replies[0].starts_with("put: ") && replies.iter().all(|reply| *reply == replies[0]), "{replies:?}");
    assert_eq!(tsd.post("/api/put", json!({"metric": "t.a", "timestamp": T, "value": 1, "tags": {}})).status, 400);
    assert_eq!(tsd.get("/api/suggest?type=metrics").ok(), json!([]));
}

/// <https://github.com/OpenTSDB/opentsdb/issues/437>
#[test]
fn a_ninth_tag_is_stored_or_else_refused_visibly() {
    let mut wide = point("t.b", 0, 1);
    wide["tags"] = (0..12).map(|number| (format!("k{number}"), "v")).collect();
    let both = json!([point("t.a", 0, 1), wide]);
    let tsd = Tsd::start(&[]);
    assert_eq!(tsd.post("/api/put?details", &both).ok()["success"], 2);
    assert_eq!(query(&tsd, "sum:t.b").ok()[0]["tags"], wide["tags"]);

    let tsd = Tsd::start(&["tsd.storage.max_tags=8"]);
    let reply = tsd.post("/api/put?details", &both);
    assert_eq!((reply.status, &reply.json()["success"], &reply.json()["failed"]), (400, &json!(1), &json!(1)));
    assert!(reply.json()["errors"][0]["error"].to_string().contains("Too many tags"));
    assert_eq!(tsd.statistic("rpc.errors"), 1);
    let tags: String = (0..9).map(|number| format!(" k{number}=v")).collect();
    assert!(tsd.telnet(format!("put t.b {T} 1{tags}\n")).contains("Too many tags"));
    assert_eq!(tsd.statistic("rpc.errors"), 2);
}

/// <https://github.com/OpenTSDB/opentsdb/issues/554>
#[test]
fn special_characters_are_named_when_refused_and_usable_when_allowed() {
    let reply = Tsd::start(&[]).telnet(format!("put t.a {T} 1 peer=db1:5432\n"));
    assert!(reply.contains("illegal character: :"), "{reply}");

    let tsd = Tsd::start(&["tsd.core.tag.allow_specialchars=:@"]);
    put(&tsd, &["t.a 0 1 peer=db1:5432", "t.a 0 2 peer=me@db1"]);
    for (peer, value) in [("db1:5432", 1), ("me@db1", 2)] {
        for filter in [format!("{{peer={peer}}}"), format!("{{}}{{peer=literal_or({peer})}}")] {
            assert_eq!(points(&tsd, &format!("sum:t.a{filter}")), json!([[0, value]]));
        }
        let body = json!({"start": T, "queries": [{"aggregator": "sum", "metric": "t.a", "tags": {"peer": peer}}]});
        assert_eq!(tsd.post("/api/query", body).ok()[0]["dps"], json!({T.to_string(): value}));
        assert_eq!(tsd.get(&format!("/api/search/lookup?m=t.a{{peer={peer}}}")).ok()["totalResults"], 1);
        assert_eq!(
            tsd.get(&format!("/api/query/last?timeseries=t.a{{peer={peer}}}")).ok()[0]["value"],
            value.to_string()
        );
    }
}

/// <https://github.com/OpenTSDB/opentsdb/issues/1135>
#[test]
fn numbers_come_back_unchanged_by_every_way_in() {
    let tsd = Tsd::start(&[]);
    let numbers = ["0.37", "512.34567", "9007199254740993", "-9223372036854775808", "0.30000000000000004", "1.5e300"];
    let lines = |way: &str| -> String {
        numbers.iter().enumerate().map(|(number, text)| format!("{way}.m{number} {T} {text} host=a\n")).collect()
    };
    tsd.put(&lines("telnet"));
    import(&tsd, &lines("import"));
    for (number, text) in numbers.into_iter().enumerate() {
        let value: Value = text.parse().expect("a number");
        let both =
            json!([point(&format!("http.m{number}"), 0, value.clone()), point(&format!("quoted.m{number}"), 0, text)]);
        assert_eq!(tsd.post("/api/put", both).status, 204);
        for metric in ["telnet", "import", "http", "quoted"].map(|way| format!("{way}.m{number}")) {
            assert_eq!(points(&tsd, &format!("sum:{metric}")), json!([[0, value]]), "{metric}");
            let last = tsd.get(&format!("/api/query/last?timeseries={metric}")).ok();
            assert_eq!(last[0]["value"].as_str().and_then(|text| text.parse().ok()), Some(value.clone()), "{metric}");
        }
    }
}

/// <https://github.com/OpenTSDB/opentsdb/issues/168>
#[test]
fn an_import_takes_lines_in_any_order() {
    let tsd = Tsd::start(&[]);
    let lines = [(T + 120, 9), (T + 60, 1), ((T + 4000) * 1000, 3), (T + 120, 2)];
    import(&tsd, &lines.map(|(time, value)| format!("t.a {time} {value} host=a\n")).concat());
    assert_eq!(points(&tsd, "sum:t.a"), json!([[60, 1], [120, 2], [4000, 3]]));
}

/// <https://github.com/OpenTSDB/opentsdb/issues/687>
#[test]
fn acknowledged_points_outlive_a_kill() {
    let mut tsd = Tsd::start(&[]);
    for (flags, status) in [("", 204), ("sync", 204), ("summary", 200)] {
        let metric = format!("t.a{flags}");
        let batch: Value = (0..100).map(|step| point(&metric, step, step)).collect();
        assert_eq!(tsd.post(&format!("/api/put?{flags}"), batch).status, status);
        tsd.restart();
        assert_eq!(count(&points(&tsd, &format!("sum:{metric}"))), 100);
    }
}

/// <https://github.com/OpenTSDB/opentsdb/issues/1161>
#[test]
fn the_embedded_store_does_not_run_out_of_uids() {
    let mut tsd = Tsd::start(&["tsd.storage.uid.width.tagv=1"]);
    tsd.put(&(0..300).map(|host| format!("t.a {T} 1 host=h{host}\n")).collect::<String>());
    for _ in 0..2 {
        assert_eq!(points(&tsd, "sum:t.a"), json!([[0, 300]]));
        let series = tsd.get("/api/search/lookup?m=t.a&limit=0").ok()["results"].take();
        let tsuids: BTreeSet<_> =
            series.as_array().expect("a list").iter().map(|row| row["tsuid"].to_string()).collect();
        assert_eq!(tsuids.len(), 300);
        tsd.restart();
    }
}

/// The same report. On HBase the width is part of every row key.
#[test]
fn hbase_warns_before_uids_run_out_and_then_refuses_only_new_names() {
    let cluster = Cluster::shared();
    let placement = cluster.settings(&cluster.tables()).into_iter().map(|(key, value)| format!("{key}={value}"));
    let settings: Vec<String> = placement.collect();
    let own = ["tsd.storage.uid.width.tagv=1", "tsd.core.auto_create_metrics=true", "tsd.storage.hbase.timeout=120000"];
    let tsd = Tsd::start(&settings.iter().map(String::as_str).chain(own).collect::<Vec<_>>());
    tsd.put(&(0..250).map(|host| format!("t.a {T} 1 host=h{host}\n")).collect::<String>());
    eventually("the log warns", || tsd.log().contains("250 of the 255 UIDs for tagv are used"));

    let replies =
        tsd.telnet((0..300).map(|host| format!("put t.a {} 1 host=h{host}\n", T + 1)).collect::<String>() + "sync\n");
    assert_eq!(
        replies.lines().filter(|line| line.starts_with("put: ") && line.contains("tagv")).count(),
        45,
        "{replies}"
    );
    assert_eq!(points(&tsd, "sum:t.a"), json!([[0, 250], [1, 255]]));
    assert_eq!(tsd.get("/api/search/lookup?m=t.a&limit=0").ok()["totalResults"], 255);
    assert_eq!(count(&tsd.get("/api/query/last?timeseries=t.a").ok()), 255);
}

/// <https://github.com/OpenTSDB/opentsdb/issues/224>
#[test]
fn an_unknown_name_is_named_and_an_unknown_value_can_be_forgiven() {
    let tsd = Tsd::start(&[]);
    put(&tsd, &["t.a 0 1 host=a"]);
    query(&tsd, "sum:t.a{host=a|ghost}").assert_error(400, "'ghost'");
    query(&tsd, "sum:t.a{rack=*}").assert_error(400, "'rack'");
    query(&tsd, "sum:t.a&m=sum:t.ghost").assert_error(400, "'t.ghost'");

    let tsd = Tsd::start(&["tsd.query.skip_unresolved_tagvs=true"]);
    put(&tsd, &["t.a 0 1 host=a", "t.a 0 2 host=b"]);
    assert_eq!(points(&tsd, "sum:t.a{host=a|ghost}"), json!([[0, 1]]));
    assert_eq!(query(&tsd, "sum:t.a{host=ghost}").ok(), json!([]));
}

/// <https://github.com/OpenTSDB/opentsdb/issues/577>. Dashboards are calibrated to this order.
#[test]
fn a_rate_is_taken_after_downsampling() {
    let tsd = Tsd::start(&[]);
    put(&tsd, &["t.c 5 10 host=a", "t.c 115 230 host=a"]);
    for m in ["sum:1m-avg:rate:t.c", "sum:rate:1m-avg:t.c"] {
        assert_eq!(points(&tsd, m), json!([[60, 220.0 / 60.0]]));
    }
}

/// <https://github.com/OpenTSDB/opentsdb/issues/977>. This is intended.
#[test]
fn sum_interpolates_and_zimsum_does_not() {
    let tsd = Tsd::start(&[]);
    put(&tsd, &["t.a 0 10 host=a", "t.a 20 30 host=a", "t.a 10 100 host=b"]);
    let values =
        |m| points(&tsd, m).as_array().expect("a list").iter().filter_map(|row| row[1].as_f64()).collect::<Vec<_>>();
    assert_eq!([values("sum:t.a"), values("zimsum:t.a")], [[10.0, 120.0, 30.0], [10.0, 100.0, 30.0]]);
}

/// <https://github.com/OpenTSDB/opentsdb/issues/1210>
#[test]
fn points_within_one_second_are_combined_by_the_aggregator() {
    let tsd = Tsd::start(&[]);
    tsd.put(&format!("t.a {T}100 4 host=a\nt.a {T}600 6 host=a"));
    for (aggregator, value) in [("sum", 10.0), ("max", 6.0), ("avg", 5.0)] {
        let rows = query(&tsd, &format!("{aggregator}:t.a&arrays")).ok()[0]["dps"].take();
        assert_eq!((count(&rows), rows[0][1].as_f64()), (1, Some(value)), "{aggregator}");
    }
    assert_eq!(query(&tsd, "sum:t.a").text().matches(&T.to_string()).count(), 1);
    assert_eq!(query(&tsd, "sum:t.a&ms&arrays").ok()[0]["dps"], json!([[T * 1000 + 100, 4], [T * 1000 + 600, 6]]));
}

/// <https://github.com/OpenTSDB/opentsdb/issues/691>
#[test]
fn last_values_need_no_settings_and_are_the_newest_by_their_own_time() {
    let mut tsd = Tsd::start(&[]);
    put(&tsd, &["t.a 9000 2 host=a", "t.a 0 1 host=a", "t.a 60 3.5 host=b"]);
    for _ in 0..2 {
        let last = tsd.get("/api/query/last?timeseries=t.a&resolve=true").ok();
        let brief = |row: &Value| json!([row["tags"]["host"], row["timestamp"], row["value"]]).to_string();
        let expected = [json!(["a", (T + 9000) * 1000, "2"]), json!(["b", (T + 60) * 1000, "3.5"])];
        assert_eq!(
            BTreeSet::from_iter(last.as_array().expect("a list").iter().map(brief)),
            expected.map(|row| row.to_string()).into()
        );
        tsd.restart();
    }
}

/// <https://github.com/OpenTSDB/opentsdb/issues/1939>
#[test]
fn a_delete_takes_only_the_times_and_series_that_it_names() {
    let tsd = Tsd::start(&["tsd.http.query.allow_delete=true"]);
    for (end, m) in
        [(1800, "sum:t.a{host=a}"), (2399, "sum:1h-avg:t.a{host=a*}"), (60, "sum:rate:t.a{}{host=regexp(^a)}")]
    {
        put(&tsd, &["t.a 60 1 host=a", "t.a 2400 2 host=a", "t.a 3660 3 host=a", "t.a 60 4 host=b"]);
        tsd.request("DELETE", &format!("/api/query?start={T}&end={}&m={}", T + end, m.replace('^', "%5E")), &[], b"")
            .ok();
        assert_eq!(points(&tsd, "sum:t.a{host=a}"), json!([[2400, 2], [3660, 3]]), "{m}");
        assert_eq!(points(&tsd, "sum:t.a{host=b}"), json!([[60, 4]]), "{m}");
    }
}

/// <https://github.com/OpenTSDB/opentsdb/issues/668>
#[test]
fn a_huge_query_ends_with_its_client_or_its_timeout_and_holds_up_no_writes() {
    // Every series has times of its own and spans all the others', so a percentile takes billions of steps.
    let hosts = 20_000;
    let line = |step: i64| format!("t.a {} {} host=h{}\n", T * 1000 + step * 7, step % 97, step % hosts);
    let lines: String = (0..hosts * 8).map(line).collect();
    let target = format!("/api/query?start={T}&ms&m=p90:t.a");

    let tsd = Tsd::start(&["tsd.query.timeout=0"]);
    tsd.put(&lines);
    let running = || count(&tsd.get("/api/stats/query").ok()["running"]);
    let mut client = tsd.connect();
    write!(client, "GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n").expect("sending");
    eventually("the query runs", || running() == 1);
    assert_eq!(tsd.post("/api/put", point("t.b", 0, 1)).status, 204);
    drop(client);
    eventually("the query is given up", || running() == 0);
    eventually("the log names it", || tsd.log().contains("p90:t.a"));

    let tsd = Tsd::start(&["tsd.query.timeout=50"]);
    tsd.put(&lines);
    tsd.get(&target).assert_error(408, "tsd.query.timeout");
    eventually("the log names it", || tsd.log().contains("p90:t.a"));
}

/// <https://github.com/ytyou/ticktock/issues/42>
#[test]
fn a_misspelled_word_in_a_query_is_named() {
    let tsd = Tsd::start(&[]);
    put(&tsd, &["t.a 0 1 host=a"]);
    for (m, word) in [
        ("summ:t.a", "summ"),
        ("sum:1m-avgg:t.a", "avgg"),
        ("sum:1m-avg-zeroo:t.a", "zeroo"),
        ("sum:t.a{host=regex(a)}", "regex"),
    ] {
        query(&tsd, m).assert_error(400, word);
    }
    tsd.post("/api/query", json!({"start": T, "queries": [{"aggregator": "summ", "metric": "t.a"}]}))
        .assert_error(400, "summ");
}

/// <https://github.com/OpenTSDB/opentsdb/issues/1501>
#[test]
fn an_average_over_rollups_is_their_sum_over_their_count() {
    let config = json!({"aggregationIds": {"sum": 0, "count": 1}, "intervals": [
        {"table": "tsdb", "preAggregationTable": "pre", "interval": "1m", "rowSpan": "1h", "defaultInterval": true},
        {"table": "hourly", "preAggregationTable": "pre-hourly", "interval": "1h", "rowSpan": "1d"},
    ]});
    let tsd = Tsd::start(&["tsd.rollups.enable=true", &format!("tsd.rollups.config={config}")]);
    for (offset, aggregator, value) in [(0, "SUM", 90), (0, "COUNT", 3), (3600, "SUM", 10), (3600, "COUNT", 1)] {
        let mut rollup = point("t.a", offset, value);
        (rollup["interval"], rollup["aggregator"]) = ("1h".into(), aggregator.into());
        assert_eq!(tsd.post("/api/rollup", rollup).status, 204);
    }
    assert_eq!(points(&tsd, "sum:1h-avg:t.a"), json!([[0, 30.0], [3600, 10.0]]));
    assert_eq!(points(&tsd, "sum:2h-avg:t.a"), json!([[0, 25.0]]));
}

/// <https://github.com/grafana/grafana/issues/8007>
#[test]
fn a_new_series_is_in_the_menus_at_once() {
    let tsd = Tsd::start(&[]);
    for (host, known) in [("a", 1), ("b", 2)] {
        put(&tsd, &[&format!("t.a 0 1 host={host}")]);
        assert_eq!(count(&tsd.get("/api/search/lookup?m=t.a{host=*}&limit=1000").ok()["results"]), known);
        assert_eq!(count(&tsd.get("/api/suggest?type=tagv&max=1000").ok()), known);
    }
}

/// <https://github.com/grafana/grafana/issues/9773>
#[test]
fn a_limited_lookup_misses_no_value_and_no_key() {
    let tsd = Tsd::start(&[]);
    tsd.put(&(0..1500).map(|host| format!("t.a {T} 1 svc=a host=h{host}\n")).collect::<String>());
    put(&tsd, &["t.a 0 1 svc=b host=y", "t.a 0 1 svc=a host=z rack=r"]);
    let lookup = |m: &str, limit| tsd.get(&format!("/api/search/lookup?m={m}&limit={limit}")).ok()["results"].take();
    let has =
        |results: &Value, key, value| results.as_array().expect("a list").iter().any(|row| row["tags"][key] == value);
    let by_service = lookup("t.a{svc=*}", 1000);
    assert!(count(&by_service) == 1000 && has(&by_service, "svc", "a") && has(&by_service, "svc", "b"));
    assert!(has(&lookup("t.a", 1000), "rack", "r"));
    assert_eq!(count(&lookup("t.a{svc=*}", 0)), 1502);
}

/// <https://github.com/grafana/grafana/issues/5377>
#[test]
fn each_result_names_its_sub_query() {
    let tsd = Tsd::start(&[]);
    put(&tsd, &["t.a 0 1 host=a", "t.a 0 2 host=b"]);
    let queries = json!([
        {"metric": "t.a", "aggregator": "min"},
        {"metric": "t.a", "aggregator": "max"},
        {"metric": "t.a", "aggregator": "max", "tags": {"host": "*"}},
    ]);
    let results = tsd.post("/api/query", json!({"start": T, "showQuery": true, "queries": queries})).ok();
    let indexes: Value =
        results.as_array().expect("a list").iter().map(|result| result["query"]["index"].clone()).collect();
    assert_eq!(indexes, json!([0, 1, 2, 2]));
}

/// <https://github.com/grafana/grafana/issues/13048>
#[test]
fn a_gap_is_valid_json_under_every_fill_policy() {
    let tsd = Tsd::start(&[]);
    put(&tsd, &["t.a 0 1 host=a", "t.a 120 2 host=a"]);
    for (policy, gap) in [("nan", json!("NaN")), ("null", Value::Null), ("zero", json!(0.0))] {
        assert_eq!(points(&tsd, &format!("sum:1m-avg-{policy}:t.a"))[1], json!([60, gap]));
    }
}
