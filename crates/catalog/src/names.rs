//! From UIDs to names, in batches.

use foldhash::{HashMap, HashSet};
use futures::future::try_join3;
use tidemark_model::{Error, Name, Result, SeriesKeys, SeriesRef, Tag, Uid, UidKind};

use crate::Catalog;
use crate::record::PAGE;

/// The names that some series are made of.
#[derive(Clone, Debug, Default)]
pub struct Names([HashMap<Uid, Name>; 3]);

impl Names {
    /// A name, unless it has been deleted.
    #[inline]
    pub fn get(&self, kind: UidKind, uid: Uid) -> Option<&Name> {
        self.0[kind as usize].get(&uid)
    }

    /// A series' metric, with its tags' keys and values left in `tags`, unless one of its names has been deleted.
    #[inline]
    pub fn of<'a>(&'a self, series: SeriesRef<'_>, tags: &mut Vec<(&'a str, &'a str)>) -> Option<&'a str> {
        tags.clear();
        for tag in series.tags {
            tags.push((self.get(UidKind::TagKey, tag.key)?, self.get(UidKind::TagValue, tag.value)?));
        }
        self.get(UidKind::Metric, series.metric).map(|name| &**name)
    }

    /// Every UID of a kind that has a name.
    pub(crate) fn all(&self, kind: UidKind) -> Vec<(Name, Uid)> {
        self.0[kind as usize].iter().map(|(&uid, name)| (name.clone(), uid)).collect()
    }
}

/// The UIDs that a series is made of, in the order of its TSUID.
pub(crate) fn parts(series: SeriesRef<'_>) -> impl Iterator<Item = (UidKind, Uid)> {
    let tags = series.tags.iter().flat_map(|tag| [(UidKind::TagKey, tag.key), (UidKind::TagValue, tag.value)]);
    std::iter::once((UidKind::Metric, series.metric)).chain(tags)
}

/// Every name of a kind, a page at a time.
pub struct NamePages<'a> {
    catalog: &'a Catalog,
    kind: UidKind,
    after: Option<Name>,
}

impl NamePages<'_> {
    /// The next names, in the order of their bytes, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<(Name, Uid)>>> {
        let page = self.catalog.store.list_names(self.kind, "", self.after.as_deref(), PAGE).await?;
        let Some((last, _)) = page.last() else { return Ok(None) };
        self.after = Some(last.clone());
        Ok(Some(page))
    }

    /// All the names that remain.
    pub async fn collect(mut self) -> Result<Vec<(Name, Uid)>> {
        let mut all = Vec::new();
        while let Some(page) = self.next().await? {
            all.extend(page);
        }
        Ok(all)
    }
}

impl Catalog {
    /// Fetches the names of these series, each name once.
    pub async fn names(&self, series: &SeriesKeys) -> Result<Names> {
        let tags: HashSet<Tag> = series.iter().flat_map(|series| series.tags).copied().collect();
        self.names_of(series.iter().map(|series| series.metric).collect(), &Vec::from_iter(tags)).await
    }

    /// Fetches the names of these metrics and tags, each name once.
    pub async fn names_of(&self, metrics: Vec<Uid>, tags: &[Tag]) -> Result<Names> {
        let (keys, values) = tags.iter().map(|tag| (tag.key, tag.value)).unzip();
        let fetch = async |kind, mut uids: Vec<Uid>| {
            // Stores keep the names of neighbouring UIDs together.
            uids.sort_unstable();
            uids.dedup();
            let names = self.store.names(kind, &uids).await?;
            Ok::<_, Error>(uids.into_iter().zip(names).filter_map(|(uid, name)| Some((uid, name?))).collect())
        };
        let fetched =
            try_join3(fetch(UidKind::Metric, metrics), fetch(UidKind::TagKey, keys), fetch(UidKind::TagValue, values));
        Ok(Names(fetched.await?.into()))
    }

    /// The UIDs of names that must all exist.
    pub(crate) async fn existing_uids(&self, kind: UidKind, names: &[&str]) -> Result<Vec<Uid>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let uids = self.store.uids(kind, names).await?;
        let unknown = |name: &str| Error::NoSuchName { kind, name: name.to_owned() };
        uids.into_iter().zip(names).map(|(uid, name)| uid.ok_or_else(|| unknown(name))).collect()
    }

    /// Lists every name of a kind.
    pub fn name_pages(&self, kind: UidKind) -> NamePages<'_> {
        NamePages { catalog: self, kind, after: None }
    }
}
