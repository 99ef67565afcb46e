//! A run of the sampler without a screen: its signals, its failures and its exit code.

use std::ops::ControlFlow;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Handle, SignalsInfo};

use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::kernel::signals;
use crate::sampler::{Control, Request, Sampler, Schedule, Update};

/// How long a signal waits for a reader that has stopped reading.
const PATIENCE: Duration = Duration::from_secs(2);

/// Runs on the sampling thread, since waking a second one would cost as much as the sample does.
/// While it blocks, the interval grows; the next sample has its true length.
pub trait Consumer: Send + 'static {
    fn sample(&mut self, setup: Arc<Setup>, sample: &Snapshot) -> anyhow::Result<()>;
    fn finish(&mut self) -> anyhow::Result<()>;
}

/// Ends the wait for signals when the sampling thread ends, even in a panic.
struct Closer(Handle);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Gives the launched command's exit code, or the consumer's first failure.
pub fn run(
    request: Request,
    schedule: Schedule,
    command: Option<Command>,
    mut consumer: impl Consumer,
) -> anyhow::Result<u8> {
    let launches = command.is_some();
    // nohup keeps its meaning. Once SIGXFSZ is caught, a file size limit is a failed write.
    let hangup = Some(SIGHUP).filter(|signal| !signals::is_ignored(*signal));
    let caught = [SIGINT, SIGQUIT, SIGTERM, SIGXFSZ].into_iter().chain(hangup);
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(caught)?;
    let mut closer = Some(Closer(signals.handle()));
    // Locked for as long as the consumer is at work.
    let outcome = Arc::new(Mutex::new(Ok(())));
    let shared = outcome.clone();
    let sampler = Sampler::start(request, schedule, command, move |update| {
        let mut outcome = shared.lock().unwrap_or_else(PoisonError::into_inner);
        match update {
            Update::Snapshot(setup, sample) if outcome.is_ok() => {
                *outcome = consumer.sample(setup, &sample);
            }
            Update::Ended(_) => {
                if outcome.is_ok() {
                    *outcome = consumer.finish();
                }
                closer.take();
            }
            _ => {}
        }
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    for signal in signals.forever().filter(|signal| signal.si_signo != SIGXFSZ) {
        // The terminal sends Ctrl-C to the command too, and a second one often means "skip the cleanup".
        let from_keyboard = signal.si_code == libc::SI_KERNEL && signal.si_signo != SIGHUP;
        if !(launches && from_keyboard) {
            sampler.controller().send(Control::Signal(signal.si_signo));
        }
        if stays_locked(&outcome) {
            signal_hook::low_level::emulate_default_handler(signal.si_signo)?;
        }
    }
    let ending = sampler.wait();
    let mut outcome = outcome.lock().unwrap_or_else(PoisonError::into_inner);
    std::mem::replace(&mut *outcome, Ok(())).map(|()| ending.exit_code)
}

fn stays_locked<T>(lock: &Mutex<T>) -> bool {
    const TRIES: u32 = 200;
    (0..TRIES).all(|_| {
        let locked = lock.try_lock().is_err();
        if locked {
            thread::sleep(PATIENCE / TRIES);
        }
        locked
    })
}
