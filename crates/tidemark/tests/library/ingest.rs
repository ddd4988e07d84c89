//! The write path, on a store in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidemark::model::{Bucket, Kind, Resolution, ScanRequest, Selector, Store, UidKind, Window};
use tidemark::{Cause, Database, Error, Form, Outcome, Settings};
use tidemark_testkit::{Contents, MemoryStore, describe, dump, read};

fn open(settings: &[(&str, &str)]) -> (Database, MemoryStore) {
    let store = MemoryStore::new();
    let settings = Settings::from_pairs(settings.iter().copied()).expect("valid settings");
    (Database::with_store(settings, Arc::new(store.clone())).expect("it opens"), store)
}

async fn import(db: &Database, lines: &str) -> Outcome {
    let mut ingest = db.ingest();
    ingest.import_lines(lines.as_bytes(), 1);
    let outcome = ingest.flush().await.expect("the store is well");
    ingest.commit().await.expect("the store is well");
    outcome
}

async fn post(db: &Database, form: Form, body: &str) -> tidemark::Result<Outcome> {
    let mut ingest = db.ingest();
    let parsed = ingest.json(form, body.as_bytes(), None).await;
    let outcome = ingest.flush().await?;
    ingest.commit().await.and(parsed).map(|()| outcome)
}

fn messages(outcome: &Outcome) -> Vec<&str> {
    outcome.refusals.iter().map(|refusal| refusal.reason.message.as_str()).collect()
}

async fn contents(store: &MemoryStore, kind: Kind) -> Contents {
    let metric = store.uids(UidKind::Metric, &["m"]).await.expect("the store is well")[0].expect("it has a UID");
    let selector = Selector::metric(metric, kind);
    read(store, ScanRequest { selector, window: Window::ALL, resolution: Resolution::Exact, annotations: false }).await
}

/// A few series and times, so that rewrites are common, in every spelling and with the cache dropped now and then.
#[tokio::test]
async fn the_last_write_wins_however_its_series_is_spelled() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (db, store) = open(&[("tsd.core.series_cache.size", ["1MiB", "300"][seed as usize % 2])]);
        let mut model = BTreeMap::new();
        let mut ingest = db.ingest();
        for value in 0..200 {
            let (host, time) = (random.u8(..6), 1_704_067_200 + random.i64(..).rem_euclid(3));
            model.insert((host, time), format!("m {time} {value} dc=é host=h{host}"));
            let json = match random.u8(..8) {
                0 => format!(
                    r#"{{"metric":"m","timestamp":{time},"value":{value},"tags":{{"host":"h{host}","dc":"é"}}}}"#
                ),
                1 => format!(
                    r#"[ {{ "tags" : {{ "dc": "\u00e9", "host": "h{host}" }}, "value": "{value}", "timestamp": "{time}", "metric": "m" }} ]"#
                ),
                2 => format!(
                    r#"{{"metric":"\u006d","extra":[{{}}],"timestamp":{time}.9,"value":{value},"tags":{{"host":"h{host}","dc":"é"}}}}"#
                ),
                3 => {
                    ingest.put("m", time, value, &[("host", &format!("h{host}")), ("dc", "é")]);
                    continue;
                }
                spelling => {
                    let lines = [
                        format!("m {time} {value} host=h{host} dc=é"),
                        format!("put m {time} {value} dc=é host=h{host}\r\n"),
                        format!("m\t{time}\t{value}\tdc=é\thost=h{host}\n\n"),
                        format!("# note\n  m  {time}  +{value}  dc=é  host=h{host} dc=é "),
                    ];
                    ingest.import_lines(lines[usize::from(spelling) - 4].as_bytes(), 1);
                    continue;
                }
            };
            ingest.json(Form::Put, json.as_bytes(), None).await.unwrap();
            match random.u8(..12) {
                0 => db.drop_caches(),
                1..4 => assert_eq!(ingest.flush().await.unwrap().refusals, []),
                _ => {}
            }
        }
        assert_eq!(ingest.flush().await.unwrap().refusals, []);
        ingest.commit().await.unwrap();
        assert_eq!(dump(&store).await, model.into_values().collect::<Vec<_>>(), "seed {seed}");
    }
}

#[tokio::test]
async fn new_names_get_uids_in_opentsdbs_order() {
    let (db, store) = open(&[]);
    import(&db, "m 1 1 cpu=0 dc=lga host=web01 type=user\nm 1 1 host=web02").await;
    // The order in which Java's HashMap holds these keys.
    let keys = store.uids(UidKind::TagKey, &["host", "cpu", "type", "dc"]).await.unwrap();
    let values = store.uids(UidKind::TagValue, &["web01", "0", "user", "lga", "web02"]).await.unwrap();
    assert!(keys.is_sorted() && values.is_sorted(), "{keys:?} {values:?}");
}

