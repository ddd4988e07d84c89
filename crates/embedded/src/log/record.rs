//! The four kinds of change, and their bytes in the log.

use std::borrow::Cow;

use bytes::Bytes;
use multiversion::multiversion;
use tidemark_model::{Point, Tag, Timestamp, Uid, Window};

use crate::ids::{Family, SeriesId};
use crate::run::{join_value, split_value};
use crate::tombstone::Tombstone;
use crate::wire::{Decoded, Malformed, Put, Reader, byte_length, short_word_at, unzigzag, zigzag};

const POINTS: u8 = 1;
const ENTRIES: u8 = 2;
const SERIES: u8 = 3;
const DELETE: u8 = 4;

/// A point's two control bytes hold the lengths of its four fields, four bits each. The first two never need their
/// top bits, which say this instead.
const IN_MILLIS: usize = 1 << 3;
const FLOAT: usize = 1 << 7;
/// Each field is written as a whole word, which the next overlaps.
const MAX_POINT_BYTES: usize = 2 + 4 * 8;

pub enum Record<'a> {
    Points(Cow<'a, [(SeriesId, Point)]>),
    Entries(Vec<(Bytes, Option<Bytes>)>),
    Series(Vec<(SeriesId, Vec<Tag>)>),
    Delete(Tombstone),
}

impl Record<'_> {
    pub fn decode(record: &[u8]) -> Decoded<Self> {
        let mut reader = Reader(record);
        match reader.byte()? {
            POINTS => decode_points(reader.0).map(|points| Self::Points(points.into())),
            ENTRIES => decode_entries(&Bytes::copy_from_slice(reader.0)).map(Self::Entries),
            SERIES => decode_series(reader).map(Self::Series),
            DELETE => Tombstone::decode(&mut reader).map(Self::Delete),
            _ => Err(Malformed("a record is of an unknown kind")),
        }
    }
}

/// A record of points, in the memory of `room`. Each gives its family, ordinal and time as changes from the one before.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
pub fn encode_points<'a>(points: &[(SeriesId, Point)], room: &'a mut Vec<u8>) -> &'a [u8] {
    room.resize(room.len().max(1 + points.len() * MAX_POINT_BYTES), 0);
    let (out, mut length, mut previous) = (room.as_mut_slice(), 1, [0i64; 3]);
    out[0] = POINTS;
    for &(series, point) in points {
        let (word, is_float) = split_value(point.value);
        let current = [series.family.0.into(), series.ordinal.into(), point.time.ms()];
        let change = |field: usize| zigzag(current[field] - previous[field]);
        let fields = [change(0), change(1), change(2), if is_float { word as u64 } else { zigzag(word) }];
        let mut control = usize::from(point.time.in_millis()) * IN_MILLIS + usize::from(is_float) * FLOAT;
        let (out, mut end) = (&mut out[length..][..MAX_POINT_BYTES], 2);
        for (place, field) in fields.into_iter().enumerate() {
            out[end..end + 8].copy_from_slice(&field.to_le_bytes());
            control |= byte_length(field) << (4 * place);
            end += byte_length(field);
        }
        out[..2].copy_from_slice(&(control as u16).to_le_bytes());
        (length, previous) = (length + end, current);
    }
    &out[..length]
}

fn decode_points(bytes: &[u8]) -> Decoded<Vec<(SeriesId, Point)>> {
    let (mut points, mut offset) = (Vec::with_capacity(bytes.len() / 4), 0);
    let (mut family, mut ordinal, mut ms) = (0u32, 0u32, 0i64);
    while offset < bytes.len() {
        let control = short_word_at(bytes, offset, 2) as usize;
        offset += 2;
        let mut field = |length: usize| {
            offset += length;
            short_word_at(bytes, offset - length, length)
        };
        family = family.wrapping_add(unzigzag(field(control & 7)) as u32);
        ordinal = ordinal.wrapping_add(unzigzag(field(control >> 4 & 7)) as u32);
        ms = ms.wrapping_add(unzigzag(field(control >> 8 & 15)));
        let (word, is_float) = (field(control >> 12), control & FLOAT != 0);
        if offset > bytes.len() || !Window::ALL.contains(ms) {
            return Err(Malformed("a point is malformed"));
        }
        let value = join_value(if is_float { word as i64 } else { unzigzag(word) }, is_float);
        let time = Timestamp::from_stored(ms, control & IN_MILLIS != 0);
        points.push((SeriesId { family: Family(family), ordinal }, Point { time, value }));
    }
    Ok(points)
}

/// A record of changes to index entries, which take effect together.
pub struct Edits(Vec<u8>);

impl Default for Edits {
    fn default() -> Self {
        Self(vec![ENTRIES])
    }
}

impl Edits {
    pub fn set(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.0.put_bytes(key);
        self.0.put_varint(value.map_or(0, |value| value.len() as u64 + 1));
        self.0.extend_from_slice(value.unwrap_or_default());
    }

    pub fn set_number(&mut self, key: &[u8], number: u64) {
        let mut value = Vec::new();
        value.put_varint(number);
        self.set(key, Some(&value));
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 1
    }

    pub fn record(&self) -> &[u8] {
        &self.0
    }
}

/// The keys and values share the memory of `bytes`.
fn decode_entries(bytes: &Bytes) -> Decoded<Vec<(Bytes, Option<Bytes>)>> {
    let (mut reader, mut entries) = (Reader(bytes), Vec::new());
    while !reader.is_empty() {
        let key = reader.bytes()?;
        let value = reader.narrow::<usize>()?.checked_sub(1).map(|length| reader.take(length)).transpose()?;
        entries.push((bytes.slice_ref(key), value.map(|value| bytes.slice_ref(value))));
    }
    Ok(entries)
}

pub fn encode_series<'a>(series: impl Iterator<Item = (SeriesId, &'a [Tag])>) -> Vec<u8> {
    let mut out = vec![SERIES];
    for (id, tags) in series {
        [id.family.0.into(), id.ordinal.into(), tags.len() as u64]
            .into_iter()
            .for_each(|number| out.put_varint(number));
        tags.iter().flat_map(|tag| [tag.key, tag.value]).for_each(|uid| out.put_varint(uid.0));
    }
    out
}

fn decode_series(mut reader: Reader<'_>) -> Decoded<Vec<(SeriesId, Vec<Tag>)>> {
    let mut series = Vec::new();
    while !reader.is_empty() {
        let id = SeriesId { family: Family(reader.narrow()?), ordinal: reader.narrow()? };
        series.push((id, reader.list(|reader| Ok(Tag { key: Uid(reader.varint()?), value: Uid(reader.varint()?) }))?));
    }
    Ok(series)
}

pub fn encode_delete(tombstone: &Tombstone) -> Vec<u8> {
    let mut out = vec![DELETE];
    tombstone.encode(&mut out);
    out
}
