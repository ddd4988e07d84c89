use fastrand::Rng;
use tidemark_model::Value;

use super::values::{Column, Encoder};
use crate::run::{join_value, split_value};
use crate::simulation::samples::values;

fn encode(values: &[Value]) -> Vec<u8> {
    let (words, is_float): (Vec<_>, Vec<_>) = values.iter().map(|&value| split_value(value)).unzip();
    let mut bytes = Vec::new();
    Encoder::default().encode(&words, &is_float, &mut bytes);
    bytes
}

fn decode(bytes: &[u8], length: usize, exact: bool) -> Vec<(i64, bool)> {
    let (mut words, mut is_float) = (vec![0; length], Vec::new());
    Column::open(bytes).unwrap().decode(exact, &mut words, &mut is_float).unwrap();
    words.into_iter().zip(is_float).collect()
}

fn bits_per_value(mut value: impl FnMut(&mut Rng) -> Value) -> f64 {
    let mut rng = Rng::with_seed(1);
    let values: Vec<_> = (0..4096).map(|_| value(&mut rng)).collect();
    encode(&values).len() as f64 * 8.0 / 4096.0
}

#[test]
fn every_value_comes_back_bit_for_bit() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let length = if seed % 4 == 0 { rng.usize(1..1500) } else { rng.usize(1..40) };
        let values = values(&mut rng, length);
        let bytes = encode(&values);
        let expected: Vec<_> = values.iter().map(|&value| split_value(value)).collect();
        assert_eq!(decode(&bytes, length, true), expected, "seed {seed}");
        for ((word, is_float), &value) in decode(&bytes, length, false).into_iter().zip(&values) {
            match (join_value(word, is_float), value) {
                (Value::Float(float), Value::Integer(integer)) => assert_eq!(float as i64, integer, "seed {seed}"),
                (decoded, _) => assert_eq!(decoded, value, "seed {seed}"),
            }
        }
    }
}

#[test]
fn a_summary_agrees_with_its_values() {
    let mut summarised = 0;
    for seed in 0..300 {
        let values = values(&mut Rng::with_seed(seed), 600);
        let Some(summary) = Column::open(&encode(&values)).unwrap().summary(1, 2, 600) else { continue };
        let floats = || values.iter().map(|value| value.to_f64());
        let expected = [floats().fold(f64::MAX, f64::min), floats().fold(f64::MIN, f64::max)];
        assert_eq!([summary.min.to_f64(), summary.max.to_f64()], expected, "seed {seed}");
        assert_eq!([summary.first, summary.last].map(Value::to_f64), [values[0], values[599]].map(Value::to_f64));
        let error = (summary.sum.to_f64() - floats().sum::<f64>()).abs();
        assert!(error <= 1e-12 * floats().map(f64::abs).sum::<f64>(), "seed {seed}");
        summarised += 1;
    }
    assert!(summarised > 100);
}

#[test]
fn typical_data_takes_little_more_than_its_entropy() {
    let mut level = 5000;
    let walk = bits_per_value(|rng| {
        level += rng.i64(-127..=127);
        Value::Float(level as f64 / 100.0)
    });
    assert!(walk < 8.3, "a decimal walk in 255 steps took {walk}");
    let pages = bits_per_value(|rng| Value::Integer(4096 * rng.i64(1000..1016)));
    assert!(pages < 4.2, "16 multiples of 4096 took {pages}");
    let errors = bits_per_value(|rng| Value::Integer(i64::from(rng.u8(..100) == 0)));
    assert!(errors < 0.35, "rare events took {errors}");
    let noise = bits_per_value(|rng| Value::Float(if rng.u8(..50) == 0 { 0.0 } else { rng.f64() * 2.1 - 1.0 }));
    assert!(noise < 60.0, "full-precision floats took {noise}");
}
