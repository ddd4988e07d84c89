//! Finds and repairs what OpenTSDB's `fsck` and `uid fsck` do.

mod fuzz;
mod report;
mod row;
mod uids;

use std::sync::Arc;

use foldhash::HashSet;
use tidemark_hbase_rpc::{LATEST, Mutations, Row, Scan};
use tidemark_model::{Result, Selector, Uid, UidKind, Window};
use tidemark_schema::{Duplicates, RowKey};

pub use self::fuzz::fuzz;
pub use self::report::FsckReport;
use self::row::RowCheck;
pub(crate) use self::uids::check_uids;
use crate::read::{Order, Selection, Wanted};
use crate::rewrite::{self, IfHidden};
use crate::rows::{DATA_FAMILY, storage};
use crate::store::Shared;

/// Which rows of the data table to check.
#[derive(Clone, Debug)]
pub enum FsckScope {
    /// All of them, whatever their keys.
    Everything,
    /// Those of some series that overlap a window.
    Selected(Selector, Window),
}

/// What to repair. The fields are OpenTSDB's flags, and none has any effect without `fix`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repairs {
    /// Change anything at all. Alone, it encodes badly padded floats and unsorted compacted cells anew.
    pub fix: bool,
    /// Merge each row's points into one cell, with integers in the fewest bytes.
    pub compact: bool,
    /// Keep one of several points for the same time.
    pub resolve_duplicates: bool,
    /// Keep the one written last, which queries return, rather than the first.
    pub last_write_wins: bool,
    /// Remove rows with a UID that has no name.
    pub delete_orphans: bool,
    /// Remove cells whose qualifier no release of OpenTSDB could have written.
    pub delete_unknown_columns: bool,
    /// Remove cells whose value cannot be read.
    pub delete_bad_values: bool,
    /// Remove rows whose key cannot be read.
    pub delete_bad_rows: bool,
    /// Remove compacted and append cells that cannot be read, with all their points.
    pub delete_bad_compacts: bool,
}

impl Repairs {
    /// Every repair, as with `--fix-all`.
    pub fn all() -> Self {
        Self {
            fix: true,
            compact: true,
            resolve_duplicates: true,
            last_write_wins: false,
            delete_orphans: true,
            delete_unknown_columns: true,
            delete_bad_values: true,
            delete_bad_rows: true,
            delete_bad_compacts: true,
        }
    }
}

pub(crate) async fn check_data(
    shared: &Arc<Shared>,
    scope: FsckScope,
    repairs: &Repairs,
    report: &mut FsckReport,
    tell: &mut (dyn FnMut(String) + Send),
) -> Result<()> {
    if repairs.fix {
        shared.check_writable()?;
    }
    let duplicates = if repairs.last_write_wins { shared.options.duplicates } else { Duplicates::FirstWritten };
    let repairs = if repairs.fix { *repairs } else { Repairs::default() };
    let mut check = RowCheck { repairs, duplicates, report, tell };
    match scope {
        FsckScope::Everything => {
            let scan = Scan::new(Vec::new(), Vec::new()).family(DATA_FAMILY).cache_blocks(false);
            let mut scanner = shared.spaces.numbers().table.scan(scan);
            while let Some(rows) = scanner.next().await.map_err(storage)? {
                check_rows(shared, rows.iter().collect(), &mut check).await?;
            }
        }
        FsckScope::Selected(selector, window) => {
            let selector = Selector { kind: shared.spaces.numbers().kind, ..selector };
            let mut selection = Selection::open(shared, &selector, window, Wanted::Everything, Order::Keys).await?;
            while let Some(selected) = selection.next().await? {
                check_rows(shared, selected.rows().map(|(row, _)| row).collect(), &mut check).await?;
            }
        }
    }
    Ok(())
}

fn uids_of(key: &RowKey<'_>) -> impl Iterator<Item = (UidKind, Uid)> {
    let metric = Some((UidKind::Metric, key.metric)).filter(|_| !key.is_global());
    metric.into_iter().chain(key.tags().flat_map(|tag| [(UidKind::TagKey, tag.key), (UidKind::TagValue, tag.value)]))
}

async fn check_rows(shared: &Shared, rows: Vec<&Row>, check: &mut RowCheck<'_>) -> Result<()> {
    let keys: Vec<_> = rows.iter().map(|row| shared.layout().parse(row.key())).collect();
    let used: HashSet<(UidKind, Uid)> = keys.iter().flatten().flat_map(uids_of).collect();
    let mut nameless = HashSet::default();
    for kind in UidKind::ALL {
        let uids: Vec<Uid> = used.iter().filter(|used| used.0 == kind).map(|used| used.1).collect();
        let names = shared.names.of(kind).names(&uids).await?;
        nameless.extend(uids.into_iter().zip(names).filter(|(_, name)| name.is_none()).map(|(uid, _)| (kind, uid)));
    }

    let (mut removals, mut rewrites) = (Mutations::default(), Vec::new());
    for (row, key) in rows.into_iter().zip(keys) {
        check.report.rows += 1;
        let is_removed = match key.map(|key| uids_of(&key).find(|uid| nameless.contains(uid))) {
            Err(reason) => check.bad_key(row, reason),
            Ok(Some((kind, uid))) => check.orphan(row, kind, uid),
            Ok(None) => {
                rewrites.extend(Some(check.cells(row)).filter(|rewrite| !rewrite.is_empty()));
                false
            }
        };
        if is_removed {
            removals.delete_family(row.key(), DATA_FAMILY, LATEST);
        }
    }
    let table = &shared.spaces.numbers().table;
    table.apply(removals).await.map_err(storage)?;
    rewrite::apply(table, rewrites, IfHidden::Restamp).await.map(drop)
}
