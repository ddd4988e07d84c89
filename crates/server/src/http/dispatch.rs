//! The checks that every request passes on its way to a handler.

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use futures::FutureExt;
use hyper::body::{Body as _, Incoming};
use hyper::http::request::Parts;
use hyper::{Method, Response, StatusCode};

use super::encode::{self, Payload};
use super::origin::{self, Source};
use super::params::{self, Params};
use super::request::authorize;
use super::route::{POST, Route, is_api};
use super::{ApiError, Connection, Reply, Request, Result, body, header};
use crate::access::credentials::Secret;
use crate::access::{Peer, Role};
use crate::connection::complain;
use crate::observe::statistics::Event;

/// A client that closes its sending side after a request looks like one that has left. It gets this long.
const HALF_CLOSE_GRACE: Duration = Duration::from_millis(250);

/// How a reply is to be presented, whether it is an answer or an error.
#[derive(Default)]
pub(super) struct Presentation {
    pub is_api: bool,
    pub json_errors: bool,
    pub gzip: bool,
    pub jsonp: Option<String>,
    pub headers: Vec<(&'static str, String)>,
    pub body_is_unread: bool,
}

pub(super) async fn respond(connection: &Connection, request: hyper::Request<Incoming>) -> Response<Payload> {
    let began = Instant::now();
    let (head, incoming) = request.into_parts();
    let mut presentation = Presentation {
        is_api: is_api(head.uri.path()),
        gzip: encode::accepts_gzip(&head.headers),
        body_is_unread: !incoming.is_end_stream(),
        ..Presentation::default()
    };
    if !presentation.body_is_unread {
        connection.wire.body_ended();
    }
    connection.daemon.counters.count(Event::HttpRequest);
    let answer = answer(connection, head, incoming, &mut presentation).await;
    if let Err(error) = &answer {
        note_refusal(connection, error);
    }
    connection.daemon.counters.http_latencies_ms.push(began.elapsed().as_millis() as u64);
    encode::response(answer, presentation).await
}

async fn answer(
    connection: &Connection,
    head: Parts,
    mut incoming: Incoming,
    presentation: &mut Presentation,
) -> Result<Reply> {
    let Connection { daemon, peer, wire } = connection;
    let settings = daemon.settings();
    check_head_size(connection, &head)?;
    let source = Source::of(&head, settings);
    presentation.headers = source.cors_headers(settings);
    if head.method == Method::OPTIONS && source.is_preflight()? {
        return Ok(Reply::empty(StatusCode::OK));
    }
    let params = Params::parse(head.uri.query().unwrap_or_default())?;
    presentation.json_errors = params.get("json").is_some();
    let method = effective_method(&head.method, &params)?;
    let path = without_api_version(params::decode(head.uri.path())?)?;

    // Without credentials, a caller does not even learn which routes there are.
    let secret = header(&head.headers, "authorization").and_then(Secret::from_header);
    let caller = daemon.access.identify(*peer, secret.as_ref(), settings).await;
    let found = find_route(connection, &path, (&head.method, &method), presentation);
    authorize(&caller, found.as_ref().map_or(Role::Any, |(route, _)| route.role))?;
    let (route, rest) = found?;
    if route.role != Role::Open && *peer != Peer::Owner {
        if caller.user.is_none() {
            origin::check_host(daemon, &head).await?;
        }
        source.check(&head)?;
    }
    if let Some(function) = params.get("jsonp").filter(|function| presentation.is_api && !function.is_empty()) {
        presentation.jsonp = Some(source.jsonp(function, settings)?);
    }
    if let Some(name) = params.get("serializer").filter(|name| presentation.is_api && *name != "json") {
        return Err(ApiError::bad_request(format!("Unable to find serializer with name '{name}'")));
    }

    let may_change = *peer == Peer::Owner || source.may_change();
    if !may_change
        && (matches!(route.role, Role::Write | Role::Admin) || method != head.method && method != Method::GET)
    {
        return Err(origin::unproven());
    }

    let mut body = body::read(daemon, &head.headers, &mut incoming).await?;
    if std::mem::take(&mut presentation.body_is_unread) {
        wire.body_ended();
    }
    if !route.is_points {
        body.make_room_for_tree(daemon).await?;
    }
    let Parts { uri, headers, .. } = head;
    let request =
        Request { daemon: daemon.clone(), caller, may_change, method, uri, headers, params, rest: rest.into(), body };
    run(connection, route, request).await
}

/// A read is dropped if its client leaves. A write runs to its end.
async fn run(connection: &Connection, route: &Route, request: Request) -> Result<Reply> {
    let listing = route.is_query.then(|| (request.caller.clone(), request.summary()));
    let handled = AssertUnwindSafe((route.handler)(request)).catch_unwind().map(|handled| {
        handled.unwrap_or_else(|_| Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "Internal error; see the log")))
    });
    if route.role != Role::Read && !route.is_query {
        return handled.await;
    }
    connection.wire.request_is_read(connection.daemon.counters.total(Event::HttpRequest));
    let client_left = async {
        tokio::time::sleep(HALF_CLOSE_GRACE).await;
        connection.wire.closed().await;
    };
    let attended = async {
        tokio::select! {
            biased;
            reply = handled => reply,
            () = client_left => Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "The client left")),
        }
    };
    match listing {
        Some((caller, text)) => {
            connection.daemon.queries.run(connection.daemon.settings(), &caller, text, attended).await
        }
        None => attended.await,
    }
}

