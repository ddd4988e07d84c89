/// What `fsck` has seen and done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FsckReport {
    pub(super) cells: u64,
    pub(super) rows: u64,
    pub(super) points: u64,
    pub(super) annotations: u64,
    /// Cells that a later release of OpenTSDB may have written.
    pub(super) future_objects: u64,
    pub(super) bad_keys: Tally,
    pub(super) duplicates: Tally,
    pub(super) orphans: Tally,
    pub(super) unknown_columns: Tally,
    pub(super) bad_values: Tally,
    pub(super) badly_padded_floats: Tally,
    pub(super) bad_compacted_cells: Tally,
    pub(super) unsorted_compacted_cells: Tally,
    /// Integers in more bytes than they need, which is no error.
    pub(super) long_integers: Tally,
    pub(super) surplus_integer_bytes: u64,
}

/// The cases of one fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    found: u64,
    fixed: u64,
}

impl Tally {
    /// Counts cases, and passes on whether they are fixed.
    pub(super) fn add(&mut self, cases: usize, are_fixed: bool) -> bool {
        self.found += cases as u64;
        self.fixed += if are_fixed { cases as u64 } else { 0 };
        are_fixed
    }
}

impl FsckReport {
    /// How many errors were found, fixed or not.
    pub fn errors(&self) -> u64 {
        self.faults().iter().map(|tally| tally.found).sum()
    }

    /// Every count, under OpenTSDB's label and in its order.
    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        vec![
            ("Key Values Processed", self.cells),
            ("Rows Processed", self.rows),
            ("Valid Datapoints", self.points),
            ("Annotations", self.annotations),
            ("Invalid Row Keys Found", self.bad_keys.found),
            ("Invalid Rows Deleted", self.bad_keys.fixed),
            ("Duplicate Datapoints", self.duplicates.found),
            ("Duplicate Datapoints Resolved", self.duplicates.fixed),
            ("Orphaned UID Rows", self.orphans.found),
            ("Orphaned UID Rows Deleted", self.orphans.fixed),
            ("Possible Future Objects", self.future_objects),
            ("Unknown Objects", self.unknown_columns.found),
            ("Unknown Objects Deleted", self.unknown_columns.fixed),
            ("Unparseable Datapoint Values", self.bad_values.found),
            ("Unparseable Datapoint Values Deleted", self.bad_values.fixed),
            ("Improperly Encoded Floating Point Values", self.badly_padded_floats.found),
            ("Improperly Encoded Floating Point Values Fixed", self.badly_padded_floats.fixed),
            ("Unparseable Compacted Columns", self.bad_compacted_cells.found),
            ("Unparseable Compacted Columns Deleted", self.bad_compacted_cells.fixed),
            ("Datapoints Qualified for VLE", self.long_integers.found),
            ("Datapoints Compressed with VLE", self.long_integers.fixed),
            ("Bytes Saved with VLE", self.surplus_integer_bytes),
            ("Total Errors", self.errors()),
            ("Total Correctable Errors", self.errors()),
            ("Total Errors Fixed", self.faults().iter().map(|tally| tally.fixed).sum()),
        ]
    }

    fn faults(&self) -> [Tally; 8] {
        [
            self.bad_keys,
            self.duplicates,
            self.orphans,
            self.unknown_columns,
            self.bad_values,
            self.badly_padded_floats,
            self.bad_compacted_cells,
            self.unsorted_compacted_cells,
        ]
    }
}
