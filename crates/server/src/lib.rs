//! Tidemark's daemon: OpenTSDB's telnet and HTTP protocols on one port.
//!
//! `listener` accepts a connection, and `connection` tells the protocols apart by its first byte. `http` checks a
//! request's origin, credentials and size, and hands it to the handler that `routes` names; the handlers are in `api`,
//! one file for each area. `telnet` does the same for lines. `access` knows who may do what, and `observe` keeps the
//! counters and the log. All of them share one `Daemon`.

mod access;
pub mod admin_socket;
mod api;
mod connection;
mod daemon;
mod fuzz;
mod http;
mod listener;
mod observe;
mod routes;
mod telnet;

pub use access::Role;
pub use access::credentials::{password_entry, token_entry};
pub use api::about::version_text;
#[doc(hidden)]
pub use fuzz::{fuzz, fuzz_connection};
pub use listener::{Server, StartError, check_settings};
pub use observe::logging;

/// Every HTTP method and path that is routed, with the role that it needs.
pub fn http_routes() -> Vec<(&'static str, &'static str, Role)> {
    routes::table().iter().flat_map(|route| route.verbs.names().map(|verb| (verb, route.path, route.role))).collect()
}

/// Every telnet command, with the role that it needs.
pub fn telnet_commands() -> Vec<(&'static str, Role)> {
    telnet::commands::COMMANDS.map(|(name, role, _)| (name, role)).into()
}
