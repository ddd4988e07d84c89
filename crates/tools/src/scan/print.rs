//! The two forms of `tsdb scan`'s output.

use std::io::Write;
use std::sync::mpsc::{Receiver, RecvError, Sender, channel};
use std::thread;

use anyhow::Result;
use jiff::tz::TimeZone;
use tidemark::Database;
use tidemark::catalog::Names;
use tidemark_model::java::write_double;
use tidemark_model::{Point, Value};
use tidemark_schema::{Cell, CellKind, StoredPoint, annotation};

use super::{Content, HourRow};
use crate::console::{Console, counted};
use crate::java_text::{byte_list, date, order_tags, tag_map, tag_words};

/// A thread renders about this many points, which fit its processor's cache, and then takes its turn to write.
const POINTS_IN_TURN: usize = 4096;
/// With very long rows, it waits for its turn once it has this much.
const MAX_TEXT_BYTES: usize = 4 << 20;

pub struct RowPrinter<'a> {
    db: &'a Database,
    console: &'a dyn Console,
    zone: TimeZone,
    prints_points: bool,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    points: u64,
    nameless_rows: u64,
}

impl<'a> RowPrinter<'a> {
    pub fn new(db: &'a Database, console: &'a dyn Console, prints_points: bool) -> Self {
        Self { db, console, zone: db.settings().time_zone(), prints_points, counts: Counts::default() }
    }

    /// Whether it wants rows as points, and not as cells.
    pub fn prints_points(&self) -> bool {
        self.prints_points
    }

    /// How many it has printed.
    pub fn points(&self) -> u64 {
        self.counts.points
    }

    /// Writing text costs about as much as making it, so two threads take turns at each.
    pub async fn print(&mut self, rows: Vec<HourRow>) -> Result<()> {
        let names = self.db.catalog().names(&rows.iter().map(|row| row.series.as_ref()).collect()).await?;
        let mut points = 0;
        let ends_turn = |row: &HourRow| {
            points += if let Content::Points(points) = &row.content { points.len() } else { POINTS_IN_TURN / 16 };
            points >= POINTS_IN_TURN && std::mem::take(&mut points) > 0
        };
        let turns: Vec<_> = rows.split_inclusive(ends_turn).collect();
        let ((to_first, first_turn), (to_second, second_turn)) = (channel(), channel());
        to_first.send(())?;
        let (console, zone) = (self.console, &self.zone);
        let render = |skipped, turn, next| -> Result<Counts> {
            let mut renderer =
                Renderer { text: Vec::new(), console, turn, has_turn: false, zone, counts: Counts::default() };
            turns.iter().skip(skipped).step_by(2).try_for_each(|rows| renderer.take_turn(rows, &names, &next))?;
            Ok(renderer.counts)
        };
        let mut outcomes = thread::scope(|scope| {
            let second = scope.spawn(|| render(1, second_turn, to_first));
            [render(0, first_turn, to_second), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))]
        });
        // When one fails, the other's turn never comes, which is not the cause.
        outcomes.sort_by_key(|outcome| outcome.as_ref().is_err_and(|error| error.is::<RecvError>()));
        for counts in outcomes {
            let Counts { points, nameless_rows } = counts?;
            self.counts.points += points;
            self.counts.nameless_rows += nameless_rows;
        }
        Ok(())
    }

    pub fn left_nothing_out(&self) -> bool {
        self.counts.nameless_rows == 0
    }

    /// Waits until all is written, and says how many points that was.
    pub fn finish(&mut self) -> Result<u64> {
        self.console.flush()?;
        if self.counts.nameless_rows > 0 {
            self.console
                .note(&format!("Left out {} with a deleted name", counted(self.counts.nameless_rows, "row")))?;
        }
        Ok(self.counts.points)
    }
}

struct Renderer<'a> {
    text: Vec<u8>,
    console: &'a dyn Console,
    turn: Receiver<()>,
    has_turn: bool,
    zone: &'a TimeZone,
    counts: Counts,
}

