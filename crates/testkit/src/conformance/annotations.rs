//! Annotations, of series and global.

use tidemark_model::{
    Annotation, AnnotationScope, Kind, Resolution, ScanRequest, Selector, SeriesKey, Timestamp, Window,
};

use super::{Case, T, seconds};
use crate::{point, read};

impl Case<'_> {
    fn note(&self, series: Option<&SeriesKey>, start: i64, description: &str) -> Annotation {
        Annotation {
            series: series.cloned(),
            start: Timestamp::from_written(start).unwrap(),
            end_time: 0,
            description: self.name(description),
            notes: String::new(),
            custom: None,
        }
    }

    /// This run's annotations in a scope.
    async fn notes(&self, scope: AnnotationScope<'_>, window: Window) -> Vec<Annotation> {
        let mut notes = self.store().annotations(scope, window).await.unwrap();
        notes.retain(|note| note.description.starts_with(&self.prefix));
        notes
    }
}

/// Series and start identify an annotation, and every field comes back.
pub async fn are_stored_replaced_and_deleted(case: &Case<'_>) {
    let (a, b) = (case.key("~m host=~a").await, case.key("~m host=~b").await);
    // Global annotations have only their time to tell them from another run's.
    let start = T + fastrand::i64(1..100_000) * 3600 + 1;
    let window = Window::new(start * 1000, (start + 7200) * 1000);
    let full = Annotation {
        end_time: start + 60,
        notes: "two\nlines, \"quoted\", 温度".to_owned(),
        custom: Some([("owner".to_owned(), "ops".to_owned()), ("é".to_owned(), String::new())].into()),
        ..case.note(Some(&a), start, "~full")
    };
    let notes = [
        case.note(None, start, "~global"),
        case.note(None, start + 3600, "~later"),
        full,
        case.note(Some(&a), start * 1000 + 500, "~half a second on"),
        case.note(Some(&b), start, "~other series"),
    ];
    case.store().put_annotations(&[case.note(Some(&a), start, "~replaced"), notes[4].clone()]).await.unwrap();
    case.store().put_annotations(&notes[..4].iter().rev().cloned().collect::<Vec<_>>()).await.unwrap();
    case.always(async || {
        assert_eq!(case.notes(AnnotationScope::Global, window).await, notes[..2]);
        assert_eq!(case.notes(AnnotationScope::Series(&a), Window::ALL).await, notes[2..4]);
        assert_eq!(case.notes(AnnotationScope::All, window).await, notes);
        let half_second = Window::new(start * 1000, start * 1000 + 500);
        assert_eq!(case.notes(AnnotationScope::Series(&a), half_second).await, notes[2..3]);
        assert_eq!(
            case.notes(AnnotationScope::All, Window::new(start * 1000 + 1, start * 1000 + 501)).await,
            notes[3..4]
        );
    })
    .await;

    let in_millis = case.note(Some(&b), start * 1000, "~the same moment in milliseconds");
    case.store().put_annotations(std::slice::from_ref(&in_millis)).await.unwrap();
    let doomed = [&notes[0], &notes[2], &case.note(Some(&b), start + 1, "~absent")];
    case.store().delete_annotations(&doomed.map(|note| (note.series.clone(), note.start))).await.unwrap();
    let left = [notes[1].clone(), notes[3].clone(), in_millis];
    case.always(async || assert_eq!(case.notes(AnnotationScope::All, window).await, left)).await;
}

/// A scan that asks gets the annotations of the selected series, even of those with no points. Deletes leave them.
pub async fn come_with_scans_and_outlive_deletes(case: &Case<'_>) {
    let with_points = case.put("~m host=~a", &[point(T + 1, "1"), point(T + 2, "2")]).await;
    let without = case.key("~m host=~b").await;
    let unselected = case.put("~m rack=~c", &[point(T + 1, "1")]).await;
    let notes = [
        case.note(Some(&with_points), T + 1, "~beside a point"),
        case.note(Some(&without), T + 3700, "~alone"),
        case.note(Some(&with_points), T + 3801, "~too late"),
        case.note(Some(&unselected), T + 1, "~not selected"),
    ];
    case.store().put_annotations(&notes).await.unwrap();
    let selector = case.selector("host=*").await;
    let scan = async |annotations| {
        let (selector, window) = (selector.clone(), seconds(0, 3801));
        read(&*case.store(), ScanRequest { selector, window, resolution: Resolution::Numbers, annotations }).await
    };
    case.always(async || {
        assert_eq!(scan(true).await.annotations, notes[..2]);
        assert_eq!(scan(true).await.points.into_keys().collect::<Vec<_>>(), std::slice::from_ref(&with_points));
        assert_eq!(scan(false).await.annotations, []);
    })
    .await;
    case.store().delete(&Selector::metric(with_points.metric, Kind::Number), Window::ALL).await.unwrap();
    case.always(async || {
        let contents = scan(true).await;
        assert_eq!((&contents.annotations[..], contents.points.len()), (&notes[..2], 0));
    })
    .await;
}
