//! Keeps the counters counting: runs the health checks, mends what they find, and says so.

use std::time::{Duration, Instant};

use super::counters::{Counters, EventSet, ReadPass};
use super::health::{
    CpuClockWatch, Fault, ReplanPace, RivalWatch, StarvationWatch, StuckReadWatch,
};
use super::scope::Scope;
use super::silent_counters::SilentCounters;
use super::tasks::{Gap, Urgency};
use crate::analysis::ids::GroupId;
use crate::analysis::scaling::has_jumped;
use crate::analysis::snapshot::Reading;
use crate::kernel::refusal;
use crate::message::{Shortage, Warning};

/// How often CPUs and tasks are looked after, if no snapshot comes sooner.
const ROUND: Duration = Duration::from_millis(250);
/// For this long after a snapshot, a CPU that left and came back is left to the next one's clocks.
const CLOCKS_SUFFICE: Duration = Duration::from_millis(1100);

pub struct Recovery {
    starvation: Option<StarvationWatch>,
    pace: ReplanPace,
    rivals: RivalWatch,
    silence: SilentCounters,
    stuck_reads: StuckReadWatch,
    cpu_clocks: Option<CpuClockWatch>,
    clocks_suffice_until: Instant,
    next_round: Instant,
    /// For the next snapshot.
    news: Vec<Warning>,
    /// Said in every snapshot while groups starve.
    starving: Option<Warning>,
    /// Said in every snapshot while the core groups are closed for good.
    broken: Option<Warning>,
}

impl Recovery {
    pub fn new(counters: &Counters) -> Self {
        let (events, setup, now) = (counters.events(), counters.setup(), Instant::now());
        let whole_cpus = setup.target.is_whole_cpus();
        let mut recovery = Self {
            starvation: None,
            pace: ReplanPace::default(),
            rivals: RivalWatch::default(),
            silence: SilentCounters::new(events),
            stuck_reads: StuckReadWatch::default(),
            cpu_clocks: whole_cpus.then(|| CpuClockWatch::new(counters.enabled_ns().0, now)),
            clocks_suffice_until: now,
            next_round: now + ROUND,
            news: Vec::new(),
            starving: None,
            broken: None,
        };
        recovery.watch_layout(events);
        recovery
    }

    fn watch_layout(&mut self, events: &EventSet) {
        let now = Instant::now();
        self.starvation = StarvationWatch::new(events.setup(), now);
        self.rivals.begin(events.counters_lost_to_rivals(), events.is_cautious(), now);
        self.starving = None;
        self.silence.watch_counters(events);
    }

    fn warn(&mut self, warning: Warning) {
        log::debug!("{warning}");
        if !self.news.contains(&warning) {
            self.news.push(warning);
        }
    }

    /// When `run_due_checks` is next needed, if no snapshot comes before.
    pub fn next_due(&self) -> Instant {
        let starvation = self.starvation.as_ref().map(StarvationWatch::next_look);
        starvation.into_iter().chain(self.rivals.next_look()).fold(self.next_round, Instant::min)
    }

    /// The work between snapshots.
    pub fn run_due_checks(&mut self, counters: &mut Counters, scope: &mut Scope, now: Instant) {
        if self.next_round <= now {
            self.next_round = now + ROUND;
            if self.clocks_suffice_until <= now || counters.suspects_hotplug() {
                self.follow_hotplug(counters, scope);
            }
            self.follow_tasks(counters, scope, Urgency::WhenCheap);
        }
        if let Some(watch) = &mut self.starvation
            && watch.next_look() <= now
        {
            counters.read(&mut ReadPass::new(Duration::ZERO));
            let times = counters.inspect();
            let fault = watch.observe(counters.setup(), &times, now);
            if watch.all_have_run() {
                self.starving = None;
            }
            self.mend(fault, counters, scope);
        }
        if self.rivals.next_look().is_some_and(|due| due <= now) {
            let taken = counters.events().counters_lost_to_rivals().unwrap_or(0);
            let fault = self.rivals.observe(taken, now);
            self.mend(fault, counters, scope);
        }
    }

    /// The readings of a snapshot, marked for what they cannot be trusted for, and its warnings.
    /// The counters have just been read.
    pub fn take_readings(
        &mut self,
        counters: &mut Counters,
        scope: &mut Scope,
        is_last: bool,
    ) -> (Vec<Reading>, Vec<Warning>) {
        let now = Instant::now();
        if let Some(watch) = &mut self.cpu_clocks {
            let (enabled_ns, clocks) = counters.enabled_ns();
            let fault = watch.observe(enabled_ns, clocks, now);
            self.mend(fault, counters, scope);
            // The clocks spare the round its look at each CPU in sysfs.
            self.next_round = now + ROUND;
            self.clocks_suffice_until = now + CLOCKS_SUFFICE;
        }
        if counters.suspects_hotplug() {
            self.follow_hotplug(counters, scope);
        }
        if counters.has_unread() {
            self.warn(Warning::ReadDelayed);
        }
        if is_last {
            scope.tasks.refresh_for_gaps(Urgency::Now);
        } else {
            let fault = self.stuck_reads.observe(counters.has_unread(), now);
            self.mend(fault, counters, scope);
            self.follow_tasks(counters, scope, Urgency::WhenCheap);
        }

        let mut gaps = gap_warnings(scope);
        gaps.extend(self.broken.clone());
        let mut readings = counters.take(!gaps.is_empty());
        // A target that did not run has started no program.
        if scope.tasks.take_loss() && !scope.target.is_per_cpu() && !readings.is_empty() {
            gaps.push(Warning::TaskRecordsLost);
            for reading in &mut readings {
                reading.partial = true;
            }
            // Only an attach shows whether a task that lives on has lost its counters.
            if !is_last {
                self.reattach(counters, scope);
            }
        }
        if readings.iter().any(|reading| has_jumped(reading, counters.setup())) {
            self.warn(Warning::CountJumped);
        }
        self.silence.observe(counters.events(), counters.setup(), &readings);

        let mut warnings = std::mem::take(&mut self.news);
        warnings.append(&mut gaps);
        warnings.extend(self.starving.clone());
        warnings.extend(self.silence.withhold(counters.events_mut()));
        (readings, warnings)
    }

