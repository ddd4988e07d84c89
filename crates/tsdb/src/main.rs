//! `tsdb`: Tidemark's daemon and its tools.

mod commands;
mod demo;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};
use tidemark_tools::{
    ConfigFlags, Console, OutputClosed, Task, Terminal, compare, config, fsck, import, launch, migrate, query, scan,
    search, uid, upkeep,
};

/// A small HTTP write allocates dozens of times, and costs less with this than with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const AFTER_HELP: &str = "`tsdb COMMAND --help` has examples.

Commands work on the embedded store whether or not a daemon holds it. The exit status is 0 for success, 1 for a \
failure, a search that found nothing or a check that found something, and 2 for wrong usage.";

/// A time series database that speaks OpenTSDB.
#[derive(Parser)]
#[command(name = "tsdb", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon: telnet, HTTP and the web pages on one port
    Tsd(Box<commands::tsd::Args>),
    /// Store the points in text files
    Import(WithSettings<import::Args>),
    /// Run a query and print its answer
    Query(WithSettings<query::Args>),
    /// Print, export or delete stored points
    Scan(WithSettings<scan::Args>),
    /// Look up, assign, rename and delete names; rebuild metadata and trees
    Uid(WithSettings<uid::Args>),
    /// Give metrics their UIDs
    Mkmetric(WithSettings<uid::MakeMetricArgs>),
    /// List the series that have some names
    Search(WithSettings<search::Args>),
    /// Check stored data, and repair it
    Fsck(WithSettings<fsck::Args>),
    /// Merge the embedded store's files, and free the space of deleted data
    Compact(WithSettings<upkeep::CompactArgs>),
    /// Copy the embedded store while writes go on
    Backup(WithSettings<upkeep::BackupArgs>),
    /// Bring a backup back into an empty data directory
    Restore(WithSettings<upkeep::RestoreArgs>),
    /// Copy everything from HBase to the embedded store, or the other way
    Migrate(WithSettings<migrate::Args>),
    /// Ask two servers the same queries, and report the differences
    Compare(Box<compare::Args>),
    /// Create OpenTSDB's tables in HBase
    InitTables(Box<commands::init_tables::Args>),
    /// Check a settings file
    Config(WithSettings<config::Args>),
    /// Print a line for the credentials file
    Credential(commands::credential::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  tsdb completions bash > ~/.local/share/bash-completion/completions/tsdb")]
    Completions { shell: clap_complete::Shell },
    /// Print the version, as telnet's `version` does
    Version,
}

#[derive(Args)]
#[group(skip)]
struct WithSettings<Own: Args> {
    #[command(flatten)]
    args: Own,
    #[command(flatten)]
    flags: ConfigFlags,
}

fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        if error.is::<OutputClosed>() {
            return ExitCode::SUCCESS;
        }
        let _ = Terminal::default().note(&format!("tsdb: {error:#}"));
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    let terminal = Arc::new(Terminal::default());
    let console = &*terminal;
    let on_store = |task, flags: ConfigFlags| launch(task, flags.load(&[])?, None, console);
    let status = match command {
        Command::Tsd(args) => return commands::tsd::run(*args),
        Command::InitTables(args) => return commands::init_tables::run(*args),
        Command::Credential(args) => return commands::credential::run(&args),
        Command::Import(WithSettings { args, flags }) => {
            let (settings, input) = (flags.load(&args.settings())?, args.input(terminal.clone())?);
            launch(Task::Import(args), settings, Some(input), console)
        }
        Command::Query(WithSettings { args, flags }) => on_store(Task::Query(args), flags),
        Command::Scan(WithSettings { args, flags }) => on_store(Task::Scan(args), flags),
        Command::Uid(WithSettings { args, flags }) => {
            let settings = flags.load(&args.settings())?;
            launch(Task::Uid(args), settings, None, console)
        }
        Command::Mkmetric(WithSettings { args, flags }) => on_store(Task::Uid(args.into()), flags),
        Command::Search(WithSettings { args, flags }) => on_store(Task::Search(args), flags),
        Command::Fsck(WithSettings { args, flags }) => match flags.load(&[])?.data_directory() {
            Some(directory) if args.fixes() => fsck::salvage(&directory, console),
            _ => on_store(Task::Fsck(args), flags),
        },
        Command::Compact(WithSettings { args, flags }) => on_store(Task::Compact(args), flags),
        Command::Backup(WithSettings { args, flags }) => on_store(Task::Backup(args), flags),
        Command::Restore(WithSettings { args, flags }) => upkeep::restore(&args, &flags.load(&[])?, console),
        Command::Migrate(WithSettings { args, flags }) => {
            let (plan, settings) = migrate::Plan::new(args, flags)?;
            launch(Task::Migrate(plan), settings, None, console)
        }
        Command::Compare(args) => compare::run(&args, console),
        Command::Config(WithSettings { args, flags }) => config::run(&args, &flags.load(&[])?, console),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tsdb", &mut script);
            console.print(&script).map(|()| 0)
        }
        Command::Version => console.print(tidemark_server::version_text().as_bytes()).map(|()| 0),
    };
    terminal.clear_bar();
    Ok(status?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_arguments_clash() {
        Cli::command().debug_assert();
    }
}
