//! A static B-tree that finds a leaf page by its last key. What a leaf holds is its user's business.

use tidemark_model::{Error, Result};

use super::entries::{EntriesCursor, EntriesWriter};
use super::pages::{PageFile, PageRef, PageWriter};
use crate::wire::{Decoded, Malformed, Reader};

/// The top of a tree. With a height of 0 it is the only leaf, and with no length the tree is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Root {
    page: PageRef,
    height: u8,
}

impl Root {
    pub fn encode(self, out: &mut Vec<u8>) {
        self.page.encode(out);
        out.push(self.height);
    }

    pub fn decode(reader: &mut Reader<'_>) -> Decoded<Self> {
        Ok(Self { page: PageRef::decode(reader)?, height: reader.byte()? })
    }

    fn page(self) -> Option<PageRef> {
        (self.page.length > 0).then_some(self.page)
    }
}

#[derive(Default)]
pub struct TreeWriter {
    /// From the leaves up: the open page, and the last page that it points to.
    levels: Vec<(EntriesWriter, PageRef)>,
}

impl TreeWriter {
    pub fn add_leaf(&mut self, file: &mut PageWriter, leaf: &[u8], last_key: &[u8]) -> Result<()> {
        self.add(file, 0, leaf, last_key)
    }

    fn add(&mut self, file: &mut PageWriter, level: usize, page: &[u8], last_key: &[u8]) -> Result<()> {
        if level == self.levels.len() {
            self.levels.push(Default::default());
        }
        let (entries, child) = &mut self.levels[level];
        *child = file.write(page)?;
        let mut value = Vec::new();
        child.encode(&mut value);
        entries.add(last_key, Some(&value));
        if entries.is_full() { self.close(file, level) } else { Ok(()) }
    }

    fn close(&mut self, file: &mut PageWriter, level: usize) -> Result<()> {
        let (page, last_key) = self.levels[level].0.take();
        self.add(file, level + 1, &page, &last_key)
    }

    /// The writer starts afresh.
    pub fn finish(&mut self, file: &mut PageWriter) -> Result<Root> {
        let mut root = Root::default();
        while let Some((entries, child)) = self.levels.get(usize::from(root.height)) {
            match entries.count() {
                0 => {}
                1 if usize::from(root.height) + 1 == self.levels.len() => {
                    root.page = *child;
                    break;
                }
                _ => self.close(file, root.height.into())?,
            }
            root.height += 1;
        }
        self.levels.clear();
        Ok(root)
    }
}

/// A page of entries that remembers where it came from, to skip loading it again and to say where damage is.
#[derive(Default)]
pub(super) struct Node {
    page: PageRef,
    pub entries: EntriesCursor,
}

impl Node {
    /// Moves to the first entry at or after a key in some page.
    pub fn seek(&mut self, file: &PageFile, page: PageRef, key: &[u8]) -> Result<bool> {
        if page != self.page {
            self.entries.load(file.cached(page)?).map_err(|malformed| file.damage(page, malformed))?;
            self.page = page;
        }
        self.entries.seek(key).map_err(|malformed| self.damage(file, malformed))
    }

    #[inline]
    pub fn advance(&mut self, file: &PageFile) -> Result<bool> {
        self.entries.advance().map_err(|malformed| self.damage(file, malformed))
    }

    pub fn damage(&self, file: &PageFile, malformed: Malformed) -> Error {
        file.damage(self.page, malformed)
    }

    fn child(&self, file: &PageFile) -> Result<PageRef> {
        let child = PageRef::decode(&mut Reader(self.entries.value().unwrap_or_default()));
        child.map_err(|malformed| self.damage(file, malformed))
    }
}

pub struct TreeCursor<'a> {
    pub file: &'a PageFile,
    root: Root,
    /// From the root down.
    path: Vec<Node>,
}

impl<'a> TreeCursor<'a> {
    pub fn new(file: &'a PageFile, root: Root) -> Self {
        Self { file, root, path: Vec::new() }
    }

    /// The only leaf that can hold the first key at or after this one.
    pub fn seek(&mut self, key: &[u8]) -> Result<Option<PageRef>> {
        self.path.resize_with(self.root.height.into(), Node::default);
        self.root.page().map_or(Ok(None), |root| self.descend(0, root, key))
    }

    /// The leaf after the one last returned.
    pub fn next_leaf(&mut self) -> Result<Option<PageRef>> {
        for depth in (0..self.path.len()).rev() {
            if self.path[depth].advance(self.file)? {
                return self.descend(depth + 1, self.path[depth].child(self.file)?, &[]);
            }
        }
        Ok(None)
    }

    fn descend(&mut self, depth: usize, mut page: PageRef, key: &[u8]) -> Result<Option<PageRef>> {
        for node in &mut self.path[depth..] {
            if !node.seek(self.file, page, key)? {
                return Ok(None);
            }
            page = node.child(self.file)?;
        }
        Ok(Some(page))
    }
}

/// Every leaf that damage has not cut off, in order, straight from the disk.
pub fn readable_leaves(file: &PageFile, root: Root, damage: &mut Vec<Error>) -> Result<Vec<PageRef>> {
    let mut pages = Vec::from_iter(root.page());
    for _ in 0..root.height {
        for page in std::mem::take(&mut pages) {
            let found = each_entry(file, page, |_, child| {
                pages.push(PageRef::decode(&mut Reader(child.unwrap_or_default()))?);
                Ok(())
            });
            crate::verify::tolerate(found, damage)?;
        }
    }
    Ok(pages)
}

pub(super) fn each_entry(
    file: &PageFile,
    page: PageRef,
    mut take: impl FnMut(&[u8], Option<&[u8]>) -> Decoded<()>,
) -> Result<()> {
    let (mut bytes, mut entries) = (Vec::new(), EntriesCursor::default());
    file.read(page, &mut bytes)?;
    let walk = || {
        entries.load(bytes.into())?;
        while entries.advance()? {
            take(entries.key(), entries.value())?;
        }
        Ok(())
    };
    walk().map_err(|malformed| file.damage(page, malformed))
}
