//! How many threads the target has, and where their time went.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::process_ticks::ProcessTicks;
use super::thread_ledger::{Stretch, ThreadLedger};
use super::thread_window::{ThreadWindow, divide};
use crate::analysis::time_split::{TimeSplit, TimeUse};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::{process, thread_times};
use crate::sampler::tasks::{Population, TaskId, Tracker, Urgency};

pub const PERIOD: Duration = Duration::from_millis(450);
/// Some times come in hundredths of a second, so a shorter window says little.
const MIN_WINDOW: Duration = Duration::from_millis(50);
/// Many threads are looked at so rarely that it costs a thousandth of a CPU.
const REST_FACTOR: u32 = 1000;
const MAX_PERIOD: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct TaskTimes {
    ledger: ThreadLedger,
    ticks: ProcessTicks,
    /// The cgroup of the target's first process, and for how long it has been throttled.
    throttled: Option<(PathBuf, u64)>,
    /// Those of the open window.
    stretches: Vec<(TaskId, Stretch)>,
    read_at: Instant,
    next_due: Instant,
    threads: Option<u32>,
    /// The windows that have closed since they were last taken.
    split: Option<TimeSplit>,
    by_thread: BTreeMap<TaskId, TimeSplit>,
}

impl TaskTimes {
    /// `is_new` says that the target has not run yet, as a launched command has not.
    pub fn start(tracker: &mut Tracker, is_new: bool) -> io::Result<Self> {
        let read_at = Instant::now();
        let mut times = Self {
            ledger: ThreadLedger::new(),
            ticks: ProcessTicks::default(),
            throttled: throttled(tracker),
            stretches: Vec::new(),
            read_at,
            next_due: read_at + MIN_WINDOW,
            threads: None,
            split: None,
            by_thread: BTreeMap::new(),
        };
        tracker.keep_ended();
        if !is_new {
            times.ledger.start_from(tracker)?;
            times.read_ticks(tracker)?;
        }
        Ok(times)
    }

    pub fn next_due(&self) -> Instant {
        self.next_due
    }

    /// Call it often: the kernel keeps only so many exits.
    pub fn collect_ended(&mut self, tracker: &mut Tracker) {
        self.ledger.collect_ended(tracker, |id, stretch| self.stretches.push((id, stretch)));
    }

    /// Closes the window. `per_thread` also keeps each thread's own split.
    pub fn update(&mut self, tracker: &mut Tracker, per_thread: bool) {
        let (started, cpu_before_ns) = (Instant::now(), process::own_cpu_ns());
        if started - self.read_at < MIN_WINDOW {
            return;
        }
        if let Err(error) = self.close_window(tracker, started, per_thread) {
            tracker.note_failure(&error);
        }
        let cost = Duration::from_nanos(process::own_cpu_ns().saturating_sub(cpu_before_ns));
        self.next_due = started + (cost * REST_FACTOR).clamp(PERIOD, MAX_PERIOD);
    }

    fn close_window(
        &mut self,
        tracker: &mut Tracker,
        now: Instant,
        per_thread: bool,
    ) -> io::Result<()> {
        tracker.refresh(Urgency::Now);
        self.collect_ended(tracker);
        self.ledger.look(tracker, |id, stretch| self.stretches.push((id, stretch)))?;
        let ticks_ns = self.read_ticks(tracker)?;
        let window_ns = (now - std::mem::replace(&mut self.read_at, now)).as_nanos() as u64;
        let throttled = self.throttled_share(tracker, window_ns);

        let mut whole = ThreadWindow::default().split(0.0);
        for (id, stretch) in self.stretches.drain(..) {
            let own = match stretch {
                Stretch::Seen(window) => window.split(throttled),
                Stretch::Unseen { lived_ns } => {
                    TimeSplit { parts_ns: vec![(TimeUse::Unknown, lived_ns)], ..Default::default() }
                }
            };
            whole.add_beside(&own);
            if per_thread {
                self.by_thread.entry(id).or_default().add_beside(&own);
            }
        }
        add_unseen_cpu_time(&mut whole, ticks_ns);
        self.split.get_or_insert_default().add(&TimeSplit { window_ns, ..whole });
        Ok(())
    }

    /// The user and kernel time since the last call.
    fn read_ticks(&mut self, tracker: &Tracker) -> io::Result<(u64, u64)> {
        let next = self.ticks.read_next(tracker)?;
        // A target that has exited keeps its last count.
        if next.living_threads > 0 {
            self.threads = Some(next.living_threads);
        }
        Ok(std::mem::replace(&mut self.ticks, next).until(&self.ticks))
    }

    /// The kernel adds throttled time up over the CPUs on which the cgroup wanted to run.
    fn throttled_share(&mut self, tracker: &Tracker, window_ns: u64) -> f64 {
        let Some((cgroup, total_ns)) = throttled(tracker) else { return 0.0 };
        let before = self.throttled.replace((cgroup.clone(), total_ns));
        let gained_ns = match before {
            Some((same, before_ns)) if same == cgroup => total_ns.saturating_sub(before_ns),
            _ => 0,
        };
        if gained_ns == 0 {
            return 0.0;
        }
        let mut wanting_ns = 0;
        for (_, stretch) in &self.stretches {
            if let Stretch::Seen(window) = stretch
                && window.wants_cpu()
            {
                wanting_ns += window.lived_ns;
            }
        }
        let cpus = Sysfs::system().online_cpus().len().max(1) as u64;
        gained_ns as f64 / wanting_ns.clamp(window_ns, cpus * window_ns) as f64
    }

    pub fn threads(&self) -> Option<u32> {
        self.threads
    }

    /// The whole target's split, and each thread's, over the windows since the last call.
    pub fn take(&mut self) -> Option<(TimeSplit, BTreeMap<TaskId, TimeSplit>)> {
        Some((self.split.take()?, std::mem::take(&mut self.by_thread)))
    }
}

fn throttled(tracker: &Tracker) -> Option<(PathBuf, u64)> {
    let pid = match tracker.population() {
        Population::Everyone => return None,
        Population::Family { roots, .. } => *roots.first()?,
        Population::Threads(_) | Population::Cgroup(_) => tracker.registry().threads().next()?.0,
    };
    thread_times::throttled_ns(pid)
}

/// The processes' ticks hold the CPU time of threads that were not seen, which is thus known.
fn add_unseen_cpu_time(whole: &mut TimeSplit, ticks_ns: (u64, u64)) {
    let seen_ns = whole.ns(TimeUse::User) + whole.ns(TimeUse::Kernel);
    let unseen_ns =
        (ticks_ns.0 + ticks_ns.1).saturating_sub(seen_ns).min(whole.ns(TimeUse::Unknown));
    let (user_ns, kernel_ns) = divide(unseen_ns, ticks_ns);
    whole.add_ns(TimeUse::User, user_ns);
    whole.add_ns(TimeUse::Kernel, kernel_ns);
    for (part, ns) in &mut whole.parts_ns {
        if *part == TimeUse::Unknown {
            *ns -= unseen_ns;
        }
    }
}
