//! Starting and stopping.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;
use tidemark_server::admin_socket;

use crate::harness::{Tsd, exchange, send_signal, tsdb};

/// What `tsdb tsd` says as it refuses to start.
fn refusal(arguments: &[&str]) -> String {
    let folder = TempDir::new().expect("a temporary folder");
    let output =
        tsdb().current_dir(&folder).args(["tsd", "--data-dir=data"]).args(arguments).output().expect("tsdb runs");
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn opentsdbs_own_file_and_flags_start_it_and_what_has_no_effect_is_named() {
    let folder = TempDir::new().unwrap();
    let file = "\u{feff}tsd.network.port = 4242\r\ntsd.http.staticroot =\r\ntsd.storage.max_tags = 8\r\ntsd.core.auto_create_metric = true\r\n";
    std::fs::write(folder.path().join("opentsdb.conf"), file).unwrap();
    let tsd = Tsd::start_in(folder, &["--auto-metric", "--cachedir=/tmp/opentsdb", "--worker-threads=3"]);
    let config = tsd.get("/api/config").ok();
    assert_eq!(
        [&config["tsd.storage.max_tags"], &config["tsd.network.port"], &config["tsd.network.worker_threads"]],
        ["8", "0", "3"]
    );
    assert!(tsd.log().contains("Did you mean tsd.core.auto_create_metrics?"));
    assert!(tsd.log().contains("tsd.http.cachedir has no effect"));
}

#[test]
fn what_stops_start_up_is_named() {
    let tsd = Tsd::start(&[]);
    let port = tsd.address.port();
    assert!(refusal(&[&format!("--port={port}")]).contains(&format!("cannot listen on 127.0.0.1 port {port}")));
    assert!(refusal(&["--port=http"]).contains("tsd.network.port is `http`"));
    assert!(refusal(&["--port=0", "--config=absent.conf"]).contains("cannot read absent.conf"));
    assert!(refusal(&["--port=0", "--set=tsd.auth.credentials_file=absent"]).contains("cannot use absent"));
    assert!(refusal(&["--port=0", "--set=tsd.tls.key=key"]).contains("must be set together"));
    assert!(refusal(&["--port=0", "--set=tsd.rollups.enable=true"]).contains("tsd.rollups.config must be set"));
}

#[test]
fn a_signal_or_the_command_stops_it_cleanly_with_connections_open() {
    for way in ["TERM", "INT", "diediedie\n"] {
        let mut tsd = Tsd::start(&["tsd.no_diediedie=false"]);
        let (_silent, http, mut telnet) = (tsd.connect(), tsd.connect(), tsd.connect());
        exchange(&http, "GET", "/health", &[], b"").unwrap();
        telnet.write_all(b"put m 1 1 host=a\n").unwrap();
        tsd.signal("HUP");
        match way {
            "diediedie\n" => assert_eq!(tsd.telnet(way), "Cleaning up and exiting now.\n"),
            signal => tsd.signal(signal),
        }
        assert!(tsd.wait().success());
        assert!(!tsd.log().contains("unfinished") && !tsd.data_dir().join("admin").exists());
    }
}

#[test]
fn a_signal_stops_it_while_it_waits_for_hbase() {
    let silent_zookeeper = TcpListener::bind("127.0.0.1:0").unwrap();
    let quorum = format!("--zkquorum={}", silent_zookeeper.local_addr().unwrap());
    let mut daemon = tsdb().args(["tsd", "--port=0", &quorum]).spawn().unwrap();
    let _connection = silent_zookeeper.accept().unwrap();
    send_signal(daemon.id(), "TERM");
    assert!(daemon.wait().unwrap().success());
}

#[test]
fn the_admin_socket_is_the_owners_alone_however_long_its_path() {
    let folder = TempDir::with_prefix("long-".repeat(30)).unwrap();
    std::fs::write(folder.path().join("users"), "").unwrap();
    let mut tsd = Tsd::start_in(folder, &["tsd.auth.credentials_file=users"]);
    tsd.restart();
    assert_eq!(tsd.data_dir().join("admin").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let socket = admin_socket::connect(&tsd.data_dir()).unwrap();
    assert_eq!(
        [exchange(socket, "GET", "/api/dropcaches", &[], b"").unwrap().status, tsd.get("/api/dropcaches").status],
        [200, 401]
    );
}
