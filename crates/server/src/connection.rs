//! A connection's first byte says what it speaks: TLS, HTTP if it is a capital letter, and otherwise telnet.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::access::Peer;
use crate::daemon::Daemon;
use crate::http::{self, ApiError};
use crate::observe::statistics::Event;
use crate::telnet;

/// The type of the record with which a TLS client begins.
const TLS_HANDSHAKE: u8 = 0x16;
/// How long a closing connection's input is still drained.
const LINGER: Duration = Duration::from_secs(5);
/// How long a connection that is over the limit gets to show which protocol to tell it in.
const REFUSAL_PATIENCE: Duration = Duration::from_millis(500);
/// Once the daemon is stopping, a connection is closed as soon as it has been silent this long.
const LAST_CALL: Duration = Duration::from_millis(50);

/// A connection's bytes: TCP, TLS or the admin socket.
pub trait Transport: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Transport for T {}

pub async fn serve_network(daemon: Arc<Daemon>, peer: Peer, stream: TcpStream) {
    match open(&daemon, peer, stream).await {
        Ok(Some((transport, first))) => serve(daemon, peer, transport, first).await,
        Ok(None) => {}
        Err(error) => note_failure(&daemon, peer, &error),
    }
}

/// Boxed, so that a connection's task holds the state of its own protocol alone.
pub async fn serve(daemon: Arc<Daemon>, peer: Peer, transport: Box<dyn Transport>, first: u8) {
    if speaks_http(first) {
        Box::pin(http::serve(daemon, peer, transport, &[first])).await;
    } else {
        Box::pin(telnet::serve(&daemon, peer, transport, first)).await;
    }
}

/// Makes the TLS handshake if there is one, and reads the first byte inside. Collectors probe the port by connecting
/// and leaving, which is no error.
async fn open(daemon: &Daemon, peer: Peer, mut stream: TcpStream) -> io::Result<Option<(Box<dyn Transport>, u8)>> {
    let settings = daemon.settings();
    let mut first = [0];
    if unless_silent(daemon, stream.peek(&mut first)).await? == 0 {
        return Ok(None);
    }
    let mut transport: Box<dyn Transport> = match (daemon.access.tls(), first[0]) {
        (Some(tls), TLS_HANDSHAKE) => {
            Box::new(timeout(Duration::from_secs(settings.stall_timeout_secs), Box::pin(tls.accept(stream))).await??)
        }
        (None, TLS_HANDSHAKE) => {
            complain(daemon, peer, "The client speaks TLS, but tsd.tls.certificate is not set");
            return Ok(None);
        }
        (Some(_), first) if !settings.tls_allow_plain && !peer.is_collector(settings) => {
            let error = ApiError::forbidden("This port requires TLS (tsd.tls.allow_plain)");
            complain(daemon, peer, &error.message);
            refuse(&mut stream, speaks_http(first), &error).await?;
            linger(stream).await;
            return Ok(None);
        }
        _ => Box::new(stream),
    };
    let read = unless_silent(daemon, transport.read(&mut first)).await?;
    Ok((read > 0).then_some((transport, first[0])))
}

/// Waits for input. It fails once the connection has been idle too long, and gives 0 if the daemon is stopping.
pub async fn unless_silent(daemon: &Daemon, read: impl Future<Output = io::Result<usize>>) -> io::Result<usize> {
    let idle_secs = daemon.settings().idle_timeout_secs;
    let last_call = async {
        daemon.stopping.cancelled().await;
        tokio::time::sleep(LAST_CALL).await;
    };
    tokio::select! {
        biased;
        read = read => read,
        () = last_call => Ok(0),
        () = tokio::time::sleep(Duration::from_secs(idle_secs)), if idle_secs != 0 => Err(io::ErrorKind::TimedOut.into()),
    }
}

pub async fn refuse_as_overloaded(mut stream: TcpStream, reason: String) {
    let first = timeout(REFUSAL_PATIENCE, stream.read_u8()).await.ok().and_then(Result::ok).unwrap_or_default();
    if refuse(&mut stream, speaks_http(first), &ApiError::unavailable(reason)).await.is_ok() {
        let _ = timeout(REFUSAL_PATIENCE, linger(stream)).await;
    }
}

fn speaks_http(first: u8) -> bool {
    first.is_ascii_uppercase()
}

/// Turns a connection away.
pub async fn refuse(stream: &mut impl Transport, in_http: bool, error: &ApiError) -> io::Result<()> {
    let text = if in_http {
        let (status, body) = (error.status, error.to_json());
        format!(
            "HTTP/1.1 {status}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
            http::JSON,
            body.len()
        )
    } else {
        format!("{error}\n")
    };
    stream.write_all(text.as_bytes()).await
}

/// Closes a connection without losing its last reply, which a close with input unread would turn into a reset.
pub async fn linger(mut transport: impl Transport) {
    let drain = async { transport.shutdown().await.and(tokio::io::copy(&mut transport, &mut tokio::io::sink()).await) };
    let _ = timeout(LINGER, drain).await;
}

/// Logs that a peer was refused, unless there is a flood of such messages.
pub fn complain(daemon: &Daemon, peer: Peer, reason: &str) {
    if let Some(unlogged) = daemon.complaints.admit(1) {
        tracing::warn!(%peer, reason, unlogged, "Refused a request");
    }
}

pub fn note_failure(daemon: &Daemon, peer: Peer, error: &io::Error) {
    daemon.counters.count(match error.kind() {
        io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe => Event::ConnectionReset,
        io::ErrorKind::TimedOut => Event::ConnectionTimedOut,
        _ => Event::ConnectionFailed,
    });
    tracing::debug!(%peer, %error, "A connection failed");
}
