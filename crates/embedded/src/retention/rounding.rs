//! Rounds old floats to a few significant digits, which makes them short decimals.

use crate::codec::decimal::Scale;
use crate::run::{Run, float_word, word_float};

/// Beyond this, rounding saves nothing.
const MAX_DIGITS: i32 = 14;

#[derive(Clone, Copy, Debug, Default)]
pub struct Rounding {
    pub before_ms: i64,
    digits: i32,
}

impl Rounding {
    pub fn new(before_ms: i64, relative_error: f64) -> Self {
        let digits = (1..=MAX_DIGITS).find(|&digits| 5.0 / 10f64.powi(digits) <= relative_error);
        digits.map_or_else(Self::default, |digits| Self { before_ms, digits })
    }

    /// Rounding again changes nothing, so errors do not add up over merges.
    pub fn apply(self, run: &mut Run) {
        let old = run.between(0, self.before_ms - 1);
        for (word, _) in run.words[old].iter_mut().zip(&run.is_float).filter(|(_, is_float)| **is_float) {
            *word = float_word(self.round(word_float(*word)));
        }
    }

    fn round(self, float: f64) -> f64 {
        let places = f64::from(self.digits - 1) - float.abs().log10().floor();
        match Scale::new(places.abs() as u8) {
            Some(scale) if places >= 0.0 => scale.float(scale.round(float)),
            Some(scale) => (float / scale.power() as f64).round() * scale.power() as f64,
            None => float,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_stays_within_its_bound_however_often_a_float_is_rounded() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (float, error) = ((rng.f64() - 0.5) * 10f64.powi(rng.i32(-25..25)), 10f64.powf(-12.0 * rng.f64()));
            let rounding = Rounding::new(1, error);
            let rounded = rounding.round(float);
            assert!((rounded - float).abs() <= error * float.abs(), "{float} became {rounded} at {error}");
            assert_eq!(rounding.round(rounded), rounded);
        }
        assert_eq!(
            [0.0, 1.0 / 3.0, -123_456.0].map(|float| Rounding::new(1, 0.001).round(float)),
            [0.0, 0.3333, -123_500.0]
        );
    }
}
