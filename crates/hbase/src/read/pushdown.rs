//! What a region server can be told about a selector.
//!
//! A regular expression on the row key can say all of it, but makes the server visit every row of the metric. So it is
//! joined by *gaps*: stretches of keys in which no row can match, whatever is stored, and which the server seeks over.
//! Tags are sorted by key, so among rows that share their tags up to a filtered key, the wanted ones lie together.

use std::collections::BTreeMap;
use std::fmt::Write;

use tidemark_model::{Selector, SeriesKey, Tag, Uid, ValueFilter};
use tidemark_schema::Layout;

use crate::rows::after_prefix;

/// The most values that one condition of a pattern lists. OpenTSDB stops at the same number.
const MAX_LISTED: usize = 4096;
/// The most gaps in one hour. Beyond that, seeking costs about as much as looking at every row.
const MAX_GAPS: usize = 2048;

/// Rows of one hour whose tag bytes lie from `start` up to `end`. An empty `end` is the end of the hour.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Gap {
    pub(super) start: Vec<u8>,
    pub(super) end: Vec<u8>,
}

/// A selector's filters, with one condition for each key.
pub(super) struct Conditions<'a> {
    layout: &'a Layout,
    by_key: BTreeMap<Uid, Condition>,
    explicit_tags: bool,
}

#[derive(Default)]
struct Condition {
    /// In ascending order. `None` allows every value that is not excluded.
    allowed: Option<Vec<Uid>>,
    excluded: Vec<Uid>,
}

/// For each key with listed values, the tag bytes that are known to come before it in some rows.
pub(super) type Prefixes = BTreeMap<Uid, std::sync::Arc<[Vec<u8>]>>;

impl<'a> Conditions<'a> {
    pub(super) fn new(layout: &'a Layout, selector: &Selector) -> Self {
        let mut by_key: BTreeMap<Uid, Condition> = BTreeMap::new();
        for filter in &selector.filters {
            let condition = by_key.entry(filter.key).or_default();
            match (&filter.values, &mut condition.allowed) {
                (ValueFilter::OneOf(values), Some(allowed)) => allowed.retain(|uid| values.binary_search(uid).is_ok()),
                (ValueFilter::OneOf(values), allowed) => *allowed = Some(values.clone()),
                (ValueFilter::NoneOf(values), _) => condition.excluded.extend(values),
                (ValueFilter::Any | ValueFilter::Named(_), _) => {}
            }
        }
        Self { layout, by_key, explicit_tags: selector.explicit_tags }
    }

    pub(super) fn is_unsatisfiable(&self) -> bool {
        self.listed().any(|(_, values)| values.is_empty())
    }

    /// The keys whose values are listed, with those values.
    pub(super) fn listed(&self) -> impl Iterator<Item = (Uid, &[Uid])> {
        self.by_key.iter().filter_map(|(&key, condition)| Some((key, condition.allowed.as_deref()?)))
    }

    /// Every series that could match, if the conditions spell out a few whole ones.
    pub(super) fn spelled_out(&self, metric: Uid) -> Option<Vec<SeriesKey>> {
        let mut tag_sets = self.explicit_tags.then(|| vec![Vec::new()])?;
        for (&key, condition) in &self.by_key {
            let values = condition.allowed.as_ref().filter(|values| values.len() * tag_sets.len() < MAX_GAPS)?;
            let extend = |tags: Vec<Tag>| values.iter().map(move |&value| [&tags[..], &[Tag { key, value }]].concat());
            tag_sets = tag_sets.into_iter().flat_map(extend).collect();
        }
        Some(tag_sets.into_iter().map(|tags| SeriesKey { metric, tags }).collect())
    }

    /// The gaps that follow from the known prefixes, in ascending order, or none if there would be too many.
    pub(super) fn gaps(&self, prefixes: &Prefixes) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for (key, values) in self.listed() {
            for prefix in prefixes.get(&key).iter().flat_map(|prefixes| prefixes.iter()) {
                if gaps.len() + values.len() >= MAX_GAPS {
                    return Vec::new();
                }
                let mut start = prefix.clone();
                // Lower keys may follow the prefix, and lead to this one later. But no key is lower than the first.
                if key > Uid(1) {
                    key.write(self.layout.widths.tag_key, &mut start);
                }
                let wanted = values.iter().map(|&value| {
                    let mut tags = prefix.clone();
                    self.layout.write_tags(&[Tag { key, value }], &mut tags);
                    (tags.clone(), after_prefix(tags))
                });
                add_gaps_around(wanted, start, after_prefix(prefix.clone()), &mut gaps);
            }
        }
        gaps.sort_unstable();
        gaps
    }

    /// A Java regular expression for the keys of matching rows, unless all rows match.
    ///
    /// It also lets pass the unwanted values under `seeking`, which lie in gaps. Before HBase 2.6.1, a row that one
    /// filter rejects by its key is never shown to the other, which then has no occasion to seek.
    pub(super) fn pattern(&self, seeking: &Prefixes) -> Option<String> {
        if self.by_key.is_empty() && !self.explicit_tags {
            return None;
        }
        let widths = self.layout.widths;
        let list = |values: &[Uid]| alternatives(values.iter().map(|&value| escaped_uid(value, widths.tag_value)));
        let mut pattern = format!("(?s)^.{{{}}}(?:", self.layout.tags_offset());
        for (&key, Condition { allowed, excluded }) in &self.by_key {
            if !self.explicit_tags {
                pattern += &format!("(?:.{{{}}})*?", self.layout.tag_width());
            }
            pattern += &escaped_uid(key, widths.tag_key);
            if (1..=MAX_LISTED).contains(&excluded.len()) {
                pattern += &format!("(?!{})", list(excluded));
            }
            pattern += &match allowed {
                Some(values) if values.len() <= MAX_LISTED => format!("(?:{})", list(values)),
                _ => format!(".{{{}}}", widths.tag_value),
            };
        }
        if self.explicit_tags {
            pattern += r"\z";
        }
        for (key, values) in self.listed() {
            if let Some(prefixes) = seeking.get(&key).filter(|prefixes| !prefixes.is_empty()) {
                let prefixes = alternatives(prefixes.iter().map(|prefix| escaped(prefix)));
                pattern += &format!("|(?:{prefixes}){}(?!{})", escaped_uid(key, widths.tag_key), list(values));
            }
        }
        Some(pattern + ")")
    }
}

