//! What every connection shares.

use std::net::SocketAddr;
use std::time::Instant;

use tidemark::{Database, Settings};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::routes::{self, Route};

pub struct Daemon {
    pub db: Database,
    /// Where it listens.
    pub address: SocketAddr,
    pub started: Instant,
    /// Cancelled when the daemon is to stop.
    pub stopping: CancellationToken,
    pub routes: Vec<Route>,
    /// A permit for each KiB of request bodies that may be in memory.
    pub body_memory: std::sync::Arc<Semaphore>,
}

impl Daemon {
    pub fn new(db: Database, address: SocketAddr) -> Self {
        let body_memory = Semaphore::new(db.settings().max_body_memory.0 >> 10).into();
        let stopping = CancellationToken::new();
        Self { db, address, started: Instant::now(), stopping, routes: routes::table(), body_memory }
    }

    pub fn settings(&self) -> &Settings {
        self.db.settings()
    }
}
