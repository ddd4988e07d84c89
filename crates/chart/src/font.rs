//! The one font: measured when text is laid out, and handed to the rasteriser.

use std::sync::LazyLock;

use resvg::usvg::{Font, FontData, FontKey, FontResolver};
use skrifa::charmap::Charmap;
use skrifa::instance::{LocationRef, Size};
use skrifa::metrics::GlyphMetrics;
use skrifa::{FontRef, MetadataProvider};

/// What an SVG viewer is asked for. The fallbacks are no wider than Inter, so the layout holds.
pub const FAMILY: &str = "Inter, Helvetica, Arial, sans-serif";

static INTER: &[u8] = include_bytes!("../font/Inter-Regular.otf");

static METRICS: LazyLock<(Charmap<'static>, GlyphMetrics<'static>)> = LazyLock::new(|| {
    let font = FontRef::new(INTER).expect("the embedded font is valid");
    (font.charmap(), font.glyph_metrics(Size::new(1.0), LocationRef::default()))
});

/// In ems. A letter that Inter lacks is given a full one, which is what a viewer's CJK font will take.
fn advance(letter: char) -> f64 {
    let (letters, glyphs) = &*METRICS;
    letters.map(letter).and_then(|glyph| glyphs.advance_width(glyph)).map_or(1.0, f64::from)
}

/// How many pixels the text takes at a font size.
pub fn width(text: &str, size: f64) -> f64 {
    text.chars().map(advance).sum::<f64>() * size
}

/// The text, cut short with an ellipsis if it takes more than `room` pixels.
pub fn fit(text: &str, size: f64, room: f64) -> String {
    if width(text, size) <= room + 0.5 {
        return text.to_owned();
    }
    let mut left = room / size - advance('…');
    let fits = |&letter: &char| {
        left -= advance(letter);
        left >= 0.0
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// Answers every request for a font with Inter.
pub struct Embedded;

impl FontResolver for Embedded {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(INTER, 0))
    }
}
