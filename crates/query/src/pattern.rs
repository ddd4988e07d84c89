//! Tests on the text of a tag value.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use memchr::memmem::Finder;
use parking_lot::Mutex;
use tidemark_model::Result;
use tidemark_model::java::{self, Regex};

const MAX_KEPT_REGEXES: usize = 32;
/// An expression that takes longer to compile may be large, and is not kept.
const QUICK_COMPILATION: Duration = Duration::from_millis(2);

/// A compiled expression. Dashboards repeat theirs, and compiling one can take longer than the rest of the query.
pub(crate) fn regex(expression: &str) -> Result<Arc<Regex>> {
    static KEPT: Mutex<BTreeMap<String, Arc<Regex>>> = Mutex::new(BTreeMap::new());
    if let Some(regex) = KEPT.lock().get(expression) {
        return Ok(regex.clone());
    }
    let began = Instant::now();
    let regex = Arc::new(java::regex(expression)?);
    if began.elapsed() < QUICK_COMPILATION {
        let mut kept = KEPT.lock();
        if kept.len() == MAX_KEPT_REGEXES {
            kept.clear();
        }
        kept.insert(expression.to_owned(), regex.clone());
    }
    Ok(regex)
}

/// A pattern in which `*` stands for any text, and which must fit the whole value.
pub(crate) struct Glob {
    prefix: String,
    middle: Vec<Finder<'static>>,
    suffix: String,
}

impl Glob {
    /// The pattern must have an asterisk.
    pub(crate) fn new(pattern: &str) -> Self {
        let mut pieces = pattern.split('*');
        let prefix = pieces.next().unwrap_or_default().to_owned();
        let suffix = pieces.next_back().unwrap_or_default().to_owned();
        let middle = pieces.filter(|piece| !piece.is_empty()).map(|piece| Finder::new(piece).into_owned()).collect();
        Self { prefix, middle, suffix }
    }

    /// What every value that it fits begins with.
    pub(crate) fn prefix(&self) -> &str {
        &self.prefix
    }

    pub(crate) fn matches(&self, value: &str) -> bool {
        let inside = value.strip_prefix(&self.prefix).and_then(|rest| rest.strip_suffix(&self.suffix));
        let after = |rest: &'_ [u8], piece: &Finder<'_>| piece.find(rest).map(|start| start + piece.needle().len());
        inside.is_some_and(|inside| {
            let inside = inside.as_bytes();
            self.middle.iter().try_fold(0, |at, piece| Some(at + after(&inside[at..], piece)?)).is_some()
        })
    }
}

/// The text in lower case, copied only if that changes it.
pub(crate) fn lower_case(text: &str) -> Cow<'_, str> {
    let unchanged = text.bytes().fold(true, |all, byte| all & byte.is_ascii() & !byte.is_ascii_uppercase());
    if unchanged { Cow::Borrowed(text) } else { Cow::Owned(text.to_lowercase()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_fits_the_whole_value_in_order() {
        let fits = |pattern, value| Glob::new(pattern).matches(value);
        assert!(fits("web*01", "web01") && fits("*a*b*", "xaybz") && fits("**", "x"));
        assert!(!fits("web*01", "xweb01y") && !fits("*a*b*", "ba") && !fits("ab*bc", "abc"));
    }
}
