//! A whole connection, telnet or HTTP, to a daemon on a small store in memory.

use std::sync::{Arc, LazyLock};

use tidemark::{Database, Settings};
use tidemark_testkit::{MemoryStore, put_lines};
use tokio::runtime::{Builder, Runtime};

const POINTS: &str = "m 1704067200 1 h=a\nm 1704067260 2.5 h=a\nm 1704067230500 -3 h=b\nn 1704067200 4 h=a d=x";
const ROLLUPS: &str = r#"{"aggregationIds":{"sum":0,"count":1},"intervals":[
    {"table":"t","preAggregationTable":"p","interval":"1m","rowSpan":"1h","defaultInterval":true},
    {"table":"th","preAggregationTable":"ph","interval":"1h","rowSpan":"1d"}]}"#;

/// Every feature is on, and the limits are low enough for a short input to pass them.
static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let pairs = [
        ("tsd.rollups.enable", "true"),
        ("tsd.rollups.config", ROLLUPS),
        ("tsd.core.histograms.config", r#"{"net.opentsdb.core.SimpleHistogramDecoder":0}"#),
        ("tsd.core.meta.enable_realtime_ts", "true"),
        ("tsd.core.tree.enable_processing", "true"),
        ("tsd.core.timezone", "UTC"),
        ("tsd.http.query.allow_delete", "true"),
        ("tsd.http.request.cors_domains", "http://a.example"),
        ("tsd.limits.line_size", "1k"),
        ("tsd.limits.inflated_body_size", "64k"),
        ("tsd.query.limits.total_memory", "4M"),
        ("tsd.query.threads", "1"),
    ];
    Settings::from_pairs(pairs).expect("the settings are valid")
});

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().expect("a runtime"));

pub fn fuzz(input: &[u8]) {
    tidemark_server::fuzz(input);
    RUNTIME.block_on(async {
        let store = MemoryStore::new();
        put_lines(&store, POINTS).await;
        let db = Database::with_store(SETTINGS.clone(), Arc::new(store)).expect("the settings are valid");
        tidemark_server::fuzz_connection(db.clone(), &spelled_out(input)).await;
        let _ = db.close().await;
    });
}

/// Most changes to a body would make its `Content-Length` wrong. So after a first `>`, each line is a request's
/// method, target and body, with spaces between.
fn spelled_out(input: &[u8]) -> Vec<u8> {
    let Some(lines) = input.strip_prefix(b">") else { return input.to_vec() };
    let request = |line: &[u8]| {
        let mut parts = line.splitn(3, |&byte| byte == b' ');
        let [method, target, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let head = format!(" HTTP/1.1\r\nContent-Length: {}\r\n\r\n", body.len());
        [method, b" ", target, head.as_bytes(), body].concat()
    };
    lines.split(|&byte| byte == b'\n').flat_map(request).collect()
}
