//! Seeded test data of every shape that the encodings tell apart.

use fastrand::Rng;
use tidemark_model::{Point, Timestamp, Value, Window};

use super::driver::{Change, Series};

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

pub const START_MS: i64 = 1_700_000_000_000;

/// Points that begin within `range_ms` of [`START_MS`], on a steady, jittered or shuffled clock.
pub fn points(rng: &mut Rng, length: usize, range_ms: i64) -> Vec<Point> {
    let (start_ms, step_ms) =
        (START_MS + rng.i64(0..=range_ms / 1000) * 1000, [1000, 1000, 10_000, 250][rng.usize(..4)]);
    let (jitter, millis_in_ten) = ([0, 0, 1, 50][rng.usize(..4)], [0, 0, 10, 3][rng.usize(..4)]);
    let values = values(rng, length);
    let point = |(value, step): (Value, i64)| {
        let ms = start_ms + (step + rng.i64(0..=jitter)) * step_ms;
        Point { time: Timestamp::from_stored(ms, ms % 1000 != 0 || rng.u8(..10) < millis_in_ten), value }
    };
    values.into_iter().zip(0..).map(point).collect()
}

pub fn series(rng: &mut Rng) -> Series {
    (format!("m{}", rng.u8(..2)), format!("h{}", rng.u8(..4)))
}

pub fn window(rng: &mut Rng, range_ms: i64) -> Window {
    let start_ms = START_MS + rng.i64(-1000..range_ms);
    Window::new(start_ms, start_ms + (rng.i64(1..range_ms) >> rng.u8(..6)))
}

/// A change within about `range_ms` of [`START_MS`], which puts up to `length` points into a few series, or does
/// something else.
pub fn change(rng: &mut Rng, length: usize, range_ms: i64) -> Change {
    let (metric, host) = series(rng);
    match rng.u8(..16) {
        0..=2 => Change::Delete(metric, rng.bool().then_some(host), window(rng, range_ms)),
        3 => Change::RenameHost(host, series(rng).1 + if rng.bool() { "" } else { "x" }),
        4 => Change::Annotate(rng.u32(1..5), rng.u32(..).to_string()),
        _ => {
            let write = |rng: &mut Rng, length| (series(rng), points(rng, length, range_ms));
            Change::Put((0..rng.u8(1..4)).map(|_| write(&mut rng.fork(), rng.usize(1..=length))).collect())
        }
    }
}
