//! Tidemark's daemon: OpenTSDB's telnet and HTTP protocols on one port.
//!
//! `listener` accepts a connection and tells the protocols apart by its first byte. `http` checks a request's origin,
//! credentials and size, and hands it to the handler that `routes` names; the handlers are in `api`, one file for each
//! area. `telnet` does the same for lines. All of them share one `Daemon`.

mod access;
pub mod admin_socket;
mod api;
mod daemon;
mod http;
mod listener;
pub mod logging;
mod routes;

pub use access::Role;
pub use listener::{Server, StartError};
