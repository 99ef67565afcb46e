//! Opens the kernel's task records as widely as our rights and limits allow.

use std::io;

use super::Urgency;
use super::registry::Registry;
use crate::events::generic;
use crate::events::pmu::parse_ranges;
use crate::kernel::descriptor::{Descriptor, Inherit, Member, Subject};
use crate::kernel::locked_memory::Ballast;
use crate::kernel::sysfs::{MAX_CPU, Sysfs, read_text};
use crate::kernel::task_log::TaskLog;
use crate::kernel::{process, refusal};
use crate::sampler::cpu_watch::CpuWatch;

/// Without the right to watch whole CPUs, records take a descriptor for each thread on each CPU.
const MOST_DESCRIPTORS: u64 = 1024;
/// The counters come first, so the records get no more than this part of the limit.
const PART_OF_LIMIT: u64 = 8;

/// Which of the target's tasks the records tell about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Every task of the machine.
    Cpus,
    /// Every task that has counters.
    Heirs,
    /// The same, but for a thread that was born while they were being opened.
    NearlyAll,
    /// The first thread of some processes, and its heirs.
    Leaders,
}

#[derive(Debug)]
pub struct Records {
    pub log: TaskLog,
    pub reach: Reach,
    /// With records of whole CPUs.
    cpus: Option<CpuWatch>,
}

impl Records {
    pub fn of_cpus(sysfs: &Sysfs) -> io::Result<Self> {
        let watch = CpuWatch::begin(None, sysfs)?;
        let cpus = watch.cpus();
        let any = Subject::Cpu(cpus.first().copied().unwrap_or(0));
        Descriptor::probe(Member::user_mode(generic::DUMMY), any)?;
        let log = in_own_memory(sysfs, || TaskLog::of_cpus(&cpus))?;
        Ok(Self { log, reach: Reach::Cpus, cpus: Some(watch) })
    }

    pub fn of_threads(registry: &Registry, inherit: Inherit, sysfs: &Sysfs) -> io::Result<Self> {
        // An event of a task may name a CPU that comes online later.
        let cpus = present_cpus().unwrap_or_else(|| sysfs.online_cpus());
        let budget = (process::raise_descriptor_limit()? / PART_OF_LIMIT).min(MOST_DESCRIPTORS);
        let most = (budget as usize / cpus.len().max(1)).max(1);
        let mut tids: Vec<u32> = registry.threads().map(|(tid, _)| tid).collect();
        let mut reach = Reach::Heirs;
        if tids.len() > most {
            tids = registry.processes().into_iter().take(most).collect();
            reach = Reach::Leaders;
        }
        tids.retain(|tid| may_count(*tid));
        let log = in_own_memory(sysfs, || TaskLog::of_threads(&tids, inherit, &cpus))?;
        Ok(Self { log, reach, cpus: None })
    }

    /// Records of whole CPUs miss a CPU that has come online since, for the first time or again.
    pub fn miss_a_cpu(&mut self, sysfs: &Sysfs, urgency: Urgency) -> bool {
        self.cpus.as_mut().is_some_and(|cpus| cpus.has_changed(sysfs, urgency))
    }
}

/// The allowance that the user's programs share is taken only if our own will not do.
fn in_own_memory(sysfs: &Sysfs, open: impl Fn() -> io::Result<TaskLog>) -> io::Result<TaskLog> {
    let ballast = Ballast::new(sysfs);
    let opened = open();
    drop(ballast);
    opened.or_else(|_| open())
}

fn present_cpus() -> Option<Vec<u32>> {
    parse_ranges(&read_text("/sys/devices/system/cpu/present")?, MAX_CPU)
}

/// True also for a thread that has exited.
pub fn may_count(tid: u32) -> bool {
    let probe = Descriptor::probe(Member::user_mode(generic::DUMMY), Subject::Task(tid));
    !probe.is_err_and(|error| refusal::is_denial(&error))
}
