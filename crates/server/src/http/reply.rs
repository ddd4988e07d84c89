//! What a handler answers.

use bytes::Bytes;
use futures::stream::{BoxStream, Stream, StreamExt};
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{HeaderMap, StatusCode};
use serde::Serialize;

use super::{ApiError, Result};

/// The content type of every API reply.
pub const JSON: &str = "application/json; charset=UTF-8";

pub struct Reply {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) content: Content,
}

pub(super) enum Content {
    Whole(Bytes),
    Stream(BoxStream<'static, Result<Bytes>>),
}

impl Reply {
    pub fn empty(status: StatusCode) -> Self {
        Self { status, headers: HeaderMap::new(), content: Content::Whole(Bytes::new()) }
    }

    pub fn bytes(content_type: &'static str, content: impl Into<Bytes>) -> Self {
        Self::typed(content_type, Content::Whole(content.into()))
    }

    pub fn text(text: impl Into<Bytes>) -> Self {
        Self::bytes("text/plain; charset=UTF-8", text)
    }

    pub fn json_bytes(json: impl Into<Bytes>) -> Self {
        Self::bytes(JSON, json)
    }

    pub fn json(value: &impl Serialize) -> Result<Self> {
        let failed = |error: serde_json::Error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string());
        serde_json::to_vec(value).map(Self::json_bytes).map_err(failed)
    }

    /// Sends pieces as the client takes them. An error cuts the connection, so a part cannot pass for the whole.
    pub fn stream(content_type: &'static str, pieces: impl Stream<Item = Result<Bytes>> + Send + 'static) -> Self {
        Self::typed(content_type, Content::Stream(pieces.boxed()))
    }

    fn typed(content_type: &'static str, content: Content) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        Self { status: StatusCode::OK, headers, content }
    }

    #[must_use]
    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// Sets a header, named in lower case. A value that no header can hold, such as one with a line end, is left out.
    #[must_use]
    pub fn with_header(mut self, name: &'static str, value: impl AsRef<str>) -> Self {
        if let Ok(value) = HeaderValue::from_str(value.as_ref()) {
            self.headers.insert(HeaderName::from_static(name), value);
        }
        self
    }
}
