//! A run of the sampler without a screen: its outputs, its signals and its exit code.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::anyhow;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Handle, SignalsInfo};

use super::printing::tell;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::error::is_closed_pipe;
use crate::kernel::signals;
use crate::sampler::{Control, Request, Sampler, Schedule, Update};

/// How long a signal waits for a reader that has stopped reading.
const PATIENCE: Duration = Duration::from_secs(2);

/// Runs on the sampling thread, since waking a second one would cost as much as a snapshot does.
/// While it blocks, the interval grows; the next snapshot has its true length.
pub trait Output: Send {
    fn interval(&mut self, setup: &Arc<Setup>, snapshot: &Snapshot) -> anyhow::Result<()>;
    fn finish(&mut self) -> anyhow::Result<()>;
}

/// Each output fails by itself, and no failure ends a launched command.
struct Outputs {
    working: Vec<Box<dyn Output>>,
    launches: bool,
    /// One has failed, and not just because its reader has had enough.
    failed: bool,
}

impl Outputs {
    /// The sampler ends a launched command when it stops, so with one it must go on.
    fn flow(&self) -> ControlFlow<()> {
        if !self.launches && (self.failed || self.working.is_empty()) {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    fn interval(&mut self, setup: &Arc<Setup>, snapshot: &Snapshot) {
        for mut output in std::mem::take(&mut self.working) {
            if self.failed && !self.launches {
                // The run is ending, and every output should end with the same interval.
                self.working.push(output);
                continue;
            }
            match guarded(|| output.interval(setup, snapshot)) {
                Ok(()) => self.working.push(output),
                Err(failure) => self.report(&failure),
            }
        }
    }

    fn finish(&mut self) {
        for mut output in std::mem::take(&mut self.working) {
            if let Err(failure) = guarded(|| output.finish()) {
                self.report(&failure);
            }
        }
    }

    fn report(&mut self, failure: &anyhow::Error) {
        if is_closed_pipe(failure) {
            return;
        }
        self.failed = true;
        let outlook = if self.launches { "; this does not stop the command" } else { "" };
        tell(&format!("{failure:#}{outlook}"));
    }
}

/// Turns a panic into a failure. The output that had it is not used again.
fn guarded(write: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
    catch_unwind(AssertUnwindSafe(write))
        .unwrap_or_else(|_| Err(anyhow!("a bug in pmcwatch has ended its output")))
}

/// Ends the wait for signals when the sampling thread ends, even in a panic.
struct Closer(Handle);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Gives 1 if an output failed, and otherwise the launched command's exit code.
pub fn run(
    request: Request,
    schedule: Schedule,
    mut command: Option<Command>,
    outputs: Vec<Box<dyn Output>>,
) -> anyhow::Result<u8> {
    let launches = command.is_some();
    if let Some(command) = &mut command {
        signals::keep_ignored(command, &[SIGINT, SIGQUIT, SIGTERM, SIGXFSZ]);
    }
    // Once SIGXFSZ is caught, a file size limit is a failed write.
    let mut caught = vec![SIGINT, SIGQUIT, SIGTERM, SIGXFSZ];
    // Under nohup, a hangup stays ignored.
    if !signals::is_ignored(SIGHUP) {
        caught.push(SIGHUP);
    }
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(caught)?;
    let mut closer = Some(Closer(signals.handle()));
    // Locked for as long as an output is writing.
    let outputs = Arc::new(Mutex::new(Outputs { working: outputs, launches, failed: false }));
    let shared = outputs.clone();
    let sampler = Sampler::start(request, schedule, command, move |update| {
        let mut outputs = shared.lock().unwrap_or_else(PoisonError::into_inner);
        match update {
            Update::Snapshot(setup, snapshot) => outputs.interval(&setup, &snapshot),
            Update::Ended(_) => {
                outputs.finish();
                closer.take();
            }
            _ => {}
        }
        outputs.flow()
    })?;
    for signal in signals.forever().filter(|signal| signal.si_signo != SIGXFSZ) {
        // The terminal sends Ctrl-C to the command too. Many programs take a second one to mean
        // "skip the cleanup".
        let from_keyboard = signal.si_code == libc::SI_KERNEL && signal.si_signo != SIGHUP;
        let passes_on = !(launches && from_keyboard);
        if passes_on {
            sampler.controller().send(Control::Signal(signal.si_signo));
        }
        if stays_locked(&outputs) {
            // The sampler waits for a reader, and will not get to the order.
            if passes_on && let Some(pid) = sampler.command_pid() {
                signal_child(Pid::from_raw(pid as i32), signal.si_signo);
            }
            signal_hook::low_level::emulate_default_handler(signal.si_signo)?;
        }
    }
    let ending = sampler.wait();
    let failed = outputs.lock().unwrap_or_else(PoisonError::into_inner).failed;
    Ok(if failed { 1 } else { ending.exit_code })
}

/// Does nothing once the child has been reaped, since its id may then be another's.
fn signal_child(pid: Pid, signal: i32) {
    let just_look = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    if waitid(Id::Pid(pid), just_look) == Ok(WaitStatus::StillAlive) {
        let _ = kill(pid, Signal::try_from(signal).ok());
    }
}

fn stays_locked<T>(lock: &Mutex<T>) -> bool {
    const TRIES: u32 = 200;
    for _ in 0..TRIES {
        if lock.try_lock().is_ok() {
            return false;
        }
        thread::sleep(PATIENCE / TRIES);
    }
    true
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{self, Sender};

    use super::*;

    struct Buggy;

    impl Output for Buggy {
        fn interval(&mut self, _: &Arc<Setup>, _: &Snapshot) -> anyhow::Result<()> {
            panic!("a bug in the printing code")
        }

        fn finish(&mut self) -> anyhow::Result<()> {
            unreachable!()
        }
    }

    impl Output for Sender<&'static str> {
        fn interval(&mut self, _: &Arc<Setup>, _: &Snapshot) -> anyhow::Result<()> {
            Ok(self.send("interval")?)
        }

        fn finish(&mut self) -> anyhow::Result<()> {
            Ok(self.send("finish")?)
        }
    }

    #[test]
    fn a_panic_in_one_output_stops_neither_the_command_nor_another_output() {
        for (launches, flow, calls) in [
            (true, ControlFlow::Continue(()), ["interval", "finish"].as_slice()),
            (false, ControlFlow::Break(()), &["finish"]),
        ] {
            let (sound, log) = mpsc::channel();
            let working: Vec<Box<dyn Output>> = vec![Box::new(Buggy), Box::new(sound)];
            let mut outputs = Outputs { working, launches, failed: false };
            outputs.interval(&Arc::default(), &Snapshot::default());
            assert_eq!((outputs.flow(), outputs.failed), (flow, true));
            outputs.finish();
            assert_eq!(log.try_iter().collect::<Vec<_>>(), calls);
        }
    }
}
