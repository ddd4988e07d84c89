//! The search language: a small part of Lucene's, which OpenTSDB's search plugins take.

use std::str::FromStr;

use regex::{Regex, RegexBuilder};
use tidemark_model::{Error, Result};

const MAX_TERMS: usize = 64;
const MAX_QUERY_BYTES: usize = 4096;

/// Terms that a record must all contain, in any letter case.
///
/// A term is `text` or `field:text`, where `*` stands for any characters and double quotes keep spaces and colons.
/// `NOT` or `-` before a term inverts it, `OR` separates alternatives, and `AND` may be left out.
#[derive(Clone, Debug)]
pub struct SearchQuery {
    alternatives: Vec<Vec<Term>>,
}

#[derive(Clone, Debug)]
struct Term {
    field: Option<String>,
    text: Regex,
    inverted: bool,
}

/// One text of a record, with the group that it belongs to (such as `tags`, or none) and its own name.
pub(super) type Field<'a> = (&'a str, &'a str, &'a str);

impl SearchQuery {
    pub(super) fn matches(&self, fields: &[Field<'_>]) -> bool {
        let holds = |term: &Term| term.inverted != fields.iter().any(|field| term.is_in(field));
        self.alternatives.iter().any(|terms| terms.iter().all(holds))
    }
}

impl Term {
    fn parse(word: &str, inverted: bool) -> Result<Self> {
        let (inverted, word) = word.strip_prefix('-').map_or((inverted, word), |rest| (!inverted, rest));
        let (field, text) = match word.split_once(':') {
            Some((field, text)) if !field.contains('"') => ((field != "*").then(|| field.to_owned()), text),
            _ => (None, word),
        };
        // At least one character, so that `notes:*` finds the records that have notes.
        let pieces: Vec<String> =
            text.replace('"', "").split('*').filter(|piece| !piece.is_empty()).map(regex::escape).collect();
        let pattern = if pieces.is_empty() { ".".to_owned() } else { pieces.join(".*") };
        let text = RegexBuilder::new(&pattern).case_insensitive(true).dot_matches_new_line(true).build();
        Ok(Self {
            field,
            text: text.map_err(|error| Error::Invalid(format!("Cannot search for '{word}': {error}")))?,
            inverted,
        })
    }

    fn is_in(&self, &(group, name, text): &Field<'_>) -> bool {
        let same = str::eq_ignore_ascii_case;
        let is_meant = |wanted: &str| {
            same(wanted, name)
                || same(wanted, group)
                || wanted.split_once('.').is_some_and(|(first, rest)| same(first, group) && same(rest, name))
        };
        self.field.as_deref().is_none_or(is_meant) && self.text.is_match(text)
    }
}

impl FromStr for SearchQuery {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut quoted = false;
        let ends_word = |character: char| {
            quoted ^= character == '"';
            character.is_whitespace() && !quoted
        };
        let words: Vec<&str> = text.split(ends_word).filter(|word| !matches!(*word, "" | "AND")).collect();
        if quoted {
            return Err(Error::Invalid("The search has an opening quote with no closing one".to_owned()));
        }
        if words.len() > MAX_TERMS || text.len() > MAX_QUERY_BYTES {
            return Err(Error::Limit(format!(
                "A search may have {MAX_TERMS} terms and {MAX_QUERY_BYTES} bytes at most"
            )));
        }
        let mut alternatives = Vec::new();
        for words in words.split(|&word| word == "OR") {
            if words.last().is_none_or(|&word| word == "NOT") {
                return Err(Error::Invalid(format!("The search '{text}' lacks a term; '*' finds everything")));
            }
            let terms = words.split_inclusive(|&word| word != "NOT");
            alternatives.push(
                terms.map(|words| Term::parse(words[words.len() - 1], words.len() % 2 == 0)).collect::<Result<_>>()?,
            );
        }
        Ok(Self { alternatives })
    }
}
