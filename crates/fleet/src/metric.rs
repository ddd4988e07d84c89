use fastrand::Rng;
use tidemark_model::Value;

/// A metric that moves all the time and has two decimals.
pub const GAUGE: &str = "sys.cpu.user";
/// A metric that only grows.
pub const COUNTER: &str = "sys.net.bytes_in";
/// How many metrics each host reports.
pub const METRICS_PER_HOST: usize = METRICS.len();

pub(crate) const METRICS: [(&str, Shape); 10] = [
    (GAUGE, Shape::Gauge { typical: 35.0, decimals: 2 }),
    ("sys.cpu.system", Shape::Gauge { typical: 8.0, decimals: 1 }),
    ("sys.load.1m", Shape::Gauge { typical: 1.5, decimals: 2 }),
    ("app.latency.ms", Shape::Gauge { typical: 40.0, decimals: 1 }),
    ("app.connections", Shape::Gauge { typical: 200.0, decimals: 0 }),
    (COUNTER, Shape::Counter { per_second: 50_000.0 }),
    ("app.requests", Shape::Counter { per_second: 30.0 }),
    ("app.errors", Shape::Counter { per_second: 0.002 }),
    ("sys.disk.used_mb", Shape::Counter { per_second: 0.02 }),
    ("sys.mem.total", Shape::Constant),
];

/// How a metric moves.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Gauge { typical: f64, decimals: i32 },
    Counter { per_second: f64 },
    Constant,
}

/// What one series remembers between reports.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signal {
    /// Its size next to the metric's typical series.
    scale: f64,
    /// A gauge's distance from its usual level, or a counter's total.
    state: f64,
}

/// What all series share at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conditions {
    /// The time of day's effect on traffic, around 1.
    pub load: f64,
    pub interval_secs: f64,
    pub full_precision: bool,
}

impl Signal {
    pub(crate) fn new(shape: Shape, rng: &mut Rng) -> Self {
        let state = match shape {
            Shape::Counter { per_second } => per_second * f64::from(rng.u32(..5_000_000)),
            Shape::Gauge { .. } | Shape::Constant => 0.0,
        };
        Self { scale: 0.4 + rng.f64() * 1.2, state }
    }

    pub(crate) fn next(&mut self, shape: Shape, conditions: Conditions, rng: &mut Rng) -> Value {
        let noise = rng.f64() - rng.f64();
        let activity = self.scale * conditions.load;
        match shape {
            Shape::Gauge { typical, decimals } => {
                self.state = 0.97 * self.state + 0.05 * noise;
                let reading = (typical * activity * (1.0 + self.state)).max(0.0);
                let unit = 10f64.powi(decimals);
                match (conditions.full_precision, decimals) {
                    (true, _) => Value::Float(reading),
                    (false, 0) => Value::Integer(reading as i64),
                    (false, _) => Value::Float((reading * unit).round() / unit),
                }
            }
            Shape::Counter { per_second } => {
                self.state += per_second * conditions.interval_secs * activity * (1.0 + 0.3 * noise);
                Value::Integer(self.state as i64)
            }
            Shape::Constant => Value::Integer((1 << 33) << (self.scale * 2.0) as u32),
        }
    }
}
