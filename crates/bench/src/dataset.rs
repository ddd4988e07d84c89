//! The points of a race, as `put` lines, and what is known about them.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use tidemark_fleet::{COUNTER, Fleet, GAUGE};

use crate::report::grouped;

/// One in this many points is sent again, moved to after the data's end, while the busy phase's queries run.
pub const BUSY_SHARE: usize = 5;

pub struct Dataset {
    /// What each connection sends. A series stays on one connection, as it would with one collector.
    pub streams: Vec<String>,
    pub metrics: BTreeMap<String, Metric>,
    pub points: u64,
    /// The first second with a point.
    pub start_secs: i64,
    /// The second after the last point.
    pub end_secs: i64,
    pub in_millis: bool,
    /// The metric that most queries read.
    pub gauge: String,
    /// The metric whose rate is taken.
    pub counter: String,
}

#[derive(Default)]
pub struct Metric {
    pub points: u64,
    /// Each series' tags, as they were sent.
    pub series: HashSet<String>,
}

/// The fields of a `put` line.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub metric: &'a str,
    pub time: i64,
    pub value: &'a str,
    pub tags: &'a str,
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut words = text.strip_prefix("put ").unwrap_or(text).trim_end().splitn(4, ' ');
        Some(Self {
            metric: words.next()?,
            time: words.next()?.parse().ok()?,
            value: words.next()?,
            tags: words.next()?,
        })
    }

    fn in_millis(self) -> bool {
        self.time > u32::MAX.into()
    }

    fn append_to(self, out: &mut String) {
        let _ = writeln!(out, "put {} {} {} {}", self.metric, self.time, self.value, self.tags);
    }
}

/// The keys and values in a line's tags.
pub fn pairs(tags: &str) -> impl Iterator<Item = (&str, &str)> {
    tags.split(' ').filter_map(|tag| tag.split_once('='))
}

impl Dataset {
    pub fn generate(fleet: Fleet, steps: u64, connections: usize) -> Result<Self> {
        let names = (fleet.padded(GAUGE), fleet.padded(COUNTER));
        let mut builder = Builder::new(connections);
        let mut collectors = fleet.start();
        let mut text = Vec::new();
        for _ in 0..steps {
            text.clear();
            collectors.step(|sample| sample.write_put_line(&mut text));
            str::from_utf8(&text)?.lines().filter_map(Line::parse).for_each(|line| builder.push(line));
        }
        builder.finish(Some(names))
    }

    /// What is known of a tidy fleet's points without generating them all. The streams hold only the first interval.
    pub fn outline(fleet: Fleet, steps: u64) -> Result<Self> {
        let end_secs = i64::from(fleet.start_secs) + steps as i64 * i64::from(fleet.interval_secs);
        let mut first = Self::generate(fleet, 1, 1)?;
        first.metrics.values_mut().for_each(|metric| metric.points *= steps);
        Ok(Self { points: first.points * steps, end_secs, ..first })
    }

    pub fn read(path: &Path, connections: usize) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        let text = match path.extension() {
            Some(extension) if extension == "gz" => io::read_to_string(flate2::read::MultiGzDecoder::new(file))?,
            _ => io::read_to_string(file)?,
        };
        let mut builder = Builder::new(connections);
        let mut seen = HashSet::default();
        for (index, text) in text.lines().enumerate().filter(|(_, text)| !text.trim().is_empty()) {
            let line =
                Line::parse(text).with_context(|| format!("{}:{}: not a put line", path.display(), index + 1))?;
            // Stores differ on whether a rewritten point counts twice, so none is sent.
            if seen.insert((line.metric, line.tags, line.time)) {
                builder.push(line);
            }
        }
        builder.finish(None)
    }

    pub fn series(&self) -> usize {
        self.metrics.values().map(|metric| metric.series.len()).sum()
    }

    pub fn points_by_metric(&self) -> impl Iterator<Item = (&str, u64)> {
        self.metrics.iter().map(|(name, metric)| (name.as_str(), metric.points))
    }

    /// Each connection's points for the busy phase.
    pub fn sequel(&self) -> Vec<String> {
        let shift_secs = self.end_secs - self.start_secs + 60;
        let lines_each = self.points as usize / BUSY_SHARE / self.streams.len();
        let shifted = |stream: &String| {
            let mut out = String::new();
            for mut line in stream.lines().take(lines_each).filter_map(Line::parse) {
                line.time += if line.in_millis() { shift_secs * 1000 } else { shift_secs };
                line.append_to(&mut out);
            }
            out
        };
        self.streams.iter().map(shifted).collect()
    }
}

