use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tempfile::TempDir;
use tidemark_embedded::EmbeddedStore;
use tidemark_model::Store;
use tidemark_testkit::conformance::{self, Subject};

use crate::open;

struct Settled {
    store: Mutex<Arc<EmbeddedStore>>,
    directory: TempDir,
    by_reopening: bool,
}

impl Settled {
    fn new(by_reopening: bool) -> Self {
        let directory = TempDir::new().expect("a directory is made");
        Self { store: Mutex::new(open(directory.path())), directory, by_reopening }
    }
}

#[async_trait]
impl Subject for Settled {
    fn store(&self) -> Arc<dyn Store> {
        self.store.lock().clone()
    }

    async fn settle(&self) {
        if self.by_reopening {
            self.store().close().await.expect("the store closes");
            *self.store.lock() = open(self.directory.path());
        } else {
            self.store.lock().compact().expect("the store compacts");
        }
        assert_eq!(self.store.lock().verify().map(|report| report.damage), Ok(Vec::new()));
    }
}

mod compacted {
    tidemark_testkit::conformance_tests!(super::Settled::new(false));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_case_passes_on_one_store_that_is_reopened() {
    conformance::run_all(&Settled::new(true)).await;
}
