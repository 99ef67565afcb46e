//! The one owner of a run's counters. Nothing else opens, reads or closes them.

mod attach;
mod cpus;
mod descriptor_limit;
mod event_set;
mod excess;
mod group_spec;
mod open_group;
mod site;
mod sleep_watch;
mod slices;
mod thread_rows;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::bail;

use super::health::SiteTimes;
use super::layout::Style;
use super::scope::Scope;
use super::tasks::{TaskId, Urgency};
use crate::analysis::setup::Setup;
use crate::analysis::snapshot::{PerThread, Reading, Site};
use crate::events::Domain;
use crate::kernel::descriptor::{Options, Subject};
use crate::message::Warning;
use cpus::OnlineCpus;
pub use event_set::EventSet;
use group_spec::GroupSpec;
pub use open_group::{ReadPass, Times};
pub use site::{OpenError, SiteCounters};
pub use slices::{Slice, Slices, Tally};
use thread_rows::ThreadRows;

/// How the tasks of a target stand when its counters are first opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Running,
    /// The launched command, before its exec.
    Held,
}

pub(super) struct Counters {
    events: EventSet,
    /// They give the totals. A thread or CPU has a second one once the layout has changed.
    sites: Vec<SiteCounters>,
    uncore: Vec<SiteCounters>,
    rows: Option<ThreadRows>,
    /// They hold the core groups, while the style is `sliced`.
    slices: Option<Slices>,
    /// With a per-CPU target.
    cpus: Option<OnlineCpus>,
    /// The last readings of groups that have closed.
    closed: Vec<Reading>,
    pause: Option<Pause>,
    reads_often: bool,
    /// Some sites are younger than the interval, so they do not show which threads slept.
    has_new_sites: bool,
}

/// The time in which no core group is open.
struct Pause {
    closed_specs: Vec<GroupSpec>,
    /// For how long the software groups of each site had counted at its start.
    clocks_ns: Vec<u64>,
}

impl Counters {
    /// `reads_often` says that there will be many snapshots. The style becomes `unsliced` if the
    /// CPUs refuse to record their switches.
    pub fn open(
        mut events: EventSet,
        unsliced: Style,
        scope: &mut Scope,
        start: Start,
        reads_often: bool,
    ) -> anyhow::Result<Self> {
        let mut cpus = None;
        if scope.target.is_per_cpu() {
            let online = OnlineCpus::new(&scope.target, events.sysfs())?;
            events.add_cpus(&online.ids());
            cpus = Some(online);
        }
        events.plan();
        let (sites, uncore, closed) = (Vec::new(), Vec::new(), Vec::new());
        let mut counters = Self {
            events,
            sites,
            uncore,
            rows: None,
            slices: None,
            cpus,
            closed,
            pause: None,
            reads_often,
            has_new_sites: false,
        };
        let specs = counters.events.specs().to_vec();
        counters.sites = match start {
            Start::Held => open_held(scope, &specs)?,
            Start::Running => match counters.open_sites(scope, &specs) {
                Err(error) if counters.slices.take().is_some() => {
                    counters.events.note(Warning::NoSwitchRecords { error: format!("{error:#}") });
                    counters.events.set_style(unsliced);
                    counters.events.plan();
                    let specs = counters.events.specs().to_vec();
                    counters.open_sites(scope, &specs)?
                }
                opened => opened?,
            },
        };
        if counters.sites.is_empty() && !scope.tasks.registry().has_gaps() {
            let title = &scope.title;
            bail!("{title} exited before counting began: launch it with `pmcwatch -- COMMAND`");
        }
        counters.uncore =
            cpus::open_uncore(counters.events.uncore_specs(), counters.events.sysfs())?;
        if counters.events.style().doubled {
            counters.open_rows(scope, start)?;
        }
        Ok(counters)
    }

    fn open_sites(
        &mut self,
        scope: &mut Scope,
        specs: &[GroupSpec],
    ) -> anyhow::Result<Vec<SiteCounters>> {
        if let Some(online) = &self.cpus {
            return self.open_cpus(scope, &online.ids(), specs);
        }
        let sysfs = self.events.sysfs();
        let attachment = attach::attach(&mut scope.tasks, specs, self.reads_often, sysfs)?;
        if let Some(doubt) = attachment.doubt {
            self.events.note(doubt);
        }
        Ok(attachment.sites)
    }

