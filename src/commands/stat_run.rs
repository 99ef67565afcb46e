//! Carries `stat` out: one run or many, on one target or on several cgroups.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::counting::TargetArgs;
use super::headless::{self, Output};
use super::printing::{Printer, Stream};
use super::repeat::{RepeatArgs, Run};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::Snapshot;
use crate::report::stat::Options;
use crate::sampler::{Request, Schedule};

/// What the flags ask for.
pub struct Job {
    pub request: Request,
    pub schedule: Schedule,
    /// For the request, and for each of its companions.
    pub options: Vec<Options>,
}

/// It outlives a run, so that several can be printed as one.
#[derive(Clone)]
struct SharedPrinter {
    printer: Arc<Mutex<Printer>>,
    /// Each run is printed when it ends.
    prints_each_run: bool,
}

impl SharedPrinter {
    fn lock(&self) -> MutexGuard<'_, Printer> {
        self.printer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Output for SharedPrinter {
    fn interval(&mut self, setup: &Arc<Setup>, snapshot: &Snapshot) -> anyhow::Result<()> {
        self.lock().interval(setup, snapshot)
    }

    fn finish(&mut self) -> anyhow::Result<()> {
        if self.prints_each_run { self.lock().finish() } else { Ok(()) }
    }
}

struct Runs<'a> {
    request: Request,
    schedule: Schedule,
    target: &'a TargetArgs,
    printer: SharedPrinter,
}

impl Run for Runs<'_> {
    fn run(&mut self) -> anyhow::Result<u8> {
        for report in self.printer.lock().reports() {
            report.begin_run();
        }
        let outputs: Vec<Box<dyn Output>> = vec![Box::new(self.printer.clone())];
        headless::run(self.request.clone(), self.schedule, self.target.command(), outputs)
    }

    fn keep(&mut self, failed: bool) {
        for report in self.printer.lock().reports() {
            report.end_run(failed);
        }
    }
}

impl Job {
    pub fn run(
        self,
        target: &TargetArgs,
        repeat: &RepeatArgs,
        stream: Stream,
    ) -> anyhow::Result<u8> {
        let Self { request, schedule, options } = self;
        let printer = Arc::new(Mutex::new(Printer::new(options, stream)));
        let printer = SharedPrinter { printer, prints_each_run: !repeat.repeats() };
        let mut runs = Runs { request, schedule, target, printer };
        let outcome = repeat.each_run(&mut runs);
        // The runs before a failure are still worth their figures.
        if repeat.repeats()
            && let Err(failure) = runs.printer.lock().finish()
            && !crate::error::is_closed_pipe(&failure)
        {
            return Err(failure);
        }
        outcome
    }
}
