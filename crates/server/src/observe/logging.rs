//! The daemon's log: standard error, and the last lines for `/logs`.

use std::fmt::{Debug, Write};
use std::sync::OnceLock;

use tidemark::{LogFormat, Settings};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry, fmt, reload};

use super::{Recent, now_ms};

// A process has one log, whatever it serves.
static LINES: Recent<LogLine, 1024> = Recent::new();
static LEVELS: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();

#[derive(Clone)]
pub(crate) struct LogLine {
    pub seconds: i64,
    pub level: &'static str,
    pub thread: String,
    pub logger: &'static str,
    pub message: String,
}

/// Sends log messages to standard error, at the level and in the format that the settings give.
pub fn init(settings: &Settings) {
    let (levels, handle) = reload::Layer::new(Targets::new().with_default(settings.log_level));
    LEVELS.get_or_init(|| handle);
    let output = fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let output = match settings.log_format {
        LogFormat::Text => output.boxed(),
        LogFormat::Json => output.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(levels).with(output).with(KeepLines).init();
}

pub(crate) fn recent_lines() -> Vec<LogLine> {
    LINES.newest_first()
}

/// Sets the level of one module and those under it, or of all others.
pub(crate) fn set_level(logger: Option<&str>, level: LevelFilter) {
    let change = |levels: &mut Targets| {
        *levels = match logger {
            Some(logger) => levels.clone().with_target(logger, level),
            None => levels.clone().with_default(level),
        };
    };
    if let Some(Err(error)) = LEVELS.get().map(|levels| levels.modify(change)) {
        tracing::error!(%error, "Cannot change the log level");
    }
}

struct KeepLines;

impl<S: Subscriber> Layer<S> for KeepLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = if field.name() == "message" {
                write!(message, "{value:?}")
            } else {
                write!(message, " {field}={value:?}")
            };
        });
        LINES.push(LogLine {
            seconds: now_ms() / 1000,
            level: event.metadata().level().as_str(),
            thread: std::thread::current().name().unwrap_or_default().to_owned(),
            logger: event.metadata().target(),
            message: message.replace(char::is_control, " "),
        });
    }
}
