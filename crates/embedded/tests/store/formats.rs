//! A store of each format version is kept in `tests/formats`, and must always open whole. They are never made again.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use tidemark_embedded::{EmbeddedStore, OpenError, Options};
use tidemark_model::{
    Annotation, AnnotationScope, Bucket, Histogram, Kind, Mutation, Resolution, ScanRequest, Selector, Store, TableId,
    Timestamp, UidKind, Window,
};
use tidemark_testkit::{MemoryStore, dump, point, put, put_histogram, put_lines, read, series_key};

use crate::open;

const START: i64 = 1_700_000_000;
const ROLLUP: Kind = Kind::Rollup { interval_secs: 3600, aggregator: 1, pre_aggregated: false };

/// The time and value at each step.
type Shape<'a> = &'a dyn Fn(i64) -> (i64, String);

/// What a saved store was given: every form of column, clock and entry. It was compacted at `settle`, and copied
/// without being closed, so that the rest is in its log.
async fn fill(store: &dyn Store, settle: impl Fn()) {
    let noise = |step: i64| step * step * 7919 % 1009;
    let shapes: [(&str, Shape<'_>); 7] = [
        ("constant", &|step| (START + 10 * step, "3".into())),
        ("counter", &|step| {
            (START + 10 * step + noise(step) % 2, (4096 * (step * step + noise(step) / 9)).to_string())
        }),
        ("decimal", &|step| {
            (1000 * START + 250 * step, format!("{:.2}", (noise(step) % 9 * (noise(step + 1) % 7)) as f64 / 4.0))
        }),
        ("rare", &|step| (START + step, if noise(step) < 30 { noise(step) << 20 } else { 0 }.to_string())),
        ("mixed", &|step| {
            ((START + step) * if step % 3 == 0 { 1000 } else { 1 }, (noise(step) as f64 * 0.1).to_string())
        }),
        ("tailed", &|step| (START + step, ((1 << (noise(step) % 30)) + noise(step)).to_string())),
        ("precise", &|step| (START + step, format!("{:e}", (noise(step) - 500) as f64 / 7.0))),
    ];
    for (name, shape) in shapes {
        let points =
            (0..if name == "constant" { 5000 } else { 520 }).map(shape).map(|(time, value)| point(time, &value));
        put(store, Kind::Number, &format!("{name} host=a dc=east"), &points.collect::<Vec<_>>()).await;
    }
    let key = put(store, ROLLUP, "constant host=b", &[point(3600, "9223372036854775807"), point(7200, "0.5")]).await;
    let histogram =
        Histogram { codec: 0, buckets: vec![Bucket { low: 0.0, high: 1.5, count: 4 }], underflow: 1, overflow: 2 };
    put_histogram(store, "constant host=b", Timestamp::from_seconds(9), histogram).await;
    let (start, custom) = (Timestamp::from_seconds(5), Some([("by".into(), "ops".into())].into()));
    let annotation =
        Annotation { series: Some(key), start, end_time: 6, description: "up".into(), notes: "v2".into(), custom };
    store.put_annotations(&[annotation]).await.expect("it is stored");
    let cell = Mutation { row: vec![0, 1], column: b"tree".into(), value: Some(b"{}".into()) };
    store.table(TableId::Tree).apply(&[cell]).await.expect("it is stored");
    settle();
    put_lines(store, "rare 1700000001 -7 host=a dc=east\nnew 1700000001500 1e300 host=c").await;
    let selector = Selector::series(series_key(store, "counter host=a dc=east").await, Kind::Number);
    store.delete(&selector, Window::new(0, 1000 * (START + 100))).await.expect("they are deleted");
    store.rename(UidKind::TagValue, "east", "west").await.expect("it is renamed");
}

async fn everything(store: &dyn Store) -> Vec<String> {
    let (mut all, key) = (dump(store).await, series_key(store, "constant host=b").await);
    for kind in [ROLLUP, Kind::Histogram] {
        let selector = Selector::series(key.clone(), kind);
        let found = read(
            store,
            ScanRequest { selector, window: Window::ALL, resolution: Resolution::Exact, annotations: false },
        )
        .await;
        all.push(format!("{:?} {:?}", found.points, found.histograms));
    }
    all.push(format!("{:?}", store.annotations(AnnotationScope::All, Window::ALL).await));
    let cells = store.table(TableId::Tree).scan(&[], None, 9).await.expect("it is read");
    all.extend(cells.iter().map(|cell| format!("{:?} {:?} {:?}", cell.row, cell.column, cell.value)));
    all
}

fn copy_of(directory: &Path) -> std::io::Result<TempDir> {
    let copy = TempDir::new()?;
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        fs::copy(entry.path(), copy.path().join(entry.file_name()))?;
    }
    Ok(copy)
}

fn saved(version: &str) -> std::io::Result<TempDir> {
    copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(version))
}

#[tokio::test]
async fn a_store_of_format_1_opens_whole() {
    let (directory, expected) = (saved("1").unwrap(), MemoryStore::new());
    fill(&expected, || {}).await;
    let store = open(directory.path());
    assert!(everything(&*store).await == everything(&expected).await);
    assert_eq!(store.verify().unwrap().damage, []);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let directory = saved("1").unwrap();
    fs::write(directory.path().join("manifest"), b"TIDEMARK\x63\0\0\0 and whatever that version puts here").unwrap();
    let error = EmbeddedStore::open(directory.path(), Options::default()).err().unwrap();
    assert!(matches!(error, OpenError::NewerFormat { version: 99, .. }), "{error}");
}

#[test]
fn data_files_with_no_manifest_are_left_alone() {
    let directory = saved("1").unwrap();
    fs::remove_file(directory.path().join("manifest")).unwrap();
    let error = EmbeddedStore::open(directory.path(), Options::default()).err().unwrap();
    assert!(error.to_string().contains("the file is missing"), "{error}");
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 3);
}
