//! Where a tree's rules put a series, and putting it there.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tidemark_model::{Result, SeriesKey, TableId, java};

use super::branch::{BRANCH, ROOT_NAME, StoredLeaf, branch_cell, branch_row, leaf_column};
use super::rule::CompiledRule;
use super::{Branch, Leaf, Tree, TreeId};
use crate::record::{self, Pages};
use crate::{Catalog, SeriesMeta};

/// Each branch stores its whole path, so depth costs its square. This also keeps a trial within what JSON readers nest.
const MAX_DEPTH: usize = 50;

/// Why a series is not in a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// Another series has its place.
    Collision,
    /// It did not match the rules.
    NotMatched,
}

impl Failure {
    fn row(self, tree_id: TreeId) -> Vec<u8> {
        [&tree_id.to_be_bytes()[..], &[if self == Self::Collision { 1 } else { 2 }]].concat()
    }

    fn column_prefix(self) -> &'static [u8] {
        if self == Self::Collision { b"tree_collision:" } else { b"tree_not_matched:" }
    }
}

/// What became of the series that were run through trees. A series counts once for each tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TreeCounts {
    /// They have a leaf, new or old.
    pub placed: u64,
    /// Another series has their place.
    pub collisions: u64,
    /// They did not match the rules.
    pub not_matched: u64,
}

/// What a tree would make of a series, as the HTTP API shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trial {
    /// The series' metadata, if it has any.
    pub meta: Option<SeriesMeta>,
    /// What each rule did.
    pub messages: Vec<String>,
    /// The root, with the path down to the series' leaf.
    pub branch: Option<Branch>,
}

/// A tree that is ready to run.
struct Placer<'a> {
    tree: &'a Tree,
    levels: Vec<Vec<CompiledRule>>,
}

struct Place {
    /// The names of the branches, from the root.
    path: Vec<String>,
    leaf: String,
}

impl<'a> Placer<'a> {
    fn new(tree: &'a Tree) -> Result<Self> {
        let levels = tree.rules.values().map(|level| level.values().map(|rule| rule.compile()).collect());
        Ok(Self { tree, levels: levels.collect::<Result<_>>()? })
    }

    /// The series' place, or why it has none. `observe` sees each rule that is tried, with the names that it gave.
    fn place(&self, series: &SeriesMeta, mut observe: impl FnMut(&CompiledRule, &[String])) -> Result<Place, String> {
        let mut path = vec![ROOT_NAME.to_owned()];
        let mut unmatched = Vec::new();
        for level in &self.levels {
            let try_rule = |rule: &CompiledRule| {
                let names = rule.names(series);
                observe(rule, &names);
                (!names.is_empty()).then_some(names)
            };
            match level.iter().find_map(try_rule) {
                Some(names) => path.extend(names),
                None => unmatched.extend(level.last().map(|last| last.rule.to_string())),
            }
            if path.len() > MAX_DEPTH {
                return Err(format!("The rules make more than {MAX_DEPTH} levels of branches"));
            }
        }
        if !unmatched.is_empty() && (self.tree.record.strict_match || path.len() == 1) {
            return Err(unmatched.join(" "));
        }
        let leaf = path.pop().filter(|_| !path.is_empty()).ok_or("The tree has no rules")?;
        // OpenTSDB takes a branch with its parent's name to be that parent.
        path.dedup();
        Ok(Place { path, leaf })
    }

    fn trial(&self, meta: SeriesMeta) -> Trial {
        let mut messages = Vec::new();
        let place = self.place(&meta, |CompiledRule { rule, .. }, names| match names {
            [] => messages.push(format!("No match for rule {rule}")),
            _ => messages.push(format!("Rule {rule} gave [{}]", names.join("] ["))),
        });
        let id = self.tree.tree_id;
        let branch = match place {
            Ok(Place { path, leaf }) => {
                let leaf = Leaf { tsuid: meta.tsuid.clone(), display_name: leaf, ..Leaf::default() };
                let deepest = Branch { leaves: vec![leaf], ..Branch::at(id, &path) };
                (1..path.len())
                    .rfold(deepest, |child, depth| Branch { branches: vec![child], ..Branch::at(id, &path[..depth]) })
            }
            Err(reason) => {
                messages.push(format!("The series would not be added: {reason}"));
                Branch::at(id, &[ROOT_NAME.to_owned()])
            }
        };
        Trial { meta: Some(meta), messages, branch: Some(branch) }
    }
}

impl Catalog {
    /// What a tree would make of each of these series. Nothing is stored.
    pub async fn try_tree(&self, tree: &Tree, series: &[SeriesKey]) -> Result<Vec<Trial>> {
        let placer = Placer::new(tree)?;
        let metas: BTreeMap<_, _> =
            self.series_metas(series).await?.into_iter().map(|meta| (meta.key.clone(), meta)).collect();
        let unknown = Trial { meta: None, messages: vec!["Unable to locate TSUID meta data".to_owned()], branch: None };
        Ok(series
            .iter()
            .map(|key| metas.get(key).map_or_else(|| unknown.clone(), |meta| placer.trial(meta.clone())))
            .collect())
    }

