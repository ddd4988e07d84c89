//! The memory and CPU time that a daemon takes, and a daemon that fails its test by taking too much.

use std::ops::Deref;
use std::time::Duration;

use crate::harness::Tsd;

/// About twice the most that a debug build takes in a test, and less than a missing limit would let it take.
const CAP_MIB: u64 = 256;
const CAP_CPU: Duration = Duration::from_secs(60);
/// Linux reports CPU time in these on every machine.
const TICK: Duration = Duration::from_millis(10);

impl Tsd {
    /// A line of its `/proc` status, such as `VmHWM`, the most that it has had resident.
    pub fn memory_mib(&self, field: &str) -> u64 {
        let status = self.process_file("status");
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse().ok());
        kib.map(|kib: u64| kib >> 10).expect("the daemon is running")
    }

    /// Of all its threads, in user and kernel mode. A busy machine hardly changes it.
    pub fn cpu_time(&self) -> Duration {
        let stat = self.process_file("stat");
        let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        TICK * after_name.skip(11).take(2).map(|ticks| ticks.parse::<u32>().expect("a number")).sum()
    }

    fn process_file(&self, name: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.pid())).expect("the daemon is running")
    }
}

/// A daemon that, when it is dropped, must still be running and have stayed under the caps.
pub struct Capped(Tsd);

impl Capped {
    pub fn start(settings: &[&str]) -> Self {
        // Each thread keeps memory of its own, and the caps must hold on a machine of any size.
        Self(Tsd::start(&[&["tsd.network.worker_threads=2", "tsd.query.threads=2"], settings].concat()))
    }
}

impl Deref for Capped {
    type Target = Tsd;

    fn deref(&self) -> &Tsd {
        &self.0
    }
}

impl Drop for Capped {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let (peak_mib, cpu) = (self.memory_mib("VmHWM"), self.cpu_time());
            println!("The daemon took {peak_mib} MiB and {cpu:?} of CPU");
            assert!(peak_mib <= CAP_MIB && cpu <= CAP_CPU, "the caps are {CAP_MIB} MiB and {CAP_CPU:?}");
        }
    }
}
