//! Settings, under OpenTSDB's names.

pub(crate) mod ageing;
mod declaration;
mod declared;
mod documents;
mod fuzz;
mod load;
mod properties;
mod unused;
mod value;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use declaration::Declaration;
pub use declared::Settings;
pub use fuzz::fuzz_settings;
use tidemark_model::UidWidths;
pub use value::{Backend, ByteSize, LogFormat, Mode};

/// What is shown in place of a secret.
const HIDDEN: &str = "********";

/// Why settings cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    /// The file cannot be read, or is not a properties file.
    #[error("cannot read {}: {reason}", .path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A value is not of its setting's type or range.
    #[error("{key} is `{value}`, but must be {expected}")]
    Invalid {
        /// The setting.
        key: &'static str,
        /// The text given for it.
        value: String,
        /// What it takes.
        expected: String,
    },
    /// A key turns on one of OpenTSDB's plugins.
    #[error("{key} turns on a Java plugin, which cannot be loaded. Remove the line; in its place, {instead}")]
    Plugin {
        /// The key.
        key: &'static str,
        /// What replaces the plugin.
        instead: &'static str,
    },
    /// The settings name no back end, or both.
    #[error("cannot tell where data is kept: {0}")]
    UnclearBackend(String),
}

impl Default for Settings {
    fn default() -> Self {
        Self::read(&load::Given::nothing()).expect("every default is of its setting's type")
    }
}

impl Settings {
    /// The defaults, on the embedded store in `data_dir`.
    pub fn embedded(data_dir: impl Into<PathBuf>) -> Self {
        Self { data_dir: Some(data_dir.into()), ..Self::default() }
    }

    /// The declaration of a key.
    pub fn declaration(key: &str) -> Option<&'static Declaration> {
        Self::DECLARED.iter().find(|declared| declared.key == key)
    }

    /// The zone of dates that name none.
    pub fn time_zone(&self) -> jiff::tz::TimeZone {
        self.timezone.clone().unwrap_or_else(jiff::tz::TimeZone::system)
    }

    /// The file that was read, if any.
    pub fn file(&self) -> Option<&Path> {
        self.origin.file.as_deref()
    }

    /// Whether the file or an override gave this key a value.
    pub fn was_given(&self, key: &str) -> bool {
        self.origin.given_keys.iter().any(|given| given == key)
    }

    /// A sentence for each key that was given and has no effect.
    pub fn warnings(&self) -> &[String] {
        &self.origin.warnings
    }

    /// The embedded store's directory: the one set, or else the platform's. `None` on HBase, or with no home directory.
    pub fn data_directory(&self) -> Option<PathBuf> {
        let usual = || directories::BaseDirs::new().map(|base| base.data_local_dir().join("tidemark"));
        self.data_dir.clone().or_else(usual).filter(|_| self.backend == Backend::Embedded)
    }

    /// The UID widths, if any of the three is set.
    pub fn uid_widths(&self) -> Option<UidWidths> {
        let usual = UidWidths::default();
        self.metric_width.or(self.tag_key_width).or(self.tag_value_width).map(|_| UidWidths {
            metric: self.metric_width.unwrap_or(usual.metric),
            tag_key: self.tag_key_width.unwrap_or(usual.tag_key),
            tag_value: self.tag_value_width.unwrap_or(usual.tag_value),
        })
    }

    /// Every setting that applies to the back end, as text, with secrets hidden.
    pub fn shown(&self) -> BTreeMap<&'static str, String> {
        let applying =
            Self::DECLARED.iter().zip(self.texts()).filter(|(declared, _)| declared.applies_to(self.backend));
        let hide = |declared: &Declaration, text: String| {
            if declared.secret && !text.is_empty() { HIDDEN.into() } else { text }
        };
        applying.map(|(declared, text)| (declared.key, hide(declared, text))).collect()
    }
}
