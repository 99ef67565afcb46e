//! The one owner of a run's counters. Nothing else opens, reads or closes them.

mod attach;
mod cpus;
mod descriptor_limit;
mod event_set;
mod excess;
mod group_spec;
mod hotplug;
mod open_group;
mod replan;
mod site;
mod sleep_watch;
mod slices;
mod thread_rows;
mod whole_runs;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::bail;

use super::cpu_watch::CpuWatch;
use super::health::SiteTimes;
use super::layout::Style;
use super::scope::Scope;
use super::tasks::{TaskId, Urgency};
use crate::analysis::setup::{Setup, Target};
use crate::analysis::snapshot::{PerThread, Reading, Site};
use crate::events::Domain;
use crate::kernel::descriptor::{Options, Subject};
use crate::message::Warning;
pub use event_set::EventSet;
use group_spec::GroupSpec;
pub use open_group::{ReadPass, Times};
use replan::Pause;
pub use site::{OpenError, SiteCounters};
pub use slices::{Slice, SliceReport, Slices, Tally};
use thread_rows::ThreadRows;
pub use whole_runs::WholeRuns;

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
    cpus: Option<CpuWatch>,
    /// The last readings of groups that have closed.
    closed: Vec<Reading>,
    pause: Option<Pause>,
    reads_often: bool,
    /// Some sites are younger than the interval, so they do not show which threads slept.
    has_new_sites: bool,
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
            let chosen =
                if let Target::Cpus(cpus) = &scope.target { Some(cpus.clone()) } else { None };
            let online = CpuWatch::begin(chosen, events.sysfs())?;
            events.add_cpus(&online.cpus());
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
            return self.open_cpus(scope, &online.cpus(), specs);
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
        self.cpus.as_ref().map(CpuWatch::cpus)
    }

    pub fn counts_cpu(&self, cpu: u32) -> bool {
        self.cpus.as_ref().is_some_and(|online| online.contains(cpu))
    }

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

    /// What each core group has counted from its opening to the last `read`. It takes nothing from
    /// the next snapshot.
    pub fn since_opened(&self) -> Vec<Reading> {
        let mut readings: Vec<Reading> =
            self.sites.iter().flat_map(SiteCounters::since_opened).collect();
        readings.extend(self.slices.iter().flat_map(Slices::since_opened));
        readings
    }

    /// Makes every topdown step ready to open. Those outside the core need no layout, and open now.
    pub fn bind_whole_tree(&mut self) -> anyhow::Result<()> {
        let known = self.events.uncore_specs().len();
        self.events.bind_whole_tree()?;
        let added = cpus::open_uncore(&self.events.uncore_specs()[known..], self.events.sysfs())?;
        self.uncore.extend(added);
        Ok(())
    }

    /// Shortens the pause of a `replan` that follows at once, and changes only the topdown steps.
    pub fn prepare_layout(&mut self, scope: &Scope) {
        let sites = match &self.cpus {
            Some(online) => online.cpus().len(),
            None => scope.tasks.registry().threads().count(),
        };
        let descriptors = sites * self.events.prepare_layout();
        // Growing the table of descriptors is slow. If there is no room, the `replan` says so.
        let _ = descriptor_limit::make_room(descriptors, "the next steps");
    }

    /// For how long the sites have been enabled, added up, and how many there are.
    pub fn enabled_ns(&self) -> (u64, usize) {
        (self.sites.iter().map(SiteCounters::enabled_ns).sum(), self.sites.len())
    }

    pub fn has_unread(&self) -> bool {
        self.sites.iter().any(SiteCounters::is_unread)
    }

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
