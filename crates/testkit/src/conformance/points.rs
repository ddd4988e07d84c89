//! What is written comes back.

use std::collections::BTreeMap;

use futures::future::join_all;
use tidemark_model::{
    Bucket, Histogram, Kind, Point, Resolution, Selector, SeriesKeys, Timestamp, Value, Window, WriteBatch,
};

use super::{Case, T, assert_identical, seconds};
use crate::{Contents, point, put, put_histogram};

/// Every integer and finite float comes back bit for bit, with its type and its time's unit.
pub async fn come_back_exactly(case: &Case<'_>) {
    let edges = (0..63).flat_map(|bits| [1 << bits, (1 << bits) - 1, -(1 << bits), -(1 << bits) - 1]);
    let integers: Vec<Value> = edges.chain([i64::MAX, i64::MIN, 9_007_199_254_740_993]).map(Value::Integer).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let any_bits = std::iter::repeat_with(|| f64::from_bits(random.u64(..))).filter(|float| float.is_finite());
    let special =
        [0.0, -0.0, 42.0, 1.5, 0.37, 15.2, 15.2_f32.into(), 0.1 + 0.2, 1e22, 1e23, 5e-324, f64::MAX, f64::MIN];
    let floats: Vec<Value> = special.into_iter().chain(any_bits.take(200)).map(Value::Float).collect();
    let decimals = [1.25, -0.0, 0.0, 3.0, -7.5].map(Value::Float).to_vec();
    let mixed = integers.iter().zip(&floats).flat_map(|(&integer, &float)| [integer, float]).collect();

    let mut written = Vec::new();
    for (values, label) in [(integers, "integers"), (floats, "floats"), (decimals, "decimals"), (mixed, "mixed")] {
        for unit in ["s", "ms", "both"] {
            let time = |position: i64| match (unit, position % 3) {
                ("s", _) | ("both", 0) => T + position * 30,
                (_, 1) => (T + position * 30) * 1000,
                _ => (T + position * 30) * 1000 + 999,
            };
            let at = |(&value, position)| Point { time: Timestamp::from_written(time(position)).unwrap(), value };
            let points: Vec<Point> = values.iter().zip(0..).map(at).collect();
            written.push((case.put(&format!("~m values={label} unit={unit}"), &points).await, points));
        }
    }
    case.always(async || {
        let selector = Selector::metric(written[0].0.metric, Kind::Number);
        let exact = case.points(&selector, Window::ALL).await;
        let numbers = case.read(&selector, Window::ALL, Resolution::Numbers).await.points;
        for (key, points) in &written {
            assert_identical(&exact[key], points);
            assert_eq!(numbers[key].len(), points.len());
            for (got, expected) in numbers[key].iter().zip(points) {
                let equal = match (got.value, expected.value) {
                    (Value::Float(float), Value::Integer(integer)) => float as i128 == i128::from(integer),
                    (got, expected) => got == expected,
                };
                assert!(equal && got.time.ms() == expected.time.ms(), "{got:?} stands for {expected:?}");
            }
        }
    })
    .await;
}

/// Of two points for one millisecond the later wins, whatever their widths, types and units.
pub async fn take_the_last_write(case: &Case<'_>) {
    let versions = [(T, "42"), (T, "300"), (T, "1.5"), (T * 1000, "7"), (T * 1000, "0.1"), (T, "42"), (T, "41")];
    let versions = versions.map(|(time, value)| point(time, value));
    let neighbours = [point(T - 1, "-1"), point(T * 1000 + 1, "-2")];
    for length in 2..=versions.len() {
        let key = case.put(&format!("~m batch={length}"), &versions[..length]).await;
        assert_eq!(case.points_of(&key, Kind::Number).await, [versions[length - 1]], "within one batch");
    }
    case.put("~m batch=each", &neighbours).await;
    for version in versions {
        let key = case.put("~m batch=each", &[version]).await;
        let expected = [neighbours[0], version, neighbours[1]];
        case.always(async || assert_eq!(case.points_of(&key, Kind::Number).await, expected)).await;
    }

    let key = case.key("~m batch=uncommitted").await;
    let token = case.store().tokens(Kind::Number, &[key.as_ref()].into_iter().collect()).await.unwrap().remove(0);
    let mut writer = case.store().writer();
    for version in versions {
        let mut batch = WriteBatch::default();
        batch.push(&token, version);
        writer.write(&batch).await.unwrap();
    }
    writer.commit().await.unwrap();
    assert_eq!(case.points_of(&key, Kind::Number).await, versions[versions.len() - 1..], "within one writer");
}

