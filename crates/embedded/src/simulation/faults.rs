//! Power cuts, kills, failed syncs, I/O errors and a full disk, at any step of any work.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tidemark_model::{Error, Point, Result, Timestamp};

use super::disk::SimulatedDisk;
use super::driver::{Change, Model, open};
use super::{samples, seeds};
use crate::engine::Engine;
use crate::generation::Budget;
use crate::log::Ticket;
use crate::upkeep::Pace;
use crate::{OpenError, Options, Retention};

const RANGE_MS: i64 = 40_000;

struct History {
    rng: Rng,
    disk: SimulatedDisk,
    budget: Budget,
    /// The first is known to be durable. Each later one follows from one more change, which had this ticket.
    states: Vec<(Model, Ticket)>,
    acknowledged: usize,
}

/// Only the disk's own failures are expected. Above all, a fault must never look like damage.
fn allow<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert!(matches!(error, Error::Unavailable(_)), "{error}")).ok()
}

fn store_error(error: OpenError) -> Error {
    match error {
        OpenError::Store(error) => error,
        other => panic!("{other}"),
    }
}

impl History {
    fn latest(&self) -> &Model {
        &self.states[self.states.len() - 1].0
    }

    fn step(&mut self, engine: &Engine) {
        match self.rng.u8(..24) {
            0..=11 => self.change(engine),
            12..=14 => drop(allow(engine.drain_log(true))),
            15 => drop(allow(engine.drain_log(false))),
            16 => engine.freeze(),
            17 | 18 => drop(allow(engine.flush_frozen())),
            19 => drop(allow(engine.merge_once([Pace::Calm, Pace::Thorough][self.rng.usize(..2)], u64::MAX))),
            20 => drop(allow(engine.reclaim(self.rng.bool()))),
            21 => drop(allow(engine.compact())),
            22 => self.back_up(engine),
            _ => allow(Model::of(engine)).into_iter().for_each(|found| assert_eq!(found, *self.latest())),
        }
        while self.states.get(1).is_some_and(|&(_, ticket)| engine.log.is_durable(ticket) == Ok(true)) {
            self.states.remove(0);
            self.acknowledged += 1;
        }
    }

    fn change(&mut self, engine: &Engine) {
        let change = samples::change(&mut self.rng, 12, RANGE_MS);
        let made = match change.make(engine) {
            Err(Error::NoSuchName { .. } | Error::Invalid(_)) if matches!(change, Change::RenameHost(..)) => None,
            outcome => allow(outcome),
        };
        if let Some(ticket) = made {
            let mut next = self.latest().clone();
            next.apply(&change);
            self.states.push((next, ticket.max(engine.log.latest())));
        }
    }

    fn back_up(&mut self, engine: &Engine) {
        let backup = SimulatedDisk::new(self.rng.u64(..));
        if allow(engine.backup(&backup, &mut |_, _| Ok(())).map_err(store_error)).is_some() {
            backup.state().cut_power();
            let restored = SimulatedDisk::new(0);
            crate::backup::restore(Arc::new(backup), &restored, &mut |_, _| Ok(())).unwrap();
            assert_eq!(Model::of(&open(&restored, self.budget).unwrap()).unwrap(), *self.latest());
        }
    }

    fn set_faults(&mut self, with_errors: bool) {
        let (rng, mut disk) = (&mut self.rng, self.disk.state());
        disk.operations_left = rng.u64(..300) >> rng.u8(..3);
        disk.errors_per_mille = if with_errors { [0, 10, 60][rng.usize(..3)] } else { 0 };
        disk.capacity = if with_errors && rng.u8(..3) == 0 { disk.used() + rng.usize(..3000) } else { usize::MAX };
    }

    fn clear_faults(&self) {
        let mut disk = self.disk.state();
        (disk.operations_left, disk.errors_per_mille, disk.capacity) = (u64::MAX, 0, usize::MAX);
    }

    /// Stops the process, and mostly the machine.
    fn crash(&mut self) {
        self.clear_faults();
        if self.rng.u8(..4) > 0 {
            self.disk.state().cut_power();
        }
    }

