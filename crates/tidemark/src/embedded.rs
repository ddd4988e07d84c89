//! The embedded store, and how the settings reach it.

use tidemark_embedded::Retention;
pub use tidemark_embedded::{Copied, EmbeddedStore, OpenError, Options, Progress, Report};
use tidemark_model::Error;

use crate::Settings;
use crate::settings::ageing::duration;

impl Settings {
    /// The embedded store's share of the settings.
    pub fn embedded_options(&self) -> Options {
        let mut retention = Retention::default();
        for rule in &self.retention_by_metric {
            retention = retention.drop_after(&rule.metrics, rule.age.duration());
        }
        if self.retention.0.is_some() {
            retention = retention.drop_after("*", self.retention.duration());
        }
        for rule in &self.summarise {
            retention = retention.summarise_after(&rule.metrics, rule.age.duration(), duration(rule.how));
        }
        for rule in &self.round {
            retention = retention.round_after(&rule.metrics, rule.age.duration(), rule.how.0);
        }
        Options { uid_widths: self.uid_widths(), retention }
    }
}

/// Recovery reads the log, so it runs off the async threads.
pub(crate) async fn open(settings: &Settings) -> Result<EmbeddedStore, OpenError> {
    let no_home = || Error::Invalid("There is no home directory to keep data in; set --data-dir".into());
    let (directory, options) = (settings.data_directory().ok_or_else(no_home)?, settings.embedded_options());
    let opened = tokio::task::spawn_blocking(move || EmbeddedStore::open(&directory, options)).await;
    opened.map_err(|error| Error::Unavailable(format!("Opening the store failed: {error}")))?
}
