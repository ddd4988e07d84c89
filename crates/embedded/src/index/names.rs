//! Names and their UIDs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use hashbrown::HashMap;
use tidemark_model::{Error, Name, Result, Uid, UidKind};

use super::postings::MatchCache;
use super::{Key, Space};
use crate::cache::{self, Cache};
use crate::engine::Engine;
use crate::log::Ticket;
use crate::log::record::Edits;
use crate::wire::{Reader, text};

/// Names are cached by blocks of UIDs, since a query's series were mostly named one after another.
const BLOCK_NAMES: u64 = 32;
const NAME_CACHE_BYTES: usize = 24 << 20;
const NUMBER_CACHE_BYTES: usize = 5 << 20;

type Block = Arc<[Option<Name>; BLOCK_NAMES as usize]>;

/// Filled under [`Engine::naming`], which a change holds until it has dropped what it outdates.
pub struct Caches {
    /// UIDs and families, by their keys in the index.
    numbers: Cache<Vec<u8>, u64>,
    blocks: Cache<(UidKind, u64), Block>,
    pub(super) matches: MatchCache,
    /// Counts the changes of name that UIDs in use may have had.
    pub(super) renamings: AtomicU64,
}

impl Default for Caches {
    fn default() -> Self {
        fn name_size(name: &Option<Name>) -> usize {
            16 + name.as_ref().map_or(0, |name| 24 + name.len())
        }
        let (matches, renamings) = Default::default();
        Self {
            numbers: cache::new(NUMBER_CACHE_BYTES, 100, |key, _| 80 + key.len()),
            blocks: cache::new(NAME_CACHE_BYTES, 2048, |_, block| block.iter().map(name_size).sum()),
            matches,
            renamings,
        }
    }
}

/// Changes to the names of one kind.
struct Naming {
    kind: UidKind,
    edits: Edits,
    outdated_names: Vec<Key>,
    outdated_blocks: Vec<u64>,
}

impl Naming {
    fn new(kind: UidKind) -> Self {
        Self { kind, edits: Edits::default(), outdated_names: Vec::new(), outdated_blocks: Vec::new() }
    }

    fn set_name(&mut self, uid: Uid, name: Option<&str>) {
        self.edits.set(&Key::of_kind(Space::Name, self.kind).number(uid.0), name.map(str::as_bytes));
        self.outdated_blocks.push(uid.0 / BLOCK_NAMES);
    }

    fn bind(&mut self, name: &str, uid: Uid) {
        self.edits.set_number(&uid_key(self.kind, name), uid.0);
        self.set_name(uid, Some(name));
    }

    fn unbind(&mut self, name: &str, uid: Uid) {
        self.edits.set(&uid_key(self.kind, name), None);
        self.outdated_names.push(uid_key(self.kind, name));
        self.set_name(uid, None);
    }

    fn set_highest(&mut self, uid: Uid) {
        self.edits.set_number(&Key::of_kind(Space::Counter, self.kind), uid.0);
    }

    fn commit(mut self, engine: &Engine) -> Result<Ticket> {
        let ticket = engine.edit(&self.edits)?;
        self.outdated_blocks.dedup();
        self.outdated_blocks.iter().for_each(|&block| drop(engine.caches.blocks.remove(&(self.kind, block))));
        self.outdated_names.iter().for_each(|key| drop(engine.caches.numbers.remove(&key[..])));
        Ok(ticket)
    }

    /// For changes to UIDs that series may have already.
    fn commit_renaming(self, engine: &Engine) -> Result<Ticket> {
        self.commit(engine).inspect(|_| _ = engine.caches.renamings.fetch_add(1, SeqCst))
    }
}

fn uid_key(kind: UidKind, name: &str) -> Key {
    Key::of_kind(Space::Uid, kind).bytes(name)
}

impl Engine {
    /// The number under a key that is looked up often.
    pub(super) fn cached_number(&self, key: &Key) -> Result<Option<u64>> {
        self.caches
            .numbers
            .get(&key[..])
            .map_or_else(|| self.load_number(key, &self.naming.read()), |hit| Ok(Some(hit)))
    }

    /// The same, for a caller that holds [`Self::naming`].
    pub(super) fn load_number(&self, key: &Key, _naming: &()) -> Result<Option<u64>> {
        if let Some(hit) = self.caches.numbers.get(&key[..]) {
            return Ok(Some(hit));
        }
        Ok(self.version().get_number(key)?.inspect(|&number| self.caches.numbers.insert(key.to_vec(), number)))
    }

    pub fn uid(&self, kind: UidKind, name: &str) -> Result<Option<Uid>> {
        Ok(self.cached_number(&uid_key(kind, name))?.map(Uid))
    }

    pub fn highest_uid(&self, kind: UidKind) -> Result<Uid> {
        Ok(Uid(self.version().get_number(&Key::of_kind(Space::Counter, kind))?.unwrap_or(0)))
    }

