//! Runs the target that `TIDEMARK_FUZZ_TARGET` names: under libFuzzer when `scripts/fuzz` builds it, and otherwise on
//! the files given, to replay a finding.

#![cfg_attr(fuzzing, no_main)]

use std::collections::HashMap;
use std::sync::LazyLock;

use tidemark_catalog::{SearchQuery, SeriesPattern};
use tidemark_chart::{Chart, Line, Options, Side};
use tidemark_model::Window;

type Target = fn(&[u8]);

const TARGETS: [(&str, Target); 7] = [
    ("ingest", tidemark::fuzz),
    ("query", tidemark_query::fuzz),
    ("server", tidemark_server::fuzz),
    ("options", options),
    ("store", tidemark_embedded::fuzz),
    ("cells", tidemark_schema::fuzz),
    ("rpc", |bytes| _ = tidemark_hbase_rpc::decode_untrusted(bytes)),
];

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("TIDEMARK_FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|(known, _)| *known == name).map(|&(_, target)| target);
    target.unwrap_or_else(|| panic!("the target must be one of {:?}", TARGETS.map(|(name, _)| name)))
});

/// The small languages of parameters: searches, series patterns, Java's regular expressions and plot options.
fn options(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = (text.parse::<SearchQuery>(), text.parse::<SeriesPattern>(), tidemark_model::java::regex(&text));
    let params: HashMap<_, _> = text.split('&').filter_map(|param| param.split_once('=')).collect();
    if let Ok(options) = Options::parse(|name| params.get(name).copied()) {
        let line = |side| Line { label: "a".into(), side, points: vec![(0, -1.5), (40_000, 0.0), (60_000, 1e9)] };
        let (window, lines) = (Window::new(0, 60_000), vec![line(Side::Left), line(Side::Right)]);
        let _ = Chart { window, zone: jiff::tz::TimeZone::UTC, lines, notes: Vec::new(), options }.to_svg();
    }
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHOSEN(bytes));

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    std::env::args_os().skip(1).try_for_each(|path| std::fs::read(path).map(|bytes| CHOSEN(&bytes)))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn a_short_seeded_run_of_each_target_finds_no_panic() {
        for (name, target) in super::TARGETS {
            let mut rng = fastrand::Rng::with_seed(1);
            let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name).read_dir().into_iter().flatten();
            let mut seeds: Vec<_> = files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
            seeds.push(vec![0; 40]);
            seeds.sort();
            for _ in 0..1000 {
                let mut input = seeds[rng.usize(..seeds.len())].clone();
                for _ in 0..rng.u8(1..6) {
                    let at = rng.usize(..=input.len());
                    let byte = rng.choice(&input).copied().filter(|_| rng.bool()).unwrap_or(rng.u8(..));
                    input.splice(at..input.len().min(at + rng.usize(..3)), vec![byte; rng.usize(..4)]);
                }
                target(&input);
            }
        }
    }
}
