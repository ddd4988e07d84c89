//! What a handler is given.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use hyper::http::uri::PathAndQuery;
use hyper::{HeaderMap, Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use tidemark::Database;

use super::body::Body;
use super::params::Params;
use super::route::mode_serves;
use super::{ApiError, Result};
use crate::access::{Caller, Peer, Role};
use crate::daemon::Daemon;

const SUMMARY_BYTES: usize = 2048;

/// A request that has passed every check, with its whole body read and decompressed.
pub struct Request {
    pub(super) daemon: Arc<Daemon>,
    pub(super) caller: Caller,
    /// Whether it is known not to come from a page of another origin.
    pub(super) may_change: bool,
    pub(super) method: Method,
    pub(super) uri: Uri,
    pub(super) headers: HeaderMap,
    pub(super) params: Params,
    pub(super) rest: String,
    pub(super) body: Body,
}

impl Request {
    pub fn daemon(&self) -> &Arc<Daemon> {
        &self.daemon
    }

    pub fn db(&self) -> &Database {
        &self.daemon.db
    }

    /// Gives the body's memory back to writers, who would otherwise wait for it as long as a query runs.
    pub fn release_body(&mut self) {
        self.body = Body::default();
    }

    pub fn peer(&self) -> Peer {
        self.caller.peer
    }

    /// The method, after `method_override`. `HEAD` appears as `GET`.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// The path and query string as sent.
    pub fn uri(&self) -> &Uri {
        &self.uri
    }

    /// The path beyond the route's own, decoded, with no slash at either end.
    pub fn rest(&self) -> &str {
        &self.rest
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        super::header(&self.headers, name)
    }

    /// Every parameter of the query string, in order.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.params.pairs()
    }

    /// A parameter's last value.
    pub fn param(&self, name: &str) -> Option<&str> {
        self.params.get(name)
    }

    /// Each value of a parameter that may repeat.
    pub fn params<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.pairs().filter(move |(given, _)| *given == name).map(|(_, value)| value)
    }

    /// Whether a parameter is there. As in OpenTSDB, its value does not matter.
    pub fn flag(&self, name: &str) -> bool {
        self.param(name).is_some()
    }

    /// A parameter that must be there, and not be empty.
    pub fn required(&self, name: &str) -> Result<&str> {
        let value = self.param(name).filter(|value| !value.is_empty());
        value.ok_or_else(|| ApiError::bad_request(format!("Missing parameter <code>{name}</code>")))
    }

    /// A parameter read as a number or the like. An empty one counts as absent.
    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let invalid = |text, error| ApiError::bad_request(format!("Unable to parse '{name}' from '{text}': {error}"));
        let text = self.param(name).filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(|error| invalid(text, error))).transpose()
    }

    /// The body, without a byte order mark.
    pub fn body(&self) -> &[u8] {
        self.body.bytes().strip_prefix("\u{feff}".as_bytes()).unwrap_or(self.body.bytes())
    }

    /// The body as JSON, whatever its stated type.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        if self.body().trim_ascii().is_empty() {
            let details = "Supply valid JSON formatted data in the body of your request";
            return Err(ApiError::bad_request("Missing message content").details(details));
        }
        serde_json::from_slice(self.body())
            .map_err(|error| ApiError::bad_request("Unable to parse the given JSON").details(error.to_string()))
    }

    /// Checks for a role beyond the route's own, when the content of a request calls for it.
    pub fn require(&self, role: Role) -> Result<()> {
        if self.peer() != Peer::Owner && !mode_serves(self.daemon.settings().mode, role) {
            return Err(ApiError::bad_request("This daemon's tsd.mode does not allow that"));
        }
        if matches!(role, Role::Write | Role::Admin) && !self.may_change {
            return Err(super::origin::unproven());
        }
        authorize(&self.caller, role)
    }

    /// The start of the target and the body, for lists and logs.
    pub(super) fn summary(&self) -> String {
        let target = percent_decode_str(self.uri.path_and_query().map_or("", PathAndQuery::as_str));
        let bytes = target.chain([b' ']).chain(self.body().iter().copied()).take(SUMMARY_BYTES).collect::<Vec<_>>();
        format!("{} {}", self.method, String::from_utf8_lossy(&bytes).trim_end())
    }
}

pub(super) fn authorize(caller: &Caller, role: Role) -> Result<()> {
    let status = if caller.user.is_some() { StatusCode::FORBIDDEN } else { StatusCode::UNAUTHORIZED };
    caller.denial(role).map_or(Ok(()), |denial| Err(ApiError::new(status, denial)))
}
