//! Annotations and statistics in a reply.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use tidemark_model::{Annotation, UidWidths};

use super::text::{write_json, write_list};
use crate::Statistics;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown<'a> {
    tsuid: String,
    description: &'a str,
    notes: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    custom: Option<&'a BTreeMap<String, String>>,
    start_time: i64,
    end_time: i64,
}

/// An annotation as the HTTP API shows it.
pub fn annotation_json(annotation: &Annotation, widths: UidWidths) -> impl Serialize + '_ {
    Shown {
        tsuid: annotation.series.as_ref().map(|series| series.as_ref().tsuid(widths)).unwrap_or_default(),
        description: &annotation.description,
        notes: &annotation.notes,
        custom: annotation.custom.as_ref(),
        start_time: annotation.start.as_written(),
        end_time: annotation.end_time,
    }
}

pub(super) fn write_annotations(out: &mut Vec<u8>, member: &str, annotations: &[Annotation], widths: UidWidths) {
    out.extend_from_slice(format!(r#","{member}":"#).as_bytes());
    write_list(out, *b"[]", annotations, |out, annotation| write_json(out, &annotation_json(annotation, widths)));
}

pub(super) fn statistics_json(statistics: &Statistics) -> Value {
    json!({
        "dpsPostFilter": statistics.points_read,
        "emittedDPs": statistics.points_emitted,
        "queryIndex": statistics.query_index,
        "queryScanTime": statistics.elapsed.as_secs_f64() * 1000.0,
    })
}

pub(super) fn summary_json(statistics: &[Statistics]) -> Value {
    let times_ms = statistics.iter().map(|each| each.elapsed.as_secs_f64() * 1000.0);
    let longest_ms = times_ms.clone().fold(0.0, f64::max);
    let mut summary = json!({
        "avgQueryScanTime": times_ms.sum::<f64>() / statistics.len().max(1) as f64,
        "dpsPostFilter": statistics.iter().map(|each| each.points_read).sum::<u64>(),
        "emittedDPs": statistics.iter().map(|each| each.points_emitted).sum::<u64>(),
        "maxQueryScanTime": longest_ms,
        "processingPreWriteTime": longest_ms,
        "successfulScan": statistics.len(),
    });
    for each in statistics {
        summary[format!("queryIdx_{:02}", each.query_index)] = statistics_json(each);
    }
    summary
}
