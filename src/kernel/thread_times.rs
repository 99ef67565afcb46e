//! What the scheduler has counted for one thread, and for its cgroup, from procfs and cgroupfs.

use std::path::{Path, PathBuf};

use procfs::process::Stat;

use super::live_file::read_once;

/// Since the thread's birth.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ThreadTimes {
    pub ran_ns: u64,
    /// Ready to run, without a CPU.
    pub waited_ns: u64,
    /// These two are sampled at the timer tick, and only tell how `ran_ns` is divided.
    pub user_ns: u64,
    pub kernel_ns: u64,
    /// Always 0 unless `kernel.task_delayacct` is on.
    pub io_wait_ns: u64,
    pub voluntary_switches: u64,
    pub forced_switches: u64,
    /// Read from storage, and written to it. Only the thread's owner may know.
    pub io_bytes: Option<(u64, u64)>,
}

pub fn tick_ns() -> u64 {
    1_000_000_000 / procfs::ticks_per_second()
}

/// The number after `key` at the start of a line.
fn field(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.trim().parse().ok())
}

impl ThreadTimes {
    /// Adds what the thread's `stat` and two more of its files say.
    pub fn with_details(self, stat: &Stat) -> Option<Self> {
        let tid = stat.pid;
        let status = read_once(format!("/proc/{tid}/status")).ok()?;
        let io = read_once(format!("/proc/{tid}/task/{tid}/io")).unwrap_or_default();
        Some(Self {
            user_ns: stat.utime * tick_ns(),
            kernel_ns: stat.stime * tick_ns(),
            io_wait_ns: stat.delayacct_blkio_ticks.unwrap_or(0) * tick_ns(),
            voluntary_switches: field(&status, "voluntary_ctxt_switches:")?,
            forced_switches: field(&status, "nonvoluntary_ctxt_switches:")?,
            io_bytes: field(&io, "read_bytes:").zip(field(&io, "write_bytes:")),
            ..self
        })
    }
}

/// The directory of the cgroup that limits a process's CPU time.
pub fn cpu_cgroup(pid: u32) -> Option<PathBuf> {
    let mut directory = None;
    for line in read_once(format!("/proc/{pid}/cgroup")).ok()?.lines() {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        if controllers.split(',').any(|name| name == "cpu") {
            directory = Some(Path::new("/sys/fs/cgroup/cpu").join(path));
        } else if controllers.is_empty() && directory.is_none() {
            directory = Some(Path::new("/sys/fs/cgroup").join(path));
        }
    }
    directory
}

/// For how long its CPU limit, or one above it, has held tasks back, added up over the CPUs.
pub fn throttled_ns(directory: &Path) -> u64 {
    let mut most = 0;
    for ancestor in directory.ancestors().take_while(|path| path.starts_with("/sys/fs/cgroup")) {
        let Ok(stat) = read_once(ancestor.join("cpu.stat")) else { continue };
        let in_v2 = field(&stat, "throttled_usec").map(|microseconds| microseconds * 1000);
        most = most.max(in_v2.or_else(|| field(&stat, "throttled_time")).unwrap_or(0));
    }
    most
}
