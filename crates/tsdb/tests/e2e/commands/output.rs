use std::io::Read;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Place, Ran, numbered_lines, with_and_without_daemon};
use crate::harness::{Tsd, tsdb};

const POINTS: &str = "cpu 1356998400 1 host=web1 dc=x\ncpu 1356998460 3 host=web1 dc=x\ncpu 1356998400 0.1234567 host=db1 dc=x\n\
    cpu 1357002000 7 host=web1 dc=x\nmem 1356998400 9 host=web1\n";

#[test]
fn a_query_prints_as_text_json_or_csv() {
    with_and_without_daemon(|place| {
        place.import(POINTS);
        assert_eq!(
            place.ok("query 1356998400 1356998410 sum cpu host=*"),
            "cpu 1356998400000 1 {host=web1, dc=x}\ncpu 1356998460000 3 {host=web1, dc=x}\n\
             cpu 1356998400000 0.1234567 {host=db1, dc=x}\n"
        );
        assert_eq!(
            place.ok("query --format=csv 1356998400 1356998410 sum cpu host=web1 max:mem"),
            "timestamp_ms,value,metric,dc,host\n1356998400000,1,cpu,x,web1\n1356998400000,9,mem,,web1\n"
        );
        let reply: Value =
            serde_json::from_str(&place.ok("query --format=json 1356998400 1356999000 sum rate cpu host=web1"))
                .unwrap();
        assert_eq!(reply[0]["dps"], json!({"1356998460000": 2.0 / 60.0}));
        place.fails("query 1h-ago sum absent", 1, "No such name for 'metrics': 'absent'");
        place.fails("query 1h-ago sum", 1, "expected a metric");
        place.fails("query --colour 1h-ago sum cpu", 2, "--colour");
    });
}

#[test]
fn scan_deletes_exactly_what_it_prints() {
    with_and_without_daemon(|place| {
        place.import(POINTS);
        assert_eq!(
            place.ok("scan --delete 1356998400 1356998459 sum cpu host=web*"),
            "cpu 1356998400 1 host=web1 dc=x\n"
        );
        assert_eq!(place.export().lines().count(), 4);
        assert_eq!(place.ok("scan --import --all 1357002000 1357002001"), "cpu 1357002000 7 host=web1 dc=x\n");
    });
}

#[test]
fn a_closed_pipe_ends_a_scan_quietly_and_keeps_a_delete_from_happening() {
    with_and_without_daemon(|place| {
        let lines = numbered_lines("m", 0..20_000);
        place.import(&lines);
        for (flag, status, message) in [("--import", 0, ""), ("--delete", 1, "standard output was closed")] {
            let mut scan = place.command(&format!("scan {flag} 1 sum m"));
            let mut scan = scan.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            scan.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
            let output = scan.wait_with_output().unwrap();
            let said = String::from_utf8(output.stderr).unwrap();
            assert_eq!((output.status.code(), said.is_empty()), (Some(status), message.is_empty()), "{said}");
            assert!(said.contains(message));
        }
        assert_eq!(place.export(), lines);
    });
}

#[test]
fn names_are_assigned_found_renamed_and_deleted() {
    with_and_without_daemon(|place| {
        assert_eq!(place.ok("mkmetric a b a"), "metrics a: [0, 0, 1]\nmetrics b: [0, 0, 2]\nmetrics a: [0, 0, 1]\n");
        assert_eq!(place.ok("uid assign tagv A 8080"), "tagv A: [0, 0, 1]\ntagv 8080: [0, 0, 2]\n");
        assert_eq!(place.ok("uid 2"), "metrics b: [0, 0, 2]\ntagv 8080: [0, 0, 2]\n");
        assert_eq!(place.ok("uid tagv 8080"), "tagv 8080: [0, 0, 2]\n");
        assert_eq!(place.ok("uid grep -i ^a"), "tagv A: [0, 0, 1]\nmetrics a: [0, 0, 1]\n");
        place.import("a 1 1 k=A\n");
        assert_eq!(place.ok("uid rename metrics a c"), "metrics a -> c\n");
        place.import("a 2 2 k=A\n");
        assert_eq!(place.export(), "a 2 2 k=A\nc 1 1 k=A\n");
        place.ok("uid delete metrics b");
        place.fails("uid metrics b", 1, "no such name");
        place.fails("uid grep metrics ^b", 1, "");
        place.fails("mkmetric a$b", 1, "illegal character");
        assert_eq!(place.ok("uid fsck"), "No errors found.\n");
    });
}

