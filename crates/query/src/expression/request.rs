//! The body of `/api/query/exp`.

use serde_json::Value;
use tidemark_model::{Error, Period, Result};

use super::formula::Formula;
use crate::request::MAX_SUB_QUERIES;
use crate::request::json::{self, Object, parse_body};
use crate::{Aggregator, Downsample, Fill, Filter, Query, SubQuery, invalid};

/// A request to `/api/query/exp`: named sub-queries, formulas over them, and which of those to return.
#[derive(Clone, Debug)]
pub struct ExpressionQuery {
    /// The time range, and a sub-query for each metric.
    pub(crate) query: Query,
    pub(super) metrics: Vec<Metric>,
    /// In an order in which each follows those that it uses. Only those that an output needs are here.
    pub(super) expressions: Vec<Expression>,
    pub(super) outputs: Vec<Output>,
    /// The body, which the reply repeats.
    pub(super) body: Value,
}

#[derive(Clone, Debug)]
pub(super) struct Metric {
    pub id: String,
    /// Stands in where a series has no point.
    pub fill: f64,
    pub offset_ms: i64,
}

#[derive(Clone, Debug)]
pub(super) struct Expression {
    pub id: String,
    pub formula: Formula,
    /// Replaces a result that is NaN.
    pub fill: Fill,
    pub is_intersection: bool,
    pub joins_on_filtered_keys: bool,
    pub joins_on_aggregated_keys: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Output {
    pub id: String,
    pub alias: Option<String>,
}

struct NamedFilter {
    id: String,
    filters: Vec<Filter>,
    explicit_tags: bool,
}

impl ExpressionQuery {
    /// Reads and checks a body.
    pub fn from_json(body: &[u8]) -> Result<Self> {
        let body = parse_body(body)?;
        let object = Object::new(&body, "the body")?;
        let time = object.object("time")?.ok_or_else(|| missing("time"))?;
        let filters = object.objects("filters", |filter| {
            let (filters, explicit_tags) = (filter.objects("tags", json::filter)?, filter.flag("explicitTags")?);
            Ok(NamedFilter { id: id(filter)?, filters, explicit_tags })
        })?;
        let shared = shared_sub_query(time)?;
        let (metrics, queries): (Vec<_>, Vec<_>) =
            object.objects("metrics", |metric| read_metric(metric, &shared, &filters))?.into_iter().unzip();
        let expressions = object.objects("expressions", read_expression)?;
        let mut outputs =
            object.objects("outputs", |output| Ok(Output { id: id(output)?, alias: output.string("alias")? }))?;

        if metrics.is_empty() {
            return Err(missing("metrics"));
        }
        if [filters.len(), metrics.len(), expressions.len(), outputs.len()].iter().any(|&count| count > MAX_SUB_QUERIES)
        {
            return Err(Error::Limit(format!(
                "A query may have at most {MAX_SUB_QUERIES} each of filters, metrics, expressions and outputs"
            )));
        }
        let ids: Vec<&String> =
            metrics.iter().map(|each| &each.id).chain(expressions.iter().map(|each| &each.id)).collect();
        distinct(&filters.iter().map(|filter| &filter.id).collect::<Vec<_>>())?;
        distinct(&ids)?;
        if outputs.is_empty() {
            let shown = if expressions.is_empty() { &ids[..] } else { &ids[metrics.len()..] };
            outputs = shown.iter().map(|&id| Output { id: id.clone(), alias: None }).collect();
        }
        let used = expressions.iter().flat_map(|expression| &expression.formula.variables);
        if let Some(unknown) = used.chain(outputs.iter().map(|output| &output.id)).find(|name| !ids.contains(name)) {
            return Err(invalid(format!("No metric or expression has the id '{unknown}'")));
        }

        let query = Query {
            start: time.string("start")?.ok_or_else(|| missing("time.start"))?,
            end: time.string("end")?,
            timezone: time.string("timezone")?,
            queries,
            ms_resolution: true,
            no_annotations: true,
            ..Query::default()
        };
        Ok(Self { query, metrics, expressions: in_order_of_need(expressions, &outputs)?, outputs, body })
    }
}

fn missing(what: &str) -> Error {
    invalid(format!("Missing or empty {what}"))
}

fn id(object: Object<'_>) -> Result<String> {
    let id = object.string("id")?.ok_or_else(|| missing("id"))?;
    match id.chars().find(|&character| !character.is_alphanumeric() && character != '_') {
        Some(character) => Err(invalid(format!("Invalid id '{id}': illegal character: {character}"))),
        None => Ok(id),
    }
}

fn distinct(ids: &[&String]) -> Result<()> {
    let repeated = ids.iter().enumerate().find(|(position, id)| ids[..*position].contains(id));
    repeated.map_or(Ok(()), |(_, id)| Err(invalid(format!("The id '{id}' is used twice"))))
}

/// What `time` says about every metric.
fn shared_sub_query(time: Object<'_>) -> Result<SubQuery> {
    let aggregator = time.parsed("aggregator")?.ok_or_else(|| missing("time.aggregator"))?;
    let downsample = time.object("downsampler")?.map(|downsampler| {
        let function = downsampler.parsed("aggregator")?.filter(|&function| function != Aggregator::NONE);
        Ok::<_, Error>(Downsample {
            interval: downsampler.parsed("interval")?.ok_or_else(|| missing("downsampler.interval"))?,
            function: function.ok_or_else(|| missing("downsampler.aggregator"))?,
            fill: fill_policy(downsampler)?.unwrap_or(Fill::None),
        })
    });
    let rate_options = time.object("rateOptions")?.map(json::rate).transpose()?;
    let rate = time.flag("rate")?.then(|| rate_options.unwrap_or_default());
    Ok(SubQuery { downsample: downsample.transpose()?, rate, ..SubQuery::new(aggregator, "") })
}

fn read_metric(metric: Object<'_>, shared: &SubQuery, filters: &[NamedFilter]) -> Result<(Metric, SubQuery)> {
    let mut sub_query = shared.clone();
    sub_query.metric = metric.string("metric")?.ok_or_else(|| missing("metric"))?;
    sub_query.aggregator = metric.parsed("aggregator")?.unwrap_or(shared.aggregator);
    if let Some(name) = metric.text("filter")? {
        let filter = filters.iter().find(|filter| filter.id == name);
        let filter = filter.ok_or_else(|| invalid(format!("No filter has the id '{name}'")))?;
        (sub_query.filters, sub_query.explicit_tags) = (filter.filters.clone(), filter.explicit_tags);
    }
    let offset = metric.text("timeOffset")?.map(|text| text.strip_suffix("-ago").unwrap_or(&text).parse::<Period>());
    let fill = fill_policy(metric)?.map_or(0.0, |fill| fill.value().unwrap_or(f64::NAN));
    Ok((Metric { id: id(metric)?, fill, offset_ms: offset.transpose()?.map_or(0, Period::ms) }, sub_query))
}

fn read_expression(expression: Object<'_>) -> Result<Expression> {
    let join = expression.object("join")?;
    let flag = |name| Ok::<_, Error>(join.map(|join| join.optional_flag(name)).transpose()?.flatten());
    let operator = join.map(|join| join.text("operator")).transpose()?.flatten().map(|name| name.to_lowercase());
    Ok(Expression {
        id: id(expression)?,
        formula: expression.parsed("expr")?.ok_or_else(|| missing("expr"))?,
        fill: fill_policy(expression)?.unwrap_or(Fill::NaN),
        is_intersection: match operator.as_deref() {
            None | Some("union") => false,
            Some("intersection") => true,
            Some(other) => {
                return Err(invalid(format!("No such join operator: '{other}': must be union or intersection")));
            }
        },
        joins_on_filtered_keys: flag("useQueryTags")?.unwrap_or(false),
        joins_on_aggregated_keys: flag("includeAggTags")?.unwrap_or(true),
    })
}

/// Reads a member `fillPolicy`: `{"policy": name, "value": number}`.
fn fill_policy(owner: Object<'_>) -> Result<Option<Fill>> {
    let Some(fill) = owner.object("fillPolicy")? else { return Ok(None) };
    let value = fill.text("value")?.map_or(Ok(0.0), |text| text.parse::<f64>());
    let value = value.map_err(|_| invalid("The value of a fill policy must be a number"))?;
    match fill.text("policy")?.filter(|name| !name.eq_ignore_ascii_case("scalar")) {
        None => Ok(Some(Fill::Value(value))),
        Some(name) if value == 0.0 || value.is_nan() => name.parse().map(Some),
        Some(name) => Err(invalid(format!("The fill policy '{name}' takes no value; use 'scalar'"))),
    }
}

/// Sorts expressions so that each follows those that it uses, and drops those that no output needs.
fn in_order_of_need(mut waiting: Vec<Expression>, outputs: &[Output]) -> Result<Vec<Expression>> {
    let mut ordered = Vec::with_capacity(waiting.len());
    while let Some(stuck) = waiting.first().map(|expression| expression.id.clone()) {
        let unknown: foldhash::HashSet<String> = waiting.iter().map(|expression| expression.id.clone()).collect();
        let is_ready = |each: &mut Expression| !each.formula.variables.iter().any(|name| unknown.contains(name));
        ordered.extend(waiting.extract_if(.., is_ready));
        if waiting.len() == unknown.len() {
            return Err(invalid(format!(
                "Circular reference found: '{stuck}' uses itself, or an expression that does"
            )));
        }
    }
    let mut needed: foldhash::HashSet<String> = outputs.iter().map(|output| output.id.clone()).collect();
    for expression in ordered.iter().rev() {
        if needed.contains(&expression.id) {
            needed.extend(expression.formula.variables.iter().cloned());
        }
    }
    ordered.retain(|expression| needed.contains(&expression.id));
    Ok(ordered)
}
