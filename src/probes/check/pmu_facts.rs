//! What only a trial can tell about the machine: rights, counters, and the events that open.

use std::collections::BTreeSet;
use std::path::Path;

use super::core_type::{CoreType, Machine};
use crate::events::generic::{GENERIC, cache_events};
use crate::events::{Event, Pmu, Resolver};
use crate::kernel::descriptor::Member;
use crate::kernel::environment::{Environment, PmuFacts};
use crate::kernel::refusal;
use crate::kernel::trial::{self, Draft};
use crate::message::Privilege;
use crate::probes::vet;
use crate::sampler::Choice;
use crate::sampler::selection::Selection;

pub fn environment<'a>(machine: &'a Machine<'a>) -> Environment {
    const RIGHTS: [(Privilege, &str); 3] = [
        (Privilege::SystemWide, "whole CPUs"),
        (Privilege::KernelMode, "kernel mode"),
        (Privilege::OwnUserMode, "user mode"),
    ];
    let mut environment = Environment::read(Path::new("/"));
    let is_granted = |privilege| refusal::probe(privilege, machine.sysfs).is_ok();
    let Some((_, rights)) = RIGHTS.into_iter().find(|(privilege, _)| is_granted(*privilege)) else {
        return Environment { rights: "nothing".into(), ..environment };
    };
    environment.rights = rights.into();
    for core in machine.core_types() {
        let Some(pmu) = core.pmu else { continue };
        let Some(facts) = environment.pmus.get_mut(&pmu.name) else { continue };
        try_generic_events(core, facts);
        try_topdown_events(machine, pmu, facts);
        count_counters(core, pmu, facts);
    }
    environment
}

fn try_generic_events(core: CoreType<'_>, facts: &mut PmuFacts) {
    let hardware = GENERIC.iter().filter(|event| event.is_hardware());
    let hardware = hardware.map(|event| event.names[0].to_string());
    let mut opened = BTreeSet::new();
    for name in hardware.chain(cache_events().map(|event| event.name)) {
        if let Err(why) = core.member(&name) {
            facts.refused_events.insert(name, why.to_string());
        } else {
            opened.insert(name);
        }
    }
    facts.generic_events = Some(opened);
}

/// A method or a level that loses an event gives way to another, so the checks would not show it.
fn try_topdown_events(machine: &Machine<'_>, pmu: &Pmu, facts: &mut PmuFacts) {
    let choice = Choice { events: vec!["task-clock".into()], topdown: 2, ..Choice::default() };
    let mut note_refusal = |event: &mut Event| {
        let is_here = event.source_on(&pmu.name).is_some();
        if machine.vet(event).is_ok()
            && is_here
            && let Some(why) = &event.unavailable
        {
            facts.refused_events.insert(event.name.clone(), why.to_string());
        }
    };
    let resolver = Resolver::new(machine.sysfs);
    // The topdown check meets the same error, and reports it.
    let _ = Selection::new(&resolver, &choice, &vet::OWN_THREADS, &mut note_refusal);
}

/// An event that joins a group which fills the general counters has a fixed one.
fn count_counters(core: CoreType<'_>, pmu: &Pmu, facts: &mut PmuFacts) {
    let (Some(filler), Ok(cycles)) = (trial::filler(pmu), core.member("cycles")) else { return };
    // Vetting may have added a modifier without which nothing opens on this PMU.
    let filler = Member { modifiers: cycles.modifiers, ..filler };
    let mut full = Draft::default();
    let general = full.fill(filler, trial::MOST_COUNTERS);
    if general == 0 {
        return;
    }
    facts.general_counters = Some(general);
    facts.usable_counters = core.visit(|| trial::most_that_run(filler, general, false)).ok();
    for name in ["instructions", "cycles", "ref-cycles", "slots"] {
        if core.member(name).is_ok_and(|member| full.would_take(member)) {
            facts.fixed_counters.push(name.into());
        }
    }
}
