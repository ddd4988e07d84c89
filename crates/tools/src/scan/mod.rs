//! `tsdb scan`: stored points, in the order of OpenTSDB's rows.

mod embedded;
mod print;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tidemark::Database;
use tidemark::query::{Aggregator, SubQuery};
use tidemark_model::{Kind, Point, Selector, SeriesKey, UidKind, Window};
use tidemark_schema::{Duplicates, Layout, Row};

use self::print::RowPrinter;
use crate::console::{Console, Progress, Unit, counted};
use crate::java_text::byte_list;
use crate::query_words::Scope;
use crate::{SUCCESS, Status, query_words};

const EXAMPLES: &str = "Examples:
  tsdb scan 1h-ago sum sys.cpu.user host=web01
  tsdb scan --import 2026/01/01 2026/02/01 sum sys.cpu.user | gzip > january.gz
  tsdb scan --import --all > everything.txt
  tsdb scan --delete 2026/01/05-10:00 2026/01/05-10:15 sum sys.cpu.user 'host=web*' > deleted.txt

The aggregator is required, as in OpenTSDB, and has no effect. Whole hours are printed, except by --delete.";

/// The arguments of `tsdb scan`.
#[derive(Debug, clap::Args, Serialize, Deserialize)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(required_unless_present = "all", value_name = "QUERY", help = query_words::GRAMMAR)]
    words: Vec<String>,
    /// Print lines that `tsdb import` reads, instead of rows and cells
    #[arg(long)]
    import: bool,
    /// Print exactly the points from START to END as --import does, then delete them
    #[arg(long)]
    pub(crate) delete: bool,
    /// Every metric. QUERY is then only START [END], or nothing for all time
    #[arg(long, conflicts_with = "delete")]
    all: bool,
}

/// One hour of one series.
struct HourRow {
    series: SeriesKey,
    base_secs: u32,
    content: Content,
}

enum Content {
    /// In ascending time.
    Points(Vec<Point>),
    Cells(Row),
}

pub(crate) async fn run(args: &Args, db: &Database, console: &dyn Console) -> Result<Status> {
    let mut printer = RowPrinter::new(db, console, args.import || args.delete);
    if args.all {
        print_every_metric(&args.words, db, &mut printer, console).await?;
        return printer.finish().map(|_| SUCCESS);
    }
    let scopes = query_words::scopes(&query_words::parse_whole(&args.words)?, db).await?;
    for Scope { selector, asked, hours } in &scopes {
        let window = if args.delete { *asked } else { *hours };
        print_rows(db, selector, window, &mut printer, &|progress| console.progress(progress)).await?;
    }
    let points = printer.finish()?;
    if args.delete {
        ensure!(
            printer.left_nothing_out(),
            "some rows have a deleted name and cannot be printed, so nothing was deleted"
        );
        for scope in &scopes {
            db.store().delete(&scope.selector, scope.asked).await?;
        }
        console.note(&format!("Deleted {}", counted(points, "point")))?;
    }
    Ok(SUCCESS)
}

async fn print_every_metric(
    times: &[String],
    db: &Database,
    printer: &mut RowPrinter<'_>,
    console: &dyn Console,
) -> Result<()> {
    let mut window = Window::ALL;
    if !times.is_empty() {
        let query = query_words::parse(times)?;
        ensure!(query.queries.is_empty(), "--all takes only times, and no metric");
        (_, window) =
            db.engine().windows(&query_words::for_whole_hours(&query, db)?, &SubQuery::new(Aggregator::NONE, ""))?;
    }
    let metrics = db.catalog().name_pages(UidKind::Metric).collect().await?;
    for (done, &(_, metric)) in metrics.iter().enumerate() {
        console.progress(Unit::Metrics.of(done as u64, metrics.len() as u64))?;
        print_rows(db, &Selector::metric(metric, Kind::Number), window, printer, &|_| Ok(())).await?;
    }
    Ok(())
}

async fn print_rows(
    db: &Database,
    selector: &Selector,
    window: Window,
    printer: &mut RowPrinter<'_>,
    progress: &dyn Fn(Progress) -> Result<()>,
) -> Result<()> {
    if let Some(store) = db.hbase() {
        let rule = db.settings().hbase_options()?.duplicates;
        let as_points = printer.prints_points().then_some((rule, window));
        let mut rows = store.rows(selector, window).await?;
        while let Some(rows) = rows.next().await? {
            let rows = rows.into_iter().map(|row| hbase_row(store.layout(), row, as_points));
            printer.print(rows.collect::<Result<_>>()?).await?;
            progress(Progress { unit: Unit::Points, done: printer.points(), total: None })?;
        }
        return Ok(());
    }
    let layout = (!printer.prints_points()).then(|| Layout { widths: db.store().uid_widths(), salt: None });
    let parts = embedded::plan(&**db.store(), selector, window, layout.is_some()).await?;
    let (mut done, total) = (0, parts.iter().map(|part| part.points).sum());
    for part in parts {
        progress(Unit::Points.of(done, total))?;
        printer.print(embedded::read(&**db.store(), &part, layout).await?).await?;
        done += part.points;
    }
    Ok(())
}

/// `as_points` says which of a row's points to keep, if it is not to stay as cells.
fn hbase_row(layout: Layout, row: Row, as_points: Option<(Duplicates, Window)>) -> Result<HourRow> {
    let damaged = |reason| anyhow!("the row {} is damaged: {reason}. `tsdb fsck` can repair it", byte_list(&row.key));
    let key = layout.parse(&row.key).map_err(damaged)?;
    let (series, base_secs) = (key.series(), key.base_secs);
    let Some((rule, window)) = as_points else {
        return Ok(HourRow { series, base_secs, content: Content::Cells(row) });
    };
    let mut stored = Vec::new();
    tidemark_schema::merge(row.cells.iter().map(|cell| cell.as_ref()), rule, &mut stored).map_err(damaged)?;
    let points = stored.into_iter().map(|point| point.at(base_secs)).filter(|point| window.contains(point.time.ms()));
    Ok(HourRow { series, base_secs, content: Content::Points(points.collect()) })
}
