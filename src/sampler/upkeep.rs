//! Keeps the counters counting: finds what has gone wrong with them, mends it, and says so.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::counters::Counters;
use super::coverage::CoverageWatch;
use super::dead_counters::DeadCounterWatch;
use super::starvation::StarvationWatch;
use super::station::{Reader, Station};
use super::threads::ThreadRows;
use crate::analysis::setup::Target;
use crate::analysis::snapshot::Reading;
use crate::message::{Shortage, Unavailable, Warning};

const HOTPLUG_PERIOD: Duration = Duration::from_millis(250);
/// Layouts tried one straight after another, before each further try waits longer.
const EAGER_LAYOUTS: u32 = 4;
/// Reads that fail for this long are not a passing exit, but a thread with a half-built group.
const UNREAD_LIMIT: Duration = Duration::from_secs(1);

pub struct Upkeep {
    /// For the next sample.
    warnings: Vec<Warning>,
    starvation: Option<StarvationWatch>,
    /// Said in every sample while groups starve.
    starving: Option<Warning>,
    layouts_tried: u32,
    next_layout: Instant,
    dead: DeadCounterWatch,
    coverage: Option<CoverageWatch>,
    /// Why the counters miss some of the target for good.
    blind: Option<Warning>,
    unread_since: Option<Instant>,
    next_hotplug_look: Option<Instant>,
    /// When the stations were last checked, and for how long they had counted by then.
    last_check: (Instant, u64),
}

impl Upkeep {
    pub fn new(counters: &Counters) -> Self {
        let now = Instant::now();
        let mut upkeep = Self {
            warnings: Vec::new(),
            starvation: None,
            starving: None,
            layouts_tried: 0,
            next_layout: now,
            dead: DeadCounterWatch::new(&counters.selection.events),
            coverage: None,
            blind: None,
            unread_since: None,
            next_hotplug_look: counters.cpus.is_some().then(|| now + HOTPLUG_PERIOD),
            last_check: (now, counters.counted_ns()),
        };
        upkeep.watch_new_stations(counters);
        upkeep
    }

    fn watch_new_stations(&mut self, counters: &Counters) {
        self.starvation = StarvationWatch::new(&counters.setup);
        self.coverage = (!counters.patterns.is_empty() && !counters.scope.roots.is_empty())
            .then(|| CoverageWatch::new(&counters.scope.roots, counters.counted_ns()));
    }

    /// When `attend` is next needed, if no sample comes before.
    pub fn next_due(&self) -> Option<Instant> {
        self.starvation.iter().map(|watch| watch.next_look).chain(self.next_hotplug_look).min()
    }

    /// The work between samples.
    pub fn attend(&mut self, counters: &mut Counters, rows: Option<&mut ThreadRows>, now: Instant) {
        if self.next_hotplug_look.is_some_and(|due| due <= now) {
            self.follow_hotplug(counters);
        }
        if self.starvation.as_ref().is_some_and(|watch| watch.next_look <= now) {
            counters.refresh(&mut Reader::new(Duration::ZERO));
            self.feed_starved_groups(counters, rows);
        }
    }

    fn follow_hotplug(&mut self, counters: &mut Counters) {
        let news = counters.follow_hotplug();
        news.into_iter().for_each(|news| self.warn(news));
        self.next_hotplug_look = Some(Instant::now() + HOTPLUG_PERIOD);
    }

    fn warn(&mut self, warning: Warning) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The counters must have just been refreshed.
    fn feed_starved_groups(&mut self, counters: &mut Counters, rows: Option<&mut ThreadRows>) {
        let Some(watch) = &mut self.starvation else { return };
        let Some(starved) = watch.look(&counters.setup, &mut counters.stations) else {
            self.starving = None;
            return;
        };
        if starved.is_empty() || Instant::now() < self.next_layout {
            return;
        }
        let leaders = starved.iter().map(|group| counters.setup.group(*group).members[0]);
        let leaders = leaders.map(|leader| counters.setup.counters[leader].name.clone()).collect();
        if counters.style.as_given {
            let watchdog = counters.sysfs().sysctl("nmi_watchdog").is_some_and(|on| on > 0);
            self.starving =
                Some(Warning::GroupsStarve { leaders, cause: Shortage::AsGiven { watchdog } });
            return;
        }
        let mut verdict = (Shortage::Unseen, false);
        self.lay_out_again(counters, rows, |counters| verdict = counters.learn(&starved));
        let (cause, can_help) = verdict;
        self.layouts_tried += 1;
        let doublings = if can_help {
            self.layouts_tried.checked_sub(EAGER_LAYOUTS)
        } else {
            Some(self.layouts_tried)
        };
        self.next_layout =
            Instant::now() + Duration::from_secs(doublings.map_or(0, |times| 1 << times.min(20)));
        if can_help {
            self.warn(Warning::Replanned { leaders, cause });
        } else {
            self.starving = Some(Warning::GroupsStarve { leaders, cause });
        }
    }

