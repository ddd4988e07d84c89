//! Cuts files into pieces of whole lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::{Deserialize, Serialize};

use crate::console::{Console, Progress, Unit};

const PIECE_BYTES: usize = 512 << 10;
/// Far more than the limits on names and tags allow a point.
pub const MAX_LINE_BYTES: usize = 1 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];
const STANDARD_INPUT: &str = "-";

/// The text that an import reads.
pub type Input = Box<dyn Iterator<Item = Piece> + Send>;

/// One step through an [`Input`].
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Piece {
    /// The lines that follow are of this file.
    File(String),
    /// Whole lines, each ended by a line feed unless it is its file's last.
    Lines(Vec<u8>),
    /// One line that is too long to keep.
    LongLine,
    /// Why the input ends early.
    Unreadable(String),
}

/// Reads the files one after another. That all of them can be opened is checked first.
pub fn read(paths: Vec<PathBuf>, console: Arc<dyn Console + Send>) -> Result<Input> {
    let mut total = Some(0);
    for path in &paths {
        total = total.zip(size(path).with_context(|| format!("cannot read {}", path.display()))?).map(|(a, b)| a + b);
    }
    let done = Arc::new(AtomicU64::new(0));
    let counter = done.clone();
    let pieces = paths.into_iter().flat_map(move |path| -> Input {
        let name = if path == Path::new(STANDARD_INPUT) { "stdin".to_owned() } else { path.display().to_string() };
        let start = std::iter::once(Piece::File(name));
        match open(&path).and_then(|source| decode(Counted { source, bytes: counter.clone() })) {
            Ok(text) => Box::new(start.chain(Pieces::new(text))),
            Err(error) => Box::new(start.chain([Piece::Unreadable(error.to_string())])),
        }
    });
    Ok(Box::new(
        pieces
            .inspect(move |_| drop(console.progress(Progress { unit: Unit::Bytes, done: done.load(Relaxed), total }))),
    ))
}

/// `None` for a stream.
fn size(path: &Path) -> Result<Option<u64>> {
    if path == Path::new(STANDARD_INPUT) {
        return Ok(None);
    }
    let metadata = path.metadata()?;
    ensure!(!metadata.is_dir(), "it is a directory");
    Ok(metadata.is_file().then(|| File::open(path).map(|_| metadata.len())).transpose()?)
}

/// Opens a file, or for `-` standard input.
pub fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    Ok(if path == Path::new(STANDARD_INPUT) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

pub fn decode(source: impl Read + Send + 'static) -> io::Result<impl Read + Send> {
    let mut source = BufReader::with_capacity(PIECE_BYTES / 2, source);
    let bytes: Box<dyn Read + Send> = if source.fill_buf()?.starts_with(&GZIP_MAGIC) {
        Box::new(MultiGzDecoder::new(source))
    } else {
        Box::new(source)
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(bytes))
}

struct Counted<R> {
    source: R,
    bytes: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|&length| _ = self.bytes.fetch_add(length as u64, Relaxed))
    }
}

/// Each piece holds what one read gave, so that lines from a slow pipe are not kept waiting.
pub struct Pieces<R> {
    /// `None` after the end.
    text: Option<BufReader<R>>,
    /// The start of a line whose end has not come.
    unfinished: Vec<u8>,
}

impl<R: Read> Pieces<R> {
    pub fn new(text: R) -> Self {
        Self { text: Some(BufReader::with_capacity(PIECE_BYTES, text)), unfinished: Vec::new() }
    }

    fn read(&mut self) -> io::Result<Option<Piece>> {
        let Some(text) = &mut self.text else { return Ok(None) };
        let mut lines = std::mem::take(&mut self.unfinished);
        loop {
            if lines.len() > MAX_LINE_BYTES {
                return text.skip_until(b'\n').map(|_| Some(Piece::LongLine));
            }
            let fresh = text.fill_buf()?;
            let Some((_, all_but_last)) = fresh.split_last() else {
                self.text = None;
                break;
            };
            // A carriage return at the very end may be the first half of a line end.
            let end = memchr::memrchr(b'\n', fresh).or_else(|| memchr::memrchr(b'\r', all_but_last));
            let (whole, rest) = fresh.split_at(end.map_or(fresh.len(), |end| end + 1));
            lines.extend_from_slice(whole);
            self.unfinished.extend_from_slice(rest);
            let length = fresh.len();
            text.consume(length);
            if end.is_some() {
                break;
            }
        }
        let is_lone = |&place: &usize| lines.get(place + 1) != Some(&b'\n');
        for place in memchr::memchr_iter(b'\r', &lines).filter(is_lone).collect::<Vec<_>>() {
            lines[place] = b'\n';
        }
        Ok((!lines.is_empty()).then_some(Piece::Lines(lines)))
    }
}

impl<R: Read> Iterator for Pieces<R> {
    type Item = Piece;

    fn next(&mut self) -> Option<Piece> {
        self.read().unwrap_or_else(|error| {
            self.text = None;
            Some(Piece::Unreadable(error.to_string()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives a few bytes at a time.
    struct Trickle<'a>(&'a [u8], fastrand::Rng);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            (&mut self.0).take(self.1.u64(1..9)).read(buffer)
        }
    }

    #[test]
    fn lines_are_the_same_wherever_reads_end() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let text: String = (0..60).map(|_| ["a", "bc", "\n", "\r\n", "\r"][rng.usize(..5)]).collect();
            let mut lines = Vec::new();
            for piece in Pieces::new(Trickle(text.as_bytes(), rng)) {
                let Piece::Lines(piece) = piece else { panic!("seed {seed}: {piece:?}") };
                lines.extend(String::from_utf8(piece).unwrap().lines().map(String::from));
            }
            assert_eq!(
                lines,
                text.replace("\r\n", "\n").replace('\r', "\n").lines().collect::<Vec<_>>(),
                "seed {seed}"
            );
        }
    }

    #[test]
    fn an_endless_line_is_skipped_and_the_next_is_read() {
        let text = [b"a\n", &vec![b'x'; 3 * MAX_LINE_BYTES][..], b"\nb"].concat();
        let expected = [Piece::Lines(b"a\n".to_vec()), Piece::LongLine, Piece::Lines(b"b".to_vec())];
        assert_eq!(Pieces::new(&text[..]).collect::<Vec<_>>(), expected);
    }
}
