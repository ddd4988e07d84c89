//! Reads the requests to replay, and fixes their times so that both servers are asked the same.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZone;
use serde_json::Value;
use tidemark::query::parse_time;

use super::grafana;

const QUERY: &str = "/api/query";
const EXPRESSIONS: &str = "/api/query/exp";
/// The routes that take a start and an end.
const TIMED: [&str; 3] = [QUERY, EXPRESSIONS, "/api/query/gexp"];
const UNTIMED: [&str; 3] = ["/api/query/last", "/api/suggest", "/api/search/lookup"];

/// A request that only reads.
#[derive(Debug, PartialEq)]
pub struct Replay {
    /// Where it came from.
    pub origin: String,
    pub path: String,
    pub parameters: Vec<(String, String)>,
    /// With one, it is a POST.
    pub body: Option<Value>,
}

impl fmt::Display for Replay {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(|(name, value)| format!("{name}={value}")).collect();
        match &self.body {
            Some(body) => write!(formatter, "POST {} {body}", self.path),
            None => write!(formatter, "GET {}?{}", self.path, parameters.join("&")),
        }
    }
}

/// How times are chosen.
pub struct Clock {
    /// What relative times count from.
    pub now_ms: i64,
    /// In place of every request's own.
    pub start: Option<String>,
    pub end: Option<String>,
}

impl Clock {
    /// A request's start and end, with relative ones as milliseconds. Dates stay, for the servers to read.
    pub fn pin(&self, start: Option<&str>, end: Option<&str>) -> Result<[String; 2]> {
        let pin = |time: &str| match time == "now" || time.ends_with("-ago") {
            true => parse_time(time, &TimeZone::UTC, self.now_ms).map(|ms| ms.to_string()),
            false => Ok(time.to_owned()),
        };
        let (start, end) = (self.start.as_deref().or(start), self.end.as_deref().or(end).filter(|end| !end.is_empty()));
        Ok([pin(start.unwrap_or("1h-ago"))?, pin(end.unwrap_or("now"))?])
    }
}

