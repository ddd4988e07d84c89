//! Seeded test data of every shape that the encodings tell apart.

use fastrand::Rng;
use tidemark_model::Value;

const AWKWARD: [Value; 12] = [
    Value::Integer(i64::MIN),
    Value::Integer(i64::MAX),
    Value::Integer((1 << 53) + 1),
    Value::Integer(0),
    Value::Float(-0.0),
    Value::Float(0.0),
    Value::Float(f64::MAX),
    Value::Float(f64::MIN),
    Value::Float(5e-324),
    Value::Float(0.1 + 0.2),
    Value::Float(9_223_372_036_854_775_808.0),
    Value::Float(1e15),
];

pub fn values(rng: &mut Rng, length: usize) -> Vec<Value> {
    let (shape, form) = (rng.u8(..7), rng.u8(..7));
    let spread = i64::MAX >> if rng.bool() { rng.u32(..63) } else { rng.u32(50..63) };
    let power = 10f64.powi(rng.i32(0..7));
    let awkward_per_mille = [0, 0, 0, 5, 300][rng.usize(..5)];
    let (mut level, mut slope) = (rng.i64(-spread..=spread), 0i64);
    let mut next = || {
        let noise = rng.i64(-spread..=spread);
        slope = slope.wrapping_add(noise);
        level = match shape {
            0 => level,
            1 => noise,
            2 => level.wrapping_add(noise),
            3 => level.wrapping_add(slope),
            4 => noise >> rng.u32(..40),
            5 => noise.wrapping_mul(1000),
            _ => noise * i64::from(rng.u8(..20) == 0),
        };
        match form {
            _ if rng.u16(..1000) < awkward_per_mille => AWKWARD[rng.usize(..AWKWARD.len())],
            0 | 1 => Value::Integer(level),
            2 if level % 10 == 0 => Value::Integer(level / 10),
            2 => Value::Float(level as f64 / 10.0),
            3 => Value::Float(level as f64 * 0.1),
            4 => Value::Float(level as f64 / 7.0),
            _ => Value::Float(level as f64 / power),
        }
    };
    (0..length).map(|_| next()).collect()
}
