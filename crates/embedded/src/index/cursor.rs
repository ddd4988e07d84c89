//! Reads the index as one map: of the generations and files that have a key, the newest counts.

use std::collections::VecDeque;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use tidemark_model::Result;

use super::{IndexFile, Key};
use crate::file::{Entry, Filter, SortedCursor};
use crate::generation::Generation;
use crate::version::Version;
use crate::wire::{Decoded, Reader};

/// How many entries are taken from memory each time its lock is.
const ENTRIES_PER_LOCK: usize = 32;

impl Version {
    pub fn get<T>(&self, key: &[u8], decode: impl FnOnce(&[u8]) -> Decoded<T>) -> Result<Option<T>> {
        self.get_among(self.stored.index.iter(), key, decode)
    }

    /// The same, where only some of the files can have the key.
    pub(super) fn get_among<'a, T>(
        &self,
        files: impl DoubleEndedIterator<Item = &'a Arc<IndexFile>>,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Decoded<T>,
    ) -> Result<Option<T>> {
        for generation in self.generations.iter().rev() {
            if let Some(value) = generation.entries.read().get(key) {
                return Ok(value.as_deref().map(decode).transpose()?);
            }
        }
        let hash = Filter::hash(key);
        for index in files.rev() {
            if index.filter.may_hold(&index.file, hash)?
                && let Some(value) = index.cursor().get(key)?
            {
                return Ok(value.map(decode).transpose()?);
            }
        }
        Ok(None)
    }

    pub fn get_number(&self, key: &[u8]) -> Result<Option<u64>> {
        self.get(key, |value| Reader(value).varint())
    }

    /// A cursor on the entries whose keys begin with a prefix.
    pub fn cursor(&self, prefix: Key) -> Cursor<'_> {
        Cursor::new(self.stored.index.iter(), &self.generations, &prefix)
    }
}

enum Source<'a> {
    Memory { generation: &'a Generation, ahead: VecDeque<(Bytes, Option<Bytes>)> },
    File(SortedCursor<'a>),
}

impl Source<'_> {
    #[inline]
    fn entry(&self) -> Option<Entry<'_>> {
        match self {
            Self::Memory { ahead, .. } => ahead.front().map(|(key, value)| (&key[..], value.as_deref())),
            Self::File(cursor) => cursor.entry(),
        }
    }

    fn seek(&mut self, prefix: &[u8], key: &[u8]) -> Result<()> {
        match self {
            Self::Memory { generation, ahead } => read_ahead(generation, prefix, Bound::Included(key), ahead),
            Self::File(cursor) => cursor.seek(key)?,
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, prefix: &[u8]) -> Result<()> {
        match self {
            Self::Memory { generation, ahead } => {
                if let Some((key, _)) = ahead.pop_front().filter(|_| ahead.is_empty()) {
                    read_ahead(generation, prefix, Bound::Excluded(&key), ahead);
                }
                Ok(())
            }
            Self::File(cursor) => cursor.advance(),
        }
    }
}

fn read_ahead(generation: &Generation, prefix: &[u8], from: Bound<&[u8]>, out: &mut VecDeque<(Bytes, Option<Bytes>)>) {
    let entries = generation.entries.read();
    let ahead = entries.range::<[u8], _>((from, Bound::Unbounded)).take_while(|(key, _)| key.starts_with(prefix));
    out.clear();
    out.extend(ahead.take(ENTRIES_PER_LOCK).map(|(key, value)| (key.clone(), value.clone())));
}

/// Steps through the entries whose keys begin with one prefix.
pub struct Cursor<'a> {
    /// From newest to oldest.
    sources: Vec<Source<'a>>,
    prefix: Vec<u8>,
    is_placed: bool,
    /// The source of the entry last returned.
    current: Option<usize>,
}

impl<'a> Cursor<'a> {
    pub fn new(
        files: impl DoubleEndedIterator<Item = &'a Arc<IndexFile>>,
        generations: &'a [Arc<Generation>],
        prefix: &[u8],
    ) -> Self {
        let files = files.map(|index| Source::File(index.cursor()));
        let memory = generations.iter().map(|generation| Source::Memory { generation, ahead: VecDeque::new() });
        Self { sources: files.chain(memory).rev().collect(), prefix: prefix.to_vec(), is_placed: false, current: None }
    }

    /// Makes the next entry the first at or after a whole key, prefix included.
    pub fn seek(&mut self, key: &[u8]) -> Result<()> {
        (self.is_placed, self.current) = (true, None);
        self.sources.iter_mut().try_for_each(|source| source.seek(&self.prefix, key))
    }

    /// The same for a key that is past every entry but the last one returned. Only sources that are behind it move.
    pub fn skip_to(&mut self, key: &[u8]) -> Result<()> {
        if !self.is_placed {
            return self.seek(key);
        }
        self.current = None;
        let mut behind = self.sources.iter_mut().filter(|source| source.entry().is_some_and(|(at, _)| at < key));
        behind.try_for_each(|source| source.seek(&self.prefix, key))
    }

    /// Moves to the next key, removed or not.
    #[inline]
    fn step(&mut self) -> Result<bool> {
        if !self.is_placed {
            self.seek(&self.prefix.clone())?;
        }
        if let Some((current, older)) = self.current.and_then(|current| self.sources[current..].split_first_mut()) {
            let key = current.entry().map(|(key, _)| key);
            for source in older.iter_mut().filter(|source| source.entry().map(|(key, _)| key) == key) {
                source.advance(&self.prefix)?;
            }
            current.advance(&self.prefix)?;
        }
        let keys = self.sources.iter().enumerate().filter_map(|(place, source)| Some((source.entry()?.0, place)));
        self.current = keys.min().filter(|(key, _)| key.starts_with(&self.prefix)).map(|(_, place)| place);
        Ok(self.current.is_some())
    }

    #[inline]
    fn entry(&self) -> Option<Entry<'_>> {
        let (key, value) = self.sources[self.current?].entry()?;
        Some((&key[self.prefix.len()..], value))
    }

    /// The rest of the next key, and its value or `None` where it was removed.
    pub fn next_or_removed(&mut self) -> Result<Option<Entry<'_>>> {
        self.step()?;
        Ok(self.entry())
    }

    /// The rest of the next key, and its value.
    #[inline]
    pub fn next_entry(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        while self.step()? && matches!(self.entry(), Some((_, None))) {}
        Ok(self.entry().and_then(|(key, value)| Some((key, value?))))
    }
}
