//! Replaces aged points with summaries, in three steps that a crash may come between: close the time to writes, write
//! its summaries, and switch readers over. Merges then drop the points.

use std::ops::Range;

use hashbrown::HashMap;
use tidemark_model::{Error, Point, Result, Summary, Timestamp, Value, Window};

use super::applying;
use super::horizons::is_aged;
use super::summaries::fields;
use crate::engine::Engine;
use crate::ids::{Family, SeriesId};
use crate::index::{Key, Space};
use crate::log::record::{Edits, encode_points};
use crate::read::{Detail, Places, SeriesReader, Visitor};
use crate::run::Run;
use crate::version::Version;
use crate::wire::{Decoded, Put, Reader};

/// Time is closed in steps of at least this, so that each pass has enough to do.
const LEAST_STEP_MS: i64 = 3_600_000;
const SERIES_PER_LOCK: usize = 256;
const SUMMARIES_PER_RECORD: usize = 4096;

#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    summarised_before_ms: i64,
    closed_before_ms: i64,
    /// Of the summaries for the time between those two.
    interval_ms: i64,
    longest_interval_ms: i64,
}

impl Progress {
    fn decode(value: &[u8]) -> Decoded<Self> {
        let mut reader = Reader(value);
        let Window { start_ms: summarised_before_ms, end_ms: closed_before_ms } = reader.window()?;
        let (interval_ms, longest_interval_ms) = (reader.signed()?.max(1), reader.signed()?);
        Ok(Self { summarised_before_ms, closed_before_ms, interval_ms, longest_interval_ms })
    }

    fn pending(self) -> Window {
        Window::new(self.summarised_before_ms, self.closed_before_ms)
    }
}

/// The times that no longer take writes. A writer holds this from checking its points to logging them.
#[derive(Default)]
pub struct Closed {
    families: HashMap<Family, Progress>,
    /// No family is closed at or after this.
    pub latest_ms: i64,
}

impl Closed {
    pub fn load(version: &Version) -> Result<Self> {
        let (mut closed, mut cursor) = (Self::default(), version.cursor(Key::new(Space::Aged)));
        while let Some((family, progress)) = cursor.next_entry()? {
            closed.set(Family(Reader(family).ordered()? as u32), Progress::decode(progress)?);
        }
        Ok(closed)
    }

    fn set(&mut self, family: Family, progress: Progress) {
        self.latest_ms = self.latest_ms.max(progress.closed_before_ms);
        self.families.insert(family, progress);
    }

    pub fn refusal(&self, family: Family, time: Timestamp) -> Option<Error> {
        let before_ms =
            Some(self.families.get(&family)?.closed_before_ms).filter(|&before_ms| time.ms() < before_ms)?;
        Some(Error::Invalid(format!(
            "Timestamp {} is too old: this metric keeps only summaries before {}",
            time.as_written(),
            before_ms / 1000
        )))
    }

    pub(super) fn longest_interval_ms(&self, family: Family) -> i64 {
        self.families.get(&family).map_or(0, |progress| progress.longest_interval_ms)
    }
}

impl Engine {
    pub(super) fn summarised_before_ms(&self, version: &Version, family: Family) -> Result<i64> {
        if !self.closed.read().families.contains_key(&family) {
            return Ok(0);
        }
        Ok(version
            .get(&Key::of_family(Space::Aged, family), Progress::decode)?
            .unwrap_or_default()
            .summarised_before_ms)
    }

    pub fn summarise_due(&self) -> Result<()> {
        if self.retention.summarise.is_empty() {
            return Ok(());
        }
        for (family, metric, _) in self.version().families()?.into_iter().filter(|&(.., kind)| is_aged(kind)) {
            let Some((due_ms, interval_ms)) = applying(&self.retention.summarise, &self.metric_name(metric)?) else {
                continue;
            };
            let mut progress = self.closed.read().families.get(&family).copied().unwrap_or_default();
            if progress.pending().is_empty() {
                let closed_before_ms = due_ms - due_ms % interval_ms;
                if closed_before_ms - progress.closed_before_ms < LEAST_STEP_MS {
                    continue;
                }
                let longest_interval_ms = progress.longest_interval_ms.max(interval_ms);
                progress = Progress { closed_before_ms, interval_ms, longest_interval_ms, ..progress };
                self.record_progress(family, progress)?;
            }
            self.write_summaries(family, progress.pending(), progress.interval_ms)?;
            self.record_progress(family, Progress { summarised_before_ms: progress.closed_before_ms, ..progress })?;
        }
        Ok(())
    }

