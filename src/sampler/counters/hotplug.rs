//! Moves the counters along with CPUs that go offline and come online.

use super::{Counters, ReadPass, SiteCounters};
use crate::analysis::snapshot::Site;
use crate::message::Warning;
use crate::sampler::cpu_watch::CpuWatch;
use crate::sampler::scope::Scope;

impl Counters {
    /// Cheap enough for every snapshot, but blind to a CPU that left and came back unread.
    pub fn suspects_hotplug(&mut self) -> bool {
        self.cpus.as_mut().is_some_and(CpuWatch::list_has_changed)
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
        let hotplug = online.take_changes(self.events.sysfs());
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
}
