//! What the web UI stands on: its files, `/q`, and the cardinality and status routes.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use crate::harness::Tsd;

const RANGE: &str = "start=1356998400&end=1356999000";

fn two_hosts() -> Tsd {
    let tsd = Tsd::start(&[]);
    tsd.put(
        "cpu 1356998400 1 host=web1 dc=a\ncpu 1356998460 2 host=web1 dc=a\ncpu 1356998400 12345678.5 host=web2 dc=a",
    );
    tsd
}

#[test]
fn the_page_is_locked_down_and_its_files_are_revalidated() {
    let tsd = Tsd::start(&[]);
    assert!(tsd.get("/").header("content-security-policy").unwrap().contains("default-src 'none'; script-src 'self';"));
    let script = tsd.get("/s/app.js");
    let again = tsd.request("GET", "/s/app.js", &[("If-None-Match", script.header("etag").unwrap())], b"");
    assert_eq!((script.status, again.status, tsd.get("/s/../Cargo.toml").status), (200, 304, 404));
}

#[test]
fn q_gives_the_lines_that_nagios_reads() {
    let tsd = two_hosts();
    let lines = tsd.get(&format!("/q?{RANGE}&m=sum:cpu{{host=*}}&ascii&nagios")).text();
    let expected = "cpu 1356998400 1 host=web1 dc=a\ncpu 1356998460 2 host=web1 dc=a\ncpu 1356998400 1.23456785E7 host=web2 dc=a\n";
    assert_eq!(lines, expected);
    let filled = tsd.get(&format!("/q?{RANGE}&m=sum:5m-avg-nan:cpu{{host=web1}}&ascii")).text();
    assert_eq!(filled, "cpu 1356998400 1.5 host=web1 dc=a\n");
}

#[test]
fn q_counts_what_it_would_draw() {
    let summary = two_hosts().get(&format!("/q?{RANGE}&m=sum:cpu&m=sum:cpu{{host=web2}}&json")).ok();
    assert_eq!((&summary["plotted"], &summary["etags"]), (&json!(3), &json!([["host"], []])));
}

#[test]
fn q_draws_with_plot_options_and_keeps_markup_as_text() {
    let tsd = two_hosts();
    tsd.post("/api/annotation", json!({ "startTime": 1_356_998_500, "description": "<b>`id`" })).ok();
    let graph = format!(
        "/q?{RANGE}&m=sum:cpu{{host=web1}}&o=axis+x1y2&wxh=640x300&title=%3Cscript%3E&tz=Asia/Tokyo&global_annotations"
    );
    let svg = tsd.get(&format!("{graph}&svg")).text();
    for text in ["&lt;script&gt;", "&lt;b&gt;`id`", "cpu{host=web1} (right)", "09:04"] {
        assert!(svg.contains(&format!(">{text}</text>")), "{text} in {svg}");
    }
    let png = tsd.get(&format!("{graph}&png"));
    assert_eq!((&png.body[1..4], &png.body[16..24]), (&b"PNG"[..], &[0, 0, 2, 128, 0, 0, 1, 44][..]));

    let refused = tsd.get(&format!("{graph}&yrange=[0:system(1)]&json"));
    assert_eq!(refused.status, 400);
    assert!(refused.json()["err"].as_str().unwrap().starts_with("'yrange' was invalid"));
}

#[test]
fn cardinality_counts_series_values_and_uids() {
    let tsd = two_hosts();
    tsd.put("a.load 1356998400 1 host=db1");
    let summary = tsd.get("/api/cardinality").ok();
    assert_eq!((&summary["series"], &summary["complete"]), (&json!(3), &json!(true)));
    assert_eq!(summary["byMetric"], json!([{ "metric": "cpu", "series": 2 }, { "metric": "a.load", "series": 1 }]));
    assert_eq!(summary["byTagKey"][0], json!({ "key": "host", "values": 3, "series": 3 }));
    assert_eq!((&summary["uids"][2]["kind"], &summary["uids"][2]["used"]), (&json!("tagv"), &json!(4)));
    assert_eq!(tsd.get("/api/cardinality?prefix=a.").ok()["series"], 1);

    let found = tsd.get("/api/cardinality/tags?m=cpu{dc=a}&key=host&q=EB2").ok();
    let top = json!([{ "value": "web2", "series": 1 }]);
    assert_eq!(found["tags"], json!([{ "key": "host", "values": 2, "series": 2, "top": top }]));
    tsd.get("/api/cardinality/tags?m=nothing").assert_error(400, "'nothing'");
    tsd.get("/api/cardinality?limit=10001").assert_error(400, "10000");
}

#[test]
fn growth_compares_a_window_with_the_one_before() {
    let tsd = Tsd::start(&[]);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let (recent, earlier) = (now - 60, now - 86_400 - 60);
    let points = [(earlier, "ended"), (earlier, "kept"), (recent, "kept"), (recent, "new1"), (recent, "new2")];
    tsd.put(&points.map(|(time, pod)| format!("pods {time} 1 pod={pod}\nsteady {time} 1 host=a")).join("\n"));
    let growth = tsd.get("/api/cardinality/growth?window=1d").ok();
    assert_eq!(growth["byMetric"], json!([{ "metric": "pods", "active": 3, "added": 2, "ended": 1 }]));
}

#[test]
fn status_reports_ingest_refusals_slow_queries_and_storage() {
    let tsd = Tsd::start(&["tsd.log.slow_query=0"]);
    tsd.put("cpu 1356998400 1 host=a");
    tsd.telnet("put cpu 1356998400 x host=a\n");
    tsd.get(&format!("/api/query?{RANGE}&m=sum:cpu")).ok();
    let status = tsd.get("/api/status").ok();
    assert_eq!((&status["accepted"], &status["refused"]), (&json!(1), &json!(1)));
    assert_eq!(status["refusals"][0]["point"], "put cpu 1356998400 x host=a");
    assert!(status["slow"][0]["query"].as_str().unwrap().contains("m=sum:cpu"));
    assert!(status["storageBytes"].is_u64());
}
