//! Chooses the event to sample: the one asked for, as precisely as it opens, or the next best.

use std::io;
use std::sync::Arc;

use anyhow::bail;

use super::candidate::{CLOCK, Candidate};
use crate::analysis::profile::Sampled;
use crate::analysis::setup::Target;
use crate::events::cores::Vendor;
use crate::events::{Domain, Event, Host, Modifiers, Resolver, Source};
use crate::kernel::descriptor::{Descriptor, Member, Options, Pace, Records, Subject};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::{environment, refusal};
use crate::message::{SamplingWarning, Unavailable, Warning};
use crate::sampler::access::Access;
use crate::sampler::health::Verdict;
use crate::sampler::layout::Claim;
use crate::sampler::{Choice, SampleOn, self_test};

/// Off the round numbers, so as not to beat with a timer.
const FREQUENCY: u64 = 997;
/// In a virtual machine a sample can cost the target 30 µs, where it costs 2 on bare metal.
const SPARING_FREQUENCY: u64 = 139;
const TYPICAL_CYCLES_PER_SECOND: u64 = 3_000_000_000;
const MOST_PRECISE: u8 = 3;

pub struct SamplingEvent {
    pub description: Arc<Sampled>,
    pub pace: Pace,
    /// Where it is not what was asked for.
    pub notes: Vec<Warning>,
    event: Event,
    /// The `precise_ip` of each of the event's sources.
    precisions: Vec<u8>,
}

impl SamplingEvent {
    pub fn choose(
        wanted: &SampleOn,
        frequency: u64,
        choice: &Choice,
        target: &Target,
        sysfs: &Sysfs,
    ) -> anyhow::Result<Self> {
        let resolver = Resolver::new(sysfs).with_event_dir(choice.event_dir.as_deref());
        let (mut asked, mut refusal) = (None, None);
        if let SampleOn::Named(name) = wanted {
            asked = Candidate::named(name.trim(), choice, &resolver)?;
        }
        let mut access = Access::new(sysfs, target, choice.user_only)?;
        if let Some(asked) = asked {
            let (name, may_fall_back) = (asked.event.name.clone(), is_hardware(&asked.event));
            match Self::new(asked, frequency, &mut access, sysfs) {
                Ok(chosen) => return Ok(chosen),
                Err(why) if may_fall_back => refusal = Some((name, why)),
                Err(why) => bail!("{name} cannot be sampled: {why}"),
            }
        }
        let clock = Candidate::event(CLOCK, &resolver)?;
        let chosen =
            Self::new(Candidate::event("cycles", &resolver)?, frequency, &mut access, sysfs)
                .or_else(|_| Self::new(clock, frequency, &mut access, sysfs));
        let mut chosen = chosen.or_else(|why| bail!("{CLOCK} cannot be sampled: {why}"))?;
        let sampled = chosen.description.event.clone();
        let note = match (refusal, wanted) {
            (Some((asked, why)), _) => SamplingWarning::FellBack { asked, sampled, why },
            (None, SampleOn::Named(node)) => {
                SamplingWarning::NoStandIn { node: node.clone(), sampled }
            }
            (None, SampleOn::Default) => return Ok(chosen),
        };
        chosen.notes.push(Warning::Sampling(note));
        Ok(chosen)
    }

    fn new(
        Candidate { mut event, spelling, stands_for }: Candidate,
        frequency: u64,
        access: &mut Access<'_>,
        sysfs: &Sysfs,
    ) -> Result<Self, Unavailable> {
        access.vet(&mut event);
        access.release_breakpoints();
        if let Some(why) = event.unavailable {
            return Err(why);
        }
        if is_hardware(&event) && self_test::judge(&event, sysfs) == Verdict::Dead {
            return Err(Unavailable::DeadCounter);
        }
        let pace = pace(&event, frequency);
        let mut precisions = Vec::new();
        for source in &event.sources {
            let precision = best_precision(source, event.modifiers, pace, sysfs);
            precisions
                .push(precision.map_err(|error| refusal::why_unavailable(source, &error, sysfs))?);
        }
        let mut notes = Vec::new();
        if is_hardware(&event) && event.sources.len() < sysfs.core_pmus().len() {
            let pmus = event.sources.iter().map(|source| source.pmu.clone()).collect();
            notes.push(Warning::SomeCoresOnly { event: event.name.clone(), pmus });
        }
        let precision = precisions.iter().copied().min().unwrap_or(0);
        let description = Arc::new(Sampled {
            event: event.name.clone(),
            stands_for,
            perf_event: for_perf(&spelling, event.modifiers, precision),
            precise: is_hardware(&event).then_some(precision > 0),
            user_only: event.modifiers.excludes_kernel(),
        });
        // The clock runs on in idle time, which would head the profile of any quiet machine.
        event.modifiers.not_idle |= event.generic == Some(CLOCK);
        Ok(Self { description, pace, notes, event, precisions })
    }

