//! Gives families and series their numbers.

use std::sync::Arc;

use hashbrown::HashMap;
use tidemark_model::{Error, Kind, Result, SeriesRef, SeriesToken, Tag, Uid};

use super::new_series::highest_value;
use super::{Key, Space, decode_kind};
use crate::engine::Engine;
use crate::generation::Generation;
use crate::ids::{Family, SeriesId};
use crate::log::record::{Edits, encode_series};
use crate::version::Version;
use crate::wire::Reader;

impl Version {
    pub fn ordinal(&self, family: Family, tags: &[Tag]) -> Result<Option<u32>> {
        let among_new = |generation: &Arc<Generation>| generation.series.read().in_family(family)?.find(tags);
        if let Some(ordinal) = self.generations.iter().find_map(among_new) {
            return Ok(Some(ordinal));
        }
        let value = highest_value(tags);
        let files = self.stored.index.iter().filter(|index| index.highest_value >= value);
        self.get_among(files, &Key::of_family(Space::Series, family).tags(tags), |value| Reader(value).narrow())
    }

    /// How many of a family's ordinals have had their index entries made.
    pub fn indexed_count(&self, family: Family) -> Result<u32> {
        Ok(self.get(&Key::of_family(Space::OrdinalCount, family), |value| Reader(value).narrow())?.unwrap_or(0))
    }

    /// The first of a family's ordinals that has no index entries yet.
    pub fn first_new_ordinal(&self, family: Family) -> Option<u32> {
        let first =
            |generation: &Arc<Generation>| generation.series.read().in_family(family)?.ordinals.first().copied();
        self.generations.iter().find_map(first)
    }

    pub fn ordinal_count(&self, family: Family) -> Result<u32> {
        let newest = |generation: &Arc<Generation>| {
            generation.series.read().in_family(family)?.ordinals.last().map(|last| last + 1)
        };
        self.generations.iter().rev().find_map(newest).map_or_else(|| self.indexed_count(family), Ok)
    }

    /// Every family, with its metric and kind.
    pub fn families(&self) -> Result<Vec<(Family, Uid, Kind)>> {
        let (mut cursor, mut families) = (self.cursor(Key::new(Space::Family)), Vec::new());
        while let Some((key, family)) = cursor.next_entry()? {
            let mut key = Reader(key);
            families.push((Family(Reader(family).narrow()?), Uid(key.ordered()?), decode_kind(&mut key)?));
        }
        Ok(families)
    }
}

impl Engine {
    pub fn family(&self, metric: Uid, kind: Kind) -> Result<Option<Family>> {
        Ok(self.cached_number(&Key::family(metric, kind))?.map(|family| Family(family as u32)))
    }

    fn family_or_new(&self, metric: Uid, kind: Kind, naming: &()) -> Result<Family> {
        let key = Key::family(metric, kind);
        if let Some(family) = self.load_number(&key, naming)? {
            return Ok(Family(family as u32));
        }
        let family = self.version().get_number(&Key::family_counter())?.unwrap_or(0) + 1;
        if family >= Family::LIMIT.into() {
            return Err(Error::Limit(format!("The store cannot hold more than {} metrics", Family::LIMIT - 1)));
        }
        let mut edits = Edits::default();
        edits.set_number(&Key::family_counter(), family);
        edits.set_number(&key, family);
        self.edit(&edits).map(|_| Family(family as u32))
    }

    pub fn tokens(&self, kind: Kind, keys: &[SeriesRef<'_>]) -> Result<Vec<SeriesToken>> {
        let naming = self.naming.write();
        let version = self.version();
        // For each metric, its family and, once asked for, the next ordinal.
        let mut families: HashMap<Uid, (Family, Option<u32>)> = HashMap::new();
        let (mut known, mut new, mut ids) = (HashMap::new(), Vec::new(), Vec::with_capacity(keys.len()));
        for &key in keys {
            if !families.contains_key(&key.metric) {
                families.insert(key.metric, (self.family_or_new(key.metric, kind, &naming)?, None));
            }
            let (family, next) = families.entry(key.metric).or_default();
            let found = known.get(&key).map_or_else(|| version.ordinal(*family, key.tags), |&known| Ok(Some(known)))?;
            let ordinal = found.or(*next).map_or_else(|| version.ordinal_count(*family), Ok)?;
            let id = SeriesId { family: *family, ordinal };
            if found.is_none() {
                let full = || Error::Limit(format!("A metric cannot have more than {} series", u32::MAX));
                *next = Some(ordinal.checked_add(1).ok_or_else(full)?);
                known.insert(key, ordinal);
                new.push((id, key.tags));
            }
            ids.push(id);
        }
        if !new.is_empty() {
            self.append(&encode_series(new.into_iter()))?;
        }
        self.issued.lock().extend(&ids);
        Ok(ids.into_iter().map(SeriesId::token).collect())
    }
}
