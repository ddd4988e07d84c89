//! `tsdb uid` and `tsdb mkmetric`.

use anyhow::{Context, Result, ensure};
use regex::RegexBuilder;
use serde::{Deserialize, Serialize};
use tidemark::Database;
use tidemark::catalog::{MetaCounts, TreeCounts, TreeId};
use tidemark_model::{Uid, UidKind};

use crate::console::{Console, Printer, counted};
use crate::java_text::byte_list;
use crate::{SUCCESS, Status, UNWELCOME_ANSWER, fsck};

const EXAMPLES: &str = "Examples:
  tsdb uid metrics sys.cpu.user
  tsdb uid tagv 42
  tsdb uid grep -i tagv '^web'
  tsdb uid rename tagv web01 web01.example.com

KIND is metrics, tagk or tagv.";

/// The arguments of `tsdb uid`.
#[derive(Debug, clap::Args, Serialize, Deserialize)]
#[command(after_help = EXAMPLES, arg_required_else_help = true, subcommand_negates_reqs = true)]
#[command(override_usage = "tsdb uid [OPTIONS] [KIND] <NAME|NUMBER>\n       tsdb uid [OPTIONS] <COMMAND>")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// [KIND] NAME looks up a name's UID, and [KIND] NUMBER a UID's name
    #[arg(required = true, num_args = 1..=2, value_name = "WORD")]
    lookup: Vec<String>,
    /// Let grep ignore letter case
    #[arg(short, long, global = true)]
    ignore_case: bool,
    /// The bytes of every kind of UID [default: as the settings say]
    #[arg(long, global = true, value_name = "BYTES")]
    idwidth: Option<String>,
    // OpenTSDB's scripts may pass it. There is no more to tell.
    #[arg(short, long, global = true, hide = true)]
    verbose: bool,
}

