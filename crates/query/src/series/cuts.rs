//! Where a column of times crosses from one bucket into the next.

use std::ops::Range;

use crate::merge::positions_within;
use crate::plan::Buckets;

/// A column of times, cut into runs that each lie in one bucket.
#[derive(Default)]
pub(super) struct Cuts {
    times: Vec<i64>,
    /// When each run's bucket starts.
    pub starts: Vec<i64>,
    /// Where each run begins, and then where the last one ends.
    bounds: Vec<usize>,
    /// How long each run is.
    pub lengths: Vec<f64>,
    /// When the last run's bucket ends.
    pub end_ms: i64,
}

/// The cuts of the previous series. Series from one collector share their times, so they rarely need cutting again.
#[derive(Default)]
pub(crate) struct CutCache {
    /// One entry for each piece that a series comes in.
    pieces: Vec<Cuts>,
    next: usize,
}

impl CutCache {
    const MAX_PIECES: usize = 64;

    pub(crate) fn begin_series(&mut self) {
        self.next = 0;
    }

    pub(super) fn of(&mut self, times: &[i64], buckets: &Buckets) -> &Cuts {
        let piece = self.next;
        self.next = (piece + 1).min(Self::MAX_PIECES - 1);
        if piece == self.pieces.len() {
            self.pieces.push(Cuts::default());
        }
        let cuts = &mut self.pieces[piece];
        if cuts.times != times {
            cuts.cut(times, buckets);
        }
        cuts
    }
}

impl Cuts {
    /// The positions of each run.
    #[inline]
    pub(super) fn runs(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.bounds.windows(2).map(|pair| pair[0]..pair[1])
    }

    fn cut(&mut self, times: &[i64], buckets: &Buckets) {
        times.clone_into(&mut self.times);
        self.starts.clear();
        self.bounds.clear();
        self.lengths.clear();

        let Range { start: mut position, end } = worth_reading(times, buckets);
        self.bounds.push(position);
        let (mut length, mut next_start) = (1, None);
        while position < end {
            let bucket = buckets.grid.bucket(times[position], next_start);
            length = run_length(&times[position..end], bucket.end_ms, length);
            position += length;
            self.starts.push(bucket.start_ms);
            self.bounds.push(position);
            self.lengths.push(length as f64);
            (self.end_ms, next_start) = (bucket.end_ms, Some(bucket.end_ms));
        }
    }
}

/// The positions in the buckets that are needed, in the two with points before them, and in the one after.
fn worth_reading(times: &[i64], buckets: &Buckets) -> Range<usize> {
    let formed = positions_within(times, buckets.formed);
    let (times, grid) = (&times[formed.clone()], &buckets.grid);
    let from = |ms| times.partition_point(|&time| time < ms);
    let first_bucket_from = |ms| from(grid.start(grid.number_from(ms)));
    let mut start = first_bucket_from(buckets.needed.start_ms);
    for _ in 0..2 {
        start = start.checked_sub(1).map_or(0, |earlier| from(grid.bucket(times[earlier], None).start_ms));
    }
    let after = times.get(first_bucket_from(buckets.needed.end_ms));
    let end = after.map_or(times.len(), |&later| from(grid.bucket(later, None).end_ms));
    formed.start + start..formed.start + end
}

/// How many times are before `end_ms`, the first among them. On a steady clock the guess is right or nearly so.
#[inline]
fn run_length(times: &[i64], end_ms: i64, guess: usize) -> usize {
    let mut length = guess.min(times.len());
    while times[length - 1] >= end_ms {
        length -= 1;
    }
    while times.get(length).is_some_and(|&time| time < end_ms) {
        length += 1;
    }
    length
}
