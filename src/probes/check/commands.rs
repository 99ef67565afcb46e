//! Times the commands of `--time`.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::Signal;
use nix::sys::time::TimeValLike;
use signal_hook::iterator::Signals;

use super::costs::Samples;
use super::run::{Cost, CostKind, Timing};
use crate::kernel::known_work::calibration_loop;
use crate::kernel::process::restore_descriptor_limit;
use crate::kernel::signals::is_ignored;
use crate::kernel::trial::on_cpus;
use crate::message::NotChecked;
use crate::probes::descendants;
use crate::probes::vet::usable_cpus;

const MOST_RUNS: usize = 5;
/// No further run starts after this long, so a command that has become very slow runs only once.
const BUDGET: Duration = Duration::from_secs(2);
/// Several of the scheduler's slices, so that competitors get their share.
const CALIBRATION: Duration = Duration::from_millis(25);
const CALIBRATED_CPUS: usize = 8;

/// How long a command gets to clean up after a signal, before it is killed.
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(1);

/// Held for good once a signal has come: no command starts, and no result is reported, after it.
static ENDING: Mutex<()> = Mutex::new(());

/// From now on, a signal that ends pmcwatch first ends the timed command and its descendants.
pub fn end_commands_on_signal() -> io::Result<()> {
    let ending = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];
    // Under nohup, a hangup must end neither.
    let caught = ending.map(|signal| signal as i32).into_iter().filter(|at| !is_ignored(*at));
    let mut signals = Signals::new(caught)?;
    descendants::adopt_orphans()?;
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        let Some(number) = signals.forever().next() else { return };
        let _ending = ENDING.lock();
        if let Ok(signal) = Signal::try_from(number) {
            descendants::ask_to_end(signal, TIME_TO_CLEAN_UP);
        }
        descendants::kill_all();
        let _ = signal_hook::low_level::emulate_default_handler(number);
    })?;
    Ok(())
}

fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let unless_ending = || ENDING.lock().unwrap_or_else(PoisonError::into_inner);
    let mut child = {
        let _starting = unless_ending();
        command.spawn()?
    };
    let status = child.wait();
    drop(unless_ending());
    status
}

/// Gives the wall time of a run that succeeds.
fn time_once(command: &mut Command, timeout: Option<Duration>) -> Result<Duration, NotChecked> {
    let not_started = |error: io::Error| NotChecked::CommandNotStarted { error: error.to_string() };
    let (running, ended) = mpsc::channel::<()>();
    // A thread of its own watches the clock, so that the timed wait needs no polling.
    let watch = move || {
        let has_expired = ended.recv_timeout(timeout?) == Err(RecvTimeoutError::Timeout);
        if !has_expired {
            return None;
        }
        descendants::ask_to_end(Signal::SIGTERM, TIME_TO_CLEAN_UP);
        descendants::kill_all();
        timeout
    };
    let watchdog = std::thread::Builder::new().spawn(watch).map_err(not_started)?;
    let start = Instant::now();
    let status = run(command);
    let took = start.elapsed();
    drop(running);
    if let Ok(Some(timeout)) = watchdog.join() {
        return Err(NotChecked::CommandTimedOut { timeout });
    }
    match status.map_err(not_started)? {
        status if status.success() => Ok(took),
        status => Err(NotChecked::CommandFailed { status: status.to_string() }),
    }
}

pub fn time(command: &str, timeout: Option<Duration>) -> Cost {
    Cost::new(CostKind::Command, command, "", timing(command, timeout))
}

fn timing(text: &str, timeout: Option<Duration>) -> Result<Timing, NotChecked> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "--", text]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    restore_descriptor_limit(&mut command);
    let (mut samples, mut spent) = (Samples::default(), Duration::ZERO);
    let cpu_before_ns = children_cpu_ns();
    for _ in 0..MOST_RUNS {
        let took = time_once(&mut command, timeout)?;
        samples.add(took.as_nanos() as f64, contended_calibration_ns());
        spent += took;
        if spent >= BUDGET {
            break;
        }
    }
    let cpu_ns = children_cpu_ns().zip(cpu_before_ns).map(|(after, before)| after - before);
    Ok(Timing { cpu_share: cpu_ns.map(|ns| ns / spent.as_nanos() as f64), ..samples.timing()? })
}

fn children_cpu_ns() -> Option<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
    Some((usage.user_time() + usage.system_time()).num_microseconds() as f64 * 1e3)
}

/// The calibration loop's wall time, with the waits for a CPU that a command has too. A command can
/// use every CPU, so they are all loaded at once and the slowest counts.
fn contended_calibration_ns() -> f64 {
    let mean_ns = || {
        let (start, mut loops) = (Instant::now(), 0.0);
        while loops == 0.0 || start.elapsed() < CALIBRATION {
            calibration_loop();
            loops += 1.0;
        }
        start.elapsed().as_nanos() as f64 / loops
    };
    let cpus = usable_cpus(None).unwrap_or_default();
    let slowest = std::thread::scope(|scope| {
        let start =
            |cpu| std::thread::Builder::new().spawn_scoped(scope, move || on_cpus(&[cpu], mean_ns));
        let threads: Vec<_> = cpus.iter().copied().take(CALIBRATED_CPUS).flat_map(start).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()?).reduce(f64::max)
    });
    slowest.unwrap_or_else(mean_ns)
}
