//! The events that a benchmark counts, and the CPUs that it may run on.

use std::path::Path;

use anyhow::bail;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use crate::error::UsageError;
use crate::events::pmu::format_ranges;
use crate::events::{Domain, Event, EventList, Host, Resolver, Source};
use crate::kernel::descriptor::{Descriptor, Member, Subject};
use crate::kernel::refusal;
use crate::kernel::sysfs::Sysfs;
use crate::message::Privilege;
use crate::message::Unavailable;

/// Past this, opening the events over and over takes minutes.
pub const MAX_EVENTS: usize = 64;

/// The CPUs that this thread may use, in rising order; or just `wanted`, if it is one of them.
pub fn usable_cpus(wanted: Option<u32>) -> anyhow::Result<Vec<u32>> {
    let mask = sched_getaffinity(Pid::from_raw(0))?;
    let allowed = (0..CpuSet::count()).filter(|cpu| mask.is_set(*cpu) == Ok(true));
    let allowed: Vec<u32> = allowed.map(|cpu| cpu as u32).collect();
    match wanted {
        None => Ok(allowed),
        Some(cpu) if allowed.contains(&cpu) => Ok(vec![cpu]),
        Some(cpu) => bail!(UsageError(format!(
            "CPU {cpu} is offline, absent or outside this process's affinity: choose from {}",
            format_ranges(&allowed)
        ))),
    }
}

pub fn member(event: &Event, source: &Source) -> Member {
    Member { encoding: source.encoding, modifiers: event.modifiers }
}

/// Resolves events and tries each on this thread. One that does not open has its `absence` set.
pub fn vetted(
    lists: &[impl AsRef<str>],
    event_dir: Option<&Path>,
    sysfs: &Sysfs,
) -> anyhow::Result<EventList> {
    let mut list = Resolver::new(sysfs).with_event_dir(event_dir).resolve(lists)?;
    if list.events.len() > MAX_EVENTS {
        bail!(UsageError(format!(
            "{} events are too many for a benchmark: give at most {MAX_EVENTS}",
            list.events.len()
        )));
    }
    if let Err(error) = refusal::probe(Privilege::OwnUserMode, sysfs) {
        bail!(refusal::explain(Privilege::OwnUserMode, &error, sysfs));
    }
    let user_only = refusal::probe(Privilege::KernelMode, sysfs).is_err();
    for event in &mut list.events {
        event.modifiers.user |= user_only && !event.modifiers.names_a_mode();
        if let Some(absence) = obstacle(event, sysfs) {
            event.rule_out(absence);
        }
    }
    Ok(list)
}

/// Intel's topdown events open only behind `slots`.
pub fn needs_slots(source: &Source, sysfs: &Sysfs) -> bool {
    sysfs.core_pmus().iter().any(|pmu| pmu.needs_slots(source))
}

/// The `slots` event of the PMU that `source` is on, counting the same modes as `event`.
pub fn slots_for(event: &Event, source: &Source, sysfs: &Sysfs) -> Option<Member> {
    let pmu = sysfs.pmu(&source.pmu)?;
    let encoding = pmu.encode(&pmu.alias("slots")?.terms).ok()?;
    Some(Member { encoding, modifiers: event.modifiers })
}

fn obstacle(event: &Event, sysfs: &Sysfs) -> Option<Unavailable> {
    event.sources.iter().filter(|source| !needs_slots(source, sysfs)).find_map(|source| {
        if source.domain == Domain::Uncore {
            return Some(Unavailable::UncoreInBenchmark);
        }
        let error = Descriptor::probe(member(event, source), Subject::THIS_THREAD).err()?;
        Some(refusal::why_unavailable(source, &error, sysfs))
    })
}

/// Adds a note for each event that cannot be counted. If none can, that is an error.
pub fn note_absent(events: &[Event], notes: &mut Vec<String>) -> anyhow::Result<()> {
    let absent = events.iter().filter_map(|event| Some((&event.name, event.unavailable.as_ref()?)));
    let absent: Vec<String> =
        absent.map(|(name, reason)| format!("{name} is left out: {reason}")).collect();
    if absent.len() == events.len() {
        bail!(
            "none of the events can be counted; without -e, those that can are used\n{}",
            absent.join("\n")
        );
    }
    notes.extend(absent);
    Ok(())
}
