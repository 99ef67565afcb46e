//! What this user may count here, learnt by trying.

use std::io;

use perf_event_open_sys::bindings::{PERF_TYPE_BREAKPOINT, PERF_TYPE_MAX, PERF_TYPE_TRACEPOINT};

use crate::analysis::setup::Target;
use crate::events::{Domain, Event, Modifiers, Source};
use crate::kernel::descriptor::{Descriptor, Member, Options, Subject};
use crate::kernel::process;
use crate::kernel::refusal;
use crate::kernel::sysfs::Sysfs;
use crate::message::Privilege;
use crate::message::Unavailable;
use crate::message::{Denial, Warning};

pub struct Access<'a> {
    sysfs: &'a Sysfs,
    user_only: bool,
    /// The rule that keeps us out of kernel mode.
    kernel_refusal: Option<Denial>,
    /// Closing the last event of a kind patches the kernel's text, which takes up to 70 ms for a
    /// tracepoint. So probes stay open until the real events are.
    held: Vec<Descriptor>,
    /// Kept open so that one too many is noticed.
    breakpoints: Vec<Descriptor>,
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
            held: Vec::new(),
            breakpoints: Vec::new(),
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

    /// Rules the event out if it cannot be counted, and narrows it to user mode where that is all there is.
    pub fn vet(&mut self, event: &mut Event) {
        if event.unavailable.is_none()
            && let Err(absence) = self.narrow(event).and_then(|()| self.keep_what_opens(event))
        {
            event.rule_out(absence);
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
        // Free-running and package counters cannot tell modes apart.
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
        let mut absence = None;
        let modifiers = event.modifiers;
        event.sources.retain(|source| {
            let failure = self.probe(source, modifiers).err();
            let opens = failure.is_none();
            if let Some(error) = failure {
                absence = Some(refusal::why_unavailable(source, &error, self.sysfs));
            }
            opens
        });
        absence.filter(|_| event.sources.is_empty()).map_or(Ok(()), Err)
    }

    fn probe(&mut self, source: &Source, modifiers: Modifiers) -> io::Result<()> {
        let member = Member { encoding: source.encoding, modifiers };
        let pmu =
            (source.domain != Domain::Software).then(|| self.sysfs.pmu(&source.pmu)).flatten();
        let subject = match pmu.and_then(|pmu| pmu.cpus.as_ref()?.first()) {
            Some(cpu) if source.domain == Domain::Uncore => Subject::Cpu(*cpu),
            _ => Subject::THIS_THREAD,
        };
        let slots = pmu.filter(|pmu| pmu.needs_slots(source)).and_then(|pmu| {
            let encoding = pmu.encode(&pmu.alias("slots")?.terms).ok()?;
            Some(Descriptor::probe(Member { encoding, modifiers }, subject))
        });
        let leader = slots.transpose()?;
        let probe = Descriptor::open(member, subject, Options::default(), leader.as_ref(), false)?;
        match source.domain {
            _ if source.encoding.kind == PERF_TYPE_BREAKPOINT => self.breakpoints.push(probe),
            Domain::Software => self.held.push(probe),
            Domain::Core | Domain::Uncore => {}
        }
        Ok(())
    }
}
