//! The commands that work on a store.

mod import;
mod java;
mod output;
mod upkeep;

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{Tsd, tsdb};

/// A store, and a working directory for the commands that are run on it.
struct Place {
    folder: TempDir,
    flags: Vec<String>,
}

#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Place {
    fn with(flags: impl IntoIterator<Item = String>) -> Self {
        Self { folder: TempDir::new().expect("a temporary folder"), flags: flags.into_iter().collect() }
    }

    /// A new embedded store that no daemon holds.
    fn alone() -> Self {
        Self::with(["--data-dir=data".to_owned()])
    }

    fn behind(daemon: &Tsd) -> Self {
        Self::with([format!("--data-dir={}", daemon.data_dir().display())])
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).expect("a file");
    }

    fn command(&self, words: &str) -> Command {
        let mut command = tsdb();
        command.current_dir(&self.folder).args(words.split(' ')).args(&self.flags);
        command
    }

    fn run(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words))
    }

    /// The output of a command that must succeed.
    #[track_caller]
    fn ok(&self, words: &str) -> String {
        let ran = self.run(words);
        assert_eq!(ran.status, Some(0), "{words}: {}{}", ran.out, ran.err);
        ran.out
    }

    #[track_caller]
    fn fails(&self, words: &str, status: i32, message: &str) {
        let ran = self.run(words);
        assert!(ran.status == Some(status) && ran.err.contains(message), "{words}: {ran:?}");
    }

    #[track_caller]
    fn import(&self, lines: &str) {
        self.write("lines", lines);
        self.ok("import lines");
    }

    fn export(&self) -> String {
        self.ok("scan --import --all")
    }
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().expect("tsdb runs");
        let text = |bytes| String::from_utf8(bytes).expect("text");
        Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

/// Runs a test on a store of its own, and again on one that a daemon holds.
fn with_and_without_daemon(test: impl Fn(&Place)) {
    test(&Place::alone());
    test(&Place::behind(&Tsd::start(&[])));
}

/// Lines of one series, a second apart, each with its number as its value.
fn numbered_lines(metric: &str, numbers: std::ops::Range<u32>) -> String {
    numbers.map(|number| format!("{metric} {} {number} host=a\n", 1_356_998_400 + number)).collect()
}
