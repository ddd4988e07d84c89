//! Answers as OpenTSDB's JSON, written straight to bytes.

mod extras;
pub(crate) mod text;

use std::borrow::Borrow;
use std::ops::Range;
use std::sync::Arc;

use futures::FutureExt;
use futures::stream::{self, BoxStream, StreamExt};
use tidemark_model::Result;

use crate::run::{INLINE_WORK, Run};
use crate::{Answer, AnswerSeries, Fill, Query};
pub use extras::annotation_json;
use extras::{statistics_json, summary_json, write_annotations};
use text::{plain_decimal, write_integer, write_list, write_number, write_string};

/// Writing a point takes about as long as reading this many.
pub(crate) const WORK_PER_POINT: usize = 4;
/// Writing what surrounds a result's points takes about as long as writing this many points.
const POINTS_PER_RESULT: usize = 8;
/// About 400 kB.
pub(crate) const POINTS_PER_PIECE: usize = 16_384;

/// The bytes of a reply.
pub enum Body {
    /// A short reply.
    Whole(Vec<u8>),
    /// A long one, written on the engine's threads a few pieces ahead of its reader.
    Pieces(BoxStream<'static, Result<Vec<u8>>>),
}

/// A place in an answer: a result, and a point of it.
type Place = (usize, usize);

struct Writer<A> {
    answer: A,
    ms_resolution: bool,
    arrays: bool,
    show_tsuids: bool,
    shows_annotations: bool,
    sub_queries: Vec<Fixed>,
    global_annotations: Vec<u8>,
    /// The last element, if one was asked for.
    summary: Option<String>,
}

/// What does not change between the results of a sub-query.
struct Fixed {
    query: String,
    stats: String,
    nan_is_null: bool,
}

/// The text before each value of some times, such as `,"1356998400":`. Results often share their times.
#[derive(Default)]
struct Prefixes<'a> {
    times: &'a [i64],
    /// Each padded to `STRIDE` bytes, the last of which is its length. A copy of fixed length needs no call.
    text: Vec<u8>,
}

impl Prefixes<'_> {
    const STRIDE: usize = 24;
}

impl Answer {
    /// The reply of `/api/query` to the query that this answers.
    pub fn to_json(&self, query: &Query) -> Vec<u8> {
        Writer::new(self, query).write((0, 0)..(self.series.len(), 0))
    }

    /// As [`Self::to_json`], but a long reply is neither written on this thread nor held in memory at once.
    pub fn into_body(self, query: &Query) -> Body {
        let writer = Writer::new(self, query);
        let Answer { series, run, .. } = &writer.answer;
        let repeated =
            writer.global_annotations.len() + writer.sub_queries.iter().map(|each| each.query.len()).sum::<usize>();
        let weight =
            |series: &AnswerSeries| POINTS_PER_RESULT + repeated / 32 + series.points.len() + series.tsuids.len();
        if series.iter().map(weight).sum::<usize>() * WORK_PER_POINT <= INLINE_WORK {
            return Body::Whole(writer.write((0, 0)..(series.len(), 0)));
        }
        let (run, pieces) = (run.clone(), pieces(series, weight));
        let writer = Arc::new(writer);
        let task = |piece| {
            let writer = writer.clone();
            move || writer.write(piece)
        };
        Body::written_on(run, pieces.into_iter().map(task).collect())
    }
}

impl Body {
    /// A reply whose pieces are written on the pool as its reader takes them.
    pub(crate) fn written_on(run: Arc<Run>, pieces: Vec<impl FnOnce() -> Vec<u8> + Send + 'static>) -> Self {
        let ahead = run.lanes(pieces.len());
        let mut tasks = Vec::with_capacity(pieces.len());
        for write in pieces {
            let run = run.clone();
            tasks.push(async move { run.call(usize::MAX, move || Ok(write())).await }.boxed());
        }
        Self::Pieces(stream::iter(tasks).buffered(ahead).boxed())
    }
}

