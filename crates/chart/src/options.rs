//! OpenTSDB's plot options, which were gnuplot's.

use std::ops::RangeInclusive;

use percent_encoding::percent_decode_str;
use tidemark_model::{Error, Result};

use crate::color::Color;
use crate::number_format::NumberFormat;

const SIDE_PIXELS: RangeInclusive<u32> = 100..=4096;
const MAX_OPTION_BYTES: usize = 1000;

/// How a chart looks.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) width: u32,
    pub(crate) height: u32,
    pub(crate) title: Option<String>,
    pub(crate) background: Color,
    pub(crate) foreground: Color,
    pub(crate) style: Style,
    pub(crate) smoothing: Smoothing,
    /// `None` for no legend.
    pub(crate) key: Option<Key>,
    /// For `strftime`.
    pub(crate) time_format: Option<String>,
    /// Left, then right.
    pub(crate) axes: [AxisOptions; 2],
}

#[derive(Clone, Debug)]
pub(crate) struct AxisOptions {
    pub label: Option<String>,
    pub format: Option<NumberFormat>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub log: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Lines,
    /// Lines, with a mark on each point where there is room.
    LinesAndPoints,
    Points,
    Circles,
    Dots,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Smoothing {
    None,
    Curve,
    /// Each value is replaced by the running total, or its share of the total, or both.
    Totals {
        running: bool,
        as_share: bool,
    },
}

/// Where the legend goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Key {
    /// From 0, at the left, to 1.
    pub across: f64,
    /// From 0, at the top, to 1.
    pub down: f64,
    pub outside: bool,
    pub horizontal: bool,
    pub boxed: bool,
}

impl Options {
    /// Reads the options from a request's parameters, which `param` looks up by name.
    pub fn parse<'a>(param: impl Fn(&str) -> Option<&'a str>) -> Result<Self> {
        let params = Params(&param);
        let (width, height) = params.read("wxh", "WIDTHxHEIGHT, each from 100 to 4096", size)?.unwrap_or((1024, 768));
        let color = |name| params.read(name, "a colour such as xFFFFFF", Color::parse);
        let background = color("bgcolor")?.unwrap_or(Color::WHITE);
        let key = params.read("key", "words out of: out, top, bottom, left, right, center, horiz, box", key)?;
        let below = Key { across: 0.0, down: 1.0, outside: true, horizontal: true, boxed: false };
        let style = params.read("style", "linespoint, lines, points, circles or dots", style)?;
        let smoothing = params.read("smooth", "csplines, bezier, unique, cumulative, cnormal or fnormal", smoothing)?;
        Ok(Self {
            width,
            height,
            title: params.text("title")?,
            background,
            foreground: color("fgcolor")?.unwrap_or(background.readable_text()),
            style: style.unwrap_or(Style::LinesAndPoints),
            smoothing: smoothing.unwrap_or(Smoothing::None),
            key: param("nokey").is_none().then(|| key.unwrap_or(below)),
            time_format: params.format("xformat", "a time format such as %H:%M", time_format)?,
            axes: [params.axis("y")?, params.axis("y2")?],
        })
    }
}

struct Params<'f, 'a>(&'f dyn Fn(&str) -> Option<&'a str>);

impl Params<'_, '_> {
    /// An empty option is an absent one, since OpenTSDB's page sent its empty fields too.
    fn read<T>(&self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let Some(text) = self.0(name).map(str::trim).filter(|text| !text.is_empty()) else { return Ok(None) };
        if text.len() > MAX_OPTION_BYTES {
            return Err(Error::Invalid(format!("'{name}' is longer than {MAX_OPTION_BYTES} bytes")));
        }
        parse(text).map(Some).ok_or_else(|| Error::Invalid(format!("'{name}' was invalid: '{text}' is not {expected}")))
    }

    fn text(&self, name: &str) -> Result<Option<String>> {
        self.read(name, "text", |text| Some(text.to_owned()))
    }

    /// OpenTSDB decoded these twice, so its users' URLs have `%2525` for a `%`.
    fn format<T>(&self, name: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Result<Option<T>> {
        self.read(name, expected, |text| match text.contains("%25") {
            true => parse(&percent_decode_str(text).decode_utf8_lossy()),
            false => parse(text),
        })
    }

    fn axis(&self, axis: &str) -> Result<AxisOptions> {
        let range = self.read(&format!("{axis}range"), "[min:max], with min below max, or either left out", range)?;
        let (min, max) = range.unwrap_or_default();
        Ok(AxisOptions {
            label: self.text(&format!("{axis}label"))?,
            format: self.format(
                &format!("{axis}format"),
                "a number format such as %.2f or %.0s%cB",
                NumberFormat::parse,
            )?,
            min,
            max,
            log: self.0(&format!("{axis}log")).is_some(),
        })
    }
}

fn size(text: &str) -> Option<(u32, u32)> {
    let side = |text: &str| text.parse().ok().filter(|pixels| SIDE_PIXELS.contains(pixels));
    let (width, height) = text.split_once(['x', 'X'])?;
    side(width).zip(side(height))
}

fn range(text: &str) -> Option<(Option<f64>, Option<f64>)> {
    let bound = |text: &str| match text.trim().trim_matches('"') {
        "" | "*" => Some(None),
        number => number.parse().ok().filter(|bound: &f64| bound.is_finite()).map(Some),
    };
    let (min, max) = text.strip_prefix('[')?.strip_suffix(']')?.split_once(':')?;
    let (min, max) = (bound(min)?, bound(max)?);
    min.zip(max).is_none_or(|(min, max)| min < max).then_some((min, max))
}

fn key(text: &str) -> Option<Key> {
    let (mut across, mut down, mut unnamed) = (None, None, None);
    let mut key = Key { across: 1.0, down: 0.0, outside: false, horizontal: false, boxed: false };
    for word in text.split_whitespace() {
        match word {
            "left" => across = Some(0.0),
            "right" => across = Some(1.0),
            "top" => down = Some(0.0),
            "bottom" => down = Some(1.0),
            "center" => unnamed = Some(0.5),
            "in" | "inside" => key.outside = false,
            "out" | "outside" => key.outside = true,
            "below" | "under" => (key.outside, key.horizontal, down) = (true, true, Some(1.0)),
            "horiz" | "horizontal" => key.horizontal = true,
            "vert" | "vertical" => key.horizontal = false,
            "box" => key.boxed = true,
            _ => return None,
        }
    }
    Some(Key { across: across.or(unnamed).unwrap_or(key.across), down: down.or(unnamed).unwrap_or(key.down), ..key })
}

fn style(text: &str) -> Option<Style> {
    Some(match text {
        "lines" => Style::Lines,
        "linespoint" | "linespoints" => Style::LinesAndPoints,
        "points" => Style::Points,
        "circles" => Style::Circles,
        "dots" => Style::Dots,
        _ => return None,
    })
}

fn smoothing(text: &str) -> Option<Smoothing> {
    Some(match text {
        // These sort points and merge those of one time, which a series never needs.
        "unique" | "frequency" | "zsort" => Smoothing::None,
        "csplines" | "acsplines" | "mcsplines" | "bezier" | "sbezier" => Smoothing::Curve,
        "cumulative" => Smoothing::Totals { running: true, as_share: false },
        "cnormal" => Smoothing::Totals { running: true, as_share: true },
        "fnormal" => Smoothing::Totals { running: false, as_share: true },
        _ => return None,
    })
}

fn time_format(text: &str) -> Option<String> {
    let sample = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC);
    jiff::fmt::strtime::format(text, &sample).ok().map(|_| text.to_owned())
}
