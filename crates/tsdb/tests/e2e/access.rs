//! Credentials, TLS, and what a web page can make a browser do.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::Arc;

use base64::Engine;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;
use tidemark_server::{Role, http_routes, telnet_commands};

use crate::harness::{Tsd, eventually, exchange, json_points, tsdb};

/// A line for the credentials file, and its token.
fn token(name: &str, roles: &str) -> (String, String) {
    let output = tsdb().args(["credential", name, roles]).output().expect("tsdb runs");
    let token = String::from_utf8_lossy(&output.stderr).split_whitespace().last().expect("a token").to_owned();
    (String::from_utf8_lossy(&output.stdout).into_owned(), token)
}

fn start_with_files(files: &[(&str, &str)], settings: &[&str]) -> Tsd {
    let folder = TempDir::new().expect("a temporary folder");
    files.iter().for_each(|(name, content)| std::fs::write(folder.path().join(name), content).expect("writing"));
    Tsd::start_in(folder, settings)
}

fn basic(name: &str, password: &str) -> String {
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{name}:{password}")))
}

#[test]
fn every_route_and_command_admits_exactly_its_role() {
    let users = ["read", "write", "admin"].map(|role| token(role, role));
    let file: String = users.iter().map(|(line, _)| line.as_str()).collect();
    let start =
        || start_with_files(&[("users", &file)], &["tsd.auth.credentials_file=users", "tsd.no_diediedie=false"]);
    let tsd = start();
    let callers = [
        (None, "no-such-token"),
        (Some(Role::Read), &users[0].1),
        (Some(Role::Write), &users[1].1),
        (Some(Role::Admin), &users[2].1),
    ];
    for (held, token) in callers {
        let admits = |needed| {
            needed == Role::Open
                || held.is_some_and(|held| held == needed || held == Role::Admin || needed == Role::Any)
        };
        for (method, path, needed) in http_routes() {
            let doomed = (path == "/diediedie" && admits(needed)).then(start);
            let status = doomed
                .as_ref()
                .unwrap_or(&tsd)
                .request(method, path, &[("Authorization", &format!("Bearer {token}"))], b"")
                .status;
            let denial = Some(status).filter(|status| matches!(status, 401 | 403));
            assert_eq!(
                denial,
                (!admits(needed)).then_some(if held.is_some() { 403 } else { 401 }),
                "{held:?}: {method} {path}"
            );
            assert_ne!(status, 500, "{method} {path}");
        }
        for (command, needed) in telnet_commands() {
            let doomed = (command == "diediedie" && admits(needed)).then(start);
            let reply = doomed
                .as_ref()
                .unwrap_or(&tsd)
                .telnet(held.map(|_| format!("auth {token}\n")).unwrap_or_default() + command + " \n");
            let is_denied = reply.contains("credentials are required") || reply.contains("does not have the");
            assert_eq!(is_denied, !admits(needed), "{held:?}: {command}: {reply}");
        }
    }
    assert_eq!(tsd.telnet("auth guess\n".repeat(1000)), "AUTH_FAIL\n");
    tsd.get("/api/no-such-route").assert_error(401, "credentials are required");
    assert!(users.iter().all(|(_, token)| !tsd.log().contains(token)));
}

#[test]
fn the_roles_that_routes_declare_are_no_weaker_than_their_verbs() {
    for (method, path, role) in http_routes() {
        match role {
            Role::Open => assert!(["/health", "/ready"].contains(&path), "{path} is open to all"),
            Role::Any => {
                assert!(path.ends_with("/version") || path == "/api/openapi.yaml", "{path} is open to collectors")
            }
            // These only compute an answer from the body.
            Role::Read if path.starts_with("/api/tree/") && method == "PUT" => {}
            Role::Read => assert!(["GET", "POST"].contains(&method), "{method} {path} needs only the read role"),
            Role::Write | Role::Admin => {}
        }
    }
}

