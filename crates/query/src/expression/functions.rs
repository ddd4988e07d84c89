//! What each function of `/api/query/gexp` does.

use tidemark_model::Result;

use super::join::{JoinKey, align, all_times, combined, join};
use crate::answer::Numbers;
use crate::number::EXACT_FLOATS_END;
use crate::run::Run;
use crate::{AnswerSeries, Number, Points};

#[derive(Clone, Debug)]
pub(super) enum Function {
    Absolute,
    Scale(f64),
    Alias(String),
    MovingAverage(Span),
    HighestMax(usize),
    HighestCurrent(usize),
    /// In milliseconds. The metrics below it have already been read from that much earlier and moved forward.
    Shift(i64),
    Combine(Arithmetic),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// How far back a moving average reaches.
#[derive(Clone, Copy, Debug)]
pub(super) enum Span {
    Points(usize),
    /// In milliseconds.
    Time(i64),
}

impl Function {
    pub(super) fn apply(&self, run: &Run, inputs: Vec<Vec<AnswerSeries>>) -> Result<Vec<AnswerSeries>> {
        run.check()?;
        if let Self::Combine(arithmetic) = self {
            return arithmetic.combine(run, &inputs);
        }
        let mut all: Vec<AnswerSeries> = inputs.into_iter().flatten().collect();
        let mut each = |change: &dyn Fn(&Points) -> Points| {
            all.iter_mut().for_each(|series| series.points = change(&series.points))
        };
        let numbers = |points: &Points| points.floats().filter(|value| !value.is_nan()).collect::<Vec<_>>();
        match *self {
            Self::Absolute => each(&|points| map(points, i128::checked_abs, f64::abs)),
            Self::Scale(factor) => {
                let whole = (factor.fract() == 0.0 && factor.abs() < EXACT_FLOATS_END).then_some(factor as i128);
                each(&|points| map(points, |integer| integer.checked_mul(whole?), |float| float * factor));
            }
            Self::MovingAverage(span) => each(&|points| moving_average(points, span)),
            Self::Alias(ref template) => all.iter_mut().try_for_each(|series| {
                rename(series, template);
                run.charge(series.metric.len())
            })?,
            Self::HighestMax(count) => all = highest(all, count, |points| numbers(points).into_iter().reduce(f64::max)),
            Self::HighestCurrent(count) => all = highest(all, count, |points| numbers(points).pop()),
            Self::Shift(_) | Self::Combine(_) => {}
        }
        Ok(all)
    }
}

/// Changes each number. An integer stays one if `exact` has an answer for it.
fn map(points: &Points, exact: impl Fn(i128) -> Option<i128>, rounded: impl Fn(f64) -> f64) -> Points {
    let numbers = if points.has_only_floats() {
        Numbers::Floats(points.floats().map(rounded).collect())
    } else {
        let change = |(_, number)| match number {
            Number::Integer(integer) if let Some(result) = exact(integer) => Number::Integer(result),
            _ => Number::Float(rounded(Number::to_f64(number))),
        };
        Numbers::Each(points.iter().map(change).collect())
    };
    Points::new(points.shared_times().clone(), numbers)
}

/// Names a series after a template in which `@key` stands for the value of a tag.
fn rename(series: &mut AnswerSeries, template: &str) {
    let mut parts = template.split('@');
    let mut name = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match series.tags.iter().filter(|(key, _)| part.starts_with(&**key)).max_by_key(|(key, _)| key.len()) {
            Some((key, value)) => name.extend([value, &part[key.len()..]]),
            None => name.extend(["@", part]),
        }
    }
    series.metric = name.into();
    series.tags.clear();
    series.aggregate_tags.clear();
}

fn highest(all: Vec<AnswerSeries>, count: usize, score: impl Fn(&Points) -> Option<f64>) -> Vec<AnswerSeries> {
    let mut scored: Vec<_> = all.into_iter().filter_map(|series| Some((score(&series.points)?, series))).collect();
    scored.sort_by(|(left, _), (right, _)| right.total_cmp(left));
    scored.into_iter().take(count).map(|(_, series)| series).collect()
}

/// The mean of the span that ends at each point, from the first point that has a whole span behind it.
///
/// A running sum that subtracted what leaves the span would keep the rounding error of every huge value. So the span
/// is kept in two parts: an older one with the sum from each of its points onward, and a newer one that only grows.
fn moving_average(points: &Points, span: Span) -> Points {
    let times = points.times();
    let add =
        |(sum, count): (f64, f64), value: f64| if value.is_nan() { (sum, count) } else { (sum + value, count + 1.0) };
    let (mut older, mut newer) = (vec![(0.0, 0.0); times.len() + 1], (0.0, 0.0));
    let (mut first, mut split, mut means) = (0, 0, Vec::with_capacity(times.len()));
    for (last, value) in points.floats().enumerate() {
        let is_whole = match span {
            Span::Points(count) => {
                first = (last + 1).saturating_sub(count);
                last + 1 >= count
            }
            Span::Time(length_ms) => {
                first += times[first..].iter().take_while(|&&time| time <= times[last] - length_ms).count();
                first > 0
            }
        };
        if first > split {
            for position in (first..last).rev() {
                older[position] = add(older[position + 1], points.value(position).to_f64());
            }
            (split, newer) = (last, (0.0, 0.0));
        }
        newer = add(newer, value);
        means.extend(is_whole.then(|| (older[first].0 + newer.0) / (older[first].1 + newer.1)));
    }
    Points::new(times[times.len() - means.len()..].into(), Numbers::Floats(means))
}

impl Arithmetic {
    /// Combines the series that have the same tags, time by time. Whatever is missing counts as zero.
    fn combine(self, run: &Run, inputs: &[Vec<AnswerSeries>]) -> Result<Vec<AnswerSeries>> {
        let key = JoinKey { only: None, aggregated_keys: false };
        let matches = join(&inputs.iter().map(|input| (&input[..], key)).collect::<Vec<_>>())?;
        let results = matches.iter().map(|matched| {
            let times = all_times(matched.iter().flatten().copied());
            run.check()?;
            run.charge(2 * size_of_val(&*times))?;
            let columns =
                matched.iter().map(|series| series.map_or_else(|| vec![0.0; times.len()], |it| align(it, &times, 0.0)));
            let values = columns.reduce(|mut results, column| {
                results.iter_mut().zip(column).for_each(|(result, value)| *result = self.of(*result, value));
                results
            });
            let points = Points::new(times.clone(), Numbers::Floats(values.unwrap_or_default()));
            Ok(AnswerSeries { is_annotated: true, ..combined(matched, points) })
        });
        results.collect()
    }

    #[inline]
    fn of(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide if right == 0.0 => 0.0,
            Self::Divide => left / right,
        }
    }
}
