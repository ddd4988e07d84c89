//! A value that is read from files, and read again when they change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;

use crate::StartError;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Makes the value from the content of each file, or says what is wrong.
type Parse<T> = fn(&[Vec<u8>]) -> Result<T, String>;

pub(super) struct Watched<T> {
    paths: Vec<PathBuf>,
    parse: Parse<T>,
    first_read: Vec<Vec<u8>>,
    current: RwLock<Arc<T>>,
}

fn read(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>, String> {
    paths.iter().map(|path| std::fs::read(path).map_err(|error| error.to_string())).collect()
}

fn describe(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" and ")
}

impl<T> Watched<T> {
    pub fn load(paths: Vec<PathBuf>, parse: Parse<T>) -> Result<Self, StartError> {
        let unusable = |problem| StartError(format!("cannot use {}: {problem}", describe(&paths)));
        let first_read = read(&paths).map_err(unusable)?;
        let current = Arc::new(parse(&first_read).map_err(unusable)?).into();
        Ok(Self { paths, parse, first_read, current })
    }

    pub fn current(&self) -> Arc<T> {
        self.current.read().clone()
    }

    /// A change counts once it has been read twice, so that a file caught half written is never used.
    pub async fn watch(&self) {
        let mut taken = Ok(self.first_read.clone());
        let mut last_read = taken.clone();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let paths = self.paths.clone();
            let Ok(contents) = tokio::task::spawn_blocking(move || read(&paths)).await else { return };
            if contents == last_read && contents != taken {
                taken = contents.clone();
                match contents.clone().and_then(|contents| (self.parse)(&contents)) {
                    Ok(value) => {
                        *self.current.write() = Arc::new(value);
                        tracing::info!("Reloaded {}", describe(&self.paths));
                    }
                    Err(problem) => tracing::error!(
                        "Cannot use {}, so the last good content stands: {problem}",
                        describe(&self.paths)
                    ),
                }
            }
            last_read = contents;
        }
    }
}
