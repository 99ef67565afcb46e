//! Where the target's time went, according to the scheduler.

pub mod cpu_times;
mod process_ticks;
mod task_times;
mod thread_ledger;
pub mod thread_window;
mod throttling;

use std::io;
use std::time::{Duration, Instant};

use super::attribution::Attribution;
use super::counters::{Counters, Start};
use super::scope::Scope;
use super::tasks::{TaskId, Tracker};
use crate::analysis::snapshot::Snapshot;
use crate::analysis::time_split::TimeSplit;
use cpu_times::CpuTimes;
use task_times::TaskTimes;

pub struct TimeSource {
    /// With whole CPUs as the target.
    cpus: Option<CpuTimes>,
    /// With any other target, and while threads have rows.
    tasks: Option<TaskTimes>,
    /// The output has a place for these times.
    is_wanted: bool,
    /// Snapshots are too rare to bring their own looks at the tasks.
    wakes: bool,
}

impl TimeSource {
    pub fn new(
        counters: &Counters,
        scope: &mut Scope,
        start: Start,
        is_wanted: bool,
        interval: Option<Duration>,
    ) -> io::Result<Self> {
        let wakes = interval.is_none_or(|length| length > 4 * task_times::PERIOD);
        let mut source = Self { cpus: None, tasks: None, is_wanted, wakes };
        if scope.target.is_whole_cpus() {
            if is_wanted || interval.is_none_or(|length| length >= cpu_times::FINE_WINDOW) {
                source.cpus = Some(CpuTimes::new(&counters.online_cpus().unwrap_or_default())?);
            }
        } else if is_wanted && scope.can_read_procfs() {
            if scope.is_cgroup() {
                scope.tasks.follow(counters.events().sysfs())?;
            }
            source.start_tasks(&mut scope.tasks, start == Start::Held);
        }
        Ok(source)
    }

    fn start_tasks(&mut self, tracker: &mut Tracker, is_new: bool) {
        match TaskTimes::start(tracker, is_new) {
            Ok(times) => self.tasks = Some(times),
            Err(error) => tracker.note_failure(&error),
        }
    }

    /// Whole CPUs need the tasks' times only for rows.
    pub fn set_rows(&mut self, per_thread: bool, is_sliced: bool, tracker: &mut Tracker) {
        if self.cpus.is_some() && self.is_wanted {
            if !per_thread && !is_sliced {
                self.tasks = None;
            } else if self.tasks.is_none() {
                self.start_tasks(tracker, false);
            }
        }
        if let Some(times) = &mut self.tasks {
            times.set_per_thread(per_thread);
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        if self.wakes { self.tasks.as_ref().map(TaskTimes::next_due) } else { None }
    }

    pub fn run_due_work(
        &mut self,
        tracker: &mut Tracker,
        mut attribution: Option<&mut Attribution>,
        now: Instant,
    ) {
        let Some(times) = &mut self.tasks else { return };
        times.collect_ended(tracker, attribution.as_deref_mut());
        if self.wakes && times.next_due() <= now {
            times.update(tracker, attribution);
        }
    }

    /// Before a snapshot, if a window is due to close.
    pub fn close_window(
        &mut self,
        tracker: &mut Tracker,
        mut attribution: Option<&mut Attribution>,
        is_last: bool,
    ) {
        let Some(times) = &mut self.tasks else { return };
        times.collect_ended(tracker, attribution.as_deref_mut());
        if is_last || times.next_due() <= Instant::now() {
            times.update(tracker, attribution);
        }
    }

    pub fn add_to(&mut self, snapshot: &mut Snapshot, counters: &Counters) {
        if let Some(times) = &mut self.tasks {
            snapshot.threads = times.threads();
            if let Some((whole, mut by_thread)) = times.take() {
                if let Some(rows) = &mut snapshot.per_thread {
                    for (position, thread) in (0..).zip(rows.threads.iter()) {
                        if let Some(own) = by_thread.remove(&TaskId(thread.born)) {
                            rows.times
                                .push((position, TimeSplit { window_ns: whole.window_ns, ..own }));
                        }
                    }
                }
                snapshot.time_split = Some(whole);
            }
        }
        if let Some(times) = &mut self.cpus {
            let split = times.split(|cpu| counters.counts_cpu(cpu));
            snapshot.busy_ns = times.busy_ns(snapshot.interval_ns);
            snapshot.time_split = if self.is_wanted { split } else { None };
        }
    }
}
