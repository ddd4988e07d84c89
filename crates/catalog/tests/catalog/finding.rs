use tidemark_catalog::{Options, SearchQuery, SeriesPattern, SeriesRecord};
use tidemark_model::{Error, Kind, Store, Timestamp, UidKind};
use tidemark_testkit::{describe, point, put, put_histogram};

use crate::Fixture;

const FLEET: &str = "
    cpu 1704067200 1 dc=east host=a
    cpu 1704067260 2 dc=east host=a
    cpu 1704067200 3 dc=west host=b
    cpu 1704067200 4 host=east
    mem 1704067200 5 dc=west host=a";

impl Fixture {
    async fn lookup(&self, pattern: &str, limit: usize) -> Vec<String> {
        let mut found = Vec::new();
        for series in self.catalog.lookup(&pattern.parse().unwrap(), limit).await.unwrap().iter() {
            found.push(describe(&self.store, series).await);
        }
        found.sort();
        found
    }
}

#[tokio::test]
async fn keys_are_anded_and_the_values_of_one_key_ored() {
    let fixture = Fixture::new(Options::default(), FLEET).await;
    let [east, west, bare, mem] = ["cpu dc=east host=a", "cpu dc=west host=b", "cpu host=east", "mem dc=west host=a"];
    for (pattern, expected) in [
        ("cpu", &[east, west, bare][..]),
        ("cpu{}", &[east, west, bare]),
        ("cpu{dc=*}", &[east, west]),
        ("cpu{dc=}", &[east, west]),
        ("cpu{host=a,host=b}", &[east, west]),
        ("cpu{host=a,host=*}", &[east, west, bare]),
        ("cpu{host=a,dc=west}", &[]),
        ("cpu{*=east}", &[east, bare]),
        ("cpu{=east,dc=*}", &[east]),
        ("{dc=west}", &[west, mem]),
        ("*{host=a}", &[east, mem]),
        ("*", &[east, west, bare, mem]),
    ] {
        assert_eq!(fixture.lookup(pattern, usize::MAX).await, expected, "{pattern}");
    }
    for pattern in ["disk", "cpu{rack=*}", "cpu{host=z}"] {
        let outcome = fixture.catalog.lookup(&pattern.parse().unwrap(), 1).await;
        assert!(matches!(outcome, Err(Error::NoSuchName { .. })), "{pattern}");
    }
}

#[tokio::test]
async fn a_limited_lookup_shows_every_value_and_key_that_it_can() {
    let common: String = (0..50).map(|host| format!("m 1704067200 1 svc=a host=h{host}\n")).collect();
    let fixture =
        Fixture::new(Options::default(), &(common + "m 1704067200 1 svc=b host=z\nm 1704067200 1 svc=a host=y rare=1"))
            .await;
    let by_service = fixture.lookup("m{svc=*}", 5).await;
    assert!(by_service.len() == 5 && by_service.contains(&"m host=z svc=b".to_owned()), "{by_service:?}");
    assert!(fixture.lookup("m", 2).await.contains(&"m host=y rare=1 svc=a".to_owned()));
}

#[tokio::test]
async fn series_of_histograms_are_found_once() {
    let fixture = Fixture::new(Options { histograms: true, ..Options::default() }, "m 1704067200 1 host=a").await;
    for series in ["m host=a", "m host=b"] {
        put_histogram(&fixture.store, series, Timestamp::from_seconds(1), Default::default()).await;
    }
    assert_eq!(fixture.lookup("m", 9).await, ["m host=a", "m host=b"]);
}

#[tokio::test]
async fn the_meta_table_adds_series_that_the_store_does_not_find() {
    let fixture = Fixture::new(Options { find_series_in_meta: true, ..Options::default() }, FLEET).await;
    for series in ["cpu dc=east host=a", "cpu dc=east host=quiet", "cpu dc=west host=quiet", "mem dc=east host=quiet"] {
        fixture.record(series, SeriesRecord::default()).await;
    }
    assert_eq!(fixture.lookup("cpu{dc=east}", 9).await, ["cpu dc=east host=a", "cpu dc=east host=quiet"]);
    assert_eq!(fixture.catalog.last(&"cpu{dc=east}".parse().unwrap()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn last_values_are_found_at_any_age_unless_the_hours_are_limited() {
    let fixture = Fixture::new(Options::default(), FLEET).await;
    let old = fixture.key("cpu dc=east host=a").await;
    let newest = [(old.clone(), point(1_704_067_260, "2"))];
    assert_eq!(fixture.catalog.last(&"cpu{dc=east}".parse().unwrap()).await.unwrap(), newest);
    assert_eq!(fixture.catalog.last_of(&[old.clone(), old.clone()], None).await.unwrap(), newest);
    assert_eq!(fixture.catalog.last_of(std::slice::from_ref(&old), Some(u32::MAX)).await.unwrap(), newest);

    let lately = point(jiff::Timestamp::now().as_second() - 3600, "7");
    let recent = put(&fixture.store, Kind::Number, "mem host=b", &[lately]).await;
    assert_eq!(fixture.catalog.last_of(&[old, recent.clone()], Some(3)).await.unwrap(), [(recent, lately)]);
}

#[tokio::test]
async fn a_series_with_a_deleted_name_cannot_be_named() {
    let fixture = Fixture::new(Options::default(), FLEET).await;
    let series = fixture.catalog.lookup(&"cpu{dc=*}".parse().unwrap(), 9).await.unwrap();
    fixture.store.delete_name(UidKind::TagValue, "b").await.unwrap();
    let names = fixture.catalog.names(&series).await.unwrap();
    let mut tags = Vec::new();
    assert_eq!((names.of(series.get(0), &mut tags), &tags[..]), (Some("cpu"), &[("dc", "east"), ("host", "a")][..]));
    assert_eq!(names.of(series.get(1), &mut tags), None);
}

#[test]
fn no_text_makes_a_parser_panic() {
    let pieces = ["{", "}", ",", "=", "*", "\"", ":", "-", " ", " OR ", " NOT ", " AND ", "a", "é", "\\", "(", "\0"];
    let mut random = fastrand::Rng::with_seed(1);
    let (mut patterns, mut searches) = (0, 0);
    for _ in 0..2000 {
        let text: String = (0..random.usize(0..8)).map(|_| random.choice(pieces).unwrap()).collect();
        patterns += usize::from(text.parse::<SeriesPattern>().is_ok());
        searches += usize::from(text.parse::<SearchQuery>().is_ok());
    }
    assert!((100..1900).contains(&patterns) && (100..1900).contains(&searches), "{patterns} {searches}");
}
