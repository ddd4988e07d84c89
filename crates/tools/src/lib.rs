//! The commands of `tsdb`, each as its arguments and a function.
//!
//! A [`Task`] is written once, against a `Database` and a `Console`. `launch` runs it in this process if the store can
//! be opened. If a daemon holds the store, `relay` sends the task over the admin socket, where the daemon runs the same
//! code and sends back whatever it says.

pub mod compare;
pub mod config;
mod console;
mod flags;
pub mod fsck;
mod fuzz;
pub mod import;
mod java_text;
mod launch;
pub mod migrate;
pub mod query;
mod query_words;
mod relay;
pub mod scan;
pub mod search;
pub mod uid;
pub mod upkeep;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tidemark::Database;

pub use crate::console::{Console, OutputClosed, Terminal};
pub use crate::flags::ConfigFlags;
#[doc(hidden)]
pub use crate::fuzz::fuzz;
use crate::import::Input;
pub use crate::launch::launch;
pub use crate::relay::serve;

/// The exit status of a command that ran to its end.
pub type Status = u8;

const SUCCESS: Status = 0;
/// A search found nothing, or a check found something.
const UNWELCOME_ANSWER: Status = 1;

/// A command that needs an open store.
#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    /// `tsdb import`
    Import(import::Args),
    /// `tsdb query`
    Query(query::Args),
    /// `tsdb scan`
    Scan(scan::Args),
    /// `tsdb uid` and `tsdb mkmetric`
    Uid(uid::Args),
    /// `tsdb fsck`
    Fsck(fsck::Args),
    /// `tsdb search`
    Search(search::Args),
    /// `tsdb compact`
    Compact(upkeep::CompactArgs),
    /// `tsdb backup`
    Backup(upkeep::BackupArgs),
    /// `tsdb migrate`, on its embedded side.
    Migrate(migrate::Plan),
}

impl Task {
    /// Tasks compute and print without yielding, so each needs a thread of its own.
    async fn run(self, db: &Database, console: &dyn Console, input: Input) -> Result<Status> {
        match self {
            Self::Import(args) => import::run(&args, db, console, input).await,
            Self::Query(args) => query::run(&args, db, console).await,
            Self::Scan(args) => scan::run(&args, db, console).await,
            Self::Uid(args) => uid::run(args, db, console).await,
            Self::Fsck(args) => fsck::run(&args, db, console).await,
            Self::Search(args) => search::run(args, db, console).await,
            Self::Compact(args) => upkeep::compact(&args, db, console),
            Self::Backup(args) => upkeep::backup(&args, db, console),
            Self::Migrate(plan) => migrate::run(&plan, db, console).await,
        }
    }

    /// Any other task takes a missing store for a mistyped directory.
    fn may_create_store(&self) -> bool {
        match self {
            Self::Import(_) => true,
            Self::Uid(args) => args.assigns(),
            Self::Migrate(plan) => plan.fills_embedded_store(),
            _ => false,
        }
    }
}
