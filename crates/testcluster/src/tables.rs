use futures::future::try_join_all;
use tidemark_hbase_rpc::{Admin, Family, Result};

/// A table name that no other test has.
pub fn unique_name() -> String {
    format!("t{:016x}", fastrand::u64(..))
}

/// The names of OpenTSDB's four tables.
#[derive(Clone, Debug)]
pub struct Tables {
    /// Points and annotations.
    pub data: String,
    /// Names and their UIDs.
    pub uid: String,
    /// Trees.
    pub tree: String,
    /// Series' metadata.
    pub meta: String,
}

impl Tables {
    /// Names that no other test has. The tables are not created.
    pub fn unique() -> Self {
        let data = unique_name();
        Self { uid: format!("{data}-uid"), tree: format!("{data}-tree"), meta: format!("{data}-meta"), data }
    }

    /// Creates them as OpenTSDB's own script would, but without compression.
    pub(crate) async fn create(&self, admin: &Admin) -> Result<()> {
        let family = |name: &&str| Family {
            name: (*name).into(),
            attributes: vec![("BLOOMFILTER".into(), "ROW".into()), ("DATA_BLOCK_ENCODING".into(), "DIFF".into())],
        };
        let tables =
            [(&self.data, &["t"][..]), (&self.uid, &["id", "name"]), (&self.tree, &["t"]), (&self.meta, &["name"])];
        let creations = tables.map(|(name, families)| async move {
            admin.create_table(name, &families.iter().map(family).collect::<Vec<_>>(), &[]).await
        });
        try_join_all(creations).await.map(drop)
    }
}
