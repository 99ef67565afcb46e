//! Changes the layout of counters that are counting, and accounts for the time in between.

use super::group_spec::GroupSpec;
use super::{Counters, EventSet, ReadPass, SiteCounters};
use crate::analysis::snapshot::Site;
use crate::sampler::scope::Scope;

/// The time in which no core group is open.
pub(super) struct Pause {
    closed_specs: Vec<GroupSpec>,
    /// For how long the software groups of each site had counted at its start.
    clocks_ns: Vec<u64>,
}

impl Counters {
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
    pub(super) fn account_for_pause(&mut self) {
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
}
