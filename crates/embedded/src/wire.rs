//! The integer and byte-string encodings that every format of the store is built from.

use tidemark_model::{Error, Window};

/// Bytes that do not follow their format. Whoever knows the file and offset turns this into an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed(pub &'static str);

pub type Decoded<T> = Result<T, Malformed>;

/// For the content of an index entry, which has passed its page's checksum and no longer has a place in a file.
impl From<Malformed> for Error {
    fn from(Malformed(reason): Malformed) -> Self {
        Self::Corrupt(format!("An entry of the index is damaged: {reason}"))
    }
}

const CUT_SHORT: Malformed = Malformed("a field is cut short");
/// An ordered integer below this is one byte. From here on, the first byte gives the length of the rest.
const ORDERED_LONG: u8 = 0xF8;

/// Interleaves negative and positive numbers, so that a small magnitude gives a small code.
#[inline]
pub fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

#[inline]
pub fn unzigzag(code: u64) -> i64 {
    (code >> 1) as i64 ^ -((code & 1) as i64)
}

#[inline]
pub fn bit_length(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}

#[inline]
pub fn byte_length(number: u64) -> usize {
    bit_length(number).div_ceil(8) as usize
}

/// The eight bytes at an offset as a little-endian number, with zeros for those past the end.
#[inline]
pub fn word_at(bytes: &[u8], offset: usize) -> u64 {
    #[cold]
    fn near_the_end(bytes: &[u8], offset: usize) -> u64 {
        bytes.iter().skip(offset).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
    match bytes.get(offset..offset + 8).and_then(|word| word.try_into().ok()) {
        Some(word) => u64::from_le_bytes(word),
        None => near_the_end(bytes, offset),
    }
}

/// The little-endian number in `length` bytes, up to eight, at an offset.
#[inline]
pub fn short_word_at(bytes: &[u8], offset: usize, length: usize) -> u64 {
    const MASKS: [u64; 16] = {
        let mut masks = [u64::MAX; 16];
        let mut length = 0;
        while length < 8 {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    word_at(bytes, offset) & MASKS[length % 16]
}

/// Appends fields that a [`Reader`] reads back.
pub trait Put {
    /// LEB128.
    fn put_varint(&mut self, number: u64);
    /// Zigzag, then LEB128.
    fn put_signed(&mut self, number: i64);
    /// A length, then the bytes.
    fn put_bytes(&mut self, bytes: &[u8]);
    /// A form whose bytes sort as the numbers do, for keys.
    fn put_ordered(&mut self, number: u64);
    /// The start, then the length.
    fn put_window(&mut self, window: Window);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    #[inline]
    fn put_signed(&mut self, number: i64) {
        self.put_varint(zigzag(number));
    }

    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put_varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn put_ordered(&mut self, number: u64) {
        if number < u64::from(ORDERED_LONG) {
            self.push(number as u8);
        } else {
            let length = byte_length(number);
            self.push(ORDERED_LONG + (length - 1) as u8);
            self.extend((0..length).rev().map(|byte| (number >> (8 * byte)) as u8));
        }
    }

    fn put_window(&mut self, window: Window) {
        self.put_signed(window.start_ms);
        self.put_signed(window.end_ms.wrapping_sub(window.start_ms));
    }
}

/// Takes fields off the front of some bytes.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn byte(&mut self) -> Decoded<u8> {
        self.0.split_off_first().copied().ok_or(CUT_SHORT)
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Decoded<&'a [u8]> {
        self.0.split_off(..length).ok_or(CUT_SHORT)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| CUT_SHORT)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Decoded<u64> {
        match *self.0 {
            [byte @ ..0x80, ref rest @ ..] => {
                self.0 = rest;
                Ok(byte.into())
            }
            _ => self.long_varint(),
        }
    }

    #[inline]
    fn long_varint(&mut self) -> Decoded<u64> {
        let mut number = 0;
        let mut shift = 0;
        while shift < u64::BITS {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
            shift += 7;
        }
        Err(Malformed("an integer is too long"))
    }

    /// A varint that must fit a narrower type.
    #[inline]
    pub fn narrow<T: TryFrom<u64>>(&mut self) -> Decoded<T> {
        self.varint()?.try_into().map_err(|_| Malformed("an integer is out of range"))
    }

    #[inline]
    pub fn signed(&mut self) -> Decoded<i64> {
        self.varint().map(unzigzag)
    }

    #[inline]
    pub fn bytes(&mut self) -> Decoded<&'a [u8]> {
        let length = self.narrow()?;
        self.take(length)
    }

    pub fn text(&mut self) -> Decoded<&'a str> {
        text(self.bytes()?)
    }

    #[inline]
    pub fn ordered(&mut self) -> Decoded<u64> {
        match self.byte()? {
            small @ ..ORDERED_LONG => Ok(small.into()),
            long => {
                let digits = self.take(usize::from(long - ORDERED_LONG) + 1)?;
                Ok(digits.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
            }
        }
    }

    pub fn window(&mut self) -> Decoded<Window> {
        let start_ms = self.signed()?;
        Ok(Window::new(start_ms, start_ms.wrapping_add(self.signed()?)))
    }

    /// A count, then that many items, each of at least one byte.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Decoded<T>) -> Decoded<Vec<T>> {
        (0..self.varint()?).map(|_| item(self)).collect()
    }
}

pub fn text(bytes: &[u8]) -> Decoded<&str> {
    str::from_utf8(bytes).map_err(|_| Malformed("text is not UTF-8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordered_integers_sort_as_their_numbers_and_round_trip() {
        let numbers = [0, 1, 0xF7, 0xF8, 0xFF, 0x100, 0xFFFF, 0x1_0000, 1 << 40, u64::MAX];
        let encoded = numbers.map(|number| {
            let mut bytes = Vec::new();
            bytes.put_ordered(number);
            assert_eq!(Reader(&bytes).ordered(), Ok(number));
            bytes
        });
        assert!(encoded.is_sorted());
    }
}
