//! Seeded requests, each with the differences that its data could show. Any other is a failure, even a listed one.

use fastrand::Rng;
use serde_json::{Value, json};
use tidemark::SubQuery;
use tidemark::query::Aggregator;
use tidemark::query::compare::Difference;

use super::data::{DAY, LENGTH, START};

pub struct Case {
    pub path: &'static str,
    pub params: Vec<(String, String)>,
    pub body: String,
    pub may_differ: Vec<Difference>,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn one_in(random: &mut Rng, count: u8) -> bool {
    random.u8(..count) == 0
}

/// Half the time one of the common ones.
fn aggregator(random: &mut Rng) -> &'static str {
    let among = if random.bool() { 9 } else { Aggregator::ALL.len() };
    Aggregator::ALL[random.usize(..among)].name()
}

fn filters(random: &mut Rng) -> String {
    const HOST: [&str; 10] = [
        "*",
        "web01",
        "web01|db02|cache-1",
        "web*",
        "wildcard(*0*)",
        "iwildcard(*B*1)",
        "iliteral_or(web10|DB01|web01)",
        "not_literal_or(web02)",
        "not_iliteral_or(web10|db01)",
        r"regexp(^(db|web)\d[12]$)",
    ];
    let mut braces = [Vec::new(), Vec::new()];
    if random.bool() {
        braces[random.usize(..2)].push(format!("host={}", pick(random, &HOST)));
    }
    if one_in(random, 3) {
        braces[random.usize(..2)].push(format!("dc={}", pick(random, &["*", "*", "nyc", "ams|nyc", "regexp(n)"])));
    }
    format!("{{{}}}{{{}}}", braces[0].join(","), braces[1].join(",")).replace("{}{}", "")
}

/// A start and an end in seconds, often on a minute or an hour.
fn range(random: &mut Rng, first: i64, length: i64) -> (i64, i64) {
    let grain = pick(random, &[1, 1, 60, 3600]);
    let start = (first + random.i64(0..length * 2 / 3)) / grain * grain;
    (start, start + (random.i64(length / 12..length / 2) / grain + 1) * grain - i64::from(one_in(random, 4)))
}

impl Case {
    fn get(path: &'static str, (start, end): (i64, i64), name: &str, text: String) -> Self {
        let params = [("start", start.to_string()), ("end", end.to_string()), (name, text)];
        Self {
            path,
            params: params.map(|(name, value)| (name.to_owned(), value)).into(),
            body: String::new(),
            may_differ: Vec::new(),
        }
    }

    fn allow(&mut self, applies: bool, difference: Difference) {
        self.may_differ.extend(applies.then_some(difference));
    }
}

pub fn any(random: &mut Rng, tsuids: &[String]) -> Case {
    match random.u8(..25) {
        0 => histogram(random),
        1 | 2 => function(random),
        3 | 4 => expression(random),
        _ => query(random, tsuids),
    }
}

