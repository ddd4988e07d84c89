//! The daemon's log.

use tidemark::Settings;

/// Sends log messages to standard error, at the level and in the format that the settings give.
pub fn init(settings: &Settings) {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(settings.log_level).init();
}
