//! Each stated limit on writes and connections, just under and far over, with memory and CPU time capped.

use std::io::{BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::harness::{Response, Tsd, eventually, exchange, gzip, json_points};
use crate::usage::Capped;

/// So that a sender who waits for memory is not refused on a busy machine.
const PATIENT: &str = "tsd.limits.write_timeout=600000";

fn padded_point(size: usize) -> Vec<u8> {
    let mut body = json_points([1]).into_bytes();
    body.resize(size, b' ');
    body
}

#[test]
fn body_size() {
    let tsd = Capped::start(&["tsd.limits.body_size=100k", "tsd.limits.inflated_body_size=1M"]);
    let put = |headers: &[_], body: &[u8]| tsd.request("POST", "/api/put", headers, body);
    assert_eq!(put(&[], &padded_point(100 << 10)).status, 204);
    put(&[], &padded_point(20 << 20)).assert_error(413, "larger than 100KiB (tsd.limits.body_size)");
    put(&[("Content-Length", "999999999999")], b"[").assert_error(413, "tsd.limits.body_size");
    let endless_chunk = [b"fffffffff\r\n", &padded_point(1 << 20)[..]].concat();
    put(&[("Transfer-Encoding", "chunked")], &endless_chunk).assert_error(413, "tsd.limits.body_size");

    let compressed = [("Content-Encoding", "gzip")];
    assert_eq!(put(&compressed, &gzip(&padded_point(1 << 20))).status, 204);
    let member = gzip(&padded_point(1 << 20));
    put(&compressed, &member.repeat((100 << 10) / member.len())).assert_error(413, "tsd.limits.inflated_body_size");
}

#[test]
fn many_bodies_that_each_inflate_to_gigabytes() {
    let tsd = Capped::start(&["tsd.limits.inflated_body_size=16M", "tsd.limits.body_memory=16M", PATIENT]);
    let compressed = |body: &[u8]| tsd.request("POST", "/api/put", &[("Content-Encoding", "gzip")], body);
    let mebibyte = gzip(&padded_point(1 << 20));
    assert_eq!(compressed(&mebibyte.repeat(16)).status, 204);
    assert_eq!(tsd.statistic("datapoints.added"), 16);
    let bomb = mebibyte.repeat(2000);
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| compressed(&bomb).assert_error(413, "tsd.limits.inflated_body_size"));
        }
    });
}

