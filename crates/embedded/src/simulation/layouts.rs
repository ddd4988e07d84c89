//! Answers do not depend on how data happens to lie in buffers, chunks, pages and files.

use std::collections::BTreeMap;

use fastrand::Rng;
use tidemark_model::{
    Columns, Kind, NameTest, Point, Resolution, Result, ScanRequest, Selector, SeriesKey, Sink, Summary, Tag,
    TagFilter, Timestamp, Uid, UidKind, Value, ValueFilter, Window, WriteBatch,
};

use super::disk::SimulatedDisk;
use super::driver::{Change, Model, Stored, key, open, stored, uid};
use super::{samples, seeds};
use crate::engine::Engine;
use crate::generation::Budget;
use crate::log::Ticket;
use crate::run::join_value;
use crate::upkeep::Pace;

/// The count, least and greatest value in each bucket of time.
#[derive(Debug, PartialEq)]
struct Buckets(i64, BTreeMap<i64, (u64, f64, f64)>);

impl Buckets {
    fn add(&mut self, ms: i64, count: u64, min: Value, max: Value) {
        let bucket = self.1.entry(ms / self.0).or_insert((0, f64::MAX, f64::MIN));
        *bucket = (bucket.0 + count, bucket.1.min(min.to_f64()), bucket.2.max(max.to_f64()));
    }
}

impl Sink for Buckets {
    fn points(&mut self, _: usize, columns: Columns<'_>) -> Result<()> {
        columns.points().for_each(|point| self.add(point.time.ms(), 1, point.value, point.value));
        Ok(())
    }

    fn summary(&mut self, _: usize, summary: &Summary) -> Result<()> {
        assert_eq!(summary.first_ms / self.0, summary.last_ms / self.0);
        self.add(summary.first_ms, summary.count, summary.min, summary.max);
        Ok(())
    }
}

fn check_window(engine: &Engine, key: SeriesKey, expected: &BTreeMap<i64, Stored>, window: Window, bucket_ms: i64) {
    let expected = expected.range(window.start_ms..window.end_ms.max(window.start_ms));
    let selector = Selector::series(key, Kind::Number);
    let last = engine.last(&selector, window).unwrap().pop().map(|(_, point)| (point.time.ms(), stored(point)));
    assert_eq!(last, expected.clone().next_back().map(|(&ms, &stored)| (ms, stored)));

    let [mut found, mut wanted] = [(); 2].map(|()| Buckets(bucket_ms, BTreeMap::new()));
    for (&ms, &(_, (word, is_float))) in expected {
        wanted.add(ms, 1, join_value(word, is_float), join_value(word, is_float));
    }
    let resolution = Resolution::Summaries { interval_ms: bucket_ms };
    if let Some(batch) = engine.scan(&ScanRequest { selector, window, resolution, annotations: false }).unwrap() {
        batch.read(0..batch.series().len(), &mut found).unwrap();
    }
    assert_eq!(found, wanted);
}

#[test]
fn long_overlapping_series_read_the_same_from_any_mix_of_buffers_and_segments() {
    const RANGE_MS: i64 = 30_000_000;
    for seed in seeds(8) {
        println!("seed {seed}");
        let (mut rng, mut model) = (Rng::with_seed(seed), Model::default());
        let engine = open(&SimulatedDisk::new(seed), Budget::default()).unwrap();
        for _ in 0..24 {
            let length = [10, 700, 9000][rng.usize(..3)];
            let change = samples::change(&mut rng, length, RANGE_MS);
            if change.make(&engine).is_ok() {
                model.apply(&change);
            }
            match rng.u8(..8) {
                0..=2 => engine.flush().unwrap(),
                3 => engine.freeze(),
                4 => drop(engine.merge_once(Pace::Calm, u64::MAX).unwrap()),
                _ => {}
            }
            if let Some((series, points)) = rng.choice(&model.points) {
                let (window, bucket_ms) =
                    (samples::window(&mut rng, 2 * RANGE_MS), [3_600_000, i64::MAX][rng.usize(..2)]);
                check_window(&engine, key(&engine, series).unwrap(), points, window, bucket_ms);
            }
        }
        assert!(Model::of(&engine).unwrap() == model);
        engine.compact().unwrap();
        assert!(Model::of(&engine).unwrap() == model);
        let (report, points) = (engine.verify().unwrap(), model.points.values().map(BTreeMap::len).sum::<usize>());
        assert_eq!((report.damage, report.points, engine.version().tombstones.len()), (vec![], points as u64, 0));
    }
}