/// Cuts an answer into stretches of about equal length, between results or inside a long one.
fn pieces(series: &[AnswerSeries], weight: impl Fn(&AnswerSeries) -> usize) -> Vec<Range<Place>> {
    let (mut cuts, mut points) = (vec![(0, 0)], 0);
    for (position, result) in series.iter().enumerate() {
        if points >= POINTS_PER_PIECE {
            cuts.push((position, 0));
            points = 0;
        }
        cuts.extend((POINTS_PER_PIECE..result.points.len()).step_by(POINTS_PER_PIECE).map(|point| (position, point)));
        points += weight(result);
    }
    cuts.push((series.len(), 0));
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

impl<A: Borrow<Answer>> Writer<A> {
    fn new(owner: A, query: &Query) -> Self {
        let answer = owner.borrow();
        let fixed = query.queries.iter().enumerate().map(|(index, sub_query)| {
            let statistics = answer.statistics.iter().find(|each| query.show_stats && each.query_index == index);
            let echo = query.show_query.then(|| {
                let mut echo = sub_query.to_json();
                echo["index"] = index.into();
                format!(r#","query":{echo}"#)
            });
            Fixed {
                query: echo.unwrap_or_default(),
                stats: statistics.map(|each| format!(r#","stats":{}"#, statistics_json(each))).unwrap_or_default(),
                nan_is_null: sub_query.downsample.is_some_and(|downsample| downsample.fill == Fill::Null),
            }
        });
        let mut global_annotations = Vec::new();
        if answer.is_annotated {
            write_annotations(
                &mut global_annotations,
                "globalAnnotations",
                &answer.global_annotations,
                answer.uid_widths,
            );
        }
        Self {
            ms_resolution: query.ms_resolution,
            arrays: query.arrays,
            show_tsuids: query.show_tsuids,
            shows_annotations: !query.no_annotations,
            sub_queries: fixed.collect(),
            global_annotations,
            summary: query.show_summary.then(|| format!(r#"{{"statsSummary":{}}}"#, summary_json(&answer.statistics))),
            answer: owner,
        }
    }

    fn write(&self, Range { start, end }: Range<Place>) -> Vec<u8> {
        let all = &self.answer.borrow().series;
        let points_of = |position: usize| {
            let from = if position == start.0 { start.1 } else { 0 };
            from..if position == end.0 { end.1 } else { all[position].points.len() }
        };
        let positions = start.0..end.0 + usize::from(end.1 > 0);
        let points: usize = positions.clone().map(|position| POINTS_PER_RESULT + points_of(position).len()).sum();
        let (mut out, mut prefixes) = (Vec::with_capacity(64 + 36 * points), Prefixes::default());
        if start == (0, 0) {
            out.push(b'[');
        }
        for position in positions {
            let (series, points) = (&all[position], points_of(position));
            let fixed = &self.sub_queries[series.query_index];
            if points.start == 0 {
                out.extend((position > 0).then_some(b','));
                self.write_head(&mut out, series, fixed);
            }
            self.prepare(&mut prefixes, &series.points.times()[points.clone()]);
            self.write_points(&mut out, series, points.clone(), &prefixes, fixed.nan_is_null);
            if points.end == series.points.len() {
                out.push(if self.arrays { b']' } else { b'}' });
                out.extend_from_slice(fixed.stats.as_bytes());
                out.push(b'}');
            }
        }
        if end.0 == all.len() {
            if let Some(summary) = &self.summary {
                out.extend((!all.is_empty()).then_some(b','));
                out.extend_from_slice(summary.as_bytes());
            }
            out.push(b']');
        }
        out
    }

    fn write_head(&self, out: &mut Vec<u8>, series: &AnswerSeries, fixed: &Fixed) {
        out.extend_from_slice(br#"{"metric":"#);
        write_string(out, &series.metric);
        out.extend_from_slice(br#","tags":"#);
        text::write_tags(out, &series.tags);
        out.extend_from_slice(br#","aggregateTags":"#);
        write_list(out, *b"[]", &series.aggregate_tags, |out, key| write_string(out, key));
        out.extend_from_slice(fixed.query.as_bytes());
        if self.show_tsuids {
            out.extend_from_slice(br#","tsuids":"#);
            write_list(out, *b"[]", &series.tsuids, |out, tsuid| write_string(out, tsuid));
        }
        if series.is_annotated && self.shows_annotations {
            write_annotations(out, "annotations", &series.annotations, self.answer.borrow().uid_widths);
        }
        out.extend_from_slice(&self.global_annotations);
        out.extend_from_slice(if self.arrays { br#","dps":["# } else { br#","dps":{"# });
    }

    fn prepare<'a>(&self, prefixes: &mut Prefixes<'a>, times: &'a [i64]) {
        if std::mem::replace(&mut prefixes.times, times) == times {
            return;
        }
        let text = &mut prefixes.text;
        text.clear();
        text.reserve((times.len() + 1) * Prefixes::STRIDE);
        for &time in times {
            let start = text.len();
            text.extend_from_slice(if self.arrays { b",[" } else { b",\"" });
            write_integer(text, if self.ms_resolution { time } else { time / 1000 });
            text.extend_from_slice(if self.arrays { b", " } else { b"\":" });
            let length = text.len() - start - usize::from(self.arrays);
            text.extend_from_slice(&[length as u8; Prefixes::STRIDE]);
            text.truncate(start + Prefixes::STRIDE);
        }
    }

    fn write_points(
        &self,
        out: &mut Vec<u8>,
        series: &AnswerSeries,
        positions: Range<usize>,
        prefixes: &Prefixes<'_>,
        nan_is_null: bool,
    ) {
        // Copying digits that were written a moment ago stalls the processor, so several numbers are formatted first.
        const BATCH: usize = 16;
        let mut buffers: [zmij::Buffer; BATCH] = std::array::from_fn(|_| zmij::Buffer::new());
        let batches = prefixes.text.as_chunks::<{ Prefixes::STRIDE }>().0.chunks(BATCH);
        for (first, prefixes) in positions.step_by(BATCH).zip(batches) {
            let (positions, mut decimals) = (first..first + prefixes.len(), [None; BATCH]);
            for ((position, buffer), decimal) in positions.clone().zip(&mut buffers).zip(&mut decimals) {
                *decimal = plain_decimal(series.points.value(position), buffer);
            }
            for ((position, prefix), decimal) in positions.zip(prefixes).zip(decimals) {
                let (start, length) = (out.len(), usize::from(prefix[Prefixes::STRIDE - 1]));
                if position == 0 {
                    out.extend_from_slice(&prefix[1..length]);
                } else {
                    out.extend_from_slice(prefix);
                    out.truncate(start + length);
                }
                match decimal {
                    Some(decimal) => out.extend_from_slice(decimal.as_bytes()),
                    None => write_number(out, series.points.value(position), nan_is_null),
                }
                if self.arrays {
                    out.push(b']');
                }
            }
        }
    }
}
