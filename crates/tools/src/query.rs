//! `tsdb query`.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tidemark::Database;
use tidemark::query::{Answer, AnswerSeries, Number};
use tidemark_model::java::write_double;

use crate::console::{Console, Printer};
use crate::{SUCCESS, Status, java_text, query_words};

const EXAMPLES: &str = "Examples:
  tsdb query 1h-ago sum sys.cpu.user host=web01
  tsdb query 2026/01/01 2026/02/01 avg rate counter downsample 60000 max sys.net.bytes 'dc=*'
  tsdb query --format csv 1d-ago 'p95:5m-avg:app.latency{service=*}'";

/// The arguments of `tsdb query`.
#[derive(Debug, clap::Args, Serialize, Deserialize)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(required = true, value_name = "QUERY", help = query_words::GRAMMAR)]
    words: Vec<String>,
    /// How to print the answer
    #[arg(long, default_value = "text")]
    format: Format,
    /// Also tell how much was found, and how fast
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
enum Format {
    /// OpenTSDB's lines, which cover the whole hours around the range
    Text,
    /// The reply of /api/query, with times in milliseconds
    Json,
    /// A row for each point, and a column for each tag key
    Csv,
}

pub(crate) async fn run(args: &Args, db: &Database, console: &dyn Console) -> Result<Status> {
    let started = std::time::Instant::now();
    let mut query = query_words::parse_whole(&args.words)?;
    query.ms_resolution = true;
    query.no_annotations = args.format != Format::Json;
    if args.format == Format::Text {
        query = query_words::for_whole_hours(&query, db)?;
    }
    let answer = db.query(&query).await?;
    if args.verbose {
        let points: usize = answer.series.iter().map(|series| series.points.times().len()).sum();
        console.note(&format!("{} series with {points} points in {:.1?}", answer.series.len(), started.elapsed()))?;
    }
    let mut printer = Printer::new(console);
    match args.format {
        Format::Text => answer.series.iter().try_for_each(|series| print_text(series, &mut printer))?,
        Format::Csv => print_csv(&answer, &mut printer)?,
        Format::Json => {
            printer.text = answer.to_json(&query);
            printer.text.push(b'\n');
        }
    }
    printer.print().map(|()| SUCCESS)
}

fn print_text(series: &AnswerSeries, printer: &mut Printer<'_>) -> Result<()> {
    let mut tags: Vec<_> = series.tags.iter().map(|(key, value)| (&**key, &**value)).collect();
    java_text::order_tags(&mut tags);
    let tags = java_text::tag_map(&tags);
    for (place, ms) in series.points.times().iter().enumerate() {
        write!(printer.text, "{} {ms} ", series.metric)?;
        match series.points.value(place) {
            Number::Integer(integer) => write!(printer.text, "{integer}")?,
            Number::Float(float) => write_six_decimals_or_more(&mut printer.text, float)?,
        }
        writeln!(printer.text, " {tags}")?;
        printer.print_if_full()?;
    }
    Ok(())
}

/// OpenTSDB prints six decimals. These are the same digits wherever six are enough.
fn write_six_decimals_or_more(out: &mut Vec<u8>, float: f64) -> std::io::Result<()> {
    let start = out.len();
    write!(out, "{float}")?;
    if float.is_finite() {
        let point = out[start..].iter().position(|&byte| byte == b'.').map_or(out.len(), |place| start + place);
        out.resize(out.len().max(point + 7), b'0');
        out[point] = b'.';
    }
    Ok(())
}

fn print_csv(answer: &Answer, printer: &mut Printer<'_>) -> Result<()> {
    let keys: BTreeSet<&str> = answer.series.iter().flat_map(|series| &series.tags).map(|(key, _)| &**key).collect();
    printer.text = csv_row(["timestamp_ms", "value", "metric"].into_iter().chain(keys.iter().copied()))?;
    for series in &answer.series {
        let value_of = |wanted| series.tags.iter().find(|(key, _)| &**key == wanted).map_or("", |(_, value)| value);
        let names = csv_row([&*series.metric].into_iter().chain(keys.iter().copied().map(value_of)))?;
        for (place, ms) in series.points.times().iter().enumerate() {
            write!(printer.text, "{ms},")?;
            match series.points.value(place) {
                Number::Integer(integer) => write!(printer.text, "{integer}")?,
                Number::Float(float) => write_double(&mut printer.text, float),
            }
            printer.text.push(b',');
            printer.text.extend_from_slice(&names);
            printer.print_if_full()?;
        }
    }
    Ok(())
}

/// A name that a spreadsheet would take for a formula gets an apostrophe, which keeps it text.
fn csv_row<'a>(names: impl Iterator<Item = &'a str>) -> Result<Vec<u8>> {
    let as_text =
        |name: &str| if name.starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name.to_owned() };
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    writer.write_record(names.map(as_text))?;
    Ok(writer.into_inner()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_have_six_decimals_unless_they_need_more() {
        for (float, expected) in [(5.0, "5.000000"), (-15.2, "-15.200000"), (1e-9, "0.000000001"), (f64::NAN, "NaN")] {
            let mut text = b"1.".to_vec();
            write_six_decimals_or_more(&mut text, float).unwrap();
            assert_eq!(str::from_utf8(&text[2..]).unwrap(), expected);
        }
    }

    #[test]
    fn names_stay_text_in_a_spreadsheet() {
        assert_eq!(csv_row(["-1", "a,b", "@x", "c"].into_iter()).unwrap(), b"'-1,\"a,b\",'@x,c\n");
    }
}
