//! The requests of `/api/query/gexp`: nested calls such as `scale(sum:5m-avg:sys.cpu{host=*},100)`.

use std::sync::Arc;

use tidemark_model::{Error, Period, Result};

use super::MAX_DEPTH;
use super::functions::{Arithmetic, Function, Span};
use crate::request::MAX_SUB_QUERIES;
use crate::request::json::{Object, parse_body};
use crate::request::uri::split_outside_brackets;
use crate::run::Run;
use crate::{Answer, AnswerSeries, Engine, Query, invalid};

const FUNCTIONS: &str = "absolute, alias, diffSeries, divideSeries, highestCurrent, highestMax, movingAverage, \
                         multiplySeries, scale, sumSeries or timeShift";

/// A request to `/api/query/gexp`.
#[derive(Clone, Debug)]
pub struct FunctionQuery {
    /// The range and the reply's options, and a sub-query for each metric that the calls name.
    pub query: Query,
    /// How far each sub-query is shifted.
    offsets_ms: Vec<i64>,
    calls: Vec<Node>,
}

#[derive(Clone, Debug)]
enum Node {
    /// The sub-query at this position.
    Metric(usize),
    Call(Function, Vec<Node>),
}

impl FunctionQuery {
    /// Reads the decoded parameters of a `GET`, in which each `exp` is a call.
    pub fn from_params<'a>(params: impl IntoIterator<Item = (&'a str, &'a str)> + Clone) -> Result<Self> {
        let calls = params.clone().into_iter().filter(|(name, _)| *name == "exp").map(|(_, call)| call);
        Self::new(Query::from_params_unchecked(params)?, calls)
    }

    /// Reads the body of a `POST`: that of `/api/query`, with an array of calls, `exp`, in place of `queries`.
    pub fn from_json(body: &[u8]) -> Result<Self> {
        let body = parse_body(body)?;
        let object = Object::new(&body, "the body")?;
        Self::new(Query::from_object(object)?, object.strings("exp")?.iter().map(String::as_str))
    }

    fn new<'a>(query: Query, calls: impl Iterator<Item = &'a str>) -> Result<Self> {
        let query = Query { queries: Vec::new(), delete: false, ..query };
        let mut request = Self { query, offsets_ms: Vec::new(), calls: Vec::new() };
        for call in calls {
            let node = request.node(call.trim(), 0, 0)?;
            request.calls.push(node);
        }
        if request.calls.is_empty() {
            return Err(invalid("Missing parameter <code>exp</code>"));
        }
        Ok(request)
    }

    fn node(&mut self, text: &str, offset_ms: i64, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH || self.offsets_ms.len() >= MAX_SUB_QUERIES {
            return Err(Error::Limit(format!("Calls may nest {MAX_DEPTH} deep, and name {MAX_SUB_QUERIES} metrics")));
        }
        let Some((name, inside)) = as_call(text) else {
            if depth == 0 {
                return Err(invalid(format!(
                    "Invalid expression '{text}': expected a call, such as absolute(sum:sys.cpu)"
                )));
            }
            self.query.queries.push(text.parse()?);
            self.offsets_ms.push(offset_ms);
            return Ok(Node::Metric(self.offsets_ms.len() - 1));
        };
        let arguments: Vec<&str> = split_outside_brackets(inside, b',').into_iter().map(str::trim).collect();
        let is_input = |text: &&&str| !text.starts_with('\'') && (text.contains(':') || as_call(text).is_some());
        let (inputs, literals) = arguments.split_at(arguments.iter().take_while(is_input).count());
        let function = function(name, inputs.len(), literals)?;
        let offset_ms = match function {
            Function::Shift(shift_ms) => offset_ms.saturating_add(shift_ms).min(i64::MAX / 4),
            _ => offset_ms,
        };
        let inputs = inputs.iter().map(|input| self.node(input, offset_ms, depth + 1));
        Ok(Node::Call(function, inputs.collect::<Result<_>>()?))
    }
}

/// The name and the arguments of a call.
fn as_call(text: &str) -> Option<(&str, &str)> {
    let (name, inside) = text.strip_suffix(')')?.split_once('(')?;
    Some((name.trim_end(), inside)).filter(|(name, _)| name.chars().all(char::is_alphanumeric))
}

