//! Accepts connections, tells the protocols apart, and stops cleanly.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tidemark::{Backend, Database, Settings};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::access::Peer;
use crate::admin_socket::AdminSocket;
use crate::daemon::Daemon;
use crate::http;

/// How long requests in progress may take to finish once the daemon is told to stop.
const STOP_GRACE: Duration = Duration::from_secs(10);
/// How long a closing connection's input is still drained.
const LINGER: Duration = Duration::from_secs(5);

/// A connection's bytes: TCP, TLS or the admin socket.
pub trait Transport: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Transport for T {}

/// Why the daemon cannot start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(pub(crate) String);

/// A daemon whose port is bound.
pub struct Server {
    daemon: Arc<Daemon>,
    port: TcpListener,
    admin: Option<AdminSocket>,
}

impl Server {
    /// Binds the port and, on the embedded store, the admin socket.
    pub async fn bind(db: Database) -> Result<Self, StartError> {
        let settings = db.settings();
        if settings.backend == Backend::HBase && !settings.was_given("tsd.network.bind") {
            return Err(StartError(
                "on HBase, the address to listen on must be given. Add `tsd.network.bind = 0.0.0.0` to listen on \
                 every interface as OpenTSDB does, or `tsd.network.bind = 127.0.0.1` for this machine alone"
                    .into(),
            ));
        }
        let unbound = |error| StartError(format!("cannot listen on {} port {}: {error}", settings.bind, settings.port));
        let port = listen(settings).await.map_err(unbound)?;
        let address = port.local_addr().map_err(unbound)?;
        let admin = settings.data_directory().map(|directory| {
            AdminSocket::bind(&directory).map_err(|error| {
                StartError(format!("cannot make the admin socket in {}: {error}", directory.display()))
            })
        });
        Ok(Self { admin: admin.transpose()?, port, daemon: Arc::new(Daemon::new(db, address)) })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.daemon.address
    }

    /// Serves until `stop` resolves, then lets requests in progress finish. The database is left open.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { daemon, port, admin } = self;
        let connections = TaskTracker::new();
        let mut stop = pin!(stop);
        loop {
            let accepted = tokio::select! {
                accepted = accept_network(&port, daemon.settings()) => accepted,
                Some(accepted) = accept_owner(admin.as_ref()) => accepted,
                () = &mut stop => break,
                () = daemon.stopping.cancelled() => break,
            };
            match accepted {
                Ok((transport, peer)) => drop(connections.spawn(serve(daemon.clone(), peer, transport))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop((port, admin));
        daemon.stopping.cancel();
        connections.close();
        if timeout(STOP_GRACE, connections.wait()).await.is_err() {
            tracing::warn!(connections = connections.len(), "stopping with requests unfinished");
        }
    }
}

async fn listen(settings: &Settings) -> io::Result<TcpListener> {
    let addresses = tokio::net::lookup_host((settings.bind.trim_matches(['[', ']']), settings.port)).await?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(settings.reuse_address)?;
    socket.set_keepalive(settings.keep_alive)?;
    socket.bind(address)?;
    socket.listen(settings.backlog)
}

type Accepted = io::Result<(Box<dyn Transport>, Peer)>;

async fn accept_network(port: &TcpListener, settings: &Settings) -> Accepted {
    let (stream, address) = port.accept().await?;
    // This fails only on a connection that has already been reset, which its first read reports.
    let _ = stream.set_nodelay(settings.tcp_no_delay);
    Ok((Box::new(stream), Peer::Network(SocketAddr::new(address.ip().to_canonical(), address.port()))))
}

async fn accept_owner(admin: Option<&AdminSocket>) -> Option<Accepted> {
    Some(admin?.listener.accept().await.map(|(stream, _)| (Box::new(stream) as _, Peer::Owner)))
}

async fn serve(daemon: Arc<Daemon>, peer: Peer, mut transport: Box<dyn Transport>) {
    let Some(Ok(first)) = daemon.stopping.run_until_cancelled(transport.read_u8()).await else { return };
    http::serve(daemon, peer, transport, &[first]).await;
}

/// Closes a connection without losing its last reply, which a close with input unread would turn into a reset.
pub async fn linger(mut transport: impl Transport) {
    let drain = async { transport.shutdown().await.and(tokio::io::copy(&mut transport, &mut tokio::io::sink()).await) };
    let _ = timeout(LINGER, drain).await;
}
