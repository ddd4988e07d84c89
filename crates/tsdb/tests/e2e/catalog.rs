//! Names, lookups, last values, annotations, metadata, search and trees, over HTTP. The conformance suites hold
//! OpenTSDB's own answers; these are the cases beyond them.

use serde_json::{Value, json};

use crate::harness::{Response, Tsd};

const WEB: &str = "000001000001000001";
const DB: &str = "000001000001000002";

fn start(settings: &[&str]) -> Tsd {
    let tsd = Tsd::start(settings);
    tsd.put("sys.cpu 1704067200 1 host=web1");
    tsd.put("sys.cpu 1704067200 2.5 host=db1");
    tsd
}

fn send(tsd: &Tsd, method: &str, target: &str, body: Value) -> Response {
    tsd.request(method, target, &[], body.to_string().as_bytes())
}

/// One member of each element.
fn column(list: &Value, member: &str) -> Value {
    list.as_array().expect("a list").iter().map(|item| item[member].clone()).collect()
}

#[test]
fn long_listings_arrive_whole_with_their_names_escaped() {
    let tsd = Tsd::start(&["tsd.core.tag.allow_specialchars=\"\\"]);
    tsd.put(&(0..9000).map(|host| format!("m 1704067200 {host} host=\"h\\{host}\n")).collect::<String>());
    let lookup = tsd.get("/api/search/lookup?m=m&limit=0").ok();
    assert_eq!((lookup["results"].as_array().map(Vec::len), &lookup["totalResults"]), (Some(9000), &json!(9000)));
    assert_eq!(tsd.get("/api/search/lookup?m=m").ok()["totalResults"], 25);
    let last = tsd.get("/api/query/last?timeseries=m&resolve").ok();
    let agrees = |row: &&Value| {
        row["tags"]["host"].as_str().and_then(|host| host.strip_prefix("\"h\\")) == row["value"].as_str()
    };
    assert_eq!(last.as_array().expect("a list").iter().filter(agrees).count(), 9000);
}

#[test]
fn last_values_by_name_and_by_tsuid() {
    let tsd = start(&[]);
    tsd.put("sys.cpu 1704067201500 1e7 host=web1");
    let newest = json!([{"timestamp": 1_704_067_201_500_i64, "value": "1.0E7", "tsuid": WEB}]);
    assert_eq!(tsd.get("/api/query/last?timeseries=sys.cpu{host=web1}").ok(), newest);
    assert_eq!(tsd.post("/api/query/last", json!({"queries": [{"tsuids": [WEB]}]})).ok(), newest);
    assert_eq!(
        column(&tsd.get(&format!("/api/query/last?tsuids={DB},000009000001000001,{WEB}")).ok(), "tsuid"),
        json!([DB, WEB])
    );
    assert_eq!(tsd.get("/api/query/last?timeseries=sys.cpu{host=web1}&back_scan=24").ok(), json!([]));
    assert_eq!(tsd.get("/api/query/last?timeseries=sys.cpu{host=web1}&back_scan=9999999999").ok(), newest);
    tsd.get("/api/query/last?timeseries=sys.cpu&back_scan=1").assert_error(400, "in full");
    tsd.get("/api/query/last?timeseries=sys.mem").assert_error(400, "No such name for 'metrics': 'sys.mem'");
    tsd.get("/api/query/last?tsuids=0001").assert_error(400, "Invalid TSUID");
    tsd.get("/api/query/last").assert_error(400, "Missing sub queries");
    tsd.post("/api/query/last", json!({"queries": [], "resolve": true})).assert_error(400, "unknown field `resolve`");
}

