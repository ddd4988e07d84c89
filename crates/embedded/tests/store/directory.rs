//! The data directory as a whole: its lock, its size, its copies and its UID widths.

use tempfile::TempDir;
use tidemark_embedded::{EmbeddedStore, OpenError, Options};
use tidemark_model::{Kind, Mutation, Selector, Store, TableId, Uid, UidWidths, Window};
use tidemark_testkit::{dump, point, put, put_lines};

use crate::{directory_bytes, open};

#[tokio::test]
async fn one_process_holds_a_directory_until_it_closes_the_store() {
    let directory = TempDir::new().unwrap();
    let store = open(directory.path());
    assert!(matches!(EmbeddedStore::open(directory.path(), Options::default()), Err(OpenError::Locked(_))));
    put_lines(&*store, "m 1700000000 1 host=a").await;
    store.delete(&Selector::metric(Uid(1), Kind::Number), Window::ALL).await.unwrap();
    store.close().await.unwrap();
    let successor = open(directory.path());
    put_lines(&*successor, "m 1700000000 2 host=b").await;
    successor.close().await.unwrap();
    assert!(store.compact().is_err());
    assert_eq!(dump(&*open(directory.path())).await, ["m 1700000000 2 host=b"]);
}

#[tokio::test]
async fn a_day_of_a_constant_takes_under_a_fiftieth_of_a_byte_a_point() {
    let directory = TempDir::new().unwrap();
    let store = open(directory.path());
    for half in [0..4320, 4320..8640] {
        for host in 0..30 {
            let value = ["17179869184", "99.5", "0"][host % 3];
            let points: Vec<_> = half.clone().map(|step| point(1_700_003_333 + 10 * step, value)).collect();
            put(&*store, Kind::Number, &format!("sys.mem.total host=web{host:03}.example.org dc=east"), &points).await;
        }
        store.compact().unwrap();
    }
    let per_point = directory_bytes(directory.path()) as f64 / (30.0 * 8640.0);
    assert!(per_point < 0.02, "{per_point} bytes a point");
}

#[tokio::test]
async fn a_backup_copies_only_what_is_new_and_never_overwrites_another_store() {
    let [directory, backup, restored, other] = [(); 4].map(|()| TempDir::new().unwrap());
    let (store, progress) = (open(directory.path()), &mut |_, _| Ok(()));
    put_lines(&*store, "m 1700000000 1 host=a").await;
    let first = store.backup(backup.path(), progress).unwrap();
    put_lines(&*store, "m 1700000010 2.5 host=a").await;
    let second = store.backup(backup.path(), progress).unwrap();
    assert!(second.reused_bytes > 0 && second.reused_bytes <= first.bytes && second.files == 1, "{first:?} {second:?}");

    EmbeddedStore::restore(backup.path(), restored.path(), progress).unwrap();
    assert_eq!(dump(&*open(restored.path())).await, dump(&*store).await);
    let refusals = [
        (EmbeddedStore::restore(backup.path(), restored.path(), progress), "already holds a store"),
        (store.backup(restored.path(), progress), "is no backup"),
        (open(other.path()).backup(backup.path(), progress), "backup of another store"),
        (store.backup(directory.path(), progress), "in use"),
    ];
    for (outcome, reason) in refusals {
        assert!(outcome.unwrap_err().to_string().contains(reason), "{reason}");
    }
}

#[tokio::test]
async fn uids_widen_with_their_metadata_when_they_run_out_or_are_told_to() {
    let directory = TempDir::new().unwrap();
    let open_with = |tag_value| {
        let uid_widths = Some(UidWidths { tag_value, ..UidWidths::default() });
        EmbeddedStore::open(directory.path(), Options { uid_widths, ..Options::default() })
    };
    let cells = [
        (TableId::SeriesMeta, "ts_meta", vec![0, 0, 1, 0, 0, 1, 1], vec![0, 0, 1, 0, 0, 1, 0, 0, 0, 1]),
        (TableId::UidMeta, "tagv_meta", vec![1], vec![0, 0, 0, 1]),
    ];
    let narrow = open_with(1).unwrap();
    put_lines(&narrow, "m 1700000000 1 host=a").await;
    for (table, column, row, _) in cells.clone() {
        narrow.table(table).apply(&[Mutation { row, column: column.into(), value: Some(vec![7]) }]).await.unwrap();
    }
    put_lines(&narrow, &(0..300).map(|host| format!("m 1700000000 1 host=h{host}\n")).collect::<String>()).await;
    let points = dump(&narrow).await;
    assert_eq!((narrow.uid_widths().tag_value, points.len()), (2, 301));
    drop(narrow);

    drop(open_with(4).unwrap());
    let wide = open_with(1).unwrap();
    assert_eq!((wide.uid_widths().tag_value, dump(&wide).await), (4, points));
    for (table, _, _, row) in cells {
        let found = wide.table(table).scan(&[], None, 9).await.unwrap();
        assert_eq!(found.into_iter().map(|cell| cell.row).collect::<Vec<_>>(), [row]);
    }
}
