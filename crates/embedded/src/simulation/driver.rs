//! Changes made to an engine and to a plain map alike.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidemark_model::{
    Annotation, AnnotationScope, Columns, Kind, Point, Resolution, Result, ScanRequest, Selector, SeriesKey, Tag,
    TagFilter, Timestamp, Uid, UidKind, ValueFilter, Window, WriteBatch,
};

use super::disk::SimulatedDisk;
use crate::engine::Engine;
use crate::generation::Budget;
use crate::log::Ticket;
use crate::run::split_value;
use crate::{OpenError, Options};

/// A metric, and the value of its one tag.
pub type Series = (String, String);
/// Whether the time was in milliseconds, the value's bits, and whether it is a float.
pub type Stored = (bool, (i64, bool));

pub fn stored(point: Point) -> Stored {
    (point.time.in_millis(), split_value(point.value))
}

pub fn open(disk: &SimulatedDisk, budget: Budget) -> Result<Engine, OpenError> {
    Engine::open(Arc::new(disk.clone()), Options::default(), Budget { has_more_threads: false, ..budget }, None)
}

#[derive(Clone, Debug)]
pub enum Change {
    Put(Vec<(Series, Vec<Point>)>),
    /// Of one host or all.
    Delete(String, Option<String>, Window),
    RenameHost(String, String),
    Annotate(u32, String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// No series is empty.
    pub points: BTreeMap<Series, BTreeMap<i64, Stored>>,
    pub annotations: BTreeMap<i64, String>,
}

impl Model {
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::Put(writes) => {
                for (series, points) in writes {
                    let points = points.iter().map(|&point| (point.time.ms(), stored(point)));
                    self.points.entry(series.clone()).or_default().extend(points);
                }
            }
            Change::Delete(metric, host, window) => self.points.retain(|series, points| {
                if series.0 == *metric && host.as_ref().is_none_or(|host| series.1 == *host) {
                    points.retain(|&ms, _| !window.contains(ms));
                }
                !points.is_empty()
            }),
            Change::RenameHost(old, new) => {
                let renamed =
                    |((metric, host), points)| ((metric, if host == *old { new.clone() } else { host }), points);
                self.points = std::mem::take(&mut self.points).into_iter().map(renamed).collect();
            }
            Change::Annotate(seconds, text) => drop(self.annotations.insert(1000 * i64::from(*seconds), text.clone())),
        }
    }

    /// Everything that an engine holds under a name.
    pub fn of(engine: &Engine) -> Result<Self> {
        let mut model = Self::default();
        for (metric, uid) in engine.list_names(UidKind::Metric, "", None, usize::MAX)? {
            let selector = Selector::metric(uid, Kind::Number);
            let request =
                ScanRequest { selector, window: Window::ALL, resolution: Resolution::Exact, annotations: false };
            let Some(batch) = engine.scan(&request)? else { continue };
            batch.read(0..batch.series().len(), &mut |position, columns: Columns<'_>| {
                let host = batch.series().get(position).tags[0].value;
                let Some(host) = engine.namer(UidKind::TagValue).name(host)?.map(ToString::to_string) else {
                    return Ok(());
                };
                let points = model.points.entry((metric.to_string(), host)).or_default();
                for point in columns.points() {
                    assert!(points.last_key_value().is_none_or(|(&ms, _)| ms < point.time.ms()), "times ascend");
                    points.insert(point.time.ms(), stored(point));
                }
                Ok(())
            })?;
        }
        let annotations = engine.annotations(AnnotationScope::All, Window::ALL)?.into_iter();
        model.annotations = annotations.map(|annotation| (annotation.start.ms(), annotation.description)).collect();
        Ok(model)
    }
}

pub fn uid(engine: &Engine, kind: UidKind, name: &str) -> Result<Uid> {
    engine.assign(kind, &[name])?.remove(0)
}

pub fn key(engine: &Engine, (metric, host): &Series) -> Result<SeriesKey> {
    let tag = Tag { key: uid(engine, UidKind::TagKey, "host")?, value: uid(engine, UidKind::TagValue, host)? };
    Ok(SeriesKey::new(uid(engine, UidKind::Metric, metric)?, vec![tag]))
}

impl Change {
    /// If this fails, nothing that a [`Model`] shows has changed.
    pub fn make(&self, engine: &Engine) -> Result<Ticket> {
        match self {
            Self::Put(writes) => {
                let keys = writes.iter().map(|(series, _)| key(engine, series)).collect::<Result<Vec<_>>>()?;
                let tokens = engine.tokens(Kind::Number, &keys.iter().map(SeriesKey::as_ref).collect::<Vec<_>>())?;
                let (mut batch, mut ticket) = (WriteBatch::default(), Ticket::default());
                for (token, (_, points)) in tokens.iter().zip(writes) {
                    points.iter().for_each(|&point| batch.push(token, point));
                }
                engine.write(&batch, &mut ticket).map(|()| ticket)
            }
            Self::Delete(metric, host, window) => {
                let mut selector = Selector::metric(uid(engine, UidKind::Metric, metric)?, Kind::Number);
                if let Some(host) = host {
                    let tag = key(engine, &(metric.clone(), host.clone()))?.tags[0];
                    selector.filters.push(TagFilter { key: tag.key, values: ValueFilter::OneOf(vec![tag.value]) });
                }
                engine.delete(&selector, *window)
            }
            Self::RenameHost(old, new) => engine.rename(UidKind::TagValue, old, Some(new)),
            Self::Annotate(seconds, text) => engine.put_annotations(&[Annotation {
                series: None,
                start: Timestamp::from_seconds(*seconds),
                end_time: 0,
                description: text.clone(),
                notes: String::new(),
                custom: None,
            }]),
        }
    }
}
