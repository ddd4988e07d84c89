//! The byte stream under hyper. It escapes what OpenTSDB's clients leave bare in a request line and hyper would
//! refuse, ends connections that stall or idle, and notices a client that leaves while its reply is being made.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use percent_encoding::percent_encode_byte;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Sleep, sleep};

use super::vigil::Vigil;
use crate::connection::Transport;
use crate::daemon::Daemon;

/// A request's line and headers wait in memory until they end. Only so many connections may wait with more than this.
const SHORT_HEAD_BYTES: usize = 16 << 10;
pub const MAX_LONG_HEADS: usize = 256;

/// A handle on a connection. All of its clones are polled by the connection's one task.
#[derive(Clone)]
pub(super) struct Wire(Arc<Mutex<State>>);

struct State {
    transport: Box<dyn Transport>,
    /// Bytes that were received and escaped, and that hyper has yet to take.
    ahead: BytesMut,
    phase: Phase,
    /// Received since the request began, until its head ends.
    head_bytes: usize,
    long_heads: Arc<Semaphore>,
    long_head: Option<OwnedSemaphorePermit>,
    idle: Option<Duration>,
    stall: Duration,
    read_deadline: Deadline,
    write_deadline: Deadline,
    vigil: Vigil,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    RequestLine,
    Headers,
    Serving,
}

/// A timer that starts when it is first polled.
#[derive(Default)]
struct Deadline(Option<Pin<Box<Sleep>>>);

impl Deadline {
    fn poll<T>(&mut self, context: &mut Context<'_>, allowed: Duration) -> Poll<io::Result<T>> {
        ready!(self.0.get_or_insert_with(|| Box::pin(sleep(allowed))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl Wire {
    /// `received` is what was read to tell the protocol.
    pub fn new(transport: Box<dyn Transport>, received: &[u8], daemon: &Daemon) -> Self {
        let settings = daemon.settings();
        let mut state = State {
            transport,
            ahead: BytesMut::new(),
            phase: Phase::Idle,
            head_bytes: 0,
            long_heads: daemon.long_heads.clone(),
            long_head: None,
            idle: Some(Duration::from_secs(settings.idle_timeout_secs)).filter(|idle| !idle.is_zero()),
            stall: Duration::from_secs(settings.stall_timeout_secs),
            read_deadline: Deadline::default(),
            write_deadline: Deadline::default(),
            vigil: Vigil::default(),
        };
        state.keep(received);
        Self(Arc::new(Mutex::new(state)))
    }

    /// hyper has parsed a request's head, so what follows is its body.
    pub fn request_began(&self) {
        let mut state = self.0.lock();
        state.enter(Phase::Serving);
        state.vigil.request_began();
    }

    /// The request has turned out to be a read. The daemon has had `number` requests with it.
    pub fn request_is_read(&self, number: u64) {
        self.0.lock().vigil.request_is_read(number);
    }

    /// The body has been read to its end, so what follows is a request line.
    pub fn body_ended(&self) {
        self.0.lock().enter(Phase::Idle);
    }

    /// Resolves if the client closes the connection before it sends anything more.
    pub async fn closed(&self) {
        std::future::poll_fn(|context| {
            let mut state = self.0.lock();
            if state.ahead.is_empty() {
                let mut byte = [0];
                let mut buffer = ReadBuf::new(&mut byte);
                let read = ready!(Pin::new(&mut state.transport).poll_read(context, &mut buffer));
                if read.is_err() || buffer.filled().is_empty() {
                    return Poll::Ready(());
                }
                state.keep(buffer.filled());
            }
            Poll::Pending
        })
        .await;
    }

    fn poll_send<T>(
        &self,
        context: &mut Context<'_>,
        send: impl FnOnce(Pin<&mut Box<dyn Transport>>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let state = &mut *self.0.lock();
        let sent = send(Pin::new(&mut state.transport), context);
        if sent.is_pending() {
            return state.write_deadline.poll(context, state.stall);
        }
        sent
    }
}

impl State {
    fn enter(&mut self, phase: Phase) {
        (self.phase, self.head_bytes, self.long_head) = (phase, 0, None);
        self.read_deadline = Deadline::default();
    }

    fn await_rest_of_head(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.head_bytes > SHORT_HEAD_BYTES && self.long_head.is_none() {
            self.long_head = Some(self.long_heads.clone().try_acquire_owned().or(Err(io::ErrorKind::OutOfMemory))?);
        }
        self.read_deadline.poll(context, self.stall)
    }

    /// How many of these newly received bytes belong to a request line.
    fn advance(&mut self, received: &[u8]) -> usize {
        if self.phase == Phase::Idle && !received.trim_ascii_start().is_empty() {
            self.enter(Phase::RequestLine);
        }
        self.head_bytes = self.head_bytes.saturating_add(received.len());
        if self.phase != Phase::RequestLine {
            return 0;
        }
        memchr::memchr(b'\n', received).inspect(|_| self.phase = Phase::Headers).unwrap_or(received.len())
    }

    fn keep(&mut self, received: &[u8]) {
        let line_length = self.advance(received);
        self.keep_escaped(received, line_length);
    }

    fn keep_escaped(&mut self, received: &[u8], line_length: usize) {
        let (line, rest) = received.split_at(line_length);
        for byte in line {
            let escaped = needs_escape(byte).then(|| percent_encode_byte(*byte).as_bytes());
            self.ahead.extend_from_slice(escaped.unwrap_or(std::slice::from_ref(byte)));
        }
        self.ahead.extend_from_slice(rest);
    }
}

fn needs_escape(byte: &u8) -> bool {
    matches!(byte, b'"' | b'<' | b'>' | b'`' | b'#' | 0x80..)
}

impl AsyncRead for Wire {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let state = &mut *self.0.lock();
        if state.ahead.is_empty() {
            let start = buffer.filled().len();
            match (Pin::new(&mut state.transport).poll_read(context, buffer), state.phase, state.idle) {
                (Poll::Ready(read), ..) => read?,
                (Poll::Pending, Phase::RequestLine | Phase::Headers, _) => return state.await_rest_of_head(context),
                (Poll::Pending, Phase::Idle, _) if state.vigil.watch(context) => return Poll::Pending,
                (Poll::Pending, Phase::Idle, Some(idle)) => return state.read_deadline.poll(context, idle),
                (Poll::Pending, ..) => return Poll::Pending,
            }
            let received = &buffer.filled()[start..];
            let line_length = state.advance(received);
            if !received[..line_length].iter().any(needs_escape) {
                return Poll::Ready(Ok(()));
            }
            state.keep_escaped(received, line_length);
            buffer.set_filled(start);
        }
        let count = state.ahead.len().min(buffer.remaining());
        buffer.put_slice(&state.ahead[..count]);
        state.ahead.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written =
            ready!(self.poll_send(context, |transport, context| transport.poll_write_vectored(context, slices)));
        let mut state = self.0.lock();
        state.write_deadline = Deadline::default();
        state.vigil.replied();
        Poll::Ready(written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_send(context, |transport, context| transport.poll_flush(context))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_send(context, |transport, context| transport.poll_shutdown(context))
    }
}