    /// The recorded failures of one kind, by TSUID: the TSUID that has the place, or the rules that did not match.
    pub async fn tree_failures(&self, id: TreeId, failure: Failure) -> Result<BTreeMap<String, String>> {
        let cells = record::get_row(&*self.store.table(TableId::Tree), &failure.row(id)).await?;
        let read = |cell: &tidemark_model::Cell| {
            let tsuid = cell.column.strip_prefix(failure.column_prefix())?;
            Some((hex::encode_upper(tsuid), String::from_utf8_lossy(&cell.value).into_owned()))
        };
        Ok(cells.iter().filter_map(read).collect())
    }

    /// Places every series that has a record in every enabled tree.
    pub async fn sync_trees(&self) -> Result<TreeCounts> {
        let trees = self.enabled_trees().await?;
        let placers: Vec<_> = trees.iter().map(Placer::new).collect::<Result<_>>()?;
        let mut counts = TreeCounts::default();
        let mut pages = Pages::new(self.store.table(TableId::SeriesMeta), &[]);
        while let Some(cells) = pages.next().await?.filter(|_| !trees.is_empty()) {
            let series = self.describe(&cells).await?;
            for placer in &placers {
                self.place_all(placer, &series, &mut counts).await?;
            }
        }
        Ok(counts)
    }

    /// Places series that have just got a record, if trees are processed as that happens.
    pub(crate) async fn process_new_records(&self, series: &[SeriesKey]) -> Result<()> {
        if !self.options.tree_processing || series.is_empty() {
            return Ok(());
        }
        let series = self.series_metas(series).await?;
        for tree in self.enabled_trees().await? {
            self.place_all(&Placer::new(&tree)?, &series, &mut TreeCounts::default()).await?;
        }
        Ok(())
    }

    async fn enabled_trees(&self) -> Result<Vec<Tree>> {
        Ok(self.trees().await?.into_iter().filter(|tree| tree.record.enabled).collect())
    }

    async fn place_all(&self, placer: &Placer<'_>, series: &[SeriesMeta], counts: &mut TreeCounts) -> Result<()> {
        let (id, table) = (placer.tree.tree_id, self.store.table(TableId::Tree));
        let places: Vec<_> = series.iter().map(|meta| placer.place(meta, |_, _| ())).collect();
        let rows: BTreeSet<_> = places.iter().flatten().map(|place| branch_row(id, &place.path)).collect();

        let _exclusive = self.placing.lock().await;
        let cells = record::get_rows(&*table, &Vec::from_iter(rows)).await?.into_iter().flatten();
        let stored: BTreeMap<_, _> = cells.map(|cell| ((cell.row, cell.column), cell.value)).collect();
        let mut new = BTreeMap::new();
        let mut failures = Vec::new();
        for (meta, place) in series.iter().zip(places) {
            let Place { path, leaf } = match place {
                Ok(place) => place,
                Err(reason) => {
                    counts.not_matched += 1;
                    failures.push((Failure::NotMatched, &meta.key, reason));
                    continue;
                }
            };
            for path in (1..=path.len()).map(|depth| &path[..depth]) {
                new.entry((branch_row(id, path), BRANCH.to_vec())).or_insert_with(|| branch_cell(path));
            }
            let address = (branch_row(id, &path), leaf_column(&leaf));
            let holder = stored
                .get(&address)
                .or(new.get(&address))
                .and_then(|json| serde_json::from_slice::<StoredLeaf>(json).ok())
                // A leaf from before UIDs were widened stands for no series, and gives way.
                .filter(|leaf| SeriesKey::from_tsuid(&leaf.tsuid, self.store.uid_widths()).is_ok());
            match holder {
                Some(holder) if holder.tsuid != meta.tsuid => {
                    counts.collisions += 1;
                    failures.push((Failure::Collision, &meta.key, holder.tsuid));
                    continue;
                }
                Some(_) => {}
                None => drop(
                    new.insert(address, java::to_json(&StoredLeaf { display_name: leaf, tsuid: meta.tsuid.clone() })),
                ),
            }
            counts.placed += 1;
        }
        for (failure, key, text) in failures.into_iter().filter(|_| placer.tree.record.store_failures) {
            new.insert((failure.row(id), [failure.column_prefix(), &self.series_row(key)].concat()), text.into_bytes());
        }
        let puts: Vec<_> = new.into_iter().map(|((row, column), value)| record::set(&row, &column, value)).collect();
        record::apply(&*table, &puts).await
    }
}