#[test]
fn a_renamed_series_keeps_its_points_and_its_old_name_starts_afresh() {
    let tsd = start(&[]);
    assert_eq!(tsd.post("/api/uid/rename", json!({"tagv": "web1", "name": "web9"})).ok(), json!({"result": "true"}));
    tsd.put("sys.cpu 1704067260 7 host=web1");
    let value = |host| tsd.get(&format!("/api/query/last?timeseries=sys.cpu{{host={host}}}")).ok()[0]["value"].clone();
    assert_eq!([value("web9"), value("web1")], ["1", "7"]);
    assert_eq!(tsd.get("/suggest?type=tagv&q=web").ok(), json!(["web1", "web9"]));
    let refused = tsd.get("/api/uid/rename?tagv=web1&name=a%20b");
    assert_eq!((refused.status, &refused.json()["result"]), (400, &json!("false")));
    tsd.get("/api/uid/rename?tagv=web1&metric=sys.cpu&name=x").assert_error(400, "one of");
}

#[test]
fn what_is_acknowledged_outlives_a_crash() {
    let mut tsd = start(&[]);
    let assigned = tsd.get("/api/uid/assign?metric=fine,not%20fine");
    assert_eq!((assigned.status, &assigned.json()["metric"]), (400, &json!({"fine": "000002"})));
    tsd.restart();
    assert_eq!(tsd.get("/api/suggest?type=metrics").ok(), json!(["fine", "sys.cpu"]));
    let written = [
        tsd.post("/api/annotation", json!({"startTime": 1_704_067_200, "description": "d"})).ok(),
        tsd.post("/api/uid/uidmeta", json!({"uid": "000002", "type": "metric", "notes": "n"})).ok(),
        tsd.post("/api/tree", json!({"name": "t"})).ok(),
    ];
    tsd.restart();
    let targets =
        ["/api/annotation?start_time=1704067200", "/api/uid/uidmeta?uid=000002&type=metric", "/api/tree?treeid=1"];
    assert_eq!(targets.map(|target| tsd.get(target).ok()), written);
}

#[test]
fn annotations_are_told_apart_by_series_and_millisecond() {
    let tsd = start(&[]);
    let notes = json!([
        {"startTime": 1_704_067_200, "tsuid": WEB, "description": "second"},
        {"startTime": 1_704_067_200_250_i64, "tsuid": WEB, "description": "fraction", "custom": {"build": 7}},
        {"startTime": 1_704_067_200, "tsuid": DB, "description": "other"},
        {"startTime": 1_704_067_300, "description": "global", "endTime": 1_704_067_400},
        {"startTime": 1_704_067_301},
    ]);
    assert_eq!(
        column(&tsd.post("/api/annotation/bulk", notes).ok(), "description"),
        json!(["second", "fraction", "other", "global"])
    );
    assert_eq!(
        tsd.get(&format!("/api/annotation?tsuid={WEB}&start_time=1704067200250")).ok()["custom"],
        json!({"build": "7"})
    );
    assert_eq!(column(&tsd.get("/api/annotations?start_time=2024/01/01").ok(), "endTime"), json!([1_704_067_400]));
    assert_eq!(tsd.get("/api/annotations?start_time=1704067200&end_time=1704067399").ok(), json!([]));
    assert_eq!(tsd.post("/api/annotation", json!({"startTime": 1_704_067_300, "notes": ""})).status, 304);
    let merged = tsd.get("/api/annotation?method_override=post&start_time=1704067300&notes=n").ok();
    assert_eq!([&merged["description"], &merged["notes"]], ["global", "n"]);

    let one_bad = json!([{"startTime": 1_704_067_500, "notes": "n"}, {"startTime": 1, "tsuid": "zz", "notes": "n"}]);
    tsd.post("/api/annotation/bulk", one_bad).assert_error(400, "Invalid TSUID");
    let target = format!("/api/annotation/bulk?start_time=1704067200&tsuids={WEB}&global");
    assert_eq!(tsd.request("DELETE", &target, &[], b"").ok()["totalDeleted"], 3);
    assert_eq!(column(&tsd.get("/api/search/annotation?query=*").ok()["results"], "description"), json!(["other"]));
}

