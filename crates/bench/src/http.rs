//! A keep-alive HTTP client of one loopback port.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::http::Response;
use ureq::{Agent, Body};

use crate::server::PATIENCE;

/// A path and its query string.
#[derive(Clone, Debug)]
pub struct Request {
    path: String,
    parameters: Vec<(&'static str, String)>,
}

impl Request {
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), parameters: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.parameters.push((name, value.to_string()));
        self
    }
}

pub struct Client {
    agent: Agent,
    base: String,
}

impl Client {
    pub fn new(port: u16) -> Self {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        let config = config.timeout_recv_response(Some(PATIENCE)).timeout_send_body(Some(PATIENCE));
        Self { agent: config.build().new_agent(), base: format!("http://127.0.0.1:{port}") }
    }

    pub fn get(&self, request: &Request) -> Result<Vec<u8>> {
        let parameters = request.parameters.iter().map(|(name, value)| (*name, value.as_str()));
        body(self.agent.get(format!("{}{}", self.base, request.path)).query_pairs(parameters).call()?)
    }

    pub fn get_json(&self, request: &Request) -> Result<Value> {
        serde_json::from_slice(&self.get(request)?).context("the reply is not JSON")
    }

    pub fn post(&self, path: &str, json: &[u8], is_gzip: bool) -> Result<Vec<u8>> {
        let request = self.agent.post(format!("{}{path}", self.base)).content_type("application/json");
        body(if is_gzip { request.header("Content-Encoding", "gzip") } else { request }.send(json)?)
    }
}

fn body(mut response: Response<Body>) -> Result<Vec<u8>> {
    let body = response.body_mut().with_config().read_to_vec()?;
    let start = || String::from_utf8_lossy(&body[..body.len().min(200)]).replace('\n', " ");
    ensure!(response.status().is_success(), "{}: {}", response.status(), start());
    Ok(body)
}
