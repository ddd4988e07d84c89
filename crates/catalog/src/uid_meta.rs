//! What people say about a name.

use serde::{Deserialize, Serialize, Serializer};
use tidemark_model::{Mutation, Name, Result, TableId, Uid, UidKind, java};

use crate::record::{self, Custom};
use crate::{Catalog, now_secs};

/// The stored part of a name's metadata. The order of the fields is part of the format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UidRecord {
    /// What to show in place of the name.
    pub display_name: String,
    /// One line.
    pub description: String,
    /// Any further text.
    pub notes: String,
    /// When the name was first seen, in seconds since 1970, or 0.
    pub created: i64,
    /// Free fields.
    pub custom: Option<Custom>,
}

/// A name with its metadata, as the HTTP API shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UidMeta {
    /// The UID in hex.
    pub uid: String,
    /// What the name stands for.
    #[serde(rename = "type", serialize_with = "serialize_kind")]
    pub kind: UidKind,
    /// The name.
    pub name: Name,
    /// Blank if nothing is stored.
    #[serde(flatten)]
    pub record: UidRecord,
}

/// A [`UidRecord`] as its cell holds it. The column already tells the type.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(rename = "type", skip_deserializing)]
    kind: &'static str,
    #[serde(flatten)]
    record: UidRecord,
}

pub(crate) fn type_word(kind: UidKind) -> &'static str {
    ["METRIC", "TAGK", "TAGV"][kind as usize]
}

pub(crate) fn column(kind: UidKind) -> &'static [u8] {
    ["metric_meta", "tagk_meta", "tagv_meta"][kind as usize].as_bytes()
}

fn serialize_kind<S: Serializer>(kind: &UidKind, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(type_word(*kind))
}

impl Catalog {
    /// A name's metadata, unless the UID has no name.
    pub async fn uid_meta(&self, kind: UidKind, uid: Uid) -> Result<Option<UidMeta>> {
        let Some(name) = self.store.names(kind, &[uid]).await?.pop().flatten() else { return Ok(None) };
        Ok(self.uid_metas(kind, &[(name, uid)]).await?.pop())
    }

    /// Changes a name's metadata, unless the UID has no name. `change` may be called more than once.
    pub async fn edit_uid_meta(
        &self,
        kind: UidKind,
        uid: Uid,
        change: impl Fn(UidRecord) -> Result<UidRecord>,
    ) -> Result<Option<UidMeta>> {
        let Some(meta) = self.uid_meta(kind, uid).await? else { return Ok(None) };
        let change = |old: Option<Stored>| {
            let old = old.map(|old| old.record).unwrap_or_default();
            Ok(Some(Stored { kind: type_word(kind), record: change(old)? }))
        };
        let table = self.store.table(TableId::UidMeta);
        let stored = record::edit(&*table, &self.uid_row(kind, uid), column(kind), change).await?;
        Ok(stored.map(|stored| UidMeta { record: stored.record, ..meta }))
    }

    /// Removes a name's metadata, if it has any.
    pub async fn delete_uid_meta(&self, kind: UidKind, uid: Uid) -> Result<()> {
        self.store.table(TableId::UidMeta).apply(&[record::remove(&self.uid_row(kind, uid), column(kind))]).await
    }

    pub(crate) async fn uid_metas(&self, kind: UidKind, names: &[(Name, Uid)]) -> Result<Vec<UidMeta>> {
        let uids: Vec<Uid> = names.iter().map(|&(_, uid)| uid).collect();
        let records = self.uid_records(kind, &uids).await?;
        let width = self.store.uid_widths().of(kind);
        let meta = |((name, uid), record): (&(Name, Uid), Option<UidRecord>)| UidMeta {
            uid: uid.to_hex(width),
            kind,
            name: name.clone(),
            record: record.unwrap_or_default(),
        };
        Ok(names.iter().zip(records).map(meta).collect())
    }

    pub(crate) async fn uid_records(&self, kind: UidKind, uids: &[Uid]) -> Result<Vec<Option<UidRecord>>> {
        let rows: Vec<_> = uids.iter().map(|&uid| self.uid_row(kind, uid)).collect();
        let rows = record::get_rows(&*self.store.table(TableId::UidMeta), &rows).await?;
        Ok(rows.iter().map(|cells| record::find(cells, column(kind)).and_then(record::decode)).collect())
    }

    /// Gives each of these UIDs that has no record one that was created now.
    pub(crate) async fn create_uid_records(&self, kind: UidKind, uids: &[Uid]) -> Result<()> {
        let fresh = UidRecord { created: now_secs(), ..UidRecord::default() };
        let absent = uids.iter().zip(self.uid_records(kind, uids).await?).filter(|(_, record)| record.is_none());
        let puts: Vec<_> = absent.map(|(&uid, _)| self.put_uid_record(kind, uid, fresh.clone())).collect();
        record::apply(&*self.store.table(TableId::UidMeta), &puts).await
    }

    pub(crate) fn put_uid_record(&self, kind: UidKind, uid: Uid, record: UidRecord) -> Mutation {
        record::set(&self.uid_row(kind, uid), column(kind), java::to_json(&Stored { kind: type_word(kind), record }))
    }

    fn uid_row(&self, kind: UidKind, uid: Uid) -> Vec<u8> {
        let mut row = Vec::new();
        uid.write(self.store.uid_widths().of(kind), &mut row);
        row
    }
}