fn query(random: &mut Rng, tsuids: &[String]) -> Case {
    let metric = pick(
        random,
        &["aligned", "aligned", "many", "uneven", "uneven", "integers", "ragged", "counter", "millis", "year"],
    );
    let is_year = metric == "year";
    let (across, within) = (aggregator(random), aggregator(random));
    let intervals: &[&str] = if is_year {
        &["1d", "3d", "1w", "1n", "1dc", "1wc", "1nc", "3nc", "6hc", "0all"]
    } else {
        &["30s", "1m", "90s", "5m", "7m", "10m", "45m", "1h", "2h", "300500ms", "15mc", "1hc", "0all"]
    };
    let interval = Some(pick(random, intervals)).filter(|_| within != "none" && !one_in(random, 3));
    let fill = pick(random, &["", "", "", "-none", "-zero", "-nan", "-null"]);
    let has_rate = one_in(random, if metric == "counter" { 1 } else { 6 }) && interval != Some("0all");
    let rate =
        has_rate.then(|| pick(random, &["", "", "{counter}", "{counter,70000}", "{counter,,100}", "{dropcounter}"]));

    let mut text = format!("{across}:");
    text.extend(interval.map(|interval| format!("{interval}-{within}{fill}:")));
    text.extend(rate.map(|options| format!("rate{options}:")));
    let by_tsuid = metric == "uneven" && one_in(random, 6);
    let series = if by_tsuid {
        tsuids[random.usize(..3)..random.usize(3..=tsuids.len())].join(",")
    } else if metric == "ragged" && one_in(random, 4) {
        "explicit_tags:ragged{host=*}{dc=*}".to_owned()
    } else {
        format!("{metric}{}", filters(random))
    };
    text += &series;

    let (start, end) = if is_year { range(random, START - 200 * DAY, 300 * DAY) } else { range(random, START, LENGTH) };
    let mut case = Case::get("/api/query", (start, end), if by_tsuid { "tsuid" } else { "m" }, text.clone());
    let flags = [
        ("ms", "msResolution"),
        ("show_tsuids", "showTSUIDs"),
        ("global_annotations", "globalAnnotations"),
        ("no_annotations", "noAnnotations"),
    ];
    let flags: Vec<_> = flags
        .into_iter()
        .filter(|(name, _)| one_in(random, if *name == "ms" && metric == "millis" { 2 } else { 6 }))
        .collect();
    let mut zone = "UTC";
    if by_tsuid || random.bool() {
        case.params.extend(flags.iter().map(|(name, _)| ((*name).to_owned(), "true".to_owned())));
    } else {
        zone = pick(random, &["UTC", "America/New_York", "Asia/Kolkata", "Australia/Sydney"]);
        let sub_query = text.parse::<SubQuery>().expect("a valid sub-query").to_json();
        // The repeated form of a sub-query has `tags` beside `filters`, and a null for whatever is not set.
        let members = sub_query
            .as_object()
            .expect("an object")
            .iter()
            .filter(|(name, value)| *name != "tags" && !value.is_null());
        let sub_query: Value = members.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut body = json!({"start": start * 1000 + pick(random, &[0, 0, 250]), "end": end, "timezone": zone, "queries": [sub_query]});
        flags.iter().for_each(|(_, name)| body[*name] = true.into());
        (case.params, case.body) = (Vec::new(), body.to_string());
    }
    case.params.extend(one_in(random, 4).then(|| ("arrays".to_owned(), "true".to_owned())));

    let shares_a_clock = matches!(metric, "aligned" | "counter");
    let is_calendar =
        interval.is_some_and(|interval| interval.ends_with('c') && (zone != "UTC" || interval.contains(['w', 'n'])));
    let drops = rate == Some("{dropcounter}");
    case.allow(matches!(metric, "integers") && interval.is_none(), Difference::Integers);
    case.allow(has_rate && (!shares_a_clock || drops || is_calendar), Difference::FirstRate);
    case.allow(
        across.starts_with("ep") || (interval.is_some() && within.starts_with("ep")),
        Difference::EstimatedPercentiles,
    );
    case.allow(!shares_a_clock || is_calendar, Difference::FirstAndLast);
    case.allow(metric == "ragged", Difference::CommonTags);
    case.allow(metric == "millis", Difference::SubSecondPoints);
    case.allow(is_calendar, Difference::CalendarBuckets);
    case.allow(text.contains("*B*1"), Difference::Globs);
    case
}

fn histogram(random: &mut Rng) -> Case {
    let downsample = pick(random, &["", "", "10m-sum:", "1h-sum:", "7m-sum:"]);
    let wanted = pick(
        random,
        &[
            "percentiles[50]:",
            "percentiles[99.9,25,0.5]:",
            "show-histogram-buckets:",
            "percentiles[75]:show-histogram-buckets:",
        ],
    );
    let text = format!(
        "{}:{downsample}{wanted}latency{}",
        pick(random, &["sum", "sum", "none"]),
        pick(random, &["", "{dc=*}", "{host=web01|db02}"])
    );
    Case::get("/api/query", range(random, START, LENGTH), "m", text)
}

