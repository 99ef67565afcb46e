//! Follows the scheduler's figures for each thread of the target, to its end where that is
//! possible.

use std::collections::{BTreeMap, HashSet};
use std::io;

use super::thread_window::ThreadWindow;
use crate::kernel::exit_stats::ExitStats;
use crate::kernel::process::{boot_time_ns, monotonic_ns};
use crate::kernel::sysfs::read_text;
use crate::kernel::tasks;
use crate::kernel::thread_times::{ThreadTimes, tick_ns};
use crate::sampler::tasks::{Ended, TaskId, Tracker};

/// Beyond this many threads at the start, a thread's details are first read when it has run.
const MOST_DETAILED_AT_START: usize = 200;

#[derive(Debug, Clone, Copy, Default)]
struct Entry {
    times: ThreadTimes,
    seen_ns: u64,
    has_details: bool,
    /// By its state at the last look: in an uninterruptible sleep, or in any state but plain sleep.
    is_blocked: bool,
    is_active: bool,
}

/// What became of a thread between two looks.
#[derive(Debug, Clone, Copy)]
pub struct Stretch {
    pub id: TaskId,
    pub pid: u32,
    pub lived_ns: u64,
    /// None if it ended, and took its figures with it.
    pub window: Option<ThreadWindow>,
}

#[derive(Debug)]
pub struct ThreadLedger {
    entries: BTreeMap<TaskId, Entry>,
    exit_stats: Option<ExitStats>,
    /// Last figures that came before the record of their thread's exit.
    early_stats: BTreeMap<u32, ThreadTimes>,
    looked_ns: u64,
}

impl ThreadLedger {
    pub fn new() -> Self {
        let cpus = read_text("/sys/devices/system/cpu/possible");
        Self {
            entries: BTreeMap::new(),
            exit_stats: cpus.and_then(|cpus| ExitStats::listen(&cpus).ok()),
            early_stats: BTreeMap::new(),
            looked_ns: monotonic_ns(),
        }
    }

    /// Notes where the threads that run already stand.
    pub fn start_from(&mut self, tracker: &Tracker) -> io::Result<()> {
        let wants_details = tracker.registry().threads().count() <= MOST_DETAILED_AT_START;
        for (tid, task) in tracker.registry().threads() {
            let Some(times) = scheduler_times(tid) else { continue };
            let mut entry = Entry { times, seen_ns: monotonic_ns(), ..Entry::default() };
            if wants_details && let Some((detailed, _)) = read_entry(tid, times)? {
                entry = detailed;
            }
            self.entries.insert(task.id, entry);
        }
        Ok(())
    }

    /// The last stretch of each thread that has ended since the last call.
    pub fn collect_ended(&mut self, tracker: &mut Tracker) -> Vec<Stretch> {
        tracker.drain();
        let mut stretches = Vec::new();
        // The kernel sends a thread's figures before it records the exit.
        let mut fresh = BTreeMap::new();
        if let Some(stats) = &self.exit_stats {
            stats.drain(|tid, times| _ = fresh.insert(tid, times));
        }
        for ended in tracker.take_ended() {
            let stats = self.early_stats.remove(&ended.tid).or_else(|| fresh.remove(&ended.tid));
            let entry = self.entries.remove(&ended.id);
            let from_ns = entry.map_or(ended.known_since_ns.max(self.looked_ns), |it| it.seen_ns);
            let lived_ns = ended.at_ns.saturating_sub(from_ns);
            let last = stats.or_else(|| zombie_times(&ended));
            // Without an entry, the figures are all news only if the thread was born just now.
            let window = match (last, entry) {
                (Some(after), Some(entry)) => Some(entry.until(after, lived_ns)),
                (Some(after), None)
                    if after.ran_ns + after.waited_ns <= 2 * lived_ns + tick_ns() =>
                {
                    Some(ThreadWindow { lived_ns, after, ..ThreadWindow::default() })
                }
                _ => None,
            };
            stretches.push(Stretch { id: ended.id, pid: ended.pid, lived_ns, window });
        }
        self.early_stats = fresh;
        stretches
    }

