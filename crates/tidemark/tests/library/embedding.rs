//! The library as an application embeds it, on the embedded store.

use std::time::{SystemTime, UNIX_EPOCH};

use tidemark::blocking::Database;
use tidemark::{OpenError, Query, Settings};

fn values(db: &Database, sub_query: &str) -> Vec<f64> {
    let answer = db.query(&Query::new("1y-ago").with(sub_query.parse().expect("a sub-query"))).expect("an answer");
    answer.series.iter().flat_map(|series| series.points.floats()).collect()
}

fn days_ago(days: i64) -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970").as_secs() as i64 / 3600 * 3600
        - days * 86_400
}

#[test]
fn points_outlast_the_process_that_holds_the_directory() {
    let folder = tempfile::tempdir().unwrap();
    let db = Database::open(Settings::embedded(folder.path())).unwrap();
    db.put("m", days_ago(2), 1.5, &[("host", "a")]).unwrap();
    assert!(db.put("m", days_ago(2), f64::NAN, &[("host", "a")]).unwrap_err().to_string().contains("NaN"));
    assert!(matches!(Database::open(Settings::embedded(folder.path())), Err(OpenError::Locked(_))));
    db.close().unwrap();
    assert_eq!(values(&Database::open(Settings::embedded(folder.path())).unwrap(), "sum:m"), [1.5]);
}

#[test]
fn each_retention_setting_reaches_the_store() {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings::from_pairs([
        ("tsd.storage.data_dir", folder.path().to_str().unwrap()),
        ("tsd.retention.max_age", "200d"),
        ("tsd.retention.by_metric", "debug.* 7d, billing.* forever"),
        ("tsd.retention.summaries", "sys.*  30d 1h"),
        ("tsd.retention.rounding", "sensor.* 30d 1%"),
    ]);
    let db = Database::open(settings.unwrap()).unwrap();
    let mut ingest = db.ingest();
    for metric in ["other", "debug.a", "billing.a", "sys.a", "sensor.a"] {
        for (days, seconds, value) in [(300, 0, 9.0), (100, 0, 1.23456), (100, 60, 3.0), (1, 0, 4.56789)] {
            ingest.put(metric, days_ago(days) + seconds, value, &[("host", "a")]);
        }
    }
    assert_eq!(ingest.flush().unwrap().refused(), 0);
    ingest.commit().unwrap();
    db.run(async |db| db.embedded().unwrap().compact()).unwrap();
    assert_eq!(values(&db, "sum:other"), [1.23456, 3.0, 4.56789]);
    assert_eq!(values(&db, "sum:debug.a"), [4.56789]);
    assert_eq!(values(&db, "sum:billing.a").len(), 4);
    assert_eq!((values(&db, "sum:sys.a").len(), values(&db, "sum:1h-max:sys.a")), (2, vec![3.0, 4.56789]));
    let rounded = values(&db, "sum:sensor.a");
    assert!(
        rounded[0] != 1.23456 && (rounded[0] / 1.23456 - 1.0).abs() <= 0.01 && rounded[2] == 4.56789,
        "{rounded:?}"
    );

    // The second time, the series is in the cache.
    for _ in 0..2 {
        ingest.import_lines(format!("sys.a {} 1 host=a\nsys.a {} 1 host=a", days_ago(0), days_ago(100)).as_bytes(), 1);
        let outcome = ingest.flush().unwrap();
        assert_eq!((outcome.accepted, outcome.refusals[0].position), (1, 2));
    }
}

#[test]
fn an_age_that_could_mean_minutes_or_months_is_refused() {
    for (key, value) in
        [("tsd.retention.max_age", "6m"), ("tsd.retention.max_age", "30"), ("tsd.retention.by_metric", "a.* 6M")]
    {
        assert!(Settings::from_pairs([(key, value)]).unwrap_err().to_string().contains("n (months)"), "{value}");
    }
}
