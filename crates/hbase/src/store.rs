use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use tidemark_hbase_rpc::Client;
use tidemark_model::{
    Annotation, AnnotationScope, Error, Kind, Name, Point, Result, Scan, ScanRequest, Selector, SeriesKey, SeriesKeys,
    SeriesToken, Statistic, Store, Table, TableId, Timestamp, Uid, UidKind, UidWidths, Window, Writer,
};
use tidemark_schema::Layout;
use tokio::task::AbortHandle;

use crate::compaction::{self, CompactionQueue};
use crate::counters::{self, Counters};
use crate::metadata::MetadataTable;
use crate::names::Names;
use crate::read::{self, BatchScan, KnownCuts, PrefixHints};
use crate::rows::storage;
use crate::space::Spaces;
use crate::write::{self, Unsettled};
use crate::{FsckReport, FsckScope, Options, RawRows, Repairs, annotations, delete, fsck, layout_check};

/// A [`Store`] on OpenTSDB's tables.
pub struct HBaseStore {
    shared: Arc<Shared>,
    compactor: Option<AbortHandle>,
}

/// What the store shares with its writers, scans and background tasks.
pub(crate) struct Shared {
    pub(crate) client: Client,
    pub(crate) options: Options,
    pub(crate) names: Names,
    pub(crate) spaces: Spaces,
    pub(crate) unsettled: Unsettled,
    pub(crate) compaction_queue: CompactionQueue,
    pub(crate) prefix_hints: PrefixHints,
    pub(crate) cuts: KnownCuts,
    pub(crate) counters: Counters,
    closed: AtomicBool,
}

impl Shared {
    pub(crate) fn layout(&self) -> &Layout {
        &self.options.layout
    }

    /// Every change begins with this.
    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.options.read_only {
            Err(Error::Invalid("Nothing can be changed while tsd.mode is ro".into()))
        } else if self.closed.load(Ordering::Relaxed) {
            Err(Error::Unavailable("The store is closed".into()))
        } else {
            Ok(())
        }
    }
}

impl HBaseStore {
    /// Connects, and makes sure that the tables exist and that their rows have the configured layout.
    pub async fn open(options: Options) -> Result<Self> {
        let client = Client::new(options.client.clone());
        layout_check::check(&client, &options).await?;
        let shared = Arc::new(Shared {
            names: Names::new(&client, &options),
            spaces: Spaces::new(&client, &options),
            unsettled: Unsettled::default(),
            compaction_queue: CompactionQueue::new(&options),
            prefix_hints: PrefixHints::default(),
            cuts: KnownCuts::default(),
            counters: Counters::default(),
            closed: AtomicBool::new(false),
            client,
            options,
        });
        let compactor = shared
            .compaction_queue
            .pace()
            .map(|pace| tokio::spawn(compaction::run(shared.clone(), pace)).abort_handle());
        Ok(Self { shared, compactor })
    }

    /// The shape of its row keys.
    pub fn layout(&self) -> Layout {
        self.shared.options.layout
    }

    /// The whole rows of the selected series that overlap a window, in the order of their keys.
    pub async fn rows(&self, selector: &Selector, window: Window) -> Result<RawRows> {
        RawRows::open(&self.shared, selector, window).await
    }

    /// Compacts at once every row that waits for it and is ready, and says how many there were.
    pub async fn compact(&self) -> Result<u64> {
        self.shared.check_writable()?;
        compaction::compact_waiting(&self.shared, usize::MAX).await
    }

    /// Checks rows of the data table, makes the chosen repairs, and adds to `report`. Each fault goes to `tell`.
    pub async fn fsck(
        &self,
        scope: FsckScope,
        repairs: &Repairs,
        report: &mut FsckReport,
        tell: &mut (dyn FnMut(String) + Send),
    ) -> Result<()> {
        fsck::check_data(&self.shared, scope, repairs, report, tell).await
    }

    /// Checks that names and UIDs map to each other, and returns the number of errors, fixed or not. Each finding
    /// goes to `tell`.
    pub async fn fsck_uids(
        &self,
        fix: bool,
        delete_unknown: bool,
        tell: &mut (dyn FnMut(String) + Send),
    ) -> Result<u64> {
        fsck::check_uids(&self.shared, fix, delete_unknown, tell).await
    }

