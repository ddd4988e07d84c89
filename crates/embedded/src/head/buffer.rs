//! One series' recent points, in arrival order, at about three bytes each.
//!
//! A buffer only grows, so a count of records is a snapshot. A point's record is a control byte, the change in its
//! time step, and the change in its code. The control byte holds both lengths, so neither end branches on the data.

use std::ops::Range;

use tidemark_model::{Point, Value, Window};

use crate::codec::decimal::{MAX_MANTISSA, Scale};
use crate::run::{Run, float_word, split_value, uniform};
use crate::wire::{byte_length, short_word_at, unzigzag, word_at, zigzag};

/// A control byte: the record's length in bits 0 to 3, the time's in bits 4 to 6, and this.
const FLOAT: u8 = 0x80;
/// No time takes seven bytes, which frees these. One byte of [`Form`] follows.
const NEW_FORM: u8 = 0x70;
/// The two ends of a window follow.
const DELETE: u8 = 0x71;

/// A point is written as two whole words, of which the second may overlap the first.
const POINT_BYTES: usize = 16;
/// A change of form, and a point.
const MAX_WRITE_BYTES: usize = 2 + POINT_BYTES;
const FIRST_CAPACITY: usize = 64;

/// How points are coded until further notice.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Form(u8);

impl Form {
    const MILLIS: u8 = 0x80;
    /// In place of a scale: a code is the integer, or the float's bits.
    const WORDS: u8 = 0x7F;

    fn new(scale: Option<Scale>, in_millis: bool) -> Self {
        Self(scale.map_or(Self::WORDS, Scale::places) | if in_millis { Self::MILLIS } else { 0 })
    }

    #[inline]
    fn scale(self) -> Option<Scale> {
        Scale::new(self.0 & !Self::MILLIS)
    }

    #[inline]
    fn in_millis(self) -> bool {
        self.0 & Self::MILLIS != 0
    }

    #[inline]
    fn code(self, value: Value) -> Option<i64> {
        match (self.scale(), value) {
            (None, _) => Some(split_value(value).0),
            (Some(scale), Value::Float(float)) => scale.exact(float),
            (Some(scale), Value::Integer(integer)) if scale.places() == 0 => Some(integer),
            (Some(scale), Value::Integer(integer)) => {
                integer.checked_mul(scale.power()).filter(|mantissa| mantissa.unsigned_abs() < MAX_MANTISSA)
            }
        }
    }

    /// Turns codes into words, and fills in the units.
    fn finish(self, run: &mut Run, positions: Range<usize>) {
        run.in_millis[positions.clone()].fill(self.in_millis());
        let Some(scale) = self.scale() else { return };
        let (words, is_float) = (&mut run.words[positions.clone()], &run.is_float[positions]);
        match uniform(is_float) {
            Some(true) => scale.float_words(words),
            Some(false) if scale.places() == 0 => {}
            _ => {
                for (word, &is_float) in words.iter_mut().zip(is_float) {
                    let float = scale.float(*word);
                    let integer = if scale.places() == 0 { *word } else { float as i64 };
                    *word = if is_float { float_word(float) } else { integer };
                }
            }
        }
    }
}

#[derive(Default)]
pub struct Buffer {
    bytes: Box<[u8]>,
    length: u32,
    last_ms: i64,
    last_code: i64,
    step_ms: i32,
    records: u32,
    form: Form,
    last_is_float: bool,
    /// Whether some point is no later than the one before it, or some were deleted.
    disordered: bool,
}

/// The step to expect next. The leap from 1970 to the first point, and any other long one, predicts nothing.
#[inline]
fn expected_step(step_ms: i64) -> i32 {
    step_ms.try_into().unwrap_or(0)
}

impl Buffer {
    pub fn records(&self) -> u32 {
        self.records
    }

    pub fn capacity(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.bytes.len() - self.length as usize >= MAX_WRITE_BYTES
    }

    /// Makes room, and says how many bytes that took.
    #[cold]
    pub fn grow(&mut self) -> usize {
        let mut bytes = std::mem::take(&mut self.bytes).into_vec();
        let more = (bytes.len() / 2).max(FIRST_CAPACITY);
        bytes.reserve_exact(more);
        bytes.resize(bytes.len() + more, 0);
        self.bytes = bytes.into();
        more
    }

    /// Reads what a push will touch, to bring it into the processor's cache.
    #[inline]
    pub fn touch(&self) -> u8 {
        self.bytes.get(self.length as usize + POINT_BYTES / 2).copied().unwrap_or(0) ^ self.form.0
    }

    fn push_record(&mut self, record: &[u8]) {
        self.bytes[self.length as usize..][..record.len()].copy_from_slice(record);
        (self.length, self.records) = (self.length + record.len() as u32, self.records + 1);
    }

