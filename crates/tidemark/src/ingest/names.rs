//! The names of series that missed the cache: checked, put in order, and kept until the batch is flushed.

use std::ops::Range;

use tidemark_model::{Kind, UidKind, java};

use super::cache::Fingerprint;
use super::refusal::{Reason, quote};
use crate::Settings;

/// Checks that a name holds only what the settings allow. `subject` is how a message refers to it.
fn check(name: &[u8], settings: &Settings, subject: impl Fn() -> String) -> Result<(), Reason> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'/');
    let is_allowed =
        |c: char| u8::try_from(c).is_ok_and(is_plain) || c.is_alphabetic() || settings.special_characters.contains(c);
    let problem = match name.len() {
        0 => return Err(Reason::illegal(format!("Invalid {}: empty string", subject()))),
        length if length > settings.max_name_length => {
            format!("longer than {} bytes (tsd.limits.name_length)", settings.max_name_length)
        }
        _ if name.iter().all(|&byte| is_plain(byte)) => return Ok(()),
        _ => match str::from_utf8(name).map(|name| name.chars().find(|&c| !is_allowed(c))) {
            Ok(None) => return Ok(()),
            Ok(Some(illegal)) => format!("illegal character: {}", quote(illegal.to_string())),
            Err(_) => "not UTF-8".to_owned(),
        },
    };
    Err(Reason::illegal(format!("Invalid {} (\"{}\"): {problem}", subject(), quote(name))))
}

impl Settings {
    /// Checks a name as the write path does: its length, and its characters.
    pub fn check_name(&self, kind: UidKind, name: &str) -> tidemark_model::Result<()> {
        check(name.as_bytes(), self, || kind.to_string())
            .map_err(|reason| tidemark_model::Error::Invalid(reason.message))
    }
}

/// A list of series by their names, in a few allocations however long it is.
#[derive(Default)]
pub(super) struct NamedSeries {
    text: String,
    tags: Vec<TagText>,
    series: Vec<Entry>,
}

struct TagText {
    key: Range<usize>,
    value: Range<usize>,
    /// The key's hash, as Java's `HashMap` spreads it.
    order: u32,
}

struct Entry {
    fingerprint: Fingerprint,
    kind: Kind,
    metric: Range<usize>,
    tags: Range<usize>,
}

/// One series of a [`NamedSeries`].
#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    list: &'a NamedSeries,
    entry: &'a Entry,
}

impl<'a> Names<'a> {
    pub fn fingerprint(self) -> Fingerprint {
        self.entry.fingerprint
    }

    pub fn kind(self) -> Kind {
        self.entry.kind
    }

    pub fn metric(self) -> &'a str {
        &self.list.text[self.entry.metric.clone()]
    }

    /// In the order in which OpenTSDB would give them UIDs.
    pub fn tags(self) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> {
        let NamedSeries { text, tags, .. } = self.list;
        tags[self.entry.tags.clone()].iter().map(|tag| (&text[tag.key.clone()], &text[tag.value.clone()]))
    }
}

/// Takes the tags of the series that is being added.
pub(super) struct TagSink<'a> {
    list: &'a mut NamedSeries,
    first: usize,
    settings: &'a Settings,
}

impl TagSink<'_> {
    /// A pair may repeat, but a key may not have two values.
    pub fn tag(&mut self, key: &[u8], value: &[u8]) -> Result<(), Reason> {
        check(key, self.settings, || format!("tag name with value [{}]", quote(value)))?;
        check(value, self.settings, || format!("tag value with key [{}]", quote(key)))?;
        let text = |range: &Range<usize>| &self.list.text.as_bytes()[range.clone()];
        let earlier = &self.list.tags[self.first..];
        if let Some(same) = earlier.iter().find(|tag| text(&tag.key) == key) {
            if text(&same.value) == value {
                return Ok(());
            }
            let [key, value, other] = [key, value, text(&same.value)].map(quote);
            return Err(Reason::illegal(format!("duplicate tag: {key}={value}, tags={{{key}={other}}}")));
        }
        let most = self.settings.max_tags;
        if earlier.len() == most {
            return Err(Reason::illegal(format!("Too many tags: maximum allowed: {most} (tsd.storage.max_tags)")));
        }
        let (key, value) = (self.list.keep(key), self.list.keep(value));
        let hash = java::string_hash(&self.list.text[key.clone()]) as u32;
        self.list.tags.push(TagText { key, value, order: hash ^ (hash >> 16) });
        Ok(())
    }
}

impl NamedSeries {
    /// Adds a series whose tags `give_tags` supplies, and returns its place in the list.
    pub fn push(
        &mut self,
        settings: &Settings,
        (fingerprint, kind): (Fingerprint, Kind),
        metric: &[u8],
        give_tags: impl FnOnce(&mut TagSink<'_>) -> Result<(), Reason>,
    ) -> Result<usize, Reason> {
        check(metric, settings, || "metric name".into())?;
        let (text_length, first) = (self.text.len(), self.tags.len());
        let given =
            give_tags(&mut TagSink { list: self, first, settings }).and_then(|()| match self.tags.len() > first {
                true => Ok(()),
                false => Err(Reason::illegal(format!("Need at least one tag (metric={}, tags={{}})", quote(metric)))),
            });
        if let Err(reason) = given {
            self.text.truncate(text_length);
            self.tags.truncate(first);
            return Err(reason);
        }
        // OpenTSDB assigns UIDs in the order of a `HashMap`'s buckets, and UIDs decide the order of query results.
        let tags = &mut self.tags[first..];
        let buckets = (tags.len() * 4).div_ceil(3).next_power_of_two().max(16) as u32;
        tags.sort_by_key(|tag| tag.order & (buckets - 1));
        let metric = self.keep(metric);
        self.series.push(Entry { fingerprint, kind, metric, tags: first..self.tags.len() });
        Ok(self.series.len() - 1)
    }

    /// Copies a name that has been checked.
    fn keep(&mut self, name: &[u8]) -> Range<usize> {
        let start = self.text.len();
        self.text.push_str(str::from_utf8(name).unwrap_or_default());
        start..self.text.len()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Names<'_>> {
        self.series.iter().map(|entry| Names { list: self, entry })
    }
}
