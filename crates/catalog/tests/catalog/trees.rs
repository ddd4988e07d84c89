use serde_json::{Value, json};
use tidemark_catalog::{Custom, Failure, Options, Rule, SeriesRecord, Tree, TreeCounts, TreeRecord, UidRecord};
use tidemark_model::{Store, TableId, UidKind};

use crate::Fixture;

impl Fixture {
    /// An enabled tree that stores its failures. A rule's level is its position, unless it says.
    async fn tree(&self, strict_match: bool, rules: Value) -> Tree {
        let record = TreeRecord {
            name: "t".to_owned(),
            enabled: true,
            store_failures: true,
            strict_match,
            ..TreeRecord::default()
        };
        let tree = self.catalog.create_tree(record).await.unwrap();
        let mut rules: Vec<Rule> = serde_json::from_value(rules).unwrap();
        rules.iter_mut().zip(0..).filter(|(rule, _)| rule.order == 0).for_each(|(rule, level)| rule.level = level);
        self.catalog.put_rules(&tree, &rules, false).await.unwrap();
        self.catalog.tree(tree.tree_id).await.unwrap().unwrap()
    }

    /// The path of every leaf below a branch.
    async fn leaves(&self, id: &[u8]) -> Vec<String> {
        let Some(branch) = self.catalog.branch(id).await.unwrap() else { return Vec::new() };
        let path = branch.path.values().skip(1).map(|name| format!("{name}/")).collect::<String>();
        let mut leaves: Vec<_> = branch.leaves.iter().map(|leaf| format!("{path}{}", leaf.display_name)).collect();
        for child in branch.branches {
            leaves.extend(Box::pin(self.leaves(&hex::decode(child.branch_id).unwrap())).await);
        }
        leaves
    }
}

#[tokio::test]
async fn rules_turn_a_series_into_a_path() {
    let metric = json!({"type": "METRIC"});
    for (rules, expected) in [
        (json!([{"type": "tagk", "field": "dc"}, {"type": "METRIC", "separator": "\\."}]), "east/sys/cpu/user"),
        (json!([metric]), "sys.cpu.user"),
        (json!([{"type": "TAGK", "field": "none"}, metric, {"type": "TAGK", "field": "dc"}]), "sys.cpu.user/east"),
        (
            json!([{"type": "TAGK", "field": "none"}, {"type": "TAGK", "field": "dc", "order": 1}, metric]),
            "east/sys.cpu.user",
        ),
        (
            json!([{"type": "TAGK", "field": "dc"}, {"type": "TAGK", "field": "host", "order": 1}, metric]),
            "east/sys.cpu.user",
        ),
        (
            json!([{"type": "TAGK", "field": "host", "regex": "([a-z]+)(\\d+)", "regexGroupIdx": 1}, metric]),
            "01/sys.cpu.user",
        ),
        (json!([{"type": "TAGK", "field": "host", "regex": "web"}, metric]), "sys.cpu.user"),
        (json!([{"type": "TAGK", "field": "mount", "separator": "/"}]), "var/log"),
        (json!([metric, metric, metric]), "sys.cpu.user/sys.cpu.user"),
        (
            json!([{"type": "TAGK", "field": "host", "regex": "^(w)", "displayFormat": "{tag_name}={value} of {ovalue} {x}"}]),
            "host=w of web01 {x}",
        ),
        (
            json!([
                {"type": "METRIC_CUSTOM", "customField": "team"},
                {"type": "TAGK_CUSTOM", "field": "host", "customField": "team"},
                {"type": "TAGV_CUSTOM", "field": "web01", "customField": "team"},
            ]),
            "metrics/tagk/tagv",
        ),
    ] {
        let fixture = Fixture::new(Options::default(), "").await;
        let key = fixture.record("sys.cpu.user host=web01 dc=east mount=/var/log", SeriesRecord::default()).await;
        for kind in UidKind::ALL {
            let custom = Some(Custom([("team".to_owned(), kind.to_string())].into()));
            let change = |old| Ok(UidRecord { custom: custom.clone(), ..old });
            fixture.catalog.edit_uid_meta(kind, key.metric, change).await.unwrap();
        }
        fixture.tree(false, rules.clone()).await;
        fixture.catalog.sync_trees().await.unwrap();
        assert_eq!(fixture.leaves(&[0, 1]).await, [expected], "{rules}");
    }
}