impl fmt::Display for Dataset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes: usize = self.streams.iter().map(String::len).sum();
        write!(
            formatter,
            "{} series, {} points over {:.1} hours, {} bytes a line",
            grouped(self.series() as u64),
            grouped(self.points),
            (self.end_secs - self.start_secs) as f64 / 3600.0,
            bytes as u64 / self.points
        )
    }
}

struct Builder {
    streams: Vec<String>,
    metrics: HashMap<String, Metric>,
    start_secs: i64,
    end_secs: i64,
    in_millis: bool,
}

impl Builder {
    fn new(connections: usize) -> Self {
        let streams = vec![String::new(); connections];
        Self { streams, metrics: HashMap::default(), start_secs: i64::MAX, end_secs: 0, in_millis: false }
    }

    fn push(&mut self, line: Line<'_>) {
        let connection = FixedState::default().hash_one(line.tags) as usize % self.streams.len();
        line.append_to(&mut self.streams[connection]);
        let metric = match self.metrics.get_mut(line.metric) {
            Some(metric) => metric,
            None => self.metrics.entry(line.metric.to_owned()).or_default(),
        };
        metric.points += 1;
        if !metric.series.contains(line.tags) {
            metric.series.insert(line.tags.to_owned());
        }
        let secs = if line.in_millis() { line.time / 1000 } else { line.time };
        self.start_secs = self.start_secs.min(secs);
        self.end_secs = self.end_secs.max(secs + 1);
        self.in_millis |= line.in_millis();
    }

    /// Without the names of a gauge and a counter, the metric with the most series stands for both.
    fn finish(self, names: Option<(String, String)>) -> Result<Dataset> {
        let Self { streams, metrics, start_secs, end_secs, in_millis } = self;
        let metrics: BTreeMap<_, _> = metrics.into_iter().collect();
        let (widest, _) =
            metrics.iter().max_by_key(|(_, metric)| metric.series.len()).context("there are no points")?;
        let (gauge, counter) = names.unwrap_or_else(|| (widest.clone(), widest.clone()));
        ensure!(metrics.contains_key(&gauge) && metrics.contains_key(&counter), "there are too few points");
        let points = metrics.values().map(|metric| metric.points).sum();
        Ok(Dataset { streams, metrics, points, start_secs, end_secs, in_millis, gauge, counter })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_counted_without_its_rewritten_points() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "put a 100 1 h=x\r\n\nput a 100 2 h=x\nb 105 1.5 h=x\nb 4294967296000 2 h=y\n";
        std::fs::write(file.path(), text).unwrap();
        let dataset = Dataset::read(file.path(), 2).unwrap();
        assert_eq!((dataset.points, dataset.series(), dataset.gauge.as_str()), (3, 3, "b"));
        assert_eq!((dataset.start_secs, dataset.end_secs, dataset.in_millis), (100, 4_294_967_297, true));
    }

    #[test]
    fn the_sequel_follows_the_data() {
        let dataset = Dataset::generate(Fleet { hosts: 4, ..Fleet::default() }, 50, 1).unwrap();
        let sequel = dataset.sequel().concat();
        assert_eq!(sequel.lines().count(), 2000 / BUSY_SHARE);
        assert!(sequel.lines().all(|line| Line::parse(line).unwrap().time > dataset.end_secs));
    }
}
