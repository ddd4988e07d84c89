//! Aggregation: the series of one group become one.
//!
//! A result has a value at every time at which some series has a point. Where those times are known beforehand, as
//! buckets are, each series is folded in as soon as it has been read. Otherwise the series are kept as [`Track`]s,
//! and merged at the end, a tile of times at a time.

mod axis;
mod fold;
mod matrix;
mod place;
mod ramps;
mod seconds;

use std::ops::Range;
use std::sync::Arc;

use tidemark_model::{Result, SeriesRef, Tag};

pub(crate) use axis::{Axis, positions_within, union};
use fold::{Fold, Operation};
use matrix::Matrix;
use place::place;
use ramps::Ramps;

use crate::aggregator::{Function, StandIn};
use crate::answer::{Numbers, Points};
use crate::group::Absorb;
use crate::number::{Number, Scalar};
use crate::plan::Plan;
use crate::run::{INLINE_WORK, Meter, Run};

/// With more series than this, sums of stand-ins go through [`Ramps`].
const FEW_SERIES: usize = 16;

/// Whether a group of downsampled series keeps a running result, and not each of them.
pub(crate) fn folds(plan: &Plan) -> bool {
    Operation::of(plan.function).is_some()
}

/// Which values of a series were stored as integers.
#[derive(Clone, Copy)]
pub(crate) enum Typing<Flags> {
    Floats,
    Integers,
    Mixed(Flags),
}

/// One series, borrowed from the buffers that it was built in.
pub(crate) struct View<'a, V> {
    pub times: &'a [i64],
    pub values: &'a [V],
    pub typing: Typing<&'a [bool]>,
}

/// One series, or several with the same times that have been folded together.
struct Track<V> {
    times: Arc<[i64]>,
    values: Vec<V>,
    typing: Typing<Box<[bool]>>,
    /// How many series it stands for.
    weight: f64,
    /// Its tags, if the aggregator takes series in order.
    order: Box<[Tag]>,
}

/// The series of one group, so far.
pub(crate) struct Gathered<V> {
    tracks: Vec<Track<V>>,
    /// The points in the tracks.
    points: usize,
    /// Over the plan's buckets.
    fold: Option<Box<Fold<V>>>,
}

impl<V> Default for Gathered<V> {
    fn default() -> Self {
        Self { tracks: Vec::new(), points: 0, fold: None }
    }
}

impl<V: Scalar> Gathered<V> {
    /// Adds a series. `last_times` is the column of times that was last kept, which the next track probably shares.
    pub(crate) fn add(
        &mut self,
        plan: &Plan,
        series: SeriesRef<'_>,
        view: View<'_, V>,
        last_times: &mut Arc<[i64]>,
        meter: &mut Meter,
    ) -> Result<()> {
        if view.times.is_empty() {
            return Ok(());
        }
        let operation = Operation::of(plan.function);
        if let (Some(buckets), Some(operation)) = (&plan.buckets, operation) {
            // An array over all buckets is made only once the tracks are as large, so sparse groups stay small.
            let length = buckets.shown_count();
            let whole_seconds = || plan.ms_resolution || !seconds::share_a_second(&buckets.axis().times);
            if self.fold.is_none() && !self.tracks.is_empty() && self.points >= length && whole_seconds() {
                meter.hold(length * Fold::<V>::BYTES_PER_POSITION)?;
                self.fold = Some(Box::new(Fold::new(operation, length)));
            }
            if let Some(fold) = &mut self.fold {
                place((view.times, view.values), plan.stand_in, (buckets.axis(), 0..length), &mut **fold);
                return Ok(());
            }
        } else if let (Some(last), Some(operation)) = (self.tracks.last_mut(), operation)
            // The line between two sums is the sum of the lines. That is not so for a minimum or a maximum.
            && (operation == Operation::Add || plan.stand_in != StandIn::Linear)
            && *last.times == *view.times
        {
            operation.apply(&mut last.values, view.values);
            last.weight += 1.0;
            if !matches!((&last.typing, view.typing), (Typing::Integers, Typing::Integers)) {
                last.typing = Typing::Floats;
            }
            return Ok(());
        }

        if **last_times != *view.times {
            meter.hold(size_of_val(view.times))?;
            *last_times = view.times.into();
        }
        meter.hold(size_of::<Track<V>>() + size_of_val(view.values))?;
        self.points += view.times.len();
        self.tracks.reserve_exact(usize::from(self.tracks.is_empty()));
        self.tracks.push(Track {
            times: last_times.clone(),
            values: view.values.to_vec(),
            typing: match view.typing {
                Typing::Floats => Typing::Floats,
                Typing::Integers => Typing::Integers,
                Typing::Mixed(flags) => Typing::Mixed(flags.into()),
            },
            weight: 1.0,
            order: if plan.function.is_ordered() { series.tags.into() } else { Box::default() },
        });
        Ok(())
    }

