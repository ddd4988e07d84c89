//! The metadata tables: one entry for each cell.

use tidemark_model::{Cell, Error, Mutation, Result, TableId};

use super::{Key, Space};
use crate::engine::Engine;
use crate::log::Ticket;
use crate::log::record::Edits;
use crate::wire::{Decoded, Put, Reader};

/// Within a key, a row's zero bytes are each followed by this, so that two zeros can end it and keep its order.
const ESCAPED_ZERO: u8 = 0xFF;

fn table_prefix(table: TableId) -> Key {
    Key::new(Space::Table).bytes(match table {
        TableId::UidMeta => b"u",
        TableId::SeriesMeta => b"s",
        TableId::Tree => b"t",
    })
}

fn cell_key(table: TableId, row: &[u8], column: &[u8]) -> Key {
    let escaped = row.split(|&byte| byte == 0).collect::<Vec<_>>().join(&[0, ESCAPED_ZERO][..]);
    table_prefix(table).bytes(escaped).bytes([0, 0]).bytes(column)
}

pub fn decode_cell(key: &[u8], value: &[u8]) -> Decoded<Cell> {
    let (mut key, mut value, mut row) = (Reader(key), Reader(value), Vec::new());
    loop {
        match key.byte()? {
            0 if key.byte()? != ESCAPED_ZERO => break,
            byte => row.push(byte),
        }
    }
    Ok(Cell { row, column: key.0.to_vec(), written_ms: value.signed()?, value: value.0.to_vec() })
}

fn set_cell(edits: &mut Edits, key: &Key, content: Option<&[u8]>, written_ms: i64) {
    let value = content.map(|content| {
        let mut value = Vec::with_capacity(8 + content.len());
        value.put_signed(written_ms);
        value.extend_from_slice(content);
        value
    });
    edits.set(key, value.as_deref());
}

impl Engine {
    pub fn scan_table(
        &self,
        table: TableId,
        start: &[u8],
        end: Option<&[u8]>,
        mut max_rows: usize,
    ) -> Result<Vec<Cell>> {
        let (version, mut cells) = (self.version(), Vec::<Cell>::new());
        let mut cursor = version.cursor(table_prefix(table));
        cursor.seek(&cell_key(table, start, &[]))?;
        while let Some((key, value)) = cursor.next_entry()? {
            let cell = decode_cell(key, value)?;
            if cells.last().is_none_or(|last| last.row != cell.row) {
                if max_rows == 0 || end.is_some_and(|end| *cell.row >= *end) {
                    break;
                }
                max_rows -= 1;
            }
            cells.push(cell);
        }
        Ok(cells)
    }

    pub fn table_row(&self, table: TableId, row: &[u8]) -> Result<Vec<Cell>> {
        self.scan_table(table, row, Some(&[row, &[0]].concat()), 1)
    }

    fn cell_content(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        self.version().get(key, |value| {
            let mut reader = Reader(value);
            reader.signed().map(|_| reader.0.to_vec())
        })
    }

    pub fn mutate_table(&self, table: TableId, mutations: &[Mutation]) -> Result<Ticket> {
        let (_tables, mut edits, now_ms) = (self.tables.lock(), Edits::default(), crate::now_ms());
        for Mutation { row, column, value } in mutations {
            set_cell(&mut edits, &cell_key(table, row, column), value.as_deref(), now_ms);
        }
        self.edit(&edits)
    }

    pub fn compare_and_set(
        &self,
        table: TableId,
        (row, column): (&[u8], &[u8]),
        expected: Option<&[u8]>,
        content: &[u8],
    ) -> Result<(bool, Ticket)> {
        let (_tables, mut edits, key) = (self.tables.lock(), Edits::default(), cell_key(table, row, column));
        let holds = self.cell_content(&key)?.as_deref() == expected;
        if holds {
            set_cell(&mut edits, &key, Some(content), crate::now_ms());
        }
        Ok((holds, self.edit(&edits)?))
    }

    pub fn increment(&self, table: TableId, column: &[u8], amounts: &[(&[u8], i64)]) -> Result<(Vec<i64>, Ticket)> {
        let (_tables, mut edits, now_ms) = (self.tables.lock(), Edits::default(), crate::now_ms());
        let (mut sums, mut by_row) = (Vec::new(), hashbrown::HashMap::new());
        for &(row, amount) in amounts {
            let key = cell_key(table, row, column);
            let stored = self.cell_content(&key)?.map_or(Ok([0; 8]), <[u8; 8]>::try_from);
            let stored = stored.map_err(|_| Error::Invalid("A cell to increment holds no 64-bit integer".into()))?;
            let sum = by_row.entry(row).or_insert(i64::from_be_bytes(stored));
            *sum = sum.wrapping_add(amount);
            set_cell(&mut edits, &key, Some(&sum.to_be_bytes()), now_ms);
            sums.push(*sum);
        }
        Ok((sums, self.edit(&edits)?))
    }

    /// Moves each cell to the row that `new_row` names for it, if any, in one record.
    pub fn move_cells(
        &self,
        table: TableId,
        edits: &mut Edits,
        new_row: impl Fn(&Cell) -> Option<Vec<u8>>,
    ) -> Result<()> {
        let cells = self.scan_table(table, &[], None, usize::MAX)?;
        let moves: Vec<_> = cells.iter().filter_map(|cell| Some((cell, new_row(cell)?))).collect();
        moves.iter().for_each(|(cell, _)| edits.set(&cell_key(table, &cell.row, &cell.column), None));
        for (cell, row) in moves {
            set_cell(edits, &cell_key(table, &row, &cell.column), Some(&cell.value), cell.written_ms);
        }
        Ok(())
    }
}
