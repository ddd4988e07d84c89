//! The rows that a selector really selects, by series.

use std::sync::Arc;

use foldhash::HashMap;
use futures::StreamExt;
use tidemark_hbase_rpc::Row;
use tidemark_model::{Result, Selector, SeriesKeys, SeriesRef, Uid, UidKind, ValueFilter, Window};

use super::cuts::Sample;
use super::plan::{Plan, Wanted};
use super::stream::{self, Order, RowStream};
use crate::counters::Counter;
use crate::space::SpaceId;
use crate::store::Shared;

/// A read in progress. Dropping it closes its scanners.
pub(crate) struct Selection {
    shared: Arc<Shared>,
    selector: Selector,
    /// `None` once it has ended.
    rows: Option<RowStream>,
    /// What each filter that needs names, by its position, has said of each value so far.
    verdicts: HashMap<(usize, Uid), bool>,
    examined: Arc<Counter>,
    /// For a read in one lane that lists no series or values, and so may see the whole metric.
    sample: Option<(SpaceId, Sample)>,
}

/// Some selected rows, in the order in which they came.
pub(crate) struct Selected {
    /// Their series, each once.
    pub(super) series: SeriesKeys,
    pub(super) rows: Vec<SelectedRow>,
}

pub(super) struct SelectedRow {
    pub(super) row: Row,
    pub(super) base_secs: u32,
    /// The position of its series.
    pub(super) series: usize,
}

impl Selected {
    /// Each row with its base time.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (&Row, u32)> {
        self.rows.iter().map(|selected| (&selected.row, selected.base_secs))
    }
}

impl Selection {
    pub(crate) async fn open(
        shared: &Arc<Shared>,
        selector: &Selector,
        window: Window,
        wanted: Wanted,
        order: Order,
    ) -> Result<Self> {
        let space = shared.spaces.of(selector.kind)?;
        let plan = Plan::new(shared, space, selector, window, wanted).await?;
        let lists_values = selector.filters.iter().any(|filter| matches!(filter.values, ValueFilter::OneOf(_)));
        let is_broad = plan.lanes.len() == 1 && selector.only.is_none() && !lists_values;
        let (examined, sample) = (Arc::default(), is_broad.then(|| (space.id, Sample::default())));
        let rows = Some(stream::run(&space.table, plan, order, &examined));
        Ok(Self {
            shared: shared.clone(),
            selector: selector.clone(),
            rows,
            verdicts: HashMap::default(),
            examined,
            sample,
        })
    }

    /// The rows of the next reply, which may all have been rejected, or `None` at the end.
    pub(crate) async fn next(&mut self) -> Result<Option<Selected>> {
        self.gather(1).await
    }

    /// As [`Self::next`], but of replies that come to at least `min_bytes`, or of all that are left.
    pub(super) async fn gather(&mut self, min_bytes: usize) -> Result<Option<Selected>> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while let Some(stream) = self.rows.as_mut().filter(|_| bytes < min_bytes) {
            match stream.next().await.transpose()? {
                Some(reply) => {
                    bytes += reply.iter().map(|row| row.bytes()).sum::<usize>();
                    rows.extend(reply);
                }
                None => self.rows = None,
            }
        }
        if let Some((_, sample)) = &mut self.sample {
            let keys = rows.iter().filter_map(|row| self.shared.layout().parse(row.key()).ok());
            keys.for_each(|key| sample.add(key.base_secs, key.tag_bytes));
        }
        if let Some((space, sample)) = self.sample.take_if(|_| self.rows.is_none()) {
            self.shared.cuts.learn(space, self.selector.metric, sample);
        }
        if rows.is_empty() { Ok(None) } else { self.select(rows).await.map(Some) }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.rows.is_none()
    }

    /// How many rows the servers have looked at, in the scans that have ended.
    pub(super) fn rows_examined(&self) -> u64 {
        self.examined.get()
    }

    async fn select(&mut self, rows: Vec<Row>) -> Result<Selected> {
        let (candidates, places) = self.find_series(&rows);
        self.judge_names(&candidates).await?;
        let mut series = SeriesKeys::default();
        let admit = |key| {
            self.selector.matches(key, |filter, value| self.verdicts[&(filter, value)]).then(|| {
                series.push(key);
                series.len() - 1
            })
        };
        let positions: Vec<Option<usize>> = candidates.iter().map(admit).collect();
        let selected = |(row, place): (Row, Option<(usize, u32)>)| {
            place.and_then(|(candidate, base_secs)| Some(SelectedRow { row, base_secs, series: positions[candidate]? }))
        };
        Ok(Selected { rows: rows.into_iter().zip(places).filter_map(selected).collect(), series })
    }

    /// The distinct series of some rows, and for each row whose key can be read, its series and base time.
    fn find_series(&self, rows: &[Row]) -> (SeriesKeys, Vec<Option<(usize, u32)>>) {
        let (mut series, mut tags) = (SeriesKeys::default(), Vec::new());
        let mut positions: HashMap<&[u8], usize> = HashMap::default();
        let places = rows.iter().map(|row| {
            let key = self.shared.layout().parse(row.key()).ok()?;
            let position = positions.entry(key.tag_bytes).or_insert_with(|| {
                tags.clear();
                tags.extend(key.tags());
                tags.sort_unstable();
                series.push(SeriesRef { metric: key.metric, tags: &tags });
                series.len() - 1
            });
            Some((*position, key.base_secs))
        });
        let places = places.collect();
        (series, places)
    }

    /// Has each filter that needs names judge the values that it has not seen yet.
    async fn judge_names(&mut self, candidates: &SeriesKeys) -> Result<()> {
        let mut unjudged = Vec::new();
        for series in candidates.iter() {
            self.selector.matches(series, |filter, value| {
                *self.verdicts.entry((filter, value)).or_insert_with(|| {
                    unjudged.push((filter, value));
                    true
                })
            });
        }
        let values: Vec<Uid> = unjudged.iter().map(|&(_, value)| value).collect();
        let names = self.shared.names.of(UidKind::TagValue).names(&values).await?;
        for ((filter, value), name) in unjudged.into_iter().zip(names) {
            if let ValueFilter::Named(test) = &self.selector.filters[filter].values {
                self.verdicts.insert((filter, value), test.accepts(name.as_deref())?);
            }
        }
        Ok(())
    }
}
