//! Reads all of a file, going on past damage, and copies what is sound if asked to.

use tidemark_model::Result;

use super::{Report, tolerate};
use crate::file::{Files, PageFile, PageRef, readable_entries, readable_leaves};
use crate::index::{IndexFile, IndexWriter};
use crate::segment::{ChunkDecoder, Holding, Segment, SegmentWriter};
use crate::wire::Malformed;

/// Runs a check of a file's pages, and says whether the file is sound.
fn check(file: &PageFile, report: &mut Report, pages: impl FnOnce(&mut Report) -> Result<()>) -> Result<bool> {
    let faults = report.damage.len();
    (report.files, report.bytes) = (report.files + 1, report.bytes + file.info.size);
    pages(report)?;
    tolerate(file.read(file.info.footer, &mut Vec::new()), &mut report.damage)?;
    // Pages say where damage is. This finds it in the few bytes outside them, and in any page that nothing uses.
    if report.damage.len() == faults {
        tolerate(file.stream(|_| Ok(())), &mut report.damage)?;
    }
    Ok(report.damage.len() == faults)
}

pub fn check_index(index: &IndexFile, mut copy: Option<&mut IndexWriter>, report: &mut Report) -> Result<bool> {
    check(&index.file, report, |report| {
        for page in index.filter.pages() {
            tolerate(index.file.read(page, &mut Vec::new()), &mut report.damage)?;
        }
        readable_entries(&index.file, index.root, &mut report.damage, |key, value, _| {
            copy.as_mut().map_or(Ok(()), |copy| copy.add(key, value))
        })
    })
}

pub fn check_segment(segment: &Segment, mut copy: Option<&mut SegmentWriter>, report: &mut Report) -> Result<bool> {
    let file = &segment.file;
    check(file, report, |report| {
        readable_entries(file, segment.clocks, &mut report.damage, |_, _, _| Ok(()))?;
        readable_entries(file, segment.directory, &mut report.damage, |key, value, damage| {
            let holding = Holding::decode(key, value).map_err(|malformed| file.damage(file.info.footer, malformed));
            let Some(holding) = tolerate(holding, damage)? else { return Ok(()) };
            let mut decoder = ChunkDecoder::new(segment);
            for page in readable_leaves(file, holding.root, damage)? {
                let read = check_page(segment, &holding, page, &mut decoder, |decoder| {
                    report.points += decoder.run.len() as u64;
                    let ChunkDecoder { page, run, .. } = decoder;
                    let Some(copy) = &mut copy else { return Ok(()) };
                    copy.add_encoded(page.chunk.ordinal, &run.times, &run.in_millis, page.values())
                });
                tolerate(read, damage)?;
            }
            copy.as_mut().map_or(Ok(()), |copy| copy.end_family(holding.family, holding.rounded_before_ms))
        })
    })
}

/// Passes on each sound chunk of a page, and fails at the end if any was not.
fn check_page(
    segment: &Segment,
    holding: &Holding,
    page: PageRef,
    decoder: &mut ChunkDecoder<'_>,
    mut take: impl FnMut(&ChunkDecoder<'_>) -> Result<()>,
) -> Result<()> {
    let mut damage = Vec::new();
    decoder.load(page)?;
    while decoder.advance()? {
        if tolerate(decoder.decode(true), &mut damage)?.is_none() {
            continue;
        }
        let (chunk, times) = (&decoder.page.chunk, &decoder.run.times);
        let agrees = times.is_sorted_by(|earlier, later| earlier < later)
            && [times[0], times[chunk.count - 1]] == [chunk.first_ms, chunk.last_ms]
            && [chunk.first_ms, chunk.last_ms].iter().all(|&ms| holding.window.contains(ms))
            && holding.ordinals.contains(chunk.ordinal);
        if agrees {
            take(decoder)?;
        } else {
            damage.push(segment.file.damage(page, Malformed("a chunk disagrees with its header or the directory")));
        }
    }
    damage.into_iter().next().map_or(Ok(()), Err)
}

pub fn salvage_index(files: &Files, index: &IndexFile) -> Result<Option<IndexFile>> {
    let mut copy = IndexWriter::create(files, index.entries)?;
    check_index(index, Some(&mut copy), &mut Report::default())?;
    copy.finish()
}

pub fn salvage_segment(files: &Files, segment: &Segment) -> Result<Option<Segment>> {
    let mut copy = SegmentWriter::create(files)?;
    check_segment(segment, Some(&mut copy), &mut Report::default())?;
    copy.finish()
}
