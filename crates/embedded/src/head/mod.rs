//! The points that are in the log but in no segment yet, buffered by series.

mod buffer;

use hashbrown::HashMap;
use multiversion::multiversion;
use roaring::RoaringBitmap;
use tidemark_model::{Point, Window};

pub use self::buffer::Buffer;
use crate::ids::{Family, SeriesId};
use crate::tombstone::Tombstone;

/// Neighbouring ordinals share an entry of the table of buffers, which keeps it small enough for the processor's cache.
const PAGE_SERIES: usize = 16;
const GROUP_POINTS: usize = 64;
const NO_BUFFER: u32 = u32::MAX;

/// The window that nothing is in, and that [`widen`] grows from.
pub const NO_TIME: Window = Window { start_ms: i64::MAX, end_ms: 0 };

#[inline]
pub fn widen(window: &mut Window, first_ms: i64, last_ms: i64) {
    *window = Window::new(window.start_ms.min(first_ms), window.end_ms.max(last_ms + 1));
}

pub struct Head {
    /// In order of first arrival. Collectors repeat their order, so these are then walked in sequence.
    buffers: Vec<Buffer>,
    pages: HashMap<u64, [u32; PAGE_SERIES]>,
    present: HashMap<Family, RoaringBitmap>,
    /// Covers every point.
    pub window: Window,
    pub points: u64,
    /// The capacity of all buffers.
    pub bytes: usize,
    /// The capacity of the largest buffer.
    pub largest_bytes: usize,
}

impl Default for Head {
    fn default() -> Self {
        let (buffers, pages, present) = Default::default();
        Self { buffers, pages, present, window: NO_TIME, points: 0, bytes: 0, largest_bytes: 0 }
    }
}

/// The key of a series' page, and its place there.
#[inline]
fn locate(series: SeriesId) -> (u64, usize) {
    let page = u64::from(series.family.0) << 32 | u64::from(series.ordinal / PAGE_SERIES as u32);
    (page, series.ordinal as usize % PAGE_SERIES)
}

/// Each point is for another series, so each misses the processor's cache twice. The first two loops do little else,
/// which lets many misses be under way at once.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn push_group(head: &mut Head, points: &[(SeriesId, Point)]) {
    let mut numbers = [0; GROUP_POINTS];
    let numbers = &mut numbers[..points.len()];
    for (number, &(series, _)) in numbers.iter_mut().zip(points) {
        *number = head.number(series).unwrap_or_else(|| head.add_buffer(series));
    }
    std::hint::black_box(numbers.iter().fold(0, |any, &number| any | head.buffers[number].touch()));
    let mut window = head.window;
    for (&number, &(_, point)) in numbers.iter().zip(points) {
        widen(&mut window, point.time.ms(), point.time.ms());
        head.with_room(number).push(point);
    }
    (head.window, head.points) = (window, head.points + points.len() as u64);
}

impl Head {
    pub fn push(&mut self, points: &[(SeriesId, Point)]) {
        points.chunks(GROUP_POINTS).for_each(|group| push_group(self, group));
    }

    pub fn series(&self) -> usize {
        self.buffers.len()
    }

    #[inline(always)]
    fn number(&self, series: SeriesId) -> Option<usize> {
        let (page, place) = locate(series);
        self.pages
            .get(&page)
            .map(|page| page[place])
            .filter(|&number| number != NO_BUFFER)
            .map(|number| number as usize)
    }

    #[cold]
    fn add_buffer(&mut self, series: SeriesId) -> usize {
        let ((page, place), number) = (locate(series), self.buffers.len());
        self.pages.entry(page).or_insert([NO_BUFFER; PAGE_SERIES])[place] = number as u32;
        self.present.entry(series.family).or_default().insert(series.ordinal);
        self.buffers.push(Buffer::default());
        number
    }

    #[inline(always)]
    fn with_room(&mut self, number: usize) -> &mut Buffer {
        let buffer = &mut self.buffers[number];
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
                if let Some(number) = self.number(SeriesId { family, ordinal }) {
                    self.with_room(number).delete(tombstone.window);
                }
            }
        }
    }

    #[inline]
    pub fn buffer(&self, series: SeriesId) -> Option<&Buffer> {
        self.number(series).map(|number| &self.buffers[number])
    }

    /// The series of a family that may have points here in a window.
    pub fn present(&self, family: Family, window: Window) -> Option<&RoaringBitmap> {
        self.present.get(&family).filter(|_| self.window.overlaps(window))
    }

    pub fn families(&self) -> impl Iterator<Item = Family> {
        self.present.keys().copied()
    }
}