fn function(random: &mut Rng) -> Case {
    let group = pick(random, &["", "{dc=*}", "{host=*}"]);
    let downsample = pick(random, &["", "10m-avg:", "20m-max:"]);
    let (first, second) = (format!("sum:{downsample}aligned{group}"), format!("max:{downsample}aligned{group}"));
    let any = format!(
        "{}:{downsample}{}{group}",
        pick(random, &["sum", "avg", "max"]),
        pick(random, &["uneven", "many", "aligned"])
    );
    let count = random.u8(1..5);
    let (text, may_differ) = match random.u8(..8) {
        0 => (format!("absolute({any})"), false),
        1 => (format!("scale(absolute({any}),{})", pick(random, &["2", "-0.5", "1000"])), false),
        2 => (format!("alias(absolute({any}),cpu.@dc)"), false),
        3 => (format!("{}(absolute({first}),{count})", pick(random, &["highestMax", "highestCurrent"])), false),
        4 => (format!("movingAverage({any},{})", pick(random, &["1", "3", "'30min'"])), true),
        _ => (
            format!("{}({first},{second})", pick(random, &["sumSeries", "diffSeries", "multiplySeries", "divide"])),
            false,
        ),
    };
    let mut case = Case::get("/api/query/gexp", range(random, START, LENGTH), "exp", text);
    case.params.push(("no_annotations".to_owned(), "true".to_owned()));
    case.allow(may_differ, Difference::Functions);
    case
}

fn expression(random: &mut Rng) -> Case {
    let (start, end) = range(random, START, LENGTH);
    let mut time = json!({"start": start, "end": end, "aggregator": pick(random, &["sum", "avg", "max", "zimsum"])});
    if random.bool() {
        time["downsampler"] =
            json!({"interval": pick(random, &["2m", "5m", "10m"]), "aggregator": pick(random, &["avg", "max"])});
    }
    let filter = json!({"type": "wildcard", "tagk": pick(random, &["dc", "host"]), "filter": "*", "groupBy": true});
    let fill = [json!({"policy": "zero"}), json!({"policy": "nan"}), json!({"policy": "scalar", "value": 2.5})];
    let formula = pick(
        random,
        &["a + b", "a - b * 2", "(a + b) / 4.0", "a > b", "a % 7 - b", "-a * b", "a > 50 && b < 50", "a < b ? a : b"],
    );
    let join = json!({"operator": pick(random, &["union", "intersection"]), "useQueryTags": random.bool(), "includeAggTags": false});
    let body = json!({
        "time": time,
        "filters": [{"id": "f", "tags": [filter]}],
        "metrics": [{"id": "a", "metric": "aligned", "filter": "f"},
                    {"id": "b", "metric": "many", "filter": "f", "aggregator": "min", "fillPolicy": random.choice(fill)}],
        "expressions": [{"id": "e", "expr": formula, "join": join}],
    });
    Case { path: "/api/query/exp", params: Vec::new(), body: body.to_string(), may_differ: Vec::new() }
}

pub fn rollup(random: &mut Rng) -> Case {
    let (metric, interval) =
        (pick(random, &["daily", "daily", "hourly", "raw"]), pick(random, &["1h", "2h", "6h", "1d", "2d", "90m"]));
    let finds_rollups = metric == "daily" || (metric == "hourly" && !interval.ends_with('d'));
    let usage = if finds_rollups && !one_in(random, 5) {
        ""
    } else {
        pick(random, &["rollup_raw:", "rollup_fallback:", "rollup_fallback_raw:"])
    };
    let function = pick(random, &["sum", "avg", "count", "min", "max", "zimsum", "mimmax"]);
    let extra = pick(random, &["", "", "", "", "rate:"]);
    let (across, fill) =
        (pick(random, &["sum", "avg", "max", "none", "zimsum"]), pick(random, &["", "", "-zero", "-nan"]));
    let tags = pick(random, &["", "", "{host=*}", "{dc=ams|nyc}", "{_aggregate=SUM}"]);
    let text = format!("{across}:{interval}-{function}{fill}:{usage}{extra}{metric}{tags}");
    let mut case = Case::get("/api/query", range(random, START, 9 * DAY), "m", text);
    case.allow(!extra.is_empty(), Difference::FirstRate);
    case.allow(!finds_rollups, Difference::RollupFallback);
    case
}
