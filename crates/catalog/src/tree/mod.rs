//! Trees arrange series for browsing, by rules over their names and metadata.
//!
//! Every row begins with the tree's two-byte id. That row alone holds the definition, the rules and the root branch.
//! A branch's row adds the hash of each name on its path, and the rows `id 01` and `id 02` hold the failures.

mod branch;
mod placement;
mod rule;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize, Serializer};
use tidemark_model::{Cell, Error, Result, TableId, java};

use crate::record::{self, Pages};
use crate::{Catalog, now_secs};
pub use branch::{Branch, Leaf};
pub use placement::{Failure, TreeCounts, Trial};
pub use rule::{Rule, RuleKind};

const DEFINITION: &[u8] = b"tree";
const RULE_PREFIX: &[u8] = b"tree_rule:";
const MAX_RULES: usize = 1000;

/// A tree's number, from 1.
pub type TreeId = u16;

/// The stored definition of a tree. The order of the fields is part of the format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TreeRecord {
    /// What it is called.
    pub name: String,
    /// One line.
    pub description: String,
    /// Any further text.
    pub notes: String,
    /// Whether a series is left out unless it matches a rule on every level.
    pub strict_match: bool,
    /// When it was made, in seconds since 1970.
    pub created: i64,
    /// Whether series are placed in it.
    pub enabled: bool,
    /// Whether to record the series that were left out.
    pub store_failures: bool,
}

/// A tree with its rules, as the HTTP API shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tree {
    /// Its number.
    pub tree_id: TreeId,
    /// Its definition.
    #[serde(flatten)]
    pub record: TreeRecord,
    /// By level and then by order.
    #[serde(serialize_with = "null_if_empty")]
    pub rules: BTreeMap<u32, BTreeMap<u32, Rule>>,
}

fn null_if_empty<'a, C: Serialize, S: Serializer>(items: &'a C, serializer: S) -> Result<S::Ok, S::Error>
where
    &'a C: IntoIterator,
{
    items.into_iter().next().map(|_| items).serialize(serializer)
}

impl Tree {
    /// One rule, if it exists.
    pub fn rule(&self, level: u32, order: u32) -> Option<&Rule> {
        self.rules.get(&level)?.get(&order)
    }

    fn from_row(cells: &[Cell]) -> Option<Self> {
        let definition = record::find(cells, DEFINITION)?;
        let tree_id = TreeId::from_be_bytes(definition.row[..].try_into().ok()?);
        let mut tree = Self { tree_id, record: record::decode(definition)?, rules: BTreeMap::new() };
        for rule in cells.iter().filter(|cell| is_rule(cell)).filter_map(record::decode::<Rule>) {
            tree.rules.entry(rule.level).or_default().insert(rule.order, rule);
        }
        Some(tree)
    }
}

fn is_rule(cell: &Cell) -> bool {
    cell.column.starts_with(RULE_PREFIX)
}

fn rule_column(level: u32, order: u32) -> Vec<u8> {
    [RULE_PREFIX, format!("{level}:{order}").as_bytes()].concat()
}

impl Catalog {
    /// One tree, if it exists.
    pub async fn tree(&self, id: TreeId) -> Result<Option<Tree>> {
        Ok(Tree::from_row(&record::get_row(&*self.store.table(TableId::Tree), &id.to_be_bytes()).await?))
    }

    /// Every tree, by number.
    pub async fn trees(&self) -> Result<Vec<Tree>> {
        let mut trees = Vec::new();
        let mut rows = Pages::new(self.store.table(TableId::Tree), &[]).of(1);
        while let Some(cells) = rows.next().await? {
            trees.extend(Tree::from_row(&cells));
            if let Some(id) = cells[0].row.get(..size_of::<TreeId>()) {
                rows.skip(id);
            }
        }
        Ok(trees)
    }

    /// Makes a tree with no rules, under the next free number.
    pub async fn create_tree(&self, record: TreeRecord) -> Result<Tree> {
        if record.name.is_empty() {
            return Err(Error::Invalid("Tree was missing the name".to_owned()));
        }
        let record = TreeRecord { created: now_secs(), ..record };
        let highest = self.trees().await?.last().map_or(0, |tree| tree.tree_id);
        let table = self.store.table(TableId::Tree);
        for tree_id in (highest..TreeId::MAX).map(|id| id + 1) {
            if table.compare_and_set(&tree_id.to_be_bytes(), DEFINITION, None, &java::to_json(&record)).await? {
                return Ok(Tree { tree_id, record, rules: BTreeMap::new() });
            }
        }
        Err(Error::Limit(format!("All {} tree IDs are taken", TreeId::MAX)))
    }

    /// Changes a tree's definition, if it exists. `change` may be called more than once.
    pub async fn edit_tree(
        &self,
        id: TreeId,
        change: impl Fn(TreeRecord) -> Result<TreeRecord>,
    ) -> Result<Option<Tree>> {
        let table = self.store.table(TableId::Tree);
        record::edit(&*table, &id.to_be_bytes(), DEFINITION, |old| old.map(&change).transpose()).await?;
        self.tree(id).await
    }

    /// Removes a tree's branches, leaves and failures, and with `definition` the tree itself. Counts the cells removed.
    pub async fn purge_tree(&self, id: TreeId, definition: bool) -> Result<u64> {
        let _exclusive = self.placing.lock().await;
        let rows = Pages::new(self.store.table(TableId::Tree), &id.to_be_bytes());
        rows.purge(|cell| definition || !(cell.column == DEFINITION || is_rule(cell))).await
    }

    /// Adds rules to a tree, in place of any with the same level and order, or with `exclusive` in place of all. If any
    /// rule is invalid, nothing changes.
    pub async fn put_rules(&self, tree: &Tree, rules: &[Rule], exclusive: bool) -> Result<()> {
        let kept = tree.rules.values().flat_map(BTreeMap::values).filter(|_| !exclusive);
        if BTreeSet::from_iter(kept.chain(rules).map(|rule| (rule.level, rule.order))).len() > MAX_RULES {
            return Err(Error::Limit(format!("A tree may have {MAX_RULES} rules at most")));
        }
        let mut cells = BTreeMap::new();
        if exclusive {
            let old = tree.rules.values().flat_map(BTreeMap::values);
            cells.extend(old.map(|rule| (rule_column(rule.level, rule.order), None)));
        }
        for rule in rules {
            let rule = Rule { tree_id: tree.tree_id, ..rule.clone() };
            rule.compile()?;
            cells.insert(rule_column(rule.level, rule.order), Some(java::to_json(&rule)));
        }
        let row = tree.tree_id.to_be_bytes();
        let changes =
            cells.into_iter().map(|(column, value)| tidemark_model::Mutation { row: row.to_vec(), column, value });
        record::apply(&*self.store.table(TableId::Tree), &changes.collect::<Vec<_>>()).await
    }

    /// Removes a rule, if it exists. Series that it has placed stay where they are.
    pub async fn delete_rule(&self, id: TreeId, level: u32, order: u32) -> Result<()> {
        self.store.table(TableId::Tree).apply(&[record::remove(&id.to_be_bytes(), &rule_column(level, order))]).await
    }
}
