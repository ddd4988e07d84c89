use std::sync::Arc;
use std::time::Instant;

use futures::future::try_join_all;
use jiff::tz::TimeZone;
use tidemark_model::{Annotation, AnnotationScope, Error, Kind, Result, Selector, Store, TimeUnit, Timestamp, Window};

use crate::answer::{self, Unnamed};
use crate::plan::{Frame, Plan, grid_and_window};
use crate::read::Reading;
use crate::request::MAX_SUB_QUERIES;
use crate::rollup::{self, Source};
use crate::run::{Allowance, Pool, Run, StopOnDrop, TURN, timed_out};
use crate::select::select;
use crate::{
    Answer, AnswerSeries, Limits, Number, Query, Rollups, Statistics, SubQuery, histogram, invalid, now_ms, parse_time,
    time_zone,
};

/// How many sub-queries of one query wait on the store at a time.
const CONCURRENT_SUB_QUERIES: usize = 8;

/// How an [`Engine`] behaves.
#[derive(Clone, Debug)]
pub struct Options {
    /// The threads that heavy queries share.
    pub threads: usize,
    /// The zone of dates in a query that names none. Calendar buckets default to UTC instead.
    pub timezone: TimeZone,
    /// Whether a `literal_or` may list values that have no UID.
    pub skip_unknown_values: bool,
    /// Whether a query may delete what it selects.
    pub allow_delete: bool,
    /// The rollups that queries may read.
    pub rollups: Option<Rollups>,
    /// What queries may use.
    pub limits: Limits,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            timezone: TimeZone::system(),
            skip_unknown_values: false,
            allow_delete: false,
            rollups: None,
            limits: Limits::default(),
        }
    }
}

/// Runs queries on one store. Its methods need a Tokio runtime with timers, and dropping their futures stops the work.
pub struct Engine {
    store: Arc<dyn Store>,
    options: Options,
    pool: Arc<Pool>,
}

/// One sub-query of a running query.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub run: &'a Arc<Run>,
    pub query: &'a Query,
    pub frame: &'a Frame,
    pub index: usize,
    pub sub_query: &'a SubQuery,
    /// Whether an expression will join on the results' tags.
    pub keeps_uids: bool,
}

/// What a sub-query found.
pub(crate) struct Found {
    pub series: Vec<AnswerSeries>,
    pub statistics: Statistics,
    /// What a delete would remove.
    selectors: Vec<Selector>,
}

impl Engine {
    /// Threads start when the first heavy query needs them.
    pub fn new(store: Arc<dyn Store>, options: Options) -> Self {
        let pool = Arc::new(Pool::new(options.threads, options.limits.total_memory_bytes));
        Self { store, options, pool }
    }

    /// The memory that running queries and undropped answers hold.
    pub fn memory_bytes(&self) -> usize {
        self.pool.memory_bytes()
    }

    /// Answers a query, and then deletes what it selected if it asks for that.
    pub async fn run(&self, query: &Query) -> Result<Answer> {
        if query.delete && !self.options.allow_delete {
            return Err(invalid("Deleting data is not enabled (tsd.http.query.allow_delete=false)"));
        }
        let (frame, run) = (self.frame(query)?, self.start());
        match query.queries.len() {
            0 => return Err(invalid("Missing queries")),
            1..=MAX_SUB_QUERIES => {}
            _ => return Err(Error::Limit(format!("A query may have at most {MAX_SUB_QUERIES} sub-queries"))),
        }
        // A sub-query that repeats an earlier one is answered once.
        let distinct = query.queries.iter().enumerate().filter(|(index, each)| !query.queries[..*index].contains(each));
        let part = |(index, sub_query)| Part { run: &run, query, frame: &frame, index, sub_query, keeps_uids: false };
        let parts: Vec<Part<'_>> = distinct.map(part).collect();

        let mut selectors = Vec::new();
        let answer = self.within_limits(&run, async {
            let mut answer = self.empty_answer(&run, query, &frame).await?;
            for mut found in self.find_all(&parts).await? {
                if answer.series.is_empty() {
                    answer.series = found.series;
                } else {
                    answer.series.append(&mut found.series);
                }
                answer.statistics.push(found.statistics);
                selectors.append(&mut found.selectors);
            }
            Ok(answer)
        });
        let answer = answer.await?;
        for selector in &selectors {
            self.store.delete(selector, frame.range.intersect(Window::ALL)).await?;
        }
        Ok(answer)
    }

    /// The times that a query asks for, and the whole hours of raw points that one of its sub-queries reads.
    pub fn windows(&self, query: &Query, sub_query: &SubQuery) -> Result<(Window, Window)> {
        let frame = self.frame(query)?;
        let (_, hours) = grid_and_window(query, sub_query, &frame, None)?;
        Ok((frame.range.intersect(Window::ALL), hours.intersect(Window::ALL)))
    }

    pub(crate) fn start(&self) -> Arc<Run> {
        Run::new(&self.pool, &self.options.limits)
    }

