//! Cell blocks: cells laid end to end, as HBase's `KeyValueCodec` writes them.
//!
//! ```text
//! u32 length of the rest | u32 key length | u32 value length | key | value
//! key:  u16 row length | row | u8 family length | family | qualifier | i64 timestamp | u8 type
//! ```

use std::fmt;

use bytes::Bytes;

use crate::failure::{Attempt, Failure};
use crate::proto::RowResult;

/// The timestamp that asks a server to use its clock.
pub const LATEST: i64 = i64::MAX;

/// What a cell does to its column.
#[derive(Clone, Copy)]
pub(crate) enum CellType {
    Put = 4,
    DeleteVersion = 8,
    DeleteColumn = 12,
    DeleteFamily = 14,
}

/// One version of one column of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    /// The row's key.
    pub row: &'a [u8],
    /// The column family.
    pub family: &'a [u8],
    /// The column within the family.
    pub qualifier: &'a [u8],
    /// The version: milliseconds since 1970, unless the writer chose otherwise.
    pub timestamp: i64,
    /// The content.
    pub value: &'a [u8],
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub(crate) fn encode(&self, cell_type: CellType, block: &mut Vec<u8>) {
        let key_length = 2 + self.row.len() + 1 + self.family.len() + self.qualifier.len() + 8 + 1;
        let length = 8 + key_length + self.value.len();
        block.reserve(4 + length);
        for field in [length, key_length, self.value.len()] {
            block.extend_from_slice(&(field as u32).to_be_bytes());
        }
        block.extend_from_slice(&(self.row.len() as u16).to_be_bytes());
        block.extend_from_slice(self.row);
        block.push(self.family.len() as u8);
        block.extend_from_slice(self.family);
        block.extend_from_slice(self.qualifier);
        block.extend_from_slice(&self.timestamp.to_be_bytes());
        block.push(cell_type as u8);
        block.extend_from_slice(self.value);
    }

    /// The length of the first cell of a block that [`Self::encode`] wrote.
    #[inline]
    pub(crate) fn encoded_length(block: &[u8]) -> usize {
        split_u32(block).map_or(0, |(rest, _)| 4 + rest)
    }

    /// The first cell of a block and what follows it, or `None` if the block is empty or damaged.
    #[inline]
    pub(crate) fn decode(block: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (length, rest) = split_u32(block)?;
        let (cell, rest) = rest.split_at_checked(length)?;
        let (key_length, cell) = split_u32(cell)?;
        let (value_length, cell) = split_u32(cell)?;
        let (key, value_and_tags) = cell.split_at_checked(key_length)?;
        let (row_length, key) = key.split_first_chunk()?;
        let (row, key) = key.split_at_checked(u16::from_be_bytes(*row_length).into())?;
        let (&family_length, key) = key.split_first()?;
        let (family, key) = key.split_at_checked(family_length.into())?;
        let (qualifier, &[timestamp @ .., _cell_type]) = key.split_last_chunk::<9>()?;
        let value = value_and_tags.get(..value_length)?;
        Some((Self { row, family, qualifier, timestamp: i64::from_be_bytes(timestamp), value }, rest))
    }
}

#[inline]
fn split_u32(bytes: &[u8]) -> Option<(usize, &[u8])> {
    bytes.split_first_chunk().map(|(number, rest)| (u32::from_be_bytes(*number) as usize, rest))
}

/// The row key of a block's first cell, or nothing if it has none.
#[inline]
pub(crate) fn first_row_key(block: &[u8]) -> &[u8] {
    let key = || {
        let (length, key) = block.get(12..)?.split_first_chunk()?;
        key.get(..u16::from_be_bytes(*length).into())
    };
    key().unwrap_or_default()
}

/// The cells of one row, by family and then qualifier. It keeps the whole reply that brought it in memory.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Row(pub(crate) Bytes);

impl Row {
    /// The row's key, or nothing if it has no cells.
    #[inline]
    pub fn key(&self) -> &[u8] {
        first_row_key(&self.0)
    }

    /// Its cells.
    #[inline]
    pub fn cells(&self) -> Cells<'_> {
        Cells(&self.0)
    }

    /// The content of one column.
    pub fn value(&self, family: &[u8], qualifier: &[u8]) -> Option<&[u8]> {
        self.cells().find(|cell| cell.qualifier == qualifier && cell.family == family).map(|cell| cell.value)
    }

    /// Whether it has no cells, which is how HBase says that a row does not exist.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its size as it was sent.
    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// Takes so many cells off the front of a reply's block. They are checked here, so that reading cannot fail.
    pub(crate) fn take(block: &mut Bytes, cells: usize) -> Attempt<Self> {
        let mut rest = &block[..];
        for _ in 0..cells {
            rest = Cell::decode(rest).ok_or_else(|| Failure::protocol("a cell block is damaged"))?.1;
        }
        Ok(Self(block.split_to(block.len() - rest.len())))
    }

    /// The cells of a result, which are either in the reply's block or in the message itself.
    pub(crate) fn of_result(result: &RowResult, block: &mut Bytes) -> Attempt<Self> {
        if result.cells.is_empty() {
            return Self::take(block, result.cells_in_block as usize);
        }
        let cells = result.cells.iter().map(|cell| Cell {
            row: &cell.row,
            family: &cell.family,
            qualifier: &cell.qualifier,
            timestamp: cell.timestamp as i64,
            value: &cell.value,
        });
        Ok(cells.collect())
    }
}

impl<'a> FromIterator<Cell<'a>> for Row {
    /// Makes a row of cells that share a key and are in order.
    fn from_iter<I: IntoIterator<Item = Cell<'a>>>(cells: I) -> Self {
        let mut block = Vec::new();
        cells.into_iter().for_each(|cell| cell.encode(CellType::Put, &mut block));
        Self(block.into())
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.cells()).finish()
    }
}

/// Steps through the cells of a [`Row`].
#[derive(Clone, Debug)]
pub struct Cells<'a>(&'a [u8]);

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        let (cell, rest) = Cell::decode(self.0)?;
        self.0 = rest;
        Some(cell)
    }
}
