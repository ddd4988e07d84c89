//! Which cells points become.

use tidemark_hbase::{CellFormat, Options};
use tidemark_model::{Kind, Point, SeriesKey, Store, WriteBatch};
use tidemark_schema::Duplicates;
use tidemark_testkit::{point, put, series_key};

use crate::support::{RawTable, T, eventually, open, points_of, statistic, unsalted};

async fn batch_of(store: &dyn Store, series: &SeriesKey, points: &[Point]) -> WriteBatch {
    let tokens = store.tokens(Kind::Number, &[series.as_ref()].into_iter().collect()).await.expect("a token");
    let mut batch = WriteBatch::default();
    points.iter().for_each(|&point| batch.push(&tokens[0], point));
    batch
}

#[tokio::test]
async fn each_format_writes_its_cells() {
    let formats = [
        (CellFormat::Single, &["07B0=2A", "07CB=3FC00000"][..]),
        (CellFormat::Appended, &["050000=07B02A07CB3FC00000"]),
        (CellFormat::Packed, &["07B007CB=2A3FC0000000"]),
    ];
    for (cells, expected) in formats {
        let options = Options { cells, ..unsalted().await };
        let (store, raw) = (open(&options).await, RawTable::new(&options));
        let points = [point(T + 124, "1.5"), point(T + 3600, "0"), point(T + 123, "42")];
        let series = put(&store, Kind::Number, &format!("writes.format is={cells:?}"), &points).await;
        assert_eq!(raw.cells(&raw.key(&series, T)).await, expected);
        assert_eq!(statistic(&store, "hbase.points", "stored"), 3);
    }
}

#[tokio::test]
async fn a_rewrite_from_another_writer_wins_before_the_first_is_committed() {
    let store = open(&unsalted().await).await;
    let series = series_key(&store, "writes.rewritten host=a").await;
    for second in T..T + 50 {
        // The shorter qualifier sorts first, and the longer would win a tie.
        for version in [point(second * 1000, "300"), point(second, "7")] {
            store.writer().write(&batch_of(&store, &series, &[version]).await).await.unwrap();
        }
    }
    store.sync().await.unwrap();
    assert_eq!(points_of(&store, &series).await, (T..T + 50).map(|second| point(second, "7")).collect::<Vec<_>>());
}

#[tokio::test]
async fn points_held_back_for_packing_outlive_their_writer_and_the_store() {
    let options = Options { cells: CellFormat::Packed, ..unsalted().await };
    let store = open(&options).await;
    let series = series_key(&store, "writes.held host=a").await;
    let points = [point(T, "1"), point(T + 1, "2")];
    store.writer().write(&batch_of(&store, &series, &points[..1]).await).await.unwrap();
    eventually("the timer lets the point go", async || points_of(&store, &series).await == points[..1]).await;

    let batch = batch_of(&store, &series, &points[1..]).await;
    store.writer().write(&batch).await.unwrap();
    store.close().await.unwrap();
    assert!(store.writer().write(&batch).await.is_err());
    assert_eq!(points_of(&open(&options).await, &series).await, points);
}

#[tokio::test]
async fn cells_stamped_with_their_points_time_keep_the_larger_value_and_are_not_compacted() {
    let options = Options { stamp_with_point_time: true, duplicates: Duplicates::Largest, ..unsalted().await };
    let (store, raw) = (open(&options).await, RawTable::new(&options));
    let series = put(&store, Kind::Number, "writes.stamped host=a", &[point(T + 9, "300"), point(T + 9, "7")]).await;
    assert_eq!(points_of(&store, &series).await, [point(T + 9, "300")]);
    assert_eq!(store.compact().await, Ok(0));
    let rows = raw.table.get(&[tidemark_hbase::rpc::Get::new(raw.key(&series, T))]).await.unwrap();
    assert_eq!(rows[0].cells().map(|cell| cell.timestamp).collect::<Vec<_>>(), [(T + 9) * 1000; 2]);
}
