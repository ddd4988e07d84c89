//! A sorted map of bytes in a file: a tree whose leaves are pages of entries.

use tidemark_model::{Error, Result};

use super::entries::EntriesWriter;
use super::pages::{PageFile, PageWriter};
use super::tree::{Node, Root, TreeCursor, TreeWriter, each_entry, readable_leaves};
use crate::wire::Malformed;

/// A key, and its value or `None` where it was removed.
pub type Entry<'a> = (&'a [u8], Option<&'a [u8]>);

#[derive(Default)]
pub struct SortedWriter {
    leaf: EntriesWriter,
    tree: TreeWriter,
}

impl SortedWriter {
    /// Keys must ascend. `None` marks the key as removed.
    pub fn add(&mut self, file: &mut PageWriter, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        self.leaf.add(key, value);
        if self.leaf.is_full() { self.close_leaf(file) } else { Ok(()) }
    }

    fn close_leaf(&mut self, file: &mut PageWriter) -> Result<()> {
        let (page, last_key) = self.leaf.take();
        self.tree.add_leaf(file, &page, &last_key)
    }

    pub fn finish(mut self, file: &mut PageWriter) -> Result<Root> {
        if self.leaf.count() > 0 {
            self.close_leaf(file)?;
        }
        self.tree.finish(file)
    }
}

pub struct SortedCursor<'a> {
    tree: TreeCursor<'a>,
    leaf: Node,
    at_entry: bool,
}

impl<'a> SortedCursor<'a> {
    pub fn new(file: &'a PageFile, root: Root) -> Self {
        Self { tree: TreeCursor::new(file, root), leaf: Node::default(), at_entry: false }
    }

    /// The key and value at the cursor, unless it is past the end.
    #[inline]
    pub fn entry(&self) -> Option<Entry<'_>> {
        self.at_entry.then(|| (self.leaf.entries.key(), self.leaf.entries.value()))
    }

    /// Moves to the first entry at or after a key.
    pub fn seek(&mut self, key: &[u8]) -> Result<()> {
        self.at_entry = match self.tree.seek(key)? {
            Some(page) => self.leaf.seek(self.tree.file, page, key)?,
            None => false,
        };
        Ok(())
    }

    /// Moves to a key. The inner `None` is a mark of removal.
    pub fn get(&mut self, key: &[u8]) -> Result<Option<Option<&[u8]>>> {
        self.seek(key)?;
        Ok(self.entry().filter(|(found, _)| *found == key).map(|(_, value)| value))
    }

    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        if self.at_entry && !self.leaf.advance(self.tree.file)? {
            self.at_entry = match self.tree.next_leaf()? {
                Some(page) => self.leaf.seek(self.tree.file, page, &[])?,
                None => false,
            };
        }
        Ok(())
    }

    /// The error for an entry at the cursor that makes no sense.
    pub fn damage(&self, malformed: Malformed) -> Error {
        self.leaf.damage(self.tree.file, malformed)
    }
}

/// Passes on every entry that damage has spared, in order, straight from the disk.
pub fn readable_entries(
    file: &PageFile,
    root: Root,
    damage: &mut Vec<Error>,
    mut take: impl FnMut(&[u8], Option<&[u8]>, &mut Vec<Error>) -> Result<()>,
) -> Result<()> {
    for leaf in readable_leaves(file, root, damage)? {
        let mut entries = Vec::new();
        let found = each_entry(file, leaf, |key, value| {
            entries.push((key.to_vec(), value.map(<[u8]>::to_vec)));
            Ok(())
        });
        crate::verify::tolerate(found, damage)?;
        entries.iter().try_for_each(|(key, value)| take(key, value.as_deref(), damage))?;
    }
    Ok(())
}
