//! One run of a workload in one mode.

use std::collections::BTreeSet;
use std::io;
use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use super::counters::{Counters, Layout};
use super::keeper::Keeper;
use super::{Crew, Mode, Options, Run, Workload};
use crate::kernel::descriptor::{self, Inherit, Subject};
use crate::kernel::refusal;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::tasks::{self, Family};
use crate::message::Privilege;

/// How soon a run notices that it should stop, and at the latest a command's new thread.
const ATTENTION: Duration = Duration::from_millis(100);

pub enum Setback {
    /// This mode does not work here, for the reason given. Others may.
    Mode(String),
    Stopped,
    Fatal(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self::Fatal(error.into())
    }
}

pub struct Trial<'a> {
    pub options: &'a Options,
    pub layout: &'a Layout,
    pub sysfs: &'a Sysfs,
    /// For the built-in workloads.
    pub cpu: u32,
}

type Heed<'a> = dyn FnMut() -> ControlFlow<()> + 'a;

impl Trial<'_> {
    pub fn run(
        &self,
        workload: Workload,
        mode: Mode,
        operations: u64,
        heed: &mut Heed<'_>,
    ) -> Result<Run, Setback> {
        let mut counters = Counters::default();
        if mode == Mode::System {
            for cpu in self.sysfs.online_cpus() {
                counters
                    .add(self.layout, Subject::Cpu(cpu), Default::default())
                    .map_err(|error| self.refusal(&error, Privilege::SystemWide))?;
            }
        }
        let run = match workload {
            Workload::Command => self.command(mode, &mut counters, heed),
            _ => self.built_in(workload, mode, operations, &mut counters, heed),
        }?;
        if mode != Mode::None {
            counters.confirm().map_err(|error| Setback::Mode(error.to_string()))?;
        }
        Ok(run)
    }

    fn built_in(
        &self,
        workload: Workload,
        mode: Mode,
        operations: u64,
        counters: &mut Counters,
        heed: &mut Heed<'_>,
    ) -> Result<Run, Setback> {
        // A parent of their own, so that the threads inherit its events and nothing else is counted.
        let launch = || -> Result<Crew, Setback> {
            if mode == Mode::Launch {
                let options =
                    descriptor::Options { inherit: Inherit::Everything, ..Default::default() };
                counters
                    .add(self.layout, Subject::THIS_THREAD, options)
                    .map_err(|error| self.refusal(&error, Privilege::OwnUserMode))?;
            }
            Crew::start(workload, self.cpu).map_err(|error| {
                anyhow::anyhow!("cannot start the threads of {}: {error}", workload.name()).into()
            })
        };
        let launched = thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, launch).map(|parent| parent.join())
        })?;
        let mut crew = launched.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        for tid in crew.tids().iter().filter(|_| mode == Mode::Attach) {
            counters
                .add(self.layout, Subject::Task(*tid), Default::default())
                .map_err(|error| self.refusal(&error, Privilege::OwnUserMode))?;
        }
        crew.run(operations.div_ceil(20))?;
        crew.begin(operations);
        self.attend(counters, heed, |_, timeout| Ok(crew.wait(timeout)?))
    }

    fn command(
        &self,
        mode: Mode,
        counters: &mut Counters,
        heed: &mut Heed<'_>,
    ) -> Result<Run, Setback> {
        let mut keeper = Keeper::start(&self.options.command, self.options.cpu)?;
        if mode == Mode::Launch {
            let options = descriptor::Options {
                inherit: Inherit::Everything,
                enable_on_exec: true,
                ..Default::default()
            };
            counters
                .add(self.layout, Subject::Task(keeper.pid()), options)
                .map_err(|error| self.refusal(&error, Privilege::OwnUserMode))?;
        }
        let mut family = Family::new(&[keeper.pid()], true);
        // The first listing reads every process, so it is done before the clock starts.
        family.processes();
        let mut known: BTreeSet<u32> = tasks::threads(keeper.pid()).into_iter().collect();
        let mut pause = Duration::from_millis(1);
        keeper.begin()?;
        self.attend(counters, heed, |counters, timeout| {
            // Every mode looks for new threads, so that the looking is not billed to one of them.
            for tid in family.processes().into_iter().flat_map(tasks::threads) {
                if known.insert(tid) && mode == Mode::Attach {
                    match counters.add(self.layout, Subject::Task(tid), Default::default()) {
                        Err(error)
                            if tasks::thread_stat(tid)
                                .is_some_and(|stat| !tasks::is_dead(&stat))
                                && !is_gone(&error) =>
                        {
                            return Err(self.refusal(&error, Privilege::OwnUserMode));
                        }
                        _ => {}
                    }
                }
            }
            pause = (pause * 2).min(ATTENTION);
            Ok(keeper.wait(timeout.min(pause))?)
        })
    }

    /// Waits for the run to end, and meanwhile reads the counters at each interval.
    fn attend(
        &self,
        counters: &mut Counters,
        heed: &mut Heed<'_>,
        mut wait: impl FnMut(&mut Counters, Duration) -> Result<Option<Run>, Setback>,
    ) -> Result<Run, Setback> {
        // Starting half an interval in gives a short run its fair number of reads.
        let mut next_read =
            self.options.interval.map(|interval| (Instant::now() + interval / 2, interval));
        let mut heeded = Instant::now();
        loop {
            let until_read = next_read
                .map_or(ATTENTION, |(due, _)| due.saturating_duration_since(Instant::now()));
            if let Some(run) = wait(counters, until_read.min(ATTENTION))? {
                return Ok(run);
            }
            if let Some((due, interval)) =
                next_read.as_mut().filter(|(due, _)| *due <= Instant::now())
            {
                counters.read();
                *due = (*due + *interval).max(Instant::now());
            }
            if heeded.elapsed() >= ATTENTION {
                heeded = Instant::now();
                if heed().is_break() {
                    return Err(Setback::Stopped);
                }
            }
        }
    }

    fn refusal(&self, error: &io::Error, privilege: Privilege) -> Setback {
        Setback::Mode(match error.raw_os_error() {
            _ if refusal::is_denial(error) => {
                format!("needs more privilege: {}", refusal::explain(privilege, error, self.sysfs))
            }
            Some(libc::EMFILE) => {
                "too many descriptors: raise `ulimit -Hn`, or give fewer events".into()
            }
            _ => {
                format!("the events do not open together: give fewer, or drop the braces ({error})")
            }
        })
    }
}

/// A thread that is on its way out refuses events before procfs shows it as dead.
fn is_gone(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ESRCH | libc::ENODEV))
}
