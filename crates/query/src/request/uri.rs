//! Queries as the parameters of a URL.

use std::str::FromStr;

use tidemark_model::{Error, Result};

use super::{Filter, Query, Rate, RollupUsage, SubQuery, parse_counter_limit};
use crate::invalid;

impl Query {
    /// Reads the decoded parameters of a `GET /api/query`.
    pub fn from_params<'a>(params: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let query = Self::from_params_unchecked(params)?;
        if query.queries.is_empty() {
            return Err(invalid("Missing sub queries"));
        }
        Ok(query)
    }

    /// As [`Self::from_params`], but there need be no sub-query.
    pub(crate) fn from_params_unchecked<'a>(params: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut query = Self::default();
        let mut by_metric = Vec::new();
        let given = |value: &str| (!value.is_empty()).then(|| value.to_owned());
        for (name, value) in params {
            match name {
                "start" => query.start = value.to_owned(),
                "end" => query.end = given(value),
                "tz" | "timezone" => query.timezone = given(value),
                "m" => by_metric.push(value.parse()?),
                "tsuid" => query.queries.push(SubQuery::from_tsuid_param(value)?),
                "ms" => query.ms_resolution = true,
                "use_calendar" => query.use_calendar = true,
                "no_annotations" => query.no_annotations = true,
                "global_annotations" => query.global_annotations = true,
                "show_tsuids" => query.show_tsuids = true,
                "show_query" => query.show_query = true,
                "show_stats" => query.show_stats = true,
                "show_summary" => query.show_summary = true,
                "arrays" => query.arrays = true,
                _ => {}
            }
        }
        if query.start.is_empty() {
            return Err(invalid("Missing parameter <code>start</code>"));
        }
        query.queries.append(&mut by_metric);
        Ok(query)
    }
}

impl FromStr for SubQuery {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut sub_query, series) = Self::with_modifiers(text)?;
        (sub_query.metric, sub_query.filters) = parse_series(series)?;
        Ok(sub_query)
    }
}

impl SubQuery {
    /// Reads the text of a `tsuid` parameter, such as `sum:5m-avg:000001000001000001,000001000001000002`.
    pub fn from_tsuid_param(text: &str) -> Result<Self> {
        let (mut sub_query, list) = Self::with_modifiers(text)?;
        sub_query.tsuids = list.split(',').filter(|tsuid| !tsuid.is_empty()).map(str::to_owned).collect();
        Ok(sub_query)
    }

    /// Reads the aggregator and the modifiers, and returns the last part unread.
    fn with_modifiers(text: &str) -> Result<(Self, &str)> {
        let [aggregator, ref modifiers @ .., series] = split_outside_brackets(text, b':')[..] else {
            return Err(invalid(format!("Invalid parameter m={text}: expected aggregator:metric, such as sum:{text}")));
        };
        let mut sub_query = Self::new(aggregator.parse()?, "");
        for &modifier in modifiers {
            let lower = modifier.to_ascii_lowercase();
            if modifier.starts_with(|character: char| character.is_ascii_digit()) {
                sub_query.downsample = Some(modifier.parse()?);
            } else if let Some(options) = lower.strip_prefix("rate") {
                sub_query.rate = Some(parse_rate(options)?);
            } else if let Some(list) = lower.strip_prefix("percentiles") {
                sub_query.percentiles = parse_percentiles(list)?;
            } else if lower.starts_with("rollup_") {
                sub_query.rollup_usage = RollupUsage::parse(modifier);
            } else {
                // OpenTSDB passes over a modifier that it does not know, and saved dashboards may hold one.
                sub_query.pre_aggregate |= lower == "pre-agg";
                sub_query.explicit_tags |= lower.starts_with("explicit_tags");
                sub_query.show_histogram_buckets |= lower.starts_with("show-histogram-buckets");
            }
        }
        Ok((sub_query, series))
    }
}

