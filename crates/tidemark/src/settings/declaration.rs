//! What is known of each setting, and the macro that turns the list into [`Settings`](super::Settings).

use super::Backend;

/// A setting's name, default and scope.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    /// Its name in `opentsdb.conf`.
    pub key: &'static str,
    /// Its default, as it would be written there.
    pub default: &'static str,
    /// Its default on HBase, where that differs.
    pub hbase_default: Option<&'static str>,
    /// The one back end to which it applies, if not both.
    pub only: Option<Backend>,
    /// The least and greatest values of a number.
    pub range: Option<(u64, u64)>,
    /// Whether its value is never shown.
    pub secret: bool,
    /// The heading under which it is documented.
    pub section: &'static str,
    /// What it means.
    pub help: &'static str,
}

pub(super) const fn key(key: &'static str, default: &'static str) -> Declaration {
    Declaration { key, default, hbase_default: None, only: None, range: None, secret: false, section: "", help: "" }
}

impl Declaration {
    pub(super) const fn only(self, backend: Backend) -> Self {
        Self { only: Some(backend), ..self }
    }

    pub(super) const fn on_hbase(self, default: &'static str) -> Self {
        Self { hbase_default: Some(default), ..self }
    }

    pub(super) const fn within(self, least: u64, greatest: u64) -> Self {
        Self { range: Some((least, greatest)), ..self }
    }

    pub(super) const fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    /// Whether it has an effect on that back end.
    pub fn applies_to(&self, backend: Backend) -> bool {
        self.only.is_none_or(|only| only == backend)
    }

    pub(super) fn default_on(&self, backend: Backend) -> &'static str {
        self.hbase_default.filter(|_| backend == Backend::HBase).unwrap_or(self.default)
    }
}

macro_rules! settings {
    ($(section $section:literal { $($(#[doc = $help:literal])+ $field:ident: $type:ty = $declaration:expr;)* })*) => {
        /// How a database and its daemon behave. Each field is one key of `opentsdb.conf`.
        #[derive(Clone, Debug)]
        pub struct Settings {
            $($($(#[doc = $help])+ pub $field: $type,)*)*
            pub(super) origin: super::load::Origin,
        }

        impl Settings {
            /// Every setting, in the order of the manual.
            pub const DECLARED: &[super::Declaration] =
                &[$($(super::Declaration { section: $section, help: concat!($($help),+), ..$declaration },)*)*];

            pub(super) fn read(given: &super::load::Given) -> Result<Self, super::SettingsError> {
                Ok(Self { $($($field: given.value($declaration)?,)*)* origin: Default::default() })
            }

            /// Each value as text, in the order of [`Self::DECLARED`].
            pub(super) fn texts(&self) -> Vec<String> {
                vec![$($(super::value::SettingValue::text(&self.$field),)*)*]
            }
        }
    };
}
pub(super) use settings;
