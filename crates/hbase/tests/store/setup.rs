//! What is checked before the first write, and the read-only mode.

use tidemark_hbase::{FsckReport, FsckScope, HBaseStore, Options, Repairs, TableNames};
use tidemark_model::{Kind, Mutation, Selector, Store, TableId, UidKind, UidWidths, WriteBatch};
use tidemark_schema::{Layout, Salt};
use tidemark_testkit::{point, put, put_lines};

use crate::support::{T, hours, open, points_of, salted, statistic, unsalted};

async fn refusal(options: Options) -> String {
    HBaseStore::open(options).await.err().expect("a refusal").to_string()
}

#[tokio::test]
async fn a_salt_or_width_that_is_not_the_tables_own_is_refused() {
    let (plain, salty) = (unsalted().await, salted().await);
    let lines: String = (0..40).map(|host| format!("setup.layout {T} 1 host=h{host}\n")).collect();
    put_lines(&open(&plain).await, &lines).await;
    put_lines(&open(&salty).await, &lines).await;
    let with_salt = |options: &Options, salt| Options { layout: Layout { salt, ..options.layout }, ..options.clone() };

    let text = refusal(with_salt(&plain, Some(Salt { width: 1, buckets: 20 }))).await;
    assert!(text.contains("written with tsd.storage.salt.width=0"), "{text}");
    for salt in [None, Some(Salt { width: 1, buckets: 2 }), Some(Salt { width: 1, buckets: 20 })] {
        let text = refusal(with_salt(&salty, salt)).await;
        assert!(text.contains("written with tsd.storage.salt.width=1 and tsd.storage.salt.buckets=4"), "{text}");
    }
    let widths = UidWidths { tag_value: 4, ..UidWidths::default() };
    let text = refusal(Options { layout: Layout { widths, salt: None }, ..plain }).await;
    assert!(text.contains("UIDs of 3 bytes for tagv, but tsd.storage.uid.width.tagv is 4"), "{text}");
}

#[tokio::test]
async fn the_data_table_must_exist_but_the_meta_table_need_not() {
    let options = unsalted().await;
    let tables = TableNames { data: "absent".into(), ..options.tables.clone() };
    let text = refusal(Options { tables, ..options.clone() }).await;
    assert!(text.contains("'absent'") && text.contains("tsdb init-tables"), "{text}");

    let tables = TableNames { meta: "absent".into(), ..options.tables.clone() };
    let meta = open(&Options { tables, ..options }).await.table(TableId::SeriesMeta);
    assert_eq!((meta.get(&[b"row"]).await, meta.scan(b"", None, 9).await), (Ok(vec![vec![]]), Ok(vec![])));
}

#[tokio::test]
async fn a_read_only_store_never_writes() {
    let options = unsalted().await;
    let points = [point(T, "1"), point(T + 1, "2")];
    let series = put(&open(&options).await, Kind::Number, "setup.read_only host=a", &points).await;
    let store = open(&Options { read_only: true, ..options }).await;
    assert_eq!(points_of(&store, &series).await, points);

    let (selector, table) = (Selector::metric(series.metric, Kind::Number), store.table(TableId::Tree));
    let removal = Mutation { row: b"row".into(), column: b"column".into(), value: None };
    let outcomes = [
        store.assign(UidKind::Metric, &["setup.refused"]).await.err(),
        store.rename(UidKind::Metric, "setup.read_only", "setup.renamed").await.err(),
        store.delete_name(UidKind::Metric, "setup.read_only").await.err(),
        store.writer().write(&WriteBatch::default()).await.err(),
        store.delete(&selector, hours(0, 1)).await.err(),
        store.delete_annotations(&[(None, points[0].time)]).await.err(),
        table.apply(&[removal]).await.err(),
        table.increment(b"column", &[(b"row", 1)]).await.err(),
        store.compact().await.err(),
        store.fsck(FsckScope::Everything, &Repairs::all(), &mut FsckReport::default(), &mut drop).await.err(),
        store.fsck_uids(true, false, &mut drop).await.err(),
    ];
    for outcome in outcomes {
        assert!(outcome.as_ref().is_some_and(|error| error.to_string().contains("tsd.mode is ro")), "{outcome:?}");
    }
    assert_eq!(statistic(&store, "compaction.queue.size", ""), 0);
    assert_eq!(statistic(&store, "hbase.cells", "") + statistic(&store, "hbase.rpcs", "atomic"), 0);
}
