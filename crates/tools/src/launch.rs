//! Finds whoever can run a task: this process, or the daemon that holds the store.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tidemark::{Database, OpenError, Settings};
use tidemark_server::{admin_socket, logging};
use tokio::runtime::Runtime;

use crate::console::{Console, OutputClosed};
use crate::import::Input;
use crate::{Status, Task, relay};

/// How long to wait for a store that another command holds, or whose daemon is starting or stopping.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
const LOCK_RETRY: Duration = Duration::from_millis(50);

/// Runs a task on the store that the settings name. `input` is for `import`.
pub fn launch(task: Task, settings: Settings, input: Option<Input>, console: &dyn Console) -> Result<Status> {
    let changes_after_printing = matches!(&task, Task::Scan(args) if args.delete);
    match run_somewhere(task, settings, input, console) {
        Err(error) if changes_after_printing && error.is::<OutputClosed>() => bail!("{error}, so nothing was deleted"),
        outcome => outcome,
    }
}

fn run_somewhere(task: Task, mut settings: Settings, input: Option<Input>, console: &dyn Console) -> Result<Status> {
    // Looking at rows must not rewrite them.
    settings.compaction &= matches!(task, Task::Import(_));
    if !settings.was_given("tsd.log.level") {
        settings.log_level = "warn".parse()?;
    }
    logging::init(&settings);
    let directory = settings.data_directory();
    if let Some(directory) = directory.as_deref().filter(|_| !task.may_create_store()) {
        require_store(directory)?;
    }
    let started = Instant::now();
    loop {
        if let Some(directory) = &directory {
            if let Some(socket) = find_daemon(directory)? {
                return relay::request(socket, &task, input, console);
            }
            require_ownership(directory)?;
        }
        let runtime = Runtime::new()?;
        match runtime.block_on(Database::open(settings.clone())) {
            Err(OpenError::Locked(_)) if started.elapsed() < LOCK_PATIENCE => std::thread::sleep(LOCK_RETRY),
            Err(error) => return Err(error.into()),
            Ok(db) => {
                let input = input.unwrap_or_else(|| Box::new(std::iter::empty()));
                let outcome = runtime.block_on(task.run(&db, console, input));
                let closed = runtime.block_on(db.close()).context("cannot close the store");
                return outcome.and_then(|status| closed.map(|()| status));
            }
        }
    }
}

fn find_daemon(directory: &Path) -> Result<Option<UnixStream>> {
    match admin_socket::connect(directory) {
        Ok(socket) => Ok(Some(socket)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot use {}", directory.display())),
    }
}

fn require_store(directory: &Path) -> Result<()> {
    match directory.read_dir().map(|mut entries| entries.next().is_some()) {
        Ok(true) => Ok(()),
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot use {}", directory.display()))
        }
        _ => bail!("there is no store in {}. Name its directory with --data-dir", directory.display()),
    }
}

/// Files that root made in another user's store would lock that user's daemon out.
pub fn require_ownership(directory: &Path) -> Result<()> {
    let Ok(owner) = directory.metadata().map(|metadata| metadata.uid()) else { return Ok(()) };
    ensure!(
        owner == 0 || !rustix::process::geteuid().is_root(),
        "{} belongs to another user, who could not use files that root made there. Run this after `sudo -u '#{owner}'`",
        directory.display()
    );
    Ok(())
}