    /// Opens the store, which must hold the changes up to some point no earlier than the last acknowledged one.
    fn recover(&mut self, with_errors: bool) -> Engine {
        // Recovery itself is cut short, often several times over.
        while self.rng.bool() {
            self.set_faults(with_errors);
            allow(open(&self.disk, self.budget).map_err(store_error));
            self.crash();
        }
        let engine = open(&self.disk, self.budget).unwrap();
        let found = Model::of(&engine).unwrap();
        assert!(
            self.states.iter().any(|(state, _)| *state == found),
            "found {found:?}\nwanted one of {:?}",
            self.states
        );
        assert_eq!(engine.verify().unwrap().damage, []);
        self.states = vec![(found, Ticket::default())];
        engine
    }
}

/// Runs one schedule, and says how many changes it saw acknowledged.
fn run(seed: u64, with_errors: bool) -> usize {
    println!("seed {seed}");
    let mut rng = Rng::with_seed(seed);
    let budget = Budget { least_bytes: 200 << rng.u8(..8), new_series: rng.usize(1..10), ..Budget::default() };
    let mut history =
        History { rng, disk: SimulatedDisk::new(seed), budget, states: vec![Default::default()], acknowledged: 0 };
    for _ in 0..3 {
        let engine = history.recover(with_errors);
        history.set_faults(with_errors);
        for _ in 0..history.rng.u8(..50) {
            if history.disk.state().operations_left > 0 {
                history.step(&engine);
            }
        }
        // Where the disk gets well again, the store must too, with every change that it took.
        if history.disk.state().operations_left > 0 && history.rng.u8(..3) == 0 {
            history.clear_faults();
            engine.flush_frozen().and_then(|()| engine.drain_log(true)).unwrap();
            assert_eq!([engine.has_room(), engine.log.is_durable(engine.log.latest())], [Ok(true), Ok(true)]);
            history.states.drain(..history.states.len() - 1);
        }
        drop(engine);
        history.crash();
    }
    history.recover(with_errors);
    history.acknowledged
}

#[test]
fn power_cuts_lose_no_acknowledged_change_and_invent_none() {
    assert!(seeds(500).map(|seed| run(seed, false)).sum::<usize>() > 5000);
}

#[test]
fn nor_do_failed_syncs_errors_and_a_full_disk() {
    assert!(seeds(500).map(|seed| run(!seed, true)).sum::<usize>() > 5000);
}

#[test]
fn what_a_restart_shows_survives_a_power_cut_wherever_the_flush_before_it_was_killed() {
    for (seed, operations) in (0..8).flat_map(|seed| (0..30).map(move |operations| (seed, operations))) {
        let disk = SimulatedDisk::new(seed);
        let engine = open(&disk, Budget::default()).unwrap();
        Change::Annotate(3, "deploy".into()).make(&engine).unwrap();
        // With no log file to remove, nothing but the manifest tells of the flush.
        engine.log.fail(Error::Unavailable("the disk failed".into()));
        disk.state().operations_left = operations;
        allow(engine.flush());
        drop(engine);
        disk.state().operations_left = u64::MAX;
        let restart = || Model::of(&open(&disk, Budget::default()).unwrap()).unwrap();
        let shown = restart();
        disk.state().cut_power();
        assert_eq!(restart(), shown, "seed {seed}, killed after {operations} operations");
    }
}

#[test]
fn what_a_restart_could_not_flush_does_not_count_as_durable() {
    let disk = SimulatedDisk::new(1);
    let engine = open(&disk, Budget::default()).unwrap();
    Change::Annotate(3, "deploy".into()).make(&engine).and_then(|_| engine.drain_log(false)).unwrap();
    drop(engine);
    disk.state().capacity = 0;
    let engine = open(&disk, Budget::default()).unwrap();
    assert!(engine.log.is_durable(engine.log.latest()).is_err());
    disk.state().capacity = usize::MAX;
    engine.flush_frozen().unwrap();
    assert_eq!(engine.log.is_durable(engine.log.latest()), Ok(true));
}