#[tokio::test]
async fn a_refused_point_leaves_no_names_behind_and_can_be_sent_again() {
    let (db, store) = open(&[("tsd.core.auto_create_metrics", "false"), ("tsd.limits.active_series", "1")]);
    let outcome = import(&db, "\nm 1 1 host=a").await;
    assert_eq!((outcome.refusals[0].position, outcome.refused_for(Cause::UnknownName)), (2, 1));
    assert_eq!(outcome.refusals[0].reason.to_string(), "unknown metric: No such name for 'metrics': 'm'");
    assert_eq!(store.highest_uid(UidKind::TagValue).await.unwrap().0, 0);
    store.assign(UidKind::Metric, &["m"]).await.unwrap();
    let outcome = import(&db, "m 1 1 host=b dc=x\nm 1 1 host=c\nm 2 2 dc=x host=b").await;
    assert_eq!((outcome.accepted, outcome.refused_for(Cause::Limit)), (2, 1));
    assert_eq!(store.uids(UidKind::TagValue, &["c"]).await.unwrap(), [None]);
}

#[tokio::test]
async fn after_a_rename_the_old_name_is_a_new_series() {
    let (db, store) = open(&[]);
    import(&db, "m 1 1 host=old").await;
    store.rename(UidKind::TagValue, "old", "new").await.unwrap();
    db.drop_caches();
    import(&db, "m 2 2 host=old").await;
    assert_eq!(dump(&store).await, ["m 1 1 host=new", "m 2 2 host=old"]);
}

#[tokio::test]
async fn points_are_kept_while_storage_is_away() {
    let (db, store) = open(&[]);
    import(&db, "m 1 1 host=a").await;
    let mut ingest = db.ingest();
    ingest.import_lines(b"m 2 2 host=a\nm 2 2 host=b\nbad", 1);
    store.fail_with(Some(Error::Unavailable("away".into())));
    assert_eq!(ingest.flush().await, Err(Error::Unavailable("away".into())));
    store.fail_with(None);
    let outcome = ingest.flush().await.unwrap();
    ingest.commit().await.unwrap();
    assert_eq!((outcome.accepted, outcome.refused(), dump(&store).await.len()), (2, 1, 3));
}