/// Counts and logs the errors that an operator, and not only the caller, should hear of.
fn note_refusal(Connection { daemon, peer, .. }: &Connection, error: &ApiError) {
    match error.status {
        StatusCode::UNAUTHORIZED => daemon.counters.count(Event::HttpUnauthorized),
        StatusCode::FORBIDDEN => daemon.counters.count(Event::HttpForbidden),
        StatusCode::SERVICE_UNAVAILABLE => daemon.counters.count(Event::HttpOverloaded),
        StatusCode::INTERNAL_SERVER_ERROR | StatusCode::FAILED_DEPENDENCY => {
            daemon.counters.count(Event::HandlerFailed)
        }
        StatusCode::PAYLOAD_TOO_LARGE => {}
        _ => return,
    }
    complain(daemon, *peer, &error.message);
}

fn check_head_size(connection: &Connection, head: &Parts) -> Result<()> {
    let limit = connection.daemon.settings().max_line_size;
    let line = head.uri.path_and_query().map_or(0, |target| target.as_str().len());
    let headers: usize = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if line + headers <= limit.0 {
        return Ok(());
    }
    let status = if line > headers { StatusCode::URI_TOO_LONG } else { StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE };
    Err(ApiError::new(status, format!("The request line and headers are longer than {limit} (tsd.limits.line_size)")))
}

fn effective_method(sent: &Method, params: &Params) -> Result<Method> {
    match (sent, params.get("method_override")) {
        (&Method::GET, Some(name)) => [Method::GET, Method::POST, Method::PUT, Method::DELETE]
            .into_iter()
            .find(|method| name.eq_ignore_ascii_case(method.as_str()))
            .ok_or_else(|| {
                let error =
                    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "Unknown or unsupported method override value");
                error.details("Use get, post, put or delete")
            }),
        (&Method::HEAD, _) => Ok(Method::GET),
        _ => Ok(sent.clone()),
    }
}

/// `/api/v1/x` is `/api/x`.
fn without_api_version(path: String) -> Result<String> {
    let segment = path.split('/').nth(2).filter(|_| is_api(&path));
    let Some(digits) = segment.and_then(|segment| segment.strip_prefix(['v', 'V'])) else { return Ok(path) };
    match digits.parse::<u64>() {
        Ok(0 | 1) => Ok(format!("/api{}", &path["/api/v".len() + digits.len()..])),
        Ok(version) => Err(ApiError::new(StatusCode::NOT_IMPLEMENTED, "Requested API version not implemented")
            .details(format!("Version {version} is not implemented"))),
        Err(_) => Ok(path),
    }
}

fn find_route<'a>(
    connection: &'a Connection,
    path: &'a str,
    (sent, method): (&Method, &Method),
    presentation: &mut Presentation,
) -> Result<(&'a Route, &'a str)> {
    let not_found = || ApiError::not_found("Endpoint not found");
    let prefixes: Vec<_> =
        connection.daemon.routes.iter().filter_map(|route| Some((route, route.rest(path)?))).collect();
    let prefixes = prefixes.iter().copied();
    let longest = prefixes.clone().map(|(route, _)| route.path.len()).max().ok_or_else(not_found)?;
    let mut candidates = prefixes.filter(|(route, _)| route.path.len() == longest);
    let is_served = |route: &Route| connection.peer == Peer::Owner || route.is_public(connection.daemon.settings());
    let served = candidates.clone().filter(|(route, _)| is_served(route));
    // A route that takes only POST needs a body, so `method_override` does not open it.
    match candidates.find(|(route, _)| route.verbs.contains(if route.verbs == POST { sent } else { method })) {
        Some((route, rest)) if is_served(route) => Ok((route, rest)),
        None if served.clone().next().is_some() => {
            let allowed: Vec<_> = served.flat_map(|(route, _)| route.verbs.names()).collect();
            presentation.headers.push(("allow", allowed.join(", ")));
            Err(ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "Method not allowed")
                .details(format!("The HTTP method [{sent}] is not permitted for this endpoint")))
        }
        _ => Err(not_found()),
    }
}
