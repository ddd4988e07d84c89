//! The conventions that every HTTP route shares.

use crate::harness::{Tsd, exchange, json_points};

#[test]
fn paths_match_in_any_case_with_a_version_or_a_trailing_slash() {
    let tsd = Tsd::start(&[]);
    let version = tsd.get("/api/version").ok();
    for path in
        ["/API/Version", "/api/v1/version", "/api/version/", "/api/version/surplus", r#"/api/version?a="<{b|*}>""#]
    {
        assert_eq!(tsd.get(path).ok(), version, "{path}");
    }
    tsd.get("/api/v2/version").assert_error(501, "Version 2");
    tsd.get("/api/versions").assert_error(404, "Endpoint not found");
    tsd.request("PUT", "/api/version", &[], b"").assert_error(405, "[PUT]");
}

#[test]
fn a_malformed_request_gets_a_json_error() {
    let tsd = Tsd::start(&[]);
    tsd.get("/api/version?a=%zz").assert_error(400, "Invalid escape");
    tsd.get("/api/version?a=%ff").assert_error(400, "not UTF-8");
    tsd.get("/api/version?method_override=patch").assert_error(405, "method override");
    tsd.get("/api/version?serializer=xml").assert_error(400, "'xml'");
    tsd.request("POST", "/api/put", &[("Content-Encoding", "br")], b"x").assert_error(415, "'br'");
    tsd.request("POST", "/api/put", &[("Content-Encoding", "gzip")], b"not gzip at all")
        .assert_error(400, "decompress");
    assert_eq!(tsd.get("/nowhere?json").json()["err"], "Endpoint not found");
}

#[test]
fn bare_quotes_are_escaped_in_every_request_line_of_a_connection_and_nowhere_else() {
    let tsd = Tsd::start(&[]);
    let stream = tsd.connect();
    for _ in 0..3 {
        let response =
            exchange(&stream, "POST", r#"/api/put?summary&a="<é>""#, &[], json_points([1]).as_bytes()).unwrap();
        assert_eq!(response.ok()["success"], 1);
        let response = exchange(&stream, "GET", r#"/api/version?serializer="<é>#`"#, &[], b"").unwrap();
        response.assert_error(400, r#"'"<é>#`'"#);
    }
}

#[test]
fn pipelined_requests_are_all_answered_though_the_client_has_stopped_sending() {
    let tsd = Tsd::start(&[]);
    let request = |time| {
        let body = json_points([time]);
        format!("POST /api/put HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    };
    assert_eq!(tsd.telnet((1..=200).map(request).collect::<String>()).matches("204 No Content").count(), 200);
    assert_eq!(tsd.statistic("datapoints.added"), 200);
}

#[test]
fn replies_are_compressed_on_request() {
    let tsd = Tsd::start(&[]);
    let ask = |encodings| tsd.request("GET", "/api/config", &[("Accept-Encoding", encodings)], b"");
    let (plain, compressed) = (ask("gzip;q=0, br"), ask("deflate, GZIP"));
    assert_eq!((plain.header("content-encoding"), compressed.header("content-encoding")), (None, Some("gzip")));
    assert_eq!(std::io::read_to_string(flate2::read::GzDecoder::new(&compressed.body[..])).unwrap(), plain.text());
}

#[test]
fn settings_take_routes_away() {
    let read_only = Tsd::start(&["--read-only", "--disable-ui"]);
    read_only.post("/api/put", json_points([1])).assert_error(404, "Endpoint not found");
    assert!(read_only.telnet("put m 1 1 a=b\n").starts_with("unknown command: put"));
    assert_eq!(
        ["/api/stats", "/health", "/version", "/diediedie"].map(|path| read_only.get(path).status),
        [200, 200, 404, 404]
    );
    let without_api = Tsd::start(&["tsd.core.enable_api=false"]);
    assert_eq!(["/api/version", "/version", "/diediedie"].map(|path| without_api.get(path).status), [404, 200, 404]);
}

#[test]
fn statistics_agree_in_every_form() {
    let tsd = Tsd::start(&["--statswport"]);
    tsd.put("m 1 1 host=a\nm 2 2 host=b");
    let all = tsd.get("/api/stats").ok();
    let added = all.as_array().unwrap().iter().find(|statistic| statistic["metric"] == "tsd.datapoints.added").unwrap();
    assert_eq!((&added["value"], &added["tags"]["port"]), (&"2".into(), &tsd.address.port().to_string().into()));
    let metrics = tsd.get("/metrics").text();
    assert!(
        metrics.contains("tsd_datapoints_added{type=\"all\"} 2\n")
            && metrics.contains("tsd_uid_ids_used{kind=\"tagv\"} 2\n")
    );
    assert_eq!(tsd.get("/stats?json").ok().as_array().unwrap().len(), metrics.lines().count());
    assert!(
        tsd.get("/api/stats/threads").ok().as_array().unwrap().iter().any(|thread| thread["name"] == "connections")
    );
    assert!(tsd.get("/api/stats/jvm").ok()["memory"]["heapMemoryUsage"]["used"].as_u64() > Some(0));
    assert_eq!(tsd.get("/ready").text(), "ready\n");
}

#[test]
fn the_log_is_structured_served_and_adjustable() {
    let tsd = Tsd::start(&["tsd.log.format=json"]);
    tsd.telnet("put m 1 \x1b[2J host=a\n");
    let entry: serde_json::Value = serde_json::from_str(tsd.log().lines().last().unwrap()).unwrap();
    assert_eq!((&entry["level"], &entry["point"]), (&"WARN".into(), &r"put m 1 \u{1b}[2J host=a".into()));
    assert!(tsd.get("/logs").text().lines().next().unwrap().contains("\tWARN\t"));
    assert_eq!(tsd.get("/logs?level=ERROR").status, 200);
    let before = tsd.log();
    tsd.telnet("put m 1 x host=a\n");
    assert_eq!(tsd.log(), before);
}
