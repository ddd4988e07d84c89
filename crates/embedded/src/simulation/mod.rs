//! Seeded runs of the engine on a simulated disk, against a model too plain to be wrong. No thread is involved, so a
//! seed replays a failure.

mod damage;
mod disk;
mod driver;
mod faults;
mod layouts;
pub mod samples;

/// How many seeds to run: `usual`, times `TIDEMARK_SIMULATION_FACTOR` if that is set.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("TIDEMARK_SIMULATION_FACTOR").map_or(1, |factor| factor.parse().unwrap())
}