    fn open_cpus(
        &mut self,
        scope: &Scope,
        ids: &[u32],
        specs: &[GroupSpec],
    ) -> anyhow::Result<Vec<SiteCounters>> {
        if !self.events.style().sliced {
            return cpus::open(scope, ids, specs, &self.events);
        }
        let software = &specs[..specs.partition_point(|spec| !spec.is_core())];
        let mut sites = cpus::open(scope, ids, software, &self.events)?;
        if !self.sites.is_empty() {
            sites.retain(|site| !site.is_empty());
        }
        let slices = self.slices.get_or_insert_with(Slices::new);
        slices.close(|cpu| ids.contains(&cpu), &mut self.closed);
        slices.open(ids, &self.events, scope)?;
        Ok(sites)
    }

    pub fn slices(&self) -> Option<&Slices> {
        self.slices.as_ref()
    }

    pub fn slices_mut(&mut self) -> Option<&mut Slices> {
        self.slices.as_mut()
    }

    pub fn events(&self) -> &EventSet {
        &self.events
    }

    /// Changes to the layout show only after `replan`.
    pub fn events_mut(&mut self) -> &mut EventSet {
        &mut self.events
    }

    pub fn setup(&self) -> &Setup {
        self.events.setup()
    }

    pub fn online_cpus(&self) -> Option<Vec<u32>> {
        self.cpus.as_ref().map(OnlineCpus::ids)
    }

    pub fn counts_cpu(&self, cpu: u32) -> bool {
        self.cpus.as_ref().is_some_and(|online| online.contains(cpu))
    }

    // Reading.

    pub fn read(&mut self, pass: &mut ReadPass) {
        for site in self.sites.iter_mut().chain(&mut self.uncore) {
            site.read(pass);
        }
        if let Some(slices) = &mut self.slices {
            slices.read(&mut pass.durations_ns);
        }
    }

    /// Forgets what the totals have counted so far.
    pub fn reset(&mut self) {
        let mut pass = ReadPass::last();
        for site in self.sites.iter_mut().chain(&mut self.uncore) {
            site.reset(&mut pass);
        }
        if let Some(slices) = &mut self.slices {
            slices.read(&mut pass.durations_ns);
            slices.take(&mut Vec::new());
        }
    }

    /// All that has moved since the last call, up to the last `read`. With `has_gap`, some of the
    /// target ran without counters, so nothing is exact and nothing is idle.
    pub fn take(&mut self, has_gap: bool) -> Vec<Reading> {
        self.account_for_pause();
        let mut readings = std::mem::take(&mut self.closed);
        for site in self.sites.iter_mut().chain(&mut self.uncore) {
            site.take(&mut readings);
        }
        if let Some(slices) = &mut self.slices {
            slices.take(&mut readings);
        }
        let setup = self.events.setup();
        if has_gap {
            for reading in &mut readings {
                reading.partial |= setup.group(reading.group).domain != Domain::Uncore;
            }
            readings.extend(self.events.specs().iter().map(|spec| spec.missed(Site::Task(0), 0)));
        }
        readings.sort_by_key(|reading| (reading.site, setup.group(reading.group).layout));
        if let Some(online) = &self.cpus {
            let was_read = |cpu| readings.iter().any(|reading| reading.site == Site::Cpu(cpu));
            self.events.mark_offline(|cpu| !online.contains(cpu) && !was_read(cpu));
        }
        readings
    }

    /// The setup of the readings just taken. Groups that have closed are in no later one.
    pub fn publish(&mut self) -> Arc<Setup> {
        let setup = self.events.publish();
        self.events.drop_closed_groups();
        setup
    }

    /// Each site's times between the last call and the last `read`.
    pub fn inspect(&mut self) -> Vec<SiteTimes> {
        let times = |site: &mut SiteCounters| SiteTimes { site: site.site, groups: site.inspect() };
        let mut sites: Vec<SiteTimes> = self.sites.iter_mut().map(times).collect();
        if let Some(slices) = &mut self.slices {
            slices.inspect(&mut sites);
        }
        sites
    }

    /// For how long the sites have been enabled, added up, and how many there are.
    pub fn enabled_ns(&self) -> (u64, usize) {
        (self.sites.iter().map(SiteCounters::enabled_ns).sum(), self.sites.len())
    }

    pub fn has_unread(&self) -> bool {
        self.sites.iter().any(SiteCounters::is_unread)
    }

    // Changing the layout.

