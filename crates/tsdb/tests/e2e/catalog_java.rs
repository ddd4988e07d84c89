//! Metadata, annotations and trees against Java OpenTSDB: the same answers, and records that either can change.

use std::net::TcpStream;

use serde_json::{Value, json};
use tidemark_testcluster::{Cluster, Server};

use crate::harness::{DEADLINE, Response, Tsd, eventually, exchange};

const WEB: &str = "000001000001000001";
const DB: &str = "000001000001000002";

/// Each line is a method, a target and perhaps a body.
const REQUESTS: &str = r#"
POST /api/uid/assign {"metric":["sys.cpu.user"],"tagk":["host"],"tagv":["web1","db1"]}
GET /api/uid/assign?tagv=web1,a%20b,spare
GET /api/uid/assign
GET /api/uid/rename?tagv=spare&name=web1
POST /api/uid/rename {"tagv":"spare","name":"web2"}
GET /api/uid/rename?tagv=spare&name=x
GET /suggest?type=tagv&q=web&max=1
POST /api/suggest {"type":"tagv","max":"0"}
GET /api/suggest?type=tagv&max=many
POST /api/uid/uidmeta {"uid":"000001","type":"tagv"}
GET /api/uid/uidmeta?method_override=post&uid=000001&type=tagv&display_name=Web
POST /api/uid/uidmeta {"uid":"000001","type":"TAGV","displayName":"","custom":{"team":"front","floor":3}}
POST /api/uid/uidmeta {"uid":"0000FF","type":"tagv","notes":"n"}
POST /api/tree {"name":"t","enabled":"true","storeFailures":true}
POST /api/tree {"notes":"nameless"}
POST /api/tree?treeid=1&description=d
POST /api/tree {"treeId":1}
POST /api/tree {"treeId":7,"notes":"n"}
POST /api/tree/rule {"treeId":1,"type":"TAGK"}
POST /api/tree/rules [{"treeId":1,"type":"TAGV_CUSTOM","field":"web1","customField":"team","displayFormat":"{tag_name}: {value}"}]
POST /api/tree/rule {"treeId":1,"order":1,"type":"TAGK","field":"host","regex":"^(\\D+)(\\d)","regexGroupIdx":1}
POST /api/tree/rule?treeid=1&level=5&order=0&type=metric&separator=%5C.
POST /api/tree/rule {"treeId":1,"level":5,"notes":"n"}
GET /api/tree
GET /api/tree/branch?treeid=1
GET /api/uid/tsmeta?tsuid=WEB
POST /api/uid/tsmeta {"tsuid":"WEB","units":"%"}
POST /api/uid/tsmeta?m=sys.cpu.user{host=web1}&create=true {"units":"%","min":-1}
POST /api/uid/tsmeta?m=sys.cpu.user{host=db1}&create=true&retention=7
POST /api/uid/tsmeta {"tsuid":"WEB"}
PUT /api/uid/tsmeta {"tsuid":"DB","dataType":"gauge"}
GET /api/tree/test?treeid=1&tsuids=WEB
POST /api/tree/test {"treeId":1,"tsuids":["DB"]}
GET /api/tree/test?treeid=1&tsuids=000001000001000003
GET /api/tree/test?treeid=1
GET /api/tree/collisions?treeid=1
GET /api/tree/notmatched?treeid=7
POST /api/annotation {"startTime":1704067201}
GET /api/annotation?method_override=put&start_time=1704067201&end_time=1704067301&description=d
POST /api/annotation/bulk [{"startTime":"1704067202","tsuid":"WEB","notes":"n"},{"startTime":1704067203},{"startTime":1704067204500,"notes":"n"}]
GET /api/annotations?start_time=1704067201&end_time=1704067300
DELETE /api/annotation/bulk?start_time=1704067200&end_time=1704067300&tsuids=WEB
DELETE /api/annotation/bulk?start_time=1704067200
DELETE /api/annotation {"startTime":1704067299}
"#;

fn ask_java(java: &Server, method: &str, target: &str, body: &str) -> Response {
    let stream = TcpStream::connect(("127.0.0.1", java.port())).expect("a connection");
    stream.set_read_timeout(Some(DEADLINE)).expect("a timeout");
    exchange(stream, method, target, &[], body.as_bytes()).unwrap_or_else(|error| panic!("{method} {target}: {error}"))
}

