use std::sync::Arc;

use tidemark_model::{Annotation, AnnotationScope, Error, Histogram, Mutation, Selector, Store, TableId, Timestamp};
use tidemark_testkit::{Layout, MemoryOptions, MemoryStore, point, put, put_histogram, put_lines, read};

use super::*;
use crate::console::Progress;

const ROLLUP: Kind = Kind::Rollup { interval_secs: 3600, aggregator: 0, pre_aggregated: false };
const KINDS: [Kind; 3] = [Kind::Number, Kind::Histogram, ROLLUP];

/// Keeps the output, and leaves once it has been shown so many steps of progress.
struct Watcher {
    patience: Mutex<usize>,
    output: Mutex<String>,
}

impl Console for Watcher {
    fn print(&self, bytes: &[u8]) -> Result<()> {
        self.output.lock().push_str(str::from_utf8(bytes)?);
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn note(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn progress(&self, _: Progress) -> Result<()> {
        let mut patience = self.patience.lock();
        *patience = patience.checked_sub(1).ok_or_else(|| Error::Cancelled("left".into()))?;
        Ok(())
    }
}

struct Pair {
    source: MemoryStore,
    target: MemoryStore,
    folder: tempfile::TempDir,
}

impl Pair {
    async fn new() -> Self {
        let source = MemoryStore::with_options(MemoryOptions { layout: Layout::Hourly, ..MemoryOptions::default() });
        let line = |step: i64| format!("m{} {} {step}.5 host=h{}\n", step % 2, 1_000_000_000 + step * 7001, step % 3);
        put_lines(&source, &(0..100).map(line).collect::<String>()).await;
        put_lines(&source, "m0 1000000000123 -9223372036854775808 host=ms").await;
        put(&source, ROLLUP, "m0 host=h0", &[point(1_000_000_800, "7")]).await;
        let histogram = Histogram { overflow: 3, ..Histogram::default() };
        put_histogram(&source, "m1 host=h1", Timestamp::from_seconds(1_000_000_000), histogram).await;
        source.put_annotations(&[note(1_000_000_000), note(1_000_000_001)]).await.unwrap();
        source.table(TableId::Tree).apply(&[cell(b"a", Some(b"1")), cell(b"b", Some(b"2"))]).await.unwrap();
        Self { source, target: MemoryStore::new(), folder: tempfile::tempdir().unwrap() }
    }

    async fn migrate(&self, patience: usize) -> Result<String> {
        let open = |store: &MemoryStore| Database::with_store(Settings::default(), Arc::new(store.clone())).unwrap();
        let console = Watcher { patience: patience.into(), output: Mutex::default() };
        let (source, target) = (&open(&self.source), &open(&self.target));
        let migration = Migration { source, target, kinds: KINDS.to_vec(), threads: 2, console: &console };
        migration.run(&self.folder.path().join("ledger")).await.map(|()| console.output.into_inner())
    }

    async fn assert_same(&self) {
        assert_eq!(contents(&self.source).await, contents(&self.target).await);
    }
}

fn note(seconds: u32) -> Annotation {
    let start = Timestamp::from_seconds(seconds);
    Annotation { series: None, start, end_time: 0, description: "deploy".into(), notes: String::new(), custom: None }
}

fn cell(row: &[u8], value: Option<&[u8]>) -> Mutation {
    Mutation { row: row.to_vec(), column: b"c".to_vec(), value: value.map(<[u8]>::to_vec) }
}

async fn contents(store: &MemoryStore) -> Vec<String> {
    let mut all = Vec::new();
    for family in (1..=3).flat_map(|uid| KINDS.map(|kind| Family { metric: Uid(uid), kind })) {
        let found = read(store, family.request(Window::ALL)).await;
        all.push(format!("{:?} {:?}", found.points, found.histograms));
    }
    for kind in UidKind::ALL {
        all.push(format!("{:?} {:?}", store.list_names(kind, "", None, 100).await, store.highest_uid(kind).await));
    }
    all.push(format!("{:?}", store.annotations(AnnotationScope::All, Window::ALL).await));
    let cells = store.table(TableId::Tree).scan(&[], None, 100).await.unwrap();
    all.extend(cells.iter().map(|cell| format!("{:?} {:?}", cell.row, cell.value)));
    all
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_stopped_at_any_step_is_finished_by_the_next() {
    for patience in (0..100).step_by(7) {
        let pair = Pair::new().await;
        assert!(pair.migrate(patience).await.is_err(), "{patience}");
        pair.migrate(usize::MAX).await.unwrap();
        pair.assert_same().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_run_copies_only_the_days_that_changed() {
    let pair = Pair::new().await;
    assert!(pair.migrate(usize::MAX).await.unwrap().starts_with("Copied and verified 103 points; 0 more"));
    assert!(pair.migrate(usize::MAX).await.unwrap().starts_with("Copied and verified 0 points; 103 more"));

    put_lines(&pair.source, "m0 5 1 host=backfill\nm1 1000007001 0 host=h1\nnew 9 9 a=b").await;
    let last_day = Window::new(11_582 * DAY_MS, Window::ALL.end_ms);
    pair.source.delete(&Selector::metric(Uid(2), Kind::Number), last_day).await.unwrap();
    pair.source.rename(UidKind::TagValue, "h0", "renamed").await.unwrap();
    pair.source.assign(UidKind::TagKey, &["unused"]).await.unwrap();
    pair.source.delete_annotations(&[(None, Timestamp::from_seconds(1_000_000_000))]).await.unwrap();
    pair.source.table(TableId::Tree).apply(&[cell(b"a", Some(b"3")), cell(b"b", None)]).await.unwrap();
    // The backfill, the new metric, and the six points of the corrected one's day.
    assert!(pair.migrate(usize::MAX).await.unwrap().starts_with("Copied and verified 8 points"));
    pair.assert_same().await;

    pair.source.delete_name(UidKind::TagKey, "unused").await.unwrap();
    pair.migrate(usize::MAX).await.unwrap();
    pair.assert_same().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_target_that_others_have_written_to_is_refused_and_left_alone() {
    for (has_migrated, line, place) in [
        (false, "other 5 1 a=b", "its metric names"),
        (true, "m0 5 1 host=new", "its tag values"),
        (true, "m0 1000000000 1 host=h0", "m0 on 2001/09/09"),
    ] {
        let pair = Pair::new().await;
        if has_migrated {
            pair.migrate(usize::MAX).await.unwrap();
        }
        put_lines(&pair.target, line).await;
        put_lines(&pair.source, "m1 7 7 host=h1").await;
        let before = contents(&pair.target).await;
        let error = pair.migrate(usize::MAX).await.unwrap_err().to_string();
        assert!(error.contains("has written to the target") && error.contains(place), "{error}");
        assert_eq!(contents(&pair.target).await, before);
    }
}
