//! One type of core: the CPUs that this process may use there, and the events that it can count.

use std::cell::RefCell;

use crate::events::{Domain, Event, Host, Pmu, Resolver};
use crate::kernel::descriptor::Member;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::trial::on_cpus;
use crate::message::{Denial, NotChecked, Unavailable};
use crate::probes::vet;
use crate::sampler::access::Access;

/// This machine, and what this user may count on it.
pub struct Machine<'a> {
    pub sysfs: &'a Sysfs,
    /// For user mode, so that every user gets the same figures.
    access: Result<RefCell<Access<'a>>, Denial>,
}

impl<'a> Machine<'a> {
    pub fn new(sysfs: &'a Sysfs) -> Self {
        Self { sysfs, access: Access::new(sysfs, &vet::OWN_THREADS, true).map(RefCell::new) }
    }

    /// One for each core type, the large cores first, or one without a PMU.
    pub fn core_types(&'a self) -> Vec<CoreType<'a>> {
        match self.sysfs.core_pmus() {
            [] => vec![CoreType { machine: self, pmu: None }],
            pmus => pmus.iter().map(|pmu| CoreType { machine: self, pmu: Some(pmu) }).collect(),
        }
    }

    pub fn vet(&self, event: &mut Event) -> Result<(), NotChecked> {
        let access = self.access.as_ref().map_err(|rule| NotChecked::Denied(rule.clone()))?;
        vet::try_each(std::slice::from_mut(event), &mut access.borrow_mut());
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct CoreType<'a> {
    pub machine: &'a Machine<'a>,
    pub pmu: Option<&'a Pmu>,
}

impl<'a> CoreType<'a> {
    pub fn core_pmu(self) -> Result<&'a Pmu, NotChecked> {
        self.pmu.ok_or(NotChecked::NoPmu)
    }

    /// Its PMU's name, where the driver has several types to tell apart. A baseline's checks and
    /// costs are found by it, so it stays when a CPU's E-cores are switched off.
    pub fn label(self) -> Option<String> {
        let name = &self.pmu?.name;
        (self.machine.sysfs.core_pmus().len() > 1 || name == "cpu_core").then(|| name.clone())
    }

    /// Those of this type that the process may use.
    pub fn cpus(self) -> Result<Vec<u32>, NotChecked> {
        let mut cpus = vet::usable_cpus(None).unwrap_or_default();
        cpus.retain(|cpu| self.pmu.is_none_or(|pmu| pmu.serves(*cpu)));
        if cpus.is_empty() { Err(NotChecked::NoCpuOfType) } else { Ok(cpus) }
    }

    /// Does `work` on CPUs of this type, as do the threads and processes that it starts.
    pub fn visit<T>(self, work: impl FnOnce() -> T) -> Result<T, NotChecked> {
        on_cpus(&self.cpus()?, work).ok_or(NotChecked::NoCpuOfType)
    }

    /// One event in perf's syntax, as it opens on this core type.
    pub fn member(self, name: &str) -> Result<Member, NotChecked> {
        let list = Resolver::new(self.machine.sysfs).resolve(&[name]);
        let mut event = list.map_err(|error| NotChecked::failed(error.message))?.events.remove(0);
        if event.unavailable == Some(Unavailable::NoPmu) {
            return Err(NotChecked::NoPmu);
        }
        event.sources.retain(|source| {
            source.domain == Domain::Software || self.pmu.is_some_and(|pmu| pmu.name == source.pmu)
        });
        self.machine.vet(&mut event)?;
        match event.sources.first() {
            Some(source) => Ok(vet::member(&event, source)),
            None => {
                Err(NotChecked::Unavailable(event.unavailable.unwrap_or(Unavailable::NotOnThisCpu)))
            }
        }
    }
}
