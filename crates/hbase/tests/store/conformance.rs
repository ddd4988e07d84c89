//! The promises of `Store` and `Table`, checked before and after compaction.

use std::sync::Arc;

use async_trait::async_trait;
use tidemark_hbase::{CellFormat, HBaseStore, Options};
use tidemark_model::Store;
use tidemark_testkit::conformance::{self, Case, Subject};

use crate::support;

struct OnHBase(Arc<HBaseStore>);

#[async_trait]
impl Subject for OnHBase {
    fn store(&self) -> Arc<dyn Store> {
        self.0.clone()
    }

    async fn settle(&self) {
        self.0.compact().await.expect("compaction");
        self.0.drop_caches();
    }
}

async fn subject(options: Options) -> OnHBase {
    OnHBase(Arc::new(support::open(&options).await))
}

mod unsalted {
    tidemark_testkit::conformance_tests!(super::subject(crate::support::unsalted().await).await);
}

mod salted {
    tidemark_testkit::conformance_tests!(super::subject(crate::support::salted().await).await);
}

#[tokio::test]
async fn packed_and_appended_cells_keep_the_promises_about_points() {
    for cells in [CellFormat::Packed, CellFormat::Appended] {
        let subject = subject(Options { cells, ..support::unsalted().await }).await;
        conformance::points::come_back_exactly(&Case::new(&subject)).await;
        conformance::points::take_the_last_write(&Case::new(&subject)).await;
        conformance::points::of_each_kind_stay_apart(&Case::new(&subject)).await;
        conformance::points::from_several_writers_all_arrive(&Case::new(&subject)).await;
        conformance::selection::deletes_exactly_what_it_names(&Case::new(&subject)).await;
        conformance::selection::finds_the_last_point(&Case::new(&subject)).await;
    }
}
