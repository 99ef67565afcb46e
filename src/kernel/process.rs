//! This process's limits and clocks, and waiting for other processes.

use std::io;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;

static ORIGINAL_DESCRIPTOR_LIMIT: OnceLock<(u64, u64)> = OnceLock::new();

/// Makes room for `needed` descriptors, up to the hard limit, which it gives.
pub fn raise_descriptor_limit(needed: u64) -> io::Result<u64> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    if needed > soft {
        ORIGINAL_DESCRIPTOR_LIMIT.get_or_init(|| (soft, hard));
        setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
    }
    Ok(hard)
}

/// Programs that use select() break under a raised limit, so a child gets the original.
pub fn restore_descriptor_limit(command: &mut Command) {
    if let Some(&(soft, hard)) = ORIGINAL_DESCRIPTOR_LIMIT.get() {
        // SAFETY: setrlimit is async-signal-safe, and the closure allocates nothing.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?)) };
    }
}

fn nanoseconds(clock: ClockId) -> Option<u64> {
    clock.now().ok().map(|time| std::time::Duration::from(time).as_nanos() as u64)
}

pub fn own_cpu_ns() -> u64 {
    nanoseconds(ClockId::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

/// CPU time of all of a process's threads, living and dead.
pub fn cpu_ns(pid: u32) -> Option<u64> {
    nanoseconds(clock_getcpuclockid(Pid::from_raw(pid as i32)).ok()?)
}

pub fn pin_this_thread(cpus: &[u32]) -> io::Result<()> {
    let mut set = CpuSet::new();
    cpus.iter().try_for_each(|cpu| set.set(*cpu as usize))?;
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

    /// True once every thread is gone, reaped or not.
    pub fn has_exited(&self) -> bool {
        poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)
            .is_ok_and(|ready| ready > 0)
    }

    /// Blocks until the process exits (true), or until `cancel`'s other end is closed (false).
    pub fn wait(&self, cancel: &impl AsFd) -> bool {
        let mut watched =
            [self.0.as_fd(), cancel.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        while poll(&mut watched, PollTimeout::NONE) == Err(nix::Error::EINTR) {}
        watched[0].any().unwrap_or(false)
    }
}
