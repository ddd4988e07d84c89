//! The small languages of parameters, settings and commands.

use std::collections::HashMap;

use tidemark_catalog::{SearchQuery, SeriesPattern};
use tidemark_chart::{Chart, Line, Options, Side};
use tidemark_model::{Window, java};
use tidemark_query::LimitOverride;
use tidemark_query::compare::{Reply, Request, compare};

/// The first word chooses the language, so that the quick parsers do not wait for the slow ones.
pub fn fuzz(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == b' ');
    let (language, bytes) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let text = String::from_utf8_lossy(bytes);
    match language {
        b"regex" => _ = java::regex(&text),
        b"overrides" => _ = LimitOverride::parse_list(&text),
        b"plot" => plot(&text),
        b"settings" => tidemark::fuzz_settings(bytes),
        b"command" => tidemark_tools::fuzz(bytes),
        b"replies" => replies(&text),
        _ => _ = (text.parse::<SearchQuery>(), text.parse::<SeriesPattern>()),
    }
}

fn plot(text: &str) {
    let params: HashMap<_, _> = text.split('&').filter_map(|param| param.split_once('=')).collect();
    if let Ok(options) = Options::parse(|name| params.get(name).copied()) {
        let line = |side| Line { label: "a".into(), side, points: vec![(0, -1.5), (40_000, 0.0), (60_000, 1e9)] };
        let (window, lines) = (Window::new(0, 60_000), vec![line(Side::Left), line(Side::Right)]);
        let _ = Chart { window, zone: jiff::tz::TimeZone::UTC, lines, notes: Vec::new(), options }.to_svg();
    }
}

/// Compares two servers' replies. The lines are the path, the request's body and each reply.
fn replies(text: &str) {
    if let [path, body, theirs, ours] = text.lines().collect::<Vec<_>>()[..] {
        let [theirs, ours] = [theirs, ours].map(|body| Reply { status: 200, body: body.as_bytes() });
        compare(Request { path, params: &[], body: body.as_bytes() }, theirs, ours);
    }
}
