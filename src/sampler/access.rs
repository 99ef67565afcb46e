//! What this user may count here, learnt by trying.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use perf_event_open_sys::bindings::{PERF_TYPE_BREAKPOINT, PERF_TYPE_MAX, PERF_TYPE_TRACEPOINT};

use crate::analysis::setup::Target;
use crate::events::{Domain, Event, Modifiers, Source};
use crate::kernel::descriptor::{Descriptor, Member, Options, Subject};
use crate::kernel::process;
use crate::kernel::refusal;
use crate::kernel::sysfs::Sysfs;
use crate::message::{Denial, Privilege, Unavailable, Warning};

pub struct Access<'a> {
    sysfs: &'a Sysfs,
    user_only: bool,
    /// The rule that keeps us out of kernel mode.
    kernel_refusal: Option<Denial>,
    /// Closing the last event of a kind patches the kernel's text, which takes up to 70 ms for a
    /// tracepoint. So probes stay open until the real events are.
    software: Vec<Descriptor>,
    /// Kept open so that one too many is noticed.
    breakpoints: Vec<Descriptor>,
    /// One disabled event on each core PMU. Intel's driver sets up buffers on every CPU when its
    /// first event opens, and frees them when the last one closes.
    cores: BTreeMap<String, Descriptor>,
    /// The PMUs whose driver refuses to count guests, as Apple's does before Linux 6.15.
    host_only: BTreeSet<String>,
}

impl<'a> Access<'a> {
    /// Fails, naming the rule and its remedy, if nothing of `target` may be counted.
    pub fn new(sysfs: &'a Sysfs, target: &Target, user_only: bool) -> Result<Self, Denial> {
        process::raise_descriptor_limit()
            .map_err(|error| Denial::Failed { error: error.to_string() })?;
        let demand = |privilege: Privilege| refusal::require(privilege, sysfs);
        if target.is_per_cpu() {
            demand(Privilege::SystemWide)?;
        }
        let kernel_refusal = demand(Privilege::KernelMode).err();
        if kernel_refusal.is_some() {
            demand(Privilege::OwnUserMode)?;
        }
        Ok(Self {
            sysfs,
            user_only: user_only || kernel_refusal.is_some(),
            kernel_refusal,
            software: Vec::new(),
            breakpoints: Vec::new(),
            cores: BTreeMap::new(),
            host_only: BTreeSet::new(),
        })
    }

    pub fn user_only(&self) -> bool {
        self.user_only
    }

    /// Why kernel mode is left out, unless the user chose that.
    pub fn note(&self) -> Option<Warning> {
        self.kernel_refusal.clone().map(Warning::UserModeOnly)
    }

    /// Gives back the debug registers that the probes took.
    pub fn release_breakpoints(&mut self) {
        self.breakpoints.clear();
    }

    /// Closes the probes that would slow a benchmark, or take its debug registers.
    pub fn release_software_probes(&mut self) {
        self.release_breakpoints();
        self.software.clear();
    }

    /// Rules the event out if it cannot be counted, and narrows it to the modes that can.
    pub fn vet(&mut self, event: &mut Event) {
        if event.unavailable.is_none()
            && let Err(why) = self.narrow(event).and_then(|()| self.keep_what_opens(event))
        {
            event.rule_out(why);
        }
    }

    fn narrow(&self, event: &mut Event) -> Result<(), Unavailable> {
        let is_tracepoint = event.sources.iter().any(|at| at.encoding.kind == PERF_TYPE_TRACEPOINT);
        // With kernel mode left out these open, and then read 0 for ever.
        let kernel_only = (is_tracepoint && !event.name.starts_with("syscalls:"))
            || matches!(
                event.generic,
                Some("context-switches" | "cpu-migrations" | "cgroup-switches")
            );
        // Free-running and uncore counters cannot tell modes apart.
        let modeless = (event.sources.iter())
            .any(|source| source.domain != Domain::Core && source.encoding.kind >= PERF_TYPE_MAX);
        match &self.kernel_refusal {
            Some(rule) if kernel_only => Err(Unavailable::NeedsKernelMode(rule.clone())),
            _ if kernel_only && event.modifiers.excludes_kernel() => Err(Unavailable::KernelOnly),
            _ => {
                let narrows = !(kernel_only || modeless || event.modifiers.names_a_mode());
                event.modifiers.user |= self.user_only && narrows;
                Ok(())
            }
        }
    }

    /// On a hybrid CPU an event may open on one core type only.
    fn keep_what_opens(&mut self, event: &mut Event) -> Result<(), Unavailable> {
        let mut last_refusal = None;
        for source in std::mem::take(&mut event.sources) {
            match self.probe_adapting(&source, &mut event.modifiers) {
                Ok(()) => event.sources.push(source),
                Err(error) => {
                    last_refusal = Some(refusal::why_unavailable(&source, &error, self.sysfs));
                }
            }
        }
        match last_refusal {
            Some(why) if event.sources.is_empty() => Err(why),
            _ => Ok(()),
        }
    }

    /// Adds `:H` to `modifiers` if the driver takes the event only with it.
    fn probe_adapting(&mut self, source: &Source, modifiers: &mut Modifiers) -> io::Result<()> {
        if source.domain != Domain::Core || modifiers.guest || modifiers.host {
            return self.probe(source, *modifiers);
        }
        if !self.host_only.contains(&source.pmu) {
            match self.probe(source, *modifiers) {
                Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => {}
                outcome => return outcome,
            }
        }
        self.probe(source, Modifiers { host: true, ..*modifiers })?;
        modifiers.host = true;
        self.host_only.insert(source.pmu.clone());
        Ok(())
    }

    fn probe(&mut self, source: &Source, modifiers: Modifiers) -> io::Result<()> {
        let pmu = match source.domain {
            Domain::Software => None,
            Domain::Core | Domain::Uncore => self.sysfs.pmu(&source.pmu),
        };
        let subject = match pmu.and_then(|pmu| pmu.cpus.as_ref()?.first()) {
            Some(cpu) if source.domain == Domain::Uncore => Subject::Cpu(*cpu),
            _ => Subject::THIS_THREAD,
        };
        let leader = match pmu.and_then(|pmu| pmu.leader_for(source)) {
            Some(encoding) => Some(Descriptor::probe(Member { encoding, modifiers }, subject)?),
            None => None,
        };
        let member = Member { encoding: source.encoding, modifiers };
        let probe = Descriptor::open(member, subject, Options::default(), leader.as_ref(), false)?;
        match source.domain {
            _ if source.encoding.kind == PERF_TYPE_BREAKPOINT => self.breakpoints.push(probe),
            Domain::Software => self.software.push(probe),
            Domain::Core => {
                // A member would start to count once its leader closed.
                self.cores.entry(source.pmu.clone()).or_insert(leader.unwrap_or(probe));
            }
            Domain::Uncore => {}
        }
        Ok(())
    }
}
