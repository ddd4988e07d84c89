//! Changed bytes and missing files are named, never served, and salvaged around.

use std::sync::Arc;

use fastrand::Rng;
use tidemark_model::{Error, Kind};

use super::disk::SimulatedDisk;
use super::driver::{Change, Model, key, open};
use super::{samples, seeds};
use crate::disk::Disk;
use crate::engine::Engine;
use crate::generation::Budget;
use crate::log::frames::HEADER_BYTES;
use crate::{OpenError, Options, Report};

/// Two segments and index files of several pages each, and a log of three frames. No point is written twice.
fn filled() -> (SimulatedDisk, Model) {
    let (disk, mut model, mut rng) = (SimulatedDisk::new(0), Model::default(), Rng::with_seed(0));
    let engine = open(&disk, Budget::default()).unwrap();
    for (round, hosts) in [150, 150, 3, 3, 3].into_iter().enumerate() {
        let write =
            |host| ((format!("m{}", host % 3), format!("host-{round}-{host:040}")), samples::points(&mut rng, 12, 0));
        let change = Change::Put((0..hosts).map(write).collect());
        change.make(&engine).unwrap();
        model.apply(&change);
        if hosts > 3 { engine.flush() } else { engine.drain_log(true) }.unwrap();
    }
    (disk, model)
}

fn salvage(disk: &SimulatedDisk) -> Result<Report, OpenError> {
    let (mut report, budget) = (Report::default(), Budget { has_more_threads: false, ..Budget::default() });
    Engine::open(Arc::new(disk.clone()), Options::default(), budget, Some(&mut report.damage))?.salvage(&mut report)?;
    Ok(report)
}

/// Gives out numbers to new names and series, which must not inherit the points of lost ones, and returns what is left.
fn add_series(engine: &Engine, model: &Model) -> Model {
    for metric in ["m0", "m1", "m2", "new"] {
        let keys: Vec<_> = (0..60).map(|host| key(engine, &(metric.into(), format!("new{host}"))).unwrap()).collect();
        engine.tokens(Kind::Number, &keys.iter().map(|key| key.as_ref()).collect::<Vec<_>>()).unwrap();
    }
    let found = Model::of(engine).unwrap();
    assert!(found.points.iter().all(|(series, points)| model.points.get(series) == Some(points)));
    found
}

#[test]
fn a_salvage_that_is_cut_short_must_be_finished_before_the_store_opens() {
    let (damaged, model) = filled();
    let index = damaged.list().unwrap().into_iter().rfind(|name| name.ends_with(".index")).unwrap();
    damaged.remove(&index).unwrap();
    for operations in (0..).step_by(3) {
        let disk = damaged.duplicate();
        disk.state().operations_left = operations;
        let is_finished = salvage(&disk).is_ok();
        disk.state().operations_left = u64::MAX;
        let engine = open(&disk, Budget::default()).or_else(|_| salvage(&disk).and(open(&disk, Budget::default())));
        let engine = engine.unwrap();
        assert_eq!(engine.verify().unwrap().damage, [], "after {operations} operations");
        if is_finished {
            return assert!(add_series(&engine, &model).points.len() >= 150);
        }
    }
}

#[test]
fn damage_is_named_never_served_and_salvaged_around() {
    let (sound, model) = filled();
    let names = sound.list().unwrap();
    let (mut kept, mut all) = (0, 0);
    for seed in seeds(120) {
        let (disk, mut rng) = (sound.duplicate(), Rng::with_seed(seed));
        let name = &names[seed as usize % names.len()];
        if seed % 23 == 0 && name != "manifest" && !name.ends_with(".log") {
            disk.remove(name).unwrap();
        } else {
            let mut state = disk.state();
            let bytes = state.file_mut(name);
            // A log's last frame is empty, and vouches only for the others.
            let offset = rng.usize(..bytes.len() - if name.ends_with(".log") { HEADER_BYTES } else { 0 });
            bytes[offset] ^= 1 << rng.u8(..8);
        }
        let names_the_file = |error: &Error| error.to_string().starts_with(&format!("{name} is damaged at byte "));
        match open(&disk.duplicate(), Budget::default()) {
            Err(OpenError::Store(error)) => assert!(names_the_file(&error), "seed {seed}: {error}"),
            Err(other) => panic!("seed {seed}: {other}"),
            Ok(engine) => {
                assert!(
                    Model::of(&engine).map_or_else(|error| names_the_file(&error), |found| found == model),
                    "seed {seed}"
                );
                // Recovery has written the manifest anew.
                assert!(
                    name == "manifest" || engine.verify().unwrap().damage.iter().any(names_the_file),
                    "seed {seed}"
                );
            }
        }

        assert!(name == "manifest" || salvage(&disk).unwrap().damage.iter().any(names_the_file), "seed {seed}");
        let engine = open(&disk, Budget::default()).unwrap();
        assert_eq!(engine.verify().unwrap().damage, [], "seed {seed}");
        let found = add_series(&engine, &model);
        (kept, all) = (kept + found.points.len(), all + model.points.len());
    }
    assert!(kept > all * 3 / 4, "salvage kept {kept} series of {all}");
}
