//! Hands arbitrary bytes to each decoder, as if they had passed their checksum.

use crate::codec::values::{Column, Encoder};
use crate::file::EntriesCursor;
use crate::head::Head;
use crate::index::series_entries::each_in_block;
use crate::index::{annotations, decode_tags, histograms, table};
use crate::log::record::Record;
use crate::manifest::Manifest;
use crate::run::{Run, word_float};
use crate::segment::{ChunkPage, Holding};
use crate::wire::Decoded;

/// The entry point for a fuzzer. The first byte chooses the decoder.
pub fn fuzz(input: &[u8]) {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let (front, back) = bytes.split_at(bytes.len() / 2);
    let _refusal = match choice % 11 {
        0 => chunks(bytes),
        1 => record(bytes),
        2 => entries(bytes),
        3 => Manifest::decode_body(bytes).map(drop),
        4 => Holding::decode(&[0], Some(bytes)).map(drop),
        5 => each_in_block(bytes, |_, _| {}).and(decode_tags(bytes).map(drop)),
        6 => histograms::decode(0, bytes).map(drop),
        7 => annotations::decode_key(front).and_then(|(series, _)| annotations::decode(series, 0, back)).map(drop),
        8 => table::decode_cell(front, back).map(drop),
        9 => column(bytes, usize::from(choice) * 3),
        _ => round_trip(bytes),
    };
}

fn column(bytes: &[u8], count: usize) -> Decoded<()> {
    let column = Column::open(bytes)?;
    column.summary(0, 1, count);
    column.decode(true, &mut vec![0; count], &mut Vec::new())
}

fn chunks(bytes: &[u8]) -> Decoded<()> {
    let mut page = ChunkPage::default();
    page.bytes = bytes.to_vec();
    while page.advance()? {
        column(page.padded_values(), page.chunk.count)?;
    }
    Ok(())
}

fn record(bytes: &[u8]) -> Decoded<()> {
    let Record::Points(points) = Record::decode(bytes)? else { return Ok(()) };
    let mut head = Head::default();
    head.push(&points);
    if let Some(buffer) = points.last().and_then(|&(series, _)| head.buffer(series)) {
        buffer.read(buffer.records(), &mut Run::default());
    }
    Ok(())
}

fn entries(bytes: &[u8]) -> Decoded<()> {
    let mut cursor = EntriesCursor::default();
    cursor.load(bytes.into())?;
    cursor.seek(b"m")?;
    while cursor.advance()? {
        cursor.value();
    }
    Ok(())
}

/// Takes the bytes as values, which must come back as they went in.
fn round_trip(bytes: &[u8]) -> Decoded<()> {
    let value = |&[shape, ref word @ ..]: &[u8; 9]| {
        let word = i64::from_le_bytes(*word) >> (shape % 64);
        let float = if shape & 64 == 0 { word_float(word) } else { word as f64 / 100.0 };
        if shape >= 128 && float.is_finite() { (float.to_bits() as i64, true) } else { (word, false) }
    };
    let (words, is_float): (Vec<_>, Vec<_>) = bytes.as_chunks().0.iter().map(value).unzip();
    if !words.is_empty() {
        let (mut encoded, mut decoded) = (Vec::new(), (vec![0; words.len()], Vec::new()));
        Encoder::default().encode(&words, &is_float, &mut encoded);
        assert_eq!(
            Column::open(&encoded).and_then(|column| column.decode(true, &mut decoded.0, &mut decoded.1)),
            Ok(())
        );
        assert_eq!(decoded, (words, is_float));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_bytes_make_a_decoder_panic() {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..20_000 {
            let mut input: Vec<u8> = (0..rng.usize(..200)).map(|_| rng.u8(..) >> (3 * rng.u8(..3))).collect();
            input.insert(0, rng.u8(..));
            super::fuzz(&input);
        }
    }
}
