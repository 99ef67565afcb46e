//! How many threads the target has, and where their time went according to procfs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::analysis::snapshot::{TimeSplit, TimeUse};
use crate::kernel::tasks::{self, Population};

const PERIOD: Duration = Duration::from_millis(450);
/// CPU times come in hundredths of a second, so a shorter window says little.
const MIN_WINDOW: Duration = Duration::from_millis(50);
/// A census of many threads is taken so rarely that it costs a thousandth of a CPU.
const REST_FACTOR: u32 = 1000;
/// Samples at least this frequent bring their own census. Otherwise the sampler wakes for one.
pub const LONGEST_WAIT: Duration = Duration::from_secs(2);
const MAX_PERIOD: Duration = Duration::from_secs(10);

/// Cumulative times.
#[derive(Debug, Default)]
struct Snapshot {
    user_ticks: u64,
    kernel_ticks: u64,
    /// Each thread's time on a CPU, and waiting for one.
    threads: BTreeMap<u32, (u64, u64)>,
}

#[derive(Debug)]
pub struct Census {
    pub next_due: Instant,
    pub threads: Option<u32>,
    wants_split: bool,
    /// A reaped child's time moves to its parent, so the sum over a family loses nothing.
    with_children: bool,
    taken_at: Instant,
    previous: Snapshot,
    split: Option<TimeSplit>,
}

impl Census {
    /// Without a `population` it starts from nothing, as a launched command does.
    pub fn new(
        population: Option<&mut Population>,
        wants_split: bool,
        with_children: bool,
    ) -> Self {
        let now = Instant::now();
        let mut census = Self {
            next_due: now + MIN_WINDOW,
            threads: None,
            wants_split,
            with_children,
            taken_at: now,
            previous: Snapshot::default(),
            split: None,
        };
        if let Some(population) = population {
            census.previous = census.snapshot(population);
        }
        census
    }

    pub fn take(&mut self, population: &mut Population) {
        let started = Instant::now();
        let window = started - self.taken_at;
        if window < MIN_WINDOW {
            return;
        }
        let cpu_before = crate::kernel::process::own_cpu_ns();
        let now = self.snapshot(population);
        if self.wants_split {
            let split = between(&self.previous, &now, window);
            self.split.get_or_insert_default().add(&split);
        }
        let cost =
            Duration::from_nanos(crate::kernel::process::own_cpu_ns().saturating_sub(cpu_before));
        (self.previous, self.taken_at) = (now, started);
        self.next_due = started + (cost * REST_FACTOR).clamp(PERIOD, MAX_PERIOD);
    }

    /// When one is worth a wake-up of its own.
    pub fn overdue_at(&self) -> Instant {
        self.next_due.max(self.taken_at + LONGEST_WAIT)
    }

    /// All windows since the last call.
    pub fn split(&mut self) -> Option<TimeSplit> {
        self.split.take()
    }

    fn snapshot(&mut self, population: &mut Population) -> Snapshot {
        let mut snapshot = Snapshot::default();
        let processes = population.processes();
        let (stats, threads): (Vec<_>, Vec<u32>) = match population {
            Population::Threads(tids) => {
                (tids.iter().filter_map(|tid| tasks::thread_stat(*tid)).collect(), tids.clone())
            }
            _ => (
                processes.iter().filter_map(|pid| tasks::process_stat(*pid)).collect(),
                processes
                    .iter()
                    .filter(|_| self.wants_split)
                    .flat_map(|pid| tasks::threads(*pid))
                    .collect(),
            ),
        };
        let mut count = 0;
        for stat in &stats {
            let of_children = |ticks: i64| if self.with_children { ticks as u64 } else { 0 };
            snapshot.user_ticks += stat.utime + of_children(stat.cutime);
            snapshot.kernel_ticks += stat.stime + of_children(stat.cstime);
            let living = if processes.is_empty() { 1 } else { stat.num_threads as u32 };
            count += living.saturating_sub(tasks::is_dead(stat).into());
        }
        // A target that has exited keeps its last count.
        self.threads = Some(count).filter(|count| *count > 0).or(self.threads);
        let times = |tid: u32| {
            tasks::thread_schedstat(tid).map(|stat| (tid, (stat.sum_exec_runtime, stat.run_delay)))
        };
        snapshot.threads =
            threads.into_iter().filter(|_| self.wants_split).filter_map(times).collect();
        snapshot
    }
}

fn between(before: &Snapshot, now: &Snapshot, window: Duration) -> TimeSplit {
    let tick_ns = 1_000_000_000 / procfs::ticks_per_second();
    let window_ns = window.as_nanos() as u64;
    let (mut waiting_ns, mut asleep_ns) = (0, 0);
    for (tid, (ran, waited)) in &now.threads {
        let known = before.threads.get(tid);
        let (ran_before, waited_before) = known.copied().unwrap_or_default();
        let (ran, waited) = (ran.saturating_sub(ran_before), waited.saturating_sub(waited_before));
        waiting_ns += waited.min(window_ns);
        // A newcomer's age is not known, unless the whole target is new.
        if known.is_some() || before.threads.is_empty() {
            asleep_ns += window_ns.saturating_sub(ran + waited);
        }
    }
    TimeSplit {
        parts_ns: vec![
            (TimeUse::User, now.user_ticks.saturating_sub(before.user_ticks) * tick_ns),
            (TimeUse::Kernel, now.kernel_ticks.saturating_sub(before.kernel_ticks) * tick_ns),
            (TimeUse::Waiting, waiting_ns),
            (TimeUse::Asleep, asleep_ns),
        ],
    }
}
