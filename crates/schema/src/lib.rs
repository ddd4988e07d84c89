//! The bytes of OpenTSDB's data tables, with no knowledge of where they are kept.
//!
//! A row holds one hour of one series, and its key is made by a [`Layout`]. The qualifier of each [`Cell`] tells its
//! [`CellKind`]. Points come one to a cell, many to a compacted cell, or appended to a single growing cell, and a row
//! may hold all three at once: [`merge`] turns any mix into one ordered list of [`StoredPoint`]s, and [`pack`] turns
//! such a list back into one cell. Cells of other kinds have the modules [`annotation`], [`histogram`] and [`rollup`].
//!
//! Everything that any release of OpenTSDB wrote can be read. Only what 2.4 writes is written.

pub mod annotation;
mod cell;
pub mod histogram;
mod merge;
mod object;
mod point;
pub mod rollup;
mod row_key;

pub use cell::{APPEND_QUALIFIER, Cell, CellKind, OwnedCell, Row, pack};
pub use merge::{Duplicates, merge};
pub use object::ObjectQualifier;
pub use point::{FloatWidth, StoredPoint};
pub use row_key::{Layout, ROW_SPAN_MS, ROW_SPAN_SECS, RowKey, Salt, row_base_secs};

/// Why some bytes are not what OpenTSDB would have written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

/// Feeds bytes to every decoder of this crate, for fuzzing. The first byte says where the qualifier ends.
pub fn fuzz(bytes: &[u8]) {
    let Some((&split, rest)) = bytes.split_first() else { return };
    let (qualifier, value) = rest.split_at(rest.len().min(usize::from(split % 16)));
    let cell = Cell { qualifier, value, written_ms: 0 };
    let _ = merge([cell, cell].into_iter(), Duplicates::LastWritten, &mut Vec::new());
    let _ = (annotation::decode(None, value), histogram::decode(value), histogram::time(u32::MAX, qualifier));
    let _ = rollup::decode(cell, 1, "sum");
    let _ = Layout::default().parse(rest).map(|key| key.series());
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_bytes_make_a_decoder_panic() {
        let mut random = fastrand::Rng::with_seed(4);
        let telling = [0x00, 0x01, 0x05, 0x06, 0x07, 0x0B, 0x0F, 0x80, 0xF0, 0xFF];
        for _ in 0..100_000 {
            let length = random.usize(..40);
            let mut byte = |_| if random.bool() { random.u8(..) } else { telling[random.usize(..telling.len())] };
            super::fuzz(&(0..length).map(&mut byte).collect::<Vec<u8>>());
        }
    }
}
