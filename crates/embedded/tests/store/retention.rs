use std::path::Path;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use tidemark_embedded::{EmbeddedStore, Options, Retention};
use tidemark_model::{
    Error, Histogram, Kind, Point, Resolution, ScanRequest, Selector, SeriesKey, Store, Timestamp, Value, Window,
    WriteBatch,
};
use tidemark_testkit::{Contents, dump, point, put, put_histogram, read};

use crate::{directory_bytes, open, statistic};

const HOUR: i64 = 3600;
const DAY: Duration = Duration::from_secs(86_400);

/// The start of the hour so many days ago, in seconds.
fn days_ago(days: u32) -> i64 {
    let seconds = (SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970") - days * DAY).as_secs() as i64;
    seconds - seconds % HOUR
}

fn open_with(directory: &Path, retention: Retention) -> EmbeddedStore {
    EmbeddedStore::open(directory, Options { retention, ..Options::default() }).expect("the store opens")
}

async fn read_series(store: &EmbeddedStore, key: &SeriesKey, resolution: Resolution) -> Contents {
    let selector = Selector::series(key.clone(), Kind::Number);
    read(store, ScanRequest { selector, window: Window::ALL, resolution, annotations: false }).await
}

#[tokio::test]
async fn expired_data_is_hidden_at_once_and_then_frees_disk_and_index() {
    let directory = TempDir::new().unwrap();
    let (store, old, new) = (open(directory.path()), days_ago(10), days_ago(1));
    let noise: Vec<_> =
        (0..500).map(|step| point(old + step, &fastrand::Rng::with_seed(step as u64).u16(..).to_string())).collect();
    for pod in 0..100 {
        put(&*store, Kind::Number, &format!("pod.cpu pod=p{pod}"), &noise).await;
    }
    let survivor = put(&*store, Kind::Number, "pod.cpu pod=p7", &[point(new, "1")]).await;
    put(&*store, Kind::Number, "billing.total pod=p7", &[point(old, "2")]).await;
    put_histogram(&*store, "pod.latency pod=p1", Timestamp::from_seconds(old as u32), Histogram::default()).await;
    drop(store);
    let bytes_before = directory_bytes(directory.path());

    let store = open_with(
        directory.path(),
        Retention::default().drop_after("billing.*", Duration::MAX).drop_after("*", 5 * DAY),
    );
    let expected = [format!("billing.total {old} 2 pod=p7"), format!("pod.cpu {new} 1 pod=p7")];
    assert_eq!(dump(&store).await, expected);
    store.compact().unwrap();
    let listed = store.series(&Selector::metric(survivor.metric, Kind::Number), None).await.unwrap();
    assert_eq!(listed.iter().collect::<Vec<_>>(), [survivor.as_ref()]);
    let report = store.verify().unwrap();
    assert_eq!((report.series, report.points, report.damage), (2, 2, vec![]));
    assert!(directory_bytes(directory.path()) < bytes_before / 10);

    put(&store, Kind::Number, "pod.cpu pod=p3", &[point(new, "3")]).await;
    drop(store);
    assert_eq!(dump(&*open(directory.path())).await.len(), 3);
}

#[tokio::test]
async fn a_series_whose_token_is_out_is_not_forgotten() {
    let directory = TempDir::new().unwrap();
    let store = open(directory.path());
    let key = put(&*store, Kind::Number, "m host=a", &[point(1_700_000_000, "1")]).await;
    let token = store.tokens(Kind::Number, &[key.as_ref()].into_iter().collect()).await.unwrap().remove(0);
    store.delete(&Selector::series(key, Kind::Number), Window::ALL).await.unwrap();
    store.compact().and_then(|()| store.compact()).unwrap();
    assert_eq!(store.token_epoch(), 1);

    let mut batch = WriteBatch::default();
    batch.push(&token, point(1_700_000_001, "2"));
    store.writer().write(&batch).await.unwrap();
    assert_eq!(dump(&*store).await, ["m 1700000001 2 host=a"]);
}

#[tokio::test]
async fn summaries_stand_in_for_aged_points_and_close_their_time() {
    let directory = TempDir::new().unwrap();
    let (old, new) = (days_ago(10), days_ago(1));
    let store =
        open_with(directory.path(), Retention::default().summarise_after("m", 5 * DAY, Duration::from_secs(3600)));
    let mut points: Vec<_> = (0..3 * 360).map(|step| point(old + 10 * step, &step.to_string())).collect();
    points.push(point(new, "0.5"));
    let key = put(&store, Kind::Number, "m host=a", &points).await;
    store.compact().unwrap();
    drop(store);

    // What has been aged stays so, with or without the rule.
    let store = open(directory.path());
    assert_eq!(store.verify().unwrap().points, 3 * 7 + 1);
    let means = [(0, "179.5"), (1, "539.5"), (2, "899.5")].map(|(hour, mean)| point(old + hour * HOUR, mean));
    assert_eq!(
        read_series(&store, &key, Resolution::Exact).await.points[&key],
        [&means[..], &[point(new, "0.5")]].concat()
    );
    let second = read_series(&store, &key, Resolution::Summaries { interval_ms: 1000 * HOUR }).await.summaries[&key][1];
    assert_eq!((second.count, second.sum), (360, Value::Integer((360..720).sum())));
    assert_eq!([second.min, second.max, second.first, second.last], [360, 719, 360, 719].map(Value::Integer));
    let selector = Selector::series(key.clone(), Kind::Number);
    let hours = |start: i64, end: i64| Window::new(1000 * (old + start * HOUR), 1000 * (old + end * HOUR));
    assert_eq!(store.last(&selector, Some(hours(0, 2))).await.unwrap(), [(key.clone(), point(old + HOUR, "719"))]);

    let token = store.tokens(Kind::Number, &[key.as_ref()].into_iter().collect()).await.unwrap().remove(0);
    let (late, mut batch) = (point(old + 5, "1"), WriteBatch::default());
    [late, point(new + 1, "7")].into_iter().for_each(|point| batch.push(&token, point));
    let refusal = store.writer().write(&batch).await.unwrap_err();
    assert!(refusal.to_string().contains("keeps only summaries") && late.time.ms() < store.closed_before_ms());
    assert_eq!(store.refusal(&token, late.time), Some(refusal));

    let partial = Window { end_ms: hours(0, 1).end_ms - 1, ..hours(0, 1) };
    assert!(matches!(store.delete(&selector, partial).await, Err(Error::Invalid(_))));
    store.delete(&selector, hours(0, 2)).await.unwrap();
    let left = [means[2], point(new, "0.5"), point(new + 1, "7")];
    assert_eq!(read_series(&store, &key, Resolution::Exact).await.points[&key], left);
}

#[tokio::test]
async fn old_floats_are_rounded_and_new_ones_are_not() {
    let directory = TempDir::new().unwrap();
    let store = open_with(directory.path(), Retention::default().round_after("*", 5 * DAY, 0.001));
    let float = |seconds: i64| Point {
        time: Timestamp::from_seconds(seconds as u32),
        value: Value::Float(2.0 + (seconds as f64).sin()),
    };
    let points: Vec<_> = (days_ago(10)..days_ago(10) + 5000).chain([days_ago(1)]).map(float).collect();
    let key = put(&store, Kind::Number, "m host=a", &points).await;
    store.compact().unwrap();
    let found = read_series(&store, &key, Resolution::Exact).await.points.remove(&key).unwrap();
    assert!(
        found.iter().zip(&points).all(|(found, put)| (found.value.to_f64() / put.value.to_f64() - 1.0).abs() <= 0.001)
    );
    assert_eq!((found.len(), found.last()), (points.len(), points.last()));
    assert!(statistic(&store, "storage.bytes") < 2 * 5000);
}