/// The gaps around whole series, given as tag bytes in ascending order, or none if there would be too many.
pub(super) fn gaps_around_series(series: &[Vec<u8>]) -> Vec<Gap> {
    let mut gaps = Vec::new();
    if series.len() < MAX_GAPS {
        let wanted = series.iter().map(|tags| (tags.clone(), [tags, &[0][..]].concat()));
        add_gaps_around(wanted, Vec::new(), Vec::new(), &mut gaps);
    }
    gaps
}

/// A Java regular expression for the keys of whole series, given as tag bytes, unless they are too many.
pub(super) fn pattern_of_series(layout: &Layout, series: &[Vec<u8>]) -> Option<String> {
    let listed = || alternatives(series.iter().map(|tags| escaped(tags)));
    (series.len() < MAX_GAPS).then(|| format!(r"(?s)^.{{{}}}(?:{})\z", layout.tags_offset(), listed()))
}

/// Adds what lies from `start` up to `end` but in none of the ascending `wanted` stretches.
fn add_gaps_around(
    wanted: impl Iterator<Item = (Vec<u8>, Vec<u8>)>,
    mut start: Vec<u8>,
    end: Vec<u8>,
    gaps: &mut Vec<Gap>,
) {
    for (wanted_start, wanted_end) in wanted {
        if start < wanted_start {
            gaps.push(Gap { start, end: wanted_start });
        }
        if wanted_end.is_empty() {
            return;
        }
        start = wanted_end;
    }
    if end.is_empty() || start < end {
        gaps.push(Gap { start, end });
    }
}

fn alternatives(choices: impl Iterator<Item = String>) -> String {
    choices.collect::<Vec<_>>().join("|")
}

fn escaped_uid(uid: Uid, width: usize) -> String {
    escaped(&uid.0.to_be_bytes()[8 - width..])
}

/// The server reads a key as Latin-1, in which `\xHH` is the byte itself.
fn escaped(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, r"\x{byte:02X}");
        text
    })
}

#[cfg(test)]
mod tests {
    use tidemark_model::{Kind, TagFilter, UidWidths};

    use super::*;

    #[test]
    fn no_matching_series_lies_in_a_gap_whatever_the_hints() {
        let layout = Layout { widths: UidWidths { metric: 1, tag_key: 1, tag_value: 1 }, salt: None };
        let uids = [1, 2, 3, 255].map(Uid);
        let mut random = fastrand::Rng::with_seed(7);
        let mut some_uids = || uids.into_iter().filter(|_| random.bool()).collect::<Vec<_>>();
        let bytes_of =
            |tags: &[Tag]| tags.iter().flat_map(|tag| [tag.key.0 as u8, tag.value.0 as u8]).collect::<Vec<_>>();
        let mut skipped = 0;
        for _ in 0..500 {
            let filter = |key| TagFilter { key, values: ValueFilter::OneOf(some_uids()) };
            let keys = [uids[fastrand::Rng::with_seed(skipped).usize(..4)], uids[2]];
            let selector = Selector { filters: keys.map(filter).into(), ..Selector::metric(Uid(1), Kind::Number) };
            let tag_sets: Vec<Vec<Tag>> = (0..50)
                .map(|_| some_uids().into_iter().zip(some_uids()).map(|(key, value)| Tag { key, value }).collect())
                .collect();
            let before = |key| {
                let prefix = |tags: &Vec<Tag>| bytes_of(&tags[..tags.partition_point(|tag| tag.key < key)]);
                (key, tag_sets[..10].iter().map(prefix).collect())
            };
            let gaps = Conditions::new(&layout, &selector).gaps(&keys.map(before).into());
            for tags in tag_sets {
                let bytes = bytes_of(&tags);
                if gaps.iter().any(|gap| gap.start <= bytes && (gap.end.is_empty() || bytes < gap.end)) {
                    assert!(!selector.matches(SeriesKey::new(Uid(1), tags).as_ref(), |_, _| true), "{selector:?}");
                    skipped += 1;
                }
            }
        }
        assert!(skipped > 5000, "gaps covered only {skipped} series");
    }
}
