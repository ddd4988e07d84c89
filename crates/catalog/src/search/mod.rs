//! Search by reading the records themselves, so that there is no index to keep or to fall behind.

mod query;

use tidemark_model::{Annotation, AnnotationScope, Result, TableId, UidKind, Window};

use crate::record::Pages;
use crate::uid_meta::type_word;
use crate::{Catalog, SeriesMeta, UidMeta};
use query::Field;
pub use query::SearchQuery;

/// Which of the matches to return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page {
    /// How many to pass over.
    pub start: usize,
    /// How many to return at most.
    pub limit: usize,
}

/// One page of matches.
#[derive(Clone, Debug, PartialEq)]
pub struct Found<T> {
    /// The matches on the page.
    pub results: Vec<T>,
    /// How many there are on all pages.
    pub total: usize,
}

impl<T> Found<T> {
    fn new() -> Self {
        Self { results: Vec::new(), total: 0 }
    }

    fn add(&mut self, page: Page, candidates: Vec<T>, matches: impl Fn(&T) -> bool) {
        for found in candidates.into_iter().filter(matches) {
            if self.total >= page.start && self.results.len() < page.limit {
                self.results.push(found);
            }
            self.total += 1;
        }
    }
}

impl Catalog {
    /// Searches every name, whether or not it has a record. Metrics come first, then tag keys, then tag values.
    pub async fn search_uid_meta(&self, query: &SearchQuery, page: Page) -> Result<Found<UidMeta>> {
        let mut found = Found::new();
        for kind in UidKind::ALL {
            let mut pages = self.name_pages(kind);
            while let Some(names) = pages.next().await? {
                found.add(page, self.uid_metas(kind, &names).await?, |meta| {
                    let identity = [("", "uid", &*meta.uid), ("", "type", type_word(kind))];
                    query.matches(&identity.into_iter().chain(uid_fields("", meta)).collect::<Vec<_>>())
                });
                tokio::task::yield_now().await;
            }
        }
        Ok(found)
    }

    /// Searches the series that have a record, and their names' records, in the order of their TSUIDs.
    pub async fn search_series_meta(&self, query: &SearchQuery, page: Page) -> Result<Found<SeriesMeta>> {
        let mut found = Found::new();
        let mut pages = Pages::new(self.store.table(TableId::SeriesMeta), &[]);
        while let Some(cells) = pages.next().await? {
            found.add(page, self.describe(&cells).await?, |meta| query.matches(&series_fields(meta)));
            tokio::task::yield_now().await;
        }
        Ok(found)
    }

    /// Searches every annotation: the global ones first, then by series, each by start.
    pub async fn search_annotations(&self, query: &SearchQuery, page: Page) -> Result<Found<Annotation>> {
        let mut found = Found::new();
        found.add(page, self.store.annotations(AnnotationScope::All, Window::ALL).await?, |note| {
            let tsuid = note.series.as_ref().map(|key| key.as_ref().tsuid(self.store.uid_widths())).unwrap_or_default();
            let texts = [("", "tsuid", &*tsuid), ("", "description", &note.description), ("", "notes", &note.notes)];
            query.matches(&texts.into_iter().chain(custom_fields(note.custom.as_ref())).collect::<Vec<_>>())
        });
        Ok(found)
    }
}

fn custom_fields(custom: Option<&std::collections::BTreeMap<String, String>>) -> impl Iterator<Item = Field<'_>> {
    custom.into_iter().flatten().map(|(key, value)| ("custom", key.as_str(), value.as_str()))
}

fn uid_fields<'a>(group: &'a str, meta: &'a UidMeta) -> impl Iterator<Item = Field<'a>> {
    let record = &meta.record;
    [
        ("name", &*meta.name),
        ("displayName", &record.display_name),
        ("description", &record.description),
        ("notes", &record.notes),
    ]
    .into_iter()
    .map(move |(name, text)| (group, name, text))
    .chain(custom_fields(record.custom.as_ref().map(|custom| &custom.0)))
}

fn series_fields(meta: &SeriesMeta) -> Vec<Field<'_>> {
    let record = &meta.record;
    let own = [
        ("tsuid", &meta.tsuid),
        ("displayName", &record.display_name),
        ("description", &record.description),
        ("notes", &record.notes),
        ("units", &record.units),
        ("dataType", &record.data_type),
    ];
    own.into_iter()
        .map(|(name, text)| ("", name, text.as_str()))
        .chain(custom_fields(record.custom.as_ref().map(|custom| &custom.0)))
        .chain(uid_fields("metric", &meta.metric))
        .chain(meta.tags.iter().flat_map(|tag| uid_fields("tags", tag)))
        .chain(meta.tag_pairs().map(|(key, value)| ("tags", &*key.name, &*value.name)))
        .collect()
}
