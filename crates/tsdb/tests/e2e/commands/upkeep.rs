use std::fs;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use super::{Place, numbered_lines, with_and_without_daemon};
use crate::harness::{Tsd, eventually};

#[test]
fn a_backup_under_load_holds_every_point_acknowledged_before_it_began() {
    let daemon = Tsd::start(&[]);
    let place = Place::behind(&daemon);
    let acknowledged = AtomicU32::new(0);
    std::thread::scope(|scope| {
        let backups = scope.spawn(|| {
            let mut before = 0;
            for _ in 0..3 {
                eventually("more is written", || acknowledged.load(SeqCst) > before);
                before = acknowledged.load(SeqCst);
                place.ok("backup copy");
                let restored = Place::alone();
                restored.ok(&format!("restore {}", place.path("copy").display()));
                assert!(restored.export().starts_with(&numbered_lines("m", 0..before)));
            }
        });
        while !backups.is_finished() {
            let next = acknowledged.load(SeqCst);
            daemon.put(&numbered_lines("m", next..next + 20));
            acknowledged.store(next + 20, SeqCst);
        }
    });
}

#[test]
fn a_second_backup_copies_nothing_twice_and_a_restore_overwrites_nothing() {
    with_and_without_daemon(|place| {
        place.import("m 1 1 h=a\n");
        place.ok("backup copy");
        assert!(place.run("backup copy").err.starts_with("Copied 0 B in 0 files"));
        place.import("m 2 2 h=a\n");
        assert_eq!(place.run("restore copy").status, Some(1));
        place.ok("compact");
        assert_eq!(place.export(), "m 1 1 h=a\nm 2 2 h=a\n");
    });
}

#[test]
fn a_flush_alone_empties_the_log_and_merges_nothing() {
    let daemon = Tsd::start(&[]);
    let place = Place::behind(&daemon);
    daemon.put(&numbered_lines("m", 0..20));
    place.ok("compact --flush-only");
    let counts = ["storage.log.bytes", "storage.segments", "storage.merges"].map(|name| daemon.statistic(name));
    assert_eq!((counts, place.export()), ([0, 1, 0], numbered_lines("m", 0..20)));
}

#[test]
fn fsck_names_a_damaged_file_and_fix_keeps_the_rest() {
    let place = Place::alone();
    let mut rng = fastrand::Rng::with_seed(1);
    place.import(&(1..=50_000).map(|time| format!("m {time} {} h={}\n", rng.i64(..), time % 50)).collect::<String>());
    assert!(place.ok("fsck").ends_with("Valid Datapoints: 50000\nTotal Errors: 0\n"));
    let files = fs::read_dir(place.path("data")).unwrap().map(|entry| entry.unwrap().path());
    let segment = files.filter(|path| path.extension().is_some_and(|extension| extension == "segment")).min().unwrap();
    let mut bytes = fs::read(&segment).unwrap();
    bytes[10] ^= 1;
    fs::write(&segment, bytes).unwrap();

    let ran = place.run("fsck");
    assert!(ran.status == Some(1) && (ran.out + &ran.err).contains(segment.file_name().unwrap().to_str().unwrap()));
    assert_eq!(place.run("fsck --fix").status, Some(1));
    place.ok("fsck");
    assert!((25_000..50_000).contains(&place.export().lines().count()));
}

#[test]
fn fsck_checks_beside_a_daemon_but_does_not_fix() {
    let daemon = Tsd::start(&[]);
    let place = Place::behind(&daemon);
    place.ok("fsck");
    place.fails("fsck --fix", 1, "Stop the daemon");
}
