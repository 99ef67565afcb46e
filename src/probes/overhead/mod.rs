//! How much counting slows a workload.
//!
//! A round runs the workload once without counters and once in each mode, in shuffled order, and
//! compares runs only within the round. So a machine that drifts or stalls widens the intervals,
//! and favours no mode.

mod counters;
mod results;
pub mod supervisor;
mod trial;
mod workloads;

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

pub use results::{CONFIDENCE, MIN_ROUNDS, Mode, Report, Row, Run, Verdict, Workload};
pub use workloads::Workers;

use self::counters::Layouts;
use self::trial::{RunError, Trial};
use super::vet;
use crate::kernel::sysfs::Sysfs;

const DEFAULT_TIME: Duration = Duration::from_secs(20);
const MAX_DEFAULT_ROUNDS: u32 = 100;
/// Of a built-in workload without counters. Many short runs resist noise better than few long ones.
const RUN_LENGTH: Duration = Duration::from_millis(20);

#[derive(Debug, Clone)]
pub struct Options {
    pub workloads: Vec<Workload>,
    /// What `Workload::Command` runs.
    pub command: Vec<OsString>,
    /// The control runs whether it is listed or not.
    pub modes: Vec<Mode>,
    /// Lists in perf's syntax. Without any, four software events, cycles and instructions.
    pub events: Vec<String>,
    pub event_dir: Option<PathBuf>,
    /// Between reads of the counters. Without it they are read only after the run.
    pub interval: Option<Duration>,
    /// Without it, as many as fit in the default time, but enough for an interval.
    pub rounds: Option<u32>,
    /// Without it a built-in workload is pinned to the last usable CPU, and a command to none.
    pub cpu: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            workloads: Workload::BUILT_IN.into(),
            command: Vec::new(),
            modes: Mode::ALL.into(),
            events: Vec::new(),
            event_dir: None,
            interval: None,
            rounds: None,
            cpu: None,
        }
    }
}

/// Sees the results between runs and during long ones, and may end the benchmark.
pub type Watch<'a> = dyn FnMut(&Report) -> ControlFlow<()> + 'a;

/// If `watch` ends it, the report holds the rounds that were finished.
pub fn measure(options: &Options, watch: &mut Watch<'_>) -> anyhow::Result<Report> {
    let sysfs = Arc::new(Sysfs::system());
    let cpu = *vet::usable_cpus(options.cpu)?.last().context("no CPU is usable")?;
    let layouts = Layouts::plan(options, &sysfs)?;
    let report = Report {
        command: options.command.iter().map(|word| word.to_string_lossy().into()).collect(),
        events: layouts.names.clone(),
        cpu: if options.command.is_empty() { Some(cpu) } else { options.cpu },
        interval_ns: options.interval.map(|interval| interval.as_nanos() as u64),
        notes: layouts.notes.clone(),
        ..Report::blank(&options.workloads, &options.modes)
    };
    let trial = Trial { options, layouts: &layouts, sysfs: &sysfs, cpu };
    let mut bench = Bench { trial, report, watch, start: Instant::now() };
    match bench.all_rounds() {
        Ok(()) => bench.report.progress = 1.0,
        Err(RunError::Stopped) => bench.report.progress = bench.report.progress.min(0.99),
        Err(RunError::Mode(reason)) => bail!("{reason}"),
        Err(RunError::Fatal(error)) => return Err(error),
    }
    bench.report.notes.extend(bench.report.caveats());
    Ok(bench.report)
}

struct Bench<'a, 'b> {
    trial: Trial<'a>,
    report: Report,
    watch: &'a mut Watch<'b>,
    start: Instant,
}

impl Bench<'_, '_> {
    fn all_rounds(&mut self) -> Result<(), RunError> {
        let options = self.trial.options;
        let sizes: Vec<u64> = options
            .workloads
            .iter()
            .map(|workload| self.size(*workload))
            .collect::<Result<_, _>>()?;
        loop {
            for (done, (workload, operations)) in options.workloads.iter().zip(&sizes).enumerate() {
                self.round(*workload, *operations, done)?;
            }
            self.report.rounds += 1;
            if self.progress(0.0) >= 1.0 {
                return Ok(());
            }
        }
    }

    /// `part` is how much of the current round is done.
    fn progress(&self, part: f64) -> f64 {
        let options = self.trial.options;
        let of = |rounds: u32| (f64::from(self.report.rounds) + part) / f64::from(rounds);
        let by_time = self.start.elapsed().div_duration_f64(DEFAULT_TIME);
        options.rounds.map_or(by_time.clamp(of(MAX_DEFAULT_ROUNDS), of(MIN_ROUNDS)), of).min(1.0)
    }

    fn run(&mut self, workload: Workload, mode: Mode, operations: u64) -> Result<Run, RunError> {
        let mut check_stop = || (self.watch)(&self.report);
        if check_stop().is_break() {
            return Err(RunError::Stopped);
        }
        self.trial.run(workload, mode, operations, &mut check_stop)
    }

    /// The operations that make a run of the wanted length. Finding out warms the workload up.
    fn size(&mut self, workload: Workload) -> Result<u64, RunError> {
        let interval = self.trial.options.interval;
        let mut operations = 1;
        loop {
            let run = self.run(workload, Mode::None, operations)?;
            let took = Duration::from_nanos(run.cpu_ns.max(1));
            if workload == Workload::Command {
                return Ok(1);
            } else if took >= RUN_LENGTH / 4 {
                let wanted = RUN_LENGTH.max(interval.unwrap_or_default());
                return Ok((operations as f64 * wanted.div_duration_f64(took)).ceil() as u64);
            }
            operations *= 4;
        }
    }

    fn round(
        &mut self,
        workload: Workload,
        operations: u64,
        workloads_done: usize,
    ) -> Result<(), RunError> {
        // A mode that has never worked gets a few more chances: a command may end before an attach.
        let hopeful = |row: &Row| !row.pairs.is_empty() || self.report.rounds < 3;
        let rows = self
            .report
            .rows
            .iter()
            .enumerate()
            .filter(|(_, row)| row.workload == workload && hopeful(row));
        // The turn with no row is the run that the others are compared with.
        let mut turns: Vec<Option<usize>> =
            rows.map(|(index, _)| Some(index)).chain([None]).collect();
        fastrand::shuffle(&mut turns);
        let (mut bare, mut counted) = (Run::default(), Vec::new());
        for (done, turn) in turns.iter().enumerate() {
            let part = workloads_done as f64 + done as f64 / turns.len() as f64;
            self.report.progress = self.progress(part / self.trial.options.workloads.len() as f64);
            let mode = turn.map_or(Mode::None, |index| self.report.rows[index].mode);
            match (self.run(workload, mode, operations), *turn) {
                (Ok(run), None) => bare = run,
                (Ok(run), Some(index)) => counted.push((index, run)),
                (Err(RunError::Mode(reason)), Some(index)) => {
                    let row = &mut self.report.rows[index];
                    if row.ratio.is_none() {
                        row.reason = Some(reason);
                    }
                }
                (Err(error), _) => return Err(error),
            }
        }
        for (index, run) in counted {
            let row = &mut self.report.rows[index];
            row.add(bare, run);
            if row.ratio.is_some() {
                row.reason = None;
            }
        }
        Ok(())
    }
}
