//! One run of a workload in one mode.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use super::counters::{Layouts, RunCounters};
use super::supervisor::Supervisor;
use super::{Mode, Options, Run, Workers, Workload};
use crate::kernel::descriptor::{self, Inherit, Subject};
use crate::kernel::refusal;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::tasks;
use crate::message::{NotMeasured, Privilege};
use crate::probes::family::Family;
use crate::sampler::OpenError;

/// How soon a run notices that it should stop, and at the latest a command's new thread.
const POLL_PERIOD: Duration = Duration::from_millis(100);

pub enum RunError {
    /// This mode does not work here, for the reason given. Others may.
    Mode(NotMeasured),
    Stopped,
    Fatal(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for RunError {
    fn from(error: E) -> Self {
        Self::Fatal(error.into())
    }
}

pub struct Trial<'a> {
    pub options: &'a Options,
    pub layouts: &'a Layouts,
    pub sysfs: &'a Sysfs,
    /// For the built-in workloads.
    pub cpu: u32,
}

type CheckStop<'a> = dyn FnMut() -> ControlFlow<()> + 'a;

impl Trial<'_> {
    pub fn run(
        &self,
        workload: Workload,
        mode: Mode,
        operations: u64,
        check_stop: &mut CheckStop<'_>,
    ) -> Result<Run, RunError> {
        let mut counters = match (mode, &self.layouts.on_cpus) {
            (Mode::System, Some(Ok(on_cpus))) => RunCounters::new(on_cpus),
            (Mode::System, Some(Err(rule))) => {
                return Err(RunError::Mode(NotMeasured::NeedsPrivilege(rule.clone())));
            }
            _ => RunCounters::new(&self.layouts.on_threads),
        };
        if mode == Mode::System {
            for cpu in self.sysfs.online_cpus() {
                counters
                    .open_on(Subject::Cpu(cpu), Default::default())
                    .map_err(|error| self.refusal(&error, Privilege::SystemWide))?;
            }
        }
        let run = match workload {
            Workload::Command => self.command(mode, &mut counters, check_stop),
            _ => self.built_in(workload, mode, operations, &mut counters, check_stop),
        }?;
        // Counters that never ran cost nothing, and would pass for cheap ones.
        if mode != Mode::None && !counters.finish() {
            return Err(RunError::Mode(NotMeasured::NeverCounted));
        }
        Ok(run)
    }

    fn built_in(
        &self,
        workload: Workload,
        mode: Mode,
        operations: u64,
        counters: &mut RunCounters<'_>,
        check_stop: &mut CheckStop<'_>,
    ) -> Result<Run, RunError> {
        // The threads get a parent of their own, whose events nothing else inherits.
        let launch = || -> Result<Workers, RunError> {
            if mode == Mode::Launch {
                let options =
                    descriptor::Options { inherit: Inherit::Everything, ..Default::default() };
                counters
                    .open_on(Subject::THIS_THREAD, options)
                    .map_err(|error| self.refusal(&error, Privilege::OwnUserMode))?;
            }
            Workers::start(workload, self.cpu).map_err(|error| {
                anyhow::anyhow!("cannot start the threads of {}: {error}", workload.name()).into()
            })
        };
        let launched = thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, launch).map(|parent| parent.join())
        })?;
        let mut workers = launched.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        if mode == Mode::Attach {
            for tid in workers.tids() {
                counters
                    .open_on(Subject::Task(*tid), Default::default())
                    .map_err(|error| self.refusal(&error, Privilege::OwnUserMode))?;
            }
        }
        workers.run(operations.div_ceil(20))?;
        workers.begin(operations);
        self.wait_and_read(counters, check_stop, |_, timeout| Ok(workers.wait(timeout)?))
    }

    fn command(
        &self,
        mode: Mode,
        counters: &mut RunCounters<'_>,
        check_stop: &mut CheckStop<'_>,
    ) -> Result<Run, RunError> {
        let mut supervisor = Supervisor::start(&self.options.command, self.options.cpu)?;
        if mode == Mode::Launch {
            let options = descriptor::Options {
                inherit: Inherit::Everything,
                enable_on_exec: true,
                ..Default::default()
            };
            counters
                .open_on(Subject::Task(supervisor.pid()), options)
                .map_err(|error| self.refusal(&error, Privilege::OwnUserMode))?;
        }
        let mut family = Family::of(supervisor.pid());
        // The first listing reads every process, so it is done before the clock starts.
        family.processes();
        let mut known: BTreeSet<u32> = tasks::list_threads(supervisor.pid())?.into_iter().collect();
        let mut pause = Duration::from_millis(1);
        supervisor.begin()?;
        self.wait_and_read(counters, check_stop, |counters, timeout| {
            // Every mode looks for new threads, so that the looking is not billed to one of them.
            for pid in family.processes() {
                for tid in tasks::list_threads(pid)? {
                    if known.insert(tid)
                        && mode == Mode::Attach
                        && let Err(error) = counters.open_on(Subject::Task(tid), Default::default())
                        && !is_gone(tid, &error)
                    {
                        return Err(self.refusal(&error, Privilege::OwnUserMode));
                    }
                }
            }
            pause = (pause * 2).min(POLL_PERIOD);
            Ok(supervisor.wait(timeout.min(pause))?)
        })
    }

    /// Waits for the run to end, and meanwhile reads the counters at each interval.
    fn wait_and_read(
        &self,
        counters: &mut RunCounters<'_>,
        check_stop: &mut CheckStop<'_>,
        mut wait: impl FnMut(&mut RunCounters<'_>, Duration) -> Result<Option<Run>, RunError>,
    ) -> Result<Run, RunError> {
        // Starting half an interval in gives a short run its fair number of reads.
        let mut next_read =
            self.options.interval.map(|interval| (Instant::now() + interval / 2, interval));
        let mut checked_at = Instant::now();
        loop {
            let until_read = next_read
                .map_or(POLL_PERIOD, |(due, _)| due.saturating_duration_since(Instant::now()));
            if let Some(run) = wait(counters, until_read.min(POLL_PERIOD))? {
                return Ok(run);
            }
            if let Some((due, interval)) =
                next_read.as_mut().filter(|(due, _)| *due <= Instant::now())
            {
                counters.read();
                *due = (*due + *interval).max(Instant::now());
            }
            if checked_at.elapsed() >= POLL_PERIOD {
                checked_at = Instant::now();
                if check_stop().is_break() {
                    return Err(RunError::Stopped);
                }
            }
        }
    }

    fn refusal(&self, error: &OpenError, privilege: Privilege) -> RunError {
        RunError::Mode(match error.cause.raw_os_error() {
            _ if refusal::is_denial(&error.cause) => {
                NotMeasured::NeedsPrivilege(refusal::explain(privilege, &error.cause, self.sysfs))
            }
            Some(libc::EMFILE) => NotMeasured::TooManyDescriptors,
            _ => NotMeasured::OpenFailed { error: error.to_string() },
        })
    }
}

/// A thread that is on its way out refuses events before procfs shows it as dead.
fn is_gone(tid: u32, error: &OpenError) -> bool {
    let has_ended = |stat: Option<_>| stat.as_ref().is_none_or(tasks::is_dead);
    error.is(libc::ESRCH) || error.is(libc::ENODEV) || tasks::read_thread(tid).is_ok_and(has_ended)
}
