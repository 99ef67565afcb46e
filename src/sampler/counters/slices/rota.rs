//! The groups that take turns on the CPUs of one core type, and what a task has used of them.

use std::sync::Arc;

use perf_event_open_sys::bindings::PERF_TYPE_MAX;

use super::slicer::Slice;
use crate::analysis::snapshot::{Reading, Site};
use crate::kernel::descriptor::Member;
use crate::sampler::counters::group_spec::GroupSpec;

#[derive(Debug)]
pub struct Rota {
    /// Empty without a PMU. The software events then have one turn that never ends.
    pub core: Vec<GroupSpec>,
    /// Each turn has a copy of these. Their totals come from groups of their own.
    copied: Vec<GroupSpec>,
    /// Those that no counter is free for, and those that the kernel lets no other group hold.
    pub left_out: Vec<GroupSpec>,
}

impl Rota {
    pub fn new<'a>(specs: impl Iterator<Item = &'a GroupSpec>) -> Self {
        let has_turn = |spec: &GroupSpec| spec.is_core() && spec.group.pinned;
        let (core, others): (Vec<_>, Vec<_>) = specs.cloned().partition(has_turn);
        let mixes = |spec: &GroupSpec| {
            !spec.is_core() && !spec.gauge && spec.members[0].encoding.kind < PERF_TYPE_MAX
        };
        let (copied, left_out) = others.into_iter().partition(mixes);
        Self { core, copied, left_out }
    }

    pub fn turns(&self) -> usize {
        self.core.len().max(1)
    }

    pub fn hardware(&self, turn: usize) -> &[Member] {
        self.core.get(turn).map_or(&[], |spec| &spec.members)
    }

    pub fn software(&self) -> Vec<Member> {
        self.copied.iter().flat_map(|spec| spec.members.iter().copied()).collect()
    }
}

/// The slices of one task or process, added up.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    turns: Vec<TurnTally>,
    is_estimate: bool,
}

#[derive(Debug, Clone)]
struct TurnTally {
    rota: Arc<Rota>,
    turn: usize,
    clock_ns: u64,
    values: Vec<u64>,
}

impl Tally {
    pub fn add_slice(&mut self, rota: &Arc<Rota>, slice: &Slice) {
        self.add_turn(rota, slice.turn, slice.counts.clock_ns, &slice.counts.values);
        self.is_estimate |= slice.is_estimate;
    }

    pub fn add(&mut self, other: &Self) {
        for TurnTally { rota, turn, clock_ns, values } in &other.turns {
            self.add_turn(rota, *turn, *clock_ns, values);
        }
        self.is_estimate |= other.is_estimate;
    }

    fn add_turn(&mut self, rota: &Arc<Rota>, turn: usize, clock_ns: u64, values: &[u64]) {
        let is_same = |known: &&mut TurnTally| known.turn == turn && Arc::ptr_eq(&known.rota, rota);
        let Some(known) = self.turns.iter_mut().find(is_same) else {
            self.turns.push(TurnTally {
                rota: rota.clone(),
                turn,
                clock_ns,
                values: values.into(),
            });
            return;
        };
        known.clock_ns += clock_ns;
        for (sum, value) in known.values.iter_mut().zip(values) {
            *sum += value;
        }
    }

    pub fn ran_ns(&self) -> u64 {
        self.turns.iter().map(|turn| turn.clock_ns).sum()
    }

    /// One for each group. `is_short` says that some slices of the interval have no known owner.
    pub fn readings(&self, site: Site, is_short: bool) -> Vec<Reading> {
        let mut readings: Vec<(u32, Reading)> = Vec::new();
        for TurnTally { rota, turn, clock_ns, values } in &self.turns {
            // A switch can fall between two turns, unseen.
            let partial = is_short || self.is_estimate || rota.turns() > 1;
            let mut add = |spec: &GroupSpec, values: Option<&[u64]>| {
                let group = spec.group.id;
                let at = readings.iter().position(|(_, known)| known.group == group);
                let at = at.unwrap_or_else(|| {
                    readings.push((spec.group.layout, Reading { partial, ..spec.missed(site, 0) }));
                    readings.len() - 1
                });
                let (_, reading) = &mut readings[at];
                reading.partial |= partial;
                reading.enabled_ns += clock_ns;
                reading.running_ns += if values.is_some() { *clock_ns } else { 0 };
                for (sum, value) in reading.values.iter_mut().zip(values.unwrap_or_default()) {
                    *sum += value;
                }
            };
            let (hardware, mut software) = values.split_at(rota.hardware(*turn).len());
            for (other, spec) in rota.core.iter().enumerate() {
                add(spec, (other == *turn).then_some(hardware));
            }
            for spec in &rota.copied {
                add(spec, software.split_off(..spec.members.len()));
            }
            for spec in &rota.left_out {
                add(spec, None);
            }
        }
        readings.sort_by_key(|(layout, reading)| (*layout, reading.group));
        readings.into_iter().map(|(_, reading)| reading).collect()
    }
}
