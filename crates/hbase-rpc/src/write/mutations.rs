use crate::cell::CellType;
use crate::proto::MutationKind;
use crate::{Cell, Error, LATEST, Result};

const MAX_ROW_KEY_BYTES: usize = i16::MAX as usize;
const MAX_FAMILY_BYTES: usize = i8::MAX as usize;

/// Changes to the cells of one table, encoded as they will be sent.
///
/// The changes to a row take effect in the order given, within one `Mutations` and from one to the next. Different
/// rows are not ordered. A timestamp of [`LATEST`] stands for the server's clock.
#[derive(Clone, Debug, Default)]
pub struct Mutations {
    pub(super) block: Vec<u8>,
    /// One for each cell of the block.
    pub(super) kinds: Vec<MutationKind>,
    largest_cell_bytes: usize,
    /// What was wrong with the first cell that could not be encoded.
    invalid: Option<Error>,
}

impl Mutations {
    /// Sets aside memory for so many cells.
    pub fn with_capacity(cells: usize) -> Self {
        const TYPICAL_CELL_BYTES: usize = 80;
        Self {
            block: Vec::with_capacity(cells * TYPICAL_CELL_BYTES),
            kinds: Vec::with_capacity(cells),
            ..Self::default()
        }
    }

    /// Sets a cell.
    #[inline(always)]
    pub fn put(&mut self, row: &[u8], family: &[u8], qualifier: &[u8], timestamp: i64, value: &[u8]) {
        self.push(MutationKind::Put, CellType::Put, Cell { row, family, qualifier, timestamp, value });
    }

    /// Adds bytes to the end of a cell. They are added twice if the first attempt's reply is lost.
    pub fn append(&mut self, row: &[u8], family: &[u8], qualifier: &[u8], value: &[u8]) {
        self.push(MutationKind::Append, CellType::Put, Cell { row, family, qualifier, timestamp: LATEST, value });
    }

    /// Removes the version of a column that has exactly this timestamp.
    pub fn delete_version(&mut self, row: &[u8], family: &[u8], qualifier: &[u8], timestamp: i64) {
        self.push(
            MutationKind::Delete,
            CellType::DeleteVersion,
            Cell { row, family, qualifier, timestamp, value: &[] },
        );
    }

    /// Removes the versions of a column up to and including this timestamp, even ones that are put later.
    pub fn delete_column(&mut self, row: &[u8], family: &[u8], qualifier: &[u8], timestamp: i64) {
        self.push(MutationKind::Delete, CellType::DeleteColumn, Cell { row, family, qualifier, timestamp, value: &[] });
    }

    /// Does as [`Self::delete_column`] for every column that a row has in a family.
    pub fn delete_family(&mut self, row: &[u8], family: &[u8], timestamp: i64) {
        let cell = Cell { row, family, qualifier: &[], timestamp, value: &[] };
        self.push(MutationKind::Delete, CellType::DeleteFamily, cell);
    }

    /// How many changes there are.
    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty() && self.invalid.is_none()
    }

    /// Their size as they will be sent.
    pub fn bytes(&self) -> usize {
        self.block.len()
    }

    #[inline(always)]
    fn push(&mut self, kind: MutationKind, cell_type: CellType, cell: Cell<'_>) {
        if let Err(error) = check_cell(&cell) {
            self.invalid.get_or_insert(error);
            return;
        }
        let start = self.block.len();
        cell.encode(cell_type, &mut self.block);
        self.largest_cell_bytes = self.largest_cell_bytes.max(self.block.len() - start);
        self.kinds.push(kind);
    }

    /// Refuses what would make a server fail other writers' changes too.
    pub(super) fn check(&self, max_cell_bytes: usize) -> Result<()> {
        if self.largest_cell_bytes > max_cell_bytes {
            let bytes = self.largest_cell_bytes;
            return Err(Error::Invalid(format!("a cell of {bytes} bytes is over HBase's limit of {max_cell_bytes}")));
        }
        if u32::try_from(self.block.len()).is_err() {
            return Err(Error::Invalid("one batch of changes is over 4 GiB".into()));
        }
        self.invalid.clone().map_or(Ok(()), Err)
    }
}

#[inline]
fn check_cell(cell: &Cell<'_>) -> Result<()> {
    if !(1..=MAX_FAMILY_BYTES).contains(&cell.family.len()) {
        return Err(Error::Invalid(format!("a column family's name must have 1 to {MAX_FAMILY_BYTES} bytes")));
    }
    if cell.timestamp < 0 {
        return Err(Error::Invalid(format!("a cell's timestamp cannot be negative, as {} is", cell.timestamp)));
    }
    check_row_key(cell.row)
}

#[inline]
pub(crate) fn check_row_key(row: &[u8]) -> Result<()> {
    match row.len() {
        1..=MAX_ROW_KEY_BYTES => Ok(()),
        bytes => Err(Error::Invalid(format!("a row key must have 1 to {MAX_ROW_KEY_BYTES} bytes, not {bytes}"))),
    }
}
