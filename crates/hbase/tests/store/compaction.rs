//! Compaction merges rows, and loses nothing while others write, compact and delete.

use std::cell::Cell;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tidemark_hbase::rpc::{LATEST, Mutations};
use tidemark_hbase::{Compaction, HBaseStore, Options};
use tidemark_model::{Annotation, Kind, Point, Selector, SeriesKey, Store, Timestamp, Window};
use tidemark_testkit::{point, put, series_key};

use crate::support::{RawTable, T, eventually, open, points_of, salted, statistic, unsalted};

fn three_points() -> [Point; 3] {
    [point(T + 1, "1"), point(T * 1000 + 1500, "1.5"), point(T + 2, "300")]
}

fn eager(options: Options) -> Options {
    let pace = Compaction { interval: Duration::from_millis(20), quiet: Duration::ZERO, ..Compaction::default() };
    Options { compaction: Some(pace), ..options }
}

#[tokio::test]
async fn a_past_hour_becomes_one_cell_in_the_background_and_the_present_does_not() {
    for options in [eager(unsalted().await), eager(salted().await)] {
        let (store, raw) = (open(&options).await, RawTable::new(&options));
        let next_hour = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64 / 3600 + 1) * 3600;
        put(&store, Kind::Number, "compaction.past host=a", &[point(next_hour, "1"), point(next_hour + 1, "2")]).await;
        let series = put(&store, Kind::Number, "compaction.past host=a", &three_points()).await;
        let merged = ["0010F001770B0021=013FC00000012C01"];
        eventually("the row is one cell", async || raw.cells(&raw.key(&series, T)).await == merged).await;
        assert_eq!(raw.cells(&raw.key(&series, next_hour)).await.len(), 2);
    }
}

#[tokio::test]
async fn a_row_left_unmerged_is_merged_once_a_compacting_daemon_reads_it_and_keeps_its_annotation() {
    let options = unsalted().await;
    let (without, raw) = (open(&Options { compaction: None, ..options.clone() }).await, RawTable::new(&options));
    let series = put(&without, Kind::Number, "compaction.off host=a", &three_points()).await;
    let (description, notes, start) = ("deploy".into(), String::new(), Timestamp::from_seconds(T as u32 + 5));
    let note = Annotation { series: Some(series.clone()), start, end_time: 0, description, notes, custom: None };
    without.put_annotations(&[note]).await.unwrap();
    assert_eq!(points_of(&without, &series).await, three_points());
    assert_eq!((without.compact().await, raw.cells(&raw.key(&series, T)).await.len()), (Ok(0), 4));

    let with = open(&options).await;
    assert_eq!(points_of(&with, &series).await, three_points());
    assert_eq!((with.compact().await, raw.cells(&raw.key(&series, T)).await.len()), (Ok(1), 2));
    assert_eq!(points_of(&with, &series).await, three_points());
    assert_eq!(statistic(&with, "compaction.queue.size", ""), 0);
}

#[tokio::test]
async fn a_row_still_being_written_waits() {
    let pace = Compaction { quiet: Duration::from_secs(3600), ..Compaction::default() };
    let store = open(&Options { compaction: Some(pace), ..unsalted().await }).await;
    put(&store, Kind::Number, "compaction.busy host=a", &three_points()).await;
    assert_eq!((store.compact().await, statistic(&store, "compaction.queue.size", "")), (Ok(0), 1));
}

#[tokio::test]
async fn a_merged_cell_that_a_tombstone_hides_costs_no_point() {
    let options = unsalted().await;
    let (store, raw) = (open(&options).await, RawTable::new(&options));
    let series = series_key(&store, "compaction.hidden host=a").await;
    raw.put(&raw.key(&series, T), &["0010=01", "0020=02"]).await;
    let mut tombstone = Mutations::default();
    tombstone.delete_column(&raw.key(&series, T), b"t", &[0x00, 0x10, 0x00, 0x20], LATEST);
    raw.table.apply(tombstone).await.unwrap();

    let points = points_of(&store, &series).await;
    assert_eq!(store.compact().await, Ok(0));
    assert_eq!((points.len(), points_of(&store, &series).await), (2, points));
}

/// Runs `work` while two other daemons read and compact the series' rows as fast as they can.
async fn while_compacting(options: &Options, series: &SeriesKey, work: impl AsyncFnOnce(&HBaseStore)) {
    let (is_done, rows_compacted) = (Cell::new(false), Cell::new(0));
    let compact = async || {
        let store = open(options).await;
        while !is_done.get() {
            points_of(&store, series).await;
            let rows = store.compact().await.expect("compaction");
            rows_compacted.set(rows_compacted.get() + rows);
        }
    };
    let work = async {
        eventually("compaction has begun", async || rows_compacted.get() > 0).await;
        work(&open(options).await).await;
        is_done.set(true);
    };
    tokio::join!(compact(), compact(), work);
}

#[tokio::test]
async fn a_point_rewritten_while_its_row_is_compacted_survives() {
    let options = unsalted().await;
    let name = "compaction.rewritten host=a";
    let mut expected: Vec<Point> = (0..20).map(|second| point(T + second, "0")).collect();
    let series = put(&open(&options).await, Kind::Number, name, &expected).await;
    while_compacting(&options, &series, async |store| {
        let mut random = fastrand::Rng::with_seed(5);
        for round in 0..200 {
            // Few places and widths, so that a rewrite often lands in a column that is being merged.
            let (second, value) = (random.usize(..3), round % 100 + [0, 0, 1000][random.usize(..3)]);
            expected[second] = point(T + second as i64, &value.to_string());
            put(store, Kind::Number, name, &expected[second..=second]).await;
            if round % 4 == 0 {
                assert_eq!(points_of(store, &series).await, expected, "round {round}");
            }
        }
    })
    .await;
    assert_eq!(points_of(&open(&options).await, &series).await, expected);
}

#[tokio::test]
async fn points_deleted_while_their_row_is_compacted_stay_deleted() {
    let options = unsalted().await;
    let name = "compaction.deleted host=a";
    let hour = |hour: i64| [0, 1, 2].map(|second| point(T + hour * 3600 + second, "1"));
    let series = put(&open(&options).await, Kind::Number, name, &hour(0)).await;
    while_compacting(&options, &series, async |store| {
        for number in 1..40 {
            put(store, Kind::Number, name, &hour(number)).await;
            let middle_ms = hour(number)[1].time.ms();
            let selector = Selector::series(series.clone(), Kind::Number);
            store.delete(&selector, Window::new(middle_ms, middle_ms + 1)).await.unwrap();
        }
    })
    .await;
    let survivors = (1..40).flat_map(|number| [hour(number)[0], hour(number)[2]]);
    assert_eq!(
        points_of(&open(&options).await, &series).await,
        hour(0).into_iter().chain(survivors).collect::<Vec<_>>()
    );
}
