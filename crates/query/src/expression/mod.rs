//! Arithmetic on the results of sub-queries: `/api/query/exp` and `/api/query/gexp`.

mod evaluate;
mod formula;
mod functions;
mod graphite;
mod join;
mod request;

pub use graphite::FunctionQuery;
pub use request::ExpressionQuery;
use tidemark_model::{Result, Window};

use crate::engine::{Found, Part};
use crate::plan::Frame;
use crate::run::Run;
use crate::{Engine, Query};

/// How deeply an expression may nest.
const MAX_DEPTH: usize = 64;

/// Parses a formula and evaluates it once.
pub(crate) fn parse_formula(text: &str) -> Result<Vec<f64>> {
    let formula: formula::Formula = text.parse()?;
    Ok(formula.evaluate(&vec![vec![1.0]; formula.variables.len()], 1))
}

impl Engine {
    /// Answers each sub-query from a range that is earlier by its offset, and moves the points forward by as much.
    async fn find_shifted(
        &self,
        run: &std::sync::Arc<Run>,
        query: &Query,
        frame: &Frame,
        offsets_ms: &[i64],
    ) -> Result<Vec<Found>> {
        let earlier = |offset_ms: &i64| {
            let Window { start_ms, end_ms } = frame.range;
            Frame { range: Window::new((start_ms - offset_ms).max(0), (end_ms - offset_ms).max(2)), ..frame.clone() }
        };
        let frames: Vec<Frame> = offsets_ms.iter().map(earlier).collect();
        let part = |(index, (sub_query, frame))| Part { run, query, frame, index, sub_query, keeps_uids: true };
        let parts: Vec<Part<'_>> = query.queries.iter().zip(&frames).enumerate().map(part).collect();
        let mut found = self.find_all(&parts).await?;
        for (found, &offset_ms) in found.iter_mut().zip(offsets_ms).filter(|(_, offset_ms)| **offset_ms != 0) {
            run.charge(found.statistics.points_emitted as usize * size_of::<i64>())?;
            found.series.iter_mut().for_each(|series| series.points.shift(offset_ms));
        }
        Ok(found)
    }
}
