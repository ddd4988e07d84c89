//! Up to [`BLOCK_LENGTH`] integers that lie around zero, in whichever of four codes is the shortest.
//!
//! The Rice and exponential Golomb codes keep their unary halves in a stream apart from their binary halves, so that
//! neither is decoded a bit at a time.

use multiversion::multiversion;

use super::bits::{self, NARROW_BITS};
use crate::wire::{Decoded, Malformed, Put, Reader, bit_length, unzigzag, zigzag};

pub const BLOCK_LENGTH: usize = 256;

/// A block's first byte is one of these plus a width in bits.
const PACKED: u8 = 0;
const RICE: u8 = 65;
const GOLOMB: u8 = 128;
const SPARSE: u8 = 192;

/// The longest unary code fits one bit field.
const MAX_UNARY: u64 = 63;

#[derive(Clone, Copy)]
enum Code {
    /// Distances from the minimum, all of one width: for uniform noise.
    Packed { min: i64, width: u32 },
    /// For bell-shaped noise.
    Rice { width: u32 },
    /// For noise with a long tail or outliers.
    Golomb { width: u32 },
}

/// A code, and about how many bits it takes.
#[derive(Clone, Copy)]
struct Plan {
    code: Code,
    bits: u64,
    /// Whether there are enough zeros that leaving them out could be shorter.
    many_zeros: bool,
}

