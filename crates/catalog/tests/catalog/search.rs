use tidemark_catalog::{Custom, Options, Page, SearchQuery, SeriesRecord, UidRecord};
use tidemark_model::{Annotation, Store, Timestamp, Uid, UidKind};

use crate::Fixture;

const ALL: Page = Page { start: 0, limit: usize::MAX };

async fn fixture() -> Fixture {
    let fixture = Fixture::new(Options::default(), "sys.cpu 1 1 host=web1\nsys.mem 1 1 host=db1").await;
    let custom = Some(Custom([("owner".to_owned(), "Ops: night shift".to_owned())].into()));
    let record = UidRecord { description: "Busy time (%)".to_owned(), custom, ..UidRecord::default() };
    fixture.catalog.edit_uid_meta(UidKind::Metric, Uid(1), |_| Ok(record.clone())).await.unwrap();
    fixture
}

#[tokio::test]
async fn the_search_language_picks_names() {
    let fixture = fixture().await;
    for (query, expected) in [
        ("*", "sys.cpu sys.mem host db1 web1"),
        ("SYS", "sys.cpu sys.mem"),
        ("name:s*m", "sys.mem"),
        ("name:busy", ""),
        ("(%)", "sys.cpu"),
        ("description:*", "sys.cpu"),
        ("custom.owner:ops", "sys.cpu"),
        (r#""ops: night""#, "sys.cpu"),
        (r#"owner:"shift night""#, ""),
        ("type:metric AND NOT cpu", "sys.mem"),
        ("-type:metric -name:host", "db1 web1"),
        ("sys cpu OR web", "sys.cpu web1"),
    ] {
        let found = fixture.catalog.search_uid_meta(&query.parse().unwrap(), ALL).await.unwrap();
        assert_eq!(found.results.iter().map(|meta| &*meta.name).collect::<Vec<_>>().join(" "), expected, "{query}");
    }
    for query in ["", "a OR", "NOT", "\"open", &"a ".repeat(65)] {
        assert!(query.parse::<SearchQuery>().is_err(), "{query}");
    }
}

#[tokio::test]
async fn a_page_counts_every_match() {
    let lines: String = (0..4500).map(|host| format!("m 1 1 host=h{host:04}\n")).collect();
    let fixture = Fixture::new(Options::default(), &lines).await;
    let found =
        fixture.catalog.search_uid_meta(&"type:tagv".parse().unwrap(), Page { start: 1999, limit: 2 }).await.unwrap();
    assert_eq!((found.total, &*found.results[0].name, &*found.results[1].name), (4500, "h1999", "h2000"));
}

#[tokio::test]
async fn series_are_found_by_their_own_fields_and_their_names() {
    let fixture = fixture().await;
    fixture.record("sys.cpu host=web1", SeriesRecord::default()).await;
    fixture.record("sys.mem host=db1", SeriesRecord { units: "bytes".to_owned(), ..SeriesRecord::default() }).await;
    for (query, expected) in [
        ("units:bytes", "sys.mem"),
        ("metric.description:busy", "sys.cpu"),
        ("host:web", "sys.cpu"),
        ("tags:db1", "sys.mem"),
    ] {
        let found = fixture.catalog.search_series_meta(&query.parse().unwrap(), ALL).await.unwrap();
        assert_eq!((found.total, &*found.results[0].metric.name), (1, expected), "{query}");
    }
}

#[tokio::test]
async fn annotations_are_found_by_their_text() {
    let fixture = fixture().await;
    let note = |series, text: &str| Annotation {
        description: text.to_owned(),
        ..Annotation::blank(series, Timestamp::from_seconds(9))
    };
    let notes = [note(None, "Deploy 7"), note(Some(fixture.key("sys.cpu host=web1").await), "reboot after deploy")];
    fixture.store.put_annotations(&notes).await.unwrap();
    for (query, expected) in [("deploy", &notes[..]), ("tsuid:000001", &notes[1..]), ("notes:deploy", &[])] {
        assert_eq!(fixture.catalog.search_annotations(&query.parse().unwrap(), ALL).await.unwrap().results, expected);
    }
}
