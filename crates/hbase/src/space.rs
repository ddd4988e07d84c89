//! Where each kind of data lives.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;
use tidemark_hbase_rpc::{Client, Row, Table};
use tidemark_model::{
    Error, Histogram, Kind, Point, Result, RollupInterval, SeriesRef, SeriesToken, Timestamp, Uid, UidKind, Window,
};
use tidemark_schema::{
    Cell, CellKind, Duplicates, Layout, Malformed, ROW_SPAN_MS, StoredPoint, histogram, merge, rollup,
};

use crate::Options;
use crate::rows::{cells, damaged};

/// Runs of about this many rows cost HBase hardly more than one long run does.
const NEIGHBOURING_UIDS: u16 = 64;

/// Names a [`Space`] in two bytes, at the front of a series' token.
pub(crate) type SpaceId = u16;

/// The table and the form of cell that hold one [`Kind`] of data.
#[derive(Clone)]
pub(crate) struct Space {
    pub(crate) id: SpaceId,
    pub(crate) kind: Kind,
    pub(crate) table: Table,
    pub(crate) form: Form,
}

#[derive(Clone)]
pub(crate) enum Form {
    Points,
    Histograms,
    Rollups { interval: RollupInterval, aggregator: u8, aggregator_name: String },
}

/// Every space that the settings provide for.
pub(crate) struct Spaces(Vec<Space>);

impl Spaces {
    pub(crate) fn new(client: &Client, options: &Options) -> Self {
        let mut spaces = Vec::new();
        let mut add = |kind, table: &str, form| {
            let (table, layout) = (client.table(table), options.layout);
            table.keep_together(move |key| neighbourhood(&layout, key));
            spaces.push(Space { id: spaces.len() as SpaceId, kind, table, form });
        };
        add(Kind::Number, &options.tables.data, Form::Points);
        add(Kind::Histogram, &options.tables.data, Form::Histograms);
        if let Some(rollups) = &options.rollups {
            add(Kind::PreAggregate, &rollups.default_interval().pre_aggregate_table, Form::Points);
            for interval in rollups.intervals().iter().filter(|interval| !interval.is_default) {
                for (name, aggregator) in rollups.aggregators() {
                    let form = Form::Rollups { interval: interval.clone(), aggregator, aggregator_name: name.into() };
                    add(interval.kind(aggregator, false), &interval.table, form.clone());
                    add(interval.kind(aggregator, true), &interval.pre_aggregate_table, form);
                }
            }
        }
        Self(spaces)
    }

    /// Ordinary points, in the data table.
    pub(crate) fn numbers(&self) -> &Space {
        &self.0[0]
    }

    pub(crate) fn of(&self, kind: Kind) -> Result<&Space> {
        let space = self.0.iter().find(|space| space.kind == kind);
        space.ok_or_else(|| Error::Invalid(format!("tsd.rollups.config names no HBase table for {kind:?}")))
    }

    pub(crate) fn get(&self, id: SpaceId) -> &Space {
        &self.0[usize::from(id)]
    }

    /// The space and the row key, at base time 0, that a token stands for.
    #[inline]
    pub(crate) fn read_token(token: &[u8]) -> (SpaceId, &[u8]) {
        let (id, key) = token.split_first_chunk().expect("this store issued the token");
        (SpaceId::from_be_bytes(*id), key)
    }
}

/// Rows of one metric and hour whose tag values are close in UID, as those of hosts that first reported together are,
/// lie close in the table.
fn neighbourhood(layout: &Layout, key: &[u8]) -> u64 {
    let (prefix, tags) = key.split_at(layout.tags_offset().min(key.len()));
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(prefix);
    for tag in tags.chunks_exact(layout.tag_width()) {
        // A tag ends with the low bytes of its value.
        let &[.., high, low] = tag else { continue };
        hasher.write_u16(u16::from_be_bytes([high, low]) / NEIGHBOURING_UIDS);
    }
    hasher.finish()
}

impl Space {
    pub(crate) fn token(&self, layout: &Layout, series: SeriesRef<'_>) -> Result<SeriesToken> {
        let fits = |kind, uid: Uid| uid <= layout.widths.max_uid(kind);
        if fits(UidKind::Metric, series.metric)
            && series.tags.iter().all(|tag| fits(UidKind::TagKey, tag.key) && fits(UidKind::TagValue, tag.value))
        {
            Ok([&self.id.to_be_bytes()[..], &layout.row_key(series, 0)].concat())
        } else {
            Err(Error::Invalid(format!("A UID of {series:?} is wider than tsd.storage.uid.width allows")))
        }
    }

