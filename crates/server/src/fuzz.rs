//! The daemon's parsers and protocols without a socket, for fuzzers.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tidemark::Database;
use tokio::io::{AsyncWriteExt, duplex};

use crate::access::credentials::{Credentials, Secret};
use crate::access::{Access, Peer};
use crate::connection;
use crate::daemon::Daemon;
use crate::http::Params;
use crate::observe::statistics::Event;

/// Reads `input` as a query string, an `Authorization` header and a credentials file. It must never panic.
pub fn fuzz(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let _ = (Params::parse(&text), Secret::from_header(&text), Credentials::parse(&[input.to_vec()]));
}

/// Serves a connection that sends `input`, in pieces of a size that its length picks. No request may fail with a 500.
pub async fn fuzz_connection(db: Database, input: &[u8]) {
    let Some((&first, rest)) = input.split_first() else { return };
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 4242));
    let access = Access::load(db.settings()).expect("the settings name no file");
    let daemon = Arc::new(Daemon::new(db, address, access));
    // Known beforehand, so that no resolver is asked.
    let _ = daemon.full_host_name.set(daemon.host_name.clone());
    let ((mut requests, reader), (mut replies, writer)) = (duplex(8 << (input.len() % 12)), duplex(64 << 10));
    let transport = Box::new(tokio::io::join(reader, writer));
    let _ = tokio::join!(
        connection::serve(daemon.clone(), Peer::Network(address), transport, first),
        async move { requests.write_all(rest).await },
        async move { tokio::io::copy(&mut replies, &mut tokio::io::sink()).await },
    );
    assert_eq!(daemon.counters.total(Event::HandlerFailed), 0);
}

#[cfg(test)]
mod tests {
    #[test]
    fn jumbled_input_never_panics() {
        let pieces = [
            "%",
            "4",
            "é",
            "%C3",
            "=",
            "&",
            ";",
            " ",
            ":",
            "\n",
            "#",
            "Basic ",
            "YTpi",
            "a read ",
            "token-sha256:",
            "pbkdf2-sha256:",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            super::fuzz(
                (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>().as_bytes(),
            );
        }
    }
}
