//! `tsdb fsck` and `tsdb uid fsck`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanBytes;
use serde::{Deserialize, Serialize};
use tidemark::Database;
use tidemark::embedded::{EmbeddedStore, OpenError, Report};
use tidemark::hbase::{FsckReport, FsckScope, HBaseStore, Repairs};
use tidemark_model::UidKind;

use crate::console::{Console, show_bytes};
use crate::launch::require_ownership;
use crate::query_words::Scope;
use crate::{SUCCESS, Status, UNWELCOME_ANSWER, query_words};

const EXAMPLES: &str = "Examples:
  tsdb fsck                                     # the embedded store, all of it
  tsdb fsck --full-scan                         # HBase, every row
  tsdb fsck --fix-all 1d-ago sum sys.cpu.user   # HBase, some rows

The exit status is 1 if there were errors, fixed or not.";

/// The arguments of `tsdb fsck`.
#[derive(Debug, clap::Args, Serialize, Deserialize)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// On HBase: which rows, as for `tsdb scan`
    #[arg(value_name = "QUERY")]
    words: Vec<String>,
    /// On HBase: every row
    #[arg(long, conflicts_with = "words")]
    full_scan: bool,
    /// On HBase: make the repairs that other flags choose. On the embedded store: drop what is damaged, keep the rest
    #[arg(long)]
    fix: bool,
    /// --fix with every repair
    #[arg(long)]
    fix_all: bool,
    /// Merge each row's points into one cell
    #[arg(long, help_heading = "Repairs on HBase")]
    compact: bool,
    /// Keep one of several points for the same time
    #[arg(long, help_heading = "Repairs on HBase")]
    resolve_duplicates: bool,
    /// Keep the one written last instead of the first
    #[arg(long, help_heading = "Repairs on HBase")]
    last_write_wins: bool,
    /// Remove rows with a UID that has no name
    #[arg(long, help_heading = "Repairs on HBase")]
    delete_orphans: bool,
    /// Remove cells of no known kind
    #[arg(long, help_heading = "Repairs on HBase")]
    delete_unknown_columns: bool,
    /// Remove cells whose value cannot be read
    #[arg(long, help_heading = "Repairs on HBase")]
    delete_bad_values: bool,
    /// Remove rows whose key cannot be read
    #[arg(long, help_heading = "Repairs on HBase")]
    delete_bad_rows: bool,
    /// Remove compacted cells that cannot be read
    #[arg(long, help_heading = "Repairs on HBase")]
    delete_bad_compacts: bool,
    // OpenTSDB's scripts may pass these. Scans are always parallel, and repairs always awaited.
    #[arg(long, hide = true)]
    threads: Option<u32>,
    #[arg(long, hide = true)]
    sync: bool,
}

impl Args {
    /// Whether anything is to be changed.
    pub fn fixes(&self) -> bool {
        self.fix || self.fix_all
    }

    fn repairs(&self, db: &Database) -> Repairs {
        let last_write_wins = self.last_write_wins || db.settings().fix_duplicates;
        if self.fix_all {
            return Repairs { last_write_wins, ..Repairs::all() };
        }
        Repairs {
            fix: self.fix,
            compact: self.compact,
            resolve_duplicates: self.resolve_duplicates,
            last_write_wins,
            delete_orphans: self.delete_orphans,
            delete_unknown_columns: self.delete_unknown_columns,
            delete_bad_values: self.delete_bad_values,
            delete_bad_rows: self.delete_bad_rows,
            delete_bad_compacts: self.delete_bad_compacts,
        }
    }
}

pub(crate) async fn run(args: &Args, db: &Database, console: &dyn Console) -> Result<Status> {
    if let Some(store) = db.hbase() {
        return check_rows(args, db, store, console).await;
    }
    let report = db.embedded().context("this store has nothing to check")?.verify_with(&mut show_bytes(console))?;
    let status = print_report(&report, console)?;
    if status != SUCCESS {
        console.note("Restore a backup, or stop the daemon and run `tsdb fsck --fix` to drop the damaged data")?;
    }
    Ok(status)
}

/// `tsdb fsck --fix` on the embedded store, which may be too damaged to open.
pub fn salvage(directory: &Path, console: &dyn Console) -> Result<Status> {
    require_ownership(directory)?;
    console.begin_long_work()?;
    match EmbeddedStore::salvage(directory) {
        Err(error @ OpenError::Locked(_)) => {
            bail!("{error}. Stop the daemon for --fix; a check alone can run beside it")
        }
        report => print_report(&report?, console),
    }
}

fn print_report(Report { files, bytes, series, points, damage }: &Report, console: &dyn Console) -> Result<Status> {
    damage.iter().try_for_each(|fault| console.print_line(&fault.to_string()))?;
    console.print_line(&format!(
        "Files Processed: {files} ({})\nSeries: {series}\nValid Datapoints: {points}\nTotal Errors: {}",
        HumanBytes(*bytes),
        damage.len()
    ))?;
    Ok(if damage.is_empty() { SUCCESS } else { UNWELCOME_ANSWER })
}

async fn check_rows(args: &Args, db: &Database, store: &HBaseStore, console: &dyn Console) -> Result<Status> {
    ensure!(args.full_scan || !args.words.is_empty(), "on HBase, give a query or --full-scan");
    console.begin_long_work()?;
    let (repairs, mut report) = (args.repairs(db), FsckReport::default());
    // A repair under way goes on even if nobody reads of it.
    let mut tell = |finding: String| drop(console.print_line(&finding));
    if args.full_scan {
        store.fsck(FsckScope::Everything, &repairs, &mut report, &mut tell).await?;
    } else {
        let query = query_words::parse_whole(&args.words)?;
        for Scope { selector, hours, .. } in query_words::scopes(&query, db).await? {
            store.fsck(FsckScope::Selected(selector, hours), &repairs, &mut report, &mut tell).await?;
        }
    }
    report.counters().into_iter().try_for_each(|(label, count)| console.print_line(&format!("{label}: {count}")))?;
    Ok(if report.errors() == 0 { SUCCESS } else { UNWELCOME_ANSWER })
}

/// The status is the number of errors, as far as it goes.
pub(crate) async fn check_names(
    db: &Database,
    fixes: bool,
    deletes_unknown: bool,
    console: &dyn Console,
) -> Result<Status> {
    let mut tell = |finding: String| drop(console.print_line(&finding));
    let errors = match db.hbase() {
        Some(store) => store.fsck_uids(fixes, deletes_unknown, &mut tell).await?,
        None => check_mappings(db, &mut tell).await?,
    };
    console.print_line(&if errors == 0 { "No errors found.".to_owned() } else { format!("{errors} errors found.") })?;
    Ok(errors.try_into().unwrap_or(Status::MAX))
}

async fn check_mappings(db: &Database, tell: &mut impl FnMut(String)) -> Result<u64> {
    let mut errors = 0;
    for kind in UidKind::ALL {
        let mut pages = db.catalog().name_pages(kind);
        while let Some(page) = pages.next().await? {
            let uids: Vec<_> = page.iter().map(|&(_, uid)| uid).collect();
            let (names, highest) = (db.store().names(kind, &uids).await?, db.store().highest_uid(kind).await?);
            for ((name, uid), back) in page.iter().zip(names) {
                if back.as_ref() != Some(name) || *uid > highest {
                    tell(format!("{kind} {name} has the UID {} of {}, which stands for {back:?}", uid.0, highest.0));
                    errors += 1;
                }
            }
        }
    }
    Ok(errors)
}
