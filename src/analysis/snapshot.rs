//! What the sampler saw in one interval: raw counts and times, with nothing scaled.

use std::sync::Arc;

use super::histogram::Histogram;
use super::ids::GroupId;
use super::processes::PerProcess;
use super::profile::Profile;
use super::time_split::TimeSplit;
use crate::message::Warning;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Snapshot {
    /// The end of the interval, from the start of counting.
    pub time_ns: u64,
    /// The same by the wall clock. Older recordings lack it.
    pub unix_ns: Option<u64>,
    pub interval_ns: u64,
    /// One per descriptor that moved. Those of one site and layout are adjacent.
    pub readings: Vec<Reading>,
    /// How far apart in time the reads at either end of the interval can be.
    pub skew_ns: u64,
    pub cost: ReadCost,
    /// pmcwatch's own CPU time in this interval, all threads together.
    pub own_cpu_ns: u64,
    /// Threads of the target, as last seen.
    pub threads: Option<u32>,
    /// Taken less often than the counters, so most snapshots of a short interval have none.
    pub time_split: Option<TimeSplit>,
    /// With whole CPUs as the target: each one's busy time according to procfs.
    pub busy_ns: Vec<(u32, u64)>,
    pub per_thread: Option<PerThread>,
    pub per_process: Option<PerProcess>,
    /// While functions are sampled.
    pub functions: Option<Arc<Profile>>,
    pub warnings: Vec<Warning>,
    /// In the last snapshot of a launched command that has exited. Recordings do not keep it.
    pub command_times: Option<CommandTimes>,
}

/// The CPU time of a command's whole life, with that of the children that it waited for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CommandTimes {
    pub user_ns: u64,
    pub system_ns: u64,
}

/// What the counters of single threads saw. They run beside those that give the totals.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PerThread {
    /// The threads that had counters in this interval, by id. An id may stand twice, if its first
    /// owner has ended. Snapshots share the list while it is unchanged.
    pub threads: Arc<Vec<Thread>>,
    /// The site of each has the position of its thread. They are in that order; a thread that slept
    /// has none.
    pub readings: Vec<Reading>,
    /// With the position of its thread, in rising order. Only a snapshot with a `time_split` has
    /// any.
    pub times: Vec<(u32, TimeSplit)>,
    pub descriptors: u32,
    /// The sampler's time for finding, opening and reading them.
    pub cost_ns: u64,
}

impl PerThread {
    pub fn time_split(&self, position: usize) -> Option<&TimeSplit> {
        let at = self.times.binary_search_by_key(&(position as u32), |(row, _)| *row).ok()?;
        Some(&self.times[at].1)
    }

    /// Each thread with its readings.
    pub fn rows(&self) -> impl Iterator<Item = (&Thread, &[Reading])> {
        let mut rest = self.readings.as_slice();
        self.threads
            .iter()
            .enumerate()
            .map(move |(position, thread)| (thread, Site::split_off_row(&mut rest, position)))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Thread {
    pub tid: u32,
    /// Tells it from another thread with the same id. The number means nothing else.
    pub born: u64,
    /// Outside text.
    pub name: String,
    /// Any but `Running` makes this its last interval.
    pub state: ThreadState,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ThreadState {
    /// Alive and part of the target, whether on a CPU or asleep.
    #[default]
    Running,
    Exited,
    /// Alive, but moved out of the cgroup that is the target.
    Left,
}

impl Thread {
    pub fn has_ended(&self) -> bool {
        self.state != ThreadState::Running
    }
}

/// Where a descriptor is attached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    /// A thread, together with whatever inherited from it.
    Task(u32),
    Cpu(u32),
    /// One thread alone, by its position in `PerThread::threads`.
    Row(u32),
    /// The same, or one process, cut out of the CPUs' counters. Its enabled time is just the time
    /// that it ran on the group's type of core.
    Slices(u32),
}

impl Site {
    pub fn row(position: usize) -> Self {
        Self::Row(position as u32)
    }

    /// Takes the readings of the row at `position` from the front of `readings`.
    pub fn split_off_row<'a>(readings: &mut &'a [Reading], position: usize) -> &'a [Reading] {
        let sites = [Self::row(position), Self::Slices(position as u32)];
        let is_own = |next: &&Reading| sites.contains(&next.site);
        let own;
        (own, *readings) = readings.split_at(readings.iter().take_while(is_own).count());
        own
    }
}

/// By how much one group descriptor moved. A gauge gives its level instead.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub site: Site,
    pub group: GroupId,
    pub enabled_ns: u64,
    pub running_ns: u64,
    pub values: Vec<u64>,
    /// It does not span the interval exactly: a read failed, or the descriptor was reopened.
    pub partial: bool,
}

/// The sampler's own read() calls in one interval.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ReadCost {
    pub durations: Histogram,
    /// Exact, where the histogram's is only close.
    pub median_ns: Option<u64>,
}

impl ReadCost {
    pub fn of(durations_ns: &mut [u64]) -> Self {
        durations_ns.sort_unstable();
        Self {
            durations: durations_ns.iter().copied().collect(),
            median_ns: durations_ns.get(durations_ns.len() / 2).copied(),
        }
    }
}
