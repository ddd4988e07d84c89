//! Every HTTP route, with its verbs and the role that it needs.
//!
//! The longest listed path that begins a request's path serves it, in any letter case, and the handler gets the rest.
//! A path may be listed once for each set of verbs.

use crate::Role::{Admin, Any, Read};
use crate::api;
pub use crate::http::route::Route;
use crate::http::route::{DELETE, GET, POST, route};

#[rustfmt::skip]
pub fn table() -> Vec<Route> {
    vec![
        // The daemon itself.
        route("/api/version", GET | POST, Any, api::about::version),
        route("/api/config", GET | POST, Read, api::about::config).in_every_mode(),
        route("/api/dropcaches", GET | POST | DELETE, Admin, api::admin::drop_caches).in_every_mode(),

        // Writes.

        // Queries.

        // Names, annotations, metadata and trees.

        // Graphs and web pages.

        // The command line's, on the admin socket.
    ]
}
