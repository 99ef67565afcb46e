//! Tries an event on pmcwatch's own thread, to tell a filtered counter from a rare event.
//!
//! Many hypervisors let every event open, and let only a few count. One topdown node is often the
//! remainder of the others, so such zeroes would give a breakdown that adds up and is wrong.

use std::hint::black_box;
use std::time::{Duration, Instant};

use super::Choice;
use super::access::Access;
use super::health::Verdict;
use super::selection::Selection;
use crate::analysis::setup::Target;
use crate::events::{Event, EventError, Host, Modifiers, Pmu, Resolver};
use crate::kernel::descriptor::{Group, Member, Options, Subject};
use crate::kernel::sysfs::Sysfs;
use crate::kernel::{environment, known_work, trial};
use crate::message::Unavailable;

/// Events that any running code must move.
const RESTLESS: [&str; 4] = ["cycles", "instructions", "branches", "ref-cycles"];
const WORK: Duration = Duration::from_micros(100);

/// The selection for a choice, without a topdown method whose level 1 events do not count.
pub fn select(
    choice: &Choice,
    target: &Target,
    access: &mut Access<'_>,
    sysfs: &Sysfs,
) -> Result<Selection, EventError> {
    let resolver = Resolver::new(sysfs).with_event_dir(choice.event_dir.as_deref());
    let mut filtered: Vec<Event> = Vec::new();
    let mut hypervisor = None;
    loop {
        let mut selection = Selection::new(&resolver, choice, target, &mut |event| {
            access.vet(event);
            if filtered.iter().any(|dead| dead.counts_like(event)) {
                event.rule_out(Unavailable::DeadCounter);
            }
        })?;
        let known = filtered.len();
        for (pmu, method) in sysfs.core_pmus().iter().zip(&selection.methods) {
            let Some(method) = method else { continue };
            // On bare metal, only an event that stays silent on the target is worth the test.
            if hypervisor.get_or_insert_with(|| environment::hypervisor(sysfs)).is_none() {
                break;
            }
            for id in method.inputs(|node| node.level() == 1) {
                let event = &selection.events[id];
                if must_count(event, sysfs) && counts_on(event, pmu, true) == Some(false) {
                    filtered.push(event.clone());
                }
            }
        }
        // The next best method may do without those events.
        if filtered.len() > known {
            access.release_breakpoints();
            continue;
        }
        if let (Some(event), Some(reason)) = (filtered.first(), &mut selection.no_topdown) {
            let (event, hypervisor) = (event.name.clone(), hypervisor.flatten());
            *reason = Unavailable::TopdownFiltered { event, hypervisor };
        }
        return Ok(selection);
    }
}

/// Whether a share must wait until this input has been seen to count. Some are 0 for good on sound
/// hardware: they depend on the other hardware thread, or are fractions that Intel rounds.
pub fn must_count(event: &Event, sysfs: &Sysfs) -> bool {
    const ABOUT_THE_SIBLING: [&str; 2] =
        ["de_no_dispatch_per_slot.smt_contention", "cpu_clk_unhalted.one_thread_active"];
    let is_fraction =
        |pmu: &Pmu| event.source_on(&pmu.name).is_some_and(|source| pmu.needs_slots(source));
    !ABOUT_THE_SIBLING.contains(&event.name.as_str()) && !sysfs.core_pmus().iter().any(is_fraction)
}

/// Judges an event that has stayed at 0 on the target.
pub fn judge(event: &Event, sysfs: &Sysfs) -> Verdict {
    let mut verdict = Verdict::Unproven;
    for pmu in sysfs.core_pmus() {
        match counts_on(event, pmu, false) {
            Some(true) => return Verdict::Counts,
            Some(false) if event.generic.is_some_and(|name| RESTLESS.contains(&name)) => {
                verdict = Verdict::Dead;
            }
            Some(false) if is_wholly_dead(pmu, event.modifiers, sysfs) => verdict = Verdict::Dead,
            _ => {}
        }
    }
    verdict
}

fn is_wholly_dead(pmu: &Pmu, modifiers: Modifiers, sysfs: &Sysfs) -> bool {
    let Ok(list) = Resolver::new(sysfs).resolve(&["cycles,instructions"]) else { return false };
    let mut events = list.events.into_iter().map(|event| Event { modifiers, ..event });
    events.all(|event| counts_on(&event, pmu, false) == Some(false))
}

/// None if the test gets no counter, and so proves nothing. A `pinned` test comes before other
/// people's events, and before our own.
fn counts_on(event: &Event, pmu: &Pmu, pinned: bool) -> Option<bool> {
    let modifiers = Modifiers { user: true, host: event.modifiers.host, ..Modifiers::default() };
    let member = Member { encoding: event.source_on(&pmu.name)?.encoding, modifiers };
    let members = trial::safe_to_run(pmu, vec![member]);
    let test = || {
        let options = Options { pinned, ..Options::default() };
        let group = Group::open(&members, Subject::THIS_THREAD, options).ok()?;
        group.leader().enable().ok()?;
        varied_work();
        let mut buffer = Vec::new();
        let counts = group.read(&mut buffer).ok()?;
        let counted = counts.values().any(|value| value > 0);
        (counted || counts.running_ns >= WORK.as_nanos() as u64 / 2).then_some(counted)
    };
    let outcome = match &pmu.cpus {
        Some(cpus) => trial::on_cpus(cpus, test).flatten(),
        None => test(),
    };
    log::debug!("self-test of {} on {}: counts = {outcome:?}", event.name, pmu.name);
    outcome
}

/// Wrong guesses, page faults and divisions, which between them move every part of a pipeline.
fn varied_work() {
    let (started, mut random) = (Instant::now(), fastrand::Rng::with_seed(1));
    let _ = known_work::touch_pages(4);
    loop {
        for _ in 0..256 {
            if random.bool() {
                black_box(black_box(u64::MAX) / random.u64(1..));
            }
        }
        if started.elapsed() >= WORK {
            return;
        }
    }
}
