//! Writes to and reads from any store by name. A series is written as `metric key=value key=value`.

use std::collections::BTreeMap;

use tidemark_model::{
    Annotation, Columns, Histogram, Kind, Point, Resolution, Result, ScanRequest, Selector, SeriesKey, SeriesRef, Sink,
    Store, Summary, Tag, Timestamp, Uid, UidKind, Value, Window, WriteBatch,
};

/// A point from a time in seconds or milliseconds, and a value that is an integer if it reads as one.
pub fn point(time: i64, value: &str) -> Point {
    let value = value.parse().map_or_else(|_| Value::Float(value.parse().unwrap()), Value::Integer);
    Point { time: Timestamp::from_written(time).unwrap(), value }
}

/// The key of a series such as `sys.cpu host=a`. New names get UIDs in the order written.
pub async fn series_key(store: &dyn Store, series: &str) -> SeriesKey {
    let assign = async |kind, name| store.assign(kind, &[name]).await.unwrap().remove(0).unwrap();
    let mut words = series.split_whitespace();
    let metric = assign(UidKind::Metric, words.next().unwrap()).await;
    let mut tags = Vec::new();
    for word in words {
        let (key, value) = word.split_once('=').unwrap();
        tags.push(Tag { key: assign(UidKind::TagKey, key).await, value: assign(UidKind::TagValue, value).await });
    }
    SeriesKey::new(metric, tags)
}

/// The opposite of [`series_key`], with the tags in the order of their names.
pub async fn describe(store: &dyn Store, series: SeriesRef<'_>) -> String {
    let name = async |kind, uid: Uid| {
        let name = store.names(kind, &[uid]).await.unwrap().remove(0);
        name.map_or_else(|| format!("#{}", uid.0), |name| name.to_string())
    };
    let mut words = Vec::new();
    for tag in series.tags {
        words.push(format!("{}={}", name(UidKind::TagKey, tag.key).await, name(UidKind::TagValue, tag.value).await));
    }
    words.sort();
    words.insert(0, name(UidKind::Metric, series.metric).await);
    words.join(" ")
}

async fn token(store: &dyn Store, kind: Kind, key: &SeriesKey) -> Vec<u8> {
    store.tokens(kind, &[key.as_ref()].into_iter().collect()).await.unwrap().remove(0)
}

async fn commit(store: &dyn Store, batch: &WriteBatch) {
    let mut writer = store.writer();
    writer.write(batch).await.unwrap();
    writer.commit().await.unwrap();
}

/// Writes points to one series, and commits them.
pub async fn put(store: &dyn Store, kind: Kind, series: &str, points: &[Point]) -> SeriesKey {
    let key = series_key(store, series).await;
    let token = token(store, kind, &key).await;
    let mut batch = WriteBatch::default();
    points.iter().for_each(|&point| batch.push(&token, point));
    commit(store, &batch).await;
    key
}

/// Writes one histogram, and commits it.
pub async fn put_histogram(store: &dyn Store, series: &str, time: Timestamp, histogram: Histogram) -> SeriesKey {
    let key = series_key(store, series).await;
    let mut batch = WriteBatch::default();
    batch.push_histogram(&token(store, Kind::Histogram, &key).await, time, histogram);
    commit(store, &batch).await;
    key
}

/// Writes lines of `[put] metric time value key=value...` as one batch, and commits it.
pub async fn put_lines(store: &dyn Store, lines: &str) {
    let mut tokens = BTreeMap::new();
    let mut batch = WriteBatch::default();
    for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let words: Vec<&str> = line.strip_prefix("put ").unwrap_or(line).split_whitespace().collect();
        let series = format!("{} {}", words[0], words[3..].join(" "));
        if !tokens.contains_key(&series) {
            tokens.insert(series.clone(), token(store, Kind::Number, &series_key(store, &series).await).await);
        }
        batch.push(&tokens[&series], point(words[1].parse().unwrap(), words[2]));
    }
    commit(store, &batch).await;
}

/// Every ordinary point as `metric time value key=value...`, by series name and then by time. A float always has a
/// point or an exponent.
pub async fn dump(store: &dyn Store) -> Vec<String> {
    let mut named = BTreeMap::new();
    for (_, metric) in store.list_names(UidKind::Metric, "", None, usize::MAX).await.unwrap() {
        let selector = Selector::metric(metric, Kind::Number);
        let request = ScanRequest { selector, window: Window::ALL, resolution: Resolution::Exact, annotations: false };
        for (key, points) in read(store, request).await.points {
            named.insert(describe(store, key.as_ref()).await, points);
        }
    }
    let line = |series: &str, point: &Point| {
        let (metric, tags) = series.split_at(series.find(' ').unwrap_or(series.len()));
        match point.value {
            Value::Integer(integer) => format!("{metric} {} {integer}{tags}", point.time.as_written()),
            Value::Float(float) => format!("{metric} {} {float:?}{tags}", point.time.as_written()),
        }
    };
    named.iter().flat_map(|(series, points)| points.iter().map(|point| line(series, point))).collect()
}

