//! What every connection shares.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use tidemark::{Database, Settings};
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::Access;
use crate::http::{BodyMemory, MAX_LONG_HEADS};
use crate::observe::rates::Rates;
use crate::observe::statistics::Counters;
use crate::observe::{Queries, Refusals, Throttle};
use crate::routes::{self, Route};
use crate::telnet::BulkBuffers;

pub struct Daemon {
    pub db: Database,
    /// Where it listens.
    pub address: SocketAddr,
    pub host_name: String,
    pub full_host_name: OnceCell<String>,
    pub started: Instant,
    /// Cancelled when the daemon is to stop.
    pub stopping: CancellationToken,
    pub connections: TaskTracker,
    pub routes: Vec<Route>,
    pub access: Access,

    pub body_memory: BodyMemory,
    pub long_heads: Arc<Semaphore>,
    pub bulk_buffers: BulkBuffers,

    pub counters: Counters,
    pub refusals: Refusals,
    pub queries: Queries,
    pub rates: Rates,
    /// For the log of refused connections, requests and commands.
    pub complaints: Throttle,
}

impl Daemon {
    pub fn new(db: Database, address: SocketAddr, access: Access) -> Self {
        Self {
            address,
            host_name: dns_lookup::get_hostname().unwrap_or_else(|_| "localhost".into()),
            full_host_name: OnceCell::new(),
            started: Instant::now(),
            stopping: CancellationToken::new(),
            connections: TaskTracker::new(),
            routes: routes::table(),
            access,
            body_memory: BodyMemory::new(db.settings().max_body_memory),
            long_heads: Arc::new(Semaphore::new(MAX_LONG_HEADS)),
            bulk_buffers: BulkBuffers::default(),
            counters: Counters::default(),
            refusals: Refusals::default(),
            queries: Queries::default(),
            rates: Rates::default(),
            complaints: Throttle::default(),
            db,
        }
    }

    pub fn settings(&self) -> &Settings {
        self.db.settings()
    }

    /// The machine's name with its domain. The resolver is asked once, and only if the name is needed.
    pub async fn full_host_name(&self) -> &str {
        let look_up = || async {
            let name = self.host_name.clone();
            let found = tokio::task::spawn_blocking(move || {
                dns_lookup::lookup_addr(&dns_lookup::lookup_host(&name).ok()?.next()?).ok()
            });
            let found = found.await.ok().flatten().filter(|full| full.starts_with(&self.host_name));
            found.unwrap_or_else(|| self.host_name.clone())
        };
        self.full_host_name.get_or_init(look_up).await
    }
}
