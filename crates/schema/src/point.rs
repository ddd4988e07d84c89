//! One point: a qualifier of two or four bytes, and a value of one, two, four or eight.
//!
//! ```text
//! seconds       oooooooo ooooFLLL                       o: offset from the row's base time
//! milliseconds  1111oooo oooooooo oooooooo oo00FLLL     F: float    L: bytes of the value, less one
//! ```

use tidemark_model::{Point, Timestamp, Value};

use crate::Malformed;

const FLOAT_FLAG: u8 = 0b1000;
const LENGTH_MASK: u8 = 0b0111;
const FLAGS_MASK: u8 = FLOAT_FLAG | LENGTH_MASK;
const FLOAT32_FLAGS: u8 = FLOAT_FLAG | 3;
const FLOAT64_FLAGS: u8 = FLOAT_FLAG | 7;
/// The first four bits of a qualifier in milliseconds.
const MILLIS_MARK: u8 = 0xF0;
const MILLIS_OFFSET_MASK: u32 = (1 << 22) - 1;

/// How floats are stored. OpenTSDB's entry points differ, and only a rewrite of equal width replaces a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatWidth {
    /// In four bytes where that loses nothing, as over telnet.
    Shortest,
    /// Always in eight bytes, as over HTTP.
    Double,
}

/// A point as a row holds it. It keeps its width, so that writing it again gives the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredPoint {
    /// An integer, sign-extended, or the bits of a float of the stored width.
    bits: i64,
    offset_ms: u32,
    flags: u8,
    in_millis: bool,
}

impl StoredPoint {
    /// A point of the hour row with this base time.
    #[inline]
    pub fn new(point: Point, base_secs: u32, floats: FloatWidth) -> Self {
        let offset_ms = (point.time.ms() - i64::from(base_secs) * 1000) as u32;
        Self::from_value(point.value, floats, offset_ms, point.time.in_millis())
    }

    #[inline]
    pub(crate) fn from_value(value: Value, floats: FloatWidth, offset_ms: u32, in_millis: bool) -> Self {
        let (flags, bits) = match value {
            Value::Integer(integer) if i8::try_from(integer).is_ok() => (0, integer),
            Value::Integer(integer) if i16::try_from(integer).is_ok() => (1, integer),
            Value::Integer(integer) if i32::try_from(integer).is_ok() => (3, integer),
            Value::Integer(integer) => (7, integer),
            Value::Float(float) if floats == FloatWidth::Shortest && f64::from(float as f32) == float => {
                (FLOAT32_FLAGS, i64::from((float as f32).to_bits() as i32))
            }
            Value::Float(float) => (FLOAT64_FLAGS, float.to_bits() as i64),
        };
        Self { bits, offset_ms, flags, in_millis }
    }

    /// Its time after the row's base time.
    #[inline]
    pub fn offset_ms(self) -> u32 {
        self.offset_ms
    }

    /// Whether its qualifier counts milliseconds.
    #[inline]
    pub fn in_millis(self) -> bool {
        self.in_millis
    }

    /// Its number. A four-byte float is widened exactly.
    #[inline]
    pub fn value(self) -> Value {
        match self.flags {
            FLOAT32_FLAGS => Value::Float(f32::from_bits(self.bits as u32).into()),
            FLOAT64_FLAGS => Value::Float(f64::from_bits(self.bits as u64)),
            _ => Value::Integer(self.bits),
        }
    }

    /// The point that it stands for in the row with this base time.
    #[inline]
    pub fn at(self, base_secs: u32) -> Point {
        let ms = i64::from(base_secs) * 1000 + i64::from(self.offset_ms);
        Point { time: Timestamp::from_stored(ms, self.in_millis), value: self.value() }
    }

    /// The same point, with an integer in the fewest bytes. OpenTSDB 1 gave every integer eight.
    #[must_use]
    pub fn shortened(self) -> Self {
        match self.value() {
            Value::Integer(_) => Self::from_value(self.value(), FloatWidth::Shortest, self.offset_ms, self.in_millis),
            Value::Float(_) => self,
        }
    }

    /// The bytes of its value.
    #[inline]
    pub fn value_length(self) -> usize {
        usize::from(self.flags & LENGTH_MASK) + 1
    }

    pub(crate) fn flags(self) -> u8 {
        self.flags
    }

    /// Appends its qualifier.
    #[inline]
    pub fn write_qualifier(self, out: &mut Vec<u8>) {
        let flags = u32::from(self.flags);
        if self.in_millis {
            out.extend_from_slice(&(u32::from(MILLIS_MARK) << 24 | self.offset_ms << 6 | flags).to_be_bytes());
        } else {
            out.extend_from_slice(&(((self.offset_ms / 1000) << 4 | flags) as u16).to_be_bytes());
        }
    }

    /// Appends its value.
    #[inline]
    pub fn write_value(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.bits.to_be_bytes()[8 - self.value_length()..]);
    }
}

/// A point's qualifier, read.
#[derive(Clone, Copy)]
pub(crate) struct Qualifier {
    offset_ms: u32,
    flags: u8,
    in_millis: bool,
}

