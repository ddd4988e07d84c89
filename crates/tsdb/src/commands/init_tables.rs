//! `tsdb init-tables`: OpenTSDB's tables, made without an HBase shell.

use std::process::ExitCode;

use anyhow::{Context, ensure};
use tidemark::Backend;
use tidemark::hbase::{NewTables, TableState, create_tables};
use tidemark_model::Period;
use tidemark_tools::ConfigFlags;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tsdb init-tables --zkquorum zk1,zk2,zk3
  tsdb init-tables --config /etc/opentsdb/opentsdb.conf --compression zstd --ttl 2y

Salt and UID widths come from the settings, and cannot be changed once there is data.")]
pub struct Args {
    /// How HBase compresses its files; the region servers must have the codec
    #[arg(long, default_value = "snappy", ignore_case = true)]
    #[arg(value_parser = ["none", "snappy", "gz", "lz4", "lzo", "zstd"])]
    compression: String,
    /// How long HBase keeps points after they are written, such as 90d or 2y [default: for ever]
    #[arg(long, value_name = "DURATION")]
    ttl: Option<Period>,
    #[command(flatten)]
    config: ConfigFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let settings = args.config.load(&[])?;
    ensure!(
        settings.backend == Backend::HBase,
        "the embedded store needs no tables; for HBase, give --zkquorum or a --config that names it"
    );
    let seconds =
        |ttl: Period| i32::try_from(ttl.ms() / 1000).ok().filter(|&seconds| seconds > 0).map(i32::unsigned_abs);
    let ttl_secs = args.ttl.map(|ttl| seconds(ttl).context("--ttl must be from a second to 68 years")).transpose()?;
    let new = NewTables { compression: args.compression.to_ascii_uppercase(), ttl_secs };
    for (table, state) in tokio::runtime::Runtime::new()?.block_on(create_tables(&settings.hbase_options()?, &new))? {
        match state {
            TableState::Created { regions: 1 } => println!("Created {table}"),
            TableState::Created { regions } => println!("Created {table}, in {regions} regions"),
            TableState::Existed => println!("{table} exists, and is left as it is"),
        }
    }
    Ok(ExitCode::SUCCESS)
}
