//! `tsdb import`. Pieces of the input are parsed on every core, and stored in their order so that the later of two
//! lines wins.

pub(crate) mod input;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use tidemark::{Database, Ingest};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use self::input::MAX_LINE_BYTES;
pub(crate) use self::input::open;
pub use self::input::{Input, Piece};
use crate::console::{Console, counted};
use crate::{SUCCESS, Status};

/// Enough that the store never waits for a parser to be woken.
const PIECES_AHEAD: usize = 16;
/// Further bad lines are only counted.
const MAX_LINES_NAMED: u64 = 1000;

const EXAMPLES: &str = "Examples:
  tsdb import points.txt older/*.gz
  tsdb scan --import --all --data-dir old | tsdb import --data-dir new -

Each line is `[put] metric time value key=value...`, in any order of time.";

/// The arguments of `tsdb import`.
#[derive(Debug, clap::Args, Serialize, Deserialize)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Plain or gzip files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    #[serde(skip)]
    paths: Vec<PathBuf>,
    /// Report bad lines and carry on, instead of stopping at the first
    #[arg(long)]
    skip_errors: bool,
    /// Let points bring new metrics, on HBase too
    #[arg(long)]
    auto_metric: bool,
}

impl Args {
    /// The settings that the flags stand for.
    pub fn settings(&self) -> [(&'static str, Option<String>); 1] {
        [("tsd.core.auto_create_metrics", self.auto_metric.then(|| "true".to_owned()))]
    }

    /// Starts reading the files, and shows the console how far that has come.
    pub fn input(&self, console: Arc<dyn Console + Send>) -> Result<Input> {
        input::read(self.paths.clone(), console)
    }
}

enum Step {
    Parsing(JoinHandle<Parsed>),
    File(String),
    LongLine,
    Unreadable(String),
}

struct Parsed {
    text: Vec<u8>,
    line_count: usize,
    /// Its positions count lines from 0.
    points: Ingest,
}

impl Parsed {
    fn new(db: &Database, text: Vec<u8>) -> Self {
        let mut points = db.ingest();
        Self { line_count: points.import_lines(&text, 0), text, points }
    }
}

struct Import<'a> {
    db: &'a Database,
    console: &'a dyn Console,
    skips_errors: bool,
    ingest: Ingest,
    file: String,
    /// The number of the file's next line.
    line: usize,
    stored: u64,
    skipped: u64,
}

pub(crate) async fn run(args: &Args, db: &Database, console: &dyn Console, input: Input) -> Result<Status> {
    let started = Instant::now();
    let (ingest, skips_errors) = (db.ingest(), args.skip_errors);
    let mut import = Import { db, console, skips_errors, ingest, file: String::new(), line: 1, stored: 0, skipped: 0 };
    let outcome = import.take_steps(parse_ahead(db.clone(), input)).await;
    import.ingest.commit().await.context("the store failed, and may lack some points. Importing them again is safe")?;
    let stored = counted(import.stored, "point");
    if let Err(error) = outcome {
        let hint = if skips_errors || error.is::<tidemark::Error>() {
            ""
        } else {
            " --skip-errors carries on past bad lines."
        };
        bail!("{error:#}\nStopped there, with the {stored} before it stored.{hint}");
    }
    let skipped = if import.skipped > 0 {
        format!(", and skipped {}", counted(import.skipped, "bad line"))
    } else {
        String::new()
    };
    console.note(&format!("Imported {stored} in {:.2} s{skipped}", started.elapsed().as_secs_f64()))?;
    Ok(SUCCESS)
}

/// The reader is left behind if the import stops early, since it may be waiting on a pipe.
fn parse_ahead(db: Database, input: Input) -> mpsc::Receiver<Step> {
    let (sender, steps) = mpsc::channel(PIECES_AHEAD);
    let runtime = Handle::current();
    let start = move |piece| match piece {
        Piece::Lines(text) => {
            let db = db.clone();
            Step::Parsing(runtime.spawn_blocking(move || Parsed::new(&db, text)))
        }
        Piece::File(name) => Step::File(name),
        Piece::LongLine => Step::LongLine,
        Piece::Unreadable(reason) => Step::Unreadable(reason),
    };
    thread::spawn(move || input.map(start).try_for_each(|step| sender.blocking_send(step)).is_ok());
    steps
}

impl Import<'_> {
    async fn take_steps(&mut self, mut steps: mpsc::Receiver<Step>) -> Result<()> {
        while let Some(step) = steps.recv().await {
            match step {
                Step::Parsing(parsing) => self.store(parsing.await?).await?,
                Step::File(name) => (self.file, self.line) = (name, 1),
                Step::LongLine => {
                    self.bad_line(0, &format!("the line is longer than {MAX_LINE_BYTES} bytes"))?;
                    self.line += 1;
                }
                Step::Unreadable(reason) => {
                    let failure = tidemark::Error::Invalid(format!("cannot read on: {reason}"));
                    return Err(failure).context(self.place(0));
                }
            }
        }
        Ok(())
    }

    async fn store(&mut self, mut parsed: Parsed) -> Result<()> {
        let mut first_refusal = None;
        while !self.skips_errors
            && let Some(refusal) = parsed.points.first_refusal().await.with_context(|| self.place(0))?
        {
            let before = parsed.text.split_inclusive(|&byte| byte == b'\n').take(refusal.position);
            parsed = Parsed::new(self.db, before.flatten().copied().collect());
            first_refusal = Some(refusal);
        }
        self.ingest.take_over(parsed.points);
        let outcome = self.ingest.flush().await.with_context(|| self.place(0))?;
        self.stored += outcome.accepted as u64;
        for refusal in outcome.refusals.iter().chain(&first_refusal) {
            self.bad_line(refusal.position, &refusal.reason.to_string())?;
        }
        self.skipped += (outcome.refused() - outcome.refusals.len()) as u64;
        self.line += parsed.line_count;
        Ok(())
    }

    fn bad_line(&mut self, lines_ahead: usize, reason: &str) -> Result<()> {
        let message = format!("{}: {reason}", self.place(lines_ahead));
        self.skipped += 1;
        match self.skipped {
            _ if !self.skips_errors => Err(anyhow!(message)),
            ..MAX_LINES_NAMED => self.console.note(&message),
            MAX_LINES_NAMED => self.console.note(&format!("{message}\nFurther bad lines are only counted")),
            _ => Ok(()),
        }
    }

    fn place(&self, lines_ahead: usize) -> String {
        format!("{}:{}", self.file, self.line + lines_ahead)
    }
}
