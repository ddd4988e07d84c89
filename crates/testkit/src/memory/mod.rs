//! A store made of sorted maps.

mod scan;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tidemark_model::{
    Annotation, AnnotationScope, Error, Histogram, Kind, Name, Point, Result, Scan, ScanRequest, Selector, SeriesKey,
    SeriesKeys, SeriesToken, Statistic, Store, Table, TableId, Timestamp, Uid, UidKind, UidWidths, Value, ValueFilter,
    Window, WriteBatch, Writer,
};

pub use table::MemoryTable;

/// How a scan hands out its data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Everything in one batch.
    #[default]
    Whole,
    /// A batch for each hour, as HBase gives them.
    Hourly,
}

/// The freedoms that a store has, so that readers can be tested against each.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryOptions {
    /// How a scan hands out its data.
    pub layout: Layout,
    /// Whether to give summaries in place of points wherever the reader allows.
    pub summaries: bool,
    /// The widths of UIDs.
    pub uid_widths: UidWidths,
}

/// A [`Store`] that keeps everything in memory, in the plainest way. Clones share their contents.
#[derive(Clone, Default)]
pub struct MemoryStore {
    options: MemoryOptions,
    state: Arc<Mutex<State>>,
    tables: [Arc<MemoryTable>; 3],
}

#[derive(Default)]
struct State {
    names: [Names; 3],
    /// A token is a position in this list.
    tokens: Vec<(Kind, SeriesKey)>,
    data: BTreeMap<(Kind, SeriesKey), BTreeMap<i64, Entry>>,
    annotations: BTreeMap<(Option<SeriesKey>, i64), Annotation>,
    failure: Option<Error>,
    closed: bool,
}

#[derive(Default)]
struct Names {
    uids: BTreeMap<Name, Uid>,
    names: BTreeMap<Uid, Name>,
    highest: Uid,
}

/// What a series holds at one millisecond.
#[derive(Clone)]
struct Entry {
    time: Timestamp,
    datum: Datum,
}

#[derive(Clone)]
enum Datum {
    Number(Value),
    Histogram(Histogram),
}

impl Entry {
    fn point(&self) -> Option<Point> {
        match self.datum {
            Datum::Number(value) => Some(Point { time: self.time, value }),
            Datum::Histogram(_) => None,
        }
    }
}

impl Names {
    fn bind(&mut self, name: &str, uid: Uid) {
        if let Some(old_uid) = self.uids.remove(name) {
            self.names.remove(&old_uid);
        }
        if let Some(old_name) = self.names.insert(uid, name.into()) {
            self.uids.remove(&old_name);
        }
        self.uids.insert(name.into(), uid);
        self.highest = self.highest.max(uid);
    }

    fn existing(&self, kind: UidKind, name: &str) -> Result<Uid> {
        self.uids.get(name).copied().ok_or_else(|| Error::NoSuchName { kind, name: name.to_owned() })
    }
}

impl State {
    fn selects(&self, selector: &Selector, key: &SeriesKey) -> Result<bool> {
        let mut outcome = Ok(());
        let is_selected = selector.matches(key.as_ref(), |position, value| {
            let ValueFilter::Named(test) = &selector.filters[position].values else { return true };
            let name = self.names[UidKind::TagValue as usize].names.get(&value);
            test.accepts(name.map(|name| &**name)).map_err(|error| outcome = Err(error)) == Ok(true)
        });
        outcome.map(|()| is_selected)
    }

    /// Each selected series that has data in the window, with that data.
    fn select(&self, selector: &Selector, window: Window) -> Result<Vec<(SeriesKey, Vec<Entry>)>> {
        let mut series = Vec::new();
        for ((kind, key), entries) in &self.data {
            if *kind == selector.kind && self.selects(selector, key)? {
                let within = entries.values().filter(|entry| window.contains(entry.time.ms()));
                series.push((key.clone(), within.cloned().collect::<Vec<_>>()));
            }
        }
        series.retain(|(_, entries)| !entries.is_empty());
        Ok(series)
    }

