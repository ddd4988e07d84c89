//! Cuts a read into scans: a lane for each salt bucket, and in each lane a scan for each slice of the hours,
//! or for each part of an hour where there are few.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use futures::future::try_join_all;
use tidemark_hbase_rpc::{Filter, Row, Scan};
use tidemark_model::{Result, Selector, Uid, Window};
use tidemark_schema::{Layout, ROW_SPAN_MS, annotation};

use super::cuts::Cuts;
use super::hints;
use super::pushdown::{Conditions, Gap, Prefixes, gaps_around_series, pattern_of_series};
use crate::rows::{DATA_FAMILY, storage};
use crate::space::Space;
use crate::store::Shared;

/// A longer window is first cut down to the metric's oldest and newest row, which takes one more round trip.
const LONGEST_UNTRIMMED_MS: i64 = 32 * 24 * ROW_SPAN_MS;
/// Twenty years of hours. Data that spans more is mostly empty hours, and not worth a list of ranges.
const MAX_ROWS_WITH_GAPS: usize = 175_000;
const MAX_RANGES_IN_SCAN: usize = 4096;
/// A scan that seeks is cheap, so it covers at least this many hours before a second one pays.
const MIN_SEEKING_ROWS: usize = 6;
/// 2014-01-01. Only rows before then can come from a release that began one every ten minutes.
const TEN_MINUTE_ROWS_END_SECS: u32 = 1_388_534_400;

/// Which cells of the selected rows are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Everything,
    /// Those of the selector's kind. Others may come too.
    Data,
    DataAndAnnotations,
    Annotations,
    /// The first one, without its value.
    FirstQualifier,
}

/// The scans of one read.
pub(super) struct Plan {
    pub(super) lanes: Vec<Lane>,
    /// How many scans of one lane run at once.
    pub(super) scans_at_once: usize,
    layout: Layout,
    metric: Uid,
    /// The base time of each row in the window, and then the end of the last.
    bounds: Vec<u32>,
    rows_in_slice: usize,
    /// Where each slice is cut once more, if it is a single row long.
    cuts: Cuts,
    cell_filters: Vec<Filter>,
}

/// What is read of one bucket.
pub(super) struct Lane {
    bucket: u32,
    gaps: Arc<[Gap]>,
    pattern: Option<String>,
}

impl Plan {
    pub(super) async fn new(
        shared: &Arc<Shared>,
        space: &Space,
        selector: &Selector,
        window: Window,
        wanted: Wanted,
    ) -> Result<Self> {
        let mut window = window.intersect(Window::ALL);
        if window.end_ms - window.start_ms > LONGEST_UNTRIMMED_MS {
            let edge = |edge| edge_row(shared, space, selector, window, edge);
            window = match futures::try_join!(edge(Edge::Oldest), edge(Edge::Newest))? {
                (Some(oldest), Some(newest)) => window.intersect(Window::new(oldest.start_ms, newest.end_ms)),
                _ => Window::new(0, 0),
            };
        }
        let mut bounds = Vec::new();
        let mut next_ms = space.row(window.start_ms.min(window.end_ms).max(0)).start_ms;
        while !window.is_empty() && next_ms < window.end_ms {
            bounds.push(seconds(next_ms));
            next_ms = space.row(next_ms).end_ms;
        }
        let rows = bounds.len();
        bounds.push(seconds(next_ms));

        let may_seek = rows <= MAX_ROWS_WITH_GAPS;
        let lanes = if rows == 0 { Vec::new() } else { lanes(shared, space, selector, bounds[0], may_seek) };
        let scans_at_once = (shared.options.parallel_scans / lanes.len().max(1)).max(1);
        let rows_in_slice = match lanes.iter().map(|lane| lane.gaps.len()).max() {
            Some(gaps @ 1..) => rows.div_ceil(scans_at_once).max(MIN_SEEKING_ROWS).min(MAX_RANGES_IN_SCAN / gaps),
            _ if scans_at_once == 1 => rows.max(1),
            // A slice can run ahead of the one before it only as far as its buffer goes, so they are kept short.
            _ => rows.div_ceil(2 * scans_at_once).max(1),
        };
        let has_scans_to_spare = rows < scans_at_once && lanes.iter().all(|lane| lane.gaps.is_empty());
        let cuts = if has_scans_to_spare { shared.cuts.of(space.id, selector.metric) } else { Cuts::default() };
        let cell_filters = cell_filters(space, wanted);
        Ok(Self {
            lanes,
            scans_at_once,
            layout: *shared.layout(),
            metric: selector.metric,
            bounds,
            rows_in_slice,
            cuts,
            cell_filters,
        })
    }