    fn stop_compacting(&self) {
        self.compactor.iter().for_each(AbortHandle::abort);
    }
}

impl Drop for HBaseStore {
    fn drop(&mut self) {
        self.stop_compacting();
    }
}

#[async_trait]
impl Store for HBaseStore {
    fn uid_widths(&self) -> UidWidths {
        self.layout().widths
    }

    async fn uids(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Option<Uid>>> {
        self.shared.names.of(kind).uids(names).await
    }

    async fn names(&self, kind: UidKind, uids: &[Uid]) -> Result<Vec<Option<Name>>> {
        self.shared.names.of(kind).names(uids).await
    }

    async fn assign(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Result<Uid>>> {
        self.shared.check_writable()?;
        self.shared.names.of(kind).assign(names).await
    }

    async fn adopt(&self, kind: UidKind, names: &[(Name, Uid)], highest: Uid) -> Result<()> {
        self.shared.check_writable()?;
        self.shared.names.of(kind).adopt(names, highest).await
    }

    async fn list_names(
        &self,
        kind: UidKind,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(Name, Uid)>> {
        self.shared.names.of(kind).list(prefix, after, limit).await
    }

    async fn highest_uid(&self, kind: UidKind) -> Result<Uid> {
        self.shared.names.of(kind).highest().await
    }

    async fn rename(&self, kind: UidKind, old: &str, new: &str) -> Result<()> {
        self.shared.check_writable()?;
        self.shared.names.of(kind).rename(old, new).await
    }

    async fn delete_name(&self, kind: UidKind, name: &str) -> Result<()> {
        self.shared.check_writable()?;
        self.shared.names.of(kind).delete(name).await
    }

    async fn tokens(&self, kind: Kind, series: &SeriesKeys) -> Result<Vec<SeriesToken>> {
        let space = self.shared.spaces.of(kind)?;
        series.iter().map(|series| space.token(self.shared.layout(), series)).collect()
    }

    fn writer(&self) -> Box<dyn Writer> {
        write::writer(self.shared.clone())
    }

    async fn sync(&self) -> Result<()> {
        write::sync(&self.shared).await
    }

    async fn scan(&self, request: ScanRequest) -> Result<Box<dyn Scan>> {
        Ok(Box::new(BatchScan::open(&self.shared, request).await?))
    }

    async fn series(&self, selector: &Selector, window: Option<Window>) -> Result<SeriesKeys> {
        read::series(&self.shared, selector, window).await
    }

    async fn last(&self, selector: &Selector, window: Option<Window>) -> Result<Vec<(SeriesKey, Point)>> {
        read::last(&self.shared, selector, window).await
    }

    async fn delete(&self, selector: &Selector, window: Window) -> Result<()> {
        self.shared.check_writable()?;
        write::sync(&self.shared).await?;
        delete::delete(&self.shared, selector, window).await
    }

    async fn annotations(&self, scope: AnnotationScope<'_>, window: Window) -> Result<Vec<Annotation>> {
        annotations::read(&self.shared, scope, window).await
    }

    async fn put_annotations(&self, annotations: &[Annotation]) -> Result<()> {
        let changes =
            annotations.iter().map(|annotation| (annotation.series.as_ref(), annotation.start, Some(annotation)));
        annotations::change(&self.shared, changes.collect()).await
    }

    async fn delete_annotations(&self, identities: &[(Option<SeriesKey>, Timestamp)]) -> Result<()> {
        let changes = identities.iter().map(|(series, start)| (series.as_ref(), *start, None));
        annotations::change(&self.shared, changes.collect()).await
    }

    fn table(&self, id: TableId) -> Arc<dyn Table> {
        Arc::new(MetadataTable::new(self.shared.clone(), id))
    }

    fn drop_caches(&self) {
        self.shared.names.drop_caches();
        self.shared.prefix_hints.clear();
    }

    fn statistics(&self) -> Vec<Statistic> {
        counters::statistics(&self.shared)
    }

    async fn close(&self) -> Result<()> {
        self.shared.closed.store(true, Ordering::Relaxed);
        self.stop_compacting();
        let synced = write::sync(&self.shared).await;
        synced.and(self.shared.client.close().await.map_err(storage))
    }
}
