//! A reusable buffer of one series' points, in columns.

use std::ops::Range;

use tidemark_model::{Columns, Point, Timestamp, Units, Value, Values};

/// Points as four columns of equal length.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// Milliseconds since 1970.
    pub times: Vec<i64>,
    pub in_millis: Vec<bool>,
    /// An integer, or the bits of a float.
    pub words: Vec<i64>,
    pub is_float: Vec<bool>,
}

/// A value as a word, and whether it is a float.
#[inline]
pub fn split_value(value: Value) -> (i64, bool) {
    match value {
        Value::Integer(integer) => (integer, false),
        Value::Float(float) => (float_word(float), true),
    }
}

#[inline]
pub fn join_value(word: i64, is_float: bool) -> Value {
    if is_float { Value::Float(word_float(word)) } else { Value::Integer(word) }
}

#[inline]
pub fn float_word(float: f64) -> i64 {
    float.to_bits() as i64
}

#[inline]
pub fn word_float(word: i64) -> f64 {
    f64::from_bits(word as u64)
}

/// The flag that all have, if they agree. It never exits early, so that it is vectorised.
#[inline]
pub fn uniform(flags: &[bool]) -> Option<bool> {
    let (any, all) = flags.iter().fold((0, 1), |(any, all), &flag| (any | u8::from(flag), all & u8::from(flag)));
    (any == 0 || all == 1).then_some(any == 1)
}

/// Sets a column to `length` copies of a flag.
#[inline]
pub fn fill(flags: &mut Vec<bool>, length: usize, flag: bool) {
    flags.clear();
    flags.resize(length, flag);
}

impl Run {
    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Sets the length. New points hold zeros.
    pub fn resize(&mut self, length: usize) {
        self.times.resize(length, 0);
        self.in_millis.resize(length, false);
        self.words.resize(length, 0);
        self.is_float.resize(length, false);
    }

    #[inline]
    pub fn point(&self, position: usize) -> Point {
        Point {
            time: Timestamp::from_stored(self.times[position], self.in_millis[position]),
            value: join_value(self.words[position], self.is_float[position]),
        }
    }

    #[inline]
    pub fn set(&mut self, position: usize, point: Point) {
        (self.times[position], self.in_millis[position]) = (point.time.ms(), point.time.in_millis());
        (self.words[position], self.is_float[position]) = split_value(point.value);
    }

    pub fn extend(&mut self, other: &Self, positions: Range<usize>) {
        self.times.extend_from_slice(&other.times[positions.clone()]);
        self.in_millis.extend_from_slice(&other.in_millis[positions.clone()]);
        self.words.extend_from_slice(&other.words[positions.clone()]);
        self.is_float.extend_from_slice(&other.is_float[positions]);
    }

    pub fn remove(&mut self, positions: Range<usize>) {
        self.times.drain(positions.clone());
        self.in_millis.drain(positions.clone());
        self.words.drain(positions.clone());
        self.is_float.drain(positions);
    }

    /// Puts the points in order of time. Of several with one time, the last stays.
    pub fn sort(&mut self) {
        let mut points: Vec<Point> = (0..self.len()).map(|position| self.point(position)).collect();
        points.sort_by_key(|point| point.time.ms());
        let mut length = 0;
        for point in points.chunk_by(|a, b| a.time.ms() == b.time.ms()).filter_map(<[Point]>::last) {
            self.set(length, *point);
            length += 1;
        }
        self.resize(length);
    }

    /// The positions of the points from `first_ms` to `last_ms`, in a sorted run.
    #[inline]
    pub fn between(&self, first_ms: i64, last_ms: i64) -> Range<usize> {
        let start = self.times.partition_point(|&ms| ms < first_ms);
        start..start + self.times[start..].partition_point(|&ms| ms <= last_ms)
    }

    /// Where integers and floats are mixed, makes all floats, unless that would change a number.
    pub fn widen_integers(&mut self) {
        let fits = |(word, &is_float): (&i64, &bool)| is_float || word.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS;
        if uniform(&self.is_float).is_none() && self.words.iter().zip(&self.is_float).all(fits) {
            for (word, is_float) in self.words.iter_mut().zip(&mut self.is_float) {
                *word = float_word(join_value(*word, std::mem::replace(is_float, true)).to_f64());
            }
        }
    }

    /// Some of the points, as readers take them. `mixed` lends its memory if their types differ.
    #[inline]
    pub fn columns<'a>(&'a self, positions: Range<usize>, mixed: &'a mut Vec<Value>) -> Columns<'a> {
        let (words, is_float) = (&self.words[positions.clone()], &self.is_float[positions.clone()]);
        let values = match uniform(is_float) {
            Some(false) => Values::Integers(words),
            Some(true) => Values::Floats(bytemuck::cast_slice(words)),
            None => {
                mixed.clear();
                mixed.extend(words.iter().zip(is_float).map(|(&word, &is_float)| join_value(word, is_float)));
                Values::Mixed(mixed)
            }
        };
        let in_millis = &self.in_millis[positions.clone()];
        let units = match uniform(in_millis) {
            Some(false) => Units::Seconds,
            Some(true) => Units::Millis,
            None => Units::Mixed(in_millis),
        };
        Columns { times: &self.times[positions], values, units }
    }
}
