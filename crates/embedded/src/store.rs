//! The engine behind the [`Store`] and [`Table`] traits: waiting for room before a change, and for the disk after it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use tidemark_model::{
    Annotation, AnnotationScope, Batch, Cell, Error, Kind, Mutation, Name, Point, Result, Scan, ScanRequest, Selector,
    SeriesKey, SeriesKeys, SeriesToken, Statistic, Store, Table, TableId, Timestamp, Uid, UidKind, UidWidths, Window,
    WriteBatch, Writer,
};

use crate::EmbeddedStore;
use crate::blocking::in_place;
use crate::engine::Engine;
use crate::generation::Generation;
use crate::ids::SeriesId;
use crate::log::Ticket;

const ITEMS_PER_TURN: usize = 1024;

impl Engine {
    async fn wait_until(&self, is_met: impl Fn() -> Result<bool>) -> Result<()> {
        loop {
            let progress = self.progress.notified();
            if is_met()? {
                return Ok(());
            }
            progress.await;
        }
    }

    async fn room(&self) -> Result<()> {
        self.wait_until(|| self.has_room()).await
    }

    async fn durable(&self, ticket: Ticket) -> Result<()> {
        self.wait_until(|| self.log.is_durable(ticket)).await
    }

    /// Makes a change to so many items, and waits until it is durable.
    async fn change<T>(&self, items: usize, make: impl FnOnce() -> Result<(T, Ticket)>) -> Result<T> {
        self.room().await?;
        let (outcome, ticket) = in_place(items, make)?;
        self.durable(ticket).await.map(|()| outcome)
    }

    async fn plain_change(&self, items: usize, make: impl FnOnce() -> Result<Ticket>) -> Result<()> {
        self.change(items, || Ok(((), make()?))).await
    }

    /// Numbers names or series a few at a time, since all others who need a number wait meanwhile.
    async fn in_turns<T, U>(&self, items: &[T], number: impl Fn(&[T]) -> Result<Vec<U>>) -> Result<Vec<U>> {
        let mut numbered = Vec::with_capacity(items.len());
        for (turn, items) in items.chunks(ITEMS_PER_TURN).enumerate() {
            if turn > 0 {
                tokio::task::yield_now().await;
            }
            self.room().await?;
            numbered.extend(number(items)?);
        }
        Ok(numbered)
    }
}

#[async_trait]
impl Store for EmbeddedStore {
    fn uid_widths(&self) -> UidWidths {
        self.engine.uid_widths()
    }