#[test]
fn a_backup_that_fails_leaves_the_earlier_one_whole() {
    let engine = open(&SimulatedDisk::new(0), Budget::default()).unwrap();
    Change::Annotate(3, "deploy".into()).make(&engine).unwrap();
    for seed in seeds(100) {
        let (backup, restored) = (SimulatedDisk::new(seed), SimulatedDisk::new(0));
        engine.backup(&backup, &mut |_, _| Ok(())).unwrap();
        backup.state().errors_per_mille = 200;
        allow(engine.backup(&backup, &mut |_, _| Ok(())).map_err(store_error));
        backup.state().errors_per_mille = 0;
        backup.state().cut_power();
        crate::backup::restore(Arc::new(backup), &restored, &mut |_, _| Ok(())).unwrap();
        assert_eq!(Model::of(&open(&restored, Budget::default()).unwrap()), Model::of(&engine));
    }
}

#[test]
fn a_full_disk_refuses_writes_by_name_and_still_answers_queries() {
    let (disk, mut model) = (SimulatedDisk::new(1), Model::default());
    let engine = open(&disk, Budget::default()).unwrap();
    let put = |seed| Change::Put(vec![(("m".into(), "h".into()), samples::points(&mut Rng::with_seed(seed), 50, 0))]);
    disk.state().capacity = 0;
    let ticket = put(1).make(&engine).unwrap();
    model.apply(&put(1));
    assert!(engine.drain_log(true).is_err() && engine.flush_frozen().is_err());
    let refusal = Error::Unavailable("Cannot write 0000000000000001.log: no storage space".into());
    assert_eq!((engine.log.is_durable(ticket), put(2).make(&engine)), (Err(refusal.clone()), Err(refusal)));
    assert_eq!(Model::of(&engine).unwrap(), model);

    disk.state().capacity = usize::MAX;
    engine.flush_frozen().unwrap();
    assert_eq!(engine.log.is_durable(ticket), Ok(true));
    put(2).make(&engine).unwrap();
}

#[test]
fn a_disk_that_fills_stops_both_threads_of_a_flush() {
    let (disk, mut model, mut rng) = (SimulatedDisk::new(1), Model::default(), Rng::with_seed(1));
    let engine = Engine::open(Arc::new(disk.clone()), Options::default(), Budget::default(), None).unwrap();
    let mut point = |seconds| Point { time: Timestamp::from_seconds(seconds), value: rng.f64().into() };
    let series = |host: u8| (("m".into(), host.to_string()), (1..=2000).map(&mut point).collect());
    let change = Change::Put((0..60).map(series).collect());
    change.make(&engine).and_then(|_| engine.drain_log(true)).unwrap();
    model.apply(&change);
    let used = disk.state().used();
    disk.state().capacity = used + 100_000;
    assert!(engine.flush().unwrap_err().to_string().ends_with(".segment: no storage space"));
    disk.state().capacity = usize::MAX;
    engine.flush().unwrap();
    assert_eq!((engine.version().stored.segments.len(), Model::of(&engine)), (1, Ok(model)));
}

#[test]
fn retention_frees_a_disk_that_is_too_full_to_rewrite_anything() {
    let disk = SimulatedDisk::new(1);
    let mut engine = open(&disk, Budget::default()).unwrap();
    let old = samples::points(&mut Rng::with_seed(3), 3000, 0);
    let recent = |point: &Point| Point {
        time: Timestamp::from_stored(point.time.ms() - old[0].time.ms() + crate::now_ms(), true),
        ..*point
    };
    for points in [old.clone(), old.iter().map(recent).chain(old.clone()).collect()] {
        Change::Put(vec![(("m".into(), "h".into()), points)]).make(&engine).and_then(|_| engine.flush()).unwrap();
    }
    engine.retention = Retention::default().drop_after("*", Duration::from_secs(3600));
    let used = disk.state().used();
    disk.state().capacity = used + 300;
    allow(engine.reclaim(false));
    assert_eq!(engine.version().stored.segments.len(), 1);
}
