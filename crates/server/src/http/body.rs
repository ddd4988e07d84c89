//! Reads and decompresses a request's body, within the limits on size, memory and time.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use encoding_rs::UTF_8;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::{HeaderMap, StatusCode};
use tidemark::{ByteSize, Settings};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::buffer::Buffer;
use super::{ApiError, Result, header};
use crate::daemon::Daemon;

/// OpenTSDB counts a larger body as chunked, however it is sent.
const UNCHUNKED_BYTES: usize = 8192;
/// The most that is inflated without giving other connections a turn.
const INFLATE_STEP_BYTES: usize = 1 << 20;
/// Beyond the stall timeout, a client gets a millisecond for each this many bytes that it has sent.
const SLOWEST_BYTES_PER_MS: usize = 4;
/// The limits on a body that is read into a tree of values, and about what one value takes there.
const MAX_TREE_BYTES: usize = 8 << 20;
const MAX_TREE_VALUES: usize = 1_000_000;
const BYTES_PER_VALUE: usize = 256;

/// The memory that request bodies may take together. When it is used up, they wait, which slows their senders.
pub struct BodyMemory {
    total_kib: usize,
    free_kib: Arc<Semaphore>,
    /// Bodies that each hold a part of the memory could wait for each other for ever, so one at a time may go beyond.
    overdraft: Arc<Semaphore>,
}

impl BodyMemory {
    pub fn new(total: ByteSize) -> Self {
        let total_kib = total.0 >> 10;
        Self { total_kib, free_kib: Semaphore::new(total_kib).into(), overdraft: Semaphore::new(1).into() }
    }

    pub fn used_bytes(&self) -> usize {
        (self.total_kib - self.free_kib.available_permits()) << 10
    }

    pub fn is_overdrawn(&self) -> bool {
        self.overdraft.available_permits() == 0
    }
}