    /// Roughly the work that [`Self::prepare`] will do.
    pub(crate) fn work(&self) -> usize {
        self.points * self.tracks.len().min(8) + self.fold.as_ref().map_or(0, |fold| fold.has_point.len())
    }

    /// Finds the result's times. That is all there is to do for a fold, or for a series on its own.
    pub(crate) fn prepare(self, plan: &Plan, run: &Run) -> Result<Prepared<V>> {
        let mut tracks = self.tracks;
        if let (Some(mut fold), Some(buckets)) = (self.fold, &plan.buckets) {
            let axis = buckets.axis();
            for track in &tracks {
                place((&track.times, &track.values), plan.stand_in, (axis, 0..axis.times.len()), &mut *fold);
            }
            let has_point = std::mem::take(&mut fold.has_point);
            let mut values = fold.finish(plan.function, &axis.times);
            let mut times = axis.times.clone();
            if has_point.contains(&false) {
                times = times.iter().zip(&has_point).filter(|(_, kept)| **kept).map(|(time, _)| *time).collect();
                values = values.into_iter().zip(has_point).filter_map(|(value, kept)| kept.then_some(value)).collect();
            }
            return Ok(Prepared::Done(Points::new(times, V::into_numbers(values, false))));
        }

        let times_of = |tracks: &[Track<V>], range| union(tracks.iter().map(|track| &track.times), range);
        let crowded = |times: &[i64]| !plan.ms_resolution && seconds::share_a_second(times);
        // A few series usually show that seconds are shared, which saves listing every millisecond of them all.
        let evident = tracks.len() > FEW_SERIES && crowded(&times_of(&tracks[..FEW_SERIES], plan.range));
        let times = (!evident).then(|| times_of(&tracks, plan.range)).filter(|times| !crowded(times));
        let (times, range) = match times {
            Some(times) => (times, plan.range),
            None => {
                let range = seconds::combine(&mut tracks, plan);
                (times_of(&tracks, range), range)
            }
        };

        if tracks.len() == 1 && tracks[0].weight == 1.0 && plan.function.keeps_a_lone_value() {
            let track = tracks.remove(0);
            let inside = positions_within(&track.times, range);
            // Tracks share their times, but a result that leaves some out has a copy of its own.
            if !Arc::ptr_eq(&times, &track.times) && Arc::strong_count(&track.times) > 1 {
                run.charge(size_of_val(&*times))?;
            }
            return Ok(Prepared::Done(Points::new(times, track.into_numbers(inside))));
        }
        if plan.function.is_ordered() {
            tracks.sort_by(|left, right| left.order.cmp(&right.order));
        }
        Ok(Prepared::Tiles(Merge { tracks, axis: Axis::new(times), function: plan.function, stand_in: plan.stand_in }))
    }
}

