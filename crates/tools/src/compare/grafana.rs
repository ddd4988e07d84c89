//! The requests that Grafana would send for a dashboard.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use tidemark::query::parse_time;

use super::requests::Clock;

/// A panel without an interval of its own gets the finest that gives at most this many points.
const MAX_POINTS: i64 = 1500;
const INTERVALS_SECS: [i64; 11] = [1, 5, 20, 60, 120, 300, 900, 3600, 10_800, 21_600, 86_400];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$([[:word:]]+)|\$\{([[:word:]]+)[^}]*\}|\[\[([[:word:]]+)[^\]]*\]\]").expect("the pattern is valid")
});

/// Grafana's HTTP API wraps a dashboard, and its export does not.
fn unwrapped(json: &Value) -> &Value {
    json.get("dashboard").unwrap_or(json)
}

pub fn is_dashboard(json: &Value) -> bool {
    ["panels", "rows"].iter().any(|member| unwrapped(json)[member].is_array())
}

fn list(json: &Value) -> impl Iterator<Item = &Value> {
    json.as_array().into_iter().flatten()
}

/// The title of each OpenTSDB target's panel, and the body of its request.
pub fn bodies(json: &Value, clock: &Clock) -> Result<Vec<(String, Value)>> {
    let dashboard = unwrapped(json);
    let time = |name| dashboard["time"][name].as_str().map(opentsdb_time).transpose();
    let [start, end] = clock.pin(time("from")?.as_deref(), time("to")?.as_deref())?;
    let ms = |time| parse_time(time, &TimeZone::UTC, clock.now_ms);
    let span_secs = (ms(&end)? - ms(&start)?) / 1000;
    let interval_secs = INTERVALS_SECS.into_iter().find(|secs| span_secs / secs <= MAX_POINTS).unwrap_or(86_400);
    let variables = Variables::of(dashboard, &format!("{interval_secs}s"));

    let (mut bodies, mut panels) = (Vec::new(), vec![dashboard]);
    while let Some(panel) = panels.pop() {
        panels.extend(list(&panel["rows"]).chain(list(&panel["panels"])).collect::<Vec<_>>().into_iter().rev());
        let is_shown = |target: &&Value| {
            target["metric"].is_string() && target["aggregator"].is_string() && target["hide"] != true
        };
        for target in list(&panel["targets"]).filter(is_shown) {
            let title = format!("{} {}", variables.fill(&panel["title"]), variables.fill(&target["refId"]));
            let body = json!({"start": start, "end": end, "queries": [sub_query(target, &variables)], "globalAnnotations": true});
            bodies.push((title.trim().to_owned(), body));
        }
    }
    Ok(bodies)
}

/// Grafana's `now-6h`, with any rounding such as `/d` left out, or an absolute time.
fn opentsdb_time(time: &str) -> Result<String> {
    Ok(match time.split('/').next().unwrap_or_default().strip_prefix("now") {
        Some(ago) if ago.starts_with('-') => format!("{}-ago", ago[1..].replace('M', "n")),
        Some(_) => "now".to_owned(),
        None => {
            let moment =
                time.parse::<jiff::Timestamp>().with_context(|| format!("the dashboard's time is `{time}`"))?;
            moment.as_millisecond().to_string()
        }
    })
}

