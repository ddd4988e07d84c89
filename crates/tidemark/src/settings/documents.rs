//! The settings whose value is a JSON document, given in place or as the path of a `.json` file.

use std::borrow::Cow;
use std::collections::BTreeMap;

use tidemark_model::{Error, Result, RollupConfig};

use super::Settings;

/// The one histogram encoding that OpenTSDB has without a plugin.
const SIMPLE_CODEC: &str = "net.opentsdb.core.SimpleHistogramDecoder";

fn document<'a>(key: &str, value: &'a str) -> Result<Cow<'a, str>> {
    if !value.ends_with(".json") {
        return Ok(value.into());
    }
    let text = std::fs::read_to_string(value)
        .map_err(|error| Error::Invalid(format!("{key}: cannot read {value}: {error}")))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned().into())
}

impl Settings {
    /// The rollup intervals and functions, if rollups are on.
    pub fn rollup_config(&self) -> Result<Option<RollupConfig>> {
        const KEY: &str = "tsd.rollups.config";
        match (self.rollups_enabled, &self.rollups_config) {
            (false, _) => Ok(None),
            (true, None) => Err(Error::Invalid(format!("tsd.rollups.enable is on, so {KEY} must be set"))),
            (true, Some(value)) => RollupConfig::parse(&document(KEY, value)?).map(Some),
        }
    }

    /// The id under which histograms are stored, if they are on.
    pub fn histogram_codec(&self) -> Result<Option<u8>> {
        const KEY: &str = "tsd.core.histograms.config";
        let Some(value) = &self.histograms_config else { return Ok(None) };
        let invalid =
            |problem: String| Error::Invalid(format!("{KEY} must be like {{\"{SIMPLE_CODEC}\":0}}, but {problem}"));
        let ids: BTreeMap<String, u8> =
            serde_json::from_str(&document(KEY, value)?).map_err(|error| invalid(format!("has an error: {error}")))?;
        if let Some(plugin) = ids.keys().find(|class| *class != SIMPLE_CODEC) {
            return Err(invalid(format!("names the Java plugin {plugin}, which cannot be loaded")));
        }
        ids.get(SIMPLE_CODEC).copied().ok_or_else(|| invalid("is empty".into())).map(Some)
    }
}
