//! The bodies of `/api/put`, `/api/rollup` and `/api/histogram`.
//!
//! A point with the four usual members is read in place, and its tags are not even parsed unless their bytes are new to
//! the cache. Any other point, and every one that is refused, goes through [`JsonPoint`].

use jiter::Jiter;
use tidemark_model::{Error, Kind, Point, Result};

use super::Form;
use super::batch::{Adder, Datum};
use super::cache::Spelling;
use super::json_point::JsonPoint;
use super::names::TagSink;
use super::number::{leading_time, leading_value};
use super::refusal::Reason;

/// Walks a body: any number of objects and arrays of objects, one after another.
#[derive(Clone)]
pub(super) struct JsonBody<'a> {
    body: &'a [u8],
    rest: &'a [u8],
    in_array: bool,
    form: Form,
    extra_tag: Option<(&'a [u8], &'a [u8])>,
}

#[inline(always)]
fn skip_space(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\n' | b'\r' | b'\t', rest @ ..] = text {
        text = rest;
    }
    text
}

/// What follows `mark`, with white space skipped on both sides.
#[inline(always)]
fn after(mark: u8, text: &[u8]) -> Option<&[u8]> {
    skip_space(text).strip_prefix(&[mark]).map(skip_space)
}

/// Reads a number that may be in quotes.
#[inline(always)]
fn maybe_quoted<T>(text: &[u8], read: impl Fn(&[u8]) -> Option<(T, &[u8])>) -> Option<(T, &[u8])> {
    let quoted = text.first() == Some(&b'"');
    let (number, rest) = read(&text[usize::from(quoted)..])?;
    Some((number, if quoted { rest.strip_prefix(b"\"")? } else { rest }))
}

struct UsualPoint<'a> {
    metric: &'a [u8],
    point: Point,
    /// Up to the first closing brace, which is the object's end unless a name holds one.
    tags: &'a [u8],
}

#[inline(always)]
fn usual_point(text: &[u8]) -> Option<(UsualPoint<'_>, &[u8])> {
    let (mut metric, mut time, mut value, mut tags) = (None, None, None, None);
    let mut rest = text;
    for mark in [b'{', b',', b',', b','] {
        rest = after(mark, rest)?;
        if let Some(member) = rest.strip_prefix(b"\"metric\"") {
            let name = after(b':', member)?.strip_prefix(b"\"")?;
            let end = memchr::memchr(b'"', name)?;
            (metric, rest) = (Some(&name[..end]), &name[end + 1..]);
        } else if let Some(member) = rest.strip_prefix(b"\"timestamp\"") {
            let read = maybe_quoted(after(b':', member)?, leading_time)?;
            (time, rest) = (Some(read.0), read.1);
        } else if let Some(member) = rest.strip_prefix(b"\"value\"") {
            let read = maybe_quoted(after(b':', member)?, leading_value)?;
            (value, rest) = (Some(read.0), read.1);
        } else {
            let object = after(b':', rest.strip_prefix(b"\"tags\"")?).filter(|object| object.starts_with(b"{"))?;
            let end = memchr::memchr(b'}', object)? + 1;
            (tags, rest) = (Some(&object[..end]), &object[end..]);
        }
    }
    Some((UsualPoint { metric: metric?, point: Point { time: time?, value: value? }, tags: tags? }, after(b'}', rest)?))
}

/// Gives the members of an object of strings. The error is never shown: the point is then read again in full.
fn give_usual_tags(metric: &[u8], tags: &[u8], sink: &mut TagSink<'_>) -> Result<(), Reason> {
    let unusual = || Reason::illegal("");
    if metric.contains(&b'\\') || tags.contains(&b'\\') {
        return Err(unusual());
    }
    let mut rest = tags;
    let mut string_after = |mark| {
        let text = after(mark, rest)?.strip_prefix(b"\"")?;
        let end = memchr::memchr(b'"', text)?;
        rest = &text[end + 1..];
        Some((&text[..end], skip_space(rest) == b"}"))
    };
    for mark in std::iter::once(b'{').chain(std::iter::repeat(b',')) {
        let ((key, _), (value, is_last)) = string_after(mark).zip(string_after(b':')).ok_or_else(unusual)?;
        sink.tag(key, value)?;
        if is_last {
            break;
        }
    }
    Ok(())
}