fn function(name: &str, inputs: usize, literals: &[&str]) -> Result<Function> {
    let lone = if let [literal] = literals { literal } else { "" };
    let count = || lone.parse().ok().filter(|&count: &usize| count > 0);
    let arithmetic =
        |kind| ((inputs >= 2 && literals.is_empty()).then_some(Function::Combine(kind)), "two or more series");
    let (function, usage) = match name {
        "absolute" => (literals.is_empty().then_some(Function::Absolute), "series"),
        "scale" => {
            (lone.parse().ok().filter(|factor: &f64| factor.is_finite()).map(Function::Scale), "series and a number")
        }
        "alias" => {
            let name = Some(literals.join(",")).filter(|name| !literals.is_empty() && name.len() <= 1024);
            (name.map(Function::Alias), "series and a name of up to 1,024 bytes")
        }
        "movingAverage" => {
            let span = count().map(Span::Points).or_else(|| duration_ms(lone).map(Span::Time));
            (span.map(Function::MovingAverage), "series, and a number of points or a time such as '5min'")
        }
        "highestMax" => (count().map(Function::HighestMax), "series and how many to keep"),
        "highestCurrent" => (count().map(Function::HighestCurrent), "series and how many to keep"),
        "timeShift" | "shift" => (duration_ms(lone).map(Function::Shift), "series and a time such as '1day'"),
        "sumSeries" | "sum" => arithmetic(Arithmetic::Add),
        "diffSeries" | "difference" => arithmetic(Arithmetic::Subtract),
        "multiplySeries" | "multiply" => arithmetic(Arithmetic::Multiply),
        "divideSeries" | "divide" => arithmetic(Arithmetic::Divide),
        _ => return Err(invalid(format!("No such function: '{name}': must be {FUNCTIONS}"))),
    };
    function.filter(|_| inputs > 0).ok_or_else(|| invalid(format!("Invalid arguments: {name} takes {usage}")))
}

/// Reads a time such as `'5min'`, in which the unit may be a word.
fn duration_ms(literal: &str) -> Option<i64> {
    let text = literal.trim_matches('\'');
    let (count, word) = text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
    let unit = match word.trim() {
        "sec" | "secs" | "second" | "seconds" => "s",
        "min" | "mins" | "minute" | "minutes" => "m",
        "hr" | "hrs" | "hour" | "hours" => "h",
        "day" | "days" => "d",
        "week" | "weeks" => "w",
        letter => letter,
    };
    format!("{count}{unit}").parse().ok().map(Period::ms)
}

impl Engine {
    /// Answers a request to `/api/query/gexp`. The answer's JSON is written for `request.query`.
    pub async fn call(&self, request: &FunctionQuery) -> Result<Answer> {
        let (frame, run) = (self.frame(&request.query)?, self.start());
        self.within_limits(&run, async {
            let mut answer = self.empty_answer(&run, &request.query, &frame).await?;
            let found = self.find_shifted(&run, &request.query, &frame, &request.offsets_ms).await?;
            answer.statistics = found.iter().map(|found| found.statistics).collect();
            let mut metrics: Vec<Vec<AnswerSeries>> = found.into_iter().map(|found| found.series).collect();
            if !request.query.ms_resolution {
                // Points that will be written as one second have to meet there.
                metrics.iter_mut().flatten().for_each(|series| series.points.floor_to_seconds());
            }
            let work = metrics.iter().flatten().map(|series| 100 + 4 * series.points.len()).sum();
            let (calls, shared) = (request.calls.clone(), run.clone());
            let evaluate =
                move || calls.iter().map(|call| evaluate(&shared, call, &mut metrics)).collect::<Result<Vec<_>>>();
            answer.series = run.call(work, evaluate).await?.into_iter().flatten().collect();
            Ok(answer)
        })
        .await
    }
}

fn evaluate(run: &Arc<Run>, node: &Node, metrics: &mut [Vec<AnswerSeries>]) -> Result<Vec<AnswerSeries>> {
    match node {
        Node::Metric(position) => Ok(std::mem::take(&mut metrics[*position])),
        Node::Call(function, inputs) => {
            let inputs = inputs.iter().map(|input| evaluate(run, input, metrics)).collect::<Result<_>>()?;
            function.apply(run, inputs)
        }
    }
}
