//! Which files to merge. Only neighbours are, so that a file's place in its list says whose write is the later.

use std::ops::Range;

/// Bounds the time and the free space that one merge needs.
pub const MAX_SEGMENT_BYTES: u64 = 2 << 30;
const MAX_INPUTS: usize = 32;
/// Files smaller than this count as equals.
const SMALL_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Writes need the processor: merge eight or more, so that a point is rewritten a few times in its life.
    Busy,
    /// Merge whatever makes its largest input grow by half, so that queries find few files and long chunks.
    Calm,
    /// Merge all that fits together.
    Thorough,
}

/// The longest stretch of files that is worth merging into one of at most `max_bytes`. A file of
/// `u64::MAX` bytes is left out.
pub fn choose(sizes: &[u64], pace: Pace, max_bytes: u64) -> Option<Range<usize>> {
    let (least_inputs, largest_share) = match pace {
        Pace::Busy => (8, 0.3),
        Pace::Calm => (2, 0.67),
        Pace::Thorough => (2, 1.0),
    };
    let mut best = 0..0;
    for start in 0..sizes.len() {
        let (mut total, mut largest) = (0, 0);
        for (count, size) in (1..).zip(sizes[start..].iter().take(MAX_INPUTS).map(|&size| size.max(SMALL_BYTES))) {
            (total, largest) = (size.saturating_add(total), largest.max(size));
            if total < max_bytes
                && count >= least_inputs
                && count > best.len()
                && largest as f64 <= largest_share * total as f64
            {
                best = start..start + count;
            }
        }
    }
    (!best.is_empty()).then_some(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_ingest_keeps_few_files_and_rewrites_each_byte_a_few_times() {
        for (pace, most_files, most_rewrites) in [(Pace::Busy, 30, 4), (Pace::Calm, 10, 12)] {
            let (mut sizes, mut rewritten) = (Vec::new(), 0);
            for _ in 0..1000 {
                sizes.push(4 << 20);
                while let Some(inputs) = choose(&sizes, pace, MAX_SEGMENT_BYTES) {
                    let merged: u64 = sizes[inputs.clone()].iter().sum();
                    sizes.splice(inputs, [merged]);
                    rewritten += merged;
                }
                assert!(sizes.len() <= most_files, "{pace:?} left {} files", sizes.len());
            }
            assert!(rewritten <= most_rewrites * sizes.iter().sum::<u64>(), "{pace:?} rewrote {rewritten} bytes");
        }
    }
}
