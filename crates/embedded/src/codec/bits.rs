//! Streams of bit fields, least significant bit first.

use crate::wire::{Decoded, Malformed, word_at};

/// The widest field that one unaligned 64-bit load always holds.
pub const NARROW_BITS: u32 = 56;

/// Appends fields of up to 64 bits, each a value and its width, and pads to a whole byte.
#[inline(always)]
pub fn write(out: &mut Vec<u8>, fields: impl Iterator<Item = (u64, u32)>) {
    let (mut word, mut used) = (0u64, 0);
    for (value, width) in fields {
        word |= value << used;
        if used + width >= u64::BITS {
            out.extend_from_slice(&word.to_le_bytes());
            word = value >> 1 >> (u64::BITS - 1 - used);
        }
        used = (used + width) % u64::BITS;
    }
    let length = out.len() + used.div_ceil(8) as usize;
    out.extend_from_slice(&word.to_le_bytes());
    out.truncate(length);
}

#[inline]
pub fn mask(width: u32) -> u64 {
    u64::MAX.checked_shr(u64::BITS - width).unwrap_or(0)
}

/// At least [`NARROW_BITS`] bits, from a position on.
#[inline]
fn narrow_at(bytes: &[u8], position: usize) -> u64 {
    word_at(bytes, position / 8) >> (position % 8)
}

/// A field of any width up to 64.
#[inline]
pub fn field_at(bytes: &[u8], position: usize, width: u32) -> u64 {
    let low = narrow_at(bytes, position);
    if width <= NARROW_BITS {
        low & ((1 << width) - 1)
    } else {
        (low | narrow_at(bytes, position + NARROW_BITS as usize) << NARROW_BITS) & mask(width)
    }
}

/// Fills `out` with fields of one width.
#[inline(always)]
pub fn read_fields(bytes: &[u8], width: u32, out: &mut [i64]) {
    /// Takes several fields from each load, which vectorises.
    #[inline(always)]
    fn in_groups<const FIELDS: usize>(bytes: &[u8], width: u32, out: &mut [i64]) -> usize {
        let (shifts, mask) =
            (std::array::from_fn::<_, FIELDS, _>(|field| field as u64 * u64::from(width)), mask(width));
        let (groups, _) = out.as_chunks_mut::<FIELDS>();
        for (number, group) in groups.iter_mut().enumerate() {
            let word = narrow_at(bytes, number * FIELDS * width as usize);
            *group = shifts.map(|shift| (word >> shift & mask) as i64);
        }
        groups.len() * FIELDS
    }
    let done = match NARROW_BITS.checked_div(width) {
        None => return out.fill(0),
        Some(8..) => in_groups::<8>(bytes, width, out),
        Some(4..) => in_groups::<4>(bytes, width, out),
        Some(2..) => in_groups::<2>(bytes, width, out),
        Some(_) => 0,
    };
    for (number, field) in out.iter_mut().enumerate().skip(done) {
        *field = field_at(bytes, number * width as usize, width) as i64;
    }
}

/// What one byte of unary codes holds.
#[derive(Clone, Copy)]
struct UnaryByte {
    /// A byte for each code that ends here: its zeros within this byte.
    numbers: u64,
    count: u8,
    /// The zeros after the last one.
    open: u8,
    /// All ones if no code ends here, so that the zeros before this byte stay open.
    keep: u8,
}

const UNARY_BYTES: [UnaryByte; 256] = {
    let mut table = [UnaryByte { numbers: 0, count: 0, open: 0, keep: 0xFF }; 256];
    let mut step = 0;
    while step < 256 * 8 {
        let entry = &mut table[step / 8];
        if (step / 8) >> (step % 8) & 1 == 1 {
            entry.numbers |= (entry.open as u64) << (8 * entry.count);
            (entry.count, entry.open, entry.keep) = (entry.count + 1, 0, 0);
        } else {
            entry.open += 1;
        }
        step += 1;
    }
    table
};

/// Decodes `count` unary codes (so many zeros, then a one) a byte at a time, with no branch that depends on the data.
/// `numbers` needs eight bytes to spare.
#[inline]
pub fn read_unary(codes: &[u8], count: usize, numbers: &mut [u8]) -> Decoded<()> {
    const MISCOUNT: Malformed = Malformed("a block has the wrong number of codes");
    let (mut found, mut open) = (0, 0u8);
    for &byte in codes {
        let entry = &UNARY_BYTES[usize::from(byte)];
        let word = entry.numbers + u64::from(open);
        numbers.get_mut(found..found + 8).ok_or(MISCOUNT)?.copy_from_slice(&word.to_le_bytes());
        found += usize::from(entry.count);
        open = (open & entry.keep).wrapping_add(entry.open);
    }
    if found == count { Ok(()) } else { Err(MISCOUNT) }
}
