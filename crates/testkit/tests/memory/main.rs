//! The model keeps the promises that it is used to check.

use std::sync::Arc;

use tidemark_model::{Store, UidWidths};
use tidemark_testkit::{Layout, MemoryOptions, MemoryStore, conformance, conformance_tests, dump, put_lines};

conformance_tests!(Arc::new(MemoryStore::new()) as Arc<dyn Store>);

#[tokio::test]
async fn cases_can_share_a_store_that_gives_hours_and_summaries() {
    let store: Arc<dyn Store> = Arc::new(MemoryStore::new().view(Layout::Hourly, true));
    conformance::run_all(&store).await;
}

#[tokio::test]
async fn a_full_uid_space_fails_only_new_names() {
    let uid_widths = UidWidths { tag_value: 1, ..UidWidths::default() };
    let store = MemoryStore::with_options(MemoryOptions { uid_widths, ..MemoryOptions::default() });
    conformance::names::run_out_one_at_a_time(&store).await;
}

#[tokio::test]
async fn a_dump_gives_back_the_lines_that_were_put() {
    let lines = ["a 1704067200 1 dc=x host=b", "a 1704067200500 2.0 dc=x host=b", "b 1 -1e300 host=a"];
    let store = MemoryStore::new();
    put_lines(&store, &format!("put {}\n{}\n\n{}", lines[2], lines[1], lines[0])).await;
    assert_eq!(dump(&store).await, lines);
}
