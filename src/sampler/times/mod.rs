//! Where the target's time went, according to procfs.

mod cpu_times;
mod proc_times;

use std::io;
use std::time::{Duration, Instant};

use super::counters::{Counters, Start};
use super::scope::Scope;
use super::tasks::Tracker;
use crate::analysis::snapshot::Snapshot;
use cpu_times::CpuTimes;
use proc_times::ProcTimes;

pub enum TimeSource {
    Nothing,
    Cpus {
        times: CpuTimes,
        wants_split: bool,
    },
    /// With `wakes`, snapshots are too rare to bring their own looks at procfs.
    Tasks {
        times: ProcTimes,
        wakes: bool,
    },
}

impl TimeSource {
    /// `time_split` says whether the output has a place for these times.
    pub fn new(
        counters: &Counters,
        scope: &mut Scope,
        start: Start,
        time_split: bool,
        interval: Option<Duration>,
    ) -> io::Result<Self> {
        let has_topdown = counters.setup().cores.iter().any(|core| core.topdown.is_some());
        let wants_split = time_split && !has_topdown;
        if scope.target.is_whole_cpus() {
            if !time_split && interval.is_some_and(|length| length < cpu_times::FINE_WINDOW) {
                return Ok(Self::Nothing);
            }
            let times = CpuTimes::new(&counters.online_cpus().unwrap_or_default())?;
            return Ok(Self::Cpus { times, wants_split });
        }
        if !time_split || !scope.can_read_procfs() {
            return Ok(Self::Nothing);
        }
        let mut times = ProcTimes::new(wants_split);
        if start == Start::Running {
            times.start_from(&mut scope.tasks);
        }
        let wakes = interval.is_none_or(|length| length > proc_times::LONGEST_WAIT);
        Ok(Self::Tasks { times, wakes })
    }

    pub fn next_due(&self) -> Option<Instant> {
        match self {
            Self::Tasks { times, wakes: true } => Some(times.overdue_at()),
            _ => None,
        }
    }

    pub fn run_due_work(&mut self, tasks: &mut Tracker, now: Instant) {
        if self.next_due().is_some_and(|due| due <= now)
            && let Self::Tasks { times, .. } = self
        {
            times.update(tasks);
        }
    }

    pub fn add_to(
        &mut self,
        snapshot: &mut Snapshot,
        counters: &Counters,
        tasks: &mut Tracker,
        is_last: bool,
    ) {
        match self {
            Self::Nothing => {}
            Self::Cpus { times, wants_split } => {
                let split = times.split(|cpu| counters.counts_cpu(cpu));
                snapshot.busy_ns = times.busy_ns(snapshot.interval_ns);
                if *wants_split {
                    snapshot.time_split = split;
                }
            }
            Self::Tasks { times, .. } => {
                if is_last || times.is_due() {
                    times.update(tasks);
                }
                (snapshot.time_split, snapshot.threads) = (times.take_split(), times.threads());
            }
        }
    }
}