/// Points from 1970 to 2106, written in no order, are read in time order.
pub async fn come_in_any_order_and_at_any_age(case: &Case<'_>) {
    let mut random = fastrand::Rng::with_seed(2);
    let extremes = [1, 3599, 3600, i64::from(i32::MAX) + 1, i64::from(u32::MAX), 1 << 32, Timestamp::MAX_MS];
    let scattered = (0..60).map(|step| T - step * 17 * 86_400 - 1).chain((0..200).map(|step| T + step * 61));
    let mut points: Vec<Point> =
        extremes.into_iter().chain(scattered).map(|time| point(time, &time.to_string())).collect();
    random.shuffle(&mut points);
    for part in points.chunks(100) {
        case.subject.settle().await;
        case.put("~m host=a", part).await;
    }
    points.sort_by_key(|point| point.time.ms());
    let key = case.key("~m host=a").await;
    case.always(async || assert_identical(&case.points_of(&key, Kind::Number).await, &points)).await;
}

/// A window has its first millisecond and not its last.
pub async fn are_cut_to_the_window(case: &Case<'_>) {
    let edges = [-1, 0, 1, 999, 1000, 3_599_999, 3_600_000, 3_600_001, 86_400_000].map(|offset| T * 1000 + offset);
    let points = edges.map(|ms| point(ms, "1"));
    let key = case.put("~m host=a", &points).await;
    let selector = Selector::metric(key.metric, Kind::Number);
    let bounds = || edges.into_iter().chain([-5000, 0, Timestamp::MAX_MS + 7_200_000]);
    case.always(async || {
        for window in bounds().flat_map(|start| bounds().map(move |end| Window::new(start, end))) {
            let expected: Vec<Point> = points.into_iter().filter(|point| window.contains(point.time.ms())).collect();
            assert_eq!(case.points(&selector, window).await.remove(&key).unwrap_or_default(), expected, "{window:?}");
        }
    })
    .await;
}

/// One key holds each kind of data on its own, and a delete takes only one kind.
pub async fn of_each_kind_stay_apart(case: &Case<'_>) {
    let kinds = case.subject.number_kinds();
    let points = |number: usize| [point(T, &number.to_string()), point(T + 90_000, &format!("{number}.5"))];
    for (number, &kind) in kinds.iter().enumerate() {
        put(&*case.store(), kind, &case.name("~m host=a"), &points(number)).await;
    }
    let key = case.key("~m host=a").await;
    for (deleted, &kind) in kinds.iter().enumerate() {
        case.store().delete(&Selector::metric(key.metric, kind), seconds(0, 3600)).await.unwrap();
        case.always(async || {
            for (number, &kind) in kinds.iter().enumerate() {
                let expected = &points(number)[usize::from(number <= deleted)..];
                assert_eq!(case.points_of(&key, kind).await, expected, "{kind:?}");
            }
        })
        .await;
    }
}

/// Histograms come back whole, can be replaced and deleted, and do not mix with the numbers of their key.
pub async fn may_be_histograms(case: &Case<'_>) {
    let histogram = |count| Histogram {
        codec: 0,
        buckets: vec![Bucket { low: -0.5, high: 1.5, count }, Bucket { low: 1.5, high: 1e9, count: 0 }],
        underflow: 300,
        overflow: 1 << 40,
    };
    let [first, second, third] = [T, T * 1000 + 250, T + 7200].map(|time| Timestamp::from_written(time).unwrap());
    let key = case.put("~m host=a", &[point(T, "1")]).await;
    for (time, histogram) in [(third, Histogram::default()), (first, histogram(1)), (second, histogram(1 << 33))] {
        put_histogram(&*case.store(), &case.name("~m host=a"), time, histogram).await;
    }
    case.subject.settle().await;
    put_histogram(&*case.store(), &case.name("~m host=a"), first, histogram(2)).await;
    let selector = Selector::metric(key.metric, Kind::Histogram);
    let mut expected = vec![(first, histogram(2)), (second, histogram(1 << 33)), (third, Histogram::default())];
    for _ in 0..2 {
        case.always(async || {
            let contents = case.read(&selector, Window::ALL, Resolution::Exact).await;
            assert_eq!(
                contents,
                Contents { histograms: [(key.clone(), expected.clone())].into(), ..Contents::default() }
            );
            assert_eq!(case.points_of(&key, Kind::Number).await, [point(T, "1")]);
        })
        .await;
        case.store().delete(&selector, seconds(0, 1)).await.unwrap();
        expected.retain(|(time, _)| *time == third);
    }
}

