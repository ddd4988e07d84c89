use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;

use crate::{
    Annotation, AnnotationScope, Error, Kind, Name, Point, Result, Scan, ScanRequest, Selector, SeriesKey, SeriesKeys,
    SeriesToken, Table, TableId, Timestamp, Uid, UidKind, UidWidths, Window, Writer,
};

/// Where names, points and annotations are kept. Every call takes a batch, never a point.
///
/// A change is durable when its call returns, with two exceptions: points, which have [`Writer::commit`], and new
/// names and series, which are durable no later than the first point or other change that follows them.
#[async_trait]
pub trait Store: Any + Send + Sync {
    /// How wide UIDs are in TSUIDs and row keys.
    fn uid_widths(&self) -> UidWidths;

    /// The UID of each name that has one.
    async fn uids(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Option<Uid>>>;

    /// The name of each UID that has one.
    async fn names(&self, kind: UidKind, uids: &[Uid]) -> Result<Vec<Option<Name>>>;

    /// The UID of each name. New names get theirs in the order given; a name may repeat. One that cannot be stored,
    /// or finds the UID space full, fails alone. Characters are the caller's to check.
    async fn assign(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Result<Uid>>>;

    /// Records names under UIDs that another store gave them, replacing whatever either half stood for, and makes
    /// sure that no UID up to `highest` is assigned afterwards.
    async fn adopt(&self, kind: UidKind, names: &[(Name, Uid)], highest: Uid) -> Result<()>;

    /// Up to `limit` names that begin with `prefix` and follow `after`, in the order of their bytes.
    async fn list_names(
        &self,
        kind: UidKind,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(Name, Uid)>>;

    /// The highest UID handed out so far, or 0.
    async fn highest_uid(&self, kind: UidKind) -> Result<Uid>;

    /// Gives the UID of `old` to `new`, which must have none.
    async fn rename(&self, kind: UidKind, old: &str, new: &str) -> Result<()>;

    /// Forgets a name. Its points stay, and its UID is never used again.
    async fn delete_name(&self, kind: UidKind, name: &str) -> Result<()>;

    /// A token for writing to each series.
    async fn tokens(&self, kind: Kind, series: &SeriesKeys) -> Result<Vec<SeriesToken>>;

    /// Changes when the store is about to forget series that have no data left. Tokens from before a change stay good
    /// for a few minutes only, so a cache of them checks this once a batch, and empties itself.
    fn token_epoch(&self) -> u64 {
        0
    }

    /// No point at or after this time has a [`Self::refusal`].
    fn closed_before_ms(&self) -> i64 {
        0
    }

    /// Why a point would be refused for its age, if it would. Asking first lets the rest of its batch succeed.
    fn refusal(&self, token: &[u8], time: Timestamp) -> Option<Error> {
        let _ = (token, time);
        None
    }

    /// Starts a stream of writes.
    fn writer(&self) -> Box<dyn Writer>;

    /// Waits until every earlier change is durable, new names included.
    async fn sync(&self) -> Result<()>;

    /// Reads points, or histograms.
    async fn scan(&self, request: ScanRequest) -> Result<Box<dyn Scan>>;

    /// The selected series, in no stated order. With a window, it includes all that have data in it and may include
    /// some that have data near it. Without one, it gives those that the store can find at a bounded cost: all of
    /// them on the embedded store, and the recently written ones on HBase.
    async fn series(&self, selector: &Selector, window: Option<Window>) -> Result<SeriesKeys>;

    /// The newest point of each selected series that has one in the window. No window is as for [`Self::series`].
    async fn last(&self, selector: &Selector, window: Option<Window>) -> Result<Vec<(SeriesKey, Point)>>;

    /// Removes exactly the selected series' data of the selector's kind in the window. Annotations stay.
    async fn delete(&self, selector: &Selector, window: Window) -> Result<()>;

    /// The annotations that start in the window, by series and then by start.
    async fn annotations(&self, scope: AnnotationScope<'_>, window: Window) -> Result<Vec<Annotation>>;

    /// Stores annotations, replacing any of the same series and start.
    async fn put_annotations(&self, annotations: &[Annotation]) -> Result<()>;

    /// Removes the annotations of these series (`None` for global) and starts, where they exist.
    async fn delete_annotations(&self, identities: &[(Option<SeriesKey>, Timestamp)]) -> Result<()>;

    /// One of the metadata tables.
    fn table(&self, id: TableId) -> Arc<dyn Table>;

    /// Forgets whatever is cached and could have been changed by another daemon.
    fn drop_caches(&self);

    /// Counters and gauges, for `/api/stats`.
    fn statistics(&self) -> Vec<Statistic>;

    /// Finishes outstanding writes and stops background work. Later writes fail.
    async fn close(&self) -> Result<()>;
}

/// One counter or gauge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statistic {
    /// Without the leading `tsd.`.
    pub name: &'static str,
    /// Keys and values that tell statistics of one name apart.
    pub tags: Vec<(&'static str, String)>,
    /// The reading.
    pub value: u64,
}

impl Statistic {
    /// A statistic with no tags.
    pub fn new(name: &'static str, value: u64) -> Self {
        Self { name, tags: Vec::new(), value }
    }

    /// Adds a tag.
    #[must_use]
    pub fn tag(mut self, key: &'static str, value: impl Into<String>) -> Self {
        self.tags.push((key, value.into()));
        self
    }
}
