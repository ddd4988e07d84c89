//! The embedded store through its public interface, on a real disk.

mod conformance;
mod directory;
mod formats;
mod retention;

use std::path::Path;
use std::sync::Arc;

use tidemark_embedded::{EmbeddedStore, Options};
use tidemark_model::Store;

fn open(directory: &Path) -> Arc<EmbeddedStore> {
    Arc::new(EmbeddedStore::open(directory, Options::default()).expect("the store opens"))
}

fn statistic(store: &EmbeddedStore, name: &str) -> u64 {
    store.statistics().iter().find(|statistic| statistic.name == name).expect("the statistic exists").value
}

fn directory_bytes(directory: &Path) -> u64 {
    let size = |entry: std::io::Result<std::fs::DirEntry>| Ok(entry?.metadata()?.len());
    std::fs::read_dir(directory).and_then(|entries| entries.map(size).sum()).expect("the directory can be read")
}
