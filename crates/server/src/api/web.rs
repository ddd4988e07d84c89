//! The web UI's files, which are built from `ui/src` and embedded.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::http::{ApiError, Reply, Request, Result, StatusCode};

/// The page runs its own script and nothing else, and talks only to the daemon that served it.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const PAGE: &str = include_str!("../../../../ui/dist/index.html");

macro_rules! assets {
    ($($name:literal: $content_type:literal,)*) => {
        &[$(($name, $content_type, include_bytes!(concat!("../../../../ui/dist/", $name)))),*]
    };
}

const ASSETS: &[(&str, &str, &[u8])] = assets! {
    "app.js": "text/javascript; charset=UTF-8",
    "icon.svg": "image/svg+xml",
    "inter.woff2": "font/woff2",
    "licenses.txt": "text/plain; charset=UTF-8",
    "style.css": "text/css; charset=UTF-8",
};

pub async fn page(request: Request) -> Result<Reply> {
    // The page reads the dates in OpenTSDB's bookmarks in this zone. No zone's name holds markup.
    let zone = request.db().settings().time_zone();
    let page = PAGE.replace("{server zone}", zone.iana_name().unwrap_or("UTC"));
    Ok(file(&request, "text/html; charset=UTF-8", page.into()))
}

pub async fn asset(request: Request) -> Result<Reply> {
    named(&request, request.rest())
}

pub async fn icon(request: Request) -> Result<Reply> {
    named(&request, "icon.svg")
}

fn named(request: &Request, name: &str) -> Result<Reply> {
    let found = ASSETS.iter().find(|(asset, ..)| *asset == name);
    let &(_, content_type, content) = found.ok_or_else(|| ApiError::not_found("No such file"))?;
    Ok(file(request, content_type, content.into()))
}

/// A browser keeps the file but asks each time whether it has changed, so an upgrade shows at once.
fn file(request: &Request, content_type: &'static str, content: Bytes) -> Reply {
    let tag = format!("W/\"{:016x}\"", xxh3_64(&content));
    let reply = match request.header("if-none-match") {
        Some(held) if held.contains(&tag) => Reply::empty(StatusCode::NOT_MODIFIED),
        _ => Reply::bytes(content_type, content),
    };
    reply
        .with_header("etag", tag)
        .with_header("cache-control", "no-cache")
        .with_header("content-security-policy", CONTENT_SECURITY_POLICY)
}
