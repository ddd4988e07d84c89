//! An immutable file of index entries.

use tidemark_model::{Result, Uid};

use super::{Key, Space};
use crate::file::{FileKind, Files, Filter, FilterWriter, PageFile, PageWriter, Root, SortedCursor, SortedWriter};
use crate::wire::Put;

pub struct IndexFile {
    pub file: PageFile,
    pub entries: u64,
    pub root: Root,
    pub filter: Filter,
    /// It has no entry for a series with a higher tag value. Most new series bring a new value, which then spares
    /// them the search. It is not stored, so a file that an earlier process wrote has the highest possible.
    pub highest_value: Uid,
    /// Every query looks for annotations, and most files have none.
    pub may_have_annotations: bool,
}

impl IndexFile {
    pub fn open(file: PageFile) -> Result<Self> {
        let (entries, root, filter) =
            file.footer(|reader| Ok((reader.varint()?, Root::decode(reader)?, Filter::decode(reader)?)))?;
        let (mut first, annotations) = (SortedCursor::new(&file, root), Key::new(Space::Annotation));
        let may_have_annotations =
            first.seek(&annotations).is_err() || first.entry().is_some_and(|(key, _)| key.starts_with(&annotations));
        Ok(Self { file, entries, root, filter, highest_value: Uid(u64::MAX), may_have_annotations })
    }

    pub fn cursor(&self) -> SortedCursor<'_> {
        SortedCursor::new(&self.file, self.root)
    }
}

pub struct IndexWriter {
    file: PageWriter,
    map: SortedWriter,
    filter: FilterWriter,
    entries: u64,
}

impl IndexWriter {
    pub fn create(files: &Files, expected_entries: u64) -> Result<Self> {
        let (file, filter) = (files.create(FileKind::Index)?, FilterWriter::new(expected_entries));
        Ok(Self { file, map: SortedWriter::default(), filter, entries: 0 })
    }

    /// Keys must ascend. `None` hides the key in older files.
    pub fn add(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        self.entries += 1;
        self.filter.add(key);
        self.map.add(&mut self.file, key, value)
    }

    /// The file, unless it has no entries.
    pub fn finish(mut self) -> Result<Option<IndexFile>> {
        if self.entries == 0 {
            return Ok(None);
        }
        let mut footer = Vec::new();
        footer.put_varint(self.entries);
        self.map.finish(&mut self.file)?.encode(&mut footer);
        self.filter.finish(&mut self.file)?.encode(&mut footer);
        self.file.finish(&footer, IndexFile::open).map(Some)
    }
}
