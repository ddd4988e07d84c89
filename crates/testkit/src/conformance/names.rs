//! Names and their UIDs.

use futures::future::join_all;
use tidemark_model::{Error, Kind, Store, Uid, UidKind};

use super::{Case, T};
use crate::point;

impl Case<'_> {
    async fn uid_of(&self, kind: UidKind, name: &str) -> Option<Uid> {
        self.store().uids(kind, &[&self.name(name)]).await.unwrap().remove(0)
    }

    async fn name_of(&self, kind: UidKind, uid: Uid) -> Option<String> {
        self.store().names(kind, &[uid]).await.unwrap().remove(0).map(|name| name.replace(&self.prefix, "~"))
    }

    async fn list(&self, kind: UidKind, prefix: &str, after: Option<&str>, limit: usize) -> Vec<String> {
        let after = after.map(|name| self.name(name));
        let names = self.store().list_names(kind, &self.name(prefix), after.as_deref(), limit).await.unwrap();
        names.iter().map(|(name, _)| name.replace(&self.prefix, "~")).collect()
    }

    async fn assign_all(&self, kind: UidKind, names: &[impl AsRef<str>]) -> Vec<Uid> {
        let names: Vec<String> = names.iter().map(|name| self.name(name.as_ref())).collect();
        let uids = self.store().assign(kind, &names.iter().map(String::as_str).collect::<Vec<_>>()).await.unwrap();
        uids.into_iter().map(Result::unwrap).collect()
    }
}

/// A name keeps its UID, new names get rising ones, and the three kinds do not mix.
pub async fn are_assigned_once_and_in_order(case: &Case<'_>) {
    for kind in UidKind::ALL {
        assert_eq!(case.uid_of(kind, "~z").await, None, "{kind} sees another kind's name");
        let uids = case.assign_all(kind, &["~z", "~a", "~z", "~Z", "~café"]).await;
        assert!(Uid(0) < uids[0] && uids[0] < uids[1] && uids[1] < uids[3] && uids[3] < uids[4], "{uids:?}");
        assert_eq!(uids[0], uids[2]);
        case.always(async || {
            assert_eq!(case.assign_all(kind, &["~a", "~z"]).await, [uids[1], uids[0]]);
            let found = case.store().uids(kind, &[&case.name("~café"), &case.name("~none"), &case.name("~z")]).await;
            assert_eq!(found.unwrap(), [Some(uids[4]), None, Some(uids[0])]);
            let unused = case.store().uid_widths().max_uid(kind);
            let names = case.store().names(kind, &[uids[4], unused, Uid(0), uids[4]]).await.unwrap();
            assert_eq!(names, [Some(case.name("~café").into()), None, None, Some(case.name("~café").into())]);
            assert!(case.store().highest_uid(kind).await.unwrap() >= uids[4]);
        })
        .await;
        assert_eq!(case.store().assign(kind, &[]).await.unwrap(), []);
    }
}

/// Callers that race for the same new names all learn the same UIDs.
pub async fn assigned_at_the_same_time_agree(case: &Case<'_>) {
    let names: Vec<String> = (0..40).map(|number| format!("~{number}")).collect();
    let answers = join_all((0..4).map(|_| case.assign_all(UidKind::TagValue, &names))).await;
    assert!(answers.iter().all(|uids| *uids == answers[0]), "{answers:?}");
    case.always(async || {
        for (name, &uid) in names.iter().zip(&answers[0]) {
            assert_eq!(case.name_of(UidKind::TagValue, uid).await.as_ref(), Some(name));
        }
    })
    .await;
}

/// Listing is by prefix, case-sensitive, in byte order, and can go on from any name.
pub async fn are_listed_by_prefix_in_pages(case: &Case<'_>) {
    let kind = UidKind::Metric;
    let uids = case.assign_all(kind, &["~b.2", "~b", "~c", "~B.1", "~b.10", "~bÿ", "~a", "~bÿa"]).await;
    case.assign(UidKind::TagKey, "~b.other").await;
    case.always(async || {
        assert_eq!(case.list(kind, "~b", None, usize::MAX).await, ["~b", "~b.10", "~b.2", "~bÿ", "~bÿa"]);
        assert_eq!(case.list(kind, "~bÿ", None, 9).await, ["~bÿ", "~bÿa"]);
        assert_eq!(case.list(kind, "~", None, 3).await, ["~B.1", "~a", "~b"]);
        assert_eq!(case.list(kind, "~", Some("~b"), 2).await, ["~b.10", "~b.2"]);
        assert_eq!(case.list(kind, "~b", Some("~a"), 1).await, ["~b"]);
        assert_eq!(case.list(kind, "", Some("~b.11"), 1).await, ["~b.2"]);
        for (prefix, after, limit) in [("~b", Some("~c"), 9), ("~d", None, 9), ("~", None, 0), ("~温", None, 9)] {
            assert_eq!(case.list(kind, prefix, after, limit).await, [""; 0], "{prefix} after {after:?}");
        }
        assert_eq!(case.store().list_names(kind, &case.name("~c"), None, 9).await.unwrap()[0].1, uids[2]);
    })
    .await;
}

