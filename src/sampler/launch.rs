//! The command after `--`: starting it, signalling it, and learning how it ended.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, io};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::scope::{Launched, Lifeline};
use crate::error::LaunchError;
use crate::kernel::held_child::HeldChild;

/// How long a command gets to obey SIGTERM before pmcwatch leaves it to itself.
const GRACE: Duration = Duration::from_secs(1);

/// Forked, and waiting for its counters.
pub struct Held {
    child: HeldChild,
    program: String,
    pub launched: Launched,
}

impl Held {
    pub fn fork(command: Command) -> Result<Self, LaunchError> {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words: Vec<String> = words.map(|word| word.to_string_lossy().into_owned()).collect();
        let program = words[0].clone();
        match HeldChild::fork(command) {
            Ok(child) => Ok(Self {
                launched: Launched { pid: child.pid, title: words.join(" ") },
                child,
                program,
            }),
            Err(cause) => Err(LaunchError { program, cause }),
        }
    }

    pub fn cancel(self) {
        self.child.cancel();
    }

    pub fn release(self) -> Result<Running, LaunchError> {
        let Self { child, program, launched } = self;
        let lifeline = Lifeline::process(launched.pid);
        let child = child.release().map_err(|cause| failed_exec(program, cause))?;
        Ok(Running { child, launched, lifeline })
    }
}

/// exec reports a directory on PATH that we may not search, where a shell says "not found".
fn failed_exec(program: String, cause: io::Error) -> LaunchError {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_missing = cause.kind() == io::ErrorKind::PermissionDenied
        && !program.contains('/')
        && !env::split_paths(&path).any(|directory| directory.join(&program).exists());
    let cause = if is_missing { io::Error::from_raw_os_error(libc::ENOENT) } else { cause };
    LaunchError { program, cause }
}

/// It is reaped only at the very end, so its id stays its own and procfs keeps its times.
pub struct Running {
    child: Child,
    pub launched: Launched,
    pub lifeline: Lifeline,
}

impl Running {
    pub fn signal(&self, signal: i32) {
        let _ = kill(Pid::from_raw(self.launched.pid as i32), Signal::try_from(signal).ok());
    }

    /// For a command that has exited: its code, or 128 plus its signal.
    pub fn reap(mut self) -> u8 {
        let status = self.child.wait().ok();
        status
            .and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)))
            .unwrap_or(1) as u8
    }

    pub fn terminate(mut self) {
        self.signal(libc::SIGTERM);
        if let Some(exit) = self.lifeline.descriptor() {
            let _ = poll(&mut [PollFd::new(exit, PollFlags::POLLIN)], GRACE.as_millis() as u16);
        }
        let _ = self.child.try_wait();
    }
}