/// A body, with its share of the memory.
#[derive(Default)]
pub struct Body {
    bytes: Bytes,
    share: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl Body {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Counts the memory that the body will take once it is parsed, which can be a hundred times its size.
    pub(super) async fn make_room_for_tree(&mut self, daemon: &Daemon) -> Result<()> {
        let too_large =
            |limit| ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("This route takes a body of {limit} at most"));
        if self.bytes.len() > MAX_TREE_BYTES {
            return Err(too_large(format!("{} MiB", MAX_TREE_BYTES >> 20)));
        }
        // A filter lists its values with `|` between them.
        let values = self.bytes.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{' | b'|')).count();
        if values > MAX_TREE_VALUES {
            return Err(too_large(format!("{MAX_TREE_VALUES} values")));
        }
        self.make_room(self.bytes.len() + values * BYTES_PER_VALUE, daemon).await
    }

    async fn make_room(&mut self, bytes: usize, daemon: &Daemon) -> Result<()> {
        let more_kib = (bytes >> 10).saturating_sub(self.share.as_ref().map_or(0, OwnedSemaphorePermit::num_permits));
        if more_kib == 0 || self.overdraft.is_some() {
            return Ok(());
        }
        let (memory, settings) = (&daemon.body_memory, daemon.settings());
        tokio::select! {
            biased;
            Ok(more) = tokio::task::unconstrained(memory.free_kib.clone().acquire_many_owned(more_kib as u32)) => match &mut self.share {
                Some(share) => share.merge(more),
                None => self.share = Some(more),
            },
            Ok(overdraft) = memory.overdraft.clone().acquire_owned() => self.overdraft = Some(overdraft),
            () = async { tokio::time::sleep(Duration::from_millis(settings.write_timeout_ms)).await } => {
                let limit = settings.max_body_memory;
                return Err(ApiError::unavailable(format!("Request bodies fill all {limit} of tsd.limits.body_memory")));
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Gzip,
    Deflate,
}

pub(super) async fn read(daemon: &Daemon, headers: &HeaderMap, incoming: &mut Incoming) -> Result<Body> {
    let mut body = Body::default();
    if incoming.is_end_stream() {
        return Ok(body);
    }
    let encoding = match header(headers, "content-encoding").map(str::to_ascii_lowercase).as_deref() {
        None | Some("" | "identity") => None,
        Some("gzip" | "x-gzip") => Some(Encoding::Gzip),
        Some("deflate" | "x-deflate") => Some(Encoding::Deflate),
        Some(other) => {
            let message = format!("Content-Encoding '{other}' is not supported; use gzip or deflate");
            return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
    };
    body.bytes = receive(daemon, incoming, &mut body).await?;
    if let Some(encoding) = encoding {
        body.bytes = inflate(daemon, encoding, &mut body).await?;
    }
    if let Some(charset) = charset(headers).filter(|&charset| charset != UTF_8) {
        body.bytes = charset.decode(&body.bytes).0.into_owned().into();
        body.make_room(body.bytes.len(), daemon).await?;
    }
    Ok(body)
}

/// The character set that `Content-Type` names, if it is a known one. Apache's HTTP client defaults to Latin-1.
fn charset(headers: &HeaderMap) -> Option<&'static encoding_rs::Encoding> {
    let mut parameters = header(headers, "content-type")?.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    encoding_rs::Encoding::for_label_no_replacement(label.trim().trim_matches('"').as_bytes())
}

async fn receive(daemon: &Daemon, incoming: &mut Incoming, body: &mut Body) -> Result<Bytes> {
    let settings = daemon.settings();
    let announced = usize::try_from(incoming.size_hint().lower()).unwrap_or(usize::MAX);
    let is_chunked = incoming.size_hint().exact().is_none() || announced > UNCHUNKED_BYTES;
    if is_chunked && !settings.accept_chunked {
        let details = "tsd.http.request.enable_chunked is off, which also refuses bodies over 8KiB";
        return Err(ApiError::bad_request("Chunked request not supported.").details(details));
    }
    let check = |size| match settings.max_chunked_size.filter(|&limit| is_chunked && limit < settings.max_body_size) {
        Some(limit) => within(size, limit, "The request body", "tsd.http.request.max_chunk"),
        None => within(size, settings.max_body_size, "The request body", "tsd.limits.body_size"),
    };
    check(announced)?;
    let stall = Duration::from_secs(settings.stall_timeout_secs);
    let (mut joined, mut waited) = (Buffer::new(settings.max_body_size.0), Duration::ZERO);
    loop {
        let earned = Duration::from_millis((joined.len() / SLOWEST_BYTES_PER_MS) as u64);
        let began = std::time::Instant::now();
        let frame = timeout((stall + earned).saturating_sub(waited).min(stall), incoming.frame()).await;
        let Some(frame) = frame.map_err(|_| stalled(settings))? else { return Ok(joined.into_bytes()) };
        waited += began.elapsed();
        let Ok(piece) = frame.map_err(|error| unreadable("read", &error))?.into_data() else { continue };
        check(joined.len() + piece.len())?;
        body.make_room(joined.len() + piece.len(), daemon).await?;
        if joined.len() == 0 && piece.len() == announced {
            return Ok(piece);
        }
        joined.tail.reserve(announced.saturating_sub(joined.len()).min(1 << 20));
        joined.tail.extend_from_slice(&piece);
        joined.settle().map_err(no_memory)?;
    }
}

async fn inflate(daemon: &Daemon, encoding: Encoding, body: &mut Body) -> Result<Bytes> {
    let sent = &*body.bytes.clone();
    let mut decoder: Box<dyn Read + Send> = match encoding {
        Encoding::Gzip => Box::new(MultiGzDecoder::new(sent)),
        // Some clients mean raw deflate by this name. The low four bits of a zlib header are always 8.
        Encoding::Deflate if sent.first().is_some_and(|first| first & 0x0F == 8) => Box::new(ZlibDecoder::new(sent)),
        Encoding::Deflate => Box::new(DeflateDecoder::new(sent)),
    };
    let limit = daemon.settings().max_inflated_size;
    let mut inflated = Buffer::new(limit.0);
    inflated.tail.reserve((sent.len() * 32).min(INFLATE_STEP_BYTES));
    loop {
        let read = decoder.by_ref().take(INFLATE_STEP_BYTES as u64).read_to_end(&mut inflated.tail);
        let read = read.map_err(|error| unreadable("decompress", &error))?;
        within(inflated.len(), limit, "Once decompressed, the request body", "tsd.limits.inflated_body_size")?;
        body.make_room(sent.len() + inflated.len(), daemon).await?;
        inflated.settle().map_err(no_memory)?;
        if read < INFLATE_STEP_BYTES {
            return Ok(inflated.into_bytes());
        }
        tokio::task::yield_now().await;
    }
}

fn within(size: usize, limit: ByteSize, what: &str, key: &str) -> Result<()> {
    let too_large = || ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("{what} is larger than {limit} ({key})"));
    if size > limit.0 { Err(too_large()) } else { Ok(()) }
}

fn unreadable(verb: &str, error: &dyn std::error::Error) -> ApiError {
    ApiError::bad_request(format!("Unable to {verb} the request body")).details(error.to_string())
}

fn no_memory(error: std::io::Error) -> ApiError {
    ApiError::unavailable(format!("There is no memory for the request body: {error}"))
}

fn stalled(settings: &Settings) -> ApiError {
    let seconds = settings.stall_timeout_secs;
    let message = format!("The request body stalled or trickled for {seconds} s (tsd.limits.stall_timeout)");
    ApiError::new(StatusCode::REQUEST_TIMEOUT, message)
}
