//! HTTP on loopback.

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::http::Response;
use ureq::{Agent, Body};

use crate::server::PATIENCE;

/// A GET, unless it says otherwise.
#[derive(Clone, Debug)]
pub struct Request {
    method: Method,
    path: String,
    parameters: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug)]
enum Method {
    Get,
    Delete,
    Post(String),
}

impl Request {
    pub fn new(path: impl Into<String>) -> Self {
        Self { method: Method::Get, path: path.into(), parameters: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.parameters.push((name, value.to_string()));
        self
    }

    pub fn post(path: &str, body: &Value) -> Self {
        Self { method: Method::Post(body.to_string()), ..Self::new(path) }
    }

    pub fn deleting(self) -> Self {
        Self { method: Method::Delete, ..self }
    }
}

pub struct Client {
    agent: Agent,
    base: String,
}

impl Client {
    pub fn new(port: u16) -> Self {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        let config = config.timeout_recv_response(Some(PATIENCE));
        Self { agent: config.build().new_agent(), base: format!("http://127.0.0.1:{port}") }
    }

    pub fn send(&self, request: &Request) -> Result<Vec<u8>> {
        let url = format!("{}{}", self.base, request.path);
        let parameters = request.parameters.iter().map(|(name, value)| (*name, value.as_str()));
        body(match &request.method {
            Method::Get => self.agent.get(url).query_pairs(parameters).call(),
            Method::Delete => self.agent.delete(url).query_pairs(parameters).call(),
            Method::Post(json) => {
                self.agent.post(url).query_pairs(parameters).content_type("application/json").send(json)
            }
        }?)
    }

    pub fn json(&self, request: &Request) -> Result<Value> {
        serde_json::from_slice(&self.send(request)?).context("the reply is not JSON")
    }
}

fn body(mut response: Response<Body>) -> Result<Vec<u8>> {
    let body = response.body_mut().with_config().read_to_vec()?;
    let start = || String::from_utf8_lossy(&body[..body.len().min(200)]).replace('\n', " ");
    ensure!(response.status().is_success(), "{}: {}", response.status(), start());
    Ok(body)
}

/// A whole `/api/put` request, so that sending it is one write. TickTockDB needs the headers in this letter case.
pub fn put_request(body: &[u8], is_gzip: bool) -> Vec<u8> {
    let encoding = if is_gzip { "Content-Encoding: gzip\r\n" } else { "" };
    let head = format!(
        "POST /api/put HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n{encoding}Content-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

/// Reads the reply to a [`put_request`], which must be a success.
pub fn read_acknowledgement(replies: &mut impl BufRead) -> Result<()> {
    let mut head = replies.lines();
    let status = head.next().context("it closed the connection")??;
    ensure!(status.starts_with("HTTP/1.1 2"), "it answered {status}");
    let mut length = 0;
    while let Some((name, value)) = head.next().context("it closed the connection")??.split_once(':') {
        if name.eq_ignore_ascii_case("content-length") {
            length = value.trim().parse()?;
        }
    }
    io::copy(&mut replies.take(length), &mut io::sink())?;
    Ok(())
}
