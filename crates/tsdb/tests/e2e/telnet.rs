//! The line protocol, as collectors really use it.

use std::io::{BufRead, BufReader, Write};

use crate::harness::{Tsd, eventually};

#[test]
fn each_bad_line_gets_one_error_in_order_and_the_rest_are_stored() {
    let cases = [
        ("put m 1704067200 1", "put: illegal argument: not enough arguments (need least 4, got 3)"),
        ("put m 1704067200 1 host=a", ""),
        ("put m 1704067200 1 ", "put: illegal argument: not enough arguments (need least 4, got 3)"),
        ("put", "put: illegal argument: not enough arguments (need least 4, got 0)"),
        ("put m 0 1 host=a", "put: illegal argument: invalid timestamp: 0"),
        ("put m 17x 1 host=a", "put: invalid value: Invalid character 'x' in 17x"),
        ("put m 1704067200 nan host=a", "put: invalid value: Invalid character 'n' in nan"),
        ("put m 1704067200 - host=a", "put: invalid value: Just a sign, no value: -"),
        ("put m 1704067200 9223372036854775808 host=a", "put: invalid value: Overflow in 9223372036854775808"),
        ("put m 1704067200 1.2.3 host=a", "put: invalid value: multiple points"),
        ("put m 1704067200 1e999 host=a", "put: illegal argument: value is NaN or Infinite: 1e999"),
        ("PUT", "unknown command: PUT.  Try `help'."),
        ("", "unknown command: .  Try `help'."),
        ("put m 1704067200 1 host", "put: illegal argument: invalid tag: host"),
        ("put m 1704067200 1 host=a host=b", "put: illegal argument: duplicate tag: host=b, tags={host=a}"),
        ("put m 1704067201 1 host=a host=a", ""),
        ("put m% 1704067200 1 host=a", r#"put: illegal argument: Invalid metric name ("m%"): illegal character: %"#),
        (
            "put m 1704067200 1 peer=db:1",
            r#"put: illegal argument: Invalid tag value with key [peer] ("db:1"): illegal character: :"#,
        ),
        ("rollup 1h-SUM m 1704067200 1 host=a", "rollup: illegal argument: No rollup or aggregations were configured"),
        ("put m 1704067202.25 3  host=a  dc=東京  \r", ""),
        ("sync", "ok"),
    ];
    let tsd = Tsd::start(&[]);
    let replies = tsd.telnet(cases.map(|(line, _)| format!("{line}\n")).concat());
    let expected: Vec<_> = cases.iter().map(|(_, reply)| *reply).filter(|reply| !reply.is_empty()).collect();
    assert_eq!(replies.lines().collect::<Vec<_>>(), expected);
    assert_eq!(tsd.statistic("datapoints.added"), 3);
    assert_eq!(tsd.statistic("rpc.errors type=invalid_values"), 5);
    assert_eq!(
        tsd.get("/api/stats/refusals").ok()[0]["sender"].as_str().map(|sender| &sender[..10]),
        Some("127.0.0.1:")
    );
    assert!(tsd.log().contains("Refused a point"));
}

#[test]
fn commands_answer_as_opentsdbs_do() {
    let tsd = Tsd::start(&[]);
    assert!(tsd.telnet("version\r\n").starts_with("net.opentsdb.tools 2.4.1 built at revision "));
    assert_eq!(
        tsd.telnet("help"),
        "available commands: stats dropcaches version exit help put rollup histogram sync \n"
    );
    assert_eq!(tsd.telnet("dropcaches\nexit\nhelp\n"), "Caches dropped.\n");
    assert_eq!(tsd.telnet("diediedie\n"), "unknown command: diediedie.  Try `help'.\n");
    // Its own statistics can be fed back to it.
    let statistics = tsd.telnet("stats\n");
    assert!(statistics.contains("tsd.connectionmgr.connections "));
    tsd.put(&statistics);
}

#[test]
fn an_error_arrives_while_the_connection_stays_open() {
    let tsd = Tsd::start(&[]);
    let mut stream = tsd.connect();
    let mut replies = BufReader::new(stream.try_clone().unwrap()).lines();
    for (line, reply) in [("\n", "unknown command"), ("put m 1 x a=b\n", "put: invalid value"), ("sync\n", "ok")] {
        stream.write_all(line.as_bytes()).unwrap();
        assert!(replies.next().unwrap().unwrap().starts_with(reply));
    }
}

#[test]
fn a_line_that_is_cut_short_is_never_stored() {
    let tsd = Tsd::start(&[]);
    let reply = tsd.telnet("\u{feff}put m 1704067200 1 host=web12\nput m 1704067201 1 host=web1");
    assert_eq!(reply, "put: illegal argument: the connection ended before the line did\n");
    assert_eq!(tsd.statistic("datapoints.added"), 1);
}

#[test]
fn a_sender_that_never_reads_its_errors_is_never_blocked() {
    let tsd = Tsd::start(&[]);
    let mut stream = tsd.connect();
    let bad_line = format!("put m 1704067200 1 {}\n", "x".repeat(200));
    let mut sent = 0;
    while tsd.statistic("rpc.errors type=socket_writes_blocked") < 20_000 {
        sent += 1;
        writeln!(stream, "{}put m {sent} 1 host=a", bad_line.repeat(2000)).unwrap();
    }
    eventually("every good line is stored", || tsd.statistic("datapoints.added") == sent);
    assert!(tsd.log().lines().count() < 200, "the log is rate-limited");
}

#[test]
fn a_burst_with_bad_lines_survives_a_sender_that_closes_without_reading() {
    let tsd = Tsd::start(&[]);
    let burst: String =
        (1..=500).map(|time| format!("put m {time} {} host=a\n", if time % 100 == 1 { "nan" } else { "1" })).collect();
    tsd.connect().write_all(burst.as_bytes()).unwrap();
    eventually("every good line is stored", || tsd.statistic("datapoints.added") == 495);
}
