//! Seeded writes, deletes and reads, made on the store and on the model alike.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use tidemark_model::{Point, SeriesKey, Store, Window};

use super::{Case, T};
use crate::{MemoryStore, describe, put_lines};

/// Four days, so that the data crosses whatever boundaries a store has.
const SPAN_SECS: i64 = 4 * 86_400;

/// Every answer agrees with [`MemoryStore`]'s. `TIDEMARK_CONFORMANCE_SEEDS` sets how many histories are tried.
pub async fn changes_agree_with_the_model(case: &Case<'_>) {
    let seeds = std::env::var("TIDEMARK_CONFORMANCE_SEEDS").map_or(2, |number| number.parse().unwrap());
    for seed in 0..seeds {
        let model: Arc<dyn Store> = Arc::new(MemoryStore::new());
        let prefix = format!("{}{seed}.", case.prefix);
        let both = [case.subject, &model].map(|subject| Case { subject, prefix: prefix.clone() });
        let mut random = Rng::with_seed(seed);
        for step in 0..60 {
            take_step(&both, &mut random, &format!("seed {seed}, step {step}")).await;
        }
    }
}

async fn take_step(both: &[Case<'_>; 2], random: &mut Rng, place: &str) {
    let conditions = ["", "host=h1", "host=h0|h3 dc=*", "host=!h2", "dc=^d1", "host=^h dc=d0"];
    let conditions = random.choice(conditions).unwrap();
    let start_ms = time(random) * 1000 + random.i64(0..2);
    let window = Window::new(start_ms, start_ms + (1000 << random.u32(0..20)));
    match random.u32(0..10) {
        0..5 => {
            let lines = lines(random);
            for case in both {
                put_lines(&*case.store(), &case.name(&lines)).await;
            }
        }
        5 => {
            for case in both {
                case.store().delete(&case.selector(conditions).await, window).await.unwrap();
            }
        }
        6 => both[0].subject.settle().await,
        _ => {
            let interval_ms = random.choice([60_000, 3_600_000, 86_400_000]).unwrap();
            both[0].check_summaries(&both[0].selector(conditions).await, window, interval_ms).await;
        }
    }
    for (conditions, window) in [(conditions, window), ("", Window::ALL)] {
        let [store, model] = [answers(&both[0], conditions, window).await, answers(&both[1], conditions, window).await];
        assert_eq!(store, model, "{place}: '{conditions}' in {window:?}");
    }
}

/// A time on a coarse grid, so that writes often meet.
fn time(random: &mut Rng) -> i64 {
    T + random.i64(0..SPAN_SECS / 1800) * 1800
}

fn lines(random: &mut Rng) -> String {
    let mut lines = String::new();
    for _ in 0..random.u32(1..6) {
        let tags = format!("host=h{} {}", random.u32(0..4), random.choice(["", "dc=d0", "dc=d1"]).unwrap());
        let (start, step) = (time(random), random.choice([-900, 1, 10, 600]).unwrap());
        let (in_millis, fraction) = (random.u32(0..5) == 0, random.choice(["", "", ".5"]).unwrap());
        for time in (0..random.i64(1..30)).map(|position| start + position * step) {
            let time = if in_millis { time * 1000 + random.i64(0..2) } else { time };
            lines += &format!("~m {time} {}{fraction} {tags}\n", random.i32(-300..300));
        }
    }
    lines
}

/// The points and then the last points, by the series' names, since the two stores' UIDs differ.
async fn answers(case: &Case<'_>, conditions: &str, window: Window) -> [BTreeMap<String, Vec<Point>>; 2] {
    let by_name = async |series: Vec<(SeriesKey, Vec<Point>)>| {
        let mut named = BTreeMap::new();
        for (key, points) in series {
            named.insert(describe(&*case.store(), key.as_ref()).await, points);
        }
        named
    };
    let selector = case.selector(conditions).await;
    let points = case.points(&selector, window).await;
    let listed = case.store().series(&selector, Some(window)).await.unwrap();
    assert!(points.keys().all(|key| listed.iter().any(|listed| listed == key.as_ref())), "a series is not listed");
    let last = case.last(&selector, Some(window)).await.into_iter().map(|(key, point)| (key, vec![point]));
    [by_name(points.into_iter().collect()).await, by_name(last.collect()).await]
}