    /// The stretch of each living thread since the last look. `ran` has the threads that have run,
    /// where that is known.
    pub fn look(
        &mut self,
        tracker: &Tracker,
        ran: Option<&HashSet<u32>>,
    ) -> io::Result<Vec<Stretch>> {
        let (window_ns, mut stretches) = (monotonic_ns() - self.looked_ns, Vec::new());
        for (tid, task) in tracker.registry().threads() {
            let known = self.entries.get_mut(&task.id);
            let has_rested = ran.is_some_and(|ran| !ran.contains(&tid));
            let at_rest = known.as_ref().filter(|known| has_rested && !known.is_active);
            let times = at_rest.map(|known| known.times).or_else(|| scheduler_times(tid));
            let Some(times) = times else { continue };
            let stood_still = |known: &Entry| {
                (known.times.ran_ns, known.times.waited_ns) == (times.ran_ns, times.waited_ns)
            };
            let window = match known {
                // Most threads of a large server are spared three more files this way.
                Some(known) if stood_still(known) && !known.is_active => {
                    let lived_ns = monotonic_ns() - known.seen_ns;
                    known.seen_ns += lived_ns;
                    known.until(known.times, lived_ns)
                }
                known => {
                    let Some((entry, age_ns)) = read_entry(tid, times)? else { continue };
                    let window = match known {
                        Some(known) => known.until(entry.times, entry.seen_ns - known.seen_ns),
                        None if age_ns <= window_ns + 2 * tick_ns() => {
                            Entry::at_birth().until(entry.times, age_ns.min(window_ns))
                        }
                        // It has moved in from another cgroup.
                        None => entry.until(entry.times, 0),
                    };
                    self.entries.insert(task.id, entry);
                    ThreadWindow { seems_blocked: entry.is_blocked, ..window }
                }
            };
            let (id, pid, lived_ns) = (task.id, task.pid, window.lived_ns);
            stretches.push(Stretch { id, pid, lived_ns, window: Some(window) });
        }
        self.looked_ns += window_ns;
        Ok(stretches)
    }
}

impl Entry {
    fn at_birth() -> Self {
        Self { has_details: true, ..Self::default() }
    }

    fn until(&self, after: ThreadTimes, lived_ns: u64) -> ThreadWindow {
        let ThreadTimes { ran_ns, waited_ns, .. } = self.times;
        let before =
            if self.has_details { self.times } else { ThreadTimes { ran_ns, waited_ns, ..after } };
        ThreadWindow { lived_ns, before, after, seems_blocked: self.is_blocked }
    }
}

fn scheduler_times(tid: u32) -> Option<ThreadTimes> {
    let stat = tasks::thread_schedstat(tid)?;
    Some(ThreadTimes {
        ran_ns: stat.sum_exec_runtime,
        waited_ns: stat.run_delay,
        ..Default::default()
    })
}

/// Gives the thread's age too.
fn read_entry(tid: u32, times: ThreadTimes) -> io::Result<Option<(Entry, u64)>> {
    let Some(stat) = tasks::read_thread(tid)? else { return Ok(None) };
    let Some(times) = times.with_details(&stat) else { return Ok(None) };
    let (is_blocked, is_active) = (stat.state == 'D', matches!(stat.state, 'R' | 'D'));
    let entry = Entry { times, seen_ns: monotonic_ns(), has_details: true, is_blocked, is_active };
    Ok(Some((entry, boot_time_ns().saturating_sub(stat.starttime * tick_ns()))))
}

/// A process keeps its first thread's figures until its parent reaps it.
fn zombie_times(ended: &Ended) -> Option<ThreadTimes> {
    if ended.tid != ended.pid {
        return None;
    }
    let stat = tasks::thread_stat(ended.tid).filter(tasks::is_exiting)?;
    scheduler_times(ended.tid)?.with_details(&stat)
}
