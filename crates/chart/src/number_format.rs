//! Labels for the ticks of a vertical axis.

const DECIMAL_PREFIXES: [&str; 11] = ["p", "n", "µ", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_PREFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const MAX_PRECISION: usize = 20;

/// A format of gnuplot's: `printf`'s `%f`, `%e`, `%g` and `%d`, and the pairs of a scaled number and its scale,
/// `%s%c` (thousands), `%b%B` (1,024s) and `%t%T` (tens). Widths are accepted, and not needed to align labels.
#[derive(Clone, Debug)]
pub struct NumberFormat(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Letter(char),
    Number { conversion: char, precision: Option<usize> },
}

impl NumberFormat {
    pub fn parse(text: &str) -> Option<Self> {
        let mut pieces = Vec::new();
        let mut letters = text.chars();
        while let Some(letter) = letters.next() {
            if letter != '%' {
                pieces.push(Piece::Letter(letter));
                continue;
            }
            let rest = letters.as_str();
            let (flags, rest) = rest.split_at(rest.find(|flag: char| !"0123456789.+- #'".contains(flag))?);
            let precision = flags.split_once('.').map(|(_, digits)| digits.parse().unwrap_or(0).min(MAX_PRECISION));
            letters = rest.chars();
            pieces.push(match letters.next()? {
                '%' => Piece::Letter('%'),
                conversion if "feEgGhdiscbBtT".contains(conversion) => Piece::Number { conversion, precision },
                _ => return None,
            });
        }
        Some(Self(pieces))
    }

    pub fn format(&self, value: f64) -> String {
        let piece = |piece: &Piece| match *piece {
            Piece::Letter(letter) => letter.to_string(),
            Piece::Number { conversion, precision } => convert(value, conversion, precision),
        };
        self.0.iter().map(piece).collect()
    }
}

fn convert(value: f64, conversion: char, precision: Option<usize>) -> String {
    let decimals = precision.unwrap_or(6);
    let scaled = |number: f64| precision.map_or_else(|| significant(number, 6), |_| format!("{number:.decimals$}"));
    let (thousands, prefix) = in_thousands(value);
    let kibi = power(value, 1024.0).clamp(0, BINARY_PREFIXES.len() as i32 - 1);
    match conversion {
        'f' => format!("{value:.decimals$}"),
        'e' => format!("{value:.decimals$e}"),
        'E' => format!("{value:.decimals$E}"),
        'd' | 'i' => format!("{value:.0}"),
        's' => scaled(value / thousands),
        'c' => prefix.to_owned(),
        'b' => scaled(value / 1024f64.powi(kibi)),
        'B' => BINARY_PREFIXES[kibi as usize].to_owned(),
        't' => scaled(value / 10f64.powi(power(value, 10.0))),
        'T' => power(value, 10.0).to_string(),
        _ => significant(value, decimals.max(1)),
    }
}

/// The label of a tick when no format is given: `0.25`, `1.5k`, `20M`.
pub fn short(value: f64) -> String {
    let (thousands, prefix) = if value.abs() < 1000.0 { (1.0, "") } else { in_thousands(value) };
    let scaled = value / thousands;
    // Twelve digits tell any two ticks apart, and hide the rounding of their arithmetic.
    if scaled.abs() < 1000.0 { significant(scaled, 12) + prefix } else { significant(value, 12) }
}

/// How often `base` goes into the value's size, allowing for a logarithm that falls just short.
fn power(value: f64, base: f64) -> i32 {
    if value.abs() < 1e-300 { 0 } else { (value.abs().log(base) + 1e-12).floor() as i32 }
}

fn in_thousands(value: f64) -> (f64, &'static str) {
    let power = power(value, 1000.0).clamp(-4, 6);
    (1000f64.powi(power), DECIMAL_PREFIXES[(power + 4) as usize])
}

fn significant(value: f64, digits: usize) -> String {
    // Adding zero turns -0 into 0.
    let rounded = format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0;
    if rounded == 0.0 || (1e-5..1e15).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_follow_gnuplot() {
        for (format, value, label) in [
            ("%.2f", 1.5, "1.50"),
            ("%5.0f%%", 42.0, "42%"),
            ("%g ms", 0.25, "0.25 ms"),
            ("%.1s %cB/s", 2_500_000.0, "2.5 MB/s"),
            ("%.0s%c", 1000.0, "1k"),
            ("%.0s%cs", 0.002, "2ms"),
            ("%.0b %BB", 3.0 * 1024.0 * 1024.0, "3 MiB"),
            ("%.1tx10^%T", 1200.0, "1.2x10^3"),
        ] {
            assert_eq!(NumberFormat::parse(format).unwrap().format(value), label);
        }
        assert!(["%", "%.2", "%n"].iter().all(|format| NumberFormat::parse(format).is_none()));
    }

    #[test]
    fn default_labels_are_short_and_exact() {
        let labels = [0.1 + 0.2, -0.0, 1500.0, -2e7, 1_000_002.0, 1e-9, 1e30].map(short);
        assert_eq!(labels, ["0.3", "0", "1.5k", "-20M", "1.000002M", "1e-9", "1e30"]);
    }
}
