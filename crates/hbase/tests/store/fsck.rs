//! Each kind of damage is found, left alone until asked, and then repaired.

use tidemark_hbase::rpc::{Client, Mutations};
use tidemark_hbase::{FsckReport, FsckScope, HBaseStore, Options, Repairs};
use tidemark_model::{Kind, Selector, SeriesKey, Store, Uid, UidKind};
use tidemark_schema::Layout;
use tidemark_testkit::series_key;

use crate::support::{RawTable, T, create, hours, new_options, open, unsalted};

async fn run(store: &HBaseStore, scope: FsckScope, repairs: Repairs) -> FsckReport {
    let (mut report, mut findings) = (FsckReport::default(), Vec::new());
    store.fsck(scope, &repairs, &mut report, &mut |finding| findings.push(finding)).await.expect("fsck");
    assert_eq!(findings.is_empty(), report.errors() == 0, "{findings:?}");
    report
}

fn count(report: &FsckReport, label: &str) -> u64 {
    report.counters().into_iter().find(|(known, _)| *known == label).expect("a known label").1
}

#[tokio::test]
async fn damaged_cells_are_found_and_repaired() {
    let fix = Repairs { fix: true, ..Repairs::default() };
    let resolve = Repairs { resolve_duplicates: true, ..fix };
    let latest = Repairs { last_write_wins: true, ..resolve };
    let cases: [(&[&str], &str, Repairs, &[&str]); 9] = [
        (&["0010=2A", "0011=012C", "0020=01"], "Duplicate Datapoints", resolve, &["0010=2A", "0020=01"]),
        (&["0010=2A", "0011=012C", "0020=01"], "Duplicate Datapoints", latest, &["0011=012C", "0020=01"]),
        (&["00100020=010200", "0010=09"], "Duplicate Datapoints", latest, &["00100020=090200"]),
        (&["001B=FFFFFFFFBFC00000"], "Improperly Encoded Floating Point Values", fix, &["001B=BFC00000"]),
        (&["00200010=020100"], "Total Errors", fix, &["00100020=010200"]),
        (&["0010=01", "07=01"], "Unknown Objects", Repairs { delete_unknown_columns: true, ..fix }, &["0010=01"]),
        (&["001B=000000013FC00000"], "Unparseable Datapoint Values", Repairs { delete_bad_values: true, ..fix }, &[]),
        (&["00100020=01"], "Unparseable Compacted Columns", Repairs { delete_bad_compacts: true, ..fix }, &[]),
        (&["0017=000000000000002A", "0020=01"], "Datapoints Qualified for VLE", Repairs::all(), &["00100020=2A0100"]),
    ];
    let options = unsalted().await;
    let (store, raw) = (open(&options).await, RawTable::new(&options));
    for (number, (damaged, label, repairs, repaired)) in cases.into_iter().enumerate() {
        let series = series_key(&store, &format!("fsck.cells case={number}")).await;
        let scope = FsckScope::Selected(Selector::series(series.clone(), Kind::Number), hours(0, 1));
        let key = raw.key(&series, T);
        raw.put(&key, damaged).await;
        let before = raw.cells(&key).await;

        let found = run(&store, scope.clone(), Repairs { fix: false, ..Repairs::all() }).await;
        assert_eq!((count(&found, label), raw.cells(&key).await), (1, before), "case {number}");
        let fixed = run(&store, scope.clone(), repairs).await;
        assert_eq!(count(&fixed, "Total Errors Fixed"), found.errors(), "case {number}");
        assert_eq!(raw.cells(&key).await, repaired, "case {number}");
        assert_eq!(run(&store, scope, Repairs::default()).await.errors(), 0, "case {number}");
    }
}

#[tokio::test]
async fn damaged_rows_and_names_are_found_and_repaired() {
    let options = create(new_options(Layout::default())).await;
    let (store, raw) = (open(&options).await, RawTable::new(&options));
    let sound = series_key(&store, "m host=a").await;
    let orphan = SeriesKey { metric: Uid(99), ..sound.clone() };
    let keys = [raw.key(&sound, T), raw.key(&orphan, T), b"no key at all".repeat(2), options.layout.global_row_key(0)];
    for key in &keys {
        raw.put(key, &["0010=01"]).await;
    }
    let report = run(&open(&options).await, FsckScope::Everything, Repairs::all()).await;
    let labels = ["Rows Processed", "Invalid Rows Deleted", "Orphaned UID Rows Deleted", "Total Errors"];
    assert_eq!(labels.map(|label| count(&report, label)), [4, 1, 1, 2]);
    assert_eq!(count(&run(&store, FsckScope::Everything, Repairs::default()).await, "Rows Processed"), 2);

    damage_names(&options).await;
    let mut findings = Vec::new();
    assert_eq!(store.fsck_uids(false, false, &mut |finding| findings.push(finding)).await, Ok(4));
    assert_eq!(findings.len(), 6, "{findings:?}");
    assert_eq!(store.fsck_uids(true, true, &mut drop).await, Ok(4));
    assert_eq!(store.fsck_uids(false, false, &mut |finding| panic!("{finding}")).await, Ok(0));

    let names = store.names(UidKind::TagValue, &[2, 3, 4, 5].map(Uid)).await.unwrap();
    assert_eq!(names, [Some("lone".into()), Some("right".into()), Some("fsck.one.two".into()), None]);
    assert_eq!(store.assign(UidKind::TagValue, &["one"]).await, Ok(vec![Ok(Uid(5))]));
}

/// Four errors, with the counter left at 1, and two things that are only worth a remark.
async fn damage_names(options: &Options) {
    let mut puts = Mutations::default();
    for (name, uid) in [("lone", 2), ("right", 3), ("one", 4), ("two", 4)] {
        puts.put(name.as_bytes(), b"id", b"tagv", 1, &[0, 0, uid]);
    }
    for (uid, name) in [(3, "wrong"), (4, "one"), (5, "leaked")] {
        puts.put(&[0, 0, uid], b"name", b"tagv", 1, name.as_bytes());
    }
    puts.put(b"junk", b"id", b"unknown", 1, b"junk");
    Client::new(options.client.clone()).table(&options.tables.uid).apply(puts).await.expect("the damage is done");
}
