//! SVG elements. Users' text enters a picture only through [`Canvas::text`], which escapes it.

use std::fmt::{self, Write};

use crate::color::Color;
use crate::font;

/// The font size of everything but the title.
pub const TEXT_SIZE: f64 = 12.0;

/// A rectangle, in pixels from the top left corner.
#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Area {
    pub fn new(left: f64, top: f64, width: f64, height: f64) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn width(self) -> f64 {
        (self.right - self.left).max(1.0)
    }

    pub fn height(self) -> f64 {
        (self.bottom - self.top).max(1.0)
    }

    /// The area less a margin on every side.
    pub fn inset(self, by: f64) -> Self {
        Self { left: self.left + by, top: self.top + by, right: self.right - by, bottom: self.bottom - by }
    }
}

/// As the attributes of a `rect`.
impl fmt::Display for Area {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (x, y, width, height) = (self.left, self.top, self.width(), self.height());
        write!(formatter, r#"x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}""#)
    }
}

/// How a piece of text stands relative to its position, whose height is always the text's middle.
#[derive(Clone, Copy, Debug)]
pub enum Anchor {
    Start,
    Middle,
    End,
    /// Centred, and running from bottom to top.
    Upright,
}

/// An SVG document in the making.
pub struct Canvas {
    svg: String,
    pub background: Color,
    pub foreground: Color,
}

impl Canvas {
    pub fn new(width: u32, height: u32, background: Color, foreground: Color) -> Self {
        let mut canvas = Self { svg: String::new(), background, foreground };
        let size = format!(r#"width="{width}" height="{height}" viewBox="0 0 {width} {height}""#);
        canvas
            .element(format_args!(r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="{}">"#, font::FAMILY));
        canvas.element(format_args!(r#"<rect width="{width}" height="{height}" fill="{background}"/>"#));
        canvas
    }

    /// A shade between the background (0) and the foreground (1).
    pub fn shade(&self, strength: f64) -> Color {
        self.background.toward(self.foreground, strength)
    }

    /// Adds markup, which must hold no text of a user's.
    pub fn element(&mut self, markup: fmt::Arguments<'_>) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.svg, "{markup}");
    }

    /// A crisp horizontal or vertical line.
    pub fn rule(&mut self, from: (f64, f64), to: (f64, f64), color: Color) {
        let [x1, y1, x2, y2] = [from.0, from.1, to.0, to.1].map(|pixel| pixel.floor() + 0.5);
        self.element(format_args!(r#"<path d="M{x1} {y1}L{x2} {y2}" stroke="{color}"/>"#));
    }

    pub fn text(&mut self, text: &str, (x, y): (f64, f64), anchor: Anchor, size: f64, color: Color) {
        let placement = match anchor {
            Anchor::Start => String::new(),
            Anchor::Middle => r#" text-anchor="middle""#.to_owned(),
            Anchor::End => r#" text-anchor="end""#.to_owned(),
            Anchor::Upright => format!(r#" text-anchor="middle" transform="rotate(-90 {x:.0} {y:.0})""#),
        };
        let (baseline, text) = (y + 0.36 * size, Escaped(text));
        self.element(format_args!(
            r#"<text x="{x:.1}" y="{baseline:.0}" font-size="{size}" fill="{color}"{placement}>{text}</text>"#
        ));
    }

    pub fn finish(self) -> String {
        self.svg + "</svg>\n"
    }
}

struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '<' => formatter.write_str("&lt;"),
            '>' => formatter.write_str("&gt;"),
            '&' => formatter.write_str("&amp;"),
            // XML has no way to hold these.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => formatter.write_char(' '),
            _ => formatter.write_char(letter),
        })
    }
}
