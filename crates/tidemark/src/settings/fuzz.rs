//! The parsers of settings behind one function, for fuzzers.

use tidemark_model::RollupConfig;

use super::Settings;
use super::properties::parse_properties;

/// Reads `input` as a file of settings and as a document that a setting names. It must never panic.
pub fn fuzz_settings(input: &[u8]) {
    let _ = RollupConfig::parse(&String::from_utf8_lossy(input));
    let mut pairs = parse_properties(input).unwrap_or_default();
    // Nearly every key that a fuzzer makes is misspelled, and finding the nearest setting would take all its time.
    pairs.retain(|(key, _)| Settings::declaration(key).is_some());
    let _ = Settings::from_pairs(pairs).map(|settings| (settings.shown(), settings.embedded_options()));
}
