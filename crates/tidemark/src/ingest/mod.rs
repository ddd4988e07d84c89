//! The write path, shared by telnet, HTTP, `tsdb import` and the library.
//!
//! A parser (`line`, `json`) finds a point's series text and looks it up in the `cache`, with no allocation. A miss has
//! its `names` checked and waits in the `batch` until the flush, when `resolve` gets all the new series their UIDs and
//! tokens at once.

mod active;
mod batch;
mod cache;
mod fuzz;
mod histogram;
mod json;
mod json_point;
mod line;
mod names;
mod number;
mod refusal;
mod resolve;
mod rules;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use active::ActiveSeries;
use batch::{Adder, Batch, Datum};
use cache::{Cursor, Fingerprinter, SeriesCache};
pub use fuzz::fuzz;
use json::JsonBody;
pub use json_point::echo_json_point;
use parking_lot::{Mutex, RwLock};
pub use refusal::{Cause, Outcome, Reason, Refusal, quote};
use rules::Rules;
use tidemark_model::{Error, Kind, Point, Result, Statistic, Value, WriteBatch, Writer};

use crate::{Database, Settings};

/// A series that is silent for a whole period stops being active. The cache starts afresh with each period, so that
/// every series that is still written to is noticed again and the others leave memory.
const ACTIVE_PERIOD: Duration = Duration::from_secs(3600);
/// JSON points that are read before other tasks get a turn.
const POINTS_PER_TURN: usize = 8192;
/// How many emptied batches are kept for reuse, and how many points one may have held.
const SPARE_BATCHES: (usize, usize) = (16, 1 << 15);

/// What a write holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Ordinary points.
    Put,
    /// Rollups and pre-aggregates.
    Rollup,
    /// Histograms.
    Histogram,
}

/// What all senders share.
pub(crate) struct Intake {
    rules: Rules,
    fingerprints: Fingerprinter,
    cache: RwLock<SeriesCache>,
    points: AtomicU64,
    misses: AtomicU64,
    identities: foldhash::quality::RandomState,
    active: Mutex<ActiveSeries>,
    /// When the period began, and the store's token epoch when the cache was last emptied.
    cache_terms: Mutex<(Instant, u64)>,
    /// An idle sender holds no memory for points. It borrows from here.
    spare_batches: Mutex<Vec<WriteBatch>>,
}

impl Intake {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            rules: Rules::new(settings)?,
            fingerprints: Fingerprinter::new(),
            cache: RwLock::default(),
            points: AtomicU64::new(0),
            misses: AtomicU64::new(0),
            identities: Default::default(),
            active: Mutex::default(),
            cache_terms: (Instant::now(), 0).into(),
            spare_batches: Mutex::default(),
        })
    }

    pub fn drop_cache(&self) {
        self.cache.write().clear();
    }

    /// The series cache does the work of OpenTSDB's UID caches, so it reports under the names that dashboards have.
    pub fn statistics(&self) -> [Statistic; 5] {
        let (active, misses) = (self.active.lock().len(), self.misses.load(Relaxed));
        let cache = self.cache.read();
        let of_cache = |name, value| Statistic::new(name, value).tag("kind", "series");
        [
            Statistic::new("series.active", active as u64),
            Statistic::new("series.cache.bytes", cache.bytes() as u64),
            of_cache("uid.cache-size", cache.len() as u64),
            of_cache("uid.cache-hit", self.points.load(Relaxed).saturating_sub(misses)),
            of_cache("uid.cache-miss", misses),
        ]
    }

    /// An empty batch, with the cache made fit to fill it from.
    fn begin_batch(&self, token_epoch: u64) -> Batch {
        let (period_began, cached_epoch) = &mut *self.cache_terms.lock();
        let period_is_over = period_began.elapsed() >= ACTIVE_PERIOD;
        if period_is_over {
            *period_began = Instant::now();
            self.active.lock().begin_period();
        }
        if period_is_over || token_epoch > *cached_epoch {
            *cached_epoch = token_epoch.max(*cached_epoch);
            self.drop_cache();
        }
        Batch { ready: self.spare_batches.lock().pop().unwrap_or_default(), ..Batch::default() }
    }
}

/// One sender's stream of writes. Add points in any form, [`flush`](Self::flush) them every few thousand, and
/// [`commit`](Self::commit) when they must be durable. A bad point is refused alone, and the flush reports it.
pub struct Ingest {
    db: Database,
    writer: Box<dyn Writer>,
    batch: Option<Batch>,
    cursor: Cursor,
    points_put: usize,
}

