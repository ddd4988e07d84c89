//! Checks that the two halves of the UID table agree. Writers go by a name's UID, so that half is the one believed.

use std::collections::BTreeMap;

use hex::encode_upper;
use tidemark_hbase_rpc::{Cell, LATEST, Mutations, Scan};
use tidemark_model::{Result, Uid, UidKind};

use crate::metadata::UID_META_COLUMNS;
use crate::names::{COUNTER_ROW, from_latin1};
use crate::rows::{ID_FAMILY, NAME_FAMILY, now_ms, storage};
use crate::store::Shared;

/// Columns that OpenTSDB 2.0 kept in this table before series' metadata got one of its own.
const FORMER_META_COLUMNS: [&[u8]; 2] = [b"ts_meta", b"ts_ctr"];
/// A younger name of a UID may be the first half of an assignment that is still going on.
const ASSIGNMENT_MS: i64 = 60_000;

/// The mappings of one kind.
#[derive(Default)]
struct Mappings {
    /// For each UID, the names that map to it.
    forward: BTreeMap<Vec<u8>, Vec<Vec<u8>>>,
    /// For each UID, the name that it maps to and when that was written.
    reverse: BTreeMap<Vec<u8>, (Vec<u8>, i64)>,
}

struct Findings<'a> {
    errors: u64,
    repairs: Mutations,
    tell: &'a mut (dyn FnMut(String) + Send),
}

impl Findings<'_> {
    fn error(&mut self, text: String) {
        self.errors += 1;
        (self.tell)(text);
    }
}

pub(crate) async fn check_uids(
    shared: &Shared,
    fix: bool,
    delete_unknown: bool,
    tell: &mut (dyn FnMut(String) + Send),
) -> Result<u64> {
    if fix {
        shared.check_writable()?;
    }
    let begun_ms = now_ms();
    let mut findings = Findings { errors: 0, repairs: Mutations::default(), tell };
    let mut mappings: [Mappings; 3] = Default::default();
    let table = shared.client.table(&shared.options.tables.uid);
    let mut scanner = table.scan(Scan::new(Vec::new(), Vec::new()).cache_blocks(false));
    while let Some(rows) = scanner.next().await.map_err(storage)? {
        for cell in rows.iter().flat_map(|row| row.cells()) {
            match UidKind::ALL.into_iter().find(|kind| kind.as_str().as_bytes() == cell.qualifier) {
                Some(kind) => mappings[kind as usize].add(kind, shared.layout().widths.of(kind), &cell, &mut findings),
                None if UID_META_COLUMNS.iter().chain(&FORMER_META_COLUMNS).any(|&known| known == cell.qualifier) => {}
                None => {
                    let (column, row) = (encode_upper(cell.qualifier), encode_upper(cell.row));
                    (findings.tell)(format!("Unknown qualifier {column} in row {row}"));
                    if delete_unknown {
                        findings.repairs.delete_column(cell.row, cell.family, cell.qualifier, cell.timestamp);
                    }
                }
            }
        }
    }

    for (kind, mappings) in UidKind::ALL.into_iter().zip(&mappings) {
        mappings.check_forward(kind, &mut findings);
        mappings.check_reverse(kind, begun_ms, &mut findings);
        let dictionary = shared.names.of(kind);
        let highest_found = mappings.forward.keys().next_back().map_or(0, |uid| Uid::from_bytes(uid).0);
        let counter = dictionary.highest().await?.0;
        if counter < highest_found && !(kind == UidKind::Metric && shared.options.random_metric_uids) {
            findings.error(format!("The {kind} UID {highest_found} is in use, but the counter is only at {counter}"));
            if fix {
                dictionary.raise_counter(highest_found - counter).await?;
            }
        }
    }
    if fix {
        table.apply(findings.repairs).await.map_err(storage)?;
        shared.names.drop_caches();
    }
    Ok(findings.errors)
}

impl Mappings {
    fn add(&mut self, kind: UidKind, width: usize, cell: &Cell<'_>, findings: &mut Findings<'_>) {
        let is_forward = cell.family == ID_FAMILY;
        let (name, uid) = if is_forward { (cell.row, cell.value) } else { (cell.value, cell.row) };
        if is_forward && cell.row == COUNTER_ROW {
            if cell.value.len() != size_of::<i64>() {
                findings.error(format!("The counter of {kind} has {} bytes, not 8", cell.value.len()));
            }
        } else if uid.len() != width {
            let (name, uid) = (from_latin1(name), encode_upper(uid));
            findings.error(format!("The UID {uid} of {kind} '{name}' is not {width} bytes wide"));
        } else if is_forward {
            self.forward.entry(uid.to_vec()).or_default().push(name.to_vec());
        } else {
            self.reverse.insert(uid.to_vec(), (name.to_vec(), cell.timestamp));
        }
    }

    /// Each UID in use needs exactly one name, and must map back to it.
    fn check_forward(&self, kind: UidKind, findings: &mut Findings<'_>) {
        let column = kind.as_str().as_bytes();
        for (uid, names) in &self.forward {
            let (shown, stored) = (encode_upper(uid), self.reverse.get(uid).map(|(name, _)| name));
            if let [name] = &names[..] {
                if stored != Some(name) {
                    let stored = stored.map_or("nothing".into(), |stored| format!("'{}'", from_latin1(stored)));
                    findings.error(format!("{kind} '{}' maps to {shown}, which maps to {stored}", from_latin1(name)));
                    findings.repairs.put(uid, NAME_FAMILY, column, LATEST, name);
                }
                continue;
            }
            // Their points are mixed for good. They stay readable under a joint name, and each name starts afresh.
            let joint = [b"fsck.", &names.join(&b'.')[..]].concat();
            let listed: Vec<_> = names.iter().map(|name| from_latin1(name)).collect();
            let (listed, renamed) = (listed.join("', '"), from_latin1(&joint));
            findings.error(format!("{kind} '{listed}' share the UID {shown}; a fix names it '{renamed}'"));
            names.iter().for_each(|name| findings.repairs.delete_column(name, ID_FAMILY, column, LATEST));
            findings.repairs.put(&joint, ID_FAMILY, column, LATEST, uid);
            findings.repairs.put(uid, NAME_FAMILY, column, LATEST, &joint);
        }
    }

    /// A UID that no name maps to is left by a lost race or a crash. It does no harm, but need not stay.
    fn check_reverse(&self, kind: UidKind, begun_ms: i64, findings: &mut Findings<'_>) {
        let unused = self.reverse.iter().filter(|(uid, _)| !self.forward.contains_key(*uid));
        for (uid, (name, written_ms)) in unused {
            (findings.tell)(format!(
                "{} maps to {kind} '{}', which does not map back",
                encode_upper(uid),
                from_latin1(name)
            ));
            if *written_ms < begun_ms - ASSIGNMENT_MS {
                for column in [kind.as_str().as_bytes(), UID_META_COLUMNS[kind as usize]] {
                    findings.repairs.delete_column(uid, NAME_FAMILY, column, LATEST);
                }
            }
        }
    }
}
