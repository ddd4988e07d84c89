//! Reads and decompresses a request's body, within the limits on size, memory and time.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::{HeaderMap, StatusCode};
use tidemark::ByteSize;
use tokio::sync::OwnedSemaphorePermit;

use super::{ApiError, Result, header};
use crate::daemon::Daemon;

/// Compressed bodies above this size are inflated off the threads that serve connections.
const INLINE_INFLATE_BYTES: usize = 64 << 10;

/// A body, with its share of the memory that all bodies may take.
#[derive(Default)]
pub struct Body {
    bytes: Bytes,
    _share: Share,
}

impl Body {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

#[derive(Default)]
struct Share(Option<OwnedSemaphorePermit>);

impl Share {
    /// Never waits, because requests that each hold a part of the memory could wait for each other for ever.
    fn grow_to(&mut self, bytes: usize, daemon: &Daemon) -> Result<()> {
        within(bytes, daemon.settings().max_body_memory, "The request body", "tsd.limits.body_memory")?;
        let more = (bytes >> 10).saturating_sub(self.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits));
        let granted =
            u32::try_from(more).ok().and_then(|more| daemon.body_memory.clone().try_acquire_many_owned(more).ok());
        let granted = granted.ok_or_else(|| {
            let limit = daemon.settings().max_body_memory;
            ApiError::unavailable(format!("Request bodies fill all {limit} of tsd.limits.body_memory; try again"))
        })?;
        match &mut self.0 {
            Some(held) => held.merge(granted),
            None => self.0 = Some(granted),
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Gzip,
    Deflate,
}

pub(super) async fn read(daemon: &Arc<Daemon>, headers: &HeaderMap, incoming: &mut Incoming) -> Result<Body> {
    if incoming.is_end_stream() {
        return Ok(Body::default());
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
    let sent = receive(daemon, incoming).await?;
    match encoding {
        None => Ok(sent),
        Some(encoding) if sent.bytes.len() <= INLINE_INFLATE_BYTES => inflate(daemon, &sent, encoding),
        Some(encoding) => {
            let daemon = daemon.clone();
            let inflated = tokio::task::spawn_blocking(move || inflate(&daemon, &sent, encoding)).await;
            inflated.map_err(|_| ApiError::unavailable("The daemon is stopping"))?
        }
    }
}

async fn receive(daemon: &Daemon, incoming: &mut Incoming) -> Result<Body> {
    let settings = daemon.settings();
    let check = |size| within(size, settings.max_body_size, "The request body", "tsd.limits.body_size");
    let announced = usize::try_from(incoming.size_hint().lower()).unwrap_or(usize::MAX);
    check(announced)?;
    let stall = Duration::from_secs(settings.stall_timeout_secs);
    let (mut joined, mut share) = (Vec::new(), Share::default());
    while let Some(frame) = tokio::time::timeout(stall, incoming.frame()).await.map_err(|_| stalled(stall))? {
        let frame = frame
            .map_err(|error| ApiError::bad_request("Unable to read the request body").details(error.to_string()))?;
        let Ok(piece) = frame.into_data() else { continue };
        check(joined.len() + piece.len())?;
        share.grow_to(joined.len() + piece.len(), daemon)?;
        if joined.is_empty() && piece.len() == announced {
            return Ok(Body { bytes: piece, _share: share });
        }
        joined.reserve(announced.saturating_sub(joined.len()).min(1 << 20));
        joined.extend_from_slice(&piece);
    }
    Ok(Body { bytes: joined.into(), _share: share })
}

fn inflate(daemon: &Daemon, sent: &Body, encoding: Encoding) -> Result<Body> {
    let sent = sent.bytes();
    let mut decoder: Box<dyn Read> = match encoding {
        Encoding::Gzip => Box::new(MultiGzDecoder::new(sent)),
        // Some clients mean raw deflate by this name. The low four bits of a zlib header are always 8.
        Encoding::Deflate if sent.first().is_some_and(|first| first & 0x0F == 8) => Box::new(ZlibDecoder::new(sent)),
        Encoding::Deflate => Box::new(DeflateDecoder::new(sent)),
    };
    let limit = daemon.settings().max_inflated_size;
    let step = (sent.len() * 32).clamp(8 << 10, 1 << 20);
    let (mut inflated, mut share) = (Vec::with_capacity(step), Share::default());
    loop {
        let read = decoder.by_ref().take(step as u64).read_to_end(&mut inflated);
        let read = read.map_err(|error| {
            ApiError::bad_request("Unable to decompress the request body").details(error.to_string())
        })?;
        within(inflated.len(), limit, "Once decompressed, the request body", "tsd.limits.inflated_body_size")?;
        share.grow_to(inflated.len(), daemon)?;
        if read < step {
            return Ok(Body { bytes: inflated.into(), _share: share });
        }
    }
}

fn within(size: usize, limit: ByteSize, what: &str, key: &str) -> Result<()> {
    let too_large = || ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("{what} is larger than {limit} ({key})"));
    if size > limit.0 { Err(too_large()) } else { Ok(()) }
}

fn stalled(stall: Duration) -> ApiError {
    let message = format!("The request body stalled for {} s (tsd.limits.stall_timeout)", stall.as_secs());
    ApiError::new(StatusCode::REQUEST_TIMEOUT, message)
}
