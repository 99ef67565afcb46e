//! Counters on CPUs, which can go offline and come back.

use std::collections::BTreeMap;
use std::{io, iter};

use anyhow::bail;

use super::descriptor_limit::make_room;
use super::event_set::EventSet;
use super::group_spec::{self, GroupSpec};
use super::site::SiteCounters;
use crate::analysis::setup::Target;
use crate::kernel::descriptor::{Options, Subject};
use crate::kernel::live_file::LiveFile;
use crate::kernel::sysfs::{Sysfs, cpu_life};
use crate::sampler::scope::Scope;
use crate::text;

/// The target's CPUs that are online.
#[derive(Debug)]
pub struct OnlineCpus {
    list: LiveFile,
    listed: String,
    chosen: Option<Vec<u32>>,
    /// Each CPU with its `cpu_life`.
    lives: BTreeMap<u32, u64>,
}

#[derive(Debug, Default)]
pub struct Hotplug {
    pub left: Vec<u32>,
    pub came: Vec<u32>,
}

impl OnlineCpus {
    pub fn new(target: &Target, sysfs: &Sysfs) -> io::Result<Self> {
        let mut cpus = Self {
            list: LiveFile::open("/sys/devices/system/cpu/online", 4096)?,
            listed: String::new(),
            chosen: if let Target::Cpus(cpus) = target { Some(cpus.clone()) } else { None },
            lives: BTreeMap::new(),
        };
        cpus.changes(sysfs);
        Ok(cpus)
    }

    pub fn ids(&self) -> Vec<u32> {
        self.lives.keys().copied().collect()
    }

    pub fn contains(&self, cpu: u32) -> bool {
        self.lives.contains_key(&cpu)
    }

    /// Cheap enough for every tick, but blind to a CPU that left and came back.
    pub fn list_has_changed(&mut self) -> bool {
        self.list.read() != self.listed
    }

    pub fn changes(&mut self, sysfs: &Sysfs) -> Hotplug {
        self.listed = self.list.read().into();
        let life = |cpu: u32| (cpu, cpu_life(cpu));
        let wanted = |cpu: &u32| self.chosen.as_ref().is_none_or(|chosen| chosen.contains(cpu));
        let lives = sysfs.online_cpus().into_iter().filter(wanted).map(life).collect();
        let only_in = |one: &BTreeMap<u32, u64>, other: &BTreeMap<u32, u64>| {
            one.iter()
                .filter(|(cpu, life)| other.get(cpu) != Some(life))
                .map(|(cpu, _)| *cpu)
                .collect()
        };
        let hotplug =
            Hotplug { left: only_in(&self.lives, &lives), came: only_in(&lives, &self.lives) };
        self.lives = lives;
        hotplug
    }

    /// The next `changes` reports it as new, so that its counters are opened again.
    pub fn forget(&mut self, cpu: u32) {
        self.lives.entry(cpu).and_modify(|life| *life = u64::MAX);
        self.listed.clear();
    }
}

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
