use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Place, Ran, numbered_lines, with_and_without_daemon};
use crate::harness::{Tsd, eventually};

const CLEAN: &str = "é.m 1356998400 1 h=a\né.m 1356998410 2.5 h=a\né.m 1356998400250 -3 h=b\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("gzip")
}

#[test]
fn every_value_and_time_survives_an_export_and_an_import() {
    let mut rng = fastrand::Rng::with_seed(1);
    let edges =
        ["9223372036854775807", "-9223372036854775808", "-0.0", "1.0", "15.2", "5e-324", "1.7976931348623157e308"];
    let floats = (0..500).map(|_| f64::from_bits(rng.u64(..))).filter(|float| float.is_finite());
    let values: Vec<_> = edges.map(String::from).into_iter().chain(floats.map(|float| format!("{float:e}"))).collect();
    let mut times = vec!["1".to_owned(), "1.500".to_owned()];
    times.extend(
        (0..values.len() as u64)
            .map(|step| (4_294_000_000 + step * 1000) * [1, 1000][step as usize % 2])
            .map(|time| time.to_string()),
    );
    let mut lines: Vec<_> = times.iter().zip(&values).map(|(time, value)| format!("m {time} {value} h=a\n")).collect();
    rng.shuffle(&mut lines);

    with_and_without_daemon(|place| {
        place.import(&lines.concat());
        let exported = place.export();
        assert_eq!(exported.lines().count(), values.len());
        for ((line, time), value) in exported.lines().zip(&times).zip(&values) {
            let words: Vec<_> = line.split(' ').collect();
            let number = |text: &str| text.parse::<i64>().map_err(|_| text.parse::<f64>().unwrap().to_bits());
            assert_eq!((words[1], number(words[2])), (time.as_str(), number(value)));
        }
        let copy = Place::alone();
        copy.import(&exported);
        assert_eq!(copy.export(), exported);
    });
}

#[test]
fn files_as_people_save_them_read_as_clean_ones() {
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (first, second) = CLEAN.as_bytes().split_at(30);
    let files = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into_bytes(),
        CLEAN.replace('\n', "\r").into_bytes(),
        format!("# exported\n\n{}", CLEAN.replace(' ', " \t ").replace('\n', "  \n\n  ")).into_bytes(),
        CLEAN.replace("é.m", "put é.m").trim_end().as_bytes().to_vec(),
        utf16,
        [gzip(first), gzip(second)].concat(),
    ];
    for file in files {
        let place = Place::alone();
        place.write("file", &file);
        let ran = Ran::of(place.command("import -").stdin(File::open(place.path("file")).unwrap()));
        assert!(ran.err.starts_with("Imported 3 points"), "{ran:?}");
        assert_eq!(place.export(), CLEAN);
    }
}

#[test]
fn a_bad_line_stops_the_import_with_exactly_the_lines_before_it_stored() {
    let good = numbered_lines("m", 0..30_000);
    with_and_without_daemon(|place| {
        place.write("first", numbered_lines("m", 0..10));
        place.write("second", format!("{good}m 1 x host=a\n{}", numbered_lines("later", 0..30_000)));
        let ran = place.run("import first second");
        assert_eq!(ran.status, Some(1));
        assert!(
            ran.err.starts_with("tsdb: second:30001: invalid value") && ran.err.contains("30,010 points"),
            "{ran:?}"
        );
        assert_eq!(place.export(), good);
    });
}

#[test]
fn a_name_that_may_not_be_created_stops_it_as_exactly() {
    let place = Place::alone();
    place.ok("mkmetric m");
    place.write("file", "m 1 1 h=a\nnew 2 2 h=a\nm 3 3 h=a\nmalformed\n");
    place.fails("import file --set=tsd.core.auto_create_metrics=false", 1, "file:2: unknown metric");
    assert_eq!(place.export(), "m 1 1 h=a\n");
    place.fails("import file --set=tsd.core.auto_create_metrics=false --auto-metric", 1, "file:4: illegal argument");
}

#[test]
fn skipping_errors_names_and_counts_them() {
    with_and_without_daemon(|place| {
        place.write("file", format!("m 1 1 h=a\nm 2 2\n{}\nm 0 4 h=a\nm 5 5 h=a", "x".repeat(3 << 20)));
        let ran = place.run("import --skip-errors file");
        let starts: Vec<_> = ran.err.lines().map(|line| &line[..7]).collect();
        assert_eq!((ran.status, starts), (Some(0), vec!["file:2:", "file:3:", "file:4:", "Importe"]));
        assert!(ran.err.ends_with("skipped 3 bad lines\n"), "{ran:?}");
        assert_eq!(place.export(), "m 1 1 h=a\nm 5 5 h=a\n");
    });
}

#[test]
fn the_last_line_for_a_time_wins_however_far_apart_they_are() {
    with_and_without_daemon(|place| {
        place.import(&(0..100_000).map(|value| format!("m 1356998400 {value} host=a\n")).collect::<String>());
        assert_eq!(place.export(), "m 1356998400 99999 host=a\n");
    });
}

#[test]
fn a_missing_file_is_noticed_first_and_a_cut_one_keeps_its_whole_lines() {
    let (place, lines) = (Place::alone(), numbered_lines("m", 0..50_000));
    let whole = gzip(lines.as_bytes());
    place.write("cut.gz", &whole[..whole.len() - 100]);
    place.fails("import cut.gz absent", 1, "cannot read absent");
    assert!(!place.path("data").exists());
    place.fails("import cut.gz", 1, "cannot read on");
    let stored = place.export();
    assert!(!stored.is_empty() && lines.starts_with(&stored));
}

#[test]
fn lines_from_an_open_pipe_are_stored_and_the_daemons_death_is_a_failure() {
    let mut daemon = Tsd::start(&[]);
    let place = Place::behind(&daemon);
    let mut import = place.command("import -").stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    import.stdin.as_mut().unwrap().write_all(b"m 1 1 h=a\n").unwrap();
    eventually("the line is stored", || place.export() == "m 1 1 h=a\n");
    daemon.kill();
    eventually("the import ends", || import.try_wait().unwrap().is_some());
    assert_eq!(import.wait().unwrap().code(), Some(1));
}
