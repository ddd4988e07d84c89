//! Replies that list series, of which there may be millions. They are named and written a piece at a time.

use bytes::Bytes;
use futures::stream;
use tidemark::Database;
use tidemark::catalog::Names;
use tidemark_model::{SeriesKeys, SeriesRef};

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
        let mut names = Names::default();
        if self.with_names {
            let series: SeriesKeys = positions.clone().map(|position| self.rows.series(position)).collect();
            names = self.db.catalog().names(&series).await?;
        }
        let widths = self.db.store().uid_widths();
        let mut tags = Vec::new();
        out.reserve(positions.len() * 256);
        for position in positions {
            let series = self.rows.series(position);
            let metric = names.of(series, &mut tags);
            if self.with_names && metric.is_none() {
                continue;
            }
            out.extend_from_slice(if self.rows_written == 0 { b"{" } else { b",{" });
            self.rows_written += 1;
            if let Some(metric) = metric {
                write_names(metric, &tags, &mut out);
            }
            self.rows.write_members(position, &mut out);
            out.extend_from_slice(b"\"tsuid\":\"");
            series.write_tsuid(widths, &mut out);
            out.extend_from_slice(b"\"}");
        }
        if self.is_done() {
            self.rows.write_end(self.rows_written, &mut out);
        }
        Ok(out.into())
    }
}

fn write_names(metric: &str, tags: &[(&str, &str)], out: &mut Vec<u8>) {
    out.extend_from_slice(b"\"metric\":");
    write_text(metric, out);
    out.extend_from_slice(b",\"tags\":{");
    for (position, (key, value)) in tags.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        write_text(key, out);
        out.push(b':');
        write_text(value, out);
    }
    out.extend_from_slice(b"},");
}

#[inline]
fn write_text(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any text");
}
