//! `tsdb config check`.

use anyhow::Result;
use tidemark::{Backend, Settings};

use crate::console::Console;
use crate::{SUCCESS, Status, UNWELCOME_ANSWER};

const EXAMPLES: &str = "Examples:
  tsdb config check --config /etc/opentsdb/opentsdb.conf
  tsdb config check --all";

/// The arguments of `tsdb config`.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Say whether the daemon would take the settings, and what they mean. No store is opened
    #[command(after_help = EXAMPLES)]
    Check {
        /// Print the defaults too
        #[arg(long)]
        all: bool,
        /// Fail also on a key that has no effect
        #[arg(long)]
        strict: bool,
    },
}

/// Runs `tsdb config`.
pub fn run(args: &Args, settings: &Settings, console: &dyn Console) -> Result<Status> {
    let Action::Check { all, strict } = args.action;
    settings.warnings().iter().try_for_each(|warning| console.note(&format!("warning: {warning}")))?;
    settings.rollup_config()?;
    settings.histogram_codec()?;
    if settings.backend == Backend::HBase {
        settings.hbase_options()?;
    }
    tidemark_server::check_settings(settings)?;
    let file = settings.file().map_or_else(|| "none".to_owned(), |file| file.display().to_string());
    let store = match (settings.backend, settings.data_directory()) {
        (Backend::HBase, _) => format!("HBase at {}", settings.zookeeper_quorum),
        (Backend::Embedded, directory) => format!("embedded, in {}", directory.unwrap_or_default().display()),
    };
    console.print_line(&format!("# File: {file}\n# Store: {store}"))?;
    for (key, value) in settings.shown().into_iter().filter(|(key, _)| all || settings.was_given(key)) {
        console.print_line(format!("{key} = {value}").trim_end())?;
    }
    Ok(if strict && !settings.warnings().is_empty() { UNWELCOME_ANSWER } else { SUCCESS })
}