    /// The time covered by the row that holds a storable time.
    #[inline]
    pub(crate) fn row(&self, ms: i64) -> Window {
        match &self.form {
            Form::Rollups { interval, .. } => interval.row(ms),
            Form::Points | Form::Histograms => {
                let start_ms = ms - ms % ROW_SPAN_MS;
                Window::new(start_ms, start_ms + ROW_SPAN_MS)
            }
        }
    }

    /// The base time of the row that holds a storable time.
    #[inline]
    pub(crate) fn base_secs(&self, ms: i64) -> u32 {
        (self.row(ms).start_ms / 1000) as u32
    }

    /// What the qualifiers of this space's cells begin with, if they have a beginning of their own.
    pub(crate) fn column_prefixes(&self) -> Option<Vec<Vec<u8>>> {
        match &self.form {
            Form::Points => None,
            Form::Histograms => Some(vec![vec![histogram::PREFIX]]),
            Form::Rollups { aggregator, aggregator_name, .. } => {
                Some(rollup::prefixes(*aggregator, aggregator_name).into())
            }
        }
    }

    /// Whether a qualifier is of this space.
    pub(crate) fn owns(&self, qualifier: &[u8]) -> bool {
        match &self.form {
            Form::Points => CellKind::of(qualifier).holds_points(),
            Form::Histograms | Form::Rollups { .. } => self.time_of(0, qualifier).is_some(),
        }
    }

    /// The time of a histogram's or a rollup's cell, if it is of this space.
    pub(crate) fn time_of(&self, base_secs: u32, qualifier: &[u8]) -> Option<Timestamp> {
        match &self.form {
            Form::Points => None,
            Form::Histograms => histogram::time(base_secs, qualifier),
            Form::Rollups { interval, aggregator, aggregator_name } => {
                let slot = rollup::slot(qualifier, *aggregator, aggregator_name)?;
                let seconds = i64::from(base_secs) + i64::from(slot) * i64::from(interval.interval_secs);
                Some(Timestamp::from_stored(seconds * 1000, false))
            }
        }
    }

    /// Hands over a row's numbers in strictly ascending time. `merged` is for scratch.
    #[inline]
    pub(crate) fn read_numbers(
        &self,
        row: &Row,
        base_secs: u32,
        duplicates: Duplicates,
        merged: &mut Vec<StoredPoint>,
        mut take: impl FnMut(Point),
    ) -> Result<()> {
        let located = |reason: Malformed| damaged(row.key(), reason);
        match &self.form {
            Form::Points => {
                merge(cells(row), duplicates, merged).map_err(located)?;
                merged.iter().for_each(|point| take(point.at(base_secs)));
            }
            Form::Rollups { aggregator, aggregator_name, .. } => {
                for (time, cell) in self.latest_cells(row, base_secs) {
                    if let Some((_, value)) = rollup::decode(cell, *aggregator, aggregator_name).map_err(located)? {
                        take(Point { time, value });
                    }
                }
            }
            Form::Histograms => {}
        }
        Ok(())
    }

    /// A row's histograms in strictly ascending time.
    pub(crate) fn read_histograms(&self, row: &Row, base_secs: u32) -> Result<Vec<(Timestamp, Histogram)>> {
        let found = self.latest_cells(row, base_secs).into_iter().filter(|(_, cell)| cell.kind() != CellKind::Unknown);
        let decoded = found.map(|(time, cell)| Ok((time, histogram::decode(cell.value)?)));
        decoded.collect::<Result<_, _>>().map_err(|reason| damaged(row.key(), reason))
    }

    /// The cell written last for each time that has any, in ascending time.
    fn latest_cells<'a>(&self, row: &'a Row, base_secs: u32) -> Vec<(Timestamp, Cell<'a>)> {
        let mut timed: Vec<_> =
            cells(row).filter_map(|cell| Some((self.time_of(base_secs, cell.qualifier)?, cell))).collect();
        timed.sort_by_key(|(time, cell)| (time.ms(), std::cmp::Reverse(cell.written_ms)));
        timed.dedup_by_key(|(time, _)| time.ms());
        timed
    }
}
