//! A child's peak memory. The kernel's figure includes what the child held before its exec: a copy
//! of our data after a fork, and all of our memory after the faster vfork.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use nix::sys::resource::{UsageWho, getrusage};

use super::child_usage;
use crate::analysis::snapshot::CommandTimes;

/// For the code that leads up to an exec, and for what our data grows by meanwhile.
const FORK_MARGIN_BYTES: u64 = 384 << 10;

/// The figures include the children that it waited for.
#[derive(Debug, Clone, Copy)]
pub struct Reaped {
    pub status: ExitStatus,
    /// The largest resident size of any one process.
    pub peak_bytes: u64,
    pub times: CommandTimes,
}

/// Waits for it.
pub fn reap(child: Child) -> io::Result<Reaped> {
    let mut status = 0;
    // SAFETY: all zeroes is a valid rusage.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values of the right types.
    while unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let (status, peak_bytes) = (ExitStatus::from_raw(status), usage.ru_maxrss as u64 * 1024);
    Ok(Reaped { status, peak_bytes, times: child_usage::times(&usage) })
}

/// Makes `command` start by a fork.
pub fn use_fork(command: &mut Command) {
    // SAFETY: the closure does nothing.
    unsafe { command.pre_exec(|| Ok(())) };
}

/// A peak up to this may be that of the fork, and not of the program.
pub fn floor_after_fork() -> io::Result<u64> {
    let mut never_runs = Command::new("");
    // SAFETY: _exit is async-signal-safe.
    unsafe { never_runs.pre_exec(|| libc::_exit(0)) };
    Ok(reap(never_runs.spawn()?)?.peak_bytes + FORK_MARGIN_BYTES)
}

/// The same for every vfork so far.
pub fn floor_after_vfork() -> io::Result<u64> {
    Ok(getrusage(UsageWho::RUSAGE_SELF)?.max_rss() as u64 * 1024 + FORK_MARGIN_BYTES)
}