    /// Resolves a query's times.
    pub(crate) fn frame(&self, query: &Query) -> Result<Frame> {
        if query.start.is_empty() {
            return Err(invalid("Missing start time"));
        }
        let (now_ms, named_zone) = (now_ms(), query.timezone.as_deref().map(time_zone).transpose()?);
        let parse = |text: &str| parse_time(text, named_zone.as_ref().unwrap_or(&self.options.timezone), now_ms);
        let (start_ms, end_ms) = (parse(&query.start)?, query.end.as_deref().map_or(Ok(now_ms), parse)?);
        if end_ms <= start_ms {
            return Err(invalid(format!("End time [{end_ms}] must be greater than the start time [{start_ms}]")));
        }
        Ok(Frame { range: Window::new(start_ms, end_ms + 1), zone: named_zone.unwrap_or(TimeZone::UTC), now_ms })
    }

    /// Does a query's work, and stops its tasks if that fails, takes too long or is dropped.
    pub(crate) async fn within_limits<T>(&self, run: &Arc<Run>, work: impl Future<Output = Result<T>>) -> Result<T> {
        let guard = StopOnDrop::new(run);
        let outcome = match self.options.limits.timeout {
            None => work.await,
            Some(timeout) => tokio::time::timeout(timeout, work).await.unwrap_or_else(|_| Err(timed_out(timeout))),
        }?;
        guard.disarm();
        run.check().map(|()| outcome)
    }

    /// An answer with its global annotations, and no results yet.
    pub(crate) async fn empty_answer(&self, run: &Arc<Run>, query: &Query, frame: &Frame) -> Result<Answer> {
        let mut global_annotations = Vec::new();
        if query.global_annotations && !query.no_annotations {
            let range = frame.range;
            let hour_ms = TimeUnit::Hour.ms();
            let read = Window::new(range.start_ms / 1000 * 1000, ((range.end_ms - 1) / hour_ms + 1) * hour_ms);
            let ends_in_time =
                |note: &Annotation| Timestamp::from_written(note.end_time).is_none_or(|end| end.ms() < range.end_ms);
            global_annotations = self.store.annotations(AnnotationScope::Global, read.intersect(Window::ALL)).await?;
            global_annotations.retain(ends_in_time);
        }
        Ok(Answer {
            start_ms: frame.range.start_ms,
            end_ms: frame.range.end_ms - 1,
            series: Vec::new(),
            is_annotated: !global_annotations.is_empty(),
            global_annotations: answer::starting_within(global_annotations, frame.range),
            statistics: Vec::new(),
            uid_widths: self.store.uid_widths(),
            run: run.clone(),
        })
    }

    pub(crate) async fn find_all(&self, parts: &[Part<'_>]) -> Result<Vec<Found>> {
        parts.iter().try_for_each(|part| part.sub_query.check())?;
        let (mut found, mut turn_began) = (Vec::with_capacity(parts.len()), Instant::now());
        for some in parts.chunks(CONCURRENT_SUB_QUERIES) {
            if turn_began.elapsed() > TURN / 4 {
                // Light sub-queries never wait, so a long list of them would keep this thread from other clients.
                tokio::task::yield_now().await;
                turn_began = Instant::now();
            }
            let finding: Vec<_> = some.iter().map(|&part| self.find(part)).collect();
            found.extend(try_join_all(finding).await?);
        }
        Ok(found)
    }

    async fn find(&self, part: Part<'_>) -> Result<Found> {
        let Part { run, query, frame, sub_query, .. } = part;
        let began = Instant::now();
        let (metric, mut selector) =
            select(&*self.store, sub_query, self.options.skip_unknown_values, Some(run)).await?;
        let allowance = Arc::new(Allowance::new(&self.options.limits, query, &metric));
        let reading = |selector: &Selector, rows| {
            let plan = Arc::new(Plan::new(query, sub_query, selector, frame, rows)?);
            Ok::<_, Error>(Reading { store: self.store.clone(), run: run.clone(), allowance: allowance.clone(), plan })
        };

        let (reading, results, kinds) = if sub_query.reads_histograms() {
            selector.kind = Kind::Histogram;
            let reading = reading(&selector, None)?;
            let results = histogram::read(&reading, &selector, sub_query, &metric).await?;
            (reading, results, vec![Kind::Histogram])
        } else {
            let mut sources = rollup::sources(self.options.rollups.as_ref(), sub_query, frame)?.into_iter().peekable();
            loop {
                let source: Source<'_> = sources.next().expect("the last source ends the loop");
                let reading = reading(&selector, source.rows(frame.range, sub_query))?;
                let mut results = source.read::<f64>(&reading, &selector).await?;
                if results.needs_exact_integers {
                    allowance.forget_points();
                    results = source.read::<Number>(&reading, &selector).await?;
                }
                if !results.groups.is_empty() || sources.peek().is_none() {
                    let unnamed = |(members, points)| Unnamed { members, metric: metric.clone(), points };
                    break (reading, results.groups.into_iter().map(unnamed).collect(), source.kinds());
                }
            }
        };

        let series = answer::name(&reading, part.index, part.keeps_uids, results).await?;
        let statistics = Statistics {
            query_index: part.index,
            points_read: allowance.points_read(),
            points_emitted: series.iter().map(|series| series.points.len() as u64).sum(),
            elapsed: began.elapsed(),
        };
        let selectors = kinds.into_iter().filter(|_| query.delete).map(|kind| Selector { kind, ..selector.clone() });
        Ok(Found { series, statistics, selectors: selectors.collect() })
    }
}
