//! How wide UIDs are. That shapes only TSUIDs, and so the rows of metadata that are keyed by them, never the points.

use std::sync::atomic::Ordering::Relaxed;

use tidemark_model::{Result, SeriesKey, TableId, Uid, UidKind, UidWidths};

use super::{Key, Space};
use crate::engine::Engine;
use crate::log::record::Edits;
use crate::wire::{Reader, byte_length};

fn from_array([metric, tag_key, tag_value]: [usize; 3]) -> UidWidths {
    UidWidths { metric, tag_key, tag_value }
}

impl Engine {
    pub fn uid_widths(&self) -> UidWidths {
        *self.uid_widths.lock()
    }

    /// Takes the store's widths, or where they are greater the given ones.
    pub fn load_uid_widths(&self, least: Option<UidWidths>) -> Result<()> {
        let decode = |value: &[u8]| Ok(from_array(Reader(value).array()?.map(|width| usize::from(width).clamp(1, 8))));
        let stored = self.version().get(&Key::new(Space::Widths), decode)?;
        let widths = stored.or(least).unwrap_or_default();
        *self.uid_widths.lock() = widths;
        if stored.is_none() && widths != UidWidths::default() {
            self.set_uid_widths(widths)?;
        }
        UidKind::ALL.into_iter().try_for_each(|kind| {
            let by_setting = least.map(|least| least.max_uid(kind)).unwrap_or_default();
            self.widen_for(kind, self.highest_uid(kind)?.max(by_setting))
        })
    }

    /// Makes sure that a UID fits. The caller holds [`Self::naming`], unless nothing else is running.
    pub(super) fn widen_for(&self, kind: UidKind, uid: Uid) -> Result<()> {
        let mut widths = UidKind::ALL.map(|kind| self.uid_widths().of(kind));
        if byte_length(uid.0) <= widths[kind as usize] {
            return Ok(());
        }
        widths[kind as usize] = byte_length(uid.0);
        self.set_uid_widths(from_array(widths))?;
        if self.highest_uid(UidKind::Metric)? > Uid(0) {
            let width = widths[kind as usize];
            tracing::warn!(
                "UIDs of {kind} now take {width} bytes, so TSUIDs are longer. For trees, run `tsdb uid treesync`"
            );
        }
        Ok(())
    }

    fn set_uid_widths(&self, new: UidWidths) -> Result<()> {
        let (_tables, old, mut edits) = (self.tables.lock(), self.uid_widths(), Edits::default());
        self.move_cells(TableId::SeriesMeta, &mut edits, |cell| {
            Some(SeriesKey::from_tsuid_bytes(&cell.row, old)?.as_ref().tsuid_bytes(new))
        })?;
        self.move_cells(TableId::UidMeta, &mut edits, |cell| {
            let kind = UidKind::parse(str::from_utf8(cell.column.strip_suffix(b"_meta")?).ok()?)?;
            let mut row = Vec::new();
            Uid::from_bytes(&cell.row).write(new.of(kind), &mut row);
            Some(row)
        })?;
        edits.set(&Key::new(Space::Widths), Some(&UidKind::ALL.map(|kind| new.of(kind) as u8)));
        self.edit(&edits)?;
        *self.uid_widths.lock() = new;
        // Callers may keep a TSUID beside a token.
        self.token_epoch.fetch_add(1, Relaxed);
        Ok(())
    }
}