#[test]
fn a_password_works_until_it_is_taken_out_of_the_file() {
    let mut command = tsdb();
    command.args(["credential", "ann", "read,write", "--password-stdin"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut process = command.spawn().unwrap();
    process.stdin.take().unwrap().write_all("pass: wörd\r\n".as_bytes()).unwrap();
    let entry = String::from_utf8(process.wait_with_output().unwrap().stdout).unwrap();
    let content = format!("\u{feff}# People\r\n\r\n{} # on call\r\n", entry.trim());
    let tsd = start_with_files(&[("users", &content)], &["tsd.auth.credentials_file=users"]);
    let status =
        |name, password| tsd.request("GET", "/api/config", &[("Authorization", &basic(name, password))], b"").status;
    assert_eq!([status("ann", "pass: wörd"), status("bob", "pass: wörd"), status("ann", "guess")], [200, 401, 401]);
    assert!(tsd.get("/api/config").header("www-authenticate").unwrap().starts_with("Basic"));
    let mut session = tsd.connect();
    let mut replies = BufReader::new(session.try_clone().unwrap()).lines().map(Result::unwrap);
    session.write_all("auth ann pass: wörd\nput m 1 1 a=b\nsync\n".as_bytes()).unwrap();
    assert_eq!(replies.by_ref().take(2).collect::<Vec<_>>(), ["AUTH_SUCCESS", "ok"]);

    let (line, token) = token("bob", "read");
    std::fs::write(tsd.folder.path().join("users"), line).unwrap();
    eventually("the file is read again", || status("bob", &token) == 200);
    assert_eq!([status("ann", "pass: wörd"), status("ann", &token)], [401, 401]);
    session.write_all(b"put m 2 2 a=b\n").unwrap();
    assert_eq!(replies.next().unwrap(), "put: Valid credentials are required");
    assert_eq!(tsd.statistic("datapoints.added"), 1);

    std::fs::write(tsd.folder.path().join("users"), "eve everything secret\n").unwrap();
    eventually("the broken file is reported", || tsd.log().contains("line 1: the roles are read, write and admin"));
    assert_eq!(status("bob", &token), 200);
}

#[test]
fn a_collector_network_may_write_and_nothing_else() {
    let start = |network| {
        start_with_files(
            &[("users", "")],
            &["tsd.auth.credentials_file=users", &format!("tsd.auth.collector_networks={network}")],
        )
    };
    let (inside, outside) = (start("10.0.0.0/8, 127.0.0.1"), start("10.0.0.0/8"));
    inside.put("m 1 1 host=a");
    assert_eq!([inside.post("/api/put", json_points([2])).status, inside.get("/api/version").status], [204, 200]);
    assert_eq!([inside.get("/api/stats").status, outside.post("/api/put", json_points([2])).status], [401, 401]);
    assert_eq!(outside.telnet("put m 1 1 host=a\n"), "put: Valid credentials are required\n");
    assert_eq!([inside.statistic("datapoints.added"), outside.statistic("datapoints.added")], [2, 0]);
}

#[test]
fn tls_serves_both_protocols_and_takes_up_a_new_certificate() {
    let [first, second] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
    let files = [("cert", &*first.cert.pem()), ("key", &*first.signing_key.serialize_pem())];
    let tsd = start_with_files(&files, &["tsd.tls.certificate=cert", "tsd.tls.key=key"]);
    let connect = |trusted: &rcgen::Certificate| {
        let mut roots = RootCertStore::empty();
        roots.add(trusted.der().clone()).unwrap();
        #[allow(deprecated, reason = "ring is the only provider here")]
        let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        StreamOwned::new(
            ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap(),
            tsd.connect(),
        )
    };
    assert_eq!(
        exchange(connect(&first.cert), "POST", "/api/put", &[], json_points(1..=2000).as_bytes()).unwrap().status,
        204
    );
    let mut telnet = connect(&first.cert);
    telnet.write_all(("put m 1 1 host=a\n".repeat(20_000) + "sync\nexit\n").as_bytes()).unwrap();
    assert_eq!(std::io::read_to_string(telnet).unwrap(), "ok\n");
    assert_eq!(exchange(connect(&first.cert), "GET", "/api/config", &[], b"").unwrap().ok()["tsd.tls.key"], "********");
    tsd.get("/api/version").assert_error(403, "requires TLS");
    assert!(tsd.telnet("put m 1 1 host=a\n").contains("requires TLS"));
    assert_eq!(tsd.statistic("datapoints.added"), 22_000);

    std::fs::write(tsd.folder.path().join("cert"), second.cert.pem()).unwrap();
    std::fs::write(tsd.folder.path().join("key"), second.signing_key.serialize_pem()).unwrap();
    eventually("the new certificate is served", || exchange(connect(&second.cert), "GET", "/health", &[], b"").is_ok());
}

const BROWSER: (&str, &str) = ("User-Agent", "Mozilla/5.0 (X11; Linux x86_64)");

#[test]
fn a_page_of_another_origin_can_neither_read_nor_change() {
    let tsd = Tsd::start(&[]);
    let status = |method, target, headers: &[_]| {
        tsd.request(method, target, &[&[BROWSER], headers].concat(), json_points([1]).as_bytes()).status
    };
    let foreign = [
        &[("Origin", "https://other.test")][..],
        &[("Origin", "null")],
        &[("Origin", "http://localhost:3000"), ("Sec-Fetch-Site", "same-site")],
        &[("Sec-Fetch-Site", "cross-site"), ("Sec-Fetch-Dest", "image")],
        &[("Referer", "http://other.test/page")],
        &[("Host", "rebound.test:4242"), ("Origin", "http://rebound.test:4242")],
        &[("Host", "rebound.test:4242")],
    ];
    for headers in foreign {
        let statuses = [("POST", "/api/put"), ("GET", "/api/config"), ("GET", "/api/dropcaches")]
            .map(|(method, path)| status(method, path, headers));
        assert_eq!(statuses, [403; 3], "{headers:?}");
    }
    // A link may be followed, and a browser that names no page may read, but neither may change anything.
    for headers in [&[("Sec-Fetch-Site", "cross-site"), ("Sec-Fetch-Dest", "document")][..], &[]] {
        let targets = [
            "/api/config",
            "/api/dropcaches",
            "/api/annotation?start_time=1&method_override=delete",
            "/api/config?jsonp=steal",
        ];
        assert_eq!(targets.map(|target| status("GET", target, headers)), [200, 403, 403, 403], "{headers:?}");
    }
    assert_eq!(tsd.statistic("datapoints.added"), 0);

    let own_pages_and_proxies = [
        &[("Origin", "http://localhost")][..],
        &[("Sec-Fetch-Site", "same-origin"), ("Host", "opentsdb:4242")],
        &[("Host", "[::1]:4242"), ("Origin", "http://[::1]:4242")],
        &[("Host", "host.docker.internal:4242")],
    ];
    for headers in own_pages_and_proxies {
        assert_eq!(status("POST", "/api/put", headers), 204, "{headers:?}");
    }
}

#[test]
fn settings_admit_named_origins_and_hosts() {
    let tsd = Tsd::start(&[
        "tsd.http.request.cors_domains=https://Grafana.test, wiki.test",
        "tsd.http.allowed_hosts=tsdb.test",
    ]);
    let ask = |method, target, header| tsd.request(method, target, &[BROWSER, ("Host", "tsdb.test"), header], b"");
    for method in ["OPTIONS", "GET"] {
        let response = ask(method, "/api/version", ("Origin", "https://grafana.test"));
        assert_eq!(
            (response.status, response.header("access-control-allow-origin")),
            (200, Some("https://grafana.test"))
        );
        let response = ask(method, "/api/version", ("Origin", "https://grafana.test.other.test"));
        assert_eq!((response.status, response.header("access-control-allow-origin")), (403, None));
    }
    let wiki = ("Referer", "http://wiki.test/page");
    assert!(ask("GET", "/api/version?jsonp=show", wiki).text().starts_with("show({\"version\""));
    ask("GET", "/api/version?jsonp=alert(1)", wiki).assert_error(400, "name of a function");
}
