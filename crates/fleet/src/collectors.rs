use std::f64::consts::TAU;
use std::sync::Arc;

use fastrand::Rng;
use tidemark_model::{Point, Timestamp, Value};

use crate::metric::{Conditions, METRICS, Signal};
use crate::{Fleet, Host, METRICS_PER_HOST};

const DAY_MS: i64 = 86_400_000;
const MEAN_LIFETIME_STEPS: u32 = 100;
const ONE_LATE_IN: u32 = 50;
const MAX_DELAY_STEPS: u64 = 30;

/// One point, with the names of its series.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// The metric's name.
    pub metric: &'a str,
    /// The host, which has the tags.
    pub host: &'a Host,
    /// The time and the value.
    pub point: Point,
}

impl Sample<'_> {
    /// Appends the sample as a line of the telnet protocol.
    pub fn write_put_line(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"put ");
        out.extend_from_slice(self.metric.as_bytes());
        out.push(b' ');
        out.extend_from_slice(itoa::Buffer::new().format(self.point.time.as_written()).as_bytes());
        out.push(b' ');
        match self.point.value {
            Value::Integer(integer) => out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes()),
            Value::Float(float) => out.extend_from_slice(zmij::Buffer::new().format(float).as_bytes()),
        }
        out.extend_from_slice(self.host.line_end.as_bytes());
    }
}

/// A running [`Fleet`], which reports one interval at a time.
#[derive(Debug)]
pub struct Collectors {
    fleet: Fleet,
    rng: Rng,
    metrics: [String; METRICS_PER_HOST],
    machines: Vec<Machine>,
    hosts_named: usize,
    /// Each series, as its machine and metric, in the order of reporting.
    order: Vec<(usize, usize)>,
    delayed: Vec<Delayed>,
    step: u64,
}

#[derive(Debug)]
struct Machine {
    host: Arc<Host>,
    signals: [Signal; METRICS_PER_HOST],
    report_ms: i64,
}

#[derive(Debug)]
struct Delayed {
    due_step: u64,
    metric: usize,
    host: Arc<Host>,
    point: Point,
}

impl Machine {
    fn new(number: usize, fleet: &Fleet, rng: &mut Rng) -> Self {
        let host = Arc::new(Host::new(number, fleet, rng));
        Self { host, signals: METRICS.map(|(_, shape)| Signal::new(shape, rng)), report_ms: 0 }
    }
}

impl Collectors {
    pub(crate) fn new(fleet: Fleet) -> Self {
        let mut rng = Rng::with_seed(fleet.seed);
        Self {
            metrics: METRICS.map(|(name, _)| fleet.padded(name)),
            machines: (0..fleet.hosts).map(|number| Machine::new(number, &fleet, &mut rng)).collect(),
            hosts_named: fleet.hosts,
            order: (0..fleet.hosts).flat_map(|host| (0..METRICS_PER_HOST).map(move |metric| (host, metric))).collect(),
            delayed: Vec::new(),
            step: 0,
            fleet,
            rng,
        }
    }

    /// When the interval of the next [`Self::step`] begins, in milliseconds since 1970.
    pub fn next_ms(&self) -> i64 {
        (i64::from(self.fleet.start_secs) + self.step as i64 * i64::from(self.fleet.interval_secs)) * 1000
    }

    /// Reports the next interval.
    pub fn step(&mut self, mut report: impl FnMut(Sample<'_>)) {
        let start_ms = self.next_ms();
        self.wake_machines(start_ms);
        let Self { fleet, rng, metrics, machines, order, delayed, step, .. } = self;
        if fleet.shuffled {
            rng.shuffle(order);
        }
        let conditions = Conditions {
            load: 1.0 - 0.35 * (TAU * (start_ms % DAY_MS) as f64 / DAY_MS as f64).cos(),
            interval_secs: f64::from(fleet.interval_secs),
            full_precision: fleet.full_precision,
        };
        for &(machine, metric) in order.iter() {
            let Machine { host, signals, report_ms } = &mut machines[machine];
            let value = signals[metric].next(METRICS[metric].1, conditions, rng);
            let ms = if fleet.millis { *report_ms } else { *report_ms / 1000 * 1000 };
            let point = Point { time: Timestamp::from_stored(ms, fleet.millis), value };
            if fleet.sparse && rng.bool() {
                continue;
            }
            if fleet.late && rng.u32(..ONE_LATE_IN) == 0 {
                let due_step = *step + rng.u64(1..=MAX_DELAY_STEPS);
                delayed.push(Delayed { due_step, metric, host: Arc::clone(host), point });
            } else {
                report(Sample { metric: &metrics[metric], host, point });
            }
        }
        for late in delayed.extract_if(.., |late| late.due_step == *step) {
            report(Sample { metric: &metrics[late.metric], host: &late.host, point: late.point });
        }
        *step += 1;
    }

    /// Replaces the hosts whose time is up, and decides when each collector wakes in this interval.
    fn wake_machines(&mut self, start_ms: i64) {
        let max_jitter_ms = i64::from(self.fleet.interval_secs.min(10)) * 100;
        for machine in &mut self.machines {
            if self.fleet.churn && self.rng.u32(..MEAN_LIFETIME_STEPS) == 0 {
                *machine = Machine::new(self.hosts_named, &self.fleet, &mut self.rng);
                self.hosts_named += 1;
            }
            // Most wake-ups are a few milliseconds late, and a few much more.
            let jitter_ms = (self.rng.f64().powi(8) * max_jitter_ms as f64) as i64;
            machine.report_ms = start_ms + machine.host.phase_ms + jitter_ms;
        }
    }
}
