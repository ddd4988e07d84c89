//! How one rule turns a series into names.

use std::fmt;

use serde::{Deserialize, Serialize};
use tidemark_model::java::{self, Regex};
use tidemark_model::{Error, Result};

use super::TreeId;
use crate::{SeriesMeta, UidMeta};

/// A display format is cut off once it has made this much, since each placeholder multiplies its text.
const MAX_NAME_BYTES: usize = 4096;

/// Which text of a series a rule reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub enum RuleKind {
    /// The metric's name.
    Metric,
    /// A custom field of the metric.
    MetricCustom,
    /// The value of the tag that `field` names.
    TagKey,
    /// A custom field of the tag key that `field` names.
    TagKeyCustom,
    /// A custom field of the tag value that `field` names.
    TagValueCustom,
}

impl From<RuleKind> for &str {
    fn from(kind: RuleKind) -> Self {
        match kind {
            RuleKind::Metric => "METRIC",
            RuleKind::MetricCustom => "METRIC_CUSTOM",
            RuleKind::TagKey => "TAGK",
            RuleKind::TagKeyCustom => "TAGK_CUSTOM",
            RuleKind::TagValueCustom => "TAGV_CUSTOM",
        }
    }
}

impl TryFrom<String> for RuleKind {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        let all = [Self::Metric, Self::MetricCustom, Self::TagKey, Self::TagKeyCustom, Self::TagValueCustom];
        let found = all.into_iter().find(|&kind| word.eq_ignore_ascii_case(kind.into()));
        found.ok_or_else(|| {
            format!("Unrecognized rule type '{word}': expected one of {}", all.map(<&str>::from).join(", "))
        })
    }
}

/// One rule of a tree, as it is stored and as the HTTP API shows it. The order of the fields is part of the format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    /// Which text it reads. A stored rule must say.
    #[serde(rename = "type")]
    pub kind: Option<RuleKind>,
    /// The name of a tag's key or value.
    pub field: String,
    /// If given, the text must match it, and one of its groups is the name.
    pub regex: String,
    /// Otherwise, if given, a regular expression that cuts the text into several names.
    pub separator: String,
    /// One line.
    pub description: String,
    /// Any further text.
    pub notes: String,
    /// Lower levels make the branches nearer the root.
    pub level: u32,
    /// Of one level's rules, the first that matches counts.
    pub order: u32,
    /// The tree that it belongs to.
    pub tree_id: TreeId,
    /// The custom field that it reads.
    pub custom_field: String,
    /// Which group of `regex` is the name, from 0.
    pub regex_group_idx: u32,
    /// If given, the name is this, with `{value}`, `{ovalue}`, `{tsuid}` and `{tag_name}` filled in.
    pub display_format: String,
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{}:{}:{}:{}]", self.tree_id, self.level, self.order, self.kind.map_or("null", <&str>::from))
    }
}

/// A rule that is ready to run.
pub(super) struct CompiledRule {
    pub(super) rule: Rule,
    kind: RuleKind,
    regex: Option<Regex>,
    separator: Option<Regex>,
}

impl Rule {
    pub(super) fn compile(&self) -> Result<CompiledRule> {
        let invalid = |reason: String| Error::Invalid(format!("{reason} in rule {self}"));
        let kind = self.kind.ok_or_else(|| invalid("Missing rule type".to_owned()))?;
        if self.field.is_empty() && !matches!(kind, RuleKind::Metric | RuleKind::MetricCustom) {
            return Err(invalid("Missing field name".to_owned()));
        }
        if self.custom_field.is_empty() && !matches!(kind, RuleKind::Metric | RuleKind::TagKey) {
            return Err(invalid("Missing custom field name".to_owned()));
        }
        // Java daemons read these as signed.
        if [self.level, self.order, self.regex_group_idx].into_iter().any(|number| i32::try_from(number).is_err()) {
            return Err(invalid("Number out of range".to_owned()));
        }
        let compile = |pattern: &str| (!pattern.is_empty()).then(|| java::regex(pattern)).transpose();
        Ok(CompiledRule {
            rule: self.clone(),
            kind,
            regex: compile(&self.regex)?,
            separator: compile(&self.separator)?,
        })
    }
}

impl CompiledRule {
    /// The names that the rule gives a series, which are none if it does not match.
    pub(super) fn names(&self, series: &SeriesMeta) -> Vec<String> {
        let Some(text) = self.text(series) else { return Vec::new() };
        let pieces: Vec<&str> = match (&self.regex, &self.separator) {
            (Some(regex), _) => {
                let group = regex
                    .captures(text)
                    .ok()
                    .flatten()
                    .and_then(|groups| groups.get(self.rule.regex_group_idx as usize + 1));
                Vec::from_iter(group.map(|group| group.as_str()))
            }
            (None, Some(separator)) => separator.split(text).map_while(Result::ok).collect(),
            (None, None) => vec![text],
        };
        let names = pieces.into_iter().filter(|piece| !piece.is_empty()).map(|piece| self.display(series, text, piece));
        names.filter(|name| !name.is_empty()).collect()
    }

    fn text<'a>(&self, series: &'a SeriesMeta) -> Option<&'a str> {
        let custom =
            |meta: &'a UidMeta| meta.record.custom.as_ref()?.0.get(&self.rule.custom_field).map(String::as_str);
        let is_named = |meta: &UidMeta| *meta.name == self.rule.field;
        let mut tags = series.tag_pairs();
        match self.kind {
            RuleKind::Metric => Some(&series.metric.name),
            RuleKind::MetricCustom => custom(&series.metric),
            RuleKind::TagKey => Some(&tags.find(|(key, _)| is_named(key))?.1.name),
            RuleKind::TagKeyCustom => custom(tags.find(|(key, _)| is_named(key))?.0),
            RuleKind::TagValueCustom => custom(tags.find(|(_, value)| is_named(value))?.1),
        }
    }

    fn display(&self, series: &SeriesMeta, whole: &str, piece: &str) -> String {
        if self.rule.display_format.is_empty() {
            return piece.to_owned();
        }
        let tag_name = match self.kind {
            RuleKind::Metric => "",
            RuleKind::TagKey => &self.rule.field,
            _ => &self.rule.custom_field,
        };
        let fills = [("{ovalue}", whole), ("{value}", piece), ("{tsuid}", &series.tsuid), ("{tag_name}", tag_name)];
        // In one pass, so that what is filled in is never taken for a placeholder.
        let (mut name, mut rest) = (String::new(), self.rule.display_format.as_str());
        while let Some(first) = rest.chars().next().filter(|_| name.len() < MAX_NAME_BYTES) {
            let plain = &rest[..first.len_utf8()];
            let (taken, text) = fills.into_iter().find(|(mark, _)| rest.starts_with(mark)).unwrap_or((plain, plain));
            name.push_str(text);
            rest = &rest[taken.len()..];
        }
        name
    }
}
