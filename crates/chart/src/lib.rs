//! Draws time series as SVG and PNG, with OpenTSDB's plot options.
//!
//! There is one drawing path: a [`Chart`] writes SVG, and the PNG is that SVG rasterised with an embedded font. No
//! subprocess runs and no system font is read, so a picture is the same on every machine.

mod axis;
mod canvas;
mod color;
mod draw;
mod font;
mod legend;
mod number_format;
mod options;
mod trace;

use jiff::tz::TimeZone;
use resvg::{tiny_skia, usvg};
use tidemark_model::{Error, Result, Window};

pub use options::Options;

/// Everything that goes into one picture.
#[derive(Clone, Debug)]
pub struct Chart {
    /// The times that the horizontal axis spans.
    pub window: Window,
    /// The zone that those times are shown in.
    pub zone: TimeZone,
    /// What to plot.
    pub lines: Vec<Line>,
    /// Moments to mark.
    pub notes: Vec<Note>,
    /// How it should look.
    pub options: Options,
}

/// One plotted series.
#[derive(Clone, Debug)]
pub struct Line {
    /// Its entry in the legend.
    pub label: String,
    /// The vertical axis that it is measured on.
    pub side: Side,
    /// Milliseconds since 1970, ascending, each with its value. A NaN breaks the line.
    pub points: Vec<(i64, f64)>,
}

/// One of the two vertical axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// OpenTSDB's `y`.
    Left,
    /// OpenTSDB's `y2`.
    Right,
}

impl Side {
    /// Reads an `o` parameter. Of what gnuplot could be told there, only the choice of axis has a meaning here.
    pub fn from_plot_option(option: &str) -> Self {
        if option.contains("x1y2") { Self::Right } else { Self::Left }
    }
}

/// A marked moment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    /// Milliseconds since 1970.
    pub time_ms: i64,
    /// What happened.
    pub text: String,
}

impl Chart {
    /// The picture as an SVG document. Its size follows the pixels drawn, not the points given.
    pub fn to_svg(&self) -> Result<String> {
        draw::svg(self)
    }

    /// The picture as a PNG file.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let failed = |cause: &dyn std::fmt::Display| Error::Invalid(format!("The chart cannot be drawn: {cause}"));
        let resolvers = usvg::Resolvers { font: &font::Embedded, ..usvg::Resolvers::default() };
        let tree = usvg::Tree::from_str(&self.to_svg()?, &usvg::Options::default(), &resolvers);
        let tree = tree.map_err(|error| failed(&error))?;
        let pixmap = tiny_skia::Pixmap::new(self.options.width, self.options.height);
        let mut pixmap = pixmap.ok_or_else(|| failed(&"it has no area"))?;
        resvg::render(&tree, tiny_skia::Transform::identity(), &mut pixmap.as_mut());
        pixmap.encode_png().map_err(|error| failed(&error))
    }
}

#[cfg(test)]
mod tests;