#[derive(Debug, clap::Subcommand, Serialize, Deserialize)]
enum Action {
    /// List the names that hold a match of a regular expression
    Grep {
        /// [KIND] PATTERN
        #[arg(required = true, num_args = 1..=2, value_name = "WORD")]
        words: Vec<String>,
    },
    /// Give names UIDs, unless they have them
    Assign {
        kind: String,
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Give a name's UID, and so its points, to a new name
    Rename { kind: String, name: String, new_name: String },
    /// Forget a name. Its points stay, but can no longer be queried
    Delete { kind: String, name: String },
    /// Check that names and UIDs map to each other. The exit status is the number of errors
    Fsck {
        /// On HBase: make repairs, and with them remove unknown columns
        #[arg(value_parser = ["fix", "delete_unknown"])]
        repairs: Vec<String>,
    },
    /// Give every series and name a metadata record, dated by its first point
    Metasync,
    /// Remove all metadata of series and names
    Metapurge,
    /// Place every series that has metadata in the enabled trees
    Treesync,
    /// Remove a tree's branches and leaves
    Treepurge {
        id: TreeId,
        /// true also removes the tree and its rules
        #[arg(action = clap::ArgAction::Set, value_parser = clap::builder::BoolishValueParser::new(), default_value = "false")]
        definition: bool,
    },
}

/// The arguments of `tsdb mkmetric`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  tsdb mkmetric sys.cpu.user sys.cpu.system")]
pub struct MakeMetricArgs {
    /// The metrics' names
    #[arg(required = true)]
    names: Vec<String>,
}

impl From<MakeMetricArgs> for Args {
    fn from(MakeMetricArgs { names }: MakeMetricArgs) -> Self {
        let action = Some(Action::Assign { kind: UidKind::Metric.to_string(), names });
        Self { action, lookup: Vec::new(), ignore_case: false, idwidth: None, verbose: false }
    }
}

impl Args {
    /// The settings that the flags stand for.
    pub fn settings(&self) -> [(&'static str, Option<String>); 3] {
        ["tsd.storage.uid.width.metric", "tsd.storage.uid.width.tagk", "tsd.storage.uid.width.tagv"]
            .map(|key| (key, self.idwidth.clone()))
    }

    pub(crate) fn assigns(&self) -> bool {
        matches!(self.action, Some(Action::Assign { .. }))
    }
}

pub(crate) async fn run(args: Args, db: &Database, console: &dyn Console) -> Result<Status> {
    let Some(action) = args.action else { return look_up(&args.lookup, db, console).await };
    let records =
        |MetaCounts { names, series }| format!("the records of {} and {series} series", counted(names, "name"));
    if !matches!(action, Action::Assign { .. } | Action::Rename { .. } | Action::Delete { .. }) {
        console.begin_long_work()?;
    }
    match action {
        Action::Grep { words } => return grep(&words, args.ignore_case, db, console).await,
        Action::Assign { kind, names } => return assign(parse_kind(&kind)?, &names, db, console).await,
        Action::Fsck { repairs } => {
            let wants = |repair| repairs.iter().any(|given| given == repair);
            return fsck::check_names(db, wants("fix"), wants("delete_unknown"), console).await;
        }
        Action::Rename { kind, name, new_name } => {
            db.rename(parse_kind(&kind)?, &name, &new_name).await?;
            console.print_line(&format!("{kind} {name} -> {new_name}"))?;
        }
        Action::Delete { kind, name } => {
            db.delete_name(parse_kind(&kind)?, &name).await?;
            console.note(&format!("Deleted {kind} {name}"))?;
        }
        Action::Metasync => console.note(&format!("Wrote {}", records(db.catalog().sync_meta().await?)))?,
        Action::Metapurge => console.note(&format!("Removed {}", records(db.catalog().purge_meta().await?)))?,
        Action::Treesync if !db.settings().tree_processing => {
            console.note("Nothing was done, because tsd.core.tree.enable_processing is off")?;
        }
        Action::Treesync => {
            let TreeCounts { placed, collisions, not_matched } = db.catalog().sync_trees().await?;
            console.note(&format!("Placed {placed} series; {collisions} collided and {not_matched} did not match"))?;
        }
        Action::Treepurge { id, definition } => {
            ensure!(db.catalog().tree(id).await?.is_some(), "there is no tree {id}");
            console.note(&format!("Removed {}", counted(db.catalog().purge_tree(id, definition).await?, "cell")))?;
        }
    }
    Ok(SUCCESS)
}

fn parse_kind(word: &str) -> Result<UidKind> {
    UidKind::parse(word).with_context(|| format!("`{word}` is no kind of name. The kinds are metrics, tagk and tagv"))
}

/// The kinds that `[KIND] WORD` asks about, and the word.
fn kinds_and_word(words: &[String]) -> Result<(Vec<UidKind>, &str)> {
    let (word, kind) = words.split_last().context("expected a name")?;
    Ok((kind.first().map_or(Ok(UidKind::ALL.to_vec()), |kind| parse_kind(kind).map(|kind| vec![kind]))?, word))
}

fn mapping(db: &Database, kind: UidKind, name: &str, uid: Uid) -> String {
    let mut bytes = Vec::new();
    uid.write(db.store().uid_widths().of(kind), &mut bytes);
    format!("{kind} {name}: {}\n", byte_list(&bytes))
}

/// A number is taken for a UID, and failing that for a name.
async fn look_up(words: &[String], db: &Database, console: &dyn Console) -> Result<Status> {
    let (kinds, word) = kinds_and_word(words)?;
    let mut lines = String::new();
    for &kind in &kinds {
        if let Some(uid) = word.parse().ok().map(Uid).filter(|&uid| uid <= db.store().uid_widths().max_uid(kind)) {
            let names = db.store().names(kind, &[uid]).await?;
            lines.extend(names.iter().flatten().map(|name| mapping(db, kind, name, uid)));
        }
    }
    if lines.is_empty() {
        for &kind in &kinds {
            let uids = db.store().uids(kind, &[word]).await?;
            lines.extend(uids.into_iter().flatten().map(|uid| mapping(db, kind, word, uid)));
        }
    }
    ensure!(!lines.is_empty(), "no such name or UID: {}", words.join(" "));
    console.print(lines.as_bytes()).map(|()| SUCCESS)
}

async fn grep(words: &[String], ignores_case: bool, db: &Database, console: &dyn Console) -> Result<Status> {
    let (kinds, pattern) = kinds_and_word(words)?;
    let pattern = RegexBuilder::new(pattern).case_insensitive(ignores_case).build()?;
    let mut found = Vec::new();
    for kind in kinds {
        let mut pages = db.catalog().name_pages(kind);
        while let Some(page) = pages.next().await? {
            found.extend(
                page.into_iter().filter(|(name, _)| pattern.is_match(name)).map(|(name, uid)| (name, kind, uid)),
            );
        }
    }
    found.sort_unstable();
    let mut printer = Printer::new(console);
    for (name, kind, uid) in &found {
        printer.text.extend_from_slice(mapping(db, *kind, name, *uid).as_bytes());
        printer.print_if_full()?;
    }
    printer.print().map(|()| if found.is_empty() { UNWELCOME_ANSWER } else { SUCCESS })
}

async fn assign(kind: UidKind, names: &[String], db: &Database, console: &dyn Console) -> Result<Status> {
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let attempts = db.assign_names(kind, &names).await?;
    let mut status = SUCCESS;
    for ((name, uid), attempt) in names.iter().zip(db.store().uids(kind, &names).await?).zip(attempts) {
        match uid.map_or(attempt, Ok) {
            Ok(uid) => console.print(mapping(db, kind, name, uid).as_bytes())?,
            Err(error) => status = console.note(&format!("tsdb: {error}")).map(|()| UNWELCOME_ANSWER)?,
        }
    }
    Ok(status)
}
