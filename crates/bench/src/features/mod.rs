//! Times each feature besides plain writes and queries on a fleet, and on one with a tenth of its hosts.

pub mod commands;
mod reads;
mod writes;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use tidemark_fleet::Fleet;

use crate::dataset::Dataset;
use crate::http::Request;
use crate::options::Options;
use crate::peers::Tidemark;
use crate::queries::Shape;
use crate::report::{Column, Figure, grouped};
use crate::server::Server;
use crate::timing;

/// Without these, a daemon of either kind refuses some of the rows.
pub const SETTINGS: [&str; 2] = [
    "tsd.http.query.allow_delete=true",
    r#"tsd.core.histograms.config={"net.opentsdb.core.SimpleHistogramDecoder":0}"#,
];
const SERIES: u64 = 10_000;
const POINTS: u64 = 7_200_000;
const GROWTH: usize = 10;
/// For how long a request is repeated, once the side has warmed up.
const TURN: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Large,
    Small,
}

/// The large input goes first, so that whatever is still warming up can only overstate the growth.
pub const SIZES: [Size; 2] = [Size::Large, Size::Small];

/// The points that the features work on.
pub struct Input {
    size: Size,
    fleet: Fleet,
    steps: u64,
    pub dataset: Dataset,
    /// The points in the order of time, as `import` reads them.
    pub file: PathBuf,
}

impl Input {
    pub fn new(options: &Options, size: Size, home: &Path) -> Result<Self> {
        let (mut fleet, steps) = options.tidy_fleet(SERIES, POINTS);
        ensure!(fleet.hosts >= GROWTH && steps >= 60, "the features need 100 series with 60 points each");
        fleet.hosts = fleet.hosts / GROWTH * if size == Size::Large { GROWTH } else { 1 };
        let (dataset, file) = (Dataset::generate(fleet.clone(), steps, 1)?, home.join("points.txt"));
        let mut out = BufWriter::new(File::create(&file)?);
        dataset.streams[0].split("put ").try_for_each(|line| out.write_all(line.as_bytes()))?;
        out.into_inner()?.sync_all()?;
        Ok(Self { size, fleet, steps, dataset, file })
    }

    /// A request that covers all of its time.
    fn request(&self, path: &str) -> Request {
        Request::new(path).with("start", self.fleet.start_secs).with("end", self.end_secs())
    }

    /// The last second of the last interval.
    fn end_secs(&self) -> u64 {
        u64::from(self.fleet.start_secs) + self.steps * u64::from(self.fleet.interval_secs) - 1
    }

    /// In how many minutes a series has points, if it reports in this many intervals.
    fn minutes(&self, steps: u64) -> usize {
        (steps * u64::from(self.fleet.interval_secs)).div_ceil(60) as usize
    }
}

/// One side's times on the large input, by row.
#[derive(Default)]
pub struct LargeTimes(HashMap<String, Duration>);

/// Takes one side's times on one input.
pub struct Sheet<'a, 'report> {
    pub options: &'a Options,
    pub input: &'a Input,
    pub column: &'a mut Column<'report>,
    pub large_times: &'a mut LargeTimes,
}

impl Sheet<'_, '_> {
    /// Records a row, if it is wanted. `measure` checks the result of what it times.
    pub fn row(&mut self, name: &str, measure: impl FnOnce() -> Result<Duration>) {
        if self.options.wants_row(name) {
            self.record(name, measure());
        }
    }

    pub fn record(&mut self, name: &str, time: Result<Duration>) {
        let Input { size, dataset, fleet, .. } = self.input;
        let time = match time {
            Ok(time) => time,
            Err(error) => return self.column.fail(&format!("{name}, {size:?}"), &error),
        };
        self.column.table(&format!(
            "{size:?}: {} hosts, {} points",
            grouped(fleet.hosts as u64),
            grouped(dataset.points)
        ));
        self.column.record(name, Figure::Time(time));
        match (size, self.large_times.0.get(name)) {
            (Size::Large, _) => drop(self.large_times.0.insert(name.to_owned(), time)),
            (Size::Small, Some(large)) => {
                self.column.table(&format!("Growth of the time, for {GROWTH} times the work"));
                self.column.record(name, Figure::Growth(large.div_duration_f64(time)));
            }
            (Size::Small, None) => {}
        }
    }

    /// Records a request that can be repeated. `check` gets the first reply.
    fn ask(&mut self, server: &Server<'_>, name: &str, request: &Request, check: impl FnOnce(&[u8]) -> Result<()>) {
        let ask = || server.http.send(request);
        self.row(name, || {
            check(&ask()?)?;
            timing::repeated(server.peer.warm_up(), ask)?;
            timing::repeated(TURN, ask)
        });
    }

    /// Records every row that a daemon answers. It must hold the input, and some of that is deleted.
    pub fn daemon_rows(&mut self, server: &Server<'_>) -> Result<()> {
        server.check_stored(&self.input.dataset, self.input.dataset.points_by_metric())?;
        reads::raw_sum(self, server);
        reads::expressions(self, server);
        reads::graphs(self, server);
        writes::histograms(self, server)?;
        writes::annotations(self, server)?;
        writes::deletes(self, server);
        Ok(())
    }
}

/// The race on the embedded store.
pub fn race(options: &Options, tidemark: &Tidemark, parent: &Path, column: &mut Column<'_>) -> Result<()> {
    let mut large_times = LargeTimes::default();
    for size in SIZES {
        let home = tempfile::tempdir_in(parent)?;
        let (home, input) = (home.path(), &Input::new(options, size, home.path())?);
        let mut sheet = Sheet { options, input, column, large_times: &mut large_times };
        let import = commands::time(tidemark.command("import", &Server::data_dir(home)).arg(&input.file))?;
        commands::check_store(tidemark, home, &input.dataset)?;
        sheet.row("import", || Ok(import));
        sheet.row("export", || commands::export(|| tidemark.command("scan", &Server::data_dir(home)), input));
        sheet.row("backup", || commands::backup(tidemark, input, home, options.connections));
        sheet.daemon_rows(&Server::start(tidemark, home, &input.dataset)?)?;
    }
    Ok(())
}

fn expect(what: &str, found: usize, expected: usize) -> Result<()> {
    ensure!(found == expected, "it gave {found} {what} in place of {expected}");
    Ok(())
}

/// Checks a reply in the form of `/api/query`'s.
fn expect_series(reply: &[u8], results: usize, points_each: usize) -> Result<()> {
    let shape = Shape::of(&serde_json::from_slice(reply)?)?;
    expect("results", shape.results, results)?;
    expect("points", shape.points, results * points_each)
}
