//! Lays a chart out from its edges inward, and paints it from back to front.

use tidemark_model::{Error, Result};

use crate::axis::{self, ValueAxis};
use crate::canvas::{Anchor, Area, Canvas, TEXT_SIZE};
use crate::color::Color;
use crate::legend::Legend;
use crate::options::Smoothing;
use crate::trace::{self, Trace};
use crate::{Chart, Side, font};

const MARGIN: f64 = 14.0;
const TITLE_SIZE: f64 = 16.0;
const TEXT_ROW: f64 = 20.0;
const TICK_GAP: f64 = 8.0;
const MUTED: f64 = 0.68;
const GRID: f64 = 0.09;
/// Bounds the time that a picture takes. It is enough to paint one of the default size solid 250 times over.
const MAX_INK: f64 = 2e8;
/// Beyond this many lines they are drawn thin, which is easier to read and many times faster to rasterise.
const MAX_BOLD_LINES: usize = 24;

pub fn svg(chart: &Chart) -> Result<String> {
    let options = &chart.options;
    let mut canvas = Canvas::new(options.width, options.height, options.background, options.foreground);
    let whole = Area::new(0.0, 0.0, options.width.into(), options.height.into());
    let mut plot = whole.inset(MARGIN);

    if let Some(title) = &options.title {
        let title = font::fit(title, TITLE_SIZE, plot.width());
        canvas.text(
            &title,
            (plot.left + 6.0, plot.top + TITLE_SIZE / 2.0),
            Anchor::Start,
            TITLE_SIZE,
            canvas.foreground,
        );
        plot.top += TITLE_SIZE + MARGIN;
    }
    let legend = options.key.filter(|_| !chart.lines.is_empty()).map(|key| Legend::new(&chart.lines, key, &mut plot));
    plot.top += TEXT_SIZE / 2.0;
    plot.bottom -= 2.0 * TEXT_ROW;

    let series: Vec<_> = chart.lines.iter().map(|line| trace::smoothed(&line.points, options.smoothing)).collect();
    let axes = [Side::Left, Side::Right].map(|side| {
        let mut lines = chart.lines.iter().zip(&series).filter(|(line, _)| line.side == side).peekable();
        lines.peek()?;
        let values = lines.flat_map(|(_, points)| points.iter().map(|&(_, value)| value));
        let axis = ValueAxis::fit(values, &options.axes[side as usize], plot.height());
        draw_value_labels(&mut canvas, &mut plot, &axis, side, options.axes[side as usize].label.as_deref());
        Some(axis)
    });
    for tick in axes.iter().flatten().take(1).flat_map(|axis| &axis.ticks) {
        let y = height_of(plot, tick.share);
        canvas.rule((plot.left, y), (plot.right, y), canvas.shade(GRID));
    }
    draw_time_axis(&mut canvas, plot, whole, chart);

    // A nested picture clips what lies outside a given range. Its margin leaves room for marks on the edge.
    let clip = plot.inset(-4.0);
    let view = format!("{:.1} {:.1} {:.1} {:.1}", clip.left, clip.top, clip.width(), clip.height());
    canvas.element(format_args!(r#"<svg {clip} viewBox="{view}" fill="none" stroke-linejoin="round">"#));
    let width = if chart.lines.len() > MAX_BOLD_LINES { 1.0 } else { 1.5 };
    let mut ink = 0.0;
    for (position, (line, points)) in chart.lines.iter().zip(&series).enumerate() {
        let Some(axis) = &axes[line.side as usize] else { continue };
        let pixel = |&(ms, value): &(i64, f64)| {
            // A rasteriser cannot take a point at any distance; one this far out leaves at nearly the true angle.
            let y = height_of(plot, axis.share(value)?.clamp(-20.0, 20.0));
            Some((plot.left + plot.width() * axis::time_share(chart.window, ms), y))
        };
        let trace = Trace::new(points.iter().map(pixel), options.style);
        ink += trace.ink(clip);
        if ink > MAX_INK {
            return Err(Error::Limit("Too much to draw: ask for fewer series, or downsample them".to_owned()));
        }
        trace.draw(&mut canvas, plot, Color::of_line(position), width, options.smoothing == Smoothing::Curve);
    }
    canvas.element(format_args!("</svg>"));

    if series.iter().flat_map(|points| points.iter()).all(|(_, value)| value.is_nan()) {
        let centre = (plot.left + plot.width() / 2.0, plot.top + plot.height() / 2.0);
        canvas.text("No data", centre, Anchor::Middle, TITLE_SIZE, canvas.shade(MUTED));
    }
    draw_notes(&mut canvas, plot, chart);
    if let Some(legend) = legend {
        legend.draw(&mut canvas, plot);
    }
    Ok(canvas.finish())
}

fn height_of(plot: Area, share: f64) -> f64 {
    plot.bottom - plot.height() * share
}

/// Writes an axis' name and numbers along one side of `plot`, which shrinks by the room that they take.
fn draw_value_labels(canvas: &mut Canvas, plot: &mut Area, axis: &ValueAxis, side: Side, name: Option<&str>) {
    let (mut edge, inward, anchor) = match side {
        Side::Left => (plot.left, 1.0, Anchor::End),
        Side::Right => (plot.right, -1.0, Anchor::Start),
    };
    let color = canvas.shade(MUTED);
    if let Some(name) = name {
        let at = (edge + inward * TEXT_SIZE / 2.0, height_of(*plot, 0.5));
        canvas.text(&font::fit(name, TEXT_SIZE, plot.height()), at, Anchor::Upright, TEXT_SIZE, color);
        edge += inward * TEXT_ROW;
    }
    let room = axis.label_width().min(plot.width() / 3.0);
    edge += inward * (room + 4.0);
    for tick in &axis.ticks {
        let label = font::fit(&tick.label, TEXT_SIZE, room);
        canvas.text(&label, (edge, height_of(*plot, tick.share)), anchor, TEXT_SIZE, color);
    }
    *(if side == Side::Left { &mut plot.left } else { &mut plot.right }) = (edge + inward * TICK_GAP).round();
}

fn draw_time_axis(canvas: &mut Canvas, plot: Area, whole: Area, chart: &Chart) {
    let color = canvas.shade(MUTED);
    for tick in axis::time_ticks(chart.window, &chart.zone, chart.options.time_format.as_deref(), plot.width()) {
        let x = plot.left + plot.width() * tick.share;
        canvas.rule((x, plot.top), (x, plot.bottom), canvas.shade(GRID));
        let half = font::width(&tick.label, TEXT_SIZE) / 2.0;
        if x - half >= whole.left && x + half <= whole.right {
            canvas.text(&tick.label, (x, plot.bottom + 15.0), Anchor::Middle, TEXT_SIZE, color);
        }
    }
    canvas.rule((plot.left, plot.bottom), (plot.right, plot.bottom), canvas.shade(0.3));

    // A picture outlives its URL, in a ticket or a mail, so it says which days it shows and in which zone.
    let zoned = |ms| jiff::Timestamp::from_millisecond(ms).map(|time| time.to_zoned_datetime(chart.zone.clone()));
    if let (Ok(start), Ok(end)) = (zoned(chart.window.start_ms), zoned(chart.window.end_ms)) {
        let caption = format!("{} – {}", start.strftime("%Y-%m-%d %H:%M"), end.strftime("%Y-%m-%d %H:%M %Z"));
        let caption = font::fit(&caption, TEXT_SIZE - 1.0, plot.width());
        canvas.text(&caption, (plot.right, plot.bottom + 35.0), Anchor::End, TEXT_SIZE - 1.0, canvas.shade(0.55));
    }
}

/// A dashed line for each note, and its text in the first of a few rows that has room.
fn draw_notes(canvas: &mut Canvas, plot: Area, chart: &Chart) {
    let mut notes: Vec<_> = chart.notes.iter().filter(|note| chart.window.contains(note.time_ms)).collect();
    notes.sort();
    let place = |ms| (plot.left + plot.width() * axis::time_share(chart.window, ms)).floor() + 0.5;
    let mut places: Vec<_> = notes.iter().map(|note| place(note.time_ms)).collect();
    places.dedup();
    let (color, fill) = (canvas.shade(0.5), canvas.shade(0.06));
    for x in places {
        let (top, bottom) = (plot.top, plot.bottom);
        canvas.element(format_args!(r#"<path d="M{x} {top}V{bottom}" stroke="{color}" stroke-dasharray="3 3"/>"#));
    }

    let mut row_ends = [f64::NEG_INFINITY; 3];
    for note in notes.into_iter().filter(|note| !note.text.is_empty()) {
        let text = font::fit(&note.text, TEXT_SIZE - 1.0, plot.width() / 3.0);
        let width = font::width(&text, TEXT_SIZE - 1.0) + 10.0;
        let left = place(note.time_ms).min(plot.right - width);
        let Some(row) = row_ends.iter().position(|&end| end < left) else { continue };
        row_ends[row] = left + width;
        let flag = Area::new(left, plot.top + row as f64 * TEXT_ROW, width, TEXT_ROW - 2.0);
        canvas.element(format_args!(r#"<rect {flag} rx="3" fill="{fill}" stroke="{}"/>"#, canvas.shade(0.25)));
        canvas.text(
            &text,
            (left + 5.0, flag.top + flag.height() / 2.0),
            Anchor::Start,
            TEXT_SIZE - 1.0,
            canvas.foreground,
        );
    }
}
