//! Opens counters on CPUs, and on the PMUs outside the cores.

use std::iter;

use anyhow::bail;

use super::descriptor_limit::make_room;
use super::event_set::EventSet;
use super::group_spec::{self, GroupSpec};
use super::site::SiteCounters;
use crate::kernel::descriptor::{Options, Subject};
use crate::kernel::sysfs::Sysfs;
use crate::sampler::scope::Scope;
use crate::text;

/// A CPU that goes offline meanwhile gets no counters.
pub fn open(
    scope: &Scope,
    cpus: &[u32],
    specs: &[GroupSpec],
    events: &EventSet,
) -> anyhow::Result<Vec<SiteCounters>> {
    make_room(cpus.len() * group_spec::descriptors(specs), &text::plural(cpus.len(), "CPU"))?;
    let mut sites = Vec::new();
    for cpu in cpus {
        match events.open_some(specs, scope.on_cpu(*cpu), Options::default()) {
            Ok(site) => sites.push(site),
            Err(error) if error.is(libc::ENODEV) => {}
            Err(error) if error.is(libc::ENOENT) && scope.is_cgroup() => bail!(
                "{} has no perf_event controller, which a v2 hierarchy hands down only once \
                 another is in use: as root, run \
                 `echo +pids > /sys/fs/cgroup/cgroup.subtree_control`",
                scope.title
            ),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(sites)
}

/// Each on the CPUs of its PMU's `cpumask`. The kernel moves them when such a CPU goes offline.
pub fn open_uncore(specs: &[GroupSpec], sysfs: &Sysfs) -> anyhow::Result<Vec<SiteCounters>> {
    let mut sites = Vec::new();
    for spec in specs {
        let cpumask = sysfs.pmu(&spec.group.pmu).and_then(|pmu| pmu.cpus.as_ref());
        for cpu in cpumask.into_iter().flatten() {
            sites.push(SiteCounters::open(
                Subject::Cpu(*cpu),
                iter::once(spec),
                Options::default(),
            )?);
        }
    }
    Ok(sites)
}
