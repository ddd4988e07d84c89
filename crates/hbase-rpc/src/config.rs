use std::path::PathBuf;
use std::time::Duration;

/// How to reach a cluster, and how much to ask of it.
#[derive(Clone, Debug)]
pub struct Config {
    /// Who knows where the master and the meta table are.
    pub registry: Registry,
    /// Who the client says it is.
    pub authentication: Authentication,
    /// How long an operation may take, retries included. A scan may take this long to get past each failure.
    pub operation_timeout: Duration,
    /// How long one call may go unanswered before its connection is given up.
    pub rpc_timeout: Duration,
    /// How long a server may take to accept a connection.
    pub connect_timeout: Duration,
    /// How many bytes of writes may wait for each table before its writers do.
    pub write_buffer_bytes: usize,
    /// How many write requests each table may have at one server.
    pub writes_per_server: usize,
    /// How many scan calls may be at one server. The same number again is allowed for batches of gets and atomic
    /// changes, so that they never queue behind scans.
    pub reads_per_server: usize,
    /// The size at which a server should end a scan reply.
    pub scan_reply_bytes: u64,
    /// The servers' `hbase.server.keyvalue.maxsize`. A larger cell would fail those sent with it, so it is not sent.
    pub max_cell_bytes: usize,
}

impl Config {
    /// The defaults, for a cluster with this ZooKeeper quorum.
    pub fn zookeeper(quorum: impl Into<String>) -> Self {
        Self::new(Registry::ZooKeeper { quorum: quorum.into(), base_path: "/hbase".into() })
    }

    /// The defaults, for a cluster with this registry.
    pub fn new(registry: Registry) -> Self {
        Self {
            registry,
            authentication: Authentication::Simple { user: std::env::var("USER").unwrap_or_else(|_| "tsdb".into()) },
            operation_timeout: Duration::from_secs(30),
            rpc_timeout: Duration::from_secs(20),
            connect_timeout: Duration::from_secs(5),
            write_buffer_bytes: 32 << 20,
            writes_per_server: 4,
            reads_per_server: 8,
            scan_reply_bytes: 2 << 20,
            max_cell_bytes: 10 << 20,
        }
    }
}

/// Where a client first asks. Both kinds take `host[:port]` entries separated by commas.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Registry {
    /// The cluster's ZooKeeper.
    ZooKeeper {
        /// Its servers. The default port is 2181.
        quorum: String,
        /// HBase's `zookeeper.znode.parent`.
        base_path: String,
    },
    /// HBase's own connection registry, on masters from 2.3 and region servers from 2.5.
    Rpc {
        /// Any of those servers. The default port is 16020.
        servers: String,
    },
}

/// How a client proves who it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Authentication {
    /// The server takes the client's word.
    Simple {
        /// The name that access control applies to.
        user: String,
    },
    /// SASL with GSSAPI. It needs the `kerberos` cargo feature.
    Kerberos(Kerberos),
}

/// A Kerberos login. Realms and their KDCs come from the system's `krb5.conf`, or the file that `KRB5_CONFIG` names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kerberos {
    /// The servers' principal, in which `_HOST` stands for each one's host name.
    pub service_principal: String,
    /// Who to log in as. By default, the first principal of the keytab or the owner of the ticket cache.
    pub principal: Option<String>,
    /// The keys to log in with, again whenever a ticket expires. Without them the system's ticket cache is used.
    pub keytab: Option<PathBuf>,
    /// The least protection to accept. More is used if a server insists.
    pub protection: Protection,
}

/// What Kerberos protects, as in `hbase.rpc.protection`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// Only the login.
    Authentication,
    /// Every message is signed.
    Integrity,
    /// Every message is signed and encrypted.
    Privacy,
}
