//! A child's peak memory. The kernel's figure includes what the child held before its exec: a copy
//! of our data after a fork, and all of our memory after the faster vfork.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use nix::sys::resource::{UsageWho, getrusage};

/// For the code that leads up to an exec, and for what our data grows by meanwhile.
const FORK_MARGIN_BYTES: u64 = 384 << 10;

/// Waits for it. Gives the largest resident size that it or a child that it waited for had.
pub fn reap(child: Child) -> io::Result<(ExitStatus, u64)> {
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
    Ok((ExitStatus::from_raw(status), usage.ru_maxrss as u64 * 1024))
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
    Ok(reap(never_runs.spawn()?)?.1 + FORK_MARGIN_BYTES)
}

/// The same for every vfork so far.
pub fn floor_after_vfork() -> io::Result<u64> {
    Ok(getrusage(UsageWho::RUSAGE_SELF)?.max_rss() as u64 * 1024 + FORK_MARGIN_BYTES)
}