impl Qualifier {
    /// Takes one qualifier from the front of `bytes`.
    #[inline]
    pub(crate) fn take(bytes: &mut &[u8]) -> Result<Self, Malformed> {
        let (qualifier, rest) = match **bytes {
            [high, low, ref rest @ ..] if high < MILLIS_MARK => {
                let offset_ms = u32::from(u16::from_be_bytes([high, low]) >> 4) * 1000;
                (Self { offset_ms, flags: low & FLAGS_MASK, in_millis: false }, rest)
            }
            [first, second, third, last, ref rest @ ..] => {
                let offset_ms = u32::from_be_bytes([first, second, third, last]) >> 6 & MILLIS_OFFSET_MASK;
                (Self { offset_ms, flags: last & FLAGS_MASK, in_millis: true }, rest)
            }
            _ => return Err(Malformed("a qualifier is cut short")),
        };
        *bytes = rest;
        Ok(qualifier)
    }

    /// The qualifier of a value whose time is kept elsewhere.
    pub(crate) fn of_flags(last_byte: u8) -> Self {
        Self { offset_ms: 0, flags: last_byte & FLAGS_MASK, in_millis: false }
    }

    #[inline]
    pub(crate) fn value_length(self) -> usize {
        usize::from(self.flags & LENGTH_MASK) + 1
    }

    /// Takes this qualifier's value from the front of `bytes`.
    #[inline]
    pub(crate) fn take_value(self, bytes: &mut &[u8]) -> Result<StoredPoint, Malformed> {
        self.with_value(bytes.split_off(..self.value_length()).ok_or(Malformed("a value is cut short"))?)
    }

    /// Reads the whole value of a cell with a two-byte qualifier. Early releases padded floats to eight bytes, with
    /// zeros or by extending the sign, and gave wrong lengths in their flags.
    #[inline]
    pub(crate) fn with_legacy_value(self, value: &[u8]) -> Result<StoredPoint, Malformed> {
        match (self.flags, value) {
            (FLOAT32_FLAGS, [0, 0, 0, 0, float @ ..] | [0xFF, 0xFF, 0xFF, 0xFF, float @ ..]) if float.len() == 4 => {
                self.with_value(float)
            }
            (FLOAT32_FLAGS, _) if value.len() == 8 => Err(Malformed("a four-byte float has bad padding")),
            _ => self.with_value(value),
        }
    }

    #[inline]
    fn with_value(self, value: &[u8]) -> Result<StoredPoint, Malformed> {
        let float_flag = self.flags & FLOAT_FLAG;
        let bits = match *value {
            [a, b, c, d, e, f, g, h] => i64::from_be_bytes([a, b, c, d, e, f, g, h]),
            [a, b, c, d] => i32::from_be_bytes([a, b, c, d]).into(),
            [a, b] if float_flag == 0 => i16::from_be_bytes([a, b]).into(),
            [a] if float_flag == 0 => (a as i8).into(),
            _ => return Err(Malformed("a value has a length that no number has")),
        };
        let flags = float_flag | (value.len() as u8 - 1);
        let point = StoredPoint { bits, offset_ms: self.offset_ms, flags, in_millis: self.in_millis };
        match point.value() {
            Value::Float(float) if !float.is_finite() => Err(Malformed("a float is not finite")),
            _ => Ok(point),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE_SECS: u32 = 1_356_998_400;

    fn cell(written: i64, value: Value, floats: FloatWidth) -> String {
        let point = Point { time: Timestamp::from_written(written).unwrap(), value };
        let stored = StoredPoint::new(point, BASE_SECS, floats);
        let (mut qualifier, mut value) = (Vec::new(), Vec::new());
        stored.write_qualifier(&mut qualifier);
        stored.write_value(&mut value);
        let read = Qualifier::take(&mut &qualifier[..]).unwrap().take_value(&mut &value[..]).unwrap();
        assert_eq!((read, read.at(BASE_SECS)), (stored, point));
        format!("{}={}", hex::encode_upper(qualifier), hex::encode_upper(value))
    }

    #[test]
    fn integers_take_the_fewest_bytes() {
        let integer = |value| cell(1_356_998_523, Value::Integer(value), FloatWidth::Shortest);
        assert_eq!(integer(42), "07B0=2A");
        assert_eq!(integer(-128), "07B0=80");
        assert_eq!(integer(128), "07B1=0080");
        assert_eq!(integer(-32_769), "07B3=FFFF7FFF");
        assert_eq!(integer(i64::MIN), "07B7=8000000000000000");
    }

    #[test]
    fn floats_narrow_only_when_asked_and_exact() {
        assert_eq!(cell(1_356_998_523, Value::Float(1.5), FloatWidth::Shortest), "07BB=3FC00000");
        assert_eq!(cell(1_356_998_523, Value::Float(-1.5), FloatWidth::Shortest), "07BB=BFC00000");
        assert_eq!(cell(1_356_998_523, Value::Float(15.2), FloatWidth::Shortest), "07BF=402E666666666666");
        assert_eq!(cell(1_356_998_523_250, Value::Float(1.5), FloatWidth::Double), "F0785C8F=3FF8000000000000");
    }

    #[test]
    fn the_last_moment_of_a_row_fits() {
        assert_eq!(cell(1_357_001_999, Value::Integer(1), FloatWidth::Shortest), "E0F0=01");
        assert_eq!(cell(1_357_001_999_999, Value::Integer(1), FloatWidth::Shortest), "FDBB9FC0=01");
    }
}
