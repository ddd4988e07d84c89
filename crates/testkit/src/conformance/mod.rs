//! The promises of [`Store`] and `Table`, as cases that any store must pass.
//!
//! Cases may share a store, at the same time or from run to run: each makes up names of its own. Give each a test with
//! [`conformance_tests!`](crate::conformance_tests), or run them all on one store with [`run_all`].

pub mod annotations;
pub mod names;
pub mod points;
pub mod random;
pub mod selection;
pub mod tables;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use tidemark_model::{Kind, Point, Resolution, ScanRequest, Selector, SeriesKey, Store, Uid, UidKind, Window};

use crate::{Contents, put, read, series_key};

/// 2024-01-01, in seconds: the start of a day, and so of an hour.
const T: i64 = 1_704_067_200;

/// A store under test.
#[async_trait]
pub trait Subject: Send + Sync {
    /// The store. Cases hold it only briefly, so [`Self::settle`] may replace it.
    fn store(&self) -> Arc<dyn Store>;

    /// Does whatever must change no answer: flushes, compacts, drops caches or reopens.
    async fn settle(&self) {
        self.store().drop_caches();
    }

    /// The kinds of numbers that it is set up to hold. Each must take points on whole hours.
    fn number_kinds(&self) -> Vec<Kind> {
        let hourly = |aggregator, pre_aggregated| Kind::Rollup { interval_secs: 3600, aggregator, pre_aggregated };
        vec![Kind::Number, Kind::PreAggregate, hourly(0, false), hourly(1, false), hourly(0, true)]
    }
}

impl Subject for Arc<dyn Store> {
    fn store(&self) -> Arc<dyn Store> {
        self.clone()
    }
}

/// Calls a macro with its arguments and then the list of cases.
#[doc(hidden)]
#[macro_export]
macro_rules! with_conformance_cases {
    ($($callback:ident)::+ ! ($($argument:tt)*)) => {
        $($callback)::+! { $($argument)*
            names::are_assigned_once_and_in_order,
            names::assigned_at_the_same_time_agree,
            names::are_listed_by_prefix_in_pages,
            names::can_be_renamed,
            names::can_be_deleted,
            names::can_be_adopted,
            points::come_back_exactly,
            points::take_the_last_write,
            points::come_in_any_order_and_at_any_age,
            points::are_cut_to_the_window,
            points::of_each_kind_stay_apart,
            points::may_be_histograms,
            points::from_several_writers_all_arrive,
            points::are_summarized_faithfully,
            selection::takes_every_form_of_selector,
            selection::by_name_follows_new_series_and_new_names,
            selection::by_a_test_that_fails_is_an_error,
            selection::deletes_exactly_what_it_names,
            selection::finds_the_last_point,
            selection::finds_recent_series_without_a_window,
            annotations::are_stored_replaced_and_deleted,
            annotations::come_with_scans_and_outlive_deletes,
            tables::keep_cells_in_order,
            tables::compare_and_set_atomically,
            tables::count_atomically,
            random::changes_agree_with_the_model,
        }
    };
}

/// Declares a `#[tokio::test]` for each case. The argument makes a [`Subject`](conformance::Subject), and may await.
#[macro_export]
macro_rules! conformance_tests {
    ($subject:expr; $($area:ident::$case:ident,)+) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $case() {
            $crate::conformance::$area::$case(&$crate::conformance::Case::new(&$subject)).await;
        }
    )+};
    ($subject:expr) => {
        $crate::with_conformance_cases!($crate::conformance_tests!($subject;));
    };
}

/// Runs every case, one after another, and prints the name of each as it starts.
pub async fn run_all(subject: &dyn Subject) {
    macro_rules! run {
        ($($area:ident::$case:ident,)+) => {$(
            println!("{}::{}", stringify!($area), stringify!($case));
            Box::pin($area::$case(&Case::new(subject))).await;
        )+};
    }
    with_conformance_cases!(run!());
}

/// One run of one case. In the texts that it takes, `~` stands for a prefix that no other run uses.
pub struct Case<'a> {
    subject: &'a dyn Subject,
    prefix: String,
}

impl<'a> Case<'a> {
    /// Starts a run.
    pub fn new(subject: &'a dyn Subject) -> Self {
        Self { subject, prefix: format!("c{:012x}.", fastrand::u64(..1 << 48)) }
    }

    fn store(&self) -> Arc<dyn Store> {
        self.subject.store()
    }

    fn name(&self, text: &str) -> String {
        text.replace('~', &self.prefix)
    }

    async fn assign(&self, kind: UidKind, name: &str) -> Uid {
        self.store().assign(kind, &[&self.name(name)]).await.unwrap().remove(0).unwrap()
    }

    async fn key(&self, series: &str) -> SeriesKey {
        series_key(&*self.store(), &self.name(series)).await
    }

    async fn put(&self, series: &str, points: &[Point]) -> SeriesKey {
        put(&*self.store(), Kind::Number, &self.name(series), points).await
    }

    async fn read(&self, selector: &Selector, window: Window, resolution: Resolution) -> Contents {
        read(&*self.store(), ScanRequest { selector: selector.clone(), window, resolution, annotations: false }).await
    }

    async fn points(&self, selector: &Selector, window: Window) -> BTreeMap<SeriesKey, Vec<Point>> {
        self.read(selector, window, Resolution::Exact).await.points
    }

    async fn points_of(&self, key: &SeriesKey, kind: Kind) -> Vec<Point> {
        self.points(&Selector::series(key.clone(), kind), Window::ALL).await.remove(key).unwrap_or_default()
    }

    /// Makes a check before and after the store settles.
    async fn always(&self, check: impl AsyncFn()) {
        check().await;
        self.subject.settle().await;
        check().await;
    }
}

/// From `start` up to `end`, in seconds after [`T`].
fn seconds(start: i64, end: i64) -> Window {
    Window::new((T + start) * 1000, (T + end) * 1000)
}

/// Unlike `==`, tells `0.0` from `-0.0`.
#[track_caller]
fn assert_identical(got: &[Point], expected: &[Point]) {
    for (got, expected) in got.iter().zip(expected) {
        assert_eq!(format!("{got:?}"), format!("{expected:?}"), "at {} ms", expected.time.ms());
    }
    assert_eq!(got.len(), expected.len(), "the number of points");
}
