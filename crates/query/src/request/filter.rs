use std::str::FromStr;

use serde_json::json;
use tidemark_model::{Error, Result};

use crate::invalid;

/// A condition on one tag. A series passes only if it has the key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    /// How `expression` is read.
    pub kind: FilterType,
    /// The tag's key.
    pub key: String,
    /// A list of values, a glob or a regular expression.
    pub expression: String,
    /// Whether each value of the key makes a group of its own.
    pub group_by: bool,
}

/// How a [`Filter`] tests a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterType {
    /// `literal_or`
    LiteralOr,
    /// `iliteral_or`
    CaselessLiteralOr,
    /// `not_literal_or`
    NotLiteralOr,
    /// `not_iliteral_or`
    CaselessNotLiteralOr,
    /// `wildcard`
    Wildcard,
    /// `iwildcard`
    CaselessWildcard,
    /// A bare glob such as `web*`. It ignores case, yet OpenTSDB reports it as `wildcard`.
    ShortWildcard,
    /// `regexp`
    Regexp,
}

/// The types that a query can name, each with its description and a sample expression.
const NAMED: [(FilterType, &str, &str); 7] = [
    (FilterType::LiteralOr, "The value is one of a list, separated by |.", "web01|web02"),
    (FilterType::CaselessLiteralOr, "The value is one of a list, separated by |, in any case.", "web01|WEB02"),
    (FilterType::NotLiteralOr, "The value is none of a list, separated by |.", "web01|web02"),
    (FilterType::CaselessNotLiteralOr, "The value is none of a list, separated by |, in any case.", "web01|WEB02"),
    (FilterType::Wildcard, "The whole value fits a pattern in which * stands for any text.", "web*.example.com"),
    (
        FilterType::CaselessWildcard,
        "The whole value fits a pattern in which * stands for any text, in any case.",
        "WEB*",
    ),
    (FilterType::Regexp, "Some part of the value matches a regular expression.", "^web[0-9]+$"),
];

impl FilterType {
    /// Its name in a query.
    pub fn name(self) -> &'static str {
        match self {
            Self::LiteralOr => "literal_or",
            Self::CaselessLiteralOr => "iliteral_or",
            Self::NotLiteralOr => "not_literal_or",
            Self::CaselessNotLiteralOr => "not_iliteral_or",
            Self::Wildcard | Self::ShortWildcard => "wildcard",
            Self::CaselessWildcard => "iwildcard",
            Self::Regexp => "regexp",
        }
    }

    /// The reply of `/api/config/filters`: each type's description and examples.
    pub fn catalogue() -> serde_json::Value {
        let entries = NAMED.iter().map(|&(kind, description, sample)| {
            let name = kind.name();
            let body = json!({"type": name, "tagk": "host", "filter": sample, "groupBy": false});
            (name, json!({"examples": format!("host={name}({sample})  {body}"), "description": description}))
        });
        entries.collect()
    }
}

impl FromStr for FilterType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let kinds = NAMED.map(|(kind, ..)| kind);
        kinds.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            invalid(format!("No such filter type: '{name}': must be one of {}", kinds.map(Self::name).join(", ")))
        })
    }
}

impl Filter {
    /// A filter of a stated type.
    pub fn new(kind: FilterType, key: &str, expression: &str, group_by: bool) -> Result<Self> {
        let filter = Self { kind, key: key.to_owned(), expression: expression.to_owned(), group_by };
        let is_glob = matches!(kind, FilterType::Wildcard | FilterType::CaselessWildcard | FilterType::ShortWildcard);
        let fault = if key.is_empty() {
            "it has no tag key"
        } else if expression.is_empty() || (kind != FilterType::Regexp && filter.literals().next().is_none()) {
            "it has no value"
        } else if is_glob && !expression.contains('*') {
            "a wildcard must contain an asterisk"
        } else {
            return Ok(filter);
        };
        Err(invalid(format!("Invalid filter {key}={}({expression}): {fault}", kind.name())))
    }

    /// Reads what follows `key=` in braces or in a `tags` map: `type(expression)`, a glob, or a list of values.
    pub fn shorthand(key: &str, text: &str, group_by: bool) -> Result<Self> {
        let Some((kind, rest)) = text.split_once('(') else {
            let kind = if text.contains('*') { FilterType::ShortWildcard } else { FilterType::LiteralOr };
            return Self::new(kind, key, text, group_by);
        };
        let expression =
            rest.strip_suffix(')').ok_or_else(|| invalid(format!("Filter must end with a ')': {text}")))?;
        Self::new(kind.parse()?, key, expression, group_by)
    }

    /// The expression as a list of values.
    pub(crate) fn literals(&self) -> impl Iterator<Item = &str> {
        self.expression.split('|').filter(|literal| !literal.is_empty())
    }
}
