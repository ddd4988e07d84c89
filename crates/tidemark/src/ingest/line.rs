//! Points as lines of words: telnet's `put`, `rollup` and `histogram`, and the files of `tsdb import`.

use tidemark_model::{Kind, Point};

use super::batch::{Adder, Datum};
use super::cache::Spelling;
use super::names::TagSink;
use super::number::{leading_time, leading_value, parse_time, parse_value};
use super::refusal::{Reason, quote};
use super::rules::RollupSpec;

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// The first `N` words, and the text after them, which must hold at least one more.
fn fields<const N: usize>(text: &[u8]) -> Result<([&[u8]; N], &[u8]), Reason> {
    let mut rest = text.trim_ascii();
    let fields = [(); N].map(|()| {
        let (word, after) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
        rest = after.trim_ascii_start();
        word
    });
    let too_few =
        || Reason::illegal(format!("not enough arguments (need least {}, got {})", N + 1, words(text).count()));
    if rest.is_empty() { Err(too_few()) } else { Ok((fields, rest)) }
}

/// Splits `key=value`.
pub(super) fn tag(word: &[u8]) -> Result<(&[u8], &[u8]), Reason> {
    let mut sides = word.split(|&byte| byte == b'=');
    match (sides.next(), sides.next(), sides.next()) {
        (Some(key @ [_, ..]), Some(value @ [_, ..]), None) => Ok((key, value)),
        _ => Err(Reason::illegal(format!("invalid tag: {}", quote(word)))),
    }
}

/// Whether the third word is already a tag, which tells a metric named `put` from the command.
pub(super) fn is_time_and_value(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_digit) && words(text).nth(2).is_some_and(|word| word.contains(&b'='))
}

/// Reads `metric time value tags` in its usual form: single spaces, and a whole timestamp.
#[inline(always)]
fn usual_point(text: &[u8]) -> Option<(&[u8], Point, &[u8])> {
    let (metric, rest) = text.split_at(memchr::memchr(b' ', text)?);
    let (time, [b' ', rest @ ..]) = leading_time(&rest[1..])? else { return None };
    let (value, [b' ', tags @ ..]) = leading_value(rest)? else { return None };
    Some((metric, Point { time, value }, tags))
}

impl Adder<'_> {
    /// Adds `metric time value key=value...`.
    #[inline(always)]
    pub fn put_line(&mut self, position: usize, text: &[u8]) {
        if usual_point(text).is_none_or(|(metric, point, tags)| self.line_point(position, metric, point, tags).is_err())
        {
            let added = self.any_put_line(position, text);
            self.settle(position, added);
        }
    }

    /// Takes any white space between words, and is the judge of every line that is refused.
    #[inline(never)]
    fn any_put_line(&mut self, position: usize, text: &[u8]) -> Result<(), Reason> {
        let ([metric, time, value], tags) = fields(text)?;
        self.line_point(position, metric, Point { time: parse_time(time)?, value: parse_value(value)? }, tags)
    }

    #[inline(always)]
    fn line_point(&mut self, position: usize, metric: &[u8], point: Point, tags: &[u8]) -> Result<(), Reason> {
        let series = (self.fingerprints.of(Spelling::Line, metric, tags), Kind::Number);
        let give_tags = |sink: &mut TagSink<'_>| {
            words(tags).try_for_each(|word| tag(word).and_then(|(key, value)| sink.tag(key, value)))
        };
        self.add(position, series, Datum::Point(point), metric, give_tags)
    }

    /// Adds `spec metric time value key=value...`, where `spec` is `1h-SUM`, `SUM` or `1h-SUM:SUM`.
    pub fn rollup_line(&mut self, position: usize, text: &[u8]) -> Result<(), Reason> {
        let ([spec, metric, time, value], tags) = fields(text)?;
        let point = Point { time: parse_time(time)?, value: parse_value(value)? };
        let tags = words(tags).map(tag).collect::<Result<_, _>>()?;
        self.add_rollup(position, &RollupSpec::parse(&String::from_utf8_lossy(spec)), metric, point, tags)
    }

    /// Adds `metric time buckets key=value...` or `metric time codec base64 key=value...`.
    pub fn histogram_line(&mut self, position: usize, text: &[u8]) -> Result<(), Reason> {
        let codec = self.rules.histogram_codec()?;
        let ([metric, time, value], rest) = fields(text)?;
        let time = parse_time(time)?;
        let (histogram, tags) = if value.iter().all(u8::is_ascii_digit) {
            let ([_, _, id, encoded], tags) = fields(text)?;
            (super::histogram::from_base64(codec, id, encoded)?, tags)
        } else {
            (super::histogram::from_text(codec, &String::from_utf8_lossy(value))?, rest)
        };
        let tags = words(tags).map(tag).collect::<Result<Vec<_>, _>>()?;
        self.add_named(position, Kind::Histogram, Datum::Histogram(time, histogram.into()), metric, &tags)
    }
}
