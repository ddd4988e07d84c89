//! The conventions that every HTTP route shares.

use crate::harness::Tsd;

#[test]
fn paths_match_in_any_case_with_a_version_or_a_trailing_slash() {
    let tsd = Tsd::start(&[]);
    let version = tsd.get("/api/version").ok();
    for path in
        ["/API/Version", "/api/v1/version", "/api/version/", "/api/version/surplus", r#"/api/version?a="<{b|*}>""#]
    {
        assert_eq!(tsd.get(path).ok(), version, "{path}");
    }
    tsd.get("/api/v2/version").assert_error(501, "Version 2");
    tsd.get("/api/versions").assert_error(404, "Endpoint not found");
    tsd.request("PUT", "/api/version", &[], b"").assert_error(405, "[PUT]");
}
