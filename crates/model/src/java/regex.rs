//! Regular expressions in Java's syntax.

pub use fancy_regex::Regex;
use fancy_regex::RegexBuilder;

use crate::{Error, Result};

const MAX_REGEX_BYTES: usize = 256 << 10;
const MAX_COMPILED_REGEX_BYTES: usize = 32 << 20;
/// Only look-around and back-references backtrack. Every other pattern takes linear time.
const MAX_BACKTRACKS: usize = 100_000;

/// Compiles a regular expression that was written for Java.
pub fn regex(pattern: &str) -> Result<Regex> {
    if pattern.len() > MAX_REGEX_BYTES {
        return Err(Error::Invalid(format!("A regular expression may have at most {MAX_REGEX_BYTES} bytes")));
    }
    RegexBuilder::new(&translate(pattern))
        .backtrack_limit(MAX_BACKTRACKS)
        .delegate_size_limit(MAX_COMPILED_REGEX_BYTES)
        .build()
        .map_err(|error| Error::Invalid(format!("Invalid regular expression '{pattern}': {error}")))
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
    fn java_syntax_keeps_its_meaning() {
        let finds = |pattern, value| regex(pattern).unwrap().is_match(value).unwrap();
        assert!(finds(r"^(?!db)\w+[\d_]$", "web1") && !finds(r"^(?!db)", "db1"));
        assert!(finds(r"^\Qa.b\E\p{Digit}\\$", r"a.b1\") && !finds(r"\Qa.b", "axb"));
        assert!(!finds(r"^\w+$", "é") && finds(r"^\W\p{L}$", "éé"));
    }
}