/// Everything that a scan gave. A series appears only where it has data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    /// The points of each series, in time order.
    pub points: BTreeMap<SeriesKey, Vec<Point>>,
    /// The summaries of each series, in time order.
    pub summaries: BTreeMap<SeriesKey, Vec<Summary>>,
    /// The histograms of each series, in time order.
    pub histograms: BTreeMap<SeriesKey, Vec<(Timestamp, Histogram)>>,
    /// By series and then by start.
    pub annotations: Vec<Annotation>,
}

/// Runs a scan to its end, and checks that the store keeps the promises of `Scan` and `Batch` on the way.
pub async fn read(store: &dyn Store, request: ScanRequest) -> Contents {
    let mut reader = Reader {
        window: request.window,
        resolution: request.resolution,
        keys: Vec::new(),
        position: 0,
        latest_ms: BTreeMap::new(),
        contents: Contents::default(),
    };
    let mut scan = store.scan(request).await.unwrap();
    let mut wholeness = Vec::new();
    while let Some(batch) = scan.next().await.unwrap() {
        wholeness.push(batch.is_whole());
        reader.keys = batch.series().iter().map(SeriesRef::to_key).collect();
        reader.position = 0;
        let distinct: std::collections::BTreeSet<_> = reader.keys.iter().collect();
        assert_eq!(distinct.len(), reader.keys.len(), "a batch lists a series twice");
        // In two parts, as a parallel reader would.
        let (middle, end) = (reader.keys.len() / 2, reader.keys.len());
        batch.read(0..middle, &mut reader).unwrap();
        batch.read(middle..end, &mut reader).unwrap();
        reader.contents.annotations.extend_from_slice(batch.annotations());
    }
    assert!(wholeness.len() == 1 || !wholeness.contains(&true), "a whole batch is not the only one");
    reader.contents.annotations.sort_by_key(|note| (note.series.clone(), note.start.ms()));
    reader.contents
}

struct Reader {
    window: Window,
    resolution: Resolution,
    keys: Vec<SeriesKey>,
    position: usize,
    latest_ms: BTreeMap<SeriesKey, i64>,
    contents: Contents,
}

impl Reader {
    /// Checks that data from `first_ms` to `last_ms` may come next, and gives its series.
    fn admit(&mut self, position: usize, first_ms: i64, last_ms: i64) -> SeriesKey {
        assert!(position >= self.position, "a batch went back to an earlier series");
        self.position = position;
        assert!(self.window.contains(first_ms) && self.window.contains(last_ms), "data lies outside the window");
        let key = self.keys[position].clone();
        let previous = self.latest_ms.insert(key.clone(), last_ms);
        assert!(previous.is_none_or(|ms| ms < first_ms), "time runs from {previous:?} back to {first_ms}");
        key
    }
}

impl Sink for Reader {
    fn points(&mut self, position: usize, columns: Columns<'_>) -> Result<()> {
        assert!(!columns.times.is_empty(), "columns are empty");
        assert!(columns.times.is_sorted_by(|a, b| a < b), "times do not ascend");
        let key = self.admit(position, columns.times[0], columns.times[columns.times.len() - 1]);
        self.contents.points.entry(key).or_default().extend(columns.points());
        Ok(())
    }

    fn summary(&mut self, position: usize, summary: &Summary) -> Result<()> {
        let Resolution::Summaries { interval_ms } = self.resolution else { panic!("a summary was not allowed") };
        assert_eq!(summary.first_ms / interval_ms, summary.last_ms / interval_ms, "a summary spans two buckets");
        let key = self.admit(position, summary.first_ms, summary.last_ms);
        self.contents.summaries.entry(key).or_default().push(*summary);
        Ok(())
    }

    fn histogram(&mut self, position: usize, time: Timestamp, histogram: &Histogram) -> Result<()> {
        let key = self.admit(position, time.ms(), time.ms());
        self.contents.histograms.entry(key).or_default().push((time, histogram.clone()));
        Ok(())
    }
}