/// Reads a Grafana dashboard, a JSON body or a list of them, or else a request on each line.
pub fn parse(file: &str, text: &str, clock: &Clock) -> Result<Vec<Replay>> {
    let replays = match serde_json::from_str::<Value>(text) {
        Ok(json) if grafana::is_dashboard(&json) => grafana::bodies(&json, clock).and_then(|bodies| {
            bodies.into_iter().map(|(title, body)| from_body(format!("{file}: {title}"), body, clock)).collect()
        }),
        Ok(Value::Array(bodies)) => {
            (1..).zip(bodies).map(|(number, body)| from_body(format!("{file}: body {number}"), body, clock)).collect()
        }
        Ok(body) => from_body(file.to_owned(), body, clock).map(|replay| vec![replay]),
        Err(error) if matches!(text.trim_start().lines().next().map(str::trim), Some("{" | "[")) => Err(error.into()),
        Err(_) => {
            let lines =
                (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
            let read = |(number, line)| {
                from_line(format!("{file}:{number}"), line, clock).with_context(|| format!("{file}:{number}"))
            };
            return lines.map(read).collect();
        }
    };
    replays.with_context(|| file.to_owned())
}

fn from_line(origin: String, line: &str, clock: &Clock) -> Result<Replay> {
    if line.starts_with('{') {
        return from_body(origin, serde_json::from_str(line)?, clock);
    }
    let (path, mut parameters) = match line.find("/api/") {
        Some(start) => {
            let target = line[start..].split(" HTTP/").next().unwrap_or_default();
            let (path, parameters) = target.split_once('?').unwrap_or((target, ""));
            (path.trim_end_matches('/'), form_urlencoded::parse(parameters.as_bytes()).into_owned().collect())
        }
        None if line.contains(':') && !line.contains("://") => (QUERY, vec![("m".to_owned(), line.to_owned())]),
        None => bail!("expected a URL under /api, a JSON body, or a query such as sum:1m-avg:sys.cpu.user"),
    };
    ensure!(TIMED.contains(&path) || UNTIMED.contains(&path), "{path} is not a route of queries");
    ensure!(
        parameters.iter().all(|(name, _)| name != "method_override"),
        "a request that may delete is never replayed"
    );
    if TIMED.contains(&path) {
        let mut take = |wanted| parameters.extract_if(.., |(name, _)| name == wanted).last().map(|(_, time)| time);
        let [start, end] = clock.pin(take("start").as_deref(), take("end").as_deref())?;
        parameters.splice(..0, [("start".to_owned(), start), ("end".to_owned(), end)]);
    }
    Ok(Replay { origin, path: path.to_owned(), parameters, body: None })
}

fn from_body(origin: String, mut body: Value, clock: &Clock) -> Result<Replay> {
    ensure!(body.get("delete").is_none_or(|delete| *delete == false), "a request that may delete is never replayed");
    let (path, times) = match (body.get("queries").is_some(), body.get("time").is_some_and(Value::is_object)) {
        (true, _) => (QUERY, &mut body),
        (false, true) => (EXPRESSIONS, &mut body["time"]),
        (false, false) => bail!("this JSON is neither a Grafana dashboard nor the body of {QUERY} or {EXPRESSIONS}"),
    };
    let text = |time: &Value| time.as_str().map(String::from).or_else(|| time.as_number().map(ToString::to_string));
    let [start, end] = clock.pin(text(&times["start"]).as_deref(), text(&times["end"]).as_deref())?;
    (times["start"], times["end"]) = (start.into(), end.into());
    Ok(Replay { origin, path: path.to_owned(), parameters: Vec::new(), body: Some(body) })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLOCK: Clock = Clock { now_ms: 1_700_003_600_000, start: None, end: None };

    #[test]
    fn every_form_of_line_gets_fixed_times() {
        let text = "# a comment\r\n\r\nsum:a{h=*}\r\nhttp://old:4242/api/query?start=1h-ago&m=sum:a%7Bh=*%7D\n\
            10.0.0.1 - - \"GET /api/query?m=sum:a{h=*}&start=1700000000000&end=now HTTP/1.1\" 200 5\n\
            {\"start\":\"1h-ago\",\"queries\":[]}";
        let read: Vec<_> =
            parse("f", text, &CLOCK).unwrap().iter().map(|replay| format!("{} {replay}", replay.origin)).collect();
        let get = "GET /api/query?start=1700000000000&end=1700003600000&m=sum:a{h=*}";
        let post = r#"f:6 POST /api/query {"start":"1700000000000","queries":[],"end":"1700003600000"}"#;
        assert_eq!(read, [format!("f:3 {get}"), format!("f:4 {get}"), format!("f:5 {get}"), post.to_owned()]);
    }

    #[test]
    fn nothing_that_could_change_data_is_replayed() {
        for line in [
            "/api/query?method_override=delete&m=sum:a",
            r#"{"delete":"true","queries":[]}"#,
            "/api/uid/assign?metric=a",
        ] {
            assert!(parse("f", line, &CLOCK).is_err(), "{line}");
        }
    }

    #[test]
    fn no_text_causes_a_panic() {
        let pieces = [
            "{",
            "}",
            "[",
            "]",
            ",",
            "1",
            "null",
            "\n",
            "é",
            "/api/query?",
            "start=",
            "-ago",
            "\"$x\"",
            "\"time\":",
            "\"queries\":",
            "\"panels\":",
            "\"targets\":",
            "\"metric\":",
            "\"from\":",
            "\"now-\"",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = || (0..rng.usize(..8)).map(|_| rng.choice(pieces).unwrap()).collect::<String>();
        assert!((0..20_000).filter(|_| parse("f", &text(), &CLOCK).is_ok()).count() > 0);
    }
}
