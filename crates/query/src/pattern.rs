//! Tests on the text of a tag value.

use std::borrow::Cow;

use fancy_regex::{Regex, RegexBuilder};
use memchr::memmem::Finder;
use tidemark_model::Result;

use crate::invalid;

const MAX_REGEX_BYTES: usize = 256 << 10;
const MAX_COMPILED_REGEX_BYTES: usize = 32 << 20;
/// Only look-around and back-references backtrack. Every other pattern takes linear time.
const MAX_BACKTRACKS: usize = 100_000;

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

/// Compiles a regular expression that was written for Java.
pub fn java_regex(pattern: &str) -> Result<Regex> {
    if pattern.len() > MAX_REGEX_BYTES {
        return Err(invalid(format!("A regular expression may have at most {MAX_REGEX_BYTES} bytes")));
    }
    RegexBuilder::new(&translate(pattern))
        .backtrack_limit(MAX_BACKTRACKS)
        .delegate_size_limit(MAX_COMPILED_REGEX_BYTES)
        .build()
        .map_err(|error| invalid(format!("Invalid regular expression '{pattern}': {error}")))
}

/// Rewrites what Java reads differently: its classes hold only ASCII, and `\Q` quotes text up to `\E`.
fn translate(pattern: &str) -> String {
    const POSIX: [&str; 13] = [
        "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
        "Space",
    ];
    let mut translated = String::with_capacity(pattern.len());
    let mut rest = pattern;
    while let Some((before, escape)) = rest.split_once('\\') {
        translated.push_str(before);
        let mut characters = escape.chars();
        let letter = characters.next();
        rest = characters.as_str();
        let posix = POSIX
            .into_iter()
            .find_map(|class| Some((class, rest.strip_prefix('{')?.strip_prefix(class)?.strip_prefix('}')?)));
        let class = match (letter, posix) {
            (Some('d' | 'D'), _) => "digit",
            (Some('w' | 'W'), _) => "word",
            (Some('s' | 'S'), _) => "space",
            (Some('p' | 'P'), Some((class, after))) => {
                rest = after;
                class
            }
            (Some('Q'), _) => {
                let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                translated.push_str(&fancy_regex::escape(quoted));
                rest = after;
                continue;
            }
            _ => {
                translated.extend(['\\'].into_iter().chain(letter));
                continue;
            }
        };
        let negation = if letter.is_some_and(char::is_uppercase) { "^" } else { "" };
        translated.push_str(&format!("[[:{negation}{}:]]", class.to_ascii_lowercase()));
    }
    translated + rest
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

    #[test]
    fn java_syntax_keeps_its_meaning() {
        let finds = |pattern, value| java_regex(pattern).unwrap().is_match(value).unwrap();
        assert!(finds(r"^(?!db)\w+[\d_]$", "web1") && !finds(r"^(?!db)", "db1"));
        assert!(finds(r"^\Qa.b\E\p{Digit}\\$", r"a.b1\") && !finds(r"\Qa.b", "axb"));
        assert!(!finds(r"^\w+$", "é") && finds(r"^\W\p{L}$", "éé"));
    }
}
