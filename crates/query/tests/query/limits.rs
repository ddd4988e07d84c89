//! Large, oversized and malformed queries.

use std::sync::Arc;
use std::time::Duration;

use tidemark_model::{Error, Kind, Point, Result};
use tidemark_query::{Answer, Engine, LimitOverride, Limits, Number, Options, Query, ReadLimit};
use tidemark_testkit::{MemoryStore, point, put, put_lines};

use crate::text::bytes;
use crate::{SHAPES, T};

/// Series of 1,000 points, a second apart. Each is a millisecond later than the one before.
async fn staggered(series: i64) -> MemoryStore {
    let store = MemoryStore::new();
    for number in 0..series {
        let points: Vec<Point> =
            (0..1000).map(|second| point((T + second) * 1000 + number, &second.to_string())).collect();
        put(&store, Kind::Number, &format!("m host=h{number}"), &points).await;
    }
    store
}

fn query(text: &str) -> Query {
    Query { ms_resolution: true, ..Query::new(T).end(T + 3000).with(text.parse().unwrap()) }
}

async fn run(store: &MemoryStore, limits: Limits, query: &Query) -> Result<Answer> {
    Engine::new(Arc::new(store.clone()), Options { limits, ..Options::default() }).run(query).await
}

/// The tasks of a query that has failed end at their next turn.
async fn all_memory_is_freed(engine: &Engine) {
    let freed = async {
        while engine.memory_bytes() > 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), freed).await.unwrap();
}

#[tokio::test]
async fn each_limit_passes_what_is_just_under_it_and_refuses_more() {
    let (store, sum) = (staggered(10).await, query("sum:1m-avg:m"));
    let reading = |points, bytes| Limits { read: ReadLimit { points, bytes }, ..Limits::default() };
    for (layout, summaries) in SHAPES {
        let store = store.view(layout, summaries);
        for (under, over, setting) in [
            (Limits { series: 10, ..Limits::default() }, Limits { series: 9, ..Limits::default() }, "limits.series"),
            (reading(10_000, 0), reading(9_999, 0), "limits.data_points"),
            (reading(0, 100_000), reading(0, 99_999), "limits.bytes"),
            (
                Limits { memory_bytes: 1 << 20, ..Limits::default() },
                Limits { memory_bytes: 100, ..Limits::default() },
                "limits.memory",
            ),
        ] {
            assert_eq!(run(&store, under, &sum).await.unwrap().series[0].points.len(), 17);
            let refusal = run(&store, over, &sum).await.unwrap_err();
            assert!(matches!(&refusal, Error::Limit(message) if message.contains(setting)), "{refusal}");
        }
    }
}