    fn record_progress(&self, family: Family, progress: Progress) -> Result<()> {
        let (mut edits, mut value) = (Edits::default(), Vec::new());
        value.put_window(progress.pending());
        value.put_signed(progress.interval_ms);
        value.put_signed(progress.longest_interval_ms);
        edits.set(&Key::of_family(Space::Aged, family), Some(&value));
        let mut closed = self.closed.write();
        self.edit(&edits).map(|_| closed.set(family, progress))
    }

    fn write_summaries(&self, family: Family, window: Window, interval_ms: i64) -> Result<()> {
        let find = || {
            let version = self.version();
            Places::find(&version, version.all_places(), family, window)
        };
        let ordinals: Vec<u32> = find()?.present.into_iter().collect();
        for ordinals in ordinals.chunks(SERIES_PER_LOCK) {
            self.check_stopping()?;
            // A delete between reading points and writing their summary would be undone.
            let _deleting = self.deleting.lock();
            let places = find()?;
            let mut reader = SeriesReader::new(&places, window, Detail::Exact);
            let mut summariser =
                Summariser { engine: self, series: SeriesId::default(), window, interval_ms, summaries: Vec::new() };
            for &ordinal in ordinals {
                summariser.series = SeriesId { family, ordinal };
                reader.read(ordinal, 0, &mut summariser)?;
            }
            summariser.write()?;
        }
        Ok(())
    }
}

struct Summariser<'a> {
    engine: &'a Engine,
    series: SeriesId,
    window: Window,
    interval_ms: i64,
    /// The last is still open.
    summaries: Vec<(SeriesId, Summary)>,
}

impl Summariser<'_> {
    fn write(&mut self) -> Result<()> {
        let points = self.summaries.drain(..).flat_map(|(series, summary)| {
            let time = Timestamp::from_stored(summary.first_ms, false);
            let parts = series.family.parts().skip(1).zip(fields(&summary));
            parts.map(move |(family, value)| (SeriesId { family, ..series }, Point { time, value }))
        });
        self.engine.make_room()?;
        self.engine.append(encode_points(&points.collect::<Vec<_>>(), &mut Vec::new())).map(drop)
    }
}

impl Visitor for Summariser<'_> {
    fn points(&mut self, run: &Run, positions: Range<usize>) -> Result<()> {
        for Point { time, value } in positions.map(|position| run.point(position)) {
            match self.summaries.last_mut() {
                Some((series, summary)) if *series == self.series && time.ms() <= summary.last_ms => {
                    add(summary, value)
                }
                _ => {
                    if self.summaries.len() == SUMMARIES_PER_RECORD {
                        self.write()?;
                    }
                    let start_ms = time.ms() - time.ms() % self.interval_ms;
                    // After a change of interval, the first may begin in time that has summaries already.
                    let (first_ms, last_ms) = (start_ms.max(self.window.start_ms), start_ms + self.interval_ms - 1);
                    let [sum, min, max, first, last] = [value; 5];
                    self.summaries
                        .push((self.series, Summary { first_ms, last_ms, count: 1, sum, min, max, first, last }));
                }
            }
        }
        Ok(())
    }
}

/// A summary stays one of integers until a float or an overflow makes it one of floats.
fn add(summary: &mut Summary, value: Value) {
    let Summary { count, sum, min, max, first, last, .. } = summary;
    *count += 1;
    if let (Value::Integer(sum), Value::Integer(min), Value::Integer(max), Value::Integer(integer)) =
        (&mut *sum, &mut *min, &mut *max, value)
        && let Some(total) = sum.checked_add(integer)
    {
        (*sum, *min, *max, *last) = (total, integer.min(*min), integer.max(*max), value);
    } else {
        let float = value.to_f64();
        let total = (sum.to_f64() + float).clamp(f64::MIN, f64::MAX);
        [*sum, *min, *max, *first, *last] =
            [total, min.to_f64().min(float), max.to_f64().max(float), first.to_f64(), float].map(Value::Float);
    }
}
