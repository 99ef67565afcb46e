//! The share of the time in which a CPU limit kept each process from running.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::thread_ledger::Stretch;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::thread_times::{cpu_cgroup, throttled_ns};
use crate::sampler::tasks::{Population, Tracker};

#[derive(Debug, Default)]
pub struct Throttling {
    /// For how long each cgroup had been throttled when the last window closed.
    totals_ns: BTreeMap<PathBuf, u64>,
    /// In the last window. A process that is not listed has the share of the target's first.
    shares: BTreeMap<u32, f64>,
    first_share: f64,
}

impl Throttling {
    pub fn new(tracker: &Tracker) -> Self {
        let mut throttling = Self::default();
        throttling.measure(tracker, &[], 1);
        throttling
    }

    pub fn share(&self, pid: u32) -> f64 {
        self.shares.get(&pid).copied().unwrap_or(self.first_share)
    }

    /// Looks at the cgroups of the target's first process, and of those that were kept waiting.
    pub fn measure(&mut self, tracker: &Tracker, stretches: &[Stretch], window_ns: u64) {
        let first = match tracker.population() {
            Population::Everyone => None,
            Population::Family { roots, .. } => roots.first().copied(),
            _ => tracker.registry().threads().next().map(|(tid, _)| tid),
        };
        let mut wanting_ns: BTreeMap<u32, u64> = first.map(|pid| (pid, 0)).into_iter().collect();
        for stretch in stretches {
            if stretch.window.is_some_and(|window| window.wants_cpu()) {
                *wanting_ns.entry(stretch.pid).or_default() += stretch.lived_ns;
            }
        }
        let mut cgroups: BTreeMap<PathBuf, (Vec<u32>, u64)> = BTreeMap::new();
        for (pid, own_ns) in wanting_ns {
            if let Some(cgroup) = cpu_cgroup(pid) {
                let (pids, wanting_ns) = cgroups.entry(cgroup).or_default();
                pids.push(pid);
                *wanting_ns += own_ns;
            }
        }
        let before = std::mem::take(self).totals_ns;
        for (cgroup, (pids, wanting_ns)) in cgroups {
            let total_ns = throttled_ns(&cgroup);
            let gained_ns = total_ns.saturating_sub(*before.get(&cgroup).unwrap_or(&total_ns));
            self.totals_ns.insert(cgroup, total_ns);
            let mut share = 0.0;
            if gained_ns > 0 {
                // The kernel adds throttled time up over the CPUs on which the cgroup wanted to
                // run.
                let cpus = Sysfs::system().online_cpus().len().max(1) as u64;
                share = gained_ns as f64 / wanting_ns.clamp(window_ns, cpus * window_ns) as f64;
            }
            if first.is_some_and(|first| pids.contains(&first)) {
                self.first_share = share;
            }
            self.shares.extend(pids.into_iter().map(|pid| (pid, share)));
        }
    }
}