    /// There must be room.
    #[inline(always)]
    pub fn push(&mut self, point: Point) {
        let code = match self.form.code(point.value) {
            Some(code) if self.form.in_millis() == point.time.in_millis() => code,
            _ => self.change_form(point),
        };
        let step_ms = point.time.ms() - self.last_ms;
        let (time, change) = (zigzag(step_ms - i64::from(self.step_ms)), zigzag(code.wrapping_sub(self.last_code)));
        let time_length = byte_length(time) % 8;
        let (length, is_float) = (1 + time_length + byte_length(change), matches!(point.value, Value::Float(_)));
        let control = (time_length << 4 | length) as u8 | if is_float { FLOAT } else { 0 };
        let record = &mut self.bytes[self.length as usize..][..POINT_BYTES];
        record[..8].copy_from_slice(&(time << 8 | u64::from(control)).to_le_bytes());
        record[1 + time_length..][..8].copy_from_slice(&change.to_le_bytes());
        self.length += length as u32;
        self.disordered |= step_ms <= 0;
        (self.last_ms, self.step_ms) = (point.time.ms(), expected_step(step_ms));
        (self.last_code, self.last_is_float) = (code, is_float);
        self.records += 1;
    }

    /// Moves to a form that holds the point, and returns its code.
    #[cold]
    fn change_form(&mut self, point: Point) -> i64 {
        let scale = self.form.scale().and_then(|scale| match point.value {
            Value::Float(float) => scale.raised_for(float),
            Value::Integer(_) => self.form.code(point.value).map(|_| scale),
        });
        self.form = Form::new(scale, point.time.in_millis());
        self.push_record(&[NEW_FORM, self.form.0]);
        self.form.code(point.value).expect("the form was chosen for this value")
    }

    pub fn delete(&mut self, window: Window) {
        self.push_record(&[&[DELETE][..], &window.start_ms.to_le_bytes(), &window.end_ms.to_le_bytes()].concat());
        self.disordered = true;
    }

    /// The time of the latest point, if that is known without decoding.
    pub fn latest_ms(&self) -> Option<i64> {
        (!self.disordered).then_some(self.last_ms)
    }

    /// Decodes only the point that arrived last.
    pub fn read_last(&self, run: &mut Run) {
        run.resize(1);
        (run.times[0], run.words[0], run.is_float[0]) = (self.last_ms, self.last_code, self.last_is_float);
        self.form.finish(run, 0..1);
    }

    /// Decodes the first `records` records, into ascending time.
    pub fn read(&self, records: u32, run: &mut Run) {
        let bytes = &*self.bytes;
        let mut end = records as usize;
        run.resize(end);
        let (mut offset, mut length, mut form) = (0, 0, Form::default());
        let (mut ms, mut step_ms, mut code) = (0i64, 0, 0i64);
        while length < end {
            let start = length;
            let columns = run.times[start..end].iter_mut().zip(&mut run.words[start..]).zip(&mut run.is_float[start..]);
            for ((time, word), is_float) in columns {
                // A whole point's room was free when each record was written.
                let record = &bytes[offset..offset + POINT_BYTES];
                let (time_length, record_length) = (usize::from(record[0] >> 4 & 7), usize::from(record[0] & 15));
                if time_length == 7 {
                    break;
                }
                let step = i64::from(step_ms) + unzigzag(short_word_at(record, 1, time_length));
                (ms, step_ms) = (ms + step, expected_step(step));
                code = code.wrapping_add(unzigzag(short_word_at(
                    record,
                    1 + time_length,
                    record_length - 1 - time_length,
                )));
                (*time, *word, *is_float) = (ms, code, record[0] & FLOAT != 0);
                offset += record_length;
                length += 1;
            }
            form.finish(run, start..length);
            if length == end {
                break;
            }
            end -= 1;
            if bytes[offset] == NEW_FORM {
                form = Form(bytes[offset + 1]);
                offset += 2;
            } else {
                let window = Window::new(word_at(bytes, offset + 1) as i64, word_at(bytes, offset + 9) as i64);
                let kept = drop_window(run, length, window);
                (end, length) = (end - (length - kept), kept);
                offset += 17;
            }
        }
        run.resize(length);
        if self.disordered && !run.times.is_sorted_by(|earlier, later| earlier < later) {
            run.sort();
        }
    }
}

/// Closes up the first `length` points without those in a window, and says how many remain.
fn drop_window(run: &mut Run, length: usize, window: Window) -> usize {
    let mut kept = 0;
    for position in 0..length {
        if !window.contains(run.times[position]) {
            run.set(kept, run.point(position));
            kept += 1;
        }
    }
    kept
}
