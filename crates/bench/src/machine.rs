//! What Linux knows of the machine, its disk and the sides' processes.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

use crate::timing::median;

const TMPFS_MAGIC: u32 = 0x0102_1994;
const IN_PRIVATE_NETWORK: &str = "TIDEMARK_BENCH_IN_PRIVATE_NETWORK";

/// Starts this program over in a network namespace that has nothing but loopback. Returns once it is there.
pub fn enter_private_network() -> Result<()> {
    if env::var_os(IN_PRIVATE_NETWORK).is_some() {
        return Ok(());
    }
    let error = Command::new("unshare")
        .args(["--net", "--map-root-user", "sh", "-c", r#"PATH=$PATH:/usr/sbin ip link set lo up && exec "$@""#, "sh"])
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .env(IN_PRIVATE_NETWORK, "1")
        .exec();
    Err(error).context("cannot run unshare")
}

/// The processor, the memory and the speed of the disk under `dir`.
pub fn describe(dir: &Path) -> Result<String> {
    let is_in_memory = rustix::fs::statfs(dir)?.f_type as u32 == TMPFS_MAGIC;
    ensure!(!is_in_memory, "{} is on tmpfs, where a sync is free: name a real disk with --dir", dir.display());
    Ok(format!(
        "{} cores of {}, {:.0} GiB. A 4 KiB append and its sync take {:.2} ms.",
        thread::available_parallelism()?,
        field("/proc/cpuinfo", "model name").unwrap_or_else(|_| env::consts::ARCH.to_owned()),
        kibibytes("/proc/meminfo", "MemTotal")? as f64 / f64::from(1 << 20),
        sync_latency(dir)?.as_secs_f64() * 1000.0,
    ))
}

fn sync_latency(dir: &Path) -> Result<Duration> {
    let mut file = tempfile::tempfile_in(dir)?;
    let mut times = Vec::new();
    for _ in 0..101 {
        let started = Instant::now();
        file.write_all(&[1; 4096])?;
        file.sync_data()?;
        times.push(started.elapsed());
    }
    Ok(median(times))
}

/// The user and system time of all of a process's threads, past and present.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    // The second field, the name in parentheses, may hold spaces. The times are the 14th and 15th.
    let (_, from_third) = stat.rsplit_once(") ").context("unexpected process statistics")?;
    let ticks: u64 = from_third.split(' ').skip(11).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?;
    Ok(Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64))
}

/// The most memory that a process has had resident, mapped files included.
pub fn peak_memory_bytes(pid: u32) -> Result<u64> {
    Ok(kibibytes(&format!("/proc/{pid}/status"), "VmHWM")? * 1024)
}

/// The size of every file under `dir`. The holes of a sparse file do not count.
pub fn disk_bytes(dir: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(dir).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    entries.filter(fs::Metadata::is_file).map(|file| file.len().min(file.blocks() * 512)).sum()
}

/// Makes the next read of any file under `dir` go to the disk.
pub fn evict_from_page_cache(dir: &Path) -> Result<()> {
    rustix::fs::sync();
    for entry in walkdir::WalkDir::new(dir) {
        let entry = entry?;
        if entry.file_type().is_file() {
            rustix::fs::fadvise(fs::File::open(entry.path())?, 0, None, rustix::fs::Advice::DontNeed)?;
        }
    }
    Ok(())
}

fn field(path: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(path)?;
    let found = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Ok(found.with_context(|| format!("{path} has no {name}"))?.1.trim().to_owned())
}

fn kibibytes(path: &str, name: &str) -> Result<u64> {
    Ok(field(path, name)?.trim_end_matches(" kB").parse()?)
}
