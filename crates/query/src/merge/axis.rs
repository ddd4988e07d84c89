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
    #[inline(always)]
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
        _ => first_from(times, window.start_ms),
    };
    let end = match times {
        [.., last] if *last < window.end_ms => times.len(),
        [.., second_last, _] if *second_last < window.end_ms => times.len() - 1,
        _ => first_from(times, window.end_ms),
    };
    start..end.max(start)
}

/// The position of the first time at or after `ms`. Most series are near enough evenly spaced to tell where to look, which
/// spares the cache misses of a search.
fn first_from(times: &[i64], ms: i64) -> usize {
    const MARGIN: usize = 4;
    let [first, .., last] = *times else { return times.partition_point(|&time| time < ms) };
    let guess = ((ms as f64 - first as f64) / (last - first) as f64 * times.len() as f64) as usize;
    let near = guess.min(times.len()).saturating_sub(MARGIN)..guess.saturating_add(MARGIN).min(times.len());
    let is_near = (near.start == 0 || times[near.start] < ms) && times.get(near.end).is_none_or(|&time| time >= ms);
    let within = if is_near { near } else { 0..times.len() };
    within.start + times[within].partition_point(|&time| time < ms)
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
    let points: usize = columns.iter().map(|times| times.len()).sum();
    let marked = mark::<1000>(&columns, first, last, points).or_else(|| mark::<1>(&columns, first, last, points));
    let sorted = || {
        let mut times = columns.concat();
        times.sort_unstable();
        times.dedup();
        times
    };
    marked.unwrap_or_else(sorted).into()
}

/// The union, from a bit for every step between the first and the last time. That needs every time to be on a step,
/// and beats sorting only if they are dense enough.
fn mark<const STEP_MS: u64>(columns: &[&[i64]], first: i64, last: i64, points: usize) -> Option<Vec<i64>> {
    let words = ((last - first) as u64 / STEP_MS / 64) as usize + 1;
    let mut bits = (words <= 2 * points).then(|| vec![0u64; words])?;
    for &times in columns {
        for time in times {
            let offset_ms = (time - first) as u64;
            if !offset_ms.is_multiple_of(STEP_MS) {
                return None;
            }
            // Skipping the store for a known time keeps each point from waiting on the one before.
            let (word, bit) = (&mut bits[(offset_ms / STEP_MS / 64) as usize], 1 << (offset_ms / STEP_MS % 64));
            if *word & bit == 0 {
                *word |= bit;
            }
        }
    }
    let mut times = Vec::new();
    for (number, mut word) in bits.into_iter().enumerate() {
        while word != 0 {
            times.push(first + (number as i64 * 64 + i64::from(word.trailing_zeros())) * STEP_MS as i64);
            word &= word - 1;
        }
    }
    Some(times)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guided_search_agrees_with_a_plain_one_however_uneven_the_times() {
        for (length, power) in (0..60).flat_map(|length| [(length, 1), (length, 3)]) {
            let times: Vec<i64> = (0..length).map(|step: i64| 3 * step.pow(power)).collect();
            for ms in times.iter().flat_map(|&time| time - 1..=time + 1).chain([i64::MIN, i64::MAX]) {
                assert_eq!(first_from(&times, ms), times.partition_point(|&time| time < ms));
            }
        }
    }
}
