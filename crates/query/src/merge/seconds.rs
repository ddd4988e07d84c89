//! Replies in seconds, of series that are finer than that.

use tidemark_model::Window;

use super::axis::positions_within;
use super::{Track, Typing};
use crate::aggregator::Function;
use crate::number::Scalar;
use crate::plan::Plan;
use crate::reduce::reduce;

fn second_of(ms: i64) -> i64 {
    ms - ms % 1000
}

/// Whether two of the ascending times would be written as the same second.
pub(super) fn share_a_second(times: &[i64]) -> bool {
    times.windows(2).any(|pair| pair[1] - pair[0] < 1000 && second_of(pair[0]) == second_of(pair[1]))
}

/// Moves each point in the range to the start of its second, and combines a series' points that meet there. Returns
/// the range that now holds them.
pub(super) fn combine<V: Scalar>(tracks: &mut [Track<V>], plan: &Plan) -> Window {
    let function = match plan.function {
        // Two rates within a second are two readings of one rate, so their sum would be twice too much.
        Function::Sum if plan.rate.is_some() => Function::Average,
        // The series is counted once if it has any value in the second.
        Function::Count => Function::Max,
        function => function,
    };
    let range = Window::new(second_of(plan.range.start_ms), plan.range.end_ms);
    let mut times = Vec::new();
    for track in tracks {
        let inside = positions_within(&track.times, plan.range);
        let (mut read, mut written) = (inside.start, inside.start);
        times.clear();
        times.extend(track.times[..read].iter().map(|&before| before.min(range.start_ms - 1)));
        for run in track.times[inside.clone()].chunk_by(|left, right| second_of(*left) == second_of(*right)) {
            let values = &mut track.values[read..read + run.len()];
            track.values[written] = match values {
                [lone] => *lone,
                // The merge squares each series' value.
                _ if function == Function::SquareSum => V::from_f64(reduce(function, values).float().sqrt()),
                _ => reduce(function, values),
            };
            times.push(second_of(run[0]));
            (read, written) = (read + run.len(), written + 1);
        }
        if written < read && matches!(track.typing, Typing::Mixed(_)) {
            track.typing = Typing::Floats;
        }
        track.values.drain(written..read);
        times.extend_from_slice(&track.times[inside.end..]);
        track.times = times.as_slice().into();
    }
    range
}
