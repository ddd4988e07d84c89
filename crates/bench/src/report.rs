//! Markdown tables with a column for each side.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub enum Figure {
    /// A count a second. Unlike the others, more is better.
    Rate(f64),
    Time(Duration),
    Memory(u64),
    Ratio(f64),
    /// How many times as long more work takes. A slow start makes it small, so no side leads by it.
    Growth(f64),
}

impl Figure {
    fn cost(self) -> f64 {
        match self {
            Self::Rate(rate) => rate.recip(),
            Self::Time(time) => time.as_secs_f64(),
            Self::Memory(bytes) => bytes as f64,
            Self::Ratio(ratio) | Self::Growth(ratio) => ratio,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, unit) = match *self {
            Self::Rate(rate) => (rate / 1e6, " M"),
            Self::Time(time) if time < Duration::from_micros(20) => (time.as_nanos() as f64, " ns"),
            Self::Time(time) => (time.as_secs_f64() * 1e3, " ms"),
            Self::Memory(bytes) => (bytes as f64 / f64::from(1 << 20), " MiB"),
            Self::Ratio(ratio) => (ratio, ""),
            Self::Growth(growth) => (growth, "x"),
        };
        let decimals = (2.0 - number.log10().floor()).clamp(0.0, 4.0) as usize;
        write!(formatter, "{number:.decimals$}{unit}")
    }
}

/// A number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

pub struct Report {
    sides: Vec<String>,
    tables: Vec<Table>,
    /// By side: what it could not do, and why.
    failures: BTreeSet<(usize, String)>,
}

struct Table {
    title: String,
    rows: Vec<(String, Vec<Option<Figure>>)>,
    shows_mean: bool,
}

/// Takes one side's figures.
pub struct Column<'a> {
    report: &'a mut Report,
    side: usize,
    table: usize,
}

impl Report {
    pub fn new(sides: Vec<String>) -> Self {
        Self { sides, tables: Vec::new(), failures: BTreeSet::new() }
    }

    pub fn column(&mut self, side: usize) -> Column<'_> {
        Column { report: self, side, table: 0 }
    }

    pub fn first_side_finished(&self) -> bool {
        self.failures.iter().all(|&(side, _)| side != 0)
    }
}

impl Column<'_> {
    /// Chooses the table that the next figures go into.
    pub fn table(&mut self, title: &str) {
        let tables = &mut self.report.tables;
        self.table = tables.iter().position(|table| table.title == title).unwrap_or_else(|| {
            tables.push(Table { title: title.to_owned(), rows: Vec::new(), shows_mean: false });
            tables.len() - 1
        });
    }

    /// Ends the table with the geometric mean of its leads.
    pub fn show_mean(&mut self) {
        self.report.tables[self.table].shows_mean = true;
    }

    pub fn record(&mut self, name: &str, figure: Figure) {
        let rows = &mut self.report.tables[self.table].rows;
        let row = rows.iter().position(|row| row.0 == name).unwrap_or_else(|| {
            rows.push((name.to_owned(), vec![None; self.report.sides.len()]));
            rows.len() - 1
        });
        rows[row].1[self.side] = Some(figure);
    }

    pub fn fail(&mut self, name: &str, error: &anyhow::Error) {
        self.report.failures.insert((self.side, format!("{name}: {error:#}")));
    }
}

/// How many times better the first side is than the best of the others.
fn lead(figures: &[Option<Figure>]) -> Option<f64> {
    let best_other = figures[1..].iter().flatten().map(|figure| figure.cost()).min_by(f64::total_cmp)?;
    figures[0].filter(|first| !matches!(first, Figure::Growth(_))).map(|first| best_other / first.cost())
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.sides.len() + 1;
        for table in &self.tables {
            writeln!(formatter, "| {} | {} | Lead |", table.title, self.sides.join(" | "))?;
            writeln!(formatter, "|---|{}", "--:|".repeat(columns))?;
            for (name, figures) in &table.rows {
                let cells = figures.iter().map(|figure| figure.map(|figure| figure.to_string()));
                let cells = cells.chain([lead(figures).map(|lead| format!("{lead:.2}x"))]);
                let cells: Vec<_> = cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned())).collect();
                writeln!(formatter, "| {name} | {} |", cells.join(" | "))?;
            }
            let logs: Vec<_> = table.rows.iter().filter_map(|(_, figures)| lead(figures)).map(f64::ln).collect();
            if table.shows_mean && logs.len() > 1 {
                let mean = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
                writeln!(formatter, "| geometric mean {} {mean:.2}x |", "| ".repeat(columns).trim_end())?;
            }
            writeln!(formatter)?;
        }
        for (side, failure) in &self.failures {
            writeln!(formatter, "- {}, {failure}", self.sides[*side])?;
        }
        if self.failures.is_empty() { Ok(()) } else { writeln!(formatter) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lead_is_over_the_best_other_side_and_a_failure_has_no_time() {
        let mut report = Report::new(["A", "B", "C"].map(String::from).to_vec());
        for (side, rate, ms) in [(0, 8e6, Some(1)), (1, 1e6, Some(8)), (2, 4e6, None)] {
            let mut column = report.column(side);
            column.table("Race");
            column.show_mean();
            column.record("rate", Figure::Rate(rate));
            match ms {
                Some(ms) => column.record("time", Figure::Time(Duration::from_millis(ms))),
                None => column.fail("time", &anyhow::anyhow!("it lost a point")),
            }
        }
        let expected = "| Race | A | B | C | Lead |\n|---|--:|--:|--:|--:|\n\
            | rate | 8.00 M | 1.00 M | 4.00 M | 2.00x |\n| time | 1.00 ms | 8.00 ms | - | 8.00x |\n\
            | geometric mean | | | | 4.00x |\n\n- C, time: it lost a point\n\n";
        assert_eq!(report.to_string(), expected);
        assert!(report.first_side_finished());
    }
}
