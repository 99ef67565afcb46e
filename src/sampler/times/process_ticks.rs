//! The user and kernel time of the target's processes. A parent inherits that of each child that it
//! reaps, so this misses no process, however brief.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use procfs::process::Stat;

use crate::kernel::descriptor::Inherit;
use crate::kernel::thread_times::tick_ns;
use crate::kernel::{cgroup, tasks};
use crate::sampler::tasks::{Population, Tracker};

#[derive(Debug, Clone, Copy)]
struct Ticks {
    started: u64,
    parent: u32,
    user: u64,
    kernel: u64,
}

#[derive(Debug, Default)]
pub struct ProcessTicks {
    processes: BTreeMap<u32, Ticks>,
    pub living_threads: u32,
    /// A reaped child's time is counted in its parent's.
    with_children: bool,
}

impl ProcessTicks {
    /// How the target stands now, where `self` is how it stood before.
    pub fn read_next(&self, tracker: &Tracker) -> io::Result<Self> {
        let population = tracker.population();
        let is_cgroup = matches!(population, Population::Cgroup(_));
        let with_children = is_cgroup || population.inherit() == Inherit::Everything;
        let mut next = Self { with_children, ..Self::default() };
        let (mut members, mut earlier) = (BTreeSet::new(), BTreeSet::new());
        match population {
            Population::Threads(tids) => {
                for tid in tids {
                    if let Some(stat) = tasks::read_thread(*tid)? {
                        next.add(&stat, 1);
                    }
                }
            }
            Population::Cgroup(directory) => members.extend(cgroup::processes(directory)?),
            Population::Family { roots, .. } => {
                members.extend(tracker.registry().processes());
                // One that has exited keeps its times until it is reaped.
                earlier.extend(self.processes.keys());
                if self.processes.is_empty() {
                    members.extend(roots);
                }
            }
            Population::Everyone => {}
        }
        members.remove(&std::process::id());
        for pid in members.union(&earlier) {
            if let Some(stat) = tasks::read_process(*pid)?
                && (members.contains(pid) || self.processes[pid].started == stat.starttime)
            {
                next.add(&stat, stat.num_threads as u32);
            }
        }
        Ok(next)
    }

    fn add(&mut self, stat: &Stat, threads: u32) {
        let of_children = |ticks: i64| if self.with_children { ticks as u64 } else { 0 };
        let ticks = Ticks {
            started: stat.starttime,
            parent: stat.ppid as u32,
            user: stat.utime + of_children(stat.cutime),
            kernel: stat.stime + of_children(stat.cstime),
        };
        self.processes.insert(stat.pid as u32, ticks);
        self.living_threads += threads.saturating_sub(tasks::is_dead(stat).into());
    }

    /// The user and the kernel time from here to `later`, in nanoseconds.
    pub fn until(&self, later: &Self) -> (u64, u64) {
        let gained_ns = |ticks: fn(&Ticks) -> u64| {
            let staying = self.processes.iter().filter(|(pid, _)| self.stays_in(**pid, later));
            let before: u64 = staying.map(|(_, process)| ticks(process)).sum();
            later.processes.values().map(ticks).sum::<u64>().saturating_sub(before) * tick_ns()
        };
        (gained_ns(|process| process.user), gained_ns(|process| process.kernel))
    }

    /// Whether the times of this process are still in `later`: as its own, or in an ancestor's.
    fn stays_in(&self, mut pid: u32, later: &Self) -> bool {
        for _ in 0..=self.processes.len() {
            let Some(then) = self.processes.get(&pid) else { break };
            if later.processes.get(&pid).is_some_and(|same| same.started == then.started) {
                return true;
            }
            if !self.with_children {
                break;
            }
            pid = then.parent;
        }
        false
    }
}