impl<V: Scalar> Absorb for Gathered<V> {
    fn absorb(&mut self, mut other: Self) {
        self.tracks.append(&mut other.tracks);
        self.points += other.points;
        match (&mut self.fold, other.fold) {
            (Some(ours), Some(theirs)) => ours.absorb(&theirs),
            (ours @ None, theirs) => *ours = theirs,
            (Some(_), None) => {}
        }
    }
}

impl<V: Scalar> Track<V> {
    fn into_numbers(mut self, positions: Range<usize>) -> Numbers {
        self.values.truncate(positions.end);
        self.values.drain(..positions.start);
        let Typing::Mixed(is_integer) = &self.typing else {
            return V::into_numbers(self.values, matches!(self.typing, Typing::Integers));
        };
        let numbers = V::into_numbers(self.values, true);
        let typed = is_integer[positions].iter().enumerate().map(|(position, &is_integer)| {
            if is_integer { numbers.get(position) } else { Number::Float(numbers.float(position)) }
        });
        Numbers::Each(typed.collect())
    }
}

/// A group whose times are known.
pub(crate) enum Prepared<V> {
    Done(Points),
    Tiles(Merge<V>),
}

/// Tracks, and the times at which to aggregate them. Each tile of those times can be worked out on its own.
pub(crate) struct Merge<V> {
    tracks: Vec<Track<V>>,
    axis: Axis,
    function: Function,
    stand_in: StandIn,
}

impl<V: Scalar> Merge<V> {
    fn uses_ramps(&self) -> bool {
        Operation::of(self.function) == Some(Operation::Add) && self.tracks.len() > FEW_SERIES && !V::IS_EXACT
    }

    /// Roughly how many values all tiles will handle.
    pub(crate) fn work(&self) -> usize {
        self.tracks.len().saturating_mul(self.axis.times.len())
    }

    /// The memory that the result takes.
    pub(crate) fn result_bytes(&self) -> usize {
        self.axis.times.len() * size_of::<(i64, V)>()
    }

    /// Tiles short enough that their state stays in the cache.
    pub(crate) fn tiles(&self) -> Vec<Range<usize>> {
        let length = self.axis.times.len();
        let step = if Operation::of(self.function).is_some() {
            self.fold_tile_length()
        } else {
            ((1 << 16) / self.tracks.len().max(1)).clamp(16, 2048)
        };
        let count = length.div_ceil(step);
        // Equal tiles, and an even number of them, so that two threads finish together.
        let count = if self.work() > INLINE_WORK { count.next_multiple_of(2).min(length) } else { count };
        (0..count).map(|tile| length * tile / count..length * (tile + 1) / count).collect()
    }

    /// Without ramps, a tile costs its length for each series, and must still fit in a few turns.
    fn fold_tile_length(&self) -> usize {
        if self.uses_ramps() { 2048 } else { ((1 << 20) / self.tracks.len().max(1)).clamp(16, 2048) }
    }

    pub(crate) fn tile(&self, tile: Range<usize>) -> Vec<V> {
        let times = &self.axis.times[tile.clone()];
        let Some(operation) = Operation::of(self.function) else {
            let mut matrix = Matrix::new(times.len(), self.tracks.len());
            for track in &self.tracks {
                place((&track.times, &track.values), self.stand_in, (&self.axis, tile.clone()), &mut matrix);
            }
            return matrix.finish(self.function);
        };
        let mut fold = Fold::new(operation, times.len());
        fold.ramps = self.uses_ramps().then(|| Ramps::new(times.len()));
        for track in &self.tracks {
            fold.weight = track.weight;
            place((&track.times, &track.values), self.stand_in, (&self.axis, tile.clone()), &mut fold);
        }
        fold.finish(self.function, times)
    }

    /// The result, from the values of every tile in order.
    pub(crate) fn points(&self, tiles: &[Vec<V>]) -> Points {
        let of_integers = self.tracks.iter().all(|track| matches!(track.typing, Typing::Integers));
        Points::new(self.axis.times.clone(), V::into_numbers(tiles.concat(), of_integers))
    }
}
