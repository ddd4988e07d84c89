//! `tsdb search`.

use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tidemark::Database;
use tidemark::catalog::SeriesPattern;
use tidemark_model::Window;

use crate::console::{Console, Printer};
use crate::java_text::tag_words;
use crate::{SUCCESS, Status, UNWELCOME_ANSWER};

const EXAMPLES: &str = "Examples:
  tsdb search lookup sys.cpu.user dc=lga
  tsdb search lookup host=        # every series with that key
  tsdb search lookup =web01       # every series with that value";

/// The arguments of `tsdb search`.
#[derive(Debug, clap::Args, Serialize, Deserialize)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    search: Search,
    /// On HBase: read the rows of all time, instead of the recent ones and the meta table
    #[arg(long, global = true)]
    use_data_table: bool,
}

#[derive(Debug, clap::Subcommand, Serialize, Deserialize)]
enum Search {
    /// List series, each as its TSUID, metric and tags
    #[command(after_help = EXAMPLES)]
    Lookup {
        /// [METRIC] [KEY=VALUE] [KEY=] [=VALUE]...
        #[arg(required = true, value_name = "WORD")]
        words: Vec<String>,
    },
}

pub(crate) async fn run(args: Args, db: &Database, console: &dyn Console) -> Result<Status> {
    let Search::Lookup { words } = args.search;
    let mut words = words.into_iter().peekable();
    let metric = words.next_if(|word| !word.contains('=')).filter(|metric| metric != "*");
    let pattern = SeriesPattern { metric, tags: words.map(|word| word.parse()).collect::<Result<_, _>>()? };
    let found = db.catalog().lookup_within(&pattern, args.use_data_table.then_some(Window::ALL), usize::MAX).await?;
    let names = db.catalog().names(&found).await?;
    let mut in_order: Vec<_> = found.iter().collect();
    in_order.sort_unstable();
    let (mut printer, mut tags, mut status) = (Printer::new(console), Vec::new(), UNWELCOME_ANSWER);
    for series in in_order {
        let Some(metric) = names.of(series, &mut tags) else { continue };
        writeln!(printer.text, "{} {metric}{}", series.tsuid(db.store().uid_widths()), tag_words(&tags))?;
        printer.print_if_full()?;
        status = SUCCESS;
    }
    printer.print().map(|()| status)
}
