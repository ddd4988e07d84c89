//! Histograms, one to a cell, in the encoding of OpenTSDB's `SimpleHistogramDecoder`.
//!
//! ```text
//! codec: u8 | buckets: u16 | (low: f32, high: f32, count: varint)* | underflow: varint | overflow: varint
//! ```

use tidemark_model::{Bucket, Histogram, Timestamp};

use crate::{Malformed, ObjectQualifier};

/// The first byte of a histogram's qualifier.
pub const PREFIX: u8 = 0x06;
/// The most buckets that a cell can hold. OpenTSDB reads their number as a signed 16-bit integer.
pub const MAX_BUCKETS: usize = i16::MAX as usize;

const CUT_SHORT: Malformed = Malformed("a histogram is cut short");
/// A varint has up to eight bytes of seven bits, low bits first, and then one of eight.
const SHORT_GROUPS: u32 = 8;

/// The qualifier of the histogram at a time.
pub fn qualifier(time: Timestamp) -> ObjectQualifier {
    ObjectQualifier::new(PREFIX, time)
}

/// The time of a cell in the row with this base time, if its qualifier is a histogram's.
pub fn time(base_secs: u32, qualifier: &[u8]) -> Option<Timestamp> {
    let (offset_ms, in_millis) = match *qualifier {
        [PREFIX, high, low] => (u32::from(u16::from_be_bytes([high, low])) * 1000, false),
        [PREFIX, a, b, c, d] => (u32::from_be_bytes([a, b, c, d]), true),
        _ => return None,
    };
    Some(Timestamp::from_stored(i64::from(base_secs) * 1000 + i64::from(offset_ms), in_millis))
}

/// The value of the cell of a histogram with at most [`MAX_BUCKETS`].
pub fn encode(histogram: &Histogram) -> Vec<u8> {
    let mut out = vec![histogram.codec];
    out.extend_from_slice(&(histogram.buckets.len() as u16).to_be_bytes());
    for bucket in &histogram.buckets {
        out.extend_from_slice(&bucket.low.to_be_bytes());
        out.extend_from_slice(&bucket.high.to_be_bytes());
        write_varint(bucket.count, &mut out);
    }
    write_varint(histogram.underflow, &mut out);
    write_varint(histogram.overflow, &mut out);
    out
}

/// Reads the value of a histogram's cell.
pub fn decode(value: &[u8]) -> Result<Histogram, Malformed> {
    let (&codec, body) = value.split_first().ok_or(CUT_SHORT)?;
    decode_body(codec, body)
}

/// Reads what follows the codec's id, which is also what writers send in base64.
pub fn decode_body(codec: u8, mut body: &[u8]) -> Result<Histogram, Malformed> {
    let bytes = &mut body;
    let mut buckets = Vec::new();
    for _ in 0..u16::from_be_bytes(take(bytes)?) {
        let (low, high) = (f32::from_be_bytes(take(bytes)?), f32::from_be_bytes(take(bytes)?));
        buckets.push(Bucket { low, high, count: take_varint(bytes)? });
    }
    buckets.sort_by(|left, right| left.low.total_cmp(&right.low).then(left.high.total_cmp(&right.high)));
    Ok(Histogram { codec, buckets, underflow: take_varint(bytes)?, overflow: take_varint(bytes)? })
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Malformed> {
    let (taken, rest) = bytes.split_first_chunk().ok_or(CUT_SHORT)?;
    *bytes = rest;
    Ok(*taken)
}

fn write_varint(mut number: u64, out: &mut Vec<u8>) {
    for _ in 0..SHORT_GROUPS {
        if number < 0x80 {
            break;
        }
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn take_varint(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let mut number = 0;
    for group in 0..SHORT_GROUPS {
        let [byte] = take(bytes)?;
        number |= u64::from(byte & 0x7F) << (7 * group);
        if byte < 0x80 {
            return Ok(number);
        }
    }
    let [last] = take(bytes)?;
    Ok(number | u64::from(last) << (7 * SHORT_GROUPS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_histogram_has_opentsdbs_bytes() {
        let buckets = vec![Bucket { low: 0.0, high: 1.5, count: 300 }];
        let histogram = Histogram { codec: 2, buckets, underflow: 0, overflow: u64::MAX };
        let bytes = encode(&histogram);
        assert_eq!(hex::encode_upper(&bytes), "020001000000003FC00000AC0200FFFFFFFFFFFFFFFFFF");
        assert_eq!(decode(&bytes), Ok(histogram));
        assert!((0..bytes.len()).all(|length| decode(&bytes[..length]).is_err()));
    }

    #[test]
    fn a_qualifier_keeps_the_unit() {
        for written in [1_357_000_000, 1_357_000_000_000, 1_357_001_999_999] {
            let at = Timestamp::from_written(written).unwrap();
            assert_eq!(time(1_356_998_400, &qualifier(at)), Some(at));
        }
    }
}
