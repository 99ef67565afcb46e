//! Counts one command after another. Groups that cannot count together get whole runs in turn, so
//! that nothing is scaled.
//!
//! The counters are opened on our own thread, where they stay off. A child inherits them, and they
//! start at its exec. So no child has to be held back while they open.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::event_set::EventSet;
use super::group_spec::GroupSpec;
use super::open_group::ReadPass;
use super::site::{OpenError, SiteCounters};
use crate::analysis::ids::CounterId;
use crate::analysis::setup::{Setup, Target};
use crate::analysis::snapshot::{CommandTimes, Reading, Site, Snapshot};
use crate::events::Domain;
use crate::kernel::descriptor::{Inherit, Options, Subject};
use crate::kernel::sysfs::Sysfs;
use crate::message::{Unavailable, Warning};
use crate::sampler::Choice;
use crate::sampler::access::Access;
use crate::sampler::layout::Style;
use crate::sampler::silent_counters::SilentCounters;
use crate::sampler::timers::{self, Timers};

pub struct WholeRuns<'a> {
    events: EventSet,
    /// It has each turn's groups under ids of their own, so that the readings of all the turns make
    /// one snapshot.
    setup: Setup,
    turns: Vec<Vec<GroupSpec>>,
    silent: SilentCounters,
    /// Its probes spare the kernel patching its text at every run.
    _access: Access<'a>,
}

impl<'a> WholeRuns<'a> {
    pub fn plan(choice: &Choice, sysfs: &'a Arc<Sysfs>) -> anyhow::Result<Self> {
        let target = Target::Command { children: true };
        let mut access = Access::new(sysfs, &target, choice.user_only)?;
        let mut events = EventSet::vetted(choice, &target, &mut access, sysfs)?;
        // This style packs the events into groups of which each fits the counters by itself.
        events.set_style(Style { sliced: true, ..events.style() });
        events.plan();

        let mut turns = schedule(&events);
        let mut counted = BTreeSet::new();
        for turn in &mut turns {
            let whole = counted_whole(&events, &turn.iter().collect::<Vec<_>>());
            let own: Vec<CounterId> = whole.into_iter().filter(|id| counted.insert(*id)).collect();
            for GroupSpec { group, .. } in turn {
                // One run gives each count. Copies in the others serve only their ratios.
                group.shadowed = group.members.clone();
                group.shadowed.retain(|id| !own.contains(id));
                group.predicted = Some(1.0);
            }
        }
        rule_out_others(&mut events, &counted);

        let mut setup = Setup { groups: Vec::new(), ..events.setup().clone() };
        let mut specs: Vec<&mut GroupSpec> = turns.iter_mut().flatten().collect();
        // A setup has the groups of one PMU side by side.
        specs.sort_by_key(|spec| spec.group.id);
        for spec in specs {
            spec.group.id = setup.add_group(spec.group.clone());
        }
        Ok(Self { silent: SilentCounters::new(&events), events, setup, turns, _access: access })
    }

    /// How many runs it takes to count every event once.
    pub fn turns(&self) -> usize {
        self.turns.len()
    }

    /// Counts the programs that this thread starts until `close`.
    pub fn open(&self, turn: usize) -> Result<SiteCounters, OpenError> {
        let options =
            Options { inherit: Inherit::Everything, enable_on_exec: true, ..Options::default() };
        let mut counters =
            self.events.open_some(&self.turns[turn], Subject::THIS_THREAD, options)?;
        // Scaling compares the times of the groups of one site, which holds only within a run.
        counters.site = Site::Task(turn as u32);
        Ok(counters)
    }

    pub fn close(&mut self, counters: SiteCounters, readings: &mut Vec<Reading>) {
        let earlier = readings.len();
        counters.close(&mut ReadPass::last(), readings);
        self.silent.observe(&self.events, &self.setup, &readings[earlier..]);
    }

    /// For the readings so far, with the warnings about zeroes among them that are in doubt.
    pub fn setup(&mut self) -> (Arc<Setup>, Vec<Warning>) {
        let warnings = self.silent.withhold(&mut self.events);
        let setup = Setup { counters: self.events.setup().counters.clone(), ..self.setup.clone() };
        (Timers::new(true).describe(setup.into()), warnings)
    }

    /// Joins the readings of one run in each turn. The first turn gives the clocks, so the times
    /// are those of its run.
    pub fn snapshot(
        setup: &Setup,
        readings: Vec<Reading>,
        wall_ns: u64,
        times: CommandTimes,
    ) -> Snapshot {
        let command_times = Some(times);
        let mut snapshot =
            Snapshot { interval_ns: wall_ns, readings, command_times, ..Snapshot::default() };
        timers::read(setup, &mut snapshot);
        snapshot
    }
}

/// Each turn has the software groups, and one group on each core PMU. There are enough turns for
/// each group to have one, and for each event to be counted on every type of core at once.
fn schedule(events: &EventSet) -> Vec<Vec<GroupSpec>> {
    let software = events.specs().iter().filter(|spec| !spec.is_core());
    let mut possible: Vec<Vec<&GroupSpec>> = vec![software.collect()];
    let runnable: Vec<&GroupSpec> =
        events.core_specs().iter().filter(|spec| spec.group.predicted != Some(0.0)).collect();
    for on_pmu in runnable.chunk_by(|one, next| one.group.pmu == next.group.pmu) {
        let mut longer = Vec::new();
        for turn in &possible {
            longer.extend(on_pmu.iter().map(|spec| [turn.as_slice(), &[*spec]].concat()));
        }
        possible = longer;
    }
    let (mut turns, mut groups, mut counted) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    loop {
        let gain = |turn: &Vec<&GroupSpec>| {
            let new_groups = turn.iter().filter(|spec| !groups.contains(&spec.group.id)).count();
            counted_whole(events, turn).difference(&counted).count() + new_groups
        };
        let best = possible.iter().rev().max_by_key(|turn| gain(turn)).expect("there is one");
        if gain(best) == 0 && !turns.is_empty() {
            return turns;
        }
        groups.extend(best.iter().map(|spec| spec.group.id));
        counted.extend(counted_whole(events, best));
        turns.push(best.iter().copied().cloned().collect());
    }
}

/// The events that this turn counts wherever the command runs.
fn counted_whole(events: &EventSet, turn: &[&GroupSpec]) -> BTreeSet<CounterId> {
    let is_whole = |id: &CounterId| {
        let mut on_cores = events.event(*id).sources.iter().filter(|it| it.domain == Domain::Core);
        on_cores.all(|source| {
            turn.iter().any(|spec| spec.group.pmu == source.pmu && spec.group.members.contains(id))
        })
    };
    turn.iter().flat_map(|spec| &spec.group.members).copied().filter(is_whole).collect()
}

/// An event without a reading would pass for 0.
fn rule_out_others(events: &mut EventSet, counted: &BTreeSet<CounterId>) {
    for id in (0..events.setup().counters.len()).map(CounterId) {
        if counted.contains(&id) || events.setup().counters[id].unavailable.is_some() {
            continue;
        }
        let is_uncore = events.event(id).is_uncore();
        let why = if is_uncore { Unavailable::UncoreInBenchmark } else { Unavailable::Starved };
        events.set_unavailable(id, Some(why));
    }
}