/// The status and the reply, without wording and without what depends on the clock.
fn essence(response: &Response) -> (u16, Value) {
    fn blank(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(blank),
            Value::Object(members) => {
                for (name, member) in members {
                    let varies =
                        ["error", "messages", "created", "lastReceived", "tagv_errors"].contains(&name.as_str());
                    if varies { *member = Value::Null } else { blank(member) }
                }
            }
            _ => {}
        }
    }
    let mut reply = serde_json::from_slice(&response.body).unwrap_or_default();
    blank(&mut reply);
    (response.status, reply)
}

#[test]
fn java_opentsdb_gives_the_same_answers_and_shares_the_records() {
    let cluster = Cluster::shared();
    let tables = cluster.tables();
    let java = cluster.opentsdb(&tables, &[]);
    let embedded = Tsd::start(&[]);
    let mut differences = String::new();
    for line in REQUESTS.trim().replace("WEB", WEB).replace("DB", DB).lines() {
        let mut words = line.splitn(3, ' ');
        let [method, target, body] = [(); 3].map(|()| words.next().unwrap_or_default());
        let ours = embedded.request(method, target, &[], body.as_bytes());
        let theirs = ask_java(&java, method, target, body);
        if essence(&ours) != essence(&theirs) {
            differences +=
                &format!("{line}\n  {} {}\n  {} {}\n", ours.status, ours.text(), theirs.status, theirs.text());
        }
    }
    assert!(differences.is_empty(), "{differences}");

    let mut settings: Vec<_> =
        cluster.settings(&tables).into_iter().map(|(key, value)| format!("{key}={value}")).collect();
    settings.push("tsd.core.tree.enable_processing=true".to_owned());
    let beside = Tsd::start(&settings.iter().map(String::as_str).collect::<Vec<_>>());
    for target in [
        "/api/tree".to_owned(),
        format!("/api/tree/test?treeid=1&tsuids={WEB}"),
        "/api/uid/tsmeta?m=sys.cpu.user".to_owned(),
    ] {
        assert_eq!(essence(&beside.get(&target)), essence(&embedded.get(&target)), "{target}");
    }

    // Java changes a record only if its own rendering of it gives the stored bytes.
    let text = "é 温度 😀 \u{1f} \"/\\\n";
    let custom: Value = ["owner", "dept", "z", "Aa", "BB", "ü"].map(|key| (key, text)).into_iter().collect();
    for (target, mut record) in [
        ("/api/uid/uidmeta", json!({"uid": "000001", "type": "metric", "custom": custom})),
        ("/api/uid/tsmeta", json!({"tsuid": WEB, "max": 2e7, "min": 1e-4, "custom": custom})),
        ("/api/annotation", json!({"startTime": 1_704_067_205, "tsuid": WEB, "custom": custom})),
        ("/api/tree", json!({"treeId": 1})),
        ("/api/tree/rule", json!({"treeId": 1, "level": 5})),
    ] {
        let mut change = record.clone();
        (record["description"], change["notes"]) = (text.into(), "from Java".into());
        let mut expected = beside.post(target, record).ok();
        expected["notes"] = "from Java".into();
        change.as_object_mut().expect("an object").retain(|name, _| !["custom", "max", "min"].contains(&name.as_str()));
        assert_eq!(ask_java(&java, "POST", target, &change.to_string()).ok(), expected, "{target}");
    }

    beside.get("/api/uid/assign?tagv=mail1,mail2").ok();
    for host in ["web2", "mail1", "mail2"] {
        beside.post(&format!("/api/uid/tsmeta?m=sys.cpu.user{{host={host}}}&create=true"), "").ok();
    }
    let tree = branches(&|target| beside.get(target), "0001");
    assert_eq!(tree.len(), 7);
    // Java leaves out a leaf until it has cached its names.
    eventually("Java reads the tree", || branches(&|target| ask_java(&java, "GET", target, ""), "0001") == tree);
    let collisions = ask_java(&java, "GET", "/api/tree/collisions?treeid=1", "").ok();
    assert_eq!(collisions, json!({"000001000001000005": "000001000001000003"}));
}

/// A branch and all below it.
fn branches(get: &dyn Fn(&str) -> Response, id: &str) -> Vec<Value> {
    let branch = get(&format!("/api/tree/branch?branch={id}")).json();
    let children = branch["branches"].as_array().into_iter().flatten();
    let below: Vec<_> = children.flat_map(|child| branches(get, child["branchId"].as_str().expect("an id"))).collect();
    [vec![branch], below].concat()
}