impl Database {
    /// Starts a stream of writes.
    pub fn ingest(&self) -> Ingest {
        Ingest {
            db: self.clone(),
            writer: self.catalog().writer(),
            batch: None,
            cursor: Cursor::default(),
            points_put: 0,
        }
    }

    /// Stores one point, and waits until it is durable. For many points, [`Self::ingest`] is far faster.
    pub async fn put(
        &self,
        metric: &str,
        timestamp: i64,
        value: impl Into<Value>,
        tags: &[(&str, &str)],
    ) -> Result<()> {
        let mut ingest = self.ingest();
        ingest.put(metric, timestamp, value, tags);
        match ingest.flush().await?.refusals.pop() {
            Some(refusal) => Err(Error::Invalid(refusal.reason.message)),
            None => ingest.commit().await,
        }
    }
}

impl Ingest {
    fn adder(&mut self) -> Adder<'_> {
        let intake = self.db.intake();
        Adder {
            settings: self.db.settings(),
            rules: &intake.rules,
            fingerprints: &intake.fingerprints,
            closed_before_ms: self.db.store().closed_before_ms(),
            batch: self.batch.get_or_insert_with(|| intake.begin_batch(self.db.store().token_epoch())),
            cursor: &mut self.cursor,
            cache: intake.cache.read(),
        }
    }

    /// Adds a point, timed in seconds or milliseconds. Its position is the number of earlier calls.
    pub fn put(&mut self, metric: &str, timestamp: i64, value: impl Into<Value>, tags: &[(&str, &str)]) {
        let (position, value) = (self.points_put, value.into());
        self.points_put += 1;
        let mut adder = self.adder();
        let added = number::written_time(timestamp).and_then(|time| match value.to_f64() {
            float if float.is_finite() => {
                adder.add_named(position, Kind::Number, Datum::Point(Point { time, value }), metric.as_bytes(), tags)
            }
            float => Err(Reason::illegal(format!("value is NaN or Infinite: {float}"))),
        });
        adder.settle(position, added);
    }

    /// Adds whole lines of `metric time value key=value...`, and returns how many lines there were. Blank lines and `#`
    /// comments are skipped, and so is a leading `put`. Positions are line numbers, counted from `first_line`.
    pub fn import_lines(&mut self, text: &[u8], first_line: usize) -> usize {
        let mut adder = self.adder();
        let mut rest = text;
        let mut count = 0;
        while !rest.is_empty() {
            let (line, after) =
                memchr::memchr(b'\n', rest).map_or((rest, &[][..]), |end| (&rest[..end], &rest[end + 1..]));
            match line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii() {
                [] | [b'#', ..] => {}
                [b'p', b'u', b't', b' ' | b'\t', point @ ..] if !line::is_time_and_value(point) => {
                    adder.put_line(first_line + count, point)
                }
                point => adder.put_line(first_line + count, point),
            }
            (rest, count) = (after, count + 1);
        }
        count
    }

    /// Adds the `put` lines of `text` from `start` on, up to the first line that is another command, is unfinished, or
    /// is over the limit on length. Returns where that line begins. Positions are the offsets at which lines begin.
    pub fn put_lines(&mut self, text: &[u8], mut start: usize) -> usize {
        let mut adder = self.adder();
        let longest = adder.settings.max_line_size.0 - "put ".len();
        while let Some(rest) = text[start..].strip_prefix(b"put ")
            && let Some(end) = memchr::memchr(b'\n', rest).filter(|&end| end <= longest)
        {
            adder.put_line(start, &rest[..end]);
            start += "put ".len() + end + 1;
        }
        start
    }

    /// Adds what follows the first word of a `put`, `rollup` or `histogram` line.
    pub fn command(&mut self, form: Form, arguments: &[u8], position: usize) {
        let mut adder = self.adder();
        let added = match form {
            Form::Put => return adder.put_line(position, arguments),
            Form::Rollup => adder.rollup_line(position, arguments),
            Form::Histogram => adder.histogram_line(position, arguments),
        };
        adder.settle(position, added);
    }

    /// Adds the points of a JSON body, each with `extra_tag` (`key=value`) if there is one. Positions are the offsets at
    /// which objects begin. If the body is not JSON, the error is `Invalid` and none of it is stored. Any error drops
    /// all that awaits a flush.
    pub async fn json(&mut self, form: Form, body: &[u8], extra_tag: Option<&str>) -> Result<()> {
        let extra_tag = extra_tag.map(|text| line::tag(text.as_bytes())).transpose();
        let mut body = JsonBody::new(body, form, extra_tag.map_err(|reason| Error::Invalid(reason.message))?);
        let read = self.read_json(&mut body).await;
        read.inspect_err(|_| self.discard())
    }

    async fn read_json(&mut self, body: &mut JsonBody<'_>) -> Result<()> {
        let mut is_known_to_be_json = false;
        loop {
            let new_series = {
                let mut adder = self.adder();
                adder.batch.ready.keep_doubles(true);
                body.read(&mut adder, POINTS_PER_TURN)?;
                adder.batch.unresolved.as_ref().map_or(0, |unresolved| unresolved.series.iter().len())
            };
            if body.is_finished() {
                return Ok(());
            }
            // New series take many times the memory of their text, so many of them are stored as they come.
            if new_series >= POINTS_PER_TURN {
                let mut rest = body.clone();
                while !is_known_to_be_json {
                    rest.skip(POINTS_PER_TURN)?;
                    is_known_to_be_json = rest.is_finished();
                    tokio::task::yield_now().await;
                }
                let so_far = Box::pin(self.flush()).await?;
                self.adder().batch.outcome = so_far;
            }
            tokio::task::yield_now().await;
        }
    }

    /// Counts among the refusals a point that the caller could not pass on.
    pub fn refuse(&mut self, position: usize, message: String) {
        self.adder().settle(position, Err(Reason::illegal(message)));
    }

    /// Drops all that awaits a flush.
    pub fn discard(&mut self) {
        self.batch = None;
    }

    /// Finds the tokens of the series that missed the cache.
    async fn resolve(&mut self) -> Result<()> {
        let Some(batch) = &mut self.batch else { return Ok(()) };
        if let Some(unresolved) = &batch.unresolved {
            // Boxed, or its state would swell the future of every flush.
            let resolved = Box::pin(resolve::resolve(&self.db, &unresolved.series)).await?;
            self.db.intake().misses.fetch_add(resolved.len() as u64, Relaxed);
            let (store, catalog) = (self.db.store(), self.db.catalog());
            let closed_before_ms = store.closed_before_ms();
            batch.release(&resolved, |token, time| {
                (time.ms() < closed_before_ms).then(|| store.refusal(catalog.store_token(token), time))?
            });
        }
        Ok(())
    }

    /// A point that the next flush would refuse, for a sender that must store nothing after a bad one. It is the first
    /// that is malformed or, if none is, the first whose series the store will not take.
    pub async fn first_refusal(&mut self) -> Result<Option<Refusal>> {
        if self.batch.as_ref().is_some_and(|batch| batch.outcome.refused() == 0) {
            self.resolve().await?;
        }
        let refusals = self.batch.iter().flat_map(|batch| &batch.outcome.refusals);
        Ok(refusals.min_by_key(|refusal| refusal.position).cloned())
    }

    /// Puts what another stream has not flushed in place of what this one has not, so that points can be parsed on
    /// many threads and still be written in one order.
    pub fn take_over(&mut self, other: Self) {
        self.batch = other.batch;
    }

    /// Hands the points to the store, which makes them durable within about a second. If it fails or is cancelled,
    /// they are kept, and it may be called again.
    pub async fn flush(&mut self) -> Result<Outcome> {
        self.resolve().await?;
        let Some(batch) = &self.batch else { return Ok(Outcome::default()) };
        let intake = self.db.intake();
        if !batch.ready.is_empty() {
            self.writer.write(&batch.ready).await?;
        }
        let Batch { mut ready, mut outcome, .. } = self.batch.take().unwrap_or_default();
        let count = ready.len();
        outcome.accepted += count;
        intake.points.fetch_add(count as u64, Relaxed);
        outcome.refusals.sort_by_key(|refusal| refusal.position);
        ready.clear();
        ready.keep_doubles(false);
        let mut spares = intake.spare_batches.lock();
        if spares.len() < SPARE_BATCHES.0 && count <= SPARE_BATCHES.1 {
            spares.push(ready);
        }
        Ok(outcome)
    }

    /// Waits until all that was flushed is durable and visible to queries.
    pub async fn commit(&mut self) -> Result<()> {
        self.writer.commit().await
    }
}