#[tokio::test]
async fn a_bad_json_point_is_refused_alone_but_bad_json_stores_nothing() {
    let (db, store) = open(&[("tsd.core.tag.allow_specialchars", "}\"")]);
    let good = r#"{"metric":"m","timestamp":1,"value":1,"tags":{"a":"}","b":"\"","c":7}}"#;
    let cases = [
        ("null", "Unexpected null datapoint encountered in set."),
        ("7", "A data point must be an object, not 7"),
        (r#"{"timestamp":1,"value":1,"tags":{"a":"b"}}"#, "Metric name was empty"),
        (r#"{"metric":"m","timestamp":0,"value":1,"tags":{"a":"b"}}"#, "Invalid timestamp"),
        (r#"{"metric":"m","timestamp":1,"value":null,"tags":{"a":"b"}}"#, "Empty value"),
        (r#"{"metric":"m","timestamp":1,"value":1,"tags":{}}"#, "Missing tags"),
        (r#"{"metric":"m","timestamp":1,"value":1,"tags":["a"]}"#, "'tags' must be an object"),
        (r#"{"metric":"m","timestamp":1,"value":NaN,"tags":{"a":"b"}}"#, "Invalid character 'N' in NaN"),
        (r#"{"metric":"m","timestamp":1,"value":[1],"tags":{"a":"b"}}"#, "Invalid character '[' in [1]"),
        (r#"{"metric":"m","timestamp":1,"value":1,"tags":{"a":""}}"#, "Invalid tag value with key [a]: empty string"),
    ];
    let body = format!("[{},{good}]", cases.map(|(point, _)| point).join(","));
    for broken in [&body[..body.len() - 1], &format!("{body} x"), &format!("[{good},]"), &format!("[{good}{good}]")] {
        assert!(post(&db, Form::Put, broken).await.unwrap_err().to_string().contains("at line 1 column"), "{broken}");
    }
    assert_eq!(dump(&store).await, [""; 0]);
    let outcome = post(&db, Form::Put, &format!("{body}\n[]\n{good}")).await.unwrap();
    assert_eq!((outcome.accepted, messages(&outcome)), (2, cases.map(|(_, message)| message).to_vec()));
    assert_eq!(dump(&store).await, ["m 1 1 a=} b=\" c=7"]);
}

#[tokio::test]
async fn rollups_and_pre_aggregates_go_to_their_own_kinds() {
    let config = r#"{"aggregationIds":{"sum":0,"max":3,"avg":4},"intervals":[
        {"table":"t","preAggregationTable":"p","interval":"1m","rowSpan":"1h","defaultInterval":true},
        {"table":"th","preAggregationTable":"ph","interval":"1h","rowSpan":"1d"}]}"#;
    let (db, store) = open(&[("tsd.rollups.enable", "true"), ("tsd.rollups.config", config)]);
    let mut ingest = db.ingest();
    for spec in ["1h-MAX", "sum", "1h-sum:max", "2h-SUM", "1m-SUM", "1h-MIN", "1h-AVG", "TOTAL"] {
        ingest.command(Form::Rollup, format!("{spec} m 7260 5 host=a").as_bytes(), 0);
    }
    let outcome = ingest.flush().await.unwrap();
    ingest.commit().await.unwrap();
    let expected =
        ["No rollups configured", "1m is the default", "No ID found", "Derived rollup", "Invalid group by aggregator"];
    assert_eq!(outcome.refused(), expected.len());
    assert!(messages(&outcome).iter().zip(expected).all(|(message, start)| message.starts_with(start)), "{outcome:?}");
    let hourly = |aggregator, pre_aggregated| Kind::Rollup { interval_secs: 3600, aggregator, pre_aggregated };
    for (kind, series, seconds) in [
        (hourly(3, false), "m host=a", 7200),
        (Kind::PreAggregate, "m _aggregate=SUM host=a", 7260),
        (hourly(0, true), "m _aggregate=MAX host=a", 7200),
    ] {
        let (key, points) = contents(&store, kind).await.points.pop_first().unwrap();
        assert_eq!((&*describe(&store, key.as_ref()).await, points[0].time.as_written()), (series, seconds));
    }
    assert_eq!(dump(&store).await, [""; 0]);
}

#[tokio::test]
async fn every_form_of_a_histogram_gives_the_same_one() {
    let (db, store) = open(&[("tsd.core.histograms.config", r#"{"net.opentsdb.core.SimpleHistogramDecoder":0}"#)]);
    let mut ingest = db.ingest();
    for line in [
        "m 1 o=2:0,1=9:0,1=5:U=1 a=b",
        "m 2 0 AAEAAAAAP4AAAAUBAg== a=b",
        "m 9 0,1 a=b",
        "m 9 1,0=1 a=b",
        "m 9 0 AAE= a=b",
    ] {
        ingest.command(Form::Histogram, line.as_bytes(), 0);
    }
    assert_eq!(ingest.flush().await.unwrap().refused(), 3);
    ingest.commit().await.unwrap();
    let body = r#"[{"metric":"m","timestamp":3,"buckets":{"0,1":5},"underflow":1,"overflow":2,"tags":{"a":"b"}},
        {"metric":"m","timestamp":4,"id":0,"value":"AAEAAAAAP4AAAAUBAg==","tags":{"a":"b"}}]"#;
    assert_eq!(post(&db, Form::Histogram, body).await.unwrap().accepted, 2);
    let (_, stored) = contents(&store, Kind::Histogram).await.histograms.pop_first().unwrap();
    assert_eq!(stored.len(), 4);
    for (_, histogram) in stored {
        assert_eq!(
            (histogram.buckets, histogram.underflow, histogram.overflow),
            (vec![Bucket { low: 0.0, high: 1.0, count: 5 }], 1, 2)
        );
    }
}

#[tokio::test]
async fn a_body_of_many_new_series_is_stored_in_parts_but_only_if_it_is_json() {
    let (db, store) = open(&[]);
    let point = |host| format!(r#"{{"metric":"m","timestamp":1,"value":1,"tags":{{"host":"h{host}"}}}}"#);
    let body = format!("[null,{},null]", (0..20_000).map(point).collect::<Vec<_>>().join(","));
    assert!(post(&db, Form::Put, &format!("{body}[")).await.is_err());
    assert_eq!(store.highest_uid(UidKind::Metric).await.unwrap().0, 0);
    let outcome = post(&db, Form::Put, &body).await.unwrap();
    assert_eq!((outcome.accepted, outcome.refusals.len(), dump(&store).await.len()), (20_000, 2, 20_000));
}
