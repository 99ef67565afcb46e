//! Bills the slices of the CPUs' counters to processes and threads.

mod cgroups;
mod lives;
mod processes;
mod threads;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::os::unix::fs::MetadataExt;

use super::counters::{Slice, Slices};
use super::tasks::{Tracker, Urgency};
use crate::analysis::processes::ProcessSource;
use crate::analysis::snapshot::Snapshot;
use crate::analysis::time_split::TimeSplit;
use crate::kernel::process::monotonic_ns;
use crate::kernel::switch_records::NO_ID;
use crate::kernel::task_log::{Logged, TaskEvent};
use crate::message::Warning;
use processes::{ProcessAccounts, Windows};
use threads::ThreadAccounts;

/// A task runs on for a while after the record of its exit.
const TEARDOWN_NS: u64 = 300_000_000;
const SETTLE_PERIOD_NS: u64 = 200_000_000;

/// The record of a thread's exit.
#[derive(Debug, Clone, Copy)]
struct Exit {
    time_ns: u64,
    pid: u32,
    tid: u32,
}

pub struct Attribution {
    processes: ProcessAccounts,
    threads: Option<ThreadAccounts>,
    lists_processes: bool,
    /// For each CPU, the exits that no slice has passed yet.
    exits: BTreeMap<u32, VecDeque<Exit>>,
    /// The threads that have run since it was last taken.
    ran: HashSet<u32>,
    /// In this interval. Counts may then be under a parent's name, or none.
    has_lost_tasks: bool,
    settled_ns: u64,
    /// The windows of the times that have closed in this interval, and when the last one did.
    window_ns: u64,
    window_closed_ns: u64,
}

impl Attribution {
    pub fn new(tracker: &mut Tracker, lists_processes: bool) -> Self {
        tracker.open_journal();
        Self {
            processes: ProcessAccounts::new(),
            threads: None,
            lists_processes,
            exits: BTreeMap::new(),
            ran: HashSet::new(),
            has_lost_tasks: false,
            settled_ns: monotonic_ns(),
            window_ns: 0,
            window_closed_ns: monotonic_ns(),
        }
    }

    pub fn set_per_thread(&mut self, wanted: bool) {
        if wanted != self.threads.is_some() {
            self.threads = wanted.then(ThreadAccounts::new);
        }
    }

    /// Takes in the slices that have become known.
    pub fn bill(&mut self, slices: &mut Slices, tracker: &mut Tracker) {
        // In this order, the birth of every slice's task is among the task records.
        let known = slices.take_slices();
        tracker.drain();
        for (logged, id) in tracker.take_journal() {
            self.has_lost_tasks |= logged.event == TaskEvent::Lost;
            self.processes.apply(&logged);
            let Logged { time_ns, cpu, pid, .. } = logged;
            if let Some(threads) = &mut self.threads {
                threads.apply(&logged, id, self.processes.name_of(pid, time_ns));
            }
            if let TaskEvent::Exit { tid } = logged.event {
                self.exits.entry(cpu).or_default().push_back(Exit { time_ns, pid, tid });
                if id.is_some() && slices.covers(cpu) {
                    self.processes.see_exit(pid, time_ns);
                }
            }
        }
        for (cpu, rota, slice) in &known {
            let Some((pid, tid)) = self.owner(*cpu, slice) else { continue };
            let time_ns = slice.between_ns.1;
            self.processes.tally(pid, time_ns, slice.occupant.cgroup).add_slice(rota, slice);
            self.ran.insert(tid);
            if let Some(threads) = &mut self.threads
                && tid != 0
            {
                threads.tally(tid, time_ns).add_slice(rota, slice);
            }
        }
        let now_ns = monotonic_ns();
        if self.settled_ns + SETTLE_PERIOD_NS < now_ns {
            self.settle(tracker, now_ns);
        }
    }