#[test]
fn lookup_takes_keys_and_values_alone() {
    with_and_without_daemon(|place| {
        place.import(POINTS);
        assert_eq!(place.ok("search lookup mem"), "000002000001000001 mem host=web1\n");
        assert_eq!(place.ok("search lookup dc= =db1"), "000001000001000003000002000002 cpu host=db1 dc=x\n");
        assert_eq!(place.ok("search --use-data-table lookup host=web1").lines().count(), 2);
        place.fails("search lookup mem dc=x", 1, "");
    });
}

#[test]
fn metadata_and_trees_are_rebuilt_and_purged() {
    let daemon = Tsd::start(&["tsd.core.tree.enable_processing=true"]);
    let place = Place::behind(&daemon);
    place.import(POINTS);
    let has_record = || daemon.get("/api/uid/tsmeta?tsuid=000002000001000001").status == 200;
    let has_branches = || daemon.get("/api/tree/branch?treeid=1").status == 200;
    place.ok("uid metasync");
    assert!(has_record());
    daemon.post("/api/tree", json!({"name": "all", "enabled": true})).ok();
    daemon.post("/api/tree/rule", json!({"treeId": 1, "level": 0, "order": 0, "type": "METRIC"})).ok();
    place.ok("uid treesync");
    assert!(has_branches());
    place.ok("uid treepurge 1 true");
    place.fails("uid treepurge 1", 1, "there is no tree 1");
    place.ok("uid metapurge");
    assert!(!has_record() && !has_branches());
}

#[test]
fn config_check_names_what_is_wrong_and_opens_nothing() {
    let place = Place::with(["--config=conf".to_owned()]);
    place.write("conf", "tsd.storage.data_dir = data\ntsd.network.prot = 1\n");
    let ran = place.run("config check");
    assert!(
        ran.out.contains("tsd.storage.data_dir = data") && ran.err.contains("Did you mean tsd.network.port?"),
        "{ran:?}"
    );
    assert!(ran.status == Some(0) && !place.path("data").exists());
    place.fails("config check --strict", 1, "tsd.network.prot");
    place.fails("config check --set=tsd.network.port=x", 1, "tsd.network.port is `x`");
    place.fails("config check --set=tsd.auth.credentials_file=absent", 1, "absent");
}

#[test]
fn a_mistyped_data_directory_is_not_taken_for_an_empty_store() {
    let place = Place::alone();
    for words in ["query 1h-ago sum m", "backup copy", "fsck", "compact", "uid grep ."] {
        place.fails(words, 1, "there is no store in data");
    }
    assert!(!place.path("data").exists());
}

#[test]
fn version_and_completions_need_no_store() {
    assert!(Ran::of(tsdb().arg("version")).out.starts_with("net.opentsdb.tools 2.4.1 built at revision "));
    assert!(Ran::of(tsdb().args(["completions", "bash"])).out.contains("--skip-errors"));
}

#[test]
fn compare_tells_the_same_from_the_different() {
    let daemons = [Tsd::start(&[]), Tsd::start(&[])];
    daemons.iter().for_each(|daemon| daemon.put(POINTS));
    let place = Place::with([]);
    place.write("queries", "sum:cpu{host=*}\n/api/query?start=1y-ago&m=sum:1m-avg:mem\nsum:absent\n");
    let compare = format!("compare {} http://{}/ queries --start=1356998400", daemons[0].address, daemons[1].address);
    assert!(place.ok(&compare).contains("3 the same (1 refused by both), 0 with documented differences, 0 different"));

    daemons[1].put("mem 1356998400 90 host=web1");
    let ran = place.run(&compare);
    let different: Vec<_> = ran.out.lines().filter(|line| line.starts_with("DIFFERENT")).collect();
    assert!(ran.status == Some(1) && different.len() == 1 && different[0].ends_with("queries:2"), "{ran:?}");
}
