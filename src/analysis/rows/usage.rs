//! What some processes used, in a form that can be added up before it becomes a row.

use std::rc::Rc;

use super::part::Part;
use super::{Key, ProcessFacts, Row};
use crate::analysis::figures::{Figure, Figures, Period};
use crate::analysis::processes::{Process, ProcessSource};
use crate::analysis::scaling::ScaledCounts;
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{Reading, Site};
use crate::analysis::sums::add_reading;
use crate::analysis::time_split::TimeSplit;
use crate::events::Domain;

/// A process's CPU clock moves once a tick, so it can differ by this much from its counters' time.
const CLOCK_SLACK_NS: u64 = 10_000_000;

/// Whose use it is.
#[derive(Debug, Clone, Copy)]
pub struct Owner<'a> {
    pub pid: u32,
    pub born: u64,
    pub name: &'a str,
    pub user: Option<&'a str>,
    pub cgroup: Option<&'a str>,
    pub exited: bool,
}

impl Owner<'_> {
    pub fn is_idle(&self) -> bool {
        self.pid == 0
    }
}

#[derive(Debug, Clone, Default)]
pub struct Times {
    ran_ns: u64,
    /// The part of it in which no counter was on its threads.
    uncounted_ns: u64,
    had_counters: bool,
    /// Its counters, if any, were on its threads.
    from_procfs: bool,
    estimate: bool,
    pub split: Option<TimeSplit>,
}

impl Times {
    fn add(&mut self, other: &Self) {
        self.ran_ns = self.ran_ns.saturating_add(other.ran_ns);
        self.uncounted_ns = self.uncounted_ns.saturating_add(other.uncounted_ns);
        self.had_counters |= other.had_counters;
        self.from_procfs |= other.from_procfs;
        self.estimate |= other.estimate;
        if let Some(other) = &other.split {
            let split = self.split.get_or_insert_default();
            split.add_beside(other);
            split.window_ns = split.window_ns.max(other.window_ns);
        }
    }

    /// Counts from less than half of the time say too little about the rest.
    fn is_counted(&self) -> bool {
        !self.from_procfs || (self.had_counters && self.uncounted_ns <= self.ran_ns / 2)
    }
}

/// Entries of one interval, with their readings summed as they came. Brief processes that each saw
/// only one group give a sound estimate together, and none by themselves.
#[derive(Debug, Default)]
pub struct RawUsage {
    /// One for each group.
    readings: Vec<Reading>,
    times: Times,
}

impl RawUsage {
    pub fn add(&mut self, source: ProcessSource, process: &Process, readings: &[Reading]) {
        let from_procfs = source == ProcessSource::Threads;
        let ran_ns = if process.pid == 0 { 0 } else { process.ran_ns };
        let counted_ns = readings.iter().map(|reading| reading.enabled_ns).max().unwrap_or(0);
        let gap_ns = ran_ns.saturating_sub(counted_ns);
        let missed_time =
            from_procfs && (readings.is_empty() || gap_ns > CLOCK_SLACK_NS + ran_ns / 20);
        self.times.add(&Times {
            ran_ns,
            uncounted_ns: if missed_time { gap_ns } else { 0 },
            had_counters: !readings.is_empty(),
            from_procfs,
            estimate: from_procfs || readings.iter().any(|reading| reading.partial),
            split: process.time_split.clone(),
        });
        for reading in readings {
            add_reading(&mut self.readings, reading);
        }
    }

