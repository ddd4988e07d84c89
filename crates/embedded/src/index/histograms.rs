//! Histograms: one entry each, keyed by series and time.

use tidemark_model::{Bucket, Histogram, Result, Sink, Timestamp, Window};

use super::{Key, Space};
use crate::ids::{Family, SeriesId};
use crate::log::record::Edits;
use crate::version::Version;
use crate::wire::{Decoded, Put, Reader};

fn key(series: SeriesId, ms: i64) -> Key {
    Key::of_family(Space::Histogram, series.family).number(series.ordinal).time(ms)
}

pub fn put(edits: &mut Edits, series: SeriesId, time: Timestamp, histogram: &Histogram) {
    let mut value = vec![time.in_millis().into(), histogram.codec];
    [histogram.underflow, histogram.overflow, histogram.buckets.len() as u64]
        .into_iter()
        .for_each(|n| value.put_varint(n));
    // Round bounds end in zero bits, and each bucket mostly begins where the last ended.
    let mut bound = 0;
    for bucket in &histogram.buckets {
        for next in [bucket.low, bucket.high].map(f32::to_bits) {
            value.put_varint((next ^ std::mem::replace(&mut bound, next)).reverse_bits().into());
        }
        value.put_varint(bucket.count);
    }
    edits.set(&key(series, time.ms()), Some(&value));
}

pub fn decode(ms: i64, value: &[u8]) -> Decoded<(Timestamp, Histogram)> {
    let mut reader = Reader(value);
    let [in_millis, codec] = reader.array()?;
    let (underflow, overflow, mut bound) = (reader.varint()?, reader.varint()?, 0);
    let buckets = reader.list(|reader| {
        let mut next_bound = || {
            bound ^= reader.narrow::<u32>()?.reverse_bits();
            Ok(f32::from_bits(bound))
        };
        Ok(Bucket { low: next_bound()?, high: next_bound()?, count: reader.varint()? })
    })?;
    Ok((Timestamp::from_stored(ms, in_millis != 0), Histogram { codec, buckets, underflow, overflow }))
}

/// Passes on the time and encoded value of each histogram that a series has in a window.
fn each(
    version: &Version,
    series: SeriesId,
    window: Window,
    mut take: impl FnMut(i64, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut cursor = version.cursor(Key::of_family(Space::Histogram, series.family).number(series.ordinal));
    cursor.seek(&key(series, window.start_ms))?;
    while let Some((ms, value)) = cursor.next_entry()? {
        let ms = Reader(ms).ordered()? as i64;
        if ms >= window.end_ms {
            break;
        }
        take(ms, value)?;
    }
    Ok(())
}

/// `series` gives each one's position in its batch, and its ordinal.
pub fn read(
    version: &Version,
    family: Family,
    mut series: impl Iterator<Item = (usize, u32)>,
    window: Window,
    sink: &mut dyn Sink,
) -> Result<()> {
    series.try_for_each(|(position, ordinal)| {
        each(version, SeriesId { family, ordinal }, window, |ms, value| {
            let (time, histogram) = decode(ms, value)?;
            sink.histogram(position, time, &histogram)
        })
    })
}

pub fn remove(version: &Version, series: SeriesId, window: Window, edits: &mut Edits) -> Result<()> {
    each(version, series, window, |ms, _| {
        edits.set(&key(series, ms), None);
        Ok(())
    })
}

pub fn has_any(version: &Version, series: SeriesId) -> Result<bool> {
    Ok(version.cursor(Key::of_family(Space::Histogram, series.family).number(series.ordinal)).next_entry()?.is_some())
}
