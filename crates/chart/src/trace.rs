//! Turns a series' points into an SVG path, keeping no more of them than the pixels can show.

use std::borrow::Cow;
use std::fmt::Write;

use crate::canvas::{Area, Canvas};
use crate::color::Color;
use crate::options::{Smoothing, Style};

/// Marks closer together than this would only thicken their line.
const MIN_MARK_SPACING: f64 = 12.0;

type Pixel = (f64, f64);

/// The points as `smooth` would have them plotted.
pub fn smoothed(points: &[(i64, f64)], smoothing: Smoothing) -> Cow<'_, [(i64, f64)]> {
    let Smoothing::Totals { running, as_share } = smoothing else { return Cow::Borrowed(points) };
    let numbers = points.iter().filter(|(_, value)| !value.is_nan());
    let whole = if as_share { numbers.clone().map(|(_, value)| value).sum() } else { 1.0 };
    let mut total = 0.0;
    let plotted = |&(time, value): &(i64, f64)| {
        total = if running { total + value } else { value };
        (time, total / whole)
    };
    numbers.map(plotted).collect()
}

/// One series in pixels, as unbroken stretches.
pub struct Trace {
    stretches: Vec<Vec<Pixel>>,
    style: Style,
}

impl Trace {
    /// `None` among the pixels breaks the line.
    pub fn new(pixels: impl Iterator<Item = Option<Pixel>>, style: Style) -> Self {
        let joined = matches!(style, Style::Lines | Style::LinesAndPoints);
        let mut stretches: Vec<Vec<Pixel>> = Vec::new();
        let mut broken = false;
        for pixel in pixels {
            match (pixel, stretches.last_mut()) {
                (None, _) => broken = joined,
                // A break narrower than a pixel cannot be seen.
                (Some(pixel), Some(stretch))
                    if !broken || stretch.last().is_some_and(|last| pixel.0 - last.0 < 1.0) =>
                {
                    stretch.push(pixel);
                }
                (Some(pixel), _) => stretches.push(vec![pixel]),
            }
            broken &= pixel.is_none();
        }
        let thin = if joined { outline } else { distinct };
        Self { stretches: stretches.iter().map(|stretch| thin(stretch)).collect(), style }
    }

    /// Roughly how many pixels drawing it will touch.
    pub fn ink(&self, clip: Area) -> f64 {
        let stroke = |pair: &[Pixel]| match self.style {
            Style::Lines | Style::LinesAndPoints => 10.0 + (pair[1].1 - pair[0].1).abs().min(clip.height()),
            Style::Points | Style::Circles | Style::Dots => 200.0,
        };
        self.stretches.iter().flat_map(|stretch| stretch.windows(2)).map(stroke).sum()
    }

    pub fn draw(&self, canvas: &mut Canvas, plot: Area, color: Color, width: f64, curved: bool) {
        let count: usize = self.stretches.iter().map(Vec::len).sum();
        let sparse = count as f64 * MIN_MARK_SPACING <= plot.width();
        let (joined, marked, diameter) = match self.style {
            Style::Lines => (true, false, 3.0),
            Style::LinesAndPoints => (true, sparse, if sparse { 5.0 } else { 3.0 }),
            Style::Circles => (false, true, 8.0),
            Style::Points => (false, true, 4.0),
            Style::Dots => (false, true, 2.0),
        };
        let (mut line, mut marks) = (String::new(), String::new());
        for stretch in &self.stretches {
            if joined && stretch.len() > 1 {
                write_line(&mut line, stretch, curved);
            }
            if marked || stretch.len() == 1 {
                // A line of no length with round ends is a disc.
                marks.extend(stretch.iter().map(|(x, y)| format!("M{x:.1} {y:.1}h0")));
            }
        }
        for (path, width, ends) in [(line, width, "butt"), (marks, diameter, "round")] {
            if !path.is_empty() {
                canvas.element(format_args!(
                    r#"<path stroke="{color}" stroke-width="{width}" stroke-linecap="{ends}" d="{path}"/>"#
                ));
            }
        }
    }
}

fn columns(pixels: &[Pixel]) -> impl Iterator<Item = &[Pixel]> {
    pixels.chunk_by(|a, b| a.0.floor() == b.0.floor())
}

/// The highest and lowest point of each column of pixels, in their order: no spike is lost.
fn outline(pixels: &[Pixel]) -> Vec<Pixel> {
    let mut kept = Vec::new();
    for column in columns(pixels) {
        let by_height = |a: &usize, b: &usize| column[*a].1.total_cmp(&column[*b].1);
        let top = (0..column.len()).min_by(by_height).unwrap_or(0);
        let bottom = (0..column.len()).max_by(by_height).unwrap_or(0);
        kept.extend([column[top.min(bottom)], column[top.max(bottom)]]);
    }
    kept.dedup();
    kept
}

/// One point for each pixel that has any.
fn distinct(pixels: &[Pixel]) -> Vec<Pixel> {
    let distinct_heights = |column: &[Pixel]| {
        let mut column = column.to_vec();
        column.sort_by(|a, b| a.1.total_cmp(&b.1));
        column.dedup_by_key(|pixel| pixel.1.floor());
        column
    };
    columns(pixels).flat_map(distinct_heights).collect()
}

fn write_line(path: &mut String, pixels: &[Pixel], curved: bool) {
    for (position, &(x, y)) in pixels.iter().enumerate() {
        let _ = if position == 0 {
            write!(path, "M{x:.1} {y:.1}")
        } else if curved {
            let (from_x, from_y) = pixels[position - 1];
            let third = (x - from_x) / 3.0;
            let (x1, y1) = (from_x + third, from_y + third * slope(pixels, position - 1));
            let (x2, y2) = (x - third, y - third * slope(pixels, position));
            write!(path, "C{x1:.1} {y1:.1} {x2:.1} {y2:.1} {x:.1} {y:.1}")
        } else {
            write!(path, "L{x:.1} {y:.1}")
        };
    }
}

/// The harmonic mean of the slopes on either side, level at a peak, so that a curve never overshoots its points.
fn slope(pixels: &[Pixel], position: usize) -> f64 {
    let Some(&[before, at, after]) = position.checked_sub(1).and_then(|first| pixels.get(first..first + 3)) else {
        return 0.0;
    };
    let between = |from: Pixel, to: Pixel| (to.1 - from.1) / (to.0 - from.0).max(1e-3);
    let (into, out) = (between(before, at), between(at, after));
    if into * out > 0.0 { 2.0 * into * out / (into + out) } else { 0.0 }
}
