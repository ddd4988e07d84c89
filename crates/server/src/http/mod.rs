//! HTTP: from a connection's bytes to a handler, and back.

mod body;
mod buffer;
mod dispatch;
mod encode;
mod error;
mod origin;
mod params;
mod reply;
mod request;
pub mod route;
mod vigil;
mod wire;

use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::sync::Arc;

pub use body::BodyMemory;
pub use error::{ApiError, Result};
use hyper::HeaderMap;
use hyper::server::conn::http1;
use hyper::service::service_fn;
pub use hyper::{Method, StatusCode};
use hyper_util::rt::TokioIo;
pub use params::Params;
pub use reply::{JSON, Reply};
pub use request::Request;
pub use wire::MAX_LONG_HEADS;
use wire::Wire;

use crate::access::Peer;
use crate::connection::{Transport, complain, linger, note_failure, refuse};
use crate::daemon::Daemon;

/// What the requests of one connection share.
struct Connection {
    daemon: Arc<Daemon>,
    peer: Peer,
    wire: Wire,
}

/// Serves requests until the client leaves or the daemon stops. `received` is what has already been read.
pub async fn serve(daemon: Arc<Daemon>, peer: Peer, transport: Box<dyn Transport>, received: &[u8]) {
    let wire = Wire::new(transport, received, &daemon);
    let connection = &Connection { daemon, peer, wire };
    let service = service_fn(|request| {
        connection.wire.request_began();
        async move { Ok::<_, Infallible>(dispatch::respond(connection, request).await) }
    });
    // Room above the stated limit, so that a head just over it gets our error and not hyper's bare status.
    let buffer_bytes = (2 * connection.daemon.settings().max_line_size.0).max(256 << 10);
    // With `half_close`, a write is finished even if its sender has hung up.
    let mut builder = http1::Builder::new();
    builder.half_close(true).title_case_headers(true).max_buf_size(buffer_bytes);
    let mut serving = Box::pin(builder.serve_connection(TokioIo::new(connection.wire.clone()), service));
    let ended = match connection.daemon.stopping.run_until_cancelled(serving.as_mut()).await {
        Some(ended) => ended,
        None => {
            serving.as_mut().graceful_shutdown();
            serving.as_mut().await
        }
    };
    // Its buffers must not stay for as long as the client takes to leave.
    drop(serving);
    if let Err(error) = ended {
        let kind =
            error.source().and_then(|source| source.downcast_ref()).map_or(io::ErrorKind::Other, io::Error::kind);
        note_failure(&connection.daemon, peer, &io::Error::new(kind, error));
        match kind {
            io::ErrorKind::TimedOut => return,
            io::ErrorKind::OutOfMemory => {
                let reason =
                    format!("{MAX_LONG_HEADS} connections are sending long request headers already; try again");
                complain(&connection.daemon, peer, &reason);
                let _ = refuse(&mut connection.wire.clone(), true, &ApiError::unavailable(reason)).await;
            }
            _ => {}
        }
    }
    connection.daemon.stopping.run_until_cancelled(linger(connection.wire.clone())).await;
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}
