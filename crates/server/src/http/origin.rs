//! Keeps web pages of other origins from using a visitor's browser to read or change anything.
//!
//! Collectors and Grafana's server send none of the headers that mark a browser, and pass untouched.

use std::net::IpAddr;

use hyper::http::request::Parts;
use hyper::{HeaderMap, Method};
use tidemark::{Settings, quote};

use super::{ApiError, Result, header};
use crate::daemon::Daemon;

/// Domains that are not in the public DNS, so that no outsider can point a name in them at this daemon.
const PRIVATE_DOMAINS: [&str; 6] = [".localhost", ".local", ".localdomain", ".internal", ".home.arpa", ".svc"];

/// What made a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// A program, one of the daemon's own pages, or a person at the address bar.
    Own,
    /// A page of an origin that CORS allows.
    Allowed(String),
    /// A page of any other origin.
    Foreign(String),
    /// A browser that does not say. Over plain HTTP, a page can withhold every sign of itself from a GET.
    Undisclosed,
}

fn is_browser(headers: &HeaderMap) -> bool {
    let agent = header(headers, "user-agent").unwrap_or_default();
    agent.starts_with("Mozilla/") && !agent.contains("PowerShell")
}

/// `https://host:1/path` without its path.
fn origin_of(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(path, _)| &url[..path])
}

fn cors_allows(settings: &Settings, origin: &str) -> bool {
    let authority = origin.split_once("://").map_or(origin, |(_, authority)| authority);
    let matches = |allowed: &str| {
        allowed == "*" || allowed.eq_ignore_ascii_case(origin) || allowed.eq_ignore_ascii_case(authority)
    };
    settings.cors_origins.iter().any(|allowed| matches(allowed.trim_end_matches('/')))
}

impl Source {
    pub fn of(Parts { method, headers, .. }: &Parts, settings: &Settings) -> Self {
        let site = header(headers, "sec-fetch-site");
        let named = header(headers, "origin").or_else(|| header(headers, "referer").map(origin_of));
        let is_own = |origin: &str| {
            let hosts = ["host", "x-forwarded-host"].into_iter().filter_map(|name| header(headers, name));
            hosts
                .into_iter()
                .any(|host| origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host)))
        };
        match (site, named) {
            (_, Some(origin)) if cors_allows(settings, origin) => Self::Allowed(origin.to_owned()),
            (Some("same-origin" | "none"), _) => Self::Own,
            (None, Some(origin)) if is_own(origin) => Self::Own,
            (_, Some(origin)) => Self::Foreign(origin.to_owned()),
            (Some(_), None) => Self::Foreign("null".into()),
            (None, None) if is_browser(headers) && method.is_safe() => Self::Undisclosed,
            (None, None) => Self::Own,
        }
    }

    pub fn cors_headers(&self, settings: &Settings) -> Vec<(&'static str, String)> {
        let Self::Allowed(origin) = self else { return Vec::new() };
        vec![
            ("access-control-allow-origin", origin.clone()),
            ("access-control-allow-methods", "GET, POST, PUT, DELETE".into()),
            ("access-control-allow-headers", settings.cors_headers.clone()),
            ("vary", "Origin, Accept-Encoding".into()),
        ]
    }

    /// Whether an `OPTIONS` request is a preflight to be granted.
    pub fn is_preflight(&self) -> Result<bool> {
        match self {
            Self::Foreign(origin) => Err(foreign(origin)),
            _ => Ok(matches!(self, Self::Allowed(_))),
        }
    }

    /// Refuses a foreign page's request, unless it is a link that a person followed, whose answer the page never sees.
    pub fn check(&self, head: &Parts) -> Result<()> {
        let is_link = match header(&head.headers, "sec-fetch-dest") {
            Some(destination) => destination == "document",
            None => head.headers.contains_key("upgrade-insecure-requests") && !head.headers.contains_key("origin"),
        };
        match self {
            Self::Foreign(origin) if !(is_link && head.method == Method::GET) => Err(foreign(origin)),
            _ => Ok(()),
        }
    }

    pub fn may_change(&self) -> bool {
        matches!(self, Self::Own | Self::Allowed(_))
    }

    /// Any page can read a JSONP reply, so it is given only to one that CORS allows.
    pub fn jsonp(&self, function: &str, settings: &Settings) -> Result<String> {
        if !matches!(self, Self::Allowed(_)) && !cors_allows(settings, "*") {
            return Err(ApiError::forbidden("JSONP is served only to origins in tsd.http.request.cors_domains"));
        }
        if !function.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$.[]".contains(&byte)) {
            return Err(ApiError::bad_request("The jsonp parameter must be the name of a function"));
        }
        Ok(function.to_owned())
    }
}

fn foreign(origin: &str) -> ApiError {
    ApiError::forbidden("CORS domain not allowed")
        .details(format!("The origin [{}] is not in tsd.http.request.cors_domains", quote(origin)))
}

pub(super) fn unproven() -> ApiError {
    ApiError::forbidden("A browser may change nothing by a request that another site's page could have made")
        .details("Use the daemon's own pages, or a program such as curl")
}

/// Stops DNS rebinding, in which a page points its own domain at the daemon and so shares its origin.
///
/// On loopback every caller is checked. Elsewhere programs use whatever name the site has for the machine, so only
/// browsers are.
pub(super) async fn check_host(daemon: &Daemon, head: &Parts) -> Result<()> {
    let headers = &head.headers;
    // A page may change `User-Agent`, but cannot remove these. A proxy such as Grafana's drops `Connection`.
    let has_browser_marks = || {
        header(headers, "accept-language").is_some_and(|languages| languages != "*")
            && header(headers, "connection") == Some("keep-alive")
    };
    let is_suspect = daemon.address.ip().is_loopback()
        || headers.contains_key("origin")
        || (head.method == Method::GET && (is_browser(headers) || has_browser_marks()));
    let Some(host) = header(headers, "host").filter(|_| is_suspect) else { return Ok(()) };
    let name = host.split(':').next().unwrap_or(host).trim_end_matches('.').to_ascii_lowercase();
    let settings = daemon.settings();
    let mut known = settings.allowed_hosts.iter().chain([&settings.bind, &daemon.host_name]);
    let is_safe = !name.contains('.')
        || name.parse::<IpAddr>().is_ok()
        || PRIVATE_DOMAINS.iter().any(|domain| name.ends_with(domain))
        || known.any(|known| known == "*" || known.eq_ignore_ascii_case(&name))
        || (name.starts_with(&daemon.host_name.to_ascii_lowercase())
            && daemon.full_host_name().await.eq_ignore_ascii_case(&name));
    let unknown = || ApiError::forbidden(format!("The host name '{}' is not in tsd.http.allowed_hosts", quote(&name)));
    if is_safe { Ok(()) } else { Err(unknown()) }
}