    fn insert(&mut self, token: &[u8], entry: Entry) {
        let series = self.tokens[usize::from_be_bytes(token.try_into().unwrap())].clone();
        self.data.entry(series).or_default().insert(entry.time.ms(), entry);
    }
}

impl MemoryStore {
    /// An empty store that gives every point, in one batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty store.
    pub fn with_options(options: MemoryOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// The same contents, handed out in another way.
    pub fn view(&self, layout: Layout, summaries: bool) -> Self {
        Self { options: MemoryOptions { layout, summaries, ..self.options }, ..self.clone() }
    }

    /// Makes every call fail with this error, or, for `None`, work again.
    pub fn fail_with(&self, failure: Option<Error>) {
        self.state.lock().failure = failure;
    }

    fn state(&self) -> Result<MutexGuard<'_, State>> {
        let state = self.state.lock();
        state.failure.clone().map_or(Ok(state), Err)
    }

    fn writable(&self) -> Result<MutexGuard<'_, State>> {
        let state = self.state()?;
        if state.closed { Err(Error::Unavailable("The store is closed".to_owned())) } else { Ok(state) }
    }

    fn names_mut(&self, kind: UidKind) -> Result<MappedMutexGuard<'_, Names>> {
        Ok(MutexGuard::map(self.writable()?, |state| &mut state.names[kind as usize]))
    }
}

#[async_trait]
impl Store for MemoryStore {
    fn uid_widths(&self) -> UidWidths {
        self.options.uid_widths
    }

