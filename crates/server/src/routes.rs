//! Every HTTP route, with its verbs and the role that it needs.
//!
//! The longest listed path that begins a request's path serves it, in any letter case, and the handler gets the rest.
//! A path may be listed once for each set of verbs.

use crate::Role::{Admin, Any, Open, Read, Write};
use crate::api;
pub use crate::http::route::Route;
use crate::http::route::{DELETE, GET, POST, PUT, route};

#[rustfmt::skip]
pub fn table() -> Vec<Route> {
    vec![
        // The daemon itself.
        route("/api/version", GET | POST, Any, api::about::version),
        route("/version", GET | POST, Any, api::about::plain_version),
        route("/health", GET, Open, api::about::health).in_every_mode(),
        route("/ready", GET, Open, api::about::ready).in_every_mode(),
        route("/api/serializers", GET | POST, Read, api::about::serializers).in_every_mode(),
        route("/api/openapi.yaml", GET, Any, api::openapi::description).in_every_mode(),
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
        route("/api/put", POST, Write, api::put::points).points(),
        route("/api/rollup", POST, Write, api::put::rollups).points(),
        route("/api/histogram", POST, Write, api::put::histograms).points(),

        // Queries.
        route("/api/query", GET | POST, Read, api::query::query).query(),
        route("/api/query", DELETE, Admin, api::query::query).query(),
        route("/api/query/exp", POST, Read, api::query::expressions).query(),
        route("/api/query/gexp", GET | POST, Read, api::query::functions).query(),
        route("/api/aggregators", GET | POST, Read, api::query::aggregators).in_every_mode(),
        route("/aggregators", GET | POST, Read, api::query::aggregators).in_every_mode(),
        route("/api/config/filters", GET | POST, Read, api::query::filters).in_every_mode(),

        // Names, annotations, metadata and trees.
        route("/api/suggest", GET | POST, Read, api::catalog::names::suggest),
        route("/suggest", GET | POST, Read, api::catalog::names::suggest),
        route("/api/search/lookup", GET | POST, Read, api::catalog::search::lookup).query(),
        route("/api/search", GET | POST, Read, api::catalog::search::search).query(),
        route("/api/query/last", GET | POST, Read, api::catalog::last::handle).query(),
        route("/api/uid/assign", GET | POST, Write, api::catalog::names::assign),
        route("/api/uid/rename", GET | POST, Admin, api::catalog::names::rename),
        route("/api/uid/uidmeta", GET, Read, api::catalog::meta::uid_meta).in_every_mode(),
        route("/api/uid/uidmeta", POST | PUT | DELETE, Write, api::catalog::meta::uid_meta),
        route("/api/uid/tsmeta", GET, Read, api::catalog::meta::series_meta).in_every_mode(),
        route("/api/uid/tsmeta", POST | PUT | DELETE, Write, api::catalog::meta::series_meta),
        route("/api/annotation", GET, Read, api::catalog::annotation::single).in_every_mode(),
        route("/api/annotation", POST | PUT | DELETE, Write, api::catalog::annotation::single),
        route("/api/annotations", GET, Read, api::catalog::annotation::global).in_every_mode(),
        route("/api/annotations", POST | PUT | DELETE, Write, api::catalog::annotation::single),
        route("/api/annotation/bulk", POST | PUT, Write, api::catalog::annotation::bulk_store),
        route("/api/annotation/bulk", DELETE, Write, api::catalog::annotation::bulk_delete),
        route("/api/tree", GET, Read, api::catalog::tree::tree).in_every_mode(),
        route("/api/tree", POST | PUT | DELETE, Write, api::catalog::tree::tree),
        route("/api/tree/branch", GET, Read, api::catalog::tree::branch).in_every_mode(),
        route("/api/tree/rule", GET, Read, api::catalog::tree::rule).in_every_mode(),
        route("/api/tree/rule", POST | PUT | DELETE, Write, api::catalog::tree::rule),
        route("/api/tree/rules", POST | PUT | DELETE, Write, api::catalog::tree::rules),
        route("/api/tree/test", GET | POST | PUT, Read, api::catalog::tree::test).in_every_mode(),
        route("/api/tree/collisions", GET | POST | PUT, Read, api::catalog::tree::collisions).in_every_mode(),
        route("/api/tree/notmatched", GET | POST | PUT, Read, api::catalog::tree::not_matched).in_every_mode(),

        // Graphs and web pages.
        route("/", GET, Read, api::web::page),
        route("/s", GET, Read, api::web::asset),
        route("/favicon.ico", GET, Read, api::web::icon),
        route("/q", GET | POST, Read, api::graph::handle).query(),
        route("/api/cardinality", GET, Read, api::cardinality::summary).query(),
        route("/api/cardinality/growth", GET, Read, api::cardinality::growth).query(),
        route("/api/cardinality/tags", GET, Read, api::cardinality::tags).query(),
        route("/api/status", GET, Read, api::status::handle).in_every_mode(),
    ]
}
