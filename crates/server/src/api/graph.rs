//! `/q`: a query's answer as a picture, as lines of text, or as a count of what would be drawn.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Instant;

use jiff::tz::TimeZone;
use serde_json::json;
use tidemark::query::{Aggregator, Answer, AnswerSeries, Number, Query, time_zone};
use tidemark_chart::{Chart, Line, Note, Options, Side};
use tidemark_model::{Name, Window, java};
use tokio::sync::Semaphore;

use crate::http::{ApiError, Reply, Request, Result, StatusCode};

/// A picture takes a core and up to 64 MiB, and is finished even if its client leaves.
static DRAWING: Semaphore = Semaphore::const_new(4);

#[derive(Clone, Copy)]
enum Form {
    Ascii,
    Json,
    Png,
    Svg,
}

pub async fn handle(mut request: Request) -> Result<Reply> {
    request.release_body();
    let forms = [("ascii", Form::Ascii), ("json", Form::Json), ("png", Form::Png), ("svg", Form::Svg)];
    let Some((_, form)) = forms.into_iter().find(|(flag, _)| request.flag(flag)) else {
        // In the page's hash, a plus is not a space.
        let graph = request.uri().query().unwrap_or_default().replace('+', "%20");
        return Ok(Reply::empty(StatusCode::FOUND).with_header("location", format!("./#{graph}")));
    };
    let began = Instant::now();
    let options = Options::parse(|name| request.param(name))?;
    let mut query = Query::from_params(request.pairs())?;
    query.ms_resolution |= matches!(form, Form::Png | Form::Svg);
    let zone = match &query.timezone {
        Some(name) => time_zone(name)?,
        None => request.db().settings().time_zone(),
    };
    let sides: Vec<_> = request.params("o").map(Side::from_plot_option).collect();
    let answer = request.db().query(&query).await?;

    let stopped = |cause: &dyn std::error::Error| ApiError::unavailable(format!("The graph was not drawn: {cause}"));
    let permit = DRAWING.acquire().await.map_err(|error| stopped(&error))?;
    let reply = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        match form {
            Form::Ascii => Ok(Reply::text(ascii(&answer))),
            Form::Json => Reply::json(&summary(&answer, &query, began)),
            Form::Png => Ok(Reply::bytes("image/png", chart(&answer, &query, &sides, zone, options).to_png()?)),
            Form::Svg => Ok(Reply::bytes("image/svg+xml", chart(&answer, &query, &sides, zone, options).to_svg()?)
                .with_header("content-security-policy", "default-src 'none'")),
        }
    });
    reply.await.map_err(|error| stopped(&error))?
}

/// `metric seconds value key=value...`, which Nagios' `check_tsd` reads.
fn ascii(answer: &Answer) -> Vec<u8> {
    let mut text = Vec::new();
    for series in &answer.series {
        let tags: String = series.tags.iter().map(|(key, value)| format!(" {key}={value}")).collect();
        for (ms, value) in series.points.iter().filter(|(_, value)| !value.to_f64().is_nan()) {
            // Writing to memory cannot fail.
            let _ = write!(text, "{} {} ", series.metric, ms / 1000);
            match value {
                Number::Integer(integer) => text.extend(integer.to_string().bytes()),
                Number::Float(float) => java::write_double(&mut text, float),
            }
            let _ = writeln!(text, "{tags}");
        }
    }
    text
}

/// `etags` lists the tags that each sub-query aggregates.
fn summary(answer: &Answer, query: &Query, began: Instant) -> serde_json::Value {
    let mut aggregated = vec![BTreeSet::<&Name>::new(); query.queries.len()];
    for series in &answer.series {
        aggregated[series.query_index].extend(&series.aggregate_tags);
    }
    let all = || answer.series.iter().flat_map(points);
    json!({
        "plotted": all().filter(|(_, value)| !value.is_nan()).count(),
        "points": all().count(),
        "etags": aggregated,
        "timing": began.elapsed().as_millis() as u64,
    })
}

fn points(series: &AnswerSeries) -> impl Iterator<Item = (i64, f64)> {
    series.points.iter().map(|(ms, value)| (ms, value.to_f64()))
}

fn chart(answer: &Answer, query: &Query, sides: &[Side], zone: TimeZone, options: Options) -> Chart {
    let line = |series: &AnswerSeries| {
        let asked = &query.queries[series.query_index];
        // Tags that a group merely happens to share would crowd out those that tell it from the others.
        let is_telling = |key: &str| {
            asked.aggregator == Aggregator::NONE
                || !asked.tsuids.is_empty()
                || asked.filters.iter().any(|filter| filter.key == key)
        };
        let tags = series.tags.iter().filter(|(key, _)| is_telling(key));
        let tags: Vec<_> = tags.map(|(key, value)| format!("{key}={value}")).collect();
        Line {
            label: if tags.is_empty() {
                series.metric.to_string()
            } else {
                format!("{}{{{}}}", series.metric, tags.join(", "))
            },
            side: sides.get(series.query_index).copied().unwrap_or(Side::Left),
            points: points(series).collect(),
        }
    };
    let annotations = answer.series.iter().flat_map(|series| &series.annotations).chain(&answer.global_annotations);
    let notes: BTreeSet<_> =
        annotations.map(|note| Note { time_ms: note.start.ms(), text: note.description.clone() }).collect();
    Chart {
        window: Window::new(answer.start_ms, answer.end_ms + 1),
        zone,
        lines: answer.series.iter().map(line).filter(|line| !line.points.is_empty()).collect(),
        notes: notes.into_iter().collect(),
        options,
    }
}