    async fn uids(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Option<Uid>>> {
        let state = self.state()?;
        Ok(names.iter().map(|&name| state.names[kind as usize].uids.get(name).copied()).collect())
    }

    async fn names(&self, kind: UidKind, uids: &[Uid]) -> Result<Vec<Option<Name>>> {
        let state = self.state()?;
        Ok(uids.iter().map(|uid| state.names[kind as usize].names.get(uid).cloned()).collect())
    }

    async fn assign(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Result<Uid>>> {
        let mut known = self.names_mut(kind)?;
        let assign = |&name: &&str| {
            if let Some(&uid) = known.uids.get(name) {
                return Ok(uid);
            }
            if known.highest >= self.uid_widths().max_uid(kind) {
                return Err(Error::Limit(format!("All UIDs for {kind} are assigned, so '{name}' can have none")));
            }
            let uid = Uid(known.highest.0 + 1);
            known.bind(name, uid);
            Ok(uid)
        };
        Ok(names.iter().map(assign).collect())
    }

    async fn adopt(&self, kind: UidKind, names: &[(Name, Uid)], highest: Uid) -> Result<()> {
        let mut known = self.names_mut(kind)?;
        names.iter().for_each(|(name, uid)| known.bind(name, *uid));
        known.highest = known.highest.max(highest);
        Ok(())
    }

    async fn list_names(
        &self,
        kind: UidKind,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(Name, Uid)>> {
        let state = self.state()?;
        let wanted = |name: &str| name.starts_with(prefix) && after.is_none_or(|after| name > after);
        let names = state.names[kind as usize].uids.iter().filter(|(name, _)| wanted(name));
        Ok(names.take(limit).map(|(name, uid)| (name.clone(), *uid)).collect())
    }

    async fn highest_uid(&self, kind: UidKind) -> Result<Uid> {
        Ok(self.state()?.names[kind as usize].highest)
    }

    async fn rename(&self, kind: UidKind, old: &str, new: &str) -> Result<()> {
        let mut known = self.names_mut(kind)?;
        let uid = known.existing(kind, old)?;
        if known.uids.contains_key(new) {
            return Err(Error::Invalid(format!("Cannot rename {kind} '{old}': '{new}' already has a UID")));
        }
        known.bind(new, uid);
        Ok(())
    }

    async fn delete_name(&self, kind: UidKind, name: &str) -> Result<()> {
        let mut known = self.names_mut(kind)?;
        let uid = known.existing(kind, name)?;
        known.uids.remove(name);
        known.names.remove(&uid);
        Ok(())
    }

    async fn tokens(&self, kind: Kind, series: &SeriesKeys) -> Result<Vec<SeriesToken>> {
        let mut state = self.writable()?;
        let first = state.tokens.len();
        state.tokens.extend(series.iter().map(|key| (kind, key.to_key())));
        Ok((first..state.tokens.len()).map(|position| position.to_be_bytes().to_vec()).collect())
    }

    fn writer(&self) -> Box<dyn Writer> {
        Box::new(self.clone())
    }

    async fn sync(&self) -> Result<()> {
        self.state().map(drop)
    }

    async fn scan(&self, request: ScanRequest) -> Result<Box<dyn Scan>> {
        let state = self.state()?;
        let mut annotations = Vec::new();
        for note in state.annotations.values().filter(|note| request.window.contains(note.start.ms())) {
            if request.annotations
                && note.series.as_ref().map_or(Ok(false), |key| state.selects(&request.selector, key))?
            {
                annotations.push(note.clone());
            }
        }
        let series = state.select(&request.selector, request.window)?;
        Ok(Box::new(scan::MemoryScan::new(series, annotations, request.resolution, self.options)))
    }

    async fn series(&self, selector: &Selector, window: Option<Window>) -> Result<SeriesKeys> {
        let series = self.state()?.select(selector, window.unwrap_or(Window::ALL))?;
        Ok(series.iter().map(|(key, _)| key.as_ref()).collect())
    }

    async fn last(&self, selector: &Selector, window: Option<Window>) -> Result<Vec<(SeriesKey, Point)>> {
        let series = self.state()?.select(selector, window.unwrap_or(Window::ALL))?;
        Ok(series.into_iter().filter_map(|(key, entries)| Some((key, entries.last()?.point()?))).collect())
    }

    async fn delete(&self, selector: &Selector, window: Window) -> Result<()> {
        let mut state = self.writable()?;
        for (key, _) in state.select(selector, window)? {
            state.data.get_mut(&(selector.kind, key)).unwrap().retain(|&ms, _| !window.contains(ms));
        }
        Ok(())
    }

    async fn annotations(&self, scope: AnnotationScope<'_>, window: Window) -> Result<Vec<Annotation>> {
        let in_scope = |note: &Annotation| match scope {
            AnnotationScope::Global => note.series.is_none(),
            AnnotationScope::Series(key) => note.series.as_ref() == Some(key),
            AnnotationScope::All => true,
        };
        let state = self.state()?;
        Ok(state
            .annotations
            .values()
            .filter(|note| in_scope(note) && window.contains(note.start.ms()))
            .cloned()
            .collect())
    }

    async fn put_annotations(&self, annotations: &[Annotation]) -> Result<()> {
        let keyed = annotations.iter().map(|note| ((note.series.clone(), note.start.ms()), note.clone()));
        self.writable()?.annotations.extend(keyed);
        Ok(())
    }

    async fn delete_annotations(&self, identities: &[(Option<SeriesKey>, Timestamp)]) -> Result<()> {
        let mut state = self.writable()?;
        for (series, start) in identities {
            state.annotations.remove(&(series.clone(), start.ms()));
        }
        Ok(())
    }

    fn table(&self, id: TableId) -> Arc<dyn Table> {
        self.tables[id as usize].clone()
    }

    fn drop_caches(&self) {}

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::new("storage.series", self.state.lock().data.len() as u64)]
    }

    async fn close(&self) -> Result<()> {
        self.state.lock().closed = true;
        Ok(())
    }
}

#[async_trait]
impl Writer for MemoryStore {
    async fn write(&mut self, batch: &WriteBatch) -> Result<()> {
        let mut state = self.writable()?;
        for (token, point) in batch.points() {
            state.insert(token, Entry { time: point.time, datum: Datum::Number(point.value) });
        }
        for (token, time, histogram) in batch.histograms() {
            state.insert(token, Entry { time: *time, datum: Datum::Histogram(histogram.clone()) });
        }
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        self.state().map(drop)
    }
}
