//! The flags that say where settings and data are, shared by every command.

use std::path::PathBuf;

use tidemark::{Settings, SettingsError};

/// Where settings and data are.
#[derive(Clone, Debug, clap::Args, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Settings")]
pub struct ConfigFlags {
    /// The settings file [default: the first opentsdb.conf in ., /etc, /etc/opentsdb, /opt/opentsdb]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The embedded store's directory
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<String>,
    /// Any setting, in place of the file's value; may repeat
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = key_and_value)]
    set: Vec<(String, String)>,
    /// HBase: the ZooKeeper servers
    #[arg(long, global = true, value_name = "HOSTS")]
    zkquorum: Option<String>,
    /// HBase: its node in ZooKeeper
    #[arg(long, global = true, value_name = "PATH")]
    zkbasedir: Option<String>,
    /// HBase: the table of points
    #[arg(long, global = true, value_name = "TABLE")]
    table: Option<String>,
    /// HBase: the table of names
    #[arg(long, global = true, value_name = "TABLE")]
    uidtable: Option<String>,
}

impl ConfigFlags {
    /// The same flags, reading `file` in place of any that would be found.
    pub fn with_file(self, file: PathBuf) -> Self {
        Self { config: Some(file), ..self }
    }

    /// Loads the settings. `own` holds a command's own flags, each with the key that it sets.
    pub fn load(&self, own: &[(&str, Option<String>)]) -> Result<Settings, SettingsError> {
        let shared = [
            ("tsd.storage.data_dir", self.data_dir.clone()),
            ("tsd.storage.hbase.zk_quorum", self.zkquorum.clone()),
            ("tsd.storage.hbase.zk_basedir", self.zkbasedir.clone()),
            ("tsd.storage.hbase.data_table", self.table.clone()),
            ("tsd.storage.hbase.uid_table", self.uidtable.clone()),
        ];
        let flags = shared.iter().chain(own).filter_map(|(key, value)| Some(((*key).to_owned(), value.clone()?)));
        Settings::load(self.config.as_deref(), &self.set.iter().cloned().chain(flags).collect::<Vec<_>>())
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
