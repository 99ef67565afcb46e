//! Counters on single threads. They run beside the inherited ones, which give the totals.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attach::open_thread;
use super::descriptor_limit::{SPARE, make_room};
use super::excess;
use super::group_spec::{self, GroupSpec};
use super::open_group::ReadPass;
use super::site::SiteCounters;
use crate::analysis::rows::MAX_EXITED;
use crate::analysis::snapshot::{PerThread, Reading, Site, Thread, ThreadState};
use crate::kernel::descriptor::Options;
use crate::kernel::{process, tasks};
use crate::message::Warning;
use crate::sampler::tasks::{Population, TaskId, Tracker, Urgency};
use crate::text::plural;

/// What a new thread does before the next scan goes to "other".
const SCAN_PERIOD: Duration = Duration::from_millis(20);
/// Scans of many threads are spaced to cost a twentieth of a CPU at most.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(1);
/// Where no record tells of a new name, that of a thread that runs is read this often.
const NAME_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Row {
    thread: Thread,
    pid: u32,
    /// In clock ticks since boot.
    started: u64,
    /// None once it has ended, and while the layout changes.
    counters: Option<SiteCounters>,
    /// The last readings of counters that have closed.
    closed: Vec<Reading>,
    name_due: Instant,
    ran_since_named: bool,
}

impl Row {
    fn close_counters(&mut self) {
        if let Some(counters) = self.counters.take() {
            counters.close(&mut ReadPass::new(Duration::ZERO), &mut self.closed);
        }
    }
}

#[derive(Debug)]
pub struct ThreadRows {
    rows: BTreeMap<TaskId, Row>,
    /// The threads for the next snapshot, while they are those of the last.
    published: Option<Arc<Vec<Thread>>>,
    /// That of the registry at the last scan.
    scanned_version: Option<u64>,
    next_scan: Instant,
    refused: BTreeSet<TaskId>,
    /// Threads that wait for descriptors.
    waiting: usize,
    descriptors_per_row: usize,
    /// What the rest of pmcwatch takes, and the hard limit.
    other_descriptors: usize,
    descriptor_limit: u64,
    cost: Duration,
}

impl ThreadRows {
    pub(super) fn open(
        tasks: &mut Tracker,
        specs: &[GroupSpec],
        options: Options,
    ) -> anyhow::Result<Self> {
        let threads = tasks.registry().threads().count();
        let what = format!("{} one by one", plural(threads, "thread"));
        make_room(threads * group_spec::descriptors(specs), &what)?;
        let mut rows = Self {
            rows: BTreeMap::new(),
            published: None,
            scanned_version: None,
            next_scan: Instant::now() + SCAN_PERIOD,
            refused: BTreeSet::new(),
            waiting: 0,
            descriptors_per_row: group_spec::descriptors(specs),
            other_descriptors: process::open_descriptors()? + SPARE,
            descriptor_limit: process::raise_descriptor_limit()?,
            cost: Duration::ZERO,
        };
        rows.open_missing(tasks, specs, options, false);
        Ok(rows)
    }

    pub fn next_scan(&self) -> Instant {
        self.next_scan
    }

    fn counters(&mut self) -> impl Iterator<Item = &mut SiteCounters> {
        self.rows.values_mut().filter_map(|row| row.counters.as_mut())
    }

    /// Forgets what has been counted so far.
    pub fn reset(&mut self) {
        let mut pass = ReadPass::last();
        for counters in self.counters() {
            counters.reset(&mut pass);
        }
    }

    /// The rows miss the start of this interval.
    pub fn mark_partial(&mut self) {
        for counters in self.counters() {
            counters.mark_partial();
        }
    }

    pub(super) fn scan(&mut self, tasks: &mut Tracker, specs: &[GroupSpec]) {
        let started = Instant::now();
        tasks.refresh(Urgency::Now);
        if self.scanned_version != Some(tasks.registry().version()) {
            self.follow_registry(tasks);
            self.open_missing(tasks, specs, Options::default(), true);
        }
        if !tasks.records_suffice() {
            self.read_names(started);
        }
        let cost = started.elapsed();
        self.cost += cost;
        self.next_scan = started + (cost * REST_FACTOR).clamp(SCAN_PERIOD, LONGEST_REST);
    }

