use async_trait::async_trait;

use crate::{Histogram, Point, Result, Timestamp};

/// A store's own short form of a series and kind, for writing to it. Only the store that issued it can read it, and
/// it stays good until the store's [token epoch](crate::Store::token_epoch) changes, so callers cache it beside the series' text.
pub type SeriesToken = Vec<u8>;

/// Points on their way to a store, in arrival order: of two for one series and millisecond, the later wins.
#[derive(Clone, Debug, Default)]
pub struct WriteBatch {
    tokens: Vec<u8>,
    /// Each point, after the offset at which its token ends.
    points: Vec<(usize, Point)>,
    histograms: Vec<(SeriesToken, Timestamp, Histogram)>,
    keeps_doubles: bool,
}

impl WriteBatch {
    /// Asks that floats take eight bytes in HBase even where four would be exact, as OpenTSDB's HTTP API stores them.
    /// A rewrite at another width would fail a Java daemon's queries. This outlasts [`Self::clear`].
    pub fn keep_doubles(&mut self, keep: bool) {
        self.keeps_doubles = keep;
    }

    /// What [`Self::keep_doubles`] has set.
    pub fn keeps_doubles(&self) -> bool {
        self.keeps_doubles
    }

    /// Adds a point to the series that the [`SeriesToken`] stands for.
    #[inline]
    pub fn push(&mut self, token: &[u8], point: Point) {
        self.tokens.extend_from_slice(token);
        self.points.push((self.tokens.len(), point));
    }

    /// Adds a histogram. The token must be of [`Kind::Histogram`](crate::Kind::Histogram).
    pub fn push_histogram(&mut self, token: &[u8], time: Timestamp, histogram: Histogram) {
        self.histograms.push((token.to_vec(), time, histogram));
    }

    /// Each point with its series' token.
    #[inline]
    pub fn points(&self) -> impl ExactSizeIterator<Item = (&[u8], Point)> {
        let mut start = 0;
        self.points.iter().map(move |&(end, point)| (&self.tokens[std::mem::replace(&mut start, end)..end], point))
    }

    /// Each histogram with its series' token.
    pub fn histograms(&self) -> &[(SeriesToken, Timestamp, Histogram)] {
        &self.histograms
    }

    /// How many points and histograms it holds.
    pub fn len(&self) -> usize {
        self.points.len() + self.histograms.len()
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Empties the batch and keeps its memory.
    pub fn clear(&mut self) {
        self.tokens.clear();
        self.points.clear();
        self.histograms.clear();
    }
}

/// One sender's ordered stream of writes: a connection, a request or an import. Cheap to make.
#[async_trait]
pub trait Writer: Send {
    /// Hands a batch to the store, and waits only while the store is behind. The points become durable within about
    /// a second, even if the writer is dropped. An error may also concern an earlier batch.
    async fn write(&mut self, batch: &WriteBatch) -> Result<()>;

    /// Waits until everything that this writer has written is durable and visible to queries.
    async fn commit(&mut self) -> Result<()>;
}
