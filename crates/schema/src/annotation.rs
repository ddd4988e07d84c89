//! Annotations: JSON in the hour row of their series, or in a row of no series.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidemark_model::{Annotation, SeriesKey, Timestamp, UidWidths, java};

use crate::{Layout, Malformed, ObjectQualifier, row_base_secs};

/// The first byte of an annotation's qualifier.
pub const PREFIX: u8 = 0x01;

/// OpenTSDB updates an annotation only if writing it out again gives the stored bytes, so this order is fixed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Json {
    #[serde(skip_serializing_if = "Option::is_none")]
    tsuid: Option<String>,
    start_time: i64,
    #[serde(default)]
    end_time: i64,
    description: Option<String>,
    notes: Option<String>,
    custom: Option<BTreeMap<String, Option<String>>>,
}

/// The key of the row that holds the annotation of this series and start.
pub fn row_key(layout: &Layout, series: Option<&SeriesKey>, start: Timestamp) -> Vec<u8> {
    let base_secs = row_base_secs(start.ms());
    series.map_or_else(|| layout.global_row_key(base_secs), |series| layout.row_key(series.as_ref(), base_secs))
}

/// The qualifier under which OpenTSDB looks for an annotation. It takes every start that ends in `000` for
/// milliseconds, even one in seconds, so two annotations of a row can have the same qualifier.
pub fn qualifier(start: Timestamp) -> ObjectQualifier {
    let written = start.as_written();
    let time = if written % 1000 == 0 { Timestamp::from_seconds((written / 1000) as u32) } else { start };
    ObjectQualifier::new(PREFIX, time)
}

/// A qualifier that no other start can have, for when [`qualifier`] is taken. OpenTSDB's queries find it too.
pub fn spare_qualifier(start: Timestamp) -> ObjectQualifier {
    ObjectQualifier::new(PREFIX, Timestamp::from_stored(start.ms(), true))
}

/// The value of an annotation's cell.
pub fn encode(annotation: &Annotation, widths: UidWidths) -> Vec<u8> {
    let field = |(key, value): (&String, &String)| (key.clone(), Some(value.clone()));
    let json = Json {
        tsuid: annotation.series.as_ref().map(|series| series.as_ref().tsuid(widths)),
        start_time: annotation.start.as_written(),
        end_time: annotation.end_time,
        description: Some(annotation.description.clone()),
        notes: Some(annotation.notes.clone()),
        custom: annotation.custom.as_ref().map(|custom| custom.iter().map(field).collect()),
    };
    java::to_json(&json)
}

/// Reads the value of an annotation's cell in a row of `series`. Its start comes from the JSON, not the qualifier.
pub fn decode(series: Option<SeriesKey>, value: &[u8]) -> Result<Annotation, Malformed> {
    let json: Json = serde_json::from_slice(value).map_err(|_| Malformed("an annotation is not the expected JSON"))?;
    let field = |(key, value): (String, Option<String>)| (key, value.unwrap_or_default());
    Ok(Annotation {
        series,
        start: Timestamp::from_written(json.start_time).ok_or(Malformed("an annotation has no valid start"))?,
        end_time: json.end_time,
        description: json.description.unwrap_or_default(),
        notes: json.notes.unwrap_or_default(),
        custom: json.custom.map(|custom| custom.into_iter().map(field).collect()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_that_ends_in_three_zeros_is_divided_whatever_its_unit() {
        let of = |written| hex::encode_upper(&*qualifier(Timestamp::from_written(written).unwrap()));
        assert_eq!(of(1_356_998_523), "01007B");
        assert_eq!(of(1_356_998_523_000), "01007B");
        assert_eq!(of(1_356_998_523_250), "010001E172");
        assert_eq!(of(1_357_000_000), "010D48");
    }

    #[test]
    fn the_json_is_what_opentsdb_writes() {
        let series = SeriesKey::from_tsuid("000001000001000001", UidWidths::default()).ok();
        let global = r#"{"startTime":1356998523,"endTime":0,"description":"d","notes":"","custom":null}"#;
        let local = concat!(
            r#"{"tsuid":"000001000001000001","startTime":1356998523250,"endTime":7,"#,
            r#""description":"é","notes":"n","custom":{"a":"1","b":"2"}}"#
        );
        for (series, json) in [(None, global), (series, local)] {
            let annotation = decode(series, json.as_bytes()).unwrap();
            assert_eq!(encode(&annotation, UidWidths::default()), json.as_bytes());
        }
    }
}
