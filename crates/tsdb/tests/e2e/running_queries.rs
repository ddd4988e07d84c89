//! Queries that run for long: listing, cancelling, abandoning, and what goes on beside them.

use std::io::{BufReader, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::harness::{Response, Tsd, eventually, json_points};
use crate::usage::Capped;

/// No two series share a timestamp, so a percentile across them has to interpolate every series at every time.
fn start(settings: &[&str]) -> Capped {
    let tsd = Capped::start(&[&["tsd.query.timeout=0"], settings].concat());
    let line = |n: u64| format!("slow {} {} host=h{}\n", 1_704_067_200_000 + 7 * n, n * 7919 % 1009, n % 3000);
    tsd.put(&(0..60_000).map(line).collect::<String>());
    tsd
}

/// A query that would take minutes.
fn endless_query() -> String {
    let sub_queries: String = (1..=100).map(|n| format!("&m=p99:{n}ms-avg:slow")).collect();
    format!("/api/query?start=1704067200&ms{sub_queries}")
}

/// Starts that query, and returns once it is listed.
fn begin_endless_query(tsd: &Tsd) -> (TcpStream, Value) {
    let before = running(tsd).len();
    let mut stream = tsd.connect();
    write!(stream, "GET {} HTTP/1.1\r\n\r\n", endless_query()).expect("sending");
    eventually("the query is listed", || running(tsd).len() > before);
    (stream, running(tsd)[before].clone())
}

fn running(tsd: &Tsd) -> Vec<Value> {
    tsd.get("/api/stats/query").ok()["running"].as_array().expect("an array").clone()
}

#[test]
fn writes_and_light_queries_go_on_beside_heavy_ones_which_end_when_cancelled_or_abandoned() {
    let tsd = start(&[]);
    let (cancelled, record) = begin_endless_query(&tsd);
    let abandoned: Vec<_> = (0..3).map(|_| begin_endless_query(&tsd)).collect();
    assert!(record["query"].as_str().unwrap().starts_with("GET /api/query?start=1704067200"));

    assert_eq!(tsd.post("/api/put", json_points([1_704_067_200])).status, 204);
    assert_eq!(tsd.get("/api/query?start=1704067200&m=sum:m").ok()[0]["dps"]["1704067200"], 1_704_067_200);
    assert_eq!(running(&tsd).len(), 4);

    let cancel = || tsd.request("DELETE", &format!("/api/stats/query/{}", record["id"]), &[], b"").status;
    assert_eq!(cancel(), 204);
    Response::read(&mut BufReader::new(cancelled)).unwrap().assert_error(408, "cancelled");
    assert_eq!(cancel(), 404);
    drop(abandoned);
    eventually("the abandoned queries are logged", || tsd.log().matches("The client left").count() == 3);
    eventually("their memory is released", || tsd.statistic("query.memory_bytes") == 0);
    assert!(running(&tsd).is_empty());
}

#[test]
fn past_the_limit_a_query_gets_503_and_writes_do_not() {
    let tsd = start(&["tsd.limits.running_queries=1"]);
    let _running = begin_endless_query(&tsd);
    tsd.get("/api/query?start=1704067200&m=sum:slow{host=h1}").assert_error(503, "tsd.limits.running_queries");
    assert_eq!(tsd.post("/api/put", json_points([1])).status, 204);
}

#[test]
fn a_query_past_its_time_gets_408_and_frees_its_memory() {
    let tsd = start(&["tsd.query.timeout=200"]);
    tsd.get(&endless_query()).assert_error(408, "200 ms (tsd.query.timeout)");
    eventually("its memory is released", || tsd.statistic("query.memory_bytes") == 0);
}

#[test]
fn a_slow_query_is_logged_with_its_text() {
    let tsd = Tsd::start(&["tsd.log.slow_query=0"]);
    tsd.put("m 1704067200 1 host=a");
    tsd.post("/api/query", r#"{"start":1704067200,"queries":[{"aggregator":"sum","metric":"m"}]}"#).ok();
    assert!(tsd.log().lines().any(|line| line.contains("A query was slow") && line.contains("aggregator")));
    assert_eq!(tsd.get("/api/stats/query").ok()["slow"][0]["status"], 200);
}

#[test]
fn a_running_query_holds_none_of_the_memory_that_writes_wait_for() {
    let tsd = start(&[]);
    let sub_query = |n| format!(r#"{{"aggregator":"p99","metric":"slow","downsample":"{n}ms-avg"}}"#);
    let sub_queries: Vec<_> = (1..=100).map(sub_query).collect();
    let body = format!(r#"{{"start":1704067200,"msResolution":true,"queries":[{}]}}"#, sub_queries.join(","));
    let mut stream = tsd.connect();
    write!(stream, "POST /api/query HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    eventually("the query is at work", || tsd.statistic("query.memory_bytes") > 0);
    assert_eq!((tsd.statistic("http.bodies.bytes"), running(&tsd).len()), (0, 1));
}