    /// How many scans each lane is cut into.
    pub(super) fn slices(&self) -> usize {
        (self.bounds.len() - 1).div_ceil(self.rows_in_slice) * (self.cuts.len() + 1)
    }

    /// The scan of one slice of a lane, unless its gaps leave nothing to read.
    pub(super) fn scan(&self, lane: &Lane, slice: usize) -> Option<Scan> {
        let (slice, part) = (slice / (self.cuts.len() + 1), slice % (self.cuts.len() + 1));
        let bounds = &self.bounds[slice * self.rows_in_slice..];
        let bounds = &bounds[..bounds.len().min(self.rows_in_slice + 1)];
        let key = |base_secs| self.layout.row_prefix(lane.bucket, self.metric, base_secs);
        let cut = |place: usize| Some([&key(bounds[0])[..], self.cuts.get(place)?].concat());
        let start = part.checked_sub(1).and_then(cut).unwrap_or_else(|| key(bounds[0]));
        let mut keys = start..cut(part).unwrap_or_else(|| key(bounds[bounds.len() - 1]));

        let mut filters = Vec::new();
        if !lane.gaps.is_empty() {
            let ranges = between_gaps(bounds, &lane.gaps, key);
            keys = ranges.first()?.start.clone()..ranges.last()?.end.clone();
            filters.extend((ranges.len() > 1).then_some(Filter::RowRanges(ranges)));
        }
        filters.extend(lane.pattern.clone().map(Filter::RowRegex));
        filters.extend_from_slice(&self.cell_filters);
        let scan = Scan::new(keys.start, keys.end).family(DATA_FAMILY);
        Some(match filters.len() {
            0 => scan,
            1 => scan.filter(filters.remove(0)),
            _ => scan.filter(Filter::All(filters)),
        })
    }
}

/// The tag bytes of each series that the selector spells out, by bucket, if it spells them out.
fn whole_series(
    layout: &Layout,
    selector: &Selector,
    conditions: &Conditions<'_>,
) -> Option<BTreeMap<u32, Vec<Vec<u8>>>> {
    let mut by_bucket: BTreeMap<u32, Vec<Vec<u8>>> = BTreeMap::new();
    for series in selector.only.clone().or_else(|| conditions.spelled_out(selector.metric))? {
        let mut tags = Vec::new();
        layout.write_tags(&series.tags, &mut tags);
        by_bucket.entry(layout.bucket_of(series.as_ref())).or_default().push(tags);
    }
    by_bucket.values_mut().for_each(|series| series.sort_unstable());
    Some(by_bucket)
}

fn lanes(shared: &Arc<Shared>, space: &Space, selector: &Selector, base_secs: u32, may_seek: bool) -> Vec<Lane> {
    let layout = shared.layout();
    let conditions = Conditions::new(layout, selector);
    if conditions.is_unsatisfiable() {
        return Vec::new();
    }
    if let Some(by_bucket) = whole_series(layout, selector, &conditions) {
        let lane = |(bucket, series): (u32, Vec<Vec<u8>>)| {
            let gaps = if may_seek { gaps_around_series(&series) } else { Vec::new() };
            let pattern = gaps.is_empty().then(|| pattern_of_series(layout, &series)).flatten();
            Lane { bucket, gaps: gaps.into(), pattern }
        };
        return by_bucket.into_iter().map(lane).collect();
    }
    let known = |(key, _)| (key, hints::prefixes(shared, space, selector.metric, key, base_secs));
    let mut prefixes: Prefixes = conditions.listed().filter(|_| may_seek).map(known).collect();
    let gaps: Arc<[Gap]> = conditions.gaps(&prefixes).into();
    if gaps.is_empty() {
        prefixes.clear();
    }
    let pattern = conditions.pattern(&prefixes);
    (0..layout.buckets()).map(|bucket| Lane { bucket, gaps: gaps.clone(), pattern: pattern.clone() }).collect()
}

