//! The layouts that the search starts from.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Layout, SPARE_GROUPS, Search, Shared};
use crate::analysis::multiplex::{Demand, general_mask};

/// Filling a queue's gaps with copies is quadratic, and gains little on longer lists.
const MOST_DESCRIPTORS_TO_COPY: usize = 128;

impl Search<'_> {
    pub(super) fn constructions(&self) -> Vec<Layout> {
        let clusters = self.clusters();
        let mut layouts = Vec::new();
        for pinned in self.pin_choices(&clusters) {
            let is_free =
                |atom: &usize| pinned.as_ref().is_none_or(|part| !part.atoms.contains(atom));
            let free: Vec<Shared> =
                clusters.iter().filter(|part| part.atoms.iter().all(is_free)).cloned().collect();
            let atoms = (0..self.atoms.len()).filter(is_free);
            let apart: Vec<Shared> =
                atoms.filter_map(|atom| self.part(vec![atom], false)).collect();
            let mut queues = vec![self.spread(&free), self.spread(&apart)];
            queues.extend(self.packings(pinned.as_ref(), &free));
            if apart.len() > free.len() {
                queues.extend(self.packings(pinned.as_ref(), &apart));
            }
            for queue in queues {
                layouts.push(Layout { pinned: pinned.clone(), queue });
            }
        }
        layouts
    }

    fn demands(&self, part: &Shared) -> impl Iterator<Item = Demand> {
        part.bundle.members.iter().map(|event| self.room.problem.demand(*event))
    }

    /// Atoms that share an event, joined where that fits: they then need no copy of it.
    fn clusters(&self) -> Vec<Shared> {
        let mut clusters: Vec<Shared> = Vec::new();
        'atoms: for (index, atom) in self.atoms.iter().enumerate() {
            for cluster in &mut clusters {
                if atom.members.iter().any(|event| cluster.bundle.members.contains(event))
                    && let Some(joined) = self.with(cluster, &[index])
                {
                    *cluster = joined;
                    continue 'atoms;
                }
            }
            if let Some(alone) = self.part(vec![index], false) {
                clusters.push(alone);
            }
        }
        clusters
    }

    /// What to pin: nothing; the clusters that have fixed counters to themselves; and those
    /// together with all that need no particular counter or register.
    fn pin_choices(&self, clusters: &[Shared]) -> Vec<Option<Shared>> {
        let mut choices = vec![None];
        if !self.may_pin {
            return choices;
        }
        let any_counter = Demand::any_of(general_mask(self.room.problem.hardware.general));
        let is_private = |demand: Demand| demand.fixed() != 0 || demand.general() == 0;
        let size = |pinned: &Option<Shared>| pinned.as_ref().map_or(0, |part| part.atoms.len());

        let (mut pinned, mut taken) = (None, 0);
        for cluster in clusters {
            let fixed = self.demands(cluster).fold(0, |all, demand| all | demand.fixed());
            if self.demands(cluster).all(is_private) && fixed & taken == 0 {
                taken |= fixed;
                pinned = self.pin(pinned.as_ref(), &cluster.atoms).or(pinned);
            }
        }
        let private = size(&pinned);
        if private > 0 {
            choices.push(pinned.clone());
        }
        for cluster in clusters {
            if self.demands(cluster).all(|demand| is_private(demand) || demand == any_counter) {
                pinned = self.pin(pinned.as_ref(), &cluster.atoms).or(pinned);
            }
        }
        if size(&pinned) > private {
            choices.push(pinned);
        }
        choices
    }

    /// Groups that need the same things stand as far apart in the ring as they can.
    fn spread(&self, parts: &[Shared]) -> Vec<Shared> {
        let mut kinds: BTreeMap<Vec<_>, Vec<&Shared>> = BTreeMap::new();
        for part in parts {
            let needs = |demand: Demand| (demand.counters, demand.register.map(|(kind, _)| kind));
            kinds.entry(self.demands(part).map(needs).collect()).or_default().push(part);
        }
        let mut placed: Vec<(usize, &Shared)> = Vec::new();
        for kind in kinds.values() {
            for (nth, part) in kind.iter().enumerate() {
                placed.push(((2 * nth + 1) * 1_000_000 / kind.len(), part));
            }
        }
        placed.sort_by_key(|(position, _)| *position);
        placed.into_iter().map(|(_, part)| part.clone()).collect()
    }

    /// `group` with `part` added. Absent if that would not run beside the pinned group.
    fn beside(&self, pinned: Option<&Shared>, group: &Shared, part: &Shared) -> Option<Shared> {
        let (problem, mut occupancy) = (self.room.problem, self.room.occupancy());
        let pins = pinned.iter().flat_map(|pinned| &pinned.bundle.members);
        let new = part.bundle.members.iter().filter(|event| !group.bundle.members.contains(event));
        for event in pins.chain(&group.bundle.members).chain(new) {
            if !occupancy.take(problem.demand(*event)) {
                return None;
            }
        }
        self.with(group, &part.atoms)
    }

    /// Queues of full groups: the fewest that hold everything, and a few more, with copies in the
    /// gaps.
    fn packings(&self, pinned: Option<&Shared>, parts: &[Shared]) -> Vec<Vec<Shared>> {
        let mut hardest_first: Vec<&Shared> = parts.iter().collect();
        hardest_first.sort_by_key(|part| {
            let needs_no_register = self.demands(part).all(|demand| demand.register.is_none());
            let choices = self.demands(part).map(|demand| demand.counters.count_ones()).min();
            (needs_no_register, choices, Reverse(part.bundle.members.len()))
        });
        let mut groups: Vec<Shared> = Vec::new();
        'parts: for &part in &hardest_first {
            for group in &mut groups {
                if let Some(both) = self.beside(pinned, group, part) {
                    *group = both;
                    continue 'parts;
                }
            }
            groups.push(part.clone());
        }
        let mut queues = vec![groups.clone()];

        // Each part that may be copied, and in how many groups it stands.
        let mut copies: Vec<(usize, &Shared)> = Vec::new();
        for part in hardest_first {
            let is_unique = part.atoms.iter().any(|atom| self.unique.contains(atom));
            if !self.sealed[part.atoms[0]] && !is_unique {
                copies.push((1, part));
            }
        }
        if copies.is_empty() || self.descriptors > MOST_DESCRIPTORS_TO_COPY {
            return queues;
        }
        let mut filled = 0;
        for _ in 0..=SPARE_GROUPS {
            for group in &mut groups[filled..] {
                copies.sort_by_key(|(count, _)| *count);
                for (count, part) in &mut copies {
                    if !group.atoms.contains(&part.atoms[0])
                        && let Some(both) = self.beside(pinned, group, part)
                    {
                        *group = both;
                        *count += 1;
                    }
                }
            }
            queues.push(groups.clone());
            filled = groups.len();
            copies.sort_by_key(|(count, _)| *count);
            let (count, rarest) = &mut copies[0];
            *count += 1;
            groups.push(rarest.clone());
        }
        queues
    }
}
