//! A column of integers, floats or both, with a summary where it is long enough to pay for one.

use multiversion::multiversion;
use tidemark_model::{Summary, Value};

use super::decimal::Scale;
use super::integers;
use crate::run::{fill, float_word, join_value, split_value, uniform, word_float};
use crate::wire::{Decoded, Malformed, Put, Reader};

/// A summary takes about 15 bytes, so from this length on it adds under 0.03 bytes a point.
const MIN_SUMMARISED: usize = 512;
const SCALE_SAMPLES: usize = 32;

const FORM: u8 = 0b11;
const CONSTANT: u8 = 1 << 2;
const SUMMARISED: u8 = 1 << 3;
/// A column follows with what to add to each float's bits, for those that are no short decimals.
const CORRECTED: u8 = 1 << 4;
/// A column follows that says which floats stand for integers.
const MIXED: u8 = 1 << 5;
/// Some of those integers are too large for a float.
const ROUNDED: u8 = 1 << 6;

/// In the column of types, marks a float with no fraction. Any other such number is an integer.
const WHOLE_FLOAT: i64 = 1;

/// How a number is made an integer, its code.
#[derive(Clone, Copy, Debug)]
enum Form {
    Integer,
    Decimal(Scale),
    /// The bits, with the sign moved to the end so that numbers of like size are close.
    Bits,
}

impl Form {
    #[inline]
    fn value(self, code: i64) -> Value {
        match self {
            Self::Integer => Value::Integer(code),
            Self::Decimal(scale) => Value::Float(scale.float(code)),
            Self::Bits => Value::Float(word_float(code.rotate_right(1))),
        }
    }
}

/// Encodes columns, reusing its memory.
#[derive(Default)]
pub struct Encoder {
    codes: Vec<i64>,
    floats: Vec<f64>,
    corrections: Vec<i64>,
    types: Vec<i64>,
}

impl Encoder {
    /// Appends a column of at least one value.
    pub fn encode(&mut self, words: &[i64], is_float: &[bool], out: &mut Vec<u8>) {
        self.codes.clear();
        let (form, mut flags) = match uniform(is_float) {
            Some(false) => {
                self.codes.extend_from_slice(words);
                (Form::Integer, 0)
            }
            Some(true) => float_codes(bytemuck::cast_slice(words), &mut self.codes, &mut self.corrections),
            None => {
                let type_flags = self.split_types(words, is_float);
                let (form, flags) = float_codes(&self.floats, &mut self.codes, &mut self.corrections);
                (form, flags | type_flags)
            }
        };
        let start = out.len();
        match form {
            Form::Integer => out.push(0),
            Form::Decimal(scale) => out.extend([1, scale.places()]),
            Form::Bits => out.push(2),
        }
        if self.codes.iter().all(|&code| code == self.codes[0]) {
            flags |= CONSTANT;
            out.put_signed(self.codes[0]);
        } else {
            if words.len() >= MIN_SUMMARISED && flags & (CORRECTED | ROUNDED) == 0 && summarise(form, &self.codes, out)
            {
                flags |= SUMMARISED;
            }
            integers::encode(&mut self.codes, out);
        }
        for (flag, column) in [(CORRECTED, &mut self.corrections), (MIXED, &mut self.types)] {
            if flags & flag != 0 {
                integers::encode(column, out);
            }
        }
        out[start] |= flags;
    }

    /// Makes all floats. Writers that mix types mostly print whole numbers as integers, which then costs nothing.
    fn split_types(&mut self, words: &[i64], is_float: &[bool]) -> u8 {
        self.floats.clear();
        self.types.clear();
        for (&word, &is_float) in words.iter().zip(is_float) {
            let float = join_value(word, is_float).to_f64();
            self.floats.push(float);
            self.types.push(if is_float {
                WHOLE_FLOAT * i64::from(is_whole(float))
            } else {
                2 * (word - float as i64)
            });
        }
        if self.types.iter().all(|&code| code == 0 || code == WHOLE_FLOAT) { MIXED } else { MIXED | ROUNDED }
    }
}

#[inline]
fn is_whole(float: f64) -> bool {
    float as i64 as f64 == float
}

#[multiversion(targets("x86_64+avx2"))]
fn float_codes(floats: &[f64], codes: &mut Vec<i64>, corrections: &mut Vec<i64>) -> (Form, u8) {
    let Some(scale) = choose_scale(floats) else {
        codes.extend(floats.iter().map(|&float| float_word(float).rotate_left(1)));
        return (Form::Bits, 0);
    };
    codes.resize(floats.len(), 0);
    corrections.resize(floats.len(), 0);
    let mut any_correction = 0;
    for ((&float, code), correction) in floats.iter().zip(codes).zip(corrections) {
        *code = scale.round(float);
        *correction = float_word(float).wrapping_sub(float_word(scale.float(*code)));
        any_correction |= *correction;
    }
    (Form::Decimal(scale), if any_correction == 0 { 0 } else { CORRECTED })
}

/// The scale that suits a sample, unless over a third of it is no short decimal.
fn choose_scale(floats: &[f64]) -> Option<Scale> {
    // An odd stride does not fall in step with values that alternate.
    let sample = floats.iter().step_by((floats.len() / SCALE_SAMPLES) | 1);
    let mut misses_left = sample.len() / 3;
    let mut scale = Scale::default();
    for &float in sample {
        match scale.raised_for(float) {
            Some(raised) => scale = raised,
            None => misses_left = misses_left.checked_sub(1)?,
        }
    }
    Some(scale)
}

