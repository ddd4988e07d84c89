//! Floats that are short decimals, as integers: 12.34 is the mantissa 1234 at scale 2.
//!
//! A mantissa and a power of ten are both exact as floats, so their quotient is the float nearest to the decimal,
//! which is also what parsing its text gave.

use multiversion::multiversion;

pub const MAX_SCALE: u8 = 18;
pub const MAX_MANTISSA: u64 = 1 << 50;

/// Adding this rounds a float to an integer and leaves that in the low bits. Unlike `round` and `as`, it vectorises
/// on every x86-64.
const ROUNDER: f64 = (3u64 << 51) as f64;

const POWERS: [i64; MAX_SCALE as usize + 1] = {
    let mut powers = [1; MAX_SCALE as usize + 1];
    let mut scale = 1;
    while scale < powers.len() {
        powers[scale] = 10 * powers[scale - 1];
        scale += 1;
    }
    powers
};

/// A number of decimal places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scale(u8);

impl Scale {
    pub fn new(places: u8) -> Option<Self> {
        (places <= MAX_SCALE).then_some(Self(places))
    }

    pub fn places(self) -> u8 {
        self.0
    }

    #[inline]
    pub fn power(self) -> i64 {
        POWERS[usize::from(self.0)]
    }

    /// The nearest mantissa, or 0 if that would be too large.
    #[inline]
    pub fn round(self, float: f64) -> i64 {
        let scaled = float * self.power() as f64;
        let scaled = if scaled.abs() < MAX_MANTISSA as f64 { scaled } else { 0.0 };
        (scaled + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
    }

    #[inline]
    pub fn float(self, mantissa: i64) -> f64 {
        (f64::from_bits(ROUNDER.to_bits().wrapping_add_signed(mantissa)) - ROUNDER) / self.power() as f64
    }

    /// Turns mantissas into the bits of their floats.
    pub fn float_words(self, words: &mut [i64]) {
        #[multiversion(targets("x86_64+avx2"))]
        fn convert(scale: Scale, words: &mut [i64]) {
            words.iter_mut().for_each(|word| *word = scale.float(*word).to_bits() as i64);
        }
        convert(self, words);
    }

    /// The mantissa that gives this float back bit for bit, if there is one.
    #[inline]
    pub fn exact(self, float: f64) -> Option<i64> {
        Some(self.round(float)).filter(|&mantissa| self.float(mantissa).to_bits() == float.to_bits())
    }

    /// The least scale, from this one up, at which the float is exact.
    pub fn raised_for(self, float: f64) -> Option<Self> {
        (self.0..=MAX_SCALE).map(Self).find(|scale| scale.exact(float).is_some())
    }
}
