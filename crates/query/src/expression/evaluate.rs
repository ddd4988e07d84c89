//! Answers `/api/query/exp`.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::json;
use tidemark_model::Result;

use super::join::{JoinKey, align, all_times, combined, join};
use super::request::{Expression, ExpressionQuery, Output};
use crate::answer::Numbers;
use crate::read::WORK_PER_SERIES;
use crate::reply::text::{write_integer, write_list, write_number, write_string, write_tags};
use crate::reply::{POINTS_PER_PIECE, WORK_PER_POINT};
use crate::run::{INLINE_WORK, Run};
use crate::{AnswerSeries, Body, Engine, Fill, Number, Points, invalid};

/// The series that an id stands for.
struct Operand {
    series: Vec<AnswerSeries>,
    /// Stands in where one of them has no point.
    fill: f64,
    nan_is_null: bool,
    /// The metrics that went into it.
    metrics: BTreeSet<String>,
    /// The keys that those were filtered on.
    filtered_keys: Vec<String>,
}

impl Operand {
    fn work(&self) -> usize {
        self.series.iter().map(|series| WORK_PER_SERIES + series.points.len()).sum()
    }
}

/// One element of `outputs`: a row for each time and a column for each series.
struct Table {
    output: Output,
    operand: Arc<Operand>,
    times: Arc<[i64]>,
    columns: Vec<Vec<f64>>,
}

/// Writes one stretch of the reply.
type Piece = Box<dyn FnOnce() -> Vec<u8> + Send>;

impl Engine {
    /// Answers a request to `/api/query/exp`, with the JSON of the reply.
    pub async fn evaluate(&self, request: &ExpressionQuery) -> Result<Body> {
        let (frame, run) = (self.frame(&request.query)?, self.start());
        let tables = self.within_limits(&run, async {
            let offsets_ms: Vec<i64> = request.metrics.iter().map(|metric| metric.offset_ms).collect();
            let found = self.find_shifted(&run, &request.query, &frame, &offsets_ms).await?;
            let mut operands = HashMap::default();
            for ((metric, sub_query), found) in request.metrics.iter().zip(&request.query.queries).zip(found) {
                let operand = Operand {
                    series: found.series,
                    fill: metric.fill,
                    nan_is_null: false,
                    metrics: [sub_query.metric.clone()].into(),
                    filtered_keys: sub_query.filters.iter().map(|filter| filter.key.clone()).collect(),
                };
                operands.insert(metric.id.as_str(), Arc::new(operand));
            }
            for expression in &request.expressions {
                let inputs: Vec<_> =
                    expression.formula.variables.iter().map(|id| operands[id.as_str()].clone()).collect();
                operands.insert(&expression.id, Arc::new(apply(&run, expression.clone(), inputs).await?));
            }
            let mut tables = Vec::new();
            for output in &request.outputs {
                let (output, operand, shared) = (output.clone(), operands[output.id.as_str()].clone(), run.clone());
                tables.push(run.call(work_to_align([&operand]), move || Table::new(&shared, output, operand)).await?);
            }
            Ok(tables)
        });
        Ok(reply(run.clone(), tables.await?, request.body.to_string()))
    }
}

/// At worst, each series has times of its own, and every other must be filled in at them.
fn work_to_align<'a>(operands: impl IntoIterator<Item = &'a Arc<Operand>>) -> usize {
    let (series, points) =
        operands.into_iter().fold((0, 0), |(series, points), each| (series + each.series.len(), points + each.work()));
    points.saturating_mul(series.min(16))
}