    async fn uids(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Option<Uid>>> {
        in_place(names.len(), || names.iter().map(|name| self.engine.uid(kind, name)).collect())
    }

    async fn names(&self, kind: UidKind, uids: &[Uid]) -> Result<Vec<Option<Name>>> {
        let mut namer = self.engine.namer(kind);
        in_place(uids.len(), || uids.iter().map(|&uid| Ok(namer.name(uid)?.cloned())).collect())
    }

    async fn assign(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Result<Uid>>> {
        self.engine.in_turns(names, |names| self.engine.assign(kind, names)).await
    }

    async fn adopt(&self, kind: UidKind, names: &[(Name, Uid)], highest: Uid) -> Result<()> {
        self.engine.plain_change(names.len(), || self.engine.adopt(kind, names, highest)).await
    }

    async fn list_names(
        &self,
        kind: UidKind,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(Name, Uid)>> {
        in_place(limit, || self.engine.list_names(kind, prefix, after, limit))
    }

    async fn highest_uid(&self, kind: UidKind) -> Result<Uid> {
        self.engine.highest_uid(kind)
    }

    async fn rename(&self, kind: UidKind, old: &str, new: &str) -> Result<()> {
        self.engine.plain_change(1, || self.engine.rename(kind, old, Some(new))).await
    }

    async fn delete_name(&self, kind: UidKind, name: &str) -> Result<()> {
        self.engine.plain_change(1, || self.engine.rename(kind, name, None)).await
    }

    async fn tokens(&self, kind: Kind, series: &SeriesKeys) -> Result<Vec<SeriesToken>> {
        self.engine.in_turns(&series.iter().collect::<Vec<_>>(), |series| self.engine.tokens(kind, series)).await
    }

    fn token_epoch(&self) -> u64 {
        self.engine.token_epoch.load(Relaxed)
    }

    fn closed_before_ms(&self) -> i64 {
        self.engine.closed.read().latest_ms
    }

    fn refusal(&self, token: &[u8], time: Timestamp) -> Option<Error> {
        self.engine.closed.read().refusal(SeriesId::from_token(token).ok()?.family, time)
    }

    fn writer(&self) -> Box<dyn Writer> {
        Box::new(EmbeddedWriter { engine: self.engine.clone(), written: Ticket::default() })
    }

    async fn sync(&self) -> Result<()> {
        self.engine.durable(self.engine.log.latest()).await
    }

    async fn scan(&self, request: ScanRequest) -> Result<Box<dyn Scan>> {
        Ok(Box::new(OneBatch(self.engine.scan(&request)?)))
    }

    async fn series(&self, selector: &Selector, window: Option<Window>) -> Result<SeriesKeys> {
        let engine = &self.engine;
        let selection = match (window, engine.family(selector.metric, selector.kind)?) {
            (Some(window), _) => engine.snapshot(selector, window)?.map(|snapshot| snapshot.selection),
            (None, Some(family)) => Some(engine.select(&engine.version(), family, selector, None)?),
            (None, None) => None,
        };
        Ok(selection.unwrap_or_default().keys)
    }

    async fn last(&self, selector: &Selector, window: Option<Window>) -> Result<Vec<(SeriesKey, Point)>> {
        self.engine.last(selector, window.unwrap_or(Window::ALL))
    }

    async fn delete(&self, selector: &Selector, window: Window) -> Result<()> {
        self.engine.plain_change(usize::MAX, || self.engine.delete(selector, window)).await
    }

    async fn annotations(&self, scope: AnnotationScope<'_>, window: Window) -> Result<Vec<Annotation>> {
        let items = if matches!(scope, AnnotationScope::All) { usize::MAX } else { 1 };
        in_place(items, || self.engine.annotations(scope, window))
    }

    async fn put_annotations(&self, annotations: &[Annotation]) -> Result<()> {
        self.engine.plain_change(annotations.len(), || self.engine.put_annotations(annotations)).await
    }

    async fn delete_annotations(&self, identities: &[(Option<SeriesKey>, Timestamp)]) -> Result<()> {
        self.engine.plain_change(identities.len(), || self.engine.delete_annotations(identities)).await
    }

    fn table(&self, id: TableId) -> Arc<dyn Table> {
        Arc::new(EmbeddedTable { engine: self.engine.clone(), id })
    }

    /// Nobody else can change this store, so its caches are never stale.
    fn drop_caches(&self) {}

    fn statistics(&self) -> Vec<Statistic> {
        let (engine, version) = (&self.engine, self.engine.version());
        let over_generations =
            |measure: fn(&Generation) -> u64| version.generations.iter().map(|generation| measure(generation)).sum();
        let log_bytes = over_generations(|generation| generation.logged_bytes.load(Relaxed));
        let is_writable = engine.log.failure().is_none() && engine.has_room().is_ok();
        vec![
            Statistic::new("storage.bytes", version.stored.bytes() + log_bytes),
            Statistic::new("storage.writable", is_writable.into()),
            Statistic::new("storage.segments", version.stored.segments.len() as u64),
            Statistic::new("storage.index_files", version.stored.index.len() as u64),
            Statistic::new("storage.tombstones", version.tombstones.len() as u64),
            Statistic::new("storage.log.bytes", log_bytes),
            Statistic::new("storage.log.syncs", engine.log.syncs.load(Relaxed)),
            Statistic::new("storage.buffer.bytes", over_generations(|generation| generation.head.read().bytes as u64)),
            Statistic::new("storage.buffer.points", over_generations(|generation| generation.head.read().points)),
            Statistic::new("storage.buffer.series", version.active().head.read().series() as u64),
            Statistic::new("storage.flushes", engine.flushes.load(Relaxed)),
            Statistic::new("storage.merges", engine.merges.load(Relaxed)),
        ]
    }

    async fn close(&self) -> Result<()> {
        in_place(usize::MAX, || self.stop())
    }
}

struct EmbeddedWriter {
    engine: Arc<Engine>,
    written: Ticket,
}

#[async_trait]
impl Writer for EmbeddedWriter {
    async fn write(&mut self, batch: &WriteBatch) -> Result<()> {
        self.engine.room().await?;
        // A point is far less work than the other items.
        in_place(batch.len() / 16, || self.engine.write(batch, &mut self.written))
    }

    async fn commit(&mut self) -> Result<()> {
        self.engine.durable(self.written).await
    }
}

struct OneBatch(Option<Box<dyn Batch>>);

#[async_trait]
impl Scan for OneBatch {
    async fn next(&mut self) -> Result<Option<Box<dyn Batch>>> {
        Ok(self.0.take())
    }
}

struct EmbeddedTable {
    engine: Arc<Engine>,
    id: TableId,
}

#[async_trait]
impl Table for EmbeddedTable {
    async fn get(&self, rows: &[&[u8]]) -> Result<Vec<Vec<Cell>>> {
        in_place(rows.len(), || rows.iter().map(|row| self.engine.table_row(self.id, row)).collect())
    }

    async fn scan(&self, start: &[u8], end: Option<&[u8]>, max_rows: usize) -> Result<Vec<Cell>> {
        in_place(max_rows, || self.engine.scan_table(self.id, start, end, max_rows))
    }

    async fn apply(&self, mutations: &[Mutation]) -> Result<()> {
        self.engine.plain_change(mutations.len(), || self.engine.mutate_table(self.id, mutations)).await
    }

    async fn compare_and_set(&self, row: &[u8], column: &[u8], expected: Option<&[u8]>, value: &[u8]) -> Result<bool> {
        self.engine.change(1, || self.engine.compare_and_set(self.id, (row, column), expected, value)).await
    }

    async fn increment(&self, column: &[u8], amounts: &[(&[u8], i64)]) -> Result<Vec<i64>> {
        self.engine.change(amounts.len(), || self.engine.increment(self.id, column, amounts)).await
    }
}
