//! Selectors mean the same to scans, series lists, last points and deletes.

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use tidemark_model::{
    Error, Kind, NameTest, Point, Selector, SeriesKey, SeriesRef, TagFilter, UidKind, ValueFilter, Window,
};

use super::{Case, T, seconds};
use crate::point;

const FLEET: [&str; 6] = [
    "~m host=web1 dc=east",
    "~m host=web2 dc=east",
    "~m host=web2 dc=west",
    "~m host=db1 dc=west rack=web1",
    "~m host=web1",
    "~m rack=r9",
];

impl Case<'_> {
    /// Writes the same points to each series of the fleet, and to a twin under another metric.
    async fn put_fleet(&self, points: &[Point]) -> Vec<SeriesKey> {
        let mut keys = Vec::new();
        for series in FLEET {
            keys.push(self.put(series, points).await);
        }
        self.put("~other host=web1 dc=east", points).await;
        keys
    }

    /// A selector of `~m` from conditions such as `host=*`, `host=a|b`, `host=!a|b` and `host=^prefix`.
    pub(super) async fn selector(&self, conditions: &str) -> Selector {
        let mut selector = Selector::metric(self.assign(UidKind::Metric, "~m").await, Kind::Number);
        for (key, values) in conditions.split_whitespace().map(|condition| condition.split_once('=').unwrap()) {
            let uids = async |names: &str| {
                let mut uids = BTreeSet::new();
                for name in names.split('|').filter(|name| !name.is_empty()) {
                    uids.insert(self.assign(UidKind::TagValue, name).await);
                }
                uids.into_iter().collect()
            };
            let values = match values.split_at(values.len().min(1)) {
                ("*", _) => ValueFilter::Any,
                ("!", names) => ValueFilter::NoneOf(uids(names).await),
                ("^", prefix) => {
                    let prefix = prefix.to_owned();
                    ValueFilter::Named(NameTest::new(values, move |name| Ok(name.starts_with(&prefix))))
                }
                _ => ValueFilter::OneOf(uids(values).await),
            };
            selector.filters.push(TagFilter { key: self.assign(UidKind::TagKey, key).await, values });
        }
        selector
    }

    async fn series(&self, selector: &Selector, window: Option<Window>) -> Vec<SeriesKey> {
        let mut keys: Vec<_> =
            self.store().series(selector, window).await.unwrap().iter().map(SeriesRef::to_key).collect();
        keys.sort();
        keys
    }

    pub(super) async fn last(&self, selector: &Selector, window: Option<Window>) -> Vec<(SeriesKey, Point)> {
        let mut found = self.store().last(selector, window).await.unwrap();
        found.sort_by(|a, b| a.0.cmp(&b.0));
        found
    }
}

