//! Each function, applied to numbers that are all at hand.

use std::cmp::Ordering;

use crate::aggregator::{Function, Rank};
use crate::number::{Sample, Scalar};

/// Applies a function to at least one number, and may reorder them.
///
/// NaN stands for a bucket that was filled in. As in OpenTSDB, most functions pass over it, `first`, `last` and `mult`
/// do not, and `diff` passes over it only at the front.
pub(crate) fn reduce<V: Scalar>(function: Function, values: &mut [V]) -> V {
    let values = match function {
        Function::First | Function::Last | Function::Product | Function::None => values,
        Function::Difference => {
            let leading = values.iter().take_while(|value| value.is_nan()).count();
            &mut values[leading..]
        }
        _ => without_nan(values),
    };
    let (Some(&first), Some(&last)) = (values.first(), values.last()) else {
        return V::from_f64(if function == Function::Count { 0.0 } else { f64::NAN });
    };
    let floats = values.iter().map(|value| value.float());
    match function {
        Function::Sum => values.iter().fold(V::ZERO, |sum, &value| sum + value),
        Function::SquareSum => V::from_f64(floats.map(|value| value * value).sum()),
        Function::Average => V::from_f64(floats.sum::<f64>() / values.len() as f64),
        Function::Count => V::from_f64(values.len() as f64),
        Function::Min => values.iter().fold(first, |least, &value| least.lesser(value)),
        Function::Max => values.iter().fold(first, |most, &value| most.greater(value)),
        Function::First => first,
        Function::Last | Function::None => last,
        Function::Difference if values.len() == 1 => V::from_f64(0.0),
        Function::Difference => V::from_f64(last.float() - first.float()),
        Function::Product => V::from_f64(floats.product()),
        Function::Deviation => {
            // Measuring from the first number keeps the deviation of equal numbers at exactly zero.
            let offsets = floats.map(|value| value - first.float());
            let mean = offsets.clone().sum::<f64>() / values.len() as f64;
            let squares: f64 = offsets.map(|offset| (offset - mean) * (offset - mean)).sum();
            V::from_f64((squares / values.len() as f64).sqrt())
        }
        Function::Median => *values.select_nth_unstable_by(values.len() / 2, order).1,
        Function::Percentile(percent, rank) => V::from_f64(percentile(values, percent / 100.0, rank)),
    }
}

/// The sum of a column. Four running sums keep a long one from waiting on each addition.
#[inline(always)]
pub(crate) fn sum<V: Scalar, T: Sample>(samples: &[T]) -> V {
    fold(samples, V::ZERO, |sum, value| sum + value)
}

/// Folds a column with an associative operation for which `start` changes nothing.
#[inline(always)]
pub(crate) fn fold<V: Scalar, T: Sample>(samples: &[T], start: V, combine: impl Fn(V, V) -> V) -> V {
    const LONG: usize = 16;
    let in_order = |start, samples: &[T]| samples.iter().fold(start, |all, sample| combine(all, sample.scalar()));
    if samples.len() < LONG {
        return in_order(start, samples);
    }
    let (quads, rest) = samples.as_chunks::<4>();
    let [a, b, c, d] =
        quads.iter().fold([start; 4], |all, quad| std::array::from_fn(|lane| combine(all[lane], quad[lane].scalar())));
    in_order(combine(combine(a, b), combine(c, d)), rest)
}

fn without_nan<V: Scalar>(values: &mut [V]) -> &mut [V] {
    if !values.iter().fold(false, |any, value| any | value.is_nan()) {
        return values;
    }
    let mut kept = 0;
    for position in 0..values.len() {
        values[kept] = values[position];
        kept += usize::from(!values[kept].is_nan());
    }
    &mut values[..kept]
}

/// Orders numbers that are not NaN.
#[inline]
fn order<V: Scalar>(left: &V, right: &V) -> Ordering {
    if left < right {
        Ordering::Less
    } else if left > right {
        Ordering::Greater
    } else {
        Ordering::Equal
    }
}

fn percentile<V: Scalar>(values: &mut [V], share: f64, rank: Rank) -> f64 {
    let count = values.len() as f64;
    let rank = match rank {
        Rank::R3 => (count * share).round_ties_even(),
        Rank::R6 => share * (count + 1.0),
        Rank::R7 => 1.0 + (count - 1.0) * share,
    };
    let rank = rank.clamp(1.0, count);
    let (lower, upper) = largest(values, values.len() + 1 - rank as usize);
    let upper = upper.iter().copied().reduce(V::lesser).unwrap_or(lower);
    let fraction = rank - (rank as usize) as f64;
    if fraction == 0.0 { lower.float() } else { lower.float() + fraction * (upper.float() - lower.float()) }
}

/// The least of the `wanted` largest numbers, and the others of them. The slice is overwritten.
fn largest<V: Scalar>(values: &mut [V], wanted: usize) -> (V, &[V]) {
    let cut = |values: &mut [V]| *values.select_nth_unstable_by(wanted - 1, |left, right| order(right, left)).1;
    // For a high percentile, one comparison with the least of the best so far rules out nearly every number.
    let room = 2 * wanted + 16;
    let mut kept = values.len();
    if 2 * room < values.len() {
        let mut threshold = cut(&mut values[..room]);
        kept = wanted;
        for position in room..values.len() {
            let value = values[position];
            values[kept] = value;
            kept += usize::from(value > threshold);
            if kept == room {
                threshold = cut(&mut values[..room]);
                kept = wanted;
            }
        }
    }
    (cut(&mut values[..kept]), &values[..wanted - 1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selection_agrees_with_sorting() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut values: Vec<f64> = (0..random.usize(1..600)).map(|_| f64::from(random.u8(..))).collect();
            let wanted = random.usize(1..=values.len().div_ceil(3));
            let mut sorted = values.clone();
            sorted.sort_by(|left, right| right.total_cmp(left));
            let (least, others) = largest(&mut values, wanted);
            assert_eq!(least, sorted[wanted - 1]);
            assert_eq!(others.iter().sum::<f64>(), sorted[..wanted - 1].iter().sum::<f64>());
        }
    }
}