#[test]
fn series_records_are_made_only_on_request() {
    let tsd = start(&[]);
    tsd.get(&format!("/api/uid/tsmeta?tsuid={WEB}")).assert_error(404, "meta data");
    tsd.post("/api/uid/tsmeta", json!({"tsuid": WEB, "units": "%"})).assert_error(400, "create=true");
    tsd.post("/api/uid/tsmeta?m=sys.cpu{host=*}&create=true", "").assert_error(400, "in full");
    tsd.post("/api/uid/tsmeta?m=sys.cpu{host=web1}&create=true&max=high", "").assert_error(400, "not a number");
    let created =
        tsd.post("/api/uid/tsmeta?m=sys.cpu{host=web1}&create=true&data_type=gauge&max=1e2&retention=7", "").ok();
    assert_eq!(
        [&created["dataType"], &created["max"], &created["retention"]],
        [&json!("gauge"), &json!(100.0), &json!(7)]
    );
    let replaced = send(&tsd, "PUT", "/api/uid/tsmeta", json!({"tsuid": WEB, "units": "%"})).ok();
    assert_eq!(
        [&replaced["dataType"], &replaced["max"], &replaced["created"]],
        [&json!(""), &json!("NaN"), &created["created"]]
    );
    assert_eq!(tsd.get("/api/uid/tsmeta?m=sys.cpu").ok(), json!([replaced]));
    assert_eq!(send(&tsd, "DELETE", "/api/uid/tsmeta", json!({"tsuid": WEB})).status, 204);
    assert_eq!(tsd.get("/api/uid/tsmeta?m=sys.cpu").ok(), json!([]));
}

#[test]
fn the_meta_settings_feed_search_and_trees_as_points_arrive() {
    let switches = [
        "meta.enable_realtime_uid",
        "meta.enable_realtime_ts",
        "meta.enable_tsuid_incrementing",
        "tree.enable_processing",
    ];
    let settings = switches.map(|switch| format!("tsd.core.{switch}=true"));
    let tsd = Tsd::start(&settings.each_ref().map(String::as_str));
    tsd.post("/api/tree", json!({"name": "t", "enabled": "true", "strictMatch": true, "storeFailures": true})).ok();
    let rules = json!([{"treeId": 1, "type": "tagk", "field": "host", "regex": "^(web)"}, {"treeId": 1, "level": 1, "type": "METRIC"}]);
    assert_eq!(tsd.post("/api/tree/rules", rules).status, 204);
    for lines in [
        "sys.cpu 1 1 host=web1\nsys.cpu 2 1 host=web1",
        "sys.cpu 1 1 host=db1",
        "sys.cpu 1 1 host=web2",
        "sys.cpu 3 1 host=web1",
    ] {
        tsd.put(lines);
    }

    let meta = tsd.get(&format!("/api/uid/tsmeta?tsuid={WEB}")).ok();
    assert!(meta["totalDatapoints"] == 3 && meta["lastReceived"] != 0 && meta["metric"]["created"] != 0, "{meta}");
    let summary = tsd.post("/api/search/tsmeta_summary", json!({"query": "host:web*", "limit": 1})).ok();
    assert_eq!(summary["results"], json!([{"tsuid": WEB, "metric": "sys.cpu", "tags": {"host": "web1"}}]));
    assert_eq!([&summary["type"], &summary["totalResults"]], [&json!("TSMETA_SUMMARY"), &json!(2)]);
    assert_eq!(tsd.get("/api/search/tsuids?query=sys&start_index=1&limit=1").ok()["results"], json!([DB]));
    assert_eq!(column(&tsd.get("/api/search/uidmeta?query=name:db").ok()["results"], "uid"), json!(["000002"]));
    tsd.get("/api/search/colour?query=*").assert_error(400, "Invalid search query type");

    let web = tsd.get("/api/tree/branch?treeid=1").ok()["branches"][0]["branchId"].clone();
    let leaves = &tsd.get(&format!("/api/tree/branch?branch={}", web.as_str().expect("an id"))).ok()["leaves"];
    assert_eq!(
        *leaves,
        json!([{"metric": "sys.cpu", "tags": {"host": "web1"}, "tsuid": WEB, "displayName": "sys.cpu"}])
    );
    assert_eq!(tsd.get("/api/tree/collisions?treeid=1").ok(), json!({"000001000001000003": WEB}));
    assert_eq!(
        tsd.post("/api/tree/notmatched", json!({"treeId": 1, "tsuids": [WEB, DB]})).ok(),
        json!({DB: "[1:0:0:TAGK]"})
    );
    assert_eq!(tsd.request("DELETE", "/api/tree?treeid=1", &[], b"").status, 204);
    tsd.get("/api/tree/branch?treeid=1").assert_error(404, "Unable to locate branch");
    assert_eq!(column(&tsd.get("/api/tree").ok(), "name"), json!(["t"]));
}

