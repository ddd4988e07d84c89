//! Each stated limit on a query, just under and far over, with memory and CPU time capped.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::harness::{Response, Tsd, eventually};
use crate::usage::Capped;

const START: u64 = 1_704_067_200;

/// The metric `few` has 10 series of 10 points, and `many` a hundred times as many series.
fn start(settings: &[&str]) -> Capped {
    let tsd = Capped::start(settings);
    let lines = |metric, series: u64| {
        (0..10 * series).map(move |n| format!("{metric} {} 1 host=h{}\n", START + n % 10, n / 10))
    };
    tsd.put(&lines("few", 10).chain(lines("many", 1000)).collect::<String>());
    tsd
}

fn target(seconds: u64, sub_query: &str) -> String {
    format!("/api/query?start={START}&end={}&m={sub_query}", START + seconds)
}

fn post(tsd: &Tsd, sub_queries: Vec<Value>) -> Response {
    tsd.post("/api/query", json!({"start": START, "queries": sub_queries}))
}

fn matching(patterns: &[&str]) -> Value {
    let filter = |pattern| json!({"type": "regexp", "tagk": "host", "filter": pattern});
    json!({"aggregator": "sum", "metric": "few", "filters": patterns.iter().map(filter).collect::<Value>()})
}

#[test]
fn series_points_and_bytes_read() {
    for (key, limit) in [("series", 10), ("data_points.default", 100), ("bytes.default", 1000)] {
        let key = format!("tsd.query.limits.{key}");
        let tsd = start(&[&format!("{key}={limit}")]);
        tsd.get(&target(60, "sum:many")).assert_error(413, &key);
        assert_eq!(tsd.get(&target(60, "sum:few")).ok()[0]["dps"][START.to_string()], 10);
    }
}

#[test]
fn memory_of_one_query_and_filled_buckets() {
    let tsd = start(&["tsd.query.limits.memory=16M"]);
    tsd.get(&target(40_000, "sum:1s-sum-zero:many{host=*}")).assert_error(413, "tsd.query.limits.memory");
    // The values of these results would fit, but not with their times.
    tsd.get(&target(1500, "sum:1s-sum-zero:many{host=*}")).assert_error(413, "tsd.query.limits.memory");
    assert_eq!(tsd.get(&target(40_000, "sum:1s-sum-zero:few{host=*}")).status, 200);
    tsd.get(&target(1_000_000_000, "sum:1s-sum-zero:few")).assert_error(413, "4000000");
}

#[test]
fn a_fill_that_cannot_fit_is_refused_before_it_takes_the_memory() {
    let tsd = start(&["tsd.query.limits.total_memory=2G", "tsd.query.limits.memory=1G"]);
    for kept_apart in ["sum:1s-sum-zero:many{host=*}", "p99:1s-sum-zero:many"] {
        tsd.get(&target(1_000_000, kept_apart)).assert_error(413, "tsd.query.limits.memory");
    }
}

#[test]
fn a_fill_is_not_charged_for_series_that_are_summed_or_have_no_data() {
    let tsd = start(&["tsd.query.limits.memory=16M"]);
    assert_eq!(tsd.get(&target(4000, "sum:1s-sum-zero:many")).ok()[0]["dps"][START.to_string()], 1000.0);
    let later = START + 36_000;
    tsd.put(&format!("many {later} 7 host=h1"));
    let reply =
        tsd.get(&format!("/api/query?start={later}&end={}&m=sum:1s-sum-zero:many{{host=*}}", later + 4000)).ok();
    assert_eq!((reply.as_array().unwrap().len(), &reply[0]["dps"][later.to_string()]), (1, &json!(7.0)));
}

