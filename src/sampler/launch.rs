//! The command after `--`: starting it, signalling it, and learning how it ended.

use std::ffi::{OsStr, OsString};
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, io};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::scope::Launched;
use super::tasks::ExitWatch;
use crate::error::LaunchError;
use crate::kernel::held_child::HeldChild;
use crate::kernel::process;
use crate::kernel::setid::{self, ExecStop};

/// How long a command gets to obey SIGTERM before pmcwatch leaves it to itself.
const GRACE: Duration = Duration::from_secs(1);

/// Forked, and waiting for its counters. Dropping it ends the child before it has run.
pub struct Held {
    /// None once it has been released.
    stage: Option<Stage>,
    program: OsString,
    launched: Launched,
}

enum Stage {
    BeforeExec(HeldChild),
    AfterExec(Child, ExecStop),
}

impl Held {
    pub fn fork(command: Command) -> Result<Self, LaunchError> {
        let program = command.get_program().to_owned();
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let title = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let child = HeldChild::fork(command)
            .map_err(|cause| LaunchError { program: program.to_string_lossy().into(), cause })?;
        let launched = Launched { pid: child.pid, title };
        Ok(Self { stage: Some(Stage::BeforeExec(child)), program, launched })
    }

    pub fn launched(&self) -> &Launched {
        &self.launched
    }

    /// If the program gains privilege and we may trace it, lets it exec and holds it again before
    /// its first instruction. Gives whether it did.
    pub fn run_privileged_exec(&mut self) -> Result<bool, LaunchError> {
        if !setid::gains_privilege(&self.program) {
            return Ok(false);
        }
        let Some(stop) = ExecStop::set(self.launched.pid) else { return Ok(false) };
        if let Some(Stage::BeforeExec(child)) = self.stage.take() {
            let released = child.release_and(|| stop.wait());
            let child = released.map_err(|cause| failed_exec(&self.program, cause))?;
            self.stage = Some(Stage::AfterExec(child, stop));
        }
        Ok(true)
    }

    pub fn release(mut self) -> Result<Running, LaunchError> {
        let exit_watch = ExitWatch::process(self.launched.pid);
        let child = match self.stage.take().expect("only `release` and `drop` end the hold") {
            Stage::BeforeExec(child) => {
                child.release().map_err(|cause| failed_exec(&self.program, cause))?
            }
            Stage::AfterExec(child, stop) => {
                drop(stop);
                child
            }
        };
        Ok(Running { child, launched: self.launched.clone(), exit_watch })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        match self.stage.take() {
            Some(Stage::BeforeExec(child)) => child.cancel(),
            Some(Stage::AfterExec(mut child, _stop)) => {
                let _ = child.kill().and_then(|()| child.wait());
            }
            None => {}
        }
    }
}

/// exec reports a directory on PATH that we may not search, where a shell says "not found".
fn failed_exec(program: &OsStr, cause: io::Error) -> LaunchError {
    let program = program.to_string_lossy().into_owned();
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
    pub exit_watch: ExitWatch,
}

impl Running {
    pub fn signal(&self, signal: i32) {
        let _ = kill(Pid::from_raw(self.launched.pid as i32), Signal::try_from(signal).ok());
    }

    /// For a command that has exited: its code, or 128 plus its signal.
    pub fn reap(mut self) -> u8 {
        self.child.wait().map_or(1, process::exit_code)
    }

    pub fn terminate(mut self) {
        self.signal(libc::SIGTERM);
        if let Some(exit) = self.exit_watch.descriptor() {
            let _ = poll(&mut [PollFd::new(exit, PollFlags::POLLIN)], GRACE.as_millis() as u16);
        }
        let _ = self.child.try_wait();
    }
}