async fn apply(run: &Arc<Run>, expression: Expression, inputs: Vec<Arc<Operand>>) -> Result<Operand> {
    let (work, shared) = (work_to_align(&inputs).saturating_mul(expression.formula.length().div_ceil(16)), run.clone());
    run.call(work, move || {
        let keyed = inputs.iter().map(|input| {
            let only = expression.joins_on_filtered_keys.then_some(&input.filtered_keys[..]);
            (&input.series[..], JoinKey { only, aggregated_keys: expression.joins_on_aggregated_keys })
        });
        let mut matches = join(&keyed.collect::<Vec<_>>())?;
        if expression.is_intersection && !matches.is_empty() {
            matches.retain(|matched| matched.iter().all(Option::is_some));
            if matches.is_empty() {
                return Err(invalid(format!(
                    "No intersections found: the series of '{}' share no tags",
                    expression.id
                )));
            }
        }
        let times = all_times(matches.iter().flatten().flatten().copied());
        shared
            .charge((matches.len() + inputs.len()).saturating_mul(size_of_val(&*times) + size_of::<AnswerSeries>()))?;

        let fill = expression.fill.value().unwrap_or(f64::NAN);
        let series = matches.iter().map(|matched| {
            shared.check()?;
            let columns = matched.iter().zip(&inputs).map(|(series, input)| {
                series.map_or_else(|| vec![0.0; times.len()], |series| align(series, &times, input.fill))
            });
            let mut values = expression.formula.evaluate(&columns.collect::<Vec<_>>(), times.len());
            values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = fill);
            Ok(combined(matched, Points::new(times.clone(), Numbers::Floats(values))))
        });
        Ok(Operand {
            series: series.collect::<Result<_>>()?,
            fill,
            nan_is_null: expression.fill == Fill::Null,
            metrics: inputs.iter().flat_map(|input| input.metrics.iter().cloned()).collect(),
            filtered_keys: Vec::from_iter(BTreeSet::from_iter(
                inputs.iter().flat_map(|input| input.filtered_keys.clone()),
            )),
        })
    })
    .await
}

impl Table {
    fn new(run: &Run, output: Output, operand: Arc<Operand>) -> Result<Arc<Self>> {
        let times = all_times(operand.series.iter());
        run.charge(operand.series.len().saturating_mul(size_of_val(&*times)))?;
        let columns = operand.series.iter().map(|series| align(series, &times, operand.fill)).collect();
        Ok(Arc::new(Self { output, operand, times, columns }))
    }

    fn head(&self, is_first: bool) -> Vec<u8> {
        let alias = self.output.alias.as_ref().map(|alias| format!(r#","alias":{}"#, json!(alias))).unwrap_or_default();
        format!(r#"{}{{"id":{}{alias},"dps":["#, if is_first { "" } else { "," }, json!(self.output.id)).into_bytes()
    }

    fn rows(&self, rows: std::ops::Range<usize>) -> Vec<u8> {
        let mut out = Vec::with_capacity(rows.len() * 20 * (1 + self.columns.len()));
        for row in rows {
            out.extend_from_slice(if row == 0 { b"[" } else { b",[" });
            write_integer(&mut out, self.times[row]);
            for column in &self.columns {
                out.push(b',');
                write_number(&mut out, Number::Float(column[row]), self.operand.nan_is_null);
            }
            out.push(b']');
        }
        out
    }

    fn tail(&self) -> Vec<u8> {
        let meta = json!({
            "firstTimestamp": self.times.first().unwrap_or(&0),
            "lastTimestamp": self.times.last().unwrap_or(&0),
            "setCount": self.times.len(),
            "series": self.columns.len(),
        });
        let mut out = format!(r#"],"dpsMeta":{meta}"#).into_bytes();
        if !self.columns.is_empty() {
            out.extend_from_slice(br#","meta":[{"index":0,"metrics":["timestamp"]}"#);
            let metrics = json!(self.operand.metrics).to_string();
            for (series, index) in self.operand.series.iter().zip(1..) {
                out.extend_from_slice(format!(r#",{{"index":{index},"metrics":{metrics},"commonTags":"#).as_bytes());
                write_tags(&mut out, &series.tags);
                out.extend_from_slice(br#","aggregatedTags":"#);
                write_list(&mut out, *b"[]", &series.aggregate_tags, |out, key| write_string(out, key));
                out.push(b'}');
            }
            out.push(b']');
        }
        out.push(b'}');
        out
    }
}

fn reply(run: Arc<Run>, tables: Vec<Arc<Table>>, request: String) -> Body {
    let cells: usize = tables.iter().map(|table| (8 + table.times.len()) * (1 + table.columns.len())).sum();
    let mut pieces: Vec<Piece> = vec![Box::new(|| br#"{"outputs":["#.to_vec())];
    for (position, table) in tables.into_iter().enumerate() {
        let head = table.head(position == 0);
        pieces.push(Box::new(|| head));
        let step = (POINTS_PER_PIECE / (1 + table.columns.len())).max(1);
        for start in (0..table.times.len()).step_by(step) {
            let table = table.clone();
            pieces.push(Box::new(move || table.rows(start..table.times.len().min(start + step))));
        }
        pieces.push(Box::new(move || table.tail()));
    }
    pieces.push(Box::new(move || format!(r#"],"query":{request}}}"#).into_bytes()));
    if cells * WORK_PER_POINT <= INLINE_WORK {
        return Body::Whole(pieces.into_iter().map(|write| write()).collect::<Vec<_>>().concat());
    }
    Body::written_on(run, pieces)
}