impl<'a> JsonBody<'a> {
    pub fn new(body: &'a [u8], form: Form, extra_tag: Option<(&'a [u8], &'a [u8])>) -> Self {
        Self { body, rest: skip_space(body), in_array: false, form, extra_tag }
    }

    pub fn is_finished(&self) -> bool {
        self.rest.is_empty() && !self.in_array
    }

    /// Adds up to `count` points.
    pub fn read(&mut self, adder: &mut Adder<'_>, count: usize) -> Result<()> {
        let may_be_usual = self.form == Form::Put && self.extra_tag.is_none();
        for _ in 0..count {
            if !self.in_array && !self.open_value()? {
                break;
            }
            let position = self.body.len() - self.rest.len();
            let usual = usual_point(self.rest).filter(|_| may_be_usual);
            match usual.and_then(|(point, rest)| add_usual(adder, position, point).ok().map(|()| rest)) {
                Some(rest) => self.rest = rest,
                None => self.read_any(adder, position)?,
            }
            self.close_value()?;
        }
        Ok(())
    }

    /// Passes over up to `count` points, checking only that they are JSON.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            if !self.in_array && !self.open_value()? {
                break;
            }
            drop(self.any_point()?);
            self.close_value()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn close_value(&mut self) -> Result<()> {
        match self.rest {
            _ if !self.in_array => {}
            [b',', rest @ ..] => self.rest = skip_space(rest),
            [b']', rest @ ..] => (self.rest, self.in_array) = (skip_space(rest), false),
            _ => return Err(self.malformed(0, "expected `,` or `]`")),
        }
        Ok(())
    }

    /// Moves to the first point of the next object or array, and says whether there is one.
    fn open_value(&mut self) -> Result<bool> {
        while let Some(inside) = after(b'[', self.rest) {
            (self.rest, self.in_array) = after(b']', inside).map_or((inside, true), |rest| (rest, false));
            if self.in_array {
                return Ok(true);
            }
        }
        match self.rest.first() {
            None | Some(b'{') => Ok(!self.rest.is_empty()),
            Some(_) => Err(self.malformed(0, "The JSON must start as an object or an array")),
        }
    }

    fn any_point(&mut self) -> Result<Result<JsonPoint, Reason>> {
        let mut json = Jiter::new(self.rest).with_allow_inf_nan();
        let point =
            JsonPoint::read(&mut json).map_err(|error| self.malformed(error.index, &error.error_type.to_string()))?;
        self.rest = skip_space(&self.rest[json.current_index()..]);
        Ok(point)
    }

    #[inline(never)]
    fn read_any(&mut self, adder: &mut Adder<'_>, position: usize) -> Result<()> {
        let added = self.any_point()?.and_then(|point| point.add_to(adder, position, self.form, self.extra_tag));
        adder.settle(position, added);
        Ok(())
    }

    fn malformed(&self, ahead: usize, problem: &str) -> Error {
        let index = (self.body.len() - self.rest.len() + ahead).min(self.body.len());
        Error::Invalid(format!("{problem}, at {}", Jiter::new(self.body).error_position(index)))
    }
}

#[inline(always)]
fn add_usual(adder: &mut Adder<'_>, position: usize, usual: UsualPoint<'_>) -> Result<(), Reason> {
    let UsualPoint { metric, point, tags } = usual;
    let series = (adder.fingerprints.of(Spelling::Json, metric, tags), Kind::Number);
    adder.add(position, series, Datum::Point(point), metric, |sink| give_usual_tags(metric, tags, sink))
}
