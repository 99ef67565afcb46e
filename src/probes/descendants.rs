//! Ends every process that this one has started, directly or not.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use super::family::Family;

/// Makes this process the new parent of every orphan below it, so that none can get away.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

/// Sends them all `signal`, and waits up to `patience` for them to end.
pub fn ask_to_end(signal: Signal, patience: Duration) {
    const POLL_PERIOD: Duration = Duration::from_millis(10);
    let start = Instant::now();
    for pid in living() {
        let _ = kill(pid, signal);
    }
    while reap_and_has_children() && start.elapsed() < patience {
        thread::sleep(POLL_PERIOD);
    }
}

/// Returns when none is left, or only processes of another user are.
pub fn kill_all() {
    // Every descendant ends up as a child, so no children means that none is left.
    while reap_and_has_children() {
        let living = living();
        let killed = living.iter().filter(|pid| kill(**pid, Signal::SIGKILL).is_ok()).count();
        if killed == 0 && !living.is_empty() {
            return;
        }
    }
}

fn reap_and_has_children() -> bool {
    while let Ok(status) = waitpid(None, Some(WaitPidFlag::WNOHANG)) {
        if status.pid().is_none() {
            return true;
        }
    }
    false
}

fn living() -> Vec<Pid> {
    let own = std::process::id();
    let others = Family::of(own).processes().into_iter().filter(|pid| *pid != own);
    others.map(|pid| Pid::from_raw(pid as i32)).collect()
}