    /// Closes every core group, does `meanwhile`, and opens them under a new layout.
    pub fn lay_out_again(
        &mut self,
        counters: &mut Counters,
        mut rows: Option<&mut ThreadRows>,
        meanwhile: impl FnOnce(&mut Counters),
    ) {
        self.suspend(counters, rows.as_deref_mut());
        meanwhile(counters);
        self.resume(counters, rows);
    }

    pub fn suspend(&mut self, counters: &mut Counters, rows: Option<&mut ThreadRows>) {
        if counters.has_core_groups() {
            counters.close_core_groups();
            rows.into_iter().for_each(ThreadRows::close);
        }
    }

    pub fn resume(&mut self, counters: &mut Counters, rows: Option<&mut ThreadRows>) {
        if !counters.has_core_groups() {
            Arc::make_mut(&mut counters.setup).as_given = counters.style.as_given;
            return;
        }
        if let Err(error) = counters.reopen_core_groups() {
            self.blind = Some(Warning::ReopenFailed { error: format!("{error:#}") });
        }
        rows.into_iter().for_each(|rows| rows.reopen(&counters.patterns));
        self.starving = None;
        self.watch_new_stations(counters);
    }

    /// The work of a sample, before its refresh.
    pub fn prepare(&mut self) {
        self.coverage.iter_mut().for_each(CoverageWatch::read_clocks);
    }

    /// The work of a sample, between its refresh and its readings.
    pub fn check_stations(&mut self, counters: &mut Counters, is_last: bool) {
        if self.suspects_hotplug(counters) {
            self.follow_hotplug(counters);
        }
        let unread = counters.stations.iter().any(Station::is_unread);
        self.unread_since = self.unread_since.or_else(|| Some(Instant::now())).filter(|_| unread);
        if unread {
            self.warn(Warning::ReadDelayed);
        }
        let stuck = self.unread_since.is_some_and(|since| since.elapsed() > UNREAD_LIMIT);
        let counted_ns = counters.counted_ns();
        // A command that has run to its end cannot have taken no time at all.
        let never_counted =
            is_last && counted_ns == 0 && matches!(counters.setup.target, Target::Command { .. });
        let lost = self.coverage.as_mut().is_some_and(|watch| {
            watch.has_lost_the_target(counted_ns, counters.sysfs()) || never_counted
        });
        if stuck || lost {
            counters.stations.iter_mut().for_each(Station::mark_blind);
            self.unread_since = None;
            if !is_last && counters.scope.is_countable() && counters.reopen().is_ok() {
                self.warn(Warning::Reattached);
                self.watch_new_stations(counters);
            } else if lost {
                (self.blind, self.coverage) = (Some(Warning::Detached), None);
            }
        }
    }

    fn suspects_hotplug(&mut self, counters: &mut Counters) -> bool {
        let (now, counted_ns) = (Instant::now(), counters.counted_ns());
        let Some(online) = &mut counters.cpus else { return false };
        let (checked_at, before_ns) = std::mem::replace(&mut self.last_check, (now, counted_ns));
        let mut fell_short = false;
        if counters.setup.target.is_whole_cpus() {
            // A CPU that left and came back has stopped its clocks. That spares a look at sysfs.
            let elapsed_ns = (now - checked_at).as_nanos() as u64;
            let due_ns = before_ns + elapsed_ns * counters.stations.len() as u64;
            fell_short = counted_ns + elapsed_ns / 100 < due_ns;
            self.next_hotplug_look = Some(now + HOTPLUG_PERIOD);
        }
        fell_short
            || online.list_has_changed()
            || counters.stations.iter().any(Station::is_dissolved)
    }

    /// Marks what the readings cannot be trusted for, and gives the sample's warnings.
    pub fn review(&mut self, counters: &mut Counters, readings: &mut Vec<Reading>) -> Vec<Warning> {
        for counter in self.dead.look(&counters.setup, &counters.selection.events, readings) {
            Arc::make_mut(&mut counters.setup).counters[counter].unavailable =
                Some(Unavailable::DeadCounter);
        }
        if self.blind.is_some() {
            readings.iter_mut().for_each(|reading| reading.partial = true);
            readings.extend(counters.patterns.iter().map(|pattern| pattern.unread()));
        }
        let mut warnings = std::mem::take(&mut self.warnings);
        warnings.extend(self.blind.iter().chain(&self.starving).cloned());
        warnings.extend(self.dead.warning(&counters.setup));
        warnings
    }
}
