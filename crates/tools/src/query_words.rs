//! The words in which `query`, `scan` and `fsck` take a query.

use std::iter::Peekable;

use anyhow::{Context, Result, bail, ensure};
use tidemark::Database;
use tidemark::query::{Aggregator, Filter, Interval, Query, SubQuery, resolve_selector};
use tidemark_model::{Selector, Window};

pub const GRAMMAR: &str = "START [END], then one or more of: AGGREGATOR [rate [counter,MAX,RESET]] \
    [downsample MILLISECONDS FUNCTION] METRIC [KEY=VALUE...], or the HTTP API's sum:5m-avg:METRIC{KEY=VALUE}";

/// Reads the times, and any number of sub-queries.
pub fn parse(words: &[String]) -> Result<Query> {
    let mut words = words.iter().map(String::as_str).peekable();
    let mut query = Query::new(words.next().context("the start time is missing")?);
    query.end =
        words.next_if(|word| *word == "now" || word.starts_with(|c: char| c.is_ascii_digit())).map(String::from);
    while let Some(first) = words.next() {
        ensure!(!first.starts_with('+'), "{first} is an option of gnuplot, which is not used. /q draws graphs");
        query.queries.push(if first.contains(':') { first.parse()? } else { sub_query(first, &mut words)? });
    }
    Ok(query)
}

/// As [`parse`], with at least one sub-query.
pub fn parse_whole(words: &[String]) -> Result<Query> {
    let query = parse(words)?;
    ensure!(
        !query.queries.is_empty(),
        "expected an aggregator and a metric after the times, such as `sum sys.cpu.user`"
    );
    Ok(query)
}

fn sub_query<'a>(aggregator: &str, words: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<SubQuery> {
    let mut spelled = aggregator.to_owned();
    if words.next_if_eq(&"rate").is_some() {
        spelled += ":rate";
        let is_options = |word: &&str| matches!(word.split(',').next(), Some("counter" | "dropcounter"));
        spelled.extend(words.next_if(is_options).map(|options| format!("{{{options}}}")));
    }
    if words.next_if_eq(&"downsample").is_some() {
        let (Some(Ok(interval_ms)), Some(function)) = (words.next().map(str::parse::<u64>), words.next()) else {
            bail!("expected milliseconds and a function after `downsample`, such as `downsample 60000 avg`");
        };
        spelled += &format!(":{interval_ms}ms-{function}");
    }
    let mut sub_query: SubQuery = format!("{spelled}:metric").parse()?;
    sub_query.metric = words.next().with_context(|| format!("expected a metric after `{aggregator}`"))?.to_owned();
    let is_tag = |word: &&str| word.split_once('=').is_some_and(|(key, _)| !key.contains('{'));
    while let Some((key, value)) = words.next_if(is_tag).and_then(|word| word.split_once('=')) {
        sub_query.filters.push(Filter::shorthand(key, value, true)?);
    }
    Ok(sub_query)
}

/// The query that reads the hours that OpenTSDB's commands would. Its HTTP API also reads the hour of the second
/// after the end, and its commands do not.
pub fn for_whole_hours(query: &Query, db: &Database) -> Result<Query> {
    let (asked, _) = db.engine().windows(query, &SubQuery::new(Aggregator::NONE, ""))?;
    let has_one_bucket = |sub_query: &SubQuery| sub_query.downsample.is_some_and(|by| by.interval == Interval::All);
    let earlier_ms =
        Some(asked.end_ms - 1001).filter(|&ms| ms > asked.start_ms && !query.queries.iter().any(has_one_bucket));
    let end = earlier_ms.map(|ms| format!("{ms}ms")).or_else(|| query.end.clone());
    Ok(Query { end, whole_window: true, ..query.clone() })
}

/// What one sub-query is about.
pub struct Scope {
    pub selector: Selector,
    /// From the start to the end, both included.
    pub asked: Window,
    /// The whole hours that OpenTSDB reads for it.
    pub hours: Window,
}

/// The scope of each sub-query.
pub async fn scopes(query: &Query, db: &Database) -> Result<Vec<Scope>> {
    let mut scopes = Vec::new();
    for sub_query @ SubQuery { metric, filters, explicit_tags, .. } in &query.queries {
        let (asked, _) = db.engine().windows(query, sub_query)?;
        let (_, hours) = db.engine().windows(&for_whole_hours(query, db)?, sub_query)?;
        let skips_unknown = db.settings().skip_unresolved_tag_values;
        let selector = resolve_selector(&**db.store(), metric, filters, *explicit_tags, skips_unknown).await?;
        scopes.push(Scope { selector, asked, hours });
    }
    Ok(scopes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Query> {
        parse_whole(&text.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn words_mean_what_the_uri_form_does() {
        let words = read("1h-ago now sum rate counter,100,5 downsample 60000 avg a host=* dc=x|y max:b{k=v} min c");
        let uri = read("1h-ago now sum:60000ms-avg:rate{counter,100,5}:a{host=*,dc=x|y} max:b{k=v} min:c");
        assert_eq!(words.unwrap(), uri.unwrap());
    }

    #[test]
    fn a_metric_may_begin_like_the_options_of_a_rate() {
        assert_eq!(read("1h-ago sum rate counters.hits").unwrap().queries[0].metric, "counters.hits");
    }

    #[test]
    fn no_words_cause_a_panic() {
        let vocabulary = ["sum", "rate", "counter,", "downsample", "5", "now", "=", "a=b", "{", "a:b{", "+x", "", "é"];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut words = || (0..rng.usize(..9)).map(|_| rng.choice(vocabulary).unwrap().to_owned()).collect::<Vec<_>>();
        assert!((0..5000).filter(|_| parse_whole(&words()).is_ok()).count() > 0);
    }
}