/// A rename moves the UID, and so the points, to the new name, and frees the old name.
pub async fn can_be_renamed(case: &Case<'_>) {
    let kind = UidKind::Metric;
    let key = case.put("~old host=a", &[point(T, "1")]).await;
    case.assign(kind, "~taken").await;
    let rename = async |old, new| case.store().rename(kind, &case.name(old), &case.name(new)).await;
    assert!(matches!(rename("~none", "~new").await, Err(Error::NoSuchName { .. })));
    assert!(matches!(rename("~old", "~taken").await, Err(Error::Invalid(_))));
    rename("~old", "~new").await.unwrap();
    case.always(async || {
        assert_eq!((case.uid_of(kind, "~old").await, case.uid_of(kind, "~new").await), (None, Some(key.metric)));
        assert_eq!(case.name_of(kind, key.metric).await.unwrap(), "~new");
        assert_eq!(case.list(kind, "~", None, 9).await, ["~new", "~taken"]);
        assert_eq!(case.points_of(&key, Kind::Number).await, [point(T, "1")]);
    })
    .await;
    assert!(case.assign(kind, "~old").await > key.metric);
}

/// A deleted name is gone, its points stay, and its UID is not used again.
pub async fn can_be_deleted(case: &Case<'_>) {
    let kind = UidKind::TagValue;
    let key = case.put("~m host=~gone", &[point(T, "1")]).await;
    let uid = key.tags[0].value;
    case.store().delete_name(kind, &case.name("~gone")).await.unwrap();
    case.always(async || {
        assert_eq!((case.uid_of(kind, "~gone").await, case.name_of(kind, uid).await), (None, None));
        assert_eq!(case.list(kind, "~", None, 9).await, [""; 0]);
        assert_eq!(case.points_of(&key, Kind::Number).await, [point(T, "1")]);
        assert!(matches!(case.store().delete_name(kind, &case.name("~gone")).await, Err(Error::NoSuchName { .. })));
    })
    .await;
    assert!(case.assign(kind, "~gone").await > uid);
}

/// Adopted names replace what either half stood for, and push later UIDs above the given one.
pub async fn can_be_adopted(case: &Case<'_>) {
    let kind = UidKind::TagKey;
    let old = case.assign_all(kind, &["~replaced", "~moved"]).await;
    // Far beyond what other cases assign meanwhile.
    let far = Uid(old[1].0 + 1000);
    let adopted = [(case.name("~usurper").into(), old[0]), (case.name("~moved").into(), far)];
    case.store().adopt(kind, &adopted, Uid(far.0 + 10)).await.unwrap();
    case.store().adopt(kind, &[], Uid(1)).await.unwrap();
    case.always(async || {
        assert_eq!(case.list(kind, "~", None, 9).await, ["~moved", "~usurper"]);
        assert_eq!((case.uid_of(kind, "~usurper").await, case.uid_of(kind, "~moved").await), (Some(old[0]), Some(far)));
        assert_eq!(case.name_of(kind, old[0]).await.unwrap(), "~usurper");
        assert_eq!(case.name_of(kind, far).await.unwrap(), "~moved");
        assert_eq!((case.uid_of(kind, "~replaced").await, case.name_of(kind, old[1]).await), (None, None));
    })
    .await;
    assert!(case.assign(kind, "~next").await > Uid(far.0 + 10));
}

/// When the tag values' UIDs run out, a new name fails alone, unless the store widens them. This spoils the store for
/// other cases, so it is not in the list: give it one of its own, with UIDs one byte wide.
pub async fn run_out_one_at_a_time(store: &dyn Store) {
    let kind = UidKind::TagValue;
    let last = store.uid_widths().max_uid(kind);
    let early = store.assign(kind, &["early"]).await.unwrap().remove(0);
    store.adopt(kind, &[], Uid(last.0 - 1)).await.unwrap();
    let answers = store.assign(kind, &["last", "beyond", "early"]).await.unwrap();
    assert_eq!((&answers[0], &answers[2]), (&Ok(last), &early));
    match &answers[1] {
        Ok(uid) => assert!(last < *uid && *uid <= store.uid_widths().max_uid(kind), "{uid:?} does not fit"),
        Err(error) => {
            assert!(matches!(error, Error::Limit(_) | Error::Invalid(_)), "a retry cannot help with {error:?}");
            assert_eq!(store.uids(kind, &["beyond"]).await.unwrap(), [None]);
        }
    }
    assert!(store.assign(UidKind::Metric, &["other.kind"]).await.unwrap()[0].is_ok());
}
