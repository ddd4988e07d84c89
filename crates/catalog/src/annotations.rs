//! Changes to annotations that depend on what is stored.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use tidemark_model::{Annotation, AnnotationScope, Result, SeriesKey, Timestamp, Window};

use crate::Catalog;

/// On HBase each series is a round trip.
const SERIES_AT_ONCE: usize = 16;

/// What identifies an annotation: its series (`None` for a global one) and its start.
pub type AnnotationId = (Option<SeriesKey>, Timestamp);

fn scope(series: &Option<SeriesKey>) -> AnnotationScope<'_> {
    series.as_ref().map_or(AnnotationScope::Global, AnnotationScope::Series)
}

impl Catalog {
    /// One annotation, if it exists.
    pub async fn annotation(&self, (series, start): &AnnotationId) -> Result<Option<Annotation>> {
        Ok(self.store.annotations(scope(series), Window::new(start.ms(), start.ms() + 1)).await?.pop())
    }

    /// Changes or creates annotations, and gives each as its change left it. `change` gets the position of an id and its
    /// annotation, which is blank if it is new. If any change fails, nothing is stored.
    pub async fn edit_annotations(
        &self,
        ids: &[AnnotationId],
        change: impl Fn(usize, Annotation) -> Result<Annotation>,
    ) -> Result<Vec<Annotation>> {
        let mut spans = BTreeMap::<&Option<SeriesKey>, Window>::new();
        for (series, start) in ids {
            let span = spans.entry(series).or_insert(Window::new(i64::MAX, 0));
            *span = Window::new(span.start_ms.min(start.ms()), span.end_ms.max(start.ms() + 1));
        }
        let _exclusive = self.annotating.lock().await;
        let spans = Vec::from_iter(spans);
        let mut stored = BTreeMap::new();
        for (&(series, _), notes) in spans.iter().zip(self.annotations_of_each(&spans).await?) {
            stored.extend(notes.into_iter().map(|note| ((series, note.start.ms()), note)));
        }
        let mut changed = BTreeMap::new();
        let mut results = Vec::new();
        for (position, (series, start)) in ids.iter().enumerate() {
            let id = (series, start.ms());
            let old = changed.remove(&id).or_else(|| stored.remove(&id));
            let new = change(position, old.unwrap_or_else(|| Annotation::blank(series.clone(), *start)))?;
            results.push(new.clone());
            changed.insert(id, new);
        }
        self.store.put_annotations(&changed.into_values().collect::<Vec<_>>()).await?;
        Ok(results)
    }

    /// Removes the annotations of these series (`None` for the global ones) that start in the window, and counts them.
    pub async fn delete_annotations(&self, series: &[Option<SeriesKey>], window: Window) -> Result<usize> {
        let _exclusive = self.annotating.lock().await;
        let spans: Vec<_> = BTreeSet::from_iter(series).into_iter().map(|series| (series, window)).collect();
        let notes = self.annotations_of_each(&spans).await?.into_iter().flatten();
        let doomed: Vec<_> = notes.map(|note| (note.series, note.start)).collect();
        self.store.delete_annotations(&doomed).await?;
        Ok(doomed.len())
    }

    async fn annotations_of_each(&self, spans: &[(&Option<SeriesKey>, Window)]) -> Result<Vec<Vec<Annotation>>> {
        let reads: Vec<_> = spans.iter().map(|&(series, span)| self.store.annotations(scope(series), span)).collect();
        stream::iter(reads).buffered(SERIES_AT_ONCE).try_collect().await
    }
}
