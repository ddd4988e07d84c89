//! A scan: one batch of every selected series, decoded from a snapshot when its reader asks.

use std::ops::Range;
use std::sync::Arc;

use tidemark_model::{
    Annotation, Batch, Kind, Resolution, Result, ScanRequest, Selector, SeriesKeys, Sink, Value, Window,
};

use super::{Detail, Places, SeriesReader, Visitor};
use crate::blocking::in_place;
use crate::engine::Engine;
use crate::index::{Selection, histograms};
use crate::retention::Aged;
use crate::run::Run;
use crate::segment::ChunkDecoder;
use crate::version::Version;

/// Selected series, and where their points were at one moment.
pub struct Snapshot {
    pub version: Arc<Version>,
    pub selection: Selection,
    pub places: Places,
    /// What retention leaves of the window asked for, less the time that has only summaries.
    pub window: Window,
    pub aged: Option<Aged>,
}

impl Engine {
    /// Selects the series that may have data in a window. `None` means that there are none.
    pub fn snapshot(&self, selector: &Selector, window: Window) -> Result<Option<Snapshot>> {
        let Some(family) = self.family(selector.metric, selector.kind)? else { return Ok(None) };
        let window = window.intersect(self.retained(selector.metric)?);
        if window.is_empty() {
            return Ok(None);
        }
        let mut deleting = None;
        loop {
            let version = self.version();
            let mut aged = self.aged(&version, family, window)?;
            let window = aged.as_ref().map_or(window, |aged| Window::new(aged.window.end_ms, window.end_ms));
            let mut places = Places::find(&version, version.all_places(), family, window)?;
            if let Some(aged) = &aged {
                places.present |= &aged.lasts().present;
            }
            let among = (selector.kind != Kind::Histogram).then_some(&places.present);
            let selection = self.select(&version, family, selector, among)?;
            let all_places = aged.iter_mut().flat_map(|aged| &mut aged.parts).chain([&mut places]);
            in_place(selection.ordinals.len(), || all_places.for_each(|places| places.pin(&selection.ordinals)));
            // A delete in between would be seen in the buffers but not in the segments.
            if deleting.is_some() || !self.version().deleted_since(&version, family) {
                let snapshot = Snapshot { version, selection, places, window, aged };
                return Ok(Some(snapshot).filter(|snapshot| !snapshot.selection.ordinals.is_empty()));
            }
            deleting = Some(self.deleting.lock());
        }
    }

    pub fn scan(&self, request: &ScanRequest) -> Result<Option<Box<dyn Batch>>> {
        let ScanRequest { selector, window, resolution, annotations } = request;
        let annotations = if *annotations { self.selected_annotations(selector, *window)? } else { Vec::new() };
        let snapshot = self.snapshot(selector, *window)?;
        if snapshot.is_none() && annotations.is_empty() {
            return Ok(None);
        }
        let no_series = SeriesKeys::default();
        Ok(Some(Box::new(WholeBatch {
            snapshot,
            no_series,
            annotations,
            kind: selector.kind,
            resolution: *resolution,
        })))
    }
}

struct WholeBatch {
    snapshot: Option<Snapshot>,
    no_series: SeriesKeys,
    annotations: Vec<Annotation>,
    kind: Kind,
    resolution: Resolution,
}

impl Batch for WholeBatch {
    fn series(&self) -> &SeriesKeys {
        self.snapshot.as_ref().map_or(&self.no_series, |snapshot| &snapshot.selection.keys)
    }

    fn is_whole(&self) -> bool {
        true
    }

    fn annotations(&self) -> &[Annotation] {
        &self.annotations
    }

    fn read(&self, positions: Range<usize>, sink: &mut dyn Sink) -> Result<()> {
        let Some(Snapshot { version, selection, places, window, aged }) = &self.snapshot else { return Ok(()) };
        let mut series = positions.map(|position| (position, selection.ordinals[position]));
        if self.kind == Kind::Histogram {
            return histograms::read(version, places.family, series, *window, sink);
        }
        let (detail, bucket_ms) = match self.resolution {
            Resolution::Exact => (Detail::Exact, None),
            Resolution::Numbers => (Detail::Numbers, None),
            Resolution::Summaries { interval_ms } => (Detail::Numbers, Some(interval_ms.max(1))),
        };
        let mut reader = SeriesReader::new(places, *window, detail);
        let mut feed = Feed { sink, position: 0, bucket_ms, mixed: Vec::new() };
        let mut aged = aged.as_ref().map(Aged::reader);
        series.try_for_each(|(position, ordinal)| {
            feed.position = position;
            if let Some(aged) = &mut aged {
                aged.read(ordinal, position, bucket_ms, feed.sink)?;
            }
            reader.read(ordinal, position, &mut feed)
        })
    }
}

struct Feed<'a> {
    sink: &'a mut dyn Sink,
    position: usize,
    bucket_ms: Option<i64>,
    mixed: Vec<Value>,
}

impl Visitor for Feed<'_> {
    #[inline]
    fn chunk(&mut self, decoder: &mut ChunkDecoder<'_>) -> Result<bool> {
        let chunk = decoder.page.chunk;
        let in_one_bucket = |bucket_ms| {
            chunk.last_ms - chunk.first_ms < bucket_ms && chunk.first_ms / bucket_ms == chunk.last_ms / bucket_ms
        };
        if self.bucket_ms.is_some_and(in_one_bucket)
            && let Some(summary) = decoder.column()?.summary(chunk.first_ms, chunk.last_ms, chunk.count)
        {
            return self.sink.summary(self.position, &summary).map(|()| true);
        }
        Ok(false)
    }

    #[inline]
    fn points(&mut self, run: &Run, positions: Range<usize>) -> Result<()> {
        self.sink.points(self.position, run.columns(positions, &mut self.mixed))
    }
}
