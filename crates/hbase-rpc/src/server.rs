//! One service of one server, through however many connections it takes.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::Instant;

use crate::connection::{Call, Connection, Service};
use crate::failure::{Attempt, Failure};
use crate::statistics::{ExceptionCounts, ServerCounters};
use crate::{Config, ServerStatistics};

pub(crate) struct Server {
    address: Arc<str>,
    service: Service,
    config: Arc<Config>,
    connection: Mutex<Option<Arc<Connection>>>,
    /// Held while connecting. It holds the last failure, so that those who queued behind it need not each repeat it.
    connecting: tokio::sync::Mutex<Option<(Instant, Failure)>>,
    pub counters: Arc<ServerCounters>,
    pub scan_calls: Semaphore,
    pub batch_calls: Semaphore,
    /// Whether it honours conditions inside a batch, once that is known.
    pub batches_conditions: OnceCell<bool>,
}

impl Server {
    pub fn new(address: &str, service: Service, config: Arc<Config>, exceptions: ExceptionCounts) -> Self {
        Self {
            address: address.into(),
            service,
            connection: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
            counters: Arc::new(ServerCounters { exceptions, ..ServerCounters::default() }),
            scan_calls: Semaphore::new(config.reads_per_server.max(1)),
            batch_calls: Semaphore::new(config.reads_per_server.max(1)),
            batches_conditions: OnceCell::new(),
            config,
        }
    }

    pub async fn call<R: Message + Default>(&self, call: Call<'_, impl Message>) -> Attempt<(R, Bytes)> {
        self.connect().await?.call(call).await
    }

    pub fn open_connection(&self) -> Option<Arc<Connection>> {
        self.connection.lock().clone().filter(|connection| connection.is_open())
    }

    async fn connect(&self) -> Attempt<Arc<Connection>> {
        if let Some(connection) = self.open_connection() {
            return Ok(connection);
        }
        let asked = Instant::now();
        let mut last_failure = self.connecting.lock().await;
        if let Some(connection) = self.open_connection() {
            return Ok(connection);
        }
        if let Some((_, failure)) = last_failure.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(failure.clone());
        }
        let opening =
            Box::pin(Connection::open(self.address.clone(), self.service, &self.config, self.counters.clone()));
        let connection =
            opening.await.inspect_err(|failure| *last_failure = Some((Instant::now(), failure.clone())))?;
        self.counters.connections.add(1);
        Ok(self.connection.lock().insert(Arc::new(connection)).clone())
    }

    pub fn statistics(&self) -> ServerStatistics {
        let connection = self.open_connection();
        ServerStatistics {
            address: self.address.to_string(),
            connected: connection.is_some(),
            connections: self.counters.connections.get(),
            calls_sent: self.counters.sent.get(),
            calls_in_flight: connection.map_or(0, |connection| connection.calls_in_flight() as u64),
            calls_timed_out: self.counters.timed_out.get(),
            replies_abandoned: self.counters.abandoned.get(),
            replies_unknown: self.counters.unknown.get(),
            bytes_sent: self.counters.bytes_sent.get(),
            bytes_received: self.counters.bytes_received.get(),
        }
    }
}
