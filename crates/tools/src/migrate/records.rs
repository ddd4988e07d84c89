//! Copies what is not points: names with their UIDs, annotations, metadata and trees.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use anyhow::{Result, ensure};
use tidemark::Database;
use tidemark_model::{
    Annotation, AnnotationScope, Cell, Mutation, Name, SeriesKey, Table, TableId, Uid, UidKind, Window,
};
use tidemark_schema::annotation;

use super::digest::Digest;

const PAGE_ROWS: usize = 2000;

/// One collection, which is compared and copied whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Records {
    Names(UidKind),
    Annotations,
    Table(TableId),
}

impl fmt::Display for Records {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Names(UidKind::Metric) => "metric names",
            Self::Names(UidKind::TagKey) => "tag keys",
            Self::Names(UidKind::TagValue) => "tag values",
            Self::Annotations => "annotations",
            Self::Table(TableId::UidMeta) => "name metadata cells",
            Self::Table(TableId::SeriesMeta) => "series metadata cells",
            Self::Table(TableId::Tree) => "tree cells",
        })
    }
}

impl Records {
    pub fn names() -> impl Iterator<Item = Self> {
        UidKind::ALL.into_iter().map(Self::Names)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::names().chain([Self::Annotations]).chain(TableId::ALL.map(Self::Table))
    }

    pub async fn digest(self, db: &Database) -> Result<Digest> {
        let mut digest = Digest::default();
        match self {
            Self::Names(kind) => {
                let mut pages = db.catalog().name_pages(kind);
                while let Some(page) = pages.next().await? {
                    page.iter().for_each(|name| digest += digest_name(name));
                }
            }
            Self::Annotations => annotations(db).await?.values().for_each(|note| digest += digest_annotation(db, note)),
            Self::Table(id) => {
                let (table, mut start) = (db.store().table(id), Some(Vec::new()));
                while let Some(from) = start {
                    let cells = table.scan(&from, None, PAGE_ROWS).await?;
                    cells.iter().for_each(|cell| digest += digest_cell(cell));
                    start = row_after(&cells);
                }
            }
        }
        Ok(digest)
    }

    /// Makes the target's the same as the source's, reads them back, and returns their digest.
    pub async fn copy(self, source: &Database, target: &Database) -> Result<Digest> {
        let copied = match self {
            Self::Names(kind) => copy_names(kind, source, target).await?,
            Self::Annotations => copy_annotations(source, target).await?,
            Self::Table(id) => copy_table(&*source.store().table(id), &*target.store().table(id)).await?,
        };
        ensure!(
            self.digest(target).await? == copied,
            "the target does not hold the {self} that were copied to it. Check the source with `tsdb uid fsck`, and \
             that nothing else writes to the target"
        );
        Ok(copied)
    }
}

fn digest_name((name, uid): &(Name, Uid)) -> Digest {
    Digest::of(&[name.as_bytes(), &uid.0.to_le_bytes()])
}

fn digest_annotation(db: &Database, note: &Annotation) -> Digest {
    Digest::of(&[&annotation::encode(note, db.store().uid_widths())])
}

fn digest_cell(cell: &Cell) -> Digest {
    Digest::of(&[&cell.row, &cell.column, &cell.value])
}

async fn copy_names(kind: UidKind, source: &Database, target: &Database) -> Result<Digest> {
    let (mut digest, mut copied) = (Digest::default(), HashSet::new());
    let mut pages = source.catalog().name_pages(kind);
    while let Some(page) = pages.next().await? {
        page.iter().for_each(|name| digest += digest_name(name));
        copied.extend(page.iter().map(|&(_, uid)| uid));
        let present = target.store().uids(kind, &page.iter().map(|(name, _)| &**name).collect::<Vec<_>>()).await?;
        let missing = page.iter().zip(present).filter(|((_, uid), present)| *present != Some(*uid));
        let missing: Vec<_> = missing.map(|(name, _)| name.clone()).collect();
        target.store().adopt(kind, &missing, source.store().highest_uid(kind).await?).await?;
    }
    target.store().adopt(kind, &[], source.store().highest_uid(kind).await?).await?;
    let mut pages = target.catalog().name_pages(kind);
    while let Some(page) = pages.next().await? {
        for (name, _) in page.iter().filter(|(_, uid)| !copied.contains(uid)) {
            target.store().delete_name(kind, name).await?;
        }
    }
    target.drop_caches();
    Ok(digest)
}

async fn annotations(db: &Database) -> Result<BTreeMap<(Option<SeriesKey>, i64), Annotation>> {
    let all = db.store().annotations(AnnotationScope::All, Window::ALL).await?;
    Ok(all.into_iter().map(|note| ((note.series.clone(), note.start.ms()), note)).collect())
}

async fn copy_annotations(source: &Database, target: &Database) -> Result<Digest> {
    let (wanted, mut present) = (annotations(source).await?, annotations(target).await?);
    let missing = wanted.iter().filter(|&(identity, note)| present.remove(identity).as_ref() != Some(note));
    for page in missing.map(|(_, note)| note.clone()).collect::<Vec<_>>().chunks(PAGE_ROWS) {
        target.store().put_annotations(page).await?;
    }
    for page in present.into_values().map(|note| (note.series, note.start)).collect::<Vec<_>>().chunks(PAGE_ROWS) {
        target.store().delete_annotations(page).await?;
    }
    let mut digest = Digest::default();
    wanted.values().for_each(|note| digest += digest_annotation(source, note));
    Ok(digest)
}

/// The first key after a page, unless the page is empty.
fn row_after(page: &[Cell]) -> Option<Vec<u8>> {
    page.last().map(|cell| [&cell.row[..], &[0]].concat())
}

async fn copy_table(source: &dyn Table, target: &dyn Table) -> Result<Digest> {
    let (mut digest, mut start) = (Digest::default(), Some(Vec::new()));
    while let Some(from) = start {
        let wanted = source.scan(&from, None, PAGE_ROWS).await?;
        start = row_after(&wanted);
        let present = target.scan(&from, start.as_deref(), usize::MAX).await?;
        let mut present: BTreeMap<_, _> =
            present.into_iter().map(|cell| ((cell.row, cell.column), cell.value)).collect();
        let mut changes = Vec::new();
        for cell in wanted {
            digest += digest_cell(&cell);
            let address = (cell.row, cell.column);
            if present.remove(&address).as_ref() != Some(&cell.value) {
                changes.push(Mutation { row: address.0, column: address.1, value: Some(cell.value) });
            }
        }
        changes.extend(present.into_keys().map(|(row, column)| Mutation { row, column, value: None }));
        if !changes.is_empty() {
            target.apply(&changes).await?;
        }
    }
    Ok(digest)
}
