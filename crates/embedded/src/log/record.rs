//! The four kinds of change. A change is applied from its record, so a restart repeats exactly what happened.

use bytes::Bytes;
use tidemark_model::{Point, Result, Tag, Timestamp, Uid, Window};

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
/// The control bytes and the longest fields, the last written as a whole word.
const MAX_POINT_BYTES: usize = 2 + 5 + 5 + 6 + 8;

pub enum Record<'a> {
    Points(Points<'a>),
    Entries(Vec<(Bytes, Option<Bytes>)>),
    Series(Vec<(SeriesId, Vec<Tag>)>),
    Delete(Tombstone),
}

impl<'a> Record<'a> {
    pub fn decode(record: &'a [u8]) -> Decoded<Self> {
        let mut reader = Reader(record);
        match reader.byte()? {
            POINTS => Ok(Self::Points(Points(reader.0))),
            ENTRIES => decode_entries(&Bytes::copy_from_slice(reader.0)).map(Self::Entries),
            SERIES => decode_series(reader).map(Self::Series),
            DELETE => Tombstone::decode(&mut reader).map(Self::Delete),
            _ => Err(Malformed("a record is of an unknown kind")),
        }
    }
}

/// Sets `out` to a record of points. Each gives its family, ordinal and time as changes from the point before.
#[inline]
pub fn encode_points(points: impl Iterator<Item = Result<(SeriesId, Point)>>, out: &mut Vec<u8>) -> Result<()> {
    out.clear();
    out.reserve(1 + 10 * points.size_hint().1.unwrap_or(0) + MAX_POINT_BYTES);
    out.push(POINTS);
    let mut previous = [0i64; 3];
    for point in points {
        let (series, point) = point?;
        let (word, is_float) = split_value(point.value);
        let current = [series.family.0.into(), series.ordinal.into(), point.time.ms()];
        let change = |field: usize| zigzag(current[field] - previous[field]);
        let fields = [change(0), change(1), change(2), if is_float { word as u64 } else { zigzag(word) }];
        previous = current;

        let mut end = out.len() + 2;
        let start = end - 2;
        out.extend_from_slice(&[0; MAX_POINT_BYTES]);
        let mut control = usize::from(point.time.in_millis()) * IN_MILLIS + usize::from(is_float) * FLOAT;
        for (place, field) in fields.into_iter().enumerate() {
            out[end..end + 8].copy_from_slice(&field.to_le_bytes());
            control |= byte_length(field) << (4 * place);
            end += byte_length(field);
        }
        out[start..start + 2].copy_from_slice(&(control as u16).to_le_bytes());
        out.truncate(end);
    }
    Ok(())
}

pub struct Points<'a>(&'a [u8]);

impl Points<'_> {
    #[inline]
    pub fn each(self, mut take: impl FnMut(SeriesId, Point)) -> Decoded<()> {
        let (bytes, mut offset) = (self.0, 0);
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
            take(SeriesId { family: Family(family), ordinal }, Point { time, value });
        }
        Ok(())
    }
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
