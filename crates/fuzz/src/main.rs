//! Runs the target that `TIDEMARK_FUZZ_TARGET` names: under libFuzzer when `scripts/fuzz` builds it, and otherwise on
//! the files given, to replay a finding.

#![cfg_attr(fuzzing, no_main)]

mod options;
mod server;

use std::sync::LazyLock;

type Target = fn(&[u8]);

const TARGETS: [(&str, Target); 7] = [
    ("ingest", tidemark::fuzz),
    ("query", tidemark_query::fuzz),
    ("server", server::fuzz),
    ("options", options::fuzz),
    ("store", tidemark_embedded::fuzz),
    ("cells", |bytes| _ = (tidemark_schema::fuzz(bytes), tidemark_hbase::fuzz(bytes))),
    ("rpc", |bytes| _ = tidemark_hbase_rpc::decode_untrusted(bytes)),
];

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("TIDEMARK_FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|(known, _)| *known == name).map(|&(_, target)| target);
    target.unwrap_or_else(|| panic!("the target must be one of {:?}", TARGETS.map(|(name, _)| name)))
});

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
