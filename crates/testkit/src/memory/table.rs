//! A table made of a sorted map.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use parking_lot::Mutex;
use tidemark_model::{Cell, Error, Mutation, Result, Table};

/// A [`Table`] that keeps everything in memory.
#[derive(Default)]
pub struct MemoryTable(Mutex<Rows>);

#[derive(Default)]
struct Rows(BTreeMap<Vec<u8>, BTreeMap<Vec<u8>, Cell>>);

impl Rows {
    fn value(&self, row: &[u8], column: &[u8]) -> Option<&[u8]> {
        Some(&self.0.get(row)?.get(column)?.value)
    }

    fn set(&mut self, row: &[u8], column: &[u8], value: &[u8]) {
        let written_ms = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
        let cell = Cell { row: row.to_vec(), column: column.to_vec(), value: value.to_vec(), written_ms };
        self.0.entry(row.to_vec()).or_default().insert(column.to_vec(), cell);
    }
}

#[async_trait]
impl Table for MemoryTable {
    async fn get(&self, rows: &[&[u8]]) -> Result<Vec<Vec<Cell>>> {
        let table = self.0.lock();
        Ok(rows.iter().map(|&row| table.0.get(row).into_iter().flat_map(BTreeMap::values).cloned().collect()).collect())
    }

    async fn scan(&self, start: &[u8], end: Option<&[u8]>, max_rows: usize) -> Result<Vec<Cell>> {
        let table = self.0.lock();
        let rows = table.0.range(start.to_vec()..).take_while(|(row, _)| end.is_none_or(|end| row.as_slice() < end));
        let rows = rows.map(|(_, cells)| cells).filter(|cells| !cells.is_empty()).take(max_rows);
        Ok(rows.flat_map(BTreeMap::values).cloned().collect())
    }

    async fn apply(&self, mutations: &[Mutation]) -> Result<()> {
        let mut table = self.0.lock();
        for Mutation { row, column, value } in mutations {
            match value {
                Some(value) => table.set(row, column, value),
                None => drop(table.0.get_mut(row).and_then(|cells| cells.remove(column))),
            }
        }
        Ok(())
    }

    async fn compare_and_set(&self, row: &[u8], column: &[u8], expected: Option<&[u8]>, value: &[u8]) -> Result<bool> {
        let mut table = self.0.lock();
        let as_expected = table.value(row, column) == expected;
        if as_expected {
            table.set(row, column, value);
        }
        Ok(as_expected)
    }

    async fn increment(&self, column: &[u8], amounts: &[(&[u8], i64)]) -> Result<Vec<i64>> {
        let mut table = self.0.lock();
        let add = |&(row, amount): &(&[u8], i64)| {
            let bytes = table.value(row, column).map_or(Ok([0; 8]), <[u8; 8]>::try_from);
            let bytes = bytes.map_err(|_| Error::Corrupt("A counter is not eight bytes long".to_owned()))?;
            let sum = i64::from_be_bytes(bytes).wrapping_add(amount);
            table.set(row, column, &sum.to_be_bytes());
            Ok(sum)
        };
        amounts.iter().map(add).collect()
    }
}
