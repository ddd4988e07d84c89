//! Replies that list series, of which there may be millions. They are named and written a piece at a time.

use std::ops::Range;

use bytes::Bytes;
use foldhash::{HashMap, HashMapExt};
use futures::stream;
use tidemark::Database;
use tidemark::catalog::Names;
use tidemark_model::{SeriesRef, Tag, Uid, UidKind, UidWidths};

use crate::http::{JSON, Reply, Result};

const SERIES_PER_PIECE: usize = 4096;

/// What a listing holds.
pub trait Rows: Send + Sync + 'static {
    fn count(&self) -> usize;

    fn series(&self, position: usize) -> SeriesRef<'_>;

    /// Writes the row's members, each with a comma after it, apart from its series' names and TSUID.
    fn write_members(&self, position: usize, out: &mut Vec<u8>);

    /// Writes whatever follows the last row's object.
    fn write_end(&self, rows_written: usize, out: &mut Vec<u8>);
}

struct Listing<R> {
    db: Database,
    rows: R,
    with_names: bool,
    /// The first row of the next piece.
    position: usize,
    rows_written: usize,
}

/// Sends `opening` and then the rows. With names, a series is left out if one of its names has been deleted.
pub async fn reply(db: &Database, opening: Vec<u8>, rows: impl Rows, with_names: bool) -> Result<Reply> {
    let mut listing = Listing { db: db.clone(), rows, with_names, position: 0, rows_written: 0 };
    let first = listing.piece(opening).await?;
    if listing.is_done() {
        return Ok(Reply::json_bytes(first));
    }
    let pieces = stream::try_unfold((listing, Some(first)), async |(mut listing, ready)| {
        let piece = match ready {
            Some(piece) => piece,
            None if listing.is_done() => return Ok(None),
            None => listing.piece(Vec::new()).await?,
        };
        Ok(Some((piece, (listing, None))))
    });
    Ok(Reply::stream(JSON, pieces))
}

impl<R: Rows> Listing<R> {
    fn is_done(&self) -> bool {
        self.position == self.rows.count()
    }

    async fn piece(&mut self, mut out: Vec<u8>) -> Result<Bytes> {
        let positions = self.position..self.rows.count().min(self.position + SERIES_PER_PIECE);
        self.position = positions.end;
        let parts = Parts::of(positions.clone().map(|position| self.rows.series(position)));
        let names = match self.with_names {
            true => Some(self.db.catalog().names_of(parts.metrics.clone(), &parts.tags).await?),
            false => None,
        };
        let texts = Texts::render(&parts, names.as_ref(), self.db.store().uid_widths());
        out.reserve(positions.len() * 256);
        for (position, (metric, tags)) in positions.zip(parts.series()) {
            let (metric, tags) = (&texts.metrics[metric], tags.iter().map(|&tag| &texts.tags[tag]));
            if self.with_names && (metric.json.is_empty() || tags.clone().any(|tag| tag.json.is_empty())) {
                continue;
            }
            if self.rows_written > 0 {
                out.push(b',');
            }
            self.rows_written += 1;
            out.push(b'{');
            if self.with_names {
                out.extend_from_slice(&texts.bytes[metric.json.clone()]);
                tags.clone().for_each(|tag| out.extend_from_slice(&texts.bytes[tag.json.clone()]));
                out.pop_if(|last| *last == b',');
                out.extend_from_slice(b"},");
            }
            self.rows.write_members(position, &mut out);
            out.extend_from_slice(b"\"tsuid\":\"");
            out.extend_from_slice(&texts.bytes[metric.hex.clone()]);
            tags.for_each(|tag| out.extend_from_slice(&texts.bytes[tag.hex.clone()]));
            out.extend_from_slice(b"\"}");
        }
        if self.is_done() {
            self.rows.write_end(self.rows_written, &mut out);
        }
        Ok(out.into())
    }
}

/// Series taken apart. They share most of their tags, and each distinct one is named and escaped only once.
#[derive(Default)]
struct Parts {
    /// The metric of each run of series.
    metrics: Vec<Uid>,
    tags: Vec<Tag>,
    /// For each series, its place in `metrics` and its stretch of `tag_places`.
    series: Vec<(usize, Range<usize>)>,
    tag_places: Vec<usize>,
}

impl Parts {
    fn of<'a>(all: impl ExactSizeIterator<Item = SeriesRef<'a>>) -> Self {
        let mut parts = Self::default();
        let mut places = HashMap::with_capacity(all.len());
        for series in all {
            if parts.metrics.last() != Some(&series.metric) {
                parts.metrics.push(series.metric);
            }
            let start = parts.tag_places.len();
            for &tag in series.tags {
                parts.tag_places.push(*places.entry(tag).or_insert_with(|| {
                    parts.tags.push(tag);
                    parts.tags.len() - 1
                }));
            }
            parts.series.push((parts.metrics.len() - 1, start..parts.tag_places.len()));
        }
        parts
    }

    fn series(&self) -> impl Iterator<Item = (usize, &[usize])> {
        self.series.iter().map(|(metric, tags)| (*metric, &self.tag_places[tags.clone()]))
    }
}

/// The text of each of some [`Parts`].
struct Texts {
    bytes: Vec<u8>,
    metrics: Vec<Text>,
    tags: Vec<Text>,
}

struct Text {
    /// Its share of the TSUID.
    hex: Range<usize>,
    /// Its share of the members `metric` and `tags`. Empty if it has no name.
    json: Range<usize>,
}

impl Texts {
    fn render(parts: &Parts, names: Option<&Names>, widths: UidWidths) -> Self {
        let name = |kind, uid| names?.get(kind, uid).map(|name| &**name);
        let mut bytes = Vec::new();
        let mut text = |part: SeriesRef<'_>, widths, words: Option<(&str, &str)>, ending: &[u8]| {
            let start = bytes.len();
            part.write_tsuid(widths, &mut bytes);
            let middle = bytes.len();
            if let Some((key, value)) = words {
                write_text(key, &mut bytes);
                bytes.push(b':');
                write_text(value, &mut bytes);
                bytes.extend_from_slice(ending);
            }
            Text { hex: start..middle, json: middle..bytes.len() }
        };
        let metric = |&metric: &Uid| {
            let words = Some("metric").zip(name(UidKind::Metric, metric));
            text(SeriesRef { metric, tags: &[] }, widths, words, br#","tags":{"#)
        };
        let metrics = parts.metrics.iter().map(metric).collect();
        let tag = |&tag: &Tag| {
            let words = name(UidKind::TagKey, tag.key).zip(name(UidKind::TagValue, tag.value));
            text(SeriesRef { metric: Uid(0), tags: &[tag] }, UidWidths { metric: 0, ..widths }, words, b",")
        };
        let tags = parts.tags.iter().map(tag).collect();
        Self { bytes, metrics, tags }
    }
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any text");
}