#[test]
fn memory_of_all_queries() {
    let tsd =
        start(&["tsd.query.limits.total_memory=32M", "tsd.query.limits.memory=32M", "tsd.limits.stall_timeout=600"]);
    // The reply is too long for the socket, so each answer is held until its client reads it or leaves.
    let ask_and_stall = |_| {
        let (mut stream, mut start) = (tsd.connect(), [0; 12]);
        write!(stream, "GET {} HTTP/1.1\r\n\r\n", target(1000, "sum:1s-sum-zero:many{host=*}")).unwrap();
        stream.read_exact(&mut start).unwrap();
        (stream, start)
    };
    let clients: Vec<_> = (0..16).map(ask_and_stall).collect();
    assert_eq!([&clients[0].1, &clients[15].1], [b"HTTP/1.1 200", b"HTTP/1.1 503"]);
    tsd.get(&target(1000, "sum:1s-sum-zero:many{host=*}")).assert_error(503, "tsd.query.limits.total_memory");
    drop(clients);
    eventually("the memory is released", || tsd.statistic("query.memory_bytes") == 0);
    tsd.get(&target(60, "sum:many")).ok();
}

#[test]
fn sub_queries_and_json_depth() {
    let tsd = start(&[]);
    let one = |n| json!({"aggregator": "sum", "metric": "few", "downsample": format!("{n}s-sum")});
    assert_eq!(post(&tsd, (1..=1000).map(one).collect()).ok().as_array().unwrap().len(), 1000);
    post(&tsd, (1..=20_000).map(one).collect()).assert_error(413, "at most 1000 sub-queries");
    let nested =
        |depth| format!(r#"{{"x":{}{},"start":{START},"queries":[{}]}}"#, "[".repeat(depth), "]".repeat(depth), one(1));
    tsd.post("/api/query", nested(126)).ok();
    tsd.post("/api/query", nested(500_000)).assert_error(400, "recursion limit");
}

#[test]
fn size_and_depth_of_expressions() {
    let tsd = start(&[]);
    let calls =
        |depth| format!("/api/query/gexp?start={START}&exp={}sum:few{}", "absolute(".repeat(depth), ")".repeat(depth));
    tsd.get(&calls(63)).ok();
    tsd.get(&calls(6000)).assert_error(413, "64");

    let evaluate = |formulas: Vec<String>| {
        let expressions: Value =
            formulas.iter().zip(0..).map(|(expr, n)| json!({"id": format!("e{n}"), "expr": expr})).collect();
        let (time, metrics) = (json!({"start": START, "aggregator": "sum"}), json!([{"id": "a", "metric": "few"}]));
        tsd.post("/api/query/exp", json!({"time": time, "metrics": metrics, "expressions": expressions}))
    };
    let brackets = |depth| vec![format!("{}a{}", "(".repeat(depth), ")".repeat(depth))];
    let sum = |terms| vec![vec!["a"; terms].join("+")];
    for under in [brackets(63), sum(2048), vec!["a".into(); 1000]] {
        evaluate(under).ok();
    }
    evaluate(brackets(1_000_000)).assert_error(400, "64");
    evaluate(sum(1_000_000)).assert_error(400, "4096");
    evaluate(vec!["a".into(); 20_000]).assert_error(413, "1000");
}

#[test]
fn size_and_backtracking_of_regular_expressions() {
    let tsd = start(&["tsd.query.limits.memory=40M"]);
    let find = |patterns: &[&str]| post(&tsd, vec![matching(patterns)]);
    let padded = |length: usize| format!("(?x)h1{}", " ".repeat(length - 6));
    assert_eq!(find(&[&padded(256 << 10)]).ok()[0]["tags"]["host"], "h1");
    find(&[&padded(4 << 20)]).assert_error(400, "at most 262144 bytes");

    let large = r"\p{L}{300}";
    assert_eq!(find(&[large]).ok(), json!([]));
    find(&[large; 100]).assert_error(400, "32 MiB once compiled");
    find(&[&format!("(?={large}|ab)").repeat(100)]).assert_error(400, "32 MiB once compiled");
    let each_large = (300..400).map(|count| matching(&[&format!(r"\p{{L}}{{{count}}}")]));
    post(&tsd, each_large.collect()).assert_error(413, "tsd.query.limits.memory");

    let exponential = r"^(a|aa)+\1(?=b)";
    tsd.put(&format!("few {START} 1 host={}", "a".repeat(10)));
    assert_eq!(find(&[exponential]).ok(), json!([]));
    tsd.put(&format!("few {START} 1 host={}", "a".repeat(1000)));
    find(&[exponential]).assert_error(400, "backtracks too much");
}
