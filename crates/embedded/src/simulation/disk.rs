//! A disk in memory that gives no more than [`crate::disk`] assumes.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use crate::disk::{Disk, ReadFile, WriteFile};

#[derive(Default)]
struct Content {
    /// What a read sees.
    cached: Vec<u8>,
    /// What a power cut spares.
    durable: Vec<u8>,
    /// Where the bytes that the next sync writes begin.
    dirty_from: usize,
}

impl Content {
    /// Writes the dirty bytes out, all of them or, given an `Rng`, some stretches and some garbage.
    fn write_back(&mut self, tearing: Option<&mut Rng>) {
        let mut dirty = self.cached[self.dirty_from..].to_vec();
        if let Some(rng) = tearing {
            dirty.truncate(if rng.bool() { dirty.len() } else { rng.usize(..=dirty.len()) });
            for _ in 0..rng.u8(..3) {
                let start = rng.usize(..=dirty.len());
                let (end, garbage) = (rng.usize(start..=dirty.len()), rng.bool());
                dirty[start..end].fill_with(|| if garbage { rng.u8(..) } else { 0 });
            }
        }
        self.durable.resize(self.dirty_from, 0);
        self.durable.extend(dirty);
        self.dirty_from = self.cached.len();
    }
}

type Directory = BTreeMap<String, usize>;
/// A name that went, a name that came, or for a rename both.
type NameChange = (Option<String>, Option<(String, usize)>);

pub struct State {
    rng: Rng,
    contents: Vec<Content>,
    names: Directory,
    durable_names: Directory,
    /// Since the directory's last sync.
    name_changes: Vec<NameChange>,
    /// After this many more operations, all fail until a restart.
    pub operations_left: u64,
    /// How many operations in a thousand fail.
    pub errors_per_mille: u16,
    pub capacity: usize,
}

impl State {
    fn operate(&mut self) -> io::Result<()> {
        self.operations_left = self.operations_left.checked_sub(1).ok_or(io::Error::other("the power is off"))?;
        if self.rng.u16(..1000) < self.errors_per_mille { Err(io::Error::other("the disk failed")) } else { Ok(()) }
    }

    fn change_names(&mut self, gone: Option<&str>, new: Option<(&str, usize)>) {
        let change = (gone.map(str::to_owned), new.map(|(name, file)| (name.to_owned(), file)));
        apply(&mut self.names, change.clone());
        self.name_changes.push(change);
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(ErrorKind::NotFound.into())
    }

    pub fn used(&self) -> usize {
        self.names.values().map(|&file| self.contents[file].cached.len()).sum()
    }

    pub fn file_mut(&mut self, name: &str) -> &mut Vec<u8> {
        &mut self.contents[self.names[name]].cached
    }

    /// Keeps any subset of the unsynced changes to names, and tears the unsynced bytes.
    pub fn cut_power(&mut self) {
        for change in std::mem::take(&mut self.name_changes) {
            if self.rng.bool() {
                apply(&mut self.durable_names, change);
            }
        }
        self.names = self.durable_names.clone();
        for content in &mut self.contents {
            if self.rng.u8(..4) > 0 {
                content.write_back(Some(&mut self.rng));
            }
            (content.cached, content.dirty_from) = (content.durable.clone(), content.durable.len());
        }
    }
}

fn apply(names: &mut Directory, (gone, new): NameChange) {
    names.retain(|name, _| Some(name) != gone.as_ref());
    names.extend(new);
}

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        let (contents, names, durable_names, name_changes) = Default::default();
        Self(Arc::new(Mutex::new(State {
            rng: Rng::with_seed(seed),
            contents,
            names,
            durable_names,
            name_changes,
            operations_left: u64::MAX,
            errors_per_mille: 0,
            capacity: usize::MAX,
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// A disk with the same files, all synced.
    pub fn duplicate(&self) -> Self {
        let copy = Self::new(0);
        for name in self.list().unwrap() {
            let mut file = copy.create(&name).unwrap();
            file.append(self.state().file_mut(&name)).and_then(|()| file.sync()).unwrap();
        }
        copy.sync_directory().map(|()| copy).unwrap()
    }
}

impl Disk for SimulatedDisk {
    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let mut state = self.state();
        state.operate()?;
        let mut files: Vec<_> = state.names.iter().map(|(name, file)| (*file, name.clone())).collect();
        // Names are random, so this orders by creation, which a seed repeats.
        files.sort();
        Ok(files.into_iter().map(|(_, name)| name).collect())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn WriteFile>> {
        let mut state = self.state();
        state.operate()?;
        let file = state.contents.len();
        state.contents.push(Content::default());
        state.change_names(None, Some((name, file)));
        Ok(Box::new(Handle { disk: self.clone(), file }))
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn ReadFile>> {
        let mut state = self.state();
        state.operate()?;
        Ok(Box::new(Handle { disk: self.clone(), file: state.find(name)? }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.state();
        let file = state.operate().and_then(|()| state.find(from))?;
        state.change_names(Some(from), Some((to, file)));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.state();
        state.operate().and_then(|()| state.find(name))?;
        state.change_names(Some(name), None);
        Ok(())
    }

    fn sync_directory(&self) -> io::Result<()> {
        let mut state = self.state();
        state.operate()?;
        (state.durable_names, state.name_changes) = (state.names.clone(), Vec::new());
        Ok(())
    }
}

struct Handle {
    disk: SimulatedDisk,
    file: usize,
}

impl WriteFile for Handle {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.disk.state();
        let (outcome, room) = (state.operate(), state.capacity.saturating_sub(state.used()));
        let length = room.min(if outcome.is_ok() { bytes.len() } else { state.rng.usize(..=bytes.len()) });
        state.contents[self.file].cached.extend_from_slice(&bytes[..length]);
        outcome.and(if length == bytes.len() { Ok(()) } else { Err(ErrorKind::StorageFull.into()) })
    }

    fn sync(&mut self) -> io::Result<()> {
        let state = &mut *self.disk.state();
        let outcome = state.operate();
        // Like Linux, a failed sync leaves its pages looking clean.
        state.contents[self.file].write_back(outcome.is_err().then_some(&mut state.rng));
        outcome
    }
}

impl ReadFile for Handle {
    fn size(&self) -> u64 {
        self.disk.state().contents[self.file].cached.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut state = self.disk.state();
        state.operate()?;
        buffer.copy_from_slice(&state.contents[self.file].cached[offset as usize..][..buffer.len()]);
        Ok(())
    }
}
