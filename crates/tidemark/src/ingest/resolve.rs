//! Turns the names of a batch's new series into tokens, with a few calls to the store however many there are.

use std::hash::BuildHasher;

use hashbrown::HashMap;
use tidemark_model::{Error, Kind, Result, SeriesKeys, SeriesRef, SeriesToken, Tag, Uid, UidKind};

use super::active::Admission;
use super::names::{NamedSeries, Names};
use super::refusal::{Cause, Reason};
use crate::Database;

/// The UIDs found so far for each series, or why it is refused. The tags of all lie in one list.
struct Progress {
    metrics: Vec<Result<Uid, Reason>>,
    tags: Vec<Tag>,
}

/// A token or a refusal for each series. The tokens also go into the cache.
pub(super) async fn resolve(db: &Database, list: &NamedSeries) -> Result<Vec<Result<SeriesToken, Reason>>> {
    let intake = db.intake();
    let epoch = intake.cache.read().epoch;
    let identities: Vec<u32> = list.iter().map(|names| identity(&intake.identities, names)).collect();
    let limit = db.settings().max_active_series;
    let admissions: Vec<_> = {
        let mut active = intake.active.lock();
        identities.iter().map(|&identity| active.admit(identity, limit)).collect()
    };
    let no_room = || Reason {
        cause: Cause::Limit,
        message: format!("a new series, with {limit} active already (tsd.limits.active_series)"),
    };
    let mut progress = Progress {
        metrics: admissions
            .iter()
            .map(|&admission| if admission == Admission::NoRoom { Err(no_room()) } else { Ok(Uid(0)) })
            .collect(),
        tags: vec![Tag { key: Uid(0), value: Uid(0) }; list.iter().map(|names| names.tags().len()).sum()],
    };
    for kind in UidKind::ALL {
        find_uids(db, kind, list, &mut progress).await?;
    }
    let tokens = find_tokens(db, list, progress).await?;

    let withdrawn = (0..tokens.len()).filter(|&place| admissions[place] == Admission::Added && tokens[place].is_err());
    withdrawn.for_each(|place| intake.active.lock().withdraw(identities[place]));
    let mut cache = intake.cache.write();
    if cache.epoch == epoch {
        for (names, token) in list.iter().zip(&tokens) {
            let Ok(token) = token else { continue };
            cache.insert(names.fingerprint(), token, db.settings().series_cache_size.0);
        }
    }
    Ok(tokens)
}

/// The same for one series however its tags were ordered and spelled.
fn identity(hasher: &impl BuildHasher, names: Names<'_>) -> u32 {
    let metric = hasher.hash_one((names.metric(), names.kind()));
    (names.tags().fold(metric, |sum, tag| sum.wrapping_add(hasher.hash_one((metric, tag)))) >> 32) as u32
}

/// Fills in the UIDs of one kind, for each series that has not been refused.
async fn find_uids(db: &Database, kind: UidKind, list: &NamedSeries, progress: &mut Progress) -> Result<()> {
    let mut distinct = Vec::new();
    let mut places = HashMap::new();
    // For each use of a name: the series, the tag, and the name's place in `distinct`.
    let mut uses = Vec::new();
    let mut first_tag = 0;
    for (series, names) in list.iter().enumerate() {
        let mut note = |tag: usize, name| {
            let place = *places.entry(name).or_insert(distinct.len());
            distinct.extend((place == distinct.len()).then_some(name));
            uses.push((series, first_tag + tag, place));
        };
        match kind {
            _ if progress.metrics[series].is_err() => {}
            UidKind::Metric => note(0, names.metric()),
            UidKind::TagKey => names.tags().enumerate().for_each(|(tag, (key, _))| note(tag, key)),
            UidKind::TagValue => names.tags().enumerate().for_each(|(tag, (_, value))| note(tag, value)),
        }
        first_tag += names.tags().len();
    }
    let uids = uids_of(db, kind, &distinct).await?;
    for (series, tag, place) in uses {
        match (&uids[place], &mut progress.metrics[series], kind) {
            (_, Err(_), _) => {}
            (Err(error), metric, _) => *metric = Err(error.clone().into()),
            (Ok(uid), Ok(metric), UidKind::Metric) => *metric = *uid,
            (Ok(uid), _, UidKind::TagKey) => progress.tags[tag].key = *uid,
            (Ok(uid), _, UidKind::TagValue) => progress.tags[tag].value = *uid,
        }
    }
    Ok(())
}

async fn uids_of(db: &Database, kind: UidKind, names: &[&str]) -> Result<Vec<Result<Uid>>> {
    let settings = db.settings();
    let may_create = match kind {
        UidKind::Metric => settings.auto_create_metrics,
        UidKind::TagKey => settings.auto_create_tag_keys,
        UidKind::TagValue => settings.auto_create_tag_values,
    };
    if names.is_empty() {
        return Ok(Vec::new());
    }
    if !may_create {
        let found = db.store().uids(kind, names).await?.into_iter().zip(names);
        return Ok(found
            .map(|(uid, &name)| uid.ok_or_else(|| Error::NoSuchName { kind, name: name.into() }))
            .collect());
    }
    let assigned = db.catalog().assign(kind, names).await?;
    // A point is refused only for a fault of its own. If storage failed, the whole batch can be tried again.
    match assigned.iter().find(|uid| matches!(uid, Err(Error::Unavailable(_)))) {
        Some(Err(error)) => Err(error.clone()),
        _ => Ok(assigned),
    }
}

async fn find_tokens(
    db: &Database,
    list: &NamedSeries,
    mut progress: Progress,
) -> Result<Vec<Result<SeriesToken, Reason>>> {
    let mut by_kind = HashMap::<Kind, (SeriesKeys, Vec<usize>)>::new();
    let mut rest = progress.tags.as_mut_slice();
    for (place, (names, metric)) in list.iter().zip(&progress.metrics).enumerate() {
        let tags;
        (tags, rest) = rest.split_at_mut(names.tags().len());
        if let Ok(metric) = *metric {
            tags.sort_unstable();
            let (keys, places) = by_kind.entry(names.kind()).or_default();
            keys.push(SeriesRef { metric, tags });
            places.push(place);
        }
    }
    let mut tokens: Vec<_> = progress.metrics.into_iter().map(|metric| metric.map(|_| SeriesToken::new())).collect();
    for (kind, (keys, places)) in by_kind {
        for (place, token) in places.into_iter().zip(db.catalog().tokens(kind, &keys).await?) {
            tokens[place] = Ok(token);
        }
    }
    Ok(tokens)
}