#[test]
fn bodies_that_are_read_whole() {
    let tsd = Capped::start(&[]);
    let with = |extra: &str| tsd.post("/api/suggest", format!(r#"{{"type":"metrics","x":{extra}}}"#));
    assert_eq!(with(&format!("0{}", " ".repeat((8 << 20) - 30))).status, 200);
    assert_eq!(with(&format!(r#""{}""#, "a|".repeat(999_990))).status, 200);
    for path in ["/api/query", "/api/query/exp", "/api/query/gexp", "/api/query/last", "/api/annotation/bulk"] {
        tsd.post(path, " ".repeat(9 << 20)).assert_error(413, "8 MiB");
    }
    let nests = ("[".repeat(100) + &"]".repeat(100) + ",").repeat(30_000);
    tsd.post("/api/query", format!("[{nests}0]")).assert_error(413, "1000000 values");
}

#[test]
fn details_of_refused_points() {
    let tsd = Capped::start(&[]);
    let refuse = |count, name_length| {
        let body = json_points(1..=count).replace(r#""m""#, &format!(r#""{}""#, "m".repeat(name_length)));
        let reply = tsd.post("/api/put?details", body).json();
        assert_eq!(reply["failed"], count);
        reply["errors"].as_array().unwrap().clone()
    };
    assert_eq!([refuse(10_000, 0).len(), refuse(30_000, 0).len()], [10_000; 2]);
    assert_eq!([refuse(8, 1_000_000).len(), refuse(16, 1_000_000).len()], [8; 2]);
    assert!(refuse(1, 4 << 20)[0]["datapoint"].is_null());
}

#[test]
fn opentsdbs_own_limits_on_bodies() {
    let (off, capped) = (
        Capped::start(&["tsd.http.request.enable_chunked=false"]),
        Capped::start(&["tsd.http.request.max_chunk=20000"]),
    );
    let put = |tsd: &Tsd, size| tsd.request("POST", "/api/put", &[], &padded_point(size));
    assert_eq!([put(&off, 8192).status, put(&capped, 20_000).status], [204, 204]);
    put(&off, 8193).assert_error(400, "Chunked request not supported.");
    put(&capped, 1 << 20).assert_error(413, "tsd.http.request.max_chunk");
}

#[test]
fn body_memory() {
    let patient = Capped::start(&["tsd.limits.body_memory=1M", PATIENT]);
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| assert_eq!(patient.request("POST", "/api/put", &[], &padded_point(2 << 20)).status, 204));
        }
    });
    assert_eq!(patient.statistic("http.bodies.bytes"), 0);

    let impatient = Capped::start(&["tsd.limits.body_memory=1M", "tsd.limits.write_timeout=50"]);
    let mut unfinished = impatient.connect();
    unfinished
        .write_all(&[b"POST /api/put HTTP/1.1\r\nContent-Length: 9000000\r\n\r\n", &padded_point(2 << 20)[..]].concat())
        .unwrap();
    eventually("the unfinished body fills the memory", || impatient.statistic("http.bodies.full") == 1);
    impatient.request("POST", "/api/put", &[], &padded_point(2 << 20)).assert_error(503, "tsd.limits.body_memory");
    assert_eq!(impatient.post("/api/suggest", r#"{"type":"metrics"}"#).status, 200);
}

#[test]
fn line_size() {
    let tsd = Capped::start(&[]);
    let line = |size: usize| format!("put m 1 1 host=a{}\n", " ".repeat(size - 16));
    let refusal = "put: illegal argument: line longer than 64KiB (tsd.limits.line_size)\n";
    assert_eq!(tsd.telnet([line(64 << 10), line((64 << 10) + 1), line(1 << 20), line(20)].concat()), refusal.repeat(2));
    assert_eq!(tsd.statistic("datapoints.added"), 2);
    assert_eq!(tsd.telnet(line(256 << 20)), refusal);

    assert_eq!(tsd.get(&format!("/api/version?{}", "a".repeat(60_000))).status, 200);
    assert_eq!(tsd.get(&format!("/api/version?{}", "a".repeat(10 << 20))).status / 100, 4);
    tsd.request("GET", "/api/version", &[("Cookie", &"a".repeat(70_000))], b"")
        .assert_error(431, "tsd.limits.line_size");
}

#[test]
fn unfinished_long_headers() {
    rlimit::increase_nofile_limit(1 << 20).unwrap();
    let tsd = Capped::start(&[]);
    let begin = |bytes| {
        let mut stream = tsd.connect();
        write!(stream, "GET /health HTTP/1.1\r\nCookie: {}", "a".repeat(bytes)).unwrap();
        stream
    };
    let refused = || tsd.statistic("connectionmgr.exceptions");
    let waiting: Vec<_> = (0..257).map(|_| begin(60_000)).collect();
    eventually("one is turned away", || refused() == 1);
    let far_over: Vec<_> = (0..1500).map(|_| begin(250_000)).collect();
    eventually("the others are too", || refused() == 1501);
    let reply = |stream: &TcpStream| Response::read(&mut BufReader::new(stream)).unwrap();
    reply(&far_over[0]).assert_error(503, "256 connections are sending long request headers");
    let finish = |mut stream: &TcpStream| stream.write_all(b"\r\n\r\n").map_or(503, |()| reply(stream).status);
    assert_eq!(finish(&begin(10_000)), 200);
    assert_eq!(waiting.iter().filter(|stream| finish(stream) == 200).count(), 256);
}

#[test]
fn name_length_tag_count_and_json_depth() {
    let tsd = Capped::start(&[]);
    let with_tags =
        |count: usize| format!("put m 1 1{}\n", (0..count).map(|key| format!(" k{key}=v")).collect::<String>());
    let with_name = |length| format!("put m 1 1 k={}\n", "v".repeat(length));
    assert_eq!(tsd.telnet(with_tags(32) + &with_name(1024)), "");
    assert!(tsd.telnet(with_tags(5000)).ends_with("maximum allowed: 32 (tsd.storage.max_tags)\n"));
    assert!(tsd.telnet(with_name(60_000)).ends_with("longer than 1024 bytes (tsd.limits.name_length)\n"));
    let crowded = json_points([1]).replace(r#""host""#, &format!(r#"{}"host""#, r#""k":1,"#.repeat(500_000)));
    tsd.post("/api/put", crowded).assert_error(400, "Too many tags");
    let nested = |depth| {
        json_points([1]).replace(r#""tags""#, &format!(r#""x":{}{},"tags""#, "[".repeat(depth), "]".repeat(depth)))
    };
    assert_eq!(tsd.post("/api/put", nested(199)).status, 204);
    tsd.post("/api/put", nested(1_000_000)).assert_error(400, "recursion limit");
}

#[test]
fn active_series() {
    let tsd = Capped::start(&["tsd.limits.active_series=10"]);
    let hosts = |count: usize| (0..count).map(|host| format!("put m 1 1 host=h{host}\n")).collect::<String>();
    tsd.put(&hosts(10));
    let replies = tsd.telnet(hosts(310));
    assert_eq!(replies.matches("with 10 active already (tsd.limits.active_series)\n").count(), 300);
    let counts = ["datapoints.added", "rpc.errors type=over_limit", "series.active", "uid.ids-used kind=tagv"];
    assert_eq!(counts.map(|name| tsd.statistic(name)), [20, 300, 10, 10]);
}

#[test]
fn connections() {
    let tsd = Capped::start(&["--max-connections=20"]);
    let held: Vec<_> = (0..20).map(|_| tsd.connect()).collect();
    assert!(held.iter().all(|stream| exchange(stream, "GET", "/health", &[], b"").unwrap().status == 200));
    let mut over = tsd.connect();
    over.write_all(b"GET /health HTTP/1.1\r\n\r\n").unwrap();
    assert!(std::io::read_to_string(over).unwrap().contains("the limit is 20 (tsd.core.connections.limit)"));
    drop((0..200).map(|_| tsd.connect()).collect::<Vec<_>>());
    eventually("all are counted", || tsd.statistic("connectionmgr.connections type=rejected") == 201);
    drop(held);
    eventually("there is room again", || {
        exchange(tsd.connect(), "GET", "/health", &[], b"").is_ok_and(|reply| reply.status == 200)
    });
}

#[test]
fn stalled_and_idle_clients() {
    let start = |tsd: &Tsd, text: &str| {
        let mut stream = tsd.connect();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    };
    let (stalls, idles) =
        (Capped::start(&["tsd.limits.stall_timeout=1"]), Capped::start(&["tsd.core.socket.timeout=1"]));
    let mut waiting = start(&stalls, "put m 1 1 host=a\n");
    let half_a_body = start(&stalls, "POST /api/put HTTP/1.1\r\nContent-Length: 10\r\n\r\n[");
    let closed = [
        start(&stalls, "GET /health HTTP/1.1\r\nHo"),
        start(&idles, ""),
        start(&idles, "put m 1 1 host=a\n"),
        start(&idles, "GET /health HTTP/1.1\r\n\r\n"),
    ];
    Response::read(&mut BufReader::new(half_a_body)).unwrap().assert_error(408, "tsd.limits.stall_timeout");
    for mut stream in closed {
        let ended = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(ended, Ok(_) | Err(ErrorKind::ConnectionReset)), "the daemon closes it");
    }
    // A collector may be silent between its reports for as long as it likes.
    waiting.write_all(b"sync\nexit\n").unwrap();
    assert_eq!(std::io::read_to_string(waiting).unwrap(), "ok\n");
}

#[test]
fn a_client_that_is_slow_but_within_the_limits_is_served() {
    let tsd = Capped::start(&["tsd.limits.stall_timeout=100", "tsd.core.socket.timeout=100"]);
    let (mut stream, body) = (tsd.connect(), json_points([1]));
    let length = format!("Content-Length: {}\r\n\r\n", body.len());
    for part in ["POST /api/put HTTP/1.1\r\n", &length, &body[..9], &body[9..]] {
        std::thread::sleep(Duration::from_millis(300));
        stream.write_all(part.as_bytes()).unwrap();
    }
    assert_eq!(Response::read(&mut BufReader::new(stream)).unwrap().status, 204);
}

#[test]
fn a_client_that_does_not_read_its_reply_is_dropped() {
    let tsd = Capped::start(&["tsd.limits.stall_timeout=1"]);
    tsd.put("m 1704067200 1 host=a");
    let mut deaf = tsd.connect();
    deaf.write_all(b"GET /api/query?start=1704067200&end=1706067200&m=sum:1s-sum-zero:m HTTP/1.1\r\n\r\n").unwrap();
    eventually("it is dropped", || tsd.statistic("connectionmgr.exceptions type=timeout") == 1);
    eventually("its answer is freed", || tsd.statistic("query.memory_bytes") == 0);
}