/// Writers that share series, and tokens, lose none of each other's points.
pub async fn from_several_writers_all_arrive(case: &Case<'_>) {
    const WRITERS: i64 = 4;
    const ROUNDS: i64 = 10;
    let mut keys = Vec::new();
    for host in 0..50 {
        keys.push(case.key(&format!("~m host=h{host}")).await);
    }
    let list: SeriesKeys = keys.iter().map(|key| key.as_ref()).collect();
    let tokens = case.store().tokens(Kind::Number, &list).await.unwrap();
    let nth = |step: i64, host: usize| point(T + step * 200, &format!("{step}.{host}"));
    let write = async |number: i64| {
        let mut writer = case.store().writer();
        for round in 0..ROUNDS {
            let mut batch = WriteBatch::default();
            tokens.iter().enumerate().for_each(|(host, token)| batch.push(token, nth(round * WRITERS + number, host)));
            writer.write(&batch).await.unwrap();
        }
        writer.write(&WriteBatch::default()).await.unwrap();
        writer.commit().await.unwrap();
    };
    join_all((0..WRITERS).map(write)).await;
    case.store().writer().commit().await.unwrap();
    case.store().sync().await.unwrap();
    let all = |host| (0..WRITERS * ROUNDS).map(|step| nth(step, host)).collect::<Vec<_>>();
    let expected: BTreeMap<_, _> = keys.iter().enumerate().map(|(host, key)| (key.clone(), all(host))).collect();
    let selector = Selector::metric(keys[0].metric, Kind::Number);
    case.always(async || assert_eq!(case.points(&selector, Window::ALL).await, expected)).await;
}

/// Whatever summaries a store gives add up to its points, even after corrections and deletes.
pub async fn are_summarized_faithfully(case: &Case<'_>) {
    let mut random = fastrand::Rng::with_seed(3);
    for (host, suffix) in [("integers", ""), ("floats", ".25")] {
        let mut nth = |step: i64| point(T + step * 30, &format!("{}{suffix}", random.i32(-999..999)));
        case.put(&format!("~m host={host}"), &(0..6000).map(&mut nth).collect::<Vec<_>>()).await;
    }
    let selector = Selector::metric(case.assign(tidemark_model::UidKind::Metric, "~m").await, Kind::Number);
    let check = async || {
        for window in [Window::ALL, seconds(4000, 170_001)] {
            for interval_ms in [600_000, 3_600_000, 86_400_000, i64::MAX] {
                case.check_summaries(&selector, window, interval_ms).await;
            }
        }
    };
    case.always(&check).await;
    case.put("~m host=integers", &[point(T + 90_000, "5000"), point(T + 7, "-0.5")]).await;
    case.store().delete(&selector, seconds(40_000, 41_000)).await.unwrap();
    case.always(&check).await;
}

impl Case<'_> {
    /// Checks a read that allows summaries against an exact one. The values must add up exactly as floats.
    pub(super) async fn check_summaries(&self, selector: &Selector, window: Window, interval_ms: i64) {
        let exact = self.points(selector, window).await;
        let mut got = self.read(selector, window, Resolution::Summaries { interval_ms }).await;
        let plain = |point: &Point| (point.time.ms(), point.value.to_f64());
        for (key, points) in &exact {
            let mut loose: Vec<(i64, f64)> = points.iter().map(plain).collect();
            for summary in got.summaries.remove(key).unwrap_or_default() {
                let start = loose.partition_point(|&(ms, _)| ms < summary.first_ms);
                let end = loose.partition_point(|&(ms, _)| ms <= summary.last_ms);
                let (times, values): (Vec<i64>, Vec<f64>) = loose.drain(start..end).unzip();
                assert_eq!(times.len() as u64, summary.count, "{summary:?}");
                assert_eq!((times[0], times[times.len() - 1]), (summary.first_ms, summary.last_ms));
                let fold = |combine: fn(f64, f64) -> f64| values.iter().copied().reduce(combine).unwrap();
                let expected = [fold(|a, b| a + b), fold(f64::min), fold(f64::max), fold(|a, _| a), fold(|_, b| b)];
                assert_eq!(
                    [summary.sum, summary.min, summary.max, summary.first, summary.last].map(Value::to_f64),
                    expected
                );
            }
            assert_eq!(got.points.remove(key).unwrap_or_default().iter().map(plain).collect::<Vec<_>>(), loose);
        }
        assert_eq!(got, Contents::default(), "data that an exact read does not have");
    }
}
