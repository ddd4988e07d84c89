//! How to run each store. Settings are the store's defaults, except where a default would refuse the race.

mod ticktock;
mod tidemark;
mod victoria_metrics;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

pub use self::ticktock::TickTock;
pub use self::tidemark::Tidemark;
pub use self::victoria_metrics::VictoriaMetrics;
use crate::dataset::Dataset;
use crate::queries::Dialect;
use crate::server::Server;

/// A side's command, and the loopback ports that it will serve.
pub struct Launch {
    pub command: Command,
    pub telnet_port: u16,
    pub put_port: u16,
    pub query_port: u16,
}

/// One side of a race.
pub trait Peer {
    /// The heading of its column.
    fn name(&self) -> String;

    /// How to start it on `data_dir`, which is new for each race and the same after a restart.
    fn launch(&self, data_dir: &Path, dataset: &Dataset) -> Result<Launch>;

    /// The language of its queries.
    fn dialect(&self) -> Dialect {
        Dialect::OpenTsdb
    }

    /// Whether it answers telnet's `version`, and only after the lines before it.
    fn answers_telnet(&self) -> bool {
        true
    }

    /// For how long it must repeat a request before it is at full speed.
    fn warm_up(&self) -> Duration {
        Duration::ZERO
    }

    /// Processes besides its own whose CPU time counts, such as a database behind it.
    fn other_processes(&self) -> Vec<u32> {
        Vec::new()
    }

    /// Where in its data directory it saves caches when it stops. They do not count as its size.
    fn cache_dir(&self) -> Option<&str> {
        None
    }

    /// Waits until the points that it has taken are visible to queries.
    fn await_visible(&self, _server: &Server<'_>) -> Result<()> {
        Ok(())
    }

    /// Has it compress the visible points that it has not compressed yet.
    fn compress(&self, _server: &Server<'_>) -> Result<()> {
        Ok(())
    }

    /// Has it finish the merges that follow from the points that it has taken.
    fn settle(&self, _server: &Server<'_>) -> Result<()> {
        Ok(())
    }

    /// Has it bring its data into the smallest form.
    fn merge(&self, server: &Server<'_>) -> Result<()> {
        self.settle(server)
    }
}
