//! Checks that the index agrees with itself and with the segments, and works out the edits that would make it.
//!
//! Names and series are each recorded in both directions, so either half can be rebuilt from the other. Above all, no
//! number that anything still refers to may be given out again.

use std::collections::{BTreeMap, BTreeSet};

use roaring::RoaringBitmap;
use tidemark_model::{Error, Result, Tag, Uid, UidKind};

use super::Report;
use crate::ids::Family;
use crate::index::series_entries::{derive, each_in_block, each_in_posting};
use crate::index::{Key, Space, decode_tags};
use crate::log::record::Edits;
use crate::version::Version;
use crate::wire::Reader;

struct Check<'a> {
    version: &'a Version,
    report: &'a mut Report,
    repairs: Edits,
    /// For each kind, the highest UID that anything refers to.
    highest: [u64; 3],
}

pub fn check(version: &Version, report: &mut Report) -> Result<Edits> {
    let mut check = Check { version, report, repairs: Edits::default(), highest: [0; 3] };
    let mut families: BTreeMap<Family, RoaringBitmap> = BTreeMap::new();
    for (family, metric, _) in version.families()? {
        families.insert(family, RoaringBitmap::new());
        check.saw(UidKind::Metric, metric);
    }
    for stored in &version.stored.segments {
        stored
            .segment
            .each_holding(|holding| *families.entry(holding.family.part(0)).or_default() |= holding.ordinals)?;
    }
    for (&family, with_points) in &families {
        check.series(family, with_points)?;
    }
    // Every family that has had a series has a count, even if its own entry was lost.
    let (mut counts, mut last_family) = (version.cursor(Key::new(Space::OrdinalCount)), 0);
    while let Some((family, _)) = counts.next_entry()? {
        last_family = Reader(family).ordered()?;
    }
    check
        .counter(&Key::family_counter(), families.keys().fold(last_family, |last, family| last.max(family.0.into())))?;
    for kind in UidKind::ALL {
        check.names(kind)?;
        check.counter(&Key::of_kind(Space::Counter, kind), check.highest[kind as usize])?;
    }
    Ok(check.repairs)
}

impl Check<'_> {
    fn fault(&mut self, what: String) {
        self.report.damage.push(Error::Corrupt(what));
    }

    fn saw(&mut self, kind: UidKind, uid: Uid) {
        self.highest[kind as usize] = self.highest[kind as usize].max(uid.0);
    }

    fn counter(&mut self, key: &Key, least: u64) -> Result<()> {
        if self.version.get_number(key)?.unwrap_or(0) < least {
            self.fault(format!("A counter of the index is below {least}, which is in use"));
            self.repairs.set_number(key, least);
        }
        Ok(())
    }

    fn names(&mut self, kind: UidKind) -> Result<()> {
        let (name_prefix, uid_prefix) = (Key::of_kind(Space::Name, kind), Key::of_kind(Space::Uid, kind));
        let mut faults = 0;
        let mut names = self.version.cursor(name_prefix.clone());
        while let Some((uid, name)) = names.next_entry()? {
            let (uid, key) = (Reader(uid).ordered()?, uid_prefix.clone().bytes(name));
            self.saw(kind, Uid(uid));
            match self.version.get_number(&key)? {
                Some(found) if found == uid => continue,
                Some(_) => self.repairs.set(&name_prefix.clone().number(uid), None),
                None => self.repairs.set_number(&key, uid),
            }
            faults += 1;
        }
        let mut uids = self.version.cursor(uid_prefix.clone());
        while let Some((name, uid)) = uids.next_entry()? {
            let uid = Reader(uid).varint()?;
            let key = name_prefix.clone().number(uid);
            self.saw(kind, Uid(uid));
            match self.version.get(&key, |found| Ok(found == name))? {
                Some(true) => continue,
                Some(false) => self.repairs.set(&uid_prefix.clone().bytes(name), None),
                None => self.repairs.set(&key, Some(name)),
            }
            faults += 1;
        }
        if faults > 0 {
            self.fault(format!("{faults} names of {kind} and their UIDs do not lead back to each other"));
        }
        Ok(())
    }

    fn series(&mut self, family: Family, with_points: &RoaringBitmap) -> Result<()> {
        let (mut by_ordinal, mut by_tags) = (BTreeMap::new(), BTreeMap::new());
        let (mut postings, mut old_keys) = (BTreeSet::new(), Vec::new());
        for space in [Space::KeyBlock, Space::Posting, Space::Series] {
            let prefix = Key::of_family(space, family);
            let mut cursor = self.version.cursor(prefix.clone());
            while let Some((key, value)) = cursor.next_entry()? {
                old_keys.push(prefix.clone().bytes(key));
                let mut fields = Reader(key);
                match space {
                    Space::KeyBlock => {
                        each_in_block(value, |ordinal, tags| drop(by_ordinal.insert(ordinal, tags.to_vec())))?
                    }
                    Space::Series => drop(by_tags.insert(decode_tags(key)?, Reader(value).narrow::<u32>()?)),
                    _ => {
                        let tag = Tag { key: Uid(fields.ordered()?), value: Uid(fields.ordered()?) };
                        each_in_posting(fields.ordered()?, value, |ordinal| postings.extend([(ordinal, tag)]))?;
                    }
                }
            }
        }
        let is_whole = |(ordinal, tags): (&u32, &Vec<Tag>)| {
            by_tags.get(tags) == Some(ordinal) && tags.iter().all(|&tag| postings.contains(&(*ordinal, tag)))
        };
        let is_sound = by_ordinal.len() == by_tags.len() && by_ordinal.iter().all(is_whole);
        let ordinals = by_ordinal.keys().chain(by_tags.values()).chain(postings.iter().map(|(ordinal, _)| ordinal));
        let count = ordinals.copied().chain(with_points.max()).max().map_or(0, |last| u64::from(last) + 1);

        for (ordinal, tags) in by_ordinal {
            let known = by_tags.entry(tags).or_insert(ordinal);
            *known = ordinal.max(*known);
        }
        let mut members: Vec<_> = by_tags.iter().map(|(tags, &ordinal)| (ordinal, &tags[..])).collect();
        members.sort_unstable();
        for tag in members.iter().flat_map(|&(_, tags)| tags) {
            self.saw(UidKind::TagKey, tag.key);
            self.saw(UidKind::TagValue, tag.value);
        }
        self.report.series += members.len() as u64;
        let count_key = Key::of_family(Space::OrdinalCount, family);
        if !is_sound {
            self.fault(format!("The entries for the {} series of family {} disagree", members.len(), family.0));
            old_keys.iter().for_each(|key| self.repairs.set(key, None));
            derive(&[(family, &members)], |key, value| {
                if *key != *count_key {
                    self.repairs.set(key, Some(value));
                }
                Ok(())
            })?;
        }
        self.counter(&count_key, count)
    }
}
