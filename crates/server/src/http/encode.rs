//! Turns a handler's answer into the response that is sent: the error shape, JSONP, gzip and common headers.

use std::io::Write;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use hyper::body::{Frame, SizeHint};
use hyper::{HeaderMap, Response, StatusCode};

use super::dispatch::Presentation;
use super::reply::Content;
use super::{ApiError, JSON, Reply, Result, header};

/// Below this size, a reply fits one packet as it is.
const LEAST_GZIP_BYTES: usize = 1024;
/// The most that is compressed without giving other connections a turn.
const GZIP_STEP_BYTES: usize = 256 << 10;

pub(super) fn accepts_gzip(headers: &HeaderMap) -> bool {
    header(headers, "accept-encoding").unwrap_or_default().split(',').any(|offer| {
        let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
        let weight = weight.trim().strip_prefix("q=").and_then(|weight| weight.parse::<f32>().ok());
        name.trim().eq_ignore_ascii_case("gzip") && weight != Some(0.0)
    })
}

pub(super) async fn response(answer: Result<Reply>, presentation: Presentation) -> Response<Payload> {
    let mut reply = answer.unwrap_or_else(|error| match presentation.is_api {
        true => error.to_api_reply(),
        false => error.to_plain_reply(presentation.json_errors),
    });
    let content_type = header(&reply.headers, "content-type");
    let is_compressible =
        content_type.is_some_and(|name| name != "image/png") && !reply.headers.contains_key("content-encoding");
    if let Some(function) = presentation.jsonp.filter(|_| content_type == Some(JSON)) {
        reply = as_call(reply, function);
    }
    if is_compressible {
        reply = reply.with_header("x-content-type-options", "nosniff");
        if presentation.gzip && !matches!(&reply.content, Content::Whole(bytes) if bytes.len() < LEAST_GZIP_BYTES) {
            reply = gzipped(reply).await;
        }
    }
    for (name, value) in presentation.headers {
        reply = reply.with_header(name, value);
    }
    if reply.status == StatusCode::SERVICE_UNAVAILABLE {
        reply = reply.with_header("retry-after", "1");
    }
    if reply.status == StatusCode::UNAUTHORIZED {
        reply = reply.with_header("www-authenticate", r#"Basic realm="Tidemark", charset="UTF-8""#);
    }
    if presentation.body_is_unread {
        reply = reply.with_header("connection", "close");
    }
    let mut response = Response::new(Payload(reply.content));
    (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
    response
}

fn as_call(reply: Reply, function: String) -> Reply {
    let (open, close) = (Bytes::from(function + "("), Bytes::from_static(b")"));
    let content = match reply.content {
        Content::Whole(json) => Content::Whole([open, json, close].concat().into()),
        Content::Stream(json) => {
            Content::Stream(stream::iter([Ok(open)]).chain(json).chain(stream::iter([Ok(close)])).boxed())
        }
    };
    Reply { content, ..reply }.with_header("content-type", "application/javascript; charset=UTF-8")
}

async fn gzipped(reply: Reply) -> Reply {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let content = match reply.content {
        Content::Whole(bytes) => {
            compress(&mut encoder, &bytes).await;
            Content::Whole(finish(encoder))
        }
        Content::Stream(pieces) => Content::Stream(gzipped_stream(encoder, pieces)),
    };
    Reply { content, ..reply }.with_header("content-encoding", "gzip").with_header("vary", "Accept-Encoding")
}

fn gzipped_stream(
    encoder: GzEncoder<Vec<u8>>,
    pieces: BoxStream<'static, Result<Bytes>>,
) -> BoxStream<'static, Result<Bytes>> {
    let compressed = stream::try_unfold(Some((encoder, pieces)), async |state| {
        let Some((mut encoder, mut pieces)) = state else { return Ok(None) };
        let Some(piece) = pieces.try_next().await? else { return Ok(Some((finish(encoder), None))) };
        compress(&mut encoder, &piece).await;
        Ok(Some((std::mem::take(encoder.get_mut()).into(), Some((encoder, pieces)))))
    });
    compressed.boxed()
}

async fn compress(encoder: &mut GzEncoder<Vec<u8>>, bytes: &[u8]) {
    for (step, part) in bytes.chunks(GZIP_STEP_BYTES).enumerate() {
        if step > 0 {
            tokio::task::yield_now().await;
        }
        encoder.write_all(part).expect("writing to memory cannot fail");
    }
}

fn finish(encoder: GzEncoder<Vec<u8>>) -> Bytes {
    encoder.finish().expect("writing to memory cannot fail").into()
}

/// A reply's content, as hyper takes it.
pub(super) struct Payload(Content);

impl hyper::body::Body for Payload {
    type Data = Bytes;
    type Error = ApiError;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>>>> {
        match &mut self.get_mut().0 {
            Content::Whole(bytes) => Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes))))),
            Content::Stream(pieces) => pieces.poll_next_unpin(context).map_ok(Frame::data),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(&self.0, Content::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Content::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Content::Stream(_) => SizeHint::default(),
        }
    }
}
