//! Changes to names that have a UID. Other daemons see them once they drop their caches.

use foldhash::HashSet;
use tidemark_hbase_rpc::{CheckAndPut, LATEST, Mutations};
use tidemark_model::{Error, Name, Result, Uid};

use super::Dictionary;
use crate::rows::{ID_FAMILY, NAME_FAMILY, next_millisecond, storage};

impl Dictionary {
    pub(crate) async fn rename(&self, old: &str, new: &str) -> Result<()> {
        let _turn = self.changing.lock().await;
        let uid = self.existing(old).await?;
        let (uid_row, new_row) = (self.uid_row(uid), self.name_row(new)?);
        let claim =
            CheckAndPut { row: &new_row, family: ID_FAMILY, qualifier: self.column(), expected: None, value: &uid_row };
        // A rename that was cut short has left the new name with this UID, and can be finished.
        let is_free = self.table.check_and_put(&[claim]).await.map_err(storage)? == [true]
            || (old != new && self.read_uids(&[new]).await?.get(new) == Some(&uid));
        if !is_free {
            return Err(Error::Invalid(format!("Cannot rename {} '{old}': '{new}' already has a UID", self.kind)));
        }
        let mut reverse = Mutations::default();
        reverse.put(&uid_row, NAME_FAMILY, self.column(), LATEST, &new_row);
        self.apply(reverse).await?;
        self.unbind(&[old], &[]).await
    }

    pub(crate) async fn delete(&self, name: &str) -> Result<()> {
        let _turn = self.changing.lock().await;
        let uid = self.existing(name).await?;
        self.unbind(&[name], &[]).await?;
        self.unbind(&[], &[uid]).await
    }

    pub(crate) async fn adopt(&self, pairs: &[(Name, Uid)], highest: Uid) -> Result<()> {
        let _turn = self.changing.lock().await;
        let (names, uids): (Vec<&str>, Vec<Uid>) = pairs.iter().map(|(name, uid)| (&**name, *uid)).unzip();
        let highest = uids.iter().copied().fold(highest, Uid::max);
        if highest > self.max_uid {
            let Self { kind, width, .. } = self;
            return Err(Error::Invalid(format!("The {kind} UID {} does not fit {width} bytes", highest.0)));
        }
        let name_rows = names.iter().map(|name| self.name_row(name)).collect::<Result<Vec<_>>>()?;
        if let Some(shortfall @ 1..) = highest.0.checked_sub(self.highest().await?.0) {
            self.raise_counter(shortfall).await?;
        }

        let (former_uids, former_names) = (self.read_uids(&names).await?, self.read_names(&uids).await?);
        let (kept_names, kept_uids): (HashSet<&&str>, HashSet<&Uid>) = names.iter().zip(&uids).unzip();
        let displaced: Vec<&str> = former_names.values().map(|name| &**name).collect();
        // A UID that lost a race has a name whose own UID is another, and which must stay.
        let displaced = self.read_uids(&displaced).await?;
        let displaced = displaced.iter().filter(|(name, uid)| !kept_names.contains(name) && kept_uids.contains(uid));
        let vacated: Vec<Uid> = former_uids.into_values().filter(|uid| !kept_uids.contains(uid)).collect();
        self.unbind(&displaced.map(|(&name, _)| name).collect::<Vec<_>>(), &vacated).await?;

        let (mut reverse, mut forward) = (Mutations::default(), Mutations::default());
        for (name_row, &uid) in name_rows.iter().zip(&uids) {
            reverse.put(&self.uid_row(uid), NAME_FAMILY, self.column(), LATEST, name_row);
            forward.put(name_row, ID_FAMILY, self.column(), LATEST, &self.uid_row(uid));
        }
        self.apply(reverse).await?;
        self.apply(forward).await
    }

    async fn existing(&self, name: &str) -> Result<Uid> {
        let uid = self.read_uids(&[name]).await?.remove(name);
        uid.ok_or_else(|| Error::NoSuchName { kind: self.kind, name: name.into() })
    }

    /// Removes what these names, and these UIDs, stand for.
    async fn unbind(&self, names: &[&str], uids: &[Uid]) -> Result<()> {
        let mut deletes = Mutations::default();
        for name in names {
            deletes.delete_column(&self.name_row(name)?, ID_FAMILY, self.column(), LATEST);
        }
        uids.iter().for_each(|&uid| deletes.delete_column(&self.uid_row(uid), NAME_FAMILY, self.column(), LATEST));
        self.apply(deletes).await
    }

    /// Changes existing mappings. That is rare, so the caches simply start again.
    pub(crate) async fn apply(&self, mutations: Mutations) -> Result<()> {
        let applied = self.table.apply(mutations).await;
        next_millisecond().await;
        self.drop_caches();
        applied.map_err(storage)
    }
}
