//! UIDs between daemons, and at the limits of the table.

use futures::future::join_all;
use tidemark_hbase::Options;
use tidemark_model::{Error, Kind, Store, UidKind, UidWidths};
use tidemark_schema::Layout;
use tidemark_testkit::{point, put};

use crate::support::{T, create, new_options, open, points_of, unsalted};

#[tokio::test]
async fn daemons_that_race_for_new_names_agree() {
    let options = unsalted().await;
    let stores = join_all((0..4).map(|_| open(&options))).await;
    for round in 0..5 {
        let names: Vec<String> = (0..50).map(|number| format!("names.race.{round}.{number}")).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let answers = join_all(stores.iter().map(|store| store.assign(UidKind::TagValue, &names))).await;
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");
        let uids: Vec<_> = answers[0].iter().flatten().flatten().copied().collect();
        let found = stores[0].names(UidKind::TagValue, &uids).await.unwrap();
        assert_eq!(found.iter().flatten().map(|name| &**name).collect::<Vec<_>>(), names);
    }
}

#[tokio::test]
async fn a_name_outside_latin_1_is_refused_alone() {
    let store = open(&unsalted().await).await;
    let answers = store.assign(UidKind::TagValue, &["names.温度", "names.café"]).await.unwrap();
    assert!(matches!(&answers[0], Err(Error::Invalid(text)) if text.contains("Latin-1")), "{answers:?}");
    assert!(answers[1].is_ok());
}

#[tokio::test]
async fn a_full_uid_space_refuses_new_names_and_serves_the_old() {
    let widths = UidWidths { metric: 1, tag_key: 1, tag_value: 1 };
    let options = Options { random_metric_uids: true, ..create(new_options(Layout { widths, salt: None })).await };
    let store = open(&options).await;
    tidemark_testkit::conformance::names::run_out_one_at_a_time(&store).await;

    let refusal = store.assign(UidKind::TagValue, &["late"]).await.unwrap().remove(0).unwrap_err();
    assert!(refusal.to_string().contains("all 255 that tsd.storage.uid.width.tagv=1 allows"), "{refusal}");
    let series = put(&store, Kind::Number, "other.kind host=last", &[point(T, "1")]).await;
    assert_eq!(points_of(&open(&options).await, &series).await, [point(T, "1")]);

    // Random UIDs of one byte often collide, and are then drawn again.
    let names: Vec<String> = (0..30).map(|number| format!("random.{number}")).collect();
    let uids = store.assign(UidKind::Metric, &names.iter().map(String::as_str).collect::<Vec<_>>()).await.unwrap();
    assert_eq!(uids.iter().flatten().collect::<std::collections::BTreeSet<_>>().len(), names.len());
    assert_eq!(store.highest_uid(UidKind::Metric).await.unwrap().0, 0);
}
