//! This process's limits and clocks, and waiting for other processes.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;

use nix::fcntl::{FcntlArg, fcntl};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;

static ORIGINAL_DESCRIPTOR_LIMIT: OnceLock<(u64, u64)> = OnceLock::new();

/// Raises the soft limit on descriptors to the hard one, which it gives.
pub fn raise_descriptor_limit() -> io::Result<u64> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    if soft < hard {
        ORIGINAL_DESCRIPTOR_LIMIT.get_or_init(|| (soft, hard));
        setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
    }
    Ok(hard)
}

/// Grows the descriptor table in one step. With threads, each doubling would wait for an RCU grace
/// period.
pub fn reserve_descriptors(count: usize) {
    if let Ok(high) = fcntl(io::stderr(), FcntlArg::F_DUPFD_CLOEXEC(count as i32)) {
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        drop(unsafe { OwnedFd::from_raw_fd(high) });
    }
}

/// Programs that use select() break under a raised limit, so a child gets the original.
pub fn restore_descriptor_limit(command: &mut Command) {
    if let Some(&(soft, hard)) = ORIGINAL_DESCRIPTOR_LIMIT.get() {
        // SAFETY: setrlimit is async-signal-safe, and the closure allocates nothing.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?)) };
    }
}

/// The same for a child that `spawn` starts by vfork, which runs no code of ours.
pub fn with_original_descriptor_limit<T>(spawn: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let Some(&(soft, hard)) = ORIGINAL_DESCRIPTOR_LIMIT.get() else { return spawn() };
    setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?;
    let spawned = spawn();
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
    spawned
}

/// As a shell gives it: the code, or 128 plus the signal.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

fn nanoseconds(clock: ClockId) -> Option<u64> {
    clock.now().ok().map(|time| std::time::Duration::from(time).as_nanos() as u64)
}

pub fn own_cpu_ns() -> u64 {
    nanoseconds(ClockId::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

pub fn monotonic_ns() -> u64 {
    nanoseconds(ClockId::CLOCK_MONOTONIC).unwrap_or(0)
}

/// The clock by which procfs gives the start of a task.
pub fn boot_time_ns() -> u64 {
    nanoseconds(ClockId::CLOCK_BOOTTIME).unwrap_or(0)
}

/// How many descriptors this process has open.
pub fn open_descriptors() -> io::Result<usize> {
    Ok(std::fs::read_dir("/proc/self/fd")?.count())
}

/// CPU time of all of a process's threads, living and dead. One that runs adds its own once a tick.
#[derive(Debug, Clone, Copy)]
pub struct CpuClock(ClockId);

impl CpuClock {
    pub fn of(pid: u32) -> Option<Self> {
        clock_getcpuclockid(Pid::from_raw(pid as i32)).ok().map(Self)
    }

    pub fn now_ns(self) -> Option<u64> {
        nanoseconds(self.0)
    }
}

pub fn pin_this_thread(cpus: &[u32]) -> io::Result<()> {
    let mut set = CpuSet::new();
    for cpu in cpus {
        set.set(*cpu as usize)?;
    }
    Ok(sched_setaffinity(Pid::from_raw(0), &set)?)
}

/// Names one process for good, even after its id is reused.
#[derive(Debug)]
pub struct ProcessHandle(OwnedFd);

impl ProcessHandle {
    pub fn open(pid: u32) -> io::Result<Self> {
        // SAFETY: pidfd_open takes two numbers and touches no memory of ours.
        let fd = unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(fd as i32) }))
    }
}

/// Readable once every thread is gone, reaped or not.
impl AsFd for ProcessHandle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
