//! How many threads the target has, and where their time went.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use super::process_ticks::ProcessTicks;
use super::thread_ledger::{Stretch, ThreadLedger};
use super::thread_window::{ThreadWindow, divide};
use super::throttling::Throttling;
use crate::analysis::rows::MAX_EXITED;
use crate::analysis::time_split::{TimeSplit, TimeUse};
use crate::kernel::process;
use crate::sampler::attribution::Attribution;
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
    throttling: Throttling,
    /// The threads that have ended in the open window.
    ended: TimeSplit,
    read_at: Instant,
    next_due: Instant,
    threads: Option<u32>,
    /// The windows that have closed since they were last taken.
    split: Option<TimeSplit>,
    by_thread: BTreeMap<TaskId, TimeSplit>,
    per_thread: bool,
}

impl TaskTimes {
    /// `is_new` says that the target has not run yet, as a launched command has not.
    pub fn start(tracker: &mut Tracker, is_new: bool) -> io::Result<Self> {
        let read_at = Instant::now();
        let mut times = Self {
            ledger: ThreadLedger::new(),
            ticks: ProcessTicks::default(),
            throttling: Throttling::new(tracker),
            ended: TimeSplit::default(),
            read_at,
            next_due: read_at + MIN_WINDOW,
            threads: None,
            split: None,
            by_thread: BTreeMap::new(),
            per_thread: false,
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

    /// Also keeps each thread's own split.
    pub fn set_per_thread(&mut self, wanted: bool) {
        self.per_thread = wanted;
    }

    /// Call it often: the kernel keeps only so many exits.
    pub fn collect_ended(&mut self, tracker: &mut Tracker, mut rows: Option<&mut Attribution>) {
        for stretch in self.ledger.collect_ended(tracker) {
            let own = self.bill(&stretch, rows.as_deref_mut());
            self.ended.add_beside(&own);
        }
        // A run without intervals can see any number of threads end.
        if self.by_thread.len() > tracker.registry().len() + 4 * MAX_EXITED {
            let ran_ns = |split: &TimeSplit| split.ns(TimeUse::User) + split.ns(TimeUse::Kernel);
            let mut all: Vec<_> = std::mem::take(&mut self.by_thread).into_iter().collect();
            all.sort_by_key(|(_, split)| std::cmp::Reverse(ran_ns(split)));
            all.truncate(tracker.registry().len() + 2 * MAX_EXITED);
            self.by_thread.extend(all);
        }
    }

    /// Divides a thread's stretch, and adds it to the rows that it belongs to.
    fn bill(&mut self, stretch: &Stretch, rows: Option<&mut Attribution>) -> TimeSplit {
        let own = match stretch.window {
            Some(window) => window.split(self.throttling.share(stretch.pid)),
            None => {
                let parts_ns = vec![(TimeUse::Unknown, stretch.lived_ns)];
                TimeSplit { parts_ns, ..TimeSplit::default() }
            }
        };
        if self.per_thread {
            self.by_thread.entry(stretch.id).or_default().add_beside(&own);
        }
        if let Some(rows) = rows {
            rows.add_time(stretch.pid, &own);
        }
        own
    }

    /// Closes the window.
    pub fn update(&mut self, tracker: &mut Tracker, rows: Option<&mut Attribution>) {
        let (started, cpu_before_ns) = (Instant::now(), process::own_cpu_ns());
        if started - self.read_at < MIN_WINDOW {
            return;
        }
        if let Err(error) = self.close_window(tracker, started, rows) {
            tracker.note_failure(&error);
        }
        let cost = Duration::from_nanos(process::own_cpu_ns().saturating_sub(cpu_before_ns));
        self.next_due = started + (cost * REST_FACTOR).clamp(PERIOD, MAX_PERIOD);
    }

    fn close_window(
        &mut self,
        tracker: &mut Tracker,
        now: Instant,
        mut rows: Option<&mut Attribution>,
    ) -> io::Result<()> {
        tracker.refresh(Urgency::Now);
        let ran = rows.as_deref_mut().map(Attribution::take_threads_that_ran);
        let stretches = self.ledger.look(tracker, ran.as_ref())?;
        let ticks_ns = self.read_ticks(tracker)?;
        let window_ns = (now - std::mem::replace(&mut self.read_at, now)).as_nanos() as u64;
        self.throttling.measure(tracker, &stretches, window_ns);
        self.collect_ended(tracker, rows.as_deref_mut());

        let mut whole = ThreadWindow::default().split(0.0);
        whole.add_beside(&std::mem::take(&mut self.ended));
        for stretch in &stretches {
            whole.add_beside(&self.bill(stretch, rows.as_deref_mut()));
        }
        if let Some(rows) = rows {
            rows.add_window(window_ns);
        }
        add_unseen_cpu_time(&mut whole, ticks_ns);
        self.split.get_or_insert_default().add(&TimeSplit { window_ns, ..whole });
        Ok(())
    }

    /// The user and kernel time since the last call.
    fn read_ticks(&mut self, tracker: &Tracker) -> io::Result<(u64, u64)> {
        // The CPUs' own figures give the whole machine's time.
        if matches!(tracker.population(), Population::Everyone) {
            self.threads = Some(tracker.registry().len() as u32);
            return Ok((0, 0));
        }
        let next = self.ticks.read_next(tracker)?;
        // A target that has exited keeps its last count.
        if next.living_threads > 0 {
            self.threads = Some(next.living_threads);
        }
        Ok(std::mem::replace(&mut self.ticks, next).until(&self.ticks))
    }

    pub fn threads(&self) -> Option<u32> {
        self.threads
    }

    /// The whole target's split, and each thread's, over the windows since the last call.
    pub fn take(&mut self) -> Option<(TimeSplit, BTreeMap<TaskId, TimeSplit>)> {
        // Between windows it holds only threads that have ended, which no later snapshot lists.
        let by_thread = std::mem::take(&mut self.by_thread);
        Some((self.split.take()?, by_thread))
    }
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
