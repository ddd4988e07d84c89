//! The embedded store through its public interface, on a real disk.

mod conformance;

use std::path::Path;
use std::sync::Arc;

use tidemark_embedded::{EmbeddedStore, Options};

fn open(directory: &Path) -> Arc<EmbeddedStore> {
    Arc::new(EmbeddedStore::open(directory, Options::default()).expect("the store opens"))
}