fn sub_query(target: &Value, variables: &Variables) -> Value {
    let text = |member: &str| Some(variables.fill(&target[member])).filter(|text| !text.is_empty());
    let mut query = json!({"metric": text("metric"), "aggregator": text("aggregator"), "explicitTags": target["explicitTags"] == true});
    if target["disableDownsampling"] != true {
        let interval = text("downsampleInterval").unwrap_or_else(|| variables.fill(&"$__interval".into()));
        let fill = text("downsampleFillPolicy").filter(|policy| policy != "none");
        let parts = [Some(interval), text("downsampleAggregator").or(Some("avg".into())), fill];
        query["downsample"] = parts.into_iter().flatten().collect::<Vec<_>>().join("-").into();
    }
    if target["shouldComputeRate"] == true {
        let limit = |member| text(member).and_then(|number| number.parse::<i64>().ok());
        let limits = [("counterMax", limit("counterMax")), ("resetValue", limit("counterResetValue"))];
        let drops_resets = limits[0].1.is_none() && limits[1].1.unwrap_or(0) == 0;
        query["rate"] = true.into();
        query["rateOptions"] = json!({"counter": target["isCounter"] == true, "dropResets": drops_resets});
        limits
            .into_iter()
            .filter(|(_, limit)| limit.is_some())
            .for_each(|(name, limit)| query["rateOptions"][name] = limit.into());
    }
    let filter = |filter: &Value| {
        let [key, text] = ["tagk", "filter"].map(|member| variables.fill(&filter[member]));
        json!({"type": filter["type"], "tagk": key, "filter": text, "groupBy": filter["groupBy"] == true})
    };
    if list(&target["filters"]).next().is_some() {
        query["filters"] = list(&target["filters"]).map(filter).collect();
    } else {
        let tags = target["tags"].as_object().into_iter().flatten();
        query["tags"] = tags.map(|(key, value)| (key.clone(), variables.fill(value))).collect();
    }
    query
}

/// The values that the dashboard was saved with.
struct Variables(HashMap<String, String>);

impl Variables {
    fn of(dashboard: &Value, interval: &str) -> Self {
        let value = |variable: &Value| {
            let current = &variable["current"]["value"];
            let chosen: Vec<_> = list(current).chain([current]).filter_map(Value::as_str).collect();
            match chosen[..] {
                ["$__all"] => variable["allValue"].as_str().filter(|all| !all.is_empty()).unwrap_or("*").to_owned(),
                [automatic] if automatic.starts_with("$__auto") => interval.to_owned(),
                _ => chosen.join("|"),
            }
        };
        let named = list(&dashboard["templating"]["list"])
            .filter_map(|variable| Some((variable["name"].as_str()?.to_owned(), value(variable))));
        Self(named.chain([("__interval".to_owned(), interval.to_owned())]).collect())
    }

    /// The text of a string or a number, with its variables replaced.
    fn fill(&self, json: &Value) -> String {
        let Value::String(text) = json else { return json.as_number().map(ToString::to_string).unwrap_or_default() };
        let replace = |found: &Captures<'_>| {
            let name = found.iter().skip(1).flatten().next();
            name.and_then(|name| self.0.get(name.as_str())).map_or(&found[0], String::as_str).to_owned()
        };
        VARIABLE.replace_all(text, replace).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_in_nested_panels_become_bodies_with_their_variables_filled() {
        let dashboard = json!({"dashboard": {
            "time": {"from": "now-6h", "to": "now"},
            "templating": {"list": [
                {"name": "host", "current": {"value": ["a", "b"]}},
                {"name": "dc", "current": {"value": "$__all"}},
            ]},
            "panels": [{"type": "row", "panels": [{"title": "Net", "targets": [
                {"refId": "A", "metric": "net", "aggregator": "sum", "downsampleAggregator": "max", "downsampleFillPolicy": "nan",
                 "shouldComputeRate": true, "isCounter": true, "counterMax": "255", "tags": {"host": "$host", "dc": "[[dc]]"}},
                {"refId": "B", "metric": "net", "aggregator": "sum", "hide": true},
                {"refId": "C", "metric": "up", "expr": "up"},
                {"refId": "D", "metric": "cpu", "aggregator": "avg", "disableDownsampling": true,
                 "filters": [{"type": "literal_or", "tagk": "host", "filter": "${host:pipe}", "groupBy": true}]},
            ]}]}],
        }});
        let found = bodies(&dashboard, &Clock { now_ms: 1_700_021_600_000, start: None, end: None }).unwrap();
        assert_eq!(found.iter().map(|(title, _)| title).collect::<Vec<_>>(), ["Net A", "Net D"]);
        assert_eq!(found[0].1["start"], "1700000000000");
        let rate = json!({"metric": "net", "aggregator": "sum", "explicitTags": false, "downsample": "20s-max-nan", "rate": true,
            "rateOptions": {"counter": true, "dropResets": false, "counterMax": 255}, "tags": {"host": "a|b", "dc": "*"}});
        assert_eq!(found[0].1["queries"][0], rate);
        assert_eq!(found[1].1["queries"][0]["filters"][0]["filter"], "a|b");
    }
}