#[tokio::test]
async fn trees_are_stored_as_opentsdb_stores_them() {
    let fixture = Fixture::new(Options { tree_processing: true, ..Options::default() }, "").await;
    let tree = fixture.tree(true, json!([{"type": "TAGK", "field": "dc"}, {"type": "METRIC"}])).await;
    fixture.catalog.edit_tree(1, |old| Ok(TreeRecord { created: 5, ..old })).await.unwrap();
    for series in ["m dc=ams", "m dc=ams host=a", "m host=a"] {
        fixture.record(series, SeriesRecord::default()).await;
    }
    fixture.catalog.delete_rule(tree.tree_id, 1, 0).await.unwrap();
    assert_eq!(
        fixture.cells(TableId::Tree).await,
        [
            r#"0001 branch {"path":{"0":"ROOT"},"displayName":"ROOT"}"#,
            r#"0001 tree {"name":"t","description":"","notes":"","strictMatch":true,"created":5,"enabled":true,"storeFailures":true}"#,
            concat!(
                r#"0001 tree_rule:0:0 {"type":"TAGK","field":"dc","regex":"","separator":"","description":"","notes":"","#,
                r#""level":0,"order":0,"treeId":1,"customField":"","regexGroupIdx":0,"displayFormat":""}"#
            ),
            r#"0001000179C7 branch {"path":{"0":"ROOT","1":"ams"},"displayName":"ams"}"#,
            r#"0001000179C7 leaf:\x00\x00\x00m {"displayName":"m","tsuid":"000001000001000001"}"#,
            r"000101 tree_collision:\x00\x00\x01\x00\x00\x01\x00\x00\x01\x00\x00\x02\x00\x00\x02 000001000001000001",
            r"000102 tree_not_matched:\x00\x00\x01\x00\x00\x02\x00\x00\x02 [1:0:0:TAGK]",
        ]
    );
    let not_matched = fixture.catalog.tree_failures(1, Failure::NotMatched).await.unwrap();
    assert_eq!(json!(not_matched), json!({"000001000002000002": "[1:0:0:TAGK]"}));
}

#[tokio::test]
async fn a_sync_can_be_repeated_and_a_purge_spares_other_trees() {
    let lines: String = (0..300).map(|host| format!("a.b 1 1 host=h{host}\na.c 1 1 host=h{host}\n")).collect();
    let fixture = Fixture::new(Options::default(), &lines).await;
    fixture.catalog.sync_meta().await.unwrap();
    fixture.tree(false, json!([{"type": "TAGK", "field": "host"}, {"type": "METRIC", "separator": "\\."}])).await;
    fixture.tree(false, json!([{"type": "METRIC"}])).await;
    fixture.tree(false, json!([])).await;
    for _ in 0..2 {
        assert_eq!(
            fixture.catalog.sync_trees().await.unwrap(),
            TreeCounts { placed: 602, collisions: 598, not_matched: 600 }
        );
    }
    assert_eq!(fixture.leaves(&[0, 1]).await.len(), 600);

    fixture.catalog.purge_tree(1, false).await.unwrap();
    assert_eq!((fixture.leaves(&[0, 1]).await.len(), fixture.leaves(&[0, 2]).await.len()), (0, 2));
    assert_eq!(fixture.catalog.tree(1).await.unwrap().unwrap().rules.len(), 2);
    fixture.catalog.purge_tree(2, true).await.unwrap();
    assert_eq!(fixture.catalog.trees().await.unwrap().iter().map(|tree| tree.tree_id).collect::<Vec<_>>(), [1, 3]);
    assert!(!fixture.cells(TableId::Tree).await.iter().any(|cell| cell.starts_with("0002")));
}

#[tokio::test]
async fn one_invalid_rule_changes_none() {
    let fixture = Fixture::new(Options::default(), "").await;
    let tree = fixture.tree(false, json!([{"type": "METRIC"}])).await;
    for rule in
        [json!({}), json!({"type": "TAGK"}), json!({"type": "METRIC_CUSTOM"}), json!({"type": "METRIC", "regex": "("})]
    {
        let rules: Vec<Rule> = serde_json::from_value(json!([{"type": "METRIC", "level": 5}, rule])).unwrap();
        assert!(fixture.catalog.put_rules(&tree, &rules, true).await.is_err(), "{rule}");
    }
    assert_eq!(fixture.catalog.tree(1).await.unwrap(), Some(tree));
}

#[tokio::test]
async fn a_sync_replaces_leaves_from_before_uids_were_widened() {
    let fixture = Fixture::new(Options::default(), "").await;
    fixture.record("m host=a", SeriesRecord::default()).await;
    fixture.tree(false, json!([{"type": "METRIC"}])).await;
    let narrow = br#"{"displayName":"m","tsuid":"00000100000101"}"#;
    assert!(fixture.store.table(TableId::Tree).compare_and_set(&[0, 1], b"leaf:\0\0\0m", None, narrow).await.unwrap());
    assert_eq!(fixture.catalog.sync_trees().await.unwrap(), TreeCounts { placed: 1, ..TreeCounts::default() });
    assert_eq!(fixture.leaves(&[0, 1]).await, ["m"]);
}
