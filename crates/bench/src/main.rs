//! Races a `tsdb` binary against other stores on loopback, and prints the results as Markdown tables.
//!
//! The sides run one after another, each on a fresh data directory. Whatever fits in memory is prepared before the
//! clock starts, and no time is printed for a side that lost a point or whose answer has another shape than the
//! first side's.

mod billion;
mod dataset;
mod features;
mod feed;
mod hbase;
mod http;
mod machine;
mod options;
mod peers;
mod queries;
mod races;
mod report;
mod send;
mod server;
mod timing;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::options::{Data, Options, Race};
use crate::races::Track;

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if options.print {
        return match print_lines(&options) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::SUCCESS),
        };
    }
    if options.ticktock.is_some() {
        machine::enter_private_network()?;
    }
    std::fs::create_dir_all(&options.dir)?;
    println!("{}\n", machine::describe(&options.dir)?);
    if let Some(local_hbase) = &options.hbase {
        return Ok(if hbase::run(&options, local_hbase)? { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    let peers = options.peers();
    let mut first_side_finished = true;
    for &data in options.data.iter().filter(|&&data| options.races(data).iter().any(Race::uses_data_set)) {
        let dataset = options.dataset(data)?;
        println!("## {dataset}\n");
        let track = Track { options: &options, dataset: &dataset, peers: &peers };
        for &race in options.races(data) {
            first_side_finished &= track.run(race)?;
        }
    }
    if options.race.contains(&Race::Features) {
        first_side_finished &= races::run_on_tidemark(&options, "features", features::race)?;
    }
    if options.race.contains(&Race::Billion) {
        first_side_finished &= races::run_on_tidemark(&options, "billion", billion::race)?;
    }
    Ok(if first_side_finished { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print_lines(options: &Options) -> io::Result<()> {
    let (fleet, steps) = options.fleet(options.data.first().copied().unwrap_or(Data::Fleet));
    let mut collectors = fleet.start();
    let mut lines = Vec::new();
    for _ in 0..steps {
        lines.clear();
        collectors.step(|sample| sample.write_put_line(&mut lines));
        io::stdout().write_all(&lines)?;
    }
    Ok(())
}