fn cell_filters(space: &Space, wanted: Wanted) -> Vec<Filter> {
    let annotations = vec![vec![annotation::PREFIX]];
    match (wanted, space.column_prefixes()) {
        (Wanted::FirstQualifier, _) => vec![Filter::FirstKeyOnly, Filter::KeyOnly],
        (Wanted::Annotations, _) => vec![Filter::ColumnPrefixes(annotations)],
        (Wanted::Everything, _) | (_, None) => Vec::new(),
        (Wanted::Data, Some(prefixes)) => vec![Filter::ColumnPrefixes(prefixes)],
        (Wanted::DataAndAnnotations, Some(prefixes)) => vec![Filter::ColumnPrefixes([prefixes, annotations].concat())],
    }
}

/// The key ranges that are left of some rows once the same gaps, which may overlap, are taken out of each.
fn between_gaps(bounds: &[u32], gaps: &[Gap], key: impl Fn(u32) -> Vec<u8>) -> Vec<Range<Vec<u8>>> {
    let mut ranges = Vec::new();
    let mut from = key(bounds[0]);
    let mut skip = |start: Vec<u8>, end: Vec<u8>| {
        if from < start {
            ranges.push(from.clone()..start);
        }
        from = end.max(std::mem::take(&mut from));
    };
    for (&base_secs, &next_secs) in bounds.iter().zip(&bounds[1..]) {
        let prefix = key(base_secs);
        let within = |tags: &[u8]| [&prefix, tags].concat();
        for Gap { start, end } in gaps {
            let row_end = || key(if base_secs < TEN_MINUTE_ROWS_END_SECS { base_secs + 1 } else { next_secs });
            skip(within(start), if end.is_empty() { row_end() } else { within(end) });
        }
    }
    skip(key(bounds[bounds.len() - 1]), Vec::new());
    ranges
}

/// The last row ends beyond what a key can hold, but no row has the highest time as its base.
fn seconds(ms: i64) -> u32 {
    u32::try_from(ms / 1000).unwrap_or(u32::MAX)
}

#[derive(Clone, Copy)]
pub(super) enum Edge {
    Oldest,
    Newest,
}

/// The time covered by the metric's oldest or newest row that overlaps the window, whatever its tags.
pub(super) async fn edge_row(
    shared: &Shared,
    space: &Space,
    selector: &Selector,
    window: Window,
    edge: Edge,
) -> Result<Option<Window>> {
    let layout = shared.layout();
    let buckets: Vec<u32> = match whole_series(layout, selector, &Conditions::new(layout, selector)) {
        _ if window.is_empty() => Vec::new(),
        Some(by_bucket) => by_bucket.into_keys().collect(),
        None => (0..layout.buckets()).collect(),
    };
    let probe = |bucket| {
        let key = |ms| layout.row_prefix(bucket, selector.metric, seconds(ms));
        let (low, high) = (key(space.row(window.start_ms).start_ms), key(space.row(window.end_ms - 1).end_ms));
        first_row(
            space,
            match edge {
                Edge::Oldest => Scan::new(low, high),
                Edge::Newest => Scan::new(high, low).reversed(),
            },
        )
    };
    let found = try_join_all(buckets.into_iter().map(probe)).await?;
    // A damaged key must not hide the rows behind it, so only its time is read.
    let base_secs = found.iter().flatten().filter_map(|row| layout.parse(row.key().get(..layout.tags_offset())?).ok());
    let times = base_secs.map(|key| (i64::from(key.base_secs) * 1000).clamp(window.start_ms, window.end_ms - 1));
    Ok(match edge {
        Edge::Oldest => times.min(),
        Edge::Newest => times.max(),
    }
    .map(|ms| space.row(ms)))
}

/// The key and first qualifier of a scan's first row.
pub(super) async fn first_row(space: &Space, scan: Scan) -> Result<Option<Row>> {
    let scan = scan.family(DATA_FAMILY).filter(Filter::All(cell_filters(space, Wanted::FirstQualifier))).limit(1);
    Ok(space.table.scan(scan).collect().await.map_err(storage)?.pop())
}
