//! Replies on their way to a telnet sender. Most senders never read, so nothing here ever waits for one.

use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncWriteExt, WriteHalf};
use tokio::time::Instant;

use crate::connection::Transport;

/// Errors are held until the sender pauses for this long. Telegraf writes a burst and closes without reading; if an
/// error has reached it by then, its close becomes a reset and the points that it had yet to send are lost.
const PAUSE: Duration = Duration::from_millis(100);
/// They are held no longer than this, and only until there are this many bytes of them.
const MAX_HELD: (Duration, usize) = (Duration::from_secs(1), 64 << 10);
/// Once this much is waiting for a sender that does not read, further replies are dropped.
const MAX_UNSENT_BYTES: usize = 64 << 10;

pub(super) struct Outbox {
    /// `None` once writing has failed. Reading goes on, since points may still be on their way.
    writer: Option<WriteHalf<Box<dyn Transport>>>,
    held: String,
    held_since: Instant,
    due: BytesMut,
    is_flushed: bool,
}

impl Outbox {
    pub fn new(writer: WriteHalf<Box<dyn Transport>>) -> Self {
        Self {
            writer: Some(writer),
            held: String::new(),
            held_since: Instant::now(),
            due: BytesMut::new(),
            is_flushed: true,
        }
    }

    pub fn hold(&mut self, line: &str) {
        if self.held.is_empty() {
            self.held_since = Instant::now();
        }
        self.held.extend([line, "\n"]);
    }

    /// When the held errors should go, if no more input comes first.
    pub fn release_time(&self) -> Option<Instant> {
        (!self.held.is_empty()).then(|| Instant::now() + PAUSE)
    }

    pub fn is_overdue(&self) -> bool {
        !self.held.is_empty() && (self.held.len() >= MAX_HELD.1 || self.held_since.elapsed() >= MAX_HELD.0)
    }

    /// Queues the held errors and then `reply`, sends what the socket takes now, and says how many lines were dropped.
    pub fn release(&mut self, reply: &str) -> usize {
        let text = std::mem::take(&mut self.held) + reply;
        if self.due.len() > MAX_UNSENT_BYTES || self.writer.is_none() {
            return text.lines().count();
        }
        self.due.extend_from_slice(text.as_bytes());
        self.is_flushed &= text.is_empty();
        futures::FutureExt::now_or_never(tokio::task::unconstrained(self.send()));
        0
    }

    pub fn has_unsent(&self) -> bool {
        !self.is_flushed
    }

    /// Sends all that is due. It loses nothing if it is cancelled.
    pub async fn send(&mut self) {
        if let Some(writer) = &mut self.writer
            && (writer.write_all_buf(&mut self.due).await.is_err() || writer.flush().await.is_err())
        {
            self.writer = None;
        }
        (self.due, self.is_flushed) = (BytesMut::new(), true);
    }

    pub fn into_writer(self) -> Option<WriteHalf<Box<dyn Transport>>> {
        self.writer
    }
}