    /// Closes the core groups, lets `change` act on the free PMU, and opens them as planned anew.
    /// Software groups count on, and the time in between is known as time that was not counted.
    pub fn replan<T>(
        &mut self,
        scope: &mut Scope,
        change: impl FnOnce(&mut EventSet) -> T,
    ) -> (T, anyhow::Result<()>) {
        self.pause();
        let outcome = change(&mut self.events);
        (outcome, self.resume(scope))
    }

    /// Frees the PMU, so that trials can find out what fits.
    pub fn pause(&mut self) {
        if self.events.core_specs().is_empty() || self.pause.is_some() {
            return;
        }
        let mut pass = ReadPass::last();
        for site in &mut self.sites {
            site.read(&mut pass);
            site.close_core_groups(&mut self.closed);
        }
        self.sites.retain(|site| !site.is_empty());
        if let Some(slices) = &mut self.slices {
            slices.close(|_| true, &mut self.closed);
        }
        if let Some(rows) = &mut self.rows {
            rows.close_counters();
        }
        self.pause = Some(Pause {
            closed_specs: self.events.core_specs().to_vec(),
            clocks_ns: self.sites.iter().map(SiteCounters::enabled_ns).collect(),
        });
    }

    pub fn resume(&mut self, scope: &mut Scope) -> anyhow::Result<()> {
        let is_sliced = self.events.style().sliced;
        if !is_sliced {
            self.slices = None;
        }
        if self.pause.is_none() {
            // Without core groups, there was nothing to close.
            let needs_slices = is_sliced && self.slices.is_none();
            return if needs_slices { self.open_sites(scope, &[]).map(drop) } else { Ok(()) };
        }
        let software_changed = self.events.plan();
        let events = &self.events;
        let specs = if software_changed { events.specs() } else { events.core_specs() }.to_vec();
        let outcome = self.switch_to(scope, &specs, software_changed);
        self.pause = None;
        // The setup no longer has the old software groups.
        if outcome.is_err() && software_changed {
            for site in self.sites.drain(..) {
                site.close(&mut ReadPass::last(), &mut self.closed);
            }
        }
        if let Some(rows) = &mut self.rows {
            rows.reopen_counters(&mut scope.tasks, self.events.specs());
        }
        outcome
    }

    /// Attaches anew to every thread. If that fails, the old counters stay.
    pub fn reattach(&mut self, scope: &mut Scope) -> anyhow::Result<()> {
        let specs = self.events.specs().to_vec();
        self.switch_to(scope, &specs, true)
    }

    /// Opens `specs` everywhere, beside the open groups or in their place.
    fn switch_to(
        &mut self,
        scope: &mut Scope,
        specs: &[GroupSpec],
        replaces: bool,
    ) -> anyhow::Result<()> {
        let mut sites = self.open_sites(scope, specs)?;
        // Until now, the old sites have counted this time.
        let mut pass = ReadPass::last();
        self.read(&mut pass);
        for site in &mut sites {
            site.reset(&mut pass);
            site.mark_partial();
        }
        self.account_for_pause();
        if replaces {
            for mut site in self.sites.drain(..) {
                site.take(&mut self.closed);
            }
        }
        self.sites.append(&mut sites);
        self.has_new_sites = true;
        Ok(())
    }

    /// Adds the time from the start of the pause to the last `read` to the groups that it closed.
    fn account_for_pause(&mut self) {
        let Some(Pause { closed_specs, clocks_ns }) = &mut self.pause else { return };
        let mut missed = Vec::new();
        for (site, clock_ns) in self.sites.iter().zip(clocks_ns) {
            let gap_ns = site.enabled_ns().saturating_sub(*clock_ns);
            *clock_ns += gap_ns;
            for spec in closed_specs.iter() {
                let is_here =
                    !matches!(site.site, Site::Cpu(cpu) if !self.events.serves(spec, cpu));
                if gap_ns > 0 && is_here {
                    missed.push(spec.missed(site.site, gap_ns));
                }
            }
        }
        // One reading for each group and site, as scaling compares the groups of a site.
        self.closed.append(&mut missed);
        self.closed.sort_by_key(|reading| (reading.site, reading.group));
        self.closed.dedup_by(|later, first| {
            let is_gap = later.running_ns == 0 && later.values.iter().all(|value| *value == 0);
            let merges = is_gap && (later.site, later.group) == (first.site, first.group);
            if merges {
                first.enabled_ns += later.enabled_ns;
                first.partial = true;
            }
            merges
        });
    }

    // CPUs.

