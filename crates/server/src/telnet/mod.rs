//! OpenTSDB's line protocol.
//!
//! A good `put` gets no reply. Any reply that is sent, be it an error, comes after a commit, so it tells the sender
//! that all its earlier points are durable and visible.

mod buffers;
pub mod commands;
mod outbox;
mod session;

use std::io;
use std::time::Duration;

pub use buffers::BulkBuffers;
use futures::FutureExt;
use outbox::Outbox;
use session::{Session, Until};
use tokio::io::{AsyncReadExt, ReadHalf};
use tokio::time::{Instant, sleep_until, timeout};

use crate::access::Peer;
use crate::connection::{Transport, linger, note_failure, unless_silent};
use crate::daemon::Daemon;

/// The room that a connection keeps for input while it waits.
const IDLE_BUFFER_BYTES: usize = 1024;
/// How long a sender that never pauses is still read once the daemon is stopping.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

type Reader = ReadHalf<Box<dyn Transport>>;

/// Serves lines until the sender leaves or the daemon stops. `first` is the byte that has already been read.
pub async fn serve(daemon: &Daemon, peer: Peer, transport: Box<dyn Transport>, first: u8) {
    let (mut reader, writer) = tokio::io::split(transport);
    let mut session = Session::new(daemon, peer, Outbox::new(writer)).await;
    let mut input = vec![first];
    let received = receive(daemon, &mut reader, &mut session, &mut input).await;
    let mut outbox = session.finish(&input).await;
    let patience = Duration::from_secs(daemon.settings().stall_timeout_secs);
    let closed = async {
        if timeout(patience, outbox.send()).await.is_ok()
            && let Some(writer) = outbox.into_writer()
        {
            linger(reader.unsplit(writer)).await;
        }
    };
    match received {
        Ok(()) => drop(daemon.stopping.run_until_cancelled(closed).await),
        Err(error) => note_failure(daemon, peer, &error),
    }
}

/// Between reads, `input` holds the start of a line.
async fn receive(
    daemon: &Daemon,
    reader: &mut Reader,
    session: &mut Session<'_>,
    input: &mut Vec<u8>,
) -> io::Result<()> {
    let mut stop_at = None;
    while !session.has_exited() && stop_at.is_none_or(|stop_at| Instant::now() < stop_at) {
        input.shrink_to(input.len() + 2 * IDLE_BUFFER_BYTES);
        input.reserve(IDLE_BUFFER_BYTES);
        // The first byte may be a whole line.
        if input != b"\n" && read(daemon, reader, session, input).await? == 0 {
            break;
        }
        let mut more = None;
        if input.len() == input.capacity() && session.may_write() {
            let mut bulk = daemon.bulk_buffers.borrow().await;
            bulk.bytes.extend_from_slice(input);
            more = reader.read_buf(&mut bulk.bytes).now_or_never();
            // Other senders need the buffer, so a command that could wait is left for later.
            let taken = session.take_lines(&bulk.bytes, Until::Command).await;
            input.clear();
            input.extend_from_slice(&bulk.bytes[taken..]);
        }
        if memchr::memchr(b'\n', input).is_some() || input.len() > daemon.settings().max_line_size.0 {
            let taken = session.take_lines(input, Until::End).await;
            input.drain(..taken);
        }
        if session.outbox.is_overdue() {
            session.reply("").await;
        }
        if more.transpose()?.is_some() {
            tokio::task::yield_now().await;
        }
        stop_at = stop_at.or_else(|| daemon.stopping.is_cancelled().then(|| Instant::now() + STOP_PATIENCE));
    }
    Ok(())
}

/// Waits for input, and meanwhile sends what the sender will take.
async fn read(
    daemon: &Daemon,
    reader: &mut Reader,
    session: &mut Session<'_>,
    input: &mut Vec<u8>,
) -> io::Result<usize> {
    loop {
        let release_time = session.outbox.release_time();
        tokio::select! {
            biased;
            () = session.outbox.send(), if session.outbox.has_unsent() => {}
            read = unless_silent(daemon, reader.read_buf(input)) => return read,
            () = sleep_until(release_time.unwrap_or_else(Instant::now)), if release_time.is_some() => session.reply("").await,
        }
    }
}