fn pick(keys: &[SeriesKey], positions: &[usize]) -> Vec<SeriesKey> {
    positions.iter().map(|&position| keys[position].clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Filters are ANDed, each needs its key, and `explicit_tags` and `only` narrow them further.
pub async fn takes_every_form_of_selector(case: &Case<'_>) {
    let keys = case.put_fleet(&[point(T, "1"), point(T + 4000, "2")]).await;
    let absent = case.key("~m host=~nowhere").await;
    let mut selectors: Vec<(Selector, &[usize])> = Vec::new();
    for (conditions, explicit_tags, expected) in [
        ("", false, &[0, 1, 2, 3, 4, 5][..]),
        ("host=*", false, &[0, 1, 2, 3, 4]),
        ("host=web1", false, &[0, 4]),
        ("host=web1|db1|~nowhere", false, &[0, 3, 4]),
        ("host=", false, &[]),
        ("host=!web2", false, &[0, 3, 4]),
        ("dc=!", false, &[0, 1, 2, 3]),
        ("host=^web", false, &[0, 1, 2, 4]),
        ("host=^web dc=^w", false, &[2]),
        ("rack=web1", false, &[3]),
        ("host=web1|web2 host=web2|db1", false, &[1, 2]),
        ("host=^web host=!web2 host=*", false, &[0, 4]),
        ("~unused=*", false, &[]),
        ("", true, &[]),
        ("host=*", true, &[4]),
        ("host=* host=^web", true, &[4]),
        ("host=web1|web2 dc=east|west", true, &[0, 1, 2]),
        ("dc=west host=*", true, &[2]),
    ] {
        selectors.push((Selector { explicit_tags, ..case.selector(conditions).await }, expected));
    }
    let mut only = pick(&keys, &[0, 2, 4]);
    only.push(absent);
    only.sort();
    for (conditions, only, expected) in [
        ("", only.clone(), &[0, 2, 4][..]),
        ("dc=^e", only, &[0]),
        ("", pick(&keys, &[4]), &[4]),
        ("", Vec::new(), &[]),
    ] {
        selectors.push((Selector { only: Some(only), ..case.selector(conditions).await }, expected));
    }
    case.always(async || {
        let window = seconds(0, 7200);
        for (selector, expected) in &selectors {
            let expected = pick(&keys, expected);
            assert_eq!(case.points(selector, window).await.into_keys().collect::<Vec<_>>(), expected, "{selector:?}");
            assert_eq!(case.series(selector, Some(window)).await, expected, "{selector:?}");
            let newest: Vec<_> = expected.into_iter().map(|key| (key, point(T + 4000, "2"))).collect();
            assert_eq!(case.last(selector, Some(window)).await, newest, "{selector:?}");
        }
    })
    .await;
}

/// A store that remembers what passed a test of names must notice whatever changes that.
pub async fn by_name_follows_new_series_and_new_names(case: &Case<'_>) {
    let put = async |host: &str| case.put(&format!("~m host=~{host}"), &[point(T, "1")]).await;
    let mut keys = Vec::new();
    for host in ["web1", "web2", "db1", "db2", "db3", "db4"] {
        keys.push(put(host).await);
    }
    let selector = case.selector(&case.name("host=^~web")).await;
    let found = async || case.series(&selector, Some(seconds(0, 1))).await;
    case.always(async || assert_eq!(found().await, pick(&keys, &[0, 1]))).await;
    keys.push(put("web3").await);
    case.always(async || assert_eq!(found().await, pick(&keys, &[0, 1, 6]))).await;
    case.store().rename(UidKind::TagValue, &case.name("~db1"), &case.name("~web4")).await.unwrap();
    case.always(async || assert_eq!(found().await, pick(&keys, &[0, 1, 2, 6]))).await;
    case.store().delete_name(UidKind::TagValue, &case.name("~web1")).await.unwrap();
    case.always(async || assert_eq!(found().await, pick(&keys, &[1, 2, 6]))).await;
}

/// A test of names that gives up must not pass for one that found nothing, then or later.
pub async fn by_a_test_that_fails_is_an_error(case: &Case<'_>) {
    let keys = case.put_fleet(&[point(T, "1")]).await;
    let (sound, window) = (case.selector("host=^db").await, Some(seconds(0, 1)));
    let mut failing = sound.clone();
    failing.filters[0].values = ValueFilter::Named(NameTest::new("^db", |_| Err(Error::Cancelled("late".into()))));
    assert_eq!(case.store().series(&failing, window).await, Err(Error::Cancelled("late".into())));
    case.subject.settle().await;
    assert_eq!(case.store().series(&failing, window).await, Err(Error::Cancelled("late".into())));
    assert_eq!(case.series(&sound, window).await, pick(&keys, &[3]));
}

/// A delete takes the selected series' points in the window and nothing else, and does not hide later writes.
pub async fn deletes_exactly_what_it_names(case: &Case<'_>) {
    let times =
        [T, T * 1000 + 59_999, T + 60, T + 3600, T + 7200, T * 1000 + 7_200_499, T * 1000 + 7_200_500, T + 7300];
    let points = times.map(|time| point(time, "1"));
    let window = Window::new((T + 60) * 1000, T * 1000 + 7_200_500);
    let keys = case.put_fleet(&points[..5]).await;
    case.subject.settle().await;
    case.put_fleet(&points[5..]).await;
    let selector = case.selector("host=^web dc=east").await;
    case.store().delete(&selector, window).await.unwrap();
    case.store().delete(&case.selector("").await, seconds(0, 0)).await.unwrap();
    let rewritten = point(T + 3600, "2");
    case.put(FLEET[1], &[rewritten]).await;
    let latecomer = case.put("~m host=web3 dc=east", &points).await;
    let twin = case.key("~other host=web1 dc=east").await;
    case.always(async || {
        assert_eq!(case.points_of(&keys[0], Kind::Number).await, [points[0], points[1], points[6], points[7]]);
        assert_eq!(
            case.points_of(&keys[1], Kind::Number).await,
            [points[0], points[1], rewritten, points[6], points[7]]
        );
        for key in keys[2..].iter().chain([&latecomer, &twin]) {
            assert_eq!(case.points_of(key, Kind::Number).await, points);
        }
    })
    .await;
    let everything = case.selector("").await;
    case.store().delete(&everything, Window::ALL).await.unwrap();
    case.always(async || {
        assert_eq!(case.points(&everything, Window::ALL).await, [].into());
        assert_eq!(case.last(&everything, Some(Window::ALL)).await, []);
        assert_eq!(case.points_of(&twin, Kind::Number).await, points);
    })
    .await;
}

/// The last point is the newest by its own time, as corrected, and an older one once that is deleted.
pub async fn finds_the_last_point(case: &Case<'_>) {
    let points = [point(T, "1"), point(T + 86_400, "2.5"), point((T + 90_000) * 1000 + 5, "9007199254740993")];
    let key = case.put("~m host=a", &points[1..]).await;
    case.subject.settle().await;
    case.put("~m host=a", &points[..1]).await;
    let selector = case.selector("").await;
    let expect = async |window, point: Option<Point>| {
        assert_eq!(case.last(&selector, Some(window)).await, Vec::from_iter(point.map(|point| (key.clone(), point))));
    };
    case.always(async || {
        expect(Window::ALL, Some(points[2])).await;
        expect(seconds(0, 90_000), Some(points[1])).await;
        expect(seconds(0, 86_400), Some(points[0])).await;
        expect(seconds(1, 86_400), None).await;
    })
    .await;
    let corrected = Point { time: points[2].time, ..point(T, "-0.125") };
    case.put("~m host=a", &[corrected]).await;
    case.always(async || expect(Window::ALL, Some(corrected)).await).await;
    case.store().delete(&selector, seconds(90_000, 90_001)).await.unwrap();
    case.always(async || expect(Window::ALL, Some(points[1])).await).await;
}

/// Series with points of about now are found with no window, as soon as they are committed.
pub async fn finds_recent_series_without_a_window(case: &Case<'_>) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64;
    let newest = point(now - 5, "2");
    let keys = case.put_fleet(&[newest, point(now - 65, "1")]).await;
    let selector = case.selector("dc=east").await;
    let expected = pick(&keys, &[0, 1]);
    case.always(async || {
        assert_eq!(case.series(&selector, None).await, expected);
        assert_eq!(
            case.last(&selector, None).await,
            expected.iter().map(|key| (key.clone(), newest)).collect::<Vec<_>>()
        );
    })
    .await;
}
