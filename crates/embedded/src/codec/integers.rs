//! A column of integers: differenced up to twice, centred and divided by a common factor. Arithmetic wraps, so every
//! `i64` survives.

use super::block::{self, BLOCK_LENGTH};
use crate::wire::{Decoded, Malformed, Put, Reader};

const MAX_ORDER: usize = 2;
const MAX_SAMPLES: usize = 48;
/// Up to this many, comparing every pair is quicker than sorting, whose branches cannot be predicted.
const FEW_SAMPLES: usize = 10;
/// The factor shares a varint with the order.
const MAX_FACTOR: u64 = u64::MAX >> 2;

/// Appends a column of at least one number, and leaves `numbers` garbled.
pub fn encode(numbers: &mut [i64], out: &mut Vec<u8>) {
    let (order, centre) = choose_model(numbers);
    for pass in 0..order {
        let mut previous = numbers[pass];
        for number in &mut numbers[pass + 1..] {
            (*number, previous) = (number.wrapping_sub(previous), *number);
        }
    }
    let (seeds, residuals) = numbers.split_at_mut(order);
    residuals.iter_mut().for_each(|residual| *residual = residual.wrapping_sub(centre));
    let factor = common_factor(residuals);
    out.put_varint(factor << 2 | order as u64);
    seeds.iter().chain([&centre]).for_each(|&number| out.put_signed(number));
    match factor {
        0 => return,
        1 => {}
        _ if factor.is_power_of_two() => residuals.iter_mut().for_each(|residual| *residual >>= factor.ilog2()),
        _ => residuals.iter_mut().for_each(|residual| *residual /= factor as i64),
    }
    residuals.chunks(BLOCK_LENGTH).for_each(|block| block::encode(block, out));
}

/// How often to take differences, and the median of the result, judged from a sample.
fn choose_model(numbers: &[i64]) -> (usize, i64) {
    if numbers.len() <= MAX_ORDER {
        return (0, numbers[0]);
    }
    let triples = numbers.len() - MAX_ORDER;
    let count = (triples / 8 + 5).min(triples).min(MAX_SAMPLES);
    let mut samples = [[0; MAX_SAMPLES]; MAX_ORDER + 1];
    let stride = (triples << 16) / count;
    for (sample, start) in (0..count).map(|sample| (sample, (sample * stride) >> 16)) {
        let [a, b, c] = [numbers[start], numbers[start + 1], numbers[start + 2]];
        let difference = c.wrapping_sub(b);
        for (column, number) in samples.iter_mut().zip([c, difference, difference.wrapping_sub(b.wrapping_sub(a))]) {
            column[sample] = number;
        }
    }
    // A sample that is mostly one number says too little of whether the rest are spikes or steps.
    let mut medians = [0; MAX_ORDER + 1];
    for (found, sample) in medians.iter_mut().zip(&mut samples) {
        *found = median(&mut sample[..count]);
    }
    let level = medians[0];
    if samples[0][..count].iter().filter(|&&number| number == level).count() > count * 3 / 4 {
        let spikes = numbers.iter().filter(|&&number| number != level).count();
        let steps = numbers.iter().zip(&numbers[1..]).filter(|(before, after)| before != after).count();
        return if spikes <= steps { (0, level) } else { (1, 0) };
    }
    let candidates = [1, 0, 2].into_iter().map(|order| {
        let (sample, centre) = (&samples[order][..count], medians[order]);
        // The bits of a positive float grow as its logarithm does.
        let logarithm = |number: &i64| u64::from(((number.wrapping_sub(centre) as f32).abs() + 1.0).to_bits());
        (sample.iter().map(logarithm).sum::<u64>(), order, centre)
    });
    candidates.min_by_key(|&(cost, ..)| cost).map_or((0, 0), |(_, order, centre)| (order, centre))
}

/// The numbers may be left in another order.
fn median(numbers: &mut [i64]) -> i64 {
    let middle = numbers.len() / 2;
    if numbers.len() > FEW_SAMPLES {
        return *numbers.select_nth_unstable(middle).1;
    }
    let is_low = |&number: &i64| numbers.iter().filter(|&&other| other < number).count() <= middle;
    numbers.iter().map(|number| if is_low(number) { *number } else { i64::MIN }).max().unwrap_or_default()
}

/// The greatest common divisor, or 0 if all are 0.
fn common_factor(numbers: &[i64]) -> u64 {
    let mut factor = 0u64;
    for number in numbers {
        let mut other = number.unsigned_abs();
        if factor.is_power_of_two() && other & (factor - 1) == 0 {
            continue;
        }
        while other != 0 {
            (factor, other) = (other, factor % other);
        }
        if factor == 1 {
            break;
        }
    }
    if factor > MAX_FACTOR { 1 } else { factor }
}

/// Fills `out` from a column of its length.
pub fn decode(reader: &mut Reader<'_>, out: &mut [i64]) -> Decoded<()> {
    let header = reader.varint()?;
    let (order, factor) = ((header & 3) as usize, (header >> 2) as i64);
    if order > MAX_ORDER || order >= out.len() {
        return Err(Malformed("a column has too many differences"));
    }
    let (seeds, rest) = out.split_at_mut(order);
    for seed in &mut *seeds {
        *seed = reader.signed()?;
    }
    let centre = reader.signed()?;
    let (mut level, mut slope) = (seeds.first().copied().unwrap_or(0), seeds.get(1).copied().unwrap_or(0));
    level = level.wrapping_add(slope);
    seeds.iter_mut().skip(1).for_each(|second| *second = level);
    for block in rest.chunks_mut(BLOCK_LENGTH) {
        match factor {
            0 => block.fill(0),
            _ => block::decode(reader, block)?,
        }
        let restore = |residual: i64| residual.wrapping_mul(factor).wrapping_add(centre);
        match order {
            0 => block.iter_mut().for_each(|number| *number = restore(*number)),
            1 => block.iter_mut().for_each(|number| *number = advance(&mut level, restore(*number))),
            _ => {
                block.iter_mut().for_each(|number| *number = advance(&mut level, advance(&mut slope, restore(*number))))
            }
        }
    }
    Ok(())
}

#[inline]
fn advance(total: &mut i64, by: i64) -> i64 {
    *total = total.wrapping_add(by);
    *total
}