/// Appends the least code, then the greatest, first and last less that, then the sum, unless the sum overflows.
fn summarise(form: Form, codes: &[i64], out: &mut Vec<u8>) -> bool {
    let (first, last) = (codes[0], codes[codes.len() - 1]);
    let (min, max, sum) = if let Form::Bits = form {
        let floats = codes.iter().map(|&code| form.value(code).to_f64());
        let (min, max, sum) = floats
            .fold((f64::MAX, f64::MIN, 0.0), |(min, max, sum), float| (min.min(float), max.max(float), sum + float));
        (float_word(min).rotate_left(1), float_word(max).rotate_left(1), sum.is_finite().then(|| float_word(sum)))
    } else {
        let (min, max, sum) = codes.iter().fold((first, first, 0i128), |(min, max, sum), &code| {
            (min.min(code), max.max(code), sum + i128::from(code))
        });
        (min, max, i64::try_from(sum).ok().map(|sum| sum.wrapping_sub(min.wrapping_mul(codes.len() as i64))))
    };
    let Some(sum) = sum else { return false };
    for field in [min, max.wrapping_sub(min), first.wrapping_sub(min), last.wrapping_sub(min), sum] {
        out.put_signed(field);
    }
    true
}

/// An encoded column whose header has been read.
pub struct Column<'a> {
    flags: u8,
    form: Form,
    /// As [`summarise`] wrote them, if the column is constant or summarised.
    summary: [i64; 5],
    rest: Reader<'a>,
}

impl<'a> Column<'a> {
    /// Other bytes may follow the column's own.
    #[inline]
    pub fn open(bytes: &'a [u8]) -> Decoded<Self> {
        let mut rest = Reader(bytes);
        let flags = rest.byte()?;
        let form = match flags & FORM {
            0 => Some(Form::Integer),
            1 => Scale::new(rest.byte()?).map(Form::Decimal),
            2 => Some(Form::Bits),
            _ => None,
        };
        let mut summary = [0; 5];
        let stored = if flags & SUMMARISED == 0 { usize::from(flags & CONSTANT != 0) } else { summary.len() };
        for field in &mut summary[..stored] {
            *field = rest.signed()?;
        }
        Ok(Self { flags, form: form.ok_or(Malformed("a column has an unknown form"))?, summary, rest })
    }

    /// Whether integers and floats are mixed, so that a summary gives them all as floats.
    pub fn is_mixed(&self) -> bool {
        self.flags & MIXED != 0
    }

    /// The summary, if it can be had without decoding.
    pub fn summary(&self, first_ms: i64, last_ms: i64, count: usize) -> Option<Summary> {
        if self.flags & (CONSTANT | SUMMARISED) == 0 || self.flags & (CORRECTED | ROUNDED) != 0 {
            return None;
        }
        let [least, max, first, last, sum] = self.summary;
        let [min, max, first, last] = [0, max, first, last].map(|offset| self.form.value(least.wrapping_add(offset)));
        let sum_of_codes = || match self.flags & CONSTANT {
            0 => Some(least.wrapping_mul(count as i64).wrapping_add(sum)),
            _ => least.checked_mul(count as i64),
        };
        let sum = match self.form {
            Form::Integer => Value::Integer(sum_of_codes()?),
            Form::Decimal(scale) => Value::Float(sum_of_codes()? as f64 / scale.power() as f64),
            Form::Bits if self.flags & CONSTANT == 0 => Value::Float(word_float(sum)),
            Form::Bits => Value::Float(Some(min.to_f64() * count as f64).filter(|sum| sum.is_finite())?),
        };
        Some(Summary { first_ms, last_ms, count: count as u64, sum, min, max, first, last })
    }

    /// Fills `words`, which has the column's length, and `is_float`. Unless `exact`, integers among floats may come as
    /// the floats that equal them.
    pub fn decode(mut self, exact: bool, words: &mut [i64], is_float: &mut Vec<bool>) -> Decoded<()> {
        if self.flags & CONSTANT == 0 {
            integers::decode(&mut self.rest, words)?;
            match self.form {
                Form::Integer => {}
                Form::Decimal(scale) => scale.float_words(words),
                Form::Bits => words.iter_mut().for_each(|word| *word = word.rotate_right(1)),
            }
        } else {
            words.fill(split_value(self.form.value(self.summary[0])).0);
        }
        fill(is_float, words.len(), !matches!(self.form, Form::Integer));
        if self.flags & CORRECTED != 0 {
            let corrections = self.next_column(words.len())?;
            words.iter_mut().zip(corrections).for_each(|(word, correction)| *word = word.wrapping_add(correction));
        }
        if self.is_mixed() && (exact || self.flags & ROUNDED != 0) {
            let types = self.next_column(words.len())?;
            for ((word, is_float), code) in words.iter_mut().zip(is_float).zip(types) {
                let float = word_float(*word);
                if code != WHOLE_FLOAT && is_whole(float) {
                    (*word, *is_float) = ((float as i64).wrapping_add(code / 2), false);
                }
            }
        }
        Ok(())
    }

    fn next_column(&mut self, length: usize) -> Decoded<Vec<i64>> {
        let mut column = vec![0; length];
        integers::decode(&mut self.rest, &mut column).map(|()| column)
    }
}
