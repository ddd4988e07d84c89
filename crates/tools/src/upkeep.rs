//! `tsdb compact`, `tsdb backup` and `tsdb restore`, which are for the embedded store.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};
use indicatif::HumanBytes;
use serde::{Deserialize, Serialize};
use tidemark::embedded::{Copied, EmbeddedStore};
use tidemark::{Database, Settings};

use crate::console::{Console, counted, show_bytes};
use crate::launch::require_ownership;
use crate::{SUCCESS, Status};

const NO_BACKUP_ON_HBASE: &str = "this is for the embedded store. On HBase, take and restore snapshots of the tables";

/// The arguments of `tsdb compact`.
#[derive(Debug, clap::Args, Serialize, Deserialize)]
pub struct CompactArgs {
    /// Only compress the points that are in memory and the log, and merge no files
    #[arg(long)]
    flush_only: bool,
}

/// The arguments of `tsdb backup`.
#[derive(Debug, clap::Args, Serialize, Deserialize)]
#[command(after_help = "Example:\n  tsdb backup /var/backups/tidemark\n\n\
    Running it again copies only what is new. If a daemon holds the store, the daemon writes the backup.")]
pub struct BackupArgs {
    /// The backup's directory
    #[arg(value_parser = PathBufValueParser::new().try_map(std::path::absolute))]
    to: PathBuf,
}

/// The arguments of `tsdb restore`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  tsdb restore /var/backups/tidemark --data-dir /var/lib/tidemark\n\n\
    A data directory that holds a store is refused.")]
pub struct RestoreArgs {
    /// The backup's directory
    from: PathBuf,
}

pub(crate) fn compact(
    CompactArgs { flush_only }: &CompactArgs,
    db: &Database,
    console: &dyn Console,
) -> Result<Status> {
    let store = db.embedded().context("this is for the embedded store. On HBase, use `tsdb fsck --fix --compact`")?;
    let size = || db.statistics().iter().find(|found| found.name == "storage.bytes").map_or(0, |found| found.value);
    let before = size();
    console.begin_long_work()?;
    if *flush_only { store.flush() } else { store.compact() }?;
    console.note(&format!("Compacted {} to {}", HumanBytes(before), HumanBytes(size()))).map(|()| SUCCESS)
}

pub(crate) fn backup(BackupArgs { to }: &BackupArgs, db: &Database, console: &dyn Console) -> Result<Status> {
    let copied = db.embedded().context(NO_BACKUP_ON_HBASE)?.backup(to, &mut show_bytes(console))?;
    let reused = HumanBytes(copied.reused_bytes);
    console.note(&format!("{} to {}; {reused} was there already", describe(copied), to.display())).map(|()| SUCCESS)
}

/// Runs `tsdb restore`.
pub fn restore(RestoreArgs { from }: &RestoreArgs, settings: &Settings, console: &dyn Console) -> Result<Status> {
    let to = settings.data_directory().context(NO_BACKUP_ON_HBASE)?;
    require_ownership(&to)?;
    let copied = EmbeddedStore::restore(from, &to, &mut show_bytes(console))?;
    console.note(&format!("{} to {}", describe(copied), to.display())).map(|()| SUCCESS)
}

fn describe(copied: Copied) -> String {
    format!("Copied {} in {}", HumanBytes(copied.bytes), counted(copied.files, "file"))
}
