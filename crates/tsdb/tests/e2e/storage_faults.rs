//! What clients see while storage fails. The daemon runs in this process, on a store that fails on demand.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::Arc;

use tidemark::{Database, Error, Settings};
use tidemark_server::Server;
use tidemark_testkit::{MemoryStore, dump};

use crate::harness::{DEADLINE, exchange, json_points};

#[test]
fn http_gets_503_and_telnet_waits_until_storage_is_back() {
    let (runtime, store) = (tokio::runtime::Runtime::new().unwrap(), MemoryStore::new());
    let db = Database::with_store(Settings::from_pairs([("tsd.network.port", "0")]).unwrap(), Arc::new(store.clone()));
    let server = runtime.block_on(Server::bind(db.unwrap())).unwrap();
    let connect = |address| {
        TcpStream::connect(address).and_then(|stream| stream.set_read_timeout(Some(DEADLINE)).map(|()| stream))
    };
    let (http, mut telnet) = (server.address(), connect(server.address()).unwrap());
    runtime.spawn(server.run(std::future::pending()));
    let ask =
        |method, target, body: &str| exchange(connect(http).unwrap(), method, target, &[], body.as_bytes()).unwrap();
    assert_eq!(ask("POST", "/api/put", &json_points([1])).status, 204);

    store.fail_with(Some(Error::Unavailable("The disk is full".into())));
    ask("POST", "/api/put?summary", &json_points([2])).assert_error(503, "The disk is full");
    assert_eq!(["/health", "/ready", "/metrics"].map(|path| ask("GET", path, "").status), [200, 503, 200]);
    telnet.write_all(b"put m 3 3 host=a\nput m 4 4 host=b\nsync\n").unwrap();
    let mut replies = BufReader::new(telnet.try_clone().unwrap()).lines().map(Result::unwrap);
    assert_eq!(replies.next().unwrap(), "put: storage error: The disk is full");

    store.fail_with(None);
    assert_eq!(replies.next().unwrap(), "ok");
    assert_eq!(ask("GET", "/ready", "").status, 200);

    // Points that storage will never take are given up, and the next reply does not vouch for them.
    store.fail_with(Some(Error::Corrupt("Damaged".into())));
    telnet.write_all(b"put m 5 5 host=c\n").unwrap();
    assert_eq!(replies.next().unwrap(), "put: storage error: Damaged");
    store.fail_with(None);
    telnet.write_all(b"sync\nsync\n").unwrap();
    assert_eq!(replies.take(2).collect::<Vec<_>>(), ["put: storage error: Damaged", "ok"]);
    assert_eq!(runtime.block_on(dump(&store)), ["m 1 1 host=a", "m 3 3 host=a", "m 4 4 host=b"]);
}