    /// A reaped task has no id left at its last switch. It is the one whose exit was recorded in
    /// that slice; if the slice has none, it cannot be known.
    fn owner(&mut self, cpu: u32, slice: &Slice) -> Option<(u32, u32)> {
        if slice.occupant.tid != NO_ID && slice.occupant.pid != NO_ID {
            return Some((slice.occupant.pid, slice.occupant.tid));
        }
        let (from_ns, to_ns) = slice.between_ns;
        let exits = self.exits.get_mut(&cpu)?;
        exits.drain(..exits.partition_point(|exit| exit.time_ns < from_ns));
        let exit = exits.iter().take_while(|exit| exit.time_ns <= to_ns).last()?;
        Some((exit.pid, exit.tid))
    }

    fn settle(&mut self, tracker: &Tracker, now_ns: u64) {
        self.settled_ns = now_ns;
        self.processes.settle(tracker.registry(), now_ns);
        if let Some(threads) = &mut self.threads {
            threads.settle(now_ns);
        }
        for exits in self.exits.values_mut() {
            exits.retain(|exit| now_ns < exit.time_ns + TEARDOWN_NS);
        }
    }

    pub fn take_threads_that_ran(&mut self) -> HashSet<u32> {
        std::mem::take(&mut self.ran)
    }

    /// Adds the time of one of the process's threads.
    pub fn add_time(&mut self, pid: u32, split: &TimeSplit) {
        self.processes.add_time(pid, split);
    }

    /// The times that have been added now cover this much more.
    pub fn add_window(&mut self, window_ns: u64) {
        self.window_ns += window_ns;
        self.window_closed_ns = monotonic_ns();
    }

    /// Gives the snapshot its rows, once the slices have ended the interval.
    pub fn add_to(&mut self, snapshot: &mut Snapshot, slices: &mut Slices, tracker: &mut Tracker) {
        let started_ns = monotonic_ns();
        tracker.refresh(Urgency::Now);
        self.bill(slices, tracker);
        let mut report = slices.begin_interval();
        report.is_short |= std::mem::take(&mut self.has_lost_tasks);
        self.settle(tracker, started_ns);
        let registry = tracker.registry();
        let windows = Windows {
            interval_ns: snapshot.interval_ns,
            closed_ns: std::mem::take(&mut self.window_ns),
            open_ns: started_ns.saturating_sub(self.window_closed_ns),
        };
        let mut processes = self.processes.take(registry, &report, windows);
        if self.lists_processes && self.processes.cgroups_are_unknown() {
            for process in &mut processes.processes {
                process.cgroup = None;
            }
            snapshot.warnings.push(Warning::CgroupsUnknown);
        }
        processes.descriptors = report.descriptors;
        processes.slowdown =
            report.cost_ns.map(|ns| ns as f64 / snapshot.interval_ns.max(1) as f64);
        if !report.timer_cpus.is_empty() {
            processes.source = ProcessSource::Timer;
            let (cpus, per_second) = (report.timer_cpus, report.spared_per_second as u64);
            snapshot.warnings.push(Warning::RowsByTimer { cpus, per_second });
        }
        if report.is_short {
            snapshot.warnings.push(Warning::RowsFallShort);
        }
        snapshot.per_process = self.lists_processes.then_some(processes);
        if let Some(threads) = &mut self.threads {
            let mut rows = threads.take(registry, report.is_short, started_ns);
            (rows.descriptors, rows.cost_ns) = (report.descriptors, monotonic_ns() - started_ns);
            snapshot.per_thread = Some(rows);
        }
    }
}

/// Inside a PID namespace, the tasks outside it have the idle tasks' id.
fn idle_name() -> &'static str {
    const FIRST_NAMESPACE: u64 = 0xEFFF_FFFC;
    let namespace = std::fs::metadata("/proc/self/ns/pid").map(|link| link.ino());
    if namespace.is_ok_and(|inode| inode != FIRST_NAMESPACE) { "idle or outside" } else { "idle" }
}