    /// Cheap enough for every snapshot, but blind to a CPU that left and came back unread.
    pub fn suspects_hotplug(&mut self) -> bool {
        self.cpus.as_mut().is_some_and(OnlineCpus::list_has_changed)
            || self.sites.iter().any(SiteCounters::is_dissolved)
    }

    /// Closes the counters of CPUs that went offline, and opens those of CPUs that came.
    pub fn follow_hotplug(&mut self, scope: &Scope) -> Vec<Warning> {
        let Some(online) = &mut self.cpus else { return Vec::new() };
        for site in &self.sites {
            if let Site::Cpu(cpu) = site.site
                && site.is_dissolved()
            {
                online.forget(cpu);
            }
        }
        let hotplug = online.changes(self.events.sysfs());
        let mut news: Vec<Warning> =
            hotplug.left.iter().copied().map(Warning::CpuOffline).collect();
        let gone: Vec<Site> = hotplug.left.iter().copied().map(Site::Cpu).collect();
        for site in self.sites.extract_if(.., |site| gone.contains(&site.site)) {
            site.close(&mut ReadPass::last(), &mut self.closed);
        }
        if let Some(slices) = &mut self.slices {
            slices.close(|cpu| hotplug.left.contains(&cpu), &mut self.closed);
        }
        if !hotplug.came.is_empty() {
            self.events.reread_sysfs();
            self.events.add_cpus(&hotplug.came);
        }
        let specs = self.events.specs().to_vec();
        for cpu in hotplug.came {
            news.push(Warning::CpuOnline(cpu));
            match self.open_cpus(scope, &[cpu], &specs).map(|mut one| one.pop()) {
                Ok(Some(mut site)) => {
                    site.mark_partial();
                    self.sites.push(site);
                    continue;
                }
                Ok(None) => {}
                Err(error) => {
                    news.push(Warning::CpuNotCounted { cpu, error: format!("{error:#}") })
                }
            }
            if let Some(online) = &mut self.cpus {
                online.forget(cpu);
            }
        }
        news
    }

    // Rows of single threads.

    pub fn rows(&mut self) -> Option<&mut ThreadRows> {
        self.rows.as_mut()
    }

    pub fn next_row_scan(&self) -> Option<std::time::Instant> {
        self.rows.as_ref().map(ThreadRows::next_scan)
    }

    pub fn open_rows(&mut self, scope: &mut Scope, start: Start) -> anyhow::Result<()> {
        if scope.target.is_per_cpu() {
            scope.tasks.follow(self.events.sysfs())?;
        }
        scope.tasks.refresh(Urgency::Now);
        let options = Options { enable_on_exec: start == Start::Held, ..Options::default() };
        self.rows = Some(ThreadRows::open(&mut scope.tasks, self.events.specs(), options)?);
        Ok(())
    }

    pub fn close_rows(&mut self) {
        self.rows = None;
    }

    /// Gives new threads their rows, and closes those of threads that are gone.
    pub fn scan_rows(&mut self, scope: &mut Scope) {
        if let Some(rows) = &mut self.rows {
            rows.scan(&mut scope.tasks, self.events.specs());
        }
    }

    /// `totals` are this interval's readings.
    pub fn take_rows(&mut self, pass: &mut ReadPass, totals: &[Reading]) -> Option<PerThread> {
        let rows = self.rows.as_mut()?;
        // A thread whose counters of the totals stood still has slept, and so has its row.
        let moved: BTreeSet<Site> = totals.iter().map(|reading| reading.site).collect();
        let still = self.sites.iter().filter(|site| !moved.contains(&site.site));
        let mut slept: BTreeSet<TaskId> = still.filter_map(|site| site.task).collect();
        if std::mem::take(&mut self.has_new_sites) {
            slept.clear();
        }
        Some(rows.take(pass, totals, |task| totals.is_empty() || slept.contains(&task)))
    }
}

fn open_held(scope: &Scope, specs: &[GroupSpec]) -> anyhow::Result<Vec<SiteCounters>> {
    descriptor_limit::make_room(group_spec::descriptors(specs), "the command")?;
    let inherit = scope.tasks.population().inherit();
    let options = Options { inherit, enable_on_exec: true, ..Options::default() };
    let mut sites = Vec::new();
    for (tid, task) in scope.tasks.registry().threads() {
        let mut site = SiteCounters::open(Subject::Task(tid), specs.iter(), options)?;
        site.task = Some(task.id);
        sites.push(site);
    }
    Ok(sites)
}
