//! Branches and leaves, stored and shown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tidemark_model::{Cell, Result, SeriesKey, SeriesKeys, TableId, java};

use super::{TreeId, null_if_empty};
use crate::Catalog;
use crate::record::{self, Pages};

pub(super) const BRANCH: &[u8] = b"branch";
pub(super) const ROOT_NAME: &str = "ROOT";
const LEAF_PREFIX: &[u8] = b"leaf:";
const HASH_BYTES: usize = size_of::<i32>();

/// Rows read at a time in search of a branch's children. The rest of a child's descendants are skipped.
const CHILD_PAGE: usize = 128;

/// A branch, as the HTTP API shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Branch {
    /// The series that end here, by name.
    #[serde(serialize_with = "null_if_empty")]
    pub leaves: Vec<Leaf>,
    /// The branches directly below, by name.
    #[serde(serialize_with = "null_if_empty")]
    pub branches: Vec<Branch>,
    /// The name at each depth, from the root's down to its own.
    pub path: BTreeMap<usize, String>,
    /// Its own name.
    pub display_name: String,
    /// Its tree.
    pub tree_id: TreeId,
    /// Its row key in hex.
    pub branch_id: String,
    /// 0 for the root.
    pub depth: usize,
}

/// A series in a tree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leaf {
    /// Its metric. Empty in a trial.
    pub metric: String,
    /// Its tags. Empty in a trial.
    #[serde(serialize_with = "null_if_empty")]
    pub tags: BTreeMap<String, String>,
    /// Its TSUID in hex.
    pub tsuid: String,
    /// Its name in the tree.
    pub display_name: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredBranch {
    path: BTreeMap<usize, String>,
    display_name: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredLeaf {
    pub(super) display_name: String,
    pub(super) tsuid: String,
}

/// The row of the branch at the end of a path that begins with the root.
pub(super) fn branch_row(tree_id: TreeId, path: &[String]) -> Vec<u8> {
    let hashes = path[1..].iter().flat_map(|name| java::string_hash(name).to_be_bytes());
    tree_id.to_be_bytes().into_iter().chain(hashes).collect()
}

pub(super) fn branch_cell(path: &[String]) -> Vec<u8> {
    java::to_json(&StoredBranch::at(path))
}

pub(super) fn leaf_column(name: &str) -> Vec<u8> {
    [LEAF_PREFIX, &java::string_hash(name).to_be_bytes()].concat()
}

impl StoredBranch {
    fn at(path: &[String]) -> Self {
        Self { path: path.iter().cloned().enumerate().collect(), display_name: path[path.len() - 1].clone() }
    }

    fn show(self, tree_id: TreeId, row: &[u8]) -> Branch {
        let Self { path, display_name } = self;
        let (branch_id, depth) = (hex::encode_upper(row), path.len().saturating_sub(1));
        Branch { leaves: Vec::new(), branches: Vec::new(), path, display_name, tree_id, branch_id, depth }
    }
}

impl Branch {
    /// The branch at the end of a path, with nothing below it.
    pub(super) fn at(tree_id: TreeId, path: &[String]) -> Self {
        StoredBranch::at(path).show(tree_id, &branch_row(tree_id, path))
    }

    fn from_row(cells: &[Cell]) -> Option<Self> {
        let cell = record::find(cells, BRANCH)?;
        Some(record::decode::<StoredBranch>(cell)?.show(TreeId::from_be_bytes(*cell.row.first_chunk()?), &cell.row))
    }
}

impl Catalog {
    /// A branch with its leaves and the branches directly below it, if it exists. The root's id is the tree's two bytes.
    pub async fn branch(&self, id: &[u8]) -> Result<Option<Branch>> {
        if id.len() < size_of::<TreeId>() {
            return Ok(None);
        }
        let table = self.store.table(TableId::Tree);
        let cells = record::get_row(&*table, id).await?;
        let Some(mut branch) = Branch::from_row(&cells) else { return Ok(None) };
        branch.leaves = self.leaves(&cells).await?;
        let child_bytes = id.len() + HASH_BYTES;
        let mut pages = Pages::new(table, id).of(CHILD_PAGE);
        while let Some(cells) = pages.next().await? {
            let children = record::rows_of(&cells).filter(|row| row[0].row.len() == child_bytes);
            branch.branches.extend(children.filter_map(Branch::from_row));
            if let Some(child) = cells[cells.len() - 1].row.get(..child_bytes) {
                pages.skip(child);
            }
        }
        branch.branches.sort_by_cached_key(|child| child.display_name.to_lowercase());
        branch.leaves.sort_by_cached_key(|leaf| leaf.display_name.to_lowercase());
        Ok(Some(branch))
    }

    /// The leaves in a row, but for those with a deleted name.
    async fn leaves(&self, cells: &[Cell]) -> Result<Vec<Leaf>> {
        let keyed = |leaf: StoredLeaf| Some((SeriesKey::from_tsuid(&leaf.tsuid, self.store.uid_widths()).ok()?, leaf));
        let stored: Vec<_> = cells
            .iter()
            .filter(|cell| cell.column.starts_with(LEAF_PREFIX))
            .filter_map(record::decode)
            .filter_map(keyed)
            .collect();
        let keys: SeriesKeys = stored.iter().map(|(key, _)| key.as_ref()).collect();
        let names = self.names(&keys).await?;
        let mut tags = Vec::new();
        let show = |(key, StoredLeaf { display_name, tsuid }): (SeriesKey, _)| {
            let metric = names.of(key.as_ref(), &mut tags)?.to_owned();
            let tags = tags.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
            Some(Leaf { metric, tags, tsuid, display_name })
        };
        Ok(stored.into_iter().filter_map(show).collect())
    }
}