/// Reads `metric{grouping}{other}` into the metric's name and its filters. Both pairs of braces are optional.
pub fn parse_series(text: &str) -> Result<(String, Vec<Filter>)> {
    let (metric, mut rest) = text.split_at(text.find('{').unwrap_or(text.len()));
    let mut filters = Vec::new();
    for group_by in [true, false] {
        let Some(inside) = rest.strip_prefix('{') else { break };
        let end = find_outside_brackets(inside, b"}");
        let end = end.ok_or_else(|| invalid(format!("Missing '}}' or ')' at the end of: {text}")))?;
        for pair in split_outside_brackets(&inside[..end], b',').into_iter().filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').ok_or_else(|| invalid(format!("invalid tag: {pair}")))?;
            filters.push(Filter::shorthand(key, value, group_by)?);
        }
        rest = &inside[end + 1..];
    }
    if !rest.is_empty() {
        return Err(invalid(format!("Unexpected '{rest}' after the filters of: {text}")));
    }
    Ok((metric.to_owned(), filters))
}

fn parse_rate(options: &str) -> Result<Rate> {
    let mut rate = Rate::default();
    if !options.contains('{') {
        return Ok(rate);
    }
    let malformed = || invalid(format!("Invalid rate options {options}: expected {{counter[,max[,reset value]]}}"));
    let inside = options.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).ok_or_else(malformed)?;
    for (position, part) in inside.split(',').enumerate() {
        match position {
            0 => (rate.counter, rate.drop_resets) = (part.ends_with("counter"), part == "dropcounter"),
            1 | 2 if part.is_empty() => {}
            1 => rate.counter_max = parse_counter_limit(part, "Max value")?,
            2 => rate.reset_value = parse_counter_limit(part, "Reset value")?,
            _ => return Err(malformed()),
        }
    }
    Ok(rate)
}

fn parse_percentiles(list: &str) -> Result<Vec<f32>> {
    let inside = list.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let numbers = inside.and_then(|inside| inside.split(',').map(|number| number.trim().parse().ok()).collect());
    let mut percentiles: Vec<f32> =
        numbers.ok_or_else(|| invalid(format!("Invalid percentiles{list}: expected a list such as [50,99.9]")))?;
    percentiles.sort_by(f32::total_cmp);
    Ok(percentiles)
}

/// Cuts at each separator that is outside every kind of bracket.
pub(crate) fn split_outside_brackets(mut text: &str, separator: u8) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some(end) = find_outside_brackets(text, &[separator]) {
        parts.push(&text[..end]);
        text = &text[end + 1..];
    }
    parts.push(text);
    parts
}

/// The first of the `wanted` bytes that is outside every kind of bracket.
///
/// Parentheses may hold a regular expression, so inside them braces, escaped bytes and classes have no effect.
pub(crate) fn find_outside_brackets(text: &str, wanted: &[u8]) -> Option<usize> {
    let (mut braces, mut parentheses, mut in_class) = (0usize, 0usize, false);
    let mut bytes = text.bytes().enumerate();
    while let Some((position, byte)) = bytes.next() {
        match byte {
            _ if braces == 0 && parentheses == 0 && wanted.contains(&byte) => return Some(position),
            b'\\' if parentheses > 0 => drop(bytes.next()),
            b']' if parentheses > 0 => in_class = false,
            _ if in_class => {}
            b'[' if parentheses > 0 => in_class = true,
            b'(' => parentheses += 1,
            b')' => parentheses = parentheses.saturating_sub(1),
            b'{' | b'[' if parentheses == 0 => braces += 1,
            b'}' | b']' if parentheses == 0 => braces = braces.saturating_sub(1),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_inside_a_filter_belongs_to_it() {
        let text = r"sum:rate{counter,,5}:1m-avg:m{peer=db:5432}{host=regexp(^(a|b)=[0-9)]{1,2}\($),dc=*}";
        let sub_query: SubQuery = text.parse().unwrap();
        let filters: Vec<_> = sub_query.filters.iter().map(|each| (each.expression.as_str(), each.group_by)).collect();
        assert_eq!(filters, [("db:5432", true), (r"^(a|b)=[0-9)]{1,2}\($", false), ("*", false)]);
        assert_eq!(sub_query.rate, Some(Rate { counter: true, reset_value: 5, ..Rate::default() }));
        assert_eq!((sub_query.metric.as_str(), sub_query.downsample.unwrap().to_string().as_str()), ("m", "1m-avg"));
    }
}
