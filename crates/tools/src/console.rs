//! Where a command's output, remarks and progress go.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tidemark::Error;

/// How much output is gathered before it is handed on.
const PRINT_BYTES: usize = 128 << 10;
/// Work that ends sooner than this shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(300);

/// The user's end of a command. A call fails once the user has left.
pub trait Console: Sync {
    /// Writes to standard output.
    fn print(&self, bytes: &[u8]) -> Result<()>;

    /// Waits until all that was printed has been written.
    fn flush(&self) -> Result<()>;

    /// Writes a line to standard error.
    fn note(&self, text: &str) -> Result<()>;

    /// Tells how far long work has come.
    fn progress(&self, progress: Progress) -> Result<()>;

    /// Tells that work has begun whose length is not known.
    fn begin_long_work(&self) -> Result<()> {
        self.progress(Progress { unit: Unit::Time, done: 0, total: None })
    }

    /// Writes a line to standard output.
    fn print_line(&self, text: &str) -> Result<()> {
        self.print(format!("{text}\n").as_bytes())
    }
}

/// Whatever read standard output has closed it, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct OutputClosed;

/// How far one stage of long work has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub unit: Unit,
    pub done: u64,
    pub total: Option<u64>,
}

/// What a [`Progress`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    Bytes,
    Points,
    Metrics,
    Queries,
    /// Work that cannot be counted, of which only the time is shown.
    Time,
}

impl Unit {
    pub fn of(self, done: u64, total: u64) -> Progress {
        Progress { unit: self, done, total: Some(total) }
    }
}

/// This process's standard output and error. It draws a bar only if the latter is a terminal.
#[derive(Default)]
pub struct Terminal {
    bar: Mutex<Option<(Unit, ProgressBar)>>,
}

impl Terminal {
    /// Removes the bar, if there is one.
    pub fn clear_bar(&self) {
        if let Some((_, bar)) = self.bar.lock().take() {
            bar.finish_and_clear();
        }
    }

    fn beside_bar<T>(&self, write: impl FnOnce() -> T) -> T {
        match &*self.bar.lock() {
            Some((_, bar)) => bar.suspend(write),
            None => write(),
        }
    }
}

impl Console for Terminal {
    fn print(&self, bytes: &[u8]) -> Result<()> {
        let write = || io::stdout().write_all(bytes);
        as_output(if io::stdout().is_terminal() { self.beside_bar(write) } else { write() })
    }

    fn flush(&self) -> Result<()> {
        as_output(io::stdout().flush())
    }

    fn note(&self, text: &str) -> Result<()> {
        // Work is not given up for want of a place to remark on it.
        let _ = self.beside_bar(|| writeln!(io::stderr(), "{text}"));
        Ok(())
    }

    fn progress(&self, Progress { unit, done, total }: Progress) -> Result<()> {
        if self.bar.lock().as_ref().is_some_and(|(shown, bar)| *shown != unit || bar.length() != total) {
            self.clear_bar();
        }
        let mut bar = self.bar.lock();
        let (_, bar) = bar.get_or_insert_with(|| (unit, new_bar(unit, total)));
        if bar.elapsed() > BAR_DELAY {
            bar.set_position(done);
        }
        Ok(())
    }
}

fn new_bar(unit: Unit, total: Option<u64>) -> ProgressBar {
    let count = match unit {
        Unit::Bytes => "{bytes}, {bytes_per_sec}",
        Unit::Points => "{human_pos} points, {per_sec:0}",
        Unit::Metrics => "{human_pos} metrics, {per_sec:0}",
        Unit::Queries => "{human_pos} queries, {per_sec:0}",
        Unit::Time => "{spinner} working",
    };
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), format!("{{wide_bar}} {count}, {{eta}} left")),
        None => (ProgressBar::no_length(), format!("{count}, {{elapsed}}")),
    };
    bar.set_style(ProgressStyle::with_template(&template).expect("the templates are well formed"));
    if unit == Unit::Time {
        bar.enable_steady_tick(BAR_DELAY);
    }
    bar
}

fn as_output(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(OutputClosed.into()),
        other => other.context("cannot write the output"),
    }
}

/// Passes the embedded store's progress on.
pub fn show_bytes(console: &dyn Console) -> impl FnMut(u64, u64) -> Result<(), Error> {
    |done, total| console.progress(Unit::Bytes.of(done, total)).map_err(|error| Error::Cancelled(error.to_string()))
}

/// Gathers lines, and prints them many at a time.
pub struct Printer<'a> {
    console: &'a dyn Console,
    pub text: Vec<u8>,
}

impl<'a> Printer<'a> {
    pub fn new(console: &'a dyn Console) -> Self {
        Self { console, text: Vec::new() }
    }

    /// Call it between lines.
    #[inline]
    pub fn print_if_full(&mut self) -> Result<()> {
        if self.text.len() < PRINT_BYTES { Ok(()) } else { self.print() }
    }

    pub fn print(&mut self) -> Result<()> {
        self.console.print(&self.text)?;
        self.text.clear();
        Ok(())
    }
}

/// A count and its noun, such as `1 point` or `12,000 points`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
