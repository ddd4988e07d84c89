//! The points that are in the log but in no segment yet, buffered by series.

mod buffer;

use hashbrown::HashMap;
use roaring::RoaringBitmap;
use tidemark_model::{Point, Window};

pub use self::buffer::Buffer;
use crate::ids::{Family, SeriesId};
use crate::tombstone::Tombstone;

/// Neighbouring ordinals share a page. Collectors repeat their order, so this keeps the table small enough for the
/// processor's cache and walks the buffers in sequence, while a lone active series wastes little.
const PAGE_SERIES: u32 = 32;

/// The window that nothing is in, and that [`widen`] grows from.
pub const NO_TIME: Window = Window { start_ms: i64::MAX, end_ms: 0 };

#[inline]
pub fn widen(window: &mut Window, first_ms: i64, last_ms: i64) {
    *window = Window::new(window.start_ms.min(first_ms), window.end_ms.max(last_ms + 1));
}

pub struct Head {
    pages: HashMap<u64, Vec<Buffer>>,
    present: HashMap<Family, RoaringBitmap>,
    /// Covers every point.
    pub window: Window,
    pub series: usize,
    pub points: u64,
    /// The memory taken.
    pub bytes: usize,
    /// The capacity of the largest buffer.
    pub largest_bytes: usize,
}

impl Default for Head {
    fn default() -> Self {
        let (pages, present) = Default::default();
        Self { pages, present, window: NO_TIME, series: 0, points: 0, bytes: 0, largest_bytes: 0 }
    }
}

/// The key of a series' page, and its place there.
#[inline]
fn locate(series: SeriesId) -> (u64, usize) {
    (
        u64::from(series.family.0) << 32 | u64::from(series.ordinal / PAGE_SERIES),
        (series.ordinal % PAGE_SERIES) as usize,
    )
}

impl Head {
    #[inline]
    pub fn push(&mut self, series: SeriesId, point: Point) {
        widen(&mut self.window, point.time.ms(), point.time.ms());
        self.points += 1;
        let (page, place) = locate(series);
        match self.pages.get_mut(&page).and_then(|page| page.get_mut(place)) {
            Some(buffer) if buffer.has_room() => buffer.push(point),
            _ => self.make_room(series).push(point),
        }
    }

    #[cold]
    fn make_room(&mut self, series: SeriesId) -> &mut Buffer {
        let (page, place) = locate(series);
        let page = self.pages.entry(page).or_default();
        if page.len() <= place {
            let (before, after) = (page.capacity(), (place + 1).next_power_of_two());
            page.reserve_exact(after - page.len());
            page.resize_with(after, Buffer::default);
            self.bytes += (page.capacity() - before) * size_of::<Buffer>();
        }
        let buffer = &mut page[place];
        if buffer.records() == 0 {
            self.present.entry(series.family).or_default().insert(series.ordinal);
            self.series += 1;
        }
        if !buffer.has_room() {
            self.bytes += buffer.grow();
            self.largest_bytes = self.largest_bytes.max(buffer.capacity());
        }
        buffer
    }

    pub fn delete(&mut self, tombstone: &Tombstone) {
        for family in tombstone.family.parts() {
            let present = self.present(family, tombstone.window);
            for ordinal in present.map(|present| present & &tombstone.ordinals).unwrap_or_default() {
                self.make_room(SeriesId { family, ordinal }).delete(tombstone.window);
            }
        }
    }

    #[inline]
    pub fn buffer(&self, series: SeriesId) -> Option<&Buffer> {
        let (page, place) = locate(series);
        self.pages.get(&page)?.get(place)
    }

    /// The series of a family that may have points here in a window.
    pub fn present(&self, family: Family, window: Window) -> Option<&RoaringBitmap> {
        self.present.get(&family).filter(|_| self.window.overlaps(window))
    }

    pub fn families(&self) -> impl Iterator<Item = Family> {
        self.present.keys().copied()
    }
}
