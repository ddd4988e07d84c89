//! The features that only read points.

use anyhow::ensure;
use foldhash::HashSet;
use serde_json::{Value, json};
use tidemark_fleet::{COUNTER, GAUGE};

use super::{Sheet, expect, expect_series};
use crate::dataset::Line;
use crate::http::Request;
use crate::server::Server;

/// The signature, and the start of a header for 1024 by 768 pixels.
const PNG_START: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x04\0\0\0\x03\0";

/// Hosts report at different seconds, so at nearly every time most of them are interpolated.
pub fn raw_sum(sheet: &mut Sheet<'_, '_>, server: &Server<'_>) {
    let input = sheet.input;
    let request = input.request("/api/query").with("m", format!("sum:{GAUGE}"));
    sheet.ask(server, "interpolated raw sum", &request, |reply| {
        let lines = input.dataset.streams[0].lines().filter_map(Line::parse);
        let times: HashSet<_> = lines.filter(|line| line.metric == GAUGE).map(|line| line.time).collect();
        expect_series(reply, 1, times.len())
    });
}

pub fn expressions(sheet: &mut Sheet<'_, '_>, server: &Server<'_>) {
    let input = sheet.input;
    let (hosts, minutes) = (input.fleet.hosts, input.minutes(input.steps));
    let body = json!({
        "time": {
            "start": input.fleet.start_secs.to_string(),
            "end": input.end_secs().to_string(),
            "aggregator": "sum",
            "downsampler": {"interval": "1m", "aggregator": "avg"},
        },
        "filters": [{"id": "f", "tags": [{"type": "wildcard", "tagk": "host", "filter": "*", "groupBy": true}]}],
        "metrics": [{"id": "a", "metric": GAUGE, "filter": "f"}, {"id": "b", "metric": COUNTER, "filter": "f"}],
        "expressions": [{"id": "share", "expr": "100 * a / (a + b)"}],
    });
    let request = Request::post("/api/query/exp", &body);
    sheet.ask(server, "exp, a formula for each host", &request, |reply| {
        let reply: Value = serde_json::from_slice(reply)?;
        let rows = reply["outputs"][0]["dps"].as_array().into_iter().flatten().filter_map(Value::as_array);
        expect("values", rows.map(|row| row.iter().skip(1).count()).sum(), hosts * minutes)
    });

    let [gauge, counter] = [GAUGE, COUNTER].map(|metric| format!("sum:1m-avg:{metric}{{host=*}}"));
    for (name, call, results) in [
        ("gexp, divideSeries for each host", format!("divideSeries({gauge},{counter})"), hosts),
        ("gexp, highestMax of scale", format!("highestMax(scale({gauge},2),5)"), hosts.min(5)),
    ] {
        let request = input.request("/api/query/gexp").with("exp", call);
        sheet.ask(server, name, &request, |reply| expect_series(reply, results, minutes));
    }
}

/// A line for each host.
pub fn graphs(sheet: &mut Sheet<'_, '_>, server: &Server<'_>) {
    let input = sheet.input;
    let points = input.fleet.hosts * input.minutes(input.steps);
    let graph = input.request("/q").with("m", format!("sum:1m-avg:{GAUGE}{{host=*}}")).with("wxh", "1024x768");
    let [png, json, ascii] =
        ["png", "json", "ascii"].map(|form| graph.clone().with("nokey", "").with("nocache", "").with(form, ""));
    let check_plotted = |reply: &[u8]| {
        let plotted = serde_json::from_slice::<Value>(reply)?["plotted"].as_u64().unwrap_or(0);
        expect("plotted points", plotted as usize, points)
    };
    sheet.ask(server, "/q, png", &png, |reply| {
        ensure!(reply.starts_with(PNG_START), "it gave no picture of the size asked for");
        check_plotted(&server.http.send(&json)?)
    });
    sheet.ask(server, "/q, json", &json, check_plotted);
    sheet.ask(server, "/q, ascii", &ascii, |reply| expect("lines", str::from_utf8(reply)?.lines().count(), points));
}
