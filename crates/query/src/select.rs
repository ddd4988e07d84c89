//! From names and filters to the selector that a store understands.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use foldhash::HashSet;
use tidemark_model::java::regex_memory;
use tidemark_model::{
    Error, Kind, Name, NameTest, Result, Selector, SeriesKey, Store, TagFilter, Uid, UidKind, ValueFilter,
};

use crate::pattern::{Glob, lower_case, regex};
use crate::run::{Fate, Run};
use crate::{Filter, FilterType, SubQuery, invalid};

/// A wildcard that begins with plain text becomes a list of values if no more names than this begin so. A store finds
/// the series of a short list without looking at any other.
const MAX_LISTED_NAMES: usize = 256;

/// Selects the ordinary points of a metric's series that pass every filter.
///
/// An unknown name is an error. `skip_unknown_values` forgives the values of a `literal_or`.
pub async fn resolve_selector(
    store: &dyn Store,
    metric: &str,
    filters: &[Filter],
    explicit_tags: bool,
    skip_unknown_values: bool,
) -> Result<Selector> {
    let sub_query =
        SubQuery { filters: filters.to_vec(), explicit_tags, ..SubQuery::new(crate::Aggregator::NONE, metric) };
    Ok(select(store, &sub_query, skip_unknown_values, None).await?.1)
}

/// The metric's name and the series of a sub-query. Once the query has failed, so do its regular expressions.
pub(crate) async fn select(
    store: &dyn Store,
    sub_query: &SubQuery,
    skip_unknown_values: bool,
    run: Option<&Arc<Run>>,
) -> Result<(Name, Selector)> {
    let (name, mut selector) = if sub_query.tsuids.is_empty() {
        let metric = known_uids(store, UidKind::Metric, &[&sub_query.metric]).await?[0];
        let selector = Selector { explicit_tags: sub_query.explicit_tags, ..Selector::metric(metric, Kind::Number) };
        (sub_query.metric.as_str().into(), selector)
    } else {
        by_tsuids(store, &sub_query.tsuids).await?
    };
    let fate = run.map(|run| run.fate.clone()).unwrap_or_default();
    let regexes = sub_query.filters.iter().filter(|filter| filter.kind == FilterType::Regexp);
    let regex_bytes = regex_memory(regexes.map(|filter| filter.expression.as_str()))?;
    run.map_or(Ok(()), |run| run.charge(regex_bytes))?;
    let compiler = run.map(|run| (run, regex_bytes));
    let keys: Vec<&str> = sub_query.filters.iter().map(|filter| filter.key.as_str()).collect();
    for (filter, key) in sub_query.filters.iter().zip(known_uids(store, UidKind::TagKey, &keys).await?) {
        let values = value_filter(store, filter, skip_unknown_values, &fate, compiler).await?;
        selector.filters.push(TagFilter { key, values });
    }
    Ok((name, selector))
}

async fn by_tsuids(store: &dyn Store, tsuids: &[String]) -> Result<(Name, Selector)> {
    let keys = tsuids.iter().map(|tsuid| SeriesKey::from_tsuid(tsuid, store.uid_widths()));
    let mut keys = keys.collect::<Result<Vec<_>>>()?;
    keys.sort_unstable();
    keys.dedup();
    let metric = keys[0].metric;
    if keys.iter().any(|key| key.metric != metric) {
        return Err(invalid("One or more TSUIDs did not share the same metric"));
    }
    // A TSUID that names no metric selects nothing, so its name is never shown.
    let name = store.names(UidKind::Metric, &[metric]).await?.pop().flatten().unwrap_or_default();
    Ok((name, Selector { only: Some(keys), ..Selector::metric(metric, Kind::Number) }))
}

async fn known_uids(store: &dyn Store, kind: UidKind, names: &[&str]) -> Result<Vec<Uid>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let uids = store.uids(kind, names).await?.into_iter().zip(names);
    uids.map(|(uid, &name)| uid.ok_or_else(|| Error::NoSuchName { kind, name: name.to_owned() })).collect()
}

/// With a `compiler`, a regular expression is that much work for that query, and a large one waits for its threads.
async fn value_filter(
    store: &dyn Store,
    filter: &Filter,
    skip_unknown_values: bool,
    fate: &Arc<Fate>,
    compiler: Option<(&Arc<Run>, usize)>,
) -> Result<ValueFilter> {
    let expression = filter.expression.as_str();
    let identity = || format!("{:?}({expression})", filter.kind);
    Ok(match filter.kind {
        FilterType::LiteralOr | FilterType::NotLiteralOr => {
            let names: Vec<&str> = filter.literals().collect();
            let values = if filter.kind == FilterType::LiteralOr && !skip_unknown_values {
                known_uids(store, UidKind::TagValue, &names).await?
            } else {
                store.uids(UidKind::TagValue, &names).await?.into_iter().flatten().collect()
            };
            let values = ascending(values);
            if filter.kind == FilterType::LiteralOr { ValueFilter::OneOf(values) } else { ValueFilter::NoneOf(values) }
        }
        FilterType::CaselessLiteralOr | FilterType::CaselessNotLiteralOr => {
            let listed: HashSet<String> = filter.literals().map(str::to_lowercase).collect();
            let wanted = filter.kind == FilterType::CaselessLiteralOr;
            ValueFilter::Named(NameTest::new(&identity(), move |value| {
                Ok(listed.contains(&*lower_case(value)) == wanted)
            }))
        }
        FilterType::Regexp if expression == ".*" => ValueFilter::Any,
        FilterType::Regexp => {
            let (text, expression, fate) = (expression.to_owned(), expression.to_owned(), fate.clone());
            let regex = match compiler {
                Some((run, work)) => run.call(work, move || regex(&text)).await?,
                None => regex(&text)?,
            };
            let tests = AtomicU8::new(0);
            ValueFilter::Named(NameTest::new(&identity(), move |value| {
                if tests.fetch_add(1, Relaxed).is_multiple_of(64) {
                    fate.mind_the_time();
                }
                fate.check()?;
                regex.is_match(value).map_err(|_| {
                    invalid(format!("The regular expression '{expression}' backtracks too much on '{value}'"))
                })
            }))
        }
        _ if expression.bytes().all(|byte| byte == b'*') => ValueFilter::Any,
        FilterType::Wildcard => {
            let glob = Glob::new(expression);
            match few_values_matching(store, &glob).await? {
                Some(values) => ValueFilter::OneOf(values),
                None => ValueFilter::Named(NameTest::new(&identity(), move |value| Ok(glob.matches(value)))),
            }
        }
        FilterType::CaselessWildcard | FilterType::ShortWildcard => {
            let glob = Glob::new(&lower_case(expression));
            ValueFilter::Named(NameTest::new(&identity(), move |value| Ok(glob.matches(&lower_case(value)))))
        }
    })
}

async fn few_values_matching(store: &dyn Store, glob: &Glob) -> Result<Option<Vec<Uid>>> {
    if glob.prefix().is_empty() {
        return Ok(None);
    }
    let names = store.list_names(UidKind::TagValue, glob.prefix(), None, MAX_LISTED_NAMES + 1).await?;
    let matching = names.iter().filter(|(name, _)| glob.matches(name)).map(|&(_, uid)| uid);
    Ok((names.len() <= MAX_LISTED_NAMES).then(|| ascending(matching.collect())))
}

fn ascending(mut uids: Vec<Uid>) -> Vec<Uid> {
    uids.sort_unstable();
    uids.dedup();
    uids
}
