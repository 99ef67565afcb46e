//! The events that a benchmark counts, and the CPUs that it may run on.

use std::path::Path;

use anyhow::bail;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use crate::analysis::setup::Target;
use crate::error::UsageError;
use crate::events::pmu::format_ranges;
use crate::events::{Event, Resolver, Source};
use crate::kernel::descriptor::Member;
use crate::kernel::sysfs::Sysfs;
use crate::message::{BenchmarkWarning, Unavailable};
use crate::sampler::access::Access;

/// Past this, opening the events over and over takes minutes.
pub const MAX_EVENTS: usize = 64;

/// What a benchmark counts: threads that pmcwatch starts.
pub const OWN_THREADS: Target = Target::Command { children: true };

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

/// The events of `lists`, not yet tried. Those that cannot follow a thread are ruled out.
pub fn resolve(
    lists: &[impl AsRef<str>],
    event_dir: Option<&Path>,
    sysfs: &Sysfs,
) -> anyhow::Result<Vec<Event>> {
    let mut events = Resolver::new(sysfs).with_event_dir(event_dir).resolve(lists)?.events;
    if events.len() > MAX_EVENTS {
        bail!(UsageError(format!(
            "{} events are too many for a benchmark: give at most {MAX_EVENTS}",
            events.len()
        )));
    }
    for event in &mut events {
        if event.is_uncore() {
            event.rule_out(Unavailable::UncoreInBenchmark);
        }
    }
    Ok(events)
}

/// Vets the events as `stat` does, and leaves no probe open that would add to a timing.
pub fn try_each(events: &mut [Event], access: &mut Access<'_>) {
    for event in events {
        access.vet(event);
    }
    access.release_software_probes();
}

/// A warning for each event that cannot be counted. If none can, that is an error.
pub fn left_out(events: &[Event]) -> anyhow::Result<Vec<BenchmarkWarning>> {
    let mut warnings = Vec::new();
    for event in events {
        if let Some(why) = event.unavailable.clone() {
            warnings.push(BenchmarkWarning::LeftOut { event: event.name.clone(), why });
        }
    }
    if warnings.len() == events.len() {
        let lines: Vec<String> = warnings.iter().map(ToString::to_string).collect();
        bail!(
            "none of the events can be counted; without -e, those that can are used\n{}",
            lines.join("\n")
        );
    }
    Ok(warnings)
}
