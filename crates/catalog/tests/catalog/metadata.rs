use tidemark_catalog::{Custom, MetaCounts, Options, SeriesRecord, UidRecord};
use tidemark_model::{
    Annotation, AnnotationScope, Error, Kind, Mutation, Store, TableId, Timestamp, Uid, UidKind, Window, WriteBatch,
};
use tidemark_testkit::{dump, point};

use crate::Fixture;

impl Fixture {
    /// Writes two points to `m host=a` in the way that ingest does.
    async fn ingest(&self) {
        for (kind, name) in UidKind::ALL.into_iter().zip(["m", "host", "a"]) {
            self.catalog.assign(kind, &[name, name]).await.unwrap();
        }
        let series = [self.key("m host=a").await.as_ref()].into_iter().collect();
        let token = self.catalog.tokens(Kind::Number, &series).await.unwrap().remove(0);
        let mut batch = WriteBatch::default();
        [1, 2].into_iter().for_each(|time| batch.push(&token, point(time, "1")));
        let mut writer = self.catalog.writer();
        writer.write(&batch).await.unwrap();
        writer.commit().await.unwrap();
    }
}

#[tokio::test]
async fn records_are_stored_as_opentsdb_stores_them() {
    let fixture = Fixture::new(Options::default(), "m 1 1 host=a").await;
    let custom = Some(Custom(["owner", "dept", "z"].map(|key| (key.to_owned(), "x".to_owned())).into()));
    let record = UidRecord { notes: "n".to_owned(), created: 7, ..UidRecord::default() };
    fixture.catalog.edit_uid_meta(UidKind::TagKey, Uid(1), |_| Ok(record.clone())).await.unwrap();
    fixture.record("m host=a", SeriesRecord { max: Some(2e7), custom, ..SeriesRecord::default() }).await;
    assert_eq!(
        fixture.cells(TableId::UidMeta).await,
        [r#"000001 tagk_meta {"type":"TAGK","displayName":"","description":"","notes":"n","created":7,"custom":null}"#]
    );
    let json = concat!(
        r#"{"tsuid":"000001000001000001","displayName":"","description":"","notes":"","created":0,"#,
        r#""custom":{"owner":"x","z":"x","dept":"x"},"units":"","dataType":"","retention":0,"max":2.0E7,"min":"NaN"}"#
    );
    assert_eq!(fixture.cells(TableId::SeriesMeta).await[1], format!("000001000001000001 ts_meta {json}"));
}

#[tokio::test]
async fn a_damaged_record_reads_as_blank_and_can_be_replaced() {
    let fixture = Fixture::new(Options::default(), "m 1 1 host=a").await;
    let damage = Mutation { row: vec![0, 0, 1], column: b"metric_meta".to_vec(), value: Some(b"{\"no".to_vec()) };
    fixture.store.table(TableId::UidMeta).apply(&[damage]).await.unwrap();
    let read = async || fixture.catalog.uid_meta(UidKind::Metric, Uid(1)).await.unwrap().unwrap().record;
    assert_eq!(read().await, UidRecord::default());
    fixture.catalog.edit_uid_meta(UidKind::Metric, Uid(1), |old| Ok(UidRecord { created: 5, ..old })).await.unwrap();
    assert_eq!(read().await.created, 5);
}

#[tokio::test]
async fn each_setting_records_what_it_says_and_no_more() {
    let off = Options::default();
    for (options, uid_records, has_record, count) in [
        (off, 0, false, None),
        (Options { realtime_uid_meta: true, ..off }, 3, false, None),
        (Options { series_tracking: true, ..off }, 0, false, Some(1)),
        (Options { realtime_series_meta: true, ..off }, 0, true, None),
        (Options { realtime_series_meta: true, series_tracking: true, ..off }, 0, true, None),
        (Options { series_counting: true, ..off }, 0, false, Some(4)),
        (Options { realtime_series_meta: true, series_tracking: true, series_counting: true, ..off }, 0, true, Some(4)),
    ] {
        let fixture = Fixture::new(options, "").await;
        fixture.ingest().await;
        fixture.ingest().await;
        assert_eq!(dump(&fixture.store).await, ["m 1 1 host=a", "m 2 1 host=a"]);
        let cells = fixture.store.table(TableId::SeriesMeta).scan(&[], None, 9).await.unwrap();
        let cell = |column: &[u8]| cells.iter().find(|cell| cell.column == column);
        let counted = cell(b"ts_ctr").map(|cell| i64::from_be_bytes(cell.value[..].try_into().unwrap()));
        let got = (fixture.cells(TableId::UidMeta).await.len(), cell(b"ts_meta").is_some(), counted);
        assert_eq!(got, (uid_records, has_record, count), "{options:?}");
    }
}

#[tokio::test]
async fn tracking_leaves_old_names_and_written_records_alone() {
    let options = Options { realtime_uid_meta: true, realtime_series_meta: true, ..Options::default() };
    let fixture = Fixture::new(options, "").await;
    let record = SeriesRecord { units: "bytes".to_owned(), ..SeriesRecord::default() };
    let key = fixture.record("m host=a", record.clone()).await;
    fixture.ingest().await;
    assert_eq!(fixture.cells(TableId::UidMeta).await, [""; 0]);
    assert_eq!(fixture.catalog.series_metas(&[key]).await.unwrap()[0].record, record);
}

#[tokio::test]
async fn a_sync_dates_everything_by_its_first_point_and_a_purge_undoes_it() {
    let lines = "m 1704067200 1 host=a\nm 1704067300 1 host=a\nm 1500000000 1 host=b\nn 1600000000 1 host=a";
    let fixture = Fixture::new(Options::default(), lines).await;
    let noted = SeriesRecord { notes: "kept".to_owned(), created: 1_800_000_000, ..SeriesRecord::default() };
    fixture.record("m host=b", noted).await;
    assert_eq!(fixture.catalog.sync_meta().await.unwrap(), MetaCounts { names: 5, series: 3 });
    assert_eq!(fixture.catalog.sync_meta().await.unwrap(), MetaCounts::default());

    let metas = fixture.catalog.find_series_metas(&"m".parse().unwrap()).await.unwrap();
    assert_eq!((metas[0].record.created, metas[0].total_datapoints), (1_704_067_200, 2));
    assert_eq!((metas[0].metric.record.created, metas[0].tags[1].record.created), (1_500_000_000, 1_600_000_000));
    assert_eq!((metas[1].record.created, &*metas[1].record.notes), (1_500_000_000, "kept"));

    assert_eq!(fixture.catalog.purge_meta().await.unwrap(), MetaCounts { names: 5, series: 3 });
    assert_eq!([fixture.cells(TableId::UidMeta).await, fixture.cells(TableId::SeriesMeta).await].concat(), [""; 0]);
    assert_eq!(dump(&fixture.store).await.len(), 4);
}

#[tokio::test]
async fn annotation_edits_build_on_each_other_and_fail_together() {
    let fixture = Fixture::new(Options::default(), "m 1 1 host=a").await;
    let series = Some(fixture.key("m host=a").await);
    let ids = [(None, 10), (series.clone(), 10), (None, 10), (None, 20)]
        .map(|(series, at)| (series, Timestamp::from_seconds(at)));
    let append =
        |position: usize, note: Annotation| Ok(Annotation { notes: format!("{}{position}", note.notes), ..note });
    fixture.catalog.edit_annotations(&ids, append).await.unwrap();
    let refuse_last =
        |position, note| if position < 3 { append(position, note) } else { Err(Error::Invalid("no".into())) };
    assert!(fixture.catalog.edit_annotations(&ids, refuse_last).await.is_err());
    let stored = fixture.store.annotations(AnnotationScope::All, Window::ALL).await.unwrap();
    assert_eq!(stored.iter().map(|note| &*note.notes).collect::<Vec<_>>(), ["02", "3", "1"]);

    assert_eq!(fixture.catalog.delete_annotations(&[None, series, None], Window::new(0, 20_000)).await.unwrap(), 2);
    assert_eq!(fixture.store.annotations(AnnotationScope::All, Window::ALL).await.unwrap(), stored[1..2]);
}
