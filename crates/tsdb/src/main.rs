//! `tsdb`: Tidemark's daemon and its tools.

mod commands;
mod demo;
mod flags;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A time series database that speaks OpenTSDB.
#[derive(Parser)]
#[command(name = "tsdb", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon: telnet, HTTP and the web pages on one port
    Tsd(Box<commands::tsd::Args>),
    /// Create OpenTSDB's tables in HBase
    InitTables(Box<commands::init_tables::Args>),
    /// Print a line for the credentials file
    Credential(commands::credential::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Tsd(args) => commands::tsd::run(*args),
        Command::InitTables(args) => commands::init_tables::run(*args),
        Command::Credential(args) => commands::credential::run(&args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("tsdb: {error:#}");
        ExitCode::FAILURE
    })
}
