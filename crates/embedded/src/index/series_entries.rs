//! The entries that find a series: by ordinal, by one tag, and by all its tags.
//!
//! Each flush adds entries of its own for its new series, so none is ever read to be rewritten.

use tidemark_model::{Result, Tag, Uid};

use super::{Key, Space};
use crate::ids::{Family, each_range, encode_ordinals};
use crate::wire::{Decoded, Put, Reader};

const BLOCK_SERIES: usize = 32;

/// In ascending order of ordinal.
pub type Members<'a> = [(u32, &'a [Tag])];

/// Passes on the entries for some series of some families, in order of key.
pub fn derive(families: &[(Family, &Members<'_>)], mut emit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
    let mut value = Vec::new();
    let mut emit = |key: Key, encode: &dyn Fn(&mut Vec<u8>)| {
        value.clear();
        encode(&mut value);
        emit(&key, &value)
    };
    for &(family, members) in families {
        for block in members.chunks(BLOCK_SERIES) {
            let key = Key::of_family(Space::KeyBlock, family).number(block[block.len() - 1].0);
            emit(key, &|out| encode_block(block, out))?;
        }
    }
    for &(family, members) in families {
        let count = members.last().map_or(0, |&(ordinal, _)| u64::from(ordinal) + 1);
        emit(Key::of_family(Space::OrdinalCount, family), &|out| out.put_varint(count))?;
    }
    for &(family, members) in families {
        let mut postings: Vec<(Tag, u32)> =
            members.iter().flat_map(|&(ordinal, tags)| tags.iter().map(move |&tag| (tag, ordinal))).collect();
        postings.sort_unstable();
        for posting in postings.chunk_by(|a, b| a.0 == b.0) {
            let (tag, base) = posting[0];
            let key = Key::of_family(Space::Posting, family).tags(&[tag]).number(base);
            emit(key, &|out| encode_ordinals(posting.iter().map(|&(_, ordinal)| ordinal - base), out))?;
        }
    }
    for &(family, members) in families {
        let mut by_tags = members.to_vec();
        by_tags.sort_unstable_by_key(|&(_, tags)| tags);
        for (ordinal, tags) in by_tags {
            emit(Key::of_family(Space::Series, family).tags(tags), &|out| out.put_varint(ordinal.into()))?;
        }
    }
    Ok(())
}

/// Each series is a 0 if it has the next ordinal and the same tag keys as the one before, or else a 1, its ordinal and
/// its keys. Then come the changes in its tag values.
pub fn encode_block(members: &Members<'_>, out: &mut Vec<u8>) {
    let mut previous: Option<(u32, &[Tag])> = None;
    for &(ordinal, tags) in members {
        let same_keys = |others: &[Tag]| others.iter().map(|tag| tag.key).eq(tags.iter().map(|tag| tag.key));
        let like = previous.filter(|&(before, others)| before + 1 == ordinal && same_keys(others));
        out.push(like.is_none().into());
        if like.is_none() {
            out.put_varint(ordinal.into());
            out.put_varint(tags.len() as u64);
            tags.iter().for_each(|tag| out.put_varint(tag.key.0));
        }
        for (place, tag) in tags.iter().enumerate() {
            let before = like.map_or(0, |(_, others)| others[place].value.0);
            out.put_signed(tag.value.0.wrapping_sub(before) as i64);
        }
        previous = Some((ordinal, tags));
    }
}

/// Passes on each series of a block.
#[inline]
pub fn each_in_block(block: &[u8], mut take: impl FnMut(u32, &[Tag])) -> Decoded<()> {
    let (mut reader, mut ordinal, mut tags) = (Reader(block), 0u32, Vec::new());
    while let Ok(first) = reader.byte() {
        if first == 0 {
            ordinal = ordinal.wrapping_add(1);
        } else {
            ordinal = reader.narrow()?;
            tags = reader.list(|reader| Ok(Tag { key: Uid(reader.varint()?), value: Uid(0) }))?;
        }
        for tag in &mut tags {
            tag.value.0 = tag.value.0.wrapping_add_signed(reader.signed()?);
        }
        take(ordinal, &tags);
    }
    Ok(())
}

/// Passes on each ordinal of a posting, whose key ends in `base`.
#[inline]
pub fn each_in_posting(base: u64, posting: &[u8], mut take: impl FnMut(u32)) -> Decoded<()> {
    each_range(posting, |range| range.for_each(|offset| take((base as u32).wrapping_add(offset))))
}