impl Plan {
    fn consider(&mut self, code: Code, bits: u64) {
        if bits < self.bits {
            (self.code, self.bits) = (code, bits);
        }
    }
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn plan(numbers: &[i64]) -> Plan {
    let count = numbers.len() as u64;
    let (mut min, mut max, mut high_sum, mut low_sum, mut zeros) = (i64::MAX, i64::MIN, 0, 0, 0);
    for &number in numbers {
        (min, max) = (min.min(number), max.max(number));
        (high_sum, low_sum) = (high_sum + (zigzag(number) >> 32), low_sum + (zigzag(number) & bits::mask(32)));
        zeros += u64::from(number == 0);
    }
    let sum = (u128::from(high_sum) << 32) + u128::from(low_sum);
    let width = bit_length(max.abs_diff(min));
    let mean = (sum / u128::from(count)) as u64;
    let mut plan = Plan {
        code: Code::Packed { min, width },
        bits: count * u64::from(width) + u64::from(bit_length(zigzag(min))),
        many_zeros: width > 0 && count >= 16 && (2 * zeros >= count || (8 * zeros >= count && mean >= 16)),
    };
    let largest = zigzag(min).max(zigzag(max));
    let mean_width = bit_length(mean);
    for width in [mean_width.saturating_sub(2), mean_width.saturating_sub(1)] {
        if width <= NARROW_BITS && largest >> width <= MAX_UNARY {
            // Shifting drops half a unit from each number, on average, unless nothing is shifted out.
            let dropped = (count - (count >> width)) / 2;
            let unary = ((sum >> width) as u64).saturating_sub(dropped);
            plan.consider(Code::Rice { width }, count * u64::from(width + 1) + unary);
        }
    }
    if largest / 8 > mean || mean_width > NARROW_BITS {
        let lengths: u64 = numbers.iter().map(|&number| u64::from(bit_length(zigzag(number)))).sum();
        let width = ((lengths / count) as u32).saturating_sub(1).max(u32::from(largest >> 63 == 1));
        let bits = numbers.iter().map(|&number| u64::from(2 * golomb(number, width).1 - width + 1)).sum();
        plan.consider(Code::Golomb { width }, bits);
    }
    plan
}

/// The binary half of an exponential Golomb code, and its width. The unary half is that width less `least_width`.
#[inline]
fn golomb(number: i64, least_width: u32) -> (u64, u32) {
    let (shifted, carried) = zigzag(number).overflowing_add(1 << least_width);
    let width = if carried { u64::BITS } else { bit_length(shifted) - 1 };
    (shifted & bits::mask(width), width)
}

/// Appends a block of at least one number.
pub fn encode(numbers: &[i64], out: &mut Vec<u8>) {
    let dense = plan(numbers);
    if dense.many_zeros {
        let (mut gaps, mut others) = ([0; BLOCK_LENGTH], [0; BLOCK_LENGTH]);
        let (mut count, mut gap) = (0, 0);
        for &number in numbers {
            (gaps[count], others[count]) = (unzigzag(gap), number);
            gap = if number == 0 { gap + 1 } else { 0 };
            count += usize::from(number != 0);
        }
        let (gaps, others) = (&gaps[..count], &others[..count]);
        let (gaps_plan, others_plan) = (plan(gaps), plan(others));
        if gaps_plan.bits + others_plan.bits + 40 < dense.bits {
            out.extend([SPARSE, count as u8]);
            write(gaps, gaps_plan.code, out);
            return write(others, others_plan.code, out);
        }
    }
    write(numbers, dense.code, out);
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn write(numbers: &[i64], code: Code, out: &mut Vec<u8>) {
    let numbers = numbers.iter().copied();
    match code {
        Code::Packed { min, width } => {
            out.push(PACKED + width as u8);
            out.put_signed(min);
            bits::write(out, numbers.map(|number| (number.abs_diff(min), width)));
        }
        Code::Rice { width } => {
            out.push(RICE + width as u8);
            write_unary(numbers.clone().map(|number| (zigzag(number) >> width) as u32), out);
            let mask = bits::mask(width);
            bits::write(out, numbers.map(|number| (zigzag(number) & mask, width)));
        }
        Code::Golomb { width } => {
            out.push(GOLOMB + width as u8);
            write_unary(numbers.clone().map(|number| golomb(number, width).1 - width), out);
            bits::write(out, numbers.map(|number| golomb(number, width)));
        }
    }
}

#[inline(always)]
fn write_unary(numbers: impl Iterator<Item = u32> + Clone, out: &mut Vec<u8>) {
    out.put_varint(numbers.clone().map(|number| number + 1).sum::<u32>().div_ceil(8).into());
    bits::write(out, numbers.map(|number| (1 << number, number + 1)));
}

/// Fills `out` from a block of its length.
#[inline]
pub fn decode(reader: &mut Reader<'_>, out: &mut [i64]) -> Decoded<()> {
    if reader.0.first() == Some(&SPARSE) { decode_sparse(reader, out) } else { decode_dense(reader, out) }
}

fn decode_sparse(reader: &mut Reader<'_>, out: &mut [i64]) -> Decoded<()> {
    const TOO_LONG: Malformed = Malformed("a sparse block is too long");
    let [_, count] = reader.array()?;
    let mut columns = [0; 2 * BLOCK_LENGTH];
    let (gaps, others) = columns[..2 * usize::from(count)].split_at_mut(count.into());
    decode_dense(reader, gaps)?;
    decode_dense(reader, others)?;
    out.fill(0);
    let mut position = 0usize;
    for (&gap, &number) in gaps.iter().zip(&*others) {
        position = position.saturating_add(zigzag(gap) as usize);
        *out.get_mut(position).ok_or(TOO_LONG)? = number;
        position += 1;
    }
    Ok(())
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn decode_dense(reader: &mut Reader<'_>, out: &mut [i64]) -> Decoded<()> {
    let first = reader.byte()?;
    if first < RICE {
        let (width, min) = (first - PACKED, reader.signed()?);
        bits::read_fields(reader.0, width.into(), out);
        out.iter_mut().for_each(|slot| *slot = slot.wrapping_add(min));
        return reader.take((out.len() * usize::from(width)).div_ceil(8)).map(drop);
    }
    let mut unary = [0; BLOCK_LENGTH + 8];
    bits::read_unary(reader.bytes()?, out.len(), &mut unary)?;
    let mut position = 0;
    if first <= RICE + NARROW_BITS as u8 {
        let width = first - RICE;
        bits::read_fields(reader.0, width.into(), out);
        for (slot, &high) in out.iter_mut().zip(&unary) {
            *slot = unzigzag(u64::from(high) << width | *slot as u64);
        }
        position = out.len() * usize::from(width);
    } else if (GOLOMB..SPARSE).contains(&first) {
        let least_width = u32::from(first - GOLOMB);
        for (slot, &extra) in out.iter_mut().zip(&unary) {
            let width = (least_width + u32::from(extra)).min(u64::BITS);
            let shifted = bits::field_at(reader.0, position, width) | 1u64.unbounded_shl(width);
            *slot = unzigzag(shifted.wrapping_sub(1 << least_width));
            position += width as usize;
        }
    } else {
        return Err(Malformed("a block has an unknown code"));
    }
    reader.take(position.div_ceil(8)).map(drop)
}