impl Renderer<'_> {
    fn take_turn(&mut self, rows: &[HourRow], names: &Names, next: &Sender<()>) -> Result<()> {
        let mut tags = Vec::new();
        for &HourRow { ref series, base_secs, ref content } in rows {
            let Some(metric) = names.of(series.as_ref(), &mut tags) else {
                self.counts.nameless_rows += 1;
                continue;
            };
            order_tags(&mut tags);
            match content {
                Content::Points(points) => self.print_points(metric, &(tag_words(&tags) + "\n"), points)?,
                Content::Cells(row) => {
                    let (key, hour) = (byte_list(&row.key), date(i64::from(base_secs) * 1000, self.zone));
                    writeln!(self.text, "{key} {metric} {base_secs} ({hour}) {}", tag_map(&tags))?;
                    row.cells.iter().try_for_each(|cell| self.print_cell(cell.as_ref(), base_secs))?;
                }
            }
        }
        self.write()?;
        self.has_turn = false;
        // The other thread may have finished.
        let _ = next.send(());
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.has_turn, true) {
            self.turn.recv()?;
        }
        self.console.print(&self.text).map(|()| self.text.clear())
    }

    #[inline]
    fn write_if_full(&mut self) -> Result<()> {
        if self.text.len() >= MAX_TEXT_BYTES { self.write() } else { Ok(()) }
    }

    fn print_points(&mut self, metric: &str, line_end: &str, points: &[Point]) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        for &Point { time, value } in points {
            let text = &mut self.text;
            text.extend_from_slice(metric.as_bytes());
            text.push(b' ');
            if time.in_millis() && u32::try_from(time.ms()).is_ok() {
                // So small a number would be read back as seconds.
                write!(text, "{}.{:03}", time.ms() / 1000, time.ms() % 1000)?;
            } else {
                text.extend_from_slice(digits.format(time.as_written()).as_bytes());
            }
            text.push(b' ');
            match value {
                Value::Integer(integer) => text.extend_from_slice(digits.format(integer).as_bytes()),
                Value::Float(float) => write_double(text, float),
            }
            text.extend_from_slice(line_end.as_bytes());
            self.write_if_full()?;
        }
        self.counts.points += points.len() as u64;
        Ok(())
    }

    fn print_cell(&mut self, cell: Cell<'_>, base_secs: u32) -> Result<()> {
        let bytes = format!("  {}\t{}", byte_list(cell.qualifier), byte_list(cell.value));
        let mut points = Vec::new();
        let text = &mut self.text;
        match (cell.kind(), cell.read_points(&mut points)) {
            (_, Err(reason)) => writeln!(text, "{bytes}\t[Damaged: {reason}]")?,
            (CellKind::Point, _) => {}
            (CellKind::Compacted | CellKind::Append, _) => writeln!(text, "{bytes} = {} values:", points.len())?,
            (CellKind::Annotation, _) => match annotation::decode(None, cell.value) {
                Ok(note) => {
                    let (ms, json) = (note.start.ms(), String::from_utf8_lossy(cell.value));
                    let offset_secs = ms / 1000 - i64::from(base_secs);
                    writeln!(text, "{bytes}\t{offset_secs}\t{json}\t{ms}\t({})", date(ms, self.zone))?;
                }
                Err(reason) => writeln!(text, "{bytes}\t[Damaged: {reason}]")?,
            },
            (CellKind::Histogram | CellKind::Unknown, _) => {
                writeln!(text, "  {}\t[Not a data point]", byte_list(cell.value))?;
            }
        }
        points.sort_by_key(|point| point.offset_ms());
        let indent = if cell.kind() == CellKind::Point { "  " } else { "    " };
        points.into_iter().try_for_each(|point| self.print_stored_point(indent, point, base_secs))?;
        self.write_if_full()
    }

    fn print_stored_point(&mut self, indent: &str, stored: StoredPoint, base_secs: u32) -> Result<()> {
        let (mut qualifier, mut value) = (Vec::new(), Vec::new());
        stored.write_qualifier(&mut qualifier);
        stored.write_value(&mut value);
        let Point { time, value: number } = stored.at(base_secs);
        writeln!(
            self.text,
            "{indent}{}\t{}\t{}\t{}\t{}\t({})",
            byte_list(&qualifier),
            byte_list(&value),
            stored.offset_ms() / if stored.in_millis() { 1 } else { 1000 },
            if matches!(number, Value::Integer(_)) { 'l' } else { 'f' },
            time.as_written(),
            date(time.ms(), self.zone)
        )?;
        self.counts.points += 1;
        Ok(())
    }
}
