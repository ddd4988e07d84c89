//! Annotations, keyed by series and start.

use std::collections::BTreeMap;

use tidemark_model::{Annotation, AnnotationScope, Result, Selector, SeriesKey, Tag, Timestamp, Uid, Window};

use super::select::Matcher;
use super::{Cursor, Key, Space};
use crate::engine::Engine;
use crate::log::Ticket;
use crate::log::record::Edits;
use crate::wire::{Decoded, Put, Reader};

/// In a key, one of these comes before the metric and before each tag, and the other ends the series. So global
/// annotations sort first, and the rest as their series' keys do.
const MORE: u8 = 1;
const END: u8 = 0;

fn metric_prefix(metric: Uid) -> Key {
    Key::new(Space::Annotation).bytes([MORE]).number(metric.0)
}

fn series_prefix(series: Option<&SeriesKey>) -> Key {
    let tags =
        |key: &SeriesKey| key.tags.iter().fold(metric_prefix(key.metric), |key, &tag| key.bytes([MORE]).tags(&[tag]));
    series.map_or_else(|| Key::new(Space::Annotation), tags).bytes([END])
}

pub fn decode_key(key: &[u8]) -> Decoded<(Option<SeriesKey>, i64)> {
    let (mut reader, mut series) = (Reader(key), None::<SeriesKey>);
    reader.byte()?;
    while reader.byte()? == MORE {
        let uid = Uid(reader.ordered()?);
        match &mut series {
            Some(series) => series.tags.push(Tag { key: uid, value: Uid(reader.ordered()?) }),
            None => series = Some(SeriesKey::new(uid, Vec::new())),
        }
    }
    Ok((series, reader.ordered()? as i64))
}

fn encode(annotation: &Annotation) -> Vec<u8> {
    let mut out = vec![annotation.start.in_millis().into(), annotation.custom.is_some().into()];
    out.put_signed(annotation.end_time);
    let custom = annotation.custom.iter().flatten().flat_map(|(key, value)| [key, value]);
    [&annotation.description, &annotation.notes]
        .into_iter()
        .chain(custom)
        .for_each(|text| out.put_bytes(text.as_bytes()));
    out
}

pub fn decode(series: Option<SeriesKey>, start_ms: i64, value: &[u8]) -> Decoded<Annotation> {
    let mut reader = Reader(value);
    let [in_millis, has_custom] = reader.array()?.map(|flag| flag != 0);
    let (end_time, description, notes) = (reader.signed()?, reader.text()?.into(), reader.text()?.into());
    let mut custom = BTreeMap::new();
    while !reader.is_empty() {
        custom.insert(reader.text()?.into(), reader.text()?.into());
    }
    let start = Timestamp::from_stored(start_ms, in_millis);
    Ok(Annotation { series, start, end_time, description, notes, custom: has_custom.then_some(custom) })
}

impl Engine {
    pub fn annotations(&self, scope: AnnotationScope<'_>, window: Window) -> Result<Vec<Annotation>> {
        let prefix = match scope {
            AnnotationScope::Global => series_prefix(None),
            AnnotationScope::Series(series) => series_prefix(Some(series)),
            AnnotationScope::All => Key::new(Space::Annotation),
        };
        self.find_annotations(prefix, window, |_| true)
    }

    pub fn selected_annotations(&self, selector: &Selector, window: Window) -> Result<Vec<Annotation>> {
        let mut matcher = Matcher::new(self, selector);
        let found = self.find_annotations(metric_prefix(selector.metric), window, |tags| matcher.matches(tags))?;
        matcher.finish().map(|()| found)
    }

    /// Skips over what each series has outside the window, however much that is.
    fn find_annotations(
        &self,
        prefix: Key,
        window: Window,
        mut is_wanted: impl FnMut(&[Tag]) -> bool,
    ) -> Result<Vec<Annotation>> {
        let (version, mut found) = (self.version(), Vec::new());
        let files = version.stored.index.iter().filter(|index| index.may_have_annotations);
        let mut cursor = Cursor::new(files, &version.generations, &prefix);
        while let Some((rest, value)) = cursor.next_entry()? {
            let (series, start_ms) = decode_key(&prefix.clone().bytes(rest))?;
            if start_ms >= window.end_ms || series.as_ref().is_some_and(|series| !is_wanted(&series.tags)) {
                cursor.seek(&series_prefix(series.as_ref()).time(i64::MAX))?;
            } else if start_ms < window.start_ms {
                cursor.seek(&series_prefix(series.as_ref()).time(window.start_ms))?;
            } else {
                found.push(decode(series, start_ms, value)?);
            }
        }
        Ok(found)
    }

    pub fn put_annotations(&self, annotations: &[Annotation]) -> Result<Ticket> {
        let mut edits = Edits::default();
        for annotation in annotations {
            edits
                .set(&series_prefix(annotation.series.as_ref()).time(annotation.start.ms()), Some(&encode(annotation)));
        }
        self.edit(&edits)
    }

    pub fn delete_annotations(&self, identities: &[(Option<SeriesKey>, Timestamp)]) -> Result<Ticket> {
        let mut edits = Edits::default();
        identities.iter().for_each(|(series, start)| edits.set(&series_prefix(series.as_ref()).time(start.ms()), None));
        self.edit(&edits)
    }
}