#[test]
fn a_scan_keeps_its_snapshot_through_writes_deletes_and_merges() {
    let engine = open(&SimulatedDisk::new(0), Budget::default()).unwrap();
    let put = |seconds, integer| {
        let point = Point { time: Timestamp::from_seconds(seconds), value: Value::Integer(integer) };
        Change::Put(vec![(("m".into(), "h".into()), vec![point])]).make(&engine).unwrap();
        point
    };
    let flushed = put(1, 10);
    engine.flush().unwrap();
    let buffered = put(2, 20);
    let selector = Selector::metric(uid(&engine, UidKind::Metric, "m").unwrap(), Kind::Number);
    let request = ScanRequest { selector, window: Window::ALL, resolution: Resolution::Exact, annotations: false };
    let batch = engine.scan(&request).unwrap().unwrap();

    put(2, 21);
    Change::Delete("m".into(), None, Window::ALL).make(&engine).unwrap();
    engine.compact().unwrap();
    assert!(engine.scan(&request).unwrap().is_none());
    let mut points = Vec::new();
    let mut collect = |_, columns: Columns<'_>| {
        points.extend(columns.points());
        Ok(())
    };
    batch.read(0..1, &mut collect).unwrap();
    assert_eq!(points, [flushed, buffered]);
}

#[test]
fn postings_select_what_testing_every_series_would() {
    const VALUES: [u64; 4] = [3000, 40, 3, 300];
    let mut rng = Rng::with_seed(0);
    let engine = open(&SimulatedDisk::new(0), Budget { new_series: 2500, ..Budget::default() }).unwrap();
    let names: Vec<_> = (1..=3000).map(|value| value.to_string()).collect();
    for (kind, count) in UidKind::ALL.into_iter().zip([1, VALUES.len(), names.len()]) {
        engine.assign(kind, &names[..count].iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
    }
    let mut all = Vec::new();
    for _ in 0..12 {
        let mut new_key = || {
            let tag = |(key, values)| (rng.u8(..8) > 0).then(|| Tag { key: Uid(key), value: Uid(rng.u64(1..=values)) });
            SeriesKey::new(Uid(1), (1..).zip(VALUES).filter_map(tag).collect())
        };
        let keys: Vec<_> = (0..900).map(|_| new_key()).collect();
        let tokens = engine.tokens(Kind::Number, &keys.iter().map(SeriesKey::as_ref).collect::<Vec<_>>()).unwrap();
        let mut batch = WriteBatch::default();
        tokens
            .iter()
            .for_each(|token| batch.push(token, Point { time: Timestamp::from_seconds(1), value: Value::Integer(1) }));
        engine.write(&batch, &mut Ticket::default()).unwrap();
        engine.flush_frozen().unwrap();
        all.extend(keys);
    }
    all.sort();
    all.dedup();
    for round in 0..120 {
        if round == 60 {
            engine.compact().unwrap();
        }
        let mut selector = Selector { explicit_tags: rng.u8(..8) == 0, ..Selector::metric(Uid(1), Kind::Number) };
        for _ in 0..rng.u8(1..4) {
            let key = rng.usize(..VALUES.len());
            let mut values: Vec<_> = (0..1 << rng.u8(..6)).map(|_| Uid(rng.u64(1..=VALUES[key]))).collect();
            values.sort();
            values.dedup();
            let values = match rng.u8(..6) {
                0 => ValueFilter::Any,
                1 => ValueFilter::NoneOf(values),
                2 => ValueFilter::Named(NameTest::new("*2", |name| Ok(name.ends_with('2')))),
                _ => ValueFilter::OneOf(values),
            };
            selector.filters.push(TagFilter { key: Uid(key as u64 + 1), values });
        }
        let found = engine
            .snapshot(&selector, Window::ALL)
            .unwrap()
            .map(|snapshot| snapshot.selection.keys)
            .unwrap_or_default();
        let mut found: Vec<_> = found.iter().collect();
        found.sort();
        let expected =
            all.iter().map(SeriesKey::as_ref).filter(|&key| selector.matches(key, |_, value| value.0 % 10 == 2));
        assert!(found.into_iter().eq(expected), "{selector:?}");
    }
    let report = engine.verify().unwrap();
    assert_eq!((report.damage, report.series), (vec![], all.len() as u64));
}
