//! The benchmark's command. `tests/bench/run` races a real daemon with it.

use std::process::Command;

#[test]
fn it_prints_the_points_that_are_asked_for() {
    let arguments = ["--print", "--series=20", "--points=100", "--quirks=millis,shuffled"];
    let output = Command::new(env!("CARGO_BIN_EXE_bench")).args(arguments).output().unwrap();
    let lines = String::from_utf8(output.stdout).unwrap();
    let time_lengths: Vec<_> = lines.lines().map(|line| line.split(' ').nth(2).unwrap().len()).collect();
    assert_eq!(time_lengths, [13; 100]);
}
