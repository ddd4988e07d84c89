//! Refusals and failures, in OpenTSDB's shape.

use hyper::StatusCode;
use serde_json::json;
use tidemark_model::Error;

use super::Reply;

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
    pub details: Option<String>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), details: None }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    /// Overload is 503 and never 429, because collectors drop a batch on any 4xx.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    #[must_use]
    pub fn details(self, details: impl Into<String>) -> Self {
        Self { details: Some(details.into()), ..self }
    }

    pub fn to_json(&self) -> String {
        let mut error = json!({ "code": self.status.as_u16(), "message": self.message });
        if let Some(details) = &self.details {
            error["details"] = details.as_str().into();
        }
        json!({ "error": error }).to_string()
    }

    /// The reply of a route under `/api`.
    pub(super) fn to_api_reply(&self) -> Reply {
        Reply::json_bytes(self.to_json()).with_status(self.status)
    }

    /// The reply of an older route, which is JSON only on request.
    pub(super) fn to_plain_reply(&self, as_json: bool) -> Reply {
        let text = self.details.as_ref().map_or(self.message.clone(), |details| format!("{}: {details}", self.message));
        let reply =
            if as_json { Reply::json_bytes(json!({ "err": text }).to_string()) } else { Reply::text(text + "\n") };
        reply.with_status(self.status)
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::NoSuchName { .. } | Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::Limit(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Error::Cancelled(_) => StatusCode::REQUEST_TIMEOUT,
            Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Error::Corrupt(_) => StatusCode::FAILED_DEPENDENCY,
        };
        Self::new(status, error.to_string())
    }
}
