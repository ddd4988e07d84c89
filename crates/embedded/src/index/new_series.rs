//! The series that first appeared in one generation. They get their index entries when it is flushed, all at once.

use std::hash::BuildHasher;
use std::iter::successors;

use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};
use parking_lot::Mutex;
use tidemark_model::{SeriesKeys, SeriesRef, Tag, TagFilter, Uid, ValueFilter};

use crate::blocking::in_place;
use crate::ids::{Family, SeriesId};

#[derive(Default)]
pub struct NewSeries {
    families: HashMap<Family, NewInFamily>,
    count: usize,
    /// Of all their tags.
    pub highest_value: Uid,
}

#[derive(Default)]
pub struct NewInFamily {
    /// Ascending.
    pub ordinals: Vec<u32>,
    /// The tags of each. Their metric is not filled in.
    keys: SeriesKeys,
    /// Positions, each with part of a hash of its tags, so that growing the table reads no tags.
    positions: HashTable<(u32, u32)>,
    hasher: RandomState,
    /// Brought up to date by the queries that need them, so that writers do not pay.
    chains: Mutex<Chains>,
}

/// The series that have each tag.
#[derive(Default)]
struct Chains {
    /// How many series have the tag, and the last link of their chain.
    ends: HashMap<Tag, (u32, u32)>,
    /// A series' position, and the link before it.
    links: Vec<(u32, u32)>,
    /// How many series are in chains.
    series: usize,
}

impl Chains {
    fn catch_up(&mut self, keys: &SeriesKeys) {
        for position in std::mem::replace(&mut self.series, keys.len())..keys.len() {
            for &tag in keys.get(position).tags {
                let (count, last) = self.ends.entry(tag).or_default();
                self.links.push((position as u32, *last));
                (*count, *last) = (*count + 1, self.links.len() as u32 - 1);
            }
        }
    }

    /// The ascending positions that the narrowest of some lists of a key's values allows.
    fn narrowest<'a>(&self, lists: impl Iterator<Item = (Uid, &'a [Uid])>) -> Vec<usize> {
        let ends = |(key, values): (Uid, &[Uid])| -> Vec<(u32, u32)> {
            values.iter().filter_map(|&value| self.ends.get(&Tag { key, value }).copied()).collect()
        };
        let narrowest = lists.map(ends).min_by_key(|ends| ends.iter().map(|&(count, _)| count).sum::<u32>());
        let follow = |(count, last): (u32, u32)| {
            let links = successors(Some(self.links[last as usize]), |link| Some(self.links[link.1 as usize]));
            links.take(count as usize).map(|(position, _)| position as usize)
        };
        let mut positions: Vec<usize> = narrowest.into_iter().flatten().flat_map(follow).collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}

pub fn highest_value(tags: &[Tag]) -> Uid {
    tags.iter().map(|tag| tag.value).max().unwrap_or_default()
}

/// A table reads both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl NewInFamily {
    fn add(&mut self, ordinal: u32, tags: &[Tag]) {
        let Self { ordinals, keys, positions, hasher, .. } = self;
        let (position, hash) = (ordinals.len() as u32, hasher.hash_one(tags) as u32);
        positions.insert_unique(spread(hash), (position, hash), |&(_, hash)| spread(hash));
        ordinals.push(ordinal);
        keys.push(SeriesRef { metric: Uid::default(), tags });
    }

    pub fn find(&self, tags: &[Tag]) -> Option<u32> {
        let hash = self.hasher.hash_one(tags) as u32;
        let matches = |&(position, other): &(u32, u32)| other == hash && self.keys.get(position as usize).tags == tags;
        self.positions.find(spread(hash), matches).map(|&(position, _)| self.ordinals[position as usize])
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &[Tag])> {
        self.ordinals.iter().zip(self.keys.iter()).map(|(&ordinal, key)| (ordinal, key.tags))
    }

    /// Passes on, in order, the series that the narrowest list of values among the filters allows.
    pub fn each_likely(&self, filters: &[TagFilter], mut take: impl FnMut(u32, &[Tag])) {
        let lists = filters.iter().filter_map(|filter| match &filter.values {
            ValueFilter::OneOf(values) if values.len() < self.ordinals.len() => Some((filter.key, &values[..])),
            _ => None,
        });
        if lists.clone().next().is_none() {
            return in_place(self.ordinals.len(), || self.iter().for_each(|(ordinal, tags)| take(ordinal, tags)));
        }
        let mut chains = self.chains.lock();
        in_place(self.keys.len() - chains.series, || chains.catch_up(&self.keys));
        let positions = chains.narrowest(lists);
        drop(chains);
        positions.into_iter().for_each(|position| take(self.ordinals[position], self.keys.get(position).tags));
    }
}

impl NewSeries {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn add(&mut self, series: SeriesId, tags: &[Tag]) {
        self.families.entry(series.family).or_default().add(series.ordinal, tags);
        self.count += 1;
        self.highest_value = self.highest_value.max(highest_value(tags));
    }

    pub fn in_family(&self, family: Family) -> Option<&NewInFamily> {
        self.families.get(&family)
    }

    /// In order of family.
    pub fn families(&self) -> Vec<(Family, &NewInFamily)> {
        let mut families: Vec<_> = self.families.iter().map(|(&family, new)| (family, new)).collect();
        families.sort_unstable_by_key(|&(family, _)| family);
        families
    }
}
