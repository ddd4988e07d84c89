//! Reads the summaries that stand in for aged points.
//!
//! Each field of a family's summaries is a series of ordinary points in one of its [parts](Family::part), stamped with
//! the start of its interval. So they are logged, compressed, merged, deleted and expired like any others.

use tidemark_model::{Error, Result, Sink, Summary, Value, Window};

use crate::engine::Engine;
use crate::ids::Family;
use crate::read::{Detail, Places, SeriesReader};
use crate::run::{Run, split_value};
use crate::version::Version;

pub(super) const FIELDS: usize = Family::PARTS as usize - 1;

/// The values of parts 1 and up. `first_ms` and `last_ms` are the ends of the interval.
pub(super) fn fields(summary: &Summary) -> [Value; FIELDS] {
    let Summary { first_ms, last_ms, count, sum, min, max, first, last } = *summary;
    [Value::Integer(last_ms - first_ms), Value::Integer(count as i64), sum, min, max, first, last]
}

fn from_fields(first_ms: i64, [span, count, sum, min, max, first, last]: [Value; FIELDS]) -> Summary {
    let (last_ms, count) = (first_ms + split_value(span).0, split_value(count).0 as u64);
    Summary { first_ms, last_ms, count, sum, min, max, first, last }
}

/// Where a family's summaries are.
pub struct Aged {
    /// The intervals that start in this are read.
    pub window: Window,
    pub parts: Vec<Places>,
}

impl Engine {
    /// The summaries for the beginning of a window, if that has nothing else.
    pub fn aged(&self, version: &Version, family: Family, window: Window) -> Result<Option<Aged>> {
        let window = window.intersect(Window::new(0, self.summarised_before_ms(version, family)?));
        if window.is_empty() {
            return Ok(None);
        }
        let parts = family.parts().skip(1).map(|part| Places::find(version, version.all_places(), part, window));
        Ok(Some(Aged { window, parts: parts.collect::<Result<_>>()? }))
    }

    /// Refuses a delete that would take part of a summary, since it would have to take all of it or none.
    pub fn check_whole_summaries(
        &self,
        version: &Version,
        family: Family,
        ordinals: &[u32],
        window: Window,
    ) -> Result<()> {
        let longest_ms = self.closed.read().longest_interval_ms(family);
        for edge_ms in [window.start_ms, window.end_ms].into_iter().filter(|_| longest_ms > 0) {
            let before = Window::new(edge_ms - longest_ms, edge_ms);
            let spans = Places::find(version, version.all_places(), family.part(1), before)?;
            let (mut reader, mut run) = (SeriesReader::new(&spans, before, Detail::Exact), Run::default());
            ordinals.iter().try_for_each(|&ordinal| reader.read(ordinal, 0, &mut run))?;
            if let Some((start_ms, span_ms)) =
                run.times.iter().zip(&run.words).find(|(start, span)| *start + *span >= edge_ms)
            {
                let (start, end) = (start_ms / 1000, (start_ms + span_ms) / 1000);
                return Err(Error::Invalid(format!(
                    "Only a summary is kept from {start} to {end}, so a delete must take all of that time or none"
                )));
            }
        }
        Ok(())
    }
}

impl Aged {
    /// Where each summary's last value is.
    pub fn lasts(&self) -> &Places {
        &self.parts[FIELDS - 1]
    }

    pub fn reader(&self) -> AgedReader<'_> {
        let parts =
            self.parts.iter().map(|places| (SeriesReader::new(places, self.window, Detail::Exact), Run::default()));
        AgedReader { parts: parts.collect(), end_ms: self.window.end_ms }
    }
}

pub struct AgedReader<'a> {
    parts: Vec<(SeriesReader<'a>, Run)>,
    end_ms: i64,
}

impl AgedReader<'_> {
    /// A summary that does not fit one of the reader's buckets comes as one point: its mean.
    pub fn read(&mut self, ordinal: u32, position: usize, bucket_ms: Option<i64>, sink: &mut dyn Sink) -> Result<()> {
        for (reader, run) in &mut self.parts {
            run.resize(0);
            reader.read(ordinal, position, run)?;
        }
        let times = &self.parts[0].1.times;
        if self.parts.iter().any(|(_, run)| run.times != *times) {
            return Err(Error::Corrupt("The fields of a series' summaries do not agree".into()));
        }
        let mut mean = Run::default();
        mean.resize(1);
        for (row, &start_ms) in times.iter().enumerate() {
            let summary = from_fields(start_ms, std::array::from_fn(|field| self.parts[field].1.point(row).value));
            if bucket_ms.is_some_and(|bucket_ms| summary.first_ms / bucket_ms == summary.last_ms / bucket_ms) {
                sink.summary(position, &Summary { last_ms: summary.last_ms.min(self.end_ms - 1), ..summary })?;
            } else {
                let float = Value::Float(summary.sum.to_f64() / summary.count as f64);
                (mean.words[0], mean.is_float[0]) =
                    split_value(if summary.min == summary.max { summary.min } else { float });
                mean.times[0] = start_ms;
                sink.points(position, mean.columns(0..1, &mut Vec::new()))?;
            }
        }
        Ok(())
    }
}
