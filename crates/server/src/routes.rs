//! Every HTTP route, with its verbs and the role that it needs.
//!
//! The longest listed path that begins a request's path serves it, in any letter case, and the handler gets the rest.
//! A path may be listed once for each set of verbs.

use crate::Role::{Admin, Any, Open, Read, Write};
use crate::api;
pub use crate::http::route::Route;
use crate::http::route::{DELETE, GET, POST, route};

#[rustfmt::skip]
pub fn table() -> Vec<Route> {
    vec![
        // The daemon itself.
        route("/api/version", GET | POST, Any, api::about::version),
        route("/version", GET | POST, Any, api::about::plain_version),
        route("/health", GET, Open, api::about::health).in_every_mode(),
        route("/ready", GET, Open, api::about::ready).in_every_mode(),
        route("/api/serializers", GET | POST, Read, api::about::serializers).in_every_mode(),
        route("/api/config", GET | POST, Read, api::about::config).in_every_mode(),
        route("/api/dropcaches", GET | POST | DELETE, Admin, api::admin::drop_caches).in_every_mode(),
        route("/dropcaches", GET | POST, Admin, api::admin::drop_caches).in_every_mode(),
        route("/logs", GET | POST, Admin, api::admin::logs).in_every_mode(),
        route("/diediedie", GET | POST, Admin, api::admin::stop).in_every_mode(),

        // Statistics.
        route("/api/stats", GET | POST, Read, api::stats::all).in_every_mode(),
        route("/api/stats/jvm", GET | POST, Read, api::stats::process).in_every_mode(),
        route("/api/stats/threads", GET | POST, Read, api::stats::threads).in_every_mode(),
        route("/api/stats/region_clients", GET | POST, Read, api::stats::region_clients).in_every_mode(),
        route("/api/stats/refusals", GET | POST, Read, api::stats::refusals).in_every_mode(),
        route("/api/stats/query", GET | POST, Read, api::stats::queries).in_every_mode(),
        route("/api/stats/query", DELETE, Admin, api::admin::cancel_query).in_every_mode(),
        route("/stats", GET | POST, Read, api::stats::plain).in_every_mode(),
        route("/metrics", GET, Read, api::stats::prometheus).in_every_mode(),

        // Writes.
        route("/api/put", POST, Write, api::put::points),
        route("/api/rollup", POST, Write, api::put::rollups),
        route("/api/histogram", POST, Write, api::put::histograms),

        // Queries.

        // Names, annotations, metadata and trees.

        // Graphs and web pages.
    ]
}