    /// Looks up names, fastest where their UIDs are close.
    pub fn namer(&self, kind: UidKind) -> Namer<'_> {
        Namer { engine: self, kind, held: None }
    }

    fn name_block(&self, kind: UidKind, number: u64) -> Result<Block> {
        if let Some(block) = self.caches.blocks.get(&(kind, number)) {
            return Ok(block);
        }
        let _naming = self.naming.read();
        let (version, prefix) = (self.version(), Key::of_kind(Space::Name, kind));
        let mut cursor = version.cursor(prefix.clone());
        cursor.seek(&prefix.number(number * BLOCK_NAMES))?;
        let mut names: [Option<Name>; BLOCK_NAMES as usize] = Default::default();
        while let Some((uid, name)) = cursor.next_entry()? {
            let Some(slot) = names.get_mut((Reader(uid).ordered()? - number * BLOCK_NAMES) as usize) else { break };
            *slot = Some(text(name)?.into());
        }
        let block = Arc::new(names);
        self.caches.blocks.insert((kind, number), block.clone());
        Ok(block)
    }

    pub fn list_names(
        &self,
        kind: UidKind,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(Name, Uid)>> {
        let version = self.version();
        let mut cursor = version.cursor(uid_key(kind, prefix));
        if let Some(after) = after.filter(|&after| after >= prefix) {
            cursor.seek(&uid_key(kind, after).bytes([0]))?;
        }
        let mut names = Vec::new();
        while names.len() < limit
            && let Some((rest, uid)) = cursor.next_entry()?
        {
            names.push(([prefix, text(rest)?].concat().into(), Uid(Reader(uid).varint()?)));
        }
        Ok(names)
    }

    pub fn assign(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Result<Uid>>> {
        let naming = self.naming.write();
        let (mut changes, mut new) = (Naming::new(kind), HashMap::new());
        let mut highest = self.highest_uid(kind)?;
        let mut uids = Vec::with_capacity(names.len());
        for &name in names {
            let known = match new.get(name) {
                Some(&uid) => Some(uid),
                None => self.load_number(&uid_key(kind, name), &naming)?.map(Uid),
            };
            uids.push(match known {
                Some(uid) => Ok(uid),
                None if highest.0 == u64::MAX => Err(Error::Limit(format!("No UID is left for '{name}'"))),
                None => {
                    highest.0 += 1;
                    changes.bind(name, highest);
                    new.insert(name, highest);
                    Ok(highest)
                }
            });
        }
        if !new.is_empty() {
            self.widen_for(kind, highest)?;
            changes.set_highest(highest);
            changes.commit(self)?;
        }
        Ok(uids)
    }

    pub fn adopt(&self, kind: UidKind, names: &[(Name, Uid)], highest: Uid) -> Result<Ticket> {
        let _naming = self.naming.write();
        let highest = names.iter().map(|&(_, uid)| uid).fold(highest.max(self.highest_uid(kind)?), Uid::max);
        self.widen_for(kind, highest)?;
        let (version, mut changes) = (self.version(), Naming::new(kind));
        for (name, uid) in names {
            if let Some(other) = version.get_number(&uid_key(kind, name))? {
                changes.unbind(name, Uid(other));
            }
            let key = Key::of_kind(Space::Name, kind).number(uid.0);
            if let Some(other) = version.get(&key, |name| text(name).map(str::to_owned))? {
                changes.unbind(&other, *uid);
            }
        }
        names.iter().for_each(|(name, uid)| changes.bind(name, *uid));
        changes.set_highest(highest);
        changes.commit_renaming(self)
    }

    /// Takes a name's UID away, and gives it to `new` if there is one.
    pub fn rename(&self, kind: UidKind, old: &str, new: Option<&str>) -> Result<Ticket> {
        let naming = self.naming.write();
        let uid = self.load_number(&uid_key(kind, old), &naming)?;
        let uid = Uid(uid.ok_or_else(|| Error::NoSuchName { kind, name: old.into() })?);
        let mut changes = Naming::new(kind);
        changes.unbind(old, uid);
        if let Some(new) = new {
            if self.load_number(&uid_key(kind, new), &naming)?.is_some() {
                return Err(Error::Invalid(format!("An UID with name {new} for {kind} already exists")));
            }
            changes.bind(new, uid);
        }
        changes.commit_renaming(self)
    }
}

pub struct Namer<'a> {
    engine: &'a Engine,
    kind: UidKind,
    held: Option<(u64, Block)>,
}

impl Namer<'_> {
    #[inline]
    pub fn name(&mut self, uid: Uid) -> Result<Option<&Name>> {
        let number = uid.0 / BLOCK_NAMES;
        if self.held.as_ref().is_none_or(|(held, _)| *held != number) {
            self.held = Some((number, self.engine.name_block(self.kind, number)?));
        }
        Ok(self.held.as_ref().and_then(|(_, block)| block[(uid.0 % BLOCK_NAMES) as usize].as_ref()))
    }
}
