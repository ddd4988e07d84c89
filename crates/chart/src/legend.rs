//! The legend, which gnuplot calls the key: a grid of entries, inside the plot or beside it.

use crate::canvas::{Anchor, Area, Canvas, TEXT_SIZE};
use crate::color::Color;
use crate::options::Key;
use crate::{Line, Side, font};

const ROW_HEIGHT: f64 = 18.0;
const SWATCH_WIDTH: f64 = 20.0;
const COLUMN_GAP: f64 = 20.0;
const PADDING: f64 = 6.0;
const DISTANCE_FROM_PLOT: f64 = 8.0;

pub struct Legend {
    key: Key,
    /// An entry without a colour says how many did not fit.
    entries: Vec<(String, Option<Color>)>,
    columns: usize,
    column_width: f64,
    /// Where it stands, if that is outside the plot.
    reserved: Option<Area>,
}

impl Legend {
    /// Lays out as many entries as fit, and takes their room out of `free` if the legend stands outside the plot.
    pub fn new(lines: &[Line], key: Key, free: &mut Area) -> Self {
        let in_band = key.across == 0.5 || (key.horizontal && key.down != 0.5);
        let (width_share, height_share) = match (key.outside, in_band) {
            (true, true) => (1.0, 0.3),
            (true, false) => (0.4, 1.0),
            (false, _) => (0.75, 0.5),
        };
        let (width, height) =
            (free.width() * width_share - 2.0 * PADDING, free.height() * height_share - 2.0 * PADDING);

        let label = |line: &Line| line.label.clone() + if line.side == Side::Right { " (right)" } else { "" };
        let mut entries: Vec<_> =
            lines.iter().enumerate().map(|(i, line)| (label(line), Some(Color::of_line(i)))).collect();
        let widest = entries.iter().map(|(label, _)| font::width(label, TEXT_SIZE)).fold(0.0, f64::max);
        let column_width = (SWATCH_WIDTH + widest).min(width).ceil();
        let side_by_side = if key.outside { in_band } else { key.horizontal };
        let columns = if side_by_side { ((width + COLUMN_GAP) / (column_width + COLUMN_GAP)) as usize } else { 1 };
        let columns = columns.min(entries.len()).max(1);
        let room = columns * ((height / ROW_HEIGHT) as usize).max(1);
        if entries.len() > room {
            entries.truncate(room - 1);
            entries.push((format!("and {} more", lines.len() - entries.len()), None));
        }

        let mut legend = Self { key, entries, columns, column_width, reserved: None };
        if key.outside {
            let area = legend.within(*free);
            match (in_band, key.down == 0.0, key.across == 0.0) {
                (true, true, _) => free.top = area.bottom + DISTANCE_FROM_PLOT,
                (true, false, _) => free.bottom -= area.height() + DISTANCE_FROM_PLOT,
                (false, _, true) => free.left = area.right + DISTANCE_FROM_PLOT,
                (false, _, false) => free.right = area.left - DISTANCE_FROM_PLOT,
            }
            let below = Area::new(area.left, free.bottom + DISTANCE_FROM_PLOT, area.width(), area.height());
            legend.reserved = Some(if in_band && key.down != 0.0 { below } else { area });
        }
        legend
    }

    fn within(&self, area: Area) -> Area {
        let width = self.columns as f64 * (self.column_width + COLUMN_GAP) - COLUMN_GAP + 2.0 * PADDING;
        let height = self.entries.len().div_ceil(self.columns) as f64 * ROW_HEIGHT + 2.0 * PADDING;
        let left = area.left + (area.width() - width) * self.key.across;
        let top = area.top + (area.height() - height) * self.key.down;
        Area::new(left.round(), top.round(), width, height)
    }

    pub fn draw(&self, canvas: &mut Canvas, plot: Area) {
        let area = self.reserved.unwrap_or_else(|| self.within(plot.inset(DISTANCE_FROM_PLOT)));
        let (fill, border) = (canvas.background, canvas.shade(0.25));
        let border = if self.key.boxed { format!(r#" stroke="{border}""#) } else { String::new() };
        canvas.element(format_args!(r#"<rect {} rx="4" fill="{fill}" fill-opacity="0.88"{border}/>"#, area.inset(0.5)));
        for (position, (label, color)) in self.entries.iter().enumerate() {
            let x = area.left + PADDING + (position % self.columns) as f64 * (self.column_width + COLUMN_GAP);
            let y = area.top + PADDING + ((position / self.columns) as f64 + 0.5) * ROW_HEIGHT;
            if let Some(color) = color {
                canvas.element(format_args!(r#"<rect {} rx="2" fill="{color}"/>"#, Area::new(x, y - 2.0, 14.0, 4.0)));
            }
            let label = font::fit(label, TEXT_SIZE, self.column_width - SWATCH_WIDTH);
            let ink = canvas.shade(if color.is_some() { 0.9 } else { 0.65 });
            canvas.text(&label, (x + SWATCH_WIDTH, y), Anchor::Start, TEXT_SIZE, ink);
        }
    }
}