    fn mend(&mut self, fault: Option<Fault>, counters: &mut Counters, scope: &mut Scope) {
        let Some(fault) = fault else { return };
        log::debug!("health check: {fault:?}");
        match fault {
            Fault::Starved(groups) => self.feed(&groups, counters, scope),
            Fault::CpuClockStopped => self.follow_hotplug(counters, scope),
            Fault::ReadsStuck => self.reattach(counters, scope),
            Fault::RivalLeft => {
                self.replan(counters, scope, EventSet::drop_caution);
                self.pace = ReplanPace::default();
                self.warn(Warning::LayoutGrew);
            }
        }
    }

    /// Lays the core groups out again, after `change` has acted on the free PMU.
    pub fn replan<T>(
        &mut self,
        counters: &mut Counters,
        scope: &mut Scope,
        change: impl FnOnce(&mut EventSet) -> T,
    ) -> T {
        let (outcome, reopened) = counters.replan(scope, change);
        self.broken =
            reopened.err().map(|error| Warning::ReopenFailed { error: format!("{error:#}") });
        self.watch_layout(counters.events());
        outcome
    }

    fn feed(&mut self, starved: &[GroupId], counters: &mut Counters, scope: &mut Scope) {
        if !self.pace.allows(Instant::now()) {
            return;
        }
        let setup = counters.setup();
        let leader = |id: &GroupId| setup.counters[setup.group(*id).members[0]].name.clone();
        let leaders = starved.iter().map(leader).collect();
        if setup.as_given {
            let watchdog =
                counters.events().sysfs().sysctl("nmi_watchdog").is_some_and(|on| on > 0);
            let cause = Shortage::AsGiven { watchdog };
            self.starving = Some(Warning::GroupsStarve { leaders, cause });
            return;
        }
        let (cause, can_help) = self.replan(counters, scope, |events| events.learn(starved));
        self.pace.tried(can_help, Instant::now());
        if can_help {
            self.warn(Warning::Replanned { leaders, cause });
        } else {
            self.starving = Some(Warning::GroupsStarve { leaders, cause });
        }
    }

    fn follow_hotplug(&mut self, counters: &mut Counters, scope: &mut Scope) {
        let all_news = counters.follow_hotplug(scope);
        let urgency = if all_news.is_empty() { Urgency::WhenCheap } else { Urgency::Now };
        for news in all_news {
            self.warn(news);
        }
        scope.tasks.follow_hotplug(counters.events().sysfs(), urgency);
    }

    /// Gives counters back to programs that lost them at their exec, where we have the right to.
    fn follow_tasks(&mut self, counters: &mut Counters, scope: &mut Scope, urgency: Urgency) {
        scope.tasks.refresh_for_gaps(urgency);
        if !scope.target.is_per_cpu() && scope.tasks.reclaim_detached() {
            self.reattach(counters, scope);
        }
    }

    fn reattach(&mut self, counters: &mut Counters, scope: &mut Scope) {
        if let Some(note) = scope.tasks.renew_records(counters.events().sysfs()) {
            counters.events_mut().note(note);
        }
        match counters.reattach(scope) {
            Ok(()) => {
                self.broken = None;
                self.warn(Warning::Reattached);
                self.watch_layout(counters.events());
            }
            Err(error) => self.broken = Some(Warning::ReopenFailed { error: format!("{error:#}") }),
        }
    }
}

/// About the target's tasks that ran without counters in this interval.
fn gap_warnings(scope: &mut Scope) -> Vec<Warning> {
    let gaps = scope.tasks.take_gaps();
    // Counters on CPUs see every task.
    if scope.target.is_per_cpu() {
        return Vec::new();
    }
    let warning = |gap: Gap| match gap {
        Gap::Detached { program } => {
            Warning::Detached { program, as_root: nix::unistd::geteuid().is_root() }
        }
        Gap::Refused { tid } => {
            let refused = scope.tasks.registry().gaps().filter(|(_, other)| **other == gap);
            let threads = refused.count().max(1);
            Warning::ForeignThreads { threads, rule: refusal::foreign_task(tid) }
        }
    };
    gaps.into_iter().map(warning).collect()
}