#[tokio::test]
async fn a_metric_or_a_request_can_have_another_limit() {
    let (store, sum) = (staggered(1).await, query("sum:m"));
    let lifted = Query { override_point_limit: true, ..sum.clone() };
    let strict = Limits { read: ReadLimit { points: 10, bytes: 0 }, ..Limits::default() };
    let overrides = LimitOverride::parse_list(r#"[{"regex": "^m$", "dataPointsLimit": 1000}]"#).unwrap();
    assert!(run(&store, strict.clone(), &lifted).await.is_err());
    assert!(run(&store, Limits { may_lift_points: true, ..strict.clone() }, &lifted).await.is_ok());
    assert!(run(&store, Limits { overrides, ..strict }, &sum).await.is_ok());
}

#[tokio::test]
async fn a_fill_of_billions_of_buckets_is_refused_and_the_same_without_fill_is_cheap() {
    let store = staggered(2).await;
    let over_decades = |text| Query { start: "1".into(), ..query(text) };
    assert!(matches!(run(&store, Limits::default(), &over_decades("sum:1ms-avg-zero:m")).await, Err(Error::Limit(_))));
    let small = Limits { memory_bytes: 1 << 20, ..Limits::default() };
    assert_eq!(run(&store, small, &over_decades("sum:1ms-avg:m")).await.unwrap().series[0].points.len(), 2000);
}

#[tokio::test]
async fn answers_hold_the_shared_memory_until_they_are_dropped() {
    let limits = Limits { total_memory_bytes: 1 << 20, ..Limits::default() };
    let (engine, each) =
        (Engine::new(Arc::new(staggered(40).await), Options { limits, ..Options::default() }), query("none:m"));
    let held = engine.run(&each).await.unwrap();
    assert!(matches!(engine.run(&each).await, Err(Error::Unavailable(_))));
    drop(held);
    all_memory_is_freed(&engine).await;
    assert_eq!(engine.run(&each).await.unwrap().series.len(), 40);
}

#[tokio::test]
async fn a_query_that_runs_out_of_time_stops_and_frees_its_memory() {
    let limits = Limits { timeout: Some(Duration::from_millis(1)), ..Limits::default() };
    let engine = Engine::new(Arc::new(staggered(300).await), Options { limits, ..Options::default() });
    let refusal = engine.run(&query("p99:m")).await.unwrap_err();
    assert!(matches!(&refusal, Error::Cancelled(message) if message.contains("tsd.query.timeout")), "{refusal}");
    all_memory_is_freed(&engine).await;
}

#[tokio::test]
async fn a_regular_expression_stops_at_the_deadline_even_inside_the_store() {
    let limits = Limits { timeout: Some(Duration::from_nanos(1)), ..Limits::default() };
    let refusal = run(&staggered(1).await, limits, &query("sum:m{host=regexp(h)}")).await.unwrap_err();
    assert!(matches!(refusal, Error::Cancelled(_)), "{refusal}");
}

#[tokio::test]
async fn a_long_reply_comes_in_pieces_that_make_the_whole() {
    let store = staggered(40).await;
    for (text, arrays) in [("sum:m", false), ("none:m", true)] {
        let query = Query { arrays, show_tsuids: true, ..query(text) };
        let answer = run(&store, Limits::default(), &query).await.unwrap();
        let whole = answer.to_json(&query);
        assert!(whole.len() > 500_000 && serde_json::from_slice::<serde_json::Value>(&whole).is_ok());
        assert!(bytes(answer.into_body(&query)).await == whole);
    }
}

#[tokio::test]
async fn a_huge_value_leaves_no_error_in_the_sums_after_it() {
    let store = staggered(40).await;
    put_lines(&store, &format!("m {} 1e18 host=spike\nm {} 3e18 host=spike", T + 1, T + 3)).await;
    let answer = run(&store, Limits::default(), &query("sum:m")).await.unwrap();
    let (_, sum) = answer.series[0].points.iter().find(|(time, _)| *time == (T + 10) * 1000).unwrap();
    assert!((Number::to_f64(sum) - (400.0 - 0.78)).abs() < 1e-9, "{sum:?}");
}

#[tokio::test]
async fn a_failing_store_fails_the_query() {
    let store = staggered(1).await;
    store.fail_with(Some(Error::Unavailable("away".into())));
    assert_eq!(run(&store, Limits::default(), &query("sum:m")).await.unwrap_err(), Error::Unavailable("away".into()));
}

#[tokio::test]
async fn no_request_causes_a_panic() {
    const TIMES: [&str; 9] =
        ["0", "1", "1704067200", "1704068000.5", "9999999999999", "9000y-ago", "2286/01/01", "1970/01/01", "now"];
    const WORDS: [&str; 30] = [
        "1ms-avg:",
        "9000y-sum-zero:",
        "9000yc-sum:",
        "999999999hc-min-nan:",
        "1dc-dev:",
        "7wc-p99:",
        "1nc-mult:",
        "0all-last:",
        "rate:",
        "rate{counter,-1,1e99}:",
        "rate{dropcounter}:",
        "percentiles[1]:",
        "pre-agg:",
        "{",
        "}",
        "(",
        ")",
        "[",
        ":",
        ",",
        "\\",
        "é",
        "m",
        "{host=*}",
        "{host=regexp(",
        "a?b:",
        "scale(",
        "'9000y'",
        "timeShift(",
        "\"",
    ];
    let limits = Limits { memory_bytes: 1 << 20, ..Limits::default() };
    let engine = Engine::new(Arc::new(staggered(2).await), Options { limits, ..Options::default() });
    let (mut random, mut answered) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..4000 {
        let among = if random.bool() { 12 } else { WORDS.len() };
        let middle: String = (0..random.usize(..4)).map(|_| WORDS[random.usize(..among)]).collect();
        let text = format!("{}:{middle}m", random.choice(["sum", "p99", "none"]).unwrap());
        tidemark_query::fuzz(text.as_bytes());
        let [start, end] = [(); 2].map(|()| random.choice(TIMES).unwrap());
        let zone = random.choice(["UTC", "Pacific/Apia", "America/Sao_Paulo"]).unwrap();
        let Ok(query) = Query::from_params([("start", start), ("end", end), ("tz", zone), ("m", &text)]) else {
            continue;
        };
        match engine.run(&query).await {
            Ok(answer) => answered += usize::from(!answer.to_json(&query).is_empty()),
            Err(error) => assert!(!matches!(error, Error::Unavailable(_)), "{query:?}: {error}"),
        }
    }
    assert!(answered > 500, "{answered}");
}