    pub fn scale(mut self, setup: &Setup, skew_ns: u64) -> Usage {
        self.readings.sort_by_key(|reading| (setup.group(reading.group).layout, reading.group));
        // Time without counters is scaled over like time in which a group was starved.
        if self.times.uncounted_ns > 0 {
            for group in &setup.groups {
                let is_open = group.domain == Domain::Software || group.layout == setup.layout;
                if is_open && group.domain != Domain::Uncore {
                    self.readings.push(Reading {
                        site: Site::Row(u32::MAX),
                        group: group.id,
                        enabled_ns: self.times.uncounted_ns,
                        running_ns: 0,
                        values: vec![0; group.members.len()],
                        partial: false,
                    });
                }
            }
        }
        Usage { scaled: ScaledCounts::of(setup, &self.readings, skew_ns), times: self.times }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Usage {
    scaled: ScaledCounts,
    pub times: Times,
}

impl Usage {
    /// Adds a later interval, or other processes.
    pub fn add(&mut self, other: &Self) {
        self.scaled.add(&other.scaled);
        self.times.add(&other.times);
    }

    pub fn ran_ns(&self) -> u64 {
        self.times.ran_ns
    }
}

/// What the owners in one row have in common.
#[derive(Debug, Clone, Copy)]
pub struct Members<'a> {
    common: Owner<'a>,
    count: u32,
}

impl<'a> Members<'a> {
    pub fn new(first: Owner<'a>) -> Self {
        Self { common: first, count: 0 }
    }

    pub fn add(&mut self, owner: Owner<'a>, count: u32) {
        let common = &mut self.common;
        if common.user != owner.user {
            common.user = None;
        }
        // A process that moved is shown in the cgroup that is listed last.
        if (common.pid, common.born) == (owner.pid, owner.born) && self.count <= 1 {
            common.cgroup = owner.cgroup;
        } else if common.cgroup != owner.cgroup {
            common.cgroup = None;
        }
        common.exited &= owner.exited;
        self.count = self.count.saturating_add(count);
    }

    fn facts(&self, key: Key) -> ProcessFacts {
        let Owner { pid, user, cgroup, .. } = self.common;
        let is_one = matches!(key, Key::Process { .. } | Key::Exited(_)) && self.count <= 1;
        ProcessFacts {
            pid: is_one.then_some(pid),
            any_pid: pid,
            user: user.map(Rc::from),
            cgroup: cgroup.map(Rc::from),
            count: self.count,
            is_idle: self.common.is_idle() && matches!(key, Key::Process { .. }),
        }
    }
}

/// Makes the rows of one interval or run.
pub struct RowMaker<'a> {
    setup: &'a Setup,
    period: Period,
    /// Shared by the rows that had no counters.
    uncounted: Rc<Figures>,
}

impl<'a> RowMaker<'a> {
    pub fn new(setup: &'a Setup, elapsed_ns: u64) -> Self {
        let period = Period { elapsed_ns, busy_ns: None };
        let nothing = ScaledCounts::of(setup, [], 0);
        let mut part = Part::new(setup, &nothing, period);
        part.keep_groups(|_| false);
        part.drop_whole_core_topdown();
        Self { setup, period, uncounted: part.figures.into() }
    }

    /// `has_gaps` says that some of its use may have gone to "other".
    pub fn row(&self, key: Key, members: &Members<'_>, usage: Usage, has_gaps: bool) -> Row {
        let Usage { scaled, times } = usage;
        let figures = if times.is_counted() {
            let mut part = Part::new(self.setup, &scaled, self.period);
            part.keep_groups(|group| group.domain != Domain::Uncore);
            part.drop_whole_core_topdown();
            part.narrow_topdown_to_row();
            if has_gaps {
                part.mark_as_estimates();
            }
            part.figures.into()
        } else {
            self.uncounted.clone()
        };
        let (owner, facts) = (members.common, members.facts(key));
        let (name, ended) = match key {
            Key::User(_) => (owner.user.unwrap_or_default(), false),
            Key::Cgroup(_) => (owner.cgroup.unwrap_or_default(), false),
            _ => (owner.name, owner.exited),
        };
        let has_share = !facts.is_idle && self.period.elapsed_ns > 0;
        let cpu_share = has_share.then(|| Figure {
            value: times.ran_ns as f64 / self.period.elapsed_ns as f64,
            estimate: times.estimate || has_gaps,
        });
        Row {
            key,
            name: name.into(),
            ended,
            left: false,
            cpus: 1,
            cpu_share,
            figures,
            time_split: times.split,
            process: Some(facts),
        }
    }
}
