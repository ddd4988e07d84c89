//! `/api/put`, as its clients send it.

use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateEncoder, ZlibEncoder};
use serde_json::json;

use crate::harness::{Tsd, gzip, json_points};

#[test]
fn a_large_batch_is_accepted_in_every_encoding() {
    let tsd = Tsd::start(&[]);
    let body = json_points(1..=5000).into_bytes();
    let chunks = body
        .chunks(7001)
        .chain([&[][..]])
        .flat_map(|chunk| [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    let (mut zlib, mut raw) =
        (ZlibEncoder::new(vec![], Compression::fast()), DeflateEncoder::new(vec![], Compression::fast()));
    zlib.write_all(&body).and(raw.write_all(&body)).unwrap();
    let encodings = [
        (("Content-Type", "applicaton/json; charset=\"utf-8\"; x=y"), ["\u{feff}".as_bytes(), &body].concat()),
        (("Expect", "100-continue"), body.clone()),
        (("Transfer-Encoding", "chunked"), chunks.collect()),
        (("Content-Encoding", "gzip"), [gzip(&body[..1000]), gzip(&body[1000..])].concat()),
        (("Content-Encoding", "deflate"), zlib.finish().unwrap()),
        (("Content-Encoding", "deflate"), raw.finish().unwrap()),
    ];
    for (header, sent) in &encodings {
        let response = tsd.request("POST", "/api/put", &[*header], sent);
        assert_eq!((response.status, response.text()), (204, String::new()), "{header:?}");
    }
    assert_eq!(tsd.statistic("datapoints.added"), 5000 * encodings.len() as u64);
}

#[test]
fn flags_choose_the_reply_and_good_points_are_stored_either_way() {
    let tsd = Tsd::start(&[]);
    let good = json!({ "metric": "m", "timestamp": 1, "value": 1, "tags": { "host": "a" } });
    let bad = json!({ "metric": "m", "timestamp": 1, "value": "x", "tags": { "host": "a" } });
    assert_eq!(tsd.post("/api/put/?summary&sync&sync_timeout=0", &good).ok(), json!({ "success": 1, "failed": 0 }));
    assert_eq!(tsd.post("/api/put?details=true", &good).ok(), json!({ "success": 1, "failed": 0, "errors": [] }));
    assert_eq!(tsd.post("/api/put?summary&sync&sync_timeout=60000", &good).ok()["timeouts"], 0);
    tsd.post("/api/put", json!([good, bad])).assert_error(400, "Invalid character 'x'");
    let detailed = tsd.post("/api/put?summary&details", json!([bad, good]));
    let errors = json!([{ "datapoint": bad, "error": "Unable to parse value to a number" }]);
    assert_eq!((detailed.status, detailed.json()), (400, json!({ "success": 1, "failed": 1, "errors": errors })));
    assert_eq!(tsd.statistic("datapoints.added"), 5);

    tsd.post("/api/put", " \n").assert_error(400, "Missing request content");
    tsd.post("/api/put", "[]").assert_error(400, "No datapoints found");
    tsd.post("/api/put", "put m 1 1 a=b").assert_error(400, "must start as an object or an array");
    tsd.get("/api/put?method_override=post").assert_error(405, "[GET]");
    tsd.post("/api/histogram", &good).assert_error(503, "tsd.core.histograms.config");
}

#[test]
fn the_header_tag_is_added_to_every_point() {
    let tsd = Tsd::start(&["tsd.http.header_tag=X-Tenant"]);
    let put = |tag| tsd.request("POST", "/api/put", &[("x-tenant", tag)], json_points([1]).as_bytes()).status;
    assert_eq!([put("tenant=a"), put("tenant=b"), put("tenant")], [204, 204, 400]);
    assert_eq!((tsd.statistic("series.active"), tsd.statistic("uid.ids-used kind=tagk")), (2, 2));
}

#[test]
fn a_body_is_read_in_the_character_set_that_it_names() {
    let tsd = Tsd::start(&[]);
    let body = b"{\"metric\":\"caf\xe9\",\"timestamp\":1,\"value\":1,\"tags\":{\"a\":\"b\"}}";
    let put = |content_type| tsd.request("POST", "/api/put", &[("Content-Type", content_type)], body).status;
    assert_eq!([put("text/plain; Charset=\"ISO-8859-1\""), put("application/json; charset=nonsense")], [204, 400]);
    assert_eq!(tsd.get("/api/suggest?type=metrics").ok(), json!(["café"]));
}
