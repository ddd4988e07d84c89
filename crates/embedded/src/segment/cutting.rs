//! Where a long series is cut into chunks.
//!
//! Cuts fall on round times. So a chunk tends to lie inside one bucket of a coarse downsampling, where its summary can
//! stand for it; series that were collected together get equal columns of times; and a full chunk never changes again,
//! so a merge copies it without decoding.

use super::Chunk;

pub const MAX_CHUNK_POINTS: usize = 4096;

const MINUTE_MS: i64 = 60_000;
const HOUR_MS: i64 = 60 * MINUTE_MS;
const DAY_MS: i64 = 24 * HOUR_MS;
/// Each divides the next.
const STRETCHES_MS: [i64; 10] =
    [1000, 10_000, MINUTE_MS, 10 * MINUTE_MS, HOUR_MS, 4 * HOUR_MS, DAY_MS, 8 * DAY_MS, 64 * DAY_MS, 512 * DAY_MS];

/// The longest stretch whose points fit one chunk, when `count` of them span `span_ms`.
fn stretch_ms(span_ms: i64, count: usize) -> i64 {
    let reach_ms = span_ms * MAX_CHUNK_POINTS as i64 / (count as i64 - 1).max(1);
    STRETCHES_MS.into_iter().rfind(|&stretch_ms| stretch_ms <= reach_ms).unwrap_or(STRETCHES_MS[0])
}

/// How many of these times, at least one, go into the next chunk.
pub fn next_cut(times: &[i64]) -> usize {
    let times = &times[..times.len().min(MAX_CHUNK_POINTS)];
    let stretch_ms = stretch_ms(times[times.len() - 1] - times[0], times.len());
    let end_ms = (times[0] / stretch_ms + 1) * stretch_ms;
    times.partition_point(|&ms| ms < end_ms)
}

/// Whether a chunk all but fills its stretch, so that cutting its series anew would gain nothing.
pub fn is_final(chunk: &Chunk) -> bool {
    let span_ms = chunk.last_ms - chunk.first_ms;
    let stretch_ms = stretch_ms(span_ms, chunk.count);
    chunk.first_ms / stretch_ms == chunk.last_ms / stretch_ms && span_ms >= stretch_ms - stretch_ms / 50
}
