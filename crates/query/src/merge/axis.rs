use std::ops::Range;
use std::sync::Arc;

use tidemark_model::Window;

/// The times of a result, with an index that finds the position of each in a step or two.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub times: Arc<[i64]>,
    /// For each stretch of `1 << shift` milliseconds from the first time, the first position in or after it.
    index: Vec<u32>,
    shift: u32,
}

impl Axis {
    /// The times must be strictly ascending.
    pub(crate) fn new(times: Arc<[i64]>) -> Self {
        let (first, last) = (times.first().copied().unwrap_or(0), times.last().copied().unwrap_or(0));
        let shift = ((last - first) / times.len().max(1) as i64).max(1).ilog2();
        let mut index = Vec::with_capacity(((last - first) >> shift) as usize + 2);
        for (position, time) in times.iter().enumerate() {
            index.resize(((time - first) >> shift) as usize + 1, position as u32);
        }
        index.push(times.len() as u32);
        Self { times, index, shift }
    }

    /// The position of one of the times.
    #[inline]
    pub(super) fn position(&self, time: i64) -> usize {
        let stretch = ((time - self.times[0]) >> self.shift) as usize;
        let (from, to) = (self.index[stretch] as usize, self.index[stretch + 1] as usize);
        if to - from == 1 { from } else { from + self.times[from..to].partition_point(|&other| other < time) }
    }
}

/// The positions of the ascending times that lie in a window. Usually all but one or two at each end do.
#[inline]
pub(crate) fn positions_within(times: &[i64], window: Window) -> Range<usize> {
    let start = match times {
        [first, ..] if *first >= window.start_ms => 0,
        [_, second, ..] if *second >= window.start_ms => 1,
        _ => times.partition_point(|&time| time < window.start_ms),
    };
    let end = match times {
        [.., last] if *last < window.end_ms => times.len(),
        [.., second_last, _] if *second_last < window.end_ms => times.len() - 1,
        _ => times.partition_point(|&time| time < window.end_ms),
    };
    start..end.max(start)
}

/// Every time in a window that any of the columns has, ascending.
pub(crate) fn union<'a>(columns: impl Iterator<Item = &'a Arc<[i64]>>, window: Window) -> Arc<[i64]> {
    let mut distinct: Vec<&Arc<[i64]>> = columns.collect();
    distinct.dedup_by(|column, previous| Arc::ptr_eq(column, previous));
    if let [only] = distinct[..]
        && positions_within(only, window).len() == only.len()
    {
        return only.clone();
    }
    let columns = distinct.iter().map(|times| &times[positions_within(times, window)]);
    let columns: Vec<&[i64]> = columns.filter(|times| !times.is_empty()).collect();
    if let [only] = columns[..] {
        return only.into();
    }
    let first = columns.iter().map(|times| times[0]).min().unwrap_or(0);
    let last = columns.iter().map(|times| times[times.len() - 1]).max().unwrap_or(0);
    let words = (last - first) as usize / 64 + 1;
    if words > 2 * columns.iter().map(|times| times.len()).sum::<usize>() {
        let mut times = columns.concat();
        times.sort_unstable();
        times.dedup();
        return times.into();
    }

    // The times are dense enough that a bit for every millisecond is cheaper than sorting them.
    let mut bits = vec![0u64; words];
    for offset in columns.into_iter().flatten().map(|time| (time - first) as usize) {
        bits[offset / 64] |= 1 << (offset % 64);
    }
    let mut times = Vec::new();
    for (number, mut word) in bits.into_iter().enumerate() {
        while word != 0 {
            times.push(first + number as i64 * 64 + i64::from(word.trailing_zeros()));
            word &= word - 1;
        }
    }
    times.into()
}