    /// Ends the rows of threads that the registry no longer has, and renames the others.
    fn follow_registry(&mut self, tracker: &Tracker) {
        let can_leave = matches!(tracker.population(), Population::Cgroup(_));
        for (id, row) in self.rows.iter_mut().filter(|(_, row)| !row.thread.has_ended()) {
            // An exec gives a thread the id of its process.
            let found = [row.thread.tid, row.pid].into_iter().find_map(|tid| {
                Some((tid, tracker.registry().get(tid).filter(|task| task.id == *id)?))
            });
            if let Some((tid, task)) = found {
                let name = task.name.as_ref().unwrap_or(&row.thread.name);
                if tid != row.thread.tid || *name != row.thread.name {
                    row.thread = Thread { tid, name: name.clone(), ..row.thread };
                    self.published = None;
                }
                continue;
            }
            let lives_on = can_leave
                && tracker.registry().get(row.thread.tid).is_none()
                && tasks::thread_stat(row.thread.tid)
                    .is_some_and(|stat| stat.starttime == row.started && !tasks::is_exiting(&stat));
            row.thread.state = if lives_on { ThreadState::Left } else { ThreadState::Exited };
            // Its counters went on for a moment after it had left.
            if let Some(counters) = &mut row.counters
                && lives_on
            {
                counters.mark_partial();
            }
            row.close_counters();
            self.published = None;
        }
        self.forget_briefest();
    }

    /// A run without intervals can see any number of threads end. Their counts go to "other".
    fn forget_briefest(&mut self) {
        let ran_ns = |row: &Row| row.closed.iter().map(|reading| reading.enabled_ns).max();
        let ended = self.rows.iter().filter(|(_, row)| row.thread.has_ended());
        if ended.clone().count() > 2 * MAX_EXITED {
            let mut ended: Vec<_> = ended.map(|(id, row)| (ran_ns(row), *id)).collect();
            ended.sort_unstable();
            for (_, id) in &ended[..ended.len() - MAX_EXITED] {
                self.rows.remove(id);
            }
        }
    }

    /// Opens counters on each thread that has none. `is_late` says that they miss some of the
    /// interval.
    fn open_missing(
        &mut self,
        tracker: &mut Tracker,
        specs: &[GroupSpec],
        options: Options,
        is_late: bool,
    ) {
        self.scanned_version = Some(tracker.registry().version());
        let (mut missing, mut refused) = (Vec::new(), BTreeSet::new());
        for (tid, task) in tracker.registry().threads() {
            if self.refused.contains(&task.id) {
                refused.insert(task.id);
            } else if self.rows.get(&task.id).is_none_or(|row| row.counters.is_none()) {
                missing.push(tid);
            }
        }
        (self.refused, self.waiting) = (refused, 0);
        let mut open_rows = self.counters().count();
        for tid in missing {
            if self.descriptors_for(open_rows + 1) as u64 > self.descriptor_limit {
                self.waiting += 1;
                continue;
            }
            let stat = match tracker.describe(tid) {
                Ok(Some(stat)) => stat,
                Ok(None) => continue,
                Err(error) => {
                    tracker.note_failure(&error);
                    self.scanned_version = None;
                    continue;
                }
            };
            let Some(task) = tracker.registry().get(tid) else { continue };
            let mut counters = match open_thread(tid, specs, options) {
                Ok(Some(counters)) => counters,
                Ok(None) => continue,
                Err(error) => {
                    if error.is(libc::EMFILE) || error.is(libc::ENFILE) {
                        self.waiting += 1;
                    } else {
                        self.refused.insert(task.id);
                    }
                    continue;
                }
            };
            if is_late {
                counters.mark_partial();
            }
            let row = self.rows.entry(task.id).or_insert_with(|| Row {
                thread: Thread { tid, born: task.id.0, name: stat.comm, ..Thread::default() },
                pid: task.pid,
                started: stat.starttime,
                counters: None,
                closed: Vec::new(),
                name_due: Instant::now(),
                ran_since_named: is_late,
            });
            row.counters = Some(counters);
            open_rows += 1;
            self.published = None;
        }
    }

