//! The qualifiers of annotations and histograms: a prefix, then the plain offset in two bytes of seconds or four of
//! milliseconds.

use std::ops::Deref;

use tidemark_model::Timestamp;

use crate::ROW_SPAN_MS;

/// The qualifier of an annotation or a histogram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectQualifier {
    bytes: [u8; 5],
    length: usize,
}

impl ObjectQualifier {
    pub(crate) fn new(prefix: u8, time: Timestamp) -> Self {
        let offset_ms = (time.ms() % ROW_SPAN_MS) as u32;
        if time.in_millis() {
            let [a, b, c, d] = offset_ms.to_be_bytes();
            Self { bytes: [prefix, a, b, c, d], length: 5 }
        } else {
            let [_, _, high, low] = (offset_ms / 1000).to_be_bytes();
            Self { bytes: [prefix, high, low, 0, 0], length: 3 }
        }
    }
}

impl Deref for ObjectQualifier {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}
