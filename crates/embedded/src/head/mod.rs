//! The points that are in the log but in no segment yet, buffered by series.

mod buffer;

use hashbrown::HashMap;
use multiversion::multiversion;
use roaring::RoaringBitmap;
use tidemark_model::{Point, Window};

pub use self::buffer::Buffer;
use crate::ids::{Family, SeriesId};
use crate::tombstone::Tombstone;

/// Neighbouring ordinals share a page. Collectors repeat their order, so this keeps the table small enough for the
/// processor's cache and walks the buffers in sequence, while a lone active series wastes little.
const PAGE_SERIES: u32 = 32;
const GROUP_POINTS: usize = 64;

/// The window that nothing is in, and that [`widen`] grows from.
pub const NO_TIME: Window = Window { start_ms: i64::MAX, end_ms: 0 };

#[inline]
pub fn widen(window: &mut Window, first_ms: i64, last_ms: i64) {
    *window = Window::new(window.start_ms.min(first_ms), window.end_ms.max(last_ms + 1));
}

pub struct Head {
    pages: Vec<Vec<Buffer>>,
    page_numbers: HashMap<u64, u32>,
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
        let (pages, page_numbers, present) = Default::default();
        Self { pages, page_numbers, present, window: NO_TIME, series: 0, points: 0, bytes: 0, largest_bytes: 0 }
    }
}

#[inline]
fn page_key(series: SeriesId) -> u64 {
    u64::from(series.family.0) << 32 | u64::from(series.ordinal / PAGE_SERIES)
}

#[inline]
fn place(series: SeriesId) -> usize {
    (series.ordinal % PAGE_SERIES) as usize
}

/// Each point is for another series, so each misses the processor's cache twice. The first two loops do little else,
/// which lets many misses be under way at once.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn push_group(head: &mut Head, points: &[(SeriesId, Point)]) {
    let mut pages = [0; GROUP_POINTS];
    for (page, &(series, _)) in pages.iter_mut().zip(points) {
        *page = head.page_numbers.get(&page_key(series)).copied().unwrap_or_else(|| head.add_page(series));
    }
    let buffers =
        pages.iter().zip(points).filter_map(|(&page, &(series, _))| head.pages[page as usize].get(place(series)));
    std::hint::black_box(buffers.fold(0, |any, buffer| any | buffer.touch()));
    let mut window = head.window;
    for (&page, &(series, point)) in pages.iter().zip(points) {
        widen(&mut window, point.time.ms(), point.time.ms());
        let buffer = match head.pages[page as usize].get_mut(place(series)) {
            Some(buffer) if buffer.has_room() => buffer,
            _ => head.make_room(page, series),
        };
        buffer.push(point);
    }
    (head.window, head.points) = (window, head.points + points.len() as u64);
}

impl Head {
    pub fn push(&mut self, points: &[(SeriesId, Point)]) {
        points.chunks(GROUP_POINTS).for_each(|group| push_group(self, group));
    }

    #[cold]
    fn add_page(&mut self, series: SeriesId) -> u32 {
        let number = self.pages.len() as u32;
        self.pages.push(Vec::new());
        self.page_numbers.insert(page_key(series), number);
        number
    }

    #[cold]
    fn make_room(&mut self, page: u32, series: SeriesId) -> &mut Buffer {
        let (page, place) = (&mut self.pages[page as usize], place(series));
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
                let series = SeriesId { family, ordinal };
                self.make_room(self.page_numbers[&page_key(series)], series).delete(tombstone.window);
            }
        }
    }

    #[inline]
    pub fn buffer(&self, series: SeriesId) -> Option<&Buffer> {
        self.pages[*self.page_numbers.get(&page_key(series))? as usize].get(place(series))
    }

    /// The series of a family that may have points here in a window.
    pub fn present(&self, family: Family, window: Window) -> Option<&RoaringBitmap> {
        self.present.get(&family).filter(|_| self.window.overlaps(window))
    }

    pub fn families(&self) -> impl Iterator<Item = Family> {
        self.present.keys().copied()
    }
}