    fn descriptors_for(&self, rows: usize) -> usize {
        self.other_descriptors + rows * self.descriptors_per_row
    }

    /// Threads name themselves after their birth, and an exec renames them.
    fn read_names(&mut self, now: Instant) {
        for row in self.rows.values_mut() {
            if row.ran_since_named
                && row.name_due <= now
                && !row.thread.has_ended()
                && let Some(name) = tasks::thread_name(row.thread.tid)
            {
                (row.name_due, row.ran_since_named) = (now + NAME_PERIOD, false);
                if name != row.thread.name {
                    row.thread.name = name;
                    self.published = None;
                }
            }
        }
    }

    /// Keeps what they have seen for the next snapshot.
    pub(super) fn close_counters(&mut self) {
        for row in self.rows.values_mut() {
            row.close_counters();
        }
    }

    /// After `close_counters`, under a new layout.
    pub(super) fn reopen_counters(&mut self, tasks: &mut Tracker, specs: &[GroupSpec]) {
        self.descriptors_per_row = group_spec::descriptors(specs);
        if let Ok(open) = process::open_descriptors() {
            self.other_descriptors = open + SPARE;
        }
        self.follow_registry(tasks);
        self.open_missing(tasks, specs, Options::default(), true);
    }

    /// `totals` are this interval's readings. `slept` tells which threads they show not to have
    /// run.
    pub(super) fn take(
        &mut self,
        pass: &mut ReadPass,
        totals: &[Reading],
        slept: impl Fn(TaskId) -> bool,
    ) -> PerThread {
        let started = Instant::now();
        let mut rows: Vec<(&TaskId, &mut Row)> = self.rows.iter_mut().collect();
        rows.sort_by_key(|(_, row)| row.thread.tid);
        let (mut readings, mut open) = (Vec::new(), 0);
        for (position, (id, row)) in rows.iter_mut().enumerate() {
            let first = readings.len();
            readings.append(&mut row.closed);
            if let Some(counters) = &mut row.counters {
                if !slept(**id) {
                    counters.read(pass);
                }
                counters.take(&mut readings);
                open += 1;
            }
            row.ran_since_named |= readings.len() > first;
            for reading in &mut readings[first..] {
                reading.site = Site::row(position);
            }
        }
        let has_left = |position: usize| rows[position].1.thread.state == ThreadState::Left;
        for cut in excess::cut_to_totals(&mut readings, totals, has_left) {
            let counters = rows[cut.row].1.counters.as_mut();
            if let Some(group) = counters.and_then(|counters| counters.group_mut(cut.group)) {
                group.defer(cut.member, cut.amount, cut.is_guess);
            }
        }
        let list = || Arc::new(rows.iter().map(|(_, row)| row.thread.clone()).collect());
        let threads = self.published.take().unwrap_or_else(list);
        self.rows.retain(|_, row| !row.thread.has_ended());
        if self.rows.len() == threads.len() {
            self.published = Some(threads.clone());
        }
        let cost = std::mem::take(&mut self.cost) + started.elapsed();
        let descriptors = (open * self.descriptors_per_row) as u32;
        PerThread {
            threads,
            readings,
            times: Vec::new(),
            descriptors,
            cost_ns: cost.as_nanos() as u64,
        }
    }

    /// About living threads that have no counters of their own.
    pub fn warnings(&mut self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if self.waiting > 0 {
            let all = self.counters().count() + self.waiting;
            let (needed, limit) = (self.descriptors_for(all), self.descriptor_limit);
            warnings.push(Warning::RowsLackDescriptors { threads: self.waiting, needed, limit });
        }
        if !self.refused.is_empty() {
            warnings.push(Warning::RowsRefused { threads: self.refused.len() });
        }
        warnings
    }
}
