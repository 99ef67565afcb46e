//! Counters on the threads of the user's busiest processes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::snapshot::Reading;
use crate::analysis::sums::add_reading;
use crate::events::Domain;
use crate::kernel::descriptor::{Options, Subject};
use crate::kernel::tasks;
use crate::sampler::counters::{EventSet, ReadPass, SiteCounters};

const MAX_PROCESSES: usize = 8;
const MAX_THREADS: usize = 256;
const MAX_THREADS_OF_ONE: usize = 64;
/// A process that uses less of a CPU gets no counters.
const MIN_SHARE: f64 = 0.002;
/// One that has counters is taken to be this much busier, so that it does not lose them to a peer.
const HEAD_START: f64 = 2.0;

/// A pid, and when that process was born.
pub type Identity = (u32, u64);

#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub identity: Identity,
    pub busy_share: f64,
}

pub struct CountedProcesses {
    events: EventSet,
    /// By thread id.
    open: BTreeMap<Identity, BTreeMap<u32, SiteCounters>>,
    /// Since the last `take`, with one sum for each group.
    readings: BTreeMap<Identity, Vec<Reading>>,
    /// Their counters do not open, as for a process that is protected from tracing.
    refused: BTreeSet<Identity>,
    descriptors_each: usize,
    max_threads: usize,
}

impl CountedProcesses {
    pub fn new(events: EventSet, descriptor_limit: u64) -> Self {
        let groups = events.setup().groups.iter().filter(|group| group.domain != Domain::Uncore);
        let descriptors_each: usize = groups.map(|group| group.members.len()).sum();
        // The other half is for procfs, and for the counters of the next target.
        let room = (descriptor_limit as usize / 2).checked_div(descriptors_each).unwrap_or(0);
        Self {
            events,
            open: BTreeMap::new(),
            readings: BTreeMap::new(),
            refused: BTreeSet::new(),
            descriptors_each,
            max_threads: room.min(MAX_THREADS),
        }
    }

    fn threads(&self) -> usize {
        self.open.values().map(BTreeMap::len).sum()
    }

    pub fn descriptors(&self) -> u32 {
        (self.threads() * self.descriptors_each) as u32
    }

    /// Moves the counters to the busiest of `candidates`, and to the threads that they have now.
    pub fn follow(&mut self, mut candidates: Vec<Candidate>) {
        self.refused.retain(|refused| candidates.iter().any(|one| one.identity == *refused));
        candidates.retain(|one| !self.refused.contains(&one.identity));
        let chosen = busiest(candidates, |identity| self.open.contains_key(identity));
        for identity in self.open.keys().copied().collect::<Vec<_>>() {
            if !chosen.contains(&identity) {
                self.close(identity, |_| true);
            }
        }
        for identity in chosen {
            let Ok(tids) = tasks::list_threads(identity.0) else { continue };
            self.close(identity, |tid| !tids.contains(&tid));
            self.open_threads(identity, tids);
        }
    }

    fn open_threads(&mut self, identity: Identity, mut tids: Vec<u32>) {
        let mut threads = self.open.remove(&identity).unwrap_or_default();
        let allowed = self.max_threads.saturating_sub(self.threads()).min(MAX_THREADS_OF_ONE);
        let room = allowed.saturating_sub(threads.len());
        tids.retain(|tid| !threads.contains_key(tid));
        if (1..tids.len()).contains(&room) {
            let ran_ns = |tid| tasks::thread_schedstat(tid).map(|times| times.sum_exec_runtime);
            tids.sort_by_cached_key(|tid| Reverse(ran_ns(*tid)));
        }
        for tid in tids.into_iter().take(room) {
            match self.events.open_on(Subject::Task(tid), Options::default()) {
                Ok(counters) => _ = threads.insert(tid, counters),
                Err(error) if error.is(libc::ESRCH) => {}
                Err(error) => {
                    log::debug!("no counters on process {}: {error}", identity.0);
                    self.refused.insert(identity);
                    break;
                }
            }
        }
        if !threads.is_empty() {
            self.open.insert(identity, threads);
        }
    }

    /// Keeps the last readings of the threads that it closes.
    fn close(&mut self, identity: Identity, should_close: impl Fn(u32) -> bool) {
        let Some(threads) = self.open.get_mut(&identity) else { return };
        let mut last = Vec::new();
        for (_, counters) in threads.extract_if(.., |tid, _| should_close(*tid)) {
            counters.close(&mut ReadPass::last(), &mut last);
        }
        if threads.is_empty() {
            self.open.remove(&identity);
        }
        for reading in &last {
            add_reading(self.readings.entry(identity).or_default(), reading);
        }
    }

    pub fn close_all(&mut self) {
        self.follow(Vec::new());
    }

    /// What each process has counted since the last call.
    pub fn take(&mut self, pass: &mut ReadPass) -> BTreeMap<Identity, Vec<Reading>> {
        let mut all = std::mem::take(&mut self.readings);
        for (identity, threads) in &mut self.open {
            let mut moved = Vec::new();
            for counters in threads.values_mut() {
                counters.read(pass);
                counters.take(&mut moved);
            }
            for reading in &moved {
                add_reading(all.entry(*identity).or_default(), reading);
            }
        }
        all
    }
}

/// Those that should have counters, the busiest first.
fn busiest(
    mut candidates: Vec<Candidate>,
    is_counted: impl Fn(&Identity) -> bool,
) -> Vec<Identity> {
    for candidate in candidates.iter_mut().filter(|one| is_counted(&one.identity)) {
        candidate.busy_share *= HEAD_START;
    }
    candidates.retain(|one| one.busy_share >= MIN_SHARE);
    candidates.sort_by(|one, next| next.busy_share.total_cmp(&one.busy_share));
    candidates.iter().take(MAX_PROCESSES).map(|one| one.identity).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pids that get counters, where 1 to 8 have them now and a ninth process does not.
    fn chosen(shares: [f64; 9]) -> Vec<u32> {
        let candidate = |(pid, busy_share)| Candidate { identity: (pid, 0), busy_share };
        let candidates = (1..).zip(shares).map(candidate).collect();
        busiest(candidates, |(pid, _)| *pid < 9).into_iter().map(|(pid, _)| pid).collect()
    }

    #[test]
    fn counters_move_only_to_a_much_busier_process_and_leave_a_sleeper() {
        assert_eq!(
            chosen([0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.19]),
            [1, 2, 3, 4, 5, 6, 7, 8]
        );
        assert_eq!(
            chosen([0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.21]),
            [9, 1, 2, 3, 4, 5, 6, 7]
        );
        assert_eq!(chosen([0.0015, 0.0005, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0015]), [1]);
    }
}