#[test]
fn rules_are_merged_replaced_and_checked() {
    let tsd = start(&[]);
    tsd.post("/api/tree", json!({"notes": "n"})).assert_error(400, "name");
    assert_eq!(tsd.post("/api/tree?name=t&enabled=true", "").ok()["treeId"], 1);
    assert_eq!(tsd.post("/api/tree", json!({"treeId": 1, "enabled": false})).ok()["enabled"], false);
    assert_eq!(tsd.post("/api/tree?treeid=1", "").status, 304);
    let rule = "/api/tree/rule?treeid=1&level=2&order=1";
    tsd.post(&format!("{rule}&type=tagk"), "").assert_error(400, "Missing field name");
    tsd.post(&format!("{rule}&type=colour"), "").assert_error(400, "Unrecognized rule type");
    tsd.post(&format!("{rule}&type=metric&regex=("), "").assert_error(400, "regular expression");
    tsd.post(&format!("{rule}&type=tagk&field=host"), "").ok();
    assert_eq!(tsd.post(&format!("{rule}&display_format=x"), "").ok()["field"], "host");
    assert_eq!(tsd.post(&format!("{rule}&display_format=x"), "").status, 304);

    let two_trees = json!([{"treeId": 1, "type": "METRIC"}, {"treeId": 2, "type": "METRIC"}]);
    send(&tsd, "PUT", "/api/tree/rules", two_trees).assert_error(400, "same tree");
    assert_eq!(tsd.get(rule).ok()["displayFormat"], "x");
    assert_eq!(send(&tsd, "PUT", "/api/tree/rules", json!([{"treeId": 1, "type": "METRIC"}])).status, 204);
    tsd.get(rule).assert_error(404, "Unable to locate rule");
    assert_eq!(tsd.get(&format!("/api/tree/test?treeid=1&tsuids={WEB}")).ok()[WEB]["branch"], Value::Null);
    assert_eq!(tsd.request("DELETE", "/api/tree/rules?treeid=1", &[], b"").status, 204);
    assert_eq!(tsd.get("/api/tree?treeid=1").ok()["rules"], Value::Null);
    tsd.request("DELETE", "/api/tree/typo?treeid=1&definition=true", &[], b"").assert_error(404, "not supported");
    assert_eq!(send(&tsd, "DELETE", "/api/tree", json!({"treeId": 1, "definition": true})).status, 204);
    assert_eq!(tsd.get("/api/tree").ok(), json!([]));
}

#[test]
fn requests_past_a_limit_are_refused_whole() {
    let tsd = start(&[]);
    tsd.post("/api/annotation", json!({"startTime": 1, "notes": "n".repeat(8 << 20)})).assert_error(413, "8 MiB");
    tsd.get(&format!("/api/search/uidmeta?query={}", "a+".repeat(65))).assert_error(413, "64 terms");
    tsd.post("/api/tree", json!({"name": "t"})).ok();
    let rules =
        |count| (0..count).map(|level| json!({"treeId": 1, "level": level, "type": "METRIC"})).collect::<Value>();
    tsd.post("/api/tree/rules", rules(1001)).assert_error(413, "1000 rules");
    assert_eq!(tsd.get("/api/tree?treeid=1").ok()["rules"], Value::Null);
    assert_eq!(tsd.post("/api/tree/rules", rules(1000)).status, 204);
}
