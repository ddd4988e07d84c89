//! One line of the route table, and how a request finds its line.

use std::ops::BitOr;

use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::Method;
use tidemark::{Mode, Settings};

use super::{Reply, Request, Result};
use crate::Role;

/// A set of HTTP methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verbs(u8);

pub const GET: Verbs = Verbs(1);
pub const POST: Verbs = Verbs(2);
pub const PUT: Verbs = Verbs(4);
pub const DELETE: Verbs = Verbs(8);

impl Verbs {
    const NAMED: [(Self, &str); 4] = [(GET, "GET"), (POST, "POST"), (PUT, "PUT"), (DELETE, "DELETE")];

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        Self::NAMED.into_iter().filter(move |(verb, _)| self.0 & verb.0 != 0).map(|(_, name)| name)
    }

    pub fn contains(self, method: &Method) -> bool {
        self.names().any(|name| name == method.as_str())
    }
}

impl BitOr for Verbs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

pub struct Route {
    /// In lower case, with no slash at its end unless it is `/`.
    pub path: &'static str,
    pub verbs: Verbs,
    pub role: Role,
    pub is_query: bool,
    pub(super) is_points: bool,
    every_mode: bool,
    pub(super) handler: Box<dyn Fn(Request) -> BoxFuture<'static, Result<Reply>> + Send + Sync>,
}

pub fn route<F>(path: &'static str, verbs: Verbs, role: Role, handler: fn(Request) -> F) -> Route
where
    F: Future<Output = Result<Reply>> + Send + 'static,
{
    let handler = Box::new(move |request| handler(request).boxed());
    Route { path, verbs, role, is_query: false, is_points: false, every_mode: false, handler }
}

impl Route {
    /// Marks a route that reads points: it is listed while it runs, can be cancelled, and is logged when slow.
    pub fn query(self) -> Self {
        Self { is_query: true, ..self }
    }

    /// Marks a route whose body is read a point at a time. Any other body is read whole, and has lower limits.
    pub fn points(self) -> Self {
        Self { is_points: true, ..self }
    }

    /// Serves it whatever `tsd.mode` is. Otherwise `wo` leaves out what reads, and `ro` what writes or administers.
    pub fn in_every_mode(self) -> Self {
        Self { every_mode: true, ..self }
    }

    /// Whether the settings leave it reachable over the network.
    pub fn is_public(&self, settings: &Settings) -> bool {
        let enabled = match self.path {
            "/health" | "/ready" | "/metrics" => true,
            path if is_api(path) => settings.enable_api,
            _ => settings.enable_ui,
        };
        enabled && (self.every_mode || mode_serves(settings.mode, self.role))
    }

    /// What follows this route's path in `path`, if this route is a prefix of it. `/` is a prefix only of itself.
    pub(super) fn rest<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (start, rest) = path.split_at_checked(self.path.len())?;
        let whole_segments = rest.is_empty() || (rest.starts_with('/') && self.path != "/");
        (whole_segments && start.eq_ignore_ascii_case(self.path)).then(|| rest.trim_matches('/'))
    }
}

/// Whether a daemon in that mode does what needs that role.
pub fn mode_serves(mode: Mode, role: Role) -> bool {
    !matches!((mode, role), (Mode::ReadOnly, Role::Write | Role::Admin) | (Mode::WriteOnly, Role::Read))
}

pub fn is_api(path: &str) -> bool {
    path.split('/').nth(1).is_some_and(|first| first.eq_ignore_ascii_case("api"))
}
