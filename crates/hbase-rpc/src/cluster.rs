//! What all the tables of a client share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::connection::Service;
use crate::retry::Retry;
use crate::server::Server;
use crate::statistics::ExceptionCounts;
use crate::{Config, ServerStatistics, Statistics};

type ServerKey = (Arc<str>, Service);

pub(crate) struct Cluster {
    pub config: Arc<Config>,
    pub statistics: Mutex<Statistics>,
    pub exceptions: ExceptionCounts,
    /// The address of the meta table's server, while it is believed.
    pub meta_server: Mutex<Option<Arc<str>>>,
    /// The same for the master.
    pub master: Mutex<Option<Arc<str>>>,
    servers: Mutex<HashMap<ServerKey, Arc<Server>>>,
}

impl Cluster {
    pub fn new(config: Config) -> Self {
        Self {
            config: Arc::new(config),
            statistics: Mutex::default(),
            exceptions: ExceptionCounts::default(),
            meta_server: Mutex::default(),
            master: Mutex::default(),
            servers: Mutex::default(),
        }
    }

    pub fn server(&self, address: &Arc<str>, service: Service) -> Arc<Server> {
        let mut servers = self.servers.lock();
        let key = (address.clone(), service);
        if let Some(server) = servers.get(&key) {
            return server.clone();
        }
        // A new server is often the successor of one that has gone for good.
        servers.retain(|_, server| Arc::strong_count(server) > 1 || server.open_connection().is_some());
        let server = Server::new(address, service, self.config.clone(), self.exceptions.clone());
        servers.entry(key).or_insert(Arc::new(server)).clone()
    }

    pub fn server_statistics(&self) -> Vec<ServerStatistics> {
        let servers = self.servers.lock();
        let region_servers = servers.iter().filter(|((_, service), _)| *service == Service::Client);
        let mut statistics: Vec<_> = region_servers.map(|(_, server)| server.statistics()).collect();
        statistics.sort_by(|a, b| a.address.cmp(&b.address));
        statistics
    }

    pub fn disconnect(&self) {
        self.servers.lock().clear();
    }

    /// Starts the clock of an operation.
    pub fn retry(&self) -> Retry {
        Retry::new(self.config.operation_timeout)
    }
}

/// A number by which a server knows a repeated request. Zero would mean none.
pub(crate) fn nonce() -> u64 {
    use std::hash::BuildHasher;
    // Seeded by the operating system, so that no two processes draw the same numbers.
    std::hash::RandomState::new().hash_one(()).max(1)
}
