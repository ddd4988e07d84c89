//! Reads `opentsdb.conf` and the overrides, chooses the back end, and accounts for every key that was given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::properties::parse_properties;
use super::unused::{NEEDLESS, PLUGINS, why_needless};
use super::value::SettingValue;
use super::{Backend, Declaration, Settings, SettingsError};

/// Where OpenTSDB looks for its file when none is named.
const USUAL_FILES: [&str; 4] =
    ["opentsdb.conf", "/etc/opentsdb.conf", "/etc/opentsdb/opentsdb.conf", "/opt/opentsdb/opentsdb.conf"];

const BACKEND: &str = "tsd.storage.backend";
const DATA_DIR: &str = "tsd.storage.data_dir";
const QUORUM: &str = "tsd.storage.hbase.zk_quorum";

/// Where a set of settings came from.
#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    pub file: Option<PathBuf>,
    pub given_keys: Vec<String>,
    pub warnings: Vec<String>,
}

/// The text given for each key.
pub(super) struct Given {
    texts: BTreeMap<String, String>,
    backend: Backend,
}

impl Given {
    pub fn nothing() -> Self {
        Self { texts: BTreeMap::new(), backend: Backend::Embedded }
    }

    pub fn value<T: SettingValue>(&self, declared: Declaration) -> Result<T, SettingsError> {
        let given = self.texts.get(declared.key).filter(|_| declared.applies_to(self.backend));
        let text = given.map_or(declared.default_on(self.backend), String::as_str);
        let invalid = |expected| {
            let shown = if declared.secret { super::HIDDEN } else { text };
            SettingsError::Invalid { key: declared.key, value: shown.to_owned(), expected }
        };
        let value = T::parse(text).map_err(invalid)?;
        match value.magnitude().zip(declared.range) {
            Some((number, (least, greatest))) if !(least..=greatest).contains(&number) => {
                Err(invalid(format!("a value from {least} to {greatest}")))
            }
            _ => Ok(value),
        }
    }
}

impl Settings {
    /// Reads `file`, or else the first `opentsdb.conf` in the places where OpenTSDB looks, then applies `overrides`.
    pub fn load(file: Option<&Path>, overrides: &[(String, String)]) -> Result<Self, SettingsError> {
        let file = file.or_else(|| USUAL_FILES.into_iter().map(Path::new).find(|path| path.is_file()));
        let Some(path) = file else { return Self::from_pairs(overrides.iter().cloned()) };
        let unreadable = |reason| SettingsError::Unreadable { path: path.to_owned(), reason };
        let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        let mut pairs = parse_properties(&bytes).map_err(unreadable)?;
        pairs.extend_from_slice(overrides);
        Self::assemble(pairs, Some(path))
    }

    /// Takes keys and values as `opentsdb.conf` would give them, and reads no file.
    pub fn from_pairs<K: Into<String>, V: Into<String>>(
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self, SettingsError> {
        Self::assemble(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect(), None)
    }

    fn assemble(pairs: Vec<(String, String)>, file: Option<&Path>) -> Result<Self, SettingsError> {
        let mut texts: BTreeMap<_, _> = pairs.into_iter().map(|(key, value)| (key, value.trim().to_owned())).collect();
        // OpenTSDB's stock file leaves its required keys blank.
        texts.retain(|_, value| !value.is_empty());
        refuse_plugins(&texts)?;
        let backend = choose_backend(&texts, file)?;
        let origin = Origin {
            file: file.map(Path::to_owned),
            given_keys: texts.keys().cloned().collect(),
            warnings: texts.keys().filter_map(|key| warning(key, backend)).collect(),
        };
        Ok(Self { backend, origin, ..Self::read(&Given { texts, backend })? })
    }
}

fn refuse_plugins(texts: &BTreeMap<String, String>) -> Result<(), SettingsError> {
    let is_on = |key: &str| texts.get(key).is_some_and(|text| bool::parse(text) != Ok(false));
    match PLUGINS.iter().find(|(key, _)| is_on(key)) {
        Some(&(key, instead)) => Err(SettingsError::Plugin { key, instead }),
        None => Ok(()),
    }
}

fn choose_backend(texts: &BTreeMap<String, String>, file: Option<&Path>) -> Result<Backend, SettingsError> {
    let invalid = |text: &String, expected| SettingsError::Invalid { key: BACKEND, value: text.clone(), expected };
    let named = texts.get(BACKEND).map(|text| Backend::parse(text).map_err(|expected| invalid(text, expected)));
    let unclear = |why: String| Err(SettingsError::UnclearBackend(why));
    match (named.transpose()?, texts.contains_key(DATA_DIR), texts.contains_key(QUORUM), file) {
        (Some(Backend::HBase), true, ..) => {
            unclear(format!("{BACKEND} is hbase, but there is also a data directory. Remove it or {DATA_DIR}"))
        }
        (Some(backend), ..) => Ok(backend),
        (None, true, true, _) => unclear(format!(
            "there is both a data directory and a ZooKeeper quorum. For the embedded store, add the line \
             `{BACKEND} = embedded`; for HBase, remove {DATA_DIR}"
        )),
        (None, false, true, _) => Ok(Backend::HBase),
        (None, true, false, _) | (None, false, false, None) => Ok(Backend::Embedded),
        (None, false, false, Some(file)) => unclear(format!(
            "{} names no store. For OpenTSDB's tables, add the line `{BACKEND} = hbase`; for the embedded store, \
             add `{DATA_DIR} = /var/lib/tidemark`",
            file.display()
        )),
    }
}

/// What to tell the operator of a key that will have no effect.
fn warning(key: &str, backend: Backend) -> Option<String> {
    if let Some(declared) = Settings::declaration(key) {
        return (!declared.applies_to(backend)).then(|| format!("{key} has no effect on {backend}"));
    }
    if PLUGINS.iter().any(|(plugin, _)| *plugin == key) {
        return None;
    }
    Some(match (nearest_key(key), why_needless(key)) {
        (_, Some(why)) => format!("{key} has no effect: {why}"),
        (Some(nearest), None) => format!("{key} is not a setting. Did you mean {nearest}?"),
        (None, None) => format!("{key} is not a setting"),
    })
}

fn nearest_key(key: &str) -> Option<&'static str> {
    let declared = Settings::DECLARED.iter().map(|declared| declared.key);
    let others = PLUGINS.iter().map(|(key, _)| *key).chain(NEEDLESS.iter().flat_map(|(keys, _)| *keys).copied());
    let key = key.to_lowercase();
    let near_in_length = declared.chain(others).filter(|known| known.len().abs_diff(key.len()) <= known.len() / 3);
    let distances = near_in_length.map(|known| (strsim::damerau_levenshtein(&key, known), known));
    let (distance, nearest) = distances.min_by_key(|(distance, _)| *distance)?;
    (distance <= nearest.len() / 3).then_some(nearest)
}