    pub fn takes_a_counter(&self) -> bool {
        is_hardware(&self.event)
    }

    pub fn is_clock(&self) -> bool {
        self.event.generic == Some(CLOCK)
    }

    pub fn claim(&self, on_whole_cpus: bool) -> Option<Claim> {
        let (sources, precise) =
            (self.event.sources.clone(), self.description.precise == Some(true));
        self.takes_a_counter().then_some(Claim { sources, precise, on_whole_cpus })
    }

    /// With its precision. None on a core type that lacks the event.
    pub fn on_cpu(&self, cpu: u32, sysfs: &Sysfs) -> Option<(Member, u8)> {
        let serves = |source: &Source| {
            let cpus = sysfs.pmu(&source.pmu).and_then(|pmu| pmu.cpus.as_ref());
            source.domain != Domain::Core || cpus.is_none_or(|cpus| cpus.contains(&cpu))
        };
        let at = self.event.sources.iter().position(serves)?;
        let (encoding, modifiers) = (self.event.sources[at].encoding, self.event.modifiers);
        Some((Member { encoding, modifiers }, self.precisions[at]))
    }
}

/// Whether it is an event of the CPU's own counters, even if this machine has none.
fn is_hardware(event: &Event) -> bool {
    matches!(event.unavailable, Some(Unavailable::NoPmu | Unavailable::NotOnThisCpu))
        || event.sources.iter().any(|source| source.domain == Domain::Core)
}

/// Samples in a second of a busy CPU.
pub fn frequency(sparingly: bool, sysfs: &Sysfs) -> u64 {
    let is_costly = sparingly && environment::hypervisor(sysfs).is_some();
    let wanted = if is_costly { SPARING_FREQUENCY } else { FREQUENCY };
    let allowed = sysfs.sysctl("perf_event_max_sample_rate").map_or(wanted, |most| most as u64);
    wanted.min(allowed).max(1)
}

/// A fixed period gives all samples one weight, but only time and cycles have a rate that is known
/// beforehand. For other events the kernel finds the period.
fn pace(event: &Event, frequency: u64) -> Pace {
    match event.generic {
        Some(CLOCK) => Pace::Period(1_000_000_000 / frequency),
        Some("cycles") => Pace::Period((TYPICAL_CYCLES_PER_SECOND / frequency) | 1),
        _ => Pace::Frequency(frequency),
    }
}

/// AMD refuses some precise events for their modes, so any error leads on down.
fn best_precision(
    source: &Source,
    modifiers: Modifiers,
    pace: Pace,
    sysfs: &Sysfs,
) -> io::Result<u8> {
    let open = |precision| {
        let options =
            Options { records: Records::Samples { pace, precision }, ..Options::default() };
        let member = Member { encoding: source.encoding, modifiers };
        Descriptor::open(member, Subject::THIS_THREAD, options, None, false).map(|_| precision)
    };
    // Arm's driver accepts every level, and honours none.
    let has_levels = source.domain == Domain::Core
        && sysfs.pmu(&source.pmu).is_some_and(|pmu| pmu.cpu.vendor != Vendor::Arm);
    let mut levels = (1..=if has_levels { MOST_PRECISE } else { 0 }).rev();
    levels.find_map(|precision| open(precision).ok()).map_or_else(|| open(0), Ok)
}

/// `name` with these modifiers in place of its own.
fn for_perf(name: &str, modifiers: Modifiers, precision: u8) -> String {
    let letters = format!("{}{}", modifiers.filters(), "p".repeat(precision.into()));
    if let Some((terms, _)) = name.rsplit_once('/').filter(|(terms, _)| terms.contains('/')) {
        return format!("{terms}/{letters}");
    }
    let bare = match name.rsplit_once(':') {
        Some((bare, own)) if Modifiers::parse(own).is_ok() => bare,
        _ => name,
    };
    if letters.is_empty() { bare.into() } else { format!("{bare}:{letters}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn perf_gets_the_modes_and_the_precision_in_its_own_syntax() {
        let user = Modifiers { user: true, ..Modifiers::default() };
        assert_eq!(for_perf("cycles", Modifiers::default(), 0), "cycles");
        assert_eq!(for_perf("cycles:ppp", user, 2), "cycles:upp");
        assert_eq!(for_perf("cpu/event=0xc5/u", user, 1), "cpu/event=0xc5/up");
        assert_eq!(for_perf("syscalls:sys_enter_read", user, 0), "syscalls:sys_enter_read:u");
    }
}
