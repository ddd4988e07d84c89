use tidemark_model::Value;

use super::Column;
use crate::Rate;
use crate::number::{Sample, Scalar};

/// Appends the change per second at each point that has one before it. `previous` carries over between pieces.
pub(super) fn append<V: Scalar, T: Sample>(
    rate: &Rate,
    previous: &mut Option<(i64, Value)>,
    times: &[i64],
    samples: &[T],
    column: &mut Column<V>,
) {
    let Some(last) = samples.last() else { return };
    if let Some((time, value)) = previous.replace((times[times.len() - 1], last.value())) {
        append_within(rate, &[time, times[0]], &[value, samples[0].value()], column);
    }
    append_within(rate, times, samples, column);
}

fn append_within<V: Scalar, T: Sample>(rate: &Rate, times: &[i64], samples: &[T], column: &mut Column<V>) {
    let steps = times.windows(2).zip(samples.windows(2));
    let steps = steps.map(|(times, pair)| (times[1], (times[1] - times[0]) as f64, pair[0].value(), pair[1].value()));

    // Counters seldom fall, so the plain loop runs first and its result is nearly always kept.
    let (kept, mut fell) = (column.values.len(), false);
    column.values.extend(steps.clone().map(|(_, elapsed_ms, from, to)| {
        let change = change(from, to);
        fell |= change < 0.0;
        V::from_f64(per_second(change, elapsed_ms))
    }));
    if !(rate.counter && fell) {
        column.times.extend_from_slice(&times[1..]);
        return;
    }

    column.values.truncate(kept);
    for (time, elapsed_ms, from, to) in steps {
        let change = change(from, to);
        if change >= 0.0 || change.is_nan() {
            column.push(time, V::from_f64(per_second(change, elapsed_ms)));
        } else if !rate.drop_resets {
            let wrapped = per_second(wrapped_change(from, to, rate.counter_max), elapsed_ms);
            let is_reset = rate.reset_value > 0 && wrapped > rate.reset_value as f64;
            column.push(time, V::from_f64(if is_reset { 0.0 } else { wrapped }));
        }
    }
}

#[inline]
fn per_second(change: f64, elapsed_ms: f64) -> f64 {
    change / (elapsed_ms / 1000.0)
}

/// Integers are subtracted before they are rounded, so that a large counter keeps its small steps.
#[inline]
fn change(from: Value, to: Value) -> f64 {
    match (from, to) {
        (Value::Integer(from), Value::Integer(to)) if let Some(change) = to.checked_sub(from) => change as f64,
        _ => to.to_f64() - from.to_f64(),
    }
}

fn wrapped_change(from: Value, to: Value, counter_max: i64) -> f64 {
    match (from, to) {
        (Value::Integer(from), Value::Integer(to)) => {
            (i128::from(counter_max) - i128::from(from) + i128::from(to)) as f64
        }
        _ => counter_max as f64 - from.to_f64() + to.to_f64(),
    }
}
