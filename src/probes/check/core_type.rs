//! One type of core: the CPUs that this process may use there, and the events that it can count.

use crate::events::{Encoding, Host, Modifiers, Pmu, Resolver, Source};
use crate::kernel::descriptor::{Descriptor, Member, Subject};
use crate::kernel::refusal;
use crate::kernel::sysfs::Sysfs;
use crate::kernel::trial::on_cpus;
use crate::message::Privilege;
use crate::message::Unavailable;
use crate::probes::subjects::usable_cpus;

const NO_CPU: &str =
    "no CPU of this type is allowed: bring one online, or widen taskset or the cpuset";

/// Every `Err` here is a cause with its remedy.
#[derive(Clone, Copy)]
pub struct CoreType<'a> {
    pub sysfs: &'a Sysfs,
    pub pmu: Option<&'a Pmu>,
}

impl<'a> CoreType<'a> {
    /// One for each core type, the large cores first, or one without a PMU.
    pub fn all(sysfs: &'a Sysfs) -> Vec<Self> {
        match sysfs.core_pmus() {
            [] => vec![Self { sysfs, pmu: None }],
            pmus => pmus.iter().map(|pmu| Self { sysfs, pmu: Some(pmu) }).collect(),
        }
    }

    pub fn core_pmu(self) -> Result<&'a Pmu, String> {
        let remedy = "give the machine a virtual PMU, or run on bare metal";
        self.pmu.ok_or_else(|| format!("{}; {remedy}", Unavailable::NoPmu))
    }

    /// Its PMU's name, where there are several types to tell apart.
    pub fn label(self) -> Option<String> {
        self.pmu.filter(|_| self.sysfs.core_pmus().len() > 1).map(|pmu| pmu.name.clone())
    }

    /// Those of this type that the process may use.
    pub fn cpus(self) -> Result<Vec<u32>, String> {
        let mut cpus = usable_cpus(None).unwrap_or_default();
        if let Some(own) = self.pmu.and_then(|pmu| pmu.cpus.as_ref()) {
            cpus.retain(|cpu| own.contains(cpu));
        }
        if cpus.is_empty() { Err(NO_CPU.into()) } else { Ok(cpus) }
    }

    /// Does `work` on CPUs of this type, as do the threads and processes that it starts.
    pub fn visit<T>(self, work: impl FnOnce() -> T) -> Result<T, String> {
        on_cpus(&self.cpus()?, work).ok_or_else(|| NO_CPU.into())
    }

    pub fn require(self, privilege: Privilege) -> Result<(), String> {
        refusal::require(privilege, self.sysfs).map_err(|rule| rule.to_string())
    }

    /// A generic event in user mode, which has been seen to open.
    pub fn member(self, name: &str) -> Result<Member, String> {
        let list = Resolver::new(self.sysfs).resolve(&[name]).map_err(|error| error.message)?;
        let event = &list.events[0];
        let source = match event.source_on("software") {
            Some(source) => Some(source),
            None => event.source_on(&self.core_pmu()?.name),
        };
        self.vet(source.ok_or_else(|| format!("{name} is not on this CPU"))?)
    }

    pub fn software(self, encoding: Encoding) -> Result<Member, String> {
        self.vet(&Source::software(encoding))
    }

    pub fn with_kernel_mode(self, member: Member) -> Result<Member, String> {
        self.require(Privilege::KernelMode)?;
        Ok(Member { modifiers: Modifiers::default(), ..member })
    }

    fn vet(self, source: &Source) -> Result<Member, String> {
        let member = Member::user_mode(source.encoding);
        match Descriptor::probe(member, Subject::THIS_THREAD) {
            Ok(_) => Ok(member),
            Err(error) => {
                self.require(Privilege::OwnUserMode)?;
                Err(refusal::why_unavailable(source, &error, self.sysfs).to_string())
            }
        }
    }
}
