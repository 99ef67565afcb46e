//! How many threads the target has, and where their time went.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::{Duration, Instant};

use procfs::process::Stat;

use crate::analysis::snapshot::{TimeSplit, TimeUse};
use crate::kernel::descriptor::Inherit;
use crate::kernel::{cgroup, process, tasks};
use crate::sampler::tasks::{Population, Tracker, Urgency};

const PERIOD: Duration = Duration::from_millis(450);
/// CPU times come in hundredths of a second, so a shorter window says little.
const MIN_WINDOW: Duration = Duration::from_millis(50);
/// Many threads are looked at so rarely that it costs a thousandth of a CPU.
const REST_FACTOR: u32 = 1000;
/// Snapshots at least this frequent bring their own looks. Otherwise the sampler wakes for them.
pub const LONGEST_WAIT: Duration = Duration::from_secs(2);
const MAX_PERIOD: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy)]
struct ProcessTicks {
    started: u64,
    parent: u32,
    user: u64,
    kernel: u64,
}

/// Cumulative times.
#[derive(Debug, Default)]
struct Times {
    processes: BTreeMap<u32, ProcessTicks>,
    /// Each thread's time on a CPU, and waiting for one.
    threads: BTreeMap<u32, (u64, u64)>,
    living_threads: u32,
    /// A reaped child's time moves to its parent, and is counted there.
    with_children: bool,
}

#[derive(Debug)]
pub struct ProcTimes {
    wants_split: bool,
    next_due: Instant,
    read_at: Instant,
    previous: Times,
    threads: Option<u32>,
    split: Option<TimeSplit>,
}

impl ProcTimes {
    /// It starts from nothing, as a launched command does.
    pub fn new(wants_split: bool) -> Self {
        let (read_at, previous) = (Instant::now(), Times::default());
        let next_due = read_at + MIN_WINDOW;
        Self { wants_split, next_due, read_at, previous, threads: None, split: None }
    }

    pub fn start_from(&mut self, tasks: &mut Tracker) {
        match self.read(tasks) {
            Ok(times) => self.keep(times, self.read_at),
            // Every later figure would hold all the time from before the attach.
            Err(error) => {
                tasks.note_failure(&error);
                self.wants_split = false;
            }
        }
    }

    pub fn is_due(&self) -> bool {
        self.next_due <= Instant::now()
    }

    /// When an update is worth a wake-up of its own.
    pub fn overdue_at(&self) -> Instant {
        self.next_due.max(self.read_at + LONGEST_WAIT)
    }

    pub fn update(&mut self, tasks: &mut Tracker) {
        let (started, cpu_before_ns) = (Instant::now(), process::own_cpu_ns());
        let window = started - self.read_at;
        if window < MIN_WINDOW {
            return;
        }
        match self.read(tasks) {
            Ok(times) => {
                if self.wants_split {
                    let split = between(&self.previous, &times, window);
                    self.split.get_or_insert_default().add(&split);
                }
                self.keep(times, started);
            }
            Err(error) => tasks.note_failure(&error),
        }
        let cost = Duration::from_nanos(process::own_cpu_ns().saturating_sub(cpu_before_ns));
        self.next_due = started + (cost * REST_FACTOR).clamp(PERIOD, MAX_PERIOD);
    }

    fn keep(&mut self, times: Times, read_at: Instant) {
        // A target that has exited keeps its last count.
        if times.living_threads > 0 {
            self.threads = Some(times.living_threads);
        }
        (self.previous, self.read_at) = (times, read_at);
    }

    pub fn threads(&self) -> Option<u32> {
        self.threads
    }

    /// All windows since the last call.
    pub fn take_split(&mut self) -> Option<TimeSplit> {
        self.split.take()
    }

    fn read(&self, tracker: &mut Tracker) -> io::Result<Times> {
        let population = tracker.population().clone();
        let is_cgroup = matches!(population, Population::Cgroup(_));
        let with_children = is_cgroup || population.inherit() == Inherit::Everything;
        let mut times = Times { with_children, ..Times::default() };
        let mut tids = Vec::new();
        if let Population::Threads(named) = population {
            for tid in &named {
                if let Some(stat) = tasks::read_thread(*tid)? {
                    times.add(&stat, 1);
                }
            }
            tids = named;
        } else {
            for stat in self.processes(tracker)? {
                times.add(&stat, stat.num_threads as u32);
                if self.wants_split {
                    tids.extend(tasks::list_threads(stat.pid as u32)?);
                }
            }
        }
        if self.wants_split {
            for tid in tids {
                if let Some(stat) = tasks::thread_schedstat(tid) {
                    times.threads.insert(tid, (stat.sum_exec_runtime, stat.run_delay));
                }
            }
        }
        Ok(times)
    }

    fn processes(&self, tracker: &mut Tracker) -> io::Result<Vec<Stat>> {
        let (mut members, mut earlier) = (BTreeSet::new(), BTreeSet::new());
        match tracker.population().clone() {
            Population::Cgroup(directory) => members.extend(cgroup::processes(&directory)?),
            population => {
                tracker.refresh(Urgency::Now);
                members.extend(tracker.registry().processes());
                // One that has exited keeps its times until it is reaped.
                earlier.extend(self.previous.processes.keys().copied());
                if let Population::Family { roots, .. } = population
                    && self.previous.processes.is_empty()
                {
                    members.extend(roots);
                }
            }
        }
        members.remove(&std::process::id());
        let mut stats = Vec::new();
        for pid in members.union(&earlier) {
            if let Some(stat) = tasks::read_process(*pid)?
                && (members.contains(pid) || self.previous.processes[pid].started == stat.starttime)
            {
                stats.push(stat);
            }
        }
        Ok(stats)
    }
}

impl Times {
    fn add(&mut self, stat: &Stat, threads: u32) {
        let of_children = |ticks: i64| if self.with_children { ticks as u64 } else { 0 };
        let ticks = ProcessTicks {
            started: stat.starttime,
            parent: stat.ppid as u32,
            user: stat.utime + of_children(stat.cutime),
            kernel: stat.stime + of_children(stat.cstime),
        };
        self.processes.insert(stat.pid as u32, ticks);
        self.living_threads += threads.saturating_sub(tasks::is_dead(stat).into());
    }

    /// Whether the times of this process are still in `now`: as its own, or in an ancestor's.
    fn stays_in(&self, mut pid: u32, now: &Self) -> bool {
        for _ in 0..=self.processes.len() {
            let Some(then) = self.processes.get(&pid) else { break };
            if now.processes.get(&pid).is_some_and(|same| same.started == then.started) {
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

fn between(before: &Times, now: &Times, window: Duration) -> TimeSplit {
    let tick_ns = 1_000_000_000 / procfs::ticks_per_second();
    let gained_ns = |ticks: fn(&ProcessTicks) -> u64| {
        let staying = before.processes.iter().filter(|(pid, _)| before.stays_in(**pid, now));
        let earlier: u64 = staying.map(|(_, process)| ticks(process)).sum();
        now.processes.values().map(ticks).sum::<u64>().saturating_sub(earlier) * tick_ns
    };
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
            (TimeUse::User, gained_ns(|process| process.user)),
            (TimeUse::Kernel, gained_ns(|process| process.kernel)),
            (TimeUse::Waiting, waiting_ns),
            (TimeUse::Asleep, asleep_ns),
        ],
    }
}
