use std::sync::Arc;

use prost::Message;

use crate::Row;
use crate::proto::{RegionInfo, RegionSpecifier};

/// A range of a table's rows, and the server that was last known to have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// Its full name, which is its key in the meta table.
    pub name: Vec<u8>,
    /// Its first row.
    pub start: Vec<u8>,
    /// The first row of the next region, or nothing if it is the last.
    pub end: Vec<u8>,
    /// The server's host and port.
    pub server: Arc<str>,
    /// When it was made, in milliseconds since 1970.
    pub(crate) id: u64,
}

impl Region {
    /// The region that a row of the meta table describes, unless it has been split or has never had a server.
    pub(crate) fn from_meta(row: &Row) -> Option<Self> {
        let info = RegionInfo::decode(row.value(b"info", b"regioninfo")?.strip_prefix(b"PBUF")?).ok()?;
        let server = str::from_utf8(row.value(b"info", b"server")?).ok()?;
        (!info.offline && !info.split && !server.is_empty()).then(|| Self {
            name: row.key().to_vec(),
            start: info.start_key,
            end: info.end_key,
            server: server.into(),
            id: info.id,
        })
    }

    /// Whether the row belongs here.
    pub fn contains(&self, row: &[u8]) -> bool {
        *self.start <= *row && is_before(row, &self.end)
    }

    /// Where a range that ends at `end` goes on after this region, if it does.
    pub(crate) fn next_start(&self, end: &[u8]) -> Option<&[u8]> {
        (!self.end.is_empty() && is_before(&self.end, end)).then_some(&self.end)
    }

    pub(crate) fn overlaps(&self, start: &[u8], end: &[u8]) -> bool {
        is_before(&self.start, end) && is_before(start, &self.end)
    }

    pub(crate) fn specifier(&self) -> RegionSpecifier {
        RegionSpecifier::by_name(&self.name)
    }
}

/// Whether a row comes before the end of a range. An empty end is beyond every row.
pub(crate) fn is_before(row: &[u8], end: &[u8]) -> bool {
    end.is_empty() || row < end
}
