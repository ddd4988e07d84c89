//! Binds the port, accepts connections, and stops cleanly.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tidemark::{Backend, Database, Settings};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpSocket, UnixStream};
use tokio::time::timeout;

use crate::access::{Access, Peer};
use crate::admin_socket::{self, AdminSocket};
use crate::connection;
use crate::daemon::Daemon;
use crate::observe::rates;
use crate::observe::statistics::Event;

/// How long requests in progress may take to finish once the daemon is told to stop.
const STOP_GRACE: Duration = Duration::from_secs(10);
/// How many connections beyond the limit may be waiting to be told so. Any more are closed without a word.
const MAX_BEING_REFUSED: usize = 32;

/// Why the daemon cannot start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(pub(crate) String);

type CommandHandler = Arc<dyn Fn(UnixStream, Database) -> BoxFuture<'static, ()> + Send + Sync>;

/// Reads the credentials and the TLS files that the settings name, as a daemon's start would.
pub fn check_settings(settings: &Settings) -> Result<(), StartError> {
    check_address(settings)?;
    Access::load(settings).map(drop)
}

fn check_address(settings: &Settings) -> Result<(), StartError> {
    if settings.backend == Backend::HBase && !settings.was_given("tsd.network.bind") {
        return Err(StartError(
            "on HBase, the address to listen on must be given. Add `tsd.network.bind = 0.0.0.0` to listen on \
                 every interface as OpenTSDB does, or `tsd.network.bind = 127.0.0.1` for this machine alone"
                .into(),
        ));
    }
    Ok(())
}

/// A daemon whose port is bound.
pub struct Server {
    daemon: Arc<Daemon>,
    port: TcpListener,
    admin: Option<AdminSocket>,
    on_command: CommandHandler,
    max_connections: usize,
}

impl Server {
    /// Binds the port and, on the embedded store, the admin socket.
    pub async fn bind(db: Database) -> Result<Self, StartError> {
        let settings = db.settings();
        check_address(settings)?;
        let access = Access::load(settings)?;
        let unbound = |error| StartError(format!("cannot listen on {} port {}: {error}", settings.bind, settings.port));
        let port = listen(settings).await.map_err(unbound)?;
        let address = port.local_addr().map_err(unbound)?;
        let admin = db.embedded().and(settings.data_directory()).map(|directory| {
            let unmade =
                |error| StartError(format!("cannot make the admin socket in {}: {error}", directory.display()));
            AdminSocket::bind(&directory).map_err(unmade)
        });
        if !address.ip().is_loopback() && !access.needs_credentials() {
            tracing::warn!(
                "Whoever can reach the port can read and write. To require credentials, set tsd.auth.credentials_file"
            );
        }
        Ok(Self {
            port,
            admin: admin.transpose()?,
            on_command: Arc::new(|_, _| async {}.boxed()),
            max_connections: connection_limit(settings),
            daemon: Arc::new(Daemon::new(db, address, access)),
        })
    }

    /// Names what serves a connection to the admin socket that begins with [`admin_socket::COMMAND`].
    #[must_use]
    pub fn on_command<F>(self, serve: impl Fn(UnixStream, Database) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        Self { on_command: Arc::new(move |stream, db| serve(stream, db).boxed()), ..self }
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.daemon.address
    }

    /// Serves until `stop` resolves, then lets requests in progress finish. The database is left open.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let daemon = self.daemon.clone();
        tokio::select! {
            _ = async { tokio::join!(self.accept_network(), self.accept_owner(), daemon.access.watch(), rates::record(&daemon)) } => {}
            () = stop => {}
            () = daemon.stopping.cancelled() => {}
        }
        drop(self);
        daemon.stopping.cancel();
        daemon.connections.close();
        if timeout(STOP_GRACE, daemon.connections.wait()).await.is_err() {
            tracing::warn!(connections = daemon.connections.len(), "Stopping with requests unfinished");
        }
    }

    async fn accept_network(&self) {
        let daemon = &self.daemon;
        let refusing = tokio_util::task::TaskTracker::new();
        loop {
            let Some((stream, address)) = self.or_pause(self.port.accept().await).await else { continue };
            // This fails only on a connection that has already been reset, which its first read reports.
            let _ = stream.set_nodelay(daemon.settings().tcp_no_delay);
            let peer = Peer::Network(SocketAddr::new(address.ip().to_canonical(), address.port()));
            if daemon.connections.len() < self.max_connections {
                daemon.counters.count(Event::Connected);
                daemon.connections.spawn(connection::serve_network(daemon.clone(), peer, stream));
                continue;
            }
            daemon.counters.count(Event::ConnectionRefused);
            let reason =
                format!("Too many connections: the limit is {} (tsd.core.connections.limit)", self.max_connections);
            connection::complain(daemon, peer, &reason);
            if refusing.len() < MAX_BEING_REFUSED {
                refusing.spawn(connection::refuse_as_overloaded(stream, reason));
            }
        }
    }

    async fn accept_owner(&self) {
        let Some(admin) = &self.admin else { return };
        loop {
            let Some((mut stream, _)) = self.or_pause(admin.listener.accept().await).await else { continue };
            let (daemon, on_command) = (self.daemon.clone(), self.on_command.clone());
            self.daemon.connections.spawn(async move {
                match daemon.stopping.run_until_cancelled(stream.read_u8()).await {
                    Some(Ok(admin_socket::COMMAND)) => on_command(stream, daemon.db.clone()).await,
                    Some(Ok(first)) => connection::serve(daemon, Peer::Owner, Box::new(stream), first).await,
                    _ => {}
                }
            });
        }
    }

    /// A failure to accept usually means that descriptors have run out, which trying again at once does not mend.
    async fn or_pause<T>(&self, accepted: io::Result<T>) -> Option<T> {
        if let Err(error) = &accepted {
            if let Some(unlogged) = self.daemon.complaints.admit(1) {
                tracing::warn!(%error, unlogged, "Cannot accept a connection");
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        accepted.ok()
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

/// Raises the limit on open files as far as is allowed, and keeps a share of them for the store.
fn connection_limit(settings: &Settings) -> usize {
    let files = rlimit::increase_nofile_limit(1 << 20).unwrap_or(1024) as usize;
    let possible = files - (files / 4).min(4096);
    if settings.max_connections > possible {
        tracing::warn!(
            "tsd.core.connections.limit is cut to {possible}, since the process may open only {files} files"
        );
    }
    if settings.max_connections == 0 { possible } else { settings.max_connections.min(possible) }
}
