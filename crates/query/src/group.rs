//! Which result each series belongs to, and what the series of a result have in common.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tidemark_model::{Annotation, Result, SeriesKey, SeriesRef, Tag, Uid};

use crate::plan::Plan;
use crate::run::Meter;

/// State that threads build in parts.
pub(crate) trait Absorb: Default {
    fn absorb(&mut self, other: Self);
}

/// One result in the making.
pub(crate) struct Group<Data> {
    /// The values of the grouping keys, or a lone series' tags. Results are sorted by it.
    identity: Box<[Uid]>,
    pub members: Members,
    pub data: Data,
}

/// What is known of a group's series.
#[derive(Clone, Default)]
pub(crate) struct Members {
    /// Every key that some series has, ascending. Empty while the group has only annotations.
    tags: Vec<TagUse>,
    /// Listed only on request, in no order and perhaps more than once.
    pub keys: Vec<SeriesKey>,
    pub annotations: Vec<Annotation>,
}

#[derive(Clone, Copy)]
struct TagUse {
    /// With the first value seen.
    tag: Tag,
    varies: bool,
    everywhere: bool,
}

impl Members {
    pub(crate) fn has_series(&self) -> bool {
        !self.tags.is_empty()
    }

    /// The tags that every series has.
    pub(crate) fn common_tags(&self) -> impl Iterator<Item = Tag> {
        self.tags.iter().filter(|used| used.everywhere && !used.varies).map(|used| used.tag)
    }

    /// The keys that have more than one value.
    pub(crate) fn varying_keys(&self) -> impl Iterator<Item = Uid> {
        self.tags.iter().filter(|used| used.varies).map(|used| used.tag.key)
    }

    #[inline]
    fn add_tags(&mut self, others: impl ExactSizeIterator<Item = TagUse> + Clone) {
        let merge = |ours: &mut TagUse, theirs: TagUse| {
            ours.varies |= theirs.varies | (ours.tag.value != theirs.tag.value);
            ours.everywhere &= theirs.everywhere;
        };
        if self.tags.is_empty() {
            self.tags = others.collect();
        } else if self.tags.iter().map(|ours| ours.tag.key).eq(others.clone().map(|theirs| theirs.tag.key)) {
            self.tags.iter_mut().zip(others).for_each(|(ours, theirs)| merge(ours, theirs));
        } else if others.len() > 0 {
            for ours in &mut self.tags {
                ours.everywhere &= others.clone().any(|theirs| theirs.tag.key == ours.tag.key);
            }
            for theirs in others {
                match self.tags.binary_search_by_key(&theirs.tag.key, |ours| ours.tag.key) {
                    Ok(position) => merge(&mut self.tags[position], theirs),
                    Err(position) => self.tags.insert(position, TagUse { everywhere: false, ..theirs }),
                }
            }
        }
    }
}

/// One thread's groups.
#[derive(Default)]
pub(crate) struct Groups<Data> {
    list: Vec<Group<Data>>,
    positions: HashTable<usize>,
    hasher: RandomState,
    identity: Vec<Uid>,
}

impl<Data: Absorb> Groups<Data> {
    /// Roughly what a group takes by the time that it has names, apart from its points.
    const BYTES_PER_GROUP: usize = 768;

    /// Adds a series that has data to its group. Adding it again changes nothing.
    #[inline]
    pub(crate) fn join(&mut self, plan: &Plan, series: SeriesRef<'_>, meter: &mut Meter) -> Result<&mut Data> {
        let known = self.list.len();
        let position = self.position(plan, series);
        meter.hold(if position == known { Self::BYTES_PER_GROUP } else { 0 })?;
        let group = &mut self.list[position];
        group.members.add_tags(series.tags.iter().map(|&tag| TagUse { tag, varies: false, everywhere: true }));
        if plan.lists_series {
            meter.hold(2 * (size_of::<SeriesKey>() + size_of_val(series.tags)))?;
            group.members.keys.push(series.to_key());
        }
        Ok(&mut group.data)
    }

    /// Adds annotations to the groups of their series.
    pub(crate) fn annotate(&mut self, plan: &Plan, annotations: &[Annotation]) {
        for annotation in annotations {
            if let Some(series) = &annotation.series {
                let position = self.position(plan, series.as_ref());
                self.list[position].members.annotations.push(annotation.clone());
            }
        }
    }

    #[inline]
    fn position(&mut self, plan: &Plan, series: SeriesRef<'_>) -> usize {
        let Self { list, positions, hasher, identity } = self;
        identity.clear();
        match &plan.group_keys {
            Some(keys) if keys.is_empty() && !list.is_empty() => return 0,
            Some(keys) => identity.extend(keys.iter().filter_map(|&key| series.value_of(key))),
            None => identity.extend(series.tags.iter().flat_map(|tag| [tag.key, tag.value])),
        }
        let entry = positions.entry(
            hasher.hash_one(&identity[..]),
            |&position| *list[position].identity == **identity,
            |&position| hasher.hash_one(&list[position].identity),
        );
        let position = *entry.or_insert(list.len()).get();
        if position == list.len() {
            list.push(Group { identity: identity[..].into(), members: Members::default(), data: Data::default() });
        }
        position
    }

    /// How many groups these series make.
    pub(crate) fn count<'a>(plan: &Plan, series: impl Iterator<Item = SeriesRef<'a>>) -> usize {
        let mut groups = Self::default();
        series.for_each(|series| _ = groups.position(plan, series));
        groups.len()
    }

    pub(crate) fn len(&self) -> usize {
        self.list.len()
    }

    /// Joins the groups of several threads, in the order of the reply.
    pub(crate) fn merge(parts: Vec<Self>) -> Vec<Group<Data>> {
        let mut groups = Vec::with_capacity(parts.iter().map(Self::len).sum());
        parts.into_iter().for_each(|part| groups.extend(part.list));
        groups.sort_by(|left, right| left.identity.cmp(&right.identity));
        groups.dedup_by(|later, first| {
            let same = later.identity == first.identity;
            if same {
                first.members.add_tags(later.members.tags.iter().copied());
                first.members.keys.append(&mut later.members.keys);
                first.members.annotations.append(&mut later.members.annotations);
                first.data.absorb(std::mem::take(&mut later.data));
            }
            same
        });
        groups
    }
}
