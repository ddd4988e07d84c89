//! `tsdb tsd --demo`: a throwaway store with a day of a made-up fleet, whose collectors keep reporting.
//!
//! There is something to find in it: a deploy brought a new metric, and made one data centre slow for a while.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;
use tidemark::Database;
use tidemark::query::now_ms;
use tidemark_fleet::{Collectors, Fleet, Sample};
use tidemark_model::{Annotation, Point, Timestamp, Value};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

const HOSTS: usize = 40;
const INTERVAL_SECS: u32 = 15;
const HISTORY_SECS: u32 = 25 * 3600;
const BATCH_BYTES: usize = 1 << 20;

const DEPLOYED_SECS_AGO: u32 = 38 * 60;
const MENDED_SECS_AGO: u32 = 21 * 60;
/// How long the slowness takes to build up, and to ebb.
const RAMP_MS: f64 = 150_000.0;

/// The directory of a demo, removed when this is dropped.
pub struct Demo(TempDir);

impl Demo {
    pub fn new() -> std::io::Result<Self> {
        let demo = Self(tempfile::Builder::new().prefix("tidemark-demo-").tempdir()?);
        std::fs::write(demo.settings_file(), "tsd.storage.backend = embedded\n")?;
        Ok(demo)
    }

    /// Stands in for the machine's own settings, which may name a real store.
    pub fn settings_file(&self) -> PathBuf {
        self.0.path().join("opentsdb.conf")
    }

    pub fn data_dir(&self) -> String {
        self.0.path().join("data").display().to_string()
    }
}

/// Writes the history, and leaves a task that sends new points to the daemon at `address`.
pub async fn start(db: &Database, address: SocketAddr) -> anyhow::Result<()> {
    let now_secs = u32::try_from(now_ms() / 1000)?;
    let now_secs = now_secs - now_secs % INTERVAL_SECS;
    let fleet =
        Fleet { hosts: HOSTS, interval_secs: INTERVAL_SECS, start_secs: now_secs - HISTORY_SECS, ..Fleet::default() };
    let mut story = Story {
        collectors: fleet.start(),
        deployed: Timestamp::from_seconds(now_secs - DEPLOYED_SECS_AGO),
        mended: Timestamp::from_seconds(now_secs - MENDED_SECS_AGO),
    };

    let (mut ingest, mut lines) = (db.ingest(), Vec::new());
    let is_past = |story: &Story| story.collectors.next_ms() + i64::from(INTERVAL_SECS) * 1000 <= now_ms();
    while is_past(&story) {
        while is_past(&story) && lines.len() < BATCH_BYTES {
            story.step(|sample| sample.write_put_line(&mut lines));
        }
        ingest.import_lines(&lines, 1);
        ingest.flush().await?;
        lines.clear();
    }
    ingest.commit().await?;
    db.store().put_annotations(&story.annotations()).await?;

    tokio::spawn(async move {
        if let Err(error) = keep_reporting(story, address).await {
            tracing::warn!("The demo's collectors have stopped: {error}");
        }
    });
    Ok(())
}

/// Sends each point when its time comes, through the daemon's port, as a collector would.
async fn keep_reporting(mut story: Story, mut address: SocketAddr) -> std::io::Result<()> {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    let mut connection = TcpStream::connect(address).await?;
    loop {
        let mut due = BTreeMap::<i64, Vec<u8>>::new();
        story.step(|sample| sample.write_put_line(due.entry(sample.point.time.ms()).or_default()));
        for (time_ms, lines) in due {
            let wait_ms = u64::try_from(time_ms - now_ms()).unwrap_or(0);
            tokio::time::sleep(Duration::from_millis(wait_ms)).await;
            connection.write_all(&lines).await?;
        }
    }
}

/// The fleet, and what happened to it.
struct Story {
    collectors: Collectors,
    deployed: Timestamp,
    mended: Timestamp,
}

impl Story {
    fn step(&mut self, mut report: impl FnMut(Sample<'_>)) {
        let step_ms = self.collectors.next_ms();
        let since = |event: Timestamp| ((step_ms - event.ms()) as f64 / RAMP_MS).clamp(0.0, 1.0);
        let (is_deployed, trouble) = (since(self.deployed) > 0.0, since(self.deployed) - since(self.mended));
        self.collectors.step(|sample| {
            let is_hit = trouble > 0.0 && sample.host.tags().any(|tag| tag == ("dc", "fra"));
            let growth = match sample.metric {
                "app.latency.ms" if is_hit => 1.3,
                "sys.load.1m" if is_hit => 0.8,
                _ => 0.0,
            };
            let value = match sample.point.value {
                Value::Float(value) => Value::Float((value * (1.0 + growth * trouble) * 100.0).round() / 100.0),
                integer => integer,
            };
            report(Sample { point: Point { value, ..sample.point }, ..sample });
            if is_deployed
                && sample.metric == "app.connections"
                && sample.host.tags().any(|tag| tag == ("service", "db"))
            {
                report(Sample { metric: "app.pool.connections", ..sample });
            }
        });
    }

    fn annotations(&self) -> [Annotation; 2] {
        let events = [
            (self.deployed, "Deploy 2.14", "To fra first, with the new connection pool."),
            (self.mended, "Pool size raised", "Requests were queueing for connections."),
        ];
        events.map(|(start, description, notes)| Annotation {
            series: None,
            start,
            end_time: 0,
            description: description.to_owned(),
            notes: notes.to_owned(),
            custom: None,
        })
    }
}
